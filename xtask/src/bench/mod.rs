//! Benchmarks. Each compares two things measured in turn in one run, since times alone say little on another machine.

mod chain;
mod cluster;
mod engine;
mod finished;
mod server;

use std::path::PathBuf;
use std::time::Duration;

use crate::Result;
use crate::cargo::Profile;

const ROUNDS: usize = 7;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// All that need no cluster if none is named
    #[command(subcommand)]
    only: Option<Benchmark>,
}

#[derive(clap::Subcommand)]
enum Benchmark {
    /// The engine alone, at 10,000 and 100,000 nodes
    Engine,
    /// 1,000 local steps, against GNU make
    Chain,
    /// The controller's memory for a finished workflow, against its JSON
    Finished,
    /// A step on the test cluster, against a bare pod; needs root
    Cluster {
        /// Use debug builds, to try the benchmark itself
        #[arg(long)]
        debug: bool,
    },
    /// The server's lists, by their size and with many streams open; needs root
    Server {
        /// Use a debug build, to try the benchmark itself
        #[arg(long)]
        debug: bool,
        /// Use this many times fewer objects
        #[arg(long, default_value_t = 1)]
        shrink: usize,
    },
    /// A web page of a large run or list, against a small one, in Chromium; needs root
    Pages,
    /// The measurements of `pages`, once the cluster is up
    #[command(hide = true)]
    PagesInside { tiphys: PathBuf },
    /// The measurements of `server`, once the cluster is up
    #[command(hide = true)]
    ServerInside { tiphys: PathBuf, shrink: usize },
    /// The measurements of `cluster`, once the cluster is up
    #[command(hide = true)]
    ClusterInside { tiphys: PathBuf },
    /// One measurement, in a process of its own so that its peak memory is its own
    #[command(hide = true)]
    EngineOnce { shape: engine::Shape, pods: usize },
}

pub(crate) fn run(args: &Args) -> Result<()> {
    match args.only {
        None => engine::compare().and_then(|()| chain::compare()).and_then(|()| finished::measure()),
        Some(Benchmark::Engine) => engine::compare(),
        Some(Benchmark::Finished) => finished::measure(),
        Some(Benchmark::Chain) => chain::compare(),
        Some(Benchmark::Cluster { debug }) => cluster::compare(if debug { Profile::Debug } else { Profile::Release }),
        Some(Benchmark::ClusterInside { ref tiphys }) => cluster::measure(tiphys),
        Some(Benchmark::Server { debug, shrink }) => server::compare(
            if debug { Profile::Debug } else { Profile::Release },
            "server-inside",
            &[shrink.to_string()],
        ),
        Some(Benchmark::Pages) => server::compare(Profile::Release, "pages-inside", &[]),
        Some(Benchmark::PagesInside { ref tiphys }) => server::measure_pages(tiphys),
        Some(Benchmark::ServerInside { ref tiphys, shrink }) => server::measure(tiphys, shrink),
        Some(Benchmark::EngineOnce { shape, pods }) => engine::measure(shape, pods),
    }
}

/// A figure of this process, such as `VmRSS`.
fn memory_kib(field: &str) -> Result<usize> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let figure =
        status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.trim().strip_suffix(" kB"));
    Ok(figure.ok_or(format!("no {field}"))?.parse()?)
}

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64()
}
