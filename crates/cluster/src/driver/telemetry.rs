//! Keeps what the controllers observe, and answers scrapes.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tracing::Level;

use super::listener::{self, Page};
use super::otlp::Exporter;
use crate::telemetry::{MetricsConfig, Observation, Sample, Store, catalog};

/// Less than Prometheus waits by default.
const GAUGE_PATIENCE: Duration = Duration::from_secs(8);
const LEVELS: [(Level, &str); 3] = [(Level::ERROR, "error"), (Level::WARN, "warn"), (Level::INFO, "info")];

static LOG_LINES: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; 3];

pub fn count_log_line(level: Level) {
    LEVELS.iter().zip(&LOG_LINES).filter(|(it, _)| it.0 == level).for_each(|(_, count)| {
        count.fetch_add(1, Ordering::Relaxed);
    });
}

/// Asks a controller for its gauges.
pub(super) type Inquiry = oneshot::Sender<Vec<Sample>>;

#[derive(Clone, Default)]
pub struct Telemetry(Arc<Shared>);

#[derive(Default)]
struct Shared {
    store: Mutex<Store>,
    leaders: Mutex<Vec<mpsc::Sender<Inquiry>>>,
    /// Held during a scrape, so that many at once cost no more memory than one.
    scraping: tokio::sync::Mutex<()>,
    exporter: OnceLock<Exporter>,
    has_workflows: AtomicBool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Telemetry {
    /// Sends spans where the `OTEL_*` variables say, if they do.
    pub fn start_traces(&self) -> Result<(), String> {
        Exporter::from_environment()?.into_iter().for_each(|exporter| _ = self.0.exporter.set(exporter));
        Ok(())
    }

    pub fn is_tracing(&self) -> bool {
        self.0.exporter.get().is_some()
    }

    /// Gives the spans that are still queued a moment to go out.
    pub async fn flush(&self) {
        if let Some(exporter) = self.0.exporter.get() {
            exporter.flush().await;
        }
    }

    /// The process runs the Workflow controller, so it has that one's metrics even while it stands by.
    pub fn add_workflows(&self, config: MetricsConfig) {
        self.0.has_workflows.store(true, Ordering::Relaxed);
        self.take(vec![Observation::Configured(config)], Duration::ZERO);
    }

    pub async fn serve(self, listener: TcpListener) {
        listener::serve(listener, move |path| self.page(path)).await;
    }

    pub(super) fn take(&self, observations: Vec<Observation>, decision_took: Duration) {
        if !observations.is_empty() {
            let spans = lock(&self.0.store).take(observations, decision_took.as_secs_f64(), Timestamp::now());
            self.0.exporter.get().into_iter().zip([spans]).for_each(|(exporter, spans)| exporter.send(spans));
        }
    }

    /// Counts a request, and how long it took.
    pub(super) fn take_request(&self, count: Sample, time: Sample) {
        self.take(vec![count.into(), time.into()], Duration::ZERO);
    }

    /// A controller is asked for as long as it holds this.
    pub(super) fn inquiries(&self) -> mpsc::Receiver<Inquiry> {
        let (sender, inquiries) = mpsc::channel(1);
        let mut leaders = lock(&self.0.leaders);
        leaders.retain(|leader| !leader.is_closed());
        leaders.push(sender);
        inquiries
    }

    async fn page(self, path: String) -> Page {
        if !lock(&self.0.store).serves(&path) {
            return ("404 Not Found", String::new());
        }
        let _alone = self.0.scraping.lock().await;
        // Without its gauges, a busy controller would look like one that has no workflows or apps.
        let Ok(gauges) = tokio::time::timeout(GAUGE_PATIENCE, self.gauges()).await else {
            return ("503 Busy", String::new());
        };
        let now = Timestamp::now();
        let snapshot = lock(&self.0.store).snapshot(now);
        ("200 OK", snapshot.into_text(gauges, now))
    }

    async fn gauges(&self) -> Vec<Sample> {
        let mut gauges = if self.0.has_workflows.load(Ordering::Relaxed) { of_process() } else { Vec::new() };
        let leaders = lock(&self.0.leaders).clone();
        for leader in leaders {
            let (inquiry, answer) = oneshot::channel();
            _ = leader.send(inquiry).await;
            gauges.extend(answer.await.unwrap_or_default());
        }
        gauges
    }
}

fn of_process() -> Vec<Sample> {
    let platform = format!("{}/{}", std::env::consts::OS, std::env::consts::ARCH);
    let build = [("version", concat!("v", env!("CARGO_PKG_VERSION"))), ("platform", &platform), ("compiler", "rustc")];
    let lines = LEVELS.iter().zip(&LOG_LINES);
    let lines = lines.map(|(it, count)| catalog::LOG_LINES.count(count.load(Ordering::Relaxed), &[("level", it.1)]));
    // A controller that leads adds its one to this.
    lines.chain([catalog::VERSION.one(&build), catalog::LEADER.count(0, &[])]).collect()
}
