//! Repositories and their credentials, as Argo CD's Secrets and ConfigMaps declare them.

mod secret;
pub mod trust;
mod url;

use std::collections::BTreeMap;
use std::fmt;

use tiphys_api::cd::names::{config_map, secret_type};
use tiphys_api::k8s::{ConfigMap, Secret};

pub use self::secret::SecretProblem;
pub use self::url::{normalize_url, without_password};

pub const SECRET_TYPE_LABEL: &str = "argocd.argoproj.io/secret-type";
pub const KNOWN_HOSTS_CONFIG_MAP: &str = config_map::KNOWN_HOSTS;
pub const TLS_CONFIG_MAP: &str = config_map::TLS_CERTS;

/// Text that cannot be printed by accident.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sensitive(String);

impl Sensitive {
    pub fn expose(&self) -> &str {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T: Into<String>> From<T> for Sensitive {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl fmt::Debug for Sensitive {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if self.is_empty() { "\"\"" } else { "<hidden>" })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum RepositoryKind {
    #[default]
    Git,
    Helm,
    Oci,
}

impl RepositoryKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Git => "git",
            Self::Helm => "helm",
            Self::Oci => "oci",
        }
    }
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Repository {
    /// Empty for a repository that no Secret declares.
    pub secret_name: String,
    /// May hold a password: print it through [`without_password`].
    pub url: String,
    /// What a chart's dependency may call it, as `@name`.
    pub name: String,
    /// The one project that may use it. Empty for all.
    pub project: String,
    pub kind: RepositoryKind,
    /// Neither the server's certificate nor its host key is checked.
    pub insecure: bool,
    pub enable_lfs: bool,
    pub enable_oci: bool,
    /// An OCI registry without TLS.
    pub plain_http: bool,
    pub proxy: Sensitive,
    pub no_proxy: String,
    pub credentials: Credentials,
    /// The credentials are those of a `repo-creds` Secret.
    pub inherits_credentials: bool,
}

impl fmt::Debug for Repository {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Repository");
        fields.field("secret_name", &self.secret_name).field("url", &without_password(&self.url));
        fields.field("project", &self.project).field("credentials", &self.credentials).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Credentials {
    pub username: Sensitive,
    pub password: Sensitive,
    /// Sends the password without waiting to be asked for it.
    pub force_basic_auth: bool,
    pub bearer_token: Sensitive,
    pub ssh_private_key: Sensitive,
    pub tls_client_certificate: Sensitive,
    pub tls_client_key: Sensitive,
    pub github_app: Option<GitHubApp>,
    /// The key of a way to log in that is not built.
    pub unsupported: Option<&'static str>,
}

impl Credentials {
    pub fn is_empty(&self) -> bool {
        *self == Self { force_basic_auth: self.force_basic_auth, ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GitHubApp {
    pub id: u64,
    /// Without it, GitHub is asked which installation covers the repository.
    pub installation_id: Option<u64>,
    pub private_key: Sensitive,
    /// Empty for github.com.
    pub enterprise_url: String,
}

/// An immutable snapshot of all that is known about reaching repositories.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Repositories {
    declared: Vec<Repository>,
    /// Indices into `declared`, by normalized URL.
    by_url: BTreeMap<Sensitive, Vec<usize>>,
    /// Credentials for every URL with a prefix, which is normalized.
    templates: Vec<Repository>,
    known_hosts: String,
    certificates: BTreeMap<String, String>,
    problems: Vec<SecretProblem>,
}

impl Repositories {
    /// Takes any Secrets and ConfigMaps of the control plane's namespace, and picks its own by label and name.
    pub fn new<'a>(
        secrets: impl IntoIterator<Item = &'a Secret>,
        config_maps: impl IntoIterator<Item = &'a ConfigMap>,
    ) -> Self {
        let mut all = Self::default();
        // Of two Secrets for one URL, the same must win whatever order a watch gave them in.
        let mut secrets: Vec<_> = secrets.into_iter().collect();
        secrets.sort_by_key(|secret| &secret.metadata.name);
        for secret in secrets {
            let label = secret.metadata.labels.as_ref().and_then(|labels| labels.get(SECRET_TYPE_LABEL));
            let Some(kind @ (secret_type::REPOSITORY | secret_type::REPO_CREDS)) = label.map(String::as_str) else {
                continue;
            };
            match Repository::from_secret(secret) {
                Err(problem) => all.problems.push(problem),
                Ok(template) if kind == secret_type::REPO_CREDS => {
                    all.templates.push(Repository { url: normalize_url(&template.url), ..template });
                }
                Ok(repository) => {
                    all.by_url.entry(normalize_url(&repository.url).into()).or_default().push(all.declared.len());
                    all.declared.push(repository);
                }
            }
        }
        for map in config_maps {
            match (map.metadata.name.as_deref(), &map.data) {
                (Some(KNOWN_HOSTS_CONFIG_MAP), Some(data)) => {
                    all.known_hosts = data.get("ssh_known_hosts").cloned().unwrap_or_default();
                }
                (Some(TLS_CONFIG_MAP), Some(data)) => all.certificates.clone_from(data),
                _ => {}
            }
        }
        all
    }

    /// The Secrets that were left out.
    pub fn problems(&self) -> &[SecretProblem] {
        &self.problems
    }

    pub fn all(&self) -> &[Repository] {
        &self.declared
    }

    /// How a project reaches a URL: by its own Secret, or else by one that is for all projects, or else anonymously.
    pub fn find(&self, url: &str, project: &str) -> Repository {
        let indices = self.by_url.get(&normalize_url(url).into()).map_or(&[][..], Vec::as_slice);
        let found = for_project(indices.iter().map(|&index| &self.declared[index]), project);
        let anonymous = || Repository { url: url.trim().to_owned(), ..Repository::default() };
        self.with_inherited(found.cloned().unwrap_or_else(anonymous))
    }

    /// The repository that a chart's dependency calls `@name`.
    pub fn find_by_name(&self, name: &str, project: &str) -> Option<Repository> {
        let found = for_project(self.declared.iter().filter(|repository| repository.name == name), project);
        found.map(|repository| self.with_inherited(repository.clone()))
    }

    /// Like [`Repositories::find`], for a path in an OCI registry, given without `oci://`. A Secret may spell it either
    /// way, and may name a path above it.
    pub fn find_in_registry(&self, location: &str, project: &str) -> Repository {
        let location = location.trim_end_matches('/');
        let above = location.rmatch_indices('/').map(|(end, _)| &location[..end]);
        let spellings = [location].into_iter().chain(above).flat_map(|path| [path.to_owned(), format!("oci://{path}")]);
        let mut candidates = spellings.map(|url| self.find(&url, project));
        let found = candidates.find(|candidate| !candidate.secret_name.is_empty() || candidate.inherits_credentials);
        Repository { url: location.to_owned(), enable_oci: true, ..found.unwrap_or_default() }
    }

    /// A repository without credentials takes those of the `repo-creds` Secret with the longest prefix of its URL.
    pub fn with_inherited(&self, mut repository: Repository) -> Repository {
        let url = normalize_url(&repository.url);
        let covering = self.templates.iter().rev().filter(|template| url::is_under(&url, &template.url));
        if repository.credentials.is_empty()
            && let Some(template) = covering.max_by_key(|template| template.url.len())
        {
            repository.credentials = template.credentials.clone();
            repository.inherits_credentials = true;
            repository.enable_oci |= template.enable_oci;
            repository.plain_http |= template.plain_http;
            if repository.proxy.is_empty() {
                (repository.proxy, repository.no_proxy) = (template.proxy.clone(), template.no_proxy.clone());
            }
        }
        repository
    }

    /// In the format of OpenSSH's `known_hosts`.
    pub fn known_hosts(&self) -> &str {
        &self.known_hosts
    }

    /// The certificates, in PEM, that replace the system's roots for a host. They hold on all its ports.
    pub fn certificates(&self, host: &str) -> Option<&str> {
        self.certificates.get(host).map(String::as_str)
    }
}

fn for_project<'a>(candidates: impl Iterator<Item = &'a Repository>, project: &str) -> Option<&'a Repository> {
    let usable = candidates.filter(|repository| repository.project.is_empty() || repository.project == project);
    usable.min_by_key(|repository| repository.project.is_empty())
}

#[cfg(test)]
mod tests;
