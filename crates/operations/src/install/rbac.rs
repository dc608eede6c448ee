//! Who may do what. Each rule is here because some call needs it.

use serde_json::{Value, json};
use tiphys_api::names::GROUP;

use super::{Controller, Half, Scope};

const RBAC: &str = "rbac.authorization.k8s.io";
pub(super) const CLUSTER_TEMPLATES: &str = "tiphys-cluster-templates";
const DEPLOYER: &str = "tiphys-deployer";
const EXECUTOR: &str = "tiphys-executor";
const LEADER: &str = "tiphys-leader";

/// An API group, its resources and the verbs.
pub(super) type Rule = (&'static str, &'static [&'static str], &'static [&'static str]);

pub(super) const READ: &[&str] = &["get", "list", "watch"];

/// In each namespace whose workflows the controller runs.
const CONTROLLER_RULES: &[Rule] = &[
    // `create` is for schedules, and `delete` for clean-up.
    (GROUP, &["workflows"], &["get", "list", "watch", "create", "patch", "delete"]),
    (GROUP, &["cronworkflows"], &["get", "list", "watch", "patch"]),
    // To own an object with `blockOwnerDeletion`.
    (GROUP, &["workflows/finalizers", "cronworkflows/finalizers"], &["update"]),
    (GROUP, &["workflowtemplates"], READ),
    (GROUP, &["workflowtaskresults"], &["get", "list", "watch", "delete"]),
    ("", &["pods"], &["get", "list", "watch", "create", "patch", "delete"]),
    // To signal a step. A WebSocket upgrade counts as `get`, and on newer servers as `create` too.
    ("", &["pods/exec"], &["get", "create"]),
    ("", &["configmaps"], READ),
    ("", &["serviceaccounts"], &["get"]),
    ("", &["persistentvolumeclaims"], &["get", "create", "patch", "delete"]),
    ("policy", &["poddisruptionbudgets"], &["get", "create", "delete"]),
    ("", &["events"], &["create"]),
    // To tell Argo's controller in another namespace from a pod that only has its name.
    ("authorization.k8s.io", &["subjectaccessreviews"], &["create"]),
];

/// What has no namespace. A namespace's label may limit its workflows.
const CLUSTER_TEMPLATE_RULES: &[Rule] =
    &[(GROUP, &["clusterworkflowtemplates"], READ), ("", &["namespaces"], &["list", "watch"])];

/// In the controller's own namespace.
const LEADER_RULES: &[Rule] = &[("coordination.k8s.io", &["leases"], &["get", "create", "patch"])];

/// For the service account of a workflow.
const EXECUTOR_RULES: &[Rule] = &[(GROUP, &["workflowtaskresults"], &["create", "patch"])];

const USERS_KINDS: &[&str] = &["workflows", "workflowtemplates", "cronworkflows", "workfloweventbindings"];
pub(super) const VIEW_RULES: &[Rule] =
    &[(GROUP, USERS_KINDS, READ), (GROUP, &["clusterworkflowtemplates", "workflowtaskresults"], READ)];
pub(super) const EDIT_RULES: &[Rule] = &[
    (GROUP, USERS_KINDS, &["create", "update", "patch", "delete", "deletecollection"]),
    // `retry` deletes results, and only a holder of the executor's rights may grant them in a namespace.
    (GROUP, &["workflowtaskresults"], &["create", "patch", "delete", "deletecollection"]),
];

/// In the namespace of the controller of apps. Users get no such rights through `edit`: whoever may write an
/// Application there may deploy anything.
const APPS_RULES: &[Rule] = &[
    (GROUP, &["applications"], &["get", "list", "watch", "create", "patch", "delete"]),
    (GROUP, &["applicationsets", "applicationsets/status"], &["get", "list", "watch", "patch"]),
    (GROUP, &["applicationsets/finalizers"], &["update"]),
    (GROUP, &["appprojects"], &["get", "list", "watch", "create", "patch"]),
    ("", &["configmaps", "secrets"], READ),
    ("", &["events"], &["create"]),
    // To see whether Argo CD's controllers are running.
    ("", &["pods"], &["list"]),
    LEADER_RULES[0],
];

/// Wherever apps deploy to. Git may hold any kind, roles among them.
const DEPLOYER_RULES: &[Rule] = &[("*", &["*"], &["*"])];

pub(super) fn manifests(controller: &Controller) -> Vec<Value> {
    let account = Account::of(controller);
    let roles = match controller.half {
        Half::Workflows => for_workflows(account, controller.scope),
        Half::Apps => for_apps(account, controller.scope),
    };
    [account.manifest()].into_iter().chain(roles).collect()
}

fn for_apps(account: Account<'_>, scope: Scope) -> Vec<Value> {
    let mut objects = vec![
        cluster_role(account.name, APPS_RULES),
        cluster_role(DEPLOYER, DEPLOYER_RULES),
        account.binding(account.name, Scope::OwnNamespace),
    ];
    objects.extend((scope == Scope::Cluster).then(|| account.binding(DEPLOYER, scope)));
    objects
}

fn for_workflows(account: Account<'_>, scope: Scope) -> Vec<Value> {
    vec![
        cluster_role(account.name, CONTROLLER_RULES),
        cluster_role(CLUSTER_TEMPLATES, CLUSTER_TEMPLATE_RULES),
        leader_role(),
        cluster_role(EXECUTOR, EXECUTOR_RULES),
        // Kubernetes passes `view` on to `edit`, and `edit` on to `admin`.
        aggregated("view", VIEW_RULES),
        aggregated("edit", EDIT_RULES),
        account.binding(account.name, scope),
        account.binding(CLUSTER_TEMPLATES, Scope::Cluster),
        account.binding(LEADER, Scope::OwnNamespace),
        Account { name: "default", ..account }.binding(EXECUTOR, Scope::OwnNamespace),
    ]
}

/// The binding that an earlier install with the other scope would have left.
pub(super) fn superseded(controller: &Controller) -> Option<Value> {
    let account = Account::of(controller);
    match (controller.half, controller.scope) {
        (Half::Workflows, Scope::Cluster) => Some(account.binding(account.name, Scope::OwnNamespace)),
        (Half::Workflows, Scope::OwnNamespace) => Some(account.binding(account.name, Scope::Cluster)),
        (Half::Apps, Scope::Cluster) => None,
        (Half::Apps, Scope::OwnNamespace) => Some(account.binding(DEPLOYER, Scope::Cluster)),
    }
}

/// The name that Argo's manual gives the database's login.
pub(crate) const DATABASE_SECRET: &str = "argo-postgres-config";

/// It may read no other Secret.
fn leader_role() -> Value {
    let login: Rule = ("", &["secrets"], &["get"]);
    // Memoization's caches have whatever names workflows give them.
    let caches: Rule = ("", &["configmaps"], &["get", "list", "create", "patch", "delete"]);
    narrow_role(LEADER, &[(LEADER_RULES[0], None), (login, Some(DATABASE_SECRET)), (caches, None)])
}

/// Each rule may be for one object only.
pub(super) fn narrow_role(name: &str, rules: &[(Rule, Option<&str>)]) -> Value {
    let mut role = cluster_role(name, &rules.iter().map(|(rule, _)| *rule).collect::<Vec<_>>());
    for (index, object) in rules.iter().enumerate().filter_map(|(index, (_, object))| Some((index, (*object)?))) {
        role["rules"][index]["resourceNames"] = json!([object]);
    }
    role
}

pub(super) fn cluster_role(name: &str, rules: &[Rule]) -> Value {
    let rule = |(group, resources, verbs): &Rule| json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
    let rules: Value = rules.iter().map(rule).collect();
    json!({"apiVersion": format!("{RBAC}/v1"), "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules})
}

/// Rules that Kubernetes adds to one of its built-in roles.
fn aggregated(built_in: &str, rules: &[Rule]) -> Value {
    let mut role = cluster_role(&format!("tiphys-{built_in}"), rules);
    role["metadata"]["labels"] = json!({format!("{RBAC}/aggregate-to-{built_in}"): "true"});
    role
}

#[derive(Clone, Copy)]
pub(super) struct Account<'a> {
    pub(super) namespace: &'a str,
    pub(super) name: &'a str,
}

impl<'a> Account<'a> {
    fn of(controller: &'a Controller) -> Self {
        Self { namespace: &controller.namespace, name: controller.half.name() }
    }

    pub(super) fn manifest(self) -> Value {
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": self.name, "namespace": self.namespace}})
    }

    pub(super) fn binding_in(self, role: &str, namespace: &str) -> Value {
        let mut binding = self.binding(role, Scope::OwnNamespace);
        binding["metadata"]["namespace"] = namespace.into();
        binding
    }

    pub(super) fn binding(self, role: &str, scope: Scope) -> Value {
        let (kind, metadata) = match scope {
            // Named after the namespace too, so that several installations can share a cluster.
            Scope::Cluster => ("ClusterRoleBinding", json!({"name": format!("{role}:{}", self.namespace)})),
            Scope::OwnNamespace => ("RoleBinding", json!({"name": role, "namespace": self.namespace})),
        };
        json!({
            "apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": self.name, "namespace": self.namespace}],
        })
    }
}
