//! REST answers that go on: a line of JSON for each result or, for a client that asks, a server-sent event.

use std::convert::Infallible;
use std::task::Poll;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::HeaderMap;
use axum::http::header::ACCEPT;
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use serde_json::json;
use tokio::time::timeout;

use crate::Failure;

const EVENT_STREAM: &str = "text/event-stream";
/// Keeps proxies from closing a quiet stream. `argo` takes any longer comment for an event.
const KEEP_ALIVE: &str = ":\n\n";
const MAX_SILENCE: Duration = Duration::from_secs(15);
const WRITE_BYTES: usize = 64 << 10;

/// The JSON of one result, in pieces, so that one that many streams send is not copied for each.
pub(crate) type Pieces = Vec<Bytes>;

/// It ends with the first error.
pub(crate) fn answer(
    request: &HeaderMap,
    results: impl Stream<Item = Result<Pieces, Failure>> + Send + 'static,
) -> Response {
    let wants_events =
        request.get(ACCEPT).and_then(|accept| accept.to_str().ok()).is_some_and(|it| it.contains(EVENT_STREAM));
    let (start, end) = if wants_events { ("data: ", "\n\n") } else { ("", "\n") };
    let frames = stream::unfold(Some(results.boxed()), move |results| async move {
        let mut results = results?;
        let (pieces, goes_on) = match timeout(MAX_SILENCE, results.next()).await {
            Err(_) => (Vec::from_iter(wants_events.then(|| KEEP_ALIVE.into())), true),
            Ok(result) => match result? {
                Ok(mut pieces) => {
                    pieces.insert(0, format!("{start}{{\"result\":").into());
                    pieces.push(format!("}}{end}").into());
                    (pieces, true)
                }
                Err(Failure { code, message, status }) => {
                    let error = json!({
                        "grpc_code": code as u8,
                        "http_code": status.as_u16(),
                        "http_status": status.canonical_reason(),
                        "message": message,
                    });
                    (vec![format!("{start}{}{end}", json!({"error": error})).into()], false)
                }
            },
        };
        Some((stream::iter(pieces), goes_on.then_some(results)))
    });
    let kind = if wants_events { EVENT_STREAM } else { "application/json" };
    let headers = [("content-type", kind), ("cache-control", "no-cache"), ("x-accel-buffering", "no")];
    (headers, body_of(frames.flatten())).into_response()
}

/// Joins the small pieces that are ready, since each would cost a write.
pub(crate) fn body_of(pieces: impl Stream<Item = Bytes> + Send + 'static) -> Body {
    let (mut pieces, mut large) = (pieces.fuse().boxed(), None::<Bytes>);
    let writes = stream::poll_fn(move |context| {
        let mut joined = Vec::new();
        while large.is_none() && joined.len() < WRITE_BYTES {
            match pieces.poll_next_unpin(context) {
                Poll::Ready(Some(piece)) if piece.len() >= WRITE_BYTES => large = Some(piece),
                Poll::Ready(Some(piece)) => joined.extend_from_slice(&piece),
                nothing if joined.is_empty() => return nothing,
                _ => break,
            }
        }
        Poll::Ready(if joined.is_empty() { large.take() } else { Some(Bytes::from(joined)) })
    });
    Body::from_stream(writes.map(Ok::<Bytes, Infallible>))
}
