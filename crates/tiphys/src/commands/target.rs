//! The flags that say where the workflows are.

use std::path::PathBuf;

use clap::Args;
use futures_util::{StreamExt, stream};
use tiphys_operations::cluster::{Cluster, Connection};
use tiphys_operations::workflows::{Key, Workflows};
use tiphys_operations::{Code, Error, names};

use super::entrance::{ArgoServer, variable};
use crate::display::Hints;

/// How many workflows are looked up or acted on at once.
pub(super) const REQUESTS_AT_ONCE: usize = 8;

#[derive(Clone, Debug, Args)]
pub(super) struct Kubeconfig {
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE", help_heading = "Where")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: the current one]
    #[arg(long, value_name = "NAME", help_heading = "Where")]
    context: Option<String>,
}

impl Kubeconfig {
    pub(super) fn connection(&self) -> Connection {
        Connection { kubeconfig: self.kubeconfig.clone(), context: self.context.clone(), ..Connection::default() }
    }
}

#[derive(Clone, Debug, Args)]
pub(super) struct InCluster {
    /// The namespace [default: $ARGO_NAMESPACE, or the context's]
    #[arg(short, long, value_parser = namespace, help_heading = "Where")]
    pub(super) namespace: Option<String>,
    #[command(flatten)]
    kubeconfig: Kubeconfig,
    /// The instance ID of the controller [default: $ARGO_INSTANCEID]
    #[arg(long, value_name = "ID", help_heading = "Where")]
    instanceid: Option<String>,
    #[command(flatten)]
    server: ArgoServer,
}

impl InCluster {
    pub(super) async fn open(&self) -> Result<Cluster, Error> {
        let given = |flag: &Option<String>, name| flag.clone().or_else(|| variable(name)).filter(|it| !it.is_empty());
        let (namespace, instance_id) =
            (given(&self.namespace, "ARGO_NAMESPACE"), given(&self.instanceid, "ARGO_INSTANCEID"));
        let Kubeconfig { kubeconfig, context } = &self.kubeconfig;
        match self.server.entrance(kubeconfig.is_some() || context.is_some())? {
            Some(_) if self.instanceid.is_some() => {
                Err(Code::InvalidArgument.error("a server has its own instance ID"))
            }
            Some(entrance) => entrance.open_workflows(namespace).await,
            None => Ok(Connection { namespace, instance_id, ..self.kubeconfig.connection() }.open().await?),
        }
    }

    /// `namespace` is `None` for the one that goes without saying.
    pub(super) fn hints(&self, namespace: Option<&str>) -> Hints {
        let Kubeconfig { kubeconfig, context } = &self.kubeconfig;
        self.server
            .hints(Hints::cluster())
            .with("-n", namespace.or(self.namespace.as_deref()))
            .with("--kubeconfig", kubeconfig.as_ref().and_then(|path| path.to_str()))
            .with("--context", context.as_deref())
            .with("--instanceid", self.instanceid.as_deref())
    }
}

#[derive(Debug, Args)]
pub(super) struct Target {
    #[command(flatten)]
    cluster: InCluster,
    /// Use the workflows that ran on this machine, in every namespace unless -n names one
    #[arg(long, conflicts_with_all = ["kubeconfig", "context", "instanceid", "argo_server"], help_heading = "Where")]
    local: bool,
}

impl Target {
    pub(super) async fn open(&self) -> Result<Workflows, Error> {
        if self.local { self.open_local() } else { self.cluster.open().await.map(Workflows::in_cluster) }
    }

    pub(super) fn open_local(&self) -> Result<Workflows, Error> {
        Workflows::local(self.cluster.namespace.clone())
    }

    pub(super) fn is_local(&self) -> bool {
        self.local
    }

    pub(super) fn context(&self) -> Option<String> {
        self.cluster.kubeconfig.context.clone()
    }

    pub(super) fn hints(&self, key: &Key) -> Hints {
        if self.local { Hints::local(&key.namespace) } else { self.cluster.hints(None) }
    }
}

/// A name that stands for no workflow is one outcome among the others; a cluster that cannot be asked ends the verb.
pub(super) async fn find_all(workflows: &Workflows, names: &[String]) -> Result<Vec<Result<Key, Error>>, Error> {
    let mut found = stream::iter(names).map(|name| workflows.find(name)).buffered(REQUESTS_AT_ONCE);
    let mut keys = Vec::new();
    while let Some(key) = found.next().await {
        match key {
            Err(error) if error.stops_everything() => return Err(error),
            key => keys.push(key),
        }
    }
    Ok(keys)
}

pub(super) fn namespace(text: &str) -> Result<String, &'static str> {
    let rule = "expected at most 63 lower-case letters and digits, with '-' between them";
    names::is_namespace(text).then(|| text.to_owned()).ok_or(rule)
}
