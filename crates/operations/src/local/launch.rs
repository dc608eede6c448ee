//! Starting a run.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use tiphys_api::k8s::{Secret, Time};
use tiphys_api::workflow::Workflow;
use tiphys_local::{Machine, Report};
use tiphys_store::{Lease, Settings, Setup, Writer};
use tiphys_workflow::pod::PodConfig;
use tiphys_workflow::run::Run;
use tokio::sync::mpsc;

use super::driver::Driver;
use super::{Console, DEFAULT_NAMESPACE, Runs, capacity, setup};
use crate::inputs::Inputs;
use crate::workflows::{Liveness, Record};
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

/// A workflow that is not stored yet.
pub(super) struct Launch {
    pub(super) workflow: Workflow,
    pub(super) setup: Setup,
    pub(super) secrets: Vec<Secret>,
    pub(super) notices: Vec<String>,
}

/// A stored run with all that it needs to go.
pub(super) struct Ready<'a> {
    pub(super) workflow: Workflow,
    pub(super) setup: Setup,
    pub(super) writer: Writer<'a>,
    pub(super) machine: (Machine, mpsc::Receiver<Report>),
    pub(super) notices: Vec<String>,
}

impl Runs {
    /// Runs a workflow to its end. If it cannot start, nothing of it is kept.
    pub async fn run(&self, submission: Submission, console: Console) -> Result<Record, Error> {
        let Submission { inputs: Inputs { workflow, library, secrets, secret_sources, .. }, settings } = submission;
        let mut setup = Setup { settings, secret_sources, ..Setup::default() };
        setup::keep_library(&mut setup, &library);
        self.launch(Launch { workflow, setup, secrets, notices: Vec::new() }, |_| Ok(()), console).await
    }

    /// `furnish` puts in the run's folder what it is to begin with.
    pub(super) async fn launch(
        &self,
        launch: Launch,
        furnish: impl FnOnce(&Path) -> Result<(), Error>,
        console: Console,
    ) -> Result<Record, Error> {
        let uid = identity::generate_uid();
        let lease = self.store.lease(&uid)?.ok_or_else(|| Error::Alive(uid.clone()))?;
        let error = match async {
            furnish(lease.folder())?;
            self.bring_uploads(&super::artifacts::uploads(&launch.workflow), lease.folder())?;
            self.prepare(launch, uid, &lease).await
        }
        .await
        {
            Ok(ready) => return ready.drive(console).await,
            Err(error) => error,
        };
        // What kept the run from starting matters more than a failure to tidy up.
        lease.remove_folder().ok();
        Err(error)
    }

    async fn prepare<'a>(&'a self, launch: Launch, uid: String, lease: &'a Lease) -> Result<Ready<'a>, Error> {
        let Launch { mut workflow, mut setup, secrets, mut notices } = launch;
        workflow.metadata.uid = Some(uid);
        workflow.metadata.namespace.get_or_insert_with(|| DEFAULT_NAMESPACE.to_owned());
        workflow.metadata.creation_timestamp = Timestamp::from_second(Timestamp::now().as_second()).ok().map(Time);

        let machine = start_machine(&mut setup, secrets, lease).await?;
        let wanted = workflow.metadata.name.clone().filter(|name| !name.is_empty());
        let writer = self.store_under_a_free_name(&mut workflow, &setup, lease)?;
        let renamed = wanted.filter(|wanted| wanted != workflow.name());
        let notice = renamed.map(|taken| format!("a run named {taken} is stored, so this one is {}", workflow.name()));
        let ttl = workflow.spec.ttl_strategy.as_ref().map(|_| NO_TTL.to_owned());
        notices.extend(notice.into_iter().chain(ttl));
        Ok(Ready { workflow, setup, writer, machine, notices })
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
}

pub(super) async fn start_machine(
    setup: &mut Setup,
    secrets: Vec<Secret>,
    lease: &Lease,
) -> Result<(Machine, mpsc::Receiver<Report>), Error> {
    setup::anchor_paths(setup)?;
    Ok(Machine::start(setup::machine_options(setup, secrets, lease.folder())?).await?)
}

impl Ready<'_> {
    pub(super) async fn drive(self, console: Console) -> Result<Record, Error> {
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
