//! Objects that carry a copy of a managed object's tracking marks.

use serde_json::{Value, json};
use tiphys_api::cd::names::annotation::TRACKING_ID;

use super::harness::{Cd, condition, config_map, resource};

/// Makes the three copies of the ConfigMap `original`, and returns the words by which kubectl gets each.
fn make_copies(cd: &Cd) -> [String; 3] {
    let marks = cd.target.get("configmap original")["metadata"].take();
    let (name, elsewhere) = (&cd.target.name, &cd.control.name);
    for (kind, name, collection) in [
        ("ConfigMap", "copy", format!("/api/v1/namespaces/{name}/configmaps")),
        ("ClusterRole", name, "/apis/rbac.authorization.k8s.io/v1/clusterroles".into()),
        ("ConfigMap", "original", format!("/api/v1/namespaces/{elsewhere}/configmaps")),
    ] {
        let metadata = json!({"name": name, "labels": marks["labels"], "annotations": marks["annotations"]});
        // Raw, since kubectl would rewrite the copied record of the last apply.
        cd.target
            .kubectl_with_input(&format!("create --raw {collection} -f -"), json!({"kind": kind, "metadata": metadata}))
            .exits(0);
    }
    ["configmap copy".into(), format!("clusterrole {name}"), format!("configmap original -n {elsewhere}")]
}

fn without_status(app: &Value) -> usize {
    let resources = app["status"]["resources"].as_array().into_iter().flatten();
    resources.filter(|entry| entry["status"].is_null() && entry["requiresPruning"].is_null()).count()
}

/// The rows of the tree that are marked as copies, from their branch on.
fn copies_in_tree(cd: &Cd) -> Vec<String> {
    let page = cd.tiphys(&format!("app get {} --output tree", cd.target.name)).exits(0).stdout;
    page.lines().filter(|row| row.contains("not managed")).map(str::to_owned).collect()
}

fn copies_have_no_effect(name: &str, method: &str) {
    let cd = Cd::with_settings(name, json!({"application.resourceTrackingMethod": method}));
    for map in ["original", "pruned", "stays"] {
        cd.repo.write(&format!("app/{map}.yaml"), config_map(map, json!({"k": "git"})));
    }
    cd.repo.write("app/README", "keeps the folder").commit();
    let app = cd.app(json!({"syncPolicy": {"automated": {"prune": true, "selfHeal": true}}}));
    app.wait_until("Synced", "Healthy");
    let copies = make_copies(&cd);
    let versions = || copies.each_ref().map(|copy| cd.target.get(copy)["metadata"]["resourceVersion"].take());
    let untouched = versions();

    let status = app.wait(|app| without_status(app) == 3)["status"].take();
    assert_eq!([&status["sync"]["status"], &status["health"]["status"]], ["Synced", "Healthy"]);
    let page = cd.tiphys(&format!("app get {name} --output tree")).exits(0).stdout;
    let below = Vec::from_iter(page.lines().skip_while(|row| !row.starts_with("ConfigMap/original ")).skip(1).take(3));
    assert_eq!(below, copies_in_tree(&cd), "{page}");
    assert!(below.len() == 3 && below.iter().all(|row| row.starts_with(['├', '└'])), "{page}");

    cd.repo.remove("app/pruned.yaml").commit();
    app.refresh();
    cd.target.wait_until_gone("configmap pruned");
    cd.target.patch("configmap original", json!({"data": {"k": "edited"}}));
    cd.target.wait_for("configmap", "original", |map| map["data"]["k"] == "git");

    // Were the copies counted as staying, this would prune all that the app really has.
    cd.repo.remove("app/original.yaml").remove("app/stays.yaml").commit();
    app.refresh();
    app.wait(|app| condition(app, "SyncError").is_some_and(|message| message.contains("wipe out all resources")));
    assert!(cd.target.find("configmap original").is_some() && cd.target.find("configmap stays").is_some());

    cd.repo.write("app/stays.yaml", config_map("stays", json!({"k": "git"}))).commit();
    app.refresh();
    cd.target.wait_until_gone("configmap original");
    assert_eq!(without_status(&app.wait_until("Synced", "Healthy")), 3);
    let strays = copies_in_tree(&cd);
    let is_explained =
        |row: &String| row.starts_with('C') && row.contains("copied from ConfigMap original, which does not exist");
    assert!(strays.len() == 3 && strays.iter().all(is_explained), "{strays:#?}");

    app.delete_with_cascade();
    assert_eq!(cd.target.find("configmap stays"), None);
    assert_eq!(versions(), untouched);
    cd.target.kubectl(&format!("delete clusterrole {name}")).exits(0);
}

#[test]
#[ignore = "needs the test cluster"]
fn copies_have_no_effect_under_annotation_tracking() {
    copies_have_no_effect("copied-id", "annotation");
}

#[test]
#[ignore = "needs the test cluster"]
fn copies_have_no_effect_under_annotation_and_label_tracking() {
    copies_have_no_effect("copied-both", "annotation+label");
}

#[test]
#[ignore = "needs the test cluster"]
fn copies_have_no_effect_under_label_tracking() {
    copies_have_no_effect("copied-label", "label");
}

#[test]
#[ignore = "needs the test cluster"]
fn an_object_whose_id_names_an_old_group_stays_managed_and_gets_a_new_id() {
    let cd = Cd::new("moved-group");
    let mut policy = json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "p"}, "spec": {"podSelector": {}}});
    cd.repo.write("app/policy.yaml", &policy).commit();
    policy["metadata"]["annotations"] = json!({TRACKING_ID: "moved-group:extensions/NetworkPolicy:moved-group/p"});
    cd.target.kubectl_with_input("apply -f -", policy).exits(0);
    let uid = cd.target.get("networkpolicy p")["metadata"]["uid"].take();

    let app = cd.app(json!({}));
    let entry = resource(&app.wait_until("OutOfSync", "Healthy"), "NetworkPolicy", "p").clone();
    assert_eq!((&entry["status"], &entry["requiresPruning"]), (&json!("OutOfSync"), &Value::Null));
    assert_eq!(app.synced(json!({"prune": true}))["status"]["sync"]["status"], "Synced");
    let metadata = cd.target.get("networkpolicy p")["metadata"].take();
    assert_eq!(metadata["annotations"][TRACKING_ID], "moved-group:networking.k8s.io/NetworkPolicy:moved-group/p");
    assert_eq!(metadata["uid"], uid);
}
