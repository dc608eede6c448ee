//! Argo CD's example apps.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use super::{Product, Products, doctor, identity, sync_all};
use crate::cluster::apps::harness::{App, Cd};
use crate::cluster::harness::{Namespace, documents};
use crate::support::repository;

/// Its chart comes from a public repository.
const NEEDS_OUTSIDE_HOST: &str = "helm-dependency";
/// Nothing here gives an Ingress or a load balancer an address, or runs a Rollout.
const NEVER_HEALTHY: [&str; 4] = ["blue-green", "jsonnet-guestbook", "jsonnet-guestbook-tla", "sock-shop"];

const ROLLOUT_DEFINITION: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rollouts.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: Rollout, plural: rollouts}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}";

pub(super) fn render_alike_and_sync(products: &Products) {
    let corpus = repository().join("../shared/corpus/argocd/example-apps");
    let Ok(entries) = fs::read_dir(&corpus) else { return eprintln!("skipped: {} is absent", corpus.display()) };
    let names = entries.map(|entry| entry.expect("the folder is readable").file_name().display().to_string());
    let names: Vec<_> = names.filter(|name| name != NEEDS_OUTSIDE_HOST).collect();
    assert_eq!(names.len(), 11, "{names:?}");

    let cd = products.cd;
    cd.repo.copy(&corpus, "examples").commit();
    cd.control.apply(ROLLOUT_DEFINITION);
    // The app of apps puts its children there, where neither controller looks.
    let _children = Namespace::empty("argocd");
    let apps: Vec<_> = names.iter().map(|name| create(cd, name)).collect();

    for (name, app) in names.iter().zip(&apps) {
        let ours = cd.tiphys(&format!("app manifests {} --revision main", app.name)).exits(0).stdout;
        let mut theirs = products.argocd.manifests(&app.name);
        // Argo CD leaves this to its controller.
        for object in theirs.iter_mut().filter(|object| object["metadata"]["namespace"].is_null()) {
            object["metadata"]["namespace"] = json!(name);
        }
        let (ours, theirs) = (by_identity(documents(&ours)), by_identity(theirs));
        assert!(!ours.is_empty() && ours.keys().eq(theirs.keys()), "{:?} are not {:?}", ours.keys(), theirs.keys());
        for (key, object) in &ours {
            assert_eq!(object, &theirs[key], "{key} of {}", app.name);
        }
    }

    products.start(Product::Tiphys);
    sync_all(&apps);
    for (name, app) in names.iter().zip(&apps) {
        let health = if NEVER_HEALTHY.contains(&name.as_str()) { "Progressing" } else { "Healthy" };
        app.wait_until("Synced", health);
    }
    cd.target.kubectl("wait deployments --all --all-namespaces --for condition=Available --timeout 300s").exits(0);
    products.hand_over(&apps, Product::ArgoCd);
    doctor::agrees_on(cd, &apps);
    products.forget_apps();
}

fn create<'a>(cd: &'a Cd, name: &str) -> App<'a> {
    let mut spec = json!({
        "source": {"path": format!("examples/{name}")},
        "destination": {"namespace": name},
        "syncPolicy": {"syncOptions": ["CreateNamespace=true"]},
    });
    if name == "apps" {
        spec["source"]["helm"] =
            json!({"parameters": [{"name": "config.spec.source.repoURL", "value": cd.repo.url()}]});
    }
    cd.another_app(name, spec)
}

fn by_identity(objects: Vec<Value>) -> BTreeMap<String, Value> {
    objects.into_iter().map(|object| (identity(&object), object)).collect()
}
