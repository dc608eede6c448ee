//! Starting and ending operations, and deleting an app.

use jiff::Timestamp;
use serde_json::json;
use tiphys_api::cd::names::{annotation, finalizer};
use tiphys_api::cd::{Application, Operation, OperationInitiator, OperationPhase};
use tiphys_gitops::history;

use super::{AppName, Apps, Error, Stored};

const CASCADE_FINALIZERS: [&str; 3] =
    [finalizer::RESOURCES, finalizer::RESOURCES_FOREGROUND, finalizer::RESOURCES_BACKGROUND];

/// What becomes of an app's objects when it is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cascade {
    /// They stay.
    Off,
    /// They are deleted in the way that the app's finalizer says, or else in the foreground.
    On,
    Foreground,
    Background,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Rollback {
    /// An entry of the history; by default the one before the last.
    pub id: Option<i64>,
    pub prune: bool,
    pub dry_run: bool,
}

impl Apps {
    pub async fn rollback(&self, name: &AppName, rollback: Rollback) -> Result<Stored, crate::Error> {
        if let Some(remote) = self.remote(name) {
            return remote.rollback(&self.get(name).await?.app, rollback).await;
        }
        let initiated_by = self.initiator().await;
        self.start(name, |app| {
            if app.spec.automated().is_some() {
                return Err(Error::Automated { name: self.handle(app), action: "roll back".to_owned() });
            }
            let mut sync = history::rollback(app, rollback.id)?;
            (sync.prune, sync.dry_run) = (rollback.prune, rollback.dry_run);
            Ok(Operation { sync: Some(sync), initiated_by: initiated_by.clone(), ..Operation::default() })
        })
        .await
    }

    /// Stores the operation that `make` gives for the app as it is at that moment.
    pub(super) async fn start(
        &self,
        name: &AppName,
        make: impl Fn(&Application) -> Result<Operation, Error>,
    ) -> Result<Stored, crate::Error> {
        self.change(name, "sync", |app| {
            self.require_idle(app)?;
            app.operation = Some(make(app)?);
            app.status.operation_state = None;
            Ok(())
        })
        .await
    }

    pub(super) fn require_idle(&self, app: &Application) -> Result<(), Error> {
        if app.is_being_deleted() {
            return Err(Error::Deleting(self.handle(app)));
        }
        if app.operation.is_some() { Err(Error::Busy(self.handle(app))) } else { Ok(()) }
    }

    /// An operation that no controller has begun is withdrawn.
    pub async fn terminate(&self, name: &AppName) -> Result<Stored, crate::Error> {
        if let Some(remote) = self.remote(name) {
            let before = self.get(name).await?;
            return remote.terminate().await.map(|()| before);
        }
        self.change(name, "sync", |app| {
            match app.status.operation_state.as_mut().filter(|state| !state.phase.is_completed()) {
                Some(state) => state.phase = OperationPhase::Terminating,
                None if app.operation.is_some() => app.operation = None,
                None => return Err(Error::Idle(self.handle(app))),
            }
            Ok(())
        })
        .await
    }

    /// Lets the prunes and deletions that wait for confirmation go ahead.
    pub async fn confirm_deletion(&self, name: &AppName) -> Result<Stored, crate::Error> {
        self.change(name, "update", |app| {
            approve_deletion(app, Timestamp::now());
            Ok(())
        })
        .await
    }

    /// Returns the app as it was just before. A controller deletes its objects, and only then does it go.
    pub async fn delete(&self, name: &AppName, cascade: Cascade) -> Result<Stored, crate::Error> {
        if let Some(remote) = self.remote(name) {
            let before = self.get(name).await?;
            return remote.delete(cascade).await.map(|()| before);
        }
        let stored = self.change(name, "delete", |app| {
            set_cascade(app, cascade);
            Ok(())
        });
        let stored = stored.await?;
        self.beside(name)?.delete(&name.name, stored.app.metadata.uid.as_deref().unwrap_or_default()).await?;
        Ok(stored)
    }

    async fn change(
        &self,
        name: &AppName,
        action: &str,
        change: impl Fn(&mut Application) -> Result<(), Error>,
    ) -> Result<Stored, crate::Error> {
        let permitted = async |app: &mut Application| {
            self.permit(action, app)?;
            Ok(change(app)?)
        };
        let edited = self.beside(name)?.edit(&name.name, permitted).await?;
        Ok(Stored::new(edited.object))
    }

    /// The caller, by the name that the API server knows. It is only for the record, so it may be empty.
    pub(super) async fn initiator(&self) -> OperationInitiator {
        if let Some(caller) = &self.caller {
            return OperationInitiator { username: caller.name().to_owned(), automated: false };
        }
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let reviews = self.plane.cluster().collection(crate::cluster::Kind::SelfSubjectReview, None);
        let answer = async { reviews.ok()?.create(&review, false).await.ok() }.await.unwrap_or_default();
        let username = answer["status"]["userInfo"]["username"].as_str().unwrap_or_default().to_owned();
        OperationInitiator { username, automated: false }
    }
}

/// An approval counts for what was asked before it, so a clock that is behind the cluster's must not date it earlier.
pub(super) fn approve_deletion(app: &mut Application, now: Timestamp) {
    let started_at = app.status.operation_state.as_ref().and_then(|state| state.started_at.as_ref());
    let asked = started_at.into_iter().chain(&app.metadata.deletion_timestamp).map(|time| time.0);
    let time = asked.fold(now, Timestamp::max);
    app.metadata
        .annotations
        .get_or_insert_default()
        .insert(annotation::DELETION_APPROVED.to_owned(), format!("{time:.0}"));
}

fn set_cascade(app: &mut Application, cascade: Cascade) {
    let wanted = match cascade {
        Cascade::Off => None,
        // No finalizer can be added once the deletion has begun.
        _ if app.is_being_deleted() => return,
        Cascade::On if app.cascade().is_some() => return,
        Cascade::On => Some(finalizer::RESOURCES),
        Cascade::Foreground => Some(finalizer::RESOURCES_FOREGROUND),
        Cascade::Background => Some(finalizer::RESOURCES_BACKGROUND),
    };
    let mut finalizers = app.metadata.finalizers.take().unwrap_or_default();
    finalizers.retain(|name| !CASCADE_FINALIZERS.contains(&name.as_str()));
    finalizers.extend(wanted.map(str::to_owned));
    app.metadata.finalizers = Some(finalizers).filter(|finalizers| !finalizers.is_empty());
}
