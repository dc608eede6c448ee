//! Stored artifacts as a server hands them out and takes them in: byte for byte, and one file at a time.

use std::io;
use std::path::Path;

use bytes::{Bytes, BytesMut};
use futures_util::stream::{self, BoxStream, StreamExt};
use tiphys_api::workflow::ArtifactLocation;
use tokio::fs::File;
use tokio::io::AsyncReadExt;

use super::{Address, StoreError, web};
use crate::Executor;
use crate::files::{Content, blocking};

const PIECE_BYTES: usize = 64 << 10;

pub enum Opened {
    File {
        size: u64,
        content: BoxStream<'static, io::Result<Bytes>>,
    },
    /// The paths of all the files in it, at any depth.
    Folder(Vec<String>),
}

impl Opened {
    async fn file(path: &Path) -> io::Result<Self> {
        let file = File::open(path).await?;
        let size = file.metadata().await?.len();
        let pieces = stream::try_unfold(file.take(size), |mut file| async {
            let mut piece = BytesMut::with_capacity(PIECE_BYTES);
            Ok((file.read_buf(&mut piece).await? > 0).then(|| (piece.freeze(), file)))
        });
        Ok(Self::File { size, content: pieces.boxed() })
    }

    pub(super) fn folder<'a>(key: &str, keys: impl Iterator<Item = &'a str>) -> Self {
        let within = |file: &str| Some(file.strip_prefix(key.trim_matches('/'))?.trim_start_matches('/').to_owned());
        Self::Folder(keys.filter_map(within).collect())
    }
}

impl Executor {
    /// A location that has only a key lies in the artifact folder.
    pub async fn open(&self, location: &ArtifactLocation) -> Result<Opened, StoreError> {
        let folder = self.folder.clone();
        match Address::of(location, None)? {
            Address::Bucket(object) => self.buckets.read(&object, &self.access).await,
            Address::Raw { data } => {
                Ok(Opened::File { size: data.len() as u64, content: stream::iter([Ok(data.into())]).boxed() })
            }
            Address::Folder { key } => {
                let path = folder.find(&key)?;
                if path.is_file() {
                    return Ok(Opened::file(&path).await?);
                }
                blocking(move || Ok(Opened::folder(&key, folder.list(&key)?.iter().map(String::as_str)))).await
            }
            Address::Web(artifact) => {
                let scratch = blocking(move || folder.scratch()).await?;
                let download = scratch.path().join("download");
                web::download(&self.http, &artifact, &download).await?;
                // An open file outlives its folder.
                Ok(Opened::file(&download).await?)
            }
            Address::Git(_) => {
                Err(StoreError::Unsupported("a git artifact cannot be downloaded; clone its repository"))
            }
        }
    }

    /// Stores a file as it is.
    pub async fn store_file(&self, location: &ArtifactLocation, file: &Path) -> Result<(), StoreError> {
        let folder = self.folder.clone();
        let scratch = blocking(move || folder.scratch()).await?;
        self.put(&Address::of(location, None)?, Content::Borrowed(file.to_owned()), scratch).await
    }
}
