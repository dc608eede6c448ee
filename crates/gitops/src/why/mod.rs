//! What keeps an app from being Synced and Healthy, as typed reasons that each have a next move.

mod advice;
mod below;
mod fields;
mod reason;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_api::cd::names::{annotation, condition};
use tiphys_api::cd::{
    AppProject, Application, ApplicationCondition, ApplicationSource, ApplicationStatus, HealthStatusCode,
    OperationPhase, OperationState, ResourceResult, ResourceStatus, ResultCode, SyncStatusCode,
};

pub use self::advice::{Command, Move};
pub use self::below::Trouble;
pub use self::fields::FieldChange;
pub use self::reason::Reason;
use crate::automation::{self, Apps, Hold, Verdict};
use crate::diff::Diff;
use crate::project::{Trigger, Windows};
use crate::resource::{Resource, ResourceKey};
use crate::sync::Wait;
use crate::tree::Node;

#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub app: &'a Application,
    /// An app that is only in a file has no controller.
    pub is_stored: bool,
    /// `None` if it is not known.
    pub project: Option<&'a AppProject>,
    pub apps: &'a dyn Apps,
    /// Without it, the reasons are as good as the stored status.
    pub fresh: Option<Fresh<'a>>,
}

/// A comparison that was made just now.
#[derive(Clone, Copy)]
pub struct Fresh<'a> {
    /// The app's status, as this comparison would leave it.
    pub status: &'a ApplicationStatus,
    pub differences: &'a BTreeMap<ResourceKey, Diff>,
    /// Depth first.
    pub tree: &'a [Node],
    pub pods: &'a [Resource],
}

#[derive(Clone, Debug, PartialEq)]
pub struct Explanation {
    /// The app's, with its namespace.
    pub name: String,
    pub sync: SyncStatusCode,
    pub health: HealthStatusCode,
    /// What has to be put right first comes first. There are none if the app is Synced, Healthy and at rest.
    pub reasons: Vec<Reason>,
}

impl Explanation {
    /// What the last sync failed on, if it did.
    pub fn into_failure(self) -> Option<Reason> {
        self.reasons.into_iter().find(|reason| matches!(reason, Reason::OperationFailed { .. }))
    }

    pub fn to_json(&self) -> Value {
        let reasons: Vec<_> = self.reasons.iter().map(Reason::to_json).collect();
        json!({"name": self.name, "sync": self.sync.as_str(), "health": self.health.as_str(), "reasons": reasons})
    }
}

pub fn explain(facts: &Facts<'_>, now: Timestamp) -> Explanation {
    let app = &current(facts);
    let (sync, health) = (app.status.sync.status.unwrap_or_default(), app.status.health.status.unwrap_or_default());
    let is_well = (sync, health) == (SyncStatusCode::Synced, HealthStatusCode::Healthy);
    // What keeps an app from being compared has failed its last sync too, and would fail the next.
    let is_blocked = app
        .status
        .conditions
        .iter()
        .any(|it| matches!(&*it.type_, condition::COMPARISON_ERROR | condition::INVALID_SPEC_ERROR));
    let next_sync = next_sync(facts, app, now).filter(|_| !is_blocked);

    let mut reasons = Vec::from_iter(unattended(facts, is_well));
    if app.is_being_deleted() {
        let unconfirmed = app.status.resources.iter().filter(|object| object.requires_deletion_confirmation);
        let finalizers = app.metadata.finalizers.clone().unwrap_or_default();
        reasons.push(Reason::Deleting { finalizers, unconfirmed: unconfirmed.map(key_of).collect() });
    }
    let is_relevant = |it: &&ApplicationCondition| match it.type_.as_str() {
        // The same, with a better next move, comes from the hold.
        condition::SYNC_ERROR => !matches!(next_sync, Some(Reason::Held { .. })),
        _ => it.is_error() || (it.type_ == condition::SHARED_RESOURCE_WARNING && !is_well),
    };
    let conditions = app.status.conditions.iter().filter(is_relevant);
    reasons.extend(conditions.map(|it| Reason::Condition { kind: it.type_.clone(), message: it.message.clone() }));
    reasons.extend(operation(facts, app, is_well || is_blocked));
    if sync == SyncStatusCode::OutOfSync && !app.is_being_deleted() && !is_blocked {
        reasons.extend(app.status.resources.iter().filter_map(|object| drift(facts, object)));
    }
    reasons.extend(next_sync);
    reasons.extend(app.status.resources.iter().filter_map(|object| illness(facts, object)));
    if reasons.is_empty() && !is_well {
        reasons.push(Reason::Unexplained);
    }
    Explanation { name: app.qualified_name(), sync, health, reasons }
}

/// Whether the status is of a comparison with the spec as it is now.
pub fn is_status_current(app: &Application) -> bool {
    let compared = &app.status.sync.compared_to;
    let sources =
        if app.spec.has_multiple_sources() { &compared.sources } else { std::slice::from_ref(&compared.source) };
    let normalized =
        |sources: &[ApplicationSource]| Vec::from_iter(sources.iter().cloned().map(ApplicationSource::normalized));
    app.status.sync.status.is_some()
        && compared.destination.namespace == app.spec.destination.namespace
        && (app.spec.source_hydrator.is_some() || normalized(sources) == normalized(app.spec.all_sources()))
}

/// The app with the freshest status. What stops the controller counts even if it does not stop the caller.
fn current(facts: &Facts<'_>) -> Application {
    let Some(fresh) = facts.fresh else { return facts.app.clone() };
    let mut status = fresh.status.clone();
    let errors = facts.app.status.conditions.iter().filter(|condition| condition.is_error());
    status
        .conditions
        .extend(errors.filter(|stored| fresh.status.conditions.iter().all(|it| it.type_ != stored.type_)).cloned());
    if facts.app.status.sync.status == Some(SyncStatusCode::Unknown)
        && status.conditions.iter().any(ApplicationCondition::is_error)
    {
        status.sync.status = Some(SyncStatusCode::Unknown);
    }
    Application { status, ..facts.app.clone() }
}

/// The signs that no controller keeps the app's status.
fn unattended(facts: &Facts<'_>, is_well: bool) -> Option<Reason> {
    let app = Some(facts.app).filter(|_| facts.is_stored)?;
    if app.annotation(annotation::SKIP_RECONCILE) == Some("true") {
        return Some(Reason::Paused);
    }
    let Some(sync) = app.status.sync.status else { return Some(Reason::NeverCompared) };
    let health = app.status.health.status.unwrap_or_default();
    let is_told = (sync, health) == (SyncStatusCode::Synced, HealthStatusCode::Healthy);
    (is_well && !is_told).then_some(Reason::StatusLags { sync, health })
}

fn operation(facts: &Facts<'_>, app: &Application, is_past_moot: bool) -> Option<Reason> {
    let state = app.status.operation_state.as_ref();
    if let Some((state, wait)) = state.zip(Wait::of_stored(app)) {
        let awaited = match &wait {
            Wait::Health(keys) | Wait::Hooks(keys) | Wait::Deletion(keys) | Wait::HookDeletion(keys) => keys.as_slice(),
            _ => &[],
        };
        let troubles = awaited.iter().filter_map(|key| below::trouble(facts.fresh?, key)).collect();
        return Some(Reason::OperationWaits { message: state.message.clone(), wait, troubles });
    }
    if app.operation.is_some() {
        return Some(Reason::OperationNotStarted);
    }
    let is_dry_run = |state: &OperationState| state.operation.sync.as_ref().is_some_and(|sync| sync.dry_run);
    let failed =
        state.filter(|state| state.phase != OperationPhase::Succeeded && !is_dry_run(state) && !is_past_moot)?;
    let results = failed.sync_result.iter().flat_map(|result| &result.resources);
    let troubles = results.filter(|result| has_failed(result)).flat_map(|result| {
        let key = ResourceKey::new(&result.group, &result.kind, &result.namespace, &result.name);
        let below = facts.fresh.and_then(|fresh| below::trouble(fresh, &key)).filter(|trouble| trouble.key != key);
        [Trouble { key, message: result.message.clone(), crashed: None }].into_iter().chain(below)
    });
    Some(Reason::OperationFailed { message: failed.message.clone(), troubles: troubles.collect() })
}

fn has_failed(result: &ResourceResult) -> bool {
    result.status == Some(ResultCode::SyncFailed)
        || matches!(result.hook_phase, Some(OperationPhase::Failed | OperationPhase::Error))
}

fn drift(facts: &Facts<'_>, object: &ResourceStatus) -> Option<Reason> {
    let key = key_of(object);
    match object.status? {
        SyncStatusCode::Synced => return None,
        // Any other cause would have left the whole app Unknown.
        SyncStatusCode::Unknown => return Some(Reason::NotPermitted { key }),
        SyncStatusCode::OutOfSync => {}
    }
    Some(match facts.fresh.and_then(|fresh| fresh.differences.get(&key)) {
        _ if object.requires_pruning => Reason::Extraneous { key },
        Some(diff) if diff.live.is_null() => Reason::Missing { key },
        None if object.health.as_ref().is_some_and(|it| it.status == HealthStatusCode::Missing) => {
            Reason::Missing { key }
        }
        diff => Reason::Modified { fields: diff.map(fields::changes).unwrap_or_default(), key },
    })
}

/// Why the drift is not being synced away.
fn next_sync(facts: &Facts<'_>, app: &Application, now: Timestamp) -> Option<Reason> {
    let needs_prune = app
        .status
        .resources
        .iter()
        .any(|object| object.requires_pruning && object.status == Some(SyncStatusCode::OutOfSync));
    let is_drifted = app.status.sync.status == Some(SyncStatusCode::OutOfSync);
    if !facts.is_stored || app.spec.automated().is_none() {
        if !is_drifted || app.operation.is_some() || app.is_being_deleted() {
            return None;
        }
        let windows = facts.project.and_then(|project| Windows::of(project, app).ok());
        let closed = windows.and_then(|windows| {
            let cause = windows.check(Trigger::Manual, None, now).err()?.to_string();
            Some(Hold::Window { cause, until: windows.next_change(Trigger::Manual, now) })
        });
        return Some(Reason::Held { hold: closed.unwrap_or(Hold::NotAutomated), needs_prune });
    }
    match automation::decide(app, facts.project.unwrap_or(&AppProject::default()), facts.apps, now) {
        Verdict::Start(_) => Some(Reason::SyncDue),
        Verdict::Hold(Hold::InProgress | Hold::Deleting | Hold::Synced | Hold::Unknown) => None,
        Verdict::Hold(hold) => Some(Reason::Held { hold, needs_prune }),
    }
}

fn illness(facts: &Facts<'_>, object: &ResourceStatus) -> Option<Reason> {
    let is_ill = |status| !matches!(status, HealthStatusCode::Healthy | HealthStatusCode::Missing);
    let health = object.health.as_ref().filter(|health| is_ill(health.status) && object.status.is_some())?;
    let key = key_of(object);
    let cause = facts.fresh.and_then(|fresh| below::trouble(fresh, &key));
    let cause = cause.filter(|cause| cause.key != key || cause.message != health.message);
    Some(Reason::Unhealthy { key, health: health.status, message: health.message.clone(), cause })
}

fn key_of(object: &ResourceStatus) -> ResourceKey {
    ResourceKey::new(&object.group, &object.kind, &object.namespace, &object.name)
}
