use tiphys_api::json::Json;
use tiphys_api::k8s::Pod;
use tiphys_api::names::{container, env};
use tiphys_api::workflow::{ArtifactLocation, Template};

use crate::Error;

/// What the controller asks of the executor for one pod.
#[derive(Clone, Debug, Default)]
pub struct Task {
    /// Fully substituted, with the locations of its input artifacts.
    pub template: Template,
    /// Whether anything reads `outputs.result`.
    pub capture_result: bool,
}

impl Task {
    /// Reads the task from the environment of the pod's `init` container.
    pub fn from_pod(pod: &Pod) -> Result<Self, Error> {
        let mut init_containers = pod.spec.iter().flat_map(|spec| spec.init_containers.iter().flatten());
        let init = init_containers.find(|candidate| candidate.name == container::INIT).ok_or(Error::NoTemplate)?;
        let variable = |name| init.env.iter().flatten().rfind(|variable| variable.name == name)?.value.as_deref();
        let template = variable(env::TEMPLATE).ok_or(Error::NoTemplate)?;
        Ok(Self {
            template: Template::from_json_str(template).map_err(Error::InvalidTemplate)?,
            capture_result: variable(env::INCLUDE_SCRIPT_OUTPUT) == Some("true"),
        })
    }

    /// Whether the main containers' logs become artifacts.
    pub fn archives_logs(&self) -> bool {
        self.repository().is_some_and(ArtifactLocation::archives_logs)
    }

    /// The store for artifacts that name none. Its key is the folder for this step's outputs.
    pub(crate) fn repository(&self) -> Option<&ArtifactLocation> {
        self.template.archive_location.as_deref()
    }
}
