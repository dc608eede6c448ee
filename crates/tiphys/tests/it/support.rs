//! Runs the program as a user does, with a store of its own.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_tiphys");

/// Only keeps a broken program from hanging the tests.
const PATIENCE: Duration = Duration::from_secs(120);

/// A user's folder: the program starts in it, and keeps its runs below it.
pub(crate) struct Home {
    folder: TempDir,
    started: AtomicUsize,
}

impl Home {
    pub(crate) fn new() -> Self {
        Self { folder: tempfile::tempdir().expect("a temporary folder"), started: AtomicUsize::new(0) }
    }

    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub(crate) fn write(&self, relative: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(relative), contents).expect("the folder is writable");
    }

    /// Empty if there is no such file.
    pub(crate) fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap_or_default()
    }

    /// Writes `wf.yaml`, a Workflow named `wf` with this spec, in which `@HOME@` stands for this folder.
    pub(crate) fn workflow(&self, spec: &str) {
        let spec = spec.replace("@HOME@", &self.folder.path().display().to_string());
        self.write(
            "wf.yaml",
            format!("apiVersion: argoproj.io/v1alpha1\nkind: Workflow\nmetadata: {{name: wf}}\nspec:{spec}"),
        );
    }

    /// Any program, in an environment that keeps Tiphys from the user's own runs, cluster, servers and container engine.
    pub(crate) fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).stdin(Stdio::null()).env("XDG_DATA_HOME", self.path("data"));
        command.env("KUBECONFIG", self.path("no-kubeconfig")).env_remove("KUBERNETES_SERVICE_HOST");
        let of_argo = std::env::vars_os().map(|(name, _)| name).filter(|it| it.to_string_lossy().starts_with("ARGO"));
        of_argo.for_each(|name| _ = command.env_remove(name));
        command.env("XDG_CONFIG_HOME", self.path("config")).env("ARGOCD_CONFIG_DIR", self.path("config/argocd"));
        command.env("DOCKER_HOST", format!("unix://{}", self.path("no-engine.sock").display()));
        command
    }

    /// `tiphys` with these words.
    pub(crate) fn command(&self, words: &str) -> Command {
        let mut command = self.program(PROGRAM);
        command.args(words.split_whitespace());
        command
    }

    pub(crate) fn tiphys(&self, words: &str) -> Outcome {
        self.start(words).wait()
    }

    pub(crate) fn start(&self, words: &str) -> Running {
        self.spawn(&mut self.command(words))
    }

    pub(crate) fn spawn(&self, command: &mut Command) -> Running {
        let number = self.started.fetch_add(1, Ordering::Relaxed);
        let [stdout, stderr] = ["stdout", "stderr"].map(|stream| self.path(&format!(".{stream}-{number}")));
        let file = |path| File::create(path).expect("the folder is writable");
        let child = command.stdout(file(&stdout)).stderr(file(&stderr)).spawn().expect("the program starts");
        Running { child, stdout, stderr }
    }
}

/// A program that is killed if its test ends first.
pub(crate) struct Running {
    child: Child,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Running {
    /// All that it has written so far.
    pub(crate) fn output(&self) -> String {
        text_of(&self.stdout) + &text_of(&self.stderr)
    }

    #[track_caller]
    pub(crate) fn wait_for(&self, text: &str) {
        assert!(eventually(|| self.output().contains(text)), "no {text:?} in:\n{}", self.output());
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).expect("the program is our child");
    }

    #[track_caller]
    pub(crate) fn wait(mut self) -> Outcome {
        let ended = eventually(|| matches!(self.child.try_wait(), Ok(Some(_))));
        assert!(ended, "the program hangs:\n{}", text_of(&self.stderr));
        let code = self.child.wait().expect("the program has ended").code();
        Outcome { code, stdout: text_of(&self.stdout), stderr: text_of(&self.stderr) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[derive(Debug)]
pub(crate) struct Outcome {
    /// `None` if a signal ended the program.
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Outcome {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}{}", self.stderr, self.stdout);
        self
    }

    #[track_caller]
    pub(crate) fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} on standard output:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} on standard error:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}{}", self.stderr, self.stdout))
    }
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

fn text_of(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).expect("the file was created")).into_owned()
}

/// Whether `condition` comes to hold.
pub(crate) fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    true
}

/// The interpreter that `scripts/install-test-tools python` has given Metaflow and Hera.
pub(crate) fn python() -> PathBuf {
    let default = || std::env::home_dir().unwrap_or_default().join(".cache/cluster-tools");
    std::env::var_os("CLUSTER_TOOLS").map_or_else(default, PathBuf::from).join("envs/python/bin/python")
}

/// The node of a Workflow with this display name.
#[track_caller]
pub(crate) fn node<'a>(workflow: &'a Value, name: &str) -> &'a Value {
    let mut nodes = workflow["status"]["nodes"].as_object().into_iter().flat_map(|nodes| nodes.values());
    nodes.find(|node| node["displayName"] == name).unwrap_or_else(|| panic!("no node {name} in {workflow:#}"))
}

/// A size that the environment may set, for a test that CI runs small.
pub(crate) fn size(variable: &str, usual: usize) -> usize {
    std::env::var(variable).map_or(usual, |given| given.parse().expect("a number"))
}

pub(crate) fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Says that the test is skipped where the host forbids user namespaces.
pub(crate) fn has_sandbox() -> bool {
    static REFUSAL: OnceLock<Option<String>> = OnceLock::new();
    let refusal = REFUSAL.get_or_init(|| {
        let home = Home::new();
        home.workflow(" {entrypoint: main, templates: [{name: main, container: {image: busybox, command: [echo]}}]}");
        Some(home.tiphys("run wf.yaml --runtime sandbox").stderr).filter(|said| said.contains("does not work here"))
    });
    if let Some(refusal) = refusal {
        eprintln!("skipped: {refusal}");
    }
    refusal.is_none()
}
