//! `tiphys submit`.

use std::path::PathBuf;

use clap::Args;
use tiphys_operations::cluster::{Cluster, Delivery, Origin, Stored};
use tiphys_operations::workflows::{Key, Workflows};

use super::adjustments::AdjustmentFlags;
use super::flags::Format;
use super::get::Printer;
use super::staying::Staying;
use super::target::InCluster;
use crate::diagnostics;
use crate::exit::{Failure, Verdict};
use crate::print::Stream;

#[derive(Debug, Args)]
pub(crate) struct Submit {
    /// Files or folders of Workflows, as YAML or JSON; - reads standard input
    #[arg(value_name = "PATH", required_unless_present = "from")]
    paths: Vec<PathBuf>,
    /// Start from workflowtemplate/NAME, clusterworkflowtemplate/NAME or cronwf/NAME
    #[arg(long, value_name = "KIND/NAME", conflicts_with = "paths")]
    from: Option<Stored>,
    #[command(flatten)]
    adjustments: AdjustmentFlags,
    /// Check the workflow and print it, and send nothing
    #[arg(long, conflicts_with_all = ["server_dry_run", "wait", "watch", "log"])]
    dry_run: bool,
    /// Have the cluster check it too, and store nothing
    #[arg(long, conflicts_with_all = ["wait", "watch", "log"])]
    server_dry_run: bool,
    /// Wait for the end, and exit with 1 if it did not succeed
    #[arg(short, long)]
    wait: bool,
    /// Wait, and show the steps as they go
    #[arg(long, conflicts_with_all = ["wait", "log"])]
    watch: bool,
    /// Wait, and print the steps' logs
    #[arg(long)]
    log: bool,
    /// Print the name or the whole Workflow
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    cluster: InCluster,
    /// Only here to point to `run`
    #[arg(long, hide = true)]
    local: bool,
}

impl Submit {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        if self.local {
            return Err(Failure::Usage("submit is for clusters: `tiphys run FILE` runs a workflow on this machine"));
        }
        let cluster = self.cluster.open().await?;
        let origin = self.from.clone().map_or_else(|| Origin::Files(self.paths.clone()), Origin::Stored);
        let prepared = cluster.prepare(&origin, &self.adjustments.within(self.cluster.namespace.clone())).await?;
        diagnostics::report(&prepared.warnings);
        if self.watch && prepared.items.len() > 1 {
            return Err(Failure::Usage("--watch shows one workflow, and the input has several: use --wait"));
        }

        let delivery = self.delivery();
        let mut printer = Printer::new(self.output.or((delivery != Delivery::Create).then_some(Format::Yaml)));
        let (mut stdout, mut verdict, mut keys) = (Stream::stdout(), Verdict::Success, Vec::new());
        for workflow in &prepared.items {
            match cluster.submit(workflow, delivery).await {
                Ok(record) => {
                    keys.extend((delivery == Delivery::Create).then(|| Key::of(&record.workflow)));
                    if !self.watch || self.output.is_some() {
                        printer.print(record, &mut stdout);
                    }
                }
                Err(error) if error.stops_everything() => return Err(error.into()),
                Err(error) => verdict = Failure::from(error).report(),
            }
            stdout.flush();
        }
        stdout.finish()?;
        Ok(verdict.max(self.stay_with(cluster, &keys).await?))
    }

    fn delivery(&self) -> Delivery {
        match (self.dry_run, self.server_dry_run) {
            (true, _) => Delivery::DryRun,
            (_, true) => Delivery::ServerDryRun,
            _ => Delivery::Create,
        }
    }

    async fn stay_with(&self, cluster: Cluster, keys: &[Key]) -> Result<Verdict, Failure> {
        let Some(first) = keys.first() else { return Ok(Verdict::Success) };
        let hints = self.cluster.hints(Some(first.namespace.as_str()).filter(|it| *it != cluster.namespace()));
        let staying = Staying { wait: self.wait, watch: self.watch, log: self.log, output: self.output };
        staying.with(&Workflows::in_cluster(cluster), keys, hints).await
    }
}
