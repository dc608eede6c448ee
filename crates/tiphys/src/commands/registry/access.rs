//! The flags that say how to reach repositories.

use std::fs;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use tiphys_gitops::repository::{Credentials, GitHubApp, Repository, RepositoryKind, Sensitive};

use crate::commands::dialog::ask_secretly;
use crate::commands::unbuilt::{Flags, Unbuilt};
use crate::exit::Failure;

#[derive(Debug, Args)]
pub(super) struct Access {
    #[arg(long = "type", default_value = "git")]
    kind: Kind,
    #[arg(long)]
    username: Option<String>,
    /// With --username and without this, the password is read from standard input
    #[arg(long)]
    password: Option<Sensitive>,
    /// Send the password without waiting to be asked for it
    #[arg(long)]
    force_http_basic_auth: bool,
    #[arg(long, value_name = "TOKEN")]
    bearer_token: Option<Sensitive>,
    #[arg(long, value_name = "FILE")]
    ssh_private_key_path: Option<PathBuf>,
    /// A client certificate, in PEM
    #[arg(long, value_name = "FILE")]
    tls_client_cert_path: Option<PathBuf>,
    /// Its key, in PEM
    #[arg(long, value_name = "FILE")]
    tls_client_cert_key_path: Option<PathBuf>,
    #[arg(long, value_name = "ID", requires = "github_app_private_key_path")]
    github_app_id: Option<u64>,
    /// [default: the installation that covers the repository]
    #[arg(long, value_name = "ID", requires = "github_app_id")]
    github_app_installation_id: Option<u64>,
    #[arg(long, value_name = "FILE", requires = "github_app_id")]
    github_app_private_key_path: Option<PathBuf>,
    /// As in https://ghe.example.com/api/v3
    #[arg(long, value_name = "URL", requires = "github_app_id")]
    github_app_enterprise_base_url: Option<String>,
    /// The Helm repository is an OCI registry
    #[arg(long)]
    enable_oci: bool,
    /// The OCI registry has no TLS
    #[arg(long)]
    insecure_oci_force_http: bool,
    #[arg(long, alias = "proxy-url", value_name = "URL")]
    proxy: Option<Sensitive>,
    /// The hosts to reach without the proxy
    #[arg(long, value_name = "HOSTS")]
    no_proxy: Option<String>,
    #[command(flatten)]
    _unbuilt: Unbuilt<Self>,
}

impl Flags for Access {
    const REFUSED: &[(&str, &str)] = &[(
        "azure-active-directory-endpoint azure-service-principal-client-id azure-service-principal-client-secret \
         azure-service-principal-tenant-id gcp-service-account-key-path use-azure-workload-identity",
        "logging in with an identity of Azure or Google Cloud is not built yet",
    )];
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Kind {
    Git,
    Helm,
    Oci,
}

impl Access {
    pub(super) fn to(self, url: String) -> Result<Repository, Failure> {
        let password = match (&self.username, self.password) {
            (Some(_), None) if self.bearer_token.is_none() => {
                let typed = ask_secretly("Password:").filter(|typed| !typed.is_empty());
                typed.ok_or(Failure::Usage("--username needs a password, on standard input or in --password"))?.into()
            }
            (_, given) => given.unwrap_or_default(),
        };
        let private_key = read(self.github_app_private_key_path)?;
        let credentials = Credentials {
            username: self.username.unwrap_or_default().into(),
            password,
            force_basic_auth: self.force_http_basic_auth,
            bearer_token: self.bearer_token.unwrap_or_default(),
            ssh_private_key: read(self.ssh_private_key_path)?,
            tls_client_certificate: read(self.tls_client_cert_path)?,
            tls_client_key: read(self.tls_client_cert_key_path)?,
            github_app: self.github_app_id.map(|id| GitHubApp {
                id,
                installation_id: self.github_app_installation_id,
                private_key,
                enterprise_url: self.github_app_enterprise_base_url.unwrap_or_default(),
            }),
            ..Credentials::default()
        };
        Ok(Repository {
            url,
            kind: match self.kind {
                Kind::Git => RepositoryKind::Git,
                Kind::Helm => RepositoryKind::Helm,
                Kind::Oci => RepositoryKind::Oci,
            },
            enable_oci: self.enable_oci,
            plain_http: self.insecure_oci_force_http,
            proxy: self.proxy.unwrap_or_default(),
            no_proxy: self.no_proxy.unwrap_or_default(),
            credentials,
            ..Repository::default()
        })
    }
}

fn read(path: Option<PathBuf>) -> Result<Sensitive, Failure> {
    let Some(path) = path else { return Ok(Sensitive::default()) };
    fs::read_to_string(&path).map(Sensitive::from).map_err(Failure::trying_to(format!("read {}", path.display())))
}
