//! Our CRDs against Argo's.

use serde_json::{Value, json};
use tiphys_api::crd;

use crate::corpus;

/// What a client can tell of a CRD, its schema aside.
fn surface(definition: &Value) -> Value {
    let (spec, version) = (&definition["spec"], &definition["spec"]["versions"][0]);
    let columns = version["additionalPrinterColumns"].as_array().into_iter().flatten();
    let columns: Value =
        columns.map(|column| json!([column["name"], column["type"], column["jsonPath"], column["priority"]])).collect();
    json!({
        "name": definition["metadata"]["name"], "group": spec["group"], "names": spec["names"], "scope": spec["scope"],
        "version": version["name"], "status": version["subresources"]["status"], "columns": columns,
        "required": version["schema"]["openAPIV3Schema"]["required"],
    })
}

#[test]
fn clients_find_the_names_columns_and_subresources_that_argo_has() {
    let Some(folder) = corpus::find("crds") else { return };
    let theirs = corpus::documents(&folder);
    assert_eq!(theirs.len(), crd::WORKFLOWS.len());
    for theirs in theirs.iter().map(|(_, document)| document.to_value()) {
        let ours = crd::WORKFLOWS.iter().find(|ours| theirs["spec"]["names"]["kind"] == ours.kind).unwrap();
        assert_eq!(surface(&ours.manifest()), surface(&theirs));
    }
}

#[test]
fn clients_find_the_names_columns_and_subresources_that_argo_cd_has() {
    for theirs in corpus::argo_cd_crds() {
        let ours =
            crd::APPS.iter().chain(&crd::SETS).find(|ours| theirs["spec"]["names"]["kind"] == ours.kind).unwrap();
        assert_eq!(surface(&ours.manifest()), surface(&theirs));
    }
}
