//! What binds a caller of a server: the policy in one half, and a Kubernetes token in the other.

use std::time::Duration;

use tiphys_gitops::rbac::{Request, Subject};

use super::credential::{Credential, Holder};
use super::delegates::Seeker;
use super::kubernetes::{Bearer, TRUST};
use super::{Authority, Identity, now, unauthenticated};
use crate::{Code, Error};

/// A timer does not notice when the clock is set.
const LONGEST_SLEEP_SECONDS: i64 = 60;

pub(super) struct Bound {
    pub(super) authority: Authority,
    pub(super) subject: Subject,
    pub(super) proof: Proof,
}

pub(super) enum Proof {
    None,
    Kubernetes(Bearer),
    /// `key` is the server's at the time.
    Signed {
        credential: Credential,
        key: Vec<u8>,
    },
}

impl Bound {
    pub(super) fn allows(&self, request: Request<'_>) -> bool {
        self.authority.snapshot().policy.allows(&self.subject, request)
    }

    pub(super) fn is_control_plane(&self, namespace: &str) -> bool {
        self.authority.0.site.plane.as_ref().is_some_and(|plane| plane.namespace() == namespace)
    }

    pub(super) fn credential(&self) -> Option<&Credential> {
        if let Proof::Signed { credential, .. } = &self.proof { Some(credential) } else { None }
    }

    /// The caller's own token, or that of the service account that stands for them. Never the server's.
    pub(super) async fn bearer(&self, identity: &Identity, namespace: Option<&str>) -> Result<Bearer, Error> {
        let parts = &self.authority.0;
        let seeker = match (&self.proof, self.credential().map(|credential| &credential.holder)) {
            (Proof::Kubernetes(bearer), _) => return Ok(bearer.clone()),
            (_, None) => return Err(Code::Unauthenticated.error("no session information")),
            (_, Some(Holder::Session { account } | Holder::ApiKey { account })) => Some(Seeker::Account(account)),
            (_, Some(Holder::Person(person))) => person.variables(&self.authority.snapshot()).map(Seeker::Person),
            (_, Some(Holder::Role { .. })) => None,
        };
        let token = match &seeker {
            Some(seeker) => parts.delegates.token_for(&parts.site, seeker, namespace).await?,
            None => None,
        };
        let Some(token) = token else {
            let (name, means) = (&identity.name, seeker.map(|seeker| seeker.means()).unwrap_or_default());
            let message =
                format!("permission denied: no service account stands for {name} in the Workflows API{means}");
            return Err(Code::PermissionDenied.error(message));
        };
        parts.bearers.of(&token).await.map_err(|error| match error.code() {
            // To log in again would not help.
            Code::Unauthenticated => {
                Code::PermissionDenied.error("the cluster refuses the token of your service account")
            }
            _ => error,
        })
    }

    pub(super) async fn ended(&self) -> Error {
        let mut snapshots = self.authority.0.feeds.subscribe();
        loop {
            let snapshot = snapshots.borrow_and_update().clone();
            let (verdict, expires) = match &self.proof {
                Proof::None if snapshot.allows_anonymous => (Ok(()), None),
                Proof::None => (Err("anonymous access has ended".to_owned()), None),
                Proof::Signed { key, .. } if *key != snapshot.signing_key => {
                    (Err("the signing key has changed".into()), None)
                }
                Proof::Signed { credential, .. } => (credential.check(&snapshot, now()), credential.expires()),
                Proof::Kubernetes(bearer) => return self.refused(bearer).await,
            };
            if let Err(why) = verdict {
                return unauthenticated(why);
            }
            drop(snapshot);
            let left =
                expires.map_or(i64::MAX, |expires| expires.saturating_sub(now())).clamp(1, LONGEST_SLEEP_SECONDS);
            _ = tokio::time::timeout(Duration::from_secs(left.unsigned_abs()), snapshots.changed()).await;
        }
    }

    /// A cluster that is out of reach has not revoked anything.
    async fn refused(&self, bearer: &Bearer) -> Error {
        loop {
            tokio::time::sleep(TRUST).await;
            match self.authority.0.bearers.of(&bearer.token).await {
                Err(error) if error.code() == Code::Unauthenticated => return error,
                _ => {}
            }
        }
    }
}
