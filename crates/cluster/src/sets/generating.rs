//! Runs a set's generators. What they fetched is kept, so an edit or a retry of the writes fetches only what is new.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tiphys_api::cd::ApplicationSet;
use tiphys_gitops::render::SourceError;
use tiphys_gitops::sets::generation::{self, Answer, Answers, Generated, Inputs, Outcome, Query};
use tiphys_gitops::sets::plan::Fault;

use super::desk::Turn;
use crate::seam::{Backoff, Job, JobId};

const QUERIES_AT_ONCE: usize = 8;
/// So that the sets of one repository, which poll at about the same time, share a listing of its refs.
const POLL_MAX_AGE: Duration = Duration::from_secs(2);
const SHORTEST_RETRY: SignedDuration = SignedDuration::from_secs(1);
const SHORTEST_WAIT_FOR_A_MEND: SignedDuration = SignedDuration::from_secs(15);
const LONGEST_RETRY: SignedDuration = SignedDuration::from_mins(3);

#[derive(Default)]
pub(super) struct Generating {
    /// `None` before the first, and while the next is being worked out.
    pub(super) outcome: Option<Result<Generated, Fault>>,
    pub(super) names: BTreeSet<String>,
    answers: Answers,
    unasked: Vec<Query>,
    asked: BTreeMap<JobId, Query>,
    /// When the answers began to be fetched, and how old their data could be by then.
    begun_at: Option<Timestamp>,
    max_age: Duration,
    next_at: Option<Timestamp>,
    backoff: Backoff,
}

impl Generating {
    /// Forgets all that it has fetched, and whatever is on its way.
    pub(super) fn refresh(&mut self, turn: &mut Turn<'_>) {
        self.asked.keys().for_each(|&job| turn.cancel(job));
        *self = Self { names: std::mem::take(&mut self.names), backoff: self.backoff, ..Self::default() };
    }

    /// The spec or the rules have changed. That may have mended what failed, so a failure is not kept.
    pub(super) fn invalidate(&mut self) {
        if matches!(self.outcome.take(), Some(Err(_))) {
            (self.answers, self.begun_at) = (Answers::default(), None);
        }
    }

    pub(super) fn fetched(&mut self, job: JobId, answer: Result<Answer, SourceError>) {
        if let Some(query) = self.asked.remove(&job) {
            self.answers.insert(query, answer);
        }
    }

    pub(super) fn wake_at(&self) -> Option<Timestamp> {
        self.outcome.as_ref().and(self.next_at)
    }

    /// Returns whether there is a new outcome.
    pub(super) fn advance(&mut self, set: &ApplicationSet, turn: &mut Turn<'_>) -> bool {
        if self.wake_at().is_some_and(|time| time <= turn.now) {
            self.refresh(turn);
            self.max_age = POLL_MAX_AGE;
        }
        let is_due = self.outcome.is_none() && self.unasked.is_empty() && self.asked.is_empty();
        if is_due {
            self.generate(set, turn);
        }
        while self.asked.len() < QUERIES_AT_ONCE
            && let Some(query) = self.unasked.pop()
        {
            let job = turn.start(Job::Fetch(query.clone(), Arc::clone(&turn.plane.repositories), self.max_age));
            self.asked.insert(job, query);
        }
        is_due && self.outcome.is_some()
    }

    fn generate(&mut self, set: &ApplicationSet, turn: &Turn<'_>) {
        let (plane, begun_at) = (turn.plane, *self.begun_at.get_or_insert(turn.now));
        // A random value that changed at each poll would rewrite its app each time.
        let mut seed = DefaultHasher::new();
        turn.uid.hash(&mut seed);
        let inputs = Inputs {
            control_namespace: &plane.namespace,
            clusters: &plane.clusters,
            settings: &plane.rules.settings,
            project: generation::literal_project(set).and_then(|name| plane.projects.get(name)),
            now: begun_at,
            seed: seed.finish(),
        };
        let poll =
            generation::poll_interval(set, inputs.settings).and_then(|interval| begun_at.checked_add(interval).ok());
        // A fetch that takes longer than the interval must still leave time to act on it.
        let poll = poll.map(|time| time.max(turn.now + SHORTEST_RETRY));
        match generation::generate(set, inputs, &self.answers) {
            Outcome::Needs(queries) => self.unasked = queries,
            Outcome::Generated(generated) => {
                self.names = generated.apps.iter().map(|app| app.name().to_owned()).collect();
                (self.outcome, self.next_at, self.backoff) = (Some(Ok(generated)), poll, Backoff::default());
            }
            Outcome::Failed(error) => {
                let shortest = if error.is_transient() { SHORTEST_RETRY } else { SHORTEST_WAIT_FOR_A_MEND };
                let retry_at = turn.now + self.backoff.next_pause_up_to(LONGEST_RETRY).max(shortest);
                // With nothing fetched, only an edit can mend it.
                self.next_at = (self.answers.queries().len() > 0).then_some(retry_at);
                self.outcome = Some(Err(Fault { reason: error.reason(), message: error.to_string() }));
            }
        }
    }
}
