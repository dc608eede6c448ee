//! The workflow verbs of `tiphys`, through a server that runs workflows on this machine.

use super::harness::Server;
use crate::support::{Home, Outcome, eventually, node};

struct Client {
    server: Server,
    home: Home,
    /// Where the server keeps its runs.
    _servers_home: Home,
}

impl Client {
    fn new() -> Self {
        let own = Home::new();
        let server =
            Server::start(&own, &mut own.command("server --local --runtime process --plaintext --base-href /argo"));
        Self { server, home: Home::new(), _servers_home: own }
    }

    fn tiphys(&self, words: &str) -> Outcome {
        let (mut command, token) = (self.home.command(words), format!("Bearer {}", self.server.printed_token()));
        command.env("ARGO_SERVER", self.server.address()).env("ARGO_TOKEN", token).env("ARGO_SECURE", "false");
        self.home.spawn(command.env("ARGO_BASE_HREF", "/argo/").env("ARGO_NAMESPACE", "team")).wait()
    }
}

#[test]
fn a_workflow_is_submitted_answered_retried_and_deleted() {
    let client = Client::new();
    client.home.workflow(
        r#"
  entrypoint: main
  templates:
    - name: main
      steps:
        - [{name: ask, template: ask}]
        - [{name: say, template: say, arguments: {parameters: [{name: word, value: "{{steps.ask.outputs.parameters.word}}"}]}}]
    - {name: ask, suspend: {}, outputs: {parameters: [{name: word, valueFrom: {supplied: {}}}]}}
    - name: say
      inputs: {parameters: [{name: word}]}
      container: {image: busybox, command: [sh, -c, "echo said {{inputs.parameters.word}}; test -e @HOME@/ready"]}"#,
    );
    client.tiphys("submit wf.yaml").exits(0);
    assert!(eventually(|| client.tiphys("list").stdout.contains("Suspended")));
    client.tiphys("resume wf -p word=hello").exits(0);
    client.tiphys("wait @latest").exits(1);
    client.tiphys("logs wf say").exits(0).prints("said hello");

    client.home.write("ready", "");
    client.tiphys("retry wf --wait").exits(0);
    assert_eq!(node(&client.tiphys("get wf -o json").exits(0).json(), "say")["phase"], "Succeeded");
    client.tiphys("archive list").exits(0).prints("wf");
    client.tiphys("archive get wf").exits(0).prints("Succeeded");
    client.tiphys("get fw").exits(2).says("no workflow named fw in namespace team");
    client.tiphys("delete wf").exits(0);
    assert_eq!(client.tiphys("list -A -o json").exits(0).json(), serde_json::json!([]));
}

#[test]
fn templates_and_schedules_are_kept_by_the_server() {
    let client = Client::new();
    let spec =
        "{entrypoint: main, templates: [{name: main, container: {image: busybox, command: [echo, from-template]}}]}";
    let head = |kind: &str| format!("apiVersion: argoproj.io/v1alpha1\nkind: {kind}\nmetadata: {{name: job}}\nspec: ");
    client.home.write("template.yaml", head("WorkflowTemplate") + spec);
    let schedule = "{schedules: ['0 0 29 2 *'], workflowSpec: {workflowTemplateRef: {name: job}}}";
    client.home.write("cron.yaml", head("CronWorkflow") + schedule);
    for words in
        ["template create template.yaml", "template update template.yaml", "cron create cron.yaml", "cron suspend job"]
    {
        client.tiphys(words).exits(0);
    }
    assert_eq!(client.tiphys("cron get job -o json").exits(0).json()["spec"]["suspend"], true);
    client.tiphys("submit --from workflowtemplate/job --log").exits(0).prints("from-template");
    client.tiphys("template delete job").exits(0);
    client.tiphys("template get job").exits(2).says("no WorkflowTemplate named job");
}

#[test]
fn a_server_that_refuses_or_is_absent_is_never_replaced_by_the_kubeconfig() {
    let client = Client::new();
    client.tiphys("list --token wrong").exits(2).says("ARGO_TOKEN");
    client.tiphys("list --secure").exits(2).says("ARGO_SECURE=false");
    client.tiphys("list -s 127.0.0.1:1").exits(2).says("cannot reach the server at http://127.0.0.1:1/argo");
    client.tiphys("archive import").exits(2).says("cannot go through a server");
    client.tiphys("list --context other").exits(2).says("no kubeconfig");
    client.home.tiphys("list -k").exits(2).says("need --argo-server");
}
