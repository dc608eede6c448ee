use clap::Parser;
use serde_json::{Value, json};
use tiphys_api::json::Json;

use super::*;

#[derive(Parser)]
struct Set {
    #[command(flatten)]
    spec: SpecFlags,
    #[command(flatten)]
    which: WhichSource,
}

fn try_set(spec: &Value, flags: &str) -> Result<Value, String> {
    let set = Set::try_parse_from(format!("set {flags}").split(' ')).map_err(|error| error.to_string())?;
    let mut app = Application::from_json(json!({"spec": spec})).unwrap();
    set.spec.apply(&mut app, &set.which.choice()).map_err(|error| error.to_string())?;
    Ok(app.to_json()["spec"].take())
}

fn edited(spec: &Value, flags: &str) -> Value {
    try_set(spec, flags).unwrap()
}

#[test]
fn a_helm_parameter_is_replaced_in_place_and_its_commas_are_escaped() {
    let spec = edited(&json!({}), "--helm-set a=1 --helm-set b=2");
    let parameters = json!([{"name": "a", "value": r"x\,y\,z=", "forceString": true}, {"name": "b", "value": "2"}]);
    assert_eq!(edited(&spec, r"--helm-set-string a=x,y\,z=")["source"]["helm"]["parameters"], parameters);
}

#[test]
fn images_on_one_registry_with_a_port_do_not_replace_each_other() {
    let spec = edited(&json!({}), "--kustomize-image r:5000/a:1 --kustomize-image r:5000/b:1 --kustomize-image c=d");
    let spec = edited(&spec, "--kustomize-image r:5000/b@sha256:0 --kustomize-image c=e:2");
    assert_eq!(spec["source"]["kustomize"]["images"], json!(["r:5000/a:1", "r:5000/b@sha256:0", "c=e:2"]));
}

#[test]
fn pruning_alone_does_not_turn_automation_on() {
    assert_eq!(
        edited(&json!({}), "--auto-prune")["syncPolicy"],
        json!({"automated": {"enabled": false, "prune": true}})
    );
    let spec = edited(&json!({}), "--sync-policy auto --auto-prune --self-heal=false");
    assert_eq!(spec["syncPolicy"], json!({"automated": {"prune": true, "selfHeal": false}}));
    assert_eq!(edited(&spec, "--sync-policy none").get("syncPolicy"), None);
}

#[test]
fn a_sync_option_replaces_its_other_value_and_can_be_removed() {
    let spec = edited(&json!({}), "--sync-option Prune=false --sync-option Replace=true");
    let spec = edited(&spec, "--sync-option Prune=confirm --sync-option !Replace=true");
    assert_eq!(spec["syncPolicy"]["syncOptions"], json!(["Prune=confirm"]));
}

#[test]
fn retries_are_written_with_every_default() {
    let spec = edited(&json!({}), "--sync-retry-limit 3 --sync-retry-backoff-duration 90s --sync-retry-refresh");
    let backoff = json!({"duration": "1m30s", "factor": 2, "maxDuration": "3m0s"});
    assert_eq!(spec["syncPolicy"]["retry"], json!({"limit": 3, "backoff": backoff, "refresh": true}));
}

#[test]
fn of_several_sources_one_must_be_chosen_but_only_for_a_flag_of_a_source() {
    let spec = json!({"sources": [{"repoURL": "a"}, {"repoURL": "b", "name": "second"}]});
    assert!(try_set(&spec, "--path p").unwrap_err().contains("--source-position"));
    assert!(try_set(&spec, "--path p --source-position 3").unwrap_err().contains("2 sources"));
    assert_eq!(edited(&spec, "--path p --source-name second")["sources"][1]["path"], "p");
    assert_eq!(edited(&spec, "--project team")["sources"], spec["sources"]);
}

#[test]
fn flags_that_could_have_no_effect_are_refused() {
    let kustomized = json!({"source": {"kustomize": {"namePrefix": "a-"}}});
    assert!(try_set(&kustomized, "-p a=1").unwrap_err().contains("Kustomize"));
    assert!(try_set(&kustomized, "--sync-retry-backoff-factor 3").unwrap_err().contains("--sync-retry-limit"));
    assert!(try_set(&kustomized, "--dry-source-path p").unwrap_err().contains("--dry-source-path is not supported"));
}
