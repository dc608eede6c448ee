//! Where artifacts are kept.
//!
//! A store is a variant of [`Address`] with an arm in `fetch`, `put` and `list`. It moves bytes and nothing else:
//! packing, unpacking and placing are the same for all.

mod folder;
mod web;

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;

use tiphys_api::workflow::{ArtifactLocation, HttpArtifact, HttpAuth, LocationError, Store};

pub(crate) use self::folder::Folder;
use crate::files::{Content, Scratch, blocking};
use crate::{Executor, FileError, HttpError};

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
    #[error(
        "`{0}` artifact stores are not built yet; an artifact with only a key is kept in the run's artifact folder"
    )]
    NotBuilt(&'static str),
    #[error("{0}")]
    Unsupported(&'static str),
    #[error(transparent)]
    Location(#[from] LocationError),
    #[error(transparent)]
    Http(#[from] HttpError),
    #[error(transparent)]
    File(#[from] FileError),
}

impl StoreError {
    /// Whether the store answered that it has no such artifact, which an optional input tolerates.
    pub(crate) fn is_not_found(&self) -> bool {
        match self {
            Self::NoSuchKey(_) | Self::KeyBelowFile { .. } => true,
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

/// A complete address in a store that is built.
pub(crate) enum Address {
    Folder { key: String },
    Raw { data: String },
    Web(Box<HttpArtifact>),
}

impl Address {
    /// A location that has only a key lies in `repository`; if that names no store either, in the artifact folder.
    pub(crate) fn of(location: &ArtifactLocation, repository: Option<&ArtifactLocation>) -> Result<Self, StoreError> {
        match location.store().ok_or(LocationError::NoStore)? {
            store if is_key_only(store) => {
                let key = location.key()?;
                let Some(mut moved) = repository.filter(|repository| repository.store().is_some()).cloned() else {
                    return Ok(Self::Folder { key: key.into_owned() });
                };
                moved.set_key(&key)?;
                Self::of(&moved, None)
            }
            Store::Raw(raw) => Ok(Self::Raw { data: raw.data.clone() }),
            Store::Http(http) => Ok(Self::Web(Box::new(http.clone()))),
            Store::Artifactory(artifactory) => {
                let auth = Some(HttpAuth { basic_auth: artifactory.auth.clone(), ..HttpAuth::default() });
                Ok(Self::Web(Box::new(HttpArtifact { url: artifactory.url.clone(), auth, ..HttpArtifact::default() })))
            }
            store => Err(StoreError::NotBuilt(store.field())),
        }
    }
}

fn is_key_only(store: Store<'_>) -> bool {
    match store {
        Store::S3(at) => at.bucket.bucket.is_empty() && at.bucket.endpoint.is_empty(),
        Store::Oss(at) => at.bucket.bucket.is_empty() && at.bucket.endpoint.is_empty(),
        Store::Gcs(at) => at.bucket.bucket.is_empty(),
        Store::Azure(at) => at.container.container.is_empty() && at.container.endpoint.is_empty(),
        Store::Hdfs(at) => at.config.addresses.is_empty(),
        Store::Plugin(at) => at.name.is_empty(),
        Store::Artifactory(_) | Store::Git(_) | Store::Http(_) | Store::Raw(_) => false,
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
        }
        // The step may run as another user, so our umask must not decide what it can read.
        tokio::fs::set_permissions(&download, Permissions::from_mode(0o644)).await?;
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
        }
    }

    /// The keys of all files at or below the address.
    pub(crate) async fn list(&self, address: &Address) -> Result<Vec<String>, StoreError> {
        match address {
            Address::Folder { key } => {
                let (folder, key) = (self.folder.clone(), key.clone());
                blocking(move || folder.list(&key)).await
            }
            Address::Raw { .. } | Address::Web(_) => {
                Err(StoreError::Unsupported("raw and HTTP artifacts have no paths to list"))
            }
        }
    }
}
