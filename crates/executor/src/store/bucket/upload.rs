//! From files to objects, in a bounded amount of memory.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{PutOptions, PutPayload};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::key::{self, Key};
use super::{Bucket, BucketError, Client, PARALLEL_FILES};
use crate::FileError;
use crate::files::{self, Kind, blocking};

/// A request's body is held whole, since it is hashed for the signature and may have to be sent again.
const PART_BYTES: u64 = 8 << 20;
const PARALLEL_PARTS: usize = 3;
/// The most that S3 and GCS take. A file that would need more has larger parts.
const MAX_PARTS: u64 = 10_000;
/// What all uploads together hold in memory, unless a single part is larger.
const MEMORY_BYTES: u32 = PART_BYTES as u32 * PARALLEL_PARTS as u32;
/// A body is made of pieces of this size, which the allocator can use again whatever the sizes of the files.
const PIECE_BYTES: u64 = 64 << 10;

/// A permit for each byte of [`MEMORY_BYTES`].
pub(super) struct Memory(Semaphore);

impl Default for Memory {
    fn default() -> Self {
        Self(Semaphore::new(MEMORY_BYTES as usize))
    }
}

impl Memory {
    /// Waits for room, then reads. The room is taken until the permit is dropped.
    async fn read(&self, file: &Arc<File>, range: Range<u64>) -> io::Result<(PutPayload, SemaphorePermit<'_>)> {
        let wanted = u32::try_from(range.end - range.start).map_or(MEMORY_BYTES, |bytes| bytes.min(MEMORY_BYTES));
        let permit = self.0.acquire_many(wanted).await.map_err(io::Error::other)?;
        // Allocated here and not on the thread that reads, each of which would keep a heap of its own.
        let starts = range.clone().step_by(PIECE_BYTES as usize);
        let pieces: Vec<_> = starts.map(|at| (at, vec![0; PIECE_BYTES.min(range.end - at) as usize])).collect();
        let file = file.clone();
        let fill = move |(at, mut piece): (u64, Vec<u8>)| file.read_exact_at(&mut piece, at).map(|()| piece);
        let payload = blocking(move || pieces.into_iter().map(|piece| fill(piece).map(bytes::Bytes::from)).collect());
        Ok((payload.await?, permit))
    }
}

impl Bucket {
    pub(super) async fn upload(&self, text: &str, from: &Path, memory: &Memory) -> Result<(), BucketError> {
        let (key, source) = (key::parse(text)?, from.to_owned());
        // Every name is checked before anything is stored.
        let files = blocking(move || files_of(&source, &key)).await?;
        if let Self::S3(bucket) = self {
            bucket.prepare_for_writing().await?;
        }
        let uploads = stream::iter(files).map(|(key, relative)| self.upload_file(key, from, relative, memory));
        uploads.buffer_unordered(PARALLEL_FILES).try_collect().await
    }

    async fn upload_file(&self, key: Key, root: &Path, relative: PathBuf, memory: &Memory) -> Result<(), BucketError> {
        let root = root.to_owned();
        let file = blocking(move || files::open_below(&root, &relative).map_err(FileError::at(&relative))).await?;
        let (size, file) = (file.metadata()?.len(), Arc::new(file));
        let client = self.client_for(&key).await?;
        if size > PART_BYTES {
            return upload_in_parts(&*client, &key, &file, size, memory).await;
        }
        let (payload, _room) = memory.read(&file, 0..size).await?;
        client.put_opts(&key, payload, PutOptions::default()).await?;
        Ok(())
    }
}

async fn upload_in_parts(
    client: &dyn Client,
    key: &Key,
    file: &Arc<File>,
    size: u64,
    memory: &Memory,
) -> Result<(), BucketError> {
    let id = &client.create_multipart(key).await?;
    let part_bytes = PART_BYTES.max(size.div_ceil(MAX_PARTS));
    let send = |index: u64| async move {
        let (payload, _room) = memory.read(file, index * part_bytes..size.min((index + 1) * part_bytes)).await?;
        Ok::<_, BucketError>(client.put_part(key, id, index as usize, payload).await?)
    };
    let outcome = async {
        let parts = stream::iter(0..size.div_ceil(part_bytes)).map(send).buffered(PARALLEL_PARTS).try_collect().await?;
        client.complete_multipart(key, id, parts).await?;
        Ok(())
    };
    let outcome = outcome.await;
    if outcome.is_err() {
        // A store charges for the parts of an unfinished upload. The first error is the one to report.
        let _ = client.abort_multipart(key, id).await;
    }
    outcome
}

/// The key of each file at or below `source`, and its path from there.
fn files_of(source: &Path, key: &Key) -> Result<Vec<(Key, PathBuf)>, BucketError> {
    let mut paths = Vec::new();
    files::walk_without_links(source, "".as_ref(), &mut |entry| {
        if matches!(entry.kind, Kind::File { .. }) {
            paths.push(entry.path.to_owned());
        }
        Ok(())
    })?;
    let named = |path: PathBuf| {
        let illegal = |problem| BucketError::IllegalKey { key: path.to_string_lossy().into(), problem };
        let name = path.to_str().ok_or_else(|| illegal("it is not UTF-8"))?;
        let key = key::parse(&format!("{}{name}", key::prefix(key)))?;
        if key.is_root() { Err(illegal("it is empty")) } else { Ok((key, path)) }
    };
    paths.into_iter().map(named).collect()
}
