//! What a caller may do with the entries.
//!
//! A caller of the API is trusted less than one with a kubeconfig, who can read every Secret anyway.

use tiphys_api::cd::ClusterConfig;
use tiphys_api::cd::names::IN_CLUSTER_NAME;
use tiphys_gitops::destination::Cluster;
use tiphys_gitops::repository::{Repositories, Repository, without_password};

use super::Registry;
use crate::access::{Resource, denied};
use crate::{Code, Error};

/// Only a policy for every object matches this one.
const EVERYTHING: &str = "*";
/// Argo CD's own helper, whose work for AWS is built in.
const STANDARD_PROGRAM: &str = "argocd-k8s-auth";
/// Lists the other programs that a caller of the API may name, with commas between them.
const PROGRAMS_VARIABLE: &str = "TIPHYS_EXEC_PROVIDERS";
/// Others, such as `PATH`, `LD_PRELOAD` and `AWS_CONFIG_FILE`, choose what is run.
const HARMLESS_VARIABLES: [&str; 9] = [
    "AAD_ENVIRONMENT_NAME",
    "AAD_LOGIN_METHOD",
    "AAD_SERVER_APPLICATION_ID",
    "AWS_DEFAULT_REGION",
    "AWS_PROFILE",
    "AWS_REGION",
    "AWS_STS_REGIONAL_ENDPOINTS",
    "AZURE_CLIENT_ID",
    "AZURE_TENANT_ID",
];

impl Registry {
    /// Whether the policy lets the caller do `action` to the entry with this URL or server.
    pub fn may(&self, resource: Resource, action: &str, project: &str, address: &str) -> bool {
        self.caller.may(resource, action, &object(project, address))
    }

    pub(super) fn permit(&self, resource: Resource, action: &str, project: &str, address: &str) -> Result<(), Error> {
        self.caller.permit(resource, action, &object(project, address)).map(drop)
    }

    /// Through the API, what is missing looks like what is forbidden.
    pub(super) fn missing(&self, error: impl Into<Error>) -> Error {
        if self.is_served { denied() } else { error.into() }
    }

    /// A Secret that cannot be read belongs to no project.
    pub(super) fn problems(&self, resource: Resource, problems: &[impl ToString]) -> Vec<String> {
        problems.iter().filter(|_| self.may(resource, "get", "", EVERYTHING)).map(ToString::to_string).collect()
    }

    /// Refuses a repository that would reach the server's own files, or lead a template's credentials astray.
    pub(super) fn vet_repository(&self, repository: &Repository, known: &Repositories) -> Result<(), Error> {
        if !self.is_served {
            return Ok(());
        }
        let url = repository.url.trim().to_lowercase();
        if url.starts_with("file:") || url.starts_with('/') {
            self.require_everything(Resource::Repositories, "a folder of the server's machine")?;
        }
        let plain = known.with_inherited(Repository { url: repository.url.clone(), ..Repository::default() });
        if !repository.credentials.is_empty() || !plain.inherits_credentials {
            return Ok(());
        }
        if !repository.proxy.is_empty() && repository.proxy != plain.proxy {
            return Err(Code::InvalidArgument
                .error("a repository that inherits credentials cannot have its own proxy; give it credentials too"));
        }
        if repository.insecure || (repository.plain_http && !plain.plain_http) {
            self.require_everything(Resource::Repositories, "sending inherited credentials to an unverified server")?;
        }
        Ok(())
    }

    /// Refuses a cluster that would take the place of the controller's own, or use its identity or its machine.
    pub(super) fn vet_cluster(&self, cluster: &Cluster, before: Option<&Cluster>) -> Result<(), Error> {
        if !self.is_served {
            return Ok(());
        }
        if cluster.name == IN_CLUSTER_NAME
            && !cluster.is_in_cluster()
            && before.is_none_or(|it| it.name != cluster.name)
        {
            self.require_everything(Resource::Clusters, "the name in-cluster")?;
        }
        let issuers = |it: &ClusterConfig| (it.aws_auth_config.clone(), it.exec_provider_config.clone());
        if issuers(&cluster.config) == before.map(|it| issuers(&it.config)).unwrap_or_default() {
            return Ok(());
        }
        if cluster.config.aws_auth_config.is_some() || cluster.config.exec_provider_config.is_some() {
            self.require_everything(Resource::Clusters, "logging in with the controller's own identity")?;
        }
        let Some(program) = &cluster.config.exec_provider_config else { return Ok(()) };
        let listed = std::env::var(PROGRAMS_VARIABLE).unwrap_or_default();
        let mut allowed = listed.split(',').map(str::trim).filter(|it| !it.is_empty()).chain([STANDARD_PROGRAM]);
        let refused = if allowed.any(|command| command == program.command) {
            let name = program.env.keys().find(|name| !HARMLESS_VARIABLES.contains(&name.as_str()));
            name.map(|name| format!("the variable {name} cannot be set through the API"))
        } else {
            Some(format!("the program {:?} is not in the server's {PROGRAMS_VARIABLE}", program.command))
        };
        refused.map_or(Ok(()), |cause| {
            Err(Code::PermissionDenied
                .error(format!("execProviderConfig: {cause}; write the cluster's Secret instead")))
        })
    }

    fn require_everything(&self, resource: Resource, what: &str) -> Result<(), Error> {
        if self.may(resource, "create", "", EVERYTHING) {
            return Ok(());
        }
        Err(Code::PermissionDenied.error(format!("permission denied: {what} needs the right to create any entry")))
    }
}

/// As a policy names an entry. The name goes into errors and the audit log.
pub(super) fn object(project: &str, address: &str) -> String {
    let address = without_password(address);
    if project.is_empty() { address } else { format!("{project}/{address}") }
}
