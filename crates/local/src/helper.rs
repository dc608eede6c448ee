//! Small processes that the runtimes start by executing this program again.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::process::Command;

use crate::runtime;

/// Set once the program has shown that it will act as a helper when started as one.
static CAN_REENTER: AtomicBool = AtomicBool::new(false);

/// Plays the part of a helper and exits, if this process was started as one.
///
/// Call it first in `main`, before any thread starts. The sandbox needs it, and so does cleaning up after `kill -9`.
pub fn reenter_if_asked() {
    let name = std::env::args_os().next().unwrap_or_default();
    let play: fn() -> io::Result<()> = match name.to_str() {
        #[cfg(target_os = "linux")]
        Some(runtime::sandbox::init::NAME) => runtime::sandbox::init::main,
        Some(runtime::process::watchdog::NAME) => runtime::process::watchdog::main,
        Some(runtime::docker::sweeper::NAME) => runtime::docker::sweeper::main,
        _ => return CAN_REENTER.store(true, Ordering::Relaxed),
    };
    if let Err(error) = play() {
        eprintln!("{}: {error}", name.display());
        std::process::exit(1);
    }
    std::process::exit(0)
}

/// A command that starts the helper `name`, out of reach of the terminal's Ctrl-C.
pub(crate) fn command(name: &str) -> io::Result<Command> {
    if !CAN_REENTER.load(Ordering::Relaxed) {
        return Err(io::Error::other("this program did not call `reenter_if_asked`"));
    }
    let mut command = Command::new(this_program()?);
    command.arg0(name).process_group(0).stdout(Stdio::null()).stderr(Stdio::null());
    Ok(command)
}

fn this_program() -> io::Result<PathBuf> {
    // The link still works after an upgrade has replaced the file.
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}
