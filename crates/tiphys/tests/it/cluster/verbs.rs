//! The workflow and template verbs, against a cluster.

use std::io::{self, ErrorKind};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use super::harness::Namespace;
use crate::support::{Running, node};

const GREET: &str = "
  entrypoint: main
  arguments: {parameters: [{name: who, value: world}, {name: code, value: 0}]}
  templates:
    - name: main
      container:
        image: busybox:1.37
        command: [sh, -c, 'echo hello {{workflow.parameters.who}}; exit {{workflow.parameters.code}}']";

fn manifest(kind: &str, name: &str, spec: &str) -> String {
    format!("---\napiVersion: argoproj.io/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec:{spec}\n")
}

fn start(namespace: &Namespace, words: &str) -> Running {
    namespace.home.spawn(&mut namespace.command(words))
}

fn names(namespace: &Namespace, words: &str) -> String {
    let listed = namespace.tiphys(&format!("{words} -o name")).exits(0).stdout;
    let mut names: Vec<_> = listed.lines().collect();
    names.sort_unstable();
    names.join(" ")
}

#[test]
#[ignore = "needs the test cluster"]
fn submit_checks_everything_before_it_sends_anything() {
    let ns = Namespace::new("verbs-submit");
    ns.home.write(
        "two.yaml",
        manifest("Workflow", "first", GREET) + &manifest("Workflow", "second", " {workflowTemplateRef: {name: tools}}"),
    );
    ns.tiphys("submit two.yaml").exits(2).says("WorkflowTemplate 'tools' was not found").says("two.yaml:");
    ns.home.write("tools.yaml", manifest("WorkflowTemplate", "tools", GREET));
    ns.tiphys("submit tools.yaml").exits(2).says("no Workflow, only WorkflowTemplate");
    ns.tiphys("template create tools.yaml").exits(0);

    assert!(!ns.tiphys("submit two.yaml --dry-run").exits(0).prints("name: second").stdout.contains("uid"));
    ns.tiphys("submit two.yaml --server-dry-run -o yaml").exits(0).prints("uid:");
    assert_eq!(names(&ns, "list"), "");
    assert_eq!(names(&ns, "submit two.yaml"), "first second");
    ns.tiphys("submit two.yaml").exits(2).says("already exists");

    let flags = "-p who=you --serviceaccount robot --priority -3 -l team=a --name third -o json";
    let third = ns.tiphys(&format!("submit --from workflowtemplate/tools {flags}")).exits(0).json();
    let spec = json!({
        "workflowTemplateRef": {"name": "tools"}, "serviceAccountName": "robot", "priority": -3,
        "arguments": {"parameters": [{"name": "who", "value": "you"}]},
    });
    assert_eq!(ns.get("workflow third")["spec"], spec);
    assert_eq!(third["metadata"]["labels"], json!({"team": "a", "workflows.argoproj.io/workflow-template": "tools"}));
    ns.tiphys("submit --from wftmpl/tool").exits(2).says("did you mean tools?");

    let scheduled = format!("\n  schedules: ['0 0 * * *']\n  workflowSpec:{}", GREET.replace('\n', "\n  "));
    ns.apply(manifest("CronWorkflow", "nightly", &scheduled));
    let nightly = ns.tiphys("submit --from cronwf/nightly -o json").exits(0).json();
    assert_eq!(nightly["metadata"]["ownerReferences"][0]["uid"], ns.get("cronworkflow nightly")["metadata"]["uid"]);
}

#[test]
#[ignore = "needs the test cluster"]
fn workflows_are_chosen_by_filters_and_instance_even_if_they_do_not_decode() {
    let ns = Namespace::new("verbs-list");
    ns.home.workflow(GREET);
    for flags in ["--name alpha -l team=a", "--name beta -l team=b", "--name other --instanceid two"] {
        ns.tiphys(&format!("submit wf.yaml {flags}")).exits(0);
    }
    ns.submit("broken", "{templates: 7}");
    ns.patch("workflow beta", json!({"metadata": {"finalizers": ["example.com/hold"]}, "status": {"phase": "Failed"}}));

    ns.tiphys("list").exits(0).prints("broken").says("broken is shown in part: spec.templates");
    for (flags, listed) in [
        ("", "alpha beta broken"),
        ("-l team=a", "alpha"),
        ("-l team=a&limit=1", ""),
        ("--completed", "beta"),
        ("--field-selector metadata.name!=beta --prefix b", "broken"),
        ("--instanceid two", "other"),
        ("-A --instanceid two", "other"),
    ] {
        assert_eq!(names(&ns, &format!("list {flags}")), listed, "{flags}");
    }
    ns.tiphys("get other").exits(2).says("add --instanceid two");
    ns.tiphys("get @latest --instanceid two -o name").exits(0).prints("other");
    ns.tiphys("get alpha?watch=1").exits(2).says("there is no workflow named alpha?watch=1 in namespace verbs-list");

    ns.tiphys("terminate --prefix b").exits(0).prints("workflow broken terminated");
    assert_eq!(ns.get("workflow broken")["spec"], json!({"templates": 7, "shutdown": "Terminate"}));
    ns.tiphys("stop beta").exits(2).says("beta is not running");
    ns.tiphys("delete --all --dry-run").exits(0).prints("'alpha' deleted (dry-run)");
    ns.tiphys("delete --all").exits(0);
    assert_eq!(names(&ns, "list") + "," + &names(&ns, "list --instanceid two"), "beta,other");
    ns.tiphys("delete beta --force").exits(0);
    assert_eq!(names(&ns, "list"), "");
}

#[test]
#[ignore = "needs the test cluster"]
fn templates_of_both_kinds_are_created_updated_and_deleted() {
    let ns = Namespace::new("verbs-templates");
    for (verb, kind) in [("template", "WorkflowTemplate"), ("cluster-template", "ClusterWorkflowTemplate")] {
        let tiphys = |words: &str| ns.tiphys(&format!("{verb} {words} --instanceid verbs"));
        ns.home.write("t.yaml", manifest(kind, "verbs-tools", &GREET.replace("image:", "imgae:")));
        tiphys("lint t.yaml").exits(2).prints("did you mean 'image'?");
        tiphys("create t.yaml").exits(2);
        ns.home.write("t.yaml", manifest(kind, "verbs-tools", GREET));
        tiphys("update t.yaml").exits(2).says(&format!("there is no {kind} named verbs-tools"));
        tiphys("create t.yaml").exits(0).prints("verbs-tools");
        ns.home.write("t.yaml", manifest(kind, "verbs-tools", &GREET.replace("world", "moon")));
        tiphys("update t.yaml").exits(0);
        tiphys("get verbs-tools -o yaml").exits(0).prints("value: moon").prints(&format!("kind: {kind}"));
        ns.tiphys(&format!("submit --from {kind}/verbs-tools --server-dry-run")).exits(0);
        assert_eq!(tiphys("list").exits(0).stdout, "NAME\nverbs-tools\n");
        tiphys("delete --all").exits(0).prints(&format!("{kind} 'verbs-tools' deleted"));
        tiphys("get verbs-tools").exits(2);
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn a_missing_right_is_named() {
    let ns = Namespace::new("verbs-rights");
    ns.home.workflow(GREET);
    let limited = ns.kubeconfig_of("default");
    let submitted = ns.tiphys(&format!("submit wf.yaml --kubeconfig {}", limited.display()));
    submitted.exits(2).says("cannot create resource \"workflows\"").says("administrator");
    ns.tiphys("list --context nowhere").exits(2).says("no context named \"nowhere\"");
}

#[test]
#[ignore = "needs the test cluster"]
fn submit_stays_with_a_workflow_and_exits_as_it_ends() {
    let ns = Namespace::new("verbs-stay");
    let _controller = ns.controller();
    ns.home.workflow(GREET);
    let logged = start(&ns, "submit wf.yaml --name logged --log -p who=logs");
    let watched = start(&ns, "submit wf.yaml --name watched --watch -p code=3");
    logged.wait().exits(0).prints("logged: hello logs").prints("logged Succeeded at");
    watched.wait().exits(1).says("main: Failed").prints("exit code 3").prints("tiphys logs watched");
    ns.tiphys("wait logged watched").exits(1).prints("watched Failed at");
    ns.tiphys("wait logged absent --ignore-not-found").exits(0);
    ns.tiphys("get watched").exits(0).prints("Failed").prints("PODNAME");

    assert_eq!(ns.tiphys("logs logged").exits(0).stdout, "logged: hello logs\n");
    ns.tiphys("logs logged --timestamps --grep ^hello").exits(0).prints("Z hello logs");
    for flags in ["--tail 0", "--grep bye", "--since-time 2100-01-01T00:00:00Z", "-l absent"] {
        assert_eq!(ns.tiphys(&format!("logs logged {flags}")).exits(0).stdout, "", "{flags}");
    }
    ns.tiphys("logs logged -c nothing").exits(2).says("container named nothing");
    ns.kubectl("delete pod logged").exits(0);
    ns.tiphys("logs logged").exits(0).says("1 pod is gone");
}

#[test]
#[ignore = "needs the test cluster"]
fn the_controller_obeys_suspend_resume_and_stop() {
    let ns = Namespace::new("verbs-control");
    ns.home.workflow(
        "
  entrypoint: main
  templates:
    - name: main
      steps:
        - [{name: approve, template: ask}]
        - [{name: again, template: pause, when: '{{steps.approve.outputs.parameters.go}} == yes'}]
    - {name: ask, suspend: {}, outputs: {parameters: [{name: go, valueFrom: {supplied: {}}}]}}
    - {name: pause, suspend: {}}",
    );
    ns.tiphys("submit wf.yaml").exits(0).says("tiphys watch wf");
    ns.patch("workflow wf", json!({"spec": {"novel": "kept"}}));
    ns.tiphys("suspend wf").exits(0).prints("workflow wf suspended");
    let _controller = ns.controller();
    let watch = start(&ns, "watch wf");
    watch.wait_for("wf is suspended");
    ns.tiphys("resume wf").exits(0);
    watch.wait_for("tiphys resume wf -p go=VALUE");
    ns.tiphys("list").exits(0).prints("Running (Suspended)");
    ns.tiphys("resume wf").exits(2).says("give it with -p go=VALUE");
    ns.tiphys("resume @latest -p go=yes").exits(0);
    watch.wait_for("again is suspended");
    ns.tiphys("stop wf --node-field-selector displayName=again --message vetoed").exits(0);
    watch.wait().exits(1).prints("again: vetoed");
    assert_eq!(ns.get("workflow wf")["spec"]["novel"], "kept");

    for (verb, strategy) in [("stop", "Stop"), ("terminate", "Terminate")] {
        ns.tiphys(&format!("submit wf.yaml --name {verb} -l end={verb}")).exits(0);
        ns.wait_for("workflow", verb, |workflow| workflow["status"]["nodes"].is_object());
        ns.tiphys(&format!("{verb} -l end={verb}")).exits(0);
        ns.tiphys(&format!("wait {verb}")).exits(1);
        let message = format!("Stopped with strategy '{strategy}'");
        assert_eq!(node(&ns.get(&format!("workflow {verb}")), "approve")["message"], message);
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn watching_and_following_outlast_a_lost_connection() {
    let ns = Namespace::new("verbs-follow");
    let _controller = ns.controller();
    ns.home.workflow(
        "
  entrypoint: main
  templates:
    - name: main
      steps: [[{name: first, template: talk}], [{name: second, template: last}]]
    - name: talk
      container:
        image: busybox:1.37
        command: [sh, -c, 'echo one; until [ -e /tmp/go ]; do sleep 0.2; done; echo two']
    - {name: last, container: {image: busybox:1.37, command: [echo, three]}}",
    );
    let line = Line::to_cluster(&ns);
    ns.tiphys("submit wf.yaml").exits(0);
    let [logs, watch] = ["logs -f", "watch"].map(|verb| start(&ns, &format!("{verb} wf --kubeconfig line.json")));
    logs.wait_for(": one");
    watch.wait_for("first: Running");

    line.cut();
    watch.wait_for("trying again");
    let pods = ns.get("pods");
    let pod = pods["items"][0]["metadata"]["name"].as_str().expect("the first pod");
    // The container may end, and take the command with it, before kubectl hears how that went.
    ns.kubectl(&format!("exec {pod} -c main -- touch /tmp/go"));
    ns.wait_for("workflow", "wf", |workflow| node(workflow, "first")["phase"] == "Succeeded");
    line.mend();

    let printed = logs.wait().exits(0).stdout;
    let mut lines: Vec<_> = printed.lines().filter_map(|line| Some(line.split_once(": ")?.1)).collect();
    lines.sort_unstable();
    assert_eq!(lines, ["one", "three", "two"]);
    watch.wait().exits(0).says("second: Succeeded");
}

/// A way to the API server that can be cut. `None` while it is.
struct Line(Arc<Mutex<Option<Vec<TcpStream>>>>);

impl Line {
    /// Writes `line.json`, a kubeconfig that uses it.
    fn to_cluster(namespace: &Namespace) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let mut config: Value = serde_json::from_str(&namespace.home.read("admin.json")).expect("a kubeconfig");
        let ours = format!("https://{}", listener.local_addr().expect("it is bound"));
        let server = std::mem::replace(&mut config["clusters"][0]["cluster"]["server"], ours.into());
        let server = server.as_str().and_then(|url| url.strip_prefix("https://")).expect("a URL").to_owned();
        config["clusters"][0]["cluster"]["tls-server-name"] = "kubernetes".into();
        namespace.home.write("line.json", config.to_string());

        let line = Self(Arc::new(Mutex::new(Some(Vec::new()))));
        let shared = Self(Arc::clone(&line.0));
        thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(shared.carry(client, &server))));
        line
    }

    fn carry(&self, client: TcpStream, server: &str) -> io::Result<()> {
        let mut open = self.0.lock().expect("no holder panics");
        let open = open.as_mut().ok_or(ErrorKind::NotConnected)?;
        let server = TcpStream::connect(server)?;
        for (from, to) in [(&client, &server), (&server, &client)] {
            let (mut from, mut to) = (from.try_clone()?, to.try_clone()?);
            thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
        }
        open.push(client);
        Ok(())
    }

    fn cut(&self) {
        let open = self.0.lock().expect("no holder panics").take();
        open.into_iter().flatten().for_each(|client| drop(client.shutdown(Shutdown::Both)));
    }

    fn mend(&self) {
        *self.0.lock().expect("no holder panics") = Some(Vec::new());
    }
}
