//! The resources through which the controller and its pods talk.

use std::collections::BTreeMap;

use super::{Artifact, ArtifactLocation, NodePhase, Outputs, Progress, Template};
use crate::k8s::ObjectMeta;
use crate::wire::record;

record! {
    /// A pod's report, named by its node's id.
    pub struct WorkflowTaskResult as "WorkflowTaskResult" {
        metadata: ObjectMeta = always,
        ..result: NodeResult,
    }

    pub struct NodeResult {
        /// Unset in a report that gives only progress or outputs.
        phase: Option<NodePhase>,
        message: String,
        outputs: Option<Box<Outputs>>,
        progress: Option<Progress>,
    }

    /// The HTTP and plugin steps of one workflow, by node id.
    pub struct WorkflowTaskSet as "WorkflowTaskSet" {
        metadata: ObjectMeta = always,
        spec: WorkflowTaskSetSpec = always,
        status: WorkflowTaskSetStatus,
    }

    pub struct WorkflowTaskSetSpec {
        tasks: BTreeMap<String, Template>,
    }

    pub struct WorkflowTaskSetStatus {
        nodes: BTreeMap<String, NodeResult>,
    }

    /// Artifacts to delete, by node id and then by name.
    pub struct WorkflowArtifactGcTask as "WorkflowArtifactGCTask" {
        metadata: ObjectMeta = always,
        spec: ArtifactGcSpec = always,
        status: ArtifactGcStatus,
    }

    pub struct ArtifactGcSpec {
        artifacts_by_node: BTreeMap<String, ArtifactNodeSpec>,
    }

    pub struct ArtifactNodeSpec {
        archive_location: Option<ArtifactLocation>,
        artifacts: BTreeMap<String, Artifact>,
    }

    pub struct ArtifactGcStatus {
        artifact_results_by_node: BTreeMap<String, ArtifactResultNodeStatus>,
    }

    pub struct ArtifactResultNodeStatus {
        artifact_results: BTreeMap<String, ArtifactResult>,
    }

    pub struct ArtifactResult {
        name: String = always,
        success: bool,
        error: Option<String>,
    }
}
