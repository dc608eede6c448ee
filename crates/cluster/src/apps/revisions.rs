//! What each branch, tag or range stands for now. Apps that ask the same share the answer, and each repository has
//! one timer.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tiphys_gitops::render::{RevisionQuery, SourceError};
use tiphys_gitops::repository::without_password;

use super::desk::{AppId, Desk, Purpose, Stir};
use crate::plane::Plane;
use crate::seam::{Job, JobId};

type Resolved = Result<String, SourceError>;

#[derive(Default)]
pub(super) struct Revisions {
    polls: BTreeMap<RevisionQuery, Poll>,
    timers: BTreeMap<String, Timestamp>,
}

#[derive(Default)]
struct Poll {
    apps: BTreeSet<AppId>,
    waiting: BTreeSet<AppId>,
    answer: Option<(JobId, Resolved)>,
    in_flight: Option<JobId>,
    /// An answer from an earlier job will not do.
    wanted_since: JobId,
}

impl Poll {
    fn want(&mut self, query: &RevisionQuery, since: JobId, plane: &Plane, desk: &mut Desk) {
        self.wanted_since = self.wanted_since.max(since);
        if self.in_flight.is_none() && self.answer.as_ref().is_none_or(|(job, _)| *job < self.wanted_since) {
            let job = Job::Resolve(query.clone(), Arc::clone(&plane.repositories));
            self.in_flight = Some(desk.start(Purpose::Resolve(query.clone()), job));
        }
    }
}

impl Revisions {
    /// An answer that the repository gave after `since`. If there is none yet, the app is woken when it has come.
    pub(super) fn ask(
        &mut self,
        app: AppId,
        query: &RevisionQuery,
        since: JobId,
        plane: &Plane,
        desk: &mut Desk,
    ) -> Option<Resolved> {
        if !self.timers.contains_key(&query.repo_url) {
            self.set_timer(&query.repo_url, plane, desk.now);
        }
        let poll = self.polls.entry(query.clone()).or_default();
        poll.apps.insert(app);
        if let Some((_, answer)) = poll.answer.as_ref().filter(|(job, _)| *job >= since) {
            return Some(answer.clone());
        }
        poll.waiting.insert(app);
        poll.want(query, since, plane, desk);
        None
    }

    /// Asks again, while the last answer stays in use.
    pub(super) fn recheck(&mut self, query: &RevisionQuery, plane: &Plane, desk: &mut Desk) {
        if let Some(poll) = self.polls.get_mut(query) {
            poll.want(query, desk.moment(), plane, desk);
        }
    }

    /// The credentials or the interval may have changed.
    pub(super) fn recheck_all(&mut self, plane: &Plane, desk: &mut Desk) {
        self.timers.clear();
        self.polls.iter_mut().for_each(|(query, poll)| poll.want(query, desk.moment(), plane, desk));
    }

    pub(super) fn leave(&mut self, app: AppId, query: &RevisionQuery, desk: &mut Desk) {
        let Some(poll) = self.polls.get_mut(query) else { return };
        poll.waiting.remove(&app);
        if poll.apps.remove(&app) && poll.apps.is_empty() {
            poll.in_flight.into_iter().for_each(|job| desk.cancel(job));
            self.polls.remove(query);
        }
    }

    pub(super) fn resolved(
        &mut self,
        query: &RevisionQuery,
        job: JobId,
        new: Resolved,
        plane: &Plane,
        desk: &mut Desk,
    ) {
        let Some(poll) = self.polls.get_mut(query) else { return };
        if poll.answer.as_ref().is_none_or(|(_, old)| *old != new) {
            desk.wake(poll.apps.iter().copied(), Stir::Source);
        }
        desk.wake(std::mem::take(&mut poll.waiting), Stir::Nudge);
        (poll.answer, poll.in_flight) = (Some((job, new)), None);
        poll.want(query, JobId::default(), plane, desk);
    }

    pub(super) fn poll_due(&mut self, plane: &Plane, desk: &mut Desk) {
        let due: Vec<_> = self.timers.extract_if(.., |_, time| *time <= desk.now).collect();
        for (repo_url, _) in due {
            tracing::debug!("polling {}", without_password(&repo_url));
            let first = RevisionQuery { repo_url: repo_url.clone(), ..RevisionQuery::default() };
            // The apps' turns set the timer again.
            for (query, poll) in self.polls.range_mut(first..).take_while(|(query, _)| query.repo_url == repo_url) {
                poll.want(query, desk.moment(), plane, desk);
                desk.wake(poll.apps.iter().copied(), Stir::Poll);
            }
        }
    }

    pub(super) fn wake_at(&self) -> Option<Timestamp> {
        self.timers.values().copied().min()
    }

    fn set_timer(&mut self, repo_url: &str, plane: &Plane, now: Timestamp) {
        let settings = &plane.rules.settings;
        let Some(interval) = settings.poll_interval else { return };
        let mut hasher = DefaultHasher::new();
        repo_url.hash(&mut hasher);
        // A short interval is not to be drowned by the default jitter.
        let jitter: Duration = settings.poll_jitter.min(interval / 2) / 1000 * (hasher.finish() % 1000) as u32;
        self.timers.extend(now.checked_add(interval.saturating_add(jitter)).map(|time| (repo_url.to_owned(), time)));
    }
}
