//! An app's resources, conditions and sync status.

use serde_json::json;
use tiphys_api::cd::SyncStatusCode::{OutOfSync, Synced, Unknown};
use tiphys_gitops::compare::{self, Comparison, State, Targets};

use super::{World, edited, object, resource};

fn states(comparison: &Comparison) -> Vec<(&str, State)> {
    comparison.resources.iter().map(|resource| (resource.key.name.as_str(), resource.state.clone())).collect()
}

fn findings(comparison: &Comparison) -> Vec<String> {
    comparison.findings.iter().map(|finding| format!("{}: {}", finding.kind, finding.message)).collect()
}

fn marked(name: &str, annotation: &str) -> serde_json::Value {
    object(&format!("v1 ConfigMap {name}"), &format!("metadata: {{annotations: {{{annotation}}}}}"))
}

#[test]
fn hooks_skipped_objects_and_tolerated_extras_leave_an_app_synced() {
    let world = World::new();
    let hook = marked("a-hook", "argocd.argoproj.io/hook: PreSync, argocd.argoproj.io/sync-wave: '2'");
    let git =
        [hook.clone(), marked("b-skipped", "argocd.argoproj.io/hook: Skip"), marked("test", "helm.sh/hook: test")];
    let extra = marked(
        "c-extra",
        "argocd.argoproj.io/compare-options: IgnoreExtraneous, argocd.argoproj.io/sync-options: Prune=confirm",
    );
    let comparison = world.compare(&git, &[world.applied(&hook), world.applied(&extra)]);
    assert_eq!((comparison.status, comparison.hooks.len()), (Synced, 1));
    assert_eq!(
        states(&comparison),
        [("a-hook", State::Hook), ("b-skipped", State::Skipped), ("c-extra", State::Extraneous)]
    );
    let [hook, _, extra] = [0, 1, 2].map(|index| comparison.resources[index].to_status(&world.app));
    assert_eq!((hook.hook, hook.status, hook.sync_wave, hook.requires_pruning), (true, None, 2, false));
    assert_eq!(
        (extra.status, extra.requires_pruning, extra.requires_deletion_confirmation),
        (Some(OutOfSync), true, true)
    );
}

#[test]
fn repeated_excluded_shared_and_forbidden_objects_are_reported() {
    let mut world = World::with(json!({}), &[("resource.exclusions", "[{apiGroups: [a.test], kinds: [Thing]}]")]);
    world.project.spec.cluster_resource_whitelist.clear();
    let git = [
        object("v1 ConfigMap a", "data: {n: '1'}"),
        object("a.test/v1 Thing t", ""),
        object("v1 ConfigMap a", "data: {last: '2'}"),
        object("v1 Namespace n", ""),
    ];
    let shared = edited(
        &world.applied(&git[2]),
        "metadata: {annotations: {argocd.argoproj.io/tracking-id: 'team_b:/ConfigMap:web/a'}}",
    );
    let comparison =
        world.compare(&git, &[shared, world.applied(&git[3]), world.applied(&object("v1 Namespace old", ""))]);
    assert_eq!(states(&comparison), [("a", State::Modified), ("n", State::NotPermitted)]);
    assert_eq!(comparison.resources[0].target.as_ref().unwrap().to_json()["data"], json!({"last": "2"}));
    assert_eq!((comparison.status, comparison.error(), &comparison.resources[1].live), (OutOfSync, None, &None));
    assert_eq!(
        findings(&comparison),
        [
            "RepeatedResourceWarning: Resource /ConfigMap/web/a appeared 2 times among application resources.",
            "ExcludedResourceWarning: Resource a.test/Thing t is excluded in the settings",
            "SharedResourceWarning: ConfigMap/a is part of applications argocd/shop and team/b",
            "SpecWarning: Namespace/n: resource :Namespace is not permitted in project default",
        ]
    );
}

#[test]
fn nothing_is_extraneous_if_one_manifest_is_unusable_or_one_object_unreadable() {
    let mut world = World::new();
    world.discovery.add_unavailable("down.test/v1");
    let live = [world.applied(&object("v1 ConfigMap a", ""))];
    for (manifest, cause) in [
        (
            marked("b", "argocd.argoproj.io/sync-wave: 1"),
            "metadata.annotations[\"argocd.argoproj.io/sync-wave\"] must be text",
        ),
        (json!({"kind": "ConfigMap", "metadata": {"name": "b"}}), "has no apiVersion"),
        (json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": 1}), "has no metadata.name"),
        (object("down.test/v1 Thing t", ""), "down.test/v1 is unavailable"),
    ] {
        let comparison = world.compare(&[manifest], &live);
        assert!(comparison.error().unwrap().contains(cause), "{:?}", comparison.error());
        assert_eq!((comparison.status, &comparison.resources[0].state), (Unknown, &State::Unknown));
    }
}

#[test]
fn an_object_served_in_two_groups_is_not_pruned_by_its_other_key() {
    let world = World::new();
    let manifest = object("networking.k8s.io/v1 Ingress i", "");
    let live = edited(&world.applied(&manifest), "metadata: {uid: one}");
    let comparison = world.compare(&[manifest], &[edited(&live, "apiVersion: extensions/v1beta1"), live]);
    assert_eq!(states(&comparison), [("i", State::Synced)]);
}

#[test]
fn a_definition_in_the_same_render_gives_its_kinds_scope() {
    let world = World::new();
    let definition = object(
        "apiextensions.k8s.io/v1 CustomResourceDefinition d",
        "spec: {group: a.test, names: {kind: Wide}, scope: Cluster}",
    );
    let targets =
        Targets::new(&world.context(), [object("a.test/v1 Wide w", ""), object("a.test/v1 Unknown u", ""), definition]);
    assert_eq!(Vec::from_iter(targets.resources().iter().map(|target| target.namespace())), ["", "web", ""]);
}

#[test]
fn an_earlier_result_is_not_used_once_the_object_or_the_rules_have_changed() {
    let (plain, manifest) = (World::new(), object("v1 ConfigMap a", "data: {k: a}"));
    let ignoring = World::with(json!({"ignoreDifferences": [{"kind": "ConfigMap", "jsonPointers": ["/data"]}]}), &[]);
    let (applied, targets) = (plain.applied(&manifest), Targets::new(&plain.context(), [manifest]));
    let changed = edited(&applied, "data: {k: b}");
    let mut earlier = None;
    for (world, live, expected) in [
        (&plain, &applied, Synced),
        (&plain, &changed, OutOfSync),
        (&plain, &changed, OutOfSync),
        (&ignoring, &changed, Synced),
    ] {
        let comparison = compare::compare(&world.context(), &targets, &[resource(live)], earlier.as_ref());
        assert_eq!(comparison.status, expected);
        earlier = Some(comparison);
    }
}

#[test]
fn a_misspelt_annotation_is_named_in_a_warning() {
    let warnings = |annotation: &str| {
        let manifest =
            object("v1 ConfigMap a", &format!("metadata: {{annotations: {{argocd.argoproj.io/{annotation}}}}}"));
        let findings = World::new().compare(&[manifest], &[]).findings;
        Vec::from_iter(findings.into_iter().map(|finding| format!("{} {}", finding.kind, finding.message)))
    };
    for (annotation, word) in [
        ("hook: Presync", "Presync"),
        ("hook-delete-policy: HookSucceded", "HookSucceded"),
        ("sync-options: Prune=False", "False"),
        ("sync-wave: first", "first"),
    ] {
        let [warning] = &warnings(annotation)[..] else { panic!("{annotation}") };
        assert!(warning.starts_with("SpecWarning ConfigMap/a: ") && warning.contains(word), "{warning}");
    }
    for annotation in ["hook: 'PreSync, PostSync'", "sync-options: 'Prune=false,Delete=confirm'", "sync-wave: '-1'"] {
        assert_eq!(warnings(annotation), [""; 0]);
    }
}
