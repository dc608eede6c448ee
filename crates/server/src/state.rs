//! What all requests share.

use std::sync::Arc;

use tiphys_operations::apps::AppService;
use tiphys_operations::cluster::Cluster;
use tiphys_operations::projects::Projects;
use tiphys_operations::registry::{Registrar, Registry};
use tiphys_operations::service::Service;
use tiphys_operations::sets::SetService;
use tiphys_operations::{Caller, Code, ControlPlane};
use tokio::sync::watch;

use crate::config::LiveConfig;
use crate::login::Guard;
use crate::{Error, Failure, Options, Transport};

/// Where the Workflows API finds its workflows.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a server has one")]
pub enum WorkflowsHalf {
    /// On this machine.
    Local(Service),
    Cluster {
        /// The server's own client, which is for its caches. A caller's verbs use the caller's.
        cluster: Cluster,
        /// Of the controller, as is `config_map`.
        namespace: String,
        config_map: String,
        /// `None` is all.
        managed_namespace: Option<String>,
    },
}

#[derive(Clone)]
pub struct Shared(Arc<Parts>);

struct Parts {
    plane: Option<ControlPlane>,
    apps: Option<AppService>,
    sets: Option<SetService>,
    workflows: Option<WorkflowsHalf>,
    service: Option<Service>,
    guard: Guard,
    config: Arc<LiveConfig>,
    webhooks: Option<crate::webhook::Queue>,
    registrar: Registrar,
    prefix: String,
    transport: Transport,
    is_stopping: watch::Sender<bool>,
}

impl Shared {
    pub(crate) async fn start(options: Options) -> Result<Self, Error> {
        let guard = Guard::start(&options).await?;
        let config = Arc::new(LiveConfig::load(options.site(), options.transport).await?);
        let Options { plane, health_scripts, workflows, prefix, transport, .. } = options;
        let webhooks = plane.clone().map(crate::webhook::Queue::start);
        let apps = plane.clone().map(|plane| AppService::start(plane, health_scripts));
        let sets = plane.clone().zip(apps.clone()).map(|(plane, apps)| SetService::start(plane, apps));
        let service = workflows.clone().map(|half| match half {
            WorkflowsHalf::Local(service) => service,
            WorkflowsHalf::Cluster { cluster, namespace, config_map, managed_namespace } => {
                Service::in_cluster(cluster, &namespace, config_map, managed_namespace)
            }
        });
        let is_stopping = watch::Sender::new(false);
        Ok(Self(Arc::new(Parts {
            plane,
            apps,
            sets,
            workflows,
            service,
            guard,
            config,
            webhooks,
            registrar: Registrar::default(),
            prefix,
            transport,
            is_stopping,
        })))
    }

    /// The Argo CD half, with the server's own client.
    pub fn plane(&self) -> Result<&ControlPlane, Failure> {
        self.0.plane.as_ref().ok_or_else(|| absent("Argo CD"))
    }

    pub fn projects(&self, caller: &Caller) -> Result<Projects, Failure> {
        Ok(Projects::new(self.plane()?.clone(), caller.clone()))
    }

    /// The repositories, the clusters and the certificates.
    pub fn registry(&self, caller: &Caller) -> Result<Registry, Failure> {
        Ok(self.0.registrar.serve(self.plane()?.clone(), caller.clone()))
    }

    pub fn apps(&self) -> Result<&AppService, Failure> {
        self.0.apps.as_ref().ok_or_else(|| absent("Argo CD"))
    }

    pub fn sets(&self) -> Result<&SetService, Failure> {
        self.0.sets.as_ref().ok_or_else(|| absent("Argo CD"))
    }

    pub fn workflows(&self) -> Result<&WorkflowsHalf, Failure> {
        self.0.workflows.as_ref().ok_or_else(|| absent("Workflows"))
    }

    /// The Workflows half's verbs.
    pub fn service(&self) -> Result<&Service, Failure> {
        self.0.service.as_ref().ok_or_else(|| absent("Workflows"))
    }

    /// Empty, or a path such as `/argo`. Handlers see paths without it.
    pub fn prefix(&self) -> &str {
        &self.0.prefix
    }

    pub(crate) fn guard(&self) -> &Guard {
        &self.0.guard
    }

    pub(crate) fn config(&self) -> &LiveConfig {
        &self.0.config
    }

    pub(crate) fn webhooks(&self) -> Result<&crate::webhook::Queue, Failure> {
        self.0.webhooks.as_ref().ok_or_else(|| absent("Argo CD"))
    }

    pub(crate) fn transport(&self) -> Transport {
        self.0.transport
    }

    pub(crate) fn stop(&self) {
        self.0.is_stopping.send_replace(true);
    }

    /// Resolves once the server has been told to stop.
    pub fn stopping(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut is_stopping = self.0.is_stopping.subscribe();
        async move { _ = is_stopping.wait_for(|is_stopping| *is_stopping).await }
    }
}

pub(crate) fn absent(half: &str) -> Failure {
    Failure::new(Code::Unimplemented, format!("this server does not serve the {half} API"))
}
