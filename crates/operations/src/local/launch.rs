//! Starting a run, or going on with a stored one.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use tiphys_api::k8s::{Secret, Time};
use tiphys_api::workflow::Workflow;
use tiphys_local::{Machine, Report};
use tiphys_store::{Lease, Settings, Setup, Writer};
use tiphys_workflow::pod::PodConfig;
use tiphys_workflow::retry;
use tiphys_workflow::run::Run;
use tokio::sync::mpsc;

use super::driver::Driver;
use super::{Console, DEFAULT_NAMESPACE, Runs, capacity, logs, setup};
use crate::inputs::{self, Inputs};
use crate::workflows::{Key, Liveness, Record};
use crate::{Error, Update, identity, nodes};

/// A name has 14 million suffixes, so this many collisions in a row do not happen by chance.
const NAMING_ATTEMPTS: usize = 20;

const NO_TTL: &str = "spec.ttlStrategy has no effect: a local run is kept until it is deleted";

/// A workflow to run.
#[derive(Debug)]
pub struct Submission {
    pub inputs: Inputs,
    pub settings: Settings,
}

/// What to change about a stored run before it goes on.
pub struct Retry<'a> {
    /// Files and folders whose templates, ConfigMaps and Secrets replace those of the same name.
    pub with: &'a [PathBuf],
    pub adjust: &'a dyn Fn(&mut Settings),
}

/// A stored run with all that it needs to go.
struct Ready<'a> {
    workflow: Workflow,
    setup: Setup,
    writer: Writer<'a>,
    machine: (Machine, mpsc::Receiver<Report>),
    notices: Vec<String>,
}

impl Runs {
    /// Runs a workflow to its end. If it cannot start, nothing of it is kept.
    pub async fn run(&self, submission: Submission, console: Console) -> Result<Record, Error> {
        let uid = identity::generate_uid();
        let lease = self.store.lease(&uid)?.ok_or_else(|| Error::Alive(uid.clone()))?;
        let error = match self.prepare(submission, uid, &lease).await {
            Ok(ready) => return ready.drive(console).await,
            Err(error) => error,
        };
        // What kept the run from starting matters more than a failure to tidy up.
        lease.remove_folder().ok();
        Err(error)
    }

    async fn prepare<'a>(&'a self, submission: Submission, uid: String, lease: &'a Lease) -> Result<Ready<'a>, Error> {
        let Submission { inputs: Inputs { mut workflow, library, secrets, secret_sources, .. }, settings } = submission;
        workflow.metadata.uid = Some(uid);
        workflow.metadata.namespace.get_or_insert_with(|| DEFAULT_NAMESPACE.to_owned());
        workflow.metadata.creation_timestamp = Timestamp::from_second(Timestamp::now().as_second()).ok().map(Time);
        let mut setup = Setup { settings, secret_sources, ..Setup::default() };
        setup::keep_library(&mut setup, &library);

        let machine = start_machine(&mut setup, secrets, lease).await?;
        let wanted = workflow.metadata.name.clone().filter(|name| !name.is_empty());
        let writer = self.store_under_a_free_name(&mut workflow, &setup, lease)?;
        let renamed = wanted.filter(|wanted| wanted != workflow.name());
        let notice = renamed.map(|taken| format!("a run named {taken} is stored, so this one is {}", workflow.name()));
        let ttl = workflow.spec.ttl_strategy.as_ref().map(|_| NO_TTL.to_owned());
        Ok(Ready { workflow, setup, writer, machine, notices: notice.into_iter().chain(ttl).collect() })
    }

    fn store_under_a_free_name<'a>(
        &'a self,
        workflow: &mut Workflow,
        setup: &Setup,
        lease: &'a Lease,
    ) -> Result<Writer<'a>, tiphys_store::Error> {
        let prefix = match workflow.name() {
            "" => workflow.metadata.generate_name.clone().unwrap_or_default(),
            name => format!("{name}-"),
        };
        if workflow.name().is_empty() {
            workflow.metadata.name = Some(identity::generate_name(&prefix));
        }
        for _ in 1..NAMING_ATTEMPTS {
            match Writer::create(&self.store, lease, workflow, setup) {
                Err(tiphys_store::Error::NameTaken(_)) => {
                    workflow.metadata.name = Some(identity::generate_name(&prefix))
                }
                outcome => return outcome,
            }
        }
        Writer::create(&self.store, lease, workflow, setup)
    }

    /// Goes on with a failed, stopped or killed run. If it cannot, the stored run stays as it is.
    pub async fn retry(&self, key: &Key, changes: Retry<'_>, console: Console) -> Result<Record, Error> {
        let key = &self.stored(key)?;
        let lease = self.lease(key)?;
        let mut workflow = self.store.workflow(key)?;
        let pods_before = logs::pods(&workflow);
        let rewound = retry::rewind(&mut workflow).map_err(|source| Error::Retry { name: key.name.clone(), source })?;

        let mut setup = self.store.setup(key)?;
        (changes.adjust)(&mut setup.settings);
        let mut notices = Vec::new();
        let secrets = read_again(&mut setup, changes.with, &mut notices)?;
        let machine = start_machine(&mut setup, secrets, &lease).await?;
        let writer = Writer::replace(&self.store, &lease, key.clone(), &workflow, &setup)?;
        for pod in rewound.removed.iter().filter_map(|id| pods_before.get(id)) {
            logs::forget(lease.folder(), pod)?;
        }
        Ready { workflow, setup, writer, machine, notices }.drive(console).await
    }
}

/// Reads the run's Secrets from where they came, then takes in `with`.
fn read_again(setup: &mut Setup, with: &[PathBuf], notices: &mut Vec<String>) -> Result<Vec<Secret>, Error> {
    let (present, gone): (Vec<_>, Vec<_>) = setup.secret_sources.drain(..).partition(|path| path.is_file());
    if with.is_empty() {
        let notice =
            |path: &PathBuf| format!("{} held Secrets and is gone; --with can name another file", path.display());
        notices.extend(gone.iter().map(notice));
    }
    let (earlier, given) = (inputs::load_resources(&present)?, inputs::load_resources(with)?);
    setup::keep_library(setup, &given.library);
    setup.secret_sources = [gone, present].concat();
    setup.secret_sources.retain(|path| !given.secret_sources.contains(path));
    setup.secret_sources.extend(given.secret_sources);

    let mut secrets = earlier.secrets;
    secrets.retain(|old| given.secrets.iter().all(|new| new.metadata.name != old.metadata.name));
    secrets.extend(given.secrets);
    Ok(secrets)
}

async fn start_machine(
    setup: &mut Setup,
    secrets: Vec<Secret>,
    lease: &Lease,
) -> Result<(Machine, mpsc::Receiver<Report>), Error> {
    setup::anchor_paths(setup)?;
    Ok(Machine::start(setup::machine_options(setup, secrets, lease.folder())?).await?)
}

impl Ready<'_> {
    async fn drive(self, console: Console) -> Result<Record, Error> {
        let Self { workflow, setup, writer, machine: (machine, reports), mut notices } = self;
        let jobs = capacity::pods_at_once(setup.settings.jobs);
        if setup.settings.jobs.is_some_and(|asked| jobs < asked.get()) {
            notices.push(format!("the limit on open files leaves room for only {jobs} pods at once"));
        }
        let earlier = nodes::in_order(&workflow).into_iter().map(nodes::brief).collect();
        let started =
            Update::Started { name: workflow.name().to_owned(), runtime: machine.runtime().to_string(), earlier };
        let mut opening = vec![started];
        opening.extend(notices.into_iter().map(Update::Notice));
        if workflow.spec.suspend == Some(true) {
            opening.push(Update::Waiting { node_id: None, questions: Vec::new() });
        }

        let key = writer.key().clone();
        let run = Run::new(workflow, Arc::new(setup::into_library(setup)), Arc::new(PodConfig::default()));
        let driver = Driver::new(run.with_pod_limit(jobs), writer, machine, jobs);
        match driver.drive(reports, console, opening).await {
            Ok(workflow) => Ok(Record::new(workflow, Liveness::Finished)),
            Err(source) => Err(Error::Abandoned { name: key.name, source }),
        }
    }
}
