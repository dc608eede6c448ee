//! Repositories.

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tiphys_api::cd::names::secret_type::REPOSITORY;
use tiphys_api::k8s::Secret;
use tiphys_gitops::repository::{Repositories, Repository, RepositoryKind, without_password};

use super::credentials::{self, not_found, with_url};
use super::secrets::text;
use super::{CHECKS_AT_ONCE, Check, ConnectionState, Declaration, Error, Existing, Listing, Registry, without_empty};
use crate::access::Resource::Repositories as REPOSITORIES;

pub struct RepositoryEntry {
    pub kind: RepositoryKind,
    pub name: String,
    pub url: String,
    pub project: String,
    pub insecure: bool,
    pub enable_oci: bool,
    pub enable_lfs: bool,
    /// A server does not tell its clients.
    pub has_credentials: Option<bool>,
    pub inherits_credentials: bool,
    pub connection: ConnectionState,
    /// The other fields of Argo CD's API.
    details: Value,
}

impl RepositoryEntry {
    pub(crate) fn new(repository: Repository, connection: ConnectionState) -> Self {
        let app = repository.credentials.github_app.as_ref();
        Self {
            details: json!({
                "proxy": without_password(repository.proxy.expose()), "noProxy": repository.no_proxy,
                "forceHttpBasicAuth": repository.credentials.force_basic_auth,
                "insecureOCIForceHttp": repository.plain_http,
                "githubAppID": app.map(|app| app.id), "githubAppInstallationID": app.map(|app| app.installation_id),
                "githubAppEnterpriseBaseUrl": app.map(|app| &app.enterprise_url),
            }),
            kind: repository.kind,
            url: without_password(&repository.url),
            has_credentials: Some(!repository.credentials.is_empty()),
            inherits_credentials: repository.inherits_credentials,
            name: repository.name,
            project: repository.project,
            insecure: repository.insecure,
            enable_oci: repository.enable_oci,
            enable_lfs: repository.enable_lfs,
            connection,
        }
    }

    pub(super) fn from_json(object: Value) -> Result<Self, crate::Error> {
        let shown = ["repo", "type", "name", "project", "insecure", "enableLfs", "enableOCI"];
        let repository = Declaration::from_json(&shown.into_iter().map(|key| (key, object[key].clone())).collect())?;
        let entry = Self::new(repository.repository, ConnectionState::from_json(&object["connectionState"]));
        let inherits_credentials = object["inheritedCreds"] == true;
        Ok(Self { has_credentials: None, inherits_credentials, details: object, ..entry })
    }

    /// As Argo CD's API gives it.
    pub fn to_json(&self) -> Value {
        let mut object = json!({
            "repo": self.url, "type": self.kind.as_str(), "name": self.name, "project": self.project,
            "insecure": self.insecure, "enableLfs": self.enable_lfs, "enableOCI": self.enable_oci,
            "inheritedCreds": self.inherits_credentials, "connectionState": self.connection.to_json(),
        });
        for (key, value) in self.details.as_object().into_iter().flatten() {
            object[key] = value.clone();
        }
        without_empty(object)
    }
}

impl Registry {
    /// Those that the caller may see.
    pub async fn repositories(&self, check: Check) -> Result<Listing<RepositoryEntry>, crate::Error> {
        if let Some(remote) = self.remote() {
            return remote.repositories(check).await;
        }
        let (_, known) = self.known_repositories().await?;
        let visible = known.all().iter().filter(|it| self.may(REPOSITORIES, "get", &it.project, &it.url));
        let entries = stream::iter(visible).map(|it| self.entry(it, &known, check)).buffered(CHECKS_AT_ONCE);
        Ok(Listing { entries: entries.collect().await, problems: self.problems(REPOSITORIES, known.problems()) })
    }

    pub async fn repository(&self, url: &str, project: &str, check: Check) -> Result<RepositoryEntry, crate::Error> {
        if let Some(remote) = self.remote() {
            return remote.repository(url, project, check).await;
        }
        let (secrets, known) = self.known_repositories().await?;
        Ok(self.entry(&credentials::read(self.choose(&secrets, url, project)?)?, &known, check).await)
    }

    /// Whether a repository could be reached if it were added.
    pub async fn try_repository(&self, new: &Declaration) -> Result<(), crate::Error> {
        self.permit(REPOSITORIES, "create", &new.repository.project, &new.repository.url)?;
        credentials::check(&new.repository)?;
        self.require_usable(new, &self.known_repositories().await?.1, Check::Connect).await
    }

    pub async fn add_repository(
        &self,
        new: &Declaration,
        existing: Existing,
        check: Check,
    ) -> Result<(), crate::Error> {
        let repository = &new.repository;
        self.permit(REPOSITORIES, "create", &repository.project, &repository.url)?;
        credentials::check(repository)?;
        require_name(repository)?;
        if let Some(remote) = self.remote() {
            return remote.add_repository(new, existing, check).await;
        }
        let (draft, (secrets, known)) = (new.draft(), self.known_repositories().await?);
        let stored = exactly(&secrets, repository);
        let differences = stored.map(|stored| draft.differences(stored)).unwrap_or_default();
        if !differences.is_empty() && existing == Existing::Replace {
            self.permit(REPOSITORIES, "update", &repository.project, &repository.url)?;
        }
        existing.permit(draft.what, differences)?;
        self.require_usable(new, &known, check).await?;
        self.store(&draft, stored).await
    }

    /// Changes the entry with the same URL and project, or adds it. If `new` has no credential, the stored one stays.
    pub async fn update_repository(&self, new: &Declaration) -> Result<(), crate::Error> {
        let given = &new.repository;
        self.permit(REPOSITORIES, "update", &given.project, &given.url)?;
        let (secrets, known) = self.known_repositories().await?;
        let Some(stored) = exactly(&secrets, given) else {
            return self.add_repository(new, Existing::Refuse, Check::Skip).await;
        };
        let before = credentials::read(stored)?;
        let new = Declaration { repository: credentials::updated(&before, new.effective())?, ..*new };
        require_name(&new.repository)?;
        if credentials::route(&new.repository) != credentials::route(&before) {
            self.vet_repository(&new.repository, &known)?;
        }
        let mut draft = new.draft();
        credentials::spare_unbuilt(&mut draft, &new.repository);
        self.store(&draft, Some(stored)).await
    }

    /// Returns the name of the Secret if that was kept.
    pub async fn remove_repository(&self, url: &str, project: &str) -> Result<Option<String>, crate::Error> {
        if let Some(remote) = self.remote() {
            return remote.remove_repository(url, project).await.map(|()| None);
        }
        let secrets = self.plane.secrets().await?;
        let secret = self.choose(&secrets, url, project)?;
        self.permit(REPOSITORIES, "delete", text(secret, "project"), text(secret, "url").trim())?;
        self.discard(secret).await
    }

    pub(super) async fn known_repositories(&self) -> Result<(Vec<Secret>, Repositories), crate::Error> {
        let (secrets, config_maps) = tokio::try_join!(self.plane.secrets(), self.plane.config_maps())?;
        let known = Repositories::new(&secrets, &config_maps);
        Ok((secrets, known))
    }

    /// Among those that the caller may see. The project need not be given for a URL that has only one entry.
    fn choose<'a>(&self, secrets: &'a [Secret], url: &str, project: &str) -> Result<&'a Secret, crate::Error> {
        let is_visible = |it: &&Secret| self.may(REPOSITORIES, "get", text(it, "project"), text(it, "url").trim());
        let candidates: Vec<_> = with_url(secrets, REPOSITORY, url).filter(is_visible).collect();
        match (candidates.iter().find(|secret| text(secret, "project") == project), &candidates[..]) {
            (Some(secret), _) => Ok(secret),
            (None, [only]) if project.is_empty() => Ok(only),
            (None, []) => Err(self.missing(not_found("repository", url, secrets, REPOSITORY))),
            (None, _) => {
                let projects: Vec<_> = candidates.iter().map(|it| format!("{:?}", text(it, "project"))).collect();
                let (url, projects) = (without_password(url), projects.join(", "));
                Err(Error::Unfit(format!("{url} is declared for the projects {projects}: choose with --project"))
                    .into())
            }
        }
    }

    async fn require_usable(&self, new: &Declaration, known: &Repositories, check: Check) -> Result<(), crate::Error> {
        let repository = new.effective();
        self.vet_repository(&repository, known)?;
        match self.entry(&repository, known, check).await {
            RepositoryEntry { url, connection: ConnectionState::Failed(cause), .. } => {
                Err(self.unreachable(url, cause).into())
            }
            _ => Ok(()),
        }
    }

    async fn entry(&self, repository: &Repository, known: &Repositories, check: Check) -> RepositoryEntry {
        let repository = known.with_inherited(repository.clone());
        let attempt = async {
            let sources = self.probes.sources().map_err(|error| error.to_string())?;
            sources.check(&repository, known).await.map(|()| String::new()).map_err(|error| error.to_string())
        };
        let (connection, _) = self.probes.try_once(&repository, check, attempt).await;
        RepositoryEntry::new(repository, connection)
    }
}

fn exactly<'a>(secrets: &'a [Secret], repository: &Repository) -> Option<&'a Secret> {
    with_url(secrets, REPOSITORY, &repository.url).find(|secret| text(secret, "project") == repository.project)
}

fn require_name(repository: &Repository) -> Result<(), Error> {
    let is_unnamed = repository.kind == RepositoryKind::Helm && repository.name.is_empty();
    if is_unnamed { Err(Error::Unfit("a repository of type helm needs a name".to_owned())) } else { Ok(()) }
}
