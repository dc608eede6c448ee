//! The one node of a local run.

use std::collections::hash_map::{Entry, HashMap};
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tiphys_api::k8s::{PersistentVolumeClaim, Pod};
use tiphys_executor::Executor;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::config::Config;
use crate::files::{self, RunDir};
use crate::pod::{self, Node, Stop, Stopper};
use crate::report::Reporter;
use crate::{Error, Options, Report, RuntimeChoice, lock, runtime};

/// Each running step takes a few descriptors, and the usual limit of 1,024 would end a wide fan-out.
const WANTED_OPEN_FILES: u64 = 65_536;

/// Runs pods until it is shut down. No method waits for a pod, and each is safe to repeat.
///
/// Keep receiving its reports: a step whose output is not taken waits, as it would on a full pipe.
pub struct Machine {
    node: Arc<Node>,
    /// Every pod so far, so that none runs twice. One that has ended has no stopper.
    pods: Arc<Mutex<HashMap<String, Option<Stopper>>>>,
    tasks: Mutex<JoinSet<()>>,
    tokio: Handle,
}

impl Machine {
    /// Chooses the runtime, and clears away what an earlier, killed start of the same run has left.
    pub async fn start(mut options: Options) -> Result<(Self, mpsc::Receiver<Report>), Error> {
        for shared in &mut options.shared_paths {
            let absolute = shared.path.metadata().and_then(|_| std::path::absolute(&shared.path));
            let absolute = absolute.map_err(|cause| Error::Share { path: shared.path.clone(), cause })?;
            shared.path = crate::view::absolute(Path::new("/"), &absolute);
        }
        // A path that lies in another is mounted after it, and so has the last word.
        options.shared_paths.sort_by(|a, b| (&a.path, !a.writable).cmp(&(&b.path, !b.writable)));
        options.shared_paths.dedup_by(|later, earlier| later.path == earlier.path);

        let bad_folder = |cause| Error::RunDir { path: options.run_dir.clone(), cause };
        let run_dir = RunDir::create(&options.run_dir).map_err(bad_folder)?;
        run_dir.renew_scratch().map_err(bad_folder)?;
        raise_open_file_limit();

        let (reporter, reports) = Reporter::new();
        let runtime = runtime::choose(&options, &run_dir, &reporter).await?;
        let config = Arc::new(Config::new(options.config_maps, options.secrets));
        let node = Arc::new(Node {
            executor: Arc::new(Executor::new(files::artifact_dir(run_dir.path()), config.clone())),
            runtime,
            reporter,
            run_dir,
            config,
            shared_paths: options.shared_paths,
            shared_env: options.shared_env,
            kube_context: options.kube_context,
        });
        Ok((Self { node, pods: Arc::default(), tasks: Mutex::default(), tokio: Handle::current() }, reports))
    }

    /// The runtime in use, which is never `Auto`.
    pub fn runtime(&self) -> RuntimeChoice {
        self.node.runtime.kind()
    }

    pub fn executor(&self) -> Arc<Executor> {
        Arc::clone(&self.node.executor)
    }

    /// Starts a pod. Whatever goes wrong with it shows in its status.
    pub fn create_pod(&self, pod: Pod) {
        let name = pod.metadata.name.clone().unwrap_or_default();
        let stopper = Stopper::default();
        match lock(&self.pods).entry(name.clone()) {
            Entry::Occupied(_) => return,
            Entry::Vacant(entry) => entry.insert(Some(stopper.clone())),
        };
        let (node, pods) = (Arc::clone(&self.node), Arc::clone(&self.pods));
        self.spawn(async move {
            Box::pin(pod::run(&node, pod, stopper)).await;
            lock(&pods).insert(name, None);
        });
    }

    /// Sends SIGTERM to a pod's containers, and SIGKILL after its grace period. Its outputs are still collected.
    pub fn stop_pod(&self, name: &str) {
        if let Some(Some(stopper)) = lock(&self.pods).get(name) {
            stopper.raise(Stop::Terminate);
        }
    }

    /// Kills every running pod at once. Each still reports its end, without outputs.
    pub fn kill_all(&self) {
        lock(&self.pods).values().flatten().for_each(|stopper| stopper.raise(Stop::Kill));
    }

    /// Makes a claim's folder. One that an earlier start of this run filled is kept.
    pub fn create_claim(&self, claim: &PersistentVolumeClaim) {
        let name = claim.metadata.name.as_deref().unwrap_or_default();
        if let Err(error) = self.node.run_dir.claim(name).and_then(|folder| files::create_open_dir(&folder)) {
            self.node.reporter.notice(format!("claim \"{name}\": {error}"));
        }
    }

    pub fn delete_claim(&self, name: &str) {
        let Ok(folder) = self.node.run_dir.claim(name) else { return };
        // The name is free at once, however long the files take.
        let doomed = self.node.run_dir.pods().join(format!(".claim-{}", jiff::Timestamp::now().as_nanosecond()));
        let doomed = fs::rename(&folder, &doomed).map_or(folder, |()| doomed);
        let node = Arc::clone(&self.node);
        self.spawn(async move { node.remove_folder(doomed).await });
    }

    /// Kills what still runs, and returns when no process, container or scratch folder is left.
    ///
    /// From here on a report that finds the queue full is dropped.
    pub async fn shutdown(&self) {
        self.node.reporter.close();
        self.kill_all();
        let mut tasks = std::mem::take(&mut *lock(&self.tasks));
        while tasks.join_next().await.is_some() {}
        self.node.remove_folder(self.node.run_dir.pods()).await;
        if let Err(error) = self.node.runtime.close().await {
            self.node.reporter.notice(format!("cannot clean up after the run: {error}"));
        }
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let mut tasks = lock(&self.tasks);
        while tasks.try_join_next().is_some() {}
        tasks.spawn_on(task, &self.tokio);
    }
}

fn raise_open_file_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(WANTED_OPEN_FILES, |maximum| maximum.min(WANTED_OPEN_FILES));
    if current.is_some_and(|current| current < wanted) {
        // Where this is refused, a step that runs out of descriptors says so.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}
