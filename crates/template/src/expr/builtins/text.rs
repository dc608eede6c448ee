//! Strings. Positions count bytes, as in Go.

use crate::Value;
use crate::error::{Result, invalid};
use crate::function::{Call, Function, ok};
use crate::go::strings::{self, Separator};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::optional("trim", 1, 2, trim),
    Function::optional("trimPrefix", 1, 2, |call| {
        ok(call.str(0)?.strip_prefix(call.str_or(1, " ")?).unwrap_or(call.str(0)?))
    }),
    Function::optional("trimSuffix", 1, 2, |call| {
        ok(call.str(0)?.strip_suffix(call.str_or(1, " ")?).unwrap_or(call.str(0)?))
    }),
    Function::new("upper", 1, |call| ok(strings::upper(call.str(0)?))),
    Function::new("lower", 1, |call| ok(strings::lower(call.str(0)?))),
    Function::optional("split", 2, 3, |call| split(call, Separator::Dropped)),
    Function::optional("splitAfter", 2, 3, |call| split(call, Separator::Kept)),
    Function::optional("replace", 3, 4, |call| {
        ok(strings::replace(call.str(0)?, call.str(1)?, call.str(2)?, call.int_or(3, -1)?)?)
    }),
    Function::new("repeat", 2, |call| ok(strings::repeat(call.str(0)?, call.count(1)?)?)),
    Function::optional("join", 1, 2, join),
    Function::new("indexOf", 2, |call| ok(call.str(0)?.find(call.str(1)?).map_or(-1, |index| index as i64))),
    Function::new("lastIndexOf", 2, |call| ok(call.str(0)?.rfind(call.str(1)?).map_or(-1, |index| index as i64))),
    Function::new("hasPrefix", 2, |call| ok(call.str(0)?.starts_with(call.str(1)?))),
    Function::new("hasSuffix", 2, |call| ok(call.str(0)?.ends_with(call.str(1)?))),
];

fn trim(call: &mut Call<'_>) -> Result<Value> {
    ok(if call.has(1) { strings::trim(call.str(0)?, call.str(1)?) } else { call.str(0)?.trim() })
}

fn split(call: &Call<'_>, treatment: Separator) -> Result<Value> {
    ok(strings::split(call.str(0)?, call.str(1)?, call.int_or(2, -1)?, treatment)?)
}

fn join(call: &mut Call<'_>) -> Result<Value> {
    let parts =
        call.list(0)?.iter().map(|item| item.as_str().ok_or_else(|| invalid!("cannot join {}", item.type_name())));
    ok(strings::join(&parts.collect::<Result<Vec<_>>>()?, call.str_or(1, "")?)?)
}
