//! The pod of artifact GC. The artifacts to delete are the outputs of its template.

use futures_util::{StreamExt, stream};
use tiphys_api::workflow::Artifact;

use super::neighbours::unless_terminated;
use super::{PodError, environment};
use crate::Executor;
use crate::store::{Address, StoreError};

const DELETIONS_AT_ONCE: usize = 8;

/// One that cannot be deleted does not keep it from the rest.
pub(super) async fn run(executor: &Executor) -> Result<(), PodError> {
    let artifacts = environment::task(&environment::template_text()?)?.template.outputs.artifacts;
    let failures = stream::iter(&artifacts).map(|artifact| async move {
        let outcome = delete(executor, artifact).await;
        let failure = outcome.err().map(|error| format!("artifact {}: {error}", artifact.name));
        println!(
            "{}",
            failure.clone().unwrap_or_else(|| format!("deleted {}", artifact.location.key().unwrap_or_default()))
        );
        failure
    });
    let failures = failures.buffered(DELETIONS_AT_ONCE).filter_map(std::future::ready).collect::<Vec<_>>();
    let failures = unless_terminated(async { Ok(failures.await) }).await?;
    match failures.first() {
        Some(first) => Err(PodError::NotDeleted { count: failures.len(), of: artifacts.len(), first: first.clone() }),
        None => Ok(()),
    }
}

async fn delete(executor: &Executor, artifact: &Artifact) -> Result<(), StoreError> {
    let may_be_folder = artifact.archive.as_ref().is_some_and(|archive| archive.none.is_some());
    executor.delete(&Address::of(&artifact.location, None)?, may_be_folder).await
}
