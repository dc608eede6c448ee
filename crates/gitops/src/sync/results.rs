//! The entries of `syncResult.resources`, which are all that an attempt stores.

use std::collections::BTreeSet;

use tiphys_api::cd::{OperationPhase, ResourceResult, ResultCode, SyncPhase};

use crate::resource::{Resource, ResourceKey};
use crate::value::{items, text};

pub(super) fn key_of(result: &ResourceResult) -> ResourceKey {
    ResourceKey::new(&result.group, &result.kind, &result.namespace, &result.name)
}

pub(super) fn api_version_of(result: &ResourceResult) -> String {
    if result.group.is_empty() { result.version.clone() } else { format!("{}/{}", result.group, result.version) }
}

pub(super) fn blank(object: &Resource, phase: SyncPhase) -> ResourceResult {
    let ResourceKey { group, kind, namespace, name } = object.key().clone();
    let (version, images) = (object.version().to_owned(), images(object));
    ResourceResult { group, version, kind, namespace, name, sync_phase: Some(phase), images, ..Default::default() }
}

fn images(object: &Resource) -> Vec<String> {
    if !object.text().contains(r#""containers":"#) {
        return Vec::new();
    }
    let json = object.to_json();
    let places =
        ["/spec/containers", "/spec/template/spec/containers", "/spec/jobTemplate/spec/template/spec/containers"];
    let containers = places.iter().filter_map(|place| json.pointer(place)).flat_map(items);
    containers.map(|container| text(&container["image"]).to_owned()).filter(|image| !image.is_empty()).collect()
}

/// An empty message leaves the last one.
pub(super) fn set(result: &mut ResourceResult, phase: OperationPhase, message: String) {
    result.hook_phase = Some(phase);
    if !message.is_empty() {
        result.message = message;
    }
}

pub(super) fn has_failed(result: &ResourceResult) -> bool {
    matches!(result.hook_phase, Some(OperationPhase::Failed | OperationPhase::Error))
        || result.status == Some(ResultCode::SyncFailed)
}

/// Whether `stored` has this result, as far on as it is now.
pub(super) fn is_among(result: &ResourceResult, stored: &[ResourceResult]) -> bool {
    let identity = |r: &'_ ResourceResult| (r.sync_phase, r.hook_phase);
    stored.iter().any(|other| {
        other.name == result.name && identity(other) == identity(result) && key_of(other) == key_of(result)
    })
}

/// The different messages of these results.
pub(super) fn causes<'a>(results: impl Iterator<Item = &'a ResourceResult>, separator: &str) -> String {
    let messages = BTreeSet::from_iter(results.map(|result| result.message.as_str()).filter(|text| !text.is_empty()));
    Vec::from_iter(messages).join(separator)
}

/// The message of an attempt that has failed, if it has.
pub(super) fn failure(results: &[ResourceResult]) -> Option<String> {
    let failed = |in_last_resort: bool| {
        let is_last_resort = |result: &ResourceResult| result.sync_phase == Some(SyncPhase::SyncFail);
        results.iter().filter(move |result| has_failed(result) && is_last_resort(result) == in_last_resort)
    };
    failed(false).next()?;
    let was_refused = |result: &ResourceResult| {
        result.status == Some(ResultCode::SyncFailed) && result.hook_phase == Some(OperationPhase::Failed)
    };
    // Argo CD has the first wording only for a failure that leaves nothing else to look at.
    let has_gone_on = |result: &ResourceResult| {
        result.hook_phase == Some(OperationPhase::Running) || result.sync_phase == Some(SyncPhase::SyncFail)
    };
    let what = if failed(false).any(was_refused) && !results.iter().any(has_gone_on) {
        "one or more objects failed to apply"
    } else {
        "one or more synchronization tasks completed unsuccessfully"
    };
    let explain = |what: &str, causes: String| {
        if causes.is_empty() { what.to_owned() } else { format!("{what}, reason: {causes}") }
    };
    let message = explain(what, causes(failed(false), ","));
    Some(match failed(true).next() {
        Some(_) => format!("{message}\n{}", explain("one or more SyncFail hooks failed", causes(failed(true), ","))),
        None => message,
    })
}
