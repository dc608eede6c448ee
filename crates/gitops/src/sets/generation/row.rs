//! The values that a generator gives for one Application.

use std::collections::BTreeMap;

use tiphys_template::Value;

/// What an entry of a map weighs apart from its text.
const ENTRY_BYTES: usize = 48;

/// Nested for Go templates. For plain placeholders they are flat, with dotted keys.
pub(super) type Parameters = BTreeMap<String, Value>;

#[derive(Clone)]
pub(super) struct Row {
    /// Where the values come from, for messages: `file apps/web.yaml`.
    pub(super) origin: String,
    pub(super) parameters: Parameters,
}

impl Row {
    pub(super) fn new<K: Into<String>, V: Into<Value>>(
        origin: String,
        parameters: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        Self { origin, parameters: parameters.into_iter().map(|(key, value)| (key.into(), value.into())).collect() }
    }

    pub(super) fn set(&mut self, key: impl Into<String>, value: impl Into<Value>) {
        self.parameters.insert(key.into(), value.into());
    }
}

/// Every scalar as text, under the keys and indices that lead to it, joined by dots.
pub(super) fn flatten(parameters: &Parameters) -> BTreeMap<String, String> {
    fn add(key: String, value: &Value, flat: &mut BTreeMap<String, String>) {
        match value {
            Value::Map(entries) => entries.iter().for_each(|(name, entry)| add(format!("{key}.{name}"), entry, flat)),
            Value::List(items) => {
                items.iter().enumerate().for_each(|(at, item)| add(format!("{key}.{at}"), item, flat))
            }
            scalar => drop(flat.insert(key, scalar.to_go_string())),
        }
    }
    let mut flat = BTreeMap::new();
    parameters.iter().for_each(|(key, value)| add(key.clone(), value, &mut flat));
    flat
}

/// About the bytes that [`flatten`] would make. Every scalar repeats the keys above it, which can square the size.
pub(super) fn flat_bytes(parameters: &Parameters) -> usize {
    fn bytes(key: usize, value: &Value) -> usize {
        match value {
            Value::Map(entries) => entries.iter().map(|(name, entry)| bytes(key + name.len() + 1, entry)).sum(),
            Value::List(items) => items.iter().map(|item| bytes(key + 2, item)).sum(),
            scalar => ENTRY_BYTES + key + scalar.as_str().map_or(0, str::len),
        }
    }
    parameters.iter().map(|(key, value)| bytes(key.len(), value)).sum()
}

/// Maps merge. Anything else in `winner` replaces what was there, even if it is empty.
pub(super) fn overlay(base: &mut Parameters, winner: &Parameters) {
    for (key, value) in winner {
        let merged = match (base.get(key), value) {
            (Some(Value::Map(earlier)), Value::Map(later)) => {
                let mut entries = Parameters::clone(earlier);
                overlay(&mut entries, later);
                Value::Map(earlier.with_entries(entries))
            }
            _ => value.clone(),
        };
        base.insert(key.clone(), merged);
    }
}

/// About the bytes that [`overlay`] makes of a copy of `base`. What only one side has is shared with it.
pub(super) fn overlay_bytes(base: &Parameters, winner: &Parameters) -> usize {
    let merged =
        winner.iter().filter_map(|(key, later)| Some(overlay_bytes(base.get(key)?.as_map()?, later.as_map()?)));
    base.keys().chain(winner.keys()).map(|key| ENTRY_BYTES + key.len()).chain(merged).sum()
}
