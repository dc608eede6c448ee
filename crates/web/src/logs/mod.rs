//! Text that arrives line by line.

mod ansi;

use std::convert::Infallible;

use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use maud::{Markup, Render, html};
use serde_json::Value;
use tiphys_server::Failure;

use crate::address::Address;
use crate::live::{event, events};
use crate::widgets::Icon;

/// How far back a view begins in each log. A download has it all.
pub(crate) const TAIL: usize = 2000;
const LINES_IN_AN_EVENT: usize = 500;
const MAX_LINE_BYTES: usize = 16 << 10;

pub(crate) enum Entry {
    /// `source` is empty where there is only one.
    Line { source: String, text: String },
    /// Ours, not the program's.
    Aside(String),
}

impl Entry {
    pub(crate) fn of_error(error: impl Into<Failure>) -> Self {
        Self::Aside(error.into().message)
    }
}

impl Render for Entry {
    fn render(&self) -> Markup {
        html! {
            @match self {
                Self::Line { source, text } => div {
                    @if !source.is_empty() { span.source { (source) } }
                    (ansi::coloured(&text[..text.floor_char_boundary(MAX_LINE_BYTES)]))
                    @if text.len() > MAX_LINE_BYTES { span.aside { " … (the download has the rest)" } }
                },
                Self::Aside(text) => div.aside { (text) },
            }
        }
    }
}

/// Shows what a [`crate::site::Site::log`] route gives. It begins afresh when `source` changes.
pub(crate) fn viewer(label: &str, source: &Address, download: &Address) -> Markup {
    html! {
        div.log.fills id={ "log:" (source) } data-stream=(source) data-keep {
            div.row {
                input type="search" placeholder="Search the lines" aria-label={ "Search: " (label) } spellcheck="false";
                span.muted data-count aria-live="polite" {}
                span.muted.push data-state { "Loading…" }
                a.button.quiet href=(download) download aria-label="Download" title="Download" { (Icon::DOWNLOAD) }
            }
            div.lines tabindex="0" role="log" aria-live="off" aria-label=(label) {}
        }
    }
}

/// Links that set `container` in the address, if the pod has several. With none set, the log is that of `usual`.
pub(crate) fn containers(here: &Address, pod: &Value, usual: &str) -> Markup {
    let listed = ["initContainers", "containers"].into_iter().filter_map(|list| pod["spec"][list].as_array()).flatten();
    let mut names: Vec<_> = listed.filter_map(|container| container["name"].as_str()).collect();
    names.sort_by_key(|name| *name != usual);
    let current = Some(here.get("container")).filter(|name| !name.is_empty()).unwrap_or(usual);
    html! {
        @if names.len() > 1 {
            nav.row aria-label="Containers" { @for name in names {
                a.chip href=(here.with("container", if name == usual { "" } else { name })) aria-current=[(name == current).then_some("true")] { (name) }
            } }
        }
    }
}

pub(crate) fn stream(entries: Result<BoxStream<'static, Entry>, Failure>) -> Response {
    let entries = entries.unwrap_or_else(|failure| stream::iter([Entry::of_error(failure)]).boxed());
    let batches = entries.ready_chunks(LINES_IN_AN_EVENT);
    let messages = batches.map(|batch| event("message", &html! { @for entry in &batch { (entry) } }.into_string()));
    events(messages.chain(stream::iter([event("end", "")])))
}

pub(crate) fn file(entries: BoxStream<'static, Entry>) -> Response {
    let lines = entries.map(|entry| match entry {
        Entry::Line { source, text } if source.is_empty() => format!("{text}\n"),
        Entry::Line { source, text } => format!("{source}: {text}\n"),
        Entry::Aside(text) => format!("tiphys: {text}\n"),
    });
    let headers = [
        (CONTENT_TYPE, "text/plain; charset=utf-8"),
        (CONTENT_DISPOSITION, "attachment; filename=log.txt"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, Body::from_stream(lines.ready_chunks(LINES_IN_AN_EVENT).map(|lines| Ok::<_, Infallible>(lines.concat()))))
        .into_response()
}
