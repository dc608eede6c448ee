//! The helper that sets up a sandbox and stays as its process 1. When it exits, the kernel kills all the rest.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{self, Pid, WaitId, WaitIdOptions, WaitOptions};

use super::isolate::{self, Side};
use super::protocol::{self, Launch, Reply, Request};
use crate::error::Doing;
use crate::lock;
use crate::runtime::host_programs::{self, LINGER, LINGER_CHECK};

pub(crate) const NAME: &str = "tiphys-sandbox";

pub(crate) fn main() -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut requests = BufReader::new(socket.try_clone()?);
    let mut line = String::new();
    if requests.read_line(&mut line)? == 0 {
        // It was a spare, and the run is over.
        return Ok(());
    }
    let launch: Launch = serde_json::from_str(&line)?;

    let outcome = isolate::enter_namespaces(&launch).and_then(|side| match side {
        Side::Outside { first } => retry_on_intr(|| process::waitpid(Some(first), WaitOptions::empty()))
            .map(drop)
            .doing("wait for the sandbox"),
        Side::Inside => supervise(launch, requests, socket.try_clone()?),
    });
    outcome.or_else(|error| reply(&socket, &Reply::Failed(error.to_string())))
}

fn reply(mut socket: &UnixStream, reply: &Reply) -> io::Result<()> {
    socket.write_all(&protocol::encode(reply)?)
}

fn supervise(launch: Launch, requests: BufReader<UnixStream>, socket: UnixStream) -> io::Result<()> {
    isolate::confine(&launch)?;
    if launch.command.is_empty() {
        return reply(&socket, &Reply::Started);
    }
    let main = spawn(&launch, &launch.command, Stdio::inherit)?;
    reply(&socket, &Reply::Started)?;

    let sandbox = Arc::new(Mutex::new(Sandbox { launch, socket, main, execs: HashMap::new() }));
    let served = Arc::clone(&sandbox);
    std::thread::Builder::new().spawn(move || serve(requests, &served))?;

    let code = loop {
        // Only look, and reap under the lock: by then a process that was being started is on record.
        retry_on_intr(|| process::waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOWAIT))?;
        if let Some(code) = lock(&sandbox).reap_one()? {
            break code;
        }
    };
    // The lock is held to the end, so that nothing new starts.
    let sandbox = lock(&sandbox);
    end_the_rest()?;
    reply(&sandbox.socket, &Reply::Exited(code))
}

fn serve(requests: BufReader<UnixStream>, sandbox: &Mutex<Sandbox>) {
    for line in requests.lines().map_while(Result::ok) {
        let Ok(request) = serde_json::from_str(&line) else { break };
        if lock(sandbox).handle(request).is_err() {
            break;
        }
    }
    // Tiphys is gone, and the step must not go on without it.
    std::process::exit(1)
}

struct Sandbox {
    launch: Launch,
    socket: UnixStream,
    main: Pid,
    execs: HashMap<Pid, u64>,
}

impl Sandbox {
    fn handle(&mut self, request: Request) -> io::Result<()> {
        match request {
            Request::Signal(signal) => signal_group(self.main, signal.into()),
            Request::Exec { id, command } => match spawn(&self.launch, &command, Stdio::null) {
                Ok(pid) => drop(self.execs.insert(pid, id)),
                Err(error) => reply(&self.socket, &Reply::ExecEnded { id, code: Err(error.to_string()) })?,
            },
            Request::CancelExec { id } => {
                if let Some((pid, _)) = self.execs.iter().find(|(_, running)| **running == id) {
                    signal_group(*pid, process::Signal::KILL);
                }
            }
        }
        Ok(())
    }

    /// Returns the exit code if the process that ended was the main one.
    fn reap_one(&mut self) -> io::Result<Option<i32>> {
        let Some((pid, status)) = process::wait(WaitOptions::NOHANG)? else { return Ok(None) };
        let code = host_programs::exit_code(ExitStatus::from_raw(status.as_raw()));
        if let Some(id) = self.execs.remove(&pid) {
            reply(&self.socket, &Reply::ExecEnded { id, code: Ok(code) })?;
        }
        Ok((pid == self.main).then_some(code))
    }
}

fn spawn(launch: &Launch, command: &[String], output: fn() -> Stdio) -> io::Result<Pid> {
    let (name, args) = command.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
    let search_path = launch.env.get("PATH").map(OsStr::new).unwrap_or_default();
    let child = Command::new(host_programs::find(name, search_path, Path::new(&launch.working_dir))?)
        .arg0(name)
        .args(args)
        .env_clear()
        .envs(&launch.env)
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(output())
        .stderr(output())
        .spawn()
        .doing_to("run", Path::new(name))?;
    Ok(Pid::from_child(&child))
}

fn signal_group(leader: Pid, signal: process::Signal) {
    // The leader may have moved to another group. If both fail, it has ended.
    let _ = process::kill_process_group(leader, signal).or_else(|_| process::kill_process(leader, signal));
}

/// Ends what the command left running, so that nothing writes while its outputs are read.
fn end_the_rest() -> io::Result<()> {
    let patience_ends = Instant::now() + LINGER;
    while Instant::now() < patience_ends {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => std::thread::sleep(LINGER_CHECK),
            Err(Errno::CHILD) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
    }
    // Group 1 is `kill(-1)`: every process of this namespace but the caller.
    let _ = process::kill_process_group(Pid::INIT, process::Signal::KILL);
    while retry_on_intr(|| process::wait(WaitOptions::empty())).is_ok() {}
    Ok(())
}
