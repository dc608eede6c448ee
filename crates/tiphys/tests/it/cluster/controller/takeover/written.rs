//! From statuses, pods and results in the form in which Argo 4.1 leaves them. It needs none of Argo's programs.

use serde_json::{Map, Value, json};
use tiphys_workflow::pod::node_id;

use super::super::{BUSYBOX, journal};
use super::{assert_ran, assert_settled, chain, note, open, spec};
use crate::cluster::harness::{Namespace, merge};

const MUTEX: &str = "synchronization: {mutexes: [{name: m}]}";
const THEN: &str = "2026-01-01T00:00:00Z";

/// Each node is its name below the workflow's, its type, its phase and its template. Each hangs from the one before.
fn status(workflow: &str, path: &[[&str; 4]]) -> Value {
    let root = [["", "Steps", "Running", "main"]];
    let all: Vec<_> = root.iter().chain(path).collect();
    let id = |name: &str| node_id(workflow, &format!("{workflow}{name}"));
    let node = |(index, &&[name, kind, phase, template]): (usize, &&[&str; 4])| {
        let has_ended = phase != "Running";
        let mut node = json!({});
        let fields = json!({
            "id": id(name), "name": format!("{workflow}{name}"), "type": kind, "phase": phase,
            "displayName": name.rsplit('.').next(), "templateScope": format!("local/{workflow}"),
            "templateName": Some(template).filter(|it| !it.is_empty()), "boundaryID": (index > 0).then_some(workflow),
            "startedAt": THEN, "finishedAt": has_ended.then_some(THEN),
            "children": all.get(index + 1).map(|next| [id(next[0])]),
            "nodeFlag": name.ends_with(')').then(|| json!({"retried": true})),
            "taskResultSynced": (kind == "Pod").then_some(has_ended),
        });
        merge(&mut node, fields);
        (id(name), node)
    };
    json!({
        "phase": "Running", "startedAt": THEN, "nodes": all.iter().enumerate().map(node).collect::<Map<_, _>>(),
        "artifactRepositoryRef": {"default": true, "artifactRepository": {}}, "artifactGCStatus": {"notSpecified": true},
    })
}

fn leave(ns: &Namespace, name: &str, spec: &Value, status: &Value) {
    ns.submit(name, spec);
    let labels = json!({"workflows.argoproj.io/completed": "false", "workflows.argoproj.io/phase": status["phase"]});
    let metadata = json!({"labels": labels, "annotations": {"workflows.argoproj.io/pod-name-format": "v2"}});
    ns.patch(&format!("workflow {name}"), json!({"metadata": metadata, "status": status}));
}

/// The pod and the result of the step `one` of `holder`. Returns the node's id.
fn leave_running(ns: &Namespace, volumes: &Value) -> String {
    let (name, uid) = ("holder[0].one", &ns.get("workflow holder")["metadata"]["uid"]);
    let id = node_id("holder", name);
    let owners = json!([{"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "name": "holder", "uid": uid, "controller": true}]);
    let container = |name: &str| {
        json!({
            "name": name, "image": BUSYBOX, "command": ["sh", "-c", "until [ -e /journal/late ]; do sleep 0.2; done"],
            "volumeMounts": [{"name": "journal", "mountPath": "/journal"}],
        })
    };
    ns.apply(json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "name": id.replace("holder", "holder-work"), "ownerReferences": owners, "finalizers": ["workflows.argoproj.io/status"],
            "labels": {"workflows.argoproj.io/workflow": "holder", "workflows.argoproj.io/completed": "false"},
            "annotations": {"workflows.argoproj.io/node-id": id, "workflows.argoproj.io/node-name": name},
        },
        "spec": {"restartPolicy": "Never", "volumes": volumes, "containers": [container("wait"), container("main")]},
    }));
    let labels =
        json!({"workflows.argoproj.io/workflow": "holder", "workflows.argoproj.io/report-outputs-completed": "false"});
    ns.apply(json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "WorkflowTaskResult",
        "metadata": {"name": id, "labels": labels, "ownerReferences": owners},
    }));
    id
}

#[test]
#[ignore = "needs the test cluster"]
fn runs_in_the_form_that_argo_leaves_go_on_where_they_were() {
    let ns = Namespace::new("takeover");
    let group = |phase| ["[0]", "StepGroup", phase, ""];
    let two_steps = |name: &str| chain(&[&note("one", &format!("{name}-1")), &note("two", &format!("{name}-2"))]);
    let between = status("between", &[group("Running"), ["[0].one", "Pod", "Succeeded", "work"]]);
    leave(&ns, "between", &spec(&ns, &two_steps("between"), ""), &between);

    let attempts = [["[0].flaky(0)", "Pod", "Failed", "flaky"], ["[0].flaky(1)", "Pod", "Failed", "flaky"]];
    let mut retry =
        status("retry", &[group("Running"), ["[0].flaky", "Retry", "Running", "flaky"], attempts[0], attempts[1]]);
    let [outer, first, second] = ["", "(0)", "(1)"].map(|end| node_id("retry", &format!("retry[0].flaky{end}")));
    (retry["nodes"][&outer]["children"], retry["nodes"][&first]["children"]) = (json!([first, second]), json!([]));
    retry["nodes"][&outer]["message"] = "Backoff for 1 second".into();
    leave(&ns, "retry", &spec(&ns, &chain(&["name: flaky, template: flaky"]), ""), &retry);

    let suspended = status("suspended", &[group("Running"), ["[0].gate", "Suspend", "Running", "gate"]]);
    leave(
        &ns,
        "suspended",
        &spec(&ns, &chain(&["name: gate, template: gate", &note("two", "resumed")]), ""),
        &suspended,
    );

    // It is the older one, so it would get the mutex if the holder's status were passed over.
    let lock = json!([{"mutex": "takeover/Mutex/m", "holder": "takeover/holder"}]);
    let waiter = json!({"phase": "Pending", "synchronization": {"mutex": {"waiting": lock}}});
    leave(&ns, "a-waiter", &spec(&ns, &chain(&[&note("one", "waiter")]), MUTEX), &waiter);
    let mut holder = status("holder", &[group("Running"), ["[0].one", "Pod", "Running", "work"]]);
    holder["synchronization"] = json!({"mutex": {"holding": lock}});
    let steps = chain(&[&note("one", "holder-1"), &note("two", "after-{{steps.one.outputs.parameters.out}}")]);
    let holding = spec(&ns, &steps, MUTEX);
    leave(&ns, "holder", &holding, &holder);
    let id = leave_running(&ns, &holding["volumes"]);

    let _controller = ns.controller();
    ns.succeeded("between");
    ns.succeeded("retry");
    assert_ran(&ns, &["between-2", "attempt-2"]);

    let labels = json!({"workflows.argoproj.io/report-outputs-completed": "true"});
    let outputs = json!({"parameters": [{"name": "out", "value": "argo"}]});
    ns.patch(&format!("workflowtaskresult {id}"), json!({"metadata": {"labels": labels}, "outputs": outputs}));
    open(&ns, "late");
    ns.tiphys("resume suspended").exits(0);
    for name in ["between", "retry", "suspended", "holder", "a-waiter"] {
        assert_settled(&ns, &ns.succeeded(name));
    }
    assert_ran(&ns, &["between-2", "attempt-2", "resumed", "after-argo", "waiter"]);
    let place = |line: &str| journal(&ns).iter().position(|it| it == line);
    assert!(place("after-argo") < place("waiter"), "{:?}", journal(&ns));
}
