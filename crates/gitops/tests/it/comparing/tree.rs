//! The resource tree.

use serde_json::{Value, json};
use tiphys_api::cd::OrphanedResourcesMonitorSettings;
use tiphys_gitops::resource::{Inventory, Summary};
use tiphys_gitops::tree::{self, Node, Tree};

use super::{World, copy_of, edited, object};

fn build(world: &World, git: &[Value], live: &[Value]) -> Tree {
    let mut inventory = Inventory::default();
    for object in live {
        let mut summary = Summary::of(object);
        summary.claimant = world.settings.tracking.claimant(object);
        inventory.insert(summary);
    }
    tree::build(&world.context(), &world.compare(git, live), &inventory, &|app| app != "deleted")
}

fn lines(nodes: &[Node]) -> Vec<String> {
    nodes.iter().map(|node| format!("{}{} {:?}", "  ".repeat(node.depth), node.key.name, node.role)).collect()
}

fn owned(identity: &str, rest: &str, owner: &Value) -> Value {
    let mut child = edited(&object(identity, rest), "metadata: {namespace: web}");
    child["metadata"]["ownerReferences"] =
        json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"]}]);
    child
}

#[test]
fn copies_hang_under_their_original_or_say_why_not() {
    let world = World::new();
    let git = [object("v1 ConfigMap a", ""), object("v1 ConfigMap missing", ""), object("v1 Namespace n", "")];
    let [a, missing, namespace] = git.each_ref().map(|manifest| world.applied(manifest));
    let pod = edited(&copy_of(&a, "v1 Pod copy-of-a", "other"), "spec: {containers: [{image: copied}]}");
    let live = [
        pod,
        copy_of(&missing, "v1 ConfigMap lost", "web"),
        copy_of(&namespace, "v1 Namespace copy-of-n", ""),
        a,
        namespace,
    ];
    let tree = build(&world, &git, &live);
    let lost = r#"lost Stray("its tracking marks were copied from ConfigMap missing, which does not exist")"#;
    assert_eq!(
        lines(&tree.nodes),
        ["a Managed", "  copy-of-a Copy", lost, "missing Managed", "n Managed", "  copy-of-n Copy"]
    );
    assert!(tree.summary().images.is_empty());
}

#[test]
fn children_give_the_summary_and_a_cycle_of_owners_ends() {
    let world = World::new();
    let git =
        [object("apps/v1 Deployment d", "metadata: {annotations: {link.argocd.argoproj.io/a: 'https://a.test'}}")];
    let mut deployment = world.applied(&git[0]);
    let set = owned("apps/v1 ReplicaSet d-1", "", &deployment);
    let pod = owned("v1 Pod d-1-x", "spec: {containers: [{image: web}], initContainers: [{image: init}]}", &set);
    deployment["metadata"]["ownerReferences"] = owned("v1 Any any", "", &pod)["metadata"]["ownerReferences"].take();
    let tree = build(&world, &git, &[deployment, set, pod]);
    assert_eq!(lines(&tree.nodes), ["d Managed", "  d-1 Child", "    d-1-x Child"]);
    assert_eq!(
        (tree.summary().images, tree.summary().external_urls),
        (vec!["init".into(), "web".into()], vec!["https://a.test".into()])
    );
}

#[test]
fn orphans_are_what_no_app_has_in_the_destination_namespace() {
    let mut world = World::new();
    let map = |name: &str, id: &str| {
        object(
            &format!("v1 ConfigMap {name}"),
            &format!("metadata: {{namespace: web, annotations: {{argocd.argoproj.io/tracking-id: '{id}'}}}}"),
        )
    };
    let live = [
        map("kube-root-ca.crt", ""),
        map("of-another-app", "other:/ConfigMap:web/of-another-app"),
        map("left-behind", "deleted:/ConfigMap:web/left-behind"),
        map("ours", "shop:/ConfigMap:web/ours"),
        map("plain", ""),
        owned("v1 Pod child", "", &map("plain", "")),
    ];
    assert!(build(&world, &[], &live).orphans.is_empty());
    world.project.spec.orphaned_resources =
        Some(OrphanedResourcesMonitorSettings { warn: Some(true), ..Default::default() });
    let tree = build(&world, &[], &live);
    assert_eq!(lines(&tree.orphans), ["left-behind Orphan", "plain Orphan", "  child Child"]);
    assert_eq!(tree.orphan_warning(&world.context()).unwrap().message, "Application has 3 orphaned resources");
}
