//! Sends spans to a collector: OTLP over HTTP, as JSON.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Url};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use crate::telemetry::Span;

const MAX_QUEUED: usize = 8192;
const MAX_BATCH: usize = 512;
/// Lets the spans of one moment go together.
const BATCH_PAUSE: Duration = Duration::from_millis(200);
const RETRY_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(5)];
const FLUSH_PATIENCE: Duration = Duration::from_secs(2);
const DEFAULT_TIMEOUT_MILLIS: u64 = 10_000;

enum Letter {
    Span(Box<Span>),
    Flush(oneshot::Sender<()>),
}

pub(super) struct Exporter {
    queue: mpsc::Sender<Letter>,
    dropped: Arc<AtomicUsize>,
}

impl Exporter {
    pub(super) fn from_environment() -> Result<Option<Self>, String> {
        let read = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let Some(collector) = Collector::configured(&read)? else { return Ok(None) };
        let roots = exporter_setting(&read, "CERTIFICATE").map(|(name, file)| {
            std::fs::read_to_string(&file).map_err(|error| format!("{name}: cannot read {file}: {error}"))
        });
        let client = tiphys_source::web_client(roots.transpose()?.as_deref(), false).map_err(|it| it.to_string())?;
        let client = client.build().map_err(|error| error.to_string())?;
        let ((queue, letters), dropped) = (mpsc::channel(MAX_QUEUED), Arc::default());
        tokio::spawn(collector.deliver(client, letters, Arc::clone(&dropped)));
        Ok(Some(Self { queue, dropped }))
    }

    /// Never waits: what the queue has no room for is dropped.
    pub(super) fn send(&self, spans: Vec<Span>) {
        let refused = spans.into_iter().filter_map(|span| self.queue.try_send(Letter::Span(Box::new(span))).err());
        self.dropped.fetch_add(refused.count(), Ordering::Relaxed);
    }

    pub(super) async fn flush(&self) {
        let (done, is_done) = oneshot::channel();
        _ = timeout(FLUSH_PATIENCE, async { (self.queue.send(Letter::Flush(done)).await, is_done.await) }).await;
    }
}

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The variable for traces, or else that for all signals, with its name.
fn exporter_setting(read: Variables<'_>, suffix: &str) -> Option<(String, String)> {
    let names = ["TRACES_", ""].map(|signal| format!("OTEL_EXPORTER_OTLP_{signal}{suffix}"));
    names.into_iter().find_map(|name| read(&name).map(|value| (name, value)))
}

/// An error does not quote the text, which may hold a token.
fn pairs(name: &str, text: &str) -> Result<Vec<(String, String)>, String> {
    let pair = |entry: &str| {
        let (key, value) = entry.split_once('=').ok_or_else(|| format!("{name} must be a list of key=value"))?;
        Ok((key.trim().to_owned(), percent_decode_str(value.trim()).decode_utf8_lossy().into_owned()))
    };
    text.split(',').filter(|entry| !entry.trim().is_empty()).map(pair).collect()
}

struct Collector {
    url: Url,
    headers: HeaderMap,
    timeout: Duration,
    resource: Value,
}

impl Collector {
    fn configured(read: Variables<'_>) -> Result<Option<Self>, String> {
        let is = |name: &str, value: &str| read(name).is_some_and(|given| given.eq_ignore_ascii_case(value));
        let sampler = read("OTEL_TRACES_SAMPLER").unwrap_or_else(|| "always_on".to_owned());
        let is_off = is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") || sampler.ends_with("_off");
        let Some((name, mut url)) = exporter_setting(read, "ENDPOINT").filter(|_| !is_off) else { return Ok(None) };
        if !name.contains("TRACES") {
            url = format!("{}/v1/traces", url.trim_end_matches('/'));
        }
        let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| format!("{name} must be an http or https URL"))?;
        if let Some((name, protocol)) = exporter_setting(read, "PROTOCOL").filter(|it| !it.1.starts_with("http/")) {
            return Err(format!(
                "{name}={protocol} is not supported: use http/json and the collector's HTTP port, 4318"
            ));
        }
        if !sampler.ends_with("always_on") {
            tracing::warn!("OTEL_TRACES_SAMPLER={sampler} has no effect: every span is sent");
        }
        let mut headers = HeaderMap::new();
        if let Some((name, text)) = exporter_setting(read, "HEADERS") {
            for (key, value) in pairs(&name, &text)? {
                let header = HeaderName::try_from(key).ok().zip(HeaderValue::try_from(value).ok());
                headers.extend([header.ok_or_else(|| format!("{name} has a header that is not valid"))?]);
            }
        }
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let millis = exporter_setting(read, "TIMEOUT").map_or(Ok(DEFAULT_TIMEOUT_MILLIS), |(name, text)| {
            text.parse().map_err(|_| format!("{name} must be a number of milliseconds, not {text:?}"))
        })?;
        Ok(Some(Self { url, headers, timeout: Duration::from_millis(millis), resource: resource(read)? }))
    }

    async fn deliver(self, client: Client, mut queue: mpsc::Receiver<Letter>, dropped: Arc<AtomicUsize>) {
        let mut letters = Vec::new();
        while queue.recv_many(&mut letters, MAX_BATCH).await > 0 {
            let (mut spans, mut flushes) = (Vec::new(), Vec::new());
            for letter in letters.drain(..) {
                match letter {
                    Letter::Span(span) => spans.push(span.to_json()),
                    Letter::Flush(done) => flushes.push(done),
                }
            }
            let count = spans.len();
            if count > 0
                && let Err(error) = self.post(&client, spans).await
            {
                tracing::warn!(error = %error.without_url(), "cannot send {count} spans to the collector");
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

    async fn post(&self, client: &Client, spans: Vec<Value>) -> reqwest::Result<()> {
        let scopes = json!([{"scope": {"name": "tiphys"}, "spans": spans}]);
        let body = json!({"resourceSpans": [{"resource": self.resource, "scopeSpans": scopes}]}).to_string();
        let mut pauses = RETRY_PAUSES.into_iter();
        loop {
            let request = client.post(self.url.clone()).headers(self.headers.clone()).timeout(self.timeout);
            let Err(error) = request.body(body.clone()).send().await.and_then(|it| it.error_for_status()) else {
                return Ok(());
            };
            let may_pass = error.status().is_none_or(|status| matches!(status.as_u16(), 429 | 502..=504));
            let Some(pause) = pauses.next().filter(|_| may_pass) else { return Err(error) };
            sleep(pause).await;
        }
    }
}

fn resource(read: Variables<'_>) -> Result<Value, String> {
    const NAME: &str = "OTEL_RESOURCE_ATTRIBUTES";
    let own = [("service.name", "tiphys"), ("service.version", env!("CARGO_PKG_VERSION"))];
    let mut attributes = BTreeMap::from(own.map(|(key, value)| (key.to_owned(), value.to_owned())));
    attributes.extend(pairs(NAME, &read(NAME).unwrap_or_default())?);
    attributes.extend(read("OTEL_SERVICE_NAME").map(|name| ("service.name".to_owned(), name)));
    Ok(json!({"attributes": Span::attributes(attributes.iter().map(|(key, value)| (key.as_str(), value.as_str())))}))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(variables: &[(&str, &str)]) -> Result<Option<String>, String> {
        let read = |name: &str| variables.iter().find(|it| name.ends_with(it.0)).map(|it| it.1.to_owned());
        Ok(Collector::configured(&read)?.map(|collector| collector.url.into()))
    }

    #[test]
    fn traces_are_off_without_an_endpoint_and_grpc_is_refused_by_name() {
        let endpoint = ("OTLP_ENDPOINT", "http://127.0.0.1:4318/");
        assert_eq!(url(&[]), Ok(None));
        assert_eq!(url(&[endpoint, ("SDK_DISABLED", "true")]), Ok(None));
        assert_eq!(url(&[endpoint]).unwrap().unwrap(), "http://127.0.0.1:4318/v1/traces");
        assert_eq!(url(&[endpoint, ("TRACES_ENDPOINT", "http://127.0.0.1/t")]).unwrap().unwrap(), "http://127.0.0.1/t");
        let refusal = url(&[endpoint, ("OTLP_PROTOCOL", "grpc")]).unwrap_err();
        assert!(refusal.starts_with("OTEL_EXPORTER_OTLP_PROTOCOL=grpc is not supported"), "{refusal}");
    }
}
