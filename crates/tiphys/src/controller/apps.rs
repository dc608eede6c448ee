//! The flags and the start of the Application controller.

use std::path::PathBuf;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tiphys_api::cd::names::{DEFAULT_NAMESPACE, config_map};
use tiphys_cluster::apps::{Apps, Options};
use tiphys_cluster::driver::{Gate, Post, read_health_scripts};
use tiphys_cluster::seam::Kind;
use tiphys_cluster::twin::Program;
use tiphys_gitops::settings::NamespacePatterns;

use super::{Error, Half};

const LEASE: &str = "argocd-application-controller";

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Applications")]
pub(super) struct AppFlags {
    /// The namespace of argocd-cm, the projects, the Secrets and the Lease
    #[arg(long, env = "ARGOCD_NAMESPACE", value_name = "NAMESPACE", default_value = DEFAULT_NAMESPACE)]
    pub(super) argocd_namespace: String,
    /// Where else Applications may lie: names, globs or /regexes/, with commas [default: as argocd-cmd-params-cm says]
    #[arg(long, env = "ARGOCD_APPLICATION_NAMESPACES", value_name = "PATTERNS")]
    application_namespaces: Option<String>,
    /// Health checks in Lua, as GROUP/KIND/health.lua
    #[arg(long, env = "TIPHYS_HEALTH_SCRIPTS", value_name = "FOLDER")]
    health_scripts: Option<PathBuf>,
    /// The labels of Applications that the metric argocd_app_labels shows
    #[arg(long, value_delimiter = ',', value_name = "KEYS")]
    metrics_application_labels: Vec<String>,
}

impl AppFlags {
    pub(super) async fn run(&self, half: Half<'_>) -> Result<(), Error> {
        let health_scripts = self.health_scripts.as_deref().map(read_health_scripts).transpose()?.unwrap_or_default();
        let mut gate = Gate::new(half.api, "Applications");
        let (given, key) = (self.application_namespaces.as_deref(), "application.namespaces");
        let served = served_namespaces(&half, &mut gate, &self.argocd_namespace, given, key).await?;
        let Some(application_namespaces) = served else { return Ok(()) };

        // Each kind of each cluster takes a connection.
        let most = getrlimit(Resource::Nofile).maximum;
        if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }) {
            tracing::debug!(%error, "the limit on open files stays as it is");
        }
        let options = Options { namespace: self.argocd_namespace.clone(), application_namespaces, health_scripts };
        let post =
            Post { program: Program::Apps, lease: Kind::LEASE.at(&self.argocd_namespace, LEASE), territory: None };
        let apps = || Apps::new(options.clone()).with_metric_labels(self.metrics_application_labels.clone());
        half.run(gate, post, apps).await
    }
}

/// The patterns that a flag gives, or else this key of `argocd-cmd-params-cm`. `None` if the process stops first.
pub(super) async fn served_namespaces(
    half: &Half<'_>,
    gate: &mut Gate<'_>,
    namespace: &str,
    given: Option<&str>,
    key: &str,
) -> Result<Option<NamespacePatterns>, Error> {
    let parameters = Kind::CONFIG_MAP.at(namespace, config_map::PARAMETERS);
    let Some(found) = half.unless_stopped(gate.read(&parameters, half.has_company)).await else { return Ok(None) };
    let data = found.map_err(Error::Unreadable)?.and_then(|object| object.field("data").ok()).unwrap_or_default();
    let patterns = NamespacePatterns::parse(given.or(data[key].as_str()).unwrap_or_default());
    patterns.problems().for_each(|problem| tracing::warn!("{key}: {problem}"));
    Ok(Some(patterns))
}
