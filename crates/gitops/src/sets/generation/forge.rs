//! Code hosts: what they are asked, what they answer, and with which credentials.

use std::fmt;

use tiphys_api::cd::names::{label, secret_type};
use tiphys_api::cd::{ConfigMapKeyRef, SecretRef};
use tiphys_api::json::Json;
use tiphys_api::k8s::Secret;

use super::error::{Result, fail};
use super::row::Row;
use super::run::Run;
use super::{Answer, RemoteQuery};
use crate::repository::{GitHubApp, Repository, Sensitive, without_password};

/// The [`label::SECRET_TYPE`] of a Secret that a `tokenRef` may name in strict mode.
const SCM_CREDENTIALS: &str = "scm-creds";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ForgeKind {
    #[default]
    GitHub,
    GitLab,
    Gitea,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Forge {
    pub kind: ForgeKind,
    /// As the set gives it, perhaps with a password. Empty for github.com and gitlab.com.
    pub api: Sensitive,
    pub token: Sensitive,
    pub app: Option<GitHubApp>,
    /// In PEM. Empty for the usual ones.
    pub certificates: String,
    pub insecure: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ForgeQuery {
    pub forge: Forge,
    pub question: Question,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    /// `options` are parameters of the request.
    Repositories {
        owner: String,
        options: Vec<(&'static str, String)>,
    },
    /// Only of Gitea, whose list of repositories lacks them.
    Labels(RepositoryName),
    Branches(RepositoryName),
    /// The answer is a list of one branch, or of none.
    Branch {
        repository: RepositoryName,
        branch: String,
    },
    Path {
        repository: RepositoryName,
        branch: String,
        path: String,
    },
    PullRequests {
        repository: RepositoryName,
        options: Vec<(&'static str, String)>,
    },
}

/// GitLab may have a project's whole path, or its number, as the name, and no owner.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RepositoryName {
    pub owner: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostedRepository {
    pub name: RepositoryName,
    pub id: i64,
    pub ssh_url: String,
    pub https_url: String,
    /// Empty for an empty repository.
    pub default_branch: String,
    pub labels: Vec<String>,
    pub is_archived: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Branch {
    pub name: String,
    pub sha: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullRequest {
    pub number: i64,
    pub title: String,
    pub author: String,
    pub head: Branch,
    pub target_branch: String,
    pub labels: Vec<String>,
}

impl fmt::Display for RepositoryName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.owner.is_empty() { f.write_str(&self.name) } else { write!(f, "{}/{}", self.owner, self.name) }
    }
}

/// How a generator says to reach its host.
#[derive(Default)]
pub(super) struct Login<'a> {
    pub(super) kind: ForgeKind,
    pub(super) api: &'a str,
    pub(super) token_ref: Option<&'a SecretRef>,
    pub(super) app_secret_name: &'a str,
    pub(super) ca_ref: Option<&'a ConfigMapKeyRef>,
    pub(super) insecure: bool,
}

impl<'a> Login<'a> {
    pub(super) fn new(kind: ForgeKind, api: &'a str, token_ref: Option<&'a SecretRef>) -> Self {
        Self { kind, api, token_ref, ..Self::default() }
    }
}

impl<'a> Run<'a> {
    pub(super) fn forge(&mut self, login: &Login<'_>) -> Result<Forge> {
        self.permit(login)?;
        let namespace = self.namespace();
        let (token, app) = match (login.app_secret_name, login.token_ref) {
            ("", None) => (Sensitive::default(), None),
            ("", Some(reference)) => (self.token(reference)?, None),
            (name, _) => (Sensitive::default(), Some(self.github_app(name, login.api)?)),
        };
        let certificates = match login.ca_ref {
            Some(reference) => self.config_map(namespace, &reference.config_map_name)?.require(&reference.key)?,
            None => "",
        };
        let (kind, insecure) = (login.kind, login.insecure);
        Ok(Forge { kind, api: login.api.into(), token, app, certificates: certificates.to_owned(), insecure })
    }

    pub(super) fn ask_forge(&mut self, forge: &Forge, question: Question) -> Result<&'a Answer> {
        self.ask(RemoteQuery::Forge(Box::new(ForgeQuery { forge: forge.clone(), question })))
    }

    /// No pattern matches everything.
    pub(super) fn matches(&mut self, pattern: Option<&String>, text: &str) -> Result<bool> {
        let Some(pattern) = pattern else { return Ok(true) };
        self.engine.templates.is_match(pattern, text).map_err(|cause| fail(format_args!("filter {pattern:?}: {cause}")))
    }

    fn permit(&self, login: &Login<'_>) -> Result<()> {
        let settings = &self.inputs.settings.generators;
        let allowed = &settings.allowed_scm_providers;
        // A tenant who may write sets could otherwise post any Secret of the namespace to a server of their own.
        let is_tenants_token = login.token_ref.is_some() && self.namespace() != self.inputs.control_namespace;
        let is_restricted = !login.api.is_empty() && (!allowed.is_empty() || is_tenants_token);
        if !settings.enables_scm_providers {
            return Err(fail("scm providers are disabled by applicationsetcontroller.enable.scm.providers"));
        } else if is_restricted && !allowed.iter().any(|url| url == login.api) {
            let api = without_password(login.api);
            return Err(fail(format_args!("{api} is not listed in applicationsetcontroller.allowed.scm.providers")));
        }
        Ok(())
    }

    fn token(&mut self, reference: &SecretRef) -> Result<Sensitive> {
        let secret = self.secret(self.namespace(), &reference.secret_name)?;
        let is_labelled = secret.object["metadata"]["labels"][label::SECRET_TYPE] == SCM_CREDENTIALS;
        if self.inputs.settings.generators.has_strict_token_refs && !is_labelled {
            return Err(fail(format_args!(
                "{} lacks the label {}={SCM_CREDENTIALS}",
                secret.title,
                label::SECRET_TYPE
            )));
        }
        secret.token(&reference.key)
    }

    fn github_app(&mut self, name: &str, api: &str) -> Result<GitHubApp> {
        let stored = self.secret(self.inputs.control_namespace, name)?;
        let unfit = |why: &str| fail(format_args!("{} {why}", stored.title));
        if stored.object["metadata"]["labels"][label::SECRET_TYPE] != secret_type::REPO_CREDS {
            return Err(unfit("is not a repo-creds Secret"));
        }
        let secret = Secret::from_json(stored.object.clone()).map_err(|_| unfit("is malformed"))?;
        let template = Repository::from_secret(&secret).map_err(fail)?;
        let app = template.credentials.github_app.ok_or_else(|| unfit("holds no GitHub App"))?;
        let own_hosts = [authority(&app.enterprise_url), authority(&template.url)];
        let host = authority(api);
        if !api.is_empty() && !own_hosts.iter().any(|own| *own == host || host == format!("api.{own}")) {
            return Err(unfit(&format!("is not for {}, so its key is not used there", without_password(api))));
        }
        Ok(app)
    }
}

/// All between the scheme and the path, so that whatever a URL parser would make of it, equal text is the same host.
fn authority(url: &str) -> &str {
    url.split_once("://").map_or(url, |(_, rest)| rest).split('/').next().unwrap_or_default()
}

/// Sets `{prefix}sha` and its two short forms.
pub(super) fn set_sha(row: &mut Row, prefix: &str, sha: &str) {
    for (key, length) in [("sha", sha.len()), ("short_sha", 8), ("short_sha_7", 7)] {
        row.set(format!("{prefix}{key}"), sha.get(..length).unwrap_or(sha));
    }
}
