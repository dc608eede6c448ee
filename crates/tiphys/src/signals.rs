//! Turns signals into commands for a run: the first stops it, the next kills it.

use std::io;
use std::time::{Duration, Instant};

use tiphys_operations::local::Command;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc::UnboundedSender;

/// Programs such as `timeout` signal a process and then its group, and mean it once.
const ECHO_WINDOW: Duration = Duration::from_millis(100);

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// Must be called within a runtime.
pub(crate) fn forward(commands: UnboundedSender<Command>) -> io::Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = (!is_hangup_ignored()).then(|| signal(SignalKind::hangup())).transpose()?;
    tokio::spawn(async move {
        let mut first: Option<Instant> = None;
        loop {
            let is_echo = tokio::select! {
                _ = interrupt.recv() => false,
                _ = terminate.recv() => first.is_some_and(|first| first.elapsed() < ECHO_WINDOW),
                // A closing terminal and its shell each send one, and nobody is left to lose patience.
                Some(()) = next(&mut hangup) => first.is_some(),
            };
            let command = if first.is_some() { Command::Kill } else { Command::Stop };
            first.get_or_insert_with(Instant::now);
            if !is_echo && commands.send(command).is_err() {
                // The run is over and its steps have gone. Only output that nobody reads can be holding us.
                std::process::exit(INTERRUPTED);
            }
        }
    });
    Ok(())
}

async fn next(signal: &mut Option<Signal>) -> Option<()> {
    signal.as_mut()?.recv().await
}

/// As under `nohup`.
#[expect(unsafe_code, reason = "no safe call reads a signal's disposition")]
fn is_hangup_ignored() -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only writes to `current`.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}
