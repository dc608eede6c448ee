//! What can go wrong, in words that the author of a workflow can act on.

use std::borrow::Cow;

use crate::limits::Limit;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("failed to resolve {{{{{name}}}}}")]
    UnresolvedTag { name: String },
    #[error("unable to substitute {{{{{name}}}}}: {}", Cause::AbsentOptional(name.clone()))]
    AbsentOptional { name: String },
    #[error("unable to substitute {{{{{name}}}}}: {cause}")]
    Substitution { name: String, cause: Cause },
    #[error("failed to evaluate expression `{}`: {cause}", excerpt(expression))]
    Expression { expression: String, cause: Cause },
    #[error("Invalid 'when' expression '{}': {cause}", excerpt(text))]
    InvalidWhen { text: String, cause: Cause },
    #[error("Failed to evaluate 'when' expression '{}': {cause}", excerpt(text))]
    FailedWhen { text: String, cause: Cause },
    #[error("Expected boolean evaluation for '{}'. Got {}", excerpt(text), excerpt(result))]
    NonBooleanWhen { text: String, result: String },
}

/// Why an expression, a condition or a JSONPath has no value.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Cause {
    /// `offset` counts bytes from the start of the source.
    #[error("{message} (at offset {offset})")]
    Syntax { message: String, offset: usize },
    #[error("variable {0} is missing")]
    MissingVariable(String),
    #[error("{0} is an absent optional (the output of a skipped or omitted node, with no default)")]
    AbsentOptional(String),
    #[error("map has no entry for key {0:?}")]
    MissingKey(String),
    #[error("can't evaluate field {name} in type {receiver}")]
    NoField { name: String, receiver: &'static str },
    #[error("unknown function {0}")]
    UnknownFunction(String),
    #[error("the function {0} is not supported")]
    UnsupportedFunction(String),
    #[error("the result is nil")]
    Nil,
    #[error("over the limit of {} {}", .0.most, .0.unit)]
    Limit(Limit),
    /// An operation refused its operands.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    pub(crate) fn expression(expression: &str, cause: Cause) -> Self {
        Self::Expression { expression: expression.trim().to_owned(), cause }
    }

    /// The variable whose absence from the scope is the cause.
    pub fn missing_variable(&self) -> Option<&str> {
        match self {
            Self::UnresolvedTag { name } | Self::Expression { cause: Cause::MissingVariable(name), .. } => Some(name),
            _ => None,
        }
    }

    /// Whether the cause is an output that a skipped node never made. No later pass can resolve it.
    pub fn is_absent_optional(&self) -> bool {
        matches!(self, Self::AbsentOptional { .. } | Self::Expression { cause: Cause::AbsentOptional(_), .. })
    }
}

pub(crate) type Result<T, E = Cause> = std::result::Result<T, E>;

impl Cause {
    pub(crate) fn syntax(message: impl Into<String>, offset: usize) -> Self {
        Self::Syntax { message: message.into(), offset }
    }

    /// Messages quote values, which may be huge, and end up in a node's status.
    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self::Invalid(excerpt(&message.to_string()).into_owned())
    }
}

/// Formats a [`Cause::Invalid`].
macro_rules! invalid {
    ($($format:tt)*) => { $crate::Cause::invalid(format_args!($($format)*)) };
}
pub(crate) use invalid;

/// For where the language swallows a refusal. Running out of budget is never swallowed.
pub(crate) fn unless_invalid<T: Default>(outcome: Result<T>) -> Result<T> {
    if let Err(Cause::Invalid(_)) = outcome { Ok(T::default()) } else { outcome }
}

pub(crate) fn excerpt(text: &str) -> Cow<'_, str> {
    const QUOTED_CHARS: usize = 400;
    match text.char_indices().nth(QUOTED_CHARS) {
        Some((end, _)) => format!("{}...", &text[..end]).into(),
        None => text.into(),
    }
}
