//! Any controller against a model of the API server, on a simulated clock. All chance comes from one seed.

mod database;
mod destination;
mod jobs;
mod repository;
mod server;

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use tiphys_cluster::seam::{ApiError, Change, Controller, Failure, Kind, Reply, Request, RequestId, Selection};
use tiphys_cluster::telemetry::{Observation, Span, Store};

use self::jobs::{Jobs, Stage};
pub(crate) use self::repository::Repository;
pub(crate) use self::server::{Server, merge};

/// A controller that wants more decisions than this in one instant is spinning.
const MAX_DECISIONS_AT_ONCE: usize = 10_000;

/// The most that each thing takes, in milliseconds, and how often things go wrong.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Weather {
    pub(crate) request: i64,
    /// Of patches, so that a status lags behind the pods that follow from it.
    pub(crate) patch: i64,
    pub(crate) watch: i64,
    /// One request in so many times out. It takes effect before that, after it, or never.
    pub(crate) timeouts: Option<u32>,
    /// One delivery in so many finds that its watch has lost its place.
    pub(crate) relists: Option<u32>,
}

impl Weather {
    pub(crate) const CALM: Self = Self { request: 5, patch: 5, watch: 5, timeouts: None, relists: None };
    pub(crate) const ROUGH: Self =
        Self { request: 60, patch: 1500, watch: 1500, timeouts: Some(12), relists: Some(15) };
}

enum Happening {
    /// The request reaches the server. Nobody waits for the reply if there is no id.
    Arrival(Option<RequestId>, Request),
    Reply(RequestId, Box<Reply>),
    /// The oldest change of this watch that is on its way.
    Delivery(usize),
    Job(Box<Stage>),
}

struct Feed {
    selection: Selection,
    /// How much of the log has been sent on its way.
    cursor: usize,
    on_its_way: VecDeque<Change>,
    last_delivery: Timestamp,
}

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
    /// Both of all the controllers that there have been.
    metrics: Store,
    pub(crate) spans: Vec<Span>,
    feeds: Vec<Feed>,
    agenda: BTreeMap<(Timestamp, u64), Happening>,
    serial: u64,
    wake_at: Option<Timestamp>,
}

impl<C: Controller> Model<C> {
    pub(crate) fn new(seed: u64, weather: Weather) -> Self {
        let mut server = Server::default();
        server.now = "2026-01-02T03:04:05Z".parse().unwrap();
        Self {
            server,
            random: Rng::with_seed(seed),
            weather,
            controller: None,
            requests: Vec::new(),
            crash_at_write: None,
            writes: 0,
            jobs: Jobs::default(),
            metrics: Store::default(),
            spans: Vec::new(),
            feeds: Vec::new(),
            agenda: BTreeMap::new(),
            serial: 0,
            wake_at: None,
        }
    }

    pub(crate) fn start(&mut self, controller: C) {
        let last_delivery = self.server.now;
        let feed = |selection| Feed { selection, cursor: 0, on_its_way: VecDeque::new(), last_delivery };
        self.feeds = controller.watches().into_iter().map(|watch| feed(watch.selection)).collect();
        self.controller = Some(controller);
        (0..self.feeds.len()).for_each(|watch| self.relist(watch));
    }

    /// Of the requests on their way, some still arrive.
    pub(crate) fn crash(&mut self) {
        (self.controller, self.wake_at) = (None, None);
        self.feeds.clear();
        self.jobs.forget();
        for (key, happening) in std::mem::take(&mut self.agenda) {
            let unheard = match happening {
                Happening::Arrival(_, request) => Some(Happening::Arrival(None, request)),
                Happening::Job(stage) => stage.unheard().map(|stage| Happening::Job(stage.into())),
                Happening::Reply(..) | Happening::Delivery(_) => None,
            };
            self.agenda.extend(unheard.filter(|_| self.random.bool()).map(|happening| (key, happening)));
        }
    }

    pub(crate) fn pass(&mut self, time: SignedDuration) {
        let end = self.server.now + time;
        self.wake_at = Some(self.server.now);
        let mut decisions_at_once = 0;
        loop {
            self.feed_watches();
            self.feed_surveys();
            let next = self.agenda.keys().next().map(|&(time, _)| time).into_iter().chain(self.wake_at).min();
            let Some(next) = next.filter(|&next| next <= end) else { break };
            decisions_at_once = if next > self.server.now { 0 } else { decisions_at_once + 1 };
            assert!(decisions_at_once < MAX_DECISIONS_AT_ONCE, "the controller spins");
            self.server.now = next.max(self.server.now);
            while let Some(due) = self.agenda.first_entry().filter(|entry| entry.key().0 <= self.server.now) {
                let happening = due.remove();
                self.happen(happening);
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

    fn happen(&mut self, happening: Happening) {
        let now = self.server.now;
        match (happening, &mut self.controller) {
            (Happening::Arrival(id, request), _) => {
                let reply = Box::new(self.server.serve(request));
                id.into_iter().for_each(|id| self.schedule(self.weather.request, Happening::Reply(id, reply.clone())));
            }
            (Happening::Reply(id, reply), Some(controller)) => controller.answered(id, *reply, now),
            (Happening::Delivery(watch), Some(controller)) => {
                controller.changed(watch, self.feeds[watch].on_its_way.pop_front().unwrap(), now);
            }
            (Happening::Job(stage), _) => self.advance_job(*stage),
            (_, None) => {}
        }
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
        for (id, request) in plan.requests {
            let is_event = matches!(&request, Request::Create(address, _) if address.kind == Kind::EVENT);
            let is_write =
                !is_event && !matches!(request, Request::Get(_) | Request::List(_) | Request::InspectImage(_));
            self.requests.extend((!is_event).then(|| request.clone()));
            self.send(id, request);
            if is_write && self.dies_of_write() {
                return self.crash();
            }
        }
        for (id, job) in plan.jobs {
            if self.start_job(id, job) && self.dies_of_write() {
                return self.crash();
            }
        }
        plan.cancelled.into_iter().for_each(|id| self.jobs.cancel(id));
    }

    fn dies_of_write(&mut self) -> bool {
        self.writes += 1;
        self.crash_at_write.take_if(|write| *write < self.writes).is_some()
    }

    fn send(&mut self, id: RequestId, request: Request) {
        let longest = if matches!(request, Request::Patch(..)) { self.weather.patch } else { self.weather.request };
        if !self.chance(self.weather.timeouts) {
            return self.schedule(longest, Happening::Arrival(Some(id), request));
        }
        self.schedule(longest, Happening::Reply(id, Box::new(Err(ApiError::new(Failure::Unavailable, "timed out")))));
        if self.random.usize(..3) > 0 {
            self.schedule(2 * longest, Happening::Arrival(None, request));
        }
    }

    fn feed_watches(&mut self) {
        for watch in 0..self.feeds.len() {
            while self.feeds[watch].cursor < self.server.log.len() {
                let feed = &mut self.feeds[watch];
                feed.cursor += 1;
                let Some(change) = self.server.change(feed.cursor - 1, &feed.selection) else { continue };
                if self.chance(self.weather.relists) { self.relist(watch) } else { self.deliver(watch, change) }
            }
        }
    }

    fn relist(&mut self, watch: usize) {
        self.feeds[watch].cursor = self.server.log.len();
        self.server.list(&self.feeds[watch].selection).into_iter().for_each(|change| self.deliver(watch, change));
    }

    fn deliver(&mut self, watch: usize, change: Change) {
        let time = self.later(self.weather.watch);
        let feed = &mut self.feeds[watch];
        feed.last_delivery = feed.last_delivery.max(time);
        feed.on_its_way.push_back(change);
        self.serial += 1;
        self.agenda.insert((feed.last_delivery, self.serial), Happening::Delivery(watch));
    }

    fn schedule(&mut self, longest: i64, happening: Happening) {
        let time = self.later(longest);
        self.serial += 1;
        self.agenda.insert((time, self.serial), happening);
    }

    /// Mostly soon, and now and then as late as `longest`.
    fn later(&mut self, longest: i64) -> Timestamp {
        let limit = self.random.i64(1..=longest);
        self.server.now + SignedDuration::from_millis(self.random.i64(1..=limit))
    }

    fn chance(&mut self, one_in: Option<u32>) -> bool {
        one_in.is_some_and(|odds| self.random.u32(..odds) == 0)
    }
}
