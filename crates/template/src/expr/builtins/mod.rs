//! The functions that an expression can call by name.

mod collections;
mod conversions;
mod numbers;
mod text;
mod times;

use crate::function::Function;

static TABLES: [&[Function]; 5] =
    [collections::FUNCTIONS, conversions::FUNCTIONS, numbers::FUNCTIONS, text::FUNCTIONS, times::FUNCTIONS];

pub(super) fn find(name: &str) -> Option<&'static Function> {
    Function::find(&TABLES, name)
}

/// Whether expr's type checker knows the type of the result, whatever the arguments are.
pub(super) fn has_fixed_type(function: &'static Function) -> bool {
    const UNTYPED: [&str; 13] = [
        "abs", "asFloat", "asInt", "first", "fromJSON", "get", "jsonpath", "last", "max", "mean", "median", "min",
        "take",
    ];
    // Sprig has functions of the same names, and expr knows nothing of those.
    !UNTYPED.contains(&function.name) && find(function.name).is_some_and(|builtin| std::ptr::eq(builtin, function))
}
