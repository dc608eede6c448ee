//! A repository to be stored, as a Secret and as Argo CD's API spell it. The two have nearly the same keys.

use serde_json::Value;
use tiphys_api::cd::names::secret_type::REPOSITORY;
use tiphys_api::k8s::Secret;
use tiphys_gitops::repository::Repository;

use super::secrets::{Draft, flag, fnv1a};
use super::{Check, Error, credentials};

const FLAGS: [&str; 7] = [
    "enableLfs",
    "enableOCI",
    "forceHttpBasicAuth",
    "insecure",
    "insecureIgnoreHostKey",
    "insecureOCIForceHttp",
    "webhookManifestCacheWarmDisabled",
];
const NUMBERS: [&str; 3] = ["depth", "githubAppID", "githubAppInstallationID"];
/// The API's other spellings, with the Secret's.
const SYNONYMS: [(&str, &str); 3] =
    [("repo", "url"), ("enableOci", "enableOCI"), ("insecureOciForceHttp", "insecureOCIForceHttp")];

pub struct Declaration {
    pub repository: Repository,
    /// The older spelling of `repository.insecure`.
    pub ignores_host_key: bool,
    /// This and the next are kept for Argo CD, and have no effect here.
    pub depth: Option<u32>,
    pub skips_cache_warming: bool,
}

impl From<Repository> for Declaration {
    fn from(repository: Repository) -> Self {
        Self { repository, ignores_host_key: false, depth: None, skips_cache_warming: false }
    }
}

impl Declaration {
    /// From the API's Repository, RepoCreds or RepoAccessQuery.
    pub fn from_json(object: &Value) -> Result<Self, crate::Error> {
        let entries = object.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let data = entries.map(|(key, value)| {
            let key = SYNONYMS.iter().find(|(synonym, _)| synonym == key).map_or(key.as_str(), |(_, own)| own);
            (key.to_owned(), value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        });
        let repository = Repository::from_secret(&Secret { string_data: Some(data.collect()), ..Secret::default() });
        let repository =
            repository.map_err(|problem| Error::Unfit(format!("{} {}", problem.key, problem.complaint)))?;
        if let Some(key) = repository.credentials.unsupported {
            return Err(crate::Code::Unimplemented.error(format!("logging in with {key} is not built")));
        }
        Ok(Self {
            repository,
            ignores_host_key: object["insecureIgnoreHostKey"] == true,
            depth: object["depth"].as_u64().and_then(|depth| depth.try_into().ok()),
            skips_cache_warming: object["webhookManifestCacheWarmDisabled"] == true,
        })
    }

    /// Argo CD's server does not try the repository of a project, so that one can be declared before it exists.
    pub fn usual_check(&self) -> Check {
        if self.repository.project.is_empty() { Check::Connect } else { Check::Skip }
    }

    /// As it will be used.
    pub(super) fn effective(&self) -> Repository {
        Repository { insecure: self.repository.insecure || self.ignores_host_key, ..self.repository.clone() }
    }

    pub(super) fn draft(&self) -> Draft {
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

impl Draft {
    /// With its credentials, for a request to a server.
    pub(super) fn to_request(&self) -> Value {
        let field = |(key, text): &(&'static str, String)| match *key {
            "url" if self.secret_type == REPOSITORY => ("repo", Value::from(text.as_str())),
            key if FLAGS.contains(&key) => (key, true.into()),
            key if NUMBERS.contains(&key) => (key, text.parse::<u64>().ok().into()),
            key => (key, text.as_str().into()),
        };
        self.data.iter().filter(|(_, text)| !text.is_empty()).map(field).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_request_is_read_as_it_is_written() {
        let request = json!({
            "repo": "https://git.example.com/a", "type": "git", "project": "p", "enableLfs": true, "depth": 1,
            "githubAppID": 7, "githubAppPrivateKey": "key",
        });
        assert_eq!(Declaration::from_json(&request).unwrap().draft().to_request(), request);
    }

    #[test]
    fn what_cannot_be_used_is_refused_by_its_key() {
        let error = |request| Declaration::from_json(&request).err().unwrap().to_string();
        assert_eq!(error(json!({})), "url is missing");
        assert_eq!(error(json!({"repo": "a", "type": "svn"})), "type must be git, helm or oci");
        assert!(error(json!({"repo": "a", "gcpServiceAccountKey": "k"})).contains("gcpServiceAccountKey is not built"));
    }
}
