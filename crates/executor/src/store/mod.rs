//! Where artifacts are kept.
//!
//! A store is a variant of [`Address`] with an arm in `fetch`, `put` and `list`. It moves bytes and nothing else:
//! packing, unpacking and placing are the same for all.

mod access;
mod address;
mod browse;
mod bucket;
mod folder;
mod git;
mod web;

pub use self::git::fuzz::artifact_repository;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;

use tiphys_api::workflow::LocationError;

pub use self::access::FieldError;
pub(crate) use self::access::{Access, Setting};
pub(crate) use self::address::{Address, key_only};
pub use self::browse::Opened;
pub(crate) use self::bucket::Buckets;
pub use self::bucket::{AwsIdentity, BucketError, media_type};
pub(crate) use self::folder::Folder;
pub use self::git::GitError;
use crate::files::{Content, Scratch, blocking};
use crate::{Executor, FileError, HttpError};

// The step may run as another user, so our umask must not decide what it can read.
const FILE_MODE: u32 = 0o644;
const FOLDER_MODE: u32 = 0o755;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("no key found of name {0}")]
    NoSuchKey(String),
    #[error(
        "no key found of name {key}: {file} is a file, and subPath needs a folder saved with `archive: {{none: {{}}}}`"
    )]
    KeyBelowFile { key: String, file: String },
    #[error("key {0:?} does not name a place inside the artifact folder")]
    IllegalKey(String),
    #[error("`{0}` artifact stores are not built; s3, gcs, azure, git, http, artifactory and raw are")]
    NotBuilt(&'static str),
    #[error("{0}")]
    Unsupported(&'static str),
    #[error("{object}: {source}")]
    Bucket { object: String, source: BucketError },
    #[error("git repository {repo}: {source}")]
    Git { repo: String, source: GitError },
    #[error(transparent)]
    Field(#[from] FieldError),
    #[error(transparent)]
    Location(#[from] LocationError),
    #[error(transparent)]
    Http(#[from] HttpError),
    #[error(transparent)]
    File(#[from] FileError),
}

impl StoreError {
    /// Whether the store answered that it has no such artifact, which an optional input tolerates.
    pub fn is_not_found(&self) -> bool {
        match self {
            Self::NoSuchKey(_) | Self::KeyBelowFile { .. } => true,
            Self::Bucket { source, .. } => matches!(source, BucketError::NoSuchKey(_)),
            Self::Http(error) => error.is_not_found(),
            _ => false,
        }
    }
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        Self::File(error.into())
    }
}

impl Executor {
    /// Brings an artifact to this machine as it is stored, into `scratch` unless it is here already.
    pub(crate) async fn fetch(&self, address: &Address, scratch: &Scratch) -> Result<Content, StoreError> {
        let download = scratch.path().join("download");
        match address {
            Address::Folder { key } => {
                let (folder, key) = (self.folder.clone(), key.clone());
                return blocking(move || folder.find(&key).map(Content::Borrowed)).await;
            }
            Address::Raw { data } => tokio::fs::write(&download, data).await?,
            Address::Web(artifact) => web::download(&self.http, artifact, &download).await?,
            Address::Bucket(object) => self.buckets.download(object, &self.access, &download).await?,
            Address::Git(artifact) => {
                let folder = self.folder.clone();
                let private = blocking(move || folder.scratch()).await?;
                git::clone(artifact, &self.access, private.path(), &download).await?;
            }
        }
        let mode = if tokio::fs::metadata(&download).await?.is_dir() { FOLDER_MODE } else { FILE_MODE };
        tokio::fs::set_permissions(&download, Permissions::from_mode(mode)).await?;
        Ok(Content::Disposable(download))
    }

    /// Stores a file or folder. `scratch` comes from [`Folder::scratch`].
    pub(crate) async fn put(&self, address: &Address, content: Content, scratch: Scratch) -> Result<(), StoreError> {
        match address {
            Address::Folder { key } => {
                let (folder, key) = (self.folder.clone(), key.clone());
                blocking(move || folder.put(&key, content, &scratch)).await
            }
            Address::Raw { .. } => Err(StoreError::Unsupported("a raw artifact cannot be an output")),
            Address::Web(artifact) => web::upload(&self.http, artifact, content.path()).await,
            Address::Bucket(object) => self.buckets.upload(object, &self.access, content.path()).await,
            Address::Git(_) => Err(StoreError::Unsupported("git output artifacts unsupported")),
        }
    }

    pub(crate) async fn delete(&self, address: &Address, may_be_folder: bool) -> Result<(), StoreError> {
        match address {
            Address::Bucket(object) => self.buckets.delete(object, &self.access, may_be_folder).await,
            Address::Folder { .. } => Err(LocationError::NoRepository.into()),
            Address::Raw { .. } | Address::Web(_) | Address::Git(_) => {
                Err(StoreError::Unsupported("only s3, gcs and azure artifacts can be deleted"))
            }
        }
    }

    /// The keys of all files at or below the address.
    pub(crate) async fn list(&self, address: &Address) -> Result<Vec<String>, StoreError> {
        match address {
            Address::Folder { key } => {
                let (folder, key) = (self.folder.clone(), key.clone());
                blocking(move || folder.list(&key)).await
            }
            Address::Bucket(object) => self.buckets.list(object, &self.access).await,
            Address::Raw { .. } | Address::Web(_) | Address::Git(_) => {
                Err(StoreError::Unsupported("raw, git and HTTP artifacts have no paths to list"))
            }
        }
    }
}
