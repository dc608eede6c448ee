//! What a sync would do, and the button that does it.

use maud::{Markup, html};
use tiphys_operations::apps::SyncRequest;
use tiphys_server::Failure;

use super::actions::action;
use super::{Shown, revisions};
use crate::apps::diff::{CHANGE, CREATE, PRUNE, change, outcome};
use crate::widgets::{Icon, Weight, counted, empty, hidden, option, paged};

const MAX_OPEN: usize = 10;

pub(super) async fn preview(shown: &Shown<'_>) -> Result<Markup, Failure> {
    let request = SyncRequest { prune: true, ..SyncRequest::default() };
    let preview = shown.service.preview(&shown.visit.caller, &shown.target, request).await?;
    let changes: Vec<_> = preview.changes.iter().collect();
    let [created, changed, pruned] =
        [CREATE, CHANGE, PRUNE].map(|it| changes.iter().filter(|(_, diff)| outcome(diff) == it).count());
    let plan = html! {
        "A sync to " (revisions("", &preview.revisions)) "creates " (counted(created, "object")) ", changes " (changed) " and can prune " (pruned) "."
    };
    let question = html! {
        p { (plan) }
        // So that a commit that comes meanwhile is not deployed unseen.
        @for (index, revision) in preview.revisions.iter().enumerate() { (hidden(&format!("revision:{index}"), revision)) }
        @if pruned > 0 { (option(&format!("Prune {}", counted(pruned, "object")), "They are deleted from the cluster.", "prune", false)) }
        (option("Dry run", "The cluster checks each change, and nothing is changed.", "dry-run", false))
    };
    let (page, pager) = paged(shown.visit.here(), &changes);
    Ok(html! {
        div.row #plan {
            p { (plan) }
            @if shown.may("sync") && shown.app.operation.is_none() {
                div.push { (action(shown, "Sync", Icon::SYNC, Weight::Primary).asking(&format!("Sync {}?", shown.app.name()), question)) }
            }
        }
        @if changes.is_empty() { (empty(Icon::DONE, "No differences", "The cluster is as the source says. A sync would only run the hooks.")) }
        @for (index, (key, diff)) in page.iter().enumerate() { (change(key, diff, index < MAX_OPEN)) }
        (pager)
    })
}
