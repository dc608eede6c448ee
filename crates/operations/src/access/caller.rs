//! One request's caller, and the proofs that a right of theirs was checked.

use std::sync::{Arc, Mutex, PoisonError};

use tiphys_gitops::rbac::{Request, Resource};

use super::bound::Bound;
use super::feeds::Feed;
use super::kubernetes::{Question, service_account_of};
use super::{Identity, Login};
use crate::cluster::Cluster;
use crate::{Code, Error};

/// Keeps one request's line in the audit log short.
const MAX_NOTES: usize = 20;

#[derive(Clone)]
pub struct Caller(Arc<Inner>);

struct Inner {
    identity: Identity,
    standing: Standing,
    notes: Mutex<Vec<String>>,
}

enum Standing {
    Unbound(Option<Cluster>),
    Bound(Bound),
}

/// Proof that the policy allows something to the caller.
#[derive(Debug)]
pub struct Permit(());

/// Proof that the cluster allows something to the caller, in this namespace and on this object.
#[derive(Debug)]
pub struct Reviewed(Question);

impl Reviewed {
    /// `None` is all.
    pub fn namespace(&self) -> Option<&str> {
        self.0.namespace.as_deref()
    }

    /// `None` is all.
    pub fn name(&self) -> Option<&str> {
        self.0.name.as_deref()
    }
}

impl Caller {
    /// One whom no policy binds: only the cluster, if there is one, judges what its client asks.
    pub fn unbound(cluster: Option<Cluster>) -> Self {
        let name = std::env::var("USER").unwrap_or_else(|_| "tiphys".to_owned());
        Self::new(Identity::named(Login::Unbound, &name), Standing::Unbound(cluster))
    }

    pub(super) fn bound(identity: Identity, bound: Bound) -> Self {
        Self::new(identity, Standing::Bound(bound))
    }

    fn new(identity: Identity, standing: Standing) -> Self {
        Self(Arc::new(Inner { identity, standing, notes: Mutex::default() }))
    }

    pub fn identity(&self) -> &Identity {
        &self.0.identity
    }

    pub fn name(&self) -> &str {
        &self.0.identity.name
    }

    pub(super) fn binding(&self) -> Option<&Bound> {
        match &self.0.standing {
            Standing::Unbound(_) => None,
            Standing::Bound(bound) => Some(bound),
        }
    }

    /// Has the server that the caller came through see at once what they have changed.
    pub(super) fn tell_authority(&self, feed: Feed, object: serde_json::Value) {
        if let Some(bound) = self.binding() {
            bound.authority.0.feeds.learn(feed, object);
        }
    }

    /// Adds to what the audit log says of this request.
    pub fn note(&self, what: impl Into<String>) {
        let (mut notes, what) = (self.0.notes.lock().unwrap_or_else(PoisonError::into_inner), what.into());
        if notes.len() < MAX_NOTES && !notes.contains(&what) {
            notes.push(what);
        }
    }

    pub fn notes(&self) -> Vec<String> {
        self.0.notes.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Resolves, with the reason, once the caller's token has expired or is revoked.
    pub async fn ended(&self) -> Error {
        match self.binding() {
            Some(bound) => bound.ended().await,
            None => std::future::pending().await,
        }
    }
}

/// The Argo CD half.
impl Caller {
    /// By the policy as it is now.
    pub fn may(&self, resource: Resource, action: &str, object: &str) -> bool {
        self.binding().is_none_or(|bound| bound.allows(Request { resource, action, object }))
    }

    pub fn permit(&self, resource: Resource, action: &str, object: &str) -> Result<Permit, Error> {
        let kind = resource.name();
        if action != "get" {
            self.note(format!("{action} {kind} {object}"));
        }
        self.may(resource, action, object).then_some(Permit(())).ok_or_else(|| {
            let subject = &self.identity().subject;
            Code::PermissionDenied.error(format!("permission denied: {kind}, {action}, {object}, sub: {subject}"))
        })
    }

    /// To `update` or `delete` one object of an app.
    pub fn permit_on_resource(
        &self,
        action: &str,
        app: &str,
        group: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Permit, Error> {
        let narrow = self.permit(Resource::Applications, &format!("{action}/{group}/{kind}/{namespace}/{name}"), app);
        let is_inherited = self.binding().is_some_and(|bound| bound.authority.snapshot().resources_inherit_rights);
        if is_inherited && self.may(Resource::Applications, action, app) { Ok(Permit(())) } else { narrow }
    }

    /// How policies name an app or a set.
    pub fn object_name(&self, project: &str, namespace: &str, name: &str) -> String {
        let project = if project.is_empty() { tiphys_api::cd::names::DEFAULT_PROJECT } else { project };
        if namespace.is_empty() || self.binding().is_none_or(|bound| bound.is_control_plane(namespace)) {
            format!("{project}/{name}")
        } else {
            format!("{project}/{namespace}/{name}")
        }
    }
}

/// The Workflows half. A `namespace` of `None` is all of them, or the cluster's scope.
impl Caller {
    /// A client with the caller's own rights.
    pub async fn cluster(&self, namespace: Option<&str>) -> Result<Cluster, Error> {
        let cluster = match &self.0.standing {
            Standing::Unbound(cluster) => cluster.clone().ok_or(Error::OnlyInCluster("this"))?,
            Standing::Bound(bound) => bound.bearer(self.identity(), namespace).await?.cluster,
        };
        Ok(namespace.map_or_else(|| cluster.clone(), |namespace| cluster.in_namespace(namespace)))
    }

    /// For what is read from a cache or the archive, where the cluster has no say of its own.
    pub async fn review(
        &self,
        verb: &str,
        resource: &str,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> Result<Reviewed, Error> {
        let given = |text: Option<&str>| text.filter(|text| !text.is_empty()).map(str::to_owned);
        let (verb, resource) = (verb.to_owned(), resource.to_owned());
        let question = Question { verb, resource, namespace: given(namespace), name: given(name) };
        let Some(bound) = self.binding() else { return Ok(Reviewed(question)) };
        let bearer = bound.bearer(self.identity(), question.namespace.as_deref()).await?;
        if bound.authority.0.bearers.allows(&bearer, &question).await? {
            return Ok(Reviewed(question));
        }
        let Question { verb, resource, namespace, name } = question;
        let object = name.map(|name| format!(" {name}")).unwrap_or_default();
        let place = namespace.map_or("at the cluster scope".to_owned(), |name| format!("in namespace {name}"));
        let user = &bearer.identity.name;
        Err(Code::PermissionDenied.error(format!("permission denied: {user} cannot {verb} {resource}{object} {place}")))
    }

    pub async fn can(&self, verb: &str, resource: &str, namespace: Option<&str>) -> bool {
        self.review(verb, resource, namespace, None).await.is_ok()
    }

    /// The namespace and the name of the one that the caller acts as.
    pub async fn service_account(&self) -> Option<(String, String)> {
        service_account_of(&self.binding()?.bearer(self.identity(), None).await.ok()?.identity.name)
    }
}
