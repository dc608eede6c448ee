//! The functions that an expression can call by name.

mod collections;
mod conversions;
mod numbers;
mod text;
mod times;

use crate::error::Result;
use crate::function::Function;
use crate::{Cause, sprig};

static TABLES: [&[Function]; 5] =
    [collections::FUNCTIONS, conversions::FUNCTIONS, numbers::FUNCTIONS, text::FUNCTIONS, times::FUNCTIONS];

pub(super) fn find(name: &str) -> Result<&'static Function> {
    let found = match name.strip_prefix("sprig.") {
        Some(short) if sprig::is_unsupported(short) => return Err(Cause::UnsupportedFunction(name.to_owned())),
        Some(short) => sprig::find(short),
        None => Function::find(&TABLES, name),
    };
    found.ok_or_else(|| Cause::UnknownFunction(name.to_owned()))
}

/// Whether expr's type checker knows the type of the result, whatever the arguments are.
pub(super) fn has_fixed_type(function: &'static Function) -> bool {
    const UNTYPED: [&str; 13] = [
        "abs", "asFloat", "asInt", "first", "fromJSON", "get", "jsonpath", "last", "max", "mean", "median", "min",
        "take",
    ];
    // Sprig has functions of the same names, and expr knows nothing of those.
    !UNTYPED.contains(&function.name) && find(function.name).is_ok_and(|builtin| std::ptr::eq(builtin, function))
}
