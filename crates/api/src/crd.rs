//! The CustomResourceDefinitions of Argo's kinds, under the names that Argo's clients expect.
//!
//! Below its top level a resource is left open. A schema would make the API server prune the fields that it does not
//! list, and refuse a `{{tag}}` where a number will stand; the controller checks a spec, and names what is wrong.

use serde_json::{Value, json};

use crate::cd::{AppProject, Application, ApplicationSet};
use crate::names::GROUP;
use crate::workflow::{
    ClusterWorkflowTemplate, CronWorkflow, Workflow, WorkflowArtifactGcTask, WorkflowEventBinding, WorkflowTaskResult,
    WorkflowTaskSet, WorkflowTemplate,
};

const VERSION: &str = "v1alpha1";

#[derive(Clone, Copy, Debug)]
pub struct Definition {
    pub kind: &'static str,
    pub namespaced: bool,
    short_names: &'static [&'static str],
    shape: Shape,
    columns: &'static [Column],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    SpecOnly,
    /// The status is part of the resource, since `argo resume` and `retry` rewrite it with a plain update.
    SpecAndStatus,
    /// The status is a subresource, so that a pod may report without being able to change its orders.
    SpecAndStatusSubresource,
    /// The fields of a node's result lie at the top level.
    Result,
    /// Several writers share the spec field by field: a parent app, a set, an image updater.
    Project,
    /// Like a project, with an `operation`. The status is no subresource, so one write ends an operation and records it.
    Application,
    /// Like a project, with the status as a subresource.
    Set,
}

#[derive(Clone, Copy, Debug)]
struct Column {
    name: &'static str,
    kind: &'static str,
    path: &'static str,
    /// Shown only by `kubectl get -o wide`.
    wide: bool,
}

const fn column(name: &'static str, path: &'static str) -> Column {
    Column { name, kind: "string", path, wide: false }
}

const WORKFLOW_COLUMNS: &[Column] = &[
    column("Status", ".status.phase"),
    Column { kind: "date", ..column("Age", ".status.startedAt") },
    column("Message", ".status.message"),
];

const APPLICATION_COLUMNS: &[Column] = &[
    column("Sync Status", ".status.sync.status"),
    column("Health Status", ".status.health.status"),
    Column { wide: true, ..column("Revision", ".status.sync.revision") },
    Column { wide: true, ..column("Project", ".spec.project") },
];

pub const APPS: [Definition; 2] = [
    Definition { columns: APPLICATION_COLUMNS, ..define(Application::KIND, &["app", "apps"], Shape::Application) },
    define(AppProject::KIND, &["appproj", "appprojs"], Shape::Project),
];

pub const SETS: [Definition; 1] = [define(ApplicationSet::KIND, &["appset", "appsets"], Shape::Set)];

pub const WORKFLOWS: [Definition; 8] = [
    Definition { columns: WORKFLOW_COLUMNS, ..define(Workflow::KIND, &["wf"], Shape::SpecAndStatus) },
    define(WorkflowTemplate::KIND, &["wftmpl"], Shape::SpecOnly),
    Definition {
        namespaced: false,
        ..define(ClusterWorkflowTemplate::KIND, &["clusterwftmpl", "cwft"], Shape::SpecOnly)
    },
    define(CronWorkflow::KIND, &["cwf", "cronwf"], Shape::SpecAndStatus),
    define(WorkflowEventBinding::KIND, &["wfeb"], Shape::SpecOnly),
    define(WorkflowTaskResult::KIND, &[], Shape::Result),
    define(WorkflowTaskSet::KIND, &["wfts"], Shape::SpecAndStatusSubresource),
    define(WorkflowArtifactGcTask::KIND, &["wfat"], Shape::SpecAndStatusSubresource),
];

const fn define(kind: &'static str, short_names: &'static [&'static str], shape: Shape) -> Definition {
    Definition { kind, namespaced: true, short_names, shape, columns: &[] }
}

impl Definition {
    pub fn plural(&self) -> String {
        self.kind.to_lowercase() + "s"
    }

    pub fn manifest(&self) -> Value {
        let mut names = json!({
            "kind": self.kind, "listKind": format!("{}List", self.kind),
            "singular": self.kind.to_lowercase(), "plural": self.plural(),
        });
        if !self.short_names.is_empty() {
            names["shortNames"] = json!(self.short_names);
        }
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{}.{GROUP}", self.plural())},
            "spec": {
                "group": GROUP, "names": names, "versions": [self.version()],
                "scope": if self.namespaced { "Namespaced" } else { "Cluster" },
            },
        })
    }

    fn version(&self) -> Value {
        let schema = json!({"openAPIV3Schema": self.shape.schema()});
        let mut version = json!({"name": VERSION, "served": true, "storage": true, "schema": schema});
        if matches!(self.shape, Shape::SpecAndStatusSubresource | Shape::Set) {
            version["subresources"] = json!({"status": {}});
        }
        if !self.columns.is_empty() {
            version["additionalPrinterColumns"] = self.columns.iter().map(Column::manifest).collect();
        }
        version
    }
}

impl Column {
    fn manifest(&self) -> Value {
        let mut column = json!({"name": self.name, "type": self.kind, "jsonPath": self.path});
        if self.wide {
            column["priority"] = json!(10);
        }
        column
    }
}

impl Shape {
    fn schema(self) -> Value {
        let text = json!({"type": "string"});
        // Atomic, so that server-side apply records one owner for the whole, and not one for each of a run's nodes.
        let open =
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "x-kubernetes-map-type": "atomic"});
        let shared = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let (mut properties, required) = match self {
            Self::SpecOnly => (json!({"spec": open}), json!(["metadata", "spec"])),
            Self::SpecAndStatus | Self::SpecAndStatusSubresource => {
                (json!({"spec": open, "status": open}), json!(["metadata", "spec"]))
            }
            Self::Result => {
                (json!({"phase": text, "message": text, "progress": text, "outputs": open}), json!(["metadata"]))
            }
            Self::Project | Self::Set => (json!({"spec": shared, "status": shared}), json!(["metadata", "spec"])),
            Self::Application => {
                (json!({"spec": shared, "status": shared, "operation": shared}), json!(["metadata", "spec"]))
            }
        };
        properties["apiVersion"] = text.clone();
        properties["kind"] = text;
        properties["metadata"] = json!({"type": "object"});
        json!({"type": "object", "properties": properties, "required": required})
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::wire::Record;

    fn assert_keeps_every_field<T: Record>(kind: &str) {
        let mut definitions = WORKFLOWS.iter().chain(&APPS).chain(&SETS);
        let schema = definitions.find(|definition| definition.kind == kind).unwrap().shape.schema();
        let listed: BTreeSet<_> = schema["properties"].as_object().unwrap().keys().map(String::as_str).collect();
        assert_eq!(listed, T::field_names().into_iter().collect(), "{kind}");
    }

    #[test]
    fn no_field_of_a_resource_would_be_pruned() {
        assert_keeps_every_field::<Application>(Application::KIND);
        assert_keeps_every_field::<ApplicationSet>(ApplicationSet::KIND);
        assert_keeps_every_field::<AppProject>(AppProject::KIND);
        assert_keeps_every_field::<Workflow>(Workflow::KIND);
        assert_keeps_every_field::<WorkflowTemplate>(WorkflowTemplate::KIND);
        assert_keeps_every_field::<ClusterWorkflowTemplate>(ClusterWorkflowTemplate::KIND);
        assert_keeps_every_field::<CronWorkflow>(CronWorkflow::KIND);
        assert_keeps_every_field::<WorkflowEventBinding>(WorkflowEventBinding::KIND);
        assert_keeps_every_field::<WorkflowTaskResult>(WorkflowTaskResult::KIND);
        assert_keeps_every_field::<WorkflowTaskSet>(WorkflowTaskSet::KIND);
        assert_keeps_every_field::<WorkflowArtifactGcTask>(WorkflowArtifactGcTask::KIND);
    }
}
