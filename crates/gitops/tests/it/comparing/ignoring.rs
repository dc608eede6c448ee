//! `ignoreDifferences`.

use serde_json::{Value, json};
use tiphys_api::cd::SyncStatusCode;
use tiphys_gitops::apply::Options;

use super::{World, edited, managed, object, yaml};

fn ignoring(rule: &str) -> World {
    World::with(json!({"ignoreDifferences": [yaml(&format!("{{group: '*', kind: '*', {rule}}}"))]}), &[])
}

/// The spec that a sync with `RespectIgnoreDifferences` leaves, when git and the cluster have each moved on from `base`.
fn merged(rule: &str, base: &str, live: &str, git: &str) -> Value {
    let (world, thing) = (ignoring(rule), |spec: &str| object("a.test/v1 Thing t", &format!("spec: {spec}")));
    let mut object = world.applied(&thing(base));
    object["spec"] = yaml(live);
    assert_eq!(world.drift(&thing(base), &object), "");
    world.diff(&thing(git), &object).predicted["spec"].clone()
}

#[test]
fn an_ignored_value_follows_its_item_when_git_reorders_adds_and_removes_items() {
    let rule = "jqPathExpressions: ['.spec.l[].w']";
    let named = merged(
        rule,
        "{l: [{name: a, w: 1}, {name: b, w: 1}]}",
        "{l: [{name: a, w: 5}, {name: b, w: 6}]}",
        "{l: [{name: c, w: 1}, {name: b, w: 1, x: 1}]}",
    );
    assert_eq!(named, yaml("{l: [{name: c, w: 1}, {name: b, w: 6, x: 1}]}"));
    let unnamed =
        merged(rule, "{l: [{h: a}, {h: b}]}", "{l: [{h: a, w: 5}, {h: b, w: 6}]}", "{l: [{h: b}, {h: edited}]}");
    assert_eq!(unnamed, yaml("{l: [{h: b, w: 6}, {h: edited, w: 5}]}"));
}

#[test]
fn an_ignored_item_stays_while_the_rest_of_its_list_changes() {
    let rule = r#"jqPathExpressions: ['.spec.l[] | select(.h == "injected")']"#;
    let spec = merged(rule, "{l: [{h: a}]}", "{l: [{h: injected}, {h: a}]}", "{l: [{h: b}, {h: c}]}");
    assert_eq!(spec, yaml("{l: [{h: injected}, {h: b}, {h: c}]}"));
}

#[test]
fn pointers_take_escapes_and_positions_and_jq_takes_slices() {
    let pointers = "jsonPointers: [/spec/a~1b, /spec/l/-1, /spec/gone, /spec/no/such, spec]";
    let spec = merged(pointers, "{a/b: 1, l: [1, 2], gone: 1}", "{a/b: 2, l: [1, 3]}", "{a/b: 1, l: [4, 2], gone: 1}");
    assert_eq!(spec, yaml("{a/b: 2, l: [4, 3]}"));
    let spec =
        merged("jqPathExpressions: ['.spec.l[1:]', '.spec.no[].such']", "{l: [1, 2]}", "{l: [1, 3, 4]}", "{l: [0, 2]}");
    assert_eq!(spec, yaml("{l: [0, 3, 4]}"));
}

#[test]
fn a_sync_overwrites_an_ignored_field_unless_it_respects_it() {
    let world = ignoring("jsonPointers: [/spec/replicas]");
    let before = object("apps/v1 Deployment d", "spec: {replicas: 1}");
    let (live, after) =
        (edited(&world.applied(&before), "spec: {replicas: 4}"), edited(&before, "spec: {paused: true}"));
    let sent = |respect_ignored| {
        world.writes(&after, Some(&live), &Options { respect_ignored, ..Options::default() }).remove(0).body
    };
    assert_eq!(sent(true)["spec"], json!({"paused": true}));
    assert_eq!(sent(false)["spec"], json!({"paused": true, "replicas": 1}));
}

#[test]
fn a_managers_fields_are_ignored_and_not_the_objects_around_them() {
    let world = ignoring("managedFieldsManagers: [tuner]");
    let pod = |container: &str| object("v1 Pod p", &format!("spec: {{containers: [{{name: a, {container}}}]}}"));
    let live =
        edited(&world.applied(&pod("image: 'a:1'")), "spec: {containers: [{name: a, image: tuned, resources: {}}]}");
    let fields = r#"{'f:spec': {'f:containers': {'k:{"name":"a"}': {'f:image': {}, 'f:resources': {}}}}}"#;
    let live = managed(live, "tuner", "Update", fields);
    assert_eq!(world.drift(&pod("image: 'a:1'"), &live), "");
    assert_eq!(
        world.drift(&pod("image: 'a:1', resources: {limits: {cpu: 1}}"), &live),
        "spec.containers[0].resources.limits"
    );
}

#[test]
fn a_rule_applies_to_the_objects_that_it_names() {
    let config = [("resource.customizations.ignoreDifferences.all", "jsonPointers: [/data/everywhere]")];
    let rule = json!({"kind": "ConfigMap", "name": "named", "namespace": "web", "jsonPointers": ["/data/here"]});
    let world = World::with(json!({"ignoreDifferences": [rule]}), &config);
    for (name, expected) in [("named", ""), ("other", "data.here")] {
        let manifest = object(&format!("v1 ConfigMap {name}"), "data: {here: a, everywhere: a}");
        assert_eq!(
            world.drift(&manifest, &edited(&world.applied(&manifest), "data: {here: b, everywhere: b}")),
            expected
        );
    }
}

#[test]
fn a_jq_expression_that_is_wrong_or_never_ends_is_an_error_of_the_app() {
    let manifest = object("v1 ConfigMap c", "");
    for (expression, cause) in
        [(".a |", "\".a |\" is not a valid jq path expression"), ("def f: f | .a; f", "limit of")]
    {
        let world = ignoring(&format!("jqPathExpressions: ['{expression}']"));
        let comparison = world.compare(std::slice::from_ref(&manifest), &[world.applied(&manifest)]);
        assert_eq!(comparison.status, SyncStatusCode::Unknown);
        assert!(comparison.error().unwrap().contains(cause), "{:?}", comparison.error());
    }
}
