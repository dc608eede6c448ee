//! Locks, limits and caches across workflows, and `tiphys why`.

mod contention;
mod database;

use serde_json::{Value, json};

use super::harness::{Namespace, is_finished};
use crate::support::{eventually, node};

fn workflow(name: &str, mut spec: Value) -> Value {
    spec["entrypoint"] = "main".into();
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "metadata": {"name": name}, "spec": spec})
}

/// It holds the locks until it is resumed.
fn holding(locks: &str) -> String {
    format!("{{entrypoint: main, synchronization: {locks}, templates: [{{name: main, suspend: {{}}}}]}}")
}

#[track_caller]
fn until_it_says(namespace: &Namespace, name: &str, text: &str) {
    namespace.wait_for("workflow", name, |it| it["status"]["message"].as_str().is_some_and(|it| it.contains(text)));
}

#[track_caller]
fn until_it_runs(namespace: &Namespace, name: &str) {
    namespace.wait_for("workflow", name, |it| it["status"]["nodes"][name]["phase"] == "Running");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_semaphore_is_made_missed_waited_for_explained_and_resized() {
    let namespace = Namespace::new("locks-semaphore");
    let _controller = namespace.controller();
    let sync = |words: &str| namespace.tiphys(&format!("sync {words} --type configmap --cm-name limits"));
    sync("create s --limit 1").exits(0).prints("Sync limit created");
    sync("create s --limit 2").exits(2).says("already");
    sync("update absent --limit 2").exits(2).says("absent");
    sync("get s").exits(0).prints("Limit: 1");

    let of = |key| holding(&format!("{{semaphores: [{{configMapKeyRef: {{name: limits, key: {key}}}}}]}}"));
    namespace.submit("mistaken", of("typo"));
    until_it_says(
        &namespace,
        "mistaken",
        "ConfigMap 'limits' in namespace locks-semaphore does not have the key 'typo'",
    );
    namespace.tiphys("why mistaken").exits(0).prints("mistaken is Failed").prints("the key 'typo'");

    namespace.submit("first", of("s"));
    until_it_runs(&namespace, "first");
    namespace.submit("second", of("s"));
    until_it_says(&namespace, "second", "Lock status: 0/1");
    let lock = "locks-semaphore/ConfigMap/limits/s";
    namespace.tiphys("why second").exits(0).prints(&format!("{lock} (limit 1), held by locks-semaphore/first"));
    sync("update s --limit 2").exits(0);
    until_it_runs(&namespace, "second");
    sync("delete s").exits(0);
    sync("get s").exits(2);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_second_workflow_finds_the_outputs_of_the_first() {
    let namespace = Namespace::new("locks-memo");
    let _controller = namespace.controller();
    let spec = "
        entrypoint: main
        templates:
        - name: main
          memoize: {key: k, maxAge: 1h, cache: {configMap: {name: cache}}}
          container: {image: busybox, command: [sh, -c, 'echo {{workflow.name}} >/tmp/by']}
          outputs: {parameters: [{name: by, valueFrom: {path: /tmp/by}}]}";
    for name in ["first", "second"] {
        namespace.submit(name, spec);
        assert_eq!(node(&namespace.succeeded(name), name)["outputs"]["parameters"][0]["value"], "first");
    }
    assert_eq!(namespace.get("pods")["items"].as_array().unwrap().len(), 1);
    assert_eq!(namespace.get("configmap cache")["metadata"]["labels"]["workflows.argoproj.io/configmap-type"], "Cache");
}

#[test]
#[ignore = "needs the test cluster"]
fn why_tells_what_the_scheduler_the_kubelet_and_a_failed_step_said() {
    let namespace = Namespace::new("locks-why");
    namespace.configure(json!({"namespaceParallelism": 1}));
    let stuck = "
        entrypoint: main
        templates:
        - {name: main, dag: {tasks: [{name: far, template: far}, {name: bare, template: bare}]}}
        - {name: far, nodeSelector: {no: where}, container: {image: busybox, command: ['true']}}
        - name: bare
          volumes: [{name: v, secret: {secretName: absent}}]
          container: {image: busybox, command: ['true'], volumeMounts: [{name: v, mountPath: /v}]}";
    namespace.submit("stuck", stuck);
    namespace.tiphys("why stuck").exits(0).prints("waits for a controller");
    let _controller = namespace.controller();
    let is_explained = || {
        let said = namespace.tiphys("why stuck").exits(0).stdout;
        said.contains("didn't match Pod's node affinity/selector") && said.contains("secret \"absent\" not found")
    };
    assert!(eventually(is_explained), "{}", namespace.tiphys("why stuck").stdout);

    let failing = "{image: busybox, command: [sh, -c, 'echo the disk is full; exit 3']}";
    namespace.submit("failing", format!("{{entrypoint: main, templates: [{{name: main, container: {failing}}}]}}"));
    until_it_says(&namespace, "failing", "postponed");
    namespace.tiphys("why failing").exits(0).prints("the namespace's parallelism of 1, taken up by locks-why/stuck");
    namespace.tiphys("terminate stuck").exits(0);
    namespace.finished("failing");
    let cause = &namespace.tiphys("why failing -o json").exits(0).json()["cause"];
    assert_eq!((&cause["message"], &cause["log"]), (&json!("main: Error (exit code 3)"), &json!(["the disk is full"])));
}
