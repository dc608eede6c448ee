//! The outputs of a loop: JSON lists over the items that succeeded, in the items' order.

use std::collections::BTreeMap;

use serde_json::Value as Json;
use serde_json::value::RawValue;
use tiphys_api::workflow::{NodePhase, NodeStatus};
use tiphys_template::{Value, go};

use crate::run::item;

pub(in crate::run) struct Aggregate {
    /// An error says which item's result is not JSON.
    pub(in crate::run) result: Result<Value, String>,
    pub(super) all_parameters: Value,
    pub(super) parameters: BTreeMap<String, Value>,
}

impl Aggregate {
    pub(in crate::run) fn of<'a>(items: impl Iterator<Item = &'a NodeStatus>) -> Self {
        let succeeded = items.filter(|item| item.phase == NodePhase::Succeeded);
        let outputs: Vec<_> = succeeded.filter_map(|item| Some((item, item.outputs.as_deref()?))).collect();

        let results = outputs.iter().filter_map(|(item, outputs)| {
            let parsed = serde_json::from_str::<&RawValue>(outputs.result.as_ref()?);
            Some(parsed.map(|json| item::compact(json.get())).map_err(|error| {
                format!("the results of a loop must be JSON, and that of '{}' is not: {error}", item.display_name)
            }))
        });
        let result = results.collect::<Result<Vec<_>, _>>().map(|results| format!("[{}]", results.join(",")).into());

        let mut by_name: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        let mut by_item = Vec::new();
        for (_, outputs) in outputs.iter().filter(|(_, outputs)| !outputs.parameters.is_empty()) {
            let values =
                outputs.parameters.iter().map(|it| (it.name.as_str(), it.value.as_deref().unwrap_or_default()));
            by_item.push(values.clone().collect::<Json>());
            values.for_each(|(name, value)| by_name.entry(name).or_default().push(value));
        }
        Self {
            result,
            all_parameters: go::to_json(&Json::Array(by_item)).into(),
            parameters: by_name.into_iter().map(|(name, values)| (name.to_owned(), list_of(&values).into())).collect(),
        }
    }
}

/// Values are embedded if every one is a JSON object or list. Otherwise all stay strings.
fn list_of(values: &[&str]) -> String {
    let structured =
        values.iter().map(|text| serde_json::from_str(text).ok().filter(|it: &Json| it.is_object() || it.is_array()));
    let list = structured.collect::<Option<Json>>().unwrap_or_else(|| values.iter().copied().collect());
    go::to_json(&list)
}
