//! Feeds YAML to the builder.

use granit_parser::{Event, Parser, ScalarStyle, ScanError, Tag};
use serde_json::Value;

use super::builder::Builder;
use super::error::Fault;
use super::laxity::{self, Mender};
use super::node::Content;
use super::{ErrorKind, scalar};

/// Reads `text`, which begins at `offset` in its file.
pub(super) fn read(text: &str, offset: usize, builder: &mut Builder, mender: &mut Mender) -> Result<(), Fault> {
    let checkpoint = builder.checkpoint();
    match feed(text, text, offset, builder) {
        Err(Fault { kind: ErrorKind::Yaml(_), .. }) => {
            builder.rewind(checkpoint);
            let mended = mender.mend(text).map_err(|error| syntax_fault(&error, offset))?;
            feed(&mended, text, offset, builder)
        }
        outcome => outcome,
    }
}

pub(super) fn parser(text: &str) -> impl Iterator<Item = Result<(Event<'_>, granit_parser::Span), ScanError>> {
    // Kubernetes' parser descends from libyaml, and shares these two quirks.
    let options = granit_parser::options! {
        block_scalar_eof_without_line_feed: true,
        block_scalar_indent_at_least_one: true,
    };
    Parser::new_from_str_with_options(text, options)
}

fn feed(text: &str, original: &str, offset: usize, builder: &mut Builder) -> Result<(), Fault> {
    for event in parser(text) {
        let (event, span) = event.map_err(|error| syntax_fault(&error, offset))?;
        let local = span.byte_range().unwrap_or_default();
        let source = original.get(local.clone()).unwrap_or_default().trim_end();
        let span = offset + local.start..offset + local.start + source.len();
        let anchor = event.anchor_id();
        match event {
            Event::Scalar { value, style, tag, .. } => {
                let value = laxity::restore(value, style, source);
                let is_bare = tag.is_none() && matches!(style, ScalarStyle::Plain { .. });
                if !(is_bare && value == "<<" && builder.try_merge_key()) {
                    let written = if matches!(style, ScalarStyle::Plain { implicit: true, .. }) { "" } else { &value };
                    let content = content(written, is_bare, tag.as_deref()).map_err(|kind| kind.at(span.clone()))?;
                    builder.scalar(content, span, anchor)?;
                }
            }
            Event::SequenceStart { .. } => builder.open_list(span, anchor)?,
            Event::MappingStart { .. } => builder.open_object(span, anchor)?,
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                builder.close(source.starts_with([']', '}']).then_some(span.start + 1))?;
            }
            Event::Alias { anchor_id, .. } => builder.alias(anchor_id, span)?,
            _ => {}
        }
    }
    Ok(())
}

fn content(text: &str, is_bare: bool, tag: Option<&Tag>) -> Result<Content, ErrorKind> {
    let resolved = match tag.and_then(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
        Some(tag) => scalar::resolve_tagged(&tag, text)?,
        None if is_bare => scalar::resolve(text)?,
        None => None,
    };
    Ok(match resolved {
        None => Content::Text(text.to_owned()),
        Some(Value::String(decoded)) => Content::Text(decoded),
        Some(value) => Content::Literal { value, spelling: text.into() },
    })
}

fn syntax_fault(error: &ScanError, offset: usize) -> Fault {
    let at = offset + laxity::position(error);
    let kind = match error.kind() {
        granit_parser::ErrorKind::RecursionLimitExceeded => ErrorKind::TooDeep,
        _ => ErrorKind::Yaml(error.info()),
    };
    kind.at(at..at + 1)
}
