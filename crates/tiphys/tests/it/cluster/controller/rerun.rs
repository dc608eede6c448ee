//! `retry`, `resubmit` and `node set`, by our verbs and by `argo`'s.

use serde_json::json;

use super::super::harness::Namespace;
use crate::stored::rerun::{APPROVALS, approval_story, heal, nested_loop, ran, resubmit_story, retry_story};
use crate::support::{Outcome, node};

fn submit_nested_loop(ns: &Namespace, failing: &[&str]) {
    let (mut spec, journal) = (nested_loop(&ns.home, failing), ns.home.path("journal"));
    spec["volumes"] = json!([{"name": "journal", "hostPath": {"path": journal}}]);
    spec["templates"][2]["script"]["volumeMounts"] = json!([{"name": "journal", "mountPath": journal}]);
    ns.submit("wf", spec);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_retry_runs_only_what_failed_or_depends_on_a_new_parameter() {
    let ns = Namespace::new("rerun-retry");
    let _controller = ns.controller();
    submit_nested_loop(&ns, &["a1", "b2"]);
    ns.finished("wf");
    ns.patch("workflow wf", json!({"spec": {"novel": "kept"}}));
    retry_story(&ns.home, &|words| ns.tiphys(words));
    resubmit_story(&ns.home, &|words| ns.tiphys(words));
    let all = ns.get("workflows");
    assert!(all["items"].as_array().expect("a list").iter().all(|it| it["spec"]["novel"] == "kept"));
}

#[test]
#[ignore = "needs the test cluster"]
fn suspended_steps_are_given_outputs_rejected_and_resumed() {
    let ns = Namespace::new("rerun-approvals");
    let _controller = ns.controller();
    ns.submit("wf", APPROVALS);
    ns.tiphys("retry wf").exits(2).says("has not ended");
    approval_story(&|words| ns.tiphys(words));
}

#[test]
#[ignore = "needs the test cluster"]
fn a_result_from_before_argos_retry_does_not_complete_the_new_attempt() {
    let Some(program) = std::env::var_os("TIPHYS_TEST_ARGO") else {
        return eprintln!("skipped: TIPHYS_TEST_ARGO does not name the argo program");
    };
    let ns = Namespace::new("rerun-argo");
    let argo = |words: &str| Outcome::from(ns.program(&program, words).output().expect("argo starts")).exits(0);
    let controller = ns.controller();
    submit_nested_loop(&ns, &["b2"]);
    let failed = ns.finished("wf");
    // With no controller, the results stay until after the edit.
    drop(controller);
    ran(&ns.home);
    heal(&ns.home, "b2");
    ns.home.write("journal/fail-follower", "");
    argo("retry wf --restart-successful --node-field-selector displayName=follower");
    let stale = format!("workflowtaskresult {}", node(&failed, "follower")["id"].as_str().expect("an id"));
    assert_eq!(ns.get(&stale)["phase"], "Succeeded");

    let _controller = ns.controller();
    assert_eq!(node(&ns.finished("wf"), "follower")["phase"], "Failed");
    assert_eq!(ran(&ns.home), "b2 follower last");

    // Argo's verbs can go on from the graph that ours leave.
    ns.tiphys("retry wf --wait -p greeting=bye").exits(1);
    assert_eq!(ran(&ns.home), "consumer follower last reader");
    heal(&ns.home, "follower");
    let copy = argo("resubmit wf --memoized -o name").stdout;
    ns.succeeded(copy.trim());
    assert_eq!(ran(&ns.home), "follower");
    argo("retry wf");
    ns.succeeded("wf");
    assert_eq!(ran(&ns.home), "follower");
}
