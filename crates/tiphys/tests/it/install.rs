//! What `tiphys install` does with no cluster.

use serde_json::json;
use tiphys_api::manifest;

use crate::support::Home;

fn printed_kinds(flags: &str) -> Vec<String> {
    let printed = Home::new().tiphys(&format!("install --print --kubeconfig absent {flags}")).exits(0).stdout;
    let documents = manifest::parse(&printed).into_result().expect("it prints YAML");
    documents.iter().map(|document| document.kind().to_owned()).collect()
}

#[test]
fn print_needs_no_cluster_and_holds_no_config_map() {
    let kinds = printed_kinds("");
    assert_eq!(kinds.last().unwrap(), "Deployment");
    assert!(!kinds.contains(&"ConfigMap".to_owned()));
    assert_eq!(printed_kinds("--crds-only"), ["CustomResourceDefinition"; 11]);
    assert_eq!(printed_kinds("--crds-only --only apps"), ["CustomResourceDefinition"; 3]);
}

#[test]
fn a_bad_namespace_or_a_cluster_that_is_down_is_named() {
    let home = Home::new();
    home.tiphys("install --print -n Not_A_Name").exits(2).says("lower-case letters");
    let kubeconfig = json!({
        "clusters": [{"name": "down", "cluster": {"server": "http://127.0.0.1:1"}}],
        "contexts": [{"name": "down", "context": {"cluster": "down"}}],
    });
    home.write("kubeconfig", kubeconfig.to_string());
    home.tiphys("install --kubeconfig kubeconfig --context down").exits(2).says("Connection refused");
}
