//! What a user asks of one object by hand, as no sync does.

use futures_util::AsyncBufRead;
use http::Method;
use serde_json::Value;
use tiphys_gitops::effect::{Address, Answer, Refusal};

use super::{Call, Destination};
use crate::driver::api::JSON;

impl Destination {
    /// `path` has its query, and is escaped.
    pub async fn read(&self, path: String) -> Answer {
        self.json(Call::get(path, JSON)).await
    }

    /// Like [`Destination::read`], for an answer that may go on for ever.
    pub async fn open(&self, path: String) -> Result<impl AsyncBufRead + Send + use<>, Refusal> {
        self.send(Call::get(path, "*/*"), |client, request| async move { client.request_stream(request).await }).await
    }

    pub async fn patch(&self, address: &Address, content_type: &'static str, patch: &Value) -> Answer {
        let body = Some((content_type, patch.to_string()));
        self.json(Call { method: Method::PATCH, path: address.path(), accept: JSON, body }).await
    }

    /// It takes no proof of ownership, since the user has named the object.
    pub async fn delete_named(&self, address: &Address, options: &Value) -> Answer {
        let body = Some((JSON, options.to_string()));
        self.json(Call { method: Method::DELETE, path: address.path(), accept: JSON, body }).await
    }
}
