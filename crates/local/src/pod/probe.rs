//! Runs a container's probes.

use std::io;
use std::time::Duration;

use futures_util::future;
use tiphys_api::k8s::{Container, Probe};
use tokio::time::{Instant, sleep, timeout};

use super::action::Action;
use super::seconds;
use crate::runtime::Control;

/// The first pause while waiting for a first success. It doubles up to a second, so that a server that is
/// up in 50 ms does not hold up its clients for the default 10 s.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const MAX_EAGER_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Prober<'a> {
    pub(super) container: &'a Container,
    pub(super) control: &'a dyn Control,
    pub(super) started: Instant,
}

/// A probe's numbers, with Kubernetes' defaults.
struct Timing {
    delay: Duration,
    period: Duration,
    timeout: Duration,
    successes: u32,
    failures: u32,
}

impl Timing {
    fn of(probe: &Probe) -> Self {
        let or = |value: Option<i32>, default| value.filter(|value| *value > 0).map_or(default, i32::unsigned_abs);
        Self {
            delay: seconds(or(probe.initial_delay_seconds, 0).into()),
            period: seconds(or(probe.period_seconds, 10).into()),
            timeout: seconds(or(probe.timeout_seconds, 1).into()),
            successes: or(probe.success_threshold, 1),
            failures: or(probe.failure_threshold, 3),
        }
    }
}

impl Prober<'_> {
    /// Waits for the startup probe to pass. The error is why it did not in the time that it allows.
    pub(super) async fn startup(&self) -> io::Result<()> {
        let Some(probe) = &self.container.startup_probe else { return Ok(()) };
        let timing = self.begin(probe).await;
        let (first_try, allowed) = (Instant::now(), timing.period.saturating_mul(timing.failures));
        self.first_success(probe, &timing, |_| first_try.elapsed() < allowed).await
    }

    /// Tells `set_ready` of every change. It returns only for a probe that cannot be carried out at all.
    pub(super) async fn readiness(&self, set_ready: impl Fn(bool), on_failure: impl Fn(&io::Error)) -> io::Error {
        let Some(probe) = &self.container.readiness_probe else {
            set_ready(true);
            return future::pending().await;
        };
        let timing = self.begin(probe).await;
        let (first_try, patience) = (Instant::now(), timing.period.saturating_mul(timing.failures));
        let keep_trying = |error: &io::Error| {
            if first_try.elapsed() >= patience {
                on_failure(error);
            }
            true
        };
        if let Err(error) = self.first_success(probe, &timing, keep_trying).await {
            return error;
        }
        let (mut passing, mut streak) = (true, 1_u32);
        loop {
            if streak == if passing { timing.successes } else { timing.failures } {
                set_ready(passing);
            }
            sleep(timing.period).await;
            let passed = self.try_once(probe, &timing).await.is_ok();
            (passing, streak) = (passed, if passed == passing { streak.saturating_add(1) } else { 1 });
        }
    }

    /// Returns when the liveness probe has failed too often in a row, with its last failure.
    pub(super) async fn liveness(&self) -> io::Error {
        let Some(probe) = &self.container.liveness_probe else { return future::pending().await };
        let timing = self.begin(probe).await;
        let mut failures = 0;
        loop {
            sleep(timing.period).await;
            match self.try_once(probe, &timing).await {
                Ok(()) => failures = 0,
                Err(error) if failures + 1 >= timing.failures => return error,
                Err(_) => failures += 1,
            }
        }
    }

    async fn begin(&self, probe: &Probe) -> Timing {
        let timing = Timing::of(probe);
        sleep(timing.delay.saturating_sub(self.started.elapsed())).await;
        timing
    }

    async fn first_success(
        &self,
        probe: &Probe,
        timing: &Timing,
        keep_trying: impl Fn(&io::Error) -> bool,
    ) -> io::Result<()> {
        let mut pause = FIRST_PAUSE;
        loop {
            match self.try_once(probe, timing).await {
                Err(error) if error.kind() != io::ErrorKind::InvalidInput && keep_trying(&error) => sleep(pause).await,
                outcome => return outcome,
            }
            pause = (pause * 2).min(MAX_EAGER_PAUSE);
        }
    }

    async fn try_once(&self, probe: &Probe, timing: &Timing) -> io::Result<()> {
        let action = Action::of_probe(probe);
        let action = action.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "it has nothing to do"))?;
        let outcome = timeout(timing.timeout, action.perform(self.container, self.control)).await;
        outcome.unwrap_or_else(|_| Err(io::Error::other(format!("no answer within {} s", timing.timeout.as_secs()))))
    }
}
