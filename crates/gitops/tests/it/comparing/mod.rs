//! Tracking, diffs, writes and trees, with no server.

mod drift;
mod ignoring;
mod ownership;
mod secrets;
mod status;
mod tree;

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tiphys_api::cd::names::FIELD_MANAGER;
use tiphys_api::cd::{AppProject, Application};
use tiphys_api::manifest;
use tiphys_gitops::apply::{Options, Write};
use tiphys_gitops::compare::{self, Comparison, Context, Targets};
use tiphys_gitops::destination::Cluster;
use tiphys_gitops::diff::Diff;
use tiphys_gitops::discovery::Discovery;
use tiphys_gitops::project;
use tiphys_gitops::resource::Resource;
use tiphys_gitops::settings::Settings;

/// The app `shop`, which deploys to the namespace `web`.
struct World {
    app: Application,
    settings: Settings,
    project: AppProject,
    cluster: Cluster,
    discovery: Discovery,
}

impl World {
    fn new() -> Self {
        Self::with(json!({}), &[])
    }

    /// With these fields of the app's spec, and these entries of `argocd-cm`.
    fn with(spec: Value, config: &[(&str, &str)]) -> Self {
        let config = config.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect();
        let mut discovery = Discovery::default();
        for (version, kind, is_namespaced) in [
            ("v1", "ConfigMap", true),
            ("v1", "Namespace", false),
            ("rbac.authorization.k8s.io/v1", "ClusterRole", false),
            ("apiextensions.k8s.io/v1", "CustomResourceDefinition", false),
        ] {
            let resource = json!({"name": "some", "kind": kind, "namespaced": is_namespaced});
            discovery.add_list(&json!({"groupVersion": version, "resources": [resource]}));
        }
        Self {
            app: crate::project::app(spec),
            settings: Settings::parse(&config, &BTreeMap::new()).unwrap().settings,
            project: project::default_project("argocd"),
            cluster: Cluster::in_cluster(),
            discovery,
        }
    }

    fn tracked_by(method: &str) -> Self {
        Self::with(json!({}), &[("application.resourceTrackingMethod", method)])
    }

    fn context(&self) -> Context<'_> {
        let Self { app, settings, project, cluster, discovery } = self;
        Context { app, control_namespace: "argocd", settings, project, cluster, discovery }
    }

    fn target(&self, manifest: &Value) -> Resource {
        let targets = Targets::new(&self.context(), [manifest.clone()]);
        targets.resources().iter().chain(targets.hooks()).next().unwrap().clone()
    }

    fn writes(&self, manifest: &Value, live: Option<&Value>, options: &Options) -> Vec<Write> {
        self.context().writes(&self.target(manifest), live.map(resource).as_ref(), options).unwrap()
    }

    /// The object as a first client-side apply sends it.
    fn applied(&self, manifest: &Value) -> Value {
        self.writes(manifest, None, &Options::default()).remove(0).body
    }

    fn compare(&self, manifests: &[Value], live: &[Value]) -> Comparison {
        let live = Vec::from_iter(live.iter().map(resource));
        compare::compare(&self.context(), &Targets::new(&self.context(), manifests.to_vec()), &live, None)
    }

    fn diff(&self, manifest: &Value, live: &Value) -> Diff {
        let comparison = self.compare(std::slice::from_ref(manifest), std::slice::from_ref(live));
        self.context().diff(&comparison.resources[0]).unwrap()
    }

    /// The fields that have drifted, with spaces between them.
    fn drift(&self, manifest: &Value, live: &Value) -> String {
        Vec::from_iter(self.diff(manifest, live).paths.iter().map(ToString::to_string)).join(" ")
    }
}

fn resource(object: &Value) -> Resource {
    Resource::new(object).unwrap()
}

/// `object("apps/v1 Deployment web", "spec: {}")`.
fn object(identity: &str, rest: &str) -> Value {
    let [api_version, kind, name] = Vec::from_iter(identity.split(' ')).try_into().unwrap();
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    lay(&mut object, yaml(&format!("{{{rest}}}")));
    object
}

fn yaml(text: &str) -> Value {
    manifest::parse_value(text).unwrap()
}

/// `base` after a JSON merge patch, given in YAML.
fn edited(base: &Value, patch: &str) -> Value {
    let mut object = base.clone();
    tiphys_api::patch::strategic_merge(&mut object, &yaml(&format!("{{{patch}}}")), tiphys_api::patch::Schema::Plain)
        .unwrap();
    object
}

/// Like a merge patch, but nulls stay.
fn lay(base: &mut Value, over: Value) {
    match over {
        Value::Object(fields) if base.is_object() => {
            fields.into_iter().for_each(|(name, value)| lay(&mut base[name], value))
        }
        value => *base = value,
    }
}

fn managed(mut object: Value, manager: &str, operation: &str, fields: &str) -> Value {
    let entry = json!({"manager": manager, "operation": operation, "fieldsV1": yaml(fields)});
    let mut entries = object["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
    entries.push(entry);
    object["metadata"]["managedFields"] = entries.into();
    object
}

fn managed_by_us(object: Value, fields: &str) -> Value {
    managed(object, FIELD_MANAGER, "Update", fields)
}

/// The marks of `original`, on another object.
fn copy_of(original: &Value, identity: &str, namespace: &str) -> Value {
    let mut copy = object(identity, "");
    for map in ["labels", "annotations"] {
        copy["metadata"][map] = original["metadata"][map].clone();
    }
    copy["metadata"]["namespace"] = namespace.into();
    copy
}
