//! Shows problems with the text that causes them.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use tiphys_operations::inputs::{Diagnostic, Place, Source};

use crate::print::{Line, Stream, Tone};

/// How many bytes of a line are shown on each side of a fault's start. A JSON file may be one line of megabytes.
const CONTEXT_BYTES: usize = 100;
/// A message may quote a value of any size.
const MAX_MESSAGE_COLUMNS: usize = 1000;

/// Prints to standard error.
pub(crate) fn report(diagnostics: &[Diagnostic]) {
    write(&mut Stream::stderr(), diagnostics);
}

pub(crate) fn write(stream: &mut Stream, diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics {
        let tone = if diagnostic.is_error() { Tone::Bad } else { Tone::Warning };
        let title = Line::of(tone, diagnostic.severity.as_str()).plain(": ").plain(&diagnostic.message);
        stream.line(&title.cut(MAX_MESSAGE_COLUMNS));
        // The snippet has no path of its own, since the renderer would count its column in the shortened line.
        let is_blank_path = |line: &&str| line.trim() == ":::";
        stream.lines(details(diagnostic).lines().filter(|line| !is_blank_path(line)).map(|line| colored(line, tone)));
        stream.line(&Line::default());
    }
}

/// The place, the snippet and the advice.
fn details(diagnostic: &Diagnostic) -> String {
    let mut group = Group::with_level(Level::ERROR);
    if let Some(Place { source, span: Some(span), is_secret }) = &diagnostic.place {
        let position = source.position(span.start);
        group = group.element(Origin::path(&source.name).line(position.line).char_column(position.column));
        if !is_secret {
            let (text, fault) = excerpt(source, span);
            let mark = AnnotationKind::Primary.span(fault);
            group = group.element(Snippet::source(text).line_start(position.line).annotation(mark));
        }
    }
    let suggestion = diagnostic.suggestion.as_ref().map(|name| format!("did you mean '{name}'?"));
    let advice = suggestion.into_iter().chain(diagnostic.help.clone());
    group = group.elements(advice.map(|text| Level::HELP.message(text)));
    if group.is_empty() { String::new() } else { Renderer::plain().term_width(4 * CONTEXT_BYTES).render(&[group]) }
}

/// The line where `span` starts, cut down to the part around it, and where `span` is in that.
fn excerpt(source: &Source, span: &Range<usize>) -> (String, Range<usize>) {
    let (text, line) = (&source.text, source.line_at(span.start).1);
    let start = text.floor_char_boundary(span.start.min(line.end));
    let from = text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES).max(line.start));
    let to = text.ceil_char_boundary((start + CONTEXT_BYTES).min(line.end));
    let end = text.ceil_char_boundary(span.end.clamp(start, to));
    let [before, after] = [from > line.start, to < line.end].map(|is_cut| if is_cut { "..." } else { "" });
    let shifted = |offset: usize| offset - from + before.len();
    (format!("{before}{}{after}", &text[from..to]), shifted(start)..shifted(end))
}

/// Dims the margin and colors the marks. Going through [`Line`] also keeps the file's text from steering the terminal.
fn colored(line: &str, tone: Tone) -> Line {
    let margin = line.len() - line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()).len();
    let (margin, rest) = line.split_at(margin + usize::from(line[margin..].starts_with('|')));
    let is_marks = margin.trim() == "|";
    Line::of(Tone::Faint, margin).with(if is_marks { tone } else { Tone::Plain }, rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_is_cut_around_the_fault() {
        let source = Source::new("f", format!("first\n{}fault{}", "é".repeat(5000), "x".repeat(5000)));
        let start = source.text.find("fault").unwrap();
        let (text, fault) = excerpt(&source, &(start..start + 5));
        assert_eq!(text, format!("...{}fault{}...", "é".repeat(50), "x".repeat(95)));
        assert_eq!(&text[fault], "fault");
    }

    #[test]
    fn a_fault_at_the_end_of_the_text_has_an_empty_mark() {
        let source = Source::new("f", "a: [\r\n");
        assert_eq!(excerpt(&source, &(5..6)), ("a: [".to_owned(), 4..4));
        assert_eq!(excerpt(&source, &(6..6)), (String::new(), 0..0));
    }
}
