//! Why a machine, or something on it, could not start.

use std::io;
use std::path::{Path, PathBuf};

use crate::RuntimeChoice;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot prepare the run's folder {}: {cause}", path.display())]
    RunDir { path: PathBuf, cause: io::Error },
    #[error("cannot share {}: {cause}", path.display())]
    Share { path: PathBuf, cause: io::Error },
    #[error("the {runtime} runtime does not work here: {reason}")]
    Unavailable { runtime: RuntimeChoice, reason: String },
    #[error(
        "no runtime that isolates steps works here\n  docker: {docker}\n  sandbox: {sandbox}\n\
         `--runtime process` runs steps as plain processes, with your permissions"
    )]
    NoRuntime { docker: String, sandbox: String },
}

/// Adds what was being done to an I/O error, whose own text names neither the action nor the file.
pub(crate) trait Doing<T> {
    fn doing(self, action: &str) -> io::Result<T>;
    fn doing_to(self, action: &str, path: &Path) -> io::Result<T>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, action: &str) -> io::Result<T> {
        self.map_err(Into::into).map_err(|cause| io::Error::new(cause.kind(), format!("cannot {action}: {cause}")))
    }

    fn doing_to(self, action: &str, path: &Path) -> io::Result<T> {
        self.or_else(|cause| Err(cause).doing(&format!("{action} {}", path.display())))
    }
}
