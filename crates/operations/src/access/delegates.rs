//! The service accounts that stand for users who have no Kubernetes token.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tiphys_template::{Evaluator, Variables};

use super::Site;
use super::jwt::text;
use super::kubernetes::TRUST;
use super::memo::Memo;
use crate::cluster::{self, Kind};
use crate::{Code, ControlPlane, Error, names};

/// Lists the local accounts that a service account stands for.
pub(crate) const ACCOUNTS: &str = "tiphys.dev/accounts";
const RULE: &str = "workflows.argoproj.io/rbac-rule";
const PRECEDENCE: &str = "workflows.argoproj.io/rbac-rule-precedence";
const TOKEN_SECRET: &str = "workflows.argoproj.io/service-account-token.name";
const TOKEN_SECONDS: u64 = 3_600;
const TOKEN_REUSE: Duration = Duration::from_secs(60);

pub(super) enum Seeker<'a> {
    Account(&'a str),
    /// The claims that a rule reads.
    Person(Value),
}

impl Seeker<'_> {
    /// The end of a sentence that says that none stands for them.
    pub(super) fn means(&self) -> String {
        match self {
            Self::Account(_) => format!(": none names it in the annotation {ACCOUNTS}"),
            Self::Person(_) => format!(": no {RULE} matches"),
        }
    }

    /// A rule that fails does not match, so that one bad rule does not lock everyone out.
    fn is_met_by(&self, account: &Value) -> bool {
        let annotation = |key| account["metadata"]["annotations"][key].as_str();
        match self {
            Self::Account(name) => {
                annotation(ACCOUNTS).is_some_and(|list| list.split(',').any(|one| one.trim() == *name))
            }
            Self::Person(claims) => annotation(RULE).is_some_and(|rule| {
                let mut variables = Variables::new();
                claims.as_object().into_iter().flatten().for_each(|(name, value)| variables.set(name, value));
                Evaluator::new().evaluate_bool(rule, &variables).unwrap_or_else(|error| {
                    tracing::warn!(%error, account = text(&account["metadata"], "name"), "an {RULE} has failed");
                    false
                })
            }),
        }
    }
}

pub(super) struct Delegates {
    /// By namespace, those of higher precedence first.
    accounts: Memo<String, Arc<Vec<Value>>>,
    /// By the account's UID.
    tokens: Memo<String, String>,
}

impl Delegates {
    pub(super) fn new() -> Self {
        Self { accounts: Memo::new(TRUST), tokens: Memo::new(TOKEN_REUSE) }
    }

    /// An account of the namespace that is asked about wins only with a higher precedence than that of the server's own.
    pub(super) async fn token_for(
        &self,
        site: &Site,
        seeker: &Seeker<'_>,
        namespace: Option<&str>,
    ) -> Result<Option<String>, Error> {
        let Some(home) = site.of_workflows() else { return Ok(None) };
        let mut chosen = self.first_match(home, home.namespace(), seeker).await?;
        let is_delegated =
            |name: &&str| site.delegates_to_namespaces && *name != home.namespace() && names::is_namespace(name);
        if let Some(namespace) = namespace.filter(is_delegated) {
            let own = self.first_match(home, namespace, seeker).await?;
            if own.as_ref().map(precedence) > chosen.as_ref().map(precedence) {
                chosen = own;
            }
        }
        let Some(account) = chosen else { return Ok(None) };
        self.token(home, &account).await.map(Some)
    }

    pub(super) async fn token_of(&self, home: &ControlPlane, namespace: &str, name: &str) -> Result<String, Error> {
        let account = ControlPlane::new(home.cluster().clone(), namespace).whole(Kind::ServiceAccount, name).await?;
        if account.is_null() {
            return Err(Code::NotFound.error(format!("there is no service account {namespace}/{name}")));
        }
        self.token(home, &account).await
    }

    async fn first_match(
        &self,
        home: &ControlPlane,
        namespace: &str,
        seeker: &Seeker<'_>,
    ) -> Result<Option<Value>, Error> {
        let list = async {
            let mut accounts =
                match home.cluster().list_path(&format!("/api/v1/namespaces/{namespace}/serviceaccounts")).await {
                    // A namespace takes part by giving the server this right.
                    Err(cluster::Error::Forbidden(_)) if namespace != home.namespace() => Vec::new(),
                    listed => listed?,
                };
            accounts.sort_by_key(|account| Reverse(precedence(account)));
            Ok::<_, Error>(Arc::new(accounts))
        };
        Ok(self
            .accounts
            .get(namespace.to_owned(), list)
            .await?
            .iter()
            .find(|account| seeker.is_met_by(account))
            .cloned())
    }

    /// From the Secret that Argo would read, or else a new one that expires.
    async fn token(&self, home: &ControlPlane, account: &Value) -> Result<String, Error> {
        let [namespace, name, uid] = ["namespace", "name", "uid"].map(|field| text(&account["metadata"], field));
        let fetch = async {
            let usual = format!("{name}.service-account-token");
            let named =
                account["secrets"][0]["name"].as_str().or(account["metadata"]["annotations"][TOKEN_SECRET].as_str());
            let place = ControlPlane::new(home.cluster().clone(), namespace);
            if let Some(token) = place.secret_data(named.unwrap_or(&usual)).await.unwrap_or_default().text("token") {
                return Ok(token.to_owned());
            }
            home.cluster().in_namespace(namespace).request_token(name, TOKEN_SECONDS).await.map_err(|error| {
                let cause = error.headline();
                Code::FailedPrecondition.error(format!("the server can get no token for {namespace}/{name}: {cause}"))
            })
        };
        self.tokens.get(uid.to_owned(), fetch).await
    }
}

fn precedence(account: &Value) -> i64 {
    text(&account["metadata"]["annotations"], PRECEDENCE).parse().unwrap_or_default()
}
