//! A Secret's values: how they are compared, and how they are kept out of sight.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use regex::Regex;
use serde_json::Value;
use tiphys_api::cd::names::annotation::LAST_APPLIED;
use tiphys_template::go;

use super::spelling;
use crate::managers;
use crate::resource::Resource;
use crate::value::{members, object_at, take};

const MASK: &str = "++++++++";
const LONGER: &str = "++++";
/// Every other field may hold values, if only by a typo.
const PUBLIC_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "type", "immutable"];
/// A shorter value is taken for a part of the message where letters or digits touch it.
const DISTINCTIVE_LENGTH: usize = 6;

/// The server's errors quote a patch, or the object that it led to, in Go's notation or as JSON.
static QUOTED_OBJECT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""(?:\{|map\[)(?:[^"\\]|\\.)*"|\[\]byte\{[^}]*\}|&?\w+\.\w+\{.*\}"#).expect("the pattern is valid")
});

/// Moves `stringData` into `data`, as the server does.
pub(super) fn fold_string_data(secret: &mut Value) {
    let is_foldable = secret["stringData"].is_object() && (secret["data"].is_object() || secret["data"].is_null());
    let Some(Value::Object(texts)) = is_foldable.then(|| take(secret, &["stringData"])).flatten() else { return };
    for (key, value) in texts {
        let value = value.as_str().map_or(value.clone(), |text| STANDARD.encode(text).into());
        object_at(secret, &["data"]).insert(key, value);
    }
}

/// Masks the values of several states of one Secret. Under one key, only equal values get equal masks.
pub(super) fn mask(states: &mut [&mut Value], sensitive_annotations: &BTreeSet<String>) {
    let mut seen = BTreeMap::<[String; 2], Vec<Value>>::new();
    let mut hide = |place: [&str; 2], value: &mut Value| {
        let values = seen.entry(place.map(str::to_owned)).or_default();
        let rank = values.iter().position(|known| known == value).unwrap_or_else(|| {
            values.push(value.clone());
            values.len() - 1
        });
        *value = format!("{MASK}{}", LONGER.repeat(rank)).into();
    };
    for (field, value) in states.iter_mut().filter_map(|state| state.as_object_mut()).flatten() {
        if field == "metadata" {
            let annotations = value.get_mut("annotations").and_then(Value::as_object_mut).into_iter().flatten();
            let sensitive = annotations.filter(|(key, _)| *key == LAST_APPLIED || sensitive_annotations.contains(*key));
            sensitive.for_each(|(key, value)| hide([field, key], value));
        } else if !PUBLIC_FIELDS.contains(&field.as_str()) {
            match value {
                Value::Null => {}
                Value::Object(values) => values.iter_mut().for_each(|(key, value)| hide([field, key], value)),
                _ => hide([field, ""], value),
            }
        }
    }
}

/// Takes the values of those `objects` that are Secrets out of an API server's message about them.
pub fn scrub(message: &str, objects: &[&Resource]) -> String {
    let secrets =
        Vec::from_iter(objects.iter().filter(|object| object.key().is_secret()).map(|secret| secret.to_json()));
    if secrets.is_empty() {
        return message.to_owned();
    }
    let mut values = BTreeSet::new();
    for state in secrets.iter().flat_map(|secret| [secret.clone(), managers::last_applied(secret)]) {
        let private = members(&state).filter(|(field, _)| !PUBLIC_FIELDS.contains(&field.as_str()));
        private.for_each(|(_, value)| add_spellings(value, &mut values));
    }
    let mut values = Vec::from_iter(values.into_iter().filter(|value| !value.trim().is_empty()));
    values.sort_by_key(|value| std::cmp::Reverse(value.len()));
    let message = QUOTED_OBJECT.replace_all(message, MASK).into_owned();
    values.iter().fold(message, |message, value| without(&message, value))
}

fn add_spellings(value: &Value, spellings: &mut BTreeSet<String>) {
    let text = match value {
        Value::Null => return,
        Value::Object(fields) => return fields.values().for_each(|value| add_spellings(value, spellings)),
        Value::Array(items) => return items.iter().for_each(|value| add_spellings(value, spellings)),
        Value::String(text) => text.clone(),
        scalar => scalar.to_string(),
    };
    let decoded = spelling::decode(&text).and_then(|bytes| String::from_utf8(bytes).ok());
    spellings.insert(STANDARD.encode(&text));
    for plain in [Some(text), decoded].into_iter().flatten() {
        let quoted = [Value::from(plain.as_str()).to_string(), go::to_json(&plain.as_str().into())];
        spellings.extend(quoted.map(|quoted| quoted[1..quoted.len() - 1].to_owned()));
        spellings.insert(plain);
    }
}

fn without(message: &str, value: &str) -> String {
    let (mut scrubbed, mut copied) = (String::new(), 0);
    for (start, _) in message.match_indices(value) {
        let (before, after) = (&message[..start], &message[start + value.len()..]);
        let is_inside_a_word = before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric);
        if value.len() >= DISTINCTIVE_LENGTH || !is_inside_a_word {
            scrubbed.extend([&message[copied..start], MASK]);
            copied = start + value.len();
        }
    }
    scrubbed + &message[copied..]
}
