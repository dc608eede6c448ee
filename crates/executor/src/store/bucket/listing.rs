//! What a bucket holds below a key.

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::list::PaginatedListOptions;
use object_store::{GetOptions, GetResult};
use reqwest::StatusCode;

use super::key::{self, Key};
use super::{Bucket, BucketError, PARALLEL_FILES};

/// The keys of a listing are held in memory.
pub(super) const MAX_OBJECTS: usize = 1_000_000;
/// A page may be empty, so the objects alone do not bound the requests.
pub(super) const MAX_PAGES: usize = 20_000;

impl Bucket {
    /// For a data template. As in Argo, S3 takes the key as a folder that must exist, and the others as any prefix.
    pub(super) async fn list(&self, text: &str) -> Result<Vec<String>, BucketError> {
        let key = key::parse(text)?;
        let is_s3 = matches!(self, Self::S3(_));
        let prefix = if is_s3 || text.ends_with('/') { key::prefix(&key) } else { key.to_string() };
        let files = self.files(&prefix).await?;
        if files.is_empty() && !key.is_root() {
            if self.get(&key, Want::Existence).await?.is_some() {
                return Ok(vec![key.into()]);
            }
            if is_s3 {
                return Err(BucketError::NoSuchKey(text.to_owned()));
            }
        }
        Ok(files.into_iter().map(String::from).collect())
    }

    /// The keys that start with `prefix`, in order, without the empty objects that consoles make to stand for folders.
    pub(super) async fn files(&self, prefix: &str) -> Result<Vec<Key>, BucketError> {
        let objects = self.objects(prefix).await?;
        let has_children = |folder: &Key| {
            let prefix = key::prefix(folder);
            let first = objects.partition_point(|(key, _)| key.as_ref() < prefix.as_str());
            objects.get(first).is_some_and(|(key, _)| key.as_ref().starts_with(&prefix))
        };
        // The library drops the slash that ends the key of a marker, so only a request tells one from an empty file.
        let unless_marker = |index: usize| {
            let (key, size) = &objects[index];
            async move {
                let is_file = *size > 0 || (!has_children(key) && self.get(key, Want::Existence).await?.is_some());
                Ok::<_, BucketError>(is_file.then(|| key.clone()))
            }
        };
        let files = stream::iter(0..objects.len()).map(unless_marker).buffered(PARALLEL_FILES);
        files.try_filter_map(|file| async { Ok(file) }).try_collect().await
    }

    /// Keys and sizes, in order.
    async fn objects(&self, prefix: &str) -> Result<Vec<(Key, u64)>, BucketError> {
        let mut objects = Vec::new();
        let mut page_token = None;
        for _ in 0..MAX_PAGES {
            let options = PaginatedListOptions { page_token, ..PaginatedListOptions::default() };
            let page = self.client().list_paginated(Some(prefix).filter(|text| !text.is_empty()), options).await?;
            for object in page.result.objects {
                let key = key::parse(object.location.as_ref())?;
                if key.as_ref().starts_with(prefix) && !key.is_root() {
                    objects.push((key, object.size));
                } else if key::prefix(&key) != prefix {
                    return Err(BucketError::Malformed(format!("{:?} is not below the key", key.as_ref())));
                }
            }
            page_token = page.page_token.filter(|token| !token.is_empty());
            if objects.len() > MAX_OBJECTS {
                break;
            }
            if page_token.is_none() {
                objects.sort_unstable();
                return Ok(objects);
            }
        }
        Err(BucketError::TooManyObjects)
    }

    /// `None` may also mean that the bucket is missing, which only a listing tells apart.
    pub(super) async fn get(&self, key: &Key, want: Want) -> Result<Option<GetResult>, BucketError> {
        let options = GetOptions { head: want == Want::Existence, ..GetOptions::default() };
        match self.client_for(key).await?.get_opts(key, options).await {
            Ok(found) => Ok(Some(found)),
            // What the library makes of a folder in an Azure account that has real ones.
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => match BucketError::from(error) {
                error if error.has_status(StatusCode::NOT_FOUND) => Ok(None),
                error => Err(error),
            },
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Want {
    Existence,
    Content,
}
