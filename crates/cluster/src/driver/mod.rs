//! Connects a [`Controller`] to a real API server and the real clock.

mod api;
mod breather;
mod database;
mod destination;
mod gate;
mod health;
mod health_scripts;
mod lease;
mod listener;
mod lookout;
mod otlp;
mod process;
pub(crate) mod registry;
mod tally;
mod telemetry;
mod watch;
mod workers;

use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::stream::{FuturesUnordered, select_all};
use futures_util::{FutureExt, StreamExt};
use jiff::Timestamp;

pub use self::api::{Api, ConnectError};
use self::breather::Breather;
pub use self::database::{connect_postgres, open_depot};
pub use self::destination::Destination;
pub use self::destination::eks::stands_in_for as aws_login_of;
pub use self::gate::Gate;
pub use self::health::{Health, Pulse};
pub use self::health_scripts::read_health_scripts;
pub use self::lease::Election;
pub use self::lookout::{Lookout, Post};
pub use self::registry::{Credentials, Registry};
pub use self::telemetry::{Telemetry, count_log_line};
use self::workers::Workers;
use crate::seam::{Change, Controller, JobId, Reply, Report, RequestId};

/// How long a shutdown waits for the last writes. It is within a pod's default grace period.
const FLUSH_PATIENCE: Duration = Duration::from_secs(10);
/// The most news that is taken in for one decision.
const BATCH: usize = 256;
/// A connection hands on one piece each time that it runs. All is in once they have run so often for nothing.
const IDLE_ROUNDS: usize = 2;
/// The loop turns at least this often, which shows that it is alive.
const HEARTBEAT: Duration = Duration::from_secs(5);

enum Input {
    Changed(usize, Change),
    /// With how long it took.
    Answered(RequestId, Reply, Duration),
    Reported(JobId, Report),
}

impl Input {
    fn tell(self, controller: &mut impl Controller, breather: &mut Breather) {
        match self {
            Self::Changed(watch, change) => controller.changed(watch, change, Timestamp::now()),
            Self::Answered(id, reply, took) => {
                breather.replied(took);
                controller.answered(id, reply, Timestamp::now());
            }
            Self::Reported(id, report) => controller.reported(id, report, Timestamp::now()),
        }
    }
}

/// Runs `controller` until `shutdown`; with an election, only while it leads. It needs its thread to itself.
pub async fn run(
    api: &Api,
    election: Option<Election>,
    pulse: &Pulse,
    mut controller: impl Controller,
    shutdown: impl Future<Output = ()>,
) {
    let shutdown = shutdown.shared();
    let Some(election) = election else { return drive(api, &mut controller, pulse, shutdown).await };
    loop {
        pulse.standing_by();
        let mut term = tokio::select! {
            term = election.win(api) => term,
            () = shutdown.clone() => return,
        };
        tokio::select! {
            // First, so that a process that was paused past its term does nothing when it wakes.
            biased;
            () = term.lapse() => tracing::warn!("the lease could not be renewed in time, so this controller stands by"),
            () = drive(api, &mut controller, pulse, shutdown.clone()) => return term.resign().await,
        }
        controller.forget();
    }
}

/// Dropping this future abandons the requests and jobs in flight.
async fn drive(api: &Api, controller: &mut impl Controller, pulse: &Pulse, shutdown: impl Future<Output = ()>) {
    let watches = controller.watches().into_iter().enumerate();
    let mut changes = select_all(
        watches.map(|(at, watch)| watch::follow(api, watch).map(move |change| Input::Changed(at, change)).boxed()),
    );
    let mut replies = FuturesUnordered::new();
    let mut workers = Workers::new(api.clone());
    let mut shutdown = pin!(shutdown.fuse());
    let mut give_up_at = None;
    let (mut breather, mut was_full) = (Breather::new(Instant::now()), false);
    let mut inquiries = api.telemetry.inquiries();
    loop {
        pulse.beat();
        let began = Instant::now();
        let plan = controller.decide(Timestamp::now());
        api.telemetry.take(plan.observations, began.elapsed());
        for (id, request) in plan.requests {
            replies.push(api.execute(request).map(move |reply| Input::Answered(id, reply, began.elapsed())));
        }
        plan.jobs.into_iter().for_each(|(id, job)| workers.start(id, job));
        plan.cancelled.into_iter().for_each(|id| workers.cancel(id));
        let is_idle = || replies.is_empty() && controller.is_flushed();
        if give_up_at.is_some_and(|time| is_idle() || time <= tokio::time::Instant::now()) {
            return;
        }
        let until = |time: Timestamp| Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default();
        let wait = plan.wake_at.map_or(HEARTBEAT, until).min(HEARTBEAT);
        let mut first = tokio::select! {
            Some(input) = replies.next() => Some(input),
            Some(input) = changes.next() => Some(input),
            Some((id, report)) = workers.next() => Some(Input::Reported(id, report)),
            Some(inquiry) = inquiries.recv() => {
                _ = inquiry.send(controller.gauges(Timestamp::now()));
                None
            }
            () = pause(wait) => None,
            () = &mut shutdown => {
                controller.wind_down();
                give_up_at = Some(tokio::time::Instant::now() + FLUSH_PATIENCE);
                None
            }
        };
        if !wait.is_zero() && !was_full {
            // The whole thread rests, or its connections would still wake it.
            std::thread::sleep(breather.woke(Instant::now()));
        }
        let (mut room, mut idle_rounds) = (BATCH, 0);
        while room > 0 && idle_rounds < IDLE_ROUNDS {
            let ready = std::iter::from_fn(|| {
                let own = replies.next().now_or_never().flatten().or_else(|| changes.next().now_or_never().flatten());
                own.or_else(|| workers.next().now_or_never().flatten().map(|(id, report)| Input::Reported(id, report)))
            });
            idle_rounds += 1;
            for input in first.take().into_iter().chain(ready).take(room) {
                input.tell(controller, &mut breather);
                (room, idle_rounds) = (room - 1, 0);
            }
            // The connections get their turn, and the caller looks at the lease before the next decision.
            tokio::task::yield_now().await;
        }
        was_full = room == 0;
    }
}

/// The timer's resolution would add a millisecond to work that is due now.
async fn pause(length: Duration) {
    if !length.is_zero() {
        tokio::time::sleep(length).await;
    }
}
