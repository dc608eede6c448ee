//! The messages of OTLP that carry spans, as Protobuf and as JSON.

use data_encoding::HEXLOWER;
use prost::Message;
use serde::{Serialize, Serializer};

use crate::telemetry;

const MAX_MESSAGE_BYTES: usize = 1024;
const KIND_INTERNAL: i32 = 1;
const STATUS_OK: i32 = 1;
const STATUS_ERROR: i32 = 2;

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Export {
    #[prost(message, repeated, tag = "1")]
    resource_spans: Vec<ResourceSpans>,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct ResourceSpans {
    #[prost(message, required, tag = "1")]
    resource: Resource,
    #[prost(message, repeated, tag = "2")]
    scope_spans: Vec<ScopeSpans>,
}

#[derive(Message, Serialize)]
struct Resource {
    #[prost(message, repeated, tag = "1")]
    attributes: Vec<Attribute>,
}

#[derive(Message, Serialize)]
struct ScopeSpans {
    #[prost(message, required, tag = "1")]
    scope: Scope,
    #[prost(message, repeated, tag = "2")]
    spans: Vec<Span>,
}

#[derive(Message, Serialize)]
struct Scope {
    #[prost(string, tag = "1")]
    name: String,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct Span {
    #[prost(bytes = "vec", tag = "1")]
    #[serde(serialize_with = "hex")]
    trace_id: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    #[serde(serialize_with = "hex")]
    span_id: Vec<u8>,
    #[prost(bytes = "vec", tag = "4")]
    #[serde(serialize_with = "hex")]
    parent_span_id: Vec<u8>,
    #[prost(string, tag = "5")]
    name: String,
    #[prost(int32, tag = "6")]
    kind: i32,
    #[prost(fixed64, tag = "7")]
    #[serde(serialize_with = "decimal")]
    start_time_unix_nano: u64,
    #[prost(fixed64, tag = "8")]
    #[serde(serialize_with = "decimal")]
    end_time_unix_nano: u64,
    #[prost(message, repeated, tag = "9")]
    attributes: Vec<Attribute>,
    #[prost(message, required, tag = "15")]
    status: Status,
}

#[derive(Message, Serialize)]
struct Status {
    #[prost(string, tag = "2")]
    message: String,
    #[prost(int32, tag = "3")]
    code: i32,
}

#[derive(Message, Serialize)]
struct Attribute {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(message, required, tag = "2")]
    value: Text,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct Text {
    /// One of several kinds of value, so it is sent even if it is empty.
    #[prost(string, required, tag = "1")]
    string_value: String,
}

fn hex<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&HEXLOWER.encode(bytes))
}

fn decimal<S: Serializer>(number: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(number)
}

fn attributes(pairs: impl IntoIterator<Item = (impl Into<String>, String)>) -> Vec<Attribute> {
    pairs.into_iter().map(|(key, string_value)| Attribute { key: key.into(), value: Text { string_value } }).collect()
}

impl Export {
    pub(super) fn new(resource: Vec<(String, String)>, spans: Vec<telemetry::Span>) -> Self {
        let (scope, spans) = (Scope { name: "tiphys".to_owned() }, spans.into_iter().map(Span::of).collect());
        let resource = Resource { attributes: attributes(resource) };
        Self { resource_spans: vec![ResourceSpans { resource, scope_spans: vec![ScopeSpans { scope, spans }] }] }
    }
}

impl Span {
    fn of(span: telemetry::Span) -> Self {
        let [start, end] = span.times.map(|time| u64::try_from(time?.0.as_nanosecond()).ok());
        let code = if span.failure.is_some() { STATUS_ERROR } else { STATUS_OK };
        let mut message = span.failure.unwrap_or_default();
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        Self {
            trace_id: span.id.trace.into(),
            span_id: span.id.span.into(),
            parent_span_id: span.parent.map(|parent| parent.span.into()).unwrap_or_default(),
            name: span.name.to_owned(),
            kind: KIND_INTERNAL,
            start_time_unix_nano: start.or(end).unwrap_or_default(),
            end_time_unix_nano: end.max(start).unwrap_or_default(),
            attributes: attributes(span.attributes),
            status: Status { message, code },
        }
    }
}
