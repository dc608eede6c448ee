//! Finds a container engine and connects to it.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bollard::errors::Error as ApiError;
use bollard::models::SystemInfo;
use serde_json::Value;

/// How long an engine may take to say what it is, so that a dead socket does not hold up a run.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// How long any later request may wait for the start of its answer. A busy engine can take minutes.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub(super) struct Engine {
    pub(super) api: bollard::Docker,
    pub(super) host: String,
    /// Whether this process can connect to a container's own address. It cannot through a virtual machine, nor into
    /// a rootless engine's network.
    pub(super) routes_to_containers: bool,
    pub(super) limits_memory: bool,
    pub(super) limits_cpu: bool,
    pub(super) cores: i64,
}

/// Connects to `host` or `DOCKER_HOST`, or else to the first of the usual sockets that answers.
pub(super) async fn find(host: Option<&str>) -> io::Result<Engine> {
    let named = host.map(str::to_owned).or_else(|| std::env::var("DOCKER_HOST").ok()).filter(|host| !host.is_empty());
    let candidates = named.map_or_else(usual_hosts, |host| vec![host]);
    let mut failures = Vec::new();
    for host in candidates {
        match tokio::time::timeout(ANSWER_TIMEOUT, connect(&host)).await {
            Ok(Ok(engine)) => return Ok(engine),
            Ok(Err(error)) => failures.push(format!("{host}: {error}")),
            Err(_) => failures.push(format!("{host}: no answer within {} s", ANSWER_TIMEOUT.as_secs())),
        }
    }
    if failures.is_empty() {
        failures.push("there is no Docker or Podman socket in the usual places, and DOCKER_HOST is not set".into());
    }
    Err(io::Error::other(failures.join("; ")))
}

fn usual_hosts() -> Vec<String> {
    let under = |base: Option<PathBuf>, paths: &[&str]| -> Vec<PathBuf> {
        base.iter().flat_map(|base| paths.iter().map(|path| base.join(path))).collect()
    };
    let sockets = [
        vec![PathBuf::from("/var/run/docker.sock")],
        under(
            std::env::home_dir(),
            &[
                ".docker/run/docker.sock",
                ".docker/desktop/docker.sock",
                ".colima/default/docker.sock",
                ".orbstack/run/docker.sock",
                ".rd/docker.sock",
            ],
        ),
        under(std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from), &["docker.sock", "podman/podman.sock"]),
        vec![PathBuf::from("/run/podman/podman.sock")],
    ];
    sockets.iter().flatten().filter(|socket| socket.exists()).map(|path| format!("unix://{}", path.display())).collect()
}

pub(super) fn client(host: &str) -> io::Result<bollard::Docker> {
    Ok(bollard::Docker::connect_with_host(host).map_err(describe)?.with_timeout(REQUEST_TIMEOUT))
}

async fn connect(host: &str) -> io::Result<Engine> {
    let api = client(host)?.negotiate_version().await.map_err(describe)?;
    let info = api.info().await.map_err(describe)?;
    Ok(Engine {
        api,
        host: host.to_owned(),
        routes_to_containers: routes_to_containers(&info),
        limits_memory: info.memory_limit.unwrap_or(false),
        limits_cpu: info.cpu_cfs_quota.unwrap_or(false),
        cores: info.ncpu.unwrap_or(1),
    })
}

fn routes_to_containers(info: &SystemInfo) -> bool {
    let is_rootless = info.security_options.iter().flatten().any(|option| option.contains("rootless"));
    let shares_kernel = info.kernel_version.as_deref() == rustix::system::uname().release().to_str().ok();
    shares_kernel && !is_rootless && info.operating_system.as_deref() != Some("Docker Desktop")
}

/// The engine's own words where it has any, or else the innermost cause, which is the one that says what to do.
pub(super) fn describe(error: ApiError) -> io::Error {
    match error {
        ApiError::DockerResponseServerError { status_code, message } => {
            let kind = if status_code == 404 { io::ErrorKind::NotFound } else { io::ErrorKind::Other };
            io::Error::new(kind, message.trim())
        }
        ApiError::DockerStreamError { error } => io::Error::other(error),
        other => {
            let first: &dyn std::error::Error = &other;
            let innermost = std::iter::successors(Some(first), |error| error.source()).last().unwrap_or(first);
            io::Error::other(innermost.to_string())
        }
    }
}

/// The user's Docker `config.json`, or `Null`.
pub(super) fn user_config() -> Value {
    let folder = std::env::var_os("DOCKER_CONFIG").map(PathBuf::from);
    let folder = folder.or_else(|| Some(std::env::home_dir()?.join(".docker")));
    let read = |folder: &Path| serde_json::from_slice(&std::fs::read(folder.join("config.json")).ok()?).ok();
    folder.as_deref().and_then(read).unwrap_or_default()
}
