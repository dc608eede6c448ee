//! From what an artifact says about its place to a store that is built.

use tiphys_api::workflow::{ArtifactLocation, GitArtifact, HttpArtifact, HttpAuth, LocationError, Store};

use super::StoreError;
use super::bucket::{Object, Spec};

pub(crate) enum Address {
    Folder { key: String },
    Raw { data: String },
    Web(Box<HttpArtifact>),
    Git(Box<GitArtifact>),
    Bucket(Box<Object>),
}

impl Address {
    /// A location that names no store in full gives only its key, as in Argo. That key lies in `repository`, or if
    /// that names no store either, in the artifact folder.
    pub(crate) fn of(location: &ArtifactLocation, repository: Option<&ArtifactLocation>) -> Result<Self, StoreError> {
        let bucket = |spec, key: &str| Ok(Self::Bucket(Box::new(Object { spec, key: key.to_owned() })));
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
            Store::Git(git) => Ok(Self::Git(Box::new(git.clone()))),
            Store::S3(at) => bucket(Spec::S3(Box::new(at.bucket.clone())), &at.key),
            Store::Gcs(at) => bucket(Spec::Gcs(at.bucket.clone()), &at.key),
            Store::Azure(at) => bucket(Spec::Azure(at.container.clone()), &at.blob),
            store @ (Store::Hdfs(_) | Store::Oss(_) | Store::Plugin(_)) => Err(StoreError::NotBuilt(store.field())),
        }
    }
}

fn is_key_only(store: Store<'_>) -> bool {
    match store {
        Store::S3(at) => at.bucket.bucket.is_empty() || at.bucket.endpoint.is_empty(),
        Store::Oss(at) => at.bucket.bucket.is_empty() || at.bucket.endpoint.is_empty(),
        Store::Gcs(at) => at.bucket.bucket.is_empty(),
        Store::Azure(at) => at.container.container.is_empty() || at.container.endpoint.is_empty(),
        Store::Hdfs(at) => at.config.addresses.is_empty(),
        Store::Plugin(at) => at.name.is_empty(),
        Store::Artifactory(at) => !at.url.contains("://"),
        Store::Git(_) | Store::Http(_) | Store::Raw(_) => false,
    }
}

/// The same kind of location with nothing but the key, which is all that Argo records of an artifact in the repository.
pub(crate) fn key_only(location: &ArtifactLocation) -> Result<ArtifactLocation, LocationError> {
    let mut bare = ArtifactLocation::default();
    match location.store().ok_or(LocationError::NoStore)? {
        Store::Artifactory(_) => bare.artifactory = Some(Box::default()),
        Store::Azure(_) => bare.azure = Some(Box::default()),
        Store::Gcs(_) => bare.gcs = Some(Box::default()),
        Store::S3(_) => bare.s3 = Some(Box::default()),
        _ => return Ok(location.clone()),
    }
    bare.set_key(&location.key()?)?;
    Ok(bare)
}
