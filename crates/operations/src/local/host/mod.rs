//! What a server needs to play the cluster on this machine: it runs workflows, keeps schedules, and sees all runs.

mod feed;
mod scheduler;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use tiphys_api::workflow::{ArtifactLocation, Workflow};
use tokio::runtime::Handle;
use tokio::sync::{Notify, mpsc, oneshot, watch};

use self::feed::Feed;
use super::{Command, Console, Runs, Settings, Submission, pause_after};
use crate::cluster::artifacts::Depot;
use crate::cluster::{Kind, look_up};
use crate::inputs::batch::{Batch, Found};
use crate::inputs::{self, Inputs, Resources};
use crate::roll::Roll;
use crate::service::{Listed, refusal};
use crate::workflows::{Key, Record};
use crate::{Code, Error, Update, aside};

/// Each takes a thread and some open files, besides those of its steps.
const MAX_RUNS: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct HostOptions {
    /// For the runs that the server starts.
    pub settings: Settings,
    /// Files and folders of templates, ConfigMaps and Secrets. They are read anew for each run.
    pub with: Vec<PathBuf>,
}

pub struct Host {
    options: HostOptions,
    feed: Mutex<Feed>,
    /// Those of this process.
    alive: watch::Sender<Alive>,
    next_number: AtomicU64,
    /// Held from the check of a name until it is taken.
    naming: tokio::sync::Mutex<()>,
    schedules_changed: Notify,
}

#[derive(Default)]
struct Alive {
    consoles: HashMap<u64, mpsc::UnboundedSender<Command>>,
    is_closing: bool,
}

impl Host {
    pub(crate) fn open(options: HostOptions, roll: Arc<Roll<Listed>>) -> Result<Arc<Self>, Error> {
        inputs::load_resources(&options.with)
            .map_err(refusal)?
            .warnings
            .iter()
            .for_each(|warning| tracing::warn!("{warning}"));
        let host = Arc::new(Self {
            options,
            feed: Mutex::new(Feed::new(Runs::open()?, Arc::clone(&roll))),
            alive: watch::Sender::default(),
            next_number: AtomicU64::new(0),
            naming: tokio::sync::Mutex::default(),
            schedules_changed: Notify::new(),
        });
        host.refresh()?;
        tokio::spawn(Arc::clone(&host).keep_fresh());
        tokio::spawn(Arc::clone(&host).keep_schedules(roll));
        Ok(host)
    }

    /// Starts no more runs, tells each of its own to end, and returns how many there are.
    pub fn close(&self, command: &Command) -> usize {
        self.alive.send_modify(|alive| alive.is_closing = true);
        let alive = self.alive.borrow();
        alive.consoles.values().filter(|console| console.send(command.clone()).is_ok()).count()
    }

    /// Returns once none of its own runs is alive.
    pub async fn idle(&self) {
        self.alive.subscribe().wait_for(|alive| alive.consoles.is_empty()).await.ok();
    }

    /// Brings lists up to date with the store, which other processes write too.
    pub(crate) fn refresh(&self) -> Result<(), Error> {
        self.feed.lock().unwrap_or_else(PoisonError::into_inner).catch_up()
    }

    pub(crate) fn reschedule(&self) {
        self.schedules_changed.notify_one();
    }

    /// The stored templates that a batch refers to, and then the files of `--with`.
    pub(crate) async fn look_up(&self, runs: &Runs, batch: &Batch) -> Result<BTreeMap<String, Found>, Error> {
        let mut by_namespace = look_up(batch, async |kind, namespace, name| match kind {
            // A name with a tag may turn out to be any, and a run takes its templates with it when it starts.
            Kind::Template(_) if name.contains("{{") => runs.resources(kind, Some(namespace)),
            _ => Ok(Vec::from_iter(runs.resource(kind, namespace, name)?)),
        })
        .await?;
        for fault in by_namespace.values_mut().flat_map(|found| found.include(&self.options.with)) {
            tracing::warn!("{fault}");
        }
        Ok(by_namespace)
    }

    /// Starts a validated workflow. Unlike `tiphys run`, and like a cluster, it refuses a name that is taken.
    pub(crate) async fn submit(
        self: &Arc<Self>,
        runs: &Runs,
        workflow: Workflow,
        found: &BTreeMap<String, Found>,
    ) -> Result<Record, Error> {
        let (namespace, name) = (workflow.namespace().to_owned(), workflow.name());
        let _naming = if name.is_empty() { None } else { Some(self.naming.lock().await) };
        if !name.is_empty() && !runs.keys(Some(&namespace), Some(name))?.is_empty() {
            return Err(Code::AlreadyExists.error(format!("workflows.argoproj.io {name:?} already exists")));
        }
        let Resources { library, secrets, secret_sources, warnings } =
            found.get(&namespace).map(Found::resources).unwrap_or_default();
        let inputs = Inputs { workflow, library, secrets, secret_sources, warnings };
        let submission = Submission { inputs, settings: self.options.settings.clone() };
        self.start(&namespace, async move |runs, console| runs.run(submission, console).await).await
    }

    /// Gives `drive` a thread of its own, and returns the run once it is stored.
    pub(crate) async fn start(
        self: &Arc<Self>,
        namespace: &str,
        drive: impl AsyncFnOnce(&Runs, Console) -> Result<Record, Error> + Send + 'static,
    ) -> Result<Record, Error> {
        let ((updates, mut heard), (commander, commands)) = (mpsc::channel(1), mpsc::unbounded_channel());
        let (seat, runtime, (ended, end)) = (self.admit(commander)?, Handle::current(), oneshot::channel());
        let thread = std::thread::Builder::new().name("run".to_owned()).spawn(move || {
            let outcome = runtime.block_on(async { drive(&Runs::open()?, Console { updates, commands }).await });
            if let Err(Err(error)) = ended.send(outcome) {
                tracing::error!("{error}");
            }
            drop(seat);
        });
        thread.map_err(|error| Code::ResourceExhausted.error(format!("cannot start a thread: {error}")))?;
        let Some(opening) = heard.recv().await else {
            return end.await.unwrap_or_else(|_| Err(Code::Internal.error("the run's thread has failed")));
        };
        let name = opening.iter().find_map(|update| match update {
            Update::Started { name, .. } => Some(name.clone()),
            _ => None,
        });
        let name = name.unwrap_or_default();
        tokio::spawn(log_notices(name.clone(), opening, heard));
        let runs = Runs::open()?;
        runs.get(&runs.keys(Some(namespace), Some(&name))?.pop().ok_or(Error::Deleted(name))?)
    }

    /// A location that has only a key lies in the run's folder or, with no run, among the uploads.
    pub(crate) fn depot(&self, run: Option<&Key>, location: ArtifactLocation) -> Result<Depot, Error> {
        let secrets = inputs::load_resources(&self.options.with).map_err(refusal)?.secrets;
        Ok(Depot::new(&Runs::open()?.artifact_folder(run), location, secrets))
    }

    fn admit(self: &Arc<Self>, commander: mpsc::UnboundedSender<Command>) -> Result<Seat, Error> {
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        let mut refusal = None;
        self.alive.send_modify(|alive| match alive.consoles.len() {
            _ if alive.is_closing => refusal = Some(Code::Unavailable.error("the server is stopping")),
            MAX_RUNS.. => {
                refusal = Some(Code::ResourceExhausted.error(format!("{MAX_RUNS} workflows run, which is the limit")));
            }
            _ => drop(alive.consoles.insert(number, commander)),
        });
        refusal.map_or_else(|| Ok(Seat { host: Arc::clone(self), number }), Err)
    }

    async fn keep_fresh(self: Arc<Self>) {
        let mut last_failure = None;
        loop {
            let (host, began) = (Arc::clone(&self), Instant::now());
            let failure = aside(move || async move { host.refresh() }).await.err().map(|error| error.to_string());
            if let Some(why) = failure.as_ref().filter(|_| failure != last_failure) {
                tracing::error!("{why}");
            }
            last_failure = failure;
            tokio::time::sleep(pause_after(began.elapsed())).await;
        }
    }
}

/// A run's place among those that are alive, which it leaves however its thread ends.
struct Seat {
    host: Arc<Host>,
    number: u64,
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.host.alive.send_modify(|alive| drop(alive.consoles.remove(&self.number)));
    }
}

/// What `tiphys run` would say on standard error, and the workflow's status has no place for.
async fn log_notices(workflow: String, opening: Vec<Update>, mut later: mpsc::Receiver<Vec<Update>>) {
    let mut next = Some(opening);
    while let Some(updates) = next {
        for update in updates {
            match update {
                Update::Started { runtime, .. } => tracing::info!(workflow, runtime, "started"),
                Update::Notice(text) | Update::Warning { message: text, .. } => tracing::warn!(workflow, "{text}"),
                _ => {}
            }
        }
        next = later.recv().await;
    }
}
