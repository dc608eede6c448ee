//! Strategic merge.

use tiphys_api::manifest::parse_value;
use tiphys_api::patch::{Schema, strategic_merge};

#[track_caller]
fn assert_merges(schema: Schema, base: &str, patch: &str, expected: &str) {
    let mut value = parse_value(base).unwrap();
    strategic_merge(&mut value, &parse_value(patch).unwrap(), schema).unwrap();
    assert_eq!(value, parse_value(expected).unwrap());
}

fn refusal(base: &str, patch: &str) -> String {
    let result = strategic_merge(&mut parse_value(base).unwrap(), &parse_value(patch).unwrap(), Schema::PodSpec);
    result.unwrap_err().to_string()
}

#[test]
fn keyed_lists_merge_and_other_lists_are_replaced() {
    assert_merges(
        Schema::PodSpec,
        "containers: [{name: wait}, {name: main, image: a, args: [a, b], ports: [{containerPort: 80, name: web}]}]",
        "containers: [{name: main, args: [c], ports: [{containerPort: 80, hostPort: 8}]}]",
        "containers: [{name: wait}, {name: main, image: a, args: [c], ports: [{containerPort: 80, name: web, hostPort: 8}]}]",
    );
}

#[test]
fn new_items_come_first_and_named_items_take_the_order_of_the_patch() {
    let base = "env: [{name: a}, {name: b}, {name: c}]";
    assert_merges(Schema::Container, base, "env: [{name: x}]", "env: [{name: x}, {name: a}, {name: b}, {name: c}]");
    assert_merges(
        Schema::Container,
        base,
        "env: [{name: c}, {name: x}, {name: a}]",
        "env: [{name: b}, {name: c}, {name: x}, {name: a}]",
    );
}

#[test]
fn tolerations_merge_in_a_template_but_not_in_a_pod() {
    let (base, patch) = ("tolerations: [{key: a}]", "tolerations: [{key: b}]");
    assert_merges(Schema::PodSpec, base, patch, patch);
    assert_merges(Schema::Template, base, patch, "tolerations: [{key: b}, {key: a}]");
}

#[test]
fn null_deletes_and_is_never_stored() {
    assert_merges(
        Schema::Plain,
        "{a: 1, b: {c: 1, d: 2}}",
        "{a: null, b: {c: null}, e: {f: null}}",
        "{b: {d: 2}, e: {}}",
    );
}

#[test]
fn the_patch_directive_deletes_or_replaces() {
    let base = "{env: [{name: a}, {name: b}], resources: {limits: {cpu: 1}}}";
    assert_merges(
        Schema::Container,
        base,
        "{env: [{name: a, $patch: delete}], resources: {$patch: replace, requests: {cpu: 2}}}",
        "{env: [{name: b}], resources: {requests: {cpu: 2}}}",
    );
    assert_merges(
        Schema::Container,
        base,
        "{env: [{name: c}, {$patch: replace}], resources: {$patch: delete}}",
        "{env: [{name: c}], resources: {}}",
    );
}

#[test]
fn directives_leave_no_trace_where_the_base_has_nothing() {
    assert_merges(
        Schema::Container,
        "{}",
        "{env: [{name: a, $patch: delete}, {name: b}], resources: {$patch: replace, limits: {}}, lifecycle: {$patch: delete}}",
        "{env: [{name: b}], resources: {limits: {}}}",
    );
}

#[test]
fn retain_keys_swaps_a_volume_source() {
    assert_merges(
        Schema::PodSpec,
        "volumes: [{name: v, emptyDir: {}}]",
        "volumes: [{name: v, $retainKeys: [name, hostPath], hostPath: {path: /a}}]",
        "volumes: [{name: v, hostPath: {path: /a}}]",
    );
}

#[test]
fn set_element_order_reorders_a_merged_list() {
    assert_merges(
        Schema::Container,
        "env: [{name: a}, {name: b}]",
        "{$setElementOrder/env: [{name: b}, {name: a}, {name: c}], env: [{name: c}]}",
        "env: [{name: b}, {name: a}, {name: c}]",
    );
}

#[test]
fn finalizers_merge_as_a_set() {
    assert_merges(
        Schema::ObjectMeta,
        "finalizers: [a, b, c]",
        "{finalizers: [c, d], $deleteFromPrimitiveList/finalizers: [a]}",
        "finalizers: [b, c, d]",
    );
}

#[test]
fn a_faulty_patch_is_refused_with_its_place() {
    let base = "containers: [{name: main, env: [{name: a}]}]";
    assert_eq!(
        refusal(base, "containers: [{name: main, env: [{value: x}]}]"),
        "containers[0].env[0]: the item does not contain declared merge key: name"
    );
    assert!(refusal(base, "containers: [{name: main, $patch: merge}]").contains("unknown patch type \"merge\""));
    assert!(refusal(base, "{$retainKeys: [a], hostname: b}").contains("$retainKeys leaves out"));
    assert!(refusal(base, "{$setElementOrder/containers: [{name: a}], containers: [{name: b}]}").contains("order"));
    assert_eq!(refusal(base, "[]"), "a patch must be an object");
}
