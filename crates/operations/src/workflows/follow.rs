//! Staying with a workflow that something else runs: `wait` and `watch`.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::StreamExt;
use jiff::Timestamp;
use tiphys_api::workflow::{NodeStatus, ShutdownStrategy, Workflow, WorkflowPhase};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::{Key, Liveness, Record, Workflows};
use crate::{Error, Update, nodes, suspension};

/// A controller takes up a new workflow well within this time.
const UNCLAIMED_AFTER: Duration = Duration::from_secs(15);
const UNCLAIMED: &str = "no controller has taken up the workflow yet: check that one runs (`tiphys install`), \
                         and that it watches this namespace and instance ID";

pub(crate) enum News {
    State(Box<Record>),
    Notice(String),
}

impl Workflows {
    /// The workflow once it has ended. `notice` hears why that may take longer than it should.
    pub async fn wait(&self, key: &Key, notice: impl Fn(&str)) -> Result<Record, Error> {
        self.follow(key, async |news| {
            if let News::Notice(text) = news {
                notice(text);
            }
        })
        .await
    }

    /// Like [`Workflows::wait`], with the updates that a run on this machine would send.
    pub async fn watch(&self, key: &Key, updates: mpsc::Sender<Vec<Update>>) -> Result<Record, Error> {
        let mut shown = Shown::default();
        // A display that has gone does not change how the workflow ends.
        updates.send(vec![Update::Joined { name: key.name.clone() }]).await.ok();
        self.follow(key, async |news| {
            let batch = match news {
                News::State(record) => {
                    let mut batch = shown.catch_up(&record.workflow, Timestamp::now());
                    if std::mem::replace(&mut shown.fault, record.fault.clone()) != record.fault {
                        batch.extend(record.fault.iter().map(|why| Update::Notice(format!("shown in part: {why}"))));
                    }
                    batch
                }
                News::Notice(text) => vec![Update::Notice(text.clone())],
            };
            updates.send(batch).await.ok();
        })
        .await
    }

    async fn follow(&self, key: &Key, mut hear: impl AsyncFnMut(&News)) -> Result<Record, Error> {
        let mut stream = self.backend.news(key);
        let mut patience = Duration::MAX;
        loop {
            let news = match timeout(patience, stream.next()).await {
                Ok(news) => news.ok_or_else(|| Error::Deleted(key.name.clone()))??,
                Err(_) => News::Notice(UNCLAIMED.to_owned()),
            };
            hear(&news).await;
            patience = match news {
                News::State(record) if record.liveness != Liveness::Running => return Ok(*record),
                News::State(record) if record.workflow.status.phase == WorkflowPhase::Unknown => UNCLAIMED_AFTER,
                News::State(_) | News::Notice(_) => Duration::MAX,
            };
        }
    }
}

/// What a display has been told.
#[derive(Default)]
struct Shown {
    nodes: HashMap<String, NodeStatus>,
    fault: Option<String>,
    is_suspended: bool,
    shutdown: Option<ShutdownStrategy>,
}

impl Shown {
    fn catch_up(&mut self, workflow: &Workflow, at: Timestamp) -> Vec<Update> {
        let mut updates = Vec::new();
        let is_live = !workflow.status.phase.is_completed();
        if std::mem::replace(&mut self.shutdown, workflow.spec.shutdown) != workflow.spec.shutdown && is_live {
            updates.extend(self.shutdown.map(|strategy| {
                Update::Notice(match strategy {
                    ShutdownStrategy::Stop => "it is being stopped: exit handlers still run".to_owned(),
                    ShutdownStrategy::Terminate => "it is being terminated".to_owned(),
                })
            }));
        }
        for node in nodes::in_order(workflow) {
            let brief = nodes::brief(node);
            let before = self.nodes.insert(node.id.clone(), brief.clone());
            if before.as_ref() != Some(&brief) {
                updates.push(Update::Node { node: Box::new(brief), at });
            }
            if before.is_none_or(|before| before.phase != node.phase) && suspension::awaits_person(workflow, node) {
                let questions = suspension::questions(node);
                updates.push(Update::Waiting { node_id: Some(node.id.clone()), questions });
            }
        }
        let is_suspended = is_live && workflow.spec.suspend == Some(true);
        match (std::mem::replace(&mut self.is_suspended, is_suspended), is_suspended) {
            (false, true) => updates.push(Update::Waiting { node_id: None, questions: Vec::new() }),
            (true, false) => updates.push(Update::WorkflowResumed),
            _ => {}
        }
        updates
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tiphys_api::json::Json;

    use super::*;

    #[test]
    fn only_what_changed_is_told_and_a_timed_pause_asks_for_nobody() {
        let state = |phase: &str| {
            let node = |id: &str, phase: &str| json!({"id": id, "type": "Suspend", "templateName": id, "phase": phase});
            let templates = json!([{"name": "ask", "suspend": {}}, {"name": "nap", "suspend": {"duration": "5s"}}]);
            let nodes = json!({"ask": node("ask", "Running"), "nap": node("nap", phase)});
            Workflow::from_json(json!({"spec": {"templates": templates}, "status": {"nodes": nodes}})).unwrap()
        };
        let mut shown = Shown::default();
        let mut told = |phase| shown.catch_up(&state(phase), Timestamp::UNIX_EPOCH);
        assert!(matches!(told("Running")[..], [Update::Node { .. }, Update::Waiting { .. }, Update::Node { .. }]));
        assert!(told("Running").is_empty());
        assert!(matches!(&told("Succeeded")[..], [Update::Node { node, .. }] if node.id == "nap"));
    }
}
