//! The keys of the ConfigMaps, and the sync and compare options.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tiphys_api::cd::names::annotation::COMPARE_OPTIONS;
use tiphys_api::cd::{Application, SyncOptions};
use tiphys_api::json::Json;
use tiphys_cluster::workflows::{Config, ConfigError};
use tiphys_gitops::resource::Resource;
use tiphys_gitops::settings::{Parsed, Settings};
use tiphys_gitops::{marks, project};

use super::{assert_none, controller_config, source, table, words};

type Data = BTreeMap<String, String>;

/// Whether the file that `keys.yaml` names for this key holds the text that reads it.
fn has_reader(table: &Value, key: &str) -> bool {
    let mut files = table["readers"].as_object().unwrap().iter();
    files.any(|(file, keys)| keys[key].as_str().is_some_and(|text| source::code(file).contains(text)))
}

/// The way to each value that is no object.
fn leaves(value: &Value) -> Vec<Vec<&str>> {
    let Some(fields) = value.as_object() else { return vec![Vec::new()] };
    let mut paths = Vec::new();
    for (key, value) in fields {
        paths.extend(leaves(value).into_iter().map(|below| [vec![key.as_str()], below].concat()));
    }
    paths
}

fn without(sample: &Value, path: &[&str]) -> Value {
    let (mut rest, (key, above)) = (sample.clone(), path.split_last().unwrap());
    above.iter().fold(&mut rest, |value, key| &mut value[*key]).as_object_mut().unwrap().remove(*key);
    rest
}

/// Whether the message names this key, or one that holds it.
fn names(message: &str, path: &[&str]) -> bool {
    (1..=path.len()).any(|depth| message.split([' ', ',', ':']).any(|word| word == path[..depth].join(".")))
}

/// The keys of these configs that are neither acted on nor reported.
fn ignored_by_the_controller(samples: &Value, parse: impl Fn(&Value) -> Result<Config, ConfigError>) -> Vec<String> {
    let table = table("keys.yaml");
    let effect = |sample: &Value| {
        let mut config: Config = parse(sample).ok()?;
        config.warnings.clear();
        Some(config)
    };
    let mut ignored = Vec::new();
    for sample in samples.as_array().unwrap() {
        let said = parse(sample).map_or_else(|error| vec![error.to_string()], |config| config.warnings);
        let whole = effect(sample);
        for path in leaves(sample) {
            let is_reported = said.iter().any(|message| names(message, &path));
            let has_effect = whole.is_some() && effect(&without(sample, &path)) != whole;
            if !(is_reported || has_effect || has_reader(&table, &path.join("."))) {
                ignored.push(format!("{}, with {said:?}", path.join(".")));
            }
        }
    }
    ignored
}

#[test]
fn every_key_of_the_workflow_controller_is_acted_on_or_reported() {
    assert_none(&ignored_by_the_controller(&table("keys.yaml")["workflow-controller-configmap"], controller_config));
}

#[test]
fn a_key_that_is_dropped_in_silence_fails_the_walk() {
    let samples = json!([{"metricsConfig": {"port": 7777, "temporality": "Delta"}}]);
    let silent = |sample: &Value| {
        let mut config = controller_config(sample)?;
        config.warnings.clear();
        Ok(config)
    };
    assert_eq!(ignored_by_the_controller(&samples, silent), ["metricsConfig.temporality, with []"]);

    let forgetful = |data: &Data| {
        let mut data = data.clone();
        data.remove("timeout.reconciliation");
        Settings::parse(&data, &Data::new()).unwrap()
    };
    assert_eq!(ignored_settings("argocd-cm", forgetful), ["timeout.reconciliation"]);
}

fn ignored_settings(config_map: &str, parse: impl Fn(&Data) -> Parsed) -> Vec<String> {
    let table = table("keys.yaml");
    let mut data: Data = serde_json::from_value(table[config_map]["samples"].clone()).unwrap();
    data.extend(words(&table[config_map]["others"]).map(|key| (key.to_owned(), "true".to_owned())));
    let whole = parse(&data);
    let is_ignored = |key: &&String| {
        let start = format!("{config_map}: {key}: ");
        let mut said = whole.warnings.iter().map(ToString::to_string);
        let is_reported = said.any(|it| it.strip_prefix(&start).is_some_and(|why| why.starts_with("has no effect")));
        let mut rest = data.clone();
        rest.remove(*key);
        !(is_reported || parse(&rest).settings != whole.settings || has_reader(&table, key))
    };
    data.keys().filter(is_ignored).cloned().collect()
}

#[test]
fn every_key_of_argocd_cm_is_acted_on_or_reported() {
    assert_none(&ignored_settings("argocd-cm", |data| Settings::parse(data, &Data::new()).unwrap()));
}

#[test]
fn every_key_of_argocd_cmd_params_cm_is_acted_on_or_reported() {
    assert_none(&ignored_settings("argocd-cmd-params-cm", |data| Settings::parse(&Data::new(), data).unwrap()));
}

#[test]
fn every_sync_option_is_parsed_and_read() {
    let (table, code) = (table("keys.yaml"), source::code("gitops/src"));
    let is_ignored = |option: &&str| {
        let field = source::snake_case(option.split('=').next().unwrap());
        SyncOptions::parse([option]) == SyncOptions::default() || !source::accesses(&code, &field)
    };
    assert_none(&words(&table["sync-options"]).filter(is_ignored).map(str::to_owned).collect::<Vec<_>>());
}

#[test]
fn every_compare_option_is_read_or_reported_on_an_app_and_on_an_object() {
    let table = table("keys.yaml");
    for option in words(&table["compare-options"]) {
        let metadata = json!({"name": "a", "annotations": {COMPARE_OPTIONS: option}});
        let object = Resource::new(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata})).unwrap();
        let app = Application::from_json(json!({"metadata": metadata})).unwrap();
        let of_app: Vec<_> = project::spec_warnings(&app).into_iter().map(|(_, message)| message).collect();
        for said in [of_app, marks::problems(&object)] {
            let is_reported = said.iter().any(|message| message.contains(option));
            assert_ne!(is_reported, has_reader(&table, option), "{option}: {said:?}");
        }
    }
}
