//! A machine under test, and what it has reported.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tempfile::TempDir;
use tiphys_api::json::Json;
use tiphys_api::k8s::{ContainerStateTerminated, ContainerStatus, ObjectMeta, Pod, PodStatus};
use tiphys_api::manifest::parse_value;
use tiphys_api::names::label;
use tiphys_api::workflow::{Artifact, NodePhase, Outputs, Progress, Template, WorkflowSpec};
use tiphys_local::{Error, Machine, Options, Report, RuntimeChoice};
use tiphys_workflow::pod::{self, Assessment, Expectation, PodConfig, PodRequest};
use tokio::sync::mpsc::Receiver;

use crate::podman::Podman;

/// Only there to turn a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) fn typed<T: Json>(yaml: &str) -> T {
    let (value, unknown) = T::from_json_with_unknown(parse_value(yaml).unwrap()).unwrap();
    assert_eq!(unknown, []);
    value
}

/// A template whose container runs `script` in a shell. `container` and `template` are more fields of each, in YAML.
pub(crate) fn shell(script: &str, container: &str, template: &str) -> String {
    // The kubelet would halve `$$`.
    let script = serde_json::Value::from(script.replace("$$", "$$$$"));
    format!("{{container: {{image: 'box:1', command: [sh, -ec, {script}], {container}}}, {template}}}")
}

pub(crate) struct Bench {
    pub(crate) machine: Machine,
    pub(crate) notices: Vec<String>,
    reports: Receiver<Report>,
    pods: HashMap<String, Seen>,
    pub(crate) run_dir: PathBuf,
    _dir: TempDir,
    pub(crate) podman: Option<Podman>,
}

/// Everything reported of one pod so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct Seen {
    expectation: Expectation,
    pub(crate) status: PodStatus,
    pub(crate) node: Assessment,
    pub(crate) outputs: Outputs,
    pub(crate) progress: Option<Progress>,
    pub(crate) lines: Vec<String>,
    has_last_result: bool,
}

impl Bench {
    /// `None` where this machine cannot have the runtime.
    pub(crate) async fn start(runtime: RuntimeChoice) -> Option<Self> {
        Self::with(Options { runtime, ..Options::default() }).await
    }

    pub(crate) async fn with(mut options: Options) -> Option<Self> {
        let needs_podman = options.runtime == RuntimeChoice::Docker && options.docker_host.is_none();
        let podman = needs_podman.then(Podman::start).transpose().map_err(|lack| crate::skip(&lack)).ok()?;
        options.docker_host = podman.as_ref().map(Podman::host).or(options.docker_host);
        let dir = tempfile::tempdir().unwrap();
        if options.run_dir.as_os_str().is_empty() {
            options.run_dir = dir.path().join("a run");
        }
        let run_dir = options.run_dir.clone();
        let (machine, reports) = match Machine::start(options).await {
            Err(Error::Unavailable { runtime: RuntimeChoice::Sandbox, reason }) if reason.contains("namespace") => {
                crate::skip(&reason);
                return None;
            }
            started => started.unwrap(),
        };
        Some(Self { machine, notices: Vec::new(), reports, pods: HashMap::new(), run_dir, _dir: dir, podman })
    }

    /// Starts a pod for a template in YAML, and returns its name.
    pub(crate) fn create(&mut self, template: &str) -> String {
        self.create_from(&typed(template))
    }

    pub(crate) fn create_from(&mut self, template: &Template) -> String {
        let name = format!("pod-{}", self.pods.len());
        self.machine.create_pod(build(template, &name));
        self.pods.insert(name.clone(), Seen { expectation: Expectation::of(template), ..Seen::default() });
        name
    }

    pub(crate) async fn run(&mut self, template: &str) -> Seen {
        let name = self.create(template);
        self.end_of(&name).await
    }

    /// Runs a template that must succeed, and returns what it printed.
    pub(crate) async fn lines_of(&mut self, template: &str) -> Vec<String> {
        self.run(template).await.succeeded().lines
    }

    pub(crate) async fn end_of(&mut self, name: &str) -> Seen {
        self.until(name, Seen::has_ended).await
    }

    pub(crate) async fn until_printed(&mut self, name: &str, line: &str) {
        self.until(name, |seen| seen.lines.iter().any(|printed| printed == line)).await;
    }

    pub(crate) async fn until(&mut self, name: &str, holds: impl Fn(&Seen) -> bool) -> Seen {
        while !holds(&self.pods[name]) {
            assert!(!self.pods[name].has_ended(), "the pod ended too soon: {:#?}", self.pods[name]);
            let report = tokio::time::timeout(PATIENCE, self.reports.recv()).await;
            self.record(report.unwrap_or_else(|_| panic!("no more reports: {:#?}", self.pods[name])).unwrap());
        }
        self.pods[name].clone()
    }

    fn record(&mut self, report: Report) {
        match report {
            Report::Notice(text) => self.notices.push(text),
            Report::Log { pod, line, .. } => self.running(&pod).lines.push(line),
            Report::Result(report) => {
                let seen = self.running(report.metadata.name.unwrap().strip_prefix("node-of-").unwrap());
                seen.has_last_result = report.metadata.labels.unwrap()[label::REPORT_OUTPUTS_COMPLETED] == "true";
                seen.outputs = *report.result.outputs.unwrap_or_default();
                seen.progress = report.result.progress;
            }
            Report::Pod(pod) => {
                let seen = self.running(pod.metadata.name.as_ref().unwrap());
                seen.node = pod::assess(&pod, &seen.expectation);
                seen.status = pod.status.unwrap();
                assert_eq!(seen.has_ended(), seen.has_last_result, "the last result comes just before the last status");
            }
        }
    }

    fn running(&mut self, name: &str) -> &mut Seen {
        let seen = self.pods.get_mut(name).unwrap();
        assert!(!seen.has_ended(), "a report came after the last");
        seen
    }

    /// Unpacks an output artifact, and returns where.
    pub(crate) async fn export(&self, artifact: &Artifact) -> PathBuf {
        let path = self.run_dir.join("exported").join(&artifact.name);
        self.machine.executor().export(artifact, &path).await.unwrap();
        path
    }

    /// Shuts down, and checks that nothing is left.
    pub(crate) async fn finish(&self) {
        self.machine.shutdown().await;
        assert!(!self.run_dir.join("pods").exists());
        assert_eq!(self.podman.as_ref().map_or(0, Podman::container_count), 0);
    }
}

fn build(template: &Template, name: &str) -> Pod {
    let request = PodRequest {
        workflow: &typed::<ObjectMeta>("{name: wf, namespace: ns, uid: u}"),
        spec: &WorkflowSpec::default(),
        template,
        boundary: None,
        node_id: &format!("node-of-{name}"),
        node_name: name,
        pod_name: name,
        deadline: None,
        now: jiff::Timestamp::now(),
        on_exit: false,
        capture_result: template.script.is_some(),
        claims: &[],
        config: &PodConfig::default(),
    };
    let mut name_the_pod = |value: &mut serde_json::Value| {
        *value = serde_json::from_str(&value.to_string().replace("{{workflow.name}}/{{pod.name}}", name)).unwrap();
        Ok(())
    };
    pod::build(&request, &mut name_the_pod).unwrap().pod
}

impl Seen {
    fn has_ended(&self) -> bool {
        matches!(self.status.phase.as_deref(), Some("Succeeded" | "Failed"))
    }

    #[track_caller]
    pub(crate) fn succeeded(self) -> Self {
        assert_eq!(self.node.phase, NodePhase::Succeeded, "{}\n{:#?}", self.node.message, self.lines);
        self
    }

    #[track_caller]
    pub(crate) fn ended_as(&self, phase: NodePhase, saying: &str) {
        assert!(self.node.phase == phase && self.node.message.contains(saying), "{:?}\n{:#?}", self.node, self.lines);
    }

    pub(crate) fn container(&self, name: &str) -> Option<&ContainerStatus> {
        let all = [&self.status.init_container_statuses, &self.status.container_statuses];
        all.into_iter().flatten().flatten().find(|container| container.name == name)
    }

    pub(crate) fn ending(&self, container: &str) -> ContainerStateTerminated {
        self.container(container).unwrap().state.clone().unwrap().terminated.unwrap()
    }

    pub(crate) fn parameter(&self, name: &str) -> &str {
        self.outputs.parameter(name).unwrap().value.as_deref().unwrap()
    }
}

/// A `sleep` that can be told from every other process on the machine.
pub(crate) struct Sleeper(String);

impl Sleeper {
    pub(crate) fn new() -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        Self(format!("sleep 300 0.{:07}{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed)))
    }

    pub(crate) fn command(&self) -> &str {
        &self.0
    }

    fn count(&self) -> usize {
        let wanted = format!("{}\0", self.0.replace(' ', "\0"));
        let command_lines =
            fs::read_dir("/proc").unwrap().flatten().map(|entry| fs::read(entry.path().join("cmdline")));
        command_lines.flatten().filter(|line| line.ends_with(wanted.as_bytes())).count()
    }

    pub(crate) async fn count_becomes(&self, count: usize) {
        eventually(|| self.count() == count).await;
    }
}

pub(crate) async fn eventually(holds: impl Fn() -> bool) {
    let waiting = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(PATIENCE, waiting).await.expect("the condition never held");
}

/// Runs a template in another process, and kills that with SIGKILL once `sleeper` runs `count` times.
pub(crate) async fn kill_a_run(bench: &Bench, run_dir: &Path, template: &str, sleeper: &Sleeper, count: usize) {
    let mut command = Command::new("/proc/self/exe");
    command.args(["--ignored", "--exact", "bench::the_run_to_be_killed", "--nocapture"]).stdout(Stdio::piped());
    command.env("RUNTIME", bench.machine.runtime().to_string()).env("RUN_DIR", run_dir).env("TEMPLATE", template);
    let mut child = command.envs(bench.podman.as_ref().map(|podman| ("ENGINE", podman.host()))).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with("created")));
    sleeper.count_becomes(count).await;
    child.kill().unwrap();
    child.wait().unwrap();
}

#[tokio::test]
#[ignore = "started by `kill_a_run`"]
async fn the_run_to_be_killed() {
    let [Ok(runtime), Ok(run_dir), Ok(template)] = ["RUNTIME", "RUN_DIR", "TEMPLATE"].map(std::env::var) else {
        return;
    };
    let runtimes = [RuntimeChoice::Docker, RuntimeChoice::Sandbox, RuntimeChoice::Process];
    let runtime = runtimes.into_iter().find(|choice| choice.to_string() == runtime).unwrap();
    let docker_host = std::env::var("ENGINE").ok();
    let (machine, _reports) =
        Machine::start(Options { runtime, run_dir: run_dir.into(), docker_host, ..Options::default() }).await.unwrap();
    machine.create_pod(build(&typed(&template), "doomed"));
    println!("created");
    tokio::time::sleep(PATIENCE).await;
    machine.shutdown().await;
}
