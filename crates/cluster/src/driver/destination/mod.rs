//! A cluster that apps are deployed to.

mod connection;
mod direct;
mod discovery;
pub(super) mod eks;
mod exec;
mod survey;

use std::sync::Arc;

use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE};
use serde_json::Value;
use tiphys_api::cd::names::FIELD_MANAGER;
use tiphys_gitops::apply::Verb;
use tiphys_gitops::destination::Cluster;
use tiphys_gitops::discovery::ApiResource;
use tiphys_gitops::effect::{Address, Answer, Effect, Refusal, delete_options};
use tiphys_gitops::resource::{Resource, ResourceKey};
use tokio::sync::Semaphore;

use self::connection::Connection;
use super::api::{JSON, TIMEOUT, api_path, translate};
use crate::seam::{ApiError, Failure};

/// For each cluster, so that one that hangs holds up no other.
const MAX_EFFECTS_AT_ONCE: usize = 48;

#[derive(Clone)]
pub struct Destination(Arc<Shared>);

struct Shared {
    connection: Connection,
    effects: Semaphore,
}

struct Call {
    method: Method,
    path: String,
    accept: &'static str,
    /// With its content type.
    body: Option<(&'static str, String)>,
}

impl Destination {
    /// The cluster of a kubeconfig.
    pub fn of(client: kube::Client) -> Self {
        Self::over(Connection::Given(client))
    }

    /// The cluster of a Secret. `home` is `https://kubernetes.default.svc`. Bad credentials fail the first request.
    pub fn connect(cluster: &Cluster, home: &kube::Client) -> Self {
        Self::over(Connection::to(cluster, home))
    }

    fn over(connection: Connection) -> Self {
        Self(Arc::new(Shared { connection, effects: Semaphore::new(MAX_EFFECTS_AT_ONCE) }))
    }

    /// With credentials that are valid now.
    pub async fn client(&self) -> Result<kube::Client, String> {
        self.0.connection.client().await
    }

    pub async fn get(&self, kind: &ApiResource, namespace: &str, name: &str) -> Result<Option<Resource>, ApiError> {
        let address = Address::new(kind, &ResourceKey::new(&kind.group, &kind.kind, namespace, name))?;
        match self.perform(&Effect::Get(address)).await {
            Ok(object) => Resource::new(&object).map(Some).map_err(invalid),
            Err(refusal) if refusal.code == 404 => Ok(None),
            Err(refusal) => Err(refusal.into()),
        }
    }

    pub async fn perform(&self, effect: &Effect) -> Answer {
        let _turn = self.0.effects.acquire().await;
        tracing::trace!("{effect}");
        self.json(Call::of(effect)).await
    }

    /// Merges `patch` into the `status` subresource. A kind that has none answers 404.
    pub async fn patch_status(&self, address: &Address, patch: &Value) -> Answer {
        let path = format!("{}/status?fieldManager={FIELD_MANAGER}", address.path());
        let body = Some((Verb::MergePatch.content_type(), patch.to_string()));
        self.json(Call { method: Method::PATCH, path, accept: JSON, body }).await
    }

    async fn json(&self, call: Call) -> Answer {
        let text = self.text(call).await?;
        serde_json::from_str(&text).map_err(|error| unanswered(format!("cannot read the API server's reply: {error}")))
    }

    async fn text(&self, call: Call) -> Result<String, Refusal> {
        self.send(call, |client, request| async move { client.request_text(request).await }).await
    }

    async fn send<T, F: Future<Output = kube::Result<T>>>(
        &self,
        call: Call,
        exchange: impl FnOnce(kube::Client, http::Request<Vec<u8>>) -> F,
    ) -> Result<T, Refusal> {
        let client = self.client().await.map_err(unanswered)?;
        let request = call.into_request().map_err(|error| Refusal { code: 400, ..unanswered(error.to_string()) })?;
        let outcome = tokio::time::timeout(TIMEOUT, exchange(client, request)).await;
        let refusal = match outcome {
            Ok(Ok(reply)) => return Ok(reply),
            Ok(Err(kube::Error::Api(status))) => {
                Refusal { code: status.code, reason: status.reason, message: status.message }
            }
            Ok(Err(error)) => unanswered(translate(&error).message),
            Err(_) => unanswered(format!("no reply within {} s", TIMEOUT.as_secs())),
        };
        if refusal.code == 401 {
            self.0.connection.distrust().await;
        }
        Err(refusal)
    }
}

impl Call {
    fn get(path: String, accept: &'static str) -> Self {
        Self { method: Method::GET, path, accept, body: None }
    }

    fn of(effect: &Effect) -> Self {
        let (method, path, body) = match effect {
            Effect::Get(address) => return Self::get(address.path(), JSON),
            Effect::Discover { api_version } => return Self::get(api_path(api_version), JSON),
            Effect::Write { address, verb, body, dry_run, strict } => {
                let (method, path) = match verb {
                    Verb::Create => (Method::POST, address.collection_path()),
                    Verb::Replace => (Method::PUT, address.path()),
                    Verb::MergePatch | Verb::StrategicPatch | Verb::Apply => (Method::PATCH, address.path()),
                };
                let validation = if *strict { "Strict" } else { "Ignore" };
                let dry_run = if *dry_run { "&dryRun=All" } else { "" };
                let force = if *verb == Verb::Apply { "&force=true" } else { "" };
                let path = format!("{path}?fieldManager={FIELD_MANAGER}&fieldValidation={validation}{dry_run}{force}");
                (method, path, (verb.content_type(), body.to_string()))
            }
            Effect::Delete { address, proof, version, propagation } => {
                let options = delete_options(proof, version.as_deref(), *propagation);
                (Method::DELETE, address.path(), (JSON, options.to_string()))
            }
        };
        Self { method, path, accept: JSON, body: Some(body) }
    }

    fn into_request(self) -> http::Result<http::Request<Vec<u8>>> {
        let request = http::Request::builder().method(self.method).uri(self.path).header(ACCEPT, self.accept);
        match self.body {
            Some((content_type, body)) => request.header(CONTENT_TYPE, content_type).body(body.into_bytes()),
            None => request.body(Vec::new()),
        }
    }
}

fn unanswered(message: String) -> Refusal {
    Refusal { code: 0, reason: String::new(), message }
}

fn invalid(error: impl ToString) -> ApiError {
    ApiError::new(Failure::Invalid, error.to_string())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
