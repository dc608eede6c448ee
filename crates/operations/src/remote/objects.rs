//! A collection of objects, through the routes that Argo's APIs have for it.

use std::ops::ControlFlow;

use http::Method;
use serde_json::{Value, json};
use tiphys_api::names::API_VERSION;
use tiphys_api::patch::{Schema, strategic_merge};
use tiphys_workflow::Reach;

use super::{Half, Route, Server};
use crate::cluster::{Error, Kind, Part};

#[derive(Clone)]
pub(crate) struct Objects {
    pub(super) server: Server,
    pub(super) kind: Kind,
    /// Empty for all.
    pub(super) namespace: String,
}

impl Objects {
    pub(crate) fn new(server: Server, kind: Kind, namespace: Option<&str>) -> Self {
        Self { server, kind, namespace: namespace.unwrap_or_default().to_owned() }
    }

    /// Argo CD answers alike for an app that is missing and for one that is forbidden.
    pub(crate) fn hides_absence(&self) -> bool {
        matches!(self.kind, Kind::Application | Kind::ApplicationSet)
    }

    pub(crate) async fn get(&self, name: &str) -> Result<Option<Value>, Error> {
        match self.server.get(self.route()?.then(name)).await {
            Err(Error::Missing(_)) => Ok(None),
            Err(Error::Refused { code: 403, .. }) if self.hides_absence() => Ok(None),
            found => Ok(Some(self.typed(found?))),
        }
    }

    pub(crate) async fn list(&self, labels: &str, part: Part, each: &mut dyn FnMut(Value)) -> Result<(), Error> {
        let route = match (self.server.half, self.kind) {
            (Half::Apps, Kind::AppProject) => self.route()?,
            (Half::Apps, _) => self.route()?.with("selector", labels),
            (Half::Workflows, Kind::Workflow) => {
                let route = self.route()?.with("listOptions.labelSelector", labels).paged();
                route.maybe("fields", (part == Part::Metadata).then_some("metadata,items.metadata"))
            }
            (Half::Workflows, _) => self.route()?.with("listOptions.labelSelector", labels),
        };
        let mut keep = |object| {
            each(self.typed(object));
            ControlFlow::Continue(())
        };
        self.server.pages(route, &mut keep).await
    }

    pub(crate) async fn create(&self, object: &Value, dry_run: bool) -> Result<Value, Error> {
        let mut request = json!({self.field()?: object});
        match self.kind {
            _ if !dry_run => {}
            Kind::Workflow => request["serverDryRun"] = true.into(),
            _ => request["createOptions"] = json!({"dryRun": ["All"]}),
        }
        Ok(self.typed(self.server.send(Method::POST, self.route()?, &request).await?))
    }

    pub(crate) async fn replace(&self, object: &Value) -> Result<Value, Error> {
        let route = self.route()?.then(object["metadata"]["name"].as_str().unwrap_or_default());
        let reply = match self.kind {
            Kind::Workflow => return Err(Error::NotServed("this change to a workflow".to_owned())),
            Kind::Application => self.server.send(Method::PUT, route.with("validate", false), object).await,
            _ => self.server.send(Method::PUT, route, &json!({self.field()?: object})).await,
        };
        Ok(self.typed(reply?))
    }

    /// The APIs take whole objects, and keep the stored status and operation whatever those say.
    pub(crate) async fn merge(&self, name: &str, patch: &Value) -> Result<Value, Error> {
        let is_kept = |part: &&str| patch.get(part).is_some() && self.kind != Kind::AppProject;
        if let Some(part) = ["status", "operation"].into_iter().find(is_kept) {
            return Err(Error::NotServed(format!("a change to the {part} of {name}")));
        }
        let mut object = self.get(name).await?.ok_or_else(|| Error::Missing(format!("{name} has been deleted")))?;
        strategic_merge(&mut object, patch, Schema::Plain).map_err(|error| Error::Unreadable(error.to_string()))?;
        self.replace(&object).await
    }

    /// The APIs take no precondition, so the object is looked at first.
    pub(crate) async fn delete(&self, name: &str, uid: &str) -> Result<(), Error> {
        if self.get(name).await?.is_some_and(|object| object["metadata"]["uid"] != uid) {
            return Ok(());
        }
        match self.server.delete(self.route()?.then(name)).await {
            Err(Error::Missing(_)) => Ok(()),
            outcome => outcome,
        }
    }

    /// The APIs may leave out what the route implies.
    pub(crate) fn typed(&self, mut object: Value) -> Value {
        if let Some(fields) = object.as_object_mut() {
            fields
                .extend([("apiVersion".to_owned(), API_VERSION.into()), ("kind".to_owned(), self.kind.name().into())]);
        }
        object
    }

    pub(crate) fn route(&self) -> Result<Route, Error> {
        let namespace = self.namespace.as_str();
        Ok(match (self.server.half, self.kind) {
            (Half::Workflows, Kind::Workflow) => Route::of(&["workflows", namespace]),
            (Half::Workflows, Kind::CronWorkflow) => Route::of(&["cron-workflows", namespace]),
            (Half::Workflows, Kind::Template(Reach::Namespace)) => Route::of(&["workflow-templates", namespace]),
            (Half::Workflows, Kind::Template(Reach::Cluster)) => Route::of(&["cluster-workflow-templates"]),
            (Half::Apps, Kind::Application) => Route::of(&["applications"]).with("appNamespace", namespace),
            (Half::Apps, Kind::ApplicationSet) => Route::of(&["applicationsets"]).with("appsetNamespace", namespace),
            (Half::Apps, Kind::AppProject) => Route::of(&["projects"]),
            _ => return Err(self.unserved()),
        })
    }

    /// The field of a request that holds the object.
    fn field(&self) -> Result<&'static str, Error> {
        match self.kind {
            Kind::Workflow => Ok("workflow"),
            Kind::CronWorkflow => Ok("cronWorkflow"),
            Kind::Template(_) => Ok("template"),
            Kind::AppProject => Ok("project"),
            _ => Err(self.unserved()),
        }
    }

    pub(crate) fn unserved(&self) -> Error {
        Error::NotServed(format!("this use of {}s", self.kind.name()))
    }
}
