//! Any controller against a model of the API server, on a simulated clock. All chance comes from one seed.

mod database;
mod destination;
mod errand;
mod jobs;
mod link;
mod repository;
mod server;
mod watching;
mod weather;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use tiphys_cluster::seam::{Controller, Request};
use tiphys_cluster::telemetry::{Observation, Span, Store};

pub(crate) use self::errand::Errand;
pub(crate) use self::jobs::Jobs;
pub(crate) use self::link::Link;
pub(crate) use self::repository::Repository;
pub(crate) use self::server::{Author, Entry, Note, Server, merge};
pub(crate) use self::weather::{Outside, Weather};

/// A controller that wants more decisions than this in one instant is spinning.
pub(crate) const MAX_DECISIONS_AT_ONCE: usize = 10_000;

pub(crate) struct Model<C> {
    pub(crate) server: Server,
    pub(crate) random: Rng,
    pub(crate) weather: Weather,
    pub(crate) controller: Option<C>,
    /// All that the controllers have asked for, but events.
    pub(crate) requests: Vec<Request>,
    /// The controller dies as it sends this write, counting from zero.
    pub(crate) crash_at_write: Option<usize>,
    pub(crate) writes: usize,
    pub(crate) jobs: Jobs,
    pub(crate) link: Link,
    /// Both of all the controllers that there have been.
    metrics: Store,
    pub(crate) spans: Vec<Span>,
    wake_at: Option<Timestamp>,
}

impl<C: Controller> Model<C> {
    pub(crate) fn new(seed: u64, weather: Weather) -> Self {
        Self {
            server: Server::new(),
            random: Rng::with_seed(seed),
            weather,
            controller: None,
            requests: Vec::new(),
            crash_at_write: None,
            writes: 0,
            jobs: Jobs::default(),
            link: Link::new(Author::Controller("controller", 1)),
            metrics: Store::default(),
            spans: Vec::new(),
            wake_at: None,
        }
    }

    pub(crate) fn start(&mut self, controller: C) {
        let (link, mut outside, place) = self.parts();
        link.open(place.insert(controller).watches(), &mut outside);
    }

    /// Of the requests on their way, some still arrive.
    pub(crate) fn crash(&mut self) {
        (self.controller, self.wake_at) = (None, None);
        let (link, mut outside, _) = self.parts();
        link.cut(&mut outside);
    }

    pub(crate) fn pass(&mut self, time: SignedDuration) {
        let end = self.server.now + time;
        self.wake_at = Some(self.server.now);
        let mut decisions_at_once = 0;
        loop {
            let wake_at = self.wake_at;
            let (link, mut outside, controller) = self.parts();
            link.feed(&mut outside);
            let Some(next) = link.next_time().into_iter().chain(wake_at).min().filter(|&next| next <= end) else {
                break;
            };
            decisions_at_once = if next > outside.server.now { 0 } else { decisions_at_once + 1 };
            assert!(decisions_at_once < MAX_DECISIONS_AT_ONCE, "the controller spins");
            outside.server.now = next.max(outside.server.now);
            while let Some(news) = link.next_news(&mut outside) {
                if let Some(controller) = controller {
                    news.tell(controller, outside.server.now);
                }
            }
            self.decide();
        }
        self.server.now = end;
    }

    pub(crate) fn scrape(&mut self) -> String {
        let now = self.server.now;
        let gauges = self.controller.as_ref().map(|controller| controller.gauges(now));
        self.metrics.snapshot(now).into_text(gauges.unwrap_or_default(), now)
    }

    fn decide(&mut self) {
        let plan = self.controller.as_mut().map(|controller| controller.decide(self.server.now)).unwrap_or_default();
        self.wake_at = plan.wake_at;
        for observation in plan.observations {
            match observation {
                Observation::Span(span) => self.spans.push(span),
                observation => self.metrics.take(observation, 0.0, self.server.now),
            }
        }
        for errand in Errand::all(plan.requests, plan.jobs) {
            let is_write = errand.is_write();
            if let Errand::Request(_, request) = &errand
                && !errand.is_event()
            {
                self.requests.push(request.clone());
            }
            let (link, mut outside, _) = self.parts();
            link.send(errand, &mut outside);
            if is_write && self.dies_of_write() {
                return self.crash();
            }
        }
        plan.cancelled.into_iter().for_each(|id| self.link.cancel(id));
    }

    fn dies_of_write(&mut self) -> bool {
        self.writes += 1;
        self.crash_at_write.take_if(|write| *write < self.writes).is_some()
    }

    fn parts(&mut self) -> (&mut Link, Outside<'_>, &mut Option<C>) {
        let Self { server, random, weather, jobs, link, controller, .. } = self;
        (link, Outside { server, random, weather: *weather, jobs }, controller)
    }
}
