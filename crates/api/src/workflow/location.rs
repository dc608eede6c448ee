//! Where an artifact is kept, whatever the store.
//!
//! A *key* is the part of the address that lies within the store. An artifact may carry a key alone, and get the
//! rest from the workflow's repository.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use super::{
    ArtifactoryArtifact, AzureArtifact, GcsArtifact, GitArtifact, HdfsArtifact, HttpArtifact, OssArtifact,
    PluginArtifact, RawArtifact, S3Artifact,
};
use crate::wire::record;

record! {
    pub struct ArtifactLocation {
        archive_logs: Option<bool>,
        s3: Option<Box<S3Artifact>>,
        git: Option<Box<GitArtifact>>,
        http: Option<Box<HttpArtifact>>,
        artifactory: Option<Box<ArtifactoryArtifact>>,
        hdfs: Option<Box<HdfsArtifact>>,
        raw: Option<Box<RawArtifact>>,
        oss: Option<Box<OssArtifact>>,
        gcs: Option<Box<GcsArtifact>>,
        azure: Option<Box<AzureArtifact>>,
        plugin: Option<Box<PluginArtifact>>,
    }
}

/// The store that a location selects.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Store<'a> {
    Artifactory(&'a ArtifactoryArtifact),
    Azure(&'a AzureArtifact),
    Git(&'a GitArtifact),
    Gcs(&'a GcsArtifact),
    Hdfs(&'a HdfsArtifact),
    Http(&'a HttpArtifact),
    Oss(&'a OssArtifact),
    Raw(&'a RawArtifact),
    S3(&'a S3Artifact),
    Plugin(&'a PluginArtifact),
}

impl Store<'_> {
    /// The location's field that holds this store.
    pub fn field(self) -> &'static str {
        match self {
            Self::Artifactory(_) => "artifactory",
            Self::Azure(_) => "azure",
            Self::Git(_) => "git",
            Self::Gcs(_) => "gcs",
            Self::Hdfs(_) => "hdfs",
            Self::Http(_) => "http",
            Self::Oss(_) => "oss",
            Self::Raw(_) => "raw",
            Self::S3(_) => "s3",
            Self::Plugin(_) => "plugin",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LocationError {
    #[error("artifact storage is not configured")]
    NoStore,
    #[error("key unsupported: a {0} artifact has no key")]
    Keyless(&'static str),
    #[error("template artifact location not set")]
    NoRepository,
}

impl ArtifactLocation {
    /// The store that is set; of several, the one that Argo would use.
    pub fn store(&self) -> Option<Store<'_>> {
        (self.artifactory.as_deref().map(Store::Artifactory))
            .or(self.azure.as_deref().map(Store::Azure))
            .or(self.git.as_deref().map(Store::Git))
            .or(self.gcs.as_deref().map(Store::Gcs))
            .or(self.hdfs.as_deref().map(Store::Hdfs))
            .or(self.http.as_deref().map(Store::Http))
            .or(self.oss.as_deref().map(Store::Oss))
            .or(self.raw.as_deref().map(Store::Raw))
            .or(self.s3.as_deref().map(Store::S3))
            .or(self.plugin.as_deref().map(Store::Plugin))
    }

    /// Whether the address is complete without a repository.
    pub fn has_location(&self) -> bool {
        let all_set = |parts: &[&String]| parts.iter().all(|part| !part.is_empty());
        self.store().is_some_and(|store| match store {
            Store::Artifactory(at) => !at.url.is_empty() && at.auth.username_secret.is_some(),
            Store::Azure(at) => all_set(&[&at.container.endpoint, &at.container.container, &at.blob]),
            Store::Git(at) => !at.repo.is_empty(),
            Store::Gcs(at) => all_set(&[&at.bucket.bucket, &at.key]),
            Store::Hdfs(at) => !at.config.addresses.is_empty(),
            Store::Http(at) => !at.url.is_empty(),
            Store::Oss(at) => all_set(&[&at.bucket.endpoint, &at.bucket.bucket, &at.key]),
            Store::Raw(_) => true,
            Store::S3(at) => all_set(&[&at.bucket.endpoint, &at.bucket.bucket, &at.key]),
            Store::Plugin(at) => all_set(&[&at.name, &at.configuration, &at.key]),
        })
    }

    pub fn has_key(&self) -> bool {
        self.key().is_ok_and(|key| !key.is_empty())
    }

    pub fn has_location_or_key(&self) -> bool {
        self.has_location() || self.has_key()
    }

    pub fn archives_logs(&self) -> bool {
        self.archive_logs == Some(true)
    }

    /// The key. That of a URL is its decoded path.
    pub fn key(&self) -> Result<Cow<'_, str>, LocationError> {
        Ok(match self.store().ok_or(LocationError::NoStore)? {
            Store::Artifactory(ArtifactoryArtifact { url, .. }) | Store::Http(HttpArtifact { url, .. }) => {
                percent_decode(&url[path_of(url)]).into()
            }
            Store::Azure(AzureArtifact { blob: key, .. })
            | Store::Gcs(GcsArtifact { key, .. })
            | Store::Hdfs(HdfsArtifact { path: key, .. })
            | Store::Oss(OssArtifact { key, .. })
            | Store::S3(S3Artifact { key, .. })
            | Store::Plugin(PluginArtifact { key, .. }) => key.into(),
            store @ (Store::Git(_) | Store::Raw(_)) => return Err(LocationError::Keyless(store.field())),
        })
    }

    pub fn set_key(&mut self, key: &str) -> Result<(), LocationError> {
        self.key()?;
        match self {
            Self { artifactory: Some(at), .. } => set_path(&mut at.url, key),
            Self { azure: Some(at), .. } => key.clone_into(&mut at.blob),
            Self { gcs: Some(at), .. } => key.clone_into(&mut at.key),
            Self { hdfs: Some(at), .. } => key.clone_into(&mut at.path),
            Self { http: Some(at), .. } => set_path(&mut at.url, key),
            Self { oss: Some(at), .. } => key.clone_into(&mut at.key),
            Self { s3: Some(at), .. } => key.clone_into(&mut at.key),
            Self { plugin: Some(at), .. } => key.clone_into(&mut at.key),
            _ => return Err(LocationError::NoStore),
        }
        Ok(())
    }

    /// Joins `tail` to the key as a path, resolving `.` and `..`.
    pub fn append_to_key(&mut self, tail: &str) -> Result<(), LocationError> {
        let key = join_path(&self.key()?, tail);
        self.set_key(&key)
    }

    /// Completes a location that has only a key: it becomes `repository` with that key.
    pub fn relocate(&mut self, repository: Option<&Self>) -> Result<(), LocationError> {
        if !self.has_location() {
            let mut moved = repository.ok_or(LocationError::NoRepository)?.clone();
            moved.set_key(&self.key()?)?;
            *self = moved;
        }
        Ok(())
    }
}

/// Go's `path.Join` of two parts.
fn join_path(head: &str, tail: &str) -> String {
    let Some(first) = [head, tail].into_iter().find(|part| !part.is_empty()) else { return String::new() };
    let is_absolute = first.starts_with('/');
    let mut parts = Vec::new();
    for part in head.split('/').chain(tail.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => parts.truncate(parts.len() - 1),
            ".." if is_absolute => {}
            _ => parts.push(part),
        }
    }
    match (is_absolute, parts.is_empty()) {
        (true, _) => format!("/{}", parts.join("/")),
        (false, true) => ".".to_owned(),
        (false, false) => parts.join("/"),
    }
}

/// Where the path lies in `url`, which may be a path alone.
fn path_of(url: &str) -> Range<usize> {
    let end = url.find(['?', '#']).unwrap_or(url.len());
    let Some(host) = url[..end].find("://").map(|scheme_end| scheme_end + "://".len()) else { return 0..end };
    url[host..end].find('/').map_or(end, |slash| host + slash)..end
}

fn set_path(url: &mut String, path: &str) {
    let old = path_of(url);
    let needs_slash = old.start > 0 && !path.is_empty() && !path.starts_with('/');
    let mut encoded = String::from(if needs_slash { "/" } else { "" });
    for byte in path.bytes() {
        if byte.is_ascii_alphanumeric() || b"-_.~$&+,/:;=@".contains(&byte) {
            encoded.push(char::from(byte));
        } else {
            let _infallible = write!(encoded, "%{byte:02X}");
        }
    }
    url.replace_range(old, &encoded);
}

fn percent_decode(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let digits = piece.get(..2).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece.bytes().skip(2))),
            None => bytes.extend([b'%'].into_iter().chain(piece.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
