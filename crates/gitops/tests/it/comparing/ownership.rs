//! Marks, and what they prove.

use serde_json::{Value, json};
use tiphys_api::cd::names::annotation::{INSTALLATION_ID, LAST_APPLIED, TRACKING_ID};
use tiphys_api::cd::names::label::INSTANCE;
use tiphys_gitops::compare::State;
use tiphys_gitops::tracking::{Purpose, Unproven};

use super::{World, copy_of, edited, managed, managed_by_us, object, resource};

const ROLE: &str = "rbac.authorization.k8s.io/v1 ClusterRole";
const DEFINITION: &str = "apiextensions.k8s.io/v1 CustomResourceDefinition things.a.test";

fn prove(world: &World, live: &Value, purpose: Purpose) -> Result<(), Unproven> {
    world.context().prove(&resource(live), purpose).map(drop)
}

fn with_id(identity: &str, id: &str) -> Value {
    object(identity, &format!("metadata: {{namespace: web, annotations: {{{TRACKING_ID}: '{id}'}}}}"))
}

#[test]
fn marks_are_as_argo_cds() {
    let mut world = World::with(
        json!({}),
        &[("application.resourceTrackingMethod", "annotation+label"), ("installationID", "one")],
    );
    let role = world.target(&object(&format!("{ROLE} system:a"), "metadata: {namespace: stray}"));
    assert_eq!(role.annotation(TRACKING_ID), Some("shop:rbac.authorization.k8s.io/ClusterRole:web/system:a"));
    assert_eq!(
        (role.annotation(INSTALLATION_ID), role.label(INSTANCE), role.namespace()),
        (Some("one"), Some("shop"), "")
    );

    world.app.metadata.namespace = Some("team".into());
    world.app.metadata.name = Some(format!("{}-b", "a".repeat(57)));
    let map = world.target(&object("v1 ConfigMap c", "metadata: {namespace: other}"));
    assert_eq!(map.annotation(TRACKING_ID).unwrap(), format!("team_{}-b:/ConfigMap:other/c", "a".repeat(57)));
    assert_eq!(map.label(INSTANCE).unwrap(), format!("team_{}", "a".repeat(57)));

    let labelled = World::tracked_by("label").target(&object("v1 ConfigMap c", ""));
    assert_eq!((labelled.annotation(TRACKING_ID), labelled.label(INSTANCE)), (None, Some("shop")));
}

#[test]
fn a_copy_proves_nothing_under_any_method() {
    for method in ["annotation", "annotation+label", "label"] {
        let world = World::tracked_by(method);
        let original = world.applied(&object("v1 ConfigMap a", ""));
        assert_eq!(prove(&world, &original, Purpose::Remove), Ok(()));
        for (identity, namespace) in
            [("v1 ConfigMap b", "web"), ("v1 ConfigMap a", "other"), (&format!("{ROLE} a"), "")]
        {
            let copy = copy_of(&original, identity, namespace);
            assert_eq!(
                prove(&world, &copy, Purpose::Remove),
                Err(Unproven::Copy(resource(&original).key().clone().into()))
            );
        }
    }
}

#[test]
fn a_label_proves_ownership_only_if_we_put_it_there() {
    let world = World::tracked_by("label");
    let applied = world.applied(&object("v1 ConfigMap a", ""));
    let labelled = edited(&applied, "metadata: {annotations: null}");
    let label = format!("{{'f:metadata': {{'f:labels': {{'f:{INSTANCE}': {{}}}}}}}}");
    let record = format!("{{'f:metadata': {{'f:annotations': {{'f:{LAST_APPLIED}': {{}}}}}}}}");
    assert_eq!(prove(&world, &managed_by_us(labelled.clone(), &label), Purpose::Remove), Ok(()));
    for others in
        [managed(labelled, "helm", "Update", &label), managed(applied, "kubectl-client-side-apply", "Update", &record)]
    {
        assert_eq!(prove(&world, &others, Purpose::Remove), Err(Unproven::OnlyLabelled));
    }
}

#[test]
fn installation_ids_must_match_both_ways() {
    let (plain, named) = (World::new(), World::with(json!({}), &[("installationID", "one")]));
    for (maker, other) in [(&plain, &named), (&named, &plain)] {
        let live = maker.applied(&object("v1 ConfigMap a", ""));
        assert_eq!(maker.settings.tracking.claimant(&live).as_deref(), Some("shop"));
        assert_eq!(other.settings.tracking.claimant(&live), None);
        assert_eq!(prove(other, &live, Purpose::Recreate), Err(Unproven::OtherInstallation));
    }
}

#[test]
fn what_git_names_may_be_recreated_unless_it_is_anothers() {
    let world = World::new();
    for (id, to_remove, to_recreate) in [
        ("nonsense", Err(Unproven::Untracked), Ok(())),
        ("shop:/ConfigMap:web/a", Ok(()), Ok(())),
        ("team_b:/ConfigMap:web/a", Err(Unproven::OtherApp("team_b".into())), Err(Unproven::OtherApp("team_b".into()))),
    ] {
        let live = with_id("v1 ConfigMap a", id);
        assert_eq!(
            [Purpose::Remove, Purpose::Recreate].map(|purpose| prove(&world, &live, purpose)),
            [to_remove, to_recreate]
        );
    }
}

#[test]
fn definitions_children_and_what_the_project_forbids_are_never_removed() {
    let mut world = World::new();
    assert_eq!(world.target(&object(DEFINITION, "")).annotation(TRACKING_ID), None);
    let stamped = world.applied(&object(DEFINITION, "metadata: {namespace: stray}"));
    assert_eq!(prove(&world, &stamped, Purpose::Remove), Err(Unproven::Definition));

    let child = edited(&world.applied(&object("v1 ConfigMap a", "")), "metadata: {ownerReferences: [{name: o}]}");
    assert_eq!(
        (prove(&world, &child, Purpose::Remove), world.settings.tracking.claimant(&child)),
        (Err(Unproven::HasOwner), None)
    );

    let role = world.applied(&object(&format!("{ROLE} r"), ""));
    world.project.spec.cluster_resource_whitelist.clear();
    assert!(matches!(prove(&world, &role, Purpose::Recreate), Err(Unproven::NotPermitted(_))));
}

#[test]
fn a_hook_whose_name_was_generated_after_argo_cd_stamped_it_is_the_apps_own() {
    let hook = edited(
        &with_id("batch/v1 Job run-x1", "shop:batch/Job:web/"),
        "metadata: {annotations: {argocd.argoproj.io/hook: Sync}}",
    );
    let fields = format!("{{'f:metadata': {{'f:annotations': {{'f:{TRACKING_ID}': {{}}}}}}}}");
    assert_eq!(prove(&World::new(), &managed_by_us(hook.clone(), &fields), Purpose::Remove), Ok(()));
    assert!(prove(&World::new(), &managed(hook, "kubectl-create", "Update", &fields), Purpose::Remove).is_err());
}

#[test]
fn an_object_whose_group_has_moved_stays_managed() {
    let (world, ingress) = (World::new(), "networking.k8s.io/v1 Ingress i");
    let live = with_id(ingress, "shop:extensions/Ingress:web/i");
    let diff = world.diff(&object(ingress, ""), &live);
    assert_eq!(diff.predicted["metadata"]["annotations"][TRACKING_ID], "shop:networking.k8s.io/Ingress:web/i");
    assert_eq!(world.compare(&[], &[live]).resources[0].state, State::Extraneous);
    assert!(prove(&world, &with_id(ingress, "shop:a.test/Ingress:web/i"), Purpose::Remove).is_err());
}

#[test]
fn a_change_from_labels_to_annotations_is_no_drift() {
    let manifest = object("v1 ConfigMap a", "");
    assert_eq!(World::new().drift(&manifest, &World::tracked_by("label").applied(&manifest)), "");
    assert_ne!(World::new().drift(&manifest, &edited(&manifest, "metadata: {namespace: web}")), "");
}
