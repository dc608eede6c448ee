//! Requests as HTTP calls.

use std::error::Error as _;
use std::fmt::Write as _;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE};
use kube::api::AttachParams;
use kube::config::{KubeConfigOptions, Kubeconfig};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tiphys_api::k8s::Pod;
use tiphys_gitops::render::{SourceError, SourceErrorKind};
use tiphys_gitops::sets::generation::ObjectQuery;
use tokio::runtime::Handle;

use super::Telemetry;
use super::registry::{self, Credentials, Registry};
use super::tally::Tally;
use crate::seam::{Address, ApiError, Failure, ImageQuery, Kind, Object, Reply, Request, Selection};

/// A little over the API server's own limit of a minute, so that a write has seldom landed after we gave it up.
pub(super) const TIMEOUT: Duration = Duration::from_secs(65);
const EXEC_TIMEOUT: Duration = Duration::from_secs(20);
pub(super) const JSON: &str = "application/json";
pub(super) const ONLY_METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
const WRITE_OPTIONS: &str = "?fieldManager=tiphys";

#[derive(Debug, thiserror::Error)]
#[error("cannot connect to a cluster: {0}")]
pub struct ConnectError(String);

/// The runtime that the first [`Api`] was made on, and the client whose connections it carries.
struct Common {
    runtime: Handle,
    client: kube::Client,
    config: kube::Config,
}

#[derive(Clone)]
pub struct Api {
    pub(super) client: kube::Client,
    common: Arc<Common>,
    registry: Arc<Registry>,
    pub telemetry: Telemetry,
    counts_requests: bool,
}

impl Api {
    /// With neither argument, it takes the usual kubeconfig, or else the pod's service account.
    pub async fn connect(kubeconfig: Option<&Path>, context: Option<String>) -> Result<Self, ConnectError> {
        let failed = |error: &dyn std::error::Error| ConnectError(error.to_string());
        registry::install_crypto();
        let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
        let mut config = match kubeconfig {
            Some(path) => {
                let file = Kubeconfig::read_from(path).map_err(|error| failed(&error))?;
                kube::Config::from_custom_kubeconfig(file, &options).await.map_err(|error| failed(&error))?
            }
            None if options.context.is_some() => {
                kube::Config::from_kubeconfig(&options).await.map_err(|error| failed(&error))?
            }
            None => kube::Config::infer().await.map_err(|error| failed(&error))?,
        };
        // Whether a request is still wanted after a failure is for the controller to say.
        config.default_retry = false;
        let client = kube::Client::try_from(config.clone()).map_err(|error| failed(&error))?;
        let common = Arc::new(Common { runtime: Handle::current(), client: client.clone(), config });
        Ok(Self { client, common, registry: Arc::default(), telemetry: Telemetry::default(), counts_requests: false })
    }

    /// One with connections of its own, on the caller's runtime. A request then wakes no other thread.
    pub fn local(&self) -> Result<Self, ConnectError> {
        let client = kube::Client::try_from(self.common.config.clone());
        Ok(Self { client: client.map_err(|error| ConnectError(error.to_string()))?, ..self.clone() })
    }

    /// For work that must neither wait for a decision nor hold one up.
    pub fn background(&self) -> &Handle {
        &self.common.runtime
    }

    /// One to use on [`Self::background`].
    pub(super) fn for_background(&self) -> Self {
        Self { client: self.common.client.clone(), ..self.clone() }
    }

    /// One whose requests count as the Workflow controller's.
    #[must_use]
    pub fn counted(&self) -> Self {
        Self { counts_requests: true, ..self.clone() }
    }

    pub async fn execute(&self, request: Request) -> Reply {
        tracing::trace!("{request}");
        match request {
            Request::Get(address) => self.get(&address).await,
            Request::List(selection) => self.call(Method::GET, list_path(&selection), None).await,
            Request::Glance(selection) => {
                self.call(Method::GET, list_path(&selection) + "&resourceVersion=0", None).await
            }
            Request::Create(Address { kind, namespace, .. }, mut body) => {
                (body["apiVersion"], body["kind"]) = (kind.api_version.into(), kind.name.into());
                self.call(
                    Method::POST,
                    collection_path(kind.api_version, kind.plural, &namespace) + WRITE_OPTIONS,
                    Some(body),
                )
                .await
            }
            Request::Patch(address, patch) => {
                self.call(Method::PATCH, path(&address) + WRITE_OPTIONS, Some(patch)).await
            }
            Request::PatchStatus(address, patch) => {
                self.call(Method::PATCH, path(&address) + "/status" + WRITE_OPTIONS, Some(patch)).await
            }
            Request::Delete { address, uid, version } => {
                self.call(
                    Method::DELETE,
                    path(&address),
                    Some(json!({"preconditions": {"uid": uid, "resourceVersion": version}})),
                )
                .await
            }
            Request::Exec { pod, container, command } => {
                within(EXEC_TIMEOUT, self.exec(&pod, container, command)).await
            }
            Request::InspectImage(query) => within(TIMEOUT, self.inspect(&query)).await,
        }
    }

    /// Whether a watch of this would be served.
    pub(super) async fn probe(&self, selection: &Selection) -> Result<(), ApiError> {
        self.call(Method::GET, list_path(selection) + "&limit=1", None).await.map(drop)
    }

    pub(super) async fn list_for(&self, query: &ObjectQuery) -> Result<Vec<Value>, SourceError> {
        let failed =
            |why| SourceError::new(SourceErrorKind::Unreachable, format!("cannot list {}: {why}", query.plural));
        let list = self.call(Method::GET, query.path(), None).await.map_err(|error| failed(error.message))?;
        list.items().iter().map(Object::to_json).collect::<Result<_, _>>().map_err(failed)
    }

    async fn get(&self, address: &Address) -> Reply {
        self.call(Method::GET, path(address), None).await
    }

    async fn call(&self, method: Method, path: String, body: Option<Value>) -> Reply {
        let tally = (self.counts_requests && self.telemetry.is_served()).then(|| Tally::of(&method, &path));
        let (content, accept) =
            if method == Method::PATCH { ("application/merge-patch+json", ONLY_METADATA) } else { (JSON, JSON) };
        let request = http::Request::builder().method(method).uri(path).header(CONTENT_TYPE, content);
        let request =
            request.header(ACCEPT, accept).body(body.map(|it| it.to_string().into_bytes()).unwrap_or_default());
        let request = request.map_err(|error| ApiError::new(Failure::Invalid, error.to_string()))?;
        within(TIMEOUT, async {
            let outcome = self.client.request_text(request).await;
            tally.into_iter().for_each(|tally| tally.close(outcome.as_ref().err(), &self.telemetry));
            let text = outcome.map_err(|error| translate(&error))?;
            Object::parse(&text).map_err(|error| unavailable(format!("the API server's reply is not JSON: {error}")))
        })
        .await
    }

    async fn exec(&self, pod: &Address, container: String, command: Vec<String>) -> Reply {
        let pods = kube::Api::<Pod>::namespaced(self.client.clone(), &pod.namespace);
        let options = AttachParams::default().container(container).stderr(false);
        let mut process = pods.exec(&pod.name, command, &options).await.map_err(|error| translate(&error))?;
        let status = process.take_status();
        if let Some(mut output) = process.stdout() {
            // The status comes only after all of the output.
            tokio::io::copy(&mut output, &mut tokio::io::sink())
                .await
                .map_err(|error| unavailable(error.to_string()))?;
        }
        let status = if let Some(status) = status { status.await } else { None };
        // The signal often ends the container, and with it the command that sent it.
        match status.filter(|it| it.status.as_deref() == Some("Failure")).and_then(|it| it.message) {
            Some(message) if !message.ends_with("137") => Err(ApiError::new(Failure::Invalid, message)),
            _ => Ok(Object::default()),
        }
    }

    async fn inspect(&self, query: &ImageQuery) -> Reply {
        self.registry.inspect(query, self.pull_secrets(query)).await
    }

    /// As for the kubelet, a secret that cannot be read is passed over: the image may be public.
    async fn pull_secrets(&self, query: &ImageQuery) -> Credentials {
        let read = async |kind: Kind, name: &str, field: &str| {
            let address = kind.at(&query.namespace, name);
            let found = self.get(&address).await.inspect_err(|error| tracing::debug!(%error, "cannot read {address}"));
            found.ok().and_then(|object| object.field(field).ok()).unwrap_or_default()
        };
        let account = if query.service_account.is_empty() { "default" } else { &query.service_account };
        let inherited = read(Kind::SERVICE_ACCOUNT, account, "imagePullSecrets").await;
        let mut names = query.pull_secrets.clone();
        names.extend(inherited.as_array().into_iter().flatten().filter_map(|it| Some(it["name"].as_str()?.to_owned())));
        let mut credentials = Credentials::default();
        for name in names {
            credentials.add_secret(&read(Kind::SECRET, &name, "data").await);
        }
        credentials
    }
}

async fn within(limit: Duration, work: impl Future<Output = Reply>) -> Reply {
    let outcome = tokio::time::timeout(limit, work).await;
    outcome.unwrap_or_else(|_| Err(unavailable(format!("no reply within {} s", limit.as_secs()))))
}

fn unavailable(message: String) -> ApiError {
    ApiError::new(Failure::Unavailable, message)
}

pub(super) fn translate(error: &kube::Error) -> ApiError {
    match error {
        kube::Error::Api(status) => ApiError::of_status(status.code, &status.reason, &status.message),
        other => {
            let cause = std::iter::successors(other.source(), |&inner| inner.source()).last();
            unavailable(format!("cannot reach the API server: {}", cause.unwrap_or(other)))
        }
    }
}

pub(super) fn api_path(api_version: &str) -> String {
    let escaped = |segment| utf8_percent_encode(segment, ESCAPED);
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escaped(group), escaped(version)),
        None => format!("/api/{}", escaped(api_version)),
    }
}

pub(super) fn collection_path(api_version: &str, plural: &str, namespace: &str) -> String {
    let mut path = api_path(api_version);
    if !namespace.is_empty() {
        _ = write!(path, "/namespaces/{}", utf8_percent_encode(namespace, ESCAPED));
    }
    format!("{path}/{plural}")
}

fn path(address: &Address) -> String {
    let Address { kind, namespace, name } = address;
    format!("{}/{}", collection_path(kind.api_version, kind.plural, namespace), utf8_percent_encode(name, ESCAPED))
}

fn list_path(selection: &Selection) -> String {
    let name = selection.name.as_ref().map(|name| format!("metadata.name={name}")).unwrap_or_default();
    format!(
        "{}?labelSelector={}&fieldSelector={}",
        collection_path(selection.kind.api_version, selection.kind.plural, &selection.namespace),
        utf8_percent_encode(&selection.labels.join(","), ESCAPED),
        utf8_percent_encode(&name, ESCAPED),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_from_a_user_stays_one_segment_of_the_path() {
        let address = Kind::CONFIG_MAP.at("n", "../secrets/s?x");
        assert_eq!(path(&address), "/api/v1/namespaces/n/configmaps/..%2Fsecrets%2Fs%3Fx");
        assert_eq!(path(&Kind::CLUSTER_TEMPLATE.at("", "t")), "/apis/argoproj.io/v1alpha1/clusterworkflowtemplates/t");
    }
}
