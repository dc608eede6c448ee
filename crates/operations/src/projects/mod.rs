//! The verbs for AppProjects. They make the checks that Argo CD's server makes.

mod file;
mod members;

use std::cell::RefCell;

use serde_json::Value;
use tiphys_api::cd::names::DEFAULT_PROJECT;
use tiphys_api::cd::{AppProject, AppProjectSpec};
use tiphys_api::json::Json;
use tiphys_gitops::project::{self, Gravity};

pub use self::file::read_file;
pub use self::members::Scoped;
use crate::cluster::{self, Collection, Kind, Part};
use crate::plane::understood;
use crate::{ControlPlane, names};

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

pub struct Updated<T> {
    /// What the change returned.
    pub outcome: T,
    pub warnings: Vec<String>,
}

pub struct Projects {
    plane: ControlPlane,
}

impl Projects {
    pub fn new(plane: ControlPlane) -> Self {
        Self { plane }
    }

    pub async fn list(&self) -> Result<Vec<Stored>, crate::Error> {
        let mut projects = Vec::new();
        self.collection()?.list("", Part::Everything, &mut |object| projects.push(object.into())).await?;
        Ok(projects)
    }

    pub async fn get(&self, name: &str) -> Result<Stored, crate::Error> {
        self.collection()?.require(name).await.map(Stored::from)
    }

    /// To create one that is there already changes nothing. Returns the warnings.
    pub async fn create(&self, mut project: AppProject, upsert: bool) -> Result<Vec<String>, crate::Error> {
        let (name, kept) = (project.name().to_owned(), self.plane.namespace().to_owned());
        if !names::is_object_name(&name) {
            return Err(cluster::Error::BadName { what: "the name of a project", name }.into());
        }
        if let Some(named) = project.metadata.namespace.replace(kept.clone()).filter(|named| *named != kept) {
            return Err(Error::Namespace { named, kept }.into());
        }
        let warnings = check(&AppProject::default(), &project)?;
        match self.collection()?.create(&project.to_json(), false).await {
            Err(cluster::Error::Exists(_)) => {}
            created => return Ok(created.map(|_| warnings)?),
        }
        let replace = async |stored: &mut AppProject| {
            if !upsert && stored.spec != project.spec {
                return Err(Error::Differs(name.clone()).into());
            }
            stored.spec.clone_from(&project.spec);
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
        let updated = RefCell::new(Updated { outcome: T::default(), warnings: Vec::new() });
        let edit = async |project: &mut AppProject| {
            let before = project.clone();
            let outcome = change(&mut project.spec)?;
            updated.replace(Updated { outcome, warnings: check(&before, project)? });
            let stranded = self.stranded(&before, project).await?;
            if stranded.is_empty() { Ok(()) } else { Err(Error::Strands(stranded).into()) }
        };
        self.collection()?.edit(name, edit).await?;
        Ok(updated.into_inner())
    }

    pub async fn delete(&self, name: &str) -> Result<(), crate::Error> {
        if name == DEFAULT_PROJECT {
            return Err(Error::Reserved.into());
        }
        let project = self.get(name).await?.project;
        let apps = self.apps_of(&project).await?;
        if !apps.is_empty() {
            return Err(Error::InUse(apps.iter().map(|app| app.qualified_name()).collect()).into());
        }
        Ok(self.collection()?.delete(name, project.metadata.uid.as_deref().unwrap_or_default()).await?)
    }

    fn collection(&self) -> Result<Collection, cluster::Error> {
        self.plane.collection(Kind::AppProject)
    }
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
