//! The cluster as the bearer of a token sees it.

use http::HeaderValue;
use http::header::AUTHORIZATION;
use kube::api::PostParams;
use kube::client::Body;
use kube::config::AuthInfo;
use kube::{Client, Config};
use serde_json::{Value, json};

use super::{Cluster, Error, Kind};

/// Connections to the cluster that carry no credentials of their own, so that a token is all that a request has.
#[derive(Clone)]
pub struct Doorway(Cluster);

impl Doorway {
    pub(super) fn new(cluster: &Cluster, mut config: Config) -> Result<Self, Error> {
        config.auth_info = AuthInfo::default();
        let client = Client::try_from(config).map_err(|error| Error::Credentials(error.to_string()))?;
        Ok(Self(Cluster { client, ..cluster.clone() }))
    }

    /// `None` for what cannot be a token.
    pub(crate) fn bearing(&self, token: &str) -> Option<Cluster> {
        let mut header = HeaderValue::try_from(format!("Bearer {token}")).ok().filter(|_| !token.trim().is_empty())?;
        header.set_sensitive(true);
        let shared = self.0.client.clone();
        let service = tower::service_fn(move |mut request: http::Request<Body>| {
            request.headers_mut().insert(AUTHORIZATION, header.clone());
            let shared = shared.clone();
            async move { shared.send(request).await }
        });
        Some(Cluster { client: Client::new(service, self.0.namespace.clone()), ..self.0.clone() })
    }
}

impl Cluster {
    #[must_use]
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..self.clone() }
    }

    /// The `userInfo` of whom the cluster takes this client for.
    pub(crate) async fn user_info(&self) -> Result<Value, Error> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        Ok(self.collection(Kind::SelfSubjectReview, None)?.create(&review, false).await?["status"]["userInfo"].take())
    }

    /// A token of one of the namespace's service accounts.
    pub(crate) async fn request_token(&self, account: &str, seconds: u64) -> Result<String, Error> {
        let accounts = self.collection(Kind::ServiceAccount, Some(&self.namespace))?;
        let asked = json!({"spec": {"expirationSeconds": seconds}}).to_string().into_bytes();
        let request = accounts.request.create_subresource("token", account, &PostParams::default(), asked);
        let answer = async { self.client.request::<Value>(request.map_err(kube::Error::BuildRequest)?).await };
        Ok(accounts.in_time(answer).await?["status"]["token"].as_str().unwrap_or_default().to_owned())
    }

    /// Whether this client may do what the `resourceAttributes` of an access review describe.
    pub(crate) async fn allows(&self, attributes: &Value) -> Result<bool, Error> {
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": attributes},
        });
        Ok(self.collection(Kind::SelfSubjectAccessReview, None)?.create(&review, false).await?["status"]["allowed"]
            == true)
    }

    /// Whether the cluster has a CRD of Argo's, by its plural. Any user may ask that.
    pub async fn serves(&self, plural: &str) -> Result<bool, Error> {
        match self.client.list_api_group_resources(tiphys_api::names::API_VERSION).await {
            Ok(list) => Ok(list.resources.iter().any(|resource| resource.name == plural)),
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(false),
            Err(error) => Err(Error::of_request(error, &self.address, "CRDs")),
        }
    }
}
