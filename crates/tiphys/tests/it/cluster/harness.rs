//! A test's share of the cluster: a namespace, and a controller for it.

use std::fmt::Display;
use std::fs;
use std::io::{BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Once;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tiphys_api::manifest;

use crate::support::{Home, Outcome, Running, repository};

pub(crate) const IMAGE: &str = "localhost/tiphys:dev";
/// Where pods reach a server that a test starts.
pub(crate) const NODE_ADDRESS: &str = "10.88.0.1";

/// Only keeps a broken program from hanging the tests.
const PATIENCE: Duration = Duration::from_secs(300);
const MAX_RECONNECTIONS: usize = 20;
const LOG_LINES_SHOWN: usize = 40;

/// Deleted when it is dropped. If its test fails, it prints its pods, its events and its controllers' logs.
pub(crate) struct Namespace {
    pub(crate) name: String,
    pub(crate) home: Home,
}

impl Namespace {
    /// With our CRDs, the roles of `tiphys install --namespaced`, and the config of `configure(json!({}))`.
    pub(crate) fn new(name: &str) -> Self {
        let namespace = Self::empty(name);
        namespace.install_rights(&format!("--only workflows --namespaced -n {name}"));
        namespace.configure(json!({}));
        namespace.wait_for("serviceaccount", "default", |_| true);
        namespace
    }

    /// With nothing in it, in a cluster that has our CRDs.
    pub(crate) fn empty(name: &str) -> Self {
        static CRDS: Once = Once::new();
        let namespace = Self::uncreated(name);
        CRDS.call_once(|| drop(namespace.tiphys("install --crds-only").exits(0)));
        namespace.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        namespace
    }

    /// Only points `kubectl` and `tiphys` at the name, and changes nothing in the cluster.
    pub(crate) fn uncreated(name: &str) -> Self {
        let namespace = Self { name: name.to_owned(), home: Home::new() };
        namespace.write_kubeconfig("admin.json", None);
        namespace
    }

    /// All of `tiphys install FLAGS` but the CRDs and the Deployments.
    pub(crate) fn install_rights(&self, flags: &str) {
        let mut objects = documents(&self.tiphys(&format!("install --print {flags}")).exits(0).stdout);
        objects.retain(|object| object["kind"] != "CustomResourceDefinition" && object["kind"] != "Deployment");
        self.apply(json!({"apiVersion": "v1", "kind": "List", "items": objects}));
    }

    fn write_kubeconfig(&self, file: &str, token: Option<&str>) {
        // Never from KUBECONFIG, which outside the test cluster is the user's own.
        let admin = fs::read_to_string(from_script("CLUSTER_DIR").join("kubeconfig")).expect("the cluster is up");
        let mut config = manifest::parse_value(&admin).expect("a kubeconfig");
        config["contexts"][0]["context"]["namespace"] = self.name.as_str().into();
        if let Some(token) = token {
            config["users"][0]["user"]["token"] = token.into();
        }
        self.home.write(file, config.to_string());
    }

    /// Sets `workflow-controller-configmap` to these settings, laid over what the stand-in images need.
    pub(crate) fn configure(&self, settings: Value) {
        let mut config = json!({
            // Otherwise an image without a tag is always pulled.
            "mainContainer": {"imagePullPolicy": "IfNotPresent"},
            // So that no artifact store looks for a cloud's metadata service.
            "executor": {"env": [
                {"name": "AWS_EC2_METADATA_DISABLED", "value": "true"},
                {"name": "STORAGE_EMULATOR_HOST", "value": "127.0.0.1:1"},
            ]},
            "images": {
                "argoproj/argosay:v2": {"entrypoint": ["/argosay"]},
                "busybox": {"cmd": ["sh"]},
                "nginx:1.13": {"cmd": ["nginx"]},
            },
        });
        merge(&mut config, settings);
        self.apply(json!({
            "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "workflow-controller-configmap"},
            "data": {"config": manifest::to_yaml(&config)},
        }));
    }

    /// A controller for this namespace, with no more rights than an installed one. Dropping it is `kill -9`.
    pub(crate) fn controller(&self) -> Running {
        self.controller_with("--no-leader-election")
    }

    pub(crate) fn controller_with(&self, flags: &str) -> Running {
        let words = format!("controller --namespaced -n {} --executor-image {IMAGE} {flags}", self.name);
        self.home.spawn(self.command(&words).env("KUBECONFIG", self.controller_kubeconfig()))
    }

    /// A JSON file with the token of the controller's service account.
    pub(crate) fn controller_kubeconfig(&self) -> PathBuf {
        self.kubeconfig_of("tiphys-controller")
    }

    /// A JSON file with the token of a service account of this namespace.
    pub(crate) fn kubeconfig_of(&self, account: &str) -> PathBuf {
        let file = format!("{account}.json");
        if !self.home.path(&file).exists() {
            let token = self.kubectl(&format!("create token {account}")).exits(0).stdout;
            self.write_kubeconfig(&file, Some(token.trim()));
        }
        self.home.path(&file)
    }

    /// Any program, as the cluster's administrator, with this as its default namespace.
    pub(crate) fn program(&self, program: impl AsRef<std::ffi::OsStr>, words: &str) -> Command {
        let mut command = self.home.program(program);
        command.args(words.split_whitespace()).env("KUBECONFIG", self.home.path("admin.json"));
        command
    }

    /// `tiphys` with these words, not yet started.
    pub(crate) fn command(&self, words: &str) -> Command {
        self.program(from_script("TIPHYS_TEST_PROGRAM"), words)
    }

    #[track_caller]
    pub(crate) fn tiphys(&self, words: &str) -> Outcome {
        self.home.spawn(&mut self.command(words)).wait()
    }

    pub(crate) fn kubectl(&self, words: &str) -> Outcome {
        self.program("kubectl", words).output().expect("kubectl starts").into()
    }

    pub(crate) fn kubectl_with_input(&self, words: &str, input: impl Display) -> Outcome {
        let mut command = self.program("kubectl", words);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().expect("kubectl starts");
        // If kubectl has gone, its outcome says why.
        child.stdin.take().expect("it is piped").write_all(input.to_string().as_bytes()).ok();
        child.wait_with_output().expect("kubectl ends").into()
    }

    /// Creates or updates the objects of a YAML or JSON text.
    #[track_caller]
    pub(crate) fn apply(&self, manifests: impl Display) {
        self.kubectl_with_input("apply --server-side --force-conflicts --validate=false -f -", manifests).exits(0);
    }

    /// Creates a Workflow with this spec, in YAML or JSON.
    #[track_caller]
    pub(crate) fn submit(&self, name: &str, spec: impl Display) {
        let spec = manifest::parse_value(&spec.to_string()).expect("the spec is YAML");
        let workflow =
            json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "metadata": {"name": name}, "spec": spec});
        self.kubectl_with_input("create --validate=false -f -", workflow).exits(0);
    }

    /// What `kubectl get WORDS` gives: an object, or a list with `items`.
    #[track_caller]
    pub(crate) fn get(&self, words: &str) -> Value {
        self.kubectl(&format!("get {words} -o json")).exits(0).json()
    }

    /// The object `KIND NAME`, if it exists.
    #[track_caller]
    pub(crate) fn find(&self, object: &str) -> Option<Value> {
        let outcome = self.kubectl(&format!("get {object} --ignore-not-found -o json")).exits(0);
        (!outcome.stdout.is_empty()).then(|| outcome.json())
    }

    /// Applies a merge patch to the object `KIND NAME`.
    #[track_caller]
    pub(crate) fn patch(&self, object: &str, patch: impl Display) {
        self.kubectl_with_input(&format!("patch {object} --type merge --patch-file /dev/stdin"), patch).exits(0);
    }

    #[track_caller]
    pub(crate) fn wait_until_gone(&self, object: &str) {
        self.kubectl(&format!("wait {object} --for delete --timeout {}s", PATIENCE.as_secs())).exits(0);
    }

    /// Every state of the objects that `kubectl get WORDS` selects, from their present one on.
    pub(crate) fn watch(&self, words: &str) -> Watch {
        let mut command = self.program("kubectl", &format!("get {words} --watch -o json"));
        let (kubectl, states) = Watch::connect(&mut command);
        Watch { command, kubectl, states, reconnections: 0 }
    }

    /// The first state of an object in which `condition` holds. The object need not exist yet.
    #[track_caller]
    pub(crate) fn wait_for(&self, kind: &str, name: &str, condition: impl FnMut(&Value) -> bool) -> Value {
        self.watch(&format!("{kind} --field-selector metadata.name={name}")).until(condition)
    }

    /// The Workflow, once it has ended in any phase.
    #[track_caller]
    pub(crate) fn finished(&self, name: &str) -> Value {
        self.wait_for("workflow", name, is_finished)
    }

    #[track_caller]
    pub(crate) fn succeeded(&self, name: &str) -> Value {
        let workflow = self.finished(name);
        assert_eq!(workflow["status"]["phase"], "Succeeded", "{:#}", workflow["status"]);
        workflow
    }

    fn explain_failure(&self) {
        let show = |title: &str, text: &str| {
            let lines: Vec<_> = text.lines().collect();
            eprintln!("--- {title}\n{}", lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n"));
        };
        for words in ["get workflows,applications,pods", "events --types Warning"] {
            show(words, &self.kubectl(words).stdout);
        }
        for entry in fs::read_dir(self.home.path("")).into_iter().flatten().flatten() {
            let name = entry.file_name().display().to_string();
            if name.starts_with(".stderr") && !self.home.read(&name).is_empty() {
                show(&name, &self.home.read(&name));
            }
        }
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.explain_failure();
        }
        self.kubectl(&format!("delete namespace {} --wait=false", self.name));
    }
}

pub(crate) struct Watch {
    command: Command,
    kubectl: Child,
    states: Receiver<Value>,
    reconnections: usize,
}

impl Watch {
    fn connect(command: &mut Command) -> (Child, Receiver<Value>) {
        let mut kubectl = command.stdout(Stdio::piped()).spawn().expect("kubectl starts");
        let output = BufReader::new(kubectl.stdout.take().expect("it is piped"));
        let (sender, states) = mpsc::channel();
        std::thread::spawn(move || {
            let mut states = serde_json::Deserializer::from_reader(output).into_iter().map_while(Result::ok);
            states.try_for_each(|state| sender.send(state))
        });
        (kubectl, states)
    }

    /// The next state in which `condition` holds.
    #[track_caller]
    pub(crate) fn until(&mut self, mut condition: impl FnMut(&Value) -> bool) -> Value {
        let deadline = Instant::now() + PATIENCE;
        let mut last = Value::Null;
        loop {
            match self.states.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(state) if condition(&state) => return state,
                Ok(state) => last = state,
                // A busy API server drops slow watchers.
                Err(RecvTimeoutError::Disconnected) if self.reconnections < MAX_RECONNECTIONS => {
                    self.reconnections += 1;
                    self.kubectl.kill().ok();
                    self.kubectl.wait().ok();
                    (self.kubectl, self.states) = Self::connect(&mut self.command);
                }
                Err(error) => panic!("the condition never held ({error}); the last status was {:#}", last["status"]),
            }
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.kubectl.kill().ok();
        self.kubectl.wait().ok();
    }
}

/// As a merge patch does, so null removes.
pub(crate) fn merge(base: &mut Value, patch: Value) {
    match (base, patch) {
        (Value::Object(base), Value::Object(fields)) => {
            for (key, value) in fields {
                match value {
                    Value::Null => drop(base.remove(&key)),
                    value => merge(base.entry(key).or_insert(Value::Null), value),
                }
            }
        }
        (base, other) => *base = other,
    }
}

pub(crate) fn is_finished(workflow: &Value) -> bool {
    matches!(workflow["status"]["phase"].as_str(), Some("Succeeded" | "Failed" | "Error"))
}

pub(crate) fn documents(text: &str) -> Vec<Value> {
    manifest::parse(text).into_result().expect("manifests").iter().map(manifest::Document::to_value).collect()
}

#[derive(Clone, Copy)]
pub(crate) enum Node {
    Present,
    /// Pods stay Pending.
    Absent,
}

/// Runs `test` in a new cluster, for a test that changes what all namespaces share or makes a great many pods.
///
/// Call it first in the test, and on the test's own thread: it starts the test again, by that thread's name.
pub(crate) fn in_own_cluster(node: Node, test: impl FnOnce()) {
    const INSIDE: &str = "TIPHYS_TEST_IN_OWN_CLUSTER";
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    let mut command = Command::new(repository().join("scripts/with-cluster"));
    match node {
        Node::Present => command.arg("--images").arg(from_script("TIPHYS_TEST_IMAGES")),
        Node::Absent => command.arg("--no-node"),
    };
    let thread = std::thread::current();
    command.arg(std::env::current_exe().expect("this program has a path"));
    command.args(["--ignored", "--show-output", "--exact", thread.name().expect("a test's thread is named after it")]);
    let outcome = Outcome::from(command.env(INSIDE, "1").output().expect("the script starts"));
    print!("{}", outcome.exits(0).prints("1 passed").stdout);
}

/// A path that `scripts/test-cluster` provides.
pub(crate) fn from_script(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: use scripts/test-cluster")).into()
}
