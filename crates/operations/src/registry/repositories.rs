//! Repositories.

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tiphys_api::cd::names::secret_type::REPOSITORY;
use tiphys_api::k8s::Secret;
use tiphys_gitops::repository::{Repositories, Repository, RepositoryKind, without_password};
use tiphys_source::{Options, Sources};

use super::credentials::{self, not_found, with_url};
use super::secrets::{Draft, flag, fnv1a, text};
use super::{CHECKS_AT_ONCE, Check, ConnectionState, Error, Existing, Listing, Registry, in_time, without_empty};

/// A repository to be stored.
pub struct Declaration {
    pub repository: Repository,
    /// The older spelling of `repository.insecure`.
    pub ignores_host_key: bool,
    /// This and the next are kept for Argo CD, and have no effect here.
    pub depth: Option<u32>,
    pub skips_cache_warming: bool,
}

pub struct RepositoryEntry {
    pub kind: RepositoryKind,
    pub name: String,
    pub url: String,
    pub project: String,
    pub insecure: bool,
    pub enable_oci: bool,
    pub enable_lfs: bool,
    pub has_credentials: bool,
    pub inherits_credentials: bool,
    pub connection: ConnectionState,
    /// The other fields of Argo CD's API.
    details: Value,
}

impl RepositoryEntry {
    fn new(repository: Repository, connection: ConnectionState) -> Self {
        let app = repository.credentials.github_app.as_ref();
        Self {
            details: json!({
                "proxy": without_password(repository.proxy.expose()), "noProxy": repository.no_proxy,
                "forceHttpBasicAuth": repository.credentials.force_basic_auth,
                "githubAppID": app.map(|app| app.id), "githubAppInstallationID": app.map(|app| app.installation_id),
                "githubAppEnterpriseBaseUrl": app.map(|app| &app.enterprise_url),
            }),
            kind: repository.kind,
            url: without_password(&repository.url),
            has_credentials: !repository.credentials.is_empty(),
            inherits_credentials: repository.inherits_credentials,
            name: repository.name,
            project: repository.project,
            insecure: repository.insecure,
            enable_oci: repository.enable_oci,
            enable_lfs: repository.enable_lfs,
            connection,
        }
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

impl Declaration {
    fn draft(&self) -> Draft {
        let repository = &self.repository;
        let mut data = credentials::data(repository);
        data.extend([
            ("name", repository.name.clone()),
            ("project", repository.project.clone()),
            ("insecure", flag(repository.insecure)),
            ("insecureIgnoreHostKey", flag(self.ignores_host_key)),
            ("enableLfs", flag(repository.enable_lfs)),
            ("depth", self.depth.filter(|depth| *depth > 0).map(|depth| depth.to_string()).unwrap_or_default()),
            ("webhookManifestCacheWarmDisabled", flag(self.skips_cache_warming)),
        ]);
        let secret_name = format!("repo-{}", fnv1a(&format!("{}{}", repository.url, repository.project)));
        Draft { what: "repository", secret_type: REPOSITORY, secret_name, data, metadata: None }
    }
}

impl Registry {
    pub async fn repositories(&self, check: Check) -> Result<Listing<RepositoryEntry>, crate::Error> {
        let (_, known) = self.known_repositories().await?;
        let entries = entries(known.all(), &known, check).await?;
        Ok(Listing { entries, problems: known.problems().iter().map(ToString::to_string).collect() })
    }

    pub async fn repository(&self, url: &str, project: &str, check: Check) -> Result<RepositoryEntry, crate::Error> {
        let (secrets, known) = self.known_repositories().await?;
        let repository = Repository::from_secret(choose(&secrets, url, project)?);
        let repository = repository.map_err(|problem| Error::Unfit(problem.to_string()))?;
        Ok(entries(&[repository], &known, check).await?.remove(0))
    }

    pub async fn add_repository(
        &self,
        new: &Declaration,
        existing: Existing,
        check: Check,
    ) -> Result<(), crate::Error> {
        let repository = &new.repository;
        credentials::check(repository)?;
        if repository.kind == RepositoryKind::Helm && repository.name.is_empty() {
            return Err(Error::Unfit("a repository of type helm needs a name".to_owned()).into());
        }
        let (draft, (secrets, known)) = (new.draft(), self.known_repositories().await?);
        let stored =
            with_url(&secrets, REPOSITORY, &repository.url).find(|it| text(it, "project") == repository.project);
        existing.permit(draft.what, stored.map(|stored| draft.differences(stored)).unwrap_or_default())?;

        let tried = Repository { insecure: repository.insecure || new.ignores_host_key, ..repository.clone() };
        let RepositoryEntry { url, connection, .. } = entries(&[tried], &known, check).await?.remove(0);
        if let ConnectionState::Failed(cause) = connection {
            return Err(Error::Unreachable { address: url, cause }.into());
        }
        self.store(&draft, stored).await
    }

    /// Returns the name of the Secret if that was kept.
    pub async fn remove_repository(&self, url: &str, project: &str) -> Result<Option<String>, crate::Error> {
        self.discard(choose(&self.plane.secrets().await?, url, project)?).await
    }

    async fn known_repositories(&self) -> Result<(Vec<Secret>, Repositories), crate::Error> {
        let (secrets, config_maps) = tokio::try_join!(self.plane.secrets(), self.plane.config_maps())?;
        let known = Repositories::new(&secrets, &config_maps);
        Ok((secrets, known))
    }
}

/// The project need not be given for a URL that has only one entry.
fn choose<'a>(secrets: &'a [Secret], url: &str, project: &str) -> Result<&'a Secret, crate::Error> {
    let candidates: Vec<_> = with_url(secrets, REPOSITORY, url).collect();
    match (candidates.iter().find(|secret| text(secret, "project") == project), &candidates[..]) {
        (Some(secret), _) => Ok(secret),
        (None, [only]) if project.is_empty() => Ok(only),
        (None, []) => Err(not_found("repository", url, secrets, REPOSITORY)),
        (None, _) => {
            let projects: Vec<_> = candidates.iter().map(|secret| format!("{:?}", text(secret, "project"))).collect();
            let (url, projects) = (without_password(url), projects.join(", "));
            Err(Error::Unfit(format!("{url} is declared for the projects {projects}: choose with --project")).into())
        }
    }
}

async fn entries(chosen: &[Repository], known: &Repositories, check: Check) -> Result<Vec<RepositoryEntry>, Error> {
    let sources = (check == Check::Connect).then(|| Sources::new(Options::from_environment())).transpose()?;
    let entry = async |repository: &Repository| {
        let repository = known.with_inherited(repository.clone());
        let connection = match &sources {
            None => ConnectionState::Unknown(""),
            Some(sources) => {
                let attempt = async { sources.check(&repository, known).await.map_err(|error| error.to_string()) };
                ConnectionState::of(&in_time(attempt).await)
            }
        };
        RepositoryEntry::new(repository, connection)
    };
    Ok(stream::iter(chosen).map(entry).buffered(CHECKS_AT_ONCE).collect().await)
}
