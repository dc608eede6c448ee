//! What a caller who may `get` an app can learn of it.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_api::cd::{ApplicationSource, RefreshType, SyncWindow};
use tiphys_api::json::Json;
use tiphys_gitops::links;
use tiphys_gitops::project::{Trigger, Windows, check_source};
use tiphys_gitops::resource::ResourceKey;
use tiphys_source::About;

use super::{AppService, Target, Visit};
use crate::apps::directory::{Brief, Listed};
use crate::apps::{self, Depth, Managed, Manifests, Stored, Subject, Version};
use crate::{Caller, Code, Error};

const MAX_REFRESH_WAIT: Duration = Duration::from_secs(90);
const MANAGED_BY_URL: &str = "argocd.argoproj.io/managed-by-url";

#[derive(Clone, Debug, Default)]
pub struct RevisionRef {
    pub revision: String,
    /// Counted from 0.
    pub source: usize,
    /// The entry of the history whose sources are meant, if not the spec's.
    pub history_id: Option<i64>,
}

pub struct SyncWindows {
    pub assigned: Vec<SyncWindow>,
    pub active: Vec<SyncWindow>,
    /// By hand.
    pub can_sync: bool,
}

impl AppService {
    /// With `refresh`, as it is once the controller has compared it again.
    pub async fn get(&self, caller: &Caller, target: &Target, refresh: Option<RefreshType>) -> Result<Stored, Error> {
        let stored = self.visit(caller, target, "get", async move |visit| match refresh {
            Some(kind) => visit.apps.request_refresh(&visit.name, kind).await,
            None => Ok(visit.stored),
        });
        let stored = stored.await?;
        if refresh.is_none() {
            return Ok(stored);
        }
        let Brief { uid, version, name, .. } = Brief::of_app(&stored.app);
        let roll = &self.directory.roll;
        let is_done = |held: &Listed| held.brief.version >= version && !held.brief.is_refreshing;
        self.directory.catch_up(&Brief::of_app(&stored.app)).await;
        roll.settle(&uid, MAX_REFRESH_WAIT, |held| held.is_none_or(is_done)).await;
        if roll.get(&uid).is_some_and(|held| !is_done(&held)) {
            let message = format!("no controller has refreshed {name} within {} s", MAX_REFRESH_WAIT.as_secs());
            return Err(Code::DeadlineExceeded.error(message));
        }
        self.visit(caller, target, "get", async |visit| Ok(visit.stored)).await
    }

    /// At the revisions that the status speaks of.
    pub async fn managed(&self, caller: &Caller, target: &Target) -> Result<Vec<Managed>, Error> {
        self.visit(caller, target, "get", async |Visit { apps, stored, .. }| {
            let subject = apps.subject(stored.app).await?;
            apps.inspect(&subject, &Version::compared(&subject.app), Depth::Objects).await?.managed()
        })
        .await
    }

    /// A diff that the destination itself has worked out. `unnamed` are objects that the manifests leave out.
    pub async fn rehearse(
        &self,
        caller: &Caller,
        target: &Target,
        manifests: Vec<Value>,
        unnamed: Vec<ResourceKey>,
    ) -> Result<Vec<Managed>, Error> {
        self.visit(caller, target, "get", async move |visit| {
            let subject = visit.live_subject().await?;
            let inspection = visit.apps.inspect(&subject, &Version::compared(&subject.app), Depth::Objects).await?;
            inspection.rehearse(manifests, &unnamed).await
        })
        .await
    }

    pub async fn manifests(&self, caller: &Caller, target: &Target, version: Version) -> Result<Manifests, Error> {
        self.visit(caller, target, "get", async move |Visit { apps, stored, .. }| {
            apps.manifests(&apps.subject(stored.app).await?, &version).await
        })
        .await
    }

    pub async fn about(&self, caller: &Caller, target: &Target, wanted: RevisionRef) -> Result<About, Error> {
        self.visit(caller, target, "get", async move |Visit { apps, stored, .. }| {
            let subject = apps.subject(stored.app).await?;
            let source = wanted.source_in(&subject)?;
            let about = apps.sources()?.about(&source, &subject.project, &subject.rules.repositories).await;
            Ok(about.map_err(apps::Error::from)?)
        })
        .await
    }

    pub async fn windows(&self, caller: &Caller, target: &Target) -> Result<SyncWindows, Error> {
        self.visit(caller, target, "get", async |Visit { apps, stored: Stored { app, .. }, .. }| {
            let missing = || Code::InvalidArgument.error(format!("there is no project {}", app.spec.project_name()));
            let project = apps.rules_for(&app).await?.project_of(&app).ok_or_else(missing)?;
            let windows = Windows::of(&project, &app).map_err(|it| Code::FailedPrecondition.error(it.to_string()))?;
            let now = Timestamp::now();
            Ok(SyncWindows {
                assigned: windows.iter().map(|window| window.spec.clone()).collect(),
                active: windows.iter().filter(|window| window.is_active(now)).map(|it| it.spec.clone()).collect(),
                can_sync: windows.check(Trigger::Manual, None, now).is_ok(),
            })
        })
        .await
    }

    pub async fn links(&self, caller: &Caller, target: &Target) -> Result<Vec<Value>, Error> {
        self.visit(caller, target, "get", async |Visit { apps, stored, .. }| {
            let subject = apps.subject(stored.app).await?;
            Ok(links::render(&subject.rules.settings.api.app_links, &subject.link_data()))
        })
        .await
    }
}

impl RevisionRef {
    fn source_in(self, Subject { app, project, .. }: &Subject) -> Result<ApplicationSource, Error> {
        let invalid = |message: String| Code::InvalidArgument.error(message);
        let sources = match self.history_id.map(|id| app.status.history.iter().find(|entry| entry.id == id).ok_or(id)) {
            None => app.spec.all_sources(),
            Some(Ok(entry)) if entry.sources.is_empty() => std::slice::from_ref(&entry.source),
            Some(Ok(entry)) => &entry.sources,
            Some(Err(id)) => return Err(invalid(format!("the history has no entry with the ID {id}"))),
        };
        let missing = || invalid(format!("there is no source at index {}, only {}", self.source, sources.len()));
        let source = sources.get(self.source).ok_or_else(missing)?;
        // The project may have permitted it then, and no longer.
        check_source(project, &source.repo_url).map_err(|refusal| Code::PermissionDenied.error(refusal.to_string()))?;
        Ok(ApplicationSource { target_revision: self.revision, ..source.clone() })
    }
}

impl Subject {
    /// What a link's template sees. The cluster comes without its credentials.
    pub(super) fn link_data(&self) -> Value {
        let (app, cluster) = (self.app.to_json(), &self.cluster);
        let is_web_address = |url: &&str| url.starts_with("https://") || url.starts_with("http://");
        json!({
            "app": app,
            "application": app,
            "managedByURL": self.app.annotation(MANAGED_BY_URL).filter(is_web_address).unwrap_or(&self.rules.settings.api.url),
            "cluster": {
                "server": cluster.server, "name": cluster.name, "namespaces": cluster.namespaces, "shard": cluster.shard,
                "project": cluster.project, "labels": cluster.labels, "annotations": cluster.annotations,
            },
        })
    }
}
