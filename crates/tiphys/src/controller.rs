//! `tiphys controller`.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::ValueEnum;
use tiphys_cluster::driver::{self, Api, ConnectError, Election, Health};
use tiphys_cluster::seam::{Address, ApiError, Failure, Kind, Request};
use tiphys_cluster::workflows::{Config, ConfigError, Settings, Workflows};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::exit::Verdict;
use crate::print::{Line, Stream, Tone};

const RECONNECT_PAUSE: Duration = Duration::from_secs(2);
/// The deciding is on one thread. These carry the connections, the lease and the probes.
const WORKER_THREADS: usize = 2;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The controllers to run [default: all that there are]
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    only: Vec<Part>,
    /// The image of the `init` and `wait` containers, in place of the config's
    #[arg(long, value_name = "IMAGE")]
    executor_image: Option<String>,
    /// Their pull policy, in place of the config's
    #[arg(long, value_name = "POLICY", value_parser = ["Always", "IfNotPresent", "Never"])]
    executor_image_pull_policy: Option<String>,
    /// Work at once, without holding the Lease. No other controller may be running
    #[arg(long)]
    no_leader_election: bool,
    /// The namespace of the config and the Lease
    #[arg(short, long, default_value = "argo")]
    namespace: String,
    /// The ConfigMap that holds the config
    #[arg(long, value_name = "NAME", default_value = "workflow-controller-configmap")]
    configmap: String,
    /// Run only the workflows of --namespace
    #[arg(long)]
    namespaced: bool,
    /// Run only the workflows of this namespace
    #[arg(long, value_name = "NAMESPACE")]
    managed_namespace: Option<String>,
    /// Run only the workflows that are labelled with this id, in place of the config's
    #[arg(long, alias = "instance-id", value_name = "ID")]
    instanceid: Option<String>,
    /// The kubeconfig [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context of the kubeconfig to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Serve /healthz and /readyz here, such as 0.0.0.0:6060
    #[arg(long, value_name = "ADDRESS")]
    health_address: Option<SocketAddr>,
    /// error, warn, info, debug or trace
    #[arg(long, alias = "log-level", value_name = "LEVEL", default_value = "info")]
    loglevel: Level,
    /// How each line of the log is written
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Part {
    Workflows,
    Apps,
    Appsets,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("the controller of {0} is not built yet")]
    NotBuilt(&'static str),
    #[error("cannot start: {0}")]
    System(#[from] io::Error),
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error("cannot read the config: {0}")]
    Unreadable(ApiError),
    #[error("{0} is invalid, and there is no earlier config to keep: {1}")]
    Invalid(String, ConfigError),
}

pub(crate) fn run(args: &Args) -> ExitCode {
    let Err(error) = args.run() else { return Verdict::Success.into() };
    Stream::stderr().line(&Line::of(Tone::Bad, "error: ").plain(error.to_string()));
    Verdict::Refused.into()
}

impl Args {
    fn run(&self) -> Result<(), Error> {
        for part in &self.only {
            match part {
                Part::Workflows => {}
                Part::Apps => return Err(Error::NotBuilt("Applications")),
                Part::Appsets => return Err(Error::NotBuilt("ApplicationSets")),
            }
        }
        self.start_log();
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(WORKER_THREADS).enable_all().build()?;
        let outcome = runtime.block_on(self.control());
        runtime.shutdown_background();
        outcome
    }

    async fn control(&self) -> Result<(), Error> {
        let mut shutdown = Box::pin(shutdown_signal()?);
        let health = Health::default();
        if let Some(address) = self.health_address {
            let listener = TcpListener::bind(address).await.map_err(|error| Error::Listen(address, error))?;
            tokio::spawn(health.clone().serve(listener));
        }
        let api = Api::connect(self.kubeconfig.as_deref(), self.context.clone()).await?;
        let settings = self.settings();
        let config = tokio::select! {
            config = first_config(&api, &settings.config_map) => config?,
            () = &mut shutdown => return Ok(()),
        };
        let settings = settings.or_from(&config);
        let lease = Kind::LEASE.at(&self.namespace, &settings.lease_name());
        let election = (!self.no_leader_election).then(|| Election::new(lease, &identity()));
        driver::run(&api, election, &health, Workflows::new(settings, config), shutdown).await;
        tracing::info!("the controller has stopped");
        Ok(())
    }

    fn settings(&self) -> Settings {
        Settings {
            config_map: Kind::CONFIG_MAP.at(&self.namespace, &self.configmap),
            managed_namespace: self.managed_namespace.clone().or(self.namespaced.then(|| self.namespace.clone())),
            instance_id: self.instanceid.clone().filter(|id| !id.is_empty()),
            executor_image: self.executor_image.clone(),
            executor_image_pull_policy: self.executor_image_pull_policy.clone(),
        }
    }

    fn start_log(&self) {
        // The libraries' own warnings repeat ours.
        let targets = Targets::new().with_target("tiphys", self.loglevel).with_default(Level::ERROR);
        let lines = tracing_subscriber::fmt().with_max_level(self.loglevel).with_writer(io::stderr).with_target(false);
        match self.log_format {
            LogFormat::Text => lines.finish().with(targets).init(),
            LogFormat::Json => lines.json().flatten_event(true).finish().with(targets).init(),
        }
    }
}

/// It is read before the election, since it may hold the instance id that the Lease is named by.
async fn first_config(api: &Api, config_map: &Address) -> Result<Config, Error> {
    loop {
        match api.execute(Request::Get(config_map.clone())).await {
            Ok(object) => return Config::parse(&object).map_err(|error| Error::Invalid(config_map.to_string(), error)),
            Err(error) if error.failure == Failure::NotFound => {
                tracing::info!("there is no {config_map}, so the defaults hold");
                return Ok(Config::default());
            }
            Err(error) if error.failure == Failure::Unavailable => {
                tracing::warn!(%error, "cannot read {config_map}; trying again");
                tokio::time::sleep(RECONNECT_PAUSE).await;
            }
            Err(error) => return Err(Error::Unreadable(error)),
        }
    }
}

fn identity() -> String {
    let host = || rustix::system::uname().nodename().to_string_lossy().into_owned();
    std::env::var("LEADER_ELECTION_IDENTITY").unwrap_or_else(|_| host())
}

fn shutdown_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
