//! What a sync would do, and the button that does it.

use maud::{Markup, html};
use tiphys_gitops::diff::Diff;
use tiphys_gitops::resource::ResourceKey;
use tiphys_operations::apps::{ObjectFilter, ObjectPattern, SyncRequest};
use tiphys_server::Failure;

use super::actions::action;
use super::{Shown, revisions};
use crate::apps::diff::{CHANGE, CREATE, PRUNE, change, outcome};
use crate::form::{Fields, Refusal};
use crate::widgets::{Icon, PAGE_SIZE, Weight, counted, empty, hidden, option, paged};

const MAX_OPEN: usize = 10;
const OBJECT: &str = "object:";
const OFFERED: &str = "offered";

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
        @if (2..=PAGE_SIZE).contains(&changes.len()) { (choices(&changes)) }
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

fn choices(changes: &[(&ResourceKey, &Diff)]) -> Markup {
    html! {
        div.choices.stack.tight role="group" aria-label="Objects" {
            (hidden(OFFERED, &changes.len().to_string()))
            @for (key, diff) in changes {
                label.row {
                    input type="checkbox" name={ (OBJECT) (ObjectPattern::from((*key).clone()).to_string()) } checked;
                    span.chip { (key.kind) } (key.name) span.push { (outcome(diff)) }
                }
            }
        }
        p.muted { "A sync of only some objects runs no hooks." }
    }
}

/// Empty for the whole app, which is meant unless some of the offered objects were left out.
pub(super) fn chosen(fields: &Fields) -> Result<ObjectFilter, Refusal> {
    let patterns = fields.under(OBJECT).map(|(pattern, _)| pattern.parse().map_err(Refusal::saying));
    let patterns: Vec<ObjectPattern> = patterns.collect::<Result<_, _>>()?;
    match patterns.len() {
        count if count == fields.text(OFFERED).parse::<usize>().unwrap_or(0) => Ok(ObjectFilter::default()),
        0 => Err(Refusal::saying("choose at least one object")),
        _ => Ok(ObjectFilter(patterns)),
    }
}
