//! Requests on their way: so many at a time, each remembered with what it is for.

use std::collections::{BTreeMap, HashMap, VecDeque};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Backoff, Job, JobId, Plan, Reply, Request, RequestId, earliest, is_within};
use crate::telemetry::Observation;

/// Events are the one thing that may be dropped, and this many may wait.
const MAX_QUEUED_EVENTS: usize = 10_000;
const MAX_UNFOLDED: usize = 256;
/// JSON text is read only 128 levels deep.
const MAX_FOLDED_BRACKETS: usize = 128;
/// While so many pods are being created, the API server is what holds runs up, and tidying takes little of its time.
const PRESSING_PODS: usize = 8;
/// Pods are created in bursts, and each keeps the API server busy until it runs.
const PRESSURE_LASTS: SignedDuration = SignedDuration::from_secs(10);
/// Tidying and events give way only until so many wait.
const MAX_PUT_OFF: usize = 4096;

/// Each lane has a limit of its own, so that a flood in one does not hold up another. The most urgent come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lane {
    /// What a whole resource waits for.
    Control,
    /// A write that is worked out anew if it fails.
    Status,
    /// The writes of sets to their apps.
    Apps,
    Pods,
    /// Deletions and the like, which no new step waits for.
    Chores,
    Signals,
    Registry,
    /// What is left to do for a step whose end is stored.
    Tidying,
    Events,
}

impl Lane {
    fn width(self) -> usize {
        match self {
            Self::Control | Self::Status | Self::Apps | Self::Pods => 32,
            Self::Signals | Self::Registry => 16,
            Self::Chores | Self::Tidying => 8,
            Self::Events => 4,
        }
    }

    /// Whether a request is sent until the server gives an answer. In the other lanes a failure is news, or the request
    /// may not be wanted any more by then.
    fn persists(self) -> bool {
        matches!(self, Self::Control | Self::Chores | Self::Tidying)
    }
}

struct Letter<T> {
    lane: Lane,
    purpose: T,
    /// Kept in flight only if it may be sent again.
    request: Option<Request>,
    /// The body of a creation that is far back in its queue. As text it takes a tenth of the memory.
    folded: Option<Box<str>>,
    backoff: Backoff,
}

impl<T> Letter<T> {
    fn fold(&mut self) {
        if let Some(Request::Create(_, body)) = &mut self.request
            && let Ok(text) = serde_json::to_string(body)
            && text.bytes().filter(|byte| b"{[".contains(byte)).count() < MAX_FOLDED_BRACKETS
        {
            (*body, self.folded) = (Value::Null, Some(text.into()));
        }
    }

    fn unfold(&mut self) {
        if let (Some(Request::Create(_, body)), Some(text)) = (&mut self.request, self.folded.take()) {
            *body = serde_json::from_str(&text).expect("it was written as JSON, and is not too deep");
        }
    }
}

struct Queue<T> {
    waiting: VecDeque<Letter<T>>,
    in_flight: usize,
}

pub(crate) struct Outbox<T> {
    lanes: BTreeMap<Lane, Queue<T>>,
    in_flight: HashMap<RequestId, Letter<T>>,
    paused: BTreeMap<(Timestamp, RequestId), Letter<T>>,
    /// Jobs that have not gone out yet, by when they may, and what each job is for.
    unstarted: BTreeMap<(Timestamp, JobId), Job>,
    jobs: HashMap<JobId, T>,
    observations: Vec<Observation>,
    pressed_at: Option<Timestamp>,
    serial: u64,
}

impl<T> Outbox<T> {
    pub(crate) fn new() -> Self {
        let (unstarted, jobs) = (BTreeMap::new(), HashMap::new());
        let (lanes, in_flight, paused) = (BTreeMap::new(), HashMap::new(), BTreeMap::new());
        Self { lanes, in_flight, paused, unstarted, jobs, observations: Vec::new(), pressed_at: None, serial: 0 }
    }

    /// For a second outbox of one controller, whose ids must differ from the first's.
    pub(crate) fn numbered_from(serial: u64) -> Self {
        Self { serial, ..Self::new() }
    }

    pub(crate) fn awaits(&self, id: RequestId) -> bool {
        self.in_flight.contains_key(&id)
    }

    /// A number that this outbox has not given before.
    pub(crate) fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub(crate) fn send(&mut self, lane: Lane, purpose: T, request: Request) {
        let queue = self.queue(lane);
        if lane == Lane::Events && queue.waiting.len() >= MAX_QUEUED_EVENTS {
            return tracing::debug!("an event is dropped: {MAX_QUEUED_EVENTS} are waiting");
        }
        let mut letter = Letter { lane, purpose, request: Some(request), folded: None, backoff: Backoff::default() };
        if queue.waiting.len() >= MAX_UNFOLDED {
            letter.fold();
        }
        queue.waiting.push_back(letter);
    }

    pub(crate) fn observe(&mut self, observation: impl Into<Observation>) {
        self.observations.push(observation.into());
    }

    /// For a job that ends with one report.
    pub(crate) fn start(&mut self, purpose: T, job: Job) -> JobId {
        self.start_at(Timestamp::MIN, purpose, job)
    }

    pub(crate) fn start_at(&mut self, time: Timestamp, purpose: T, job: Job) -> JobId {
        let id = JobId(self.next_serial());
        self.unstarted.insert((time, id), job);
        self.jobs.insert(id, purpose);
        id
    }

    /// Returns what the job was for.
    pub(crate) fn finish(&mut self, id: JobId) -> Option<T> {
        self.jobs.remove(&id)
    }

    /// Returns what the request was for, unless it will be sent again.
    pub(crate) fn settle(&mut self, id: RequestId, reply: &Reply, now: Timestamp) -> Option<T> {
        let mut letter = self.in_flight.remove(&id)?;
        self.queue(letter.lane).in_flight -= 1;
        match (reply, &letter.request) {
            (Err(error), Some(request)) if error.may_pass(letter.backoff.failures()) => {
                tracing::warn!(%error, "cannot {request}; trying again");
                self.paused.insert((now + letter.backoff.next_pause(), id), letter);
                None
            }
            _ => Some(letter.purpose),
        }
    }

    /// The requests that there is room for now.
    pub(crate) fn release(&mut self, now: Timestamp) -> Plan {
        while let Some(entry) = self.paused.first_entry().filter(|entry| entry.key().0 <= now) {
            let letter = entry.remove();
            self.queue(letter.lane).waiting.push_back(letter);
        }
        let mut requests = Vec::new();
        let mut others = 0;
        for (lane, queue) in &mut self.lanes {
            let is_pressed = match lane {
                Lane::Tidying => self.pressed_at.is_some_and(|time| is_within(time, PRESSURE_LASTS, now)),
                Lane::Events => others > 0,
                _ => false,
            };
            let width = if is_pressed && queue.waiting.len() < MAX_PUT_OFF { 1 } else { lane.width() };
            while queue.in_flight < width
                && let Some(mut letter) = queue.waiting.pop_front()
            {
                letter.unfold();
                self.serial += 1;
                let id = RequestId(self.serial);
                let request = if lane.persists() { letter.request.clone() } else { letter.request.take() };
                requests.extend(request.map(|request| (id, request)));
                queue.in_flight += 1;
                self.in_flight.insert(id, letter);
            }
            if *lane == Lane::Pods && queue.in_flight >= PRESSING_PODS {
                self.pressed_at = Some(now);
            }
            others += queue.in_flight;
        }
        let mut jobs = Vec::new();
        while let Some(entry) = self.unstarted.first_entry().filter(|entry| entry.key().0 <= now) {
            jobs.push((entry.key().1, entry.remove()));
        }
        let wake_at = earliest(self.paused.keys().next().map(|it| it.0), self.unstarted.keys().next().map(|it| it.0));
        Plan { requests, jobs, wake_at, cancelled: Vec::new(), observations: std::mem::take(&mut self.observations) }
    }

    fn queue(&mut self, lane: Lane) -> &mut Queue<T> {
        self.lanes.entry(lane).or_insert_with(|| Queue { waiting: VecDeque::new(), in_flight: 0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seam::{ApiError, Failure, Kind, Object};

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn read() -> Request {
        Request::Get(Kind::POD.at("n", "p"))
    }

    #[test]
    fn a_full_lane_holds_up_only_itself() {
        let mut outbox = Outbox::new();
        (0..100).for_each(|number| outbox.send(Lane::Chores, number, read()));
        let chores = outbox.release(NOW).requests;
        assert_eq!(chores.len(), Lane::Chores.width());
        outbox.send(Lane::Control, 100, read());
        assert_eq!(outbox.release(NOW).requests.len(), 1);
        assert_eq!(outbox.settle(chores[0].0, &Ok(Object::default()), NOW), Some(0));
        assert_eq!(outbox.release(NOW).requests.len(), 1);
    }

    #[test]
    fn only_tidying_gives_way_to_new_pods_and_only_until_too_much_is_put_off() {
        for (lane, count, sent) in
            [(Lane::Tidying, 100, 1), (Lane::Tidying, 2 * MAX_PUT_OFF, 8), (Lane::Chores, 100, 8)]
        {
            let mut outbox = Outbox::new();
            (0..PRESSING_PODS).for_each(|_| outbox.send(Lane::Pods, (), read()));
            (0..count).for_each(|_| outbox.send(lane, (), read()));
            assert_eq!(outbox.release(NOW).requests.len(), PRESSING_PODS + sent);
        }
    }

    #[test]
    fn tidying_gives_way_between_bursts_of_pods_too() {
        let mut outbox = Outbox::new();
        (0..PRESSING_PODS).for_each(|_| outbox.send(Lane::Pods, (), read()));
        for (id, _) in outbox.release(NOW).requests {
            outbox.settle(id, &Ok(Object::default()), NOW);
        }
        (0..100).for_each(|_| outbox.send(Lane::Tidying, (), read()));
        assert_eq!(outbox.release(NOW + PRESSURE_LASTS / 2).requests.len(), 1);
        assert_eq!(outbox.release(NOW + PRESSURE_LASTS).requests.len(), Lane::Tidying.width() - 1);
    }

    #[test]
    fn a_creation_far_back_in_its_queue_goes_out_as_it_came() {
        let (mut outbox, mut sent) = (Outbox::new(), Vec::new());
        let nested = |depth| (0..depth).fold(Value::from(0.1), |inner, _| vec![inner].into());
        let requests: Vec<_> = (0..500).map(|at| Request::Create(Kind::POD.at("n", "p"), nested(at % 200))).collect();
        requests.iter().for_each(|request| outbox.send(Lane::Apps, (), request.clone()));
        while sent.len() < requests.len() {
            for (id, request) in outbox.release(NOW).requests {
                outbox.settle(id, &Ok(Object::default()), NOW);
                sent.push(request);
            }
        }
        assert_eq!(sent, requests);
    }

    #[test]
    fn a_request_that_found_no_server_is_sent_again_after_a_pause() {
        let mut outbox = Outbox::new();
        outbox.send(Lane::Control, (), read());
        let (id, _) = outbox.release(NOW).requests.remove(0);
        assert_eq!(outbox.settle(id, &Err(ApiError::new(Failure::Unavailable, "down")), NOW), None);
        let paused = outbox.release(NOW);
        assert!(paused.requests.is_empty());
        assert_eq!(outbox.release(paused.wake_at.unwrap()).requests[0].1, read());
    }
}
