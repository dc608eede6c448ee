//! Runs containers as plain child processes, with the user's own programs, environment and permissions.

mod blank;
mod group;
mod redirect;
mod step;
pub(crate) mod watchdog;

use std::ffi::OsString;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future;
use tempfile::TempDir;

use self::blank::BlankFolders;
use self::step::Step;
use self::watchdog::Watchdog;
use super::{Container, ContainerSpec, Pending, PodSpec, Runtime, host_programs};
use crate::files::{self, RunDir};
use crate::report::Reporter;
use crate::{RuntimeChoice, view};

pub(crate) struct Process(Arc<Shared>);

/// What all the steps of a run use.
struct Shared {
    reporter: Reporter,
    watchdog: Option<Arc<Watchdog>>,
    blanks: Arc<BlankFolders>,
    run_dir: PathBuf,
    /// Holds a link to a run's folder whose own path would need quoting in a script.
    alias: Option<TempDir>,
    search_path: OsString,
    /// Holds `python` where the host has only `python3`.
    fallback_programs: Option<PathBuf>,
}

const ALIAS_NAME: &str = "run";

impl Process {
    pub(crate) fn new(run_dir: &RunDir, reporter: Reporter) -> io::Result<Self> {
        let watchdog = Watchdog::start()
            .inspect_err(|error| reporter.notice(format!("steps will outlive Tiphys if it is killed: {error}")))
            .ok();
        let search_path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
        Ok(Self(Arc::new(Shared {
            reporter,
            watchdog: watchdog.map(Arc::new),
            blanks: BlankFolders::new(run_dir.pods().join(".blank")),
            run_dir: run_dir.path().to_owned(),
            alias: alias_if_needed(run_dir.path())?,
            fallback_programs: link_python(&search_path, run_dir.pods().join(".programs"))?,
            search_path,
        })))
    }
}

fn alias_if_needed(run_dir: &Path) -> io::Result<Option<TempDir>> {
    if run_dir.to_str().is_some_and(|path| path.chars().all(redirect::is_path_character)) {
        return Ok(None);
    }
    let alias = tempfile::Builder::new().prefix("tiphys-").tempdir_in("/tmp")?;
    symlink(run_dir, alias.path().join(ALIAS_NAME))?;
    Ok(Some(alias))
}

fn link_python(search_path: &OsString, folder: PathBuf) -> io::Result<Option<PathBuf>> {
    let has_python = host_programs::find("python", search_path, Path::new("/")).is_ok();
    let Some(python3) = host_programs::find_python3(search_path).filter(|_| !has_python) else { return Ok(None) };
    files::create_dir(&folder)?;
    symlink(python3, folder.join("python"))?;
    Ok(Some(folder))
}

impl Shared {
    /// A spelling of `path` that can be put into a script as it is.
    fn plain(&self, path: &Path) -> PathBuf {
        match &self.alias {
            Some(alias) if path.starts_with(&self.run_dir) => {
                view::rebase(path, &self.run_dir, &alias.path().join(ALIAS_NAME))
            }
            _ => path.to_owned(),
        }
    }
}

impl Runtime for Process {
    fn kind(&self) -> RuntimeChoice {
        RuntimeChoice::Process
    }

    fn honoured_settings(&self) -> &'static [&'static str] {
        &["hostIPC", "hostNetwork", "hostPID", "imagePullSecrets", "shareProcessNamespace"]
    }

    fn create(&self, spec: ContainerSpec) -> Pending<'_, Box<dyn Container>> {
        let step = Step::new(Arc::clone(&self.0), spec);
        Box::pin(future::ready(step.map(|step| Box::new(step) as Box<dyn Container>)))
    }

    fn close_pod<'a>(&'a self, pod: &'a PodSpec) -> Pending<'a, ()> {
        Box::pin(future::ready(files::remove_tree(&step::progress_file(pod))))
    }

    fn close(&self) -> Pending<'_, ()> {
        Box::pin(async move {
            match &self.0.watchdog {
                Some(watchdog) => watchdog.finish().await,
                None => Ok(()),
            }
        })
    }
}
