//! `tiphys doctor`, on what Argo CD has recorded.

use serde_json::{Value, json};

use super::{Product, Products, sync_all};
use crate::cluster::apps::harness::{App, Cd, config_map, resource};
use crate::cluster::doctor::{as_reader, assert_finds};
use crate::support::{Outcome, eventually};

/// Argo CD has a health script for it, and Tiphys has no rule.
const CANARY_DEFINITION: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: canaries.flagger.app}
spec:
  group: flagger.app
  scope: Namespaced
  names: {kind: Canary, plural: canaries}
  versions: [{name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]";

fn examine(cd: &Cd) -> Outcome {
    as_reader(&cd.control, &format!("--only apps --argocd-namespace {} -o json", cd.control.name))
}

/// Argo CD may be a moment behind its cluster.
#[track_caller]
pub(super) fn agrees_on(cd: &Cd, apps: &[App]) {
    let mut report = Value::Null;
    let agrees = eventually(|| {
        let outcome = examine(cd);
        report = outcome.json();
        outcome.code == Some(0)
    });
    assert!(agrees && report["comparedApps"] == apps.len(), "{report:#}");
}

pub(super) fn finds_the_real_differences(products: &Products) {
    let cd = products.cd;
    cd.configure(json!({"application.resourceTrackingMethod": "label"}));
    cd.control.apply(CANARY_DEFINITION);
    let canary = json!({"apiVersion": "flagger.app/v1beta1", "kind": "Canary", "metadata": {"name": "c"}});
    cd.repo.write("doctor/canary.json", canary).write("doctor/old.json", config_map("old", json!({}))).commit();
    let apps = [cd.another_app("doctor", json!({"source": {"path": "doctor"}}))];
    products.start(Product::ArgoCd);
    // Argo CD remembers where the branch was.
    apps[0].refresh();
    sync_all(&apps);

    // Both would prune what has left git. Only Argo CD would prune what another program copied the label to.
    cd.repo.remove("doctor/old.json").commit();
    let mut copy = config_map("copy", json!({}));
    copy["metadata"]["labels"] = json!({"app.kubernetes.io/instance": apps[0].name});
    cd.target.kubectl_with_input("create --field-manager copier -f -", copy).exits(0);
    apps[0].refresh();
    apps[0].wait(|app| ["old", "copy"].iter().all(|name| resource(app, "ConfigMap", name)["requiresPruning"] == true));

    let before = products.versions(&apps);
    let report = examine(cd).exits(1).json();
    let expected = [
        ["different", "Canary.flagger.app", "would lose its health check"],
        ["different", &apps[0].name, "it is Unknown for Argo CD, and Healthy for Tiphys"],
        ["different", &apps[0].name, "Argo CD would prune ConfigMap beside/copy, and Tiphys would not"],
    ];
    assert_finds(&report, &expected);
    assert_eq!(report["counts"], json!({"unsupported": 0, "different": 3, "unchecked": 0, "note": 0}), "{report:#}");
    assert_eq!(products.versions(&apps), before);
}
