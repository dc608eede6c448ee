//! Reading a workflow's offloaded nodes, before a run is built from them.

use jiff::Timestamp;
use tiphys_store::DatabaseError;
use tiphys_store::persistence::{Outcome, Task};

use super::admission::Admission;
use super::context::{Context, Errand};
use super::facts::Facts;
use super::tracked::{Next, Stage};
use crate::seam::{Backoff, Object};

pub(super) struct Fetching {
    workflow: Object,
    version: String,
    /// `None` while the database is being asked.
    ask_at: Option<Timestamp>,
    backoff: Backoff,
}

impl Fetching {
    pub(super) fn begin(workflow: &Object, version: String, now: Timestamp) -> Stage {
        let (workflow, backoff) = (workflow.clone(), Backoff::default());
        Stage::Fetching(Box::new(Self { workflow, version, ask_at: Some(now), backoff }))
    }

    pub(super) fn advance(&mut self, cx: &mut Context<'_>) -> Next {
        if self.ask_at.take_if(|time| *time <= cx.now).is_none() {
            return Next::Stay(self.ask_at);
        }
        let task = Task::ReadNodes { uid: cx.key.uid.to_string(), version: self.version.clone() };
        if cx.consult(Errand::Load, task, cx.now) {
            return Next::Stay(None);
        }
        let why = "its nodes are offloaded, and the controller's config names no database under `persistence`";
        Next::Become(Admission::with_nodes(&self.workflow, Some(Err(why.to_owned())), cx.now))
    }

    /// A database that is down is waited for, however long that takes.
    pub(super) fn reported(
        &mut self,
        cx: &mut Context<'_>,
        facts: &mut Facts,
        outcome: Result<Outcome, DatabaseError>,
    ) -> Next {
        let nodes = match outcome {
            Ok(Outcome::Read(nodes)) => Ok(nodes),
            Err(DatabaseError::Damaged(why)) => Err(why),
            other => {
                let cause = other.err().map(|error| error.to_string()).unwrap_or_default();
                facts.warn_once(cx, format!("waiting to read the offloaded nodes: {cause}"));
                self.ask_at = Some(cx.now + self.backoff.next_pause());
                return Next::Stay(None);
            }
        };
        Next::Become(Admission::with_nodes(&self.workflow, Some(nodes), cx.now))
    }
}
