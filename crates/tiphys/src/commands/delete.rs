//! `tiphys delete`.

use clap::Args;
use tiphys_operations::local::{Detail, RunKey};

use super::act_on_each;
use super::flags::{Backend, Filters};
use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream, Tone};

#[derive(Debug, Args)]
pub(crate) struct Delete {
    /// A workflow's name, or @latest
    #[arg(value_name = "WORKFLOW", conflicts_with_all = ["all", "Filters"])]
    names: Vec<String>,
    #[command(flatten)]
    backend: Backend,
    /// Delete every workflow that the filters leave
    #[arg(long)]
    all: bool,
    /// Look in every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Only say what would be deleted
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    filters: Filters,
}

impl Delete {
    pub(crate) fn execute(self) -> Result<Verdict, Failure> {
        if self.names.is_empty() && !self.all && !self.filters.narrow() {
            return Err(Failure::Usage("name the workflows to delete, or give --all or a filter such as --completed"));
        }
        let runs = self.backend.open()?;
        let chosen = if self.names.is_empty() {
            let listing = runs.list(&self.filters.within(self.backend.namespace), Detail::Outline)?;
            let readable = listing.records.into_iter().map(|record| Ok(record.key));
            readable.chain(listing.unreadable.into_iter().map(Err)).collect()
        } else {
            self.backend.find_all(&runs, &self.names)
        };
        if chosen.is_empty() {
            Stream::stderr().line(&Line::of(Tone::Plain, "No workflows found"));
        }
        let remark = if self.dry_run { " (dry-run)" } else { "" };
        let delete = |run: &RunKey| if self.dry_run { Ok(()) } else { runs.delete(run) };
        act_on_each(chosen, |run| format!("Workflow '{}' deleted{remark}", run.name), delete)
    }
}
