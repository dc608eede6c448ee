//! One app or set at one commit.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde_json::{Value, json};
use tiphys_api::cd::names::annotation::{INSTALLATION_ID, LAST_APPLIED, TRACKING_ID};
use tiphys_api::cd::{AppProject, Application, ApplicationSet};
use tiphys_api::names;
use tiphys_gitops::compare::Context;
use tiphys_gitops::destination::Cluster;
use tiphys_gitops::discovery::Discovery;
use tiphys_gitops::resource::{Resource, ResourceKey};
use tiphys_gitops::sets::generation::Generated;

use crate::rules::Rules;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Set,
    App,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id {
    pub kind: Kind,
    pub name: String,
    /// Empty for that of the control plane.
    pub namespace: String,
}

/// An app or a set, and how it comes to be in the cluster.
#[derive(Clone)]
pub(super) struct Declared {
    pub(super) id: Id,
    /// Without what a server or a controller writes.
    pub(super) manifest: Value,
    /// `None` for one of the user's files.
    pub(super) parent: Option<Id>,
    pub(super) depth: usize,
    /// As its parent applies it, if that is an app.
    pub(super) object: Option<Resource>,
    pub(super) standing: Standing,
    /// A set's RollingSync starts its syncs.
    pub(super) is_rolled_out: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    Current,
    /// The manifest takes effect only after this.
    Waiting(String),
    /// It keeps the manifest of the base, for this reason.
    Frozen(String),
    /// Nothing declares it any more, and it stays for this reason.
    Left(String),
    /// What declared it could not be evaluated, so it is taken to stay as it was.
    Presumed,
}

pub(super) struct Node {
    pub(super) declared: Declared,
    pub(super) output: Result<Output, String>,
}

pub(super) enum Output {
    App(Box<Deployed>),
    Set(Box<ApplicationSet>, Generated),
}

pub(super) struct Deployed {
    pub(super) app: Application,
    pub(super) project: Arc<AppProject>,
    pub(super) cluster: Arc<Cluster>,
    pub(super) objects: BTreeMap<ResourceKey, Resource>,
    pub(super) hooks: BTreeMap<ResourceKey, Resource>,
    /// Why its project lets no sync through.
    pub(super) refusal: Option<String>,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::App => "Application",
            Self::Set => "ApplicationSet",
        }
    }
}

impl Id {
    pub(super) fn of(key: &ResourceKey, control_namespace: &str) -> Option<Self> {
        let kind = [Kind::App, Kind::Set].into_iter().find(|kind| key.is(names::GROUP, kind.as_str()))?;
        let namespace = if key.namespace == control_namespace { String::new() } else { key.namespace.clone() };
        Some(Self { kind, name: key.name.clone(), namespace })
    }

    /// As the verbs take it.
    pub fn qualified_name(&self) -> String {
        if self.namespace.is_empty() { self.name.clone() } else { format!("{}/{}", self.namespace, self.name) }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", if self.kind == Kind::App { "app" } else { "set" }, self.qualified_name())
    }
}

impl Declared {
    pub(super) fn new(kind: Kind, object: &Value, control_namespace: &str) -> Self {
        let ResourceKey { name, namespace, .. } = ResourceKey::of(object);
        let namespace = if namespace.is_empty() { control_namespace.to_owned() } else { namespace };
        let mut manifest = json!({
            "apiVersion": names::API_VERSION, "kind": kind.as_str(),
            "metadata": {"name": name, "namespace": namespace}, "spec": object["spec"],
        });
        for field in ["labels", "annotations", "finalizers"] {
            if !object["metadata"][field].is_null() {
                manifest["metadata"][field] = object["metadata"][field].clone();
            }
        }
        unmark(&mut manifest);
        let id = Id { kind, name, namespace: if namespace == control_namespace { String::new() } else { namespace } };
        Self { id, manifest, parent: None, depth: 0, object: None, standing: Standing::Current, is_rolled_out: false }
    }

    pub(super) fn wait(&self) -> Option<String> {
        if let Standing::Waiting(wait) = &self.standing { Some(wait.clone()) } else { None }
    }

    /// The parent, unless that no longer declares it.
    pub(super) fn declarer(&self) -> Option<&Id> {
        self.parent.as_ref().filter(|_| !matches!(self.standing, Standing::Left(_) | Standing::Presumed))
    }
}

impl Node {
    pub(super) fn deployed(&self) -> Option<&Deployed> {
        if let Ok(Output::App(deployed)) = &self.output { Some(deployed) } else { None }
    }
}

impl Deployed {
    pub(super) fn context<'a>(&'a self, rules: &'a Rules, discovery: &'a Discovery) -> Context<'a> {
        let Self { app, project, cluster, .. } = self;
        Context { app, control_namespace: &rules.namespace, settings: &rules.settings, project, cluster, discovery }
    }
}

/// Removes the annotations that no user writes.
pub(super) fn unmark(object: &mut Value) {
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    let Some(Value::Object(annotations)) = metadata.get_mut("annotations") else { return };
    annotations.retain(|key, _| ![TRACKING_ID, INSTALLATION_ID, LAST_APPLIED].contains(&key.as_str()));
    if annotations.is_empty() {
        metadata.remove("annotations");
    }
}
