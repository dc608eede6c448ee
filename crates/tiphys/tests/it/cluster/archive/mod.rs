//! The archive and offloaded nodes, with a real PostgreSQL.

mod large;
mod node;

use serde_json::{Value, json};
use tiphys_cluster::workflows::archiving::{ARCHIVED, LABEL, PENDING};

use self::node::{step, while_steps_run};
use super::harness::{IMAGE, Namespace, merge};
use super::postgres::{PostgresServer, config_for};
use crate::support::{eventually, node};

fn configure(ns: &Namespace, database: &PostgresServer, more: Value) {
    let mut persistence =
        json!({"archive": true, "postgresql": config_for(ns, database), "connectionTimeoutSeconds": 60});
    merge(&mut persistence, more);
    ns.configure(json!({"persistence": persistence, "nodeEvents": {"enabled": false}}));
}

fn is_archived(workflow: &Value) -> bool {
    workflow["metadata"]["labels"][LABEL] == ARCHIVED
}

/// Steps of these templates, of which the one named `last` exits with the parameter `code`.
fn spec(first: &str, code: &str) -> Value {
    let arguments = json!({"parameters": [{"name": "code", "value": "{{workflow.parameters.code}}"}]});
    let steps =
        json!([[{"name": "first", "template": first}], [{"name": "last", "template": "step", "arguments": arguments}]]);
    json!({
        "entrypoint": "main", "arguments": {"parameters": [{"name": "code", "value": code}]},
        "templates": [{"name": "main", "steps": steps}, {"name": "gate", "suspend": {}}, step()],
    })
}

#[test]
#[ignore = "needs the test cluster"]
fn with_the_database_down_workflows_run_none_is_deleted_and_the_archive_catches_up() {
    let (ns, mut database) = (Namespace::new("archive-outage"), PostgresServer::start());
    configure(&ns, &database, json!({}));
    let controller = ns.controller();
    let mut short_lived = spec("step", "0");
    short_lived["ttlStrategy"] = json!({"secondsAfterCompletion": 0});
    while_steps_run(&ns, || {
        ns.submit("before", spec("step", "0"));
        ns.wait_for("workflow", "before", is_archived);
        database.stop();
        ns.submit("expiring", short_lived);
        ns.submit("deleted", spec("step", "1"));
        ns.succeeded("expiring");
        ns.finished("deleted");
    });
    ns.tiphys("delete deleted").exits(0);
    controller.wait_for("cannot archive the workflow yet");
    ns.tiphys("archive list").exits(2).says(&format!("cannot connect to PostgreSQL at 127.0.0.1:{}", database.port));
    drop(controller);
    let controller = ns.controller();
    controller.wait_for("cannot archive the workflow yet");
    for name in ["expiring", "deleted"] {
        assert_eq!(ns.get(&format!("workflow {name}"))["metadata"]["labels"][LABEL], PENDING);
    }

    database.resume();
    ns.wait_until_gone("workflow/deleted");
    ns.wait_until_gone("workflow/expiring");
    for (name, phase) in [("before", "Succeeded"), ("expiring", "Succeeded"), ("deleted", "Failed")] {
        let archived = ns.tiphys(&format!("archive get {name} -o json")).exits(0).json();
        assert_eq!((&archived["status"]["phase"], &node(&archived, "last")["phase"]), (&json!(phase), &json!(phase)));
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn the_verbs_see_offloaded_nodes_and_bring_archived_workflows_back() {
    let (ns, mut database) = (Namespace::new("archive-verbs"), PostgresServer::start());
    configure(&ns, &database, json!({"nodeStatusOffLoad": true}));
    let mut command = ns.command(&format!("controller --namespaced -n {} --executor-image {IMAGE}", ns.name));
    let _controller = ns.home.spawn(command.env("ALWAYS_OFFLOAD_NODE_STATUS", "true"));
    while_steps_run(&ns, || {
        ns.submit("w", spec("gate", "1"));
        let watching = ns.home.spawn(&mut ns.command("watch w"));
        watching.wait_for("first");
        ns.tiphys("resume w").exits(0);
        watching.wait().exits(1).says("last");
        let first = ns.wait_for("workflow", "w", is_archived);
        assert!(first["status"]["nodes"].is_null() && first["status"]["offloadNodeStatusVersion"].is_string());
        ns.tiphys("logs w nonesuch").exits(2).says("has no step or pod named nonesuch");
        ns.tiphys("archive retry w").exits(2).says("still");

        ns.tiphys("retry w --wait").exits(1);
        ns.wait_for("workflow", "w", is_archived);
        ns.tiphys("delete w").exits(0);
        ns.wait_until_gone("workflow/w");
        ns.tiphys("archive retry w -p code=0 --wait").exits(0);
        ns.wait_for("workflow", "w", is_archived);

        let uid = first["metadata"]["uid"].as_str().unwrap();
        ns.tiphys("archive get w").exits(2).says("several archived workflows are named w").says(uid);
        ns.tiphys(&format!("archive get {uid}")).exits(0).prints("Failed").prints("last");
        ns.tiphys("archive list --status Failed").exits(0).prints(uid);
        let listed = ns.tiphys("archive list -l workflows.argoproj.io/phase=Succeeded -o json").exits(0).json();
        assert!(listed[0]["status"]["phase"] == "Succeeded" && listed[1].is_null(), "{listed}");
        ns.tiphys("archive list-label-keys").exits(0).prints("workflows.argoproj.io/completed\n");
        ns.tiphys("archive list-label-values -l workflows.argoproj.io/phase").exits(0).prints("Failed\nSucceeded\n");
        let copy = ns.tiphys(&format!("archive resubmit {uid} --memoized -p code=0 --wait -o name")).exits(0).stdout;
        assert!(copy.starts_with("w-"), "{copy}");
        ns.tiphys(&format!("archive delete {uid}")).exits(0).prints("deleted");
        ns.tiphys(&format!("archive get --uid {uid}")).exits(2).says("there is no archived workflow");
    });
    ns.tiphys("list -o json").exits(0).prints(r#""displayName": "last""#);
    database.stop();
    ns.tiphys("get w").exits(0).says("w is shown in part: its nodes are offloaded, and cannot connect");
    ns.tiphys("watch w").exits(0).says("shown in part");
    ns.tiphys("logs w").exits(2).says("cannot connect to PostgreSQL");
    ns.tiphys("retry w --restart-successful --node-field-selector displayName=last").exits(2).says("offloaded");
}

#[test]
#[ignore = "needs the test cluster"]
fn what_argo_has_archived_is_imported_and_what_it_has_offloaded_is_taken_over() {
    let (ns, database) = (Namespace::new("archive-takeover"), PostgresServer::start());
    database.sql(include_str!("../../../../../store/tests/it/argo-4.1.sql"));
    configure(&ns, &database, json!({"nodeStatusOffLoad": true}));
    let controller = ns.controller();
    ns.submit("w", spec("gate", "0"));
    ns.wait_for("workflow", "w", |it| it["status"]["nodes"].to_string().contains("Suspend"));
    drop(controller);
    let mut workflow = ns.get("workflow w");
    let (uid, nodes, name) = (workflow["metadata"]["uid"].take(), &workflow["status"]["nodes"], &ns.name);
    let old = json!({"metadata": {"name": "old", "namespace": name, "uid": "1"}, "status": {"phase": "Succeeded"}});
    database.sql(&format!(
        "INSERT INTO argo_workflows (clustername, uid, namespace, version, nodes)
         VALUES ('default', '{}', '{name}', 'fnv:42', '{nodes}');
         INSERT INTO argo_archived_workflows (clustername, instanceid, uid, name, namespace, phase, workflow)
         VALUES ('default', '', '1', 'old', '{name}', 'Succeeded', '{old}');",
        uid.as_str().unwrap()
    ));
    ns.patch("workflow w", json!({"status": {"nodes": null, "offloadNodeStatusVersion": "fnv:42"}}));

    ns.tiphys("archive import").exits(0).prints("1 imported, 0 there already");
    ns.tiphys(&format!("archive import --from {}", database.url())).exits(0).prints("0 imported, 1 there already");
    ns.tiphys("archive get old").exits(0).prints("Succeeded");
    ns.tiphys("get w").exits(0).prints("first");
    let controller = ns.controller();
    controller.wait_for("the controller is ready");
    ns.tiphys("resume w").exits(0);
    while_steps_run(&ns, || ns.succeeded("w"));
    assert!(eventually(|| ns.tiphys("archive list -o name").stdout == "w\nold\n"));
}
