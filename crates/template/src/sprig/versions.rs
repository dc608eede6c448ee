//! Semantic versions, and constraints on them such as `>=1.2 <2 || ^3.1`.

use crate::Value;
use crate::constraint::Constraint;
use crate::error::{Result, invalid};
use crate::function::{Call, Function, ok};
use crate::go::quote;
use crate::version::Version;

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("semver", 1, |call| ok(Version::parse(call.str(0)?)?)),
    Function::new("semverCompare", 2, satisfies),
];

fn satisfies(call: &mut Call<'_>) -> Result<Value> {
    let text = call.str(0)?;
    let constraint = Constraint::parse(text).ok_or_else(|| invalid!("improper constraint {}", quote(text)))?;
    ok(constraint.admits(&Version::parse(call.str(1)?)?))
}
