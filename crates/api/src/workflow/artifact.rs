//! Files that pass between steps.

use super::{ArtifactLocation, Metadata};
use crate::wire::{choice, record};

record! {
    pub struct Artifact {
        name: String = always,
        /// Where the file or folder is inside the container.
        path: String,
        mode: Option<i32>,
        recurse_mode: bool,
        from: String,
        from_expression: String,
        sub_path: String,
        /// Also publishes an output as `workflow.outputs.artifacts.<global_name>`.
        global_name: String,
        archive: Option<ArchiveStrategy>,
        optional: bool,
        artifact_gc as "artifactGC": Option<Box<ArtifactGc>>,
        deleted: bool,
        ..location: ArtifactLocation,
    }

    /// How an output is packed. With nothing set, it is a gzipped tar.
    pub struct ArchiveStrategy {
        tar: Option<TarStrategy>,
        none: Option<NoneStrategy>,
        zip: Option<ZipStrategy>,
    }

    pub struct TarStrategy {
        compression_level: Option<i32>,
    }

    pub struct NoneStrategy {}

    pub struct ZipStrategy {}

    /// When a stored artifact is deleted, and by what pod.
    pub struct ArtifactGc {
        strategy: Option<ArtifactGcStrategy>,
        pod_metadata: Option<Metadata>,
        service_account_name: String,
    }

    pub struct WorkflowLevelArtifactGc {
        force_finalizer_removal: bool,
        pod_spec_patch: String,
        ..gc: ArtifactGc,
    }
}

choice! {
    pub enum ArtifactGcStrategy { Never, OnWorkflowCompletion, OnWorkflowDeletion }
}
