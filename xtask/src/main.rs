//! `cargo xtask`: the project's own tasks.

mod bench;
mod cargo;
mod dist;
mod image;

use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use clap::Parser;

use crate::cargo::Profile;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Where `scripts/install-test-tools` puts what it installs.
fn tools_folder() -> PathBuf {
    let default = || std::env::home_dir().unwrap_or_default().join(".cache/cluster-tools");
    std::env::var_os("CLUSTER_TOOLS").map_or_else(default, PathBuf::from)
}

#[derive(Parser)]
enum Task {
    /// Measure speed and memory, beside Argo and the least that does the job
    Bench(bench::Args),
    /// Write the files of a release to target/dist
    Dist {
        /// The image's name, in the manifests and the chart too
        #[arg(long, default_value_t = dist::default_tag())]
        tag: String,
    },
    /// Print the tables of an earlier benchmark, and draw its chart
    BenchReport(bench::ReportArgs),
    /// One contender's part of a benchmark, once its cluster is up
    #[command(hide = true)]
    BenchTrial { order: String },
    /// Write the container image to target/tiphys-image.tar
    Image {
        #[arg(long, default_value = image::TAG)]
        tag: String,
    },
    /// Write the images of the test cluster: Tiphys as a debug build, and stand-ins for public ones
    TestImages {
        folder: PathBuf,
        /// A `tiphys` that is built already
        #[arg(long)]
        program: Option<PathBuf>,
        /// Add Helm and Kustomize, which only a controller in a pod needs
        #[arg(long)]
        with_renderers: bool,
    },
}

fn main() -> ExitCode {
    run(Task::parse()).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(task: Task) -> Result<()> {
    match task {
        Task::Bench(args) => bench::run(&args),
        Task::Dist { tag } => {
            image::build_programs().and_then(|(tiphys, launcher)| dist::write(&tiphys, &launcher, &tag))
        }
        Task::BenchReport(args) => bench::report(&args),
        Task::BenchTrial { order } => bench::play(&order),
        Task::Image { tag } => image::write_release(&tag),
        Task::TestImages { folder, program, with_renderers } => {
            let renderers = if with_renderers { image::Renderers::Included } else { image::Renderers::LeftOut };
            let tiphys = program.map_or_else(|| cargo::build_tiphys(Profile::Debug), Ok)?;
            image::write_test_images(&tiphys, &cargo::build_launcher(Profile::Debug)?, &folder, renderers)
        }
    }
}

fn succeed(command: &mut Command) -> Result<()> {
    let status = command.status().map_err(|error| format!("{command:?}: {error}"))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?}: {status}").into()) }
}

/// The standard output of a command that must succeed.
fn output_of(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output().map_err(|error| format!("{command:?}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{command:?}: {}", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
