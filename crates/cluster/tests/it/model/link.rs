//! All that is on its way between one controller and the API server.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::json;
use tiphys_cluster::seam::{Failure, Job, JobId, Request};

use super::errand::News;
use super::watching::{Feed, Surveying};
use super::{Author, Errand, Outside};

/// In milliseconds. A leader has stopped 5 s before its lease ends, and the controllers allow for one lease more.
const LONGEST_STRAGGLE: i64 = 8_000;

pub(super) enum Happening {
    Arrival(Box<Errand>),
    /// Nobody waits for its outcome.
    UnheardArrival(Box<Errand>),
    News(News),
}

pub(crate) struct Link {
    pub(crate) author: Author,
    pub(super) feeds: Vec<Feed>,
    pub(super) surveys: BTreeMap<JobId, Surveying>,
    agenda: BTreeMap<(Timestamp, u64), Happening>,
    serial: u64,
}

impl Link {
    pub(crate) fn new(author: Author) -> Self {
        Self { author, feeds: Vec::new(), surveys: BTreeMap::new(), agenda: BTreeMap::new(), serial: 0 }
    }

    pub(crate) fn send(&mut self, errand: Errand, outside: &mut Outside<'_>) {
        if let Errand::Job(id, job) = &errand {
            match &**job {
                Job::Discover(cluster) if !cluster.is_in_cluster() => return,
                Job::Survey(_, survey) => return self.start_survey(*id, survey, outside),
                Job::Perform(_, effect) => outside.jobs.effects.push(effect.clone()),
                _ => {}
            }
        }
        let weather = outside.weather;
        let is_patch = matches!(errand, Errand::Request(_, Request::Patch(..)));
        let longest = if is_patch { weather.patch } else { weather.request };
        if errand.is_exposed() && outside.chance(weather.throttles) {
            outside.server.note(self.author, "request throttled", &errand);
            self.schedule(outside.later(longest), Happening::News(errand.failure(429, "too many requests")));
        } else if errand.is_exposed() && outside.chance(weather.timeouts) {
            outside.server.note(self.author, "request timed out", &errand);
            self.schedule(outside.later(longest), Happening::News(errand.failure(0, "timed out")));
            if outside.random.usize(..3) > 0 {
                self.send_unheard(errand, 2 * longest, outside);
            }
        } else {
            self.schedule(outside.later(longest), Happening::Arrival(errand.into()));
        }
    }

    /// It arrives for certain, mostly within `longest` milliseconds.
    pub(crate) fn send_unheard(&mut self, errand: Errand, longest: i64, outside: &mut Outside<'_>) {
        let longest = if outside.chance(outside.weather.stragglers) { LONGEST_STRAGGLE } else { longest };
        self.schedule(outside.later(longest), Happening::UnheardArrival(errand.into()));
    }

    pub(crate) fn cancel(&mut self, id: JobId) {
        self.surveys.remove(&id);
    }

    /// The controller is gone. Of its requests, some still arrive.
    pub(crate) fn cut(&mut self, outside: &mut Outside<'_>) {
        self.feeds.clear();
        self.surveys.clear();
        for (key, happening) in std::mem::take(&mut self.agenda) {
            let (Happening::Arrival(errand) | Happening::UnheardArrival(errand)) = happening else { continue };
            if errand.is_exposed() && outside.random.bool() {
                let straggles = outside.chance(outside.weather.stragglers);
                let time = if straggles { outside.later(LONGEST_STRAGGLE) } else { key.0 };
                self.agenda.insert((time, key.1), Happening::UnheardArrival(errand));
            }
        }
    }

    pub(crate) fn next_time(&self) -> Option<Timestamp> {
        self.agenda.first_key_value().map(|(&(time, _), _)| time)
    }

    pub(crate) fn awaits_a_reply(&self) -> bool {
        self.agenda.values().any(|it| matches!(it, Happening::Arrival(_) | Happening::News(News::Answered(..))))
    }

    /// Lets all that is due happen, up to the first thing that the controller hears of.
    pub(crate) fn next_news(&mut self, outside: &mut Outside<'_>) -> Option<News> {
        loop {
            match self.agenda.first_entry().filter(|entry| entry.key().0 <= outside.server.now)?.remove() {
                Happening::News(news) => return Some(news),
                Happening::Arrival(errand) => {
                    let news = self.arrive(*errand, outside);
                    self.schedule(outside.later(outside.weather.request), Happening::News(news));
                }
                Happening::UnheardArrival(errand) => {
                    let write = errand.is_write().then(|| errand.to_string());
                    outside.server.is_unheard = true;
                    let refusal = self.arrive(*errand, outside).refusal();
                    outside.server.is_unheard = false;
                    if let (None, Some(write)) = (refusal, write) {
                        outside.server.note(self.author, "write took effect unanswered", write);
                    }
                }
            }
        }
    }

    pub(super) fn schedule(&mut self, time: Timestamp, happening: Happening) {
        self.serial += 1;
        self.agenda.insert((time, self.serial), happening);
    }

    fn arrive(&self, errand: Errand, outside: &mut Outside<'_>) -> News {
        if let Some(address) = errand.target().filter(|_| outside.chance(outside.weather.races)) {
            let touch = json!({"metadata": {"labels": {"touched": outside.server.log.len().to_string()}}});
            _ = outside.server.acting_as(Author::Bystander).amend(&address, &touch);
        }
        let write = errand.is_write().then(|| errand.to_string());
        outside.server.author = self.author;
        let news = errand.carry_out(outside);
        outside.server.author = Author::User;
        if let Some((write, error)) = write.zip(news.refusal()) {
            let what = if error.failure == Failure::Conflict { "write conflicted" } else { "write refused" };
            outside.server.note(self.author, what, format_args!("{write}: {error}"));
        }
        news
    }
}
