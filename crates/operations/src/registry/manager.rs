//! The service account that the controller uses in another cluster, under the names that Argo CD gives it.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use kube::Client;
use serde_json::{Value, json};
use tiphys_api::cd::{AwsAuthConfig, ExecProviderConfig};

use super::Error;
use crate::install::{Change, Object, Progress};

const ACCOUNT: &str = "argocd-manager";
const ROLE: &str = "argocd-manager-role";
const BINDING: &str = "argocd-manager-role-binding";
const RBAC: &str = "rbac.authorization.k8s.io";
const TOKEN_POLL: Duration = Duration::from_millis(100);
const TOKEN_POLLS: usize = 300;

/// How the controller is to log in to a cluster.
#[derive(Clone, Debug)]
pub enum Login {
    /// As a service account that is made in `namespace`, with every right wherever the cluster is managed.
    Manager {
        namespace: String,
    },
    Account {
        namespace: String,
        name: String,
    },
    Aws(AwsAuthConfig),
    Program(ExecProviderConfig),
}

/// The Secret in which Kubernetes keeps a service account's lasting token.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct TokenSecret {
    pub(super) namespace: String,
    account: String,
    name: String,
}

impl TokenSecret {
    pub(super) fn of_account(namespace: &str, account: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            account: account.to_owned(),
            name: format!("{account}-long-lived-token"),
        }
    }

    /// `None` for a token that is kept in no such Secret.
    pub(super) fn of_token(token: &str) -> Option<Self> {
        let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
        let claims: Value = serde_json::from_slice(&claims).ok()?;
        let claim = |name| {
            let text = claims[format!("kubernetes.io/serviceaccount/{name}")].as_str();
            text.filter(|text| crate::names::is_object_name(text)).map(str::to_owned)
        };
        Some(Self {
            namespace: claim("namespace")?,
            account: claim("service-account.name")?,
            name: claim("secret.name")?,
        })
    }

    pub(super) fn is_managers(&self) -> bool {
        self.account == ACCOUNT
    }

    pub(super) fn serves(&self, login: &Login) -> bool {
        match login {
            Login::Manager { namespace } => self.is_managers() && self.namespace == *namespace,
            Login::Account { namespace, name } => self.account == *name && self.namespace == *namespace,
            Login::Aws(_) | Login::Program(_) => false,
        }
    }

    pub(super) fn successor(&self) -> Self {
        let suffix: String = std::iter::repeat_with(fastrand::lowercase).take(5).collect();
        Self { name: format!("{}-token-{suffix}", self.account), ..self.clone() }
    }

    /// Makes the Secret unless it is there, and waits for its token.
    pub(super) async fn issue(&self, client: &Client) -> Result<String, crate::Error> {
        let (account, manifest) = (account(&self.namespace, &self.account), self.manifest());
        if Object::new(client, &account).live().await?.is_none() {
            return Err(Error::Unfit(format!("there is no service account {}/{}", self.namespace, self.account)).into());
        }
        let secret = Object::new(client, &manifest);
        secret.apply().await?;
        for _ in 0..TOKEN_POLLS {
            let encoded = secret.live().await?.map(|live| live.data["data"]["token"].clone()).unwrap_or_default();
            if let Some(token) = encoded.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok()) {
                return Ok(String::from_utf8_lossy(&token).into_owned());
            }
            tokio::time::sleep(TOKEN_POLL).await;
        }
        Err(Error::NoToken(format!("{}/{}", self.namespace, self.name)).into())
    }

    pub(super) async fn revoke(&self, client: &Client) -> Result<(), crate::Error> {
        Ok(Object::new(client, &self.manifest()).delete().await.map(drop)?)
    }

    fn manifest(&self) -> Value {
        let annotations = json!({"kubernetes.io/service-account.name": self.account});
        json!({
            "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token",
            "metadata": {"name": self.name, "namespace": self.namespace, "annotations": annotations},
        })
    }
}

/// Gives the manager every right in `managed`, or everywhere if that is empty.
pub(super) async fn install(
    client: &Client,
    namespace: &str,
    managed: &[String],
    report: &mut dyn FnMut(Progress),
) -> Result<TokenSecret, crate::Error> {
    for manifest in &manifests(namespace, managed) {
        let object = Object::new(client, manifest);
        report(object.changed(object.apply().await?));
    }
    Ok(TokenSecret::of_account(namespace, ACCOUNT))
}

/// Kubernetes deletes the account's tokens with it.
pub(super) async fn uninstall(
    client: &Client,
    namespace: &str,
    managed: &[String],
    report: &mut dyn FnMut(Progress),
) -> Result<(), crate::Error> {
    for manifest in manifests(namespace, managed).iter().rev() {
        let object = Object::new(client, manifest);
        if object.delete().await? {
            report(object.changed(Change::Deleted));
        }
    }
    Ok(())
}

fn account(namespace: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": namespace}})
}

fn manifests(namespace: &str, managed: &[String]) -> Vec<Value> {
    let grant = |kind: &str, place: Option<&String>| {
        let object = |kind: &str, name: &str| {
            let metadata = super::without_empty(json!({"name": name, "namespace": place}));
            json!({"apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": metadata})
        };
        let (mut role, mut binding) = (object(kind, ROLE), object(&format!("{kind}Binding"), BINDING));
        let resources = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]});
        let paths = place.is_none().then(|| json!({"nonResourceURLs": ["*"], "verbs": ["*"]}));
        role["rules"] = [resources].into_iter().chain(paths).collect();
        binding["roleRef"] = json!({"apiGroup": RBAC, "kind": kind, "name": ROLE});
        binding["subjects"] = json!([{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": namespace}]);
        [role, binding]
    };
    let everywhere = managed.is_empty().then(|| grant("ClusterRole", None));
    let grants = managed.iter().map(|place| grant("Role", Some(place))).chain(everywhere);
    [account(namespace, ACCOUNT)].into_iter().chain(grants.flatten()).collect()
}
