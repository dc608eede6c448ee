//! How the containers of one pod hear of each other: the launcher's side and the executor's.
//!
//! They share one folder and nothing else; they may run as different users and see none of each other's processes.
//! Everything here blocks on a pipe rather than polling, so an end is known the moment that it happens.

pub mod handover;
mod station;

use std::fmt::Display;
use std::path::Path;

pub use crate::station::{Ending, Occupancy, Station, Watch};

/// The exit code when the fault is not the command's own, as in Argo.
pub const EXIT_NOT_RUN: u8 = 64;
/// The exit code of a process that SIGKILL ended.
pub const EXIT_KILLED: u8 = 137;
/// The exit code of a process that SIGTERM ended.
pub const EXIT_TERMINATED: u8 = 143;

/// Where the kubelet looks for a container's last words, unless the container names another file.
pub const TERMINATION_LOG: &str = "/dev/termination-log";

/// Prints why a container fails, and leaves that in `message_file` for its pod's status.
pub fn complain(message_file: &Path, cause: &impl Display) {
    use std::io::Write;
    // With neither a log nor that file, the exit code is all that can be said.
    let _ = writeln!(std::io::stderr(), "Error: {cause}");
    let file = std::fs::File::options().write(true).truncate(true).open(message_file);
    let _ = file.and_then(|mut file| write!(file, "{cause}"));
}
