//! Putting Tiphys into a cluster.

mod apply;
mod deployment;
mod rbac;

use serde_json::{Value, json};
use tiphys_api::crd;

pub use self::apply::{Change, Error, Progress};

/// The name of the Deployment, of its service account and of its roles.
const CONTROLLER: &str = "tiphys-controller";
/// Marks what `install` may overwrite.
const OURS: (&str, &str) = ("app.kubernetes.io/part-of", "tiphys");

#[derive(Clone, Debug)]
pub struct Installation {
    /// Without one, only the CRDs are installed.
    pub controller: Option<Controller>,
}

#[derive(Clone, Debug)]
pub struct Controller {
    /// Where it runs, and reads its ConfigMap.
    pub namespace: String,
    /// Of the controller and of the executor.
    pub image: String,
    pub scope: Scope,
}

/// Whose workflows a controller runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Cluster,
    OwnNamespace,
}

impl Installation {
    /// Every object, in an order in which they can be applied.
    ///
    /// There is no ConfigMap among them: the controller needs none, and one that exists is the user's.
    pub fn manifests(&self) -> Vec<Value> {
        let mut objects: Vec<_> = crd::WORKFLOWS.iter().map(|definition| ours(definition.manifest())).collect();
        if let Some(controller) = &self.controller {
            // Not marked as ours, since it may hold much else.
            objects.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": controller.namespace}}));
            objects.extend(rbac::manifests(controller).into_iter().map(ours));
            objects.push(ours(deployment::manifest(controller)));
        }
        objects
    }
}

fn ours(mut object: Value) -> Value {
    object["metadata"]["labels"][OURS.0] = OURS.1.into();
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    fn manifests(scope: Scope) -> Vec<Value> {
        let controller = Controller { namespace: "team".into(), image: "example/tiphys:1".into(), scope };
        Installation { controller: Some(controller) }.manifests()
    }

    #[test]
    fn no_role_has_a_wildcard_or_reaches_secrets() {
        let manifests = manifests(Scope::Cluster);
        let rules: Vec<_> = manifests.iter().filter_map(|object| object["rules"].as_array()).flatten().collect();
        assert!(!rules.is_empty());
        for rule in rules.iter().map(ToString::to_string) {
            assert!(!rule.contains('*') && !rule.contains("secrets"), "{rule}");
        }
    }

    #[test]
    fn beyond_its_namespace_a_namespaced_controller_reads_only_cluster_templates() {
        let manifests = manifests(Scope::OwnNamespace);
        let bindings = manifests.iter().filter(|object| object["kind"] == "ClusterRoleBinding");
        let roles: Vec<_> = bindings.map(|binding| &binding["roleRef"]["name"]).collect();
        assert_eq!(roles, ["tiphys-cluster-templates"]);
    }
}
