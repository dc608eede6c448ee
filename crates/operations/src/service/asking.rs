//! Changes that a cluster makes at once, and that the process of a local run has to be asked for.

use std::time::Duration;

use tiphys_api::workflow::{ShutdownStrategy, Workflow};
use tokio::time::{Instant, sleep};

use crate::Error;
use crate::workflows::{Edit, Finalizers, Key, Record, Workflows};

const MAX_HEARING: Duration = Duration::from_secs(5);
/// Longer than a step's usual grace period.
const MAX_ENDING: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(50);

/// A local run reads what is asked of it a moment later, and the caller is to see the outcome.
pub(super) async fn edit_and_await(workflows: &Workflows, key: &Key, edit: &Edit) -> Result<Record, Error> {
    let before = workflows.get(key).await?.workflow;
    workflows.edit(key, edit).await?;
    let deadline = Instant::now() + MAX_HEARING;
    loop {
        let record = workflows.get(key).await?;
        let Workflow { spec, status, .. } = &record.workflow;
        let is_done = match edit {
            Edit::Suspend => spec.suspend == Some(true),
            Edit::ShutDown(strategy) => spec.shutdown == Some(*strategy),
            _ => spec.suspend != before.spec.suspend || status.nodes != before.status.nodes,
        };
        if is_done || status.phase.is_completed() || Instant::now() > deadline {
            return Ok(record);
        }
        sleep(POLL).await;
    }
}

/// As in a cluster, a run need not have ended to be deleted.
pub(super) async fn end_and_delete(workflows: &Workflows, key: &Key) -> Result<(), Error> {
    match workflows.edit(key, &Edit::ShutDown(ShutdownStrategy::Terminate)).await {
        Ok(()) | Err(Error::NotAlive(_)) => {}
        Err(error) => return Err(error),
    }
    let deadline = Instant::now() + MAX_ENDING;
    loop {
        match workflows.delete(key, Finalizers::Respect).await {
            Err(Error::Alive(_)) if Instant::now() < deadline => sleep(POLL).await,
            outcome => return outcome,
        }
    }
}
