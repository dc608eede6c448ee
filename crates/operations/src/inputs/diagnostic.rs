//! A problem with a user's input, tied to the text that causes it.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use tiphys_api::FieldPath;
pub use tiphys_workflow::validate::Severity;
use tiphys_workflow::validate::{Lack, Problem};

/// The text of a file.
pub struct Source {
    /// The path as the user would type it.
    pub name: String,
    pub text: String,
    line_starts: OnceLock<Vec<usize>>,
}

/// Both counted from 1; the column in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: text.into(), line_starts: OnceLock::new() })
    }

    /// The number of the line that holds `offset`, and that line's bytes without its ending.
    pub fn line_at(&self, offset: usize) -> (usize, Range<usize>) {
        let starts = self.line_starts.get_or_init(|| {
            let is_line_end = |&(at, ending): &(usize, &str)| ending == "\n" || !self.text[at..].starts_with("\r\n");
            let after_endings = self.text.match_indices(['\n', '\r']).filter(is_line_end).map(|(at, _)| at + 1);
            [0].into_iter().chain(after_endings).collect()
        });
        let number = starts.partition_point(|&start| start <= offset);
        let (start, end) = (starts[number - 1], starts.get(number).copied().unwrap_or(self.text.len()));
        (number, start..start + self.text[start..end].trim_end_matches(['\n', '\r']).len())
    }

    pub fn position(&self, offset: usize) -> Position {
        let (line, bytes) = self.line_at(offset);
        Position { line, column: self.text[bytes.start..self.text.floor_char_boundary(offset)].chars().count() + 1 }
    }
}

/// Leaves the text out: it may be large, and it may hold Secrets.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("name", &self.name).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug)]
pub struct Place {
    pub source: Arc<Source>,
    /// `None` for the file as a whole.
    pub span: Option<Range<usize>>,
    /// The text there is a Secret's, and must not be shown.
    pub is_secret: bool,
}

impl Place {
    pub fn position(&self) -> Option<Position> {
        self.span.as_ref().map(|span| self.source.position(span.start))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source.name)?;
        self.position().map_or(Ok(()), |Position { line, column }| write!(f, ":{line}:{column}"))
    }
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    /// `None` when the cause is on the command line.
    pub place: Option<Place>,
    /// The field at fault within its resource; the root when there is none.
    pub path: FieldPath,
    /// The name that was probably meant.
    pub suggestion: Option<String>,
    /// What to do about it.
    pub help: Option<String>,
    pub(crate) lack: Option<Lack>,
}

impl Diagnostic {
    pub(crate) fn new(severity: Severity, message: impl fmt::Display) -> Self {
        Self {
            severity,
            message: message.to_string(),
            place: None,
            path: FieldPath::root(),
            suggestion: None,
            help: None,
            lack: None,
        }
    }

    pub(crate) fn error(message: impl fmt::Display) -> Self {
        Self::new(Severity::Error, message)
    }

    pub(crate) fn warning(message: impl fmt::Display) -> Self {
        Self::new(Severity::Warning, message)
    }

    pub(crate) fn in_file(self, source: &Arc<Source>) -> Self {
        Self { place: Some(Place { source: Arc::clone(source), span: None, is_secret: false }), ..self }
    }

    pub(crate) fn at(self, source: &Arc<Source>, span: Range<usize>) -> Self {
        Self { place: Some(Place { source: Arc::clone(source), span: Some(span), is_secret: false }), ..self }
    }

    pub(crate) fn suggesting(self, suggestion: Option<&str>) -> Self {
        Self { suggestion: suggestion.map(str::to_owned), ..self }
    }

    pub(crate) fn at_most(self, ceiling: Severity) -> Self {
        Self { severity: self.severity.min(ceiling), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    fn whereabouts(&self) -> Option<(&str, Option<usize>)> {
        self.place.as_ref().map(|place| (place.source.name.as_str(), place.span.as_ref().map(|span| span.start)))
    }
}

impl From<Problem> for Diagnostic {
    fn from(Problem { severity, path, message, suggestion, lack, .. }: Problem) -> Self {
        let help = lack.as_ref().map(|lack| match lack {
            Lack::Parameter(name) => format!("a run can set it with -p {name}=VALUE"),
            Lack::Resource => "--with can name the file or folder that defines it".to_owned(),
        });
        Self { severity, message, place: None, path, suggestion, help, lack }
    }
}

/// One line, without the snippet.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        write!(f, "{}: {}", self.severity.as_str(), self.message)?;
        self.suggestion.as_ref().map_or(Ok(()), |suggestion| write!(f, "; did you mean '{suggestion}'?"))
    }
}

/// Sorts by place, and merges repeats: a template's problem is found again by each workflow that uses it.
pub(crate) fn tidy(diagnostics: &mut Vec<Diagnostic>) {
    diagnostics.sort_by(|a, b| {
        (a.whereabouts(), &a.message).cmp(&(b.whereabouts(), &b.message)).then(b.severity.cmp(&a.severity))
    });
    diagnostics.dedup_by(|a, b| a.whereabouts() == b.whereabouts() && a.message == b.message);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_count_characters_and_every_kind_of_line_ending() {
        let source = Source::new("f", "a\r\nb\rc\né: x");
        let at = |needle| source.position(source.text.find(needle).unwrap());
        assert_eq!(at('b'), Position { line: 2, column: 1 });
        assert_eq!(at('x'), Position { line: 4, column: 4 });
        assert_eq!(source.line_at(0), (1, 0..1));
        assert_eq!(source.position(source.text.len()), Position { line: 4, column: 5 });
    }
}
