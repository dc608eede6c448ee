//! Resource templates, carried out by `kubectl` on a context that the user named.

mod arguments;
mod condition;
mod kubectl;

use std::io;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use tiphys_api::workflow::{Outputs, Parameter, ResourceTemplate, ValueFrom};
use tiphys_template::go;

use self::condition::Requirement;
use self::kubectl::{Kubectl, MAX_OUTPUT_BYTES, Object};
use crate::files::{self, blocking};
use crate::{Error, Executor, FileError, Task};

/// The pause between looks at an object starts short, and doubles up to Argo's fixed one.
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// How many looks in a row may fail before the cluster counts as out of reach.
const MAX_FAILED_LOOKS: u32 = 10;
const MAX_MANIFEST_BYTES: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ResourceError {
    #[error("a resource template acts on a Kubernetes cluster: pass --context with the name of a kubeconfig context")]
    NoContext,
    #[error("resource action {0:?} is not one of get, create, apply, delete, replace, patch")]
    Action(String),
    #[error("Must provide at least one of flags or manifest.")]
    NothingToActOn,
    #[error("flag {0} is not allowed: only --context chooses the cluster and the credentials")]
    ConnectionFlag(String),
    #[error("flag {0} is not allowed: it names a file of this machine; use manifest or manifestFrom")]
    FileFlag(String),
    #[error("successCondition, failureCondition and outputs are not supported for delete action")]
    WaitAfterDelete,
    #[error("{kind} condition '{condition}' failed to parse at {part:?}")]
    Condition { kind: &'static str, condition: String, part: String },
    #[error("jqFilter {0:?}: only plain paths such as .status.phase are built yet; jsonPath can do more")]
    JqNotBuilt(String),
    #[error("manifestFrom names artifact '{0}', which is not an input")]
    NoManifestArtifact(String),
    #[error("the manifest is larger than the limit of {} MiB", MAX_MANIFEST_BYTES >> 20)]
    ManifestTooLarge,
    #[error("cannot run kubectl, which resource templates need on PATH: {0}")]
    Start(#[source] io::Error),
    #[error("kubectl: {0}")]
    Kubectl(String),
    #[error("kubectl printed more than the limit of {} MiB", MAX_OUTPUT_BYTES >> 20)]
    OutputTooLarge,
    #[error("Kind and name are both required but at least one of them is missing from the manifest")]
    NotOneObject,
    #[error("failure condition '{0}' evaluated true")]
    FailureCondition(String),
    #[error("The resource has been deleted while its status was still being checked: {0}")]
    Deleted(String),
}

impl Executor {
    /// Runs a resource template to its end, which may be never: drop the future to stop waiting.
    ///
    /// Objects go to the context's namespace unless they name one. `setOwnerReference` sets nothing, because the
    /// workflow is not on that cluster, whose garbage collector would delete the object at once.
    pub async fn run_resource(&self, task: &Task, kube_context: Option<&str>) -> Result<Outputs, Error> {
        let context = kube_context.filter(|context| !context.is_empty()).ok_or(ResourceError::NoContext)?;
        self.run_with(task, &Kubectl { program: "kubectl".as_ref(), context }).await
    }

    async fn run_with(&self, task: &Task, kubectl: &Kubectl<'_>) -> Result<Outputs, Error> {
        let wrong_kind = || Error::WrongKind { name: task.template.name.clone(), expected: "resource" };
        let resource = task.template.resource.as_deref().ok_or_else(wrong_kind)?;
        let mut parameters = task.template.outputs.parameters.clone();
        // Whatever can be refused is refused before the cluster changes.
        let conditions = Conditions::parse(resource)?;
        parameters
            .iter()
            .filter_map(|parameter| parameter.value_from.as_deref())
            .try_for_each(|from| Query::of(from).map(drop))?;
        if resource.action == "delete" && !(conditions.is_empty() && parameters.is_empty()) {
            return Err(ResourceError::WaitAfterDelete.into());
        }

        let folder = self.folder.clone();
        let scratch = blocking(move || folder.scratch()).await?;
        let path = scratch.path().join("manifest.yaml");
        let manifest = self.write_manifest(task, resource, &path).await?;
        let printed = kubectl.run(&arguments::for_action(resource, &manifest, &path)?).await?;
        if resource.action == "delete" || (conditions.is_empty() && parameters.is_empty()) {
            return Ok(Outputs::default());
        }

        // `get --ignore-not-found` prints nothing.
        let object = (!printed.trim().is_empty()).then(|| Object::of(&printed)).transpose()?;
        if !conditions.is_empty() {
            conditions.wait(kubectl, object.as_ref().ok_or(ResourceError::NotOneObject)?).await?;
        }
        for parameter in &mut parameters {
            fill(parameter, kubectl, object.as_ref()).await?;
        }
        Ok(Outputs { parameters, ..Outputs::default() })
    }

    async fn write_manifest(&self, task: &Task, resource: &ResourceTemplate, path: &Path) -> Result<String, Error> {
        let Some(named) = resource.manifest_from.as_ref().and_then(|from| from.artifact.as_ref()) else {
            tokio::fs::write(path, &resource.manifest).await.map_err(FileError::from)?;
            return Ok(resource.manifest.clone());
        };
        let name = &named.name;
        let input =
            task.template.inputs.artifact(name).ok_or_else(|| ResourceError::NoManifestArtifact(name.clone()))?;
        let failed = |source| Error::Load { name: name.clone(), source };
        let path = path.to_owned();
        self.load(input, task.repository(), path.clone()).await.map_err(failed)?;
        match blocking(move || files::read_head(&path, MAX_MANIFEST_BYTES + 1)).await {
            Ok(bytes) if bytes.len() > MAX_MANIFEST_BYTES => Err(ResourceError::ManifestTooLarge.into()),
            Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
            Err(error) => Err(failed(error.into())),
        }
    }
}

struct Conditions {
    /// All must hold.
    success: Vec<Requirement>,
    /// Any one is enough, and beats success.
    failure: Vec<Requirement>,
}

impl Conditions {
    fn parse(resource: &ResourceTemplate) -> Result<Self, ResourceError> {
        let parse = |kind, text: &str| {
            condition::parse(text).map_err(|part| ResourceError::Condition {
                kind,
                condition: text.into(),
                part: part.into(),
            })
        };
        Ok(Self {
            success: parse("success", &resource.success_condition)?,
            failure: parse("fail", &resource.failure_condition)?,
        })
    }

    fn is_empty(&self) -> bool {
        self.success.is_empty() && self.failure.is_empty()
    }

    async fn wait(&self, kubectl: &Kubectl<'_>, object: &Object) -> Result<(), ResourceError> {
        let mut pause = FIRST_PAUSE;
        let mut failed_looks = 0;
        loop {
            match kubectl.get_json(object).await {
                Ok(state) => {
                    if let Some(met) = self.failure.iter().find(|requirement| requirement.matches(&state)) {
                        return Err(ResourceError::FailureCondition(met.to_string()));
                    }
                    if self.success.iter().all(|requirement| requirement.matches(&state)) {
                        return Ok(());
                    }
                    failed_looks = 0;
                }
                Err(ResourceError::Kubectl(_)) if failed_looks < MAX_FAILED_LOOKS => failed_looks += 1,
                Err(error) => return Err(error),
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

/// How an output parameter is read from the object.
enum Query<'a> {
    JsonPath(&'a str),
    Path(Vec<&'a str>),
}

impl<'a> Query<'a> {
    fn of(from: &'a ValueFrom) -> Result<Option<Self>, ResourceError> {
        let filter = from.jq_filter.trim();
        if !from.json_path.is_empty() {
            return Ok(Some(Self::JsonPath(&from.json_path)));
        }
        if filter.is_empty() {
            return Ok(None);
        }
        let steps: Vec<_> = filter.split(['.', '[', ']']).filter(|step| !step.is_empty()).collect();
        let is_index = |step: &str| step.bytes().all(|byte| byte.is_ascii_digit());
        let spell = |step: &&str| if is_index(step) { format!("[{step}]") } else { format!(".{step}") };
        // Spelling the steps out again rules out `..`, `[]` and the like.
        let is_plain = steps.iter().all(|step| step.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
            && (filter == "." || filter == steps.iter().map(spell).collect::<String>());
        if is_plain { Ok(Some(Self::Path(steps))) } else { Err(ResourceError::JqNotBuilt(filter.to_owned())) }
    }
}

async fn fill(parameter: &mut Parameter, kubectl: &Kubectl<'_>, object: Option<&Object>) -> Result<(), ResourceError> {
    let Some(from) = parameter.value_from.as_deref() else { return Ok(()) };
    parameter.value = Some(match (object, Query::of(from)?) {
        (None, _) => from.default.clone().unwrap_or_default(),
        (Some(_), None) => return Ok(()),
        (Some(object), Some(Query::JsonPath(path))) => kubectl.get(object, &format!("jsonpath={path}")).await?,
        (Some(object), Some(Query::Path(steps))) => {
            match condition::lookup(&kubectl.get_json(object).await?, steps.into_iter()).unwrap_or(&Value::Null) {
                Value::String(text) => text.trim().to_owned(),
                other => go::to_json(other),
            }
        }
    });
    Ok(())
}

#[cfg(test)]
mod tests;
