//! A container's place in the shared folder.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{CWD, FileType, Mode, OFlags, mknodat};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::Signal;

use crate::{EXIT_KILLED, EXIT_TERMINATED};

/// A pipe that carries nothing. The occupant holds it open, so it hangs up however that process ends.
const LIFELINE: &str = "lifeline";
/// A pipe of signal numbers for the occupant, one byte each.
const SIGNALS: &str = "signals";
/// A pipe for [`crate::handover`].
pub(crate) const OUTPUTS: &str = "outputs";
/// A link whose target says who came first. Making a link is atomic, so no container both starts and is dismissed.
const CLAIM: &str = "claim";
const STARTED: &str = "started";
const DISMISSED: &str = "dismissed";
const EXIT_CODE: &str = "exitcode";
/// An empty file beside the exit code.
const STOPPED: &str = "stopped";

#[derive(Clone, Debug)]
pub struct Station {
    folder: PathBuf,
}

/// How a container ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(u8),
    /// It exited after a signal had asked it to, so even a code of 0 does not mean that its work is done.
    Stopped(u8),
    /// It was killed with no chance to say so, as when it ran out of memory.
    Vanished,
    /// It had not started when it was [dismissed](Station::dismiss).
    Dismissed,
}

impl Ending {
    pub fn code(self) -> u8 {
        match self {
            Self::Exited(code) | Self::Stopped(code) => code,
            Self::Vanished => EXIT_KILLED,
            Self::Dismissed => EXIT_TERMINATED,
        }
    }
}

impl Station {
    /// Makes the station, unless another container came first.
    ///
    /// This clears the process's umask, as Argo does for a step too, so that every user can use what is made.
    pub fn open(shared_folder: &Path, container: &str) -> io::Result<Self> {
        rustix::process::umask(Mode::empty());
        let folder = shared_folder.join("ctr").join(container);
        fs::create_dir_all(&folder)?;
        for pipe in [LIFELINE, SIGNALS, OUTPUTS] {
            match mknodat(CWD, folder.join(pipe), FileType::Fifo, Mode::from_raw_mode(0o666), 0) {
                Ok(()) | Err(Errno::EXIST) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(Self { folder })
    }

    /// The file that holds the command's standard output, if that is kept.
    pub fn stdout(&self) -> PathBuf {
        self.folder.join("stdout")
    }

    /// The file that holds both of the command's outputs, if they are kept.
    pub fn log(&self) -> PathBuf {
        self.folder.join("combined")
    }

    /// Declares that this process is the container, for as long as the result is held. `None` if it was dismissed.
    pub fn occupy(&self) -> io::Result<Option<Occupancy>> {
        // Both are open before the claim, so whoever sees the claim can rely on them.
        let signals = self.pipe(SIGNALS, OFlags::RDWR | OFlags::NONBLOCK)?;
        let lifeline = self.pipe(LIFELINE, OFlags::RDWR)?;
        self.claim(STARTED)?;
        Ok((!self.is_dismissed()).then(|| Occupancy { station: self.clone(), signals, _lifeline: lifeline }))
    }

    /// Keeps the container from ever running its command. It has no effect on one that has started.
    pub fn dismiss(&self) -> io::Result<()> {
        self.claim(DISMISSED)?;
        self.tug()
    }

    /// Returns whether the container was running to receive it.
    pub fn signal(&self, signal: Signal) -> io::Result<bool> {
        let number = u8::try_from(signal.as_raw()).map_err(io::Error::other)?;
        let sent = self.pipe(SIGNALS, OFlags::WRONLY | OFlags::NONBLOCK).and_then(|mut pipe| pipe.write_all(&[number]));
        match sent {
            Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::NXIO | Errno::PIPE)) => Ok(false),
            sent => sent.map(|()| true),
        }
    }

    /// Starts to watch for the container's end, which may be past, or even its start still to come.
    pub fn watch(&self) -> io::Result<Watch> {
        let lifeline = self.pipe(LIFELINE, OFlags::RDONLY | OFlags::NONBLOCK)?;
        if self.folder.join(CLAIM).is_symlink() {
            self.tug()?;
        }
        Ok(Watch { station: self.clone(), lifeline })
    }

    pub(crate) fn pipe(&self, name: &str, flags: OFlags) -> io::Result<File> {
        let path = self.folder.join(name);
        Ok(retry_on_intr(|| rustix::fs::open(&path, flags | OFlags::CLOEXEC, Mode::empty()))?.into())
    }

    /// A reader sees a hang-up only after a writer of its own time has left. This is such a writer, so the lifeline
    /// hangs up now unless an occupant holds it.
    fn tug(&self) -> io::Result<()> {
        self.pipe(LIFELINE, OFlags::RDWR).map(drop)
    }

    fn claim(&self, outcome: &str) -> io::Result<()> {
        match symlink(outcome, self.folder.join(CLAIM)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            claimed => claimed,
        }
    }

    fn is_dismissed(&self) -> bool {
        fs::read_link(self.folder.join(CLAIM)).is_ok_and(|outcome| outcome == Path::new(DISMISSED))
    }
}

/// Proof that a container runs. Dropping it ends the container for all who watch.
#[derive(Debug)]
pub struct Occupancy {
    station: Station,
    signals: File,
    _lifeline: File,
}

impl Occupancy {
    /// The signals sent to the station, one byte each. Neither reading nor writing blocks.
    pub fn signals(&self) -> &File {
        &self.signals
    }

    pub fn leave(self, ending: Ending) -> io::Result<()> {
        if let Ending::Stopped(_) = ending {
            File::create(self.station.folder.join(STOPPED))?;
        }
        fs::write(self.station.folder.join(EXIT_CODE), ending.code().to_string())
    }
}

/// A descriptor that hangs up when a container has ended.
#[derive(Debug)]
pub struct Watch {
    station: Station,
    lifeline: File,
}

impl Watch {
    /// Blocks until the container has ended.
    pub fn wait(&self) -> io::Result<Ending> {
        retry_on_intr(|| poll(&mut [PollFd::new(self, PollFlags::empty())], None))?;
        if self.station.is_dismissed() {
            return Ok(Ending::Dismissed);
        }
        let code = fs::read_to_string(self.station.folder.join(EXIT_CODE)).ok().and_then(|text| text.parse().ok());
        Ok(match code {
            None => Ending::Vanished,
            Some(code) if self.station.folder.join(STOPPED).exists() => Ending::Stopped(code),
            Some(code) => Ending::Exited(code),
        })
    }
}

impl AsFd for Watch {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.lifeline.as_fd()
    }
}
