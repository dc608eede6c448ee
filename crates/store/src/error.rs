//! What can go wrong with a store.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

use crate::schema::BUSY_TIMEOUT;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot tell where to keep runs: set XDG_DATA_HOME or HOME to an absolute path")]
    NoFolder,
    #[error("cannot use {}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error(
        "{} has format {found}, and this version of Tiphys reads formats up to {supported}: upgrade Tiphys, or set \
         XDG_DATA_HOME to another folder",
        path.display()
    )]
    NewerFormat { path: PathBuf, found: u32, supported: u32 },
    #[error("{} is corrupt ({cause}): move it away to start a new one", path.display())]
    Corrupt { path: PathBuf, cause: String },
    #[error("another process keeps {} locked, and the limit of a wait is {} seconds", path.display(), BUSY_TIMEOUT.as_secs())]
    Locked { path: PathBuf },
    #[error("the run store {} failed: {source}", path.display())]
    Database { path: PathBuf, source: rusqlite::Error },
    #[error("the stored run {name} cannot be read ({part}: {cause})")]
    Unreadable { name: String, part: &'static str, cause: String },
    #[error("the run's settings cannot be stored: {0}")]
    Unstorable(String),
    #[error("the run {0} has been deleted")]
    Deleted(String),
    #[error("a run named {0} is already stored")]
    NameTaken(String),
}

/// Of the database behind the archive, offloaded nodes or locks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DatabaseError {
    /// It may pass. A write may have taken effect.
    #[error("{0}")]
    Unavailable(String),
    /// It stays until somebody changes the database or the request.
    #[error("{0}")]
    Refused(String),
    /// What was asked for is missing, or cannot be read.
    #[error("{0}")]
    Damaged(String),
}

impl Error {
    pub(crate) fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::File { path: path.to_owned(), source }
    }
}

/// An error on its way up to the `Store`, which knows the database's path.
#[derive(Debug)]
pub(crate) enum Fault {
    Sql(rusqlite::Error),
    Known(Error),
}

impl Fault {
    pub(crate) fn in_database(self, path: &Path) -> Error {
        let path = path.to_owned();
        match self {
            Self::Known(error) => error,
            Self::Sql(source) => match source.sqlite_error_code() {
                Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
                    Error::Corrupt { path, cause: source.to_string() }
                }
                Some(ErrorCode::DatabaseBusy) => Error::Locked { path },
                _ => Error::Database { path, source },
            },
        }
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sql(error)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Known(error)
    }
}
