//! The functions of a filter: jaq's, and ours where jaq's would escape the budget or differ from jq's.

use jaq_core::load::{self, parse::Def};
use jaq_core::native::{Filter, Fun, bome, run, unary, v};
use jaq_core::{Error, RunPtr, ValR};
use jaq_json::Val;
use jaq_std::ValT as _;
use serde_json::Value;

use super::Metered;
use super::budget::{ENTRY_BYTES, ITEM_BYTES, own_size, pay};
use super::value::Paid;

/// These gather every match before they make a value of any, so they pay beforehand.
const SEARCHES: [(&str, &str); 3] =
    [("matches", "_matches"), ("split_matches", "_split_matches"), ("split_", "_split")];

const BEFORE_STANDARD: &str = "
    def matches($re; $flags): _pay_for_search($re; $flags) | _matches($re; $flags);
    def split_matches($re; $flags): _pay_for_search($re; $flags) | _split_matches($re; $flags);
    def split_($re; $flags): _pay_for_search($re; $flags) | _split($re; $flags);
";

/// jaq's `range` takes no steps, and its `del` differs from jq's on a missing parent and on several items of a list.
/// The rest jaq has only for its own values.
const AFTER_STANDARD: &str = r#"
    def range($from; $to; $by):
        if $by > 0 then $from | while(. < $to; . + $by) elif $by < 0 then $from | while(. > $to; . + $by) else empty end;
    def range($from; $to): range($from; $to; 1);
    def range($to): range(0; $to; 1);
    def del(f): reduce ([path(f)] | unique | reverse)[] as $path (.;
        if getpath($path[:-1]) | . == null or (isarray and ($path[-1] | isnumber) and $path[-1] >= length)
        then . else delpaths([$path]) end);
    def contains($part): . as $whole |
        if isobject and ($part | isobject) then
            all($part | keys_unsorted[]; . as $key | $whole | has($key) and (.[$key] | contains($part[$key])))
        elif isarray and ($part | isarray) then all($part[]; . as $item | any($whole[]; contains($item)))
        elif isstring and ($part | isstring) then $part == "" or (. / $part | length > 1)
        else . == $part end;
    def indices($part):
        if isstring and ($part | isstring) then explode | .[$part | explode]
        elif $part | isarray then .[$part] else .[[$part]] end;
    def bsearch($item): (map(select(. < $item)) | length) as $at |
        if $at < length and .[$at] == $item then $at else -1 - $at end;
"#;

pub(super) fn definitions() -> impl Iterator<Item = Def<&'static str>> {
    let ours = |source| load::parse(source, |parser| parser.defs()).into_iter().flatten();
    let standard = jaq_core::defs().chain(ours(BEFORE_STANDARD)).chain(jaq_std::defs());
    standard.chain(ours(AFTER_STANDARD)).chain(jaq_json::defs())
}

pub(super) fn functions() -> impl Iterator<Item = Fun<Metered>> {
    let ours: [Filter<RunPtr<Metered>>; 5] = [
        ("length", v(0), |call| bome(length(&call.1))),
        ("has", v(1), |call| unary(call, has)),
        ("tojson", v(0), |call| bome(Ok(call.1.to_string().into()))),
        ("fromjson", v(0), |call| bome(from_json(&call.1))),
        ("_pay_for_search", v(2), |mut call| {
            let (flags, pattern) = (call.0.pop_var(), call.0.pop_var());
            pay_for_search(&call.1, &pattern, &flags);
            bome(Ok(call.1))
        }),
    ];
    // The environment is this program's, and none of the filter's business.
    let standard = jaq_std::funs().filter(|(name, ..)| *name != "env").map(|(name, arguments, body)| {
        (SEARCHES.iter().find(|(search, _)| *search == name).map_or(name, |(_, hidden)| *hidden), arguments, body)
    });
    jaq_core::funs().chain(standard).chain(ours.into_iter().map(run::<Metered>))
}

pub(super) fn converted(json: &Value) -> Val {
    match json {
        Value::Null => Val::Null,
        Value::Bool(flag) => Val::Bool(*flag),
        Value::Number(number) => <Val as jaq_core::ValT>::from_num(&number.to_string()).unwrap_or_default(),
        Value::String(text) => text.clone().into(),
        Value::Array(items) => items.iter().map(converted).collect(),
        Value::Object(entries) => {
            Val::obj(entries.iter().map(|(key, entry)| (key.clone().into(), converted(entry))).collect())
        }
    }
}

fn length(value: &Paid) -> ValR<Paid> {
    match &value.0 {
        Val::Null => Ok(0_usize.into()),
        Val::Bool(_) => Err(Error::str(format_args!("{value} has no length"))),
        Val::Num(_) if *value < Paid::from(0_usize) => -value.clone(),
        Val::Num(_) => Ok(value.clone()),
        Val::BStr(bytes) | Val::TStr(bytes) => {
            pay(bytes.len());
            Ok(String::from_utf8_lossy(bytes).chars().count().into())
        }
        Val::Arr(items) => Ok(items.len().into()),
        Val::Obj(entries) => Ok(entries.len().into()),
    }
}

fn has(value: Paid, key: Paid) -> ValR<Paid> {
    pay(own_size(&key.0));
    match (&value.0, key.as_isize()) {
        (Val::Null, _) => Ok(false.into()),
        (Val::Arr(items), Some(index)) => Ok(usize::try_from(index).is_ok_and(|index| index < items.len()).into()),
        (Val::Obj(entries), _) if key.is_utf8_str() => Ok(entries.contains_key(&key.0).into()),
        _ => Err(Error::index(value, key)),
    }
}

/// By serde, which limits the nesting.
fn from_json(text: &Paid) -> ValR<Paid> {
    let text = text.try_as_utf8_bytes()?;
    let count = |marks: &[u8]| text.iter().filter(|byte| marks.contains(byte)).count();
    // Both forms are in memory at once, and the least map of serde has room for eleven entries.
    pay(count(b"[,:") * 2 * ENTRY_BYTES + count(b"{") * 8 * ENTRY_BYTES);
    let json = serde_json::from_slice(text).map_err(|error| Error::<Paid>::str(format_args!("not JSON: {error}")))?;
    Ok(Paid(converted(&json)))
}

/// For a match of every group at every place, if the search is global.
fn pay_for_search(text: &Paid, pattern: &Paid, flags: &Paid) {
    let [text, pattern, flags] = [text, pattern, flags].map(|value| value.0.as_bytes().unwrap_or_default());
    let groups = 1 + pattern.iter().filter(|byte| **byte == b'(').count();
    let matches = if flags.contains(&b'g') { text.len() + 1 } else { 1 };
    pay(pattern.len().saturating_mul(ITEM_BYTES + text.len() / ITEM_BYTES));
    pay(matches.saturating_mul(groups).saturating_mul(2 * ENTRY_BYTES));
}
