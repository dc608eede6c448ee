//! Putting Tiphys into a cluster.
//!
//! Each half gets a Deployment and a service account of its own, since deploying takes every right and running
//! workflows takes few.

mod apply;
pub mod chart;
mod deployment;
mod object;
mod rbac;
mod server;

use serde_json::{Value, json};
use tiphys_api::crd::{self, Definition};

pub use self::apply::{Change, Error, Progress};
pub(crate) use self::object::Object;
pub(crate) use self::rbac::DATABASE_SECRET;
use self::server::Server;

/// Marks what `install` may overwrite.
const OURS: (&str, &str) = ("app.kubernetes.io/part-of", "tiphys");

#[derive(Clone, Debug)]
pub struct Installation {
    pub controllers: Vec<Controller>,
    /// Installs the CRDs of those controllers, and nothing else.
    pub crds_only: bool,
    /// Also a server, for the halves of those controllers.
    pub has_server: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    Workflows,
    Apps,
}

#[derive(Clone, Debug)]
pub struct Controller {
    pub half: Half,
    /// Where it runs, and reads its ConfigMap.
    pub namespace: String,
    /// That ConfigMap, for workflows.
    pub config_map: String,
    /// Of the controller and of the executor.
    pub image: String,
    pub scope: Scope,
}

/// Where a controller has rights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Cluster,
    OwnNamespace,
}

impl Half {
    /// Of its Deployment, its service account and its role.
    fn name(self) -> &'static str {
        match self {
            Self::Workflows => "tiphys-controller",
            Self::Apps => "tiphys-apps",
        }
    }

    fn definitions(self) -> Vec<Definition> {
        match self {
            Self::Workflows => crd::WORKFLOWS.into(),
            Self::Apps => crd::APPS.into_iter().chain(crd::SETS).collect(),
        }
    }
}

impl Installation {
    /// Every object, in an order in which they can be applied.
    ///
    /// There is no ConfigMap among them: the controllers need none, and one that exists is the user's.
    pub fn manifests(&self) -> Vec<Value> {
        let definitions = self.controllers.iter().flat_map(|controller| controller.half.definitions());
        let mut objects: Vec<_> = definitions.map(|definition| ours(definition.manifest())).collect();
        for controller in self.deployed() {
            // Not marked as ours, since it may hold much else.
            let namespace =
                json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": controller.namespace}});
            if !objects.contains(&namespace) {
                objects.push(namespace);
            }
            objects.extend(rbac::manifests(controller).into_iter().map(ours));
            objects.extend([deployment::metrics_service(controller), deployment::manifest(controller)].map(ours));
        }
        objects.extend(self.server().iter().flat_map(Server::manifests).map(ours));
        objects
    }

    fn server(&self) -> Option<Server<'_>> {
        Server::of(self.deployed()).filter(|_| self.has_server)
    }

    fn deployed(&self) -> &[Controller] {
        if self.crds_only { &[] } else { &self.controllers }
    }
}

fn ours(mut object: Value) -> Value {
    object["metadata"]["labels"][OURS.0] = OURS.1.into();
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    fn manifests(half: Half, scope: Scope) -> Vec<Value> {
        let controller = Controller {
            half,
            namespace: "team".into(),
            config_map: "config".into(),
            image: "example/tiphys:1".into(),
            scope,
        };
        Installation { controllers: vec![controller], crds_only: false, has_server: false }.manifests()
    }

    fn roles_bound_by(kind: &str, half: Half) -> Vec<Value> {
        let bindings = manifests(half, Scope::OwnNamespace).into_iter().filter(|object| object["kind"] == kind);
        bindings.map(|binding| binding["roleRef"]["name"].clone()).collect()
    }

    #[test]
    fn no_role_for_workflows_has_a_wildcard_or_reaches_a_secret_but_the_databases() {
        let manifests = manifests(Half::Workflows, Scope::Cluster);
        let rules: Vec<_> = manifests.iter().filter_map(|object| object["rules"].as_array()).flatten().collect();
        let wide: Vec<_> = rules
            .into_iter()
            .filter(|rule| ["*", "secrets"].iter().any(|word| rule.to_string().contains(word)))
            .collect();
        let login = json!({"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["argo-postgres-config"], "verbs": ["get"]});
        assert_eq!(wide, [&login]);
    }

    #[test]
    fn beyond_its_namespace_a_namespaced_controller_reads_only_cluster_templates() {
        assert_eq!(roles_bound_by("ClusterRoleBinding", Half::Workflows), ["tiphys-cluster-templates"]);
    }

    #[test]
    fn a_namespaced_controller_of_apps_may_deploy_nowhere() {
        assert_eq!(roles_bound_by("ClusterRoleBinding", Half::Apps), [""; 0]);
        assert_eq!(roles_bound_by("RoleBinding", Half::Apps), ["tiphys-apps"]);
    }
}
