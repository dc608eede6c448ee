//! Connections: so many at once, and none that may idle for ever.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::body::Body;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::ClientAddress;
use crate::body::Lingering;
use crate::front::Front;

const MAX_CONNECTIONS: usize = 8_192;
const MAX_STREAMS_PER_CONNECTION: u32 = 1_000;
/// A token in its cookies may take most of this.
const MAX_HEADER_BYTES: u32 = 128 << 10;
/// For the TLS handshake, and for the first request's headers.
const GREETING_PATIENCE: Duration = Duration::from_secs(10);
/// Longer than proxies keep an idle connection, so that it is they who close it.
const IDLE_PATIENCE: Duration = Duration::from_secs(120);
const PING_INTERVAL: Duration = Duration::from_secs(60);
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(10);
/// As when the process has no file descriptor left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(200);
const TLS_HANDSHAKE_BYTE: u8 = 0x16;
const USE_TLS: &str = "HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-type: text/plain\r\n\r\n\
                       This port speaks TLS. Use https://, or start the server with --plaintext.\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Tls,
    Plaintext,
}

pub(crate) async fn serve(listener: TcpListener, front: &Front, shutdown: impl Future<Output = ()>) {
    let (mut connections, mut shutdown) = (JoinSet::new(), pin!(shutdown));
    loop {
        tokio::select! {
            () = &mut shutdown => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, peer)) => {
                    connections.spawn(greet(stream, ClientAddress(peer.ip().to_canonical()), front.clone()));
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
    drop(listener);
    front.shared.stop();
    _ = timeout(SHUTDOWN_PATIENCE, async { while connections.join_next().await.is_some() {} }).await;
}

async fn greet(mut stream: TcpStream, client: ClientAddress, front: Front) {
    _ = stream.set_nodelay(true);
    let Some(tls) = front.shared.config().tls() else { return converse(stream, client, front).await };
    let handshake = async {
        let mut first = [TLS_HANDSHAKE_BYTE];
        stream.peek(&mut first).await?;
        if first[0] == TLS_HANDSHAKE_BYTE {
            return tls.accept(stream).await.map(Some);
        }
        stream.write_all(USE_TLS.as_bytes()).await?;
        stream.shutdown().await?;
        // To close with the request unread would reset the connection, and the answer with it.
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.map(|_| None)
    };
    match timeout(GREETING_PATIENCE, handshake).await {
        Ok(Ok(Some(stream))) => converse(stream, client, front).await,
        Ok(Ok(None)) => tracing::debug!("a client has spoken without TLS"),
        Ok(Err(error)) => tracing::debug!(%error, "a TLS handshake has failed"),
        Err(_) => tracing::debug!("a TLS handshake has timed out"),
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, client: ClientAddress, front: Front) {
    let (activity, stopping) = (Activity::default(), front.shared.stopping());
    let service = service_fn(|request: hyper::Request<Incoming>| {
        let (front, busy) = (front.clone(), activity.begin());
        async move {
            let response = front.answer(request.map(|body| Body::new(Lingering(Body::new(body)))), client).await;
            // The body owns this closure, and so keeps the connection busy for as long as it flows.
            Ok::<_, Infallible>(response.map(|body| body.map_err(move |error| (&busy, error).1)))
        }
    });
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().max_buf_size(MAX_HEADER_BYTES as usize);
    builder.http2().timer(TokioTimer::new()).keep_alive_interval(PING_INTERVAL);
    builder.http2().max_concurrent_streams(MAX_STREAMS_PER_CONNECTION).max_header_list_size(MAX_HEADER_BYTES);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    let outcome = tokio::select! {
        outcome = &mut connection => Some(outcome),
        () = activity.idle() => None,
        () = stopping => None,
    };
    let outcome = match outcome {
        Some(outcome) => outcome,
        None => {
            connection.as_mut().graceful_shutdown();
            timeout(SHUTDOWN_PATIENCE, connection).await.unwrap_or(Ok(()))
        }
    };
    outcome.unwrap_or_else(|error| tracing::debug!(%error, "a connection has failed"));
}

/// The requests of one connection.
#[derive(Default)]
struct Activity {
    /// Each request in progress holds a clone.
    busy: Arc<()>,
    has_begun_one: AtomicBool,
}

impl Activity {
    fn begin(&self) -> Arc<()> {
        self.has_begun_one.store(true, Ordering::Relaxed);
        Arc::clone(&self.busy)
    }

    async fn idle(&self) {
        sleep(GREETING_PATIENCE).await;
        while self.has_begun_one.swap(false, Ordering::Relaxed) || Arc::strong_count(&self.busy) > 1 {
            sleep(IDLE_PATIENCE).await;
        }
    }
}
