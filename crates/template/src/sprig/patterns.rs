//! Regular expressions. The pattern comes first, then the string.

use regex::Captures;

use crate::Value;
use crate::error::{Result, unless_invalid};
use crate::function::{Call, Function, ok};
use crate::go::strings::at_most;
use crate::limits::{BYTES_PER_STEP, VALUE_BYTES};

/// Taking no more matches than this is enough to pass the size limit, which then refuses the result.
const ENOUGH_MATCHES: usize = VALUE_BYTES.most / BYTES_PER_STEP + 1;

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("regexMatch", 2, |call| {
        let (pattern, text) = (call.str(0)?, call.str(1)?);
        ok(unless_invalid(call.context.regex(pattern, text).map(|regex| regex.is_match(text)))?)
    }),
    Function::new("mustRegexMatch", 2, |call| ok(call.regex()?.is_match(call.str(1)?))),
    Function::new("regexFind", 2, |call| ok(call.regex()?.find(call.str(1)?).map_or("", |found| found.as_str()))),
    Function::new("regexFindAll", 3, |call| {
        let most = at_most(call.int(2)?).min(ENOUGH_MATCHES);
        Ok(Value::list(call.regex()?.find_iter(call.str(1)?).take(most).map(|found| found.as_str())))
    }),
    Function::new("regexReplaceAll", 3, |call| {
        replace(call, |captures, template, output| captures.expand(template, output))
    }),
    Function::new("regexReplaceAllLiteral", 3, |call| replace(call, |_, literal, output| output.push_str(literal))),
    Function::new("regexSplit", 3, split),
    Function::new("regexQuoteMeta", 1, |call| {
        let escaped = |character| r"\.+*?()|[]{}^$".contains(character).then_some('\\').into_iter().chain([character]);
        ok(call.str(0)?.chars().flat_map(escaped).collect::<String>())
    }),
];

fn replace(call: &mut Call<'_>, write: fn(&Captures<'_>, &str, &mut String)) -> Result<Value> {
    let (regex, text, replacement) = (call.regex()?, call.str(1)?, call.str(2)?);
    let references = replacement.matches('$').count();
    let (mut output, mut copied) = (String::new(), 0);
    for captures in regex.captures_iter(text) {
        let found = captures.get_match();
        call.context.spend(1 + replacement.len() / BYTES_PER_STEP)?;
        VALUE_BYTES.check(output.len().saturating_add(references.saturating_mul(found.len())))?;
        output.push_str(&text[copied..found.start()]);
        write(&captures, replacement, &mut output);
        copied = found.end();
    }
    ok(output + &text[copied..])
}

/// An empty match at either end makes no empty part.
fn split(call: &mut Call<'_>) -> Result<Value> {
    let (regex, text, most) = (call.regex()?, call.str(1)?, at_most(call.int(2)?).min(ENOUGH_MATCHES));
    if most == 0 || (text.is_empty() && call.str(0)?.is_empty()) {
        return ok(Vec::new());
    }
    let (mut parts, mut start) = (Vec::new(), 0);
    for found in regex.find_iter(text).filter(|found| found.end() != 0 && found.start() != text.len()).take(most - 1) {
        parts.push(&text[start..found.start()]);
        start = found.end();
    }
    parts.push(&text[start..]);
    Ok(Value::list(parts))
}
