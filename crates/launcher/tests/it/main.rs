//! The launcher as a real process, with a folder in place of a pod.
#![expect(clippy::unwrap_used, reason = "a test's helper fails by panicking")]

mod commands;
mod outputs;

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tiphys_launcher::{Ending, Station};

struct Pod(tempfile::TempDir);

impl Pod {
    fn new() -> Self {
        let pod = Self(tempfile::tempdir().unwrap());
        std::fs::write(pod.path("message"), "").unwrap();
        pod
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn station(&self, container: &str) -> Station {
        Station::open(self.0.path(), container).unwrap()
    }

    fn ending(&self, container: &str) -> Ending {
        self.station(container).watch().unwrap().wait().unwrap()
    }

    fn launcher(&self, container: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tiphys-launcher"));
        command.arg0(self.path("launcher")).env("ARGO_CONTAINER_NAME", container).current_dir(self.0.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn start(&self, container: &str, flags: &[&str], command: &[&str]) -> Child {
        self.launcher(container)
            .args(["run", "--message-file=message"])
            .args(flags)
            .arg("--")
            .args(command)
            .spawn()
            .unwrap()
    }

    fn shell(&self, container: &str, flags: &[&str], script: &str) -> Child {
        self.start(container, flags, &["sh", "-c", script])
    }
}

fn exit_code(child: Child) -> i32 {
    child.wait_with_output().unwrap().status.code().unwrap()
}

/// Waits for the command to print a line.
fn next_line(child: &mut Child) -> String {
    BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap()
}
