//! What the verbs that run until they are stopped have in common.

use std::io;

use clap::ValueEnum;
use tokio::signal::unix::{SignalKind, signal};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

#[derive(Debug, clap::Args)]
pub(crate) struct LogFlags {
    /// error, warn, info, debug or trace
    #[arg(long, alias = "log-level", value_name = "LEVEL", default_value = "info")]
    loglevel: Level,
    /// How each line of the log is written
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl LogFlags {
    pub(crate) fn start(&self) {
        // The libraries' own warnings repeat ours, as does the client's line for each failed request, which names no cause.
        let targets = Targets::new().with_target("tiphys", self.loglevel).with_default(Level::ERROR);
        let targets = targets.with_target("kube_client::client::builder", LevelFilter::OFF);
        let lines = tracing_subscriber::fmt().with_max_level(self.loglevel).with_writer(io::stderr).with_target(false);
        match self.log_format {
            LogFormat::Text => lines.finish().with(LineCounter).with(targets).init(),
            LogFormat::Json => lines.json().flatten_event(true).finish().with(LineCounter).with(targets).init(),
        }
    }
}

struct LineCounter;

impl<S: Subscriber> Layer<S> for LineCounter {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        tiphys_cluster::driver::count_log_line(*event.metadata().level());
    }
}

pub(crate) fn shutdown_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
