//! What runs inside a step's pod. The pods' service account has only `create` and `patch` on task results.

mod actions;
mod containers;
mod metadata;
mod progress;
mod resources;

use serde_json::Value;

use crate::support::node;

/// The value of a step's output parameter.
#[track_caller]
fn output<'a>(workflow: &'a Value, step: &str, name: &str) -> &'a str {
    let node = node(workflow, step);
    let mut parameters = node["outputs"]["parameters"].as_array().into_iter().flatten();
    let value = parameters.find(|parameter| parameter["name"] == name).and_then(|found| found["value"].as_str());
    value.unwrap_or_else(|| panic!("no output {name} in {node:#}"))
}

#[track_caller]
fn assert_ended(workflow: &Value, step: &str, phase: &str, message: &str) {
    let node = node(workflow, step);
    assert!(node["phase"] == phase && node["message"].as_str().unwrap_or_default().contains(message), "{node:#}");
}

/// A spec that runs each of these templates, a YAML list, side by side, whatever becomes of the others.
fn side_by_side(settings: &str, templates: &str) -> Value {
    let parse = |text| tiphys_api::manifest::parse_value(text).expect("YAML");
    let (mut spec, mut templates) = (parse(settings), parse(templates));
    let list = templates.as_array_mut().expect("a list of templates");
    let steps = Vec::from_iter(list.iter().map(|it| serde_json::json!({"name": it["name"], "template": it["name"]})));
    list.push(serde_json::json!({"name": "all", "steps": [steps]}));
    spec["entrypoint"] = "all".into();
    spec["templates"] = templates;
    spec
}
