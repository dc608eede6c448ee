//! A trial's cluster and contender: waiting for them, and metering a piece of work.

use std::fs;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use tiphys_cluster::seam::Kind;

use super::results::{Contender, Measurement};
use super::rig::api::{Api, cluster_folder, without};
use super::rig::processes::{cpu_seconds, is_alive, peak_during, pss, with_descendants};
use super::rig::watch::{Alarm, Event, Watch};
use super::trial::{OutOfTime, Trial};
use crate::Result;

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// A contender is at rest when it takes no more than this share of a core for a second.
const RESTING_LOAD: f64 = 0.03;
const API_SERVERS_RESTING_LOAD: f64 = 0.2;
const MOST_SECONDS_TO_REST: usize = 60;

pub(super) struct Stage<'t> {
    pub(super) trial: &'t Trial,
    /// The user's and the simulated node's. Its requests are not counted.
    pub(super) api: Arc<Api>,
    /// The contender's processes. Their descendants count too.
    pub(super) product: Vec<u32>,
    pub(super) alarm: Alarm,
}

impl<'t> Stage<'t> {
    pub(super) fn new(trial: &'t Trial) -> Result<Self> {
        Ok(Self { trial, api: Api::connect()?, product: Vec::new(), alarm: Alarm::default() })
    }

    /// A client whose requests are counted, if this is the floor's trial.
    pub(super) fn floor(&self) -> Result<Option<Arc<Api>>> {
        (self.trial.order.contender == Contender::Floor).then(Api::connect).transpose()
    }

    pub(super) fn watch(&self, kind: Kind, namespace: &str, selector: &str) -> Result<Watch> {
        Watch::start(&self.api, kind, namespace, selector)
    }

    /// Passes events to `progress` until that says that `goal` things are done.
    pub(super) fn follow(
        &self,
        watch: &Watch,
        (goal, things): (usize, &str),
        mut progress: impl FnMut(&Event) -> Result<usize>,
    ) -> Result<()> {
        let (began, mut done) = (Instant::now(), 0);
        while done < goal {
            match watch.next_within(POLL_INTERVAL)? {
                Some(event) => done = progress(&event)?,
                None => self.check_health()?,
            }
            if done < goal && began.elapsed() > self.trial.order.cap {
                return Err(OutOfTime(format!("{done} of {goal} {things}")).into());
            }
        }
        Ok(())
    }

    /// For what is not timed.
    pub(super) fn poll(&self, what: &str, mut is_reached: impl FnMut() -> Result<bool>) -> Result<()> {
        let began = Instant::now();
        while !is_reached()? {
            self.check_health()?;
            if began.elapsed() > self.trial.order.cap {
                return Err(format!("gave up waiting for {what}").into());
            }
            thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    fn check_health(&self) -> Result<()> {
        match self.alarm.get() {
            Some(failure) => Err(failure.as_str().into()),
            None if self.product.iter().all(|process| is_alive(*process)) => Ok(()),
            None => Err("a process of the contender has ended".into()),
        }
    }

    /// Waits until the contender has nothing left to do.
    pub(super) fn rest(&self) {
        // The floor has no process, and Kubernetes' own controllers may still be at work on what it wrote.
        let (watched, resting_load) = match api_server() {
            Ok(api_server) if self.product.is_empty() => (api_server.to_vec(), API_SERVERS_RESTING_LOAD),
            _ => (self.product.clone(), RESTING_LOAD),
        };
        let mut before = cpu_seconds(&watched);
        for _ in 0..MOST_SECONDS_TO_REST {
            thread::sleep(Duration::from_secs(1));
            let now = cpu_seconds(&watched);
            if now - std::mem::replace(&mut before, now) <= resting_load {
                return;
            }
        }
        eprintln!("warning: the contender has not come to rest");
    }

    pub(super) fn memory(&self) -> f64 {
        pss(&with_descendants(&self.product))
    }

    /// The wall time is that of `work`. All else is counted on through `check`, until the contender is at rest, so that
    /// work that it puts off is not free.
    pub(super) fn measure(
        &self,
        work: impl FnOnce() -> Result<()>,
        check: impl FnOnce() -> Result<()>,
    ) -> Result<Measurement> {
        let api_server = api_server()?;
        let requests_before = self.api.served_to_others()?;
        let (cpu_before, api_server_before) = (cpu_seconds(&self.product), cpu_seconds(&api_server));
        let product = self.product.as_slice();
        let (outcome, peak) = peak_during(
            || pss(&with_descendants(product)),
            || -> Result<_> {
                let began = Instant::now();
                let (outcome, wall) = (work(), began.elapsed());
                match outcome {
                    Ok(()) => check().map(|()| self.rest()).map(|()| (wall, None)),
                    Err(error) => Ok((wall, Some(error.downcast::<OutOfTime>()?.0))),
                }
            },
        );
        let (wall, stopped_at) = outcome?;
        self.check_health()?;
        let has_processes = !product.is_empty();
        Ok(Measurement {
            wall_seconds: Some(wall.as_secs_f64()),
            cpu_seconds: has_processes.then(|| cpu_seconds(product) - cpu_before),
            memory_bytes: has_processes.then_some(peak),
            api_server_cpu_seconds: Some(cpu_seconds(&api_server) - api_server_before),
            requests: without(self.api.served_to_others()?, &requests_before),
            stopped_at,
        })
    }
}

fn api_server() -> Result<[u32; 1]> {
    Ok([fs::read_to_string(cluster_folder()?.join("kube-apiserver.pid"))?.trim().parse()?])
}
