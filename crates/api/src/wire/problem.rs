use std::fmt;

use crate::FieldPath;

/// The most memory for the paths of problems. Each repeats its ancestors' keys, so they can far outgrow the input.
pub(crate) const MAX_REPORT_BYTES: usize = 64 << 20;

/// Something that decoding could not take as written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldProblem {
    pub path: FieldPath,
    pub kind: FieldProblemKind,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FieldProblemKind {
    #[error("unknown field {name:?}")]
    UnknownField { name: String, suggestion: Option<&'static str> },
    /// Go's JSON decoder matches field names without regard to case.
    #[error("field {written:?} is read as {field:?}")]
    WrongCase { written: String, field: &'static str },
    #[error("expected {expected}, found {found}")]
    WrongType { expected: &'static str, found: String },
    #[error("{found:?} is not one of {}", allowed.join(", "))]
    UnknownChoice { found: String, allowed: &'static [&'static str], suggestion: Option<&'static str> },
    #[error("{0}")]
    Invalid(String),
    /// Argo accepts a list or an object as a parameter's value, and drops it.
    #[error("{found} is read as an empty string; quote it to pass it as text")]
    ReadAsEmpty { found: String },
    /// A number or a boolean as a parameter's value. A document reports it only if it was written otherwise.
    #[error("this is read as {read}; put it in quotes to keep it as written")]
    Normalized { read: String },
    /// A number or a boolean where a string is wanted.
    #[error("{found} is taken as text; Argo needs quotes around it")]
    Unquoted { found: String },
    #[error("duplicate key {0:?}; the last one wins")]
    DuplicateKey(String),
    #[error("the list of problems is larger than the limit of {} MiB", MAX_REPORT_BYTES >> 20)]
    TooManyProblems,
}

impl FieldProblemKind {
    /// Whether the input can be used all the same.
    pub fn is_warning(&self) -> bool {
        matches!(
            self,
            Self::WrongCase { .. }
                | Self::ReadAsEmpty { .. }
                | Self::Normalized { .. }
                | Self::Unquoted { .. }
                | Self::DuplicateKey(_)
        )
    }

    /// Whether the fault lies in the field's name, as opposed to its value.
    pub fn concerns_key(&self) -> bool {
        matches!(self, Self::UnknownField { .. } | Self::WrongCase { .. } | Self::DuplicateKey(_))
    }

    /// What was probably meant.
    pub fn suggestion(&self) -> Option<&'static str> {
        match self {
            Self::UnknownField { suggestion, .. } | Self::UnknownChoice { suggestion, .. } => *suggestion,
            Self::WrongCase { field, .. } => Some(field),
            _ => None,
        }
    }
}

impl fmt::Display for FieldProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.is_root() { self.kind.fmt(f) } else { write!(f, "{}: {}", self.path, self.kind) }
    }
}

impl std::error::Error for FieldProblem {}
