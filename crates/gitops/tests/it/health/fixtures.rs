//! Argo CD's own test cases for the kinds that it judges by script.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_api::cd::names::finalizer;
use tiphys_api::manifest;
use tiphys_gitops::health::Checks;

fn read(path: &Path) -> Value {
    manifest::parse(&fs::read_to_string(path).unwrap()).into_result().unwrap()[0].to_value()
}

fn subfolders(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

#[test]
fn every_fixture_has_the_expected_status() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus/argocd/health");
    if !corpus.exists() {
        return eprintln!("skipped: {} is absent", corpus.display());
    }
    let (mut count, mut wrong) = (0, Vec::new());
    for kind in subfolders(corpus).flat_map(subfolders) {
        for case in read(&kind.join("health_test.yaml"))["tests"].as_array().unwrap() {
            let path = kind.join(case["inputPath"].as_str().unwrap());
            let mut object = read(&path);
            // Some were saved while they were being deleted. The finalizer lets their kind's rule decide all the same.
            object["metadata"]["finalizers"] = json!([finalizer::HOOK]);
            let health = Checks::default().health(&object, Timestamp::UNIX_EPOCH);
            if health.as_ref().is_none_or(|health| case["healthStatus"]["status"] != health.status.as_str()) {
                wrong.push(format!("{}: {health:?}", path.display()));
            }
            count += 1;
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert_eq!(count, 162);
}
