//! `tiphys server`.

mod local;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::ValueEnum;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tiphys_cluster::driver::{Telemetry, read_health_scripts};
use tiphys_cluster::twin::DEFAULT_CONFIG_MAP;
use tiphys_operations::ControlPlane;
use tiphys_operations::access::random_token;
use tiphys_operations::cluster::{Cluster, Connection};
use tiphys_operations::service::Service;
use tiphys_server::{Authentication, Options, Routes, Server, Transport, WorkflowsHalf};
use tokio::net::TcpListener;

use self::local::LocalFlags;
use crate::exit::Verdict;
use crate::print::{Line, Stream, Tone};
use crate::service::{LogFlags, shutdown_signal};

const USUAL_PORT: u16 = 8080;
/// As much as the main thread has, for which the parsers' budgets of depth are set.
const STACK_BYTES: usize = 8 << 20;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Where to listen [default: 127.0.0.1:8080, or 0.0.0.0:8080 in a pod]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// Serve the Workflows API from this machine's runs, on loopback, with no cluster
    #[arg(long, conflicts_with_all = ["only", "namespaced", "managed_namespace", "kubeconfig", "instanceid"])]
    local: bool,
    /// Serve HTTP, as behind a proxy that ends TLS
    #[arg(long)]
    plaintext: bool,
    /// Let whoever connects act with the server's own rights. Only on loopback
    #[arg(long)]
    no_auth: bool,
    /// The path under which it is reached, such as /argo
    #[arg(long, aliases = ["rootpath", "base-href"], value_name = "PATH", default_value = "/", value_parser = prefix)]
    path_prefix: String,
    /// The one API to serve [default: each whose CRDs the cluster has]
    #[arg(long, value_name = "NAME")]
    only: Option<Half>,
    /// The namespace of the controller of workflows
    #[arg(short, long, value_name = "NAME", default_value = "argo")]
    namespace: String,
    /// The ConfigMap that holds its config
    #[arg(long, value_name = "NAME", default_value = DEFAULT_CONFIG_MAP)]
    configmap: String,
    /// Serve the workflows of one namespace only
    #[arg(long)]
    namespaced: bool,
    /// That namespace [default: --namespace]
    #[arg(long, value_name = "NAME", requires = "namespaced")]
    managed_namespace: Option<String>,
    /// Serve the workflows of the controller with this instance ID
    #[arg(long, value_name = "ID")]
    instanceid: Option<String>,
    /// Let a namespace's own service accounts stand for users of single sign-on in that namespace
    #[arg(long, env = "SSO_DELEGATE_RBAC_TO_NAMESPACE")]
    sso_delegate_to_namespace: bool,
    /// The namespace of argocd-cm and argocd-secret
    #[arg(long, value_name = "NAME", default_value = "argocd")]
    argocd_namespace: String,
    /// The controller's folder of health scripts, for the health in resource trees
    #[arg(long, env = "TIPHYS_HEALTH_SCRIPTS", value_name = "FOLDER")]
    health_scripts: Option<PathBuf>,
    /// The kubeconfig [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context of the kubeconfig to use; with --local, the one that resource templates act on
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Serve Prometheus metrics here, with no login, such as 0.0.0.0:8083
    #[arg(long, value_name = "ADDRESS")]
    metrics_address: Option<SocketAddr>,
    /// List every route with its gate, and end
    #[arg(long, hide = true)]
    print_routes: bool,
    #[command(flatten)]
    log: LogFlags,
    #[command(flatten)]
    local_flags: LocalFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Half {
    Workflows,
    Apps,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot start: {0}")]
    System(#[from] io::Error),
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    #[error("with {0} the server listens only on loopback, and {1} is not: {2}")]
    NotLoopback(&'static str, SocketAddr, &'static str),
    #[error("the cluster has the CRDs of neither Workflows nor Applications\n`tiphys install` adds them.")]
    NothingToServe,
    #[error(transparent)]
    Local(#[from] tiphys_operations::Error),
    #[error(transparent)]
    Connect(#[from] tiphys_operations::cluster::Error),
    #[error(transparent)]
    Config(#[from] tiphys_server::Error),
}

fn routes() -> Routes {
    let mut routes = Routes::built_in();
    tiphys_web::mount(&mut routes);
    routes
}

pub(crate) fn run(args: &Args) -> ExitCode {
    if args.print_routes {
        for route in routes().list() {
            Stream::stdout().line(&Line::default().plain(format!("{} {} {:?}", route.method, route.path, route.gate)));
        }
        return Verdict::Success.into();
    }
    args.log.start();
    // Each stream takes a descriptor, and the usual soft limit is 1024.
    let most = getrlimit(Resource::Nofile).maximum;
    _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build();
    let outcome = runtime.map_err(Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(args.serve());
        runtime.shutdown_background();
        outcome
    });
    let Err(error) = outcome else { return Verdict::Success.into() };
    Stream::stderr().line(&Line::of(Tone::Bad, "error: ").plain(error.to_string()));
    Verdict::Refused.into()
}

impl Args {
    async fn serve(&self) -> Result<(), Error> {
        let address = self.address()?;
        let service = if self.local { Some(self.local_flags.open(self.context.clone()).await?) } else { None };
        let options = if let Some(service) = &service {
            self.on_this_machine(service.clone())
        } else {
            self.in_cluster().await?
        };
        let token = if let Authentication::Token(token) = &options.authentication { Some(token.clone()) } else { None };
        let listener = TcpListener::bind(address).await.map_err(|error| Error::Listen(address, error))?;
        let has_apps = options.plane.is_some();
        let mut server = Server::prepare(options, routes()).await?;
        if let Some(address) = self.metrics_address {
            let telemetry = serve_metrics(address, has_apps).await?;
            server.observe_rpcs(move |service, method, code| telemetry.count_rpc(service, method, code));
        }
        let shutdown = shutdown_signal()?;
        let scheme = if self.plaintext { "http" } else { "https" };
        let url = format!("{scheme}://{}{}", listener.local_addr()?, self.path_prefix);
        if let Some(token) = token {
            let mut stdout = Stream::stdout();
            stdout.line(&Line::default().plain(format!("export ARGO_TOKEN='Bearer {token}'")));
            stdout.line(&Line::default().plain(format!("# In a browser: {url}/auth/token?token={token}")));
        }
        tracing::info!("listening on {url}");
        server.serve(listener, shutdown).await;
        Ok(local::end_runs(service.as_ref()).await?)
    }

    fn address(&self) -> Result<SocketAddr, Error> {
        let is_open = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() && !self.local && !self.no_auth;
        let usual = (if is_open { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST }, USUAL_PORT).into();
        match self.listen.unwrap_or(usual) {
            address if address.ip().is_loopback() => Ok(address),
            address if self.local => Err(Error::NotLoopback("--local", address, "it runs commands on this machine")),
            address if self.no_auth => Err(Error::NotLoopback("--no-auth", address, "anyone could use its rights")),
            address => Ok(address),
        }
    }

    fn on_this_machine(&self, service: Service) -> Options {
        let authentication =
            if self.no_auth { Authentication::None(None) } else { Authentication::Token(random_token()) };
        Options { workflows: Some(WorkflowsHalf::Local(service)), ..self.options(authentication) }
    }

    async fn in_cluster(&self) -> Result<Options, Error> {
        let managed_namespace =
            self.namespaced.then(|| self.managed_namespace.as_ref().unwrap_or(&self.namespace).clone());
        let connection = Connection {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
            namespace: Some(managed_namespace.as_ref().unwrap_or(&self.namespace).clone()),
            instance_id: self.instanceid.clone(),
        };
        let (cluster, doorway) = connection.open_with_doorway().await?;
        let authentication =
            if self.no_auth { Authentication::None(Some(cluster.clone())) } else { Authentication::Cluster(doorway) };
        let mut options = self.options(authentication);
        if self.serves(&cluster, Half::Apps, "applications").await? {
            options.plane = Some(ControlPlane::new(cluster.clone(), &self.argocd_namespace));
            options.health_scripts =
                self.health_scripts.as_deref().map(read_health_scripts).transpose()?.unwrap_or_default();
        }
        if self.serves(&cluster, Half::Workflows, "workflows").await? {
            let (namespace, config_map) = (self.namespace.clone(), self.configmap.clone());
            options.workflows = Some(WorkflowsHalf::Cluster { cluster, namespace, config_map, managed_namespace });
        }
        if options.plane.is_none() && options.workflows.is_none() { Err(Error::NothingToServe) } else { Ok(options) }
    }

    async fn serves(&self, cluster: &Cluster, half: Half, plural: &str) -> Result<bool, Error> {
        Ok(self.only.is_none_or(|only| only == half) && cluster.serves(plural).await?)
    }

    fn options(&self, authentication: Authentication) -> Options {
        let transport = if self.plaintext { Transport::Plaintext } else { Transport::Tls };
        Options {
            plane: None,
            health_scripts: Default::default(),
            workflows: None,
            authentication,
            transport,
            prefix: self.path_prefix.clone(),
            delegates_to_namespaces: self.sso_delegate_to_namespace,
        }
    }
}

async fn serve_metrics(address: SocketAddr, has_apps: bool) -> Result<Telemetry, Error> {
    let listener = TcpListener::bind(address).await.map_err(|error| Error::Listen(address, error))?;
    tracing::info!("serving metrics on {}", listener.local_addr()?);
    let telemetry = Telemetry::default();
    if has_apps {
        telemetry.add_argocd_api();
    }
    telemetry.start_serving(listener);
    Ok(telemetry)
}

/// It goes into links and cookies as it is.
fn prefix(text: &str) -> Result<String, &'static str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.~".contains(c);
    let segments = text.split('/').filter(|segment| !segment.is_empty());
    let checked = segments
        .map(|segment| (segment.chars().all(is_plain) && !segment.starts_with('.')).then(|| format!("/{segment}")));
    checked.collect::<Option<_>>().ok_or("expected a path of letters, digits and `-_.~`, such as /argo")
}
