//! Conversion between typed values and JSON.
//!
//! The serde code of Kubernetes types is slow to compile. [`Json`] has no generic methods, so that code is compiled
//! once, here.

use serde_json::Value;

pub use crate::wire::{FieldProblem, FieldProblemKind};
use crate::wire::{Reader, Wire};
use crate::{FieldPath, cd, k8s, workflow};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("invalid JSON: {0}")]
    Syntax(String),
    #[error(transparent)]
    Field(#[from] FieldProblem),
}

/// A type that converts to and from JSON as Argo's does.
///
/// Reading takes `null` as unset, a number or a boolean as text where text is wanted, and field names in any case.
pub trait Json: Sized {
    fn to_json(&self) -> Value;

    /// Compact JSON, written without building a [`Value`].
    fn to_json_string(&self) -> String;

    /// Whatever could be read, and everything that is wrong with the rest.
    fn from_json_with_problems(value: Value) -> (Self, Vec<FieldProblem>);

    /// Fails on the first wrong value. Unknown fields are dropped.
    fn from_json(value: Value) -> Result<Self, DecodeError> {
        Self::from_json_with_unknown(value).map(|(read, _)| read)
    }

    /// Like [`Json::from_json`], with the paths of the unknown fields.
    fn from_json_with_unknown(value: Value) -> Result<(Self, Vec<FieldPath>), DecodeError> {
        let (read, problems) = Self::from_json_with_problems(value);
        Ok((read, unknown_fields(problems)?))
    }

    fn from_json_str(text: &str) -> Result<Self, DecodeError> {
        Self::from_json(parse(text)?)
    }
}

fn parse(text: &str) -> Result<Value, DecodeError> {
    serde_json::from_str(text).map_err(|error| DecodeError::Syntax(error.to_string()))
}

fn unknown_fields(problems: Vec<FieldProblem>) -> Result<Vec<FieldPath>, DecodeError> {
    let faults = problems.into_iter().filter(|problem| !problem.kind.is_warning());
    faults
        .map(|problem| match problem.kind {
            FieldProblemKind::UnknownField { .. } => Ok(problem.path),
            _ => Err(problem.into()),
        })
        .collect()
}

pub(crate) fn read<T: Wire + Default>(value: Value) -> Result<T, DecodeError> {
    let (read, problems) = Reader::run(value);
    unknown_fields(problems).map(|_| read)
}

const INFALLIBLE: &str = "resources have only string keys, so they always serialize";

macro_rules! implement_json {
    ($module:ident: $($name:ident),* $(,)?) => {$(
        impl Json for $module::$name {
            #[inline(never)]
            fn to_json(&self) -> Value {
                serde_json::to_value(self).expect(INFALLIBLE)
            }

            #[inline(never)]
            fn to_json_string(&self) -> String {
                serde_json::to_string(self).expect(INFALLIBLE)
            }

            #[inline(never)]
            fn from_json_with_problems(value: Value) -> (Self, Vec<FieldProblem>) {
                Reader::run(value)
            }
        }
    )*};
}

implement_json! {
    k8s: Affinity, ConfigMap, Container, ObjectMeta, PersistentVolumeClaim, Pod, PodSpec, ResourceRequirements, Secret,
    Volume,
}

implement_json! {
    workflow: Arguments, Artifact, ArtifactLocation, ArtifactRepository, ClusterWorkflowTemplate, CronWorkflow,
    DagTask, Data, Http, Inputs, LifecycleHook, Memoize, Metadata, Metrics, NodeResult, NodeStatus, Outputs, Parameter,
    RetryStrategy, Sequence, Synchronization, Template, TemplateRef, Workflow, WorkflowArtifactGcTask,
    WorkflowEventBinding, WorkflowMetadata, WorkflowSpec, WorkflowStatus, WorkflowStep, WorkflowTaskResult,
    WorkflowTaskSet, WorkflowTemplate,
}

implement_json! {
    cd: AppProject, AppProjectSpec, Application, ApplicationCondition, ApplicationDestination, ApplicationSource,
    ApplicationSpec, ApplicationStatus, ClusterConfig, FilteredResource, GlobalProjectSettings, KnownTypeField,
    Operation, OperationState, OverrideIgnoreDiff, RawResourceOverride, ResourceActions, ResourceIgnoreDifferences,
    ResourceStatus, RevisionHistory, SyncPolicy, SyncWindow,
}

implement_json! {
    cd: ApplicationSet, ApplicationSetGenerator, ApplicationSetSpec, ApplicationSetStatus, ApplicationSetTemplate,
}
