//! Sends spans to a collector, by OTLP over gRPC or HTTP.

mod settings;
#[cfg(test)]
mod tests;
mod wire;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use percent_encoding::percent_decode;
use prost::Message;
use reqwest::header::{CONTENT_TYPE, TE};
use reqwest::{Body, Response};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use self::settings::{Collector, Protocol, Variables};
use self::wire::Export;
use crate::telemetry::Span;

const MAX_QUEUED: usize = 8192;
const MAX_BATCH: usize = 512;
const MAX_REPLY_BYTES: usize = 64 << 10;
/// Lets the spans of one moment go together.
const BATCH_PAUSE: Duration = Duration::from_millis(200);
const RETRY_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(5)];
const FLUSH_PATIENCE: Duration = Duration::from_secs(2);
/// Those that OTLP says to try again after.
const PASSING_HTTP_CODES: [u16; 4] = [429, 502, 503, 504];
const PASSING_GRPC_CODES: [&str; 6] = ["1", "4", "10", "11", "14", "15"];

enum Letter {
    Span(Box<Span>),
    Flush(oneshot::Sender<()>),
}

pub(super) struct Exporter {
    queue: mpsc::Sender<Letter>,
    dropped: Arc<AtomicUsize>,
}

impl Exporter {
    /// `None` if the variables name no collector.
    pub(super) fn start(read: Variables<'_>) -> Result<Option<Self>, String> {
        let Some(collector) = Collector::configured(read)? else { return Ok(None) };
        let ((queue, letters), dropped) = (mpsc::channel(MAX_QUEUED), Arc::default());
        tokio::spawn(collector.deliver(letters, Arc::clone(&dropped)));
        Ok(Some(Self { queue, dropped }))
    }

    /// Never waits: what the queue has no room for is dropped.
    pub(super) fn send(&self, span: Span) {
        if self.queue.try_send(Letter::Span(Box::new(span))).is_err() {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
    }

    pub(super) async fn flush(&self) {
        let (done, is_done) = oneshot::channel();
        _ = timeout(FLUSH_PATIENCE, async { (self.queue.send(Letter::Flush(done)).await, is_done.await) }).await;
    }
}

#[derive(Debug, PartialEq, Eq)]
struct Refusal {
    cause: String,
    may_pass: bool,
}

impl From<reqwest::Error> for Refusal {
    fn from(error: reqwest::Error) -> Self {
        let may_pass = error.status().is_none_or(|status| PASSING_HTTP_CODES.contains(&status.as_u16()));
        // The URL may hold a password.
        let error: &dyn std::error::Error = &error.without_url();
        let causes = std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string);
        Self { cause: causes.collect::<Vec<_>>().join(": "), may_pass }
    }
}

impl Collector {
    async fn deliver(self, mut queue: mpsc::Receiver<Letter>, dropped: Arc<AtomicUsize>) {
        let mut letters = Vec::new();
        while queue.recv_many(&mut letters, MAX_BATCH).await > 0 {
            let (mut spans, mut flushes) = (Vec::new(), Vec::new());
            for letter in letters.drain(..) {
                match letter {
                    Letter::Span(span) => spans.push(*span),
                    Letter::Flush(done) => flushes.push(done),
                }
            }
            let count = spans.len();
            if count > 0
                && let Err(refusal) = self.export(spans).await
            {
                tracing::warn!(protocol = ?self.protocol, error = refusal.cause, "cannot send {count} spans");
            }
            flushes.into_iter().for_each(|done| _ = done.send(()));
            if let count @ 1.. = dropped.swap(0, Ordering::Relaxed) {
                tracing::warn!("{count} spans are dropped, since {MAX_QUEUED} were waiting for the collector");
            }
            if queue.len() < MAX_BATCH {
                sleep(BATCH_PAUSE).await;
            }
        }
    }

    async fn export(&self, spans: Vec<Span>) -> Result<(), Refusal> {
        let export = Export::new(self.resource.clone(), spans);
        let (content_type, body) = match self.protocol {
            Protocol::Json => ("application/json", serde_json::json!(export).to_string().into_bytes()),
            Protocol::Protobuf => ("application/x-protobuf", export.encode_to_vec()),
            Protocol::Grpc => {
                let length = u32::try_from(export.encoded_len()).unwrap_or(u32::MAX).to_be_bytes();
                ("application/grpc", [&[0][..], &length[..], &export.encode_to_vec()[..]].concat())
            }
        };
        let mut pauses = RETRY_PAUSES.into_iter();
        loop {
            let Err(refusal) = self.post(content_type, body.clone()).await else { return Ok(()) };
            let Some(pause) = pauses.next().filter(|_| refusal.may_pass) else { return Err(refusal) };
            sleep(pause).await;
        }
    }

    async fn post(&self, content_type: &str, body: Vec<u8>) -> Result<(), Refusal> {
        let request = self.client.post(self.url.clone()).header(CONTENT_TYPE, content_type).body(body);
        if self.protocol == Protocol::Grpc {
            return grpc_outcome(request.header(TE, "trailers").send().await?.error_for_status()?).await;
        }
        request.send().await?.error_for_status()?;
        Ok(())
    }
}

/// It is in the trailers, or in the headers of a reply that has no body.
async fn grpc_outcome(response: Response) -> Result<(), Refusal> {
    let (head, body) = http::Response::<Body>::from(response).into_parts();
    let body = Limited::new(body, MAX_REPLY_BYTES).collect().await;
    let body = body.map_err(|error| Refusal { cause: error.to_string(), may_pass: true })?;
    let fields = body.trailers().unwrap_or(&head.headers);
    let field = |name: &str| fields.get(name).map(|it| percent_decode(it.as_bytes()).decode_utf8_lossy().into_owned());
    match field("grpc-status").as_deref() {
        Some("0") => Ok(()),
        Some(code) => Err(Refusal {
            cause: format!("gRPC status {code}: {}", field("grpc-message").unwrap_or_default()),
            may_pass: PASSING_GRPC_CODES.contains(&code),
        }),
        None => Err(Refusal { cause: "the reply is not gRPC".to_owned(), may_pass: false }),
    }
}
