//! S3, GCS and Azure Blob Storage. They differ in how a [`Bucket`] is opened, and hardly at all after that.

mod azure;
mod delete;
mod download;
mod error;
mod gcs;
mod key;
mod listing;
mod s3;
mod token;
mod transport;
mod upload;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use object_store::list::PaginatedListStore;
use object_store::multipart::MultipartStore;
use object_store::{ClientOptions, ObjectStore};
use tiphys_api::workflow::{AzureBlobContainer, GcsBucket, S3Bucket};
use tokio::sync::{Mutex, OnceCell};

pub use self::error::BucketError;
use self::key::Key;
pub use self::s3::AwsIdentity;
use super::{Access, Opened, StoreError};

/// How many files of a folder are on their way at once.
const PARALLEL_FILES: usize = 8;

/// A bucket and the means to reach it, as a manifest gives them.
#[derive(Clone, PartialEq)]
pub(crate) enum Spec {
    S3(Box<S3Bucket>),
    Gcs(GcsBucket),
    Azure(AzureBlobContainer),
}

/// An object, or all the objects below a key.
pub(crate) struct Object {
    pub spec: Spec,
    pub key: String,
}

impl fmt::Display for Object {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.spec {
            Spec::S3(at) => write!(out, "s3 bucket {:?}", at.bucket)?,
            Spec::Gcs(at) => write!(out, "gcs bucket {:?}", at.bucket)?,
            Spec::Azure(at) => write!(out, "azure container {:?}", at.container)?,
        }
        write!(out, ", key {:?}", self.key)
    }
}

trait Client: ObjectStore + MultipartStore + PaginatedListStore {}

impl<T: ObjectStore + MultipartStore + PaginatedListStore> Client for T {}

enum Bucket {
    S3(Box<s3::Bucket>),
    Other(Arc<dyn Client>),
}

impl Bucket {
    async fn open(spec: &Spec, access: &Access) -> Result<Self, BucketError> {
        Ok(match spec {
            Spec::S3(spec) => Self::S3(Box::new(s3::Bucket::open(spec, access).await?)),
            Spec::Gcs(spec) => Self::Other(gcs::open(spec, access).await?),
            Spec::Azure(spec) => Self::Other(azure::open(spec, access).await?),
        })
    }

    /// The client for requests about the bucket as a whole.
    fn client(&self) -> &dyn Client {
        match self {
            Self::S3(bucket) => bucket.client(),
            Self::Other(client) => &**client,
        }
    }

    /// The client for one object, which may be encrypted with a key of its own.
    async fn client_for(&self, key: &Key) -> Result<Arc<dyn Client>, BucketError> {
        match self {
            Self::S3(bucket) => bucket.client_for(key).await,
            Self::Other(client) => Ok(client.clone()),
        }
    }
}

type Slot = Arc<OnceCell<Bucket>>;

/// The buckets in use. Each is opened once, so its artifacts share connections and tokens.
#[derive(Default)]
pub(crate) struct Buckets {
    slots: Mutex<Vec<(Spec, Slot)>>,
    memory: upload::Memory,
}

impl Buckets {
    /// Writes the object to the new file `to`, or the objects below its key to the new folder `to`.
    pub(super) async fn download(&self, object: &Object, access: &Access, to: &Path) -> Result<(), StoreError> {
        self.with(object, access, async |bucket| bucket.download(&object.key, to).await).await
    }

    pub(super) async fn read(&self, object: &Object, access: &Access) -> Result<Opened, StoreError> {
        self.with(object, access, async |bucket| bucket.read(&object.key).await).await
    }

    /// Stores a file under the key, or each file of a folder below it.
    pub(super) async fn upload(&self, object: &Object, access: &Access, from: &Path) -> Result<(), StoreError> {
        self.with(object, access, async |bucket| bucket.upload(&object.key, from, &self.memory).await).await
    }

    pub(super) async fn list(&self, object: &Object, access: &Access) -> Result<Vec<String>, StoreError> {
        self.with(object, access, async |bucket| bucket.list(&object.key).await).await
    }

    pub(super) async fn delete(&self, object: &Object, access: &Access, may_be_folder: bool) -> Result<(), StoreError> {
        self.with(object, access, async |bucket| bucket.delete(&object.key, may_be_folder).await).await
    }

    async fn with<T>(
        &self,
        object: &Object,
        access: &Access,
        work: impl AsyncFnOnce(&Bucket) -> Result<T, BucketError>,
    ) -> Result<T, StoreError> {
        let slot = self.slot(&object.spec).await;
        let outcome = match slot.get_or_try_init(|| Bucket::open(&object.spec, access)).await {
            Ok(bucket) => work(bucket).await,
            Err(error) => Err(error),
        };
        outcome.map_err(|source| StoreError::Bucket { object: object.to_string(), source })
    }

    async fn slot(&self, spec: &Spec) -> Slot {
        let mut slots = self.slots.lock().await;
        if let Some((_, slot)) = slots.iter().find(|(known, _)| known == spec) {
            return slot.clone();
        }
        let slot = Slot::default();
        slots.push((spec.clone(), slot.clone()));
        slot
    }
}

/// Objects are given a type by their extension, so that a browser shows a log or a report rather than saving it.
const TYPES: [(&str, &str); 16] = [
    ("css", "text/css; charset=utf-8"),
    ("csv", "text/csv; charset=utf-8"),
    ("gif", "image/gif"),
    ("gz", "application/gzip"),
    ("html", "text/html; charset=utf-8"),
    ("jpeg", "image/jpeg"),
    ("jpg", "image/jpeg"),
    ("js", "text/javascript; charset=utf-8"),
    ("json", "application/json"),
    ("log", "text/plain; charset=utf-8"),
    ("pdf", "application/pdf"),
    ("png", "image/png"),
    ("svg", "image/svg+xml"),
    ("tgz", "application/gzip"),
    ("txt", "text/plain; charset=utf-8"),
    ("zip", "application/zip"),
];
const OTHER_TYPE: &str = "application/octet-stream";

pub fn media_type(file_name: &str) -> &'static str {
    let extension = file_name.rsplit_once('.').unwrap_or_default().1;
    TYPES.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(extension)).map_or(OTHER_TYPE, |(_, name)| name)
}

fn content_types() -> ClientOptions {
    let options = ClientOptions::new().with_default_content_type(OTHER_TYPE);
    TYPES.into_iter().fold(options, |options, (extension, name)| options.with_content_type_for_suffix(extension, name))
}
