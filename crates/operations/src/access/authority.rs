//! Turns a token into a caller.

use std::sync::Arc;
use std::time::Duration;

use tiphys_gitops::rbac::Subject;

use super::account::{self, ADMIN, LOGIN};
use super::bound::{Bound, Proof};
use super::credential::{self, Credential, Holder};
use super::delegates::Delegates;
use super::feeds::{Feed, Feeds};
use super::jwt::{Jwt, text};
use super::kubernetes::{Bearer, Bearers};
use super::ledger::Ledger;
use super::passwords::{self, Doorman};
use super::secrets::{ARGOCD_SECRET, STATE_SECRET};
use super::snapshot::Snapshot;
use super::sso::{self, Directory, Person};
use super::{Caller, Identity, Login, now, random_token, unauthenticated};
use crate::cluster::{Doorway, Kind};
use crate::{Code, ControlPlane, Error};

const INITIAL_SECRET: &str = "argocd-initial-admin-secret";
const INITIAL_PASSWORD_LENGTH: usize = 20;
const SET_UP_INTERVAL: Duration = Duration::from_secs(5);

/// Where a server's halves keep their settings, with its own client. It has at least one.
#[derive(Clone)]
pub struct Site {
    pub plane: Option<ControlPlane>,
    /// The namespace of the controller of workflows, and the name of its ConfigMap.
    pub workflows: Option<(ControlPlane, String)>,
    /// Whether a namespace's own service accounts may stand for users in that namespace.
    pub delegates_to_namespaces: bool,
}

impl Site {
    /// Where the server's own Secret is.
    pub fn home(&self) -> &ControlPlane {
        self.plane.as_ref().or(self.of_workflows()).expect("a server has a half")
    }

    pub fn of_workflows(&self) -> Option<&ControlPlane> {
        self.workflows.as_ref().map(|(namespace, _)| namespace)
    }
}

#[derive(Clone)]
pub struct Authority(pub(super) Arc<Parts>);

pub(super) struct Parts {
    pub(super) site: Site,
    pub(super) feeds: Arc<Feeds>,
    pub(super) bearers: Bearers,
    pub(super) delegates: Delegates,
    pub(super) doorman: Doorman,
    pub(super) directory: Directory,
}

impl Authority {
    pub async fn start(site: Site, doorway: Doorway) -> Result<Self, Error> {
        let (feeds, bearers) = (Feeds::start(&site).await?, Bearers::new(doorway));
        let (delegates, doorman, directory) = (Delegates::new(), Doorman::new(), Directory::new());
        let authority = Self(Arc::new(Parts { site, feeds, bearers, delegates, doorman, directory }));
        // Kubernetes tokens work without it, and the namespace may yet be made.
        if let Err(error) = authority.set_up().await {
            tracing::warn!(%error, "cannot store a signing key and the first password, so nobody can log in yet");
        }
        let keeper = authority.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(SET_UP_INTERVAL).await;
                keeper.set_up().await.unwrap_or_else(|error| tracing::debug!(%error, "logins are not set up"));
            }
        });
        Ok(authority)
    }

    /// Makes the signing key and the administrator's password, if they are missing. Of several replicas, one does.
    async fn set_up(&self) -> Result<(), Error> {
        let (snapshot, Parts { site, feeds, .. }) = (self.snapshot(), &*self.0);
        if snapshot.signing_key.is_empty() {
            let (feed, name) =
                if site.plane.is_some() { (Feed::Secret, ARGOCD_SECRET) } else { (Feed::State, STATE_SECRET) };
            feeds.learn(feed, site.home().edit_secret(name, |secret| Ok(secret.signing_key())).await?.1);
        }
        let lacks_password =
            snapshot.accounts.get(ADMIN).is_some_and(|admin| admin.is_enabled && admin.password_hash.is_none());
        let Some(plane) = site.plane.as_ref().filter(|_| lacks_password) else { return Ok(()) };
        // A password that begins with a dash would be taken for a flag.
        let password: String =
            random_token().chars().filter(char::is_ascii_alphanumeric).take(INITIAL_PASSWORD_LENGTH).collect();
        let hash = passwords::hash(password.clone()).await?;
        let (is_ours, secret) = plane
            .edit_secret(ARGOCD_SECRET, move |secret| {
                let is_missing = secret.text(&account::key(ADMIN, "password")).is_none();
                Ok(is_missing.then(|| account::store_password(secret, ADMIN, &hash)).is_some())
            })
            .await?;
        feeds.learn(Feed::Secret, secret);
        if is_ours {
            plane
                .edit_secret(INITIAL_SECRET, move |secret| {
                    secret.set("password", password.as_str());
                    Ok(())
                })
                .await?;
            tracing::info!("the password of admin is in the Secret {}/{INITIAL_SECRET}", plane.namespace());
        }
        Ok(())
    }

    /// With no token, or with one that has lapsed, a caller is the anonymous user if there is one.
    pub async fn authenticate(&self, token: Option<&str>) -> Result<Caller, Error> {
        let known = match token {
            Some(token) => self.holder_of(token).await,
            None => Err(Code::Unauthenticated.error("no session information")),
        };
        match known {
            Err(error) if error.code() == Code::Unauthenticated && self.snapshot().allows_anonymous => {
                let subject = Subject { has_default_role: true, ..Subject::default() };
                Ok(self.caller(Identity::named(Login::Anonymous, ""), subject, Proof::None))
            }
            known => known,
        }
    }

    pub async fn holder_of(&self, token: &str) -> Result<Caller, Error> {
        let snapshot = self.snapshot();
        let credential = match Jwt::parse(token) {
            Some(jwt) if [credential::ISSUER, sso::SESSION_ISSUER].contains(&text(&jwt.claims, "iss")) => {
                if !jwt.is_signed_with(&snapshot.signing_key) {
                    return Err(unauthenticated("the token's signature is not valid"));
                }
                Some(if jwt.claims["iss"] == credential::ISSUER {
                    Credential::of_argocd(jwt.claims)
                } else {
                    Person::of_session(jwt)
                })
            }
            Some(jwt) => self.0.directory.holder_of(jwt, &snapshot).await?,
            None => None,
        };
        let Some(credential) = credential else { return Ok(self.kubernetes_caller(self.0.bearers.of(token).await?)) };
        if credential.check(&snapshot, now()).is_err() {
            self.catch_up(&credential).await?;
        }
        let snapshot = self.snapshot();
        credential.check(&snapshot, now()).map_err(unauthenticated)?;
        let (identity, subject) = credential.identify(&snapshot);
        Ok(self.caller(identity, subject, Proof::Signed { credential, key: snapshot.signing_key.clone() }))
    }

    /// Another replica may have issued a token a moment ago, and our watch not yet have told of it.
    async fn catch_up(&self, credential: &Credential) -> Result<(), Error> {
        const MOMENT_SECONDS: i64 = 60;
        let is_new = now().saturating_sub(credential.issued()) < MOMENT_SECONDS;
        let Some(plane) = self.0.site.plane.as_ref().filter(|_| is_new) else { return Ok(()) };
        let (feed, kind, name) = match &credential.holder {
            Holder::Role { project, .. } => (Feed::Projects, Kind::AppProject, project.as_str()),
            _ => (Feed::Secret, Kind::Secret, ARGOCD_SECRET),
        };
        self.0.feeds.learn(feed, plane.whole(kind, name).await?);
        Ok(())
    }

    /// For a request that has shown its sender in some other way.
    pub async fn act_as(&self, namespace: &str, account: &str) -> Result<Caller, Error> {
        let token = self.0.delegates.token_of(self.0.site.home(), namespace, account).await?;
        Ok(self.kubernetes_caller(self.0.bearers.of(&token).await?))
    }

    /// Any pod has a token, so the default role is not theirs; and the prefix keeps a user named `admin` from being ours.
    fn kubernetes_caller(&self, bearer: Bearer) -> Caller {
        let (identity, known_as) = ((*bearer.identity).clone(), |name: &String| format!("kube:{name}"));
        let groups = identity.groups.iter().map(known_as).collect();
        let subject = Subject { name: Some(known_as(&identity.name)), groups, has_default_role: false };
        self.caller(identity, subject, Proof::Kubernetes(bearer))
    }

    fn caller(&self, identity: Identity, subject: Subject, proof: Proof) -> Caller {
        Caller::bound(identity, Bound { authority: self.clone(), subject, proof })
    }

    /// Ends the caller's session on every replica. A token that is no session stays valid.
    pub async fn log_out(&self, caller: &Caller) -> Result<(), Error> {
        let Some((subject, revocation)) = caller.binding().and_then(Bound::credential).and_then(Credential::revocation)
        else {
            return Ok(());
        };
        caller.note("log out");
        self.edit_ledger(move |ledger| ledger.revoke(&subject, revocation.clone())).await
    }

    pub(super) async fn edit_ledger(&self, change: impl Fn(&mut Ledger) + Send + 'static) -> Result<(), Error> {
        let edit = self.0.site.home().edit_secret(STATE_SECRET, move |secret| {
            Ledger::edit(secret, now(), &change);
            Ok(())
        });
        self.0.feeds.learn(Feed::State, edit.await?.1);
        Ok(())
    }

    /// Has the form of a session, and opens nothing.
    pub fn placeholder_token() -> String {
        super::jwt::sign(&serde_json::json!({"iss": credential::ISSUER, "sub": "nobody"}), random_token().as_bytes())
    }

    /// Whether some local account may log in.
    pub fn takes_passwords(&self) -> bool {
        self.0.site.plane.is_some() && self.snapshot().accounts.values().any(|account| account.require(LOGIN).is_ok())
    }

    /// `url` of `argocd-cm`, or nothing.
    pub fn url(&self) -> String {
        self.snapshot().url.clone()
    }

    pub(super) fn snapshot(&self) -> Arc<Snapshot> {
        self.0.feeds.current()
    }

    pub(super) fn signing_key(&self) -> Result<Vec<u8>, Error> {
        let key = Some(self.snapshot().signing_key.clone()).filter(|key| !key.is_empty());
        key.ok_or_else(|| Code::Unavailable.error("the server has no signing key yet; its log says why"))
    }
}
