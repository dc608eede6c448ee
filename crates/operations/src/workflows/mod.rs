//! The verbs that act on workflows, wherever they are.

mod backend;
mod edit;
mod follow;
pub(crate) mod logs;
mod record;
mod remote;
mod rerun;

use self::backend::Backend;
pub(crate) use self::backend::Plan;
pub(crate) use self::edit::Change;
pub use self::edit::Edit;
pub(crate) use self::follow::News;
pub use self::logs::{LogEvent, LogQuery};
pub use self::record::{Detail, Key, Listing, Liveness, Record};
pub(crate) use self::rerun::refusal;
pub use self::rerun::{Resubmit, Retry};
use crate::archive::Archive;
use crate::cluster::Cluster;
use crate::local::Runs;
use crate::{Error, Filter};

/// Stands for the workflow that was created last.
const LATEST: &str = "@latest";

/// The workflows of one backend, in one namespace or in all.
pub struct Workflows {
    backend: Backend,
    namespace: Option<String>,
}

/// What to do about the finalizers that keep a workflow from going.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finalizers {
    Respect,
    Remove,
}

impl Workflows {
    /// The runs of this user on this machine.
    pub fn local(namespace: Option<String>) -> Result<Self, Error> {
        Ok(Self { backend: Backend::Local(Runs::open()?), namespace })
    }

    pub fn in_cluster(cluster: Cluster) -> Self {
        Self { namespace: Some(cluster.namespace().to_owned()), backend: Backend::Cluster(cluster) }
    }

    pub fn in_every_namespace_if(self, wanted: bool) -> Self {
        Self { namespace: self.namespace.filter(|_| !wanted), ..self }
    }

    /// The store, for what only this machine can do. `feature` is what the error says a cluster lacks.
    pub fn runs(&self, feature: &'static str) -> Result<&Runs, Error> {
        match &self.backend {
            Backend::Local(runs) => Ok(runs),
            Backend::Cluster(_) => Err(Error::OnlyLocal(feature)),
        }
    }

    /// `None` is all.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    pub async fn archive(&self) -> Result<Archive, Error> {
        match &self.backend {
            Backend::Local(_) => Archive::local(),
            Backend::Cluster(cluster) => Archive::in_cluster(cluster).await,
        }
    }

    pub(crate) fn cluster(&self) -> Option<&Cluster> {
        match &self.backend {
            Backend::Local(_) => None,
            Backend::Cluster(cluster) => Some(cluster),
        }
    }

    pub async fn find(&self, name: &str) -> Result<Key, Error> {
        let namespace = self.namespace.as_deref();
        if name == LATEST {
            let latest = self.backend.keys(namespace).await?.into_iter().next();
            return latest.ok_or_else(|| self.backend.none_in(namespace));
        }
        match <[Key; 1]>::try_from(self.backend.named(namespace, name).await?) {
            Ok([key]) => Ok(key),
            Err(none) if none.is_empty() => {
                // Only a hint, so whoever may not list goes without it.
                let all = self.backend.keys(namespace).await.unwrap_or_default();
                let names = || all.iter().map(|key| key.name.as_str());
                let suggestion =
                    names().find(|one| one.starts_with(name)).or_else(|| tiphys_api::suggest(name, names()));
                let what = self.backend.describe(namespace, name);
                Err(Error::NotFound { what, suggestion: suggestion.map(str::to_owned) })
            }
            Err(several) => {
                let namespaces = several.into_iter().map(|key| key.namespace).collect();
                Err(Error::Ambiguous { name: name.to_owned(), namespaces })
            }
        }
    }

    /// Like [`Workflows::find`] in one namespace, without the search for what may have been meant.
    pub(crate) async fn named(&self, name: &str) -> Result<Option<Key>, Error> {
        let namespace = self.namespace.as_deref();
        let keys =
            if name == LATEST { self.backend.keys(namespace).await } else { self.backend.named(namespace, name).await };
        Ok(keys?.into_iter().next())
    }

    pub async fn get(&self, key: &Key) -> Result<Record, Error> {
        self.backend.get(key).await
    }

    pub async fn list(&self, filter: &Filter, detail: Detail) -> Result<Listing, Error> {
        self.backend.list(self.namespace.as_deref(), filter, detail).await
    }

    /// Returns once the workflow's controller, or its process, has been asked.
    pub async fn edit(&self, key: &Key, edit: &Edit) -> Result<(), Error> {
        if let Some(remote) = self.remote(key) {
            return remote.edit(edit, &self.get(key).await?).await;
        }
        self.backend.change(key, &|record| edit.plan(record)).await?;
        if matches!(self.backend, Backend::Local(_)) { edit.await_effect(self, key).await } else { Ok(()) }
    }

    pub async fn delete(&self, key: &Key, finalizers: Finalizers) -> Result<(), Error> {
        if let Some(remote) = self.remote(key) {
            return remote.delete(finalizers).await;
        }
        self.backend.delete(key, finalizers).await
    }
}
