//! Argo's own examples.

use std::fs;
use std::path::{Path, PathBuf};

use tiphys_api::json::{FieldProblemKind, Json};
use tiphys_api::manifest::{self, Document};
use tiphys_api::workflow::{ClusterWorkflowTemplate, CronWorkflow, Workflow, WorkflowEventBinding, WorkflowTemplate};

/// A path inside the Workflows corpus, or `None` with a note where there is no corpus.
pub(crate) fn find(path: &str) -> Option<PathBuf> {
    find_in("workflows", path)
}

/// The definitions that Argo CD installs.
pub(crate) fn argo_cd_crds() -> Vec<serde_json::Value> {
    let folder = find_in("argocd", "crds");
    folder.iter().flat_map(|folder| documents(folder)).map(|(_, document)| document.to_value()).collect()
}

fn find_in(corpus: &str, path: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus").join(corpus).join(path);
    if !path.exists() {
        eprintln!("skipped: {} is absent", path.display());
    }
    path.exists().then_some(path)
}

/// Every document of every YAML file below `folder`.
pub(crate) fn documents(folder: &Path) -> Vec<(PathBuf, Document)> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(documents(&path));
        } else if path.extension().is_some_and(|extension| extension == "yaml") {
            let parsed = manifest::parse(&manifest::decode_text(&fs::read(&path).unwrap()).unwrap());
            assert_eq!(parsed.errors, [], "{}", path.display());
            found.extend(parsed.documents.into_iter().map(|document| (path.clone(), document)));
        }
    }
    found
}

fn assert_decodes_and_round_trips<T: Json + PartialEq + std::fmt::Debug>(path: &Path, document: &Document) {
    let decoded = document.decode::<T>();
    // Some examples do repeat a key.
    let problem = decoded.problems.iter().find(|problem| !matches!(problem.kind, FieldProblemKind::DuplicateKey(_)));
    assert_eq!(problem, None, "{}", path.display());
    assert_eq!(T::from_json_str(&decoded.value.to_json_string()).unwrap(), decoded.value, "{}", path.display());
    let written = decoded.value.to_json();
    assert_eq!(manifest::parse_value(&manifest::to_yaml(&written)).unwrap(), written, "{}", path.display());
}

#[test]
fn every_example_decodes_without_a_problem_and_reads_back_equal() {
    let Some(examples) = find("examples") else { return };
    let mut checked = 0;
    for (path, document) in documents(&examples) {
        let check = match document.kind() {
            Workflow::KIND => assert_decodes_and_round_trips::<Workflow>,
            WorkflowTemplate::KIND => assert_decodes_and_round_trips::<WorkflowTemplate>,
            ClusterWorkflowTemplate::KIND => assert_decodes_and_round_trips::<ClusterWorkflowTemplate>,
            CronWorkflow::KIND => assert_decodes_and_round_trips::<CronWorkflow>,
            WorkflowEventBinding::KIND => assert_decodes_and_round_trips::<WorkflowEventBinding>,
            _ => continue,
        };
        check(&path, &document);
        checked += 1;
    }
    assert!(checked > 200, "only {checked} examples were found");
}
