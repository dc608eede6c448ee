//! A helper that ends the steps' processes when Tiphys is gone, even after `kill -9`.
//!
//! It reads `+N` when process group N starts and `-N` when it has ended. At the end of its input it kills the rest.

use std::collections::HashSet;
use std::io::{self, BufRead, PipeWriter, Write};
use std::sync::Mutex;

use rustix::process::{self, Pid, Signal};
use tokio::process::Child;

use crate::{helper, lock};

pub(crate) const NAME: &str = "tiphys-watchdog";

/// In the environment of every step, so that a process that left its group can still be told from all others.
pub(super) const MARK_VARIABLE: &str = "TIPHYS_PROCESS_MARK";

/// How often to look again for marked processes, which may fork while they are being killed.
const MAX_SWEEPS: usize = 100;

pub(super) struct Watchdog {
    mark: String,
    process: Mutex<Option<(PipeWriter, Child)>>,
}

impl Watchdog {
    pub(super) fn start() -> io::Result<Self> {
        let mark = format!("{}-{}", std::process::id(), jiff::Timestamp::now().as_nanosecond());
        let (reader, writer) = io::pipe()?;
        let child = helper::command(NAME)?.arg(&mark).stdin(reader).spawn()?;
        Ok(Self { mark, process: Mutex::new(Some((writer, child))) })
    }

    pub(super) fn mark(&self) -> &str {
        &self.mark
    }

    pub(super) fn watch(&self, group: Pid) {
        self.tell('+', group);
    }

    pub(super) fn forget(&self, group: Pid) {
        self.tell('-', group);
    }

    fn tell(&self, sign: char, group: Pid) {
        if let Some((input, _)) = lock(&self.process).as_mut() {
            // If someone has killed the watchdog, steps still run and are still ended by this process.
            let _ = input.write_all(format!("{sign}{}\n", group.as_raw_pid()).as_bytes());
        }
    }

    /// Returns once the watchdog has killed whatever was left.
    pub(super) async fn finish(&self) -> io::Result<()> {
        let Some((input, mut child)) = lock(&self.process).take() else { return Ok(()) };
        drop(input);
        child.wait().await.map(drop)
    }
}

pub(crate) fn main() -> io::Result<()> {
    let mark = std::env::args().nth(1).ok_or_else(|| io::Error::other("the mark is missing"))?;
    let mut groups = HashSet::new();
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        match line.parse::<i32>() {
            Ok(started @ 2..) => groups.insert(started),
            Ok(ended) => groups.remove(&ended.saturating_neg()),
            Err(_) => continue,
        };
    }
    for group in groups.into_iter().filter_map(Pid::from_raw) {
        let _ = process::kill_process_group(group, Signal::KILL);
    }
    let variable = format!("{MARK_VARIABLE}={mark}");
    for _ in 0..MAX_SWEEPS {
        if marked_processes(&variable).filter(|pid| process::kill_process(*pid, Signal::KILL).is_ok()).count() == 0 {
            break;
        }
    }
    Ok(())
}

/// None where the system has no `/proc`.
fn marked_processes(variable: &str) -> impl Iterator<Item = Pid> {
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let environment = std::fs::read(entry.path().join("environ")).ok()?;
        environment.split(|byte| *byte == 0).any(|found| found == variable.as_bytes()).then_some(pid)
    })
}
