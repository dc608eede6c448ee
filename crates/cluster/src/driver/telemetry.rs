//! Keeps what the controllers observe, and answers scrapes.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tracing::Level;

use super::listener::{self, Page, Visit};
use super::otlp::Exporter;
use super::process;
use crate::telemetry::{MetricsConfig, Observation, Sample, Store, catalog};

/// Less than Prometheus waits by default.
const GAUGE_PATIENCE: Duration = Duration::from_secs(8);
const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const LEVELS: [(Level, &str); 4] =
    [(Level::ERROR, "error"), (Level::WARN, "warning"), (Level::INFO, "info"), (Level::DEBUG, "debug")];

static LOG_LINES: [AtomicUsize; 4] = [const { AtomicUsize::new(0) }; 4];

pub fn count_log_line(level: Level) {
    if let Some(at) = LEVELS.iter().position(|it| it.0 == level) {
        LOG_LINES[at].fetch_add(1, Ordering::Relaxed);
    }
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
    /// Until then nothing is kept.
    is_served: AtomicBool,
    has_workflows: AtomicBool,
    has_argocd_api: AtomicBool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Telemetry {
    /// Sends spans where the `OTEL_*` variables say, if they do.
    pub fn start_traces(&self) -> Result<(), String> {
        let read = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        Exporter::start(&read)?.into_iter().for_each(|exporter| _ = self.0.exporter.set(exporter));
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
        lock(&self.0.store).configure(config);
    }

    pub fn add_argocd_api(&self) {
        self.0.has_argocd_api.store(true, Ordering::Relaxed);
    }

    /// `code` is gRPC's name for the outcome.
    pub fn count_rpc(&self, service: &str, method: &str, code: &str) {
        let labels = [("grpc_service", service), ("grpc_method", method), ("grpc_code", code)];
        self.take([catalog::RPCS.one(&labels).into()], Duration::ZERO);
    }

    pub fn start_serving(&self, listener: TcpListener) {
        self.0.is_served.store(true, Ordering::Relaxed);
        let telemetry = self.clone();
        tokio::spawn(listener::serve(listener, move |visit| telemetry.page(visit)));
    }

    pub(super) fn is_served(&self) -> bool {
        self.0.is_served.load(Ordering::Relaxed)
    }

    pub(super) fn take(&self, observations: impl IntoIterator<Item = Observation>, decision_took: Duration) {
        let mut open = None;
        for observation in observations {
            match (observation, self.0.exporter.get()) {
                (Observation::Span(span), Some(exporter)) => exporter.send(span),
                (observation, _) if self.is_served() => {
                    let (store, now) = open.get_or_insert_with(|| (lock(&self.0.store), Timestamp::now()));
                    store.take(observation, decision_took.as_secs_f64(), *now);
                }
                _ => {}
            }
        }
    }

    /// Counts a request, and how long it took.
    pub(super) fn take_request(&self, count: Sample, time: Sample) {
        self.take([count.into(), time.into()], Duration::ZERO);
    }

    /// A controller is asked for as long as it holds this.
    pub(super) fn inquiries(&self) -> mpsc::Receiver<Inquiry> {
        let (sender, inquiries) = mpsc::channel(1);
        let mut leaders = lock(&self.0.leaders);
        leaders.retain(|leader| !leader.is_closed());
        leaders.push(sender);
        inquiries
    }

    async fn page(self, visit: Visit) -> Page {
        let config = lock(&self.0.store).config().clone();
        if config.enabled == Some(false) || visit.path != config.path.as_deref().unwrap_or("/metrics") {
            return ("404 Not Found", String::new());
        }
        if config.requires_tls && !visit.is_encrypted {
            return (
                "400 Bad Request",
                "metricsConfig.secure is set, so metrics are served by HTTPS only\n".to_owned(),
            );
        }
        let _alone = self.0.scraping.lock().await;
        // Without its gauges, a busy controller would look like one that has no workflows or apps.
        let Ok(gauges) = tokio::time::timeout(GAUGE_PATIENCE, self.gauges()).await else {
            return ("503 Busy", String::new());
        };
        let now = Timestamp::now();
        let snapshot = lock(&self.0.store).snapshot(now);
        // The few threads of the runtime also renew the leases.
        let text = tokio::task::spawn_blocking(move || snapshot.into_text(gauges, now)).await;
        text.map_or(("500 Internal Server Error", String::new()), |text| ("200 OK", text))
    }

    async fn gauges(&self) -> Vec<Sample> {
        let mut gauges = Vec::from_iter(process::gauges());
        if self.0.has_workflows.load(Ordering::Relaxed) {
            gauges.extend(of_any_workflow_controller());
        }
        if self.0.has_argocd_api.load(Ordering::Relaxed) {
            gauges.push(catalog::SERVER.one(&[("version", VERSION)]));
        }
        let leaders = lock(&self.0.leaders).clone();
        for leader in leaders {
            let (inquiry, answer) = oneshot::channel();
            _ = leader.send(inquiry).await;
            gauges.extend(answer.await.unwrap_or_default());
        }
        gauges
    }
}

/// Samples add up, so the zeros here only make sure that their series exist. An alert misses the step that creates one.
fn of_any_workflow_controller() -> impl Iterator<Item = Sample> {
    let platform = format!("{}/{}", std::env::consts::OS, std::env::consts::ARCH);
    let build = catalog::VERSION.one(&[("version", VERSION), ("platform", &platform), ("compiler", "rustc")]);
    let lines = LEVELS.iter().zip(&LOG_LINES);
    let lines = lines.map(|(it, count)| catalog::LOG_LINES.count(count.load(Ordering::Relaxed), &[("level", it.1)]));
    let errors = ["OperationPanic", "CronWorkflowSubmissionError", "CronWorkflowSpecError"];
    let errors = errors.map(|cause| catalog::ERRORS.count(0, &[("cause", cause)]));
    lines.chain(errors).chain([build, catalog::LEADER.count(0, &[])])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn one_port_takes_http_and_https_until_the_config_asks_for_tls() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, telemetry) = (listener.local_addr().unwrap(), Telemetry::default());
        telemetry.count_rpc("unheard", "m", "OK");
        telemetry.start_serving(listener);
        telemetry.count_rpc("heard", "m", "OK");
        let client = tiphys_source::web_client(None, true).unwrap().no_proxy().build().unwrap();
        let get = async |scheme: &str| {
            let response = client.get(format!("{scheme}://{address}/metrics")).send().await.unwrap();
            (response.status().as_u16(), response.text().await.unwrap())
        };
        for scheme in ["http", "https"] {
            let (_, page) = get(scheme).await;
            assert!(page.contains(r#"grpc_service="heard"} 1"#) && !page.contains("unheard"), "{page}");
            let started = page.lines().find_map(|line| line.strip_prefix("process_start_time_seconds ")).unwrap();
            let age = Timestamp::now().as_second() as f64 - started.parse::<f64>().unwrap();
            assert!(age.abs() < 86_400.0 && page.contains("\nprocess_resident_memory_bytes "), "{page}");
        }
        telemetry.add_workflows(MetricsConfig { requires_tls: true, ..MetricsConfig::default() });
        assert_eq!([get("http").await.0, get("https").await.0], [400, 200]);
        telemetry.add_workflows(MetricsConfig { enabled: Some(false), ..MetricsConfig::default() });
        assert_eq!(get("http").await.0, 404);
    }
}
