//! `POST /api/webhook`.

pub(crate) mod fuzz;
mod payload;
mod queue;
mod sender;

use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use tokio::time::timeout;

pub(crate) use self::queue::Queue;
use self::sender::Delivery;
pub(crate) use self::sender::{Sender, is_from};
use crate::body::read_strangers_body;
use crate::front::Answered;
use crate::{Failure, Shared};

/// GitHub and GitLab count a delivery as failed after 10 s.
const ANSWER_PATIENCE: Duration = Duration::from_secs(5);

/// The forge shows the text to whoever set up the webhook. Apps are counted and not named, since anyone may call.
type Answer = (StatusCode, String);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
enum Refusal {
    #[error("Unknown webhook event: it is not from GitHub, GitLab, Gitea, Gogs or Bitbucket")]
    UnknownSender,
    #[error("webhooks from Azure DevOps are not built yet")]
    AzureDevOps,
    #[error("the signature or token does not match {0} in argocd-secret")]
    Forged(&'static str),
    #[error("argocd-secret has a webhook secret for another forge, so it needs {0} too")]
    NoSecret(&'static str),
    #[error("the payload is over the limit of {0} MiB (webhook.maxPayloadSizeMB)")]
    TooLarge(usize),
    #[error(transparent)]
    Request(#[from] Failure),
    #[error("the payload is malformed: {0}")]
    Malformed(String),
    #[error("too many events are waiting")]
    Busy,
    #[error("the refresh has failed; the server's log has the cause")]
    Failed,
}

impl Refusal {
    fn status(&self) -> StatusCode {
        match self {
            Self::UnknownSender | Self::Malformed(_) => StatusCode::BAD_REQUEST,
            Self::AzureDevOps => StatusCode::NOT_IMPLEMENTED,
            Self::Forged(_) | Self::NoSecret(_) => StatusCode::UNAUTHORIZED,
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Request(failure) => failure.status,
            Self::Busy | Self::Failed => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

pub(crate) async fn receive(State(shared): State<Shared>, headers: HeaderMap, body: Body) -> impl IntoResponse {
    let (status, text) = accept(&shared, &headers, body).await.unwrap_or_else(|refusal| {
        tracing::info!("a webhook is refused: {refusal}");
        (refusal.status(), format!("{refusal}\n"))
    });
    (status, Extension(Answered), text)
}

async fn accept(shared: &Shared, headers: &HeaderMap, body: Body) -> Result<Answer, Refusal> {
    let (queue, delivery, config) = (shared.webhooks()?, Delivery::of(headers)?, shared.config().current().await);
    let body = read_strangers_body(body, config.max_payload_bytes).await.map_err(|failure| match failure.status {
        StatusCode::PAYLOAD_TOO_LARGE => Refusal::TooLarge(config.max_payload_bytes >> 20),
        _ => failure.into(),
    })?;
    delivery.verify(&body, &config.webhook_secrets)?;
    let Some(announcement) = payload::parse(&delivery, &body).map_err(Refusal::Malformed)? else {
        return Ok((StatusCode::OK, "this event changes nothing\n".to_owned()));
    };
    drop(body);
    match timeout(ANSWER_PATIENCE, queue.add(announcement).ok_or(Refusal::Busy)?).await {
        Ok(Ok(count)) => Ok((StatusCode::OK, format!("refreshing apps: {}, sets: {}\n", count.apps, count.sets))),
        Ok(Err(_)) => Err(Refusal::Failed),
        Err(_) => Ok((StatusCode::ACCEPTED, "the refresh is under way\n".to_owned())),
    }
}
