//! The flags and the start of the ApplicationSet controller.

use tiphys_cluster::driver::{Gate, Post};
use tiphys_cluster::seam::Kind;
use tiphys_cluster::sets::Sets;
use tiphys_cluster::twin::Program;
use tiphys_gitops::settings::SET_NAMESPACES;

use super::apps::served_namespaces;
use super::{Error, Half};

/// That of Argo CD's controller, so that ours waits while that one holds it.
const LEASE: &str = "58ac56fa.applicationsets.argoproj.io";

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "ApplicationSets")]
pub(super) struct SetFlags {
    /// Where else ApplicationSets may lie, as for Applications [default: as argocd-cmd-params-cm says]
    #[arg(long, env = "ARGOCD_APPLICATIONSET_CONTROLLER_NAMESPACES", value_name = "PATTERNS")]
    applicationset_namespaces: Option<String>,
}

impl SetFlags {
    pub(super) async fn run(&self, namespace: &str, half: Half<'_>) -> Result<(), Error> {
        let mut gate = Gate::new(half.api, "ApplicationSets");
        let (given, key) = (self.applicationset_namespaces.as_deref(), SET_NAMESPACES);
        let Some(others) = served_namespaces(&half, &mut gate, namespace, given, key).await? else { return Ok(()) };
        let post = Post { program: Program::Sets, lease: Kind::LEASE.at(namespace, LEASE), territory: None };
        half.run(gate, post, || Sets::new(namespace.to_owned(), others.clone())).await
    }
}
