//! Logging in and out.

use serde_json::Value;
use tiphys_operations::access::Authority;
use tiphys_operations::cluster::Cluster;
use tiphys_operations::{Caller, Code};

use crate::cookies::Jar;
use crate::{Authentication, ClientAddress, Cookies, Error, Failure, Options, Shared, Transport, WorkflowsHalf};

pub(crate) enum Guard {
    None(Option<Cluster>),
    Token(String),
    Cluster(Authority),
}

impl Guard {
    pub(crate) async fn start(options: &Options) -> Result<Self, Error> {
        Ok(match &options.authentication {
            Authentication::None(cluster) => Self::None(cluster.clone()),
            Authentication::Token(token) => Self::Token(token.clone()),
            Authentication::Cluster(doorway) => Self::Cluster(Authority::new(doorway.clone(), options.plane.clone())),
        })
    }
}

pub enum Credentials {
    Password { username: String, password: String },
    Token(String),
}

/// The ways to log in that a server offers. It has none if it asks for none.
#[derive(Clone, Debug, Default)]
pub struct Logins {
    pub password: bool,
    pub token: bool,
    /// The name of the provider.
    pub sso: Option<String>,
}

/// What a client may know before it has logged in.
#[derive(Clone, Debug, Default)]
pub struct PublicSettings {
    pub url: String,
    pub oidc: Option<PublicOidc>,
    pub user_logins_disabled: bool,
}

#[derive(Clone, Debug, Default)]
pub struct PublicOidc {
    pub name: String,
    pub issuer: String,
    pub client_id: String,
    pub cli_client_id: String,
    pub scopes: Vec<String>,
    pub id_token_claims: Value,
    pub enable_pkce: bool,
}

impl Shared {
    /// The caller whose token this is.
    pub async fn authenticate(&self, token: Option<&str>) -> Result<Caller, Failure> {
        match self.guard() {
            Guard::None(cluster) => Ok(Caller::unbound(cluster.clone())),
            Guard::Token(wanted) if token.is_some_and(|token| is_same(token, wanted)) => Ok(Caller::unbound(None)),
            Guard::Token(_) => Err(Failure::new(Code::Unauthenticated, "give the token that the server has printed")),
            Guard::Cluster(authority) => Ok(authority.authenticate(token).await?),
        }
    }

    /// A caller with the rights of a service account, for a request that has shown its sender in another way.
    pub async fn act_as(&self, namespace: &str, account: &str) -> Result<Caller, Failure> {
        Err(Failure::new(Code::Unimplemented, format!("acting as {namespace}/{account} is not built yet")))
    }

    pub fn logins(&self) -> Logins {
        Logins { token: !matches!(self.guard(), Guard::None(_)), ..Logins::default() }
    }

    pub fn public_settings(&self) -> PublicSettings {
        PublicSettings::default()
    }

    pub async fn log_in(&self, _: ClientAddress, credentials: Credentials) -> Result<Cookies, Failure> {
        let Credentials::Token(token) = credentials else {
            return Err(Failure::new(Code::Unimplemented, "passwords are not built yet"));
        };
        self.authenticate(Some(&token)).await?;
        self.jar().keep_token(&token)
    }

    pub async fn log_out(&self, _: &Caller) -> Result<Cookies, Failure> {
        self.jar().drop_token()
    }

    /// Whether it trusts whoever is on this machine, and so must answer no one else.
    pub(crate) fn is_for_this_machine(&self) -> bool {
        matches!(self.guard(), Guard::None(_)) || matches!(self.workflows(), Ok(WorkflowsHalf::Local))
    }

    fn jar(&self) -> Jar<'_> {
        Jar { prefix: self.prefix(), is_secure: self.transport() == Transport::Tls }
    }
}

/// Compares digests, so that the time that it takes tells nothing of the secret.
fn is_same(given: &str, secret: &str) -> bool {
    let digest = |text: &str| ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    digest(given).as_ref() == digest(secret).as_ref()
}
