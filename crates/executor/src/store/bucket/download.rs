//! From objects to files.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::GetResult;
use tokio::fs::{self, File};
use tokio::io::{AsyncWriteExt, BufWriter};

use super::key::{self, Key};
use super::listing::Want;
use super::{Bucket, BucketError, PARALLEL_FILES};
use crate::FileError;
use crate::store::{FILE_MODE, FOLDER_MODE, Opened};

/// Each write is a trip to another thread, so the network's small pieces are gathered first.
const WRITE_BYTES: usize = 256 << 10;

enum Found {
    File(Box<GetResult>),
    Folder { prefix: String, files: Vec<Key> },
}

impl Bucket {
    pub(super) async fn read(&self, text: &str) -> Result<Opened, BucketError> {
        match self.find(text).await? {
            Found::File(object) => {
                let size = object.meta.size;
                Ok(Opened::File { size, content: object.into_stream().map_err(io::Error::other).boxed() })
            }
            Found::Folder { prefix, files } => Ok(Opened::folder(&prefix, files.iter().map(AsRef::as_ref))),
        }
    }

    /// `to` lies in a private folder and does not exist. Only files and folders are made below it, from the names of a
    /// [`Key`], so nothing that a server lists can lead out of it.
    pub(super) async fn download(&self, text: &str, to: &Path) -> Result<(), BucketError> {
        let (prefix, files) = match self.find(text).await? {
            Found::File(object) => return write(*object, to).await,
            Found::Folder { prefix, files } => (prefix, files),
        };
        let downloads = stream::iter(files).map(|file| self.download_below(file, prefix.len(), to));
        downloads.buffer_unordered(PARALLEL_FILES).try_collect().await
    }

    async fn find(&self, text: &str) -> Result<Found, BucketError> {
        let key = key::parse(text)?;
        if !key.is_root()
            && !text.ends_with('/')
            && let Some(object) = self.get(&key, Want::Content).await?
        {
            return Ok(Found::File(Box::new(object)));
        }
        let prefix = key::prefix(&key);
        let files = self.files(&prefix).await?;
        if files.is_empty() {
            return Err(BucketError::NoSuchKey(text.to_owned()));
        }
        Ok(Found::Folder { prefix, files })
    }

    async fn download_below(&self, key: Key, prefix_length: usize, root: &Path) -> Result<(), BucketError> {
        let relative = Path::new(&key.as_ref()[prefix_length..]);
        let mut path = root.to_owned();
        for name in relative {
            make_folder(&path).await.map_err(FileError::at(relative))?;
            path.push(name);
        }
        let gone = || BucketError::Client(format!("{key} was deleted while its folder was being read"));
        write(self.get(&key, Want::Content).await?.ok_or_else(gone)?, &path).await.map_err(|error| match error {
            BucketError::File(error) => FileError::at(relative)(io::Error::other(error)).into(),
            error => error,
        })
    }
}

async fn make_folder(path: &Path) -> io::Result<()> {
    match fs::create_dir(path).await {
        Ok(()) => fs::set_permissions(path, Permissions::from_mode(FOLDER_MODE)).await,
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error),
    }
}

async fn write(object: GetResult, to: &Path) -> Result<(), BucketError> {
    let file = File::create_new(to).await?;
    file.set_permissions(Permissions::from_mode(FILE_MODE)).await?;
    let mut file = BufWriter::with_capacity(WRITE_BYTES, file);
    let mut chunks = object.into_stream();
    while let Some(chunk) = chunks.try_next().await? {
        file.write_all(&chunk).await?;
    }
    Ok(file.flush().await?)
}
