//! Request bodies, within a size and a time.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Frame, SizeHint};
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::Failure;

pub const BODY_LIMIT: usize = 16 << 20;
const PATIENCE: Duration = Duration::from_secs(30);
/// Only a few bodies that are larger than this are read at once.
const SMALL_BYTES: usize = 256 << 10;
static LARGE_BODIES: Semaphore = Semaphore::const_new(8);
static LARGE_BODIES_OF_STRANGERS: Semaphore = Semaphore::const_new(4);
const LINGER_PATIENCE: Duration = Duration::from_secs(10);

pub async fn read_body(body: Body, limit: usize) -> Result<Bytes, Failure> {
    in_time(read(body, limit, &LARGE_BODIES)).await
}

/// For a sender who is known only once the body is read, and so must not take the turns of those who have logged in.
pub(crate) async fn read_strangers_body(body: Body, limit: usize) -> Result<Bytes, Failure> {
    in_time(read(body, limit, &LARGE_BODIES_OF_STRANGERS)).await
}

async fn in_time(reading: impl Future<Output = Result<Bytes, Failure>>) -> Result<Bytes, Failure> {
    let too_slow =
        || Failure::of_status(StatusCode::REQUEST_TIMEOUT, format!("the body did not arrive in {PATIENCE:?}"));
    timeout(PATIENCE, reading).await.map_err(|_| too_slow())?
}

async fn read(body: Body, limit: usize, turns: &Semaphore) -> Result<Bytes, Failure> {
    let too_large = || {
        let limit = if limit >= 1 << 20 { format!("{} MiB", limit >> 20) } else { format!("{limit} bytes") };
        Failure::of_status(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over the limit of {limit}"))
    };
    if body.size_hint().lower() > limit as u64 {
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
            turn = turns.acquire().await.ok();
        }
    }
    Ok(whole.into())
}

/// A body whose rest is read and thrown away if its request is refused early. Many clients send all before they
/// read, and would see a broken pipe or a reset in place of the refusal.
pub(crate) struct Lingering(pub(crate) Body);

impl HttpBody for Lingering {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.0).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

impl Drop for Lingering {
    fn drop(&mut self) {
        let mut rest = std::mem::take(&mut self.0);
        if let Some(runtime) = Handle::try_current().ok().filter(|_| !rest.is_end_stream()) {
            runtime.spawn(timeout(LINGER_PATIENCE, async move { while let Some(Ok(_)) = rest.frame().await {} }));
        }
    }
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
