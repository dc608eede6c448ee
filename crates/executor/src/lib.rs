//! What runs before and beside a step: inputs, outputs, progress and artifacts.
//!
//! It knows nothing of runtimes. One tells it where a step's files are through [`StepFiles`], and gives it
//! credentials through [`Secrets`].

mod cluster;
mod data;
mod error;
mod expression;
mod files;
mod http;
mod inputs;
mod outputs;
pub mod pod;
pub mod progress;
mod resource;
mod store;
mod task;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tiphys_api::workflow::Outputs;

pub use crate::cluster::ApiError;
pub use crate::error::Error;
pub use crate::files::FileError;
pub use crate::http::HttpError;
pub use crate::resource::{ResourceError, unsupported_flag};
pub use crate::store::{AwsIdentity, BucketError, FieldError, GitError, Opened, StoreError, media_type};
pub use crate::task::Task;

/// The files of one step.
pub trait StepFiles: Send + Sync {
    /// Where a path of the main container is on this host, whether or not anything is there yet.
    ///
    /// Every link on the way, the last component included, must be resolved as the step would see it. The executor
    /// follows none: it refuses a link at the returned path.
    fn resolve(&self, container_path: &str) -> io::Result<PathBuf>;

    /// The file that holds what a container printed, for `archiveLogs`.
    fn log(&self, _container: &str) -> Option<PathBuf> {
        None
    }
}

/// The Secrets of the workflow's namespace.
pub trait Secrets: Send + Sync {
    /// The error says in full what is missing.
    fn secret(&self, name: &str, key: &str) -> Result<Vec<u8>, String>;
}

/// The outputs that could be gathered, and the first reason why any could not.
#[derive(Debug, Default)]
pub struct Collected {
    pub outputs: Outputs,
    pub error: Option<Error>,
}

/// Serves all the steps of one run. Making one costs nothing: folders and HTTP clients appear on first use.
pub struct Executor {
    folder: store::Folder,
    http: http::Client,
    buckets: store::Buckets,
    access: store::Access,
}

impl Executor {
    /// `artifact_dir` is the run's artifact repository: it holds every artifact that names no store of its own.
    pub fn new(artifact_dir: PathBuf, secrets: Arc<dyn Secrets>) -> Self {
        Self {
            folder: store::Folder::new(Arc::<Path>::from(artifact_dir)),
            http: http::Client::new(secrets.clone()),
            buckets: store::Buckets::default(),
            access: store::Access::new(secrets),
        }
    }

    /// In a pod, an artifact that names no credentials uses the pod's workload identity. Anywhere else the identity
    /// at hand is the user's own, and an artifact gets it only with `useSDKCreds`.
    pub fn in_pod(mut self) -> Self {
        self.access.setting = store::Setting::Pod;
        self
    }

    /// Gives the stores these variables in place of the environment of the process.
    pub fn with_environment(mut self, variables: impl IntoIterator<Item = (String, String)>) -> Self {
        self.access.variables = Some(variables.into_iter().collect());
        self
    }
}

/// The targets of `crates/fuzz` whose parsers are private to this crate.
pub mod fuzz {
    pub use crate::files::fuzz::artifact_entries;
    pub use crate::resource::fuzz::{kubectl_jsonpath, resource_template};
    pub use crate::store::artifact_repository;
}
