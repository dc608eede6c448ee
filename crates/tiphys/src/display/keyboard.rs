//! Reading keys while a question is open, without the terminal echoing them into the picture.

use std::io::{self, Stdin};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};

/// The terminal goes back to how it was when this is dropped. Ctrl-C keeps its meaning throughout.
pub(super) struct Keyboard {
    stdin: Stdin,
    before: Termios,
}

impl Keyboard {
    /// `None` unless standard input is a terminal and we are in its foreground.
    pub(super) fn take() -> Option<Self> {
        let stdin = io::stdin();
        let before = termios::tcgetattr(&stdin).ok().filter(|_| is_in_foreground(&stdin))?;
        let mut raw = before.clone();
        raw.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO);
        raw.special_codes[SpecialCodeIndex::VMIN] = 1;
        raw.special_codes[SpecialCodeIndex::VTIME] = 0;
        // Flushing drops what was typed before the question, which must not pass for an approval.
        termios::tcsetattr(&stdin, OptionalActions::Flush, &raw).ok()?;
        Some(Self { stdin, before })
    }

    /// What has been typed since the last call. It does not wait.
    pub(super) fn typed(&self) -> Vec<u8> {
        let mut buffer = [0; 4096];
        let mut watched = [PollFd::new(&self.stdin, PollFlags::IN)];
        let is_ready = is_in_foreground(&self.stdin) && poll(&mut watched, Some(&Timespec::default())) == Ok(1);
        let length = if is_ready { rustix::io::read(&self.stdin, &mut buffer).unwrap_or(0) } else { 0 };
        buffer[..length].to_vec()
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        // In the background the terminal is the shell's, and one that has gone needs no repair.
        if is_in_foreground(&self.stdin) {
            termios::tcsetattr(&self.stdin, OptionalActions::Now, &self.before).ok();
        }
    }
}

/// A background job that touches the terminal is stopped.
fn is_in_foreground(stdin: &Stdin) -> bool {
    termios::tcgetpgrp(stdin) == Ok(rustix::process::getpgrp())
}
