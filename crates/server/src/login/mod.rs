//! Logging in and out.

mod browser;

use tiphys_operations::access::Authority;
use tiphys_operations::access::sso::PublicProvider;
use tiphys_operations::cluster::Cluster;
use tiphys_operations::{Caller, Code};

pub(crate) use self::browser::routes;
use crate::cookies::Jar;
use crate::{Authentication, ClientAddress, Cookies, Error, Failure, Options, Shared, Transport, audit};

pub(crate) enum Guard {
    None(Option<Box<Cluster>>),
    Token(String),
    Cluster(Authority),
}

impl Guard {
    pub(crate) async fn start(options: &Options) -> Result<Self, Error> {
        Ok(match &options.authentication {
            Authentication::None(cluster) => Self::None(cluster.clone().map(Box::new)),
            Authentication::Token(token) => Self::Token(token.clone()),
            Authentication::Cluster(doorway) => Self::Cluster(Authority::start(options.site(), doorway.clone()).await?),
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
    pub oidc: Option<PublicProvider>,
    pub user_logins_disabled: bool,
}

impl Shared {
    /// The caller whose token this is.
    pub async fn authenticate(&self, token: Option<&str>) -> Result<Caller, Failure> {
        match self.guard() {
            Guard::None(cluster) => Ok(Caller::unbound(cluster.as_deref().cloned())),
            Guard::Token(wanted) if token.is_some_and(|token| is_same(token, wanted)) => Ok(Caller::unbound(None)),
            Guard::Token(_) => Err(Failure::new(Code::Unauthenticated, "give the token that the server has printed")),
            Guard::Cluster(authority) => Ok(authority.authenticate(token).await?),
        }
    }

    /// A caller with the rights of a service account, for a request that has shown its sender in another way.
    pub async fn act_as(&self, namespace: &str, account: &str) -> Result<Caller, Failure> {
        Ok(self.authority()?.act_as(namespace, account).await?)
    }

    pub fn logins(&self) -> Logins {
        let authority = self.authority().ok();
        Logins {
            password: authority.is_some_and(Authority::takes_passwords),
            token: !matches!(self.guard(), Guard::None(_)),
            sso: authority.and_then(Authority::provider_name),
        }
    }

    pub fn public_settings(&self) -> PublicSettings {
        let Ok(authority) = self.authority() else { return PublicSettings::default() };
        let user_logins_disabled = !authority.takes_passwords();
        PublicSettings { url: authority.url(), oidc: authority.public_provider(), user_logins_disabled }
    }

    pub async fn log_in(&self, client: ClientAddress, credentials: Credentials) -> Result<Cookies, Failure> {
        let token = match credentials {
            Credentials::Password { username, password } => self.new_session(client, &username, &password).await?,
            Credentials::Token(pasted) => {
                let token = pasted.trim().trim_start_matches("Bearer ");
                let holder = match self.authority() {
                    Ok(authority) => authority.holder_of(token).await.map_err(Failure::from),
                    Err(_) => self.authenticate(Some(token)).await,
                };
                audit::login(client, "token", holder.as_ref());
                holder?;
                token.to_owned()
            }
        };
        self.jar().keep_token(&token)
    }

    pub(crate) async fn new_session(
        &self,
        client: ClientAddress,
        name: &str,
        password: &str,
    ) -> Result<String, Failure> {
        if matches!(self.guard(), Guard::None(_)) {
            // `argocd login` wants something to keep.
            return Ok(Authority::placeholder_token());
        }
        let (authority, name, password) = (self.authority()?.clone(), name.to_owned(), password.to_owned());
        // As a task of its own, so that a guess is counted even if its sender hangs up.
        let attempt = tokio::spawn(async move { authority.log_in(client.0, &name, &password).await });
        Ok(attempt.await.map_err(|_| Failure::new(Code::Internal, "the login has failed"))??)
    }

    pub async fn log_out(&self, caller: &Caller) -> Result<Cookies, Failure> {
        if let Ok(authority) = self.authority() {
            authority.log_out(caller).await?;
        }
        self.jar().drop_token()
    }

    /// Whether it trusts whoever is on this machine, and so must answer no one else.
    pub(crate) fn is_for_this_machine(&self) -> bool {
        !matches!(self.guard(), Guard::Cluster(_))
    }

    fn authority(&self) -> Result<&Authority, Failure> {
        let Guard::Cluster(authority) = self.guard() else {
            return Err(Failure::new(Code::Unimplemented, "this server has no accounts and no single sign-on"));
        };
        Ok(authority)
    }

    /// Behind a proxy that ends TLS, only the configured URL shows that browsers use it.
    pub(crate) fn jar(&self) -> Jar<'_> {
        let is_behind_tls = self.authority().is_ok_and(|authority| authority.url().starts_with("https:"));
        Jar { prefix: self.prefix(), is_secure: self.transport() == Transport::Tls || is_behind_tls }
    }
}

/// Compares digests, so that the time that it takes tells nothing of the secret.
fn is_same(given: &str, secret: &str) -> bool {
    let digest = |text: &str| ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    digest(given).as_ref() == digest(secret).as_ref()
}
