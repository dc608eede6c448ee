//! Deleting what was stored under a key.

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;

use super::key::{self, Key};
use super::listing::Want;
use super::{Bucket, BucketError, PARALLEL_FILES};

impl Bucket {
    /// Deletes the object, or if there is none and it `may_be_folder`, those below its key. Finding nothing is no error.
    pub(super) async fn delete(&self, text: &str, may_be_folder: bool) -> Result<(), BucketError> {
        let key = key::parse(text)?;
        if key.is_root() {
            return Err(BucketError::IllegalKey { key: text.to_owned(), problem: "it stands for the whole bucket" });
        }
        if !may_be_folder || self.get(&key, Want::Existence).await?.is_some() {
            return self.delete_object(key).await;
        }
        let deletions = stream::iter(self.files(&key::prefix(&key)).await?).map(|file| self.delete_object(file));
        deletions.buffer_unordered(PARALLEL_FILES).try_collect().await
    }

    async fn delete_object(&self, key: Key) -> Result<(), BucketError> {
        match self.client().delete(&key).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}
