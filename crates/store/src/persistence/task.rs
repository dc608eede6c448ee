//! What a controller asks of its database, as data. Each task is safe to repeat.

use jiff::Timestamp;
use serde_json::Value;

use super::{Layer, Offloaded, Persistence, Query, Run};
use crate::DatabaseError as Error;

#[derive(Clone, Debug)]
pub enum Task {
    /// A finished Workflow as the cluster holds it.
    Archive(Value),
    /// Reads the first archived workflow that a query lists.
    Find(Query),
    /// Removes some of the archived workflows that finished before this time.
    Expire {
        namespace: Option<String>,
        before: Timestamp,
    },
    ReadNodes {
        uid: String,
        version: String,
    },
    WriteNodes(Layer),
    /// Lists some of the runs that have layers from before this time, from the one after the uid `after`.
    ListOffloaded {
        namespace: Option<String>,
        before: Timestamp,
        after: String,
    },
    /// Removes the layers that no version has needed since this time. `current` is empty if the run has none.
    Prune {
        uid: String,
        current: String,
        before: Timestamp,
    },
}

#[derive(Clone, Debug)]
pub enum Outcome {
    Done,
    Found(Option<Value>),
    /// So many were removed. There may be more, unless it is none.
    Expired(usize),
    Read(Offloaded),
    /// False if the layer's parent is not there.
    Written(bool),
    Listed(Vec<Run>),
}

impl Persistence {
    pub async fn perform(&self, task: Task) -> Result<Outcome, Error> {
        match task {
            Task::Archive(workflow) => self.archive(workflow).await.map(|()| Outcome::Done),
            Task::Find(query) => {
                let Some(first) = self.list(&Query { limit: Some(1), ..query }).await?.pop() else {
                    return Ok(Outcome::Found(None));
                };
                self.get(None, first["metadata"]["uid"].as_str().unwrap_or_default()).await.map(Outcome::Found)
            }
            Task::Expire { namespace, before } => self.expire(namespace.as_deref(), before).await.map(Outcome::Expired),
            Task::ReadNodes { uid, version } => self.read_nodes(&uid, &version).await.map(Outcome::Read),
            Task::WriteNodes(layer) => self.write_nodes(layer).await.map(Outcome::Written),
            Task::ListOffloaded { namespace, before, after } => {
                self.offloaded_runs(namespace.as_deref(), before, &after).await.map(Outcome::Listed)
            }
            Task::Prune { uid, current, before } => self.prune(&uid, &current, before).await.map(|()| Outcome::Done),
        }
    }
}
