//! `tiphys controller`.

mod apps;
mod sets;
mod workflows;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;
use std::{io, thread};

use clap::ValueEnum;
use tiphys_cluster::driver::{self, Api, ConnectError, Election, Gate, Health, Lookout, Post, Pulse};
use tiphys_cluster::seam::{ApiError, Controller};
use tiphys_cluster::twin::Twin;
use tiphys_cluster::workflows::ConfigError;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::watch;

use self::apps::AppFlags;
use self::sets::SetFlags;
use self::workflows::WorkflowFlags;
use crate::exit::Verdict;
use crate::print::{Line, Stream, Tone};
use crate::service::{LogFlags, shutdown_signal};

/// As much as the main thread has.
const STACK_BYTES: usize = 8 << 20;
/// For the tasks that are left to kill their programs and remove their files.
const TIDY_PATIENCE: Duration = Duration::from_secs(2);
/// Each controller has a thread for its decisions and connections. These carry the jobs, the leases and the probes.
const WORKER_THREADS: usize = 2;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The controllers to run [default: all that there are]
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    only: Vec<Part>,
    /// Work at once, without holding the Leases. No other controller may be running
    #[arg(long)]
    no_leader_election: bool,
    /// Work even while Argo's controller of the same resources seems to be running
    #[arg(long)]
    ignore_argo: bool,
    /// The kubeconfig [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context of the kubeconfig to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Serve /healthz and /readyz here, such as 0.0.0.0:6060
    #[arg(long, value_name = "ADDRESS")]
    health_address: Option<SocketAddr>,
    /// Serve Prometheus metrics here, such as 0.0.0.0:9090 [default: only if metricsConfig asks]
    #[arg(long, value_name = "ADDRESS")]
    metrics_address: Option<SocketAddr>,
    #[command(flatten)]
    log: LogFlags,
    #[command(flatten)]
    workflows: WorkflowFlags,
    #[command(flatten)]
    apps: AppFlags,
    #[command(flatten)]
    sets: SetFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Part {
    Workflows,
    Apps,
    Appsets,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot start: {0}")]
    System(#[from] io::Error),
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error("cannot start: {0}")]
    Environment(String),
    #[error("cannot read the config: {0}")]
    Unreadable(ApiError),
    #[error("{0} is invalid, and there is no earlier config to keep: {1}")]
    Invalid(String, ConfigError),
    #[error("{0}, or choose other controllers with --only")]
    Twin(Box<Twin>),
}

pub(crate) fn run(args: &Args) -> ExitCode {
    let Err(error) = args.run() else { return Verdict::Success.into() };
    Stream::stderr().line(&Line::of(Tone::Bad, "error: ").plain(error.to_string()));
    Verdict::Refused.into()
}

/// One controller's share of the process.
struct Half<'a> {
    api: &'a Api,
    pulse: Pulse,
    is_elected: bool,
    /// If so, missing rights make it wait, where alone it would end the process.
    has_company: bool,
    on_twin: OnTwin,
    stop: &'a watch::Sender<bool>,
}

/// What a controller does about Argo's, if that works on the same resources.
#[derive(Clone, Copy, PartialEq, Eq)]
enum OnTwin {
    Exit,
    /// So that the other controllers of the process go on.
    Wait,
    Ignore,
}

impl Half<'_> {
    async fn stopped(&self) {
        _ = self.stop.subscribe().wait_for(|is_stopped| *is_stopped).await;
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            outcome = work => Some(outcome),
            () = self.stopped() => None,
        }
    }

    /// The gate comes first, so that a controller that cannot work keeps the Lease from none that can.
    async fn run<C: Controller>(self, gate: Gate<'_>, post: Post, create: impl Fn() -> C) -> Result<(), Error> {
        if self.unless_stopped(gate.pass(create().watches())).await.is_none() {
            return Ok(());
        }
        let mut lookout = Lookout::new(self.api, &post);
        while let Some(twin) = self.work_until_twin(&mut lookout, &post, create()).await {
            if self.on_twin == OnTwin::Exit {
                return Err(Error::Twin(Box::new(twin)));
            }
            self.pulse.held_back();
            tracing::error!("a controller is held back: {twin}");
            if self.unless_stopped(lookout.departure()).await.is_none() {
                break;
            }
        }
        Ok(())
    }

    /// `None` if the process stops first.
    async fn work_until_twin(
        &self,
        lookout: &mut Lookout<'_>,
        post: &Post,
        controller: impl Controller,
    ) -> Option<Twin> {
        let looks = self.on_twin != OnTwin::Ignore;
        if looks && let Some(twin) = self.unless_stopped(lookout.present(self.is_elected)).await? {
            return Some(twin);
        }
        let mut twin = None;
        let end =
            async { if looks { twin = self.unless_stopped(lookout.arrival()).await } else { self.stopped().await } };
        let election = self.is_elected.then(|| Election::new(post.lease.clone(), &identity()));
        driver::run(self.api, election, &self.pulse, controller, end).await;
        twin
    }
}

struct StopOnDrop<'a>(&'a watch::Sender<bool>);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.send_replace(true);
    }
}

impl Args {
    fn run(&self) -> Result<(), Error> {
        self.log.start();
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(WORKER_THREADS).enable_all().build()?;
        let outcome = self.control(&runtime);
        runtime.shutdown_timeout(TIDY_PATIENCE);
        outcome
    }

    fn control(&self, runtime: &Runtime) -> Result<(), Error> {
        let (stop, health) = (watch::Sender::new(false), Health::default());
        let api = runtime.block_on(self.prepare(stop.clone(), health.clone()))?;
        let all = Part::value_variants().iter().copied();
        let parts: Vec<_> = all.filter(|part| self.only.is_empty() || self.only.contains(part)).collect();
        let has_company = parts.contains(&Part::Workflows) && parts.len() > 1;
        let on_twin = match parts.len() {
            _ if self.ignore_argo => OnTwin::Ignore,
            1 => OnTwin::Exit,
            _ => OnTwin::Wait,
        };
        let (is_elected, stop) = (!self.no_leader_election, &stop);
        let work = async |part| {
            let api = &if part == Part::Workflows { api.counted().local() } else { api.local() }?;
            let half = Half { api, pulse: health.add_pulse(), is_elected, has_company, on_twin, stop };
            match part {
                Part::Workflows => self.workflows.run(self.metrics_address, half).await,
                Part::Apps => self.apps.run(half).await,
                Part::Appsets => self.sets.run(&self.apps.argocd_namespace, half).await,
            }
        };
        let run = |part| {
            let _stops_the_others = StopOnDrop(stop);
            let own = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let outcome = own.block_on(work(part));
            own.shutdown_timeout(TIDY_PATIENCE);
            outcome
        };
        thread::scope(|scope| {
            let spawn = |&part| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || run(part));
            let threads =
                parts.iter().map(spawn).collect::<Result<Vec<_>, _>>().inspect_err(|_| _ = stop.send_replace(true))?;
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })?;
        runtime.block_on(api.telemetry.flush());
        tracing::info!("the controller has stopped");
        Ok(())
    }

    async fn prepare(&self, stop: watch::Sender<bool>, health: Health) -> Result<Api, Error> {
        let signal = shutdown_signal()?;
        tokio::spawn(async move {
            signal.await;
            stop.send_replace(true);
        });
        if let Some(address) = self.health_address {
            tokio::spawn(health.serve(listen(address).await?));
        }
        let api = Api::connect(self.kubeconfig.as_deref(), self.context.clone()).await?;
        api.telemetry.start_traces().map_err(Error::Environment)?;
        if let Some(address) = self.metrics_address {
            serve_metrics(&api, address).await?;
        }
        Ok(api)
    }
}

async fn listen(address: SocketAddr) -> Result<TcpListener, Error> {
    TcpListener::bind(address).await.map_err(|error| Error::Listen(address, error))
}

async fn serve_metrics(api: &Api, address: SocketAddr) -> Result<(), Error> {
    let listener = listen(address).await?.into_std()?;
    tracing::info!("serving metrics on {}", listener.local_addr()?);
    let _served_there = api.background().enter();
    api.telemetry.start_serving(TcpListener::from_std(listener)?);
    Ok(())
}

fn identity() -> String {
    let host = || rustix::system::uname().nodename().to_string_lossy().into_owned();
    std::env::var("LEADER_ELECTION_IDENTITY").unwrap_or_else(|_| host())
}
