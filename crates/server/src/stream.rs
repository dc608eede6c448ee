//! Ends an answer that is still flowing when its caller's token ends, or when the server stops.

use std::pin::Pin;
use std::task::{Context, Poll};

use axum::body::{Body, Bytes, HttpBody};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::Response;
use hyper::body::Frame;
use tiphys_operations::{Caller, Code};

use crate::argocd::web_trailers;
use crate::{Failure, Shared};

/// An answer that is ready in so few frames is no stream, and arrives even if the request itself ended the token.
const FREE_FRAMES: usize = 3;

/// How a client is told.
#[derive(Clone, Copy)]
enum Ending {
    Trailers,
    TrailersInBody,
    /// A browser connects again, and then hears why.
    Quiet,
    /// So that part of an answer is not taken for all of it.
    Abort,
}

struct Guarded {
    /// `None` once it is cut off.
    body: Option<Body>,
    ended: Pin<Box<dyn Future<Output = Failure> + Send>>,
    ending: Ending,
    frames: usize,
}

pub(crate) fn guarded(response: Response, caller: Caller, shared: &Shared) -> Response {
    if response.body().size_hint().exact().is_some() {
        return response;
    }
    let ending = match response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default() {
        kind if kind.starts_with("application/grpc-web-text") => Ending::Abort,
        kind if kind.starts_with("application/grpc-web") => Ending::TrailersInBody,
        kind if kind.starts_with("application/grpc") => Ending::Trailers,
        kind if kind.starts_with("text/event-stream") => Ending::Quiet,
        _ => Ending::Abort,
    };
    let (is_endless, stopping) = (!response.headers().contains_key(CONTENT_LENGTH), shared.stopping());
    let ended = Box::pin(async move {
        tokio::select! {
            error = caller.ended() => error.into(),
            () = stopping, if is_endless => Failure::new(Code::Unavailable, "the server is shutting down"),
        }
    });
    response.map(|body| Body::new(Guarded { body: Some(body), ended, ending, frames: 0 }))
}

type Polled = Option<Result<Frame<Bytes>, axum::Error>>;

impl HttpBody for Guarded {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Polled> {
        let Some(body) = &mut self.body else { return Poll::Ready(None) };
        let polled = Pin::new(body).poll_frame(context);
        let goes_on = match &polled {
            Poll::Pending => true,
            Poll::Ready(Some(Ok(frame))) if frame.is_data() => {
                self.frames = self.frames.saturating_add(1);
                self.frames > FREE_FRAMES
            }
            Poll::Ready(_) => false,
        };
        if goes_on && let Poll::Ready(failure) = self.ended.as_mut().poll(context) {
            self.body = None;
            return Poll::Ready(self.ending.last_frame(failure));
        }
        polled
    }
}

impl Ending {
    fn last_frame(self, failure: Failure) -> Polled {
        match self {
            Self::Trailers => Some(Ok(Frame::trailers(failure.grpc_trailers()))),
            Self::TrailersInBody => Some(Ok(Frame::data(web_trailers(&failure.grpc_trailers())))),
            Self::Quiet => None,
            Self::Abort => Some(Err(axum::Error::new(failure))),
        }
    }
}
