//! Reads a `repository` or `repo-creds` Secret.

use tiphys_api::k8s::Secret;

use super::{Credentials, GitHubApp, Repository, RepositoryKind, Sensitive};

/// Why a Secret cannot be used. It never holds one of the Secret's values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("Secret {secret}: {key} {complaint}")]
pub struct SecretProblem {
    pub secret: String,
    pub key: &'static str,
    pub complaint: &'static str,
}

impl Repository {
    pub fn from_secret(secret: &Secret) -> Result<Self, SecretProblem> {
        let fields = Fields(secret);
        let url = fields.text("url")?.trim();
        if url.is_empty() {
            return Err(fields.problem("url", "is missing"));
        }
        let kind = match fields.text("type")?.trim().to_lowercase().as_str() {
            "" | "git" => RepositoryKind::Git,
            "helm" => RepositoryKind::Helm,
            "oci" => RepositoryKind::Oci,
            _ => return Err(fields.problem("type", "must be git, helm or oci")),
        };
        Ok(Self {
            secret_name: fields.name(),
            url: url.to_owned(),
            name: fields.text("name")?.to_owned(),
            project: fields.text("project")?.to_owned(),
            kind,
            insecure: fields.flag("insecure")? || fields.flag("insecureIgnoreHostKey")?,
            enable_lfs: fields.flag("enableLfs")?,
            enable_oci: fields.flag("enableOCI")?,
            plain_http: fields.flag("insecureOCIForceHttp")?,
            proxy: fields.line("proxy")?,
            no_proxy: fields.line("noProxy")?.expose().to_owned(),
            credentials: fields.credentials()?,
            inherits_credentials: false,
        })
    }
}

struct Fields<'a>(&'a Secret);

impl<'a> Fields<'a> {
    fn credentials(&self) -> Result<Credentials, SecretProblem> {
        let mut unsupported = self.flag("useAzureWorkloadIdentity")?.then_some("useAzureWorkloadIdentity");
        for key in ["gcpServiceAccountKey", "azureServicePrincipalClientSecret"] {
            unsupported = unsupported.or((!self.text(key)?.is_empty()).then_some(key));
        }
        Ok(Credentials {
            username: self.line("username")?,
            password: self.line("password")?,
            force_basic_auth: self.flag("forceHttpBasicAuth")?,
            bearer_token: self.line("bearerToken")?,
            ssh_private_key: self.text("sshPrivateKey")?.into(),
            tls_client_certificate: self.text("tlsClientCertData")?.into(),
            tls_client_key: self.text("tlsClientCertKey")?.into(),
            github_app: self.github_app()?,
            unsupported,
        })
    }

    fn github_app(&self) -> Result<Option<GitHubApp>, SecretProblem> {
        let private_key = Sensitive::from(self.text("githubAppPrivateKey")?);
        if private_key.is_empty() {
            return Ok(None);
        }
        Ok(Some(GitHubApp {
            id: self.id("githubAppID")?.ok_or_else(|| self.problem("githubAppID", "is missing"))?,
            installation_id: self.id("githubAppInstallationID")?,
            private_key,
            enterprise_url: self.text("githubAppEnterpriseBaseUrl")?.trim().to_owned(),
        }))
    }

    /// A Secret that comes from a file may still have its `stringData`.
    fn text(&self, key: &'static str) -> Result<&'a str, SecretProblem> {
        let plain = self.0.string_data.as_ref().and_then(|data| data.get(key)).map(String::as_bytes);
        let bytes = plain.or_else(|| Some(self.0.data.as_ref()?.get(key)?.0.as_slice()));
        str::from_utf8(bytes.unwrap_or_default()).map_err(|_| self.problem(key, "is not UTF-8"))
    }

    /// Without the line break that `echo` and `--from-file` leave at the end.
    fn line(&self, key: &'static str) -> Result<Sensitive, SecretProblem> {
        Ok(self.text(key)?.trim_end_matches(['\r', '\n']).into())
    }

    fn flag(&self, key: &'static str) -> Result<bool, SecretProblem> {
        match self.text(key)?.trim() {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
            "" | "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
            _ => Err(self.problem(key, "must be true or false")),
        }
    }

    fn id(&self, key: &'static str) -> Result<Option<u64>, SecretProblem> {
        match self.text(key)?.trim() {
            "" | "0" => Ok(None),
            digits => digits.parse().map(Some).map_err(|_| self.problem(key, "must be a number")),
        }
    }

    fn name(&self) -> String {
        self.0.metadata.name.clone().unwrap_or_default()
    }

    fn problem(&self, key: &'static str, complaint: &'static str) -> SecretProblem {
        SecretProblem { secret: self.name(), key, complaint }
    }
}
