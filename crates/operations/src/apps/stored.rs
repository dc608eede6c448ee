//! Finding the Applications that a cluster holds.

use std::fmt;

use serde_json::Value;
use tiphys_api::cd::Application;
use tiphys_api::json::Json;

use super::Apps;
use crate::cluster::{self, Collection, Kind, Part};
use crate::{Error, Selector};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AppName {
    /// `None` is the control plane's.
    pub namespace: Option<String>,
    pub name: String,
}

impl AppName {
    /// From `NAME`, `NAMESPACE/NAME`, or `NAMESPACE_NAME` as tracking ids spell it.
    pub fn parse(text: &str, namespace: Option<&str>) -> Self {
        let (namespace, name) = text.split_once(['/', '_']).map_or((namespace, text), |(own, name)| (Some(own), name));
        Self { namespace: namespace.map(str::to_owned), name: name.to_owned() }
    }

    pub fn of(app: &Application) -> Self {
        Self { namespace: app.metadata.namespace.clone(), name: app.name().to_owned() }
    }
}

impl fmt::Display for AppName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.namespace.iter().try_for_each(|namespace| write!(f, "{namespace}/"))?;
        f.write_str(&self.name)
    }
}

#[derive(Clone, Debug)]
pub struct Stored {
    /// As far as it can be read.
    pub app: Application,
    pub document: Value,
}

impl Stored {
    pub(super) fn new(mut document: Value) -> Self {
        if let Some(metadata) = document["metadata"].as_object_mut() {
            metadata.remove("managedFields");
        }
        Self { app: Application::from_json_with_problems(document.clone()).0, document }
    }
}

/// What is not given matches every app.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub namespace: Option<String>,
    pub labels: Selector,
    pub projects: Vec<String>,
    pub repo: Option<String>,
    pub path: Option<String>,
    /// An address or a name.
    pub cluster: Option<String>,
}

impl Query {
    fn matches(&self, app: &Application) -> bool {
        let (spec, destination) = (&app.spec, &app.spec.destination);
        let fits = |wanted: &Option<String>, value: &str| wanted.as_ref().is_none_or(|wanted| wanted == value);
        let has_source =
            spec.all_sources().iter().any(|it| fits(&self.repo, &it.repo_url) && fits(&self.path, &it.path));
        self.labels.matches(|key| app.metadata.labels.as_ref()?.get(key).map(String::as_str))
            && (self.projects.is_empty() || self.projects.iter().any(|project| project == spec.project_name()))
            && (has_source || (self.repo.is_none() && self.path.is_none()))
            && (fits(&self.cluster, &destination.server) || fits(&self.cluster, &destination.name))
    }
}

impl Apps {
    pub async fn get(&self, name: &AppName) -> Result<Stored, Error> {
        self.beside(name)?.require(&name.name).await.map(Stored::new)
    }

    /// By namespace and name. With no namespace asked for: the control plane's apps, wherever they lie.
    pub async fn list(&self, query: &Query) -> Result<Vec<Stored>, Error> {
        if query.namespace.is_some() {
            return Ok(self.list_in(query.namespace.as_deref(), query).await?);
        }
        let home = self.plane.namespace();
        let mut found = match self.list_in(None, query).await {
            Err(cluster::Error::Forbidden(_)) => self.list_in(Some(home), query).await?,
            found => found?,
        };
        found.retain(|Stored { app, .. }| app.namespace() == home || app.status.controller_namespace == home);
        Ok(found)
    }

    async fn list_in(&self, namespace: Option<&str>, query: &Query) -> Result<Vec<Stored>, cluster::Error> {
        let labels = query.labels.plain_terms().collect::<Vec<_>>().join(",");
        let mut found = Vec::new();
        let mut keep = |document| found.extend(Some(Stored::new(document)).filter(|it| query.matches(&it.app)));
        self.plane
            .cluster()
            .collection(Kind::Application, namespace)?
            .list(&labels, Part::Everything, &mut keep)
            .await?;
        Ok(found)
    }

    /// `None` also where the cluster has no Applications at all, or none that the caller may see.
    pub(super) async fn find(&self, name: &AppName) -> Result<Option<Stored>, Error> {
        match self.beside(name)?.get(&name.name, Part::Everything).await {
            Err(cluster::Error::NoDefinition { .. } | cluster::Error::Forbidden(_)) => Ok(None),
            found => Ok(found?.map(Stored::new)),
        }
    }

    pub(super) fn beside(&self, name: &AppName) -> Result<Collection, cluster::Error> {
        let namespace = name.namespace.as_deref().unwrap_or(self.plane.namespace());
        self.plane.cluster().collection(Kind::Application, Some(namespace))
    }

    /// The shortest name by which a command finds the app.
    pub fn handle(&self, app: &Application) -> String {
        if app.namespace() == self.plane.namespace() { app.name().to_owned() } else { app.qualified_name() }
    }
}
