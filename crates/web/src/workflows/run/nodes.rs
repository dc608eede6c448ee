//! Every node of a run, as a table.

use maud::{Markup, html};
use tiphys_api::workflow::NodePhase;

use super::{NODE, Run, node_address};
use crate::widgets::{Icon, age, choice, counted, empty, filters, lasting, paged, search_box, table};
use crate::workflows::status::of_node;

pub(super) fn table_of(run: &Run<'_>) -> Markup {
    let (outline, here) = (run.outline, run.visit.here());
    let (text, phase, within) = (here.get("q").to_lowercase(), here.get("phase"), outline.find(here.get("within")));
    let matches = |at: &usize| {
        let part = &outline[*at];
        (phase.is_empty() || part.node.phase.as_str() == phase)
            && within.is_none_or(|holder| part.parent == holder)
            && (text.is_empty()
                || [&part.node.name, &part.label, &part.node.message]
                    .iter()
                    .any(|it| it.to_lowercase().contains(&text)))
    };
    let found: Vec<_> = outline.all().filter(matches).collect();
    let (shown, pager) = paged(here, &found);
    let controls = html! {
        (search_box(here, "q", "Filter by name or message"))
        (choice(here, "phase", "Any phase", &NodePhase::ALL.iter().map(|phase| phase.as_str()).collect::<Vec<_>>()))
        @if let Some(holder) = within {
            a.button href=(here.with("within", "").with("after", "")) { "In " (outline[holder].label) (Icon::CLOSE) }
        }
        span.muted.push { (counted(found.len(), "node")) }
    };
    let rows = html! {
        @for part in shown.iter().map(|at| &outline[*at]) {
            tr aria-current=[(here.get(NODE) == part.node.id).then_some("true")] {
                td {
                    a.name href=(node_address(here, &part.node.id)) {
                        (run.tree.place_of(&part.node.id).map_or_else(|| part.label.clone(), |place| run.tree.path(place)))
                    }
                    @if !part.node.message.is_empty() { span.clipped { (part.node.message) } }
                }
                td { (of_node(&part.node)) }
                td.muted { (part.node.type_.as_str()) }
                td.muted { (age(part.started())) }
                td.muted { (lasting(part.started(), part.finished())) }
            }
        }
    };
    html! {
        (filters(here, &["tab", "within", "uid", NODE], controls))
        @if found.is_empty() {
            (empty(Icon::SEARCH, "No node matches", "Change the filters."))
        } @else {
            (table("List of nodes", &["Node", "Status", "Type", "Started", "Duration"], rows))
        }
        (pager)
    }
}
