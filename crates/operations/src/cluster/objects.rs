//! Requests for objects as plain JSON, so that fields that we do not know pass through.

use std::collections::HashMap;
use std::time::Duration;

use kube::Client;
use kube::api::{ApiResource, DeleteParams, DynamicObject, GetParams, GroupVersionKind, ListParams};
use kube::api::{Patch, PatchParams, PostParams, Preconditions};
use kube::core::{Request, Resource, request};
use serde_json::Value;
use serde_json::value::RawValue;
use tiphys_api::names::GROUP;
use tiphys_workflow::Reach;

use super::{Error, document};
use crate::names;
use crate::remote::Objects;

pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const PAGE_SIZE: u32 = 250;
/// How often an edit is tried when others keep writing first.
const MAX_ATTEMPTS: u32 = 30;
const MAX_PAUSE_MILLIS: u64 = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Workflow,
    CronWorkflow,
    Template(Reach),
    EventBinding,
    Application,
    ApplicationSet,
    AppProject,
    ConfigMap,
    Secret,
    Pod,
    Event,
    ServiceAccount,
    SelfSubjectReview,
    SelfSubjectAccessReview,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Workflow => "Workflow",
            Self::CronWorkflow => "CronWorkflow",
            Self::Template(reach) => reach.kind(),
            Self::Application => "Application",
            Self::ApplicationSet => "ApplicationSet",
            Self::AppProject => "AppProject",
            Self::ConfigMap => "ConfigMap",
            Self::Secret => "Secret",
            Self::Pod => "Pod",
            Self::Event => "Event",
            Self::EventBinding => "WorkflowEventBinding",
            Self::ServiceAccount => "ServiceAccount",
            Self::SelfSubjectReview => "SelfSubjectReview",
            Self::SelfSubjectAccessReview => "SelfSubjectAccessReview",
        }
    }

    pub(crate) fn plural(self) -> &'static str {
        match self {
            Self::Workflow => "workflows",
            Self::CronWorkflow => "cronworkflows",
            Self::Template(Reach::Namespace) => "workflowtemplates",
            Self::Template(Reach::Cluster) => "clusterworkflowtemplates",
            Self::Application => "applications",
            Self::ApplicationSet => "applicationsets",
            Self::AppProject => "appprojects",
            Self::ConfigMap => "configmaps",
            Self::Secret => "secrets",
            Self::Pod => "pods",
            Self::Event => "events",
            Self::EventBinding => "workfloweventbindings",
            Self::ServiceAccount => "serviceaccounts",
            Self::SelfSubjectReview => "selfsubjectreviews",
            Self::SelfSubjectAccessReview => "selfsubjectaccessreviews",
        }
    }

    pub(super) fn resource(self) -> ApiResource {
        let (group, version) = match self {
            Self::ConfigMap | Self::Secret | Self::ServiceAccount | Self::Pod | Self::Event => ("", "v1"),
            Self::SelfSubjectReview => ("authentication.k8s.io", "v1"),
            Self::SelfSubjectAccessReview => ("authorization.k8s.io", "v1"),
            _ => (GROUP, "v1alpha1"),
        };
        ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, self.name()), self.plural())
    }
}

/// How much of each object the API server sends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Metadata,
    Everything,
}

/// What becomes of the objects that a deleted one owns, such as the runs of a CronWorkflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependents {
    Follow,
    GoFirst,
    Stay,
}

#[derive(Clone)]
pub(crate) struct Collection {
    pub(super) client: Client,
    pub(super) kind: Kind,
    pub(super) namespace: Option<String>,
    pub(super) request: Request,
    address: String,
    /// Takes the requests in place of `client`.
    pub(super) served: Option<Objects>,
}

impl Collection {
    pub(crate) fn new(client: Client, address: &str, kind: Kind, namespace: Option<&str>) -> Result<Self, Error> {
        let namespace = namespace.filter(|_| kind != Kind::Template(Reach::Cluster));
        if let Some(name) = namespace.filter(|name| !names::is_namespace(name)) {
            return Err(Error::BadName { what: "a namespace", name: name.to_owned() });
        }
        let request = Request::new(DynamicObject::url_path(&kind.resource(), namespace));
        Ok(Self {
            client,
            kind,
            namespace: namespace.map(str::to_owned),
            request,
            address: address.to_owned(),
            served: None,
        })
    }

    /// `None` also for what cannot be a name, which thus never becomes part of a URL.
    pub(crate) async fn get(&self, name: &str, part: Part) -> Result<Option<Value>, Error> {
        if !names::is_object_name(name) {
            return Ok(None);
        }
        if let Some(served) = &self.served {
            return served.get(name).await;
        }
        let request = match part {
            Part::Metadata => self.request.get_metadata(name, &GetParams::default()),
            Part::Everything => self.request.get(name, &GetParams::default()),
        };
        match self.object(request).await {
            Err(Error::Missing(_)) => Ok(None),
            found => found.map(Some),
        }
    }

    /// An object that must be there.
    pub(crate) async fn require(&self, name: &str) -> Result<Value, crate::Error> {
        if let Some(object) = self.get(name, Part::Everything).await? {
            return Ok(object);
        }
        let mut names = Vec::new();
        // Only a hint, so whoever may not list goes without it.
        self.list("", Part::Metadata, &mut |object| names.push(document::key(&object).name)).await.ok();
        let suggestion = tiphys_api::suggest(name, names.iter().map(String::as_str)).map(str::to_owned);
        let place = self.namespace.as_ref().map(|namespace| format!(" in namespace {namespace}")).unwrap_or_default();
        let seen = if self.served.as_ref().is_some_and(Objects::hides_absence) { " that you may see" } else { "" };
        Err(crate::Error::NotFound { what: format!("{} named {name}{place}{seen}", self.kind.name()), suggestion })
    }

    /// Those that a field selector picks, up to a page of them.
    pub(crate) async fn list_by_fields(&self, fields: &str) -> Result<Vec<Value>, Error> {
        let mut page = self.object(self.request.list(&ListParams::default().fields(fields).limit(PAGE_SIZE))).await?;
        Ok(serde_json::from_value(page["items"].take()).unwrap_or_default())
    }

    /// Reads in pages, so that only what `each` keeps stays in memory.
    pub(crate) async fn list(&self, labels: &str, part: Part, each: &mut dyn FnMut(Value)) -> Result<(), Error> {
        if let Some(served) = &self.served {
            return served.list(labels, part, each).await;
        }
        let unreadable = |error: serde_json::Error| Error::Unreadable(error.to_string());
        let mut params = ListParams::default().labels(labels).limit(PAGE_SIZE);
        loop {
            let request = match part {
                Part::Metadata => self.request.list_metadata(&params),
                Part::Everything => self.request.list(&params),
            };
            let text = self.send(request).await?;
            // Each item is parsed by itself, so that one cannot spoil the page.
            let page: HashMap<&str, &RawValue> = serde_json::from_str(&text).map_err(unreadable)?;
            let field = |name| page.get(name).map_or("null", |raw| raw.get());
            let items: Option<Vec<&RawValue>> = serde_json::from_str(field("items")).map_err(unreadable)?;
            for item in items.into_iter().flatten() {
                each(document::parse(item.get()).map_err(unreadable)?);
            }
            match document::parse(field("metadata")).map_err(unreadable)?["continue"].as_str() {
                None | Some("") => return Ok(()),
                Some(token) => params = params.continue_token(token),
            }
        }
    }

    pub(crate) async fn create(&self, object: &Value, dry_run: bool) -> Result<Value, Error> {
        if let Some(served) = &self.served {
            return served.create(object, dry_run).await;
        }
        let params = PostParams { dry_run, ..PostParams::default() };
        self.object(self.request.create(&params, object.to_string().into())).await
    }

    /// Fails with a conflict unless `object` has the stored one's `resourceVersion`.
    pub(crate) async fn replace(&self, object: &Value) -> Result<Value, Error> {
        if let Some(served) = &self.served {
            return served.replace(object).await;
        }
        let name = document::metadata(object, "name");
        self.object(self.request.replace(name, &PostParams::default(), object.to_string().into())).await
    }

    pub(crate) async fn merge(&self, name: &str, patch: &Value) -> Result<Value, Error> {
        if let Some(served) = &self.served {
            return served.merge(name, patch).await;
        }
        self.object(self.request.patch(name, &PatchParams::default(), &Patch::Merge(patch))).await
    }

    /// Leaves alone a later object of the same name. One that has gone already is no error.
    pub(crate) async fn delete(&self, name: &str, uid: &str) -> Result<(), Error> {
        if let Some(served) = &self.served {
            return served.delete(name, uid).await;
        }
        self.delete_with(name, uid, Dependents::Follow).await
    }

    /// Likewise, but never through a server.
    pub(crate) async fn delete_with(&self, name: &str, uid: &str, dependents: Dependents) -> Result<(), Error> {
        let params = match dependents {
            Dependents::Follow => DeleteParams::background(),
            Dependents::GoFirst => DeleteParams::foreground(),
            Dependents::Stay => DeleteParams::orphan(),
        };
        let preconditions = Preconditions { uid: Some(uid.to_owned()), resource_version: None };
        match self.send(self.request.delete(name, &params.preconditions(preconditions))).await {
            Ok(_) | Err(Error::Missing(_) | Error::Conflict(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub(super) fn error(&self, error: kube::Error) -> Error {
        Error::of_request(error, &self.address, self.kind.plural())
    }

    pub(super) fn unreachable(&self, cause: String) -> Error {
        Error::Unreachable { address: self.address.clone(), cause }
    }

    /// Bounds the wait for an answer to begin.
    pub(super) async fn in_time<T>(&self, answer: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
        let answer = tokio::time::timeout(REQUEST_TIMEOUT, answer).await;
        let answer = answer.map_err(|_| self.unreachable(format!("no answer within {REQUEST_TIMEOUT:?}")))?;
        answer.map_err(|error| self.error(error))
    }

    async fn object(&self, request: Built) -> Result<Value, Error> {
        document::parse(&self.send(request).await?).map_err(|error| Error::Unreadable(error.to_string()))
    }

    async fn send(&self, request: Built) -> Result<String, Error> {
        if let Some(served) = &self.served {
            return Err(served.unserved());
        }
        self.in_time(async { self.client.request_text(request.map_err(kube::Error::BuildRequest)?).await }).await
    }
}

impl super::Cluster {
    /// The items of any list, by its path and query string.
    pub(crate) async fn list_path(&self, path: &str) -> Result<Vec<Value>, Error> {
        // The kind serves only to word errors.
        let collection = self.collection(Kind::Pod, None)?;
        let request = http::Request::get(path).body(Vec::new()).map_err(request::Error::BuildRequest);
        match collection.object(request).await?["items"].take() {
            Value::Array(items) => Ok(items),
            _ => Ok(Vec::new()),
        }
    }
}

type Built = Result<http::Request<Vec<u8>>, request::Error>;

/// Repeats `attempt`, which reads and then writes, while another writer comes between the two.
pub(crate) async fn despite_conflicts<T>(
    attempt: impl AsyncFn() -> Result<T, crate::Error>,
) -> Result<T, crate::Error> {
    for _ in 1..MAX_ATTEMPTS {
        match attempt().await {
            Err(crate::Error::Cluster(Error::Conflict(_))) => {}
            outcome => return outcome,
        }
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..MAX_PAUSE_MILLIS))).await;
    }
    attempt().await
}
