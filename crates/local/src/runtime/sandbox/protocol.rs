//! What Tiphys and a sandbox's first process say to each other: a line of JSON a message, over a socket.
//!
//! The socket is also the sandbox's lifeline. When Tiphys ends, in whatever way, it closes, and the sandbox ends too.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;

use serde::{Deserialize, Serialize};

use crate::runtime::Signal;

/// The first message. Paths are `OsString`s because the host's file names need not be UTF-8.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Launch {
    pub(super) root: OsString,
    /// Parents first. Every mount point exists.
    pub(super) binds: Vec<Bind>,
    pub(super) hostname: String,
    pub(super) user: u32,
    pub(super) group: u32,
    pub(super) keeps_file_capabilities: bool,
    pub(super) working_dir: OsString,
    pub(super) env: BTreeMap<String, String>,
    /// Empty only to find out whether a sandbox can be set up.
    pub(super) command: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Bind {
    pub(super) source: OsString,
    pub(super) target: OsString,
    pub(super) access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Access {
    ReadOnly,
    Writable,
    /// Devices under it can be opened, which no other access allows.
    Device,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    Signal(Signal),
    Exec { id: u64, command: Vec<String> },
    CancelExec { id: u64 },
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Reply {
    Started,
    Failed(String),
    ExecEnded {
        id: u64,
        code: Result<i32, String>,
    },
    /// The command has ended, and no other process is left.
    Exited(i32),
}

pub(super) fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}
