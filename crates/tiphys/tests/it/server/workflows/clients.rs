//! Argo's own clients against the server.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::{Api, pause, shell};
use crate::support::{Home, Outcome, eventually, python, repository};

pub(super) fn swagger() -> Option<PathBuf> {
    let file = Some(repository().join("../shared/corpus/workflows/swagger.json")).filter(|file| file.exists());
    file.or_else(|| {
        eprintln!("skipped: the comparison with Argo's swagger file, which is not in ../shared");
        None
    })
}

pub(crate) fn hera_works(api: &Api) {
    let python = python();
    let home = Home::new();
    home.write("client.py", include_str!("hera_client.py"));
    let mut client = home.program(python);
    client.args(["client.py", &api.server.url, &api.namespace]).args(swagger()).env("ARGO_TOKEN", &api.token);
    // It is many tests in one, each of which has its own patience.
    let outcome = Outcome::from(client.output().expect("Python starts"));
    assert_eq!(outcome.code, Some(0), "{}\n{}", outcome.stderr, api.server.log());
    eprint!("{}", outcome.stdout);
}

/// The real `argo`, with the environment that tells it where to go.
pub(crate) struct Argo<'a> {
    program: PathBuf,
    home: Home,
    point: Box<dyn Fn(&mut Command) + 'a>,
}

impl<'a> Argo<'a> {
    /// `None`, and the test is skipped, unless `TIPHYS_TEST_ARGO` names the program.
    pub(crate) fn new(point: impl Fn(&mut Command) + 'a) -> Option<Self> {
        let Some(program) = std::env::var_os("TIPHYS_TEST_ARGO") else {
            eprintln!("skipped: TIPHYS_TEST_ARGO does not name an `argo` program");
            return None;
        };
        Some(Self { program: program.into(), home: Home::new(), point: Box::new(point) })
    }

    pub(crate) fn through(api: &'a Api) -> Option<Self> {
        Self::new(|command| {
            command.envs([("ARGO_HTTP1", "true"), ("ARGO_INSECURE_SKIP_VERIFY", "true"), ("NO_PROXY", "*")]);
            command.env("ARGO_SERVER", api.server.address()).env("ARGO_NAMESPACE", &api.namespace);
            command.env("ARGO_TOKEN", format!("Bearer {}", api.token));
        })
    }

    #[track_caller]
    fn run(&self, words: &str) -> Outcome {
        let mut command = self.home.program(&self.program);
        (self.point)(command.args(words.split_whitespace()));
        self.home.spawn(&mut command).wait()
    }

    #[track_caller]
    fn ok(&self, words: &str) -> Outcome {
        self.run(words).exits(0)
    }

    /// Writes `NAME.json`. `spec` makes the resource's spec of that of a workflow with this one template.
    fn write(&self, kind: &str, name: &str, mut template: Value, spec: fn(Value) -> Value) {
        template["name"] = "main".into();
        let arguments = json!({"parameters": [{"name": "code", "value": "1"}]});
        let spec = spec(json!({"entrypoint": "main", "arguments": arguments, "templates": [template]}));
        let object =
            json!({"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec});
        self.home.write(&format!("{name}.json"), object.to_string());
    }

    pub(crate) fn does_the_everyday_verbs(&self, prefix: &str) {
        let [wf, gate, often, library] = ["wf", "gate", "often", "library"].map(|name| format!("{prefix}-{name}"));
        let step = shell("echo code {{workflow.parameters.code}}; exit {{workflow.parameters.code}}");
        self.write("Workflow", &wf, step.clone(), |spec| spec);
        self.ok(&format!("lint {wf}.json"));
        self.ok(&format!("submit --watch {wf}.json")).prints("Failed");
        self.ok("list --status Failed").prints(&wf);
        self.ok(&format!("logs {wf}")).prints("code 1");
        self.ok(&format!("retry {wf} -p code=0 --wait"));
        assert_eq!(self.ok(&format!("get {wf} -o json")).json()["status"]["phase"], "Succeeded");
        // By itself, `argo` skips a pod that the kubelet has yet to report on, and a step may have succeeded by then.
        assert!(eventually(|| self.ok("logs @latest --tail 1").stdout.contains("code 0")));

        self.write("Workflow", &gate, pause(), |spec| spec);
        self.ok(&format!("submit {gate}.json"));
        assert!(eventually(|| self.ok(&format!("get {gate}")).stdout.contains("Running")));
        self.ok(&format!("stop {gate}"));
        self.run(&format!("wait {gate}")).exits(1).prints("Failed");
        self.ok("list -o name").prints(&wf).prints(&gate);

        self.write("WorkflowTemplate", &library, step.clone(), |spec| spec);
        self.ok(&format!("template create {library}.json"));
        self.ok(&format!("template update {library}.json"));
        self.ok("template list").prints(&library);
        self.ok(&format!("submit --from workflowtemplate/{library} -p code=0 --wait")).prints("Succeeded");
        self.ok(&format!("template delete {library}"));

        self.write("CronWorkflow", &often, step, |spec| json!({"schedules": ["0 0 1 1 *"], "workflowSpec": spec}));
        for verb in ["lint", "create", "update"] {
            self.ok(&format!("cron {verb} {often}.json"));
        }
        self.ok(&format!("cron suspend {often}"));
        assert_eq!(self.ok(&format!("cron get {often} -o json")).json()["spec"]["suspend"], true);
        self.ok(&format!("cron resume {often}"));
        self.ok("cron list").prints("0 0 1 1 *");
        self.ok(&format!("submit --from cronwf/{often} -p code=0 --wait"));
        self.ok(&format!("cron delete {often}"));
    }

    /// What `argo` can do only through a server. After [`Argo::does_the_everyday_verbs`].
    pub(crate) fn pages_and_uses_the_archive(&self, prefix: &str) {
        let gate = format!("{prefix}-gate");
        assert!(eventually(|| self.ok("archive list").stdout.contains(&gate)));
        assert_eq!(self.ok("list --chunk-size 1 -o name").stdout.matches(&format!("{gate}\n")).count(), 1);
        self.ok("list --chunk-size 1 -o name").prints(&format!("{prefix}-wf"));
        self.ok(&format!("submit {prefix}-wf.json --name followed -p code=0 --log")).prints("code 0");
        let uid = self.ok(&format!("get {gate} -o json")).json()["metadata"]["uid"].as_str().expect("a uid").to_owned();
        self.ok(&format!("archive get {uid}")).prints(&gate);
        self.ok(&format!("archive get {gate}")).prints("Failed");
        self.ok("archive list-label-keys").prints("workflows.argoproj.io/phase");
        self.ok("archive list-label-values -l workflows.argoproj.io/phase").prints("Failed");
        self.ok(&format!("archive resubmit {uid}")).prints(&format!("{gate}-"));
        self.ok(&format!("archive delete {uid}"));
        self.run(&format!("archive get {uid}")).exits(1).says("NotFound");
        self.ok("version").prints("tiphys");
    }
}

#[test]
fn hera_runs_with_no_cluster() {
    let home = Home::new();
    hera_works(&Api::local(&home, ""));
}

#[test]
fn argo_runs_with_no_cluster() {
    let home = Home::new();
    let api = Api::local(&home, "");
    if let Some(argo) = Argo::through(&api) {
        argo.does_the_everyday_verbs("local");
        argo.pages_and_uses_the_archive("local");
    }
}
