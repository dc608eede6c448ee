//! The last sync, and the deployments before it.

use maud::{Markup, html};
use tiphys_api::cd::{OperationInitiator, OperationState, ResourceResult, RevisionHistory};
use tiphys_gitops::resource::ResourceKey;

use super::actions::action;
use super::{Shown, revisions};
use crate::apps::status::{of_phase, of_result};
use crate::widgets::{Action, Facts, Icon, Weight, age, card, empty, lasting, option, paged, table};

pub(super) fn history(shown: &Shown<'_>) -> Markup {
    let status = &shown.app.status;
    let rows = html! {
        @for (index, entry) in status.history.iter().rev().enumerate() {
            tr id={ "entry:" (entry.id) } {
                td.muted { (entry.id) }
                td { (revisions(&entry.revision, &entry.revisions)) }
                td.muted { (age(entry.deployed_at.as_ref().map(|time| time.0))) }
                td.muted { (initiator(&entry.initiated_by)) }
                td { @if index == 0 { span.chip { "current" } } @else { (rollback(shown, entry)) } }
            }
        }
    };
    html! {
        @if let Some(state) = &status.operation_state { (last_sync(shown, state)) }
        @if status.history.is_empty() {
            (empty(Icon::WAITING, "Nothing was deployed yet", "Each sync that succeeds is listed here, and can be rolled back to."))
        } @else {
            h2 { "Deployments" }
            @if shown.app.spec.automated().is_some() && status.history.len() > 1 { (automation(shown)) }
            (table("List of deployments", &["Number", "Revision", "Deployed", "By", "State"], rows))
        }
    }
}

fn automation(shown: &Shown<'_>) -> Markup {
    html! {
        div.notice.faint.asks {
            (Icon::INFO)
            div { "To roll back, turn automatic sync off: it would undo the rollback." }
            @if shown.may("update") {
                (action(shown, "Turn off", Icon::PAUSE, Weight::Plain).asking("Turn automatic sync off?", html! {
                    p { "New commits are not deployed until " code { "automated.enabled" } " is true again in the app's spec." }
                }))
            }
        }
    }
}

fn initiator(by: &OperationInitiator) -> &str {
    if by.automated { "automatic sync" } else { &by.username }
}

fn rollback(shown: &Shown<'_>, entry: &RevisionHistory) -> Markup {
    let action = action(shown, "Roll back", Icon::AGAIN, Weight::Destructive);
    html! {
        @if shown.app.spec.automated().is_none() && shown.may("sync") {
            (Action { target: action.target.with("id", &entry.id.to_string()), ..action }.asking(&format!("Roll {} back?", shown.app.name()), html! {
                p { "It is synced to " (revisions(&entry.revision, &entry.revisions)) "and is then out of sync with its source." }
                (option("Prune", "Deletes the objects that were added since.", "prune", false))
            }))
        }
    }
}

fn last_sync(shown: &Shown<'_>, state: &OperationState) -> Markup {
    let [started, finished] = [&state.started_at, &state.finished_at].map(|time| time.as_ref().map(|time| time.0));
    let is_dry = state.operation.sync.as_ref().is_some_and(|sync| sync.dry_run);
    let facts = Facts::default()
        .with("Status", of_phase(state.phase))
        .with("Message", html! { @if !state.message.is_empty() { span.prose { (state.message) } } })
        .maybe("Revision", state.sync_result.as_ref().map(|result| revisions(&result.revision, &result.revisions)))
        .with("Started", age(started))
        .with("Duration", lasting(started, finished))
        .with("By", initiator(&state.operation.initiated_by));
    let (results, pager) =
        paged(shown.visit.here(), state.sync_result.as_ref().map_or(&[], |result| &result.resources));
    let rows = html! { @for result in results { (result_row(shown, result)) } };
    card(
        if is_dry { "Last sync (a dry run)" } else { "Last sync" },
        html! {
            (facts)
            @if !results.is_empty() { (table("What the sync did", &["Object", "Status", "Message"], rows)) }
            (pager)
        },
    )
}

fn result_row(shown: &Shown<'_>, result: &ResourceResult) -> Markup {
    let key = ResourceKey::new(&result.group, &result.kind, &result.namespace, &result.name);
    html! {
        tr {
            td {
                span.chip { (result.kind) } " " span.name { (result.name) } " "
                @if let Some(hook) = result.hook_type { span.muted { (hook.as_str()) " hook " } }
                (shown.own_page(&key))
            }
            td { @if let Some(status) = of_result(result) { (status) } }
            td.muted.prose { (result.message) }
        }
    }
}
