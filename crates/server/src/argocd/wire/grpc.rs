//! gRPC and gRPC-web, which differ in where the closing status goes.

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use serde_json::{Value, json};
use tiphys_operations::Code;

use super::call::{Listing, Outcome};
use super::decode::Decoder;
use super::encode::encode;
use super::schema::Message;
use crate::Failure;

const HEADER_BYTES: usize = 5;
const MESSAGE_FRAME: u8 = 0;
const TRAILER_FRAME: u8 = 0x80;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Grpc,
    Web,
}

impl Dialect {
    pub(super) fn of(headers: &HeaderMap) -> Result<Self, Failure> {
        let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
        match content_type.strip_suffix("+proto").unwrap_or(content_type) {
            "application/grpc" => Ok(Self::Grpc),
            "application/grpc-web" => Ok(Self::Web),
            _ => Err(Failure::invalid("the content type must be application/grpc or application/grpc-web+proto")
                .with_status(StatusCode::UNSUPPORTED_MEDIA_TYPE)),
        }
    }

    pub(super) fn respond(self, message: &Arc<Message>, outcome: Outcome) -> Response {
        let body = match outcome {
            Outcome::One(value) => self.whole(frame(MESSAGE_FRAME, |out| encode(message, &value, out))),
            // Two messages in a row are read as one, with their lists joined.
            Outcome::Listing(Listing { metadata, items }) => self.whole(frame(MESSAGE_FRAME, |out| {
                encode(message, &json!({ "metadata": metadata }), out);
                items.for_each(|item| encode(message, &Value::from_iter([("items", vec![item.into_tree()])]), out));
            })),
            Outcome::Stream(replies) => {
                let frames = stream::unfold(Some((replies, Arc::clone(message))), move |state| async move {
                    let (mut replies, message) = state?;
                    Some(match replies.next().await.transpose() {
                        Ok(Some(reply)) => {
                            let data = frame(MESSAGE_FRAME, |out| encode(&message, &reply.into_tree(), out));
                            (Frame::data(data.into()), Some((replies, message)))
                        }
                        ending => (self.closing(ending.err()), None),
                    })
                });
                Body::new(StreamBody::new(frames.map(Ok::<_, Infallible>)))
            }
        };
        let content_type = if self == Self::Web { "application/grpc-web+proto" } else { "application/grpc" };
        ([(CONTENT_TYPE, content_type)], body).into_response()
    }

    fn whole(self, mut data: Vec<u8>) -> Body {
        match self.closing(None).into_data() {
            Ok(closing) => {
                data.extend_from_slice(&closing);
                data.into()
            }
            Err(trailers) => {
                Body::new(Full::new(Bytes::from(data)).with_trailers(ready(trailers.into_trailers().ok().map(Ok))))
            }
        }
    }

    fn closing(self, failure: Option<Failure>) -> Frame<Bytes> {
        let success = || HeaderMap::from_iter([(HeaderName::from_static("grpc-status"), 0.into())]);
        let trailers = failure.map_or_else(success, |failure| failure.grpc_trailers());
        match self {
            Self::Grpc => Frame::trailers(trailers),
            Self::Web => Frame::data(web_trailers(&trailers)),
        }
    }
}

/// A browser cannot read trailers, so gRPC-web puts them in a last frame.
pub(crate) fn web_trailers(trailers: &HeaderMap) -> Bytes {
    let lines = trailers.iter().flat_map(|(name, value)| [name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"]);
    frame(TRAILER_FRAME, |out| out.extend(lines.flatten())).into()
}

/// The messages of a request's body.
pub(super) fn read(message: &Message, mut body: &[u8]) -> Result<Vec<Value>, Failure> {
    let (mut decoder, mut messages) = (Decoder::new(), Vec::new());
    let cut_short = || Failure::invalid("the request ends in the middle of a gRPC frame");
    while !body.is_empty() {
        let (&[flags, length @ ..], rest) = body.split_first_chunk::<HEADER_BYTES>().ok_or_else(cut_short)?;
        if flags != MESSAGE_FRAME {
            return Err(Failure::new(Code::Unimplemented, "compressed gRPC messages are not supported"));
        }
        let content;
        (content, body) = rest.split_at_checked(u32::from_be_bytes(length) as usize).ok_or_else(cut_short)?;
        messages.push(decoder.message(message, content)?);
    }
    Ok(messages)
}

fn frame(flags: u8, write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut out = vec![flags, 0, 0, 0, 0];
    write(&mut out);
    let length = u32::try_from(out.len() - HEADER_BYTES).unwrap_or(u32::MAX);
    out[1..HEADER_BYTES].copy_from_slice(&length.to_be_bytes());
    out
}
