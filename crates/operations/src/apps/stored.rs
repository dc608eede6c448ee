//! Finding the Applications that a cluster holds.

use std::fmt;

use serde_json::{Value, json};
use tiphys_api::cd::Application;
use tiphys_api::json::Json;
use tiphys_gitops::resource::ResourceKey;

use super::Apps;
use crate::Error;
use crate::apps::directory::{Brief, Query};
use crate::cluster::{self, Collection, Kind, Part};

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
    pub(crate) fn new(mut document: Value) -> Self {
        if let Some(metadata) = document["metadata"].as_object_mut() {
            metadata.remove("managedFields");
        }
        Self { app: Application::from_json_with_problems(document.clone()).0, document }
    }

    /// A sync of local manifests by another tool may have left Secrets in the operation. Only their names are shown.
    pub(crate) fn concealed(mut self) -> Self {
        let mut has_changed = false;
        for place in ["/operation/sync/manifests", "/status/operationState/operation/sync/manifests"] {
            for text in self.document.pointer_mut(place).and_then(Value::as_array_mut).into_iter().flatten() {
                let key = ResourceKey::of(&serde_json::from_str(text.as_str().unwrap_or_default()).unwrap_or_default());
                if key.is_secret() {
                    let metadata = json!({"name": key.name, "namespace": key.namespace});
                    *text = json!({"apiVersion": "v1", "kind": key.kind, "metadata": metadata}).to_string().into();
                    has_changed = true;
                }
            }
        }
        if has_changed { Self::new(self.document) } else { self }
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
        let mut keep =
            |document| found.extend(Some(Stored::new(document)).filter(|it| query.matches(&Brief::of_app(&it.app))));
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
