//! What can befall a pod, and what a workflow has besides pods.

use serde_json::{Value, json};

use super::super::harness::Namespace;
use super::{BUSYBOX, nodes, only, shell, wait_for_node};
use crate::support::eventually;

#[track_caller]
fn assert_ends(ns: &Namespace, workflow: &str, phase: &str, message: &str) {
    let status = &ns.finished(workflow)["status"];
    assert!(
        status["phase"] == phase && status["message"].as_str().is_some_and(|it| it.contains(message)),
        "{status:#}"
    );
}

fn with(mut template: Value, container_field: &str, value: Value) -> Value {
    template["container"][container_field] = value;
    template
}

#[test]
#[ignore = "needs the test cluster"]
fn a_pod_that_is_killed_deleted_or_refused_ends_its_step_with_argos_message() {
    let ns = Namespace::new("controller-endings");
    let _controller = ns.controller();
    let greedy = shell("main", "sleep 1; exec dd if=/dev/zero of=/dev/null bs=200M count=1");
    ns.submit("oom", only(&with(greedy, "resources", json!({"limits": {"memory": "32Mi"}}))));
    ns.submit("invalid", only(&with(shell("main", "true"), "ports", json!([{"containerPort": 0}]))));
    ns.submit("deleted", only(&shell("main", "sleep 600")));
    let filler = shell("main", "dd if=/dev/zero of=/small/file bs=1M count=8; sleep 600");
    let mut spec = only(&with(filler, "volumeMounts", json!([{"name": "small", "mountPath": "/small"}])));
    spec["volumes"] = json!([{"name": "small", "emptyDir": {"sizeLimit": "1Mi"}}]);
    ns.submit("evicted", spec);

    wait_for_node(&ns, "deleted", "deleted", "phase", "Running");
    ns.kubectl("delete pod deleted --wait=false").exits(0);
    assert_ends(&ns, "deleted", "Error", "pod deleted");
    assert_ends(&ns, "oom", "Failed", "OOMKilled (exit code 137)");
    assert_ends(&ns, "invalid", "Error", "containerPort: Required value");
    assert_ends(&ns, "evicted", "Failed", "Usage of EmptyDir volume \"small\" exceeds the limit");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_pod_that_cannot_start_says_why_and_is_deleted_when_its_workflow_is_terminated() {
    let ns = Namespace::new("controller-pending");
    let _controller = ns.controller();
    let mut nowhere = only(&shell("main", "true"));
    nowhere["nodeSelector"] = json!({"no": "such-node"});
    let absent =
        with(with(shell("main", "true"), "image", "localhost/absent:1".into()), "imagePullPolicy", "Never".into());
    let cases = [("nowhere", nowhere, "Unschedulable: 0/1 nodes"), ("absent", only(&absent), "ErrImageNeverPull")];
    for (name, spec, reason) in cases {
        ns.submit(name, spec);
        assert_eq!(wait_for_node(&ns, name, name, "message", reason)["phase"], "Pending");
        ns.patch(&format!("workflow {name}"), json!({"spec": {"shutdown": "Terminate"}}));
        assert_ends(&ns, name, "Failed", "Stopped with strategy 'Terminate'");
    }
    assert!(eventually(|| ns.get("pods")["items"] == json!([])));
}

/// Has the API server add a container `proxy`, which runs until it gets SIGTERM or the file `/tmp/quit` appears.
fn inject_sidecars(ns: &Namespace) {
    let script = "trap 'exit 0' TERM; until [ -e /tmp/quit ]; do sleep 0.2; done; echo asked to quit";
    let container =
        format!("Object.spec.containers{{name: 'proxy', image: '{BUSYBOX}', command: ['sh', '-c', {script:?}]}}");
    let expression = format!("[JSONPatch{{op: 'add', path: '/spec/containers/-', value: {container}}}]");
    let policy = json!({
        "matchConstraints": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.name}},
            "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        },
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}],
    });
    for (kind, spec) in
        [("MutatingAdmissionPolicy", policy), ("MutatingAdmissionPolicyBinding", json!({"policyName": ns.name}))]
    {
        let version = "admissionregistration.k8s.io/v1beta1";
        ns.apply(json!({"apiVersion": version, "kind": kind, "metadata": {"name": ns.name}, "spec": spec}));
    }
    assert!(eventually(|| ns.kubectl("run trial --image i --dry-run=server -o json").stdout.contains("proxy")));
}

#[test]
#[ignore = "needs the test cluster"]
fn an_injected_sidecar_is_ended_by_a_signal_or_by_its_own_command() {
    let ns = Namespace::new("controller-sidecar");
    let _controller = ns.controller();
    inject_sidecars(&ns);
    let mut asked = shell("main", "true");
    asked["metadata"] = json!({"annotations": {"workflows.argoproj.io/kill-cmd-proxy": r#"["touch", "/tmp/quit"]"#}});
    ns.submit("asked", only(&asked));
    ns.submit("signalled", only(&shell("main", "true")));
    for (name, last_words) in [("asked", "asked to quit\n"), ("signalled", "")] {
        ns.succeeded(name);
        assert_eq!(ns.get(&format!("pod {name}"))["status"]["phase"], "Succeeded");
        assert_eq!(ns.kubectl(&format!("logs {name} -c proxy")).exits(0).stdout, last_words);
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn pods_over_quota_wait_with_the_reason_until_there_is_room() {
    let ns = Namespace::new("controller-quota");
    let _controller = ns.controller();
    ns.kubectl("create quota room --hard pods=0").exits(0);
    ns.wait_for("resourcequota", "room", |quota| quota["status"]["hard"]["pods"] == "0");
    let main = json!({"name": "main", "steps": [[{"name": "a", "template": "t"}, {"name": "b", "template": "t"}]]});
    ns.submit("w", json!({"entrypoint": "main", "templates": [main, shell("t", "true")]}));
    assert_eq!(wait_for_node(&ns, "w", "b", "message", "exceeded quota: room")["phase"], "Pending");
    ns.patch("resourcequota room", json!({"spec": {"hard": {"pods": "1"}}}));
    assert!(nodes(&ns.succeeded("w")).all(|node| node["message"].is_null()));
}

#[test]
#[ignore = "needs the test cluster"]
fn a_claim_and_a_budget_last_as_long_as_their_workflow_runs() {
    let ns = Namespace::new("controller-claims");
    let _controller = ns.controller();
    let mounted = |template| with(template, "volumeMounts", json!([{"name": "work", "mountPath": "/work"}]));
    let steps = ["write", "gate", "read"].map(|name| json!([{"name": name, "template": name}]));
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}});
    let spec = json!({
        "entrypoint": "main",
        "podDisruptionBudget": {"minAvailable": 99},
        "volumeClaimTemplates": [{"metadata": {"name": "work"}, "spec": claim}],
        "templates": [
            {"name": "main", "steps": steps},
            mounted(shell("write", "echo passed > /work/file")),
            {"name": "gate", "suspend": {}},
            mounted(shell("read", "grep passed /work/file")),
        ],
    });
    ns.submit("w", spec);
    wait_for_node(&ns, "w", "gate", "phase", "Running");
    assert_eq!(ns.get("pvc w-work")["status"]["phase"], "Bound");
    let selector = json!({"matchLabels": {"workflows.argoproj.io/workflow": "w"}});
    assert_eq!(ns.get("pdb w")["spec"], json!({"minAvailable": 99, "selector": selector}));
    ns.tiphys("resume w").exits(0);
    ns.succeeded("w");
    assert!(eventually(|| ns.get("pvc,pdb")["items"] == json!([])));
    assert_eq!(ns.get("pods")["items"].as_array().map(Vec::len), Some(2));
}
