//! The verbs for one app, asked of a server.

mod objects;
mod tree;

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use tiphys_api::cd::{AppProject, Application, Operation, RefreshType};
use tiphys_api::json::Json;
use tiphys_gitops::project::Windows;

use super::{AppName, Apps, Cascade, Checking, Created, Existing, Rollback, Stored, SyncRequest, Version};
use crate::Error;
use crate::plane::understood;
use crate::remote::{Route, Server, take_list, unsupported};

/// A server answers a request to refresh only when that is done, and the verbs do their own waiting.
const REFRESH_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct RemoteApp {
    server: Server,
    namespace: String,
    name: String,
}

impl Apps {
    pub(super) fn remote(&self, name: &AppName) -> Option<RemoteApp> {
        let namespace = name.namespace.as_deref().unwrap_or(self.plane.namespace()).to_owned();
        Some(RemoteApp { server: self.plane.server()?.clone(), namespace, name: name.name.clone() })
    }
}

impl RemoteApp {
    /// `before` is the app of that name, if there is one.
    pub(super) async fn create(
        &self,
        app: &Application,
        before: Option<Stored>,
        existing: Existing,
        checking: Checking,
    ) -> Result<Created, Error> {
        let route = Route::of(&["applications"]).flag("upsert", existing == Existing::Update);
        let after = Stored::new(self.server.send(Method::POST, checked(route, checking), &app.to_json()).await?);
        Ok(before.map_or(Created::New, |before| Created::between(&before.document, &after.document)))
    }

    /// The API takes no resourceVersion that it would honour, so of two changes at one moment the later stays.
    pub(super) async fn update(
        &self,
        before: &Stored,
        after: &Application,
        checking: Checking,
    ) -> Result<Stored, Error> {
        let document = crate::cluster::carry_over(&before.document, &before.app.to_json(), after.to_json());
        let route = checked(Route::of(&["applications", &self.name]), checking);
        Ok(Stored::new(self.server.send(Method::PUT, route, &document).await?))
    }

    /// `operation` is the request as it would be stored, before its revisions are resolved.
    pub(super) async fn sync(
        &self,
        app: &Application,
        request: &SyncRequest,
        operation: Operation,
    ) -> Result<Stored, Error> {
        if !request.labels.is_empty() {
            return Err(unsupported("--label"));
        }
        let operation = operation.to_json();
        let sync = &operation["sync"];
        let mut body = json!({
            "prune": request.prune, "dryRun": request.dry_run, "strategy": sync["syncStrategy"],
            "resources": sync["resources"], "infos": operation["info"],
            "retryStrategy": request.retry.as_ref().map(|_| &operation["retry"]),
            "syncOptions": (!request.options.is_empty()).then(|| json!({"items": sync["syncOptions"]})),
        });
        for (position, revision) in revisions(app, &request.version)? {
            let Some(position) = position else {
                body["revision"] = revision.into();
                continue;
            };
            for (field, value) in [("sourcePositions", Value::from(position)), ("revisions", revision.into())] {
                body[field] = take_list(&mut body, field).into_iter().chain([value]).collect();
            }
        }
        self.post(&["sync"], body).await.map(Stored::new)
    }

    pub(super) async fn rollback(&self, app: &Application, how: Rollback) -> Result<Stored, Error> {
        let before_last = app.status.history.iter().rev().nth(1).map(|entry| entry.id);
        let body = json!({"id": how.id.or(before_last), "prune": how.prune, "dryRun": how.dry_run});
        self.post(&["rollback"], body).await.map(Stored::new)
    }

    pub(super) async fn terminate(&self) -> Result<(), Error> {
        Ok(self.server.delete(self.route(&["operation"])).await?)
    }

    pub(super) async fn delete(&self, cascade: Cascade) -> Result<(), Error> {
        let policy = match cascade {
            Cascade::Off | Cascade::On => "",
            Cascade::Foreground => "foreground",
            Cascade::Background => "background",
        };
        let route = self.route(&[]).with("cascade", cascade != Cascade::Off).with("propagationPolicy", policy);
        Ok(self.server.delete(route).await?)
    }

    pub(super) async fn request_refresh(&self, kind: RefreshType) -> Result<(), Error> {
        let answer = self.server.get(self.route(&[]).with("refresh", kind.as_str()));
        Ok(tokio::time::timeout(REFRESH_PATIENCE, answer).await.map_or(Ok(()), |answer| answer.map(drop))?)
    }

    /// `None` unless the caller may read the app's project.
    pub(super) async fn windows(&self, app: &Application) -> Option<Windows> {
        let mut details = self.server.get(Route::of(&["projects", app.spec.project_name(), "detailed"])).await.ok()?;
        let mut project: AppProject = understood(details["project"].take());
        for global in take_list(&mut details, "globalProjects") {
            project.spec.sync_windows.extend(understood::<AppProject>(global).spec.sync_windows);
        }
        Windows::of(&project, app).ok()
    }

    fn route(&self, rest: &[&str]) -> Route {
        Route::of(&[&["applications", &self.name], rest].concat()).with("appNamespace", &self.namespace)
    }

    /// A route that takes a body reads no query.
    async fn post(&self, rest: &[&str], mut body: Value) -> Result<Value, Error> {
        body["appNamespace"] = self.namespace.as_str().into();
        Ok(self.server.send(Method::POST, self.route(rest), &body).await?)
    }
}

impl Created {
    /// For a server, which answers alike whether or not it has changed an object.
    pub(crate) fn between(before: &Value, after: &Value) -> Self {
        let parts = ["/spec", "/metadata/labels", "/metadata/annotations", "/metadata/finalizers"];
        if parts.iter().all(|part| before.pointer(part) == after.pointer(part)) {
            Self::Unchanged
        } else {
            Self::Updated
        }
    }
}

fn checked(route: Route, checking: Checking) -> Route {
    route.with("validate", checking == Checking::SpecAndSource)
}

/// Those that are asked for, each with the position of its source if the app has several.
fn revisions(app: &Application, version: &Version) -> Result<Vec<(Option<usize>, String)>, Error> {
    if version.local.is_some() {
        return Err(unsupported("--local"));
    }
    let asked = (1..).zip(version.revisions_of(&app.spec)?).filter(|(_, revision)| !revision.is_empty());
    Ok(asked.map(|(position, revision)| (app.spec.has_multiple_sources().then_some(position), revision)).collect())
}
