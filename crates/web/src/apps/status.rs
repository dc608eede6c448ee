//! How sync states, health and operations look.

use tiphys_api::cd::{HealthStatusCode, OperationPhase, ResourceResult, ResultCode, SyncStatusCode};

use crate::widgets::{Icon, Status, Tone};

pub(super) fn of_sync(code: SyncStatusCode) -> Status {
    match code {
        SyncStatusCode::Synced => Status::new(Tone::Good, Icon::DONE, "Synced"),
        SyncStatusCode::OutOfSync => Status::new(Tone::Warn, Icon::DIFFERS, "Out of sync"),
        SyncStatusCode::Unknown => Status::new(Tone::Faint, Icon::UNKNOWN, "Not compared"),
    }
}

pub(super) fn of_health(code: HealthStatusCode) -> Status {
    let (tone, icon) = match code {
        HealthStatusCode::Healthy => (Tone::Good, Icon::HEART),
        HealthStatusCode::Progressing => (Tone::Active, Icon::RUNNING),
        HealthStatusCode::Suspended => (Tone::Warn, Icon::PAUSED),
        HealthStatusCode::Missing => (Tone::Warn, Icon::SKIPPED),
        HealthStatusCode::Degraded => (Tone::Bad, Icon::WARNING),
        HealthStatusCode::Unknown => (Tone::Faint, Icon::UNKNOWN),
    };
    Status::new(tone, icon, code.as_str())
}

pub(super) fn of_phase(phase: OperationPhase) -> Status {
    let (tone, icon) = match phase {
        OperationPhase::Running | OperationPhase::Terminating => (Tone::Active, Icon::RUNNING),
        OperationPhase::Succeeded => (Tone::Good, Icon::DONE),
        OperationPhase::Failed | OperationPhase::Error => (Tone::Bad, Icon::FAILED),
    };
    Status::new(tone, icon, phase.as_str())
}

/// The phase of an object that is no hook stays Running after the last wave, so its code says more.
pub(super) fn of_result(result: &ResourceResult) -> Option<Status> {
    let phase = result
        .hook_phase
        .filter(|phase| result.hook_type.is_some() || matches!(phase, OperationPhase::Failed | OperationPhase::Error));
    phase.map(of_phase).or_else(|| {
        Some(match result.status? {
            ResultCode::Synced => Status::new(Tone::Good, Icon::DONE, "Applied"),
            ResultCode::Pruned => Status::new(Tone::Good, Icon::TRASH, "Pruned"),
            ResultCode::PruneSkipped => Status::new(Tone::Warn, Icon::SKIPPED, "Not pruned"),
            ResultCode::SyncFailed => of_phase(OperationPhase::Failed),
        })
    })
}

/// A sync that succeeded needs no mention beside the app's state.
pub(super) fn of_last_sync(phase: Option<OperationPhase>) -> Option<Status> {
    let word = match phase? {
        OperationPhase::Succeeded => return None,
        OperationPhase::Running => "Syncing",
        OperationPhase::Terminating => "Terminating",
        OperationPhase::Failed | OperationPhase::Error => "Sync failed",
    };
    Some(Status { word, ..of_phase(phase?) })
}

/// A commit's hash as people quote it. Any other revision stays whole.
pub(super) fn short(revision: &str) -> &str {
    let is_hash = revision.len() >= 40 && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hash { &revision[..7] } else { revision }
}
