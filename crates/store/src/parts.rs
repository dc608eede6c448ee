//! The parts that a run is stored in, besides its nodes.

use rusqlite::{Connection, OptionalExtension, params};
use serde_json::Value;
use tiphys_api::json::Json;
use tiphys_api::k8s::ObjectMeta;
use tiphys_api::workflow::{ShutdownStrategy, Workflow, WorkflowSpec, WorkflowStatus};

use crate::RunKey;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Part {
    Metadata,
    /// Without its templates.
    Spec,
    Templates,
    /// Without its nodes and the parts below.
    Status,
    StoredTemplates,
    StoredSpec,
    Setup,
}

impl Part {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Metadata => "metadata",
            Self::Spec => "spec",
            Self::Templates => "spec.templates",
            Self::Status => "status",
            Self::StoredTemplates => "status.storedTemplates",
            Self::StoredSpec => "status.storedWorkflowTemplateSpec",
            Self::Setup => "setup",
        }
    }

    pub(crate) fn read(self, connection: &Connection, run: &RunKey) -> rusqlite::Result<Option<String>> {
        let mut select = connection.prepare_cached("SELECT json FROM parts WHERE run = ? AND name = ?")?;
        select.query_row(params![run.id, self.name()], |row| row.get(0)).optional()
    }

    pub(crate) fn write(self, connection: &Connection, run: &RunKey, json: &str) -> rusqlite::Result<()> {
        let upsert =
            "INSERT INTO parts (run, name, json) VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET json = excluded.json";
        connection.prepare_cached(upsert)?.execute(params![run.id, self.name(), json]).map(drop)
    }
}

/// The only fields of a spec that change while its workflow runs.
type Controls = (Option<ShutdownStrategy>, Option<bool>);

fn controls(spec: &WorkflowSpec) -> Controls {
    (spec.shutdown, spec.suspend)
}

/// Enough about a stored head to tell which parts a later one changes, without comparing the large ones.
#[derive(Debug)]
pub(crate) struct StoredHead {
    metadata: ObjectMeta,
    spec: Controls,
    stored_spec: Option<Controls>,
    /// Stored templates are only ever added.
    stored_templates: usize,
}

impl StoredHead {
    fn of(head: &Workflow) -> Self {
        Self {
            metadata: head.metadata.clone(),
            spec: controls(&head.spec),
            stored_spec: head.status.stored_workflow_template_spec.as_deref().map(controls),
            stored_templates: head.status.stored_templates.len(),
        }
    }

    pub(crate) fn write(connection: &Connection, run: &RunKey, head: &Workflow) -> rusqlite::Result<Self> {
        Part::Metadata.write(connection, run, &head.metadata.to_json_string())?;
        write_spec(connection, run, &head.spec)?;
        write_status(connection, run, &head.status)?;
        write_stored_spec(connection, run, &head.status)?;
        write_stored_templates(connection, run, &head.status)?;
        Ok(Self::of(head))
    }

    pub(crate) fn update(&mut self, connection: &Connection, run: &RunKey, head: &Workflow) -> rusqlite::Result<()> {
        let before = std::mem::replace(self, Self::of(head));
        write_status(connection, run, &head.status)?;
        if before.metadata != self.metadata {
            Part::Metadata.write(connection, run, &head.metadata.to_json_string())?;
        }
        if before.spec != self.spec {
            write_spec(connection, run, &head.spec)?;
        }
        if before.stored_spec != self.stored_spec {
            write_stored_spec(connection, run, &head.status)?;
        }
        if before.stored_templates != self.stored_templates {
            write_stored_templates(connection, run, &head.status)?;
        }
        Ok(())
    }
}

fn write_spec(connection: &Connection, run: &RunKey, spec: &WorkflowSpec) -> rusqlite::Result<()> {
    let mut spec = spec.to_json();
    let templates = spec.as_object_mut().and_then(|fields| fields.remove("templates"));
    Part::Templates.write(connection, run, &templates.unwrap_or_default().to_string())?;
    Part::Spec.write(connection, run, &spec.to_string())
}

fn write_stored_spec(connection: &Connection, run: &RunKey, status: &WorkflowStatus) -> rusqlite::Result<()> {
    let json = status.stored_workflow_template_spec.as_ref().map(|spec| spec.to_json_string());
    Part::StoredSpec.write(connection, run, json.as_deref().unwrap_or("null"))
}

fn write_stored_templates(connection: &Connection, run: &RunKey, status: &WorkflowStatus) -> rusqlite::Result<()> {
    let templates: Value = status.stored_templates.iter().map(|(key, template)| (key, template.to_json())).collect();
    Part::StoredTemplates.write(connection, run, &templates.to_string())
}

fn write_status(connection: &Connection, run: &RunKey, status: &WorkflowStatus) -> rusqlite::Result<()> {
    // Every field is named, so that a new one cannot be forgotten.
    let small = WorkflowStatus {
        phase: status.phase,
        started_at: status.started_at.clone(),
        finished_at: status.finished_at.clone(),
        estimated_duration: status.estimated_duration,
        progress: status.progress,
        message: status.message.clone(),
        compressed_nodes: status.compressed_nodes.clone(),
        offload_node_status_version: status.offload_node_status_version.clone(),
        persistent_volume_claims: status.persistent_volume_claims.clone(),
        outputs: status.outputs.clone(),
        conditions: status.conditions.clone(),
        resources_duration: status.resources_duration.clone(),
        synchronization: status.synchronization.clone(),
        artifact_repository_ref: status.artifact_repository_ref.clone(),
        artifact_gc_status: status.artifact_gc_status.clone(),
        task_results_completion_status: status.task_results_completion_status.clone(),
        nodes: Default::default(),
        stored_templates: Default::default(),
        stored_workflow_template_spec: None,
    };
    Part::Status.write(connection, run, &small.to_json_string())
}
