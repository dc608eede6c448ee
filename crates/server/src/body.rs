//! Request bodies, within a size and a time.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::Failure;

pub const BODY_LIMIT: usize = 16 << 20;
const PATIENCE: Duration = Duration::from_secs(30);
const LINGER: Duration = Duration::from_secs(5);
/// Only a few bodies that say that they are larger than this, or turn out to be, are read at once.
const SMALL_BYTES: usize = 256 << 10;
static LARGE_BODIES: Semaphore = Semaphore::const_new(8);

pub async fn read_body(body: Body, limit: usize) -> Result<Bytes, Failure> {
    let too_slow =
        || Failure::of_status(StatusCode::REQUEST_TIMEOUT, format!("the body did not arrive in {PATIENCE:?}"));
    timeout(PATIENCE, read(body, limit)).await.map_err(|_| too_slow())?
}

async fn read(mut body: Body, limit: usize) -> Result<Bytes, Failure> {
    let too_large = || {
        let limit = if limit >= 1 << 20 { format!("{} MiB", limit >> 20) } else { format!("{limit} bytes") };
        Failure::of_status(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over the limit of {limit}"))
    };
    if body.size_hint().lower() > limit as u64 {
        // Over HTTP/2 to drop it would reset the stream, and curl then never shows the answer.
        tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = body.frame().await {} }));
        return Err(too_large());
    }
    let (mut body, mut whole, mut turn) = (Limited::new(body, limit), Vec::new(), None);
    while let Some(frame) = body.frame().await {
        match frame {
            Ok(frame) => whole.extend_from_slice(&frame.into_data().unwrap_or_default()),
            Err(error) if error.is::<LengthLimitError>() => return Err(too_large()),
            Err(error) => return Err(Failure::invalid(format!("the body cannot be read: {error}"))),
        }
        if whole.len() > SMALL_BYTES && turn.is_none() {
            turn = LARGE_BODIES.acquire().await.ok();
        }
    }
    Ok(whole.into())
}

/// The body, of at most [`BODY_LIMIT`].
pub struct Capped(pub Bytes);

impl<S: Sync> FromRequest<S> for Capped {
    type Rejection = Failure;

    async fn from_request(request: Request, _: &S) -> Result<Self, Failure> {
        read_body(request.into_body(), BODY_LIMIT).await.map(Self)
    }
}

/// The body as JSON. An empty one is an empty object.
pub struct JsonBody(pub Value);

impl<S: Sync> FromRequest<S> for JsonBody {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self, Failure> {
        let Capped(bytes) = Capped::from_request(request, state).await?;
        if bytes.trim_ascii().is_empty() {
            return Ok(Self(json!({})));
        }
        serde_json::from_slice(&bytes)
            .map(Self)
            .map_err(|error| Failure::invalid(format!("the body is not JSON: {error}")))
    }
}
