//! YAML that the specification forbids and Kubernetes accepts, so that people's files have it.
//!
//! The parser follows the specification. Where it objects to one of these forms, a copy of the text is mended and
//! tried again. Every mend keeps the length, so spans still fit the original.

use std::borrow::Cow;

use granit_parser::{ErrorKind, Event, ScalarStyle, ScanError, StructureStyle};

use super::{MAX_REPARSED_BYTES, Span, yaml};

/// Takes the two bytes of a `\'`. Unicode does not assign it.
const ESCAPED_QUOTE: &str = "\u{7fb}";

#[derive(Default)]
pub(super) struct Mender {
    reparsed_bytes: usize,
}

impl Mender {
    /// A form of `text` that the parser accepts, or else the first error that cannot be mended.
    pub(super) fn mend(&mut self, text: &str) -> Result<String, ScanError> {
        let mut mended = text.to_owned();
        let mut tab_errors = Vec::new();
        loop {
            let error = match bracketed_spans(&mended) {
                // A tab is harmless only between brackets; elsewhere it would be indentation.
                Ok(spans) => {
                    let is_bracketed = |error: &ScanError| spans.iter().any(|span| span.contains(&position(error)));
                    return tab_errors.into_iter().find(|error| !is_bracketed(error)).map_or(Ok(mended), Err);
                }
                Err(error) => error,
            };
            self.reparsed_bytes += text.len();
            if self.reparsed_bytes > MAX_REPARSED_BYTES || mend_one(&mut mended, &error).is_none() {
                return Err(tab_errors.into_iter().next().unwrap_or(error));
            }
            if matches!(error.kind(), ErrorKind::TabInBlockIndentation | ErrorKind::TabInPlainScalar) {
                tab_errors.push(error);
            }
        }
    }
}

/// Undoes a mend inside a scalar, given the scalar's text in the original.
pub(super) fn restore<'a>(value: Cow<'a, str>, style: ScalarStyle, original: &'a str) -> Cow<'a, str> {
    match style {
        ScalarStyle::Plain { .. } if original == "-" => original.into(),
        ScalarStyle::DoubleQuoted { .. } if original.contains("\\'") => value.replace(ESCAPED_QUOTE, "'").into(),
        _ => value,
    }
}

pub(super) fn position(error: &ScanError) -> usize {
    error.marker().byte_offset().unwrap_or_default()
}

fn mend_one(text: &mut String, error: &ScanError) -> Option<()> {
    let at = position(error);
    let (before, after) = text.split_at_checked(at)?;
    let blank = |span: Span| (span.start, " ".repeat(span.len()));
    let (start, replacement) = match error.kind() {
        // `[kubectl, apply, -f, -]`
        ErrorKind::PlainScalarStartsWithDashFlowIndicator if after.starts_with('-') => (at, "_".to_owned()),
        // `"text"# comment`
        ErrorKind::CommentNotSeparated if after.starts_with('#') => {
            blank(at..at + after.find(['\n', '\r']).unwrap_or(after.len()))
        }
        // `"it\'s"`
        ErrorKind::UnknownQuotedScalarEscape => (at + escaped_quote(after)?, ESCAPED_QUOTE.to_owned()),
        // JSON indented with tabs, as a value inside YAML
        ErrorKind::TabInBlockIndentation if before.trim_end_matches(' ').ends_with('\t') => {
            blank(before.trim_end_matches([' ', '\t']).len()..at)
        }
        ErrorKind::TabInPlainScalar => blank(tab_indent(after).map(|indent| at + indent.start..at + indent.end)?),
        _ => return None,
    };
    text.replace_range(start..start + replacement.len(), &replacement);
    Some(())
}

/// The first indentation in `text` that has a tab.
fn tab_indent(text: &str) -> Option<Span> {
    text.match_indices('\n').find_map(|(at, _)| {
        let line = &text[at + 1..];
        let width = line.len() - line.trim_start_matches([' ', '\t']).len();
        line[..width].contains('\t').then_some(at + 1..at + 1 + width)
    })
}

/// The offset of the first `\'` in the double-quoted scalar that `text` begins with.
fn escaped_quote(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().skip(1);
    loop {
        match bytes.next()? {
            (_, b'"') => return None,
            (at, b'\\') if bytes.next()?.1 == b'\'' => return Some(at),
            _ => {}
        }
    }
}

/// The spans of the lists and objects that are written with brackets.
fn bracketed_spans(text: &str) -> Result<Vec<Span>, ScanError> {
    let (mut spans, mut starts) = (Vec::new(), Vec::new());
    for event in yaml::parser(text) {
        let (event, span) = event?;
        let at = span.start.byte_offset().unwrap_or_default();
        match event {
            Event::SequenceStart { style, .. } | Event::MappingStart { style, .. } => {
                starts.push(matches!(style, StructureStyle::Flow).then_some(at));
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                spans.extend(starts.pop().flatten().map(|start| start..at + 1));
            }
            _ => {}
        }
    }
    Ok(spans)
}
