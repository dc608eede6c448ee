//! What the user decides about a machine.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use tiphys_api::k8s::{ConfigMap, Secret};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub runtime: RuntimeChoice,
    /// Lets [`RuntimeChoice::Auto`] fall back to plain processes.
    pub allow_process_fallback: bool,
    /// Belongs to this run alone. It gets `logs/`, `artifacts/`, `claims/` and, while pods run, `pods/`.
    pub run_dir: PathBuf,
    pub config_maps: Vec<ConfigMap>,
    pub secrets: Vec<Secret>,
    pub shared_paths: Vec<SharedPath>,
    /// Variables that every container gets, unless it sets them itself.
    pub shared_env: BTreeMap<String, String>,
    /// The cluster that resource templates may touch.
    pub kube_context: Option<String>,
    /// The engine to use, in place of `DOCKER_HOST` and the usual sockets.
    pub docker_host: Option<String>,
}

/// A file or folder of the host that steps see at the same path, and that `hostPath` volumes may name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedPath {
    pub path: PathBuf,
    pub writable: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RuntimeChoice {
    /// The first of `Docker` and `Sandbox` that works.
    #[default]
    Auto,
    Docker,
    Sandbox,
    Process,
}

impl fmt::Display for RuntimeChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Auto => "auto",
            Self::Docker => "docker",
            Self::Sandbox => "sandbox",
            Self::Process => "process",
        })
    }
}
