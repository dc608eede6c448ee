use std::os::unix::fs::PermissionsExt;
use std::{fs, thread};

use tempfile::tempdir;
use tiphys_api::workflow::{NodePhase, Progress, ShutdownStrategy, Template, Workflow};
use tiphys_store::{Error, Extent, Request, Setup, Store, Writer};

use crate::{by_id, node, workflow};

fn save(writer: &mut Writer<'_>, extent: Extent, workflow: &Workflow, changed: &[&str]) {
    changed.iter().for_each(|id| writer.node_changed(&workflow.status.nodes[*id]));
    writer.head_changed();
    writer.save(extent, workflow, |id| workflow.status.nodes.get(id)).expect("the store takes the write");
}

#[test]
fn a_run_reads_back_as_it_was_last_saved() {
    let folder = tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let lease = store.lease("uid-of-a").unwrap().unwrap();
    let mut live = workflow("a");
    let mut writer = Writer::create(&store, &lease, &live, &Setup::default()).unwrap();

    live.status.nodes = by_id([node("root", NodePhase::Running), node("z", NodePhase::Pending)]);
    live.status.nodes.get_mut("root").unwrap().children = vec!["z".into()];
    save(&mut writer, Extent::Outcomes, &live, &["root", "z"]);

    live.status.nodes.extend(by_id([node("z", NodePhase::Failed), node("b", NodePhase::Running)]));
    live.status.nodes.get_mut("root").unwrap().children.push("b".into());
    live.metadata.labels = Some([("phase".into(), "Running".into())].into());
    live.spec.shutdown = Some(ShutdownStrategy::Stop);
    live.status.stored_templates.insert("namespaced/t/x".into(), Template::default());
    live.status.stored_workflow_template_spec = Some(Box::new(live.spec.clone()));
    save(&mut writer, Extent::Outcomes, &live, &["root", "z", "b"]);

    let other = Store::open(folder.path()).unwrap();
    assert_eq!(other.workflow(writer.key()).unwrap(), live);
    let outline = other.outline(writer.key()).unwrap();
    assert_eq!(outline.spec.shutdown, Some(ShutdownStrategy::Stop));
    assert!(outline.spec.templates.is_empty() && outline.status.nodes.is_empty());
}

#[test]
fn progress_waits_for_a_full_save_but_a_new_child_does_not() {
    let folder = tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let lease = store.lease("uid-of-a").unwrap().unwrap();
    let mut live = workflow("a");
    live.status.nodes = by_id([node("loop", NodePhase::Running)]);
    let mut writer = Writer::create(&store, &lease, &live, &Setup::default()).unwrap();

    live.status.nodes.extend(by_id([node("item", NodePhase::Pending)]));
    let group = live.status.nodes.get_mut("loop").unwrap();
    group.children.push("item".into());
    group.progress = Some(Progress::new(0, 1));
    save(&mut writer, Extent::Outcomes, &live, &["loop", "item"]);
    let stored = store.workflow(writer.key()).unwrap();
    assert_eq!(stored.status.nodes["loop"].children, ["item"]);
    assert_eq!(stored.status.nodes["loop"].progress, None);

    save(&mut writer, Extent::Everything, &live, &[]);
    assert_eq!(store.workflow(writer.key()).unwrap(), live);
}

#[test]
fn a_taken_name_is_refused_and_the_stored_run_is_kept() {
    let folder = tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let lease = store.lease("uid-of-a").unwrap().unwrap();
    let first = Writer::create(&store, &lease, &workflow("a"), &Setup::default()).unwrap();

    let mut second = workflow("a");
    second.metadata.uid = Some("another".into());
    assert!(matches!(Writer::create(&store, &lease, &second, &Setup::default()), Err(Error::NameTaken(_))));
    assert_eq!(store.workflow(first.key()).unwrap(), workflow("a"));
}

#[test]
fn a_run_is_alive_for_as_long_as_its_lease_is_held() {
    let folder = tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let lease = store.lease("uid-of-a").unwrap().unwrap();
    let run = Writer::create(&store, &lease, &workflow("a"), &Setup::default()).unwrap().key().clone();
    assert!(store.is_alive(&run).unwrap());
    assert!(store.lease(&run.uid).unwrap().is_none());

    drop(lease);
    assert!(!store.is_alive(&run).unwrap());
}

#[test]
fn a_request_is_delivered_once_and_not_to_a_later_process() {
    let folder = tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let lease = store.lease("uid-of-a").unwrap().unwrap();
    let mut writer = Writer::create(&store, &lease, &workflow("a"), &Setup::default()).unwrap();
    let run = writer.key().clone();

    store.ask(&run, &Request::ResumeWorkflow).unwrap();
    store.ask(&run, &Request::Stop).unwrap();
    assert_eq!(writer.take_requests().unwrap(), [Request::ResumeWorkflow, Request::Stop]);
    assert_eq!(writer.take_requests().unwrap(), []);

    store.ask(&run, &Request::Terminate).unwrap();
    let mut later = Writer::replace(&store, &lease, run, &workflow("a"), &Setup::default()).unwrap();
    assert_eq!(later.take_requests().unwrap(), []);
}

#[test]
fn deleting_removes_the_rows_and_the_folder() {
    let folder = tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let lease = store.lease("uid-of-a").unwrap().unwrap();
    let run = Writer::create(&store, &lease, &workflow("a"), &Setup::default()).unwrap().key().clone();
    let read_only = lease.folder().join("claims");
    fs::create_dir(&read_only).unwrap();
    fs::write(read_only.join("data"), "x").unwrap();
    fs::set_permissions(&read_only, fs::Permissions::from_mode(0o500)).unwrap();

    store.delete(&run, lease).unwrap();
    assert_eq!(store.runs(None, None).unwrap(), []);
    assert!(matches!(store.workflow(&run), Err(Error::Deleted(_))));
    assert!(!store.run_folder(&run.uid).exists());
}

#[test]
fn many_writers_can_start_on_a_store_that_does_not_exist_yet() {
    let parent = tempdir().unwrap();
    let folder = &parent.path().join("tiphys");
    thread::scope(|scope| {
        for index in 0..8 {
            scope.spawn(move || {
                let store = Store::open(folder).unwrap();
                let mut live = workflow(&format!("run-{index}"));
                let lease = store.lease(live.metadata.uid.as_deref().unwrap()).unwrap().unwrap();
                let mut writer = Writer::create(&store, &lease, &live, &Setup::default()).unwrap();
                for id in (0..20).map(|step| step.to_string()) {
                    live.status.nodes.insert(id.clone(), node(&id, NodePhase::Succeeded));
                    save(&mut writer, Extent::Outcomes, &live, &[&id]);
                }
            });
        }
    });
    let store = Store::open(folder).unwrap();
    let runs = store.runs(None, None).unwrap();
    let counts: Vec<_> = runs.iter().map(|run| store.workflow(run).unwrap().status.nodes.len()).collect();
    assert_eq!(counts, [20; 8]);
}

#[test]
fn only_the_owner_can_read_the_store() {
    let parent = tempdir().unwrap();
    let folder = parent.path().join("tiphys");
    let store = Store::open(&folder).unwrap();
    let lease = store.lease("uid").unwrap().unwrap();
    for path in [&folder, &folder.join("runs.db"), &folder.join("runs.db-wal"), lease.folder()] {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}
