//! The backend for workflows that run on this machine.

mod artifacts;
mod capacity;
mod console;
mod driver;
mod host;
mod http;
mod launch;
mod logs;
mod record;
mod rerun;
mod resources;
mod setup;

use std::time::{Duration, Instant};

use futures_util::{Stream, stream};
use tiphys_api::workflow::ShutdownStrategy;
use tiphys_store::{Lease, Request, RunKey, Store};
pub use tiphys_store::{Runtime, Settings};
use tiphys_workflow::run::NodeSetting;

pub(crate) use self::artifacts::UPLOADS;
pub use self::artifacts::{Exported, has_artifacts};
pub use self::console::{Command, Console};
pub use self::host::{Host, HostOptions};
pub use self::launch::Submission;
pub use self::rerun::Rerun;
use crate::workflows::{Change, Detail, Key, Listing, News, Plan, Record};
use crate::{Error, Filter};

/// The namespace of a workflow that names none.
pub const DEFAULT_NAMESPACE: &str = "default";
const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

/// The runs of this user on this machine.
#[derive(Debug)]
pub struct Runs {
    store: Store,
}

impl Runs {
    pub(crate) fn open() -> Result<Self, Error> {
        Ok(Self { store: Store::open(&tiphys_store::default_folder()?)? })
    }

    /// Newest first.
    pub(crate) fn keys(&self, namespace: Option<&str>, name: Option<&str>) -> Result<Vec<Key>, Error> {
        let runs = self.store.runs(namespace, name)?.into_iter();
        Ok(runs.map(|run| Key { namespace: run.namespace, name: run.name, uid: run.uid }).collect())
    }

    pub(crate) fn get(&self, key: &Key) -> Result<Record, Error> {
        Ok(record::read(&self.store, &self.stored(key)?, Detail::Whole)?)
    }

    pub(crate) fn list(&self, namespace: Option<&str>, filter: &Filter, detail: Detail) -> Result<Listing, Error> {
        let mut listing = Listing::default();
        for run in self.store.runs(namespace, None)? {
            let matching = record::read(&self.store, &run, Detail::Outline).and_then(|outline| match detail {
                _ if !filter.matches(&outline.workflow) => Ok(None),
                Detail::Outline => Ok(Some(outline)),
                Detail::Whole => record::read(&self.store, &run, detail).map(Some),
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
    pub(crate) fn delete(&self, key: &Key) -> Result<(), Error> {
        let run = self.stored(key)?;
        Ok(self.store.delete(&run, self.lease(&run)?)?)
    }

    /// Asks the process that runs the workflow to make the changes.
    pub(crate) fn change(&self, key: &Key, plan: Plan<'_>) -> Result<(), Error> {
        let requests = plan(&self.get(key)?)?.into_iter().map(request).collect::<Vec<_>>();
        let run = self.stored(key)?;
        Ok(requests.iter().try_for_each(|request| self.store.ask(&run, request))?)
    }

    /// The run as it is, again and again.
    pub(crate) fn news(&self, key: &Key) -> impl Stream<Item = Result<News, Error>> {
        stream::unfold(Duration::ZERO, move |pause| async move {
            tokio::time::sleep(pause).await;
            let began = Instant::now();
            let news = self.get(key).map(|record| News::State(Box::new(record)));
            Some((news, pause_after(began.elapsed())))
        })
    }

    fn stored(&self, key: &Key) -> Result<RunKey, Error> {
        let mut runs = self.store.runs(Some(&key.namespace), Some(&key.name))?.into_iter();
        runs.find(|run| run.uid == key.uid).ok_or_else(|| Error::Deleted(key.name.clone()))
    }

    fn lease(&self, run: &RunKey) -> Result<Lease, Error> {
        self.store.lease(&run.uid)?.ok_or_else(|| Error::Alive(run.name.clone()))
    }
}

fn request(change: Change) -> Request {
    match change {
        Change::SuspendWorkflow => Request::SuspendWorkflow,
        Change::ResumeWorkflow => Request::ResumeWorkflow,
        Change::ResumeNode { node, outputs } => Request::ResumeNode { node, outputs },
        Change::SetNode { node, setting: NodeSetting { phase, message, outputs } } => {
            Request::SetNode { node, phase: phase.map(|it| it.to_string()).unwrap_or_default(), message, outputs }
        }
        Change::ShutDown(ShutdownStrategy::Stop) => Request::Stop,
        Change::ShutDown(ShutdownStrategy::Terminate) => Request::Terminate,
    }
}

/// Reading a very large run again and again must not take a core from its steps.
fn pause_after(reading: Duration) -> Duration {
    FOLLOW_INTERVAL.max(reading * 10)
}
