//! What an operation's stored state says, and how it goes into the app when the operation has ended.

use jiff::Timestamp;
use serde_json::Value;
use tiphys_api::cd::{
    Application, ApplicationSource, OperationPhase, OperationState, ResourceResult, SyncOperation, SyncOperationResult,
};
use tiphys_api::json::Json;
use tiphys_api::k8s::Time;

use crate::history;

/// What to render and compare for an attempt.
#[derive(Clone, Debug, PartialEq)]
pub struct Wanted {
    pub sources: Vec<ApplicationSource>,
    pub has_multiple_sources: bool,
    /// One for each source, to be resolved afresh. An empty one means the source's own.
    pub revisions: Vec<String>,
    /// JSON texts that a client has rendered, to use instead of the sources.
    pub manifests: Vec<String>,
}

impl Wanted {
    pub(super) fn of(result: &SyncOperationResult, sync: &SyncOperation) -> Self {
        let sources = sources_of(result).to_vec();
        let mut revisions = revisions_of(result).to_vec();
        revisions.resize(sources.len(), String::new());
        Self { sources, has_multiple_sources: !result.sources.is_empty(), revisions, manifests: sync.manifests.clone() }
    }
}

pub(super) fn sources_of(result: &SyncOperationResult) -> &[ApplicationSource] {
    if result.sources.is_empty() { std::slice::from_ref(&result.source) } else { &result.sources }
}

pub(crate) fn revisions_of(result: &SyncOperationResult) -> &[String] {
    if result.sources.is_empty() { std::slice::from_ref(&result.revision) } else { &result.revisions }
}

/// A merge patch drops the nulls that a `valuesObject` may hold, so a stored copy of a source can lack them.
fn as_stored(mut json: Value) -> Value {
    if let Value::Object(fields) = &mut json {
        fields.retain(|_, value| !value.is_null());
        fields.values_mut().for_each(|value| *value = as_stored(value.take()));
    }
    json
}

pub(crate) fn has_sources(result: &SyncOperationResult, sources: &[ApplicationSource]) -> bool {
    let essence = |source: &ApplicationSource| as_stored(source.clone().normalized().to_json());
    sources_of(result).iter().map(essence).eq(sources.iter().map(essence))
}

/// Gives a stored copy of the spec's source its nulls back. A list is patched whole, and so keeps them.
pub(super) fn restore_source(result: &mut SyncOperationResult, app: &Application) {
    let source = app.spec.source.as_ref().filter(|_| result.sources.is_empty());
    if let Some(source) = source.filter(|source| has_sources(result, std::slice::from_ref(source))) {
        result.source = source.clone();
    }
}

/// The result with which an attempt begins.
pub(super) fn fresh_result(app: &Application, state: &OperationState) -> Option<SyncOperationResult> {
    let sync = state.operation.sync.as_ref()?;
    let takes_latest = state.operation.retry.refresh && state.retry_count > 0;
    // An automated sync names the spec's sources only to pin them.
    let follows_spec = takes_latest && state.operation.initiated_by.automated;
    let has_own = (sync.source.is_some() || !sync.sources.is_empty()) && !follows_spec;
    let (source, sources) = if has_own { (&sync.source, &sync.sources) } else { (&app.spec.source, &app.spec.sources) };
    let (revision, revisions) =
        if takes_latest { Default::default() } else { (sync.revision.clone(), sync.revisions.clone()) };
    let mut result = SyncOperationResult {
        resources: Vec::new(),
        revision,
        revisions,
        source: source.clone().filter(|_| sources.is_empty()).unwrap_or_default(),
        sources: sources.clone(),
        managed_namespace_metadata: app
            .spec
            .sync_policy
            .as_ref()
            .and_then(|policy| policy.managed_namespace_metadata.clone()),
    };
    restore_source(&mut result, app);
    Some(result)
}

/// The app's stored state, if it is that of this operation.
pub(super) fn stored<'a>(app: &'a Application, own: &OperationState) -> Option<&'a OperationState> {
    app.status
        .operation_state
        .as_ref()
        .filter(|stored| !stored.phase.is_completed() && stored.started_at == own.started_at)
}

/// The results of the attempt in progress, as far as they are stored.
pub(super) fn stored_results<'a>(app: &'a Application, own: &OperationState) -> &'a [ResourceResult] {
    let stored =
        stored(app, own).filter(|stored| stored.retry_count == own.retry_count && stored.finished_at.is_none());
    stored.and_then(|stored| stored.sync_result.as_ref()).map_or(&[], |result| &result.resources)
}

/// Times are stored in whole seconds, and must compare equal when they are read back.
pub(super) fn stamp(now: Timestamp) -> Option<Time> {
    Timestamp::from_second(now.as_second()).ok().map(Time)
}

/// Makes the edits that end an operation. They must be stored in one write.
pub fn conclude(app: &mut Application, state: &OperationState) {
    // A request that has replaced this one meanwhile has not been served.
    app.operation.take_if(|asked| as_stored(asked.to_json()) == as_stored(state.operation.to_json()));
    history::record(app, state);
    app.status.operation_state = Some(state.clone());
}

/// For an app that is too large to store. Of the results, it keeps those that must not be repeated or forgotten.
pub fn abridge(state: &mut OperationState) {
    const MAX_MESSAGE_BYTES: usize = 8192;
    let is_running = !state.phase.is_completed();
    let is_needed = |result: &ResourceResult| {
        result.hook_type.is_some() || result.status.is_none() || super::results::has_failed(result)
    };
    state.sync_result.iter_mut().for_each(|result| result.resources.retain(|it| is_running && is_needed(it)));
    state.message.truncate(state.message.floor_char_boundary(MAX_MESSAGE_BYTES));
}

/// The message of the `OperationCompleted` event.
pub fn completion_event(state: &OperationState) -> String {
    let is_partial = state.operation.sync.as_ref().is_some_and(|sync| !sync.resources.is_empty());
    let what = if is_partial { "Partial sync operation" } else { "Sync operation" };
    let revisions = state.sync_result.as_ref().map(|result| revisions_of(result).join(", ")).unwrap_or_default();
    let to = if revisions.is_empty() { "" } else { " to " };
    match state.phase {
        OperationPhase::Succeeded => format!("{what}{to}{revisions} succeeded"),
        _ => format!("{what}{to}{revisions} failed: {}", state.message),
    }
}
