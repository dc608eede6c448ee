//! Hashes of passwords. A salt need only be unique, so the evaluator's seed will do for it.

use bcrypt::Version;

use crate::error::Result;
use crate::function::{Call, Function, ok};

/// Go's default.
const COST: u32 = 10;
const MAX_PASSWORD_BYTES: usize = 72;
/// One hash takes about as long as this many steps.
const STEPS_PER_HASH: usize = 1_000_000;

// As in Sprig, the result of bad input is the error message.
pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("bcrypt", 1, |call| ok(hash(call, 0)?)),
    Function::new("htpasswd", 2, |call| match (call.str(0)?, hash(call, 1)?) {
        (user, _) if user.contains(':') => ok(format!("invalid username: {user}")),
        (user, hash) => ok(format!("{user}:{hash}")),
    }),
];

fn hash(call: &mut Call<'_>, index: usize) -> Result<String> {
    let password = call.str(index)?;
    if password.len() > MAX_PASSWORD_BYTES {
        return Ok("failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes".to_owned());
    }
    call.context.spend(STEPS_PER_HASH)?;
    let salt = call.context.random().u128(..).to_le_bytes();
    let parts = bcrypt::hash_with_salt(password, COST, salt).map_err(crate::Cause::invalid)?;
    Ok(parts.format_for_version(Version::TwoA))
}
