//! Connections: so many at once, and none that may idle for ever.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::config::LiveConfig;

const MAX_CONNECTIONS: usize = 512;
/// For the TLS handshake, and for each request's headers.
const GREETING_PATIENCE: Duration = Duration::from_secs(10);
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(10);
/// As when the process has no file descriptor left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Tls,
    Plaintext,
}

pub(crate) async fn serve(
    listener: TcpListener,
    routes: Router,
    config: Arc<LiveConfig>,
    shutdown: impl Future<Output = ()>,
) {
    let (mut connections, mut shutdown, closing) = (JoinSet::new(), pin!(shutdown), watch::Sender::new(()));
    loop {
        tokio::select! {
            () = &mut shutdown => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => {
                    connections.spawn(greet(stream, routes.clone(), Arc::clone(&config), closing.subscribe()));
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
    drop((listener, closing));
    _ = timeout(SHUTDOWN_PATIENCE, connections.join_all()).await;
}

async fn greet(stream: TcpStream, routes: Router, config: Arc<LiveConfig>, closing: watch::Receiver<()>) {
    _ = stream.set_nodelay(true);
    let Some(tls) = config.current().await.tls.clone() else { return converse(stream, routes, closing).await };
    match timeout(GREETING_PATIENCE, tls.accept(stream)).await {
        Ok(Ok(stream)) => converse(stream, routes, closing).await,
        Ok(Err(error)) => tracing::debug!(%error, "a TLS handshake has failed"),
        Err(_) => tracing::debug!("a TLS handshake has timed out"),
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router, mut closing: watch::Receiver<()>) {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(GREETING_PATIENCE);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)));
    let outcome = tokio::select! {
        outcome = &mut connection => outcome,
        _ = closing.changed() => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    outcome.unwrap_or_else(|error| tracing::debug!(%error, "a connection has failed"));
}
