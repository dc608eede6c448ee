//! Checks that the administrator adds: scripts, and the Ready condition.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tiphys_api::cd::HealthStatusCode::{Degraded, Healthy, Progressing, Unknown};
use tiphys_gitops::health::{Checks, Health, ScriptFolder};
use tiphys_gitops::settings::Settings;

use super::{judge, object};

const WIDGET: &str = "example.com/v1/Widget";
const WIDGET_SCRIPT: &str = "resource.customizations.health.example.com_Widget";

fn map(entries: &[(&str, &str)]) -> BTreeMap<String, String> {
    entries.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn checks(config: &[(&str, &str)], folder: &[(&str, &str)]) -> Checks {
    let settings = Settings::parse(&map(config), &BTreeMap::new()).unwrap().settings;
    Checks::new(&settings, &ScriptFolder::new(map(folder)).unwrap())
}

fn answer(script: &str) -> Option<Health> {
    judge(&checks(&[(WIDGET_SCRIPT, script)], &[]), WIDGET, "status: {why: broken}")
}

#[test]
fn a_scripts_table_is_the_health() {
    assert_eq!(answer("return {status = 'Degraded', message = obj.status.why}"), Some(Health::new(Degraded, "broken")));
    assert_eq!(answer("return {status = 'Healthy', message = 3}"), Some(Health::new(Healthy, "3")));
    assert_eq!(answer("return {status = 'Fine'}"), Some(Health::new(Unknown, "Lua returned an invalid health status")));
    assert_eq!((answer("return {}"), answer("return nil")), (None, None));
    let long =
        answer("local text = 'é' for _ = 1, 20 do text = text .. text end return {status = 'Healthy', message = text}");
    assert!(long.unwrap().message.len() < 17_000);
}

#[test]
fn a_failing_script_is_an_error_of_its_kind_alone() {
    for (script, cause) in
        [("return {", "does not compile"), ("error('oh')", "<string>:1: oh"), ("return 1", "must return a table")]
    {
        let checks = checks(&[(WIDGET_SCRIPT, script)], &[]);
        let error = checks.assess(&object(WIDGET, "metadata: {namespace: shop}"), Timestamp::UNIX_EPOCH).unwrap_err();
        assert!(error.to_string().starts_with(r#"failed to get resource health for "Widget" with name "web" in"#));
        assert!(error.health().status == Unknown && error.health().message.contains(cause), "{error}");
        assert_eq!(judge(&checks, "v1/Service", ""), Some(Healthy.into()));
    }
}

#[test]
fn the_string_library_is_there_on_request() {
    let script = "return {status = 'Healthy', message = string.upper(obj.kind)}";
    assert_eq!(answer(script).unwrap().status, Unknown);
    let open = [(WIDGET_SCRIPT, script), ("resource.customizations.useOpenLibs.example.com_Widget", "true")];
    assert_eq!(judge(&checks(&open, &[]), WIDGET, ""), Some(Health::new(Healthy, "WIDGET")));
}

#[test]
fn the_most_specific_script_wins_and_argocd_cm_comes_before_the_folder() {
    let says = |text: &str| format!("return {{status = 'Healthy', message = '{text}'}}");
    let globs = format!(
        "'*.com/*': {{health.lua: \"{}\"}}\n'example.com/W*': {{health.lua: \"{}\"}}",
        says("wide"),
        says("narrow")
    );
    let checks = checks(
        &[(WIDGET_SCRIPT, &says("exact")), ("resource.customizations", &globs)],
        &[("example.com/Gadget", &says("hidden")), ("apps/Deployment", &says("file")), ("_.org/_", &says("files"))],
    );
    for (kind, expected) in [
        (WIDGET, "exact"),
        ("example.com/v1/Wheel", "narrow"),
        ("example.com/v1/Gadget", "wide"),
        ("apps/v1/Deployment", "file"),
        ("a.b.org/v1/Thing", "files"),
    ] {
        assert_eq!(judge(&checks, kind, "").unwrap().message, expected);
    }
    assert!(checks.judges("a.org", "Thing") && !checks.judges("a.net", "Thing"));
}

#[test]
fn other_kinds_can_be_judged_by_their_ready_condition() {
    let by_ready = checks(&[("tiphys.health.readyCondition", "true")], &[]);
    let widget = |list: &str| format!("metadata: {{generation: 2}}, status: {{conditions: [{list}]}}");
    for (list, expected) in [
        ("{type: Ready, status: 'True', observedGeneration: 2}", Some(Healthy)),
        ("{type: Ready, status: 'True', observedGeneration: 1}", Some(Progressing)),
        ("{type: Ready, status: Unknown}", Some(Progressing)),
        ("{type: Ready, status: 'False'}", Some(Degraded)),
        ("{type: Ready, status: 'False'}, {type: Reconciling, status: 'True'}", Some(Progressing)),
        ("{type: Other, status: 'False'}", None),
    ] {
        assert_eq!(judge(&by_ready, WIDGET, &widget(list)).map(|health| health.status), expected, "{list}");
        assert_eq!(judge(&Checks::default(), WIDGET, &widget(list)), None);
    }
}
