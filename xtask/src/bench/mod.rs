//! Benchmarks. A result is a ratio of two things measured on one machine, since times alone say little on another.
//!
//! The `catalog` lists workloads with their targets, in scenes: a scene is one set-up, and the workloads that follow one
//! another in it. A `trial` is one contender playing one scene, in a fresh process and cluster. `schedule` runs the
//! trials and gathers `results`, from which come the `report` and the `chart`.

mod catalog;
mod chart;
mod drift;
mod programs;
mod report;
mod results;
mod rig;
mod scenes;
mod schedule;
mod stage;
mod trial;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use self::results::{Contender, Results};
pub(crate) use self::trial::play;
use crate::Result;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Names from --list, or their beginnings followed by `*` [default: all]
    workloads: Vec<String>,
    /// Print the workloads, and run none
    #[arg(long)]
    list: bool,
    /// [default: Tiphys, and those that a workload's targets name]
    #[arg(long, value_delimiter = ',')]
    contenders: Vec<Contender>,
    /// Make each workload this many times smaller
    #[arg(long, value_name = "N", default_value = "1")]
    shrink: NonZeroUsize,
    /// Stop a contender after this long. It gets ten times as long for ten times the work
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    cap: u32,
    /// Play each scene this often, and take the median by wall time [default: 7 without a cluster, else 1]
    #[arg(long, value_name = "N")]
    rounds: Option<NonZeroUsize>,
    /// The values of DEFAULT_REQUEUE_TIME to try for Argo Workflows. The fastest counts
    #[arg(long, value_name = "TIMES", value_delimiter = ',', default_value = "1s,100ms,10ms")]
    requeue_times: Vec<String>,
    #[command(flatten)]
    programs: programs::Args,
    /// Write the measurements here, after each trial
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Keep those measurements in the --json file that are not made again
    #[arg(long, requires = "json")]
    keep: bool,
}

#[derive(clap::Args)]
pub(crate) struct ReportArgs {
    /// What `bench --json` wrote
    json: PathBuf,
    /// Also draw the comparison with Argo, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    if args.list {
        catalog::workloads().for_each(|workload| println!("{:33}{}", workload.name, workload.title));
        return Ok(());
    }
    let mut results = match args.json.as_deref().filter(|path| args.keep && path.exists()) {
        Some(path) => Results::read(path)?,
        None => Results::new(args.shrink.get())?,
    };
    if results.shrink != args.shrink.get() {
        return Err(format!("the measurements to keep were made with --shrink {}", results.shrink).into());
    }
    let failures = schedule::run(args, &mut results)?;
    print!("{}", report::tables(&results));
    if failures.is_empty() { Ok(()) } else { Err(format!("these have failed: {}", failures.join("; ")).into()) }
}

pub(crate) fn report(ReportArgs { json, chart }: &ReportArgs) -> Result<()> {
    let results = Results::read(json)?;
    print!("{}", report::tables(&results));
    let Some(path) = chart else { return Ok(()) };
    Ok(std::fs::write(path, chart::svg(&results)?).map_err(|error| format!("{}: {error}", path.display()))?)
}
