//! What each branch, tag or range stands for now. Apps that ask the same share the answer, and each repository has
//! one timer.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tiphys_gitops::render::{RevisionQuery, SourceError};
use tiphys_gitops::repository::without_password;

use super::desk::{AppId, Desk, Purpose, Stir};
use crate::plane::Plane;
use crate::seam::{Job, JobId, is_within};

/// The least time between two askings of one question. A storm of refreshes is then no storm for the git server.
const SPACING: SignedDuration = SignedDuration::from_millis(250);

type Resolved = Result<String, SourceError>;
/// The questions that are to be asked, by when they last were.
type Agenda = BTreeSet<(Timestamp, RevisionQuery)>;

#[derive(Default)]
pub(super) struct Revisions {
    polls: BTreeMap<RevisionQuery, Poll>,
    timers: BTreeMap<String, Timestamp>,
    agenda: Agenda,
}

#[derive(Default)]
struct Poll {
    apps: BTreeSet<AppId>,
    waiting: BTreeSet<AppId>,
    answer: Option<(JobId, Resolved)>,
    in_flight: Option<JobId>,
    /// An answer from an earlier job will not do.
    wanted_since: JobId,
    asked_at: Timestamp,
}

impl Poll {
    fn is_wanted(&self) -> bool {
        self.in_flight.is_none() && self.answer.as_ref().is_none_or(|(job, _)| *job < self.wanted_since)
    }

    fn want(&mut self, query: &RevisionQuery, since: JobId, agenda: &mut Agenda) {
        self.wanted_since = self.wanted_since.max(since);
        agenda.extend(self.is_wanted().then(|| (self.asked_at, query.clone())));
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
        poll.want(query, since, &mut self.agenda);
        None
    }

    /// Asks again, while the last answer stays in use.
    pub(super) fn recheck(&mut self, query: &RevisionQuery, desk: &Desk) {
        if let Some(poll) = self.polls.get_mut(query) {
            poll.want(query, desk.moment(), &mut self.agenda);
        }
    }

    /// The credentials or the interval may have changed.
    pub(super) fn recheck_all(&mut self, desk: &Desk) {
        self.timers.clear();
        self.polls.iter_mut().for_each(|(query, poll)| poll.want(query, desk.moment(), &mut self.agenda));
    }

    pub(super) fn leave(&mut self, app: AppId, query: &RevisionQuery, desk: &mut Desk) {
        let Some(poll) = self.polls.get_mut(query) else { return };
        poll.waiting.remove(&app);
        if poll.apps.remove(&app) && poll.apps.is_empty() {
            poll.in_flight.into_iter().for_each(|job| desk.cancel(job));
            self.polls.remove(query);
        }
    }

    pub(super) fn resolved(&mut self, query: &RevisionQuery, job: JobId, new: Resolved, desk: &mut Desk) {
        let Some(poll) = self.polls.get_mut(query) else { return };
        let is_news = poll.answer.as_ref().is_none_or(|(_, old)| *old != new);
        let concerned = is_news.then_some(&poll.apps).into_iter().flatten().copied();
        if poll.waiting.is_empty() {
            desk.wake(concerned, Stir::Source);
        } else {
            desk.bystanders.stand_back(concerned, desk.now);
        }
        desk.wake(std::mem::take(&mut poll.waiting), Stir::Nudge);
        (poll.answer, poll.in_flight) = (Some((job, new)), None);
        poll.want(query, JobId::default(), &mut self.agenda);
    }

    pub(super) fn poll_due(&mut self, desk: &mut Desk) {
        let due: Vec<_> = self.timers.extract_if(.., |_, time| *time <= desk.now).collect();
        for (repo_url, _) in due {
            tracing::debug!("polling {}", without_password(&repo_url));
            let first = RevisionQuery { repo_url: repo_url.clone(), ..RevisionQuery::default() };
            // The apps' turns set the timer again.
            for (query, poll) in self.polls.range_mut(first..).take_while(|(query, _)| query.repo_url == repo_url) {
                poll.want(query, desk.moment(), &mut self.agenda);
                desk.wake(poll.apps.iter().copied(), Stir::Poll);
            }
        }
    }

    pub(super) fn resolve_due(&mut self, plane: &Plane, desk: &mut Desk) {
        let now = desk.now;
        while self.agenda.first().is_some_and(|&(time, _)| !is_within(time, SPACING, now))
            && let Some((_, query)) = self.agenda.pop_first()
        {
            if let Some(poll) = self.polls.get_mut(&query).filter(|poll| poll.is_wanted()) {
                let job = Job::Resolve(query.clone(), Arc::clone(&plane.repositories));
                (poll.in_flight, poll.asked_at) = (Some(desk.start(Purpose::Resolve(query), job)), now);
            }
        }
    }

    pub(super) fn wake_at(&self) -> Option<Timestamp> {
        self.timers.values().copied().chain(self.agenda.first().map(|&(time, _)| time + SPACING)).min()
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
