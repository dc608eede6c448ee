//! A test's own installation: a control namespace with its controller, a repository, and a namespace to deploy to.

mod app;
mod repo;

use std::cell::RefCell;
use std::fs;
use std::sync::OnceLock;

use serde_json::{Value, json};
use tiphys_api::cd::names::IN_CLUSTER_SERVER;
use tiphys_api::manifest;

pub(crate) use self::app::{App, condition, resource};
pub(crate) use self::repo::Repo;
use crate::cluster::harness::{Namespace, merge};
use crate::support::{Home, Outcome, Running, repository};

pub(crate) struct Cd {
    /// First, so that it is stopped before its namespaces go.
    controller: RefCell<Option<Running>>,
    /// `NAME-cd`, which holds the Applications and the settings.
    pub(crate) control: Namespace,
    /// `NAME`, where the apps deploy.
    pub(crate) target: Namespace,
    pub(crate) repo: Repo,
}

impl Cd {
    /// No other test may use the name.
    pub(crate) fn new(name: &str) -> Self {
        Self::with_settings(name, json!({}))
    }

    pub(crate) fn with_settings(name: &str, settings: Value) -> Self {
        let cd = Self::stopped(name);
        cd.configure(settings);
        cd.start();
        cd
    }

    /// With no controller, and no `argocd-cm`.
    pub(crate) fn stopped(name: &str) -> Self {
        let (control, target) = (Namespace::empty(&format!("{name}-cd")), Namespace::empty(name));
        control.install_rights(&format!("--only apps --argocd-namespace {}", control.name));
        Self { controller: RefCell::default(), control, target, repo: Repo::new() }
    }

    /// Replaces the data of `argocd-cm`.
    pub(crate) fn configure(&self, settings: Value) {
        let mut map = config_map("argocd-cm", settings);
        map["metadata"]["labels"] = json!({"app.kubernetes.io/part-of": "argocd"});
        self.control.apply(map);
    }

    #[track_caller]
    pub(crate) fn start(&self) {
        self.start_with("");
    }

    /// With no more rights than an installed controller, and in place of the one that is running, if one is.
    #[track_caller]
    pub(crate) fn start_with(&self, flags: &str) {
        self.start_parts("apps", flags);
    }

    /// `parts` is the value of `--only`.
    #[track_caller]
    pub(crate) fn start_parts(&self, parts: &str, flags: &str) {
        self.stop();
        let words = format!("controller --only {parts} --no-leader-election --argocd-namespace {}", self.control.name);
        let mut command = self.control.command(&format!("{words} {flags}"));
        let controller = self.control.home.spawn(command.env("KUBECONFIG", self.control.kubeconfig_of("tiphys-apps")));
        let kind = if parts == "appsets" { "ApplicationSet" } else { "Application" };
        controller.wait_for(&format!("the {kind} controller is ready"));
        self.controller.replace(Some(controller));
    }

    /// As `kill -9` does.
    pub(crate) fn stop(&self) {
        self.controller.take();
    }

    #[track_caller]
    pub(crate) fn restart(&self) {
        self.start();
    }

    /// Of the controller that is running.
    pub(crate) fn controller_log(&self) -> String {
        self.controller.borrow().as_ref().expect("a controller is running").output()
    }

    /// A command of the administrator's, on this installation.
    #[track_caller]
    pub(crate) fn tiphys(&self, words: &str) -> Outcome {
        self.control.home.spawn(self.control.command(words).env("ARGOCD_NAMESPACE", &self.control.name)).wait()
    }

    /// Creates an app that deploys the repository's folder `app`, with `spec` laid over that.
    ///
    /// It has the test's name: a tracking id holds no more, so two tests' apps of one name would claim the same objects.
    #[track_caller]
    pub(crate) fn app(&self, spec: Value) -> App<'_> {
        self.create_app(self.target.name.clone(), spec)
    }

    /// Like [`Cd::app`], named `NAME-SUFFIX`.
    #[track_caller]
    pub(crate) fn another_app(&self, suffix: &str, spec: Value) -> App<'_> {
        self.create_app(format!("{}-{suffix}", self.target.name), spec)
    }

    #[track_caller]
    fn create_app(&self, name: String, spec: Value) -> App<'_> {
        let mut app = json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": name},
            "spec": {
                "project": "default",
                "source": {"repoURL": self.repo.url(), "path": "app", "targetRevision": "main"},
                "destination": {"server": IN_CLUSTER_SERVER, "namespace": self.target.name},
            },
        });
        merge(&mut app["spec"], spec);
        self.control.kubectl_with_input("create --validate=false -f -", app).exits(0);
        App { name, control: &self.control }
    }
}

pub(crate) fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

/// The kubeconfig of a second API server, with no node. It is started once, and lasts as long as the cluster.
pub(crate) fn second_cluster() -> Value {
    static STARTED: OnceLock<Outcome> = OnceLock::new();
    let started = STARTED.get_or_init(|| {
        let home = Home::new();
        home.spawn(&mut home.program(repository().join("scripts/second-cluster"))).wait().exits(0)
    });
    let path = started.stdout.trim();
    manifest::parse_value(&fs::read_to_string(path).expect("the script wrote it")).expect("a kubeconfig")
}
