//! A run with more nodes than a Workflow has room for.
//!
//! `TIPHYS_NODES` is their number, and `TIPHYS_PODS` that of those that are pods. The others are skipped steps. Below
//! 50,000 nodes, the controller's limit shrinks with them.

use std::time::Instant;

use serde_json::{Value, json};

use super::node::{step, while_steps_run};
use super::{configure, is_archived};
use crate::cluster::harness::{IMAGE, Namespace, is_finished};
use crate::cluster::postgres::PostgresServer;
use crate::support::{Running, size};

const FULL_SIZE: usize = 50_000;

fn controller(ns: &Namespace, nodes: usize) -> Running {
    let words = format!("controller --namespaced -n {} --executor-image {IMAGE} --no-leader-election", ns.name);
    let mut command = ns.command(&words);
    if nodes < FULL_SIZE {
        command.env("MAX_WORKFLOW_SIZE", (nodes * 10).to_string());
    }
    ns.home.spawn(command.env("KUBECONFIG", ns.controller_kubeconfig()))
}

/// It is given up only when it has made no progress for the harness's patience.
fn run(ns: &Namespace, nodes: usize, pods: usize) -> Value {
    let when = format!("{{{{item}}}} % {} == 0", nodes / pods);
    let each = json!({"name": "each", "template": "step", "withSequence": {"count": nodes}, "when": when});
    let main = json!({"name": "main", "steps": [[each]]});
    ns.submit("large", json!({"entrypoint": "main", "parallelism": 200, "templates": [main, step()]}));
    let mut states = ns.watch("workflow large");
    while_steps_run(ns, || std::iter::repeat_with(|| states.until(|_| true)).find(is_finished).expect("it has no end"))
}

#[test]
#[ignore = "needs the test cluster"]
fn it_completes_with_offloading_and_is_shown_and_archived() {
    let (nodes, pods) = (size("TIPHYS_NODES", 2000), size("TIPHYS_PODS", 50));
    let (ns, database) = (Namespace::new("archive-large"), PostgresServer::start());
    configure(&ns, &database, json!({"nodeStatusOffLoad": true}));
    let (_controller, start) = (controller(&ns, nodes), Instant::now());
    let status = run(&ns, nodes, pods)["status"].take();
    assert_eq!((&status["phase"], &status["progress"]), (&json!("Succeeded"), &json!(format!("{pods}/{pods}"))));
    assert!(status["offloadNodeStatusVersion"].is_string() && status["compressedNodes"].is_null(), "{status}");
    let layers = database.sql("SELECT count(*), sum(length(nodes)) FROM tiphys_node_layers");
    println!("{nodes} nodes with {pods} pods took {:.0?}; layers|bytes: {layers}", start.elapsed());

    let shown = ns.tiphys("get large -o json").exits(0).json()["status"]["nodes"].take();
    assert_eq!(shown.as_object().map(|nodes| nodes.len()), Some(nodes + 2));
    ns.tiphys("get large").exits(0).prints(&format!("each({0}:{0})", nodes - 1));
    ns.wait_for("workflow", "large", is_archived);
    assert!(ns.tiphys("archive get large -o json").exits(0).json()["status"]["nodes"] == shown);
}

#[test]
#[ignore = "needs the test cluster"]
fn without_a_database_it_fails_and_says_what_to_configure() {
    let (ns, nodes) = (Namespace::new("archive-too-large"), size("TIPHYS_NODES", 2000));
    let _controller = controller(&ns, nodes);
    assert_eq!(run(&ns, nodes, 1)["status"]["phase"], "Error");
    ns.tiphys("get large").exits(0).prints("set persistence.nodeStatusOffLoad: true and persistence.postgresql");
    ns.tiphys("archive list").exits(2).says("has no `persistence`");
}
