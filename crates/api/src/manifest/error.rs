use super::{MAX_ALIAS_RATIO, MAX_BYTES, MAX_DEPTH, MAX_VALUES, Span};
use crate::wire::MAX_REPORT_BYTES;

/// Why a document could not be read at all.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {kind}")]
pub struct Error {
    pub kind: ErrorKind,
    pub span: Span,
    /// Counted from 1.
    pub line: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ErrorKind {
    #[error("invalid YAML: {0}")]
    Yaml(String),
    #[error("invalid JSON: {0}")]
    Json(String),
    #[error("a key must be a string, a number or a boolean")]
    BadKey,
    #[error("YAML reads an unquoted {{{{...}}}} as an object; put the value in quotes")]
    UnquotedTag,
    #[error("the merge key << takes an object or a list of objects")]
    BadMerge,
    #[error("{0} is not a number that JSON can hold; put it in quotes to make it text")]
    NotFinite(String),
    #[error("{text:?} cannot be read as !!{tag}")]
    TagMismatch { tag: String, text: String },
    #[error("an alias refers to a value that contains it")]
    AliasCycle,
    #[error("expected one document, found several")]
    SeveralDocuments,
    #[error("the text is larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("there are more values than the limit of {MAX_VALUES}")]
    TooManyValues,
    #[error("the nesting is deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("the list of duplicate keys is larger than the limit of {} MiB", MAX_REPORT_BYTES >> 20)]
    TooManyDuplicates,
    #[error(
        "excessive aliasing: aliases expand past the limit of {MAX_ALIAS_RATIO} times the values written, \
         {MAX_VALUES} values or {} MiB",
        MAX_BYTES >> 20
    )]
    ExcessiveAliasing,
}

impl ErrorKind {
    pub fn is_limit(&self) -> bool {
        matches!(
            self,
            Self::TooLarge | Self::TooManyValues | Self::TooDeep | Self::TooManyDuplicates | Self::ExcessiveAliasing
        )
    }

    pub(super) fn at(self, span: Span) -> Fault {
        Fault { kind: self, span }
    }
}

/// An error whose line is not counted yet.
pub(super) struct Fault {
    pub(super) kind: ErrorKind,
    span: Span,
}

impl Fault {
    /// Counts lines on from an earlier offset whose line is known, so that many errors still take one pass.
    pub(super) fn locate(self, text: &str, (known_offset, known_line): (usize, usize)) -> Error {
        let span = text.floor_char_boundary(self.span.start)..text.ceil_char_boundary(self.span.end);
        let line = known_line + text.get(known_offset..span.start).unwrap_or_default().matches('\n').count();
        Error { kind: self.kind, span, line }
    }
}
