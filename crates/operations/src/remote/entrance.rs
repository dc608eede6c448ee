//! Where a server is, and how to get in.

use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, HeaderName, HeaderValue};
use kube::{Client, Config};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tiphys_api::cd::names::DEFAULT_NAMESPACE;
use tiphys_gitops::repository::Sensitive;

use super::{Accounts, Half, Route, Server};
use crate::cluster::{Cluster, Connection};
use crate::{Code, ControlPlane, Error, local};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entrance {
    /// `HOST:PORT`, or a URL.
    pub address: String,
    /// The path under which it serves.
    pub prefix: String,
    pub is_plaintext: bool,
    pub takes_any_certificate: bool,
    /// Certificates in PEM, in place of the system's.
    pub authority: Option<PathBuf>,
    /// A client's certificate and its key, in PEM.
    pub identity: Option<[Sensitive; 2]>,
    /// With or without `Bearer `.
    pub token: Sensitive,
    /// Each is `NAME: VALUE`.
    pub headers: Vec<Sensitive>,
}

impl Entrance {
    /// Without a namespace: the one that the server is confined to, or else that of the kubeconfig's context.
    pub async fn open_workflows(&self, namespace: Option<String>) -> Result<Cluster, Error> {
        let server = self.server(Half::Workflows)?;
        let namespace = match namespace {
            Some(namespace) => namespace,
            None => match server.get(Route::of(&["info"])).await?["managedNamespace"].as_str() {
                Some(managed) if !managed.is_empty() => managed.to_owned(),
                _ => namespace_of_context().unwrap_or_else(|| local::DEFAULT_NAMESPACE.to_owned()),
            },
        };
        Ok(Cluster::through(server, namespace))
    }

    pub async fn open_plane(&self) -> Result<ControlPlane, Error> {
        let server = self.server(Half::Apps)?;
        let settings = server.get(Route::of(&["settings"])).await?;
        let namespace = settings["controllerNamespace"].as_str().filter(|name| !name.is_empty());
        let namespace = namespace.unwrap_or(DEFAULT_NAMESPACE);
        Ok(ControlPlane::new(Cluster::through(server, namespace.to_owned()), namespace))
    }

    /// Sends no request. Must be called within a runtime.
    pub fn open_accounts(&self) -> Result<Accounts, Error> {
        self.server(Half::Apps).map(Accounts)
    }

    fn url(&self) -> String {
        let scheme = match self.address.contains("://") {
            true => "",
            false if self.is_plaintext => "http://",
            false => "https://",
        };
        let url = format!("{scheme}{}/{}", self.address.trim_end_matches('/'), self.prefix.trim_matches('/'));
        url.trim_end_matches('/').to_owned()
    }

    fn server(&self, half: Half) -> Result<Server, Error> {
        let invalid = |cause: String| Code::InvalidArgument.error(cause);
        let address = self.url();
        let is_fit =
            |url: &http::Uri| matches!(url.scheme_str(), Some("http" | "https")) && !address.contains(['@', '?', '#']);
        let url = address.parse().ok().filter(is_fit);
        let url =
            url.ok_or_else(|| invalid("the server's address must be HOST:PORT, or an http or https URL".to_owned()))?;
        let mut config = Config::new(url);
        config.accept_invalid_certs = self.takes_any_certificate;
        if let Some(path) = &self.authority {
            let roots =
                CertificateDer::pem_file_iter(path).and_then(|roots| roots.map(|root| Ok(root?.to_vec())).collect());
            config.root_cert =
                Some(roots.map_err(|error| invalid(format!("cannot read {}: {error}", path.display())))?);
        }
        // A stream may be quiet for hours.
        (config.connect_timeout, config.read_timeout, config.default_retry) = (Some(CONNECT_TIMEOUT), None, false);
        if let Some(identity) = &self.identity {
            let [certificate, key] = identity.each_ref().map(|pem| BASE64_STANDARD.encode(pem.expose()));
            (config.auth_info.client_certificate_data, config.auth_info.client_key_data) =
                (Some(certificate), Some(key.into()));
        }
        let token = self.token.expose().trim();
        let login = format!("{AUTHORIZATION}: {}{token}", if token.contains(' ') { "" } else { "Bearer " });
        for line in self.headers.iter().map(Sensitive::expose).chain((!token.is_empty()).then_some(login.as_str())) {
            let fault =
                || invalid("a header must be NAME: VALUE, and it or the token is not one line of text".to_owned());
            config.headers.push(header(line).ok_or_else(fault)?);
        }
        let client =
            Client::try_from(config).map_err(|error| invalid(format!("cannot set up TLS for {address}: {error}")))?;
        Ok(Server { client, address, half })
    }
}

impl Server {
    pub(crate) fn connection(&self) -> (Client, String) {
        (self.client.clone(), self.address.clone())
    }
}

fn header(line: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = line.split_once(':')?;
    let mut value: HeaderValue = value.trim().parse().ok()?;
    value.set_sensitive(true);
    Some((name.trim().parse().ok()?, value))
}

fn namespace_of_context() -> Option<String> {
    let kubeconfig = Connection::default().read_kubeconfig().ok()??;
    let current = kubeconfig.current_context?;
    kubeconfig.contexts.into_iter().find(|context| context.name == current)?.context?.namespace
}
