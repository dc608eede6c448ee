//! Resource actions: what a user may ask to have done to one of an app's live objects, such as a restart.

mod argo;
mod built_in;
mod scripts;
mod workloads;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_api::cd::ResourceActions;

use self::built_in::BuiltIn;
use crate::lua;
use crate::resource::ResourceKey;
use crate::settings::Settings;
use crate::value::{items, text};

pub type Parameters = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Action {
    pub name: String,
    /// Empty if the name serves.
    pub display_name: String,
    pub icon_class: String,
    pub params: Vec<String>,
    /// It makes no sense at present. As in Argo CD, that is advice: it can still be run.
    pub is_disabled: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// The object itself, as it is to become.
    Become(Value),
    Create(Value),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("a {kind} has no action {name:?}; {}", advice(known))]
    Unknown { kind: String, name: String, known: Vec<String> },
    #[error("{0}")]
    Parameter(String),
    #[error("the script for {script} in argocd-cm failed: {cause}")]
    Script { script: String, cause: lua::Error },
}

fn advice(known: &[String]) -> String {
    if known.is_empty() { "it has none".to_owned() } else { format!("it has {}", known.join(", ")) }
}

/// By name. Scripts for a kind hide the built-in actions, unless they ask to be merged with them.
pub fn list(settings: &Settings, object: &Value, now: Timestamp) -> Result<Vec<Action>, Error> {
    let key = ResourceKey::of(object);
    let custom = customized(settings, &key);
    let built_in = BuiltIn::all_for(&key).iter().filter(|_| custom.is_none_or(|custom| custom.merge_builtin_actions));
    let scripted = custom.map(|custom| scripts::discover(custom, object, now)).transpose()?;
    let offered = built_in.filter_map(|action| action.offer(object)).chain(scripted.into_iter().flatten());
    let by_name: BTreeMap<_, _> = offered.map(|action| (action.name.clone(), action)).collect();
    Ok(by_name.into_values().collect())
}

/// A definition in `argocd-cm` takes the place of the built-in action of its name.
pub fn run(
    settings: &Settings,
    object: &Value,
    name: &str,
    parameters: &Parameters,
    now: Timestamp,
) -> Result<Vec<Change>, Error> {
    let key = ResourceKey::of(object);
    let definitions = customized(settings, &key).map_or(&[][..], |custom| &custom.definitions);
    if let Some(definition) = definitions.iter().find(|definition| definition.name == name) {
        return scripts::run(definition, object, parameters, now);
    }
    let built_in = BuiltIn::all_for(&key);
    let action = built_in.iter().find(|action| action.name == name).ok_or_else(|| {
        let known = built_in.iter().map(|action| action.name).chain(definitions.iter().map(|it| it.name.as_str()));
        Error::Unknown { kind: key.kind.clone(), name: name.to_owned(), known: known.map(str::to_owned).collect() }
    })?;
    Ok(vec![action.run(object, parameters, now)?])
}

fn customized<'a>(settings: &'a Settings, key: &ResourceKey) -> Option<&'a ResourceActions> {
    let name = if key.group.is_empty() { key.kind.clone() } else { format!("{}/{}", key.group, key.kind) };
    settings.overrides.get(&name).map(|custom| &custom.actions).filter(|it| **it != ResourceActions::default())
}

impl Action {
    /// From the form that Argo CD's API and discovery scripts share.
    pub fn from_json(name: &str, fields: &Value) -> Self {
        Self {
            name: fields["name"].as_str().unwrap_or(name).to_owned(),
            display_name: text(&fields["displayName"]).to_owned(),
            icon_class: text(&fields["iconClass"]).to_owned(),
            params: items(&fields["params"]).iter().map(|param| text(&param["name"]).to_owned()).collect(),
            is_disabled: fields["disabled"] == true,
        }
    }

    pub fn to_json(&self) -> Value {
        json!({
            "name": self.name, "displayName": self.display_name, "iconClass": self.icon_class,
            "disabled": self.is_disabled,
            "params": self.params.iter().map(|name| json!({"name": name})).collect::<Value>(),
        })
    }
}
