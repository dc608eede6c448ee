//! What is drift. The cluster tests try the built-in kinds field by field; here is what they cannot stage.

use serde_json::json;
use tiphys_api::cd::names::annotation::LAST_APPLIED;
use tiphys_gitops::apply::{Mode, Options, Verb};

use super::{World, edited, managed, managed_by_us, object};

#[test]
fn a_custom_resources_controller_may_respell_quantities_and_durations_but_not_versions() {
    let world = World::new();
    let drift = |git: &str, live: &str| {
        let manifest = object("a.test/v1 Thing t", &format!("spec: {git}"));
        world.drift(&manifest, &edited(&world.applied(&manifest), &format!("spec: {live}")))
    };
    assert_eq!(drift("{size: 1024Mi, every: 60m, cpu: 0.5}", "{size: 1Gi, every: 1h0m0s, cpu: 500m}"), "");
    assert_eq!(drift("{requests: {cpu: 1}, ratio: 2.0}", "{requests: {cpu: '1'}, ratio: 2}"), "");
    assert_eq!(drift("{size: 1024Mi, every: 60m}", "{size: 1G, every: 1m}"), "spec.every spec.size");
    assert_eq!(
        drift("{version: '1.10', tag: '1e3', port: 80}", "{version: '1.1', tag: '1000', port: '80'}"),
        "spec.port spec.tag spec.version"
    );
}

#[test]
fn an_empty_list_or_map_is_as_good_as_none_but_an_empty_setting_is_not() {
    let world = World::new();
    let manifest =
        object("a.test/v1 Thing t", "metadata: {labels: {a: null}}, spec: {hosts: [], automated: {}, prune: false}");
    let live = edited(
        &world.applied(&manifest),
        "metadata: {labels: null}, spec: {hosts: null, automated: null, prune: null}",
    );
    assert_eq!(world.drift(&manifest, &live), "spec.automated spec.prune");
}

#[test]
fn a_respelling_in_git_is_applied_since_the_value_may_be_plain_text() {
    let world = World::new();
    let live = world.applied(&object("a.test/v1 Thing t", "spec: {heap: 1024M}"));
    assert_eq!(world.drift(&object("a.test/v1 Thing t", "spec: {heap: 1024000k}"), &live), "spec.heap");
}

#[test]
fn a_field_that_a_controller_adds_to_an_item_is_no_drift_until_git_has_set_and_dropped_it() {
    let world = World::new();
    let manifest = object("a.test/v1 Thing t", "spec: {parts: [{name: a, size: 1}]}");
    let live = edited(&world.applied(&manifest), "spec: {parts: [{name: a, size: 1, id: 7}], more: 1}");
    assert_eq!(world.drift(&manifest, &live), "");
    assert!(world.drift(&edited(&manifest, "spec: {parts: [{name: a}]}"), &live).contains("spec.parts[0].size"));
}

#[test]
fn a_field_added_to_a_rule_is_drift_unless_it_came_with_our_write() {
    let world = World::new();
    let manifest = object("networking.k8s.io/v1 NetworkPolicy p", "spec: {ingress: [{ports: [{port: 80}]}]}");
    let live =
        edited(&world.applied(&manifest), "spec: {ingress: [{ports: [{port: 80, protocol: TCP, endPort: 9000}]}]}");
    let fields = "{'f:spec': {'f:ingress': {}}}";
    assert_eq!(world.drift(&manifest, &managed_by_us(live.clone(), fields)), "");
    assert_eq!(
        world.drift(&manifest, &managed(live, "kubectl-edit", "Update", fields)),
        "spec.ingress[0].ports[0].endPort"
    );
}

#[test]
fn items_that_admission_appended_are_no_drift_but_one_appended_later_is() {
    let world = World::new();
    let manifest = object("v1 Pod p", "spec: {tolerations: [{key: a}]}");
    let live = edited(&world.applied(&manifest), "spec: {tolerations: [{key: a}, {key: not-ready}]}");
    let fields = "{'f:spec': {'f:tolerations': {}}}";
    assert_eq!(world.drift(&manifest, &managed_by_us(live.clone(), fields)), "");
    assert_eq!(world.drift(&manifest, &managed(live, "kubectl-edit", "Update", fields)), "spec.tolerations");
}

#[test]
fn the_rules_of_an_aggregated_role_are_never_compared_or_sent() {
    let world = World::new();
    let manifest = object(
        "rbac.authorization.k8s.io/v1 ClusterRole r",
        "rules: [], aggregationRule: {clusterRoleSelectors: [{}]}",
    );
    let live = edited(&world.applied(&manifest), "rules: [{verbs: [get]}]");
    assert_eq!(world.drift(&manifest, &live), "");
    assert!(world.writes(&manifest, Some(&live), &Options::default()).is_empty());
    let server_side = Options { mode: Mode::ServerSide, ..Options::default() };
    assert!(world.writes(&manifest, Some(&live), &server_side)[0].body.get("rules").is_none());
}

#[test]
fn a_field_that_the_kind_does_not_have_is_sent_once() {
    let world = World::new();
    let (plain, misspelt) = (object("v1 Service s", "spec: {}"), object("v1 Service s", "spec: {selektor: {a: b}}"));
    assert_eq!(world.drift(&misspelt, &world.applied(&plain)), "spec.selektor");
    assert_eq!(world.drift(&misspelt, &edited(&world.applied(&misspelt), "spec: {selektor: null}")), "");
}

#[test]
fn dropping_a_map_or_a_finalizer_from_git_leaves_what_others_added() {
    let world = World::new();
    for identity in ["v1 ConfigMap c", "a.test/v1 Thing t"] {
        let before = object(identity, "metadata: {labels: {ours: a}, finalizers: [a.test/ours]}");
        let live = edited(
            &world.applied(&before),
            "metadata: {labels: {theirs: b}, finalizers: [a.test/theirs, a.test/ours]}",
        );
        assert_eq!(world.drift(&before, &live), "");
        let metadata = &world.diff(&object(identity, ""), &live).predicted["metadata"];
        assert_eq!(
            (&metadata["labels"], &metadata["finalizers"]),
            (&json!({"theirs": "b"}), &json!(["a.test/theirs"]))
        );
    }
}

#[test]
fn what_the_server_chose_for_a_null_that_argo_cd_applied_is_no_drift() {
    let world = World::with(json!({"syncPolicy": {"syncOptions": ["ServerSideApply=true"]}}), &[]);
    let manifest = object("v1 Service s", "spec: {clusterIP: null, sessionAffinityConfig: null, externalName: null}");
    let chosen = "spec: {clusterIP: 10.0.0.1, sessionAffinityConfig: {clientIP: {}}, externalName: once-in-git}";
    let fields = "{'f:spec': {'f:clusterIP': {}, 'f:sessionAffinityConfig': {}, 'f:externalName': {}}}";
    let live = managed(edited(&world.target(&manifest).to_json(), chosen), "argocd-controller", "Apply", fields);
    assert_eq!(world.drift(&manifest, &live), "spec.externalName");
}

#[test]
fn a_patch_names_only_what_changes() {
    let world = World::new();
    let before = object("v1 Pod p", "spec: {containers: [{name: a, image: 'a:1'}, {name: b, image: 'b:1'}]}");
    let after = object("v1 Pod p", "spec: {containers: [{name: a, image: 'a:2'}]}");
    let write = world.writes(&after, Some(&world.applied(&before)), &Options::default()).remove(0);
    let spec = json!({
        "$setElementOrder/containers": [{"name": "a"}],
        "containers": [{"name": "a", "image": "a:2"}, {"name": "b", "$patch": "delete"}],
    });
    let record = &world.applied(&after)["metadata"]["annotations"][LAST_APPLIED];
    assert_eq!(write.verb, Verb::StrategicPatch);
    assert_eq!(write.body, json!({"metadata": {"annotations": {LAST_APPLIED: record}}, "spec": spec}));
}

#[test]
fn status_is_compared_only_if_the_settings_ask() {
    let manifest = object("a.test/v1 Thing t", "status: {phase: Wanted}");
    let live = edited(&World::new().applied(&manifest), "status: {phase: Other}");
    assert_eq!(World::new().drift(&manifest, &live), "");
    let world = World::with(json!({}), &[("resource.compareoptions", "ignoreResourceStatusField: none")]);
    assert_eq!(world.drift(&manifest, &live), "status.phase");
}

#[test]
fn values_of_the_wrong_form_are_drift_and_no_panic() {
    let world = World::new();
    let good = object(
        "apps/v1 Deployment d",
        "spec: {template: {spec: {containers: [{name: a, ports: [{containerPort: 1}]}]}}}",
    );
    for spec in [
        "1",
        "[]",
        "{template: [1]}",
        "{template: {spec: {containers: {a: b}}}}",
        "{template: {spec: {containers: [1, null, [], {name: [1]}]}}}",
        "{template: {spec: {containers: [{name: a, ports: [x]}]}}}",
    ] {
        let bad = object("apps/v1 Deployment d", &format!("spec: {spec}"));
        for (manifest, live) in [(&bad, &good), (&good, &bad)] {
            assert_ne!(world.drift(manifest, &world.applied(live)), "", "{spec}");
            assert_eq!(world.writes(manifest, Some(&world.applied(live)), &Options::default()).len(), 1);
        }
    }
}
