//! Sees one container through its life: dependencies, reruns, hooks, probes and signals.

use std::convert::Infallible;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use futures_util::future;
use rustix::fs::{Mode, OFlags};
use tokio::time::{Instant, timeout};

use super::action::Action;
use super::logs::{LazyFile, Log};
use super::plan::{Part, Reruns, Role};
use super::probe::Prober;
use super::status::Ending;
use super::{PodRun, Stop};
use crate::files;
use crate::runtime::{Container, Control, Signal, Started};

/// How often a restartable init container may end before it has ever started. The kubelet would go on for ever.
const MAX_FAILED_SERVICE_STARTS: u32 = 3;
const SERVICE_RESTART_DELAY: Duration = Duration::from_secs(1);
/// As much of a termination message as the kubelet keeps.
const MAX_TERMINATION_MESSAGE_BYTES: u64 = 4096;

pub(super) struct Supervisor<'a> {
    pub(super) run: &'a PodRun<'a>,
    pub(super) part: &'a Part<'a>,
    pub(super) container: Box<dyn Container>,
    pub(super) reruns: Reruns,
    /// Where standard output is kept, if it is the step's result.
    pub(super) stdout: Option<PathBuf>,
    pub(super) has_started: OnceLock<()>,
}

impl Supervisor<'_> {
    pub(super) fn name(&self) -> &str {
        &self.part.container.name
    }

    /// Returns whether the container succeeded.
    pub(super) async fn supervise(&self) -> bool {
        let ending = match self.run.stopper.unless(Stop::Terminate, self.dependencies()).await {
            Some(Ok(())) => self.run_until_done().await,
            Some(Err(ending)) => ending,
            None => Ending::stopped(self.run.stopper.current()),
        };
        self.run.status.set_ended(self.name(), &ending);
        ending.code == 0
    }

    async fn dependencies(&self) -> Result<(), Ending> {
        for dependency in self.part.dependencies {
            let code = self.run.status.exit_code(dependency).await;
            if code != 0 {
                return Err(Ending::failure(format!("dependency \"{dependency}\" exited with non-zero code: {code}")));
            }
        }
        Ok(())
    }

    async fn run_until_done(&self) -> Ending {
        let node = self.run.node;
        let mut log = Log {
            reporter: &node.reporter,
            pod: self.run.name,
            container: self.name(),
            file: LazyFile::new(files::log_path(node.run_dir.path(), self.run.name, self.name())),
            stdout: self.stdout.clone().map(LazyFile::new),
        };
        let mut attempts = 0_u32;
        loop {
            attempts = attempts.saturating_add(1);
            let ending = match self.run_once(&mut log).await {
                Ok(ending) => ending,
                Err(error) => return Ending::failure(error),
            };
            let delay = match self.part.role {
                Role::Main if ending.code != 0 && attempts < self.reruns.attempts => self.reruns.delay,
                Role::Service if self.has_started.get().is_some() || attempts < MAX_FAILED_SERVICE_STARTS => {
                    SERVICE_RESTART_DELAY
                }
                Role::Init | Role::Main | Role::Service | Role::Sidecar => return ending,
            };
            if timeout(delay, self.asked_to_end()).await.is_ok() {
                return ending;
            }
        }
    }

    async fn run_once(&self, log: &mut Log<'_>) -> io::Result<Ending> {
        let Started { ip, control, output, exit } = self.container.start().await?;
        if self.part.role != Role::Init {
            self.run.status.set_ip(ip);
        }
        self.run.status.set_running(self.name());

        let complaint = OnceLock::new();
        let exit = async {
            tokio::select! {
                biased;
                never = self.attend(&*control, &complaint) => match never {},
                exit = exit => exit,
            }
        };
        let (exit, logged) = tokio::join!(exit, log.follow(output));
        let mut ending = Ending::from(logged.and(exit)?);
        if ending.code != 0 {
            ending.message = complaint.into_inner().or_else(|| self.termination_message());
        }
        Ok(ending)
    }

    /// Watches a running container, and ends it when that is asked for or it turns out unhealthy.
    async fn attend(&self, control: &dyn Control, complaint: &OnceLock<String>) -> Infallible {
        let graceful = async {
            tokio::select! {
                biased;
                () = self.asked_to_end() => {}
                reason = self.check_health(control) => drop(complaint.set(reason)),
            }
            let _ = timeout(self.run.grace_period, self.terminate(control)).await;
        };
        self.run.stopper.unless(Stop::Kill, graceful).await;
        control.signal(Signal::Kill).await;
        future::pending().await
    }

    async fn asked_to_end(&self) {
        match self.part.role {
            Role::Init | Role::Main => self.run.stopper.reaches(Stop::Terminate).await,
            // They serve the others to the last, through their grace period too.
            Role::Sidecar => self.run.end_of_mains.reaches(Stop::Terminate).await,
            Role::Service => self.run.end_of_containers.reaches(Stop::Terminate).await,
        }
    }

    async fn terminate(&self, control: &dyn Control) -> Infallible {
        let hook = self.part.container.lifecycle.as_ref().and_then(|hooks| Action::of_hook(hooks.pre_stop.as_ref()?));
        if let Some(hook) = hook
            && let Err(error) = hook.perform(self.part.container, control).await
        {
            self.notice(&format!("its preStop hook failed: {error}"));
        }
        control.signal(Signal::Terminate).await;
        future::pending().await
    }

    /// Keeps `started` and `ready` up to date. Returns only to say why the container must be ended.
    async fn check_health(&self, control: &dyn Control) -> String {
        let container = self.part.container;
        let prober = Prober { container, control, started: Instant::now() };
        let probes = [&container.startup_probe, &container.readiness_probe, &container.liveness_probe];
        if probes.into_iter().flatten().any(|probe| probe.grpc.is_some()) {
            self.run.node.reporter.notice("in a local run, a gRPC probe checks only that its port is open");
        }
        let hook = container.lifecycle.as_ref().and_then(|hooks| Action::of_hook(hooks.post_start.as_ref()?));
        if let Some(hook) = hook
            && let Err(error) = hook.perform(container, control).await
        {
            return format!("postStart hook failed: {error}");
        }
        if let Err(error) = prober.startup().await {
            return format!("startup probe failed: {error}");
        }

        self.has_started.get_or_init(|| ());
        let set_ready = |ready| self.run.status.set_started(self.name(), ready);
        set_ready(false);
        let still_waiting = |error: &io::Error| self.notice(&format!("not ready yet: {error}"));
        tokio::select! {
            error = prober.readiness(set_ready, still_waiting) => format!("readiness probe failed: {error}"),
            error = prober.liveness() => format!("liveness probe failed: {error}"),
        }
    }

    fn notice(&self, text: &str) {
        self.run.node.reporter.notice(format!("pod {}, container {}: {text}", self.run.name, self.name()));
    }

    fn termination_message(&self) -> Option<String> {
        let path = self.part.container.termination_message_path.as_deref().unwrap_or("/dev/termination-log");
        let path = self.container.resolve(Path::new(path)).ok().filter(|path| path.is_file())?;
        let file = rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK, Mode::empty()).ok()?;
        let mut message = Vec::new();
        std::fs::File::from(file).take(MAX_TERMINATION_MESSAGE_BYTES).read_to_end(&mut message).ok()?;
        Some(String::from_utf8_lossy(&message).trim_end().to_owned()).filter(|message| !message.is_empty())
    }
}
