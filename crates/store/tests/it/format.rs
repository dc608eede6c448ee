use std::fs;
use std::path::Path;

use rusqlite::Connection;
use tempfile::{TempDir, tempdir};
use tiphys_api::workflow::{NodePhase, WorkflowPhase};
use tiphys_store::{Error, Runtime, Store};

fn store_from(sql: &str) -> TempDir {
    let folder = tempdir().expect("a temporary folder");
    Connection::open(folder.path().join("runs.db")).and_then(|db| db.execute_batch(sql)).expect("valid SQL");
    folder
}

fn refusal_leaving_the_file_alone(folder: &Path) -> Error {
    let contents = || fs::read(folder.join("runs.db")).expect("the file is there");
    let before = contents();
    let error = Store::open(folder).expect_err("the store is refused");
    assert!(contents() == before, "the file was changed");
    error
}

const FORMAT_1: &str = include_str!("format-1.sql");

#[test]
fn a_store_of_format_1_is_read() {
    let folder = store_from(FORMAT_1);
    let store = Store::open(folder.path()).unwrap();
    let [run] = &store.runs(Some("default"), Some("nightly")).unwrap()[..] else { panic!("one run is stored") };

    let workflow = store.workflow(run).unwrap();
    assert_eq!(workflow.status.phase, WorkflowPhase::Failed);
    assert_eq!(workflow.spec.templates[0].name, "main");
    assert_eq!(workflow.status.stored_templates.len(), 1);
    assert_eq!(workflow.status.nodes["nightly"].children, ["nightly-1"]);
    assert_eq!(workflow.status.nodes["nightly-1"].phase, NodePhase::Failed);

    let setup = store.setup(run).unwrap();
    assert_eq!(setup.settings.runtime, Runtime::Sandbox);
    assert_eq!(setup.settings.jobs.map(usize::from), Some(4));
    assert_eq!(setup.settings.shared_env, ["TOKEN"]);
    assert_eq!(setup.workflow_templates["tools"].templates[0].name, "check");
    assert_eq!(setup.config_maps["limits"].data.as_ref().unwrap()["size"], "3");
    assert_eq!(setup.secret_sources, [Path::new("/srv/secrets.yaml")]);
    assert!(!store.is_alive(run).unwrap());
}

#[test]
fn a_store_of_format_2_is_read() {
    let folder = store_from(&[FORMAT_1, include_str!("format-2.sql")].concat());
    let store = Store::open(folder.path()).unwrap();
    let [cron] = &store.resources("CronWorkflow", None, None).unwrap()[..] else { panic!("one is stored") };
    assert_eq!(cron["metadata"]["resourceVersion"], "7");
    assert_eq!(cron["status"]["lastScheduledTime"], "2026-01-05T02:00:00Z");
    assert_eq!(store.workflow(&store.runs(None, None).unwrap()[0]).unwrap().status.nodes.len(), 2);
}

#[test]
fn a_newer_format_is_refused() {
    let folder = store_from(&format!("{FORMAT_1} PRAGMA user_version = 99;"));
    let error = refusal_leaving_the_file_alone(folder.path());
    assert!(matches!(error, Error::NewerFormat { found: 99, .. }), "{error}");
}

#[test]
fn a_file_that_is_no_database_is_refused() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("runs.db"), "not a database\n".repeat(500)).unwrap();
    assert!(matches!(refusal_leaving_the_file_alone(folder.path()), Error::Corrupt { .. }));
}

#[test]
fn the_database_of_another_program_is_refused() {
    let folder = store_from("CREATE TABLE runs (miles REAL);");
    assert!(matches!(refusal_leaving_the_file_alone(folder.path()), Error::Corrupt { .. }));
}

#[test]
fn a_damaged_row_is_named() {
    let folder = store_from(&format!("{FORMAT_1} UPDATE nodes SET json = '{{' WHERE id = 2;"));
    let store = Store::open(folder.path()).unwrap();
    let run = &store.runs(None, None).unwrap()[0];
    let error = store.workflow(run).unwrap_err().to_string();
    assert!(error.contains("nightly") && error.contains("status.nodes"), "{error}");
}

#[test]
fn a_store_of_format_1_takes_resources_and_keeps_its_runs() {
    let folder = store_from(FORMAT_1);
    let store = Store::open(folder.path()).unwrap();
    let key = tiphys_store::ResourceKey { kind: "WorkflowTemplate", namespace: "lab", name: "t" };
    let first = store.add_resource(key, &serde_json::json!({"metadata": {"name": "t"}})).unwrap().unwrap();
    assert_eq!(store.add_resource(key, &first).unwrap(), None);
    let second = store.replace_resource(key, &first).unwrap().unwrap();
    assert_eq!(store.replace_resource(key, &first).unwrap(), None, "it has been changed since");
    assert_eq!(store.resources(key.kind, Some("lab"), None).unwrap(), [second]);
    assert_eq!(store.statuses().unwrap().len(), store.runs(None, None).unwrap().len());
}
