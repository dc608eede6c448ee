//! Resource templates: what kubectl does for Argo, done through the API.

mod actions;
mod condition;
mod discovery;
mod error;
mod flags;
pub(crate) mod fuzz;
mod jq;
mod jsonpath;
mod plan;
mod query;
mod three_way;
mod watch;

use futures_util::future::try_join_all;
use serde_json::{Value, json};
use tiphys_api::k8s::OwnerReference;
use tiphys_api::workflow::{Outputs, Parameter, ResourceTemplate};

use self::actions::{Actor, Touched};
use self::condition::Conditions;
pub use self::error::ResourceError;
pub use self::flags::unsupported_flag;
use self::flags::{Action, Options};
use self::plan::Subject;
use crate::cluster::Cluster;
use crate::files::{self, blocking};
use crate::{Error, Executor, FileError, Task};

const MAX_MANIFEST_BYTES: usize = 16 << 20;

impl Executor {
    /// Runs a resource template on a kubeconfig's context, to its end, which may be never: drop the future to stop.
    ///
    /// Objects go to the context's namespace unless they name one. `setOwnerReference` sets nothing, because the
    /// workflow is not on that cluster, whose garbage collector would delete the object at once.
    pub async fn run_resource(&self, task: &Task, kube_context: Option<&str>) -> Result<Outputs, Error> {
        let context = kube_context.filter(|context| !context.is_empty()).ok_or(ResourceError::NoContext)?;
        let cluster = Cluster::of_context(context).await.map_err(ResourceError::from)?;
        self.run_resource_on(task, &cluster, None).await
    }

    pub(crate) async fn run_resource_on(
        &self,
        task: &Task,
        cluster: &Cluster,
        workflow: Option<&OwnerReference>,
    ) -> Result<Outputs, Error> {
        let wrong_kind = || Error::WrongKind { name: task.template.name.clone(), expected: "resource" };
        let resource = task.template.resource.as_deref().ok_or_else(wrong_kind)?;
        let parameters = task.template.outputs.parameters.clone();
        let manifest = self.manifest(task, resource).await?;
        let found = Job::new(resource, &manifest, &parameters, workflow)?.run(cluster).await?;
        let fill = move || {
            let filled = parameters.iter().map(|parameter| query::fill(parameter, found.as_ref()));
            Ok::<_, FileError>(filled.collect::<Result<_, _>>())
        };
        Ok(Outputs { parameters: blocking(fill).await??, ..Outputs::default() })
    }

    async fn manifest(&self, task: &Task, resource: &ResourceTemplate) -> Result<String, Error> {
        let Some(named) = resource.manifest_from.as_ref().and_then(|from| from.artifact.as_ref()) else {
            return Ok(resource.manifest.clone());
        };
        let name = &named.name;
        let input =
            task.template.inputs.artifact(name).ok_or_else(|| ResourceError::NoManifestArtifact(name.clone()))?;
        let failed = |source| Error::Load { name: name.clone(), source };
        let folder = self.folder.clone();
        let scratch = blocking(move || folder.scratch()).await?;
        let path = scratch.path().join("manifest");
        self.load(input, task.repository(), path.clone()).await.map_err(failed)?;
        match blocking(move || files::read_head(&path, MAX_MANIFEST_BYTES + 1)).await {
            Ok(bytes) if bytes.len() > MAX_MANIFEST_BYTES => Err(ResourceError::ManifestTooLarge.into()),
            Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
            Err(error) => Err(failed(error.into())),
        }
    }
}

/// A template that has been checked as far as it can be without the cluster, so before anything there has changed.
struct Job {
    options: Options,
    subjects: Vec<Subject>,
    conditions: Conditions,
}

impl Job {
    fn new(
        resource: &ResourceTemplate,
        manifest: &str,
        parameters: &[Parameter],
        workflow: Option<&OwnerReference>,
    ) -> Result<Self, ResourceError> {
        let (options, conditions) = (Options::of(resource)?, Conditions::of(resource)?);
        if options.action == Action::Delete && !(conditions.is_empty() && parameters.is_empty()) {
            return Err(ResourceError::WaitAfterDelete);
        }
        parameters.iter().try_for_each(query::check)?;
        let subjects = plan::subjects(&options, manifest, workflow.filter(|_| resource.set_owner_reference))?;
        Ok(Self { options, subjects, conditions })
    }

    /// Returns what outputs are read from: the object, or a `List` if the template is not about exactly one.
    async fn run(self, cluster: &Cluster) -> Result<Option<Value>, ResourceError> {
        let Self { options, subjects, conditions } = self;
        let is_about_one = matches!(subjects.as_slice(), [Subject::Object(_) | Subject::Named { .. }]);
        let actor = Actor { cluster, options: &options };
        let mut touched = Vec::new();
        for subject in subjects {
            touched.extend(actor.act(subject).await?);
        }
        if touched.is_empty() && !conditions.is_empty() {
            return Err(ResourceError::NothingToWaitFor);
        }
        if touched.is_empty() && options.ignore_not_found {
            return Ok(None);
        }
        let mut states = try_join_all(touched.into_iter().map(|object| settle(cluster, object, &conditions))).await?;
        Ok(if is_about_one { states.pop() } else { Some(json!({"apiVersion": "v1", "kind": "List", "items": states})) })
    }
}

/// The object once it meets the conditions, as kubectl would print it.
async fn settle(cluster: &Cluster, object: Touched, conditions: &Conditions) -> Result<Value, ResourceError> {
    let Touched { address, mut state } = object;
    if !conditions.are_met_by(&state)? {
        state = watch::until_met(cluster, &address, conditions).await?;
    }
    if let Some(Value::Object(metadata)) = state.get_mut("metadata") {
        metadata.remove("managedFields");
    }
    Ok(state)
}

#[cfg(test)]
mod tests;
