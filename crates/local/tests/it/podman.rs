//! A Podman service of the test's own, with private storage and network, and an image made from the host's busybox.

use std::fs;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

const BUSYBOX: &str = "/bin/busybox";

/// All services of this process use one subnet, so they take turns.
static TURN: Mutex<()> = Mutex::new(());

pub(crate) struct Podman {
    dir: TempDir,
    service: Child,
    _turn: MutexGuard<'static, ()>,
}

impl Podman {
    /// The error says what this machine lacks.
    pub(crate) fn start() -> Result<Self, String> {
        for (program, argument) in [("podman", "--version"), ("runc", "--version"), (BUSYBOX, "true")] {
            Command::new(program).arg(argument).output().map_err(|_| format!("{program} is not installed"))?;
        }
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        // Podman refuses a long path for its state.
        let dir = tempfile::tempdir_in("/tmp").unwrap();
        write_config(dir.path());
        fs::write(dir.path().join("image.tar"), image_archive()).unwrap();
        let loaded = podman(dir.path()).args(["load", "--input", "image.tar"]).output().unwrap();
        if !loaded.status.success() {
            return Err(format!("Podman does not work here: {}", String::from_utf8_lossy(&loaded.stderr)));
        }

        let mut command = podman(dir.path());
        command.args(["system", "service", "--time", "60"]).arg(format!("unix://{}", socket(dir.path()).display()));
        let mut started = Self { service: command.stderr(Stdio::null()).spawn().unwrap(), dir, _turn: turn };
        while UnixStream::connect(socket(started.dir.path())).is_err() {
            assert!(started.service.try_wait().unwrap().is_none(), "the Podman service ended");
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(started)
    }

    pub(crate) fn host(&self) -> String {
        format!("unix://{}", socket(self.dir.path()).display())
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> String {
        let output = podman(self.dir.path()).args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn container_count(&self) -> usize {
        self.run(&["ps", "--all", "--quiet"]).lines().count()
    }
}

impl Drop for Podman {
    fn drop(&mut self) {
        let _ = podman(self.dir.path()).args(["rm", "--all", "--force", "--time", "0"]).output();
        let _ = self.service.kill();
        let _ = self.service.wait();
    }
}

fn socket(dir: &Path) -> PathBuf {
    dir.join("api.sock")
}

fn podman(dir: &Path) -> Command {
    let mut command = Command::new("podman");
    command.current_dir(dir).env("CONTAINERS_CONF", dir.join("containers.conf")).env_remove("CONTAINER_HOST");
    command.env("CONTAINERS_REGISTRIES_CONF", dir.join("registries.conf"));
    for (flag, folder) in [("--root", "root"), ("--runroot", "run"), ("--tmpdir", "tmp")] {
        command.arg(flag).arg(dir.join(folder));
    }
    command.args(["--storage-driver", "vfs"]);
    command
}

fn write_config(dir: &Path) {
    let networks = dir.join("networks");
    let config = format!(
        r#"
        [containers]
        default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
        [engine]
        cgroup_manager = "cgroupfs"
        events_logger = "file"
        exit_command_delay = 3
        runtime = "runc"
        [network]
        network_backend = "netavark"
        network_config_dir = "{}"
        default_network = "tests"
        "#,
        networks.display()
    );
    fs::write(dir.join("containers.conf"), config).unwrap();
    // Images are named as if they came from here, so that no test can reach a registry.
    fs::write(dir.join("registries.conf"), "[[registry]]\nlocation = \"docker.io\"\nblocked = true\n").unwrap();

    let number = std::process::id() % 250;
    let network = json!({
        "name": "tests", "id": format!("{number:064x}"), "driver": "bridge",
        "network_interface": format!("tiphys{number}"), "ipam_options": {"driver": "host-local"},
        "subnets": [{"subnet": format!("10.213.{number}.0/24"), "gateway": format!("10.213.{number}.1")}],
    });
    fs::create_dir(&networks).unwrap();
    fs::write(networks.join("tests.json"), network.to_string()).unwrap();
}

fn archive(fill: impl FnOnce(&mut dyn FnMut(&str, Entry<'_>))) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    fill(&mut |path, entry| {
        let mut header = tar::Header::new_gnu();
        header.set_mode(if path == "tmp" { 0o1777 } else { 0o755 });
        header.set_uid(0);
        header.set_gid(0);
        let (kind, content) = match entry {
            Entry::Folder => (tar::EntryType::Directory, &[][..]),
            Entry::File(content) => (tar::EntryType::Regular, content),
            Entry::Link(target) => {
                header.set_link_name(target).unwrap();
                (tar::EntryType::Symlink, &[][..])
            }
        };
        header.set_entry_type(kind);
        header.set_size(content.len() as u64);
        builder.append_data(&mut header, path, content).unwrap();
    });
    builder.into_inner().unwrap()
}

enum Entry<'a> {
    Folder,
    File(&'a [u8]),
    Link(&'a str),
}

/// `box:1` and `box:latest`, whose entrypoint is `echo from` and whose argument is `image`.
fn image_archive() -> Vec<u8> {
    let applets = String::from_utf8(Command::new(BUSYBOX).arg("--list").output().unwrap().stdout).unwrap();
    let layer = archive(|add| {
        ["bin", "etc", "tmp", "srv"].into_iter().for_each(|folder| add(folder, Entry::Folder));
        add("bin/busybox", Entry::File(&fs::read(BUSYBOX).unwrap()));
        for applet in applets.lines().filter(|applet| *applet != "busybox") {
            add(&format!("bin/{applet}"), Entry::Link("busybox"));
        }
    });
    let digest: String = Sha256::digest(&layer).iter().map(|byte| format!("{byte:02x}")).collect();
    let config = json!({
        "architecture": if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" },
        "os": "linux",
        "config": {"Env": ["PATH=/bin"], "Entrypoint": ["echo", "from"], "Cmd": ["image"], "WorkingDir": "/srv"},
        "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{digest}")]},
    });
    let tags = ["docker.io/library/box:1", "docker.io/library/box:latest"];
    let manifest = json!([{"Config": "config.json", "RepoTags": tags, "Layers": ["layer.tar"]}]);
    archive(|add| {
        add("layer.tar", Entry::File(&layer));
        add("config.json", Entry::File(config.to_string().as_bytes()));
        add("manifest.json", Entry::File(manifest.to_string().as_bytes()));
    })
}
