//! The flags and the start of the Workflow controller.

use std::net::{Ipv4Addr, SocketAddr};

use tiphys_cluster::driver::{Gate, Post};
use tiphys_cluster::seam::Kind;
use tiphys_cluster::twin::{DEFAULT_CONFIG_MAP, Program};
use tiphys_cluster::workflows::{CacheSweep, Config, Settings, Stowing, Switches, Workflows};
use tiphys_workflow::policy::Allowlist;

use super::{Error, Half, serve_metrics};

const DEFAULT_METRICS_PORT: u16 = 9090;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Workflows")]
pub(super) struct WorkflowFlags {
    /// The image of the `init` and `wait` containers, in place of the config's
    #[arg(long, value_name = "IMAGE")]
    executor_image: Option<String>,
    /// Their pull policy, in place of the config's
    #[arg(long, value_name = "POLICY", value_parser = ["Always", "IfNotPresent", "Never"])]
    executor_image_pull_policy: Option<String>,
    /// The namespace of the config and the Lease
    #[arg(short, long, default_value = "argo")]
    namespace: String,
    /// The ConfigMap that holds the config
    #[arg(long, value_name = "NAME", default_value = DEFAULT_CONFIG_MAP)]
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
    /// Offer plugin templates to the executor plugins that ConfigMaps describe
    #[arg(long, env = "ARGO_EXECUTOR_PLUGINS")]
    executor_plugins: bool,
    /// Let a workflow bring its own executor plugins
    #[arg(long, env = "ARGO_WORKFLOW_LEVEL_EXECUTOR_PLUGINS")]
    workflow_level_executor_plugins: bool,
    /// More fields that a workflow may set under workflowRestrictions, separated by commas
    #[arg(long, env = "WORKFLOW_USER_OVERRIDE_ALLOWLIST", value_name = "FIELDS")]
    user_override_allowlist: Option<Allowlist>,
    /// Estimate no durations
    #[arg(long, env = "SKIP_WORKFLOW_DURATION_ESTIMATION")]
    skip_duration_estimation: bool,
}

impl WorkflowFlags {
    pub(super) async fn run(&self, metrics_address: Option<SocketAddr>, half: Half<'_>) -> Result<(), Error> {
        let (settings, mut gate) = (self.settings(half.api.telemetry.is_tracing())?, Gate::new(half.api, "Workflows"));
        let config_map = &settings.config_map;
        // It is read before the election, since it may hold the instance id that the Lease is named by.
        let Some(found) = half.unless_stopped(gate.read(config_map, half.has_company)).await else { return Ok(()) };
        let config = match found.map_err(Error::Unreadable)? {
            Some(object) => Config::parse(&object).map_err(|error| Error::Invalid(config_map.to_string(), error))?,
            None => {
                tracing::info!("there is no {config_map}, so the defaults hold");
                Config::default()
            }
        };
        half.api.telemetry.add_workflows(config.metrics.clone());
        match (metrics_address, config.metrics.enabled, config.metrics.port) {
            (Some(address), _, Some(port)) if port != address.port() => {
                tracing::warn!("metricsConfig.port has no effect, since --metrics-address is given");
            }
            (None, Some(true), port) | (None, None, port @ Some(_)) => {
                serve_metrics(half.api, (Ipv4Addr::UNSPECIFIED, port.unwrap_or(DEFAULT_METRICS_PORT)).into()).await?;
            }
            _ => {}
        }
        let settings = settings.or_from(&config);
        let lease = Kind::LEASE.at(&self.namespace, &settings.lease_name());
        let post = Post { program: Program::Workflows, lease, territory: Some(settings.territory()) };
        half.run(gate, post, || Workflows::new(settings.clone(), config.clone())).await
    }

    fn settings(&self, traces: bool) -> Result<Settings, Error> {
        Ok(Settings {
            config_map: Kind::CONFIG_MAP.at(&self.namespace, &self.configmap),
            managed_namespace: self.managed_namespace.clone().or(self.namespaced.then(|| self.namespace.clone())),
            instance_id: self.instanceid.clone().filter(|id| !id.is_empty()),
            executor_image: self.executor_image.clone(),
            executor_image_pull_policy: self.executor_image_pull_policy.clone(),
            cache_sweep: CacheSweep::from_environment().map_err(Error::Environment)?,
            stowing: Stowing::from_environment().map_err(Error::Environment)?,
            switches: Switches {
                allowlist: self.user_override_allowlist.clone().unwrap_or_default(),
                config_map_plugins: self.executor_plugins,
                workflow_plugins: self.workflow_level_executor_plugins,
                skips_estimates: self.skip_duration_estimation,
                traces,
            },
        })
    }
}
