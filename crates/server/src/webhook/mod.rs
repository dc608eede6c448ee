//! `POST /api/webhook`.

mod payload;
mod queue;
mod sender;

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use self::queue::Queue;
pub(crate) use self::queue::refresher;
use self::sender::Delivery;
pub(crate) use self::sender::Sender;
use crate::config::LiveConfig;

const BODY_PATIENCE: Duration = Duration::from_secs(10);
/// GitHub and GitLab count a delivery as failed after 10 s.
const ANSWER_PATIENCE: Duration = Duration::from_secs(5);
/// A body must be held whole before its signature is known, so only a few large ones are read at once.
const SMALL_BODY_BYTES: u64 = 256 << 10;
static LARGE_BODIES: Semaphore = Semaphore::const_new(4);

#[derive(Clone)]
pub(crate) struct Webhooks {
    pub(crate) config: Arc<LiveConfig>,
    pub(crate) queue: Queue,
}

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
    #[error("the payload did not arrive within {BODY_PATIENCE:?}")]
    TooSlow,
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
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::Busy | Self::Failed => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

pub(crate) async fn receive(State(webhooks): State<Webhooks>, headers: HeaderMap, body: Body) -> Answer {
    webhooks.accept(&headers, body).await.unwrap_or_else(|refusal| {
        tracing::info!("a webhook is refused: {refusal}");
        (refusal.status(), format!("{refusal}\n"))
    })
}

impl Webhooks {
    async fn accept(&self, headers: &HeaderMap, body: Body) -> Result<Answer, Refusal> {
        let (delivery, config) = (Delivery::of(headers)?, self.config.current().await);
        let body = timeout(BODY_PATIENCE, read(body, config.max_payload_bytes)).await.or(Err(Refusal::TooSlow))??;
        delivery.verify(&body, &config.webhook_secrets)?;
        let Some(announcement) = payload::parse(&delivery, &body).map_err(Refusal::Malformed)? else {
            return Ok((StatusCode::OK, "this event changes nothing\n".to_owned()));
        };
        drop(body);
        match timeout(ANSWER_PATIENCE, self.queue.add(announcement).ok_or(Refusal::Busy)?).await {
            Ok(Ok(count)) => Ok((StatusCode::OK, format!("refreshing apps: {}, sets: {}\n", count.apps, count.sets))),
            Ok(Err(_)) => Err(Refusal::Failed),
            Err(_) => Ok((StatusCode::ACCEPTED, "the refresh is under way\n".to_owned())),
        }
    }
}

async fn read(body: Body, limit: usize) -> Result<Bytes, Refusal> {
    let announced = hyper::body::Body::size_hint(&body).exact();
    if announced.is_some_and(|length| length > limit as u64) {
        return Err(Refusal::TooLarge(limit >> 20));
    }
    let is_small = announced.is_some_and(|length| length <= SMALL_BODY_BYTES);
    let _turn = if is_small { None } else { LARGE_BODIES.acquire().await.ok() };
    match Limited::new(body, limit).collect().await {
        Ok(whole) => Ok(whole.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(Refusal::TooLarge(limit >> 20)),
        Err(error) => Err(Refusal::Malformed(error.to_string())),
    }
}
