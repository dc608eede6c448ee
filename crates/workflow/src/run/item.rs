//! The items of a loop: how each is named, and what `{{item}}` stands for.
//!
//! An item stays JSON text, since Argo keeps the spelling of numbers and the order of nested keys.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::value::RawValue;
use tiphys_api::k8s::IntOrString;
use tiphys_api::workflow::Sequence;
use tiphys_template::{Value, Variables, go};

const MAX_ITEMS: usize = 1_000_000;

/// Compact JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Item(Arc<str>);

impl Item {
    pub(super) fn parse_list(text: &str) -> Result<Vec<Self>, String> {
        let items: Option<Vec<&RawValue>> = serde_json::from_str(text).map_err(|error| {
            format!("withParam value could not be parsed as a JSON list: {}: {error}", excerpt(text.trim()))
        })?;
        let items = items.unwrap_or_default();
        check_count(items.len())?;
        Ok(items.into_iter().map(|item| Self(compact(item.get()).into())).collect())
    }

    pub(super) fn sequence(sequence: &Sequence) -> Result<Vec<Self>, String> {
        let start = whole_number("start", sequence.start.as_ref())?.unwrap_or(0);
        let end = match (whole_number("end", sequence.end.as_ref())?, whole_number("count", sequence.count.as_ref())?) {
            (Some(end), _) => end,
            (None, Some(0)) => return Ok(Vec::new()),
            (None, Some(count)) => start.saturating_add(count).saturating_sub(1),
            (None, None) => return Err("neither end nor count was specified in withSequence".to_owned()),
        };
        let count = usize::try_from(start.abs_diff(end)).unwrap_or(usize::MAX).saturating_add(1);
        check_count(count)?;
        let numbers =
            std::iter::successors(Some(start), |number| number.checked_add(if start <= end { 1 } else { -1 }));
        let text = |number: i64| match sequence.format.as_str() {
            "" => number.to_string(),
            format => go::sprintf(format, &[Value::from(number)]),
        };
        Ok(numbers.take(count).map(|number| Self(compact(&go::to_json(&text(number).into())).into())).collect())
    }

    pub(super) fn list_to_json(items: &[Self]) -> String {
        format!("[{}]", items.iter().map(|item| &*item.0).collect::<Vec<_>>().join(","))
    }

    /// What follows the index in the node's name.
    pub(super) fn label(&self) -> String {
        let label = if let Some(fields) = self.fields() {
            let mut pairs: Vec<_> = fields.iter().map(|(key, value)| format!("{key}:{}", plain(value.get()))).collect();
            pairs.sort();
            pairs.join(",")
        } else if let Some(elements) = self.elements() {
            format!("[{}]", elements.iter().map(|element| plain(element.get())).collect::<Vec<_>>().join(" "))
        } else {
            plain(&self.0)
        };
        label.replace(['(', ')'], "")
    }

    pub(super) fn add_variables(&self, variables: &mut Variables) {
        let whole = if let Some(fields) = self.fields() {
            let mut members = Vec::with_capacity(fields.len());
            for (key, value) in fields {
                variables.set(format!("item.{key}"), plain(value.get()));
                members.push(format!("{}:{}", go::to_json(&key.into()), value.get()));
            }
            format!("{{{}}}", members.join(","))
        } else {
            serde_json::from_str(&self.0).unwrap_or_else(|_| self.0.to_string())
        };
        variables.set("item", whole);
    }

    fn fields(&self) -> Option<BTreeMap<String, &RawValue>> {
        self.0.starts_with('{').then(|| serde_json::from_str(&self.0).ok()).flatten()
    }

    /// Argo names `null` as it does an empty list.
    fn elements(&self) -> Option<Vec<&RawValue>> {
        let list = self.0.starts_with(['[', 'n']).then(|| serde_json::from_str::<Option<_>>(&self.0).ok());
        list.flatten().map(Option::unwrap_or_default)
    }
}

fn check_count(count: usize) -> Result<(), String> {
    if count > MAX_ITEMS { Err(format!("the loop is over the limit of {MAX_ITEMS} items")) } else { Ok(()) }
}

fn whole_number(field: &str, value: Option<&IntOrString>) -> Result<Option<i64>, String> {
    value
        .map(|value| super::spec::whole_number(value).map_err(|why| format!("withSequence.{field}: {why}")))
        .transpose()
}

fn excerpt(text: &str) -> String {
    const LENGTH: usize = 200;
    text.char_indices().nth(LENGTH).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// Valid JSON as Go re-encodes it: without white space, and with HTML characters escaped.
pub(super) fn compact(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    let (mut in_string, mut escaped) = (false, false);
    for c in json.chars() {
        match c {
            ' ' | '\t' | '\n' | '\r' if !in_string => {}
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => out.push_str(&format!("\\u{:04x}", u32::from(c))),
            _ => out.push(c),
        }
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
    }
    out
}

/// A field as Argo prints it: a string loses its quotes but keeps its JSON escapes, except the HTML ones.
fn plain(json: &str) -> String {
    let unquoted = json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(json);
    if !unquoted.contains("\\u00") {
        return unquoted.to_owned();
    }
    unquoted.replace("\\u003c", "<").replace("\\u003e", ">").replace("\\u0026", "&")
}

#[cfg(test)]
mod tests {
    use tiphys_template::Scope;

    use super::*;

    fn labels(items: &[Item]) -> Vec<String> {
        items.iter().map(Item::label).collect()
    }

    #[test]
    fn labels_keep_spelling_and_lose_parentheses() {
        let items = Item::parse_list(r#"[1.50, "f(x) y", {"b": {"z": 1, "a": 2}, "a": "<"}, [1, "two"], null]"#);
        assert_eq!(labels(&items.unwrap()), ["1.50", "fx y", r#"a:<,b:{"z":1,"a":2}"#, "[1 two]", "[]"]);
    }

    #[test]
    fn a_string_item_is_unescaped_and_a_map_sorts_only_its_top_level() {
        let items = Item::parse_list(r#"["a\n\"b\" \\", {"b": {"z": 1, "a": 2}, "a": "x y"}]"#).unwrap();
        let text = |item: &Item, name| {
            let mut variables = Variables::new();
            item.add_variables(&mut variables);
            variables.get(name).unwrap().to_text()
        };
        assert_eq!(text(&items[0], "item"), "a\n\"b\" \\");
        assert_eq!(text(&items[1], "item"), r#"{"a":"x y","b":{"z":1,"a":2}}"#);
        assert_eq!(text(&items[1], "item.a"), "x y");
    }

    #[test]
    fn a_sequence_counts_down_too_and_is_bounded() {
        let number = |n| Some(IntOrString::Int(n));
        let down = Sequence { start: number(3), end: number(1), format: "n%02d".into(), count: None };
        assert_eq!(labels(&Item::sequence(&down).unwrap()), ["n03", "n02", "n01"]);
        let huge = Sequence { count: Some(IntOrString::String(i64::MAX.to_string())), ..Sequence::default() };
        assert!(Item::sequence(&huge).unwrap_err().contains("limit of 1000000 items"));
    }
}
