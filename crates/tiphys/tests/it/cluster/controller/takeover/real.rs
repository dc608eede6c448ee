//! With Argo's own controller and executor.

use std::path::{Path, PathBuf};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::super::{journal, wait_for_node};
use super::{assert_ran, assert_settled, call, chain, note, open, spec};
use crate::cluster::harness::{Namespace, Node, from_script, in_own_cluster};
use crate::support::{Running, eventually, node, repository};

const PROGRAMS: &str = "TIPHYS_TEST_ARGO_PROGRAMS";
const MUTEX: &str = "synchronization: {mutexes: [{name: of-workflow}]}";
/// What has run when the controllers change, what runs unasked after that, and the rest.
const BEFORE: [&str; 11] = [
    "between-1",
    "between-2",
    "dag-1",
    "dag-x",
    "dag-y",
    "attempt-0",
    "attempt-1",
    "suspended-1",
    "holder-1",
    "daemon",
    "alone",
];
const UNASKED: [&str; 2] = ["after-between-2", "exit-Succeeded"];
const LAST: [&str; 6] = ["dag-3", "attempt-2", "suspended-2", "holder-2", "waiter", "alone"];

#[test]
#[ignore = "needs the test cluster"]
fn what_argo_left_half_finished_ends_under_tiphys_with_no_step_repeated() {
    beside_argo("to-tiphys", |ns, programs| {
        let argo = start_argo(ns, programs);
        leave_half_finished(ns);
        ns.tiphys("install --only workflows --crds-only").exits(0);
        ns.tiphys("doctor --only workflows --namespaced -n to-tiphys").exits(0).prints("7 Workflows");
        ns.controller_with("--only workflows").wait().exits(2).says("holds Lease to-tiphys/workflow-controller");
        drop(argo);
        finish_under(ns, || ns.controller_with("--only workflows"));
    });
}

#[test]
#[ignore = "needs the test cluster"]
fn what_tiphys_left_half_finished_ends_under_argo_with_no_step_repeated() {
    beside_argo("to-argo", |ns, programs| {
        let tiphys = ns.controller_with("--only workflows");
        leave_half_finished(ns);
        tiphys.signal(Signal::TERM);
        tiphys.wait().exits(0);
        finish_under(ns, || start_argo(ns, programs));
    });
}

/// Argo's controller listens on fixed ports, and gets its own CRDs where they are at hand.
fn beside_argo(name: &str, test: impl FnOnce(&Namespace, &Path)) {
    let Some(programs) = std::env::var_os(PROGRAMS).map(PathBuf::from) else {
        return eprintln!("skipped: {PROGRAMS} does not name a folder with workflow-controller and argoexec");
    };
    in_own_cluster(Node::Present, || {
        let (admin, crds) = (Namespace::uncreated("none"), repository().join("../shared/corpus/workflows/crds-full"));
        if crds.exists() {
            admin.home.spawn(admin.program("kubectl", "create --validate=false -f").arg(&crds)).wait().exits(0);
        }
        let mut import = admin.program("ctr", "--namespace k8s.io images import");
        admin.home.spawn(import.arg(from_script("TIPHYS_TEST_IMAGES").join("argoexec.oci"))).wait().exits(0);
        test(&Namespace::new(name), &programs);
    });
}

fn start_argo(ns: &Namespace, programs: &Path) -> Running {
    let words =
        "--namespaced --loglevel warn --executor-image localhost/argoexec:peer --executor-image-pull-policy Never";
    let mut command = ns.program(programs.join("workflow-controller"), words);
    command.env("LEADER_ELECTION_IDENTITY", "argo").env("DEFAULT_REQUEUE_TIME", "1s");
    ns.home.spawn(command.env("ARGO_POD_STATUS_CAPTURE_FINALIZER", "true"))
}

fn leave_half_finished(ns: &Namespace) {
    let between = [
        note("one", "between-1"),
        call("two", "work", "between-2", "early"),
        note("three", "after-{{steps.two.outputs.parameters.out}}"),
    ];
    let exit =
        "hooks: {exit: {template: work, arguments: {parameters: [{name: line, value: 'exit-{{workflow.status}}'}]}}}";
    let template = spec(ns, &chain(&between.each_ref().map(String::as_str)), exit);
    ns.apply(json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "WorkflowTemplate", "metadata": {"name": "between"}, "spec": template}));

    let tasks = format!(
        "dag: {{tasks: [{{{}}}, {{{}, depends: one, withItems: [{{k: x}}, {{k: 'y'}}]}}, {{{}, depends: two}}]}}",
        note("one", "dag-1"),
        call("two", "work", "dag-{{item.k}}", "late"),
        note("three", "dag-3")
    );
    ns.submit("dag", spec(ns, &tasks, ""));
    ns.submit("retry", spec(ns, &chain(&["name: flaky, template: flaky"]), ""));
    let suspended = chain(&[&note("one", "suspended-1"), "name: gate, template: gate", &note("two", "suspended-2")]);
    ns.submit("suspended", spec(ns, &suspended, ""));
    let holder =
        [call("daemon", "daemon", "daemon", "never"), call("one", "work", "holder-1", "late"), note("two", "holder-2")];
    ns.submit("holder", spec(ns, &chain(&holder.each_ref().map(String::as_str)), MUTEX));
    let rivals = format!("steps: [[{{{}, withItems: [1, 2]}}]]", call("rival", "alone", "alone", "late"));
    ns.submit("rivals", spec(ns, &rivals, ""));
    // Last, since Argo's cache of templates may lag.
    ns.submit("between", "workflowTemplateRef: {name: between}");

    wait_for_node(ns, "holder", "one", "phase", "Running");
    ns.submit("waiter", spec(ns, &chain(&[&note("one", "waiter")]), MUTEX));
    ns.wait_for("workflow", "waiter", |it| it["status"]["synchronization"]["mutex"]["waiting"].is_array());
    for (workflow, name) in
        [("between", "two"), ("dag", "two(0:k:x)"), ("dag", "two(1:k:y)"), ("retry", "flaky(1)"), ("suspended", "gate")]
    {
        wait_for_node(ns, workflow, name, "phase", "Running");
    }
    assert!(eventually(|| journal(ns).len() >= BEFORE.len()), "{:?}", journal(ns));
    assert_ran(ns, &BEFORE);
}

fn finish_under(ns: &Namespace, start: impl FnOnce() -> Running) {
    // One step ends while no controller looks.
    open(ns, "early");
    let id = node(&ns.get("workflow between"), "two")["id"].clone();
    let is_its_pod = |pod: &Value| pod["metadata"]["annotations"]["workflows.argoproj.io/node-id"] == id;
    ns.watch("pods").until(|pod| is_its_pod(pod) && pod["status"]["phase"] == "Succeeded");

    let _controller = start();
    ns.succeeded("between");
    assert_ran(ns, &[&BEFORE[..], &UNASKED].concat());

    open(ns, "late");
    ns.tiphys("resume suspended").exits(0);
    for name in ["between", "dag", "retry", "suspended", "holder", "waiter", "rivals"] {
        assert_settled(ns, &ns.succeeded(name));
    }
    assert_ran(ns, &[&BEFORE[..], &UNASKED, &LAST].concat());
    let place = |line: &str| journal(ns).iter().position(|it| it == line);
    assert!(place("holder-2") < place("waiter"), "{:?}", journal(ns));
    let pods = ns.kubectl("get pods -o name").exits(0).stdout;
    assert_eq!(pods.lines().count(), journal(ns).len(), "each step's pod is kept, the daemon's too:\n{pods}");
}
