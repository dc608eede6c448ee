//! A stored run as it is to be shown: one whose process was killed is not still running.

use tiphys_api::k8s::Time;
use tiphys_api::names::label;
use tiphys_api::workflow::{NodePhase, Workflow, WorkflowPhase};
use tiphys_store::{Error, RunKey, Store};

use crate::workflows::{Detail, Liveness, Record};

const KILLED: &str = "the process that ran this workflow was killed, or could not store its end";

pub(super) fn read(store: &Store, key: &RunKey, detail: Detail) -> Result<Record, Error> {
    if detail == Detail::Outline {
        let outline = store.outline(key)?;
        if outline.status.phase.is_completed() {
            return Ok(Record::new(outline, Liveness::Finished));
        }
    }
    // Asked before the read, or a run that finished in between would look killed.
    let is_alive = store.is_alive(key)?;
    let mut workflow = store.workflow(key)?;
    let liveness = if workflow.status.phase.is_completed() {
        Liveness::Finished
    } else if is_alive || store.is_alive(key)? {
        Liveness::Running
    } else {
        show_as_killed(&mut workflow);
        Liveness::Killed
    };
    Ok(Record::new(workflow, liveness))
}

fn show_as_killed(workflow: &mut Workflow) {
    let status = &mut workflow.status;
    let times = status.nodes.values().flat_map(|node| [&node.started_at, &node.finished_at]);
    let last_seen = times.chain([&workflow.metadata.creation_timestamp]).flatten().map(|time| time.0).max().map(Time);
    for node in status.nodes.values_mut().filter(|node| !node.phase.is_fulfilled()) {
        node.phase = NodePhase::Error;
        node.message = "killed".to_owned();
        node.daemoned = None;
        node.finished_at.clone_from(&last_seen);
    }
    status.phase = WorkflowPhase::Error;
    status.message = KILLED.to_owned();
    status.finished_at = last_seen;
    let labels = workflow.metadata.labels.get_or_insert_default();
    labels.insert(label::PHASE.to_owned(), status.phase.to_string());
    labels.insert(label::COMPLETED.to_owned(), true.to_string());
}
