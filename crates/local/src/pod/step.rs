//! A pod that runs containers: inputs, then init containers, then the rest, then outputs.

use std::convert::Infallible;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::stream::{FuturesUnordered, Stream, StreamExt};
use tiphys_api::names::container::{INIT, MAIN, WAIT};
use tiphys_api::names::path::PROGRESS_FILE;
use tiphys_api::workflow::{NodeResult, Progress};
use tiphys_executor::progress::Gauge;
use tiphys_executor::{Collected, StepFiles, Task};
use tokio::time::sleep;

use super::downward::Downward;
use super::error::{SetupError, Within};
use super::plan::{Part, Reruns, Role};
use super::status::Ending;
use super::supervisor::Supervisor;
use super::{PodRun, Stop, specs};
use crate::files;
use crate::runtime::PodSpec;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

/// A pod whose containers exist and whose inputs are in place.
pub(super) struct Step<'a> {
    run: &'a PodRun<'a>,
    task: &'a Task,
    gauge: Gauge,
    supervisors: Vec<Supervisor<'a>>,
}

impl<'a> Step<'a> {
    /// Does what the kubelet does before any container starts, and then the work of Argo's `init`.
    pub(super) async fn prepare(
        run: &'a PodRun<'a>,
        task: &'a Task,
        parts: &'a [Part<'a>],
        pod: &'a Arc<PodSpec>,
    ) -> Result<Self, SetupError> {
        let node = run.node;
        let reruns = Reruns::of(task.template.container_set.as_deref())?;
        let ip = node.runtime.open_pod(pod).await?;
        let downward = Downward { metadata: run.metadata, spec: run.spec, ip };
        let mut specs = specs::Containers::new(node, task, pod, downward);
        let mut step = Self { run, task, gauge: Gauge::new(task), supervisors: Vec::with_capacity(parts.len()) };
        // `main` comes first, since the others may mount its inputs. They keep their order.
        let (main, others): (Vec<_>, Vec<_>) = parts.iter().partition(|part| part.container.name == MAIN);
        for part in main.into_iter().chain(others) {
            let name = &part.container.name;
            let spec =
                specs.spec(part.container, step.main().map(|main| &*main.container)).within("container", name)?;
            let stdout = spec.captures_stdout.then(|| pod.scratch.join("stdout"));
            let container = node.runtime.create(spec).await.within("container", name)?;
            step.supervisors.push(Supervisor { run, part, container, reruns, stdout, has_started: OnceLock::new() });
        }
        node.executor.stage_inputs(task, &step).await?;
        Ok(step)
    }

    pub(super) async fn run(&self) -> NodeResult {
        let status = &self.run.status;
        status.set_ended(INIT, &Ending::with_code(0));
        let ran = tokio::select! {
            biased;
            ran = self.run_containers() => ran,
            never = self.report_progress() => match never {},
        };
        if !ran {
            return NodeResult::default();
        }
        let mut result = NodeResult { progress: self.progress(), ..Default::default() };
        let ending = match self.run.stopper.unless(Stop::Kill, self.collect_outputs()).await {
            Some(Ok(Collected { outputs, error })) => {
                result.outputs = Some(Box::new(outputs)).filter(|outputs| **outputs != Default::default());
                error.map_or(Ending::with_code(0), Ending::failure)
            }
            Some(Err(error)) => Ending::failure(error),
            None => Ending::stopped(Some(Stop::Kill)),
        };
        status.set_ended(WAIT, &ending);
        result
    }

    fn with_role(&self, role: Role) -> impl Iterator<Item = &Supervisor<'a>> {
        self.supervisors.iter().filter(move |supervisor| supervisor.part.role == role)
    }

    fn main(&self) -> Option<&Supervisor<'a>> {
        self.with_role(Role::Main).find(|supervisor| supervisor.name() == MAIN)
    }

    /// Returns whether the pod got past its init containers.
    async fn run_containers(&self) -> bool {
        let run = self.run;
        let mut services = FuturesUnordered::new();
        let mut initialized = true;
        for supervisor in &self.supervisors {
            initialized = match supervisor.part.role {
                Role::Init => beside(&mut services, supervisor.supervise()).await,
                Role::Service => {
                    services.push(supervisor.supervise());
                    beside(&mut services, run.status.has_started(supervisor.name())).await
                }
                Role::Main | Role::Sidecar => continue,
            };
            if !initialized {
                break;
            }
        }
        if initialized {
            beside(&mut services, self.run_side_by_side()).await;
        }
        run.end_of_containers.raise(Stop::Terminate);
        services.count().await;
        initialized
    }

    async fn run_side_by_side(&self) {
        let run = self.run;
        run.status.set_running(WAIT);
        run.status.set_started(WAIT, true);
        let mains = async {
            join_all(self.with_role(Role::Main).map(Supervisor::supervise)).await;
            run.end_of_mains.raise(Stop::Terminate);
        };
        // Sidecars are polled first, so that they have a head start on the containers that use them.
        tokio::join!(biased; join_all(self.with_role(Role::Sidecar).map(Supervisor::supervise)), mains);
    }

    fn progress(&self) -> Option<Progress> {
        let reporter = self.main().or_else(|| self.with_role(Role::Main).next())?;
        self.gauge.read(&reporter.container.resolve(Path::new(PROGRESS_FILE)).ok()?)
    }

    async fn report_progress(&self) -> Infallible {
        let mut reported = None;
        loop {
            sleep(PROGRESS_INTERVAL).await;
            let progress = self.progress();
            if progress.is_some() && progress != reported {
                reported = progress;
                self.run.report_result(NodeResult { progress, ..Default::default() }, false).await;
            }
        }
    }

    async fn collect_outputs(&self) -> io::Result<Collected> {
        let declared = &self.task.template.outputs;
        if let Some(main) = self.main().filter(|_| !declared.is_empty()) {
            main.container.fetch_outputs().await?;
        }
        let stdout = self.main().and_then(|main| main.stdout.as_deref()).filter(|file| file.exists());
        Ok(self.run.node.executor.collect_outputs(self.task, self, stdout).await)
    }
}

/// Does `work` while the `background` futures go on.
async fn beside<T>(background: &mut (impl Stream + Unpin), work: impl Future<Output = T>) -> T {
    let drive = async {
        while background.next().await.is_some() {}
        std::future::pending::<Infallible>().await
    };
    tokio::select! {
        biased;
        never = drive => match never {},
        done = work => done,
    }
}

impl StepFiles for Step<'_> {
    /// A containerSet with no `main` has only its volumes, which all of its containers share.
    fn resolve(&self, container_path: &str) -> io::Result<PathBuf> {
        let owner = self.main().or_else(|| self.with_role(Role::Main).next());
        owner.ok_or(io::ErrorKind::NotFound)?.container.resolve(Path::new(container_path))
    }

    fn log(&self, container: &str) -> Option<PathBuf> {
        let path = files::log_path(self.run.node.run_dir.path(), self.run.name, container);
        // A container that printed nothing has an empty log all the same.
        files::create_parent(&path)
            .and_then(|()| std::fs::File::options().create(true).append(true).open(&path))
            .ok()?;
        Some(path)
    }
}
