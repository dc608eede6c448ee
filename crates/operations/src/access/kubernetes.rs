//! Kubernetes bearer tokens: whose they are, and what they allow. The cluster is asked with the token itself.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tiphys_api::names::GROUP;

use super::jwt::digest;
use super::memo::Memo;
use super::{Identity, Login, unauthenticated};
use crate::Error;
use crate::cluster::{self, Cluster, Doorway};

/// How long the cluster's word on a token, or on a right, is taken.
pub(super) const TRUST: Duration = Duration::from_secs(5);
const CORE_RESOURCES: [&str; 6] = ["pods", "configmaps", "secrets", "events", "namespaces", "serviceaccounts"];

/// A client with one token's rights.
#[derive(Clone)]
pub(super) struct Bearer {
    pub(super) token: Arc<str>,
    pub(super) cluster: Cluster,
    pub(super) identity: Arc<Identity>,
}

#[derive(Debug)]
pub(super) struct Question {
    pub(super) verb: String,
    /// A plural, with `/SUBRESOURCE` if there is one.
    pub(super) resource: String,
    pub(super) namespace: Option<String>,
    pub(super) name: Option<String>,
}

impl Question {
    fn attributes(&self) -> Value {
        let (resource, subresource) = self.resource.split_once('/').unwrap_or((&self.resource, ""));
        let group = if CORE_RESOURCES.contains(&resource) { "" } else { GROUP };
        json!({
            "verb": self.verb, "group": group, "resource": resource, "subresource": subresource,
            "namespace": self.namespace, "name": self.name,
        })
    }
}

pub(super) struct Bearers {
    doorway: Doorway,
    /// Both by digests, which are short whatever a caller sends.
    known: Memo<String, Bearer>,
    rights: Memo<String, bool>,
}

impl Bearers {
    pub(super) fn new(doorway: Doorway) -> Self {
        Self { doorway, known: Memo::new(TRUST), rights: Memo::new(TRUST) }
    }

    pub(super) async fn of(&self, token: &str) -> Result<Bearer, Error> {
        self.known.get(digest(token), self.identify(token)).await
    }

    pub(super) async fn allows(&self, bearer: &Bearer, question: &Question) -> Result<bool, Error> {
        let attributes = question.attributes();
        let key = digest(&format!("{attributes} {}", bearer.token));
        Ok(self.rights.get(key, bearer.cluster.allows(&attributes)).await?)
    }

    async fn identify(&self, token: &str) -> Result<Bearer, Error> {
        let refused = || unauthenticated("the token is not valid");
        let cluster = self.doorway.bearing(token).ok_or_else(refused)?;
        let user = match cluster.user_info().await {
            Err(cluster::Error::Unauthorized { .. } | cluster::Error::Forbidden(_)) => return Err(refused()),
            other => other?,
        };
        let name = user["username"].as_str().filter(|name| *name != "system:anonymous").ok_or_else(refused)?;
        let groups = serde_json::from_value(user["groups"].clone()).unwrap_or_default();
        let identity = Arc::new(Identity { groups, ..Identity::named(Login::Kubernetes, name) });
        Ok(Bearer { token: token.into(), cluster, identity })
    }
}

/// The namespace and the name of the service account that a user of Kubernetes is.
pub(super) fn service_account_of(user: &str) -> Option<(String, String)> {
    let (namespace, name) = user.strip_prefix("system:serviceaccount:")?.split_once(':')?;
    Some((namespace.to_owned(), name.to_owned()))
}
