//! Syncs an app that is not stored. This drives the machine that the controller drives, with its state in memory.

mod namesakes;

use std::future::pending;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use jiff::Timestamp;
use tiphys_api::cd::{Application, ApplicationStatus, HealthStatus, OperationPhase, SyncStatusCode};
use tiphys_gitops::compare::Context;
use tiphys_gitops::effect::{Answer, Effect, Facts, NoCache};
use tiphys_gitops::resource::ResourceKey;
use tiphys_gitops::sync::{Run, Wait, conclude};
use tiphys_gitops::why::{Explanation, Reason};
use tokio::sync::oneshot;

use self::namesakes::beware_of_twin;
use super::objects::key_of;
use super::operate::approve_deletion;
use super::sync::{Resolved, require_open_window};
use super::wait::TICK;
use super::why::explain_unstored;
use super::{Apps, Depth, Error, Inspection, Pending, Progress, Subject, SyncRequest};

pub struct Once {
    pub timeout: Option<Duration>,
    /// Nobody can confirm them later, so without this a sync that comes to a prune that needs it ends.
    pub confirms_prunes: bool,
    /// Ends the sync as `terminate-op` does.
    pub stop: oneshot::Receiver<()>,
}

pub struct SyncedOnce<'a> {
    /// With the status that a controller would have given it.
    pub app: Application,
    /// Of the cluster as the sync left it.
    pub inspection: Inspection<'a>,
    /// Why it was ended early, if it was.
    pub interruption: Option<String>,
    /// What a failed sync failed on.
    pub failure: Option<Reason>,
}

struct Driver<'a> {
    subject: &'a Subject,
    app: Application,
    run: Run,
    /// What the current attempt began with.
    inspection: Inspection<'a>,
    confirms_prunes: bool,
    interruption: Option<String>,
}

impl Apps {
    /// `depth` is the least of the last inspection.
    pub async fn sync_once<'a>(
        &self,
        subject: &'a Subject,
        request: &SyncRequest,
        once: Once,
        depth: Depth,
        observe: &mut dyn FnMut(Progress<'_>),
    ) -> Result<SyncedOnce<'a>, crate::Error> {
        require_open_window(subject.windows().as_ref())?;
        self.beware_of_namesake(&subject.app, request).await?;
        let mut app = subject.app.clone();
        let mut interrupted = std::pin::pin!(interruption(once.stop, once.timeout).fuse());

        let version = request.version_to_render();
        let mut inspecting = std::pin::pin!(self.inspect(subject, &version, Depth::Objects));
        let inspection = loop {
            tokio::select! {
                inspection = &mut inspecting => break inspection?,
                cause = &mut interrupted => return Err(Error::Interrupted(cause).into()),
                () = tokio::time::sleep(TICK) => observe(Progress::Waiting { app: &app, pending: &Pending::Render }),
            }
        };
        inspection.warnings().for_each(|warning| (self.warn)(&warning));
        let comparison = Some(&inspection.comparison).filter(|comparison| comparison.error().is_none());
        let objects = comparison.map(|comparison| request.select_in(comparison)).transpose()?.unwrap_or_default();
        if request.prune && !request.dry_run && !once.confirms_prunes {
            comparison.map(beware_of_twin).transpose()?;
        }
        let resolved = Resolved {
            revisions: inspection.revisions(),
            objects,
            initiated_by: self.initiator().await,
            ..Resolved::default()
        };
        app.operation = Some(request.to_operation(&app, &resolved));
        app.status = inspection.status();
        let run = Run::of(&app, Timestamp::now()).expect("the app has an operation");
        let mut driver =
            Driver { subject, app, run, inspection, confirms_prunes: once.confirms_prunes, interruption: None };
        driver.offer_comparison();
        driver.drive(self, request, interrupted, observe).await?;

        Ok(driver.finish(self, request, depth).await)
    }
}

/// Ends, with the reason, when the sync should.
async fn interruption(stop: oneshot::Receiver<()>, timeout: Option<Duration>) -> String {
    tokio::select! {
        Ok(()) = stop => "the sync was interrupted".to_owned(),
        Some(limit) = async { tokio::time::sleep(timeout?).await; timeout } => format!("the sync timed out after {limit:?}"),
        else => pending().await,
    }
}

impl<'a> Driver<'a> {
    async fn drive(
        &mut self,
        apps: &Apps,
        request: &SyncRequest,
        mut interrupted: impl Future<Output = String> + Unpin,
        observe: &mut dyn FnMut(Progress<'_>),
    ) -> Result<(), crate::Error> {
        let destination = &self.subject.destination;
        let mut calls = FuturesUnordered::new();
        loop {
            if let Some(wanted) = self.run.wanted() {
                let pinned = if wanted.revisions.iter().any(String::is_empty) { Vec::new() } else { wanted.revisions };
                let version = SyncRequest { pinned, ..request.clone() }.version_to_render();
                tokio::select! {
                    inspection = apps.inspect(self.subject, &version, Depth::Objects) => self.retry_with(inspection),
                    cause = &mut interrupted => self.interrupt(cause),
                }
            }
            self.app.status.operation_state = Some(self.run.state().clone());
            let context = Context { app: &self.app, ..self.inspection.context() };
            let decision = self
                .run
                .decide(&Facts { context: &context, health: &self.subject.checks, cache: &NoCache }, Timestamp::now());
            for (id, effect) in decision.effects {
                calls.push(async move {
                    let answer = destination.perform(&effect).await;
                    (id, effect, answer)
                });
            }
            if self.run.is_finished() {
                return Ok(());
            }
            let has_moved = self.app.status.operation_state.as_ref() != Some(self.run.state());
            if has_moved || self.run.wanted().is_some() || self.answer_confirmation() {
                continue;
            }
            observe(Progress::Waiting {
                app: &self.app,
                pending: &Pending::Operation(self.run.state().message.clone()),
            });
            let until = |time: Timestamp| Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default();
            tokio::select! {
                Some(first) = calls.next() => {
                    let ready = std::iter::from_fn(|| calls.next().now_or_never().flatten());
                    for (id, effect, answer) in std::iter::once(first).chain(ready) {
                        self.note_health(&effect, &answer);
                        self.run.answered(id, answer, Timestamp::now());
                    }
                }
                cause = &mut interrupted => self.interrupt(cause),
                () = tokio::time::sleep(decision.wake_at.map_or(TICK, until).min(TICK)) => {}
            }
        }
    }

    async fn finish(self, apps: &Apps, request: &SyncRequest, depth: Depth) -> SyncedOnce<'a> {
        let Self { subject, mut app, run, mut inspection, interruption, .. } = self;
        let has_failed = run.state().phase == OperationPhase::Failed && interruption.is_none();
        app.status = ApplicationStatus::default();
        let version = SyncRequest { pinned: inspection.revisions(), ..request.clone() }.version_to_render();
        if inspection.rendered.is_none() {
            app.status = inspection.status();
        } else {
            match apps.inspect(subject, &version, if has_failed { Depth::Tree } else { depth }).await {
                Ok(last) => (app.status, inspection) = (last.status(), last),
                Err(error) => {
                    (apps.warn)(&format!("cannot see what the sync has left: {error}"));
                    app.status.sync.status = Some(SyncStatusCode::Unknown);
                }
            }
        }
        if request.version.local.is_some() {
            app.status.sync.revision = "local".to_owned();
        }
        conclude(&mut app, run.state());
        let explanation = has_failed.then(|| explain_unstored(subject, &app, &inspection));
        SyncedOnce { failure: explanation.and_then(Explanation::into_failure), app, inspection, interruption }
    }

    fn offer_comparison(&mut self) {
        let context = Context { app: &self.app, ..self.inspection.context() };
        let facts = Facts { context: &context, health: &self.subject.checks, cache: &NoCache };
        self.run.compared(&self.inspection.comparison, &self.inspection.revisions(), &facts);
    }

    fn retry_with(&mut self, inspection: Result<Inspection<'a>, crate::Error>) {
        match inspection {
            Ok(inspection) => {
                self.inspection = inspection;
                self.offer_comparison();
            }
            Err(error) => self.run.cannot_compare(&format!("ComparisonError: {error}")),
        }
    }

    fn interrupt(&mut self, cause: String) {
        let waiting = self.run.waiting().map(|wait| format!(" while {wait}")).unwrap_or_default();
        self.interruption.get_or_insert(cause + &waiting);
        self.run.terminate();
    }

    /// Returns whether the run waited for one.
    fn answer_confirmation(&mut self) -> bool {
        if !matches!(self.run.waiting(), Some(Wait::Confirmation(_))) {
            return false;
        }
        if self.confirms_prunes {
            approve_deletion(&mut self.app, Timestamp::now());
        } else {
            self.interrupt("the sync was ended".to_owned());
            self.interruption
                .iter_mut()
                .for_each(|cause| cause.push_str("\nTo confirm, run it again with --assumeYes."));
        }
        true
    }

    /// The machine reads the objects that it waits for, which tells the observer how they are doing.
    fn note_health(&mut self, effect: &Effect, answer: &Answer) {
        let (Effect::Get(_), Ok(object)) = (effect, answer) else { return };
        let key = ResourceKey::of(object);
        if let Some(listed) =
            self.app.status.resources.iter_mut().find(|listed| listed.name == key.name && key_of(listed) == key)
        {
            listed.health = self.subject.checks.health(object, Timestamp::now()).as_ref().map(HealthStatus::from);
        }
    }
}
