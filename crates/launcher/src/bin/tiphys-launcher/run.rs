//! A container's life: wait for its dependencies, run its command, hand over its outputs, and say how it ended.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Signal, getpid, set_child_subreaper};
use tiphys_launcher::{EXIT_NOT_RUN, Ending, Station, Watch, complain, handover};

use crate::attempt::Attempt;
use crate::{Error, Plan, signals};

/// The executor's container, which takes the outputs.
const WAIT: &str = "wait";

/// Returns the container's exit code.
pub(crate) fn run(shared_folder: &Path, container: &str, plan: &Plan) -> u8 {
    let fail = |error: Error| {
        complain(&plan.message_file, &error);
        Ending::Exited(EXIT_NOT_RUN)
    };
    let occupy = || {
        let station = Station::open(shared_folder, container)?;
        let Some(occupancy) = station.occupy()? else { return Ok(Ending::Dismissed) };
        let launch = Launch { shared_folder, station: &station, plan, signals: occupancy.signals() };
        let ending = launch.run().unwrap_or_else(fail);
        occupancy.leave(ending)?;
        Ok(ending)
    };
    occupy().unwrap_or_else(fail).code()
}

struct Launch<'a> {
    shared_folder: &'a Path,
    station: &'a Station,
    plan: &'a Plan,
    signals: &'a File,
}

impl Launch<'_> {
    fn run(&self) -> Result<Ending, Error> {
        signals::redirect_to(self.signals)?;
        // Orphans come to process 1, which this is not in a pod that shares its process namespace.
        set_child_subreaper(Some(getpid()))?;
        for name in &self.plan.after {
            let watch = Station::open(self.shared_folder, name)?.watch()?;
            if let Some(stop) = self.idle(Some(&watch), None)? {
                return Ok(Ending::Stopped(signals::exit_code(stop.as_raw())));
            }
            match watch.wait()?.code() {
                0 => {}
                code => return Err(Error::Dependency { name: name.clone(), code }),
            }
        }
        self.plan.inputs.iter().for_each(|input| handover::adopt(input));
        self.plan.files.iter().try_for_each(|(path, content)| fs::write(path, content))?;
        let ending = self.run_until_done()?;
        self.hand_over_outputs()?;
        Ok(ending)
    }

    fn run_until_done(&self) -> Result<Ending, Error> {
        let mut attempts_left = self.plan.attempts;
        loop {
            attempts_left = attempts_left.saturating_sub(1);
            match Attempt::start(self.plan, self.station, self.signals)?.finish()? {
                Ending::Exited(code @ 1..) if attempts_left > 0 => {
                    if self.idle(None, Some(self.plan.pause))?.is_some() {
                        return Ok(Ending::Stopped(code));
                    }
                }
                ending => return Ok(ending),
            }
        }
    }

    /// Waits until another container has ended or some time has passed. Returns the signal that cut that short.
    fn idle(&self, other: Option<&Watch>, limit: Option<Duration>) -> io::Result<Option<Signal>> {
        let started = Instant::now();
        loop {
            let left = limit.map(|limit| limit.saturating_sub(started.elapsed()));
            let left = left.and_then(|left| Timespec::try_from(left).ok());
            let mut sources = vec![PollFd::new(self.signals, PollFlags::IN)];
            sources.extend(other.map(|watch| PollFd::new(watch, PollFlags::empty())));
            retry_on_intr(|| poll(&mut sources, left.as_ref()))?;
            if sources[0].revents().is_empty() {
                return Ok(None);
            }
            if let Some(signal) = signals::take(self.signals).find(|signal| signals::is_stop(*signal)) {
                return Ok(Some(signal));
            }
        }
    }

    /// Ends early if the executor does, since nothing would ever take the outputs then.
    fn hand_over_outputs(&self) -> io::Result<()> {
        if self.plan.outputs.is_empty() {
            return Ok(());
        }
        let executor = Station::open(self.shared_folder, WAIT)?.watch()?;
        let (station, outputs, shared) = (self.station.clone(), self.plan.outputs.clone(), self.plan.shared.clone());
        let (sent, first) = mpsc::channel();
        let gone = sent.clone();
        thread::Builder::new().spawn(move || sent.send(handover::send(&station, &outputs, &shared)))?;
        thread::Builder::new().spawn(move || gone.send(executor.wait().map(drop)))?;
        match first.recv().map_err(io::Error::other)? {
            // The executor stopped reading, and says why itself.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            outcome => outcome,
        }
    }
}
