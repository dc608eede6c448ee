use tiphys_api::cd::ApplicationCondition;
use tiphys_api::cd::names::condition;

use super::SpecError;
use crate::destination::DestinationError;

/// Why an app may not do something. The messages are Argo CD's where it has one, since scripts match on them.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("Application referencing project {0} which does not exist")]
    NoSuchProject(String),
    #[error("project '{project}' inherits from the global project '{global}', which does not exist")]
    NoSuchGlobalProject { project: String, global: String },
    #[error("application '{app}' in namespace '{namespace}' is not permitted to use project '{project}'")]
    AppNamespace { app: String, namespace: String, project: String },
    #[error(transparent)]
    Spec(#[from] SpecError),
    #[error(transparent)]
    Cluster(#[from] DestinationError),
    #[error("application repo {url} is not permitted in project '{project}'")]
    Source { url: String, project: String },
    #[error(
        "application destination server '{server}' and namespace '{namespace}' do not match any of the allowed \
         destinations in project '{project}'"
    )]
    Destination { server: String, namespace: String, project: String },
    #[error("resource {group}:{kind} is not permitted in project {project}")]
    Kind { group: String, kind: String, project: String },
    #[error("namespace {namespace} is not permitted in project '{project}'")]
    Namespace { namespace: String, project: String },
    #[error(
        "project '{project}' requires signed commits of {url} ({field}), and verifying signatures is not built yet"
    )]
    Signatures { project: String, url: String, field: &'static str },
    #[error("application.sync.impersonation.enabled is set in argocd-cm, and impersonation is not built yet")]
    Impersonation,
}

impl Refusal {
    pub fn condition(&self) -> ApplicationCondition {
        let type_ = match self {
            Self::AppNamespace { .. } => condition::UNKNOWN_ERROR,
            _ => condition::INVALID_SPEC_ERROR,
        };
        ApplicationCondition::new(type_, self.to_string())
    }
}
