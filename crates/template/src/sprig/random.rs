//! Random values. They follow from the evaluator's 64-bit seed, so they suit names and not secrets.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::Value;
use crate::error::{Result, invalid};
use crate::function::{Call, Function, ok};
use crate::limits::VALUE_BYTES;

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("randAlpha", 1, |call| characters(call, fastrand::Rng::alphabetic)),
    Function::new("randAlphaNum", 1, |call| characters(call, fastrand::Rng::alphanumeric)),
    Function::new("randNumeric", 1, |call| characters(call, |random| random.digit(10))),
    Function::new("randAscii", 1, |call| characters(call, |random| random.char(' '..='~'))),
    Function::new("randInt", 2, |call| match call.int(0)?..call.int(1)? {
        range if range.is_empty() => Err(invalid!("the range {range:?} is empty")),
        range => ok(call.context.random().i64(range)),
    }),
    Function::new("randBytes", 1, |call| {
        VALUE_BYTES.check(call.count(0)?)?;
        let mut bytes = vec![0; call.count(0)?];
        call.context.random().fill(&mut bytes);
        ok(BASE64_STANDARD.encode(bytes))
    }),
    Function::new("shuffle", 1, |call| {
        let mut characters: Vec<char> = call.str(0)?.chars().collect();
        call.context.random().shuffle(&mut characters);
        ok(String::from_iter(characters))
    }),
    Function::new("uuidv4", 0, uuid),
];

fn characters(call: &mut Call<'_>, draw: fn(&mut fastrand::Rng) -> char) -> Result<Value> {
    let count = usize::try_from(call.int(0)?).unwrap_or(0);
    call.context.spend(count)?;
    let random = call.context.random();
    ok((0..count).map(|_| draw(random)).collect::<String>())
}

fn uuid(call: &mut Call<'_>) -> Result<Value> {
    let random = call.context.random();
    let digit = |slot| match slot {
        'x' => random.digit(16),
        'y' => ['8', '9', 'a', 'b'][random.usize(..4)],
        fixed => fixed,
    };
    ok("xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx".chars().map(digit).collect::<String>())
}
