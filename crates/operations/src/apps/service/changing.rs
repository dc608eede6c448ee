//! Storing, syncing and deleting an app.

use std::collections::BTreeMap;

use serde_json::Value;
use tiphys_api::cd::{Application, ApplicationSpec};
use tiphys_gitops::diff::Diff;
use tiphys_gitops::resource::ResourceKey;

use super::{AppService, Target, Visit};
use crate::apps::directory::Brief;
use crate::apps::{
    AppName, Cascade, Checking, Created, Depth, Existing, PatchKind, Rollback, Stored, SyncRequest, amend,
};
use crate::{Caller, Error};

/// None of them reaches the app's status or its operation.
pub enum Amendment {
    Spec(Box<ApplicationSpec>),
    /// Its spec, labels, annotations and finalizers.
    Whole(Box<Application>),
    Patch(PatchKind, Value),
}

pub struct Preview {
    /// For [`SyncRequest::pinned`], so that what is synced is what was shown.
    pub revisions: Vec<String>,
    pub changes: BTreeMap<ResourceKey, Diff>,
}

impl AppService {
    pub async fn create(
        &self,
        caller: &Caller,
        mut app: Application,
        existing: Existing,
        checking: Checking,
    ) -> Result<Stored, Error> {
        app.metadata.namespace = Some(self.directory.namespace(app.metadata.namespace.as_deref()).await?);
        let (service, caller, apps) = (self.clone(), caller.clone(), self.acting(caller));
        self.run(move || async move {
            let outcome = apps.create(&app, existing, checking).await?;
            let name = AppName::of(&app);
            let visit = Visit { stored: apps.get(&name).await?.concealed(), service, caller, apps, name };
            Ok(match outcome {
                Created::New => visit.done(visit.stored.clone(), "ResourceCreated", "created application").await,
                Created::Updated => {
                    visit.done(visit.stored.clone(), "ResourceUpdated", "updated application spec").await
                }
                Created::Unchanged => visit.stored,
            })
        })
        .await
    }

    pub async fn update(
        &self,
        caller: &Caller,
        target: &Target,
        amendment: Amendment,
        checking: Checking,
    ) -> Result<Stored, Error> {
        self.visit(caller, target, "update", async move |visit| {
            let changed = visit.apps.change_spec(&visit.name, checking, |app| {
                match &amendment {
                    Amendment::Spec(spec) => app.spec.clone_from(spec),
                    Amendment::Whole(whole) => amend::adopt(app, whole),
                    Amendment::Patch(kind, patch) => amend::patch(app, *kind, patch)?,
                }
                Ok(())
            });
            let Some(changed) = changed.await? else { return Ok(visit.stored) };
            Ok(visit.done(changed, "ResourceUpdated", "updated application spec").await)
        })
        .await
    }

    /// What a sync would create, change and prune.
    pub async fn preview(&self, caller: &Caller, target: &Target, request: SyncRequest) -> Result<Preview, Error> {
        self.visit(caller, target, "get", async move |Visit { apps, stored, .. }| {
            let subject = apps.subject(stored.app).await?;
            let inspection = apps.inspect(&subject, &request.version_to_render(), Depth::Objects).await?;
            Ok(Preview { revisions: inspection.revisions(), changes: inspection.differences_within(&request)? })
        })
        .await
    }

    pub async fn sync(&self, caller: &Caller, target: &Target, request: SyncRequest) -> Result<Stored, Error> {
        self.visit(caller, target, "sync", async move |visit| {
            let started = visit.apps.sync(&visit.name, &request).await?;
            let sync = started.app.operation.iter().find_map(|operation| operation.sync.clone()).unwrap_or_default();
            let partial = if sync.resources.is_empty() { "" } else { "partial " };
            let aim = match sync.manifests.is_empty() {
                true => format!("to {}{}", sync.revision, sync.revisions.join(",")),
                false => "locally".to_owned(),
            };
            Ok(visit.done(started, "OperationStarted", &format!("initiated {partial}sync {aim}")).await)
        })
        .await
    }

    pub async fn rollback(&self, caller: &Caller, target: &Target, rollback: Rollback) -> Result<Stored, Error> {
        self.visit(caller, target, "sync", async move |visit| {
            let started = visit.apps.rollback(&visit.name, rollback).await?;
            let aim = rollback.id.map_or("the sync before the last".to_owned(), |id| id.to_string());
            Ok(visit.done(started, "OperationStarted", &format!("initiated rollback to {aim}")).await)
        })
        .await
    }

    pub async fn terminate(&self, caller: &Caller, target: &Target) -> Result<Stored, Error> {
        self.visit(caller, target, "sync", async |visit| {
            let stored = visit.apps.terminate(&visit.name).await?;
            Ok(visit.done(stored, "ResourceUpdated", "terminated running operation").await)
        })
        .await
    }

    pub async fn confirm_deletion(&self, caller: &Caller, target: &Target) -> Result<Stored, Error> {
        self.visit(caller, target, "update", async |visit| {
            let stored = visit.apps.confirm_deletion(&visit.name).await?;
            Ok(visit.done(stored, "ResourceUpdated", "confirmed deletion").await)
        })
        .await
    }

    pub async fn delete(&self, caller: &Caller, target: &Target, cascade: Cascade) -> Result<(), Error> {
        self.visit(caller, target, "delete", async move |visit| {
            let last = visit.apps.delete(&visit.name, cascade).await?;
            visit.record("ResourceDeleted", "deleted application").await;
            visit.service.directory.catch_up_with_deletion(&Brief::of_app(&last.app)).await;
            Ok(())
        })
        .await
    }
}

impl Visit {
    pub(super) async fn record(&self, reason: &str, deed: &str) {
        self.apps.plane.record(&self.caller, &self.stored.document, reason, deed).await;
    }

    async fn done(&self, written: Stored, reason: &str, deed: &str) -> Stored {
        let brief = Brief::of_app(&written.app);
        tokio::join!(self.record(reason, deed), self.service.directory.catch_up(&brief));
        written.concealed()
    }
}
