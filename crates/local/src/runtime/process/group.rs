//! A child process with everything that it starts.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::{self, Pid, Signal};
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep};

use super::watchdog::{MARK_VARIABLE, Watchdog};
use crate::runtime::host_programs::{self, LINGER, LINGER_CHECK};

/// A process group, which is killed when this is dropped. Being apart, it does not get the terminal's Ctrl-C.
pub(super) struct Group {
    leader: Child,
    handle: Arc<Handle>,
    watchdog: Option<Arc<Watchdog>>,
}

/// Signals a group for as long as its number cannot be another's.
pub(super) struct Handle {
    id: Pid,
    ended: AtomicBool,
}

impl Handle {
    pub(super) fn signal(&self, signal: Signal) {
        if !self.ended.load(Ordering::Acquire) {
            // This fails only for a group with no process left, or none that is still ours.
            let _ = process::kill_process_group(self.id, signal);
        }
    }
}

impl Group {
    pub(super) fn spawn(mut command: Command, watchdog: Option<Arc<Watchdog>>) -> io::Result<Self> {
        command.envs(watchdog.iter().map(|watchdog| (MARK_VARIABLE, watchdog.mark())));
        let leader = command.process_group(0).spawn()?;
        let id = leader.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let id = id.ok_or_else(|| io::Error::other("the process has no id"))?;
        if let Some(watchdog) = &watchdog {
            watchdog.watch(id);
        }
        Ok(Self { leader, handle: Arc::new(Handle { id, ended: AtomicBool::new(false) }), watchdog })
    }

    pub(super) fn handle(&self) -> Arc<Handle> {
        Arc::clone(&self.handle)
    }

    /// Waits for the leader, ends the others and returns the leader's exit code.
    pub(super) async fn wait(mut self) -> io::Result<i32> {
        let status = self.leader.wait().await?;
        let patience_ends = Instant::now() + LINGER;
        while process::test_kill_process_group(self.handle.id).is_ok() && Instant::now() < patience_ends {
            sleep(LINGER_CHECK).await;
        }
        Ok(host_programs::exit_code(status))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.handle.signal(Signal::KILL);
        self.handle.ended.store(true, Ordering::Release);
        if let Some(watchdog) = &self.watchdog {
            watchdog.forget(self.handle.id);
        }
    }
}
