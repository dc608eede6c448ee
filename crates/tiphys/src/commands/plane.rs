//! The flags that say where Applications, projects, repositories and clusters are kept.

use std::path::PathBuf;

use clap::Args;
use tiphys_operations::cluster::{Cluster, Connection};
use tiphys_operations::remote::Entrance;
use tiphys_operations::{ControlPlane, Error};

use super::entrance::ArgoCdServer;
use super::target::namespace;
use super::unbuilt::{Flags, Unbuilt};
use crate::display::Hints;
use crate::exit::Failure;

const USUAL_NAMESPACE: &str = "argocd";

#[derive(Debug, Args)]
#[command(next_help_heading = "Where")]
pub(super) struct Plane {
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: the current one]
    #[arg(long, alias = "kube-context", global = true, value_name = "NAME")]
    context: Option<String>,
    /// The namespace of argocd-cm and the projects [default: the context's if it has argocd-cm, or argocd]
    #[arg(long, global = true, env = "ARGOCD_NAMESPACE", hide_env_values = true, value_name = "NAME", value_parser = namespace)]
    argocd_namespace: Option<String>,
    /// Use the context's namespace, as `argocd --core` does
    #[arg(long, global = true)]
    core: bool,
    #[command(flatten)]
    server: ArgoCdServer,
    #[command(flatten)]
    _unbuilt: Unbuilt<Self>,
}

impl Flags for Plane {
    const REFUSED: &[(&str, &str)] = &[
        ("port-forward port-forward-namespace", "with a kubeconfig, Tiphys needs no server"),
        (
            "controller-name redis-compress redis-haproxy-name redis-name repo-server-name server-name",
            "Tiphys needs no other component for this command",
        ),
        ("http-retry-max logformat loglevel prompts-enabled", "leave it out"),
    ];
}

impl Plane {
    /// The server to go through. A flag for a kubeconfig wins over a variable or a login.
    pub(super) fn entrance(&self) -> Result<Option<Entrance>, Failure> {
        self.entrance_unless(self.kubeconfig.is_some())
    }

    fn entrance_unless(&self, wants_kubeconfig: bool) -> Result<Option<Entrance>, Failure> {
        match (wants_kubeconfig || self.core || self.context.is_some(), self.server.is_given()) {
            (true, false) => Ok(None),
            (true, true) => Err(Failure::Usage("the flags for a server exclude --kubeconfig, --context and --core")),
            (false, _) => self.server.entrance(),
        }
    }

    pub(super) async fn open(&self) -> Result<ControlPlane, Failure> {
        self.open_by(self.entrance()?).await
    }

    /// For a verb to which --kubeconfig names another cluster, and so says nothing against a server.
    pub(super) async fn open_beside_kubeconfig(&self) -> Result<ControlPlane, Failure> {
        self.open_by(self.entrance_unless(false)?).await
    }

    async fn open_by(&self, entrance: Option<Entrance>) -> Result<ControlPlane, Failure> {
        if let Some(entrance) = entrance {
            return Ok(entrance.open_plane().await?);
        }
        let cluster = self.cluster(self.context.clone()).await?;
        if let Some(namespace) = &self.argocd_namespace {
            return Ok(ControlPlane::new(cluster, namespace));
        }
        let of_context = ControlPlane::new(cluster.clone(), cluster.namespace());
        let is_meant = match of_context.namespace() {
            "default" | USUAL_NAMESPACE => false,
            _ => self.core || of_context.is_set_up().await?,
        };
        Ok(if is_meant { of_context } else { ControlPlane::new(cluster, USUAL_NAMESPACE) })
    }

    pub(super) fn given_namespace(&self) -> Option<&str> {
        self.argocd_namespace.as_deref()
    }

    /// Any context of the same kubeconfig.
    pub(super) async fn cluster(&self, context: Option<String>) -> Result<Cluster, Error> {
        Ok(Connection { context, ..self.connection() }.open().await?)
    }

    pub(super) fn connection(&self) -> Connection {
        Connection { kubeconfig: self.kubeconfig.clone(), context: self.context.clone(), ..Connection::default() }
    }

    pub(super) fn hints(&self) -> Hints {
        self.server
            .hints(Hints::cluster())
            .with_switch("--core", self.core)
            .with("--kubeconfig", self.kubeconfig.as_ref().and_then(|path| path.to_str()))
            .with("--context", self.context.as_deref())
            .with("--argocd-namespace", self.argocd_namespace.as_deref())
    }
}
