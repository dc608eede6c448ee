//! One run of the command.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};
use tiphys_launcher::{EXIT_KILLED, Ending, Station};

use crate::tee::Tee;
use crate::{Error, Plan, signals};

/// How long the output of a process that outlives the command is still copied, as after `exec > >(tee log)`.
const LINGER: Duration = Duration::from_millis(500);
/// What a pipe holds.
const BUFFER_BYTES: usize = 64 << 10;

pub(crate) struct Attempt<'a> {
    pid: Pid,
    signals: &'a File,
    tees: Vec<Tee>,
    buffer: Vec<u8>,
    was_stopped: bool,
}

impl<'a> Attempt<'a> {
    pub(crate) fn start(plan: &Plan, station: &Station, signals: &'a File) -> Result<Self, Error> {
        let (program, arguments) = plan.command.split_first().ok_or(Error::NoCommand)?;
        let mut command = Command::new(program);
        command.args(arguments);
        // A signal then reaches a shell's children too. But only the terminal's own group may read from it.
        if !io::stdin().is_terminal() {
            command.process_group(0);
        }
        let tees = attach_tees(&mut command, plan, station).map_err(Error::Keep)?;
        let child = command.spawn().map_err(|source| match program.to_string_lossy().into_owned() {
            name if source.kind() == io::ErrorKind::NotFound && !name.contains('/') => Error::NotInPath(name),
            program => Error::Start { program, source },
        })?;
        Ok(Self { pid: Pid::from_child(&child), signals, tees, buffer: vec![0; BUFFER_BYTES], was_stopped: false })
    }

    /// Forwards signals and output until the command has ended.
    pub(crate) fn finish(mut self) -> Result<Ending, Error> {
        let code = loop {
            self.attend(None)?;
            if let Some(code) = reap(self.pid)? {
                break code;
            }
        };
        // What the command itself wrote fits one read of each pipe, so the first round gets it however long that takes.
        let deadline = Instant::now() + LINGER;
        let mut left = Some(LINGER);
        while left.is_some() && !self.tees.is_empty() {
            self.attend(left)?;
            left = deadline.checked_duration_since(Instant::now());
        }
        Ok(if self.was_stopped { Ending::Stopped(code) } else { Ending::Exited(code) })
    }

    /// Waits for signals or output, and passes them on.
    fn attend(&mut self, limit: Option<Duration>) -> Result<(), Error> {
        let sources = self.tees.iter().map(Tee::as_fd).chain([self.signals.as_fd()]);
        let mut sources: Vec<_> = sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)).collect();
        let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
        retry_on_intr(|| poll(&mut sources, limit.as_ref()))?;
        let ready: Vec<_> = sources.iter().map(|source| !source.revents().is_empty()).collect();

        for signal in signals::take(self.signals).filter(|signal| *signal != Signal::CHILD) {
            self.was_stopped |= signals::is_stop(signal);
            // If both fail the command has ended, which is noticed next.
            let _ = kill_process_group(self.pid, signal).or_else(|_| kill_process(self.pid, signal));
        }
        for index in (0..self.tees.len()).rev().filter(|index| ready[*index]) {
            if !self.tees[index].relay(&mut self.buffer).map_err(Error::Keep)? {
                self.tees.remove(index);
            }
        }
        Ok(())
    }
}

/// An output that is not kept goes straight to the container's log.
fn attach_tees(command: &mut Command, plan: &Plan, station: &Station) -> io::Result<Vec<Tee>> {
    let of_stderr = Vec::from_iter(plan.keep_log.then(|| station.log()));
    let of_stdout = Vec::from_iter(plan.keep_stdout.then(|| station.stdout()).into_iter().chain(of_stderr.clone()));
    let mut tees = Vec::new();
    if !of_stdout.is_empty() {
        let (tee, sink) = Tee::new(io::stdout().as_fd(), &of_stdout)?;
        command.stdout(sink);
        tees.push(tee);
    }
    if !of_stderr.is_empty() {
        let (tee, sink) = Tee::new(io::stderr().as_fd(), &of_stderr)?;
        command.stderr(sink);
        tees.push(tee);
    }
    Ok(tees)
}

/// Reaps every child that has ended, orphans included. Returns the exit code of `command` if it is among them.
fn reap(command: Pid) -> io::Result<Option<u8>> {
    let mut code = None;
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if pid == command => {
                let exited = status.exit_status().and_then(|code| u8::try_from(code).ok());
                code = Some(exited.or(status.terminating_signal().map(signals::exit_code)).unwrap_or(EXIT_KILLED));
            }
            Ok(Some(_)) => {}
            Ok(None) | Err(Errno::CHILD) => return Ok(code),
            Err(error) => return Err(error.into()),
        }
    }
}
