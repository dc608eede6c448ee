//! This machine's share of the work: temporary folders, programs and threads.

mod complaint;
mod program;
mod scratch;

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use self::complaint::one_line;
pub(crate) use self::program::{Call, Program};
pub(crate) use self::scratch::Folder;
use self::scratch::Scratch;
use crate::Options;
use crate::error::{Result, fault};

pub(crate) struct Machine {
    pub options: Options,
    pub counters: Counters,
    scratch: Scratch,
}

#[derive(Default)]
pub(crate) struct Counters {
    pub renders: Counter,
    pub cache_hits: Counter,
    pub listings: Counter,
    pub fetches: Counter,
}

#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn add_one(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

impl Machine {
    pub(crate) fn new(options: Options) -> Result<Self> {
        let scratch = Scratch::new().map_err(|error| fault!(Internal, "cannot make a temporary folder: {error}"))?;
        Ok(Self { options, counters: Counters::default(), scratch })
    }

    /// A new, empty folder that only this user can read.
    pub(crate) fn folder(&self) -> Result<Folder> {
        Ok(self.scratch.folder()?)
    }

    pub(crate) fn program(&self, name: &str) -> Result<Program> {
        Program::find(name, self.options.variables.get("PATH").map(AsRef::as_ref).unwrap_or_default())
    }

    /// `home` stands in for every place where the program would keep or look for files of its own.
    pub(crate) fn call(&self, program: &Program, home: &Path) -> Call {
        Call::new(program, home, &self.options)
    }
}

/// Runs work that would hold up other tasks on a thread of its own. A panic in it fails only this call.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| fault!(Internal, "{error}"))?
}
