//! Why an app is not Synced and Healthy.

use maud::{Markup, html};
use tiphys_api::cd::{HealthStatusCode, SyncStatusCode};
use tiphys_gitops::why::{Command, Reason};
use tiphys_server::Failure;

use super::actions::action;
use super::{Shown, object};
use crate::apps::address;
use crate::widgets::{Icon, Tone, Weight, counted, empty, notice, paged};

const MAX_DETAILS: usize = 12;

/// Over the tree, with a link to the others.
pub(super) async fn first(shown: &Shown<'_>) -> Markup {
    let status = &shown.app.status;
    let is_well =
        status.sync.status == Some(SyncStatusCode::Synced) && status.health.status == Some(HealthStatusCode::Healthy);
    let reasons = if is_well && status.conditions.is_empty() && shown.app.operation.is_none() {
        Vec::new()
    } else {
        shown.service.why(&shown.visit.caller, &shown.target).await.map(|why| why.reasons).unwrap_or_default()
    };
    html! {
        @if let [first, others @ ..] = &reasons[..] {
            (notice(Tone::Warn, html! {
                span.prose { (first.to_string()) } " · "
                a href=(shown.route("").with("tab", "why")) {
                    @if others.is_empty() { "What to do" } @else { (counted(others.len(), "more reason")) }
                }
            }))
        }
    }
}

pub(super) async fn all(shown: &Shown<'_>) -> Result<Markup, Failure> {
    let reasons = shown.service.why(&shown.visit.caller, &shown.target).await?.reasons;
    let (page, pager) = paged(shown.visit.here(), &reasons);
    Ok(html! {
        @if reasons.is_empty() { (empty(Icon::DONE, "All is well", "The app is Synced and Healthy, and no sync is under way.")) }
        @for reason in page { (explained(shown, reason)) }
        (pager)
    })
}

fn explained(shown: &Shown<'_>, reason: &Reason) -> Markup {
    let (details, next) = (reason.details(), reason.next_move());
    let tab = |name| shown.route("").with("tab", name);
    let typed = match &next.command {
        Some(Command::App { verb, flags }) => Some((*verb, *flags)),
        _ => None,
    };
    let link = next.command.and_then(|command| match command {
        Command::App { verb: "diff" | "sync", .. } => Some(("See the differences", tab("diff"))),
        Command::App { .. } => None,
        Command::WhyOf(other) => {
            let (namespace, name) = other.split_once('/').unwrap_or((shown.app.namespace(), &other));
            Some(("Open that app", address(shown.visit, namespace, name).with("tab", "why")))
        }
        Command::Describe(key) => {
            Some(("See its events", object::selecting(&tab("why"), &key).with("panel", "events")))
        }
        Command::Logs { pod, container } => Some((
            "Read its log",
            object::selecting(&tab("why"), &pod).with("panel", "logs").with("container", &container),
        )),
    });
    html! {
        div.card.stack.tight {
            p.prose { b { (reason.to_string()) } }
            @if !details.is_empty() {
                pre.prose.muted {
                    @for line in details.iter().take(MAX_DETAILS) { (line) "\n" }
                    @if details.len() > MAX_DETAILS { "and " (details.len() - MAX_DETAILS) " more" }
                }
            }
            p {
                span.muted { "Next: " } (next.advice)
                @if let Some((label, address)) = link {
                    " · " a href=(address) { (label) }
                } @else if let Some((verb, flags)) = typed {
                    " " code.chip { (format!("tiphys app {verb} {} {flags}", shown.app.name()).trim_end()) }
                }
            }
            @if matches!(typed, Some(("confirm-deletion", _))) && shown.may("update") {
                div { (action(shown, "Confirm", Icon::TRASH, Weight::Destructive).asking("Let these objects be deleted?", html! {
                    p.prose { (reason.to_string()) }
                    @if !details.is_empty() { pre.prose { (details.join("\n")) } }
                })) }
            }
        }
    }
}
