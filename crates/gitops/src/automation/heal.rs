//! Syncing again what has been synced: self-heal, and how it backs off.

use jiff::{SignedDuration, Timestamp};
use tiphys_api::cd::names::condition::COMPARISON_ERROR;
use tiphys_api::cd::{
    Application, OperationPhase, OperationState, ResourceStatus, ResultCode, SyncOperation, SyncOperationResource,
    SyncPolicyAutomated,
};

use super::{Hold, drifted};
use crate::effect::{after, doubled};
use crate::sync::{TERMINATED, revisions_of};

/// This many heals follow each other at once. More look like a fight with another controller.
const PROMPT_HEALS: i64 = 3;
const FIRST_PAUSE: SignedDuration = SignedDuration::from_secs(1);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(2);
/// A fight is over if an object has stayed as it should be for this long beyond the pause.
const TRUCE: SignedDuration = SignedDuration::from_secs(30);

/// `last` was for the same revisions. Makes `sync` the one that is due all the same, if there is one.
pub(super) fn narrow(
    sync: &mut SyncOperation,
    app: &Application,
    policy: &SyncPolicyAutomated,
    last: &OperationState,
    now: Timestamp,
) -> Result<(), Hold> {
    let ended_at = last.finished_at.as_ref().map_or(Timestamp::MIN, |time| time.0);
    let earlier = last.operation.sync.clone().unwrap_or_default();
    let heals = earlier.self_heal_attempts_count.max(0);
    if last.phase != OperationPhase::Succeeded {
        // The manifests can be rendered again, or the app would not be OutOfSync.
        let was_unrendered = last.message.starts_with(COMPARISON_ERROR);
        let was_heal = heals > 0 && policy.self_heals() && !last.message.starts_with(TERMINATED);
        let again_at =
            (was_unrendered || was_heal).then(|| after(ended_at, if was_heal { LONGEST_PAUSE } else { TRUCE }));
        if again_at.is_none_or(|time| time > now) {
            let revisions = last.sync_result.as_ref().map(|result| revisions_of(result).to_vec()).unwrap_or_default();
            return Err(Hold::Failed { revisions, message: last.message.clone(), again_at });
        }
        if heals == 0 {
            return Ok(());
        }
    }
    if !policy.self_heals() {
        return Err(Hold::NoSelfHeal);
    }

    let is_healable =
        |resource: &&ResourceStatus| !resource.requires_pruning || (policy.prunes() && !was_pruned(resource, last));
    let fresh = Vec::from_iter(drifted(app).filter(is_healable).map(selector));
    let is_new_drift = fresh.iter().all(|resource| !earlier.resources.contains(resource));
    let is_unpruned = fresh.is_empty() && drifted(app).next().is_some();
    let pause = match u32::try_from(heals - PROMPT_HEALS) {
        _ if is_unpruned => LONGEST_PAUSE,
        // It still pauses a little, since two objects may take turns.
        Ok(_) if is_new_drift => FIRST_PAUSE,
        Ok(times) => doubled(FIRST_PAUSE, times, LONGEST_PAUSE),
        Err(_) => SignedDuration::ZERO,
    };
    let until = after(ended_at, pause);
    if until > now {
        return Err(if is_unpruned { Hold::Unpruned { until } } else { Hold::SelfHealPause { until } });
    }
    sync.self_heal_attempts_count = if now > after(until, TRUCE) { 1 } else { heals.saturating_add(1) };
    sync.resources = drifted(app).map(selector).collect();
    Ok(())
}

fn selector(resource: &ResourceStatus) -> SyncOperationResource {
    let ResourceStatus { group, kind, namespace, name, .. } = resource.clone();
    SyncOperationResource { group, kind, name, namespace }
}

fn was_pruned(resource: &ResourceStatus, last: &OperationState) -> bool {
    let was_tried = |status| match status {
        Some(ResultCode::Pruned) => true,
        Some(ResultCode::PruneSkipped) => last.operation.sync.as_ref().is_some_and(|sync| sync.prune),
        _ => false,
    };
    last.sync_result.iter().flat_map(|result| &result.resources).any(|result| {
        was_tried(result.status)
            && [&result.name, &result.namespace, &result.kind, &result.group]
                == [&resource.name, &resource.namespace, &resource.kind, &resource.group]
    })
}
