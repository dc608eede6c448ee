//! What workflows are made from: templates, cluster templates and cron workflows.

mod detail;
mod list;
mod schedule;

use serde_json::Value;
use tiphys_api::names::label;
use tiphys_operations::Selector;
use tiphys_operations::service::Resource;
use tiphys_server::Failure;

use super::{scope, service};
use crate::address::Address;
use crate::search::{Hit, MAX_HITS};
use crate::site::Site;
use crate::visit::Visit;
use crate::widgets::Icon;

pub(super) struct Kind {
    pub(super) resource: Resource,
    /// As Kubernetes knows it.
    pub(super) name: &'static str,
    pub(super) plural: &'static str,
    pub(super) noun: &'static str,
    pub(super) title: &'static str,
    pub(super) path: &'static str,
    /// On the workflows that were made from one.
    pub(super) label: &'static str,
    icon: Icon,
}

pub(super) static KINDS: [Kind; 3] = [
    Kind {
        resource: Resource::CronWorkflow,
        name: "CronWorkflow",
        plural: "cronworkflows",
        noun: "cron workflow",
        title: "Cron workflows",
        path: "/cron-workflows",
        label: label::CRON_WORKFLOW,
        icon: Icon::CALENDAR,
    },
    Kind {
        resource: Resource::Template,
        name: "WorkflowTemplate",
        plural: "workflowtemplates",
        noun: "template",
        title: "Templates",
        path: "/workflow-templates",
        label: label::WORKFLOW_TEMPLATE,
        icon: Icon::TEMPLATE,
    },
    Kind {
        resource: Resource::ClusterTemplate,
        name: "ClusterWorkflowTemplate",
        plural: "clusterworkflowtemplates",
        noun: "cluster template",
        title: "Cluster templates",
        path: "/cluster-workflow-templates",
        label: label::CLUSTER_WORKFLOW_TEMPLATE,
        icon: Icon::TEMPLATE,
    },
];

impl Kind {
    /// The one whose pages these are.
    fn of(visit: &Visit) -> &'static Self {
        let here = visit.here().to_string();
        KINDS.iter().find(|kind| here.starts_with(&visit.link(kind.path).to_string())).unwrap_or(&KINDS[0])
    }

    pub(super) fn is_namespaced(&self) -> bool {
        self.resource != Resource::ClusterTemplate
    }

    pub(super) fn is_cron(&self) -> bool {
        self.resource == Resource::CronWorkflow
    }

    pub(super) fn address(&self, visit: &Visit, namespace: &str, name: &str) -> Address {
        visit.link(self.path).join(if self.is_namespaced() { namespace } else { "" }).join(name)
    }

    pub(super) fn address_of(&self, visit: &Visit, object: &Value) -> Address {
        self.address(visit, metadata(object, "namespace"), metadata(object, "name"))
    }

    async fn namespace(&self, visit: &Visit) -> Result<Option<String>, Failure> {
        if self.is_namespaced() { scope::namespace(visit, self.plural).await } else { Ok(None) }
    }

    /// By name.
    async fn named_like(&self, visit: &Visit, text: &str) -> Result<Vec<Value>, Failure> {
        let namespace = self.namespace(visit).await?.unwrap_or_default();
        let mut all = service(visit)?.resources(&visit.caller, self.resource, &namespace, &Selector::default()).await?;
        all.retain(|object| metadata(object, "name").contains(text));
        all.sort_by_cached_key(|object| ["name", "namespace"].map(|key| metadata(object, key).to_owned()));
        Ok(all)
    }
}

fn metadata<'a>(object: &'a Value, key: &str) -> &'a str {
    object["metadata"][key].as_str().unwrap_or_default()
}

pub(super) fn mount(site: &mut Site<'_>) {
    list::mount(site);
    detail::mount(site);
}

pub(super) async fn search(visit: &Visit, kind: &Kind, text: &str) -> Result<Vec<Hit>, Failure> {
    let hit = |object: &Value| Hit {
        icon: kind.icon,
        kind: kind.name,
        name: metadata(object, "name").to_owned(),
        place: metadata(object, "namespace").to_owned(),
        address: kind.address_of(visit, object),
    };
    Ok(kind.named_like(visit, text).await?.iter().take(MAX_HITS).map(hit).collect())
}
