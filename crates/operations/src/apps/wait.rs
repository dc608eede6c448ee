//! Following an app until it reaches a goal.

use std::time::Duration;

use futures_util::StreamExt;
use kube::runtime::watcher;
use serde_json::json;
use tiphys_api::cd::names::annotation;
use tiphys_api::cd::{Application, OperationState, RefreshType};
use tokio::time::{Instant, sleep_until};

use super::{AppName, Apps, Goal, Pending, Stored};
use crate::Error;
use crate::cluster::{self, Seen};

/// How often an observer hears from a wait in which nothing happens.
pub(super) const TICK: Duration = Duration::from_secs(1);

pub enum Progress<'a> {
    /// It comes with each change, and each second without one.
    Waiting { app: &'a Application, pending: &'a Pending },
    /// The wait goes on.
    Interrupted(&'a str),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Reached,
    /// With what turned Degraded.
    Degraded(String),
    /// The app has gone, which was not the goal.
    Deleted,
    TimedOut(Pending),
}

pub struct Waited {
    pub last: Stored,
    /// The first operation that ended meanwhile. An automated one may have taken its place in `last`.
    pub operation: Option<OperationState>,
    pub ending: Ending,
}

impl Apps {
    /// Asks the controller to compare the app again. The annotation goes when it has.
    pub async fn request_refresh(&self, name: &AppName, kind: RefreshType) -> Result<Stored, Error> {
        let stored = self.get(name).await?;
        if stored.app.requested_refresh() == Some(RefreshType::Hard) {
            return Ok(stored);
        }
        if let Some(remote) = self.remote(name) {
            remote.request_refresh(kind).await?;
            return self.get(name).await;
        }
        let patch = json!({"metadata": {"annotations": {annotation::REFRESH: kind.as_str()}}});
        Ok(Stored::new(self.beside(name)?.merge(&name.name, &patch).await?))
    }

    /// `from` is the app as it was just read or written.
    pub async fn wait(
        &self,
        from: Stored,
        goal: &Goal,
        timeout: Option<Duration>,
        observe: &mut dyn FnMut(Progress<'_>),
    ) -> Result<Waited, Error> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let name = AppName::of(&from.app);
        let only_it = watcher::Config::default().fields(&format!("metadata.name={}", name.name));
        let mut news = self.beside(&name)?.watch(only_it);
        let mut is_status_old = lags_behind_operation(&from.app);
        let (mut last, mut operation) = (from, None);
        let ending = loop {
            if is_status_old && !is_operating(&last.app) && !goal.deleted {
                is_status_old = false;
                last = self.refreshed_if_allowed(last).await?;
            }
            if !goal.objects.is_empty() && !goal.health.is_empty() {
                self.fill_in_health(&mut last.app).await;
            }
            let Some(pending) = goal.pending(&last.app) else { break Ending::Reached };
            observe(Progress::Waiting { app: &last.app, pending: &pending });
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                break Ending::TimedOut(pending);
            }
            let tick = Instant::now() + TICK;
            let seen = tokio::select! {
                Some(seen) = news.next() => seen?,
                () = sleep_until(deadline.map_or(tick, |deadline| deadline.min(tick))) => continue,
            };
            let next = match seen {
                Seen::All(mut all) => all.pop(),
                Seen::Changed(object) => Some(object),
                Seen::Deleted(_) => None,
                Seen::Interrupted(notice) => {
                    observe(Progress::Interrupted(&notice));
                    continue;
                }
            };
            let Some(next) = next.map(Stored::new).filter(|next| next.app.metadata.uid == last.app.metadata.uid) else {
                break if goal.deleted { Ending::Reached } else { Ending::Deleted };
            };
            // The watch may deliver what came before our own request to refresh.
            if version(&next.app) <= version(&last.app) {
                continue;
            }
            let earlier = std::mem::replace(&mut last, next);
            if let Some(ended) = operation_that_ended(&earlier.app, &last.app) {
                is_status_old |= !is_dry_run(ended);
                operation.get_or_insert_with(|| ended.clone());
            }
            if let Some(degraded) = goal.newly_degraded(&earlier.app, &last.app) {
                break Ending::Degraded(degraded);
            }
        };
        Ok(Waited { last, operation, ending })
    }

    /// Times count whole seconds, so only a refresh proves that a status comes from after an operation.
    async fn refreshed_if_allowed(&self, stored: Stored) -> Result<Stored, Error> {
        match self.request_refresh(&AppName::of(&stored.app), RefreshType::Normal).await {
            Err(Error::NotFound { .. } | Error::Cluster(cluster::Error::Forbidden(_))) => Ok(stored),
            refreshed => refreshed,
        }
    }
}

fn version(app: &Application) -> u64 {
    app.metadata.resource_version.as_ref().and_then(|version| version.parse().ok()).unwrap_or_default()
}

fn is_operating(app: &Application) -> bool {
    app.operation.is_some() || app.status.operation_state.as_ref().is_some_and(|state| !state.phase.is_completed())
}

fn is_dry_run(state: &OperationState) -> bool {
    state.operation.sync.as_ref().is_some_and(|sync| sync.dry_run)
}

fn operation_that_ended<'a>(earlier: &Application, app: &'a Application) -> Option<&'a OperationState> {
    let state = app.status.operation_state.as_ref().filter(|state| state.phase.is_completed())?;
    (earlier.status.operation_state.as_ref() != Some(state)).then_some(state)
}

fn lags_behind_operation(app: &Application) -> bool {
    let ended = app.status.operation_state.as_ref().filter(|state| state.phase.is_completed() && !is_dry_run(state));
    let compared_at = app.status.reconciled_at.as_ref().map(|time| time.0);
    ended.and_then(|state| state.finished_at.as_ref()).is_some_and(|ended| compared_at < Some(ended.0))
}
