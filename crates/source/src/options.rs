//! What the administrator decides once, at the start.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// The verb with which this program calls itself to run [`crate::evaluate_jsonnet`].
pub const JSONNET_VERB: &str = "evaluate-jsonnet";

/// What programs need to find each other, their certificates and the way out of the network.
const INHERITED: [&str; 11] = [
    "PATH",
    "GIT_EXEC_PATH",
    "GIT_SSL_CAINFO",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
];

/// Is told of each request to a repository: its URL without a password, git's verb, and how long it took.
pub type GitObserver = Arc<dyn Fn(&str, &str, Duration) + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    /// In a pod, whoever may write an app must not read the pod's own files.
    pub allow_file_urls: bool,
    pub submodules: bool,
    /// Where the sidecars of config management plugins listen.
    pub plugin_sockets: PathBuf,
    /// The whole environment of the programs that are called.
    pub variables: BTreeMap<String, OsString>,
    /// A program, and the arguments that make it call [`crate::evaluate_jsonnet`].
    pub jsonnet_command: (PathBuf, Vec<String>),
    /// For one program or one request. A download gets ten times as long.
    pub timeout: Duration,
    /// How many renders run at once.
    pub parallelism: usize,
    pub memory_per_program: u64,
    /// For renders that no app uses at present.
    pub cache_memory: u64,
    /// For git objects. Charts and OCI artifacts get a quarter as much again.
    pub cache_disk: u64,
    /// How long a remote input that no revision pins is taken to be unchanged.
    pub remote_lifetime: Duration,
    pub git_observer: Option<GitObserver>,
}

impl Options {
    /// Reads the variables of Argo CD's repo server where they apply. One that cannot be read is warned of.
    pub fn from_environment() -> Self {
        let extra = env::var("TIPHYS_RENDER_VARIABLES").unwrap_or_default();
        let names = INHERITED.into_iter().chain(extra.split(',').map(str::trim).filter(|name| !name.is_empty()));
        let count = |text: &str| text.parse::<usize>().ok();
        let mebibytes = |name, default: u64| setting(name, |text| text.parse().ok()).unwrap_or(default) << 20;
        let duration = |text: &str| tiphys_api::duration::parse(text).ok()?.try_into().ok();
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            allow_file_urls: !runs_as_pod(),
            submodules: setting("ARGOCD_GIT_MODULES_ENABLED", |text| text.parse().ok()).unwrap_or(true),
            plugin_sockets: env::var_os("ARGOCD_PLUGINSOCKFILEPATH")
                .map_or_else(|| "/home/argocd/cmp-server/plugins".into(), PathBuf::from),
            variables: names.filter_map(|name| Some((name.to_owned(), env::var_os(name)?))).collect(),
            jsonnet_command: (env::current_exe().unwrap_or_default(), vec![JSONNET_VERB.to_owned()]),
            timeout: setting("ARGOCD_EXEC_TIMEOUT", duration).unwrap_or(Duration::from_secs(90)),
            parallelism: setting("ARGOCD_REPO_SERVER_PARALLELISM_LIMIT", count)
                .filter(|&limit| limit > 0)
                .unwrap_or(cores.clamp(2, 8)),
            memory_per_program: mebibytes("TIPHYS_RENDER_MEMORY_MIB", 2048),
            cache_memory: mebibytes("TIPHYS_CACHE_MEMORY_MIB", 32),
            cache_disk: mebibytes("TIPHYS_CACHE_DISK_MIB", 4096),
            remote_lifetime: Duration::from_secs(10 * 60),
            git_observer: None,
        }
    }

    pub(crate) fn download_timeout(&self) -> Duration {
        self.timeout.saturating_mul(10)
    }
}

/// A shell or a CI job may be in a pod too, but works from a kubeconfig.
fn runs_as_pod() -> bool {
    let has_kubeconfig =
        env::var_os("KUBECONFIG").is_some() || env::home_dir().is_some_and(|home| home.join(".kube/config").exists());
    !has_kubeconfig && Path::new("/var/run/secrets/kubernetes.io/serviceaccount").exists()
}

fn setting<T>(name: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let text = env::var(name).ok().filter(|text| !text.is_empty())?;
    let value = parse(&text);
    if value.is_none() {
        tracing::warn!("cannot read {name}={text}, so its default holds");
    }
    value
}
