//! `tiphys cron`.

mod backfill;
mod show;

use std::path::PathBuf;

use clap::{ArgAction, Args, Subcommand};
use tiphys_api::workflow::CronWorkflow;
use tiphys_operations::cluster::{Cron, CronWorkflows};
use tiphys_operations::inputs::CronAdjustments;
use tiphys_operations::{Error, Selector};

use super::act_on_each;
use super::adjustments::AdjustmentFlags;
use super::flags::Format;
use super::target::InCluster;
use super::template::{Delete, Get, Lint, List, show_each};
use crate::diagnostics;
use crate::exit::{Failure, Verdict};

#[derive(Debug, Subcommand)]
pub(crate) enum Verb {
    /// Check CronWorkflows, and put them in the cluster
    Create(Write),
    /// Check CronWorkflows, and put them in place of the cluster's
    Update(Write),
    /// Show CronWorkflows, with their next runs
    Get(Get),
    /// List CronWorkflows
    List(List),
    /// Delete CronWorkflows, and their workflows with them
    Delete(Delete),
    /// Let CronWorkflows start no workflow until they are resumed
    Suspend(Named),
    /// Let suspended or stopped CronWorkflows go on
    Resume(Named),
    /// Find the problems in CronWorkflow files, with the cluster's templates at hand
    Lint(Lint),
    /// Start the workflows of a past period
    Backfill(backfill::Backfill),
}

impl Verb {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        match self {
            Self::Create(write) => write.execute(CronWorkflows::create).await,
            Self::Update(write) => write.execute(CronWorkflows::update).await,
            Self::Get(Get { names, output, cluster }) => {
                let crons = open(&cluster).await?;
                show_each(&names, output, async |name| crons.get(name).await).await
            }
            Self::List(List { all_namespaces, selector, output, cluster }) => {
                let found = open(&cluster).await?.list(&selector.unwrap_or_default(), all_namespaces).await?;
                show::list(&found, output, all_namespaces)
            }
            Self::Delete(delete) => delete_each(delete).await,
            Self::Suspend(named) => named.set_suspended(true, "suspended").await,
            Self::Resume(named) => named.set_suspended(false, "resumed").await,
            Self::Lint(Lint { paths, report, cluster }) => report.show(&open(&cluster).await?.lint(&paths).await?),
            Self::Backfill(backfill) => backfill.execute().await,
        }
    }
}

async fn open(cluster: &InCluster) -> Result<CronWorkflows, Failure> {
    Ok(CronWorkflows::new(cluster.open().await?))
}

#[derive(Debug, Args)]
pub(crate) struct Write {
    /// Files or folders, as YAML or JSON; - reads standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Replace the schedules; it may be repeated
    #[arg(long, value_name = "CRON")]
    schedule: Vec<String>,
    #[command(flatten)]
    adjustments: AdjustmentFlags,
    /// With false, leave out fields that cannot be read, and only warn of them
    #[arg(long, action = ArgAction::Set, default_value = "true", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_name = "BOOL")]
    strict: bool,
    /// Print the name or the whole CronWorkflow
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    cluster: InCluster,
}

impl Write {
    async fn execute(
        self,
        write: impl AsyncFn(&CronWorkflows, &CronWorkflow) -> Result<Cron, Error>,
    ) -> Result<Verdict, Failure> {
        let common = self.adjustments.within(None);
        if common.scheduled_time.is_some() {
            return Err(Failure::Usage(
                "--scheduled-time is for one workflow: use it with `submit --from cronwf/NAME`",
            ));
        }
        let crons = open(&self.cluster).await?;
        let asked = CronAdjustments { common, schedules: self.schedule, is_lax: !self.strict };
        let prepared = crons.prepare(&self.paths, &asked).await?;
        diagnostics::report(&prepared.warnings);
        show_each(&prepared.items, self.output, async |cron| write(&crons, cron).await).await
    }
}

#[derive(Debug, Args)]
pub(crate) struct Named {
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
    #[command(flatten)]
    cluster: InCluster,
}

impl Named {
    async fn set_suspended(self, is_suspended: bool, done: &str) -> Result<Verdict, Failure> {
        let crons = open(&self.cluster).await?;
        act_on_each(self.names.into_iter().map(Ok).collect(), async |name: String| {
            crons.set_suspended(&name, is_suspended).await?;
            Ok(format!("CronWorkflow '{name}' {done}"))
        })
        .await
    }
}

async fn delete_each(Delete { mut names, all, cluster }: Delete) -> Result<Verdict, Failure> {
    let crons = open(&cluster).await?;
    if all {
        names.extend(crons.list(&Selector::default(), false).await?.iter().map(|cron| cron.name().to_owned()));
    }
    act_on_each(names.into_iter().map(Ok).collect(), async |name: String| {
        crons.delete(&crons.get(&name).await?).await?;
        Ok(format!("CronWorkflow '{name}' deleted"))
    })
    .await
}
