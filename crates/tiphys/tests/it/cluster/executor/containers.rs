//! The launcher, `init` and `wait` around users' containers.

use serde_json::{Value, json};

use super::{assert_ended, output, side_by_side};
use crate::cluster::harness::Namespace;
use crate::cluster::minio;
use crate::support::{eventually, node};

fn pod_name(ns: &Namespace, workflow: &str, template: &str) -> String {
    let mut pods = ns.watch(&format!("pods -l workflows.argoproj.io/workflow={workflow}"));
    let name = |pod: &Value| pod["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    name(&pods.until(|pod| name(pod).starts_with(&format!("{workflow}-{template}-"))))
}

fn wait_for_log(ns: &Namespace, pod: &str, text: &str) {
    ns.wait_for("pod", pod, |pod| pod["status"]["phase"] != "Pending");
    assert!(eventually(|| ns.kubectl(&format!("logs {pod} -c main")).stdout.contains(text)), "no {text:?} from {pod}");
}

const BARE_IMAGE: &str = r#"
entrypoint: main
archiveLogs: true
volumes: [{name: work, emptyDir: {}}]
templateDefaults:
  container:
    securityContext: {runAsUser: 1234, runAsNonRoot: true, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
templates:
- name: main
  steps:
  - [{name: write, template: write}]
  - - name: read
      template: read
      arguments: {artifacts: [{name: tree, from: "{{steps.write.outputs.artifacts.tree}}"}]}
- name: write
  container:
    image: localhost/scratch:1
    command: [/busybox, sh, -c]
    args:
    - |
      ! /busybox touch /root-is-writable || exit 1
      umask 077
      /busybox mkdir /work/tree /dev/shm/own
      /busybox id -u > /work/tree/private
      /busybox chmod 750 /work/tree/private
      echo own > /dev/shm/own/file
      echo 1/2 > $ARGO_PROGRESS_FILE
    volumeMounts: [{name: work, mountPath: /work}]
  outputs:
    parameters: [{name: own, valueFrom: {path: /dev/shm/own/file}}]
    artifacts: [{name: tree, path: /work/tree}]
- name: read
  inputs: {artifacts: [{name: tree, path: /in/tree, mode: 0o755, recurseMode: true}, {name: note, path: /work/note, raw: {data: noted}}]}
  container:
    image: localhost/scratch:1
    command: [/busybox, cat, /in/tree/private, /work/note]
    volumeMounts: [{name: work, mountPath: /work}]
  outputs: {parameters: [{name: note, valueFrom: {path: /work/note}}]}
"#;

#[test]
#[ignore = "needs the test cluster"]
fn a_step_works_with_no_shell_or_libc_as_its_own_user_on_a_read_only_root() {
    let ns = Namespace::new("executor-bare");
    let locked_down = json!({"readOnlyRootFilesystem": true, "runAsNonRoot": true, "capabilities": {"drop": ["ALL"]}});
    ns.configure(
        json!({"artifactRepository": minio::repository_for(&ns), "executor": {"securityContext": locked_down}}),
    );
    let _controller = ns.controller();
    ns.submit("wf", BARE_IMAGE);
    let workflow = ns.succeeded("wf");
    assert_eq!((output(&workflow, "write", "own"), output(&workflow, "read", "note")), ("own", "noted"));
    let pod = pod_name(&ns, "wf", "read");
    ns.wait_for("pod", &pod, |pod| pod["status"]["phase"] == "Succeeded");
    assert_eq!(ns.kubectl(&format!("logs {pod}")).stdout, "1234\nnoted");
    assert!(minio::holds(&format!("executor-bare/wf/{pod}/main.log")));
}

const INPUT_IN_VOLUME: &str = r#"
- name: step
  volumes: [{name: work, hostPath: {path: "@FOLDER@", type: DirectoryOrCreate}}]
  inputs: {artifacts: [{name: a, path: /work/new/a, raw: {data: a}}, {name: b, path: /b, raw: {data: b}}]}
  container:
    image: busybox:1.37
    command: [sh, -c, "echo $(stat -c %a /work) $(stat -c %u /work/new/a /b) > /tmp/owners"]
    volumeMounts: [{name: work, mountPath: /work}]
  outputs: {parameters: [{name: owners, valueFrom: {path: /tmp/owners}}]}
"#;

#[test]
#[ignore = "needs the test cluster"]
fn inputs_are_roots_as_in_argo_even_in_a_volume_that_only_root_can_write() {
    let ns = Namespace::new("executor-owners");
    let _controller = ns.controller();
    let templates = INPUT_IN_VOLUME.replace("@FOLDER@", &ns.home.path("volume").display().to_string());
    ns.submit("wf", side_by_side("{}", &templates));
    assert_eq!(output(&ns.succeeded("wf"), "step", "owners"), "755 0 0");
}

const ENDINGS: &str = r#"
- name: missing
  container: {image: "busybox:1.37", command: [no-such-program]}
- name: no-output
  container: {image: "busybox:1.37", command: ["true"]}
  outputs: {parameters: [{name: p, valueFrom: {path: /tmp/absent}}]}
- name: no-input
  inputs: {artifacts: [{name: a, path: /a, http: {url: "http://127.0.0.1:1/a"}}]}
  container: {image: "busybox:1.37", command: ["true"]}
- name: cannot-start
  container: {image: "busybox:1.37", command: ["true"], workingDir: /bin/busybox/below-a-file}
- name: too-large
  container: {image: "busybox:1.37", command: [sh, -c, "yes x | tr -d '\\n' | head -c 2500000 > /tmp/p"]}
  outputs: {parameters: [{name: p, valueFrom: {path: /tmp/p}}]}
- name: set
  containerSet:
    retryStrategy: {retries: 2}
    containers:
    - {name: flaky, image: "busybox:1.37", command: [sh, -c, "[ -e /again ] || { touch /again; exit 1; }"]}
    - {name: broken, image: "busybox:1.37", command: [sh, -c, "exit 5"], dependencies: [flaky]}
    - {name: blocked, image: "busybox:1.37", command: ["true"], dependencies: [broken]}
"#;

#[test]
#[ignore = "needs the test cluster"]
fn each_failure_in_a_pod_names_its_cause() {
    let ns = Namespace::new("executor-endings");
    let _controller = ns.controller();
    ns.submit("wf", side_by_side("{}", ENDINGS));
    let workflow = ns.finished("wf");
    assert_ended(&workflow, "missing", "Failed", "(exit code 64): failed to find name in PATH");
    assert_ended(&workflow, "no-output", "Error", "wait: Error (exit code 64): output parameter 'p'");
    assert_ended(&workflow, "no-input", "Error", "init: Error (exit code 64): artifact a failed to load");
    assert_ended(&workflow, "cannot-start", "Failed", "main: StartError");
    assert_ended(&workflow, "too-large", "Error", "failed to report to WorkflowTaskResult");
    assert_ended(&workflow, "flaky", "Succeeded", "");
    assert_ended(&workflow, "broken", "Failed", "exit code 5");
    assert_ended(&workflow, "blocked", "Error", r#"dependency "broken" exited with non-zero code: 5"#);
}

const SIDECARS: &str = r#"
- name: step
  podSpecPatch: "terminationGracePeriodSeconds: 2"
  volumes: [{name: work, emptyDir: {}}]
  container:
    image: busybox:1.37
    command: [sh, -c, "until [ -e /work/polite -a -e /work/stubborn ]; do sleep 0.05; done"]
    volumeMounts: [{name: work, mountPath: /work}]
  sidecars:
  - {name: polite, image: "busybox:1.37", mirrorVolumeMounts: true, command: [sh, -c, "touch /work/polite; sleep 600"]}
  - name: stubborn
    image: busybox:1.37
    mirrorVolumeMounts: true
    command: [sh, -c, "trap '' TERM; touch /work/stubborn; sleep 600"]
"#;

#[test]
#[ignore = "needs the test cluster"]
fn sidecars_are_ended_by_term_and_then_by_kill() {
    let ns = Namespace::new("executor-sidecars");
    let _controller = ns.controller();
    let mut results = ns.watch("workflowtaskresults");
    ns.submit("wf", side_by_side("{}", SIDECARS));
    let report = results.until(|result| result["phase"] == "Succeeded");
    assert_eq!(report["metadata"]["annotations"]["tiphys.dev/containers"], "main,polite,stubborn,wait");
    ns.succeeded("wf");
    let pod = ns.wait_for("pod", &pod_name(&ns, "wf", "step"), |pod| pod["status"]["phase"] == "Failed");
    let statuses = pod["status"]["containerStatuses"].as_array().expect("statuses");
    let codes = Value::from_iter(statuses.iter().map(|it| json!([it["name"], it["state"]["terminated"]["exitCode"]])));
    assert_eq!(codes, json!([["main", 0], ["polite", 143], ["stubborn", 137], ["wait", 0]]));
}

const SIGNALLED: &str = r#"
- name: signalled
  container:
    image: busybox:1.37
    command: [sh, -c, "trap 'exit 0' USR1; echo ready; sleep 600 & wait"]
- name: deleted
  container:
    image: busybox:1.37
    command: [sh, -c, "trap 'sleep 1; echo saved > /tmp/last; exit 1' TERM; echo ready; sleep 600 & wait"]
  outputs: {parameters: [{name: last, valueFrom: {path: /tmp/last}}]}
- name: vanished
  podSpecPatch: "shareProcessNamespace: true"
  container: {image: "busybox:1.37", command: [sh, -c, "kill -9 $PPID; sleep 600"]}
- name: unpullable
  podSpecPatch: "terminationGracePeriodSeconds: 3600"
  container: {image: "localhost/absent:1", imagePullPolicy: Never, command: ["true"]}
"#;

#[test]
#[ignore = "needs the test cluster"]
fn signals_reach_the_command_and_wait_outlives_none_of_its_endings() {
    let ns = Namespace::new("executor-signals");
    let _controller = ns.controller();
    ns.submit("wf", side_by_side("{}", SIGNALLED));
    let [signalled, deleted, unpullable] = ["signalled", "deleted", "unpullable"].map(|step| pod_name(&ns, "wf", step));

    wait_for_log(&ns, &signalled, "ready");
    // The container may end before `kill` itself has.
    ns.kubectl(&format!("exec {signalled} -- /var/run/argo/launcher kill USR1"));
    wait_for_log(&ns, &deleted, "ready");
    ns.kubectl(&format!("delete pod {deleted} --wait=false")).exits(0);
    ns.wait_for("pod", &unpullable, |pod| pod["status"]["containerStatuses"][1]["state"]["running"].is_object());
    ns.kubectl(&format!("delete pod {unpullable} --timeout 200s")).exits(0);

    let workflow = ns.finished("wf");
    assert_ended(&workflow, "signalled", "Succeeded", "");
    assert_ended(&workflow, "deleted", "Error", "pod deleted");
    assert_eq!(output(&workflow, "deleted", "last"), "saved");
    assert_ended(&workflow, "vanished", "Failed", "exit code 137");
    assert_ended(&workflow, "unpullable", "Error", "pod deleted");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_step_that_may_not_report_names_the_role_that_it_needs() {
    let ns = Namespace::new("executor-no-role");
    let _controller = ns.controller();
    ns.kubectl("create serviceaccount bare").exits(0);
    ns.submit("wf", "{entrypoint: a, serviceAccountName: bare, templates: [{name: a, container: {image: 'busybox:1.37', command: ['true']}}]}");
    assert_ended(&ns.finished("wf"), "wf", "Error", "--clusterrole tiphys-executor");
}

#[test]
#[ignore = "needs the test cluster"]
fn init_lets_its_own_pod_pass_the_fence_again_and_no_other() {
    let ns = Namespace::new("executor-fence");
    let controller = ns.controller();
    ns.submit("wf", side_by_side("{}", "[{name: step, container: {image: 'busybox:1.37', command: [sleep, '600']}}]"));
    let first = ns.wait_for("pod", &pod_name(&ns, "wf", "step"), |pod| pod["status"]["phase"] == "Running");
    drop(controller);
    let fence = ns.get("workflowtaskresults")["items"][0].clone();
    assert_eq!(fence["metadata"]["annotations"]["tiphys.dev/pod-uid"], first["metadata"]["uid"]);

    let init_of = |name: &str, spec: &Value| {
        ns.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}));
        let ending = |pod: &Value| pod["status"]["initContainerStatuses"][0]["state"]["terminated"].clone();
        ending(&ns.wait_for("pod", name, |pod| ending(pod).is_object()))
    };
    let refused = init_of("second", &first["spec"]);
    assert_eq!(refused["exitCode"], 64);
    assert!(
        refused["message"].as_str().is_some_and(|text| text.contains("already started by another pod")),
        "{refused}"
    );
    assert_eq!(ns.get("workflowtaskresults")["items"][0], fence);

    let mut same = first["spec"].clone();
    let variables = same["initContainers"][0]["env"].as_array_mut().expect("variables");
    variables.retain(|variable| variable["name"] != "ARGO_POD_UID");
    variables.push(json!({"name": "ARGO_POD_UID", "value": first["metadata"]["uid"]}));
    assert_eq!(init_of("repeat", &same)["exitCode"], 0);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_script_and_an_argument_may_be_longer_than_linux_allows_for_one() {
    let ns = Namespace::new("executor-long");
    let _controller = ns.controller();
    let long = "$(é)".repeat(40_000);
    let script = json!({
        "image": "busybox:1.37", "command": ["sh", "-c", r#"sh $1 "${0#@}""#], "args": [long],
        "source": format!("# {long}\nwc -c < $1 > /tmp/size"),
    });
    let outputs = json!({"parameters": [{"name": "size", "valueFrom": {"path": "/tmp/size"}}]});
    ns.submit("wf", json!({"entrypoint": "t", "templates": [{"name": "t", "script": script, "outputs": outputs}]}));
    let workflow = ns.succeeded("wf");
    assert_eq!(output(&workflow, "wf", "size"), long.len().to_string());
    assert_eq!(node(&workflow, "wf")["outputs"]["exitCode"], "0");
}
