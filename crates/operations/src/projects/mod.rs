//! The verbs for AppProjects. They make the checks that Argo CD's server makes.

mod file;
mod members;
mod rights;
mod state;

use std::cell::RefCell;

use http::Method;
use serde_json::{Value, json};
use tiphys_api::cd::names::DEFAULT_PROJECT;
use tiphys_api::cd::{AppProject, AppProjectSpec};
use tiphys_api::json::Json;
use tiphys_gitops::project::{self, Gravity};

pub use self::file::read_file;
pub use self::members::{Members, Scoped};
use crate::access::Resource::Projects as PROJECTS;
use crate::access::tokens::project_tokens;
use crate::cluster::{self, Collection, Kind, Part};
use crate::plane::understood;
use crate::remote::Route;
use crate::{Caller, Code, ControlPlane, names};

const MAX_APPS_NAMED: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The change does not fit the project as it is.
    #[error("{0}")]
    Unfit(String),
    #[error("{}", .0.join("\n"))]
    Invalid(Vec<String>),
    #[error("existing project spec is different, use upsert flag to force update\n{0} was left as it is.")]
    Differs(String),
    #[error("the project names the namespace {named}, but projects are kept in {kept}")]
    Namespace { named: String, kept: String },
    #[error("name '{DEFAULT_PROJECT}' is reserved and cannot be deleted")]
    Reserved,
    #[error("project is referenced by {} applications: {}", .0.len(), some_of(.0))]
    InUse(Vec<String>),
    #[error(
        "as a result of project update {} applications would become invalid: {}\nChange or delete them first.",
        .0.len(), some_of(.0)
    )]
    Strands(Vec<String>),
}

fn some_of(apps: &[String]) -> String {
    let more = if apps.len() > MAX_APPS_NAMED { ", ..." } else { "" };
    apps[..apps.len().min(MAX_APPS_NAMED)].join(", ") + more
}

pub struct Stored {
    pub project: AppProject,
    /// With the fields that we do not know.
    pub object: Value,
}

impl From<Value> for Stored {
    fn from(object: Value) -> Self {
        Self { project: understood(object.clone()), object }
    }
}

impl Stored {
    /// As the API gives it. A role's tokens may be only in the status, and `argocd` looks for them in the spec.
    pub fn into_reply(mut self) -> Value {
        self.object["metadata"].as_object_mut().and_then(|metadata| metadata.remove("managedFields"));
        let roles = self.object.pointer_mut("/spec/roles").and_then(Value::as_array_mut);
        for role in roles.into_iter().flatten().filter(|role| role.is_object()) {
            let tokens = project_tokens(&self.project, role["name"].as_str().unwrap_or_default());
            if !tokens.is_empty() {
                role["jwtTokens"] = json!(tokens);
            }
        }
        self.object
    }
}

pub struct Updated<T> {
    /// What the change returned.
    pub outcome: T,
    pub warnings: Vec<String>,
}

/// The projects of one control plane, as one caller sees them.
pub struct Projects {
    plane: ControlPlane,
    caller: Caller,
}

impl Projects {
    pub fn new(plane: ControlPlane, caller: Caller) -> Self {
        Self { plane, caller }
    }

    /// Those that the caller may see.
    pub async fn list(&self) -> Result<Vec<Stored>, crate::Error> {
        let mut projects: Vec<Stored> = Vec::new();
        self.collection()?.list("", Part::Everything, &mut |object| projects.push(object.into())).await?;
        projects.retain(|stored| self.caller.may(PROJECTS, "get", stored.project.name()));
        Ok(projects)
    }

    pub async fn get(&self, name: &str) -> Result<Stored, crate::Error> {
        self.caller.permit(PROJECTS, "get", name)?;
        self.collection()?.require(name).await.map(Stored::from).map_err(|error| self.discreet(error))
    }

    /// To create one that is there already changes nothing. Returns the warnings.
    pub async fn create(&self, mut project: AppProject, upsert: bool) -> Result<Vec<String>, crate::Error> {
        let name = project.name().to_owned();
        self.caller.permit(PROJECTS, "create", &name)?;
        if !names::is_object_name(&name) {
            return Err(cluster::Error::BadName { what: "the name of a project", name }.into());
        }
        let warnings = check(&AppProject::default(), &project)?;
        if let Some(server) = self.plane.server() {
            let request = json!({"project": project.to_json(), "upsert": upsert});
            return Ok(server.send(Method::POST, Route::of(&["projects"]), &request).await.map(|_| warnings)?);
        }
        let kept = self.plane.namespace().to_owned();
        if let Some(named) = project.metadata.namespace.replace(kept.clone()).filter(|named| *named != kept) {
            return Err(Error::Namespace { named, kept }.into());
        }
        project.metadata.resource_version = None;
        match self.collection()?.create(&project.to_json(), false).await {
            Err(cluster::Error::Exists(_)) => {}
            created => return Ok(created.map(|_| warnings)?),
        }
        let replace = async |stored: &mut AppProject| {
            if stored.spec == project.spec {
                return Ok(());
            } else if !upsert {
                return Err(Error::Differs(name.clone()).into());
            }
            self.caller.permit(PROJECTS, "update", &name)?;
            self.permit_reach(&stored.spec, &project.spec)?;
            stored.spec.clone_from(&project.spec);
            revoke_tokens(stored);
            Ok(())
        };
        self.collection()?.edit(&name, replace).await.map(|_| warnings)
    }

    /// Refuses a change that adds a fault, or that takes a source or a destination from an app that uses it.
    pub async fn update<T: Default>(
        &self,
        name: &str,
        change: impl Fn(&mut AppProjectSpec) -> Result<T, Error>,
    ) -> Result<Updated<T>, crate::Error> {
        self.change(name, |project| Ok(change(&mut project.spec)?)).await
    }

    /// Likewise, with the spec, labels, annotations and finalizers of `new`. If that has a resourceVersion, the stored
    /// project must still have it. Returns the warnings.
    pub async fn replace(&self, new: &AppProject) -> Result<Vec<String>, crate::Error> {
        let replace = |stored: &mut AppProject| {
            let (own, given) = (&mut stored.metadata, new.metadata.clone());
            if given.resource_version.is_some() && given.resource_version != own.resource_version {
                return Err(Code::Aborted.error(format!("the project {} has been modified; read it again", new.name())));
            }
            (own.labels, own.annotations, own.finalizers) = (given.labels, given.annotations, given.finalizers);
            stored.spec.clone_from(&new.spec);
            Ok(())
        };
        Ok(self.change(new.name(), replace).await?.warnings)
    }

    async fn change<T: Default>(
        &self,
        name: &str,
        change: impl Fn(&mut AppProject) -> Result<T, crate::Error>,
    ) -> Result<Updated<T>, crate::Error> {
        self.caller.permit(PROJECTS, "update", name)?;
        let updated = RefCell::new(Updated { outcome: T::default(), warnings: Vec::new() });
        let edit = async |project: &mut AppProject| {
            let before = project.clone();
            let outcome = change(project)?;
            revoke_tokens(project);
            self.permit_reach(&before.spec, &project.spec)?;
            updated.replace(Updated { outcome, warnings: check(&before, project)? });
            let stranded = self.stranded(&before, project).await?;
            if stranded.is_empty() { Ok(()) } else { Err(Error::Strands(stranded).into()) }
        };
        self.collection()?.edit(name, edit).await.map_err(|error| self.discreet(error))?;
        Ok(updated.into_inner())
    }

    pub async fn delete(&self, name: &str) -> Result<(), crate::Error> {
        self.caller.permit(PROJECTS, "delete", name)?;
        if name == DEFAULT_PROJECT {
            return Err(Error::Reserved.into());
        }
        let project =
            Stored::from(self.collection()?.require(name).await.map_err(|error| self.discreet(error))?).project;
        let apps = self.apps_of(&project).await?;
        if !apps.is_empty() {
            return Err(Error::InUse(apps.iter().map(|app| app.qualified_name()).collect()).into());
        }
        Ok(self.collection()?.delete(name, project.metadata.uid.as_deref().unwrap_or_default()).await?)
    }

    /// Suggests no project that the caller may not see.
    fn discreet(&self, mut error: crate::Error) -> crate::Error {
        if let crate::Error::NotFound { suggestion, .. } = &mut error {
            suggestion.take_if(|name| !self.caller.may(PROJECTS, "get", name));
        }
        error
    }

    fn collection(&self) -> Result<Collection, cluster::Error> {
        self.plane.collection(Kind::AppProject)
    }
}

/// The status lists the tokens too. Those of a role that goes must not come back with a later role of its name.
fn revoke_tokens(project: &mut AppProject) {
    let AppProject { spec, status, .. } = project;
    status.jwt_tokens_by_role.retain(|name, _| spec.roles.iter().any(|role| role.name == *name));
}

/// Only new flaws count, so that a project that has several can be mended one step at a time.
fn check(before: &AppProject, after: &AppProject) -> Result<Vec<String>, Error> {
    let known = project::validate(before);
    let mut flaws = project::validate(after);
    flaws.retain(|flaw| known.iter().all(|known| known.message != flaw.message));
    let is_invalid = flaws.iter().any(|flaw| flaw.gravity > Gravity::Doubtful);
    let shown = flaws.into_iter().filter(|flaw| is_invalid == (flaw.gravity > Gravity::Doubtful));
    let messages = shown.map(|flaw| flaw.message).collect();
    if is_invalid { Err(Error::Invalid(messages)) } else { Ok(messages) }
}
