//! One gRPC call over a Unix socket, with any number of requests and one answer.

use std::future::poll_fn;
use std::path::Path;

use bytes::Bytes;
use h2::SendStream;
use http::HeaderMap;
use percent_encoding::percent_decode;
use tiphys_api::manifest::MAX_BYTES;
use tokio::net::UnixStream;

use super::protobuf::{Message, Writer};
use crate::error::{Result, SourceError, fault, too_large};
use crate::machine::one_line;

/// Before each message: whether it is compressed, and its length.
const PREFIX_BYTES: usize = 5;

pub(super) async fn call(socket: &Path, method: &str, requests: impl Iterator<Item = Writer>) -> Result<Message> {
    let stream = UnixStream::connect(socket).await.map_err(broken)?;
    let (client, connection) = h2::client::handshake(stream).await.map_err(broken)?;
    let exchange = async {
        let request = http::Request::post(format!("http://localhost/{method}"));
        let request = request.header("content-type", "application/grpc").header("te", "trailers");
        let mut client = client.ready().await.map_err(broken)?;
        let (response, body) = client.send_request(request.body(()).map_err(broken)?, false).map_err(broken)?;
        // A server that gives up early says why in its answer.
        let ((), answer) = tokio::join!(async { drop(send(body, requests).await) }, receive(response));
        answer
    };
    // The exchange learns from its own stream if the connection fails.
    let drive = async {
        let _ended = connection.await;
        std::future::pending().await
    };
    tokio::select! {
        answer = exchange => answer,
        never = drive => never,
    }
}

async fn send(mut body: SendStream<Bytes>, requests: impl Iterator<Item = Writer>) -> Result<(), h2::Error> {
    for Writer(message) in requests {
        // Waiting for room keeps the whole repository from being queued in memory once more.
        body.reserve_capacity(1);
        while body.capacity() == 0 {
            poll_fn(|context| body.poll_capacity(context)).await.ok_or(h2::Reason::CANCEL)??;
        }
        body.send_data([&[0], &(message.len() as u32).to_be_bytes()[..], &message].concat().into(), false)?;
    }
    body.send_data(Bytes::new(), true)
}

async fn receive(response: h2::client::ResponseFuture) -> Result<Message> {
    let (head, mut body) = response.await.map_err(broken)?.into_parts();
    let mut received = Vec::new();
    while let Some(chunk) = body.data().await {
        let chunk = chunk.map_err(broken)?;
        body.flow_control().release_capacity(chunk.len()).map_err(broken)?;
        received.extend_from_slice(&chunk);
        if received.len() > MAX_BYTES {
            return Err(too_large("its output", MAX_BYTES as u64));
        }
    }
    check_status(&body.trailers().await.map_err(broken)?.unwrap_or(head.headers))?;
    let whole = received.split_first_chunk::<PREFIX_BYTES>().filter(|([compressed, length @ ..], message)| {
        *compressed == 0 && u32::from_be_bytes(*length) as usize == message.len()
    });
    whole.and_then(|(_, message)| Message::parse(message)).ok_or_else(|| fault!(Tool, "its answer cannot be read"))
}

fn check_status(trailers: &HeaderMap) -> Result<()> {
    if trailers.get("grpc-status").is_some_and(|status| status == "0") {
        return Ok(());
    }
    let message = trailers.get("grpc-message").map(|message| percent_decode(message.as_bytes()).decode_utf8_lossy());
    Err(fault!(Tool, "{}", one_line(message.as_deref().unwrap_or("it failed, and gave no reason"))))
}

fn broken(error: impl std::fmt::Display) -> SourceError {
    fault!(Unreachable, "cannot reach its sidecar: {error}")
}
