//! Facts about a run as a whole.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use maud::{Markup, html};
use tiphys_api::names::label;
use tiphys_api::workflow::Parameter;
use tiphys_operations::{short_duration, suspension};

use super::Run;
use crate::apps;
use crate::widgets::{Facts, age, card, chips, lasting, linked, meter};
use crate::workflows::status;
use crate::workflows::stored::KINDS;

const MAX_VALUE_BYTES: usize = 20_000;

/// Under the title.
pub(super) fn summary(run: &Run<'_>) -> Facts {
    let (workflow, state) = (run.workflow, &run.workflow.status);
    let tone = status::of_workflow(state.phase, suspension::is_suspended(workflow)).tone;
    let [started, finished] = [&state.started_at, &state.finished_at].map(|time| time.as_ref().map(|time| time.0));
    let label = |key: &str| workflow.metadata.labels.as_ref()?.get(key);
    let origin = KINDS.iter().find_map(|kind| {
        label(kind.label).map(|name| html! { a href=(kind.address(run.visit, workflow.namespace(), name)) { (name) } })
    });
    let usual = (state.estimated_duration > 0 && finished.is_none()).then(|| seconds(state.estimated_duration));
    Facts::default()
        .maybe("Progress", state.progress.filter(|it| it.total > 0).map(|progress| meter(progress, tone)))
        .with("Started", age(started))
        .with("Duration", lasting(started, finished))
        .maybe("Usually", usual)
        .maybe("From", origin)
        .maybe(
            "Deployed by",
            apps::claimant(run.visit, &workflow.metadata).map(|(name, page)| html! { a href=(page) { (name) } }),
        )
        .maybe("By", label(label::CREATOR))
}

pub(super) fn details(run: &Run<'_>) -> Markup {
    let (metadata, state) = (&run.workflow.metadata, &run.workflow.status);
    let spec = state.stored_workflow_template_spec.as_deref().unwrap_or(&run.workflow.spec);
    let about = Facts::default()
        .with("Entrypoint", &spec.entrypoint)
        .with("Service account", &spec.service_account_name)
        .with("Created", age(metadata.creation_timestamp.as_ref().map(|time| time.0)))
        .with("Resources used", resources(&state.resources_duration))
        .maybe("UID", metadata.uid.as_ref())
        .with("Labels", chips(metadata.labels.iter().flatten()));
    let annotations =
        metadata.annotations.iter().flatten().filter(|(key, _)| !key.ends_with("/last-applied-configuration"));
    let conditions = state.conditions.iter().filter(|condition| !condition.message.is_empty());
    html! {
        div.columns {
            (card("About", about))
            (card("Parameters", values(&spec.arguments.parameters)))
            (card("Outputs", values(state.outputs.as_ref().map_or(&[], |outputs| &outputs.parameters))))
            (card("Conditions", conditions.fold(Facts::default(), |facts, it| facts.with(&it.type_, &it.message))))
            (card("Annotations", annotations.fold(Facts::default(), |facts, (key, text)| facts.with(key, linked(text, text)))))
        }
    }
}

pub(super) fn values(parameters: &[Parameter]) -> Facts {
    parameters
        .iter()
        .fold(Facts::default(), |facts, parameter| facts.with(&parameter.name, value(parameter.value.as_deref())))
}

pub(super) fn value(text: Option<&str>) -> Markup {
    html! {
        @match text {
            None => span.muted { "not set" },
            Some("") => span.muted { "empty" },
            Some(text) => {
                pre tabindex=[(text.len() > 200 || text.contains('\n')).then_some("0")] { (&text[..text.floor_char_boundary(MAX_VALUE_BYTES)]) }
                @if text.len() > MAX_VALUE_BYTES { span.muted { "Cut short: it has " (text.len()) " bytes." } }
            }
        }
    }
}

/// Argo counts a CPU, or 100 MiB of memory, held for a second.
pub(super) fn resources(durations: &BTreeMap<String, i64>) -> String {
    let unit = |name: &str| if name == "memory" { "100Mi" } else { "1" };
    let parts = durations.iter().map(|(name, held)| format!("{} × {} {name}", seconds(*held), unit(name)));
    parts.collect::<Vec<_>>().join(", ")
}

fn seconds(count: i64) -> String {
    short_duration(SignedDuration::from_secs(count))
}
