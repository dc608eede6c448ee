//! OpenTelemetry's environment variables.

use std::collections::BTreeMap;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Client, Identity, Url};

const GRPC_PATH: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
const DEFAULT_TIMEOUT_MILLIS: u64 = 10_000;

pub(super) type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Protocol {
    Grpc,
    Protobuf,
    Json,
}

pub(super) struct Collector {
    pub(super) url: Url,
    pub(super) protocol: Protocol,
    /// With the headers, the timeout and the certificates.
    pub(super) client: Client,
    pub(super) resource: Vec<(String, String)>,
}

impl Collector {
    pub(super) fn configured(read: Variables<'_>) -> Result<Option<Self>, String> {
        let is = |name: &str, value: &str| read(name).is_some_and(|given| given.eq_ignore_ascii_case(value));
        let sampler = read("OTEL_TRACES_SAMPLER").unwrap_or_else(|| "always_on".to_owned());
        let is_off = is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") || sampler.ends_with("_off");
        let Some(endpoint) = setting(read, "ENDPOINT").filter(|_| !is_off) else { return Ok(None) };
        if !sampler.ends_with("always_on") {
            tracing::warn!("OTEL_TRACES_SAMPLER={sampler} has no effect: every span is sent");
        }
        // As in Argo, gRPC is the default.
        let protocol = setting(read, "PROTOCOL").map_or(Ok(Protocol::Grpc), |(name, text)| match text.as_str() {
            "grpc" => Ok(Protocol::Grpc),
            "http/protobuf" => Ok(Protocol::Protobuf),
            "http/json" => Ok(Protocol::Json),
            _ => Err(format!("{name} must be grpc, http/protobuf or http/json, not {text:?}")),
        })?;
        let (url, client) = (url(read, endpoint, protocol)?, client(read, protocol)?);
        Ok(Some(Self { url, protocol, client, resource: resource(read)? }))
    }
}

/// The variable for traces, or else that for all signals, with its name.
fn setting(read: Variables<'_>, suffix: &str) -> Option<(String, String)> {
    let names = ["TRACES_", ""].map(|signal| format!("OTEL_EXPORTER_OTLP_{signal}{suffix}"));
    names.into_iter().find_map(|name| read(&name).map(|value| (name, value)))
}

fn url(read: Variables<'_>, (name, mut text): (String, String), protocol: Protocol) -> Result<Url, String> {
    if protocol == Protocol::Grpc && !text.contains("://") {
        let is_insecure = setting(read, "INSECURE").is_some_and(|it| it.1.eq_ignore_ascii_case("true"));
        text.insert_str(0, if is_insecure { "http://" } else { "https://" });
    }
    let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or_else(|| format!("{name} must be an http or https URL"))?;
    if protocol == Protocol::Grpc {
        url.set_path(GRPC_PATH);
    } else if !name.contains("TRACES") {
        let path = format!("{}/v1/traces", url.path().trim_end_matches('/'));
        url.set_path(&path);
    }
    Ok(url)
}

fn client(read: Variables<'_>, protocol: Protocol) -> Result<Client, String> {
    let millis = setting(read, "TIMEOUT").map_or(Ok(DEFAULT_TIMEOUT_MILLIS), |(name, text)| {
        text.parse().map_err(|_| format!("{name} must be a number of milliseconds, not {text:?}"))
    })?;
    let builder = tiphys_source::web_client(None, false).map_err(|error| error.to_string())?;
    let mut builder = builder.default_headers(headers(read)?).timeout(Duration::from_millis(millis));
    if protocol == Protocol::Grpc {
        builder = builder.http2_prior_knowledge();
    }
    let file = |suffix: &str| {
        let content = |(name, path): (String, String)| match std::fs::read(&path) {
            Ok(content) => Ok((name, content)),
            Err(error) => Err(format!("{name}: cannot read {path}: {error}")),
        };
        setting(read, suffix).map(content).transpose()
    };
    if let Some((name, pem)) = file("CERTIFICATE")? {
        let roots = Certificate::from_pem_bundle(&pem).ok().filter(|roots| !roots.is_empty());
        builder = builder.tls_certs_only(roots.ok_or_else(|| format!("{name} holds no certificate in PEM"))?);
    }
    match (file("CLIENT_CERTIFICATE")?, file("CLIENT_KEY")?) {
        (Some((name, chain)), Some((other, key))) => {
            let identity = Identity::from_pem(&[chain, key].join(&b'\n'));
            builder = builder.identity(identity.map_err(|_| format!("{name} and {other} are no pair in PEM"))?);
        }
        (Some((name, _)), None) | (None, Some((name, _))) => {
            return Err(format!("{name} is set alone, but a client needs both a certificate and its key"));
        }
        (None, None) => {}
    }
    builder.build().map_err(|error| format!("cannot set up the client for traces: {error}"))
}

fn headers(read: Variables<'_>) -> Result<HeaderMap, String> {
    let Some((name, text)) = setting(read, "HEADERS") else { return Ok(HeaderMap::new()) };
    let header = |(key, value): (String, String)| {
        let header = HeaderName::try_from(key).ok().zip(HeaderValue::try_from(value).ok());
        header.ok_or_else(|| format!("{name} has a header that is not valid"))
    };
    pairs(&name, &text)?.into_iter().map(header).collect()
}

fn resource(read: Variables<'_>) -> Result<Vec<(String, String)>, String> {
    const NAME: &str = "OTEL_RESOURCE_ATTRIBUTES";
    let own = [("service.name", "tiphys"), ("service.version", env!("CARGO_PKG_VERSION"))];
    let mut attributes = BTreeMap::from(own.map(|(key, value)| (key.to_owned(), value.to_owned())));
    attributes.extend(pairs(NAME, &read(NAME).unwrap_or_default())?);
    attributes.extend(read("OTEL_SERVICE_NAME").map(|name| ("service.name".to_owned(), name)));
    Ok(attributes.into_iter().collect())
}

/// An error does not quote the text, which may hold a token.
fn pairs(name: &str, text: &str) -> Result<Vec<(String, String)>, String> {
    let pair = |entry: &str| {
        let (key, value) = entry.split_once('=').ok_or_else(|| format!("{name} must be a list of key=value"))?;
        Ok((key.trim().to_owned(), percent_decode_str(value.trim()).decode_utf8_lossy().into_owned()))
    };
    text.split(',').filter(|entry| !entry.trim().is_empty()).map(pair).collect()
}
