//! `tiphys delete`.

use clap::Args;
use tiphys_operations::workflows::{Finalizers, Key};

use super::filters::Filters;
use super::target::Target;
use super::{act_on_each, choose};
use crate::exit::{Failure, Verdict};

#[derive(Debug, Args)]
pub(crate) struct Delete {
    /// A workflow's name, or @latest
    #[arg(value_name = "WORKFLOW", conflicts_with_all = ["all", "Filters"])]
    names: Vec<String>,
    #[command(flatten)]
    target: Target,
    /// Delete every workflow that the filters leave
    #[arg(long)]
    all: bool,
    /// Look in every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Only say what would be deleted
    #[arg(long)]
    dry_run: bool,
    /// Also remove the finalizers that keep a workflow in the cluster
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    filters: Filters,
}

impl Delete {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        if self.names.is_empty() && !self.all && !self.filters.narrow() {
            return Err(Failure::Usage("name the workflows to delete, or give --all or a filter such as --completed"));
        }
        let workflows = self.target.open().await?.in_every_namespace_if(self.all_namespaces);
        let finalizers = if self.force { Finalizers::Remove } else { Finalizers::Respect };
        act_on_each(choose(&workflows, &self.names, &self.filters.to_filter()).await?, async |key: Key| {
            if self.dry_run {
                return Ok(format!("Workflow '{}' deleted (dry-run)", key.name));
            }
            workflows.delete(&key, finalizers).await.map(|()| format!("Workflow '{}' deleted", key.name))
        })
        .await
    }
}
