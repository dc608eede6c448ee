//! The actions that `argocd-cm` defines in Lua, and what their answers mean.

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_api::cd::{ResourceActionDefinition, ResourceActions};

use super::{Action, Change, Error, Parameters};
use crate::lua::{self, Libraries, Script};
use crate::resource::{Resource, ResourceKey};
use crate::value::text;

const MAX_CHANGES: usize = 100;

pub(super) fn discover(custom: &ResourceActions, object: &Value, now: Timestamp) -> Result<Vec<Action>, Error> {
    if custom.discovery_lua.trim().is_empty() {
        return Ok(Vec::new());
    }
    let actions = evaluate(&custom.discovery_lua, object, &Parameters::new(), now).and_then(|answer| match answer {
        Value::Object(actions) => Ok(actions.iter().map(|(name, fields)| Action::from_json(name, fields)).collect()),
        _ => Err(unfit("it must return a table of actions by their names")),
    });
    actions.map_err(|cause| Error::Script { script: "discovery".to_owned(), cause })
}

pub(super) fn run(
    definition: &ResourceActionDefinition,
    object: &Value,
    parameters: &Parameters,
    now: Timestamp,
) -> Result<Vec<Change>, Error> {
    let changes = evaluate(&definition.action_lua, object, parameters, now).and_then(|answer| match answer {
        Value::Object(fields) if fields.is_empty() => Ok(Vec::new()),
        Value::Object(_) => Ok(vec![change("patch", answer, object)?]),
        Value::Array(steps) if steps.len() > MAX_CHANGES => {
            Err(unfit(format!("it returned more than the limit of {MAX_CHANGES} operations")))
        }
        Value::Array(steps) => {
            steps.iter().map(|step| change(text(&step["operation"]), step["resource"].clone(), object)).collect()
        }
        _ => Err(unfit("it must return the object, or a list of operations")),
    });
    changes.map_err(|cause| Error::Script { script: format!("the action {}", definition.name), cause })
}

/// The open libraries are confined too, so a script may always have them.
fn evaluate(source: &str, object: &Value, parameters: &Parameters, now: Timestamp) -> Result<Value, lua::Error> {
    Script::compile(source, Libraries::Open)?.run(&[("obj", object), ("actionParams", &json!(parameters))], now)
}

fn change(operation: &str, mut returned: Value, object: &Value) -> Result<Change, lua::Error> {
    let key = Resource::new(&returned).map_err(unfit)?.key().clone();
    match operation {
        "create" => Ok(Change::Create(returned)),
        "patch" if key == ResourceKey::of(object) => {
            restore(&mut returned, object);
            Ok(Change::Become(returned))
        }
        "patch" => Err(unfit(format!("it may patch only the object that it was given, not {key}"))),
        other => Err(unfit(format!("an operation must be \"create\" or \"patch\", not {other:?}"))),
    }
}

/// Puts back what Lua cannot tell apart: an empty list from an empty map, and one large integer from the next.
fn restore(returned: &mut Value, original: &Value) {
    match (&mut *returned, original) {
        (Value::Object(fields), Value::Array(_)) if fields.is_empty() => *returned = json!([]),
        (Value::Object(fields), _) => fields.iter_mut().for_each(|(name, field)| restore(field, &original[name])),
        (Value::Array(items), _) => items.iter_mut().enumerate().for_each(|(at, item)| restore(item, &original[at])),
        (Value::Number(new), Value::Number(old)) if new.as_f64() == old.as_f64() => new.clone_from(old),
        _ => {}
    }
}

fn unfit(complaint: impl ToString) -> lua::Error {
    lua::Error::Raised(complaint.to_string())
}
