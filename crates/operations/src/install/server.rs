//! The server's Deployment, Service and rights. One server serves all the halves that are installed together.

use serde_json::{Value, json};
use tiphys_api::names::GROUP;

use super::rbac::{Account, CLUSTER_TEMPLATES, EDIT_RULES, READ, Rule, VIEW_RULES, cluster_role, narrow_role};
use super::{Controller, Half, Scope, deployment};
use crate::access::{ACCOUNTS_ANNOTATION, STATE_SECRET};

const NAME: &str = "tiphys-server";
const PORT: u16 = 8080;
const METRICS_PORT: u16 = 8083;
/// Stands for Argo CD's `admin` in the Workflows API.
const ADMIN: &str = "tiphys-admin";

const WORKFLOWS: &str = "tiphys-server-workflows";
const SETTINGS: &str = "tiphys-server-settings";
const DELEGATE: &str = "tiphys-server-delegate";
const STATE: &str = "tiphys-server-state";
const APPS: &str = "tiphys-server-apps";
const RESOURCES: &str = "tiphys-server-resources";

const WRITE: &[&str] = &["get", "list", "watch", "create", "update", "patch", "delete"];

/// In each namespace whose workflows it serves. All else is done with the caller's rights.
const WORKFLOWS_RULES: &[(Rule, Option<&str>)] = &[
    ((GROUP, &["workflows"], READ), None),
    // Artifact repositories, under any name that a workflow refers to.
    (("", &["configmaps"], &["get"]), None),
    // To report a binding that has failed.
    (("", &["events"], &["create"]), None),
    (("", &["secrets"], &["get"]), Some("argo-workflows-webhook-clients")),
];

/// In a namespace whose service accounts may stand for users, or for senders of events.
const DELEGATE_RULES: &[Rule] = &[
    ("", &["serviceaccounts"], &["get", "list"]),
    ("", &["serviceaccounts/token"], &["create"]),
    // Their tokens; in the controller's namespace also the logins for single sign-on and for the archive.
    ("", &["secrets"], &["get"]),
];

const APPS_RULES: &[Rule] = &[
    (GROUP, &["applications", "applicationsets", "appprojects"], WRITE),
    ("", &["configmaps", "secrets"], WRITE),
    ("", &["events"], &["list", "create"]),
];

/// Trees, logs, actions and edits of single objects. Unlike the controller it may not bind, escalate or impersonate.
const RESOURCES_RULES: &[Rule] = &[("*", &["*"], WRITE)];

const ADMIN_RULES: &[Rule] = &[
    (GROUP, &["clusterworkflowtemplates"], WRITE),
    ("", &["pods"], &["get", "list", "watch", "delete"]),
    ("", &["pods/log", "events"], READ),
    ("", &["configmaps"], WRITE),
    // To download artifacts.
    ("", &["secrets"], &["get"]),
];

pub(super) struct Server<'a> {
    workflows: Option<&'a Controller>,
    apps: Option<&'a Controller>,
    /// With both halves it is that of apps: users run pods in the other's namespace, and could borrow its account there.
    host: &'a Controller,
}

impl<'a> Server<'a> {
    pub(super) fn of(controllers: &'a [Controller]) -> Option<Self> {
        let [workflows, apps] = [Half::Workflows, Half::Apps].map(|half| controllers.iter().find(|it| it.half == half));
        Some(Self { workflows, apps, host: apps.or(workflows)? })
    }

    pub(super) fn manifests(&self) -> Vec<Value> {
        let (account, mut objects) = (self.account(), vec![self.account().manifest()]);
        if let Some(Controller { namespace, scope, .. }) = self.workflows {
            objects.extend([
                narrow_role(WORKFLOWS, WORKFLOWS_RULES),
                cluster_role(SETTINGS, &[("", &["configmaps"], READ)]),
                cluster_role(DELEGATE, DELEGATE_RULES),
                if *scope == Scope::Cluster {
                    account.binding(WORKFLOWS, *scope)
                } else {
                    account.binding_in(WORKFLOWS, namespace)
                },
                account.binding_in(SETTINGS, namespace),
                account.binding_in(DELEGATE, namespace),
            ]);
        }
        if let Some(Controller { scope, .. }) = self.apps {
            objects.extend([cluster_role(APPS, APPS_RULES), cluster_role(RESOURCES, RESOURCES_RULES)]);
            objects.push(account.binding(APPS, Scope::OwnNamespace));
            objects.extend((*scope == Scope::Cluster).then(|| account.binding(RESOURCES, *scope)));
        } else {
            let own = (("", &["secrets"][..], &["get", "list", "watch", "patch"][..]), Some(STATE_SECRET));
            objects.push(narrow_role(STATE, &[(("", &["secrets"], &["create"]), None), own]));
            objects.push(account.binding(STATE, Scope::OwnNamespace));
        }
        if let Some((admin, scope)) = self.admin() {
            let mut manifest = admin.manifest();
            manifest["metadata"]["annotations"] = json!({ACCOUNTS_ANNOTATION: "admin"});
            objects.extend([manifest, cluster_role(ADMIN, &[VIEW_RULES, EDIT_RULES, ADMIN_RULES].concat())]);
            objects.push(admin.binding(ADMIN, scope));
            objects.push(renamed(
                admin.binding(CLUSTER_TEMPLATES, Scope::Cluster),
                &format!("{ADMIN}-templates:{}", admin.namespace),
            ));
        }
        let marks = json!({"app.kubernetes.io/name": "argocd-server-metrics"});
        objects.push(deployment::monitored(NAME, &self.host.namespace, &marks, METRICS_PORT));
        objects.extend([self.service(), deployment::hardened(NAME, &self.host.namespace, self.container(), true)]);
        objects
    }

    /// The bindings that an earlier install for the whole cluster would have left.
    pub(super) fn superseded(&self) -> Vec<Value> {
        let is_narrow = |half: Option<&Controller>| half.is_some_and(|half| half.scope == Scope::OwnNamespace);
        let own =
            [(WORKFLOWS, self.workflows), (RESOURCES, self.apps)].into_iter().filter(|(_, half)| is_narrow(*half));
        let admin =
            self.admin().filter(|_| is_narrow(self.workflows)).map(|(admin, _)| admin.binding(ADMIN, Scope::Cluster));
        own.map(|(role, _)| self.account().binding(role, Scope::Cluster)).chain(admin).collect()
    }

    fn account(&self) -> Account<'a> {
        Account { namespace: &self.host.namespace, name: NAME }
    }

    fn admin(&self) -> Option<(Account<'a>, Scope)> {
        self.apps
            .and(self.workflows)
            .map(|workflows| (Account { namespace: &workflows.namespace, name: ADMIN }, workflows.scope))
    }

    /// On the ports that each product's clients expect.
    fn service(&self) -> Value {
        let port = |name: &str, port: u16| json!({"name": name, "port": port, "targetPort": "https"});
        json!({
            "apiVersion": "v1", "kind": "Service", "metadata": {"name": NAME, "namespace": self.host.namespace},
            "spec": {"selector": deployment::labels(NAME), "ports": [port("https", 443), port("https-workflows", 2746)]},
        })
    }

    fn container(&self) -> Value {
        let mut args = vec!["server".to_owned(), format!("--listen=0.0.0.0:{PORT}")];
        args.push(format!("--metrics-address=0.0.0.0:{METRICS_PORT}"));
        match self.workflows {
            Some(Controller { namespace, config_map, scope, .. }) => {
                args.extend([format!("--namespace={namespace}"), format!("--configmap={config_map}")]);
                args.extend((*scope == Scope::OwnNamespace).then(|| "--namespaced".to_owned()));
            }
            None => args.push("--only=apps".to_owned()),
        }
        args.push(
            self.apps.map_or("--only=workflows".to_owned(), |apps| format!("--argocd-namespace={}", apps.namespace)),
        );
        let healthy = json!({"path": "/healthz", "port": "https", "scheme": "HTTPS"});
        json!({
            "name": "server",
            "image": self.host.image,
            "args": args,
            "ports": [{"name": "https", "containerPort": PORT}, {"name": "metrics", "containerPort": METRICS_PORT}],
            // It listens once it has read all workflows and apps, which may be many.
            "startupProbe": {"httpGet": healthy, "periodSeconds": 2, "timeoutSeconds": 5, "failureThreshold": 150},
            "readinessProbe": {"httpGet": healthy, "periodSeconds": 5, "timeoutSeconds": 5},
            "livenessProbe": {"httpGet": healthy, "periodSeconds": 30, "timeoutSeconds": 10},
        })
    }
}

/// The Deployment of a server that runs in this namespace, with no more than its name.
pub(super) fn reference(namespace: &str) -> Value {
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": NAME, "namespace": namespace}})
}

/// Whether a live Deployment serves this controller's half, and the other one too.
pub(super) fn is_shared_by(deployment: &Value, controller: &Controller) -> bool {
    let args = deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array();
    let mut args = args.into_iter().flatten().filter_map(Value::as_str);
    let flag = if controller.half == Half::Workflows { "--namespace" } else { "--argocd-namespace" };
    let own = format!("{flag}={}", controller.namespace);
    !args.clone().any(|word| word.starts_with("--only")) && args.any(|word| word == own)
}

fn renamed(mut object: Value, name: &str) -> Value {
    object["metadata"]["name"] = name.into();
    object
}
