//! The REST form of a method: its request from a path, a query and a body, and its replies as JSON.

use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, Method};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use serde_json::{Value, json};

use super::call::{Document, Listing, Outcome};
use super::conform::{conform, from_text};
use super::decode::Malformed;
use super::schema::{Field, Form, Kind, Message};
use crate::fields::Fields;
use crate::{Failure, results};

pub(super) struct Binding {
    pub(super) method: Method,
    /// With its parameters numbered, since methods that share a path name them differently.
    pub(super) path: String,
    /// The field that each of those fills.
    parameters: Vec<&'static str>,
    /// The field that the body fills, or `*` for the whole request.
    body: Option<&'static str>,
}

/// The texts of one request.
pub(super) struct Given<'a> {
    pub(super) path: Vec<String>,
    pub(super) query: Vec<(String, String)>,
    pub(super) body: &'a [u8],
}

impl Binding {
    /// From `METHOD /path/{field} [BODY]`. A last `{*field}` takes the rest of the path.
    pub(super) fn parse(text: &'static str, request: &Message) -> Option<Self> {
        let mut words = text.split(' ');
        let (method, mut parameters) = (words.next()?.parse().ok()?, Vec::new());
        let segments = words.next()?.split('/').map(|segment| match segment.strip_prefix('{') {
            Some(name) => {
                parameters.push(name.trim_matches(['*', '}']));
                format!("{{{}{}}}", if name.starts_with('*') { "*" } else { "" }, parameters.len())
            }
            None => segment.to_owned(),
        });
        let (path, body) = (segments.collect::<Vec<_>>().join("/"), words.next());
        let mut named = parameters.iter().copied().chain(body.filter(|name| *name != "*"));
        named.all(|name| request.path(name).is_some()).then_some(Self { method, path, parameters, body })
    }

    /// The path wins over the query, and that over the body. What is not declared is added to `unknown`.
    pub(super) fn read(&self, message: &Message, given: Given, unknown: &mut Vec<String>) -> Result<Value, Failure> {
        let mut request = match self.body.filter(|_| !given.body.trim_ascii().is_empty()) {
            None => json!({}),
            Some(field) => {
                let body = serde_json::from_slice(given.body).map_err(not_json)?;
                conform(message, if field == "*" { body } else { Value::from_iter([(field, body)]) }, unknown)?
            }
        };
        for (name, text) in given.query {
            if !set(&mut request, message, &name, text)? {
                unknown.push(name);
            }
        }
        for (name, text) in self.parameters.iter().zip(given.path) {
            set(&mut request, message, name, text)?;
        }
        Ok(request)
    }
}

/// The messages of a client's stream follow each other in the body.
pub(super) fn read_stream(message: &Message, body: &[u8], unknown: &mut Vec<String>) -> Result<Value, Failure> {
    let values = serde_json::Deserializer::from_slice(body).into_iter();
    values.map(|value| Ok(conform(message, value.map_err(not_json)?, unknown)?)).collect()
}

fn not_json(error: serde_json::Error) -> Failure {
    Failure::invalid(format!("the body is not JSON: {error}"))
}

/// Returns whether there is such a field.
fn set(request: &mut Value, message: &Message, name: &str, text: String) -> Result<bool, Malformed> {
    let Some(fields) = message.path(name).or_else(|| seconds_of_time(message, name)) else { return Ok(false) };
    let Some(field) = fields.last() else { return Ok(false) };
    if text.is_empty() && !matches!(field.kind, Kind::Text) {
        return Ok(true);
    }
    let text = match text.parse().ok().filter(|_| matches!(field.kind, Kind::Time)).map(jiff::Timestamp::from_second) {
        Some(Ok(time)) => time.to_string(),
        _ => text,
    };
    let value = from_text(&field.kind, text).map_err(|error| error.within(field))?;
    match (field.form, fields.iter().fold(request, |place, field| &mut place[field.name])) {
        (Form::List, Value::Array(items)) => items.push(value),
        (Form::List, place) => *place = vec![value].into(),
        (Form::Map, _) => return Err(Malformed::new("a map cannot be given in a URL").within(field)),
        (Form::One | Form::Inline, place) => *place = value,
    }
    Ok(true)
}

/// A query gives a time as `sinceTime.seconds`, after the message that it is in protobuf.
fn seconds_of_time<'a>(message: &'a Message, name: &str) -> Option<Vec<&'a Field>> {
    let fields = message.path(name.strip_suffix(".seconds")?)?;
    matches!(fields.last()?.kind, Kind::Time).then_some(fields)
}

pub(super) fn respond(request_headers: &HeaderMap, fields: Fields, outcome: Outcome) -> Response {
    let text = match outcome {
        Outcome::One(value) => text_of(Document::Tree(value), &fields),
        Outcome::Listing(Listing { metadata, items }) => {
            let metadata = fields.within("metadata").map(|wanted| text_of(Document::Tree(metadata), &wanted));
            let mut text = format!(r#"{{"metadata":{},"items":["#, metadata.as_deref().unwrap_or("{}"));
            if let Some(wanted) = fields.within("items") {
                for (at, item) in items.enumerate() {
                    text += if at > 0 { "," } else { "" };
                    text += &text_of(item, &wanted);
                }
            }
            text + "]}"
        }
        Outcome::Stream(replies) => {
            let wanted = fields.within("result").unwrap_or(fields);
            let texts = replies.map(move |reply| Ok(vec![text_of(reply?, &wanted).into()]));
            return results::answer(request_headers, texts);
        }
    };
    ([(CONTENT_TYPE, "application/json")], text).into_response()
}

fn text_of(document: Document, fields: &Fields) -> String {
    match document {
        Document::Text(text) if *fields == Fields::ALL => text,
        document => {
            let mut value = document.into_tree();
            fields.apply(&mut value);
            value.to_string()
        }
    }
}
