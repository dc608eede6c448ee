//! The verbs, for workflows that run on this machine.

mod artifacts;
mod capacity;
mod console;
mod driver;
mod http;
mod launch;
mod logs;
mod record;
mod setup;

use std::collections::BTreeMap;

use tiphys_api::workflow::ShutdownStrategy;
use tiphys_store::{Lease, Request, Store};
pub use tiphys_store::{RunKey, Runtime, Settings};

pub use self::artifacts::{Exported, has_artifacts};
pub use self::console::{Command, Console, Update};
pub use self::launch::{Retry, Submission};
pub use self::logs::{LogEvent, LogQuery};
pub use self::record::{Liveness, Record};
use crate::{Error, Filter, Selector, suspension};

/// Stands for the run that was created last.
const LATEST: &str = "@latest";
/// The namespace of a workflow that names none.
pub const DEFAULT_NAMESPACE: &str = "default";

/// The runs of this user on this machine.
#[derive(Debug)]
pub struct Runs {
    store: Store,
}

/// How much of a Workflow to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Templates and nodes may be left out.
    Outline,
    Whole,
}

#[derive(Debug, Default)]
pub struct Listing {
    /// Newest first.
    pub records: Vec<Record>,
    /// One damaged run does not hide the others.
    pub unreadable: Vec<Error>,
}

impl Runs {
    pub fn open() -> Result<Self, Error> {
        Ok(Self { store: Store::open(&tiphys_store::default_folder()?)? })
    }

    /// Looks in every namespace unless one is given.
    pub fn find(&self, namespace: Option<&str>, name: &str) -> Result<RunKey, Error> {
        if name == LATEST {
            return self.store.runs(namespace, None)?.into_iter().next().ok_or(Error::NoRuns);
        }
        match <[RunKey; 1]>::try_from(self.store.runs(namespace, Some(name))?) {
            Ok([run]) => Ok(run),
            Err(none) if none.is_empty() => {
                let all = self.store.runs(namespace, None)?;
                let names = || all.iter().map(|run| run.name.as_str());
                let suggestion =
                    names().find(|one| one.starts_with(name)).or_else(|| tiphys_api::suggest(name, names()));
                Err(Error::NotFound { name: name.to_owned(), suggestion: suggestion.map(str::to_owned) })
            }
            Err(several) => {
                let namespaces = several.into_iter().map(|run| run.namespace).collect();
                Err(Error::Ambiguous { name: name.to_owned(), namespaces })
            }
        }
    }

    pub fn get(&self, run: &RunKey) -> Result<Record, Error> {
        Ok(Record::read(&self.store, run, Detail::Whole)?)
    }

    pub fn list(&self, filter: &Filter, detail: Detail) -> Result<Listing, Error> {
        let mut listing = Listing::default();
        for run in self.store.runs(filter.namespace.as_deref(), None)? {
            let matching = Record::read(&self.store, &run, Detail::Outline).and_then(|outline| match detail {
                _ if !filter.matches(&outline.workflow) => Ok(None),
                Detail::Outline => Ok(Some(outline)),
                Detail::Whole => Record::read(&self.store, &run, detail).map(Some),
            });
            match matching {
                Ok(record) => listing.records.extend(record),
                Err(tiphys_store::Error::Deleted(_)) => {}
                Err(error @ tiphys_store::Error::Unreadable { .. }) => listing.unreadable.push(error.into()),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(listing)
    }

    /// Removes a run that is not alive, with its logs, artifacts and volumes.
    pub fn delete(&self, run: &RunKey) -> Result<(), Error> {
        Ok(self.store.delete(run, self.lease(run)?)?)
    }

    /// Asks the process that runs the workflow to end it.
    pub fn shut_down(&self, run: &RunKey, strategy: ShutdownStrategy) -> Result<(), Error> {
        self.running(run)?;
        let request = match strategy {
            ShutdownStrategy::Stop => Request::Stop,
            ShutdownStrategy::Terminate => Request::Terminate,
        };
        Ok(self.store.ask(run, &request)?)
    }

    /// Lets the suspend nodes that `nodes` selects go on, with `answers` for the outputs that they ask for.
    pub fn resume(&self, run: &RunKey, nodes: &Selector, answers: &BTreeMap<String, String>) -> Result<(), Error> {
        let plan = suspension::plan_resume(&self.running(run)?.workflow, nodes, answers);
        let requests = plan.map_err(|source| Error::Resume { name: run.name.clone(), source })?;
        Ok(requests.iter().try_for_each(|request| self.store.ask(run, request))?)
    }

    fn running(&self, run: &RunKey) -> Result<Record, Error> {
        let record = self.get(run)?;
        if record.liveness == Liveness::Running { Ok(record) } else { Err(Error::NotAlive(run.name.clone())) }
    }

    fn lease(&self, run: &RunKey) -> Result<Lease, Error> {
        self.store.lease(&run.uid)?.ok_or_else(|| Error::Alive(run.name.clone()))
    }
}
