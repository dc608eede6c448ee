//! As much of HTTP as probes and scrapes need.
//!
//! Argo serves metrics over TLS unless it is told not to, so scrapers are set up either way. One port takes both.

use std::io;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REQUEST_BYTES: u64 = 8192;
const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
/// The first byte of a TLS connection, and of no HTTP request.
const HANDSHAKE: u8 = 0x16;

static ACCEPTOR: LazyLock<io::Result<TlsAcceptor>> = LazyLock::new(self_signed);

pub(super) struct Visit {
    pub(super) path: String,
    pub(super) is_encrypted: bool,
}

/// A status, with its reason, and a body.
pub(super) type Page = (&'static str, String);

pub(super) async fn serve<F>(listener: TcpListener, page: impl FnOnce(Visit) -> F + Clone + Send + 'static)
where
    F: Future<Output = Page> + Send + 'static,
{
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(tokio::time::timeout(REQUEST_TIMEOUT, greet(stream, page.clone())))),
            Err(error) => {
                tracing::warn!(%error, "cannot accept a probe or a scrape");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

async fn greet<F: Future<Output = Page>>(stream: TcpStream, page: impl FnOnce(Visit) -> F) -> io::Result<()> {
    let mut first = [0];
    stream.peek(&mut first).await?;
    if first != [HANDSHAKE] {
        return answer(stream, false, page).await;
    }
    match &*ACCEPTOR {
        Ok(acceptor) => answer(acceptor.accept(stream).await?, true, page).await,
        Err(error) => {
            tracing::warn!(%error, "cannot make a certificate for metrics");
            Ok(())
        }
    }
}

async fn answer<F: Future<Output = Page>>(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    is_encrypted: bool,
    page: impl FnOnce(Visit) -> F,
) -> io::Result<()> {
    let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    // Closing with headers unread would reset the connection.
    while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}
    let path = request.split([' ', '?']).nth(1).unwrap_or_default().to_owned();
    let (status, body) = page(Visit { path, is_encrypted }).await;
    let head = format!("HTTP/1.1 {status}\r\nContent-Type: {CONTENT_TYPE}\r\nContent-Length: {}", body.len());
    stream.write_all(format!("{head}\r\nConnection: close\r\n\r\n").as_bytes()).await?;
    stream.write_all(body.as_bytes()).await?;
    stream.shutdown().await
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but the alternative is a large C build")]
fn self_signed() -> io::Result<TlsAcceptor> {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).map_err(io::Error::other)?;
    let (chain, key) = (vec![made.cert.der().clone()], PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into()));
    let builder = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().map_err(io::Error::other)?;
    Ok(Arc::new(builder.with_no_client_auth().with_single_cert(chain, key).map_err(io::Error::other)?).into())
}
