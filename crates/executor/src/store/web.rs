//! HTTP artifacts: GET for an input, PUT for an output.

use std::path::Path;

use reqwest::Method;
use tiphys_api::workflow::HttpArtifact;
use tokio::io::AsyncWriteExt;

use super::StoreError;
use crate::http::{Body, Client, HttpError, MAX_SILENCE, Request, accept, with_retries, within};

pub(super) async fn download(client: &Client, artifact: &HttpArtifact, to: &Path) -> Result<(), HttpError> {
    with_retries(HttpError::is_transient, || async {
        let request = request(client, artifact, Method::GET).await?;
        let mut response = accept(within(MAX_SILENCE, client.send(request)).await??, "loading content from")?;
        let mut file = tokio::fs::File::create(to).await?;
        while let Some(chunk) = within(MAX_SILENCE, response.chunk()).await?? {
            file.write_all(&chunk).await?;
        }
        Ok(file.flush().await?)
    })
    .await
}

pub(super) async fn upload(client: &Client, artifact: &HttpArtifact, file: &Path) -> Result<(), StoreError> {
    if tokio::fs::symlink_metadata(file).await?.is_dir() {
        return Err(StoreError::Unsupported("a folder cannot be sent over HTTP unless it is packed as tar or zip"));
    }
    let sent = with_retries(HttpError::is_transient, || async {
        let request = Request { body: Body::File(file.to_owned()), ..request(client, artifact, Method::PUT).await? };
        accept(client.send(request).await?, "saving file to").map(drop)
    });
    Ok(sent.await?)
}

async fn request(client: &Client, artifact: &HttpArtifact, method: Method) -> Result<Request, HttpError> {
    let mut request = Request::new(method, &artifact.url)?;
    for header in &artifact.headers {
        request.add_header(&header.name, header.value.as_bytes())?;
    }
    if let Some(auth) = &artifact.auth {
        client.authenticate(&mut request, auth).await?;
    }
    Ok(request)
}
