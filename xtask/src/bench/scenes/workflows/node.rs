//! A simulated node. For each pod it makes the writes of Argo's executor and the kubelet's last, whoever made the pod.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use jiff::Timestamp;
use serde_json::json;
use tiphys_api::names::{annotation, label};
use tiphys_cluster::seam::Kind;

use super::shape::OUTPUT;
use crate::Result;
use crate::bench::rig::api::Api;
use crate::bench::rig::products::WORK;
use crate::bench::rig::watch::Event;
use crate::bench::stage::Stage;

pub(super) struct Node {
    api: Arc<Api>,
    visits: Mutex<BTreeMap<String, Visit>>,
}

#[derive(Clone, Copy)]
pub(super) struct Visit {
    pub(super) started: Instant,
    /// Just before anyone could know that the step is over.
    pub(super) ended: Instant,
}

impl Node {
    pub(super) fn start(stage: &Stage<'_>) -> Result<Arc<Self>> {
        let node = Arc::new(Self { api: stage.api.clone(), visits: Mutex::default() });
        let serving = node.clone();
        stage
            .watch(Kind::POD, WORK, "fieldSelector=status.phase%3DPending")?
            .serve(&stage.alarm, move |pod| serving.run(pod));
        Ok(node)
    }

    /// By the name of the workflow's node.
    pub(super) fn visits(&self) -> MutexGuard<'_, BTreeMap<String, Visit>> {
        self.visits.lock().expect("no holder panics")
    }

    fn run(&self, pod: &Event) -> Result<()> {
        let (started, result) = (Instant::now(), Kind::RESULT.at(WORK, pod.annotation(annotation::NODE_ID)));
        let labels = json!({label::WORKFLOW: pod.label(label::WORKFLOW), label::REPORT_OUTPUTS_COMPLETED: "false"});
        let metadata = json!({"labels": labels, "ownerReferences": pod.metadata.owner_references});
        self.api.create(&result, json!({"metadata": metadata}))?;

        let name = pod.annotation(annotation::NODE_NAME);
        if self.visits().insert(name.to_owned(), Visit { started, ended: Instant::now() }).is_some() {
            return Err(format!("wrong outcome: {name} has run twice").into());
        }
        let report = json!({
            "metadata": {"labels": {label::REPORT_OUTPUTS_COMPLETED: "true"}},
            "outputs": {"parameters": [{"name": OUTPUT, "value": "done", "valueFrom": {"path": "/tmp/out"}}]},
        });
        self.api.patch(&result, "", &report)?;

        let now = format!("{:.0}", Timestamp::now());
        let state = json!({"terminated": {"exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now}});
        let ended = |name| json!({"name": name, "state": state});
        let status = json!({
            "phase": "Succeeded", "startTime": now,
            "initContainerStatuses": [ended("init")], "containerStatuses": [ended("wait"), ended("main")],
        });
        self.api.patch(&Kind::POD.at(WORK, &pod.metadata.name), "/status", &json!({"status": status}))
    }
}
