//! Every action of a resource template on a real API server. `tiphys run --context` has the same code as a pod.

use serde_json::{Value, json};

use crate::cluster::harness::Namespace;
use crate::support::Running;

fn start(ns: &Namespace, resource: Value, query: Option<&Value>) -> Running {
    let parameters = Vec::from_iter(query.map(|from| json!({"name": "p", "valueFrom": from})));
    let template = json!({"name": "t", "resource": resource, "outputs": {"parameters": parameters}});
    let spec = json!({"entrypoint": "t", "templates": [template]});
    let metadata = json!({"generateName": "wf-"});
    let workflow =
        json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "metadata": metadata, "spec": spec});
    ns.home.write("wf.yaml", workflow.to_string());
    ns.home.spawn(&mut ns.command("run wf.yaml --runtime process --context test -o json"))
}

/// The output parameter, or the message of a step that failed.
fn finish(run: Running) -> Result<String, String> {
    let workflow = run.wait().json();
    let node = &workflow["status"]["nodes"][workflow["metadata"]["name"].as_str().expect("a name")];
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    if node["phase"] == "Succeeded" {
        Ok(text(&node["outputs"]["parameters"][0]["value"]))
    } else {
        Err(text(&node["message"]))
    }
}

#[track_caller]
fn act(ns: &Namespace, action: &str, flags: &str, manifest: &str) {
    assert_eq!(attempt(ns, action, flags, manifest), Ok(String::new()));
}

fn attempt(ns: &Namespace, action: &str, flags: &str, manifest: &str) -> Result<String, String> {
    let flags = Vec::from_iter(flags.split_whitespace());
    finish(start(ns, json!({"action": action, "flags": flags, "manifest": manifest}), None))
}

#[track_caller]
fn assert_refused(outcome: Result<String, String>, cause: &str) {
    assert!(outcome.as_ref().is_err_and(|message| message.contains(cause)), "{outcome:?}");
}

fn config_map(name: &str, rest: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, labels: {{ours: 'yes'}}}}, {rest}}}\n")
}

#[test]
#[ignore = "needs the test cluster"]
fn objects_are_created_patched_replaced_and_deleted() {
    let ns = Namespace::new("executor-actions");
    let data = |name: &str| ns.get(&format!("configmap {name}"))["data"].clone();
    act(&ns, "create", "", &["a", "b", "c"].map(|name| config_map(name, "data: {x: '1'}")).join("---\n"));
    assert_refused(attempt(&ns, "create", "", &config_map("a", "")), "(AlreadyExists)");
    assert_refused(attempt(&ns, "create", "", &config_map("typo", "dada: {}")), r#"unknown field "dada""#);
    act(&ns, "create", "--validate=false --dry-run=server", &config_map("typo", "dada: {}"));

    act(&ns, "patch", "", &config_map("a", "data: {strategic: '1'}"));
    for (strategy, patch) in [("merge", "data: {x: null}"), ("json", "[{op: add, path: /data/json, value: '1'}]")] {
        let resource = json!({"action": "patch", "mergeStrategy": strategy, "flags": ["cm", "a"], "manifest": patch});
        assert_eq!(finish(start(&ns, resource, None)), Ok(String::new()));
    }
    assert_eq!(data("a"), json!({"strategic": "1", "json": "1"}));

    act(&ns, "replace", "", &config_map("b", "data: {z: '2'}, immutable: true"));
    assert_refused(attempt(&ns, "replace", "", &config_map("b", "data: {z: '3'}")), "(Invalid)");
    act(&ns, "replace", "--force", &config_map("b", "data: {z: '3'}"));
    assert_eq!(data("b"), json!({"z": "3"}));

    let names = || {
        Value::from_iter(
            ns.get("configmaps -l ours")["items"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|it| it["metadata"]["name"].clone()),
        )
    };
    assert_refused(
        attempt(&ns, "delete", "", "{apiVersion: v1, kind: ConfigMap, metadata: {generateName: a}}"),
        "no name",
    );
    act(&ns, "delete", "ConfigMap/a configmaps/absent", "");
    assert_eq!(names(), json!(["b", "c"]));
    ns.kubectl(r#"patch configmap c -p {"metadata":{"finalizers":["example.com/hold"]}}"#).exits(0);
    assert_refused(attempt(&ns, "delete", "cm -l ours=yes --timeout 1s", ""), "waiting for configmap/c to be deleted");
    ns.kubectl(r#"patch configmap c -p {"metadata":{"finalizers":null}}"#).exits(0);
    assert_eq!(names(), json!([]));
}

#[test]
#[ignore = "needs the test cluster"]
fn apply_removes_what_it_set_before_and_keeps_what_others_did() {
    let ns = Namespace::new("executor-apply");
    let deployment = |variables: &[&str]| {
        let main = json!({"name": "main", "image": "i", "env": Vec::from_iter(variables.iter().map(|name| json!({"name": name})))});
        let pod = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [main]}});
        let spec = json!({"replicas": 0, "selector": {"matchLabels": {"a": "b"}}, "template": pod});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "d"}, "spec": spec}).to_string()
    };
    let variables = || ns.kubectl("get deployment d -o jsonpath={..env[*].name}").stdout;
    ns.kubectl_with_input("apply -f -", deployment(&["OLD", "KEPT"])).exits(0);
    ns.kubectl("set env deployment/d THEIRS=1").exits(0);
    act(&ns, "apply", "", &deployment(&["KEPT", "NEW"]));
    let mut names = Vec::from_iter(variables().split(' ').map(str::to_owned));
    names.sort();
    assert_eq!(names, ["KEPT", "NEW", "THEIRS"]);
    ns.kubectl_with_input("apply -f -", deployment(&["KEPT"])).exits(0);
    assert_eq!(variables(), "KEPT THEIRS");

    let custom = |spec: &str| {
        format!("{{apiVersion: argoproj.io/v1alpha1, kind: WorkflowTemplate, metadata: {{name: c}}, spec: {spec}}}")
    };
    act(&ns, "apply", "", &custom("{entrypoint: a, onExit: b}"));
    act(&ns, "apply", "", &custom("{entrypoint: c}"));
    assert_eq!(ns.get("workflowtemplate c")["spec"], json!({"entrypoint": "c"}));
    assert_refused(
        attempt(&ns, "apply", "--server-side --field-manager other", &custom("{entrypoint: d}")),
        "conflict",
    );
    act(&ns, "apply", "--server-side --field-manager other --force-conflicts", &custom("{entrypoint: d}"));
    assert_eq!(ns.get("workflowtemplate c")["spec"], json!({"entrypoint": "d"}));
}

#[test]
#[ignore = "needs the test cluster"]
fn get_finds_objects_as_kubectl_does_and_reads_them_alike() {
    let ns = Namespace::new("executor-get");
    ns.apply(
        ["a", "b"]
            .map(|name| config_map(name, "data: {file.txt: text, num: '1'}"))
            .map(|it| format!("---\n{it}"))
            .concat(),
    );
    let get = |flags: &str, query: Value| {
        finish(start(&ns, json!({"action": "get", "flags": Vec::from_iter(flags.split(' '))}), Some(&query)))
    };
    for (flags, path) in [
        ("cm a", r"{.data.file\.txt}:{.data}:{.absent}"),
        ("configmaps -l ours", r#"{range .items[*]}{.kind}/{.metadata.name}{"\n"}{end}"#),
        ("cm/a cm/b", r#"{.items[?(@.metadata.name=="b")].data['num']}|{.items[-1:].metadata.name}"#),
        ("clusterrole.v1.rbac.authorization.k8s.io cluster-admin", "{.rules[0].verbs[*]}"),
        ("ns executor-get", "{.spec}{..phase}"),
    ] {
        let mut kubectl = ns.program("kubectl", &format!("get {flags}"));
        let theirs = kubectl.arg(format!("-ojsonpath={path}")).output().expect("kubectl starts").stdout;
        assert!(!theirs.is_empty(), "{path}");
        assert_eq!(get(flags, json!({"jsonPath": path})).as_deref().map(str::as_bytes), Ok(&theirs[..]), "{path}");
    }
    assert_eq!(get("cm a", json!({"jqFilter": ".data.num | tonumber + 1"})), Ok("2".into()));
    assert_eq!(get("cm z --ignore-not-found", json!({"jsonPath": "{.a}", "default": "none"})), Ok("none".into()));
    assert_refused(get("cm z", json!({"jsonPath": "{.a}"})), "(NotFound)");
    assert_refused(get("gadget z", json!({"jsonPath": "{.a}"})), r#"doesn't have a resource type "gadget""#);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_wait_ends_when_all_objects_succeed_or_one_is_deleted() {
    let ns = Namespace::new("executor-conditions");
    let create = |names: &[&str]| {
        let manifest = Vec::from_iter(names.iter().map(|name| config_map(name, ""))).join("---\n");
        let resource = json!({"action": "create", "manifest": manifest, "successCondition": "metadata.labels.done"});
        start(&ns, resource, Some(&json!({"jsonPath": "{.items[*].metadata.labels.done}"})))
    };
    let run = create(&["a", "b"]);
    ns.wait_for("configmap", "b", |_| true);
    ns.kubectl("label configmap b done=first").exits(0);
    ns.kubectl("label configmap a done=second").exits(0);
    assert_eq!(finish(run), Ok("second first".into()));

    let run = create(&["c"]);
    ns.wait_for("configmap", "c", |_| true);
    ns.kubectl("delete configmap c").exits(0);
    assert_refused(finish(run), "has been deleted while its status was still being checked");
}
