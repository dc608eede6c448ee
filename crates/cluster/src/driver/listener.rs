//! As much of HTTP as probes and scrapes need.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REQUEST_BYTES: u64 = 8192;
const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// A status, with its reason, and a body.
pub(super) type Page = (&'static str, String);

/// `page` is given the path of each request.
pub(super) async fn serve<F>(listener: TcpListener, page: impl FnOnce(String) -> F + Clone + Send + 'static)
where
    F: Future<Output = Page> + Send + 'static,
{
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(tokio::time::timeout(REQUEST_TIMEOUT, answer(stream, page.clone())))),
            Err(error) => {
                tracing::warn!(%error, "cannot accept a probe or a scrape");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

async fn answer<F: Future<Output = Page>>(mut stream: TcpStream, page: impl FnOnce(String) -> F) -> io::Result<()> {
    let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    // Closing with headers unread would reset the connection.
    while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}
    let path = request.split([' ', '?']).nth(1).unwrap_or_default().to_owned();
    let (status, body) = page(path).await;
    let head = format!("HTTP/1.1 {status}\r\nContent-Type: {CONTENT_TYPE}\r\nContent-Length: {}", body.len());
    stream.write_all(format!("{head}\r\nConnection: close\r\n\r\n{body}").as_bytes()).await
}
