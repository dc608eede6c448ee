//! Interprets a Pod, playing the kubelet and Argo's own containers.
//!
//! No `init` or `wait` container is started. Their work is done in this process, and shows in the pod's status under
//! their names, so that a pod's end is judged here by the same code as on a cluster.

mod action;
mod downward;
mod env;
mod error;
mod expand;
pub(crate) mod fuzz;
mod logs;
mod plan;
mod probe;
mod projection;
mod settings;
mod specs;
mod status;
mod step;
mod stop;
mod supervisor;
mod volumes;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tiphys_api::k8s::{self, ObjectMeta, Pod, PodStatus, Time};
use tiphys_api::names::container::{INIT, MAIN, WAIT};
use tiphys_api::names::{annotation, label};
use tiphys_api::workflow::{NodeResult, WorkflowTaskResult};
use tiphys_executor::{Executor, Task};

use self::error::SetupError;
use self::status::{Ending, Status};
use self::step::Step;
pub(crate) use self::stop::{Stop, Stopper};
use crate::SharedPath;
use crate::config::Config;
use crate::files::{self, RunDir};
use crate::report::{Report, Reporter};
use crate::runtime::{PodSpec, Runtime};

const DEFAULT_GRACE_SECONDS: i64 = 30;

/// What all the pods of a run have in common.
pub(crate) struct Node {
    pub(crate) runtime: Box<dyn Runtime>,
    pub(crate) executor: Arc<Executor>,
    pub(crate) reporter: Reporter,
    pub(crate) run_dir: RunDir,
    pub(crate) config: Arc<Config>,
    /// Parents first.
    pub(crate) shared_paths: Vec<SharedPath>,
    pub(crate) shared_env: BTreeMap<String, String>,
    pub(crate) kube_context: Option<String>,
}

impl Node {
    /// Removes a folder that containers have written to, or says that it could not.
    pub(crate) async fn remove_folder(&self, folder: PathBuf) {
        let remove = || {
            let folder = folder.clone();
            files::off_thread(move || files::remove_tree(&folder))
        };
        if !files::is_present(&folder) || remove().await.is_ok() {
            return;
        }
        let reclaimed = self.runtime.reclaim(&folder).await;
        if let Err(error) = remove().await.or_else(|error| reclaimed.and(Err(error))) {
            self.reporter.notice(error.to_string());
        }
    }
}

/// Runs a pod to its end, reports that end, and then cleans up after it.
pub(crate) async fn run(node: &Node, mut pod: Pod, stopper: Stopper) {
    let task = Task::from_pod(&pod);
    pod.metadata.uid.get_or_insert_with(random_uid);
    pod.metadata.creation_timestamp.get_or_insert_with(|| Time(jiff::Timestamp::now()));
    let spec = pod.spec.unwrap_or_default();
    let run = PodRun {
        node,
        name: pod.metadata.name.as_deref().unwrap_or_default(),
        metadata: &pod.metadata,
        spec: &spec,
        status: Status::new(&spec),
        grace_period: seconds(spec.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS)),
        stopper,
        end_of_mains: Stopper::default(),
        end_of_containers: Stopper::default(),
        opened: OnceLock::new(),
    };

    let reporting =
        async { tokio::join!(run.status.follow(|status| run.report_status(status)), run.enforce_deadline()) };
    let result = tokio::select! {
        biased;
        result = run.execute(task) => result,
        _ = reporting => unreachable!("a status can be followed for as long as it exists"),
    };
    run.report_result(result, true).await;
    run.report_status(run.status.last()).await;
    run.clean_up().await;
}

/// One pod, while it runs.
struct PodRun<'a> {
    node: &'a Node,
    name: &'a str,
    metadata: &'a ObjectMeta,
    spec: &'a k8s::PodSpec,
    status: Status,
    grace_period: Duration,
    /// Ends the init and main containers, which ends the others in turn through the next two.
    stopper: Stopper,
    end_of_mains: Stopper,
    end_of_containers: Stopper,
    /// Set once the runtime may have made something for the pod.
    opened: OnceLock<Arc<PodSpec>>,
}

impl PodRun<'_> {
    async fn execute(&self, task: Result<Task, tiphys_executor::Error>) -> NodeResult {
        self.status.set_running(INIT);
        let outcome = match task {
            Ok(task) if task.template.resource.is_some() || task.template.data.is_some() => Ok(self.act(&task).await),
            Ok(task) => self.run_step(&task).await,
            Err(error) => Err(error.into()),
        };
        let result = outcome.unwrap_or_else(|error| {
            self.status.set_ended(INIT, &Ending::failure(error));
            NodeResult::default()
        });
        if let stop @ Some(_) = self.stopper.current() {
            self.status.end_remaining(&Ending::stopped(stop));
        }
        result
    }

    async fn run_step(&self, task: &Task) -> Result<NodeResult, SetupError> {
        let scratch = self.node.run_dir.pods().join(files::plain_name(self.name)?);
        let parts = plan::parts(self.spec, &task.template)?;
        self.remove_earlier_logs()?;
        let pod = self.opened.get_or_init(|| Arc::new(specs::pod(self.name, self.spec, &parts, scratch)));
        match self.stopper.unless(Stop::Terminate, Step::prepare(self, task, &parts, pod)).await {
            Some(step) => Ok(step?.run().await),
            None => {
                // A step that is stopped has failed. A code from `init` would make that an error of ours.
                self.status.set_ended(INIT, &Ending::with_code(0));
                Ok(NodeResult::default())
            }
        }
    }

    /// A run that is retried has pods of the same names.
    fn remove_earlier_logs(&self) -> io::Result<()> {
        files::log_path(self.node.run_dir.path(), self.name, MAIN).parent().map_or(Ok(()), files::remove_tree)
    }

    /// Carries out a resource or data template, whose `main` container is Argo's executor too.
    async fn act(&self, task: &Task) -> NodeResult {
        let Node { executor, kube_context, .. } = self.node;
        self.status.set_ended(INIT, &Ending::with_code(0));
        self.status.set_running(MAIN);
        let acting = async {
            match task.template.resource {
                Some(_) => executor.run_resource(task, kube_context.as_deref()).await,
                None => executor.evaluate_data(task).await,
            }
        };
        let (ending, outputs) = match self.stopper.unless(Stop::Terminate, Box::pin(acting)).await {
            Some(Ok(outputs)) => (Ending::with_code(0), Some(Box::new(outputs))),
            Some(Err(error)) => (Ending::failure(error), None),
            None => (Ending::stopped(self.stopper.current()), None),
        };
        self.status.set_ended(MAIN, &ending);
        let mut containers = self.spec.containers.iter().chain(self.spec.init_containers.iter().flatten());
        if containers.any(|container| ![INIT, WAIT, MAIN].contains(&container.name.as_str())) {
            self.node.reporter.notice("a local run starts no sidecar or init container of a resource or data template");
        }
        self.status.end_remaining(&Ending::with_code(0));
        NodeResult { outputs, ..Default::default() }
    }

    async fn enforce_deadline(&self) {
        if let Some(allowed) = self.spec.active_deadline_seconds {
            tokio::time::sleep(seconds(allowed)).await;
            self.status.set_deadline_exceeded();
            self.stopper.raise(Stop::Terminate);
        }
    }

    async fn report_status(&self, status: PodStatus) {
        let pod = Pod { metadata: self.metadata.clone(), spec: None, status: Some(status) };
        self.node.reporter.send(Report::Pod(Box::new(pod))).await;
    }

    async fn report_result(&self, result: NodeResult, is_last: bool) {
        let node_id = self.metadata.annotations.as_ref().and_then(|all| all.get(annotation::NODE_ID));
        let workflow = self.metadata.labels.as_ref().and_then(|all| all.get_key_value(label::WORKFLOW));
        let mut labels = BTreeMap::from([(label::REPORT_OUTPUTS_COMPLETED.to_owned(), is_last.to_string())]);
        labels.extend(workflow.map(|(key, name)| (key.clone(), name.clone())));
        let metadata = ObjectMeta {
            name: Some(node_id.map_or(self.name, String::as_str).to_owned()),
            namespace: self.metadata.namespace.clone(),
            labels: Some(labels),
            ..Default::default()
        };
        self.node.reporter.send(Report::Result(Box::new(WorkflowTaskResult { metadata, result }))).await;
    }

    async fn clean_up(&self) {
        let Some(pod) = self.opened.get() else { return };
        if let Err(error) = self.node.runtime.close_pod(pod).await {
            self.node.reporter.notice(format!("cannot clean up after pod {}: {error}", self.name));
        }
        self.node.remove_folder(pod.scratch.clone()).await;
    }
}

fn seconds(count: i64) -> Duration {
    Duration::from_secs(count.max(0).unsigned_abs())
}

/// In the form of a version 4 UUID, as the API server gives.
fn random_uid() -> String {
    let [high, low] = [0, 1].map(|half| RandomState::new().hash_one(half));
    let (time, middle, version) = (high >> 32, (high >> 16) & 0xffff, high & 0xfff);
    format!("{time:08x}-{middle:04x}-4{version:03x}-8{:03x}-{:012x}", low >> 52, low & 0xffff_ffff_ffff)
}
