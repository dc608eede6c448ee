//! The order in which a pod is put together.

use jiff::Timestamp;
use serde_json::Value;
use tiphys_api::json::Json;
use tiphys_api::k8s::{ObjectMeta, Pod, Volume};
use tiphys_api::workflow::{ArtifactLocation, Template, WorkflowSpec};

use super::containers::{self, Containers};
use super::{BuildError, PodConfig, credentials, environment, launcher, metadata, mounts, patch, settings, volumes};

/// All that a pod depends on.
#[derive(Clone, Copy, Debug)]
pub struct PodRequest<'a> {
    pub workflow: &'a ObjectMeta,
    /// The effective spec. Its `templates` and `podMetadata` are not read.
    pub spec: &'a WorkflowSpec,
    /// Substituted, with its inputs resolved and `podMetadata` folded into its metadata.
    pub template: &'a Template,
    /// The enclosing steps or DAG, whose scheduling fields the pod inherits.
    pub boundary: Option<&'a Template>,
    pub node_id: &'a str,
    pub node_name: &'a str,
    pub pod_name: &'a str,
    /// The workflow's deadline.
    pub deadline: Option<Timestamp>,
    pub now: Timestamp,
    /// Whether the pod belongs to an exit handler, which outlives the deadline.
    pub on_exit: bool,
    /// Whether anything reads `outputs.result`.
    pub capture_result: bool,
    /// The volumes of the workflow's `volumeClaimTemplates`.
    pub claims: &'a [Volume],
    pub config: &'a PodConfig,
}

impl PodRequest<'_> {
    pub(super) fn workflow_name(&self) -> &str {
        self.workflow.name.as_deref().unwrap_or_default()
    }
}

/// Fills the tags of every string in a value from the globals, the inputs, `pod.name` and `retries`.
pub type Substitute<'a> = dyn FnMut(&mut Value) -> Result<(), String> + 'a;

#[derive(Clone, Debug, PartialEq)]
pub struct Built {
    pub pod: Pod,
    /// Input that had no effect.
    pub warnings: Vec<String>,
}

/// Builds the pod of a container, script, containerSet, resource or data template.
pub fn build(request: &PodRequest<'_>, substitute: &mut Substitute<'_>) -> Result<Built, BuildError> {
    let mut tags = Tags(substitute);
    let mut warnings = Vec::new();
    let task = executor_task(request, &mut tags, &mut warnings)?;
    let mut spec = settings::pod_level(request, &mut tags)?;

    let mut containers = Containers::new(request, task.archive_location.as_deref(), &mut tags)?;
    let mut own_volumes = mounts::mount_step_files(request.template, &mut containers)?;
    own_volumes.extend(credentials::mount(request, &task, containers.executors().collect(), &mut tags)?);
    environment::set(request, &task, &mut containers, &mut warnings);
    containers.move_into(&mut spec);
    spec.volumes = Some(volumes::gather(request, own_volumes, &spec, &mut tags)?);

    let mut metadata = metadata::of(request, &mut warnings);
    patch::apply_all(request, &mut metadata, &mut spec, &mut tags, &mut warnings)?;
    environment::add_grace_period(&mut spec);
    metadata::check_progress(&metadata, &mut warnings);
    containers::check(request.template, &spec)?;
    volumes::check(&spec)?;
    if request.config.launcher {
        launcher::wrap(request, &task, &mut spec)?;
    }
    Ok(Built { pod: Pod { metadata, spec: Some(spec), status: None }, warnings })
}

/// The template as the executor gets it: told where artifacts go, and without input parameters, which can be large.
fn executor_task(
    request: &PodRequest<'_>,
    tags: &mut Tags<'_, '_>,
    warnings: &mut Vec<String>,
) -> Result<Template, BuildError> {
    let mut task = request.template.clone();
    task.inputs.parameters = Vec::new();
    let own = task.archive_location.as_deref();
    if own.is_some_and(ArtifactLocation::has_location) {
        return Ok(task);
    }
    if let Some(store) = own.and_then(ArtifactLocation::store) {
        warnings.push(format!(
            "archiveLocation.{} is not a complete address, so the workflow's artifact repository is used",
            store.field()
        ));
    }
    let repository = &request.config.artifact_repository;
    let archive_logs = repository.archives_logs()
        || own.and_then(|own| own.archive_logs).or(request.spec.archive_logs).unwrap_or_default();
    let needs_repository = archive_logs || credentials::locations(&task).any(|location| !location.has_location());
    task.archive_location = if needs_repository {
        let location = ArtifactLocation { archive_logs: Some(archive_logs), ..repository.clone() };
        Some(Box::new(tags.fill("artifact repository", location)?))
    } else {
        None
    };
    Ok(task)
}

/// Substitutes what does not come from the template. A part without a tag is passed through untouched.
pub(super) struct Tags<'s, 'a>(pub(super) &'s mut Substitute<'a>);

impl Tags<'_, '_> {
    pub(super) fn fill<T: Json>(&mut self, part: &'static str, value: T) -> Result<T, BuildError> {
        // In JSON, two opening braces meet only inside a string.
        if !value.to_json_string().contains("{{") {
            return Ok(value);
        }
        T::from_json(self.fill_json(part, value.to_json())?).map_err(|source| BuildError::Decode { part, source })
    }

    pub(super) fn fill_text(&mut self, part: &'static str, text: &str) -> Result<String, BuildError> {
        if !text.contains("{{") {
            return Ok(text.to_owned());
        }
        Ok(match self.fill_json(part, text.into())? {
            Value::String(text) => text,
            other => other.to_string(),
        })
    }

    fn fill_json(&mut self, part: &'static str, mut json: Value) -> Result<Value, BuildError> {
        (self.0)(&mut json).map_err(|cause| BuildError::Substitution { part, cause })?;
        Ok(json)
    }
}
