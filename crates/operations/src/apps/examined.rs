//! Looking at an app's manifests and live objects: from this machine, or by asking a server.

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use tiphys_api::cd::{Application, ResourceStatus, SyncStatusCode};
use tiphys_gitops::actions::{Action, Parameters};
use tiphys_gitops::diff::Diff;
use tiphys_gitops::discovery::Discovery;
use tiphys_gitops::resource::ResourceKey;
use tiphys_gitops::tree::Tree;

use super::objects::key_of;
use super::remote::RemoteApp;
use super::{Apps, Depth, Inspection, Manifests, Pick, Subject, Version};
use crate::Error;

const REQUESTS_AT_ONCE: usize = 8;

pub struct Examined {
    apps: Apps,
    app: Application,
    examiner: Examiner,
}

enum Examiner {
    Here(Box<Subject>),
    Server(RemoteApp),
}

/// An app's objects as a tree, with how each compares.
pub struct Outline {
    pub tree: Tree,
    pub sync: BTreeMap<ResourceKey, SyncStatusCode>,
}

impl Inspection<'_> {
    pub fn outline(&self) -> Outline {
        let sync = self.comparison.resources.iter().filter_map(|it| Some((it.key.clone(), it.sync_status()?)));
        Outline { tree: self.tree.clone(), sync: sync.collect() }
    }
}

impl Apps {
    pub async fn examine(&self, app: Application) -> Result<Examined, Error> {
        match self.remote(&super::AppName::of(&app)) {
            Some(remote) => Ok(Examined { apps: self.clone(), app, examiner: Examiner::Server(remote) }),
            None => Ok(self.examine_here(self.subject(app).await?)),
        }
    }

    pub fn examine_here(&self, subject: Subject) -> Examined {
        Examined { apps: self.clone(), app: subject.app.clone(), examiner: Examiner::Here(Box::new(subject)) }
    }
}

impl Examined {
    pub fn app(&self) -> &Application {
        &self.app
    }

    pub async fn differences(&self, version: &Version) -> Result<BTreeMap<ResourceKey, Diff>, Error> {
        let subject = match &self.examiner {
            Examiner::Server(remote) => return remote.differences(version).await,
            Examiner::Here(subject) => subject,
        };
        let inspection = self.apps.inspect(subject, version, Depth::Objects).await?;
        inspection.warnings().for_each(|warning| (self.apps.warn)(&warning));
        inspection.differences()
    }

    pub async fn manifests(&self, version: &Version) -> Result<Manifests, Error> {
        match &self.examiner {
            Examiner::Server(remote) => remote.manifests(&self.app, version).await,
            Examiner::Here(subject) => self.apps.manifests(subject, version).await,
        }
    }

    pub async fn live_objects(&self, version: &Version) -> Result<Vec<Value>, Error> {
        match &self.examiner {
            Examiner::Server(remote) => remote.live_objects(version).await,
            Examiner::Here(subject) => Ok(self.apps.inspect(subject, version, Depth::Objects).await?.live_objects()),
        }
    }

    pub async fn outline(&self) -> Result<Outline, Error> {
        let subject = match &self.examiner {
            Examiner::Server(remote) => return remote.outline(&self.app).await,
            Examiner::Here(subject) => subject,
        };
        let inspection = self.apps.inspect(subject, &Version::default(), Depth::Tree).await?;
        inspection.comparison.error().into_iter().for_each(|error| (self.apps.warn)(error));
        Ok(inspection.outline())
    }

    /// Among those that the app's status lists. One that has no sync status is not the app's.
    pub fn pick(&self, pick: &Pick) -> Result<Vec<&ResourceStatus>, Error> {
        let own = self.app.status.resources.iter().filter(|object| object.status.is_some() || object.hook);
        let own: BTreeMap<_, _> = own.map(|object| (key_of(object), object)).collect();
        Ok(pick.among(self.app.name(), own.keys())?.iter().map(|key| own[key]).collect())
    }

    /// For each of some objects of the app's status. One that does not exist has none.
    pub async fn actions(&self, objects: &[&ResourceStatus]) -> Result<Vec<Vec<Action>>, Error> {
        let subject = match &self.examiner {
            Examiner::Server(remote) => {
                return stream::iter(objects)
                    .map(|it| remote.actions(it))
                    .buffered(REQUESTS_AT_ONCE)
                    .try_collect()
                    .await;
            }
            Examiner::Here(subject) => subject,
        };
        let discovery = &subject.discover().await?;
        let actions = async |object: &ResourceStatus| match subject.read_listed(discovery, object).await? {
            Some(live) => subject.actions(&live),
            None => Ok(Vec::new()),
        };
        stream::iter(objects).map(|object| actions(object)).buffered(REQUESTS_AT_ONCE).try_collect().await
    }

    pub async fn run_action(&self, object: &ResourceStatus, name: &str, parameters: &Parameters) -> Result<(), Error> {
        let subject = match &self.examiner {
            Examiner::Server(remote) => return remote.run_action(object, name, parameters).await,
            Examiner::Here(subject) => subject,
        };
        let missing =
            || Error::NotFound { what: format!("live {} named {}", object.kind, object.name), suggestion: None };
        let live = subject.read_listed(&subject.discover().await?, object).await?.ok_or_else(missing)?;
        subject.run_action(&live, name, parameters).await
    }
}

impl Subject {
    async fn read_listed(&self, discovery: &Discovery, object: &ResourceStatus) -> Result<Option<Value>, Error> {
        let Some(kind) = discovery.preferred(&object.group, &object.kind) else { return Ok(None) };
        let live = self.destination.get(kind, &object.namespace, &object.name).await;
        Ok(live.map_err(|cause| self.unusable(cause))?.map(|live| live.to_json()))
    }
}
