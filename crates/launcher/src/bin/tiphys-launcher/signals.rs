//! Turns the signals that this process gets into bytes of its station's pipe, where those of `kill` arrive too.
#![expect(unsafe_code, reason = "neither std nor rustix can install a signal handler")]

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::IntoRawFd;
use std::sync::atomic::{AtomicI32, Ordering};

use rustix::process::Signal;

use crate::Error;

/// The signals that are meant for the command. Those of faults and of job control concern the launcher alone.
const FORWARDED: [(&str, Signal); 9] = [
    ("HUP", Signal::HUP),
    ("INT", Signal::INT),
    ("QUIT", Signal::QUIT),
    ("USR1", Signal::USR1),
    ("USR2", Signal::USR2),
    ("ALRM", Signal::ALARM),
    ("TERM", Signal::TERM),
    ("CONT", Signal::CONT),
    ("WINCH", Signal::WINCH),
];

static PIPE: AtomicI32 = AtomicI32::new(-1);

/// Reads a signal's number, or its name with or without `SIG`.
pub(crate) fn parse(text: &str) -> Result<Signal, Error> {
    let name = text.strip_prefix("SIG").unwrap_or(text);
    let mut named = FORWARDED.into_iter().chain([("KILL", Signal::KILL), ("STOP", Signal::STOP)]);
    let by_name = named.find_map(|(known, signal)| known.eq_ignore_ascii_case(name).then_some(signal));
    let by_number = || Signal::from_named_raw(text.parse().ok()?);
    by_name.or_else(by_number).ok_or_else(|| Error::Usage(format!("{text:?} is not a signal")))
}

/// From now on, writes the number of each forwarded signal and of SIGCHLD to `pipe`, which must not block.
pub(crate) fn redirect_to(pipe: &File) -> io::Result<()> {
    // Never closed, since a signal can come at any time.
    PIPE.store(pipe.try_clone()?.into_raw_fd(), Ordering::SeqCst);
    for signal in FORWARDED.map(|(_, signal)| signal).into_iter().chain([Signal::CHILD]) {
        let handler: extern "C" fn(libc::c_int) = note;
        // SAFETY: the handler is async-signal-safe.
        if unsafe { libc::signal(signal.as_raw(), handler as libc::sighandler_t) } == libc::SIG_ERR {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

extern "C" fn note(signal: libc::c_int) {
    let number = signal as u8;
    // SAFETY: `write` is async-signal-safe and reads one live byte. `errno` is this thread's own, and is put back.
    unsafe {
        let errno = *libc::__errno_location();
        libc::write(PIPE.load(Ordering::SeqCst), (&raw const number).cast(), 1);
        *libc::__errno_location() = errno;
    }
}

/// The signals that have arrived since the last call.
pub(crate) fn take(mut pipe: &File) -> impl Iterator<Item = Signal> + use<> {
    let mut numbers = Vec::new();
    // The pipe never ends, so this always stops with "would block".
    let _ = pipe.read_to_end(&mut numbers);
    numbers.into_iter().filter_map(|number| Signal::from_named_raw(number.into()))
}

/// Whether a signal asks the container to end, so that nothing more is started.
pub(crate) fn is_stop(signal: Signal) -> bool {
    [Signal::TERM, Signal::KILL, Signal::INT, Signal::QUIT].contains(&signal)
}

/// The exit code by which shells and Kubernetes say that a signal ended a process.
pub(crate) fn exit_code(signal: i32) -> u8 {
    (128 + signal) as u8
}
