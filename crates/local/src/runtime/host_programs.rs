//! What the sandbox and process runtimes have in common: the host's programs stand in for the image.

use std::ffi::OsStr;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use super::{ContainerSpec, Signal};

/// How long a command's children may outlive it, so that a `tee` can pass on the last of its output.
pub(super) const LINGER: Duration = Duration::from_millis(100);
pub(super) const LINGER_CHECK: Duration = Duration::from_millis(2);

/// The command and its arguments. Only the image knows its entrypoint, and the image is never read.
pub(super) fn command_line(spec: &ContainerSpec) -> io::Result<Vec<String>> {
    if spec.command.is_empty() {
        return Err(io::Error::other(format!(
            "it has no command, and only the docker runtime can run the entrypoint of image \"{}\": \
             set `command`, or use `--runtime docker`",
            spec.image.name
        )));
    }
    Ok(spec.command.iter().chain(&spec.args).cloned().collect())
}

/// Finds a program as a shell in `working_dir` would.
pub(super) fn find(program: &str, search_path: &OsStr, working_dir: &Path) -> io::Result<PathBuf> {
    if program.contains('/') {
        return Ok(working_dir.join(program));
    }
    search(program, search_path, |folder| working_dir.join(folder)).ok_or_else(|| {
        let message = format!("command \"{program}\" not found in PATH ({})", search_path.display());
        io::Error::new(io::ErrorKind::NotFound, message)
    })
}

/// The first folder of `search_path` that has `program`, where `place` says what each folder is to this process.
fn search(program: &str, search_path: &OsStr, place: impl Fn(PathBuf) -> PathBuf) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| path.metadata().is_ok_and(|m| m.is_file() && m.permissions().mode() & 0o111 != 0);
    std::env::split_paths(search_path).map(|folder| place(folder).join(program)).find(is_program)
}

/// Images call it `python`, and many hosts only `python3`.
pub(super) fn find_python3(search_path: &OsStr) -> Option<PathBuf> {
    search("python3", search_path, |folder| folder)
}

pub(super) fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}

impl From<Signal> for rustix::process::Signal {
    fn from(signal: Signal) -> Self {
        match signal {
            Signal::Terminate => Self::TERM,
            Signal::Kill => Self::KILL,
        }
    }
}
