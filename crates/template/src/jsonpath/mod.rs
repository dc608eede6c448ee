//! JSONPath as Argo's `jsonpath()` has it (github.com/evilmonkeyinc/jsonpath), which is not RFC 9535.
//!
//! A path that names one value gives that value, and fails if it is absent. A wildcard, filter, slice or union gives a
//! list, and leaves out the items for which the rest of the path fails or is null. Lists of lists are not flattened.

mod parser;
mod script;
mod select;

use crate::context::Context;
use crate::{Cause, Value};
use script::Script;

/// The part of `document` that `path` selects.
pub fn query(path: &str, document: &Value) -> Result<Value, Cause> {
    query_within(path, document, &mut Context::default())
}

/// Like [`query`], on the budget of an evaluation that is under way.
pub(crate) fn query_within(path: &str, document: &Value, context: &mut Context) -> Result<Value, Cause> {
    let segments = parser::parse(path).map_err(|cause| match cause {
        Cause::Syntax { .. } => Cause::invalid(format_args!("invalid JSONPath '{path}': {cause}")),
        other => other,
    })?;
    select::Query::new(document, context).follow(&segments, document)
}

enum Segment {
    /// `$`
    Root,
    /// `.name`, `['name']`, `[0]` or `[(script)]`
    One(Script),
    /// `.length`
    Length,
    /// `..`
    Descendants,
    /// `*`
    Wildcard,
    /// `[?(script)]`
    Filter(Script),
    /// `[a,b]`
    Union(Vec<Script>),
    /// `[from:to:step]`
    Slice(Box<[Option<Script>; 3]>),
}
