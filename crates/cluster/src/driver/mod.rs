//! Connects a [`Controller`] to a real API server and the real clock.

mod api;
mod health;
mod health_scripts;
mod lease;
mod registry;
mod watch;

use std::pin::pin;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, select_all};
use futures_util::{FutureExt, StreamExt};
use jiff::Timestamp;

pub use self::api::{Api, ConnectError};
pub use self::health::Health;
pub use self::health_scripts::read_health_scripts;
pub use self::lease::Election;
pub use self::registry::{Credentials, Registry};
use crate::seam::{Change, Controller, Reply, RequestId};

/// How long a shutdown waits for the last writes. It is within a pod's default grace period.
const FLUSH_PATIENCE: Duration = Duration::from_secs(10);
/// The most news that is taken in for one decision.
const BATCH: usize = 256;
/// The loop turns at least this often, which shows that it is alive.
const HEARTBEAT: Duration = Duration::from_secs(5);

enum Input {
    Changed(usize, Change),
    Answered(RequestId, Reply),
}

/// Runs `controller` until `shutdown`; with an election, only while it leads.
pub async fn run(
    api: &Api,
    election: Option<Election>,
    health: &Health,
    mut controller: impl Controller,
    shutdown: impl Future<Output = ()>,
) {
    let shutdown = shutdown.shared();
    let Some(election) = election else { return drive(api, &mut controller, health, shutdown).await };
    loop {
        health.standing_by();
        let mut term = tokio::select! {
            term = election.win(api) => term,
            () = shutdown.clone() => return,
        };
        tokio::select! {
            // First, so that a process that was paused past its term does nothing when it wakes.
            biased;
            () = term.lapse() => tracing::warn!("the lease could not be renewed in time, so this controller stands by"),
            () = drive(api, &mut controller, health, shutdown.clone()) => return term.resign().await,
        }
        controller.forget();
    }
}

/// Dropping this future abandons the requests in flight.
async fn drive(api: &Api, controller: &mut impl Controller, health: &Health, shutdown: impl Future<Output = ()>) {
    let watches = controller.watches().into_iter().enumerate();
    let mut changes = select_all(
        watches.map(|(at, watch)| watch::follow(api, watch).map(move |change| Input::Changed(at, change)).boxed()),
    );
    let mut replies = FuturesUnordered::new();
    let mut shutdown = pin!(shutdown.fuse());
    let mut give_up_at = None;
    loop {
        health.beat();
        let plan = controller.decide(Timestamp::now());
        for (id, request) in plan.requests {
            replies.push(api.execute(request).map(move |reply| Input::Answered(id, reply)));
        }
        let is_idle = || replies.is_empty() && controller.is_flushed();
        if give_up_at.is_some_and(|time| is_idle() || time <= tokio::time::Instant::now()) {
            return;
        }
        let until = |time: Timestamp| Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default();
        let first = tokio::select! {
            Some(input) = replies.next() => Some(input),
            Some(input) = changes.next() => Some(input),
            () = pause(plan.wake_at.map_or(HEARTBEAT, until).min(HEARTBEAT)) => None,
            () = &mut shutdown => {
                controller.wind_down();
                give_up_at = Some(tokio::time::Instant::now() + FLUSH_PATIENCE);
                None
            }
        };
        let ready = std::iter::from_fn(|| {
            replies.next().now_or_never().flatten().or_else(|| changes.next().now_or_never().flatten())
        });
        for input in first.into_iter().chain(ready).take(BATCH) {
            match input {
                Input::Changed(watch, change) => controller.changed(watch, change, Timestamp::now()),
                Input::Answered(id, reply) => controller.answered(id, reply, Timestamp::now()),
            }
        }
        // The caller gets to look at the lease between any wait and the next decision.
        tokio::task::yield_now().await;
    }
}

/// The timer's resolution would add a millisecond to work that is due now.
async fn pause(length: Duration) {
    if !length.is_zero() {
        tokio::time::sleep(length).await;
    }
}
