//! The controller's policies.

use serde_json::{Value, json};

use super::super::harness::Namespace;
use super::{only, shell, step, wait_for_node};
use crate::support::node;

fn create_template(ns: &Namespace, spec: &Value) {
    let metadata = json!({"name": "t"});
    ns.apply(
        json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "WorkflowTemplate", "metadata": metadata, "spec": spec}),
    );
}

#[test]
#[ignore = "needs the test cluster"]
fn defaults_are_written_into_a_workflow_and_restrictions_refuse_what_is_not_allowed() {
    let ns = Namespace::new("policy-defaults");
    let spec = json!({
        "podMetadata": {"labels": {"by": "defaults"}},
        "workflowMetadata": {"labelsFrom": {"shout": {"expression": "upper(workflow.name)"}}},
    });
    let mut config = json!({"workflowDefaults": {"metadata": {"annotations": {"owner": "ops"}}, "spec": spec}});
    ns.configure(config.clone());
    let controller = ns.controller();
    ns.submit("own", only(&shell("main", "true")));
    let own = ns.succeeded("own");
    assert_eq!([&own["metadata"]["annotations"]["owner"], &own["metadata"]["labels"]["shout"]], ["ops", "OWN"]);
    assert_eq!(own["spec"]["podMetadata"], spec["podMetadata"]);
    assert_eq!(ns.get("pod own")["metadata"]["labels"]["by"], "defaults");

    drop(controller);
    config["workflowRestrictions"] = json!({"templateReferencing": "Secure"});
    ns.configure(config);
    let _controller = ns.controller_with("--no-leader-election --user-override-allowlist parallelism");
    create_template(&ns, &only(&shell("main", "true")));
    ns.submit("refused", "{workflowTemplateRef: {name: t}, parallelism: 1, podSpecPatch: 'hostPID: true'}");
    ns.submit("allowed", "{workflowTemplateRef: {name: t}, parallelism: 1}");
    ns.succeeded("allowed");
    assert_eq!(ns.get("pod allowed")["metadata"]["labels"]["by"], "defaults");
    let message = ns.finished("refused")["status"]["message"].to_string();
    assert!(message.contains("fields [podSpecPatch] are not permitted"), "{message}");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_pod_that_the_kubelet_turns_away_is_made_again() {
    let ns = Namespace::new("policy-restart");
    ns.configure(json!({"failedPodRestart": {"enabled": true, "maxRestarts": 2}}));
    let _controller = ns.controller();
    // Past the scheduler, so that it is the kubelet that finds the selector unmet.
    let mut template = shell("main", "true");
    let host = &ns.get("nodes")["items"][0]["metadata"]["name"];
    template["podSpecPatch"] = json!({"nodeName": host, "nodeSelector": {"absent": "label"}}).to_string().into();
    ns.submit("w", only(&template));
    let workflow = ns.finished("w");
    assert_eq!(
        [&node(&workflow, "w")["phase"], &node(&workflow, "w")["failedPodRestarts"]],
        [&json!("Failed"), &json!(2)]
    );
}

#[test]
#[ignore = "needs the test cluster"]
fn a_run_has_its_resource_duration_and_gives_the_next_its_estimate() {
    let ns = Namespace::new("policy-durations");
    let _controller = ns.controller();
    let mut work = shell("work", "sleep 3");
    work["container"]["resources"] = json!({"requests": {"cpu": "10m", "memory": "200Mi"}});
    let main = json!({"name": "main", "steps": [[step("gate", "gate")], [step("work", "work")]]});
    create_template(&ns, &json!({"entrypoint": "main", "templates": [main, work, {"name": "gate", "suspend": {}}]}));
    ns.submit("first", "{workflowTemplateRef: {name: t}}");
    wait_for_node(&ns, "first", "gate", "phase", "Running");
    ns.tiphys("resume first").exits(0);
    let first = ns.succeeded("first");
    let used = &first["status"]["resourcesDuration"];
    assert_eq!([&node(&first, "work")["resourcesDuration"], &node(&first, "first")["resourcesDuration"]], [used; 2]);
    assert!(used["memory"].as_i64().is_some_and(|seconds| seconds >= 4), "{used}");

    ns.submit("second", "{workflowTemplateRef: {name: t}}");
    ns.wait_for("workflow", "second", |it| it["status"]["estimatedDuration"].as_i64() >= Some(3));
}

const PLUGIN: &str = "
kind: ExecutorPlugin
apiVersion: argoproj.io/v1alpha1
metadata: {name: hello}
spec:
  sidecar:
    container:
      name: hello
      image: python:3
      command: [python, -u, -c]
      ports: [{containerPort: 4355}]
      resources: {requests: {memory: 32Mi}, limits: {memory: 128Mi}}
      securityContext: {runAsNonRoot: true, runAsUser: 65534}";

/// Asks to be called again once, and only then greets.
const SERVER: &str = r#"
import json, os
from http.server import BaseHTTPRequestHandler, HTTPServer

token, calls = open("/var/run/argo/token").read(), []

class Plugin(BaseHTTPRequestHandler):
    def do_POST(self):
        assert self.path == "/api/v1/template.execute" and self.headers["Authorization"] == "Bearer " + token
        assert not os.path.exists("/var/run/secrets/kubernetes.io/serviceaccount/token")
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        calls.append(asked)
        hello, reply = asked["template"]["plugin"].get("hello"), {}
        if hello and len(calls) == 1:
            reply = {"node": {"phase": "Running", "message": "thinking"}, "requeue": "1s"}
        elif hello:
            text = "hello " + hello["whom"] + " from " + asked["workflow"]["metadata"]["name"]
            reply = {"node": {"phase": "Succeeded", "outputs": {"parameters": [{"name": "text", "value": text}]}}}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

HTTPServer(("127.0.0.1", 4355), Plugin).serve_forever()
"#;

#[test]
#[ignore = "needs the test cluster"]
fn a_plugin_of_a_config_map_or_of_the_workflow_executes_the_templates_that_it_knows() {
    let ns = Namespace::new("policy-plugins");
    ns.home.write("plugin.yaml", PLUGIN);
    ns.home.write("server.py", SERVER);
    ns.tiphys("executor-plugin build .").exits(0);
    ns.apply(ns.home.read("hello-executor-plugin-configmap.yaml"));
    let _controller = ns.controller_with("--no-leader-election --executor-plugins --workflow-level-executor-plugins");
    let greet = json!({"name": "greet", "plugin": {"hello": {"whom": "{{workflow.namespace}}"}}});
    let main = json!({"name": "main", "steps": [[step("known", "greet"), step("unknown", "other")]]});
    let other = json!({"name": "other", "plugin": {"other": {}}});
    ns.submit("shared", json!({"entrypoint": "main", "templates": [main, greet, other]}));

    let mut plugin = tiphys_api::manifest::parse_value(PLUGIN).expect("YAML");
    plugin["spec"]["sidecar"]["container"]["args"] = json!([SERVER.replace("\"hello \"", "\"ahoy \"")]);
    let mut own = only(&greet);
    own["executorPlugins"] = json!([{"metadata": plugin["metadata"], "spec": plugin["spec"]}]);
    ns.submit("own", own);

    let text = |node: &Value| node["outputs"]["parameters"][0]["value"].clone();
    let (shared, own) = (ns.finished("shared"), ns.succeeded("own"));
    assert_eq!(text(node(&shared, "known")), "hello policy-plugins from shared");
    assert_eq!(node(&shared, "known")["message"], Value::Null);
    assert_eq!(node(&shared, "unknown")["message"], "no plugin executed the template");
    assert_eq!(text(node(&own, "own")), "ahoy policy-plugins from own");
    ns.wait_for("pod", "own", |pod| pod["status"]["phase"] == "Succeeded");
}
