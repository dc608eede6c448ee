//! Which containers of a workflow's pods have started.

use std::collections::HashMap;

use futures_util::stream::BoxStream;
use kube::runtime::watcher;
use serde_json::Value;
use tiphys_api::names::label;

use crate::Selector;
use crate::cluster::objects::{Collection, Part};
use crate::cluster::watch::Seen;
use crate::cluster::{Error, document};
use crate::workflows::Key;
use crate::workflows::logs::Log;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Waiting,
    Running,
    Ended,
}

pub(super) struct Pods {
    workflow: Key,
    labels: Selector,
    /// By pod and container. A pod that `labels` leaves out has no containers here.
    stages: HashMap<String, HashMap<String, Stage>>,
}

impl Pods {
    pub(super) fn new(workflow: &Key, labels: &Selector) -> Self {
        Self { workflow: workflow.clone(), labels: labels.clone(), stages: HashMap::new() }
    }

    pub(super) async fn list(&mut self, pods: &Collection) -> Result<(), Error> {
        self.stages.clear();
        pods.list(&self.selector(), Part::Everything, &mut |pod| self.put(&pod)).await
    }

    pub(super) fn watch(&self, pods: &Collection) -> BoxStream<'static, Result<Seen, Error>> {
        pods.watch(watcher::Config::default().labels(&self.selector()))
    }

    pub(super) fn take_in(&mut self, seen: Seen) {
        match seen {
            Seen::All(pods) => {
                self.stages.clear();
                pods.iter().for_each(|pod| self.put(pod));
            }
            Seen::Changed(pod) => self.put(&pod),
            Seen::Deleted(pod) => drop(self.stages.remove(document::metadata(&pod, "name"))),
            // The watch of the workflow tells the user.
            Seen::Interrupted(_) => {}
        }
    }

    pub(super) fn has(&self, pod: &str) -> bool {
        self.stages.contains_key(pod)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.stages.is_empty()
    }

    pub(super) fn stage(&self, log: &Log) -> Option<Stage> {
        self.stages.get(&log.pod)?.get(&log.container).copied()
    }

    fn selector(&self) -> String {
        format!("{}={}", label::WORKFLOW, self.workflow.name)
    }

    fn put(&mut self, pod: &Value) {
        // The pods of an earlier workflow of the same name may linger.
        if items(&pod["metadata"]["ownerReferences"]).any(|owner| owner["uid"] == *self.workflow.uid) {
            let is_wanted = self.labels.matches(|key| pod["metadata"]["labels"][key].as_str());
            let stages = if is_wanted { stages(pod) } else { HashMap::new() };
            self.stages.insert(document::metadata(pod, "name").to_owned(), stages);
        }
    }
}

pub(super) fn stages(pod: &Value) -> HashMap<String, Stage> {
    let name = |container: &Value| container["name"].as_str().unwrap_or_default().to_owned();
    let stage = |status: &Value| match &status["state"] {
        state if state["running"].is_object() => Stage::Running,
        // A pod that is ended early reports its unstarted containers as terminated too.
        state if state["terminated"]["startedAt"].is_string() => Stage::Ended,
        _ => Stage::Waiting,
    };
    let declared = ["initContainers", "containers"].into_iter().flat_map(|list| items(&pod["spec"][list]));
    let statuses =
        ["initContainerStatuses", "containerStatuses"].into_iter().flat_map(|list| items(&pod["status"][list]));
    let declared = declared.map(|container| (name(container), Stage::Waiting));
    declared.chain(statuses.map(|status| (name(status), stage(status)))).collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
