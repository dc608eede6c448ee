//! Spans that have ended, in the JSON encoding of OTLP.

use data_encoding::HEXLOWER;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use tiphys_api::k8s::Time;

const MAX_MESSAGE_BYTES: usize = 1024;
const KIND_INTERNAL: u8 = 1;
const STATUS_OK: u8 = 1;
const STATUS_ERROR: u8 = 2;

/// Derived from names, so that any controller arrives at the same one.
#[derive(Clone, Debug)]
pub(crate) struct SpanId {
    trace: String,
    span: String,
}

impl SpanId {
    /// The root of a trace has an empty `part`.
    pub(crate) fn of(subject: &str, part: &str) -> Self {
        let hash = |text: &str, bytes: usize| HEXLOWER.encode(&digest(&SHA256, text.as_bytes()).as_ref()[..bytes]);
        Self { trace: hash(subject, 16), span: hash(&format!("{subject}/{part}"), 8) }
    }

    /// In W3C's form.
    pub(crate) fn traceparent(&self) -> String {
        format!("00-{}-{}-01", self.trace, self.span)
    }
}

#[derive(Debug)]
pub struct Span {
    pub(crate) name: &'static str,
    pub(crate) id: SpanId,
    pub(crate) parent: Option<SpanId>,
    pub(crate) times: [Option<Time>; 2],
    pub(crate) attributes: Vec<(&'static str, String)>,
    pub(crate) failure: Option<String>,
}

impl Span {
    pub(crate) fn to_json(&self) -> Value {
        let [start, end] = self.times.each_ref().map(|time| Some(time.as_ref()?.0.as_nanosecond().max(0)));
        let status = self.failure.as_ref().map_or_else(
            || json!({"code": STATUS_OK}),
            |why| json!({"code": STATUS_ERROR, "message": why[..why.floor_char_boundary(MAX_MESSAGE_BYTES)]}),
        );
        json!({
            "name": self.name,
            "kind": KIND_INTERNAL,
            "traceId": self.id.trace,
            "spanId": self.id.span,
            "parentSpanId": self.parent.as_ref().map_or("", |parent| &parent.span),
            "startTimeUnixNano": start.or(end).unwrap_or_default().to_string(),
            "endTimeUnixNano": end.max(start).unwrap_or_default().to_string(),
            "attributes": Self::attributes(self.attributes.iter().map(|(key, value)| (*key, value.as_str()))),
            "status": status,
        })
    }

    pub(crate) fn attributes<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Value {
        pairs.map(|(key, value)| json!({"key": key, "value": {"stringValue": value}})).collect()
    }
}
