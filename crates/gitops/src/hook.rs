//! What the hooks of a sync and those of a deletion have in common.

use jiff::Timestamp;
use serde_json::Value;
use tiphys_api::cd::names::annotation::{HELM_HOOK_DELETE_POLICY, HOOK_DELETE_POLICY};
use tiphys_api::cd::{HealthStatusCode, HookDeletePolicy, OperationPhase};

use crate::compare::Context;
use crate::health::Checks;
use crate::marks;
use crate::resource::Resource;
use crate::value::items;

/// Keeps a hook until its outcome is stored, so that one which deletes itself is not taken for one that never ran.
pub const FINALIZER: &str = "argocd.argoproj.io/hook-finalizer";

pub(crate) fn has_policy(hook: &Resource, wanted: HookDeletePolicy) -> bool {
    let helms = marks::listed(hook, HELM_HOOK_DELETE_POLICY).filter_map(|word| match word {
        "before-hook-creation" => Some(HookDeletePolicy::BeforeHookCreation),
        "hook-succeeded" => Some(HookDeletePolicy::HookSucceeded),
        "hook-failed" => Some(HookDeletePolicy::HookFailed),
        _ => None,
    });
    let policies =
        Vec::from_iter(marks::listed(hook, HOOK_DELETE_POLICY).filter_map(HookDeletePolicy::parse).chain(helms));
    policies.contains(&wanted) || (policies.is_empty() && wanted == HookDeletePolicy::BeforeHookCreation)
}

/// Whether an object of the same name must go before the hook is created. A generated name is meant to be a new one,
/// but it repeats in a retry, and within a second. A CRD or a Namespace stays, since it would take all that is in it.
pub(crate) fn starts_afresh(hook: &Resource) -> bool {
    let holds_others = hook.key().is_definition() || hook.key().is("", "Namespace");
    hook.name().is_empty() || (has_policy(hook, HookDeletePolicy::BeforeHookCreation) && !holds_others)
}

/// The object to create for a hook. `suffix` completes a `generateName`.
pub(crate) fn instance(context: &Context, mut json: Value, suffix: &str) -> Result<Resource, String> {
    let hook = Resource::new(&json).map_err(|error| error.to_string())?;
    if hook.name().is_empty() {
        json["metadata"]["name"] = format!("{}{}", hook.generate_name(), suffix.to_lowercase()).into();
        context.stamp(&mut json).map_err(|error| error.to_string())?;
    }
    let others = items(&json["metadata"]["finalizers"]).iter().filter(|name| *name != FINALIZER).cloned();
    json["metadata"]["finalizers"] = others.chain([FINALIZER.into()]).collect();
    Resource::new(&json).map_err(|error| error.to_string())
}

/// How far a hook has got, and what it says of that.
pub(crate) fn progress(checks: &Checks, hook: &Resource, now: Timestamp) -> (OperationPhase, String) {
    let Some(health) = checks.health(&hook.to_json(), now) else {
        return (OperationPhase::Succeeded, format!("{} created", hook.name()));
    };
    match health.status {
        HealthStatusCode::Healthy | HealthStatusCode::Missing => (OperationPhase::Succeeded, health.message),
        HealthStatusCode::Degraded | HealthStatusCode::Unknown => (OperationPhase::Failed, health.message),
        // Its controller has stopped working on it, and only our finalizer keeps it.
        HealthStatusCode::Progressing | HealthStatusCode::Suspended if hook.is_being_deleted() => {
            (OperationPhase::Failed, format!("{} was deleted before it finished", hook.name()))
        }
        HealthStatusCode::Progressing | HealthStatusCode::Suspended => (OperationPhase::Running, health.message),
    }
}
