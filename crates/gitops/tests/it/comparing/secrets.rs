//! A Secret's values stay out of sight.

use serde_json::json;
use tiphys_gitops::apply::Options;
use tiphys_gitops::diff;

use super::{World, object, resource};

#[test]
fn a_diff_shows_which_keys_change_and_no_value() {
    let world = World::with(json!({}), &[("resource.sensitive.mask.annotations", "token")]);
    let secret = |data: &str| object("v1 Secret s", &format!("metadata: {{annotations: {{token: hunter2}}}}, {data}"));
    let live = world.applied(&secret("stringData: {same: hunter2, changed: hunter2, gone: hunter2}"));
    let diff =
        world.diff(&secret("data: {same: aHVudGVyMg==}, stringData: {changed: hunter3}, stringdata: hunter2"), &live);
    assert_eq!(diff.live["data"], json!({"same": "++++++++", "changed": "++++++++++++", "gone": "++++++++"}));
    assert_eq!(diff.predicted["data"], json!({"same": "++++++++", "changed": "++++++++"}));

    let pruned = world.context().diff(&world.compare(&[], std::slice::from_ref(&live)).resources[0]).unwrap();
    let shown = format!("{diff:?} {pruned:?} {}", world.context().masked(&resource(&live)));
    assert!(!shown.contains("hunter") && !shown.contains("aHVudGVy"), "{shown}");
}

#[test]
fn a_message_loses_each_spelling_of_a_value_and_keeps_its_words() {
    let secret =
        resource(&object("v1 Secret s", r#"data: {a: aHVudGVyMg==}, stringData: {b: "x\"<y", c: a, d: 1234}"#));
    let message = r#"invalid data: hunter2, aHVudGVyMg==, x\"\u003cy, "a", 1234, "map[data:map[old:b2xk]]": failed"#;
    let expected = r#"invalid data: ++++++++, ++++++++, ++++++++, "++++++++", ++++++++, ++++++++: failed"#;
    assert_eq!(diff::scrub(message, &[&secret]), expected);
    assert_eq!(diff::scrub(message, &[&resource(&object("v1 ConfigMap c", "data: {a: hunter2}"))]), message);
}

#[test]
fn a_value_that_the_server_would_quote_is_refused_by_its_key() {
    let world = World::new();
    for (data, expected) in [
        ("stringData: {pin: 1234}", "stringData.pin of the Secret must be text"),
        ("data: {pin: not base64}", "data.pin of the Secret must be text in base64"),
    ] {
        let refusal = world.context().writes(&world.target(&object("v1 Secret s", data)), None, &Options::default());
        assert_eq!(refusal.err().unwrap().to_string(), expected);
    }
}
