//! Controllers that die, freeze or lose their API server.

use std::hash::{BuildHasher, RandomState};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::super::harness::{Namespace, Node, in_own_cluster, is_finished};
use super::slow_writes::SlowWrites;
use super::{
    assert_each_ran_once, chain_of_notes, during_first_step, journal, journalled, kill_api_server, nodes, step,
    wait_for_notes,
};
use crate::support::eventually;

const LEASE: &str = "workflow-controller";
const KILLS: u64 = 12;

fn delete_finished_pods(ns: &Namespace) {
    ns.kubectl("delete pods --field-selector status.phase=Succeeded").exits(0);
}

fn count(ns: &Namespace, words: &str) -> usize {
    ns.kubectl(&format!("get {words} -o name")).exits(0).stdout.lines().count()
}

#[test]
#[ignore = "needs the test cluster"]
fn steps_that_no_status_records_and_whose_pods_are_gone_do_not_run_again() {
    let ns = Namespace::new("controller-lag");
    let writes = SlowWrites::start(&ns).expect("the proxy starts");
    let controller = ns.controller_with(&format!("--no-leader-election --kubeconfig {}", writes.kubeconfig.display()));
    during_first_step(&ns, 4, || writes.hold(true));
    wait_for_notes(&ns, 3);
    drop(controller);
    assert!(eventually(|| count(&ns, "pods --field-selector status.phase!=Succeeded") == 0));
    delete_finished_pods(&ns);
    assert!(nodes(&ns.get("workflow w")).all(|node| node["displayName"] != "s2"), "the status did not lag");

    let _controller = ns.controller();
    ns.succeeded("w");
    assert_each_ran_once(&ns, 4);
}

#[test]
#[ignore = "needs the test cluster"]
fn kills_at_random_points_run_no_step_twice_and_leave_nothing_behind() {
    let ns = Namespace::new("controller-kills");
    let writes = SlowWrites::start(&ns).expect("the proxy starts");
    let flags = format!("--no-leader-election --kubeconfig {}", writes.kubeconfig.display());
    let pair = |name: &str| json!([step(&format!("{name}1"), "note"), step(&format!("{name}2"), "note")]);
    ns.submit("chain", chain_of_notes(&ns, 6));
    ns.submit("pairs", journalled(&ns, &json!([pair("a"), pair("b"), pair("c"), pair("d")])));
    let random = RandomState::new();
    for kill in 0..KILLS {
        let [until_lag, until_kill] = [0, 1].map(|draw| Duration::from_millis(random.hash_one((kill, draw)) % 2000));
        println!("writes lag after {until_lag:?}, and the kill comes {until_kill:?} later");
        let controller = ns.controller_with(&flags);
        controller.wait_for("the controller is ready");
        sleep(until_lag);
        writes.hold(true);
        sleep(until_kill);
        drop(controller);
        delete_finished_pods(&ns);
        writes.hold(false);
    }
    println!("{} steps ran between the kills", journal(&ns).len());

    let _controller = ns.controller();
    for name in ["chain", "pairs"] {
        assert!(nodes(&ns.succeeded(name)).all(|node| node["phase"] == "Succeeded"));
    }
    assert_each_ran_once(&ns, 14);
    assert!(eventually(|| count(&ns, "pods -l workflows.argoproj.io/completed!=true") == 0));
    assert!(eventually(|| count(&ns, "workflowtaskresults") == 0));
}

#[test]
#[ignore = "needs the test cluster"]
fn a_standby_takes_over_from_a_frozen_leader_which_then_stands_by_and_takes_over_in_turn() {
    let ns = Namespace::new("controller-lease");
    let holder = |lease: &Value| lease["spec"]["holderIdentity"].as_str().unwrap_or_default().to_owned();
    let first = ns.controller_with("");
    let first_id = holder(&ns.wait_for("lease", LEASE, |_| true));
    let second = ns.controller_with("");
    second.wait_for("waiting for Lease");

    during_first_step(&ns, 2, || first.signal(Signal::STOP));
    ns.wait_for("lease", LEASE, |lease| holder(lease) != first_id);
    first.signal(Signal::CONT);
    first.wait_for("this controller stands by");
    ns.succeeded("w");

    second.signal(Signal::TERM);
    let log = second.wait().exits(0).says("the workflow is Succeeded").stderr;
    assert!(!log.contains("the workflow is Running"), "the standby worked before it led:\n{log}");
    assert!(
        ["", &first_id].contains(&holder(&ns.get(&format!("lease {LEASE}"))).as_str()),
        "the Lease is not released"
    );
    ns.submit("next", chain_of_notes(&ns, 1));
    ns.succeeded("next");
    assert_each_ran_once(&ns, 3);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_run_goes_on_when_the_api_server_is_killed_and_comes_back() {
    in_own_cluster(Node::Present, || {
        let ns = Namespace::new("controller-outage");
        let controller = ns.controller_with("");
        during_first_step(&ns, 2, kill_api_server);
        controller.wait_for("cannot watch");
        assert!(eventually(|| {
            let read = ns.kubectl("get workflow w -o json");
            read.code == Some(0) && is_finished(&read.json())
        }));
        ns.succeeded("w");
        assert_each_ran_once(&ns, 2);
    });
}
