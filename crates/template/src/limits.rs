//! The budgets that keep every evaluation small and quick, whatever its input.

use crate::Cause;

/// An upper bound, with the words that name it in an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub most: usize,
    pub unit: &'static str,
}

/// The length of an expression, a `when` text or a JSONPath.
pub const SOURCE_BYTES: Limit = Limit { most: 4 << 20, unit: "bytes of source text" };
/// Brackets, calls and operators inside one another. Chains such as `a || b || c` do not nest.
pub const SYNTAX_DEPTH: Limit = Limit { most: 128, unit: "levels of nesting" };
/// The `let` names in force at one point.
pub const LOCALS: Limit = Limit { most: 1_000, unit: "names declared with let" };
/// The work of one evaluation. A step is one operation, or [`BYTES_PER_STEP`] of data read or made.
pub const STEPS: Limit = Limit { most: 20_000_000, unit: "evaluation steps" };
/// The work of all the Go templates that one ApplicationSet renders.
pub const GENERATION_STEPS: Limit = Limit { most: 100_000_000, unit: "evaluation steps for one ApplicationSet" };
/// The actions, brackets and named templates that a Go template is inside at one time.
pub const TEMPLATE_DEPTH: Limit = Limit { most: 200, unit: "levels of template calls" };
/// The size of a value with all that it contains, and what substitution may add to one string or document.
pub const VALUE_BYTES: Limit = Limit { most: 64 << 20, unit: "bytes in one value" };
/// Lists and maps inside one another.
pub const VALUE_DEPTH: Limit = Limit { most: 200, unit: "levels of nesting in one value" };
/// The segments, scripts and levels of the document that a JSONPath is inside at one time.
pub const JSONPATH_DEPTH: Limit = Limit { most: 300, unit: "levels of a JSONPath query" };
/// The length of `a..b`, `sprig.until` and their like.
pub const RANGE_ITEMS: Limit = Limit { most: 1_000_000, unit: "items in a range" };
/// The length of a regular expression.
pub const REGEX_BYTES: Limit = Limit { most: 64 << 10, unit: "bytes in a regular expression" };
/// The size of a regular expression once its repetitions are written out.
pub const COMPILED_REGEX_BYTES: Limit = Limit { most: 4 << 20, unit: "bytes in a compiled regular expression" };

/// Also what one item of a list or map counts for, apart from its text.
pub const BYTES_PER_STEP: usize = 24;

impl Limit {
    pub(crate) fn check(self, amount: usize) -> Result<(), Cause> {
        if amount > self.most { Err(Cause::Limit(self)) } else { Ok(()) }
    }
}
