//! Why an operation is not done yet.

use std::fmt;

use jiff::Timestamp;
use tiphys_api::cd::{Application, OperationPhase, ResourceResult, ResourceStatus, ResultCode};

use super::results::key_of;
use super::retry;
use crate::resource::ResourceKey;

const WINDOW: &str = "Sync operation blocked by sync window";
const CONFIRMATION: &str = "pruning confirmation of";
const DELETION: &str = "deletion of";
const HOOK_DELETION: &str = "deletion of hook";

/// It is displayed in Argo CD's words, which clients match on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    Comparison,
    Window,
    Retry { at: Timestamp },
    Writes,
    Health(Vec<ResourceKey>),
    Hooks(Vec<ResourceKey>),
    Deletion(Vec<ResourceKey>),
    HookDeletion(Vec<ResourceKey>),
    Confirmation(Vec<ResourceKey>),
}

impl Wait {
    pub(crate) fn for_any<'a>(
        keys: impl Iterator<Item = &'a ResourceKey>,
        wait: fn(Vec<ResourceKey>) -> Self,
    ) -> Result<(), Self> {
        let keys = Vec::from_iter(keys.cloned());
        if keys.is_empty() { Ok(()) } else { Err(wait(keys)) }
    }

    /// What the status shows that the app's operation waits for.
    pub fn of_stored(app: &Application) -> Option<Self> {
        let state = app.status.operation_state.as_ref().filter(|state| !state.phase.is_completed())?;
        if let Some(at) = retry::due(state) {
            return Some(Self::Retry { at });
        }
        let results = state.sync_result.as_ref().map_or(&[][..], |result| &result.resources);
        let keys =
            |wanted: &dyn Fn(&ResourceResult) -> bool| results.iter().filter(|r| wanted(r)).map(key_of).collect();
        let listed = |wanted: &dyn Fn(&ResourceStatus) -> bool| {
            let resources = app.status.resources.iter().filter(|resource| wanted(resource));
            Vec::from_iter(resources.map(|r| ResourceKey::new(&r.group, &r.kind, &r.namespace, &r.name)))
        };
        let is_running = |result: &ResourceResult| result.hook_phase == Some(OperationPhase::Running);
        let awaits = |what: &str| state.message.strip_prefix("waiting for ").is_some_and(|rest| rest.starts_with(what));
        Some(if state.message.starts_with(WINDOW) {
            Self::Window
        } else if awaits(CONFIRMATION) {
            Self::Confirmation(listed(&|resource| resource.requires_pruning && resource.requires_deletion_confirmation))
        } else if awaits(HOOK_DELETION) {
            Self::HookDeletion(listed(&|resource| resource.hook && state.message.contains(&resource.name)))
        } else if awaits(DELETION) {
            let pruned: Vec<_> = keys(&|result| result.status == Some(ResultCode::Pruned));
            let is_leaving = |key: &ResourceKey| pruned.contains(key) || state.message.contains(&short(key));
            Self::Deletion(listed(&|_| true).into_iter().filter(is_leaving).collect())
        } else if results.iter().any(|result| is_running(result) && result.hook_type.is_some()) {
            Self::Hooks(keys(&|result| is_running(result) && result.hook_type.is_some()))
        } else if results.iter().any(is_running) {
            Self::Health(keys(&is_running))
        } else if results.is_empty() {
            Self::Comparison
        } else {
            Self::Writes
        })
    }
}

fn short(key: &ResourceKey) -> String {
    format!("{}/{}/{}", key.group, key.kind, key.name)
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, keys, noun) = match self {
            Self::Comparison => return f.write_str("waiting for the manifests"),
            Self::Window => return f.write_str(WINDOW),
            Self::Retry { at } => return write!(f, "waiting to retry at {at:.0}"),
            Self::Writes => return f.write_str("one or more tasks are running"),
            Self::Health(keys) => ("healthy state of", keys, "resources"),
            Self::Hooks(keys) => ("completion of hook", keys, "hooks"),
            Self::Deletion(keys) => (DELETION, keys, "resources"),
            Self::HookDeletion(keys) => (HOOK_DELETION, keys, "hooks"),
            Self::Confirmation(keys) => (CONFIRMATION, keys, "resources"),
        };
        match keys.as_slice() {
            [] => write!(f, "waiting for {what} {noun}"),
            [only] => write!(f, "waiting for {what} {}", short(only)),
            [first, rest @ ..] => write!(f, "waiting for {what} {} and {} more {noun}", short(first), rest.len()),
        }
    }
}
