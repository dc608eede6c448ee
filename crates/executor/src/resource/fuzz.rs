use serde_json::{Value, json};
use tiphys_api::workflow::ResourceTemplate;

use super::condition::Conditions;
use super::flags::Options;
use super::jsonpath::Template;

fn object() -> Value {
    json!({"name": "web", "a": {"b": "deep"}, "list": ["x", 2, true], "items": [{"id": 1}, {"id": 2}]})
}

pub fn kubectl_jsonpath(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let output = Template::parse(&text).and_then(|template| template.render(&object()));
    if !text.contains('{') {
        assert_eq!(output.as_deref(), Ok(&*text));
    }
    output.is_ok()
}

/// The first line is a condition, and each other line a flag.
pub fn resource_template(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let (condition, flags) = text.split_once('\n').unwrap_or((&text, ""));
    let mut resource = ResourceTemplate {
        action: "delete".into(),
        flags: flags.lines().map(str::to_owned).collect(),
        success_condition: condition.to_owned(),
        ..ResourceTemplate::default()
    };
    drop(Options::of(&resource));
    let Ok(success) = Conditions::of(&resource) else { return false };
    if !success.is_empty() && success.are_met_by(&object()).is_ok_and(|is_met| is_met) {
        resource.failure_condition = condition.to_owned();
        assert!(Conditions::of(&resource).is_ok_and(|both| both.are_met_by(&object()).is_err()), "failure wins");
    }
    true
}
