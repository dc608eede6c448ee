//! `tiphys server`.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;

use tiphys_operations::ControlPlane;
use tiphys_operations::cluster::Connection;
use tiphys_server::{Server, Transport};
use tokio::net::TcpListener;

use crate::exit::Verdict;
use crate::print::{Line, Stream, Tone};
use crate::service::{LogFlags, shutdown_signal};

const USUAL_PORT: u16 = 8080;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Where to listen [default: 127.0.0.1:8080, or 0.0.0.0:8080 in a pod]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// Serve HTTP, as behind a proxy that ends TLS
    #[arg(long)]
    plaintext: bool,
    /// The namespace of argocd-cm and argocd-secret
    #[arg(long, value_name = "NAME", default_value = "argocd")]
    argocd_namespace: String,
    /// The kubeconfig [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context of the kubeconfig to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    #[command(flatten)]
    log: LogFlags,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot start: {0}")]
    System(#[from] io::Error),
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    #[error(transparent)]
    Connect(#[from] tiphys_operations::cluster::Error),
    #[error(transparent)]
    Config(#[from] tiphys_server::Error),
}

pub(crate) fn run(args: &Args) -> ExitCode {
    args.log.start();
    let outcome =
        tokio::runtime::Runtime::new().map_err(Error::from).and_then(|runtime| runtime.block_on(args.serve()));
    let Err(error) = outcome else { return Verdict::Success.into() };
    Stream::stderr().line(&Line::of(Tone::Bad, "error: ").plain(error.to_string()));
    Verdict::Refused.into()
}

impl Args {
    async fn serve(&self) -> Result<(), Error> {
        let (kubeconfig, context) = (self.kubeconfig.clone(), self.context.clone());
        let cluster = Connection { kubeconfig, context, ..Connection::default() }.open().await?;
        let (transport, scheme) =
            if self.plaintext { (Transport::Plaintext, "http") } else { (Transport::Tls, "https") };
        let server = Server::prepare(ControlPlane::new(cluster, &self.argocd_namespace), transport).await?;
        let (address, shutdown) = (self.listen.unwrap_or_else(usual_address), shutdown_signal()?);
        let listener = TcpListener::bind(address).await.map_err(|error| Error::Listen(address, error))?;
        tracing::info!("listening on {scheme}://{}", listener.local_addr()?);
        server.serve(listener, shutdown).await;
        Ok(())
    }
}

fn usual_address() -> SocketAddr {
    let is_in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
    (if is_in_pod { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST }, USUAL_PORT).into()
}
