//! One box that finds anything by its name.

use futures_util::future::{BoxFuture, join_all};
use maud::{Markup, html};
use tiphys_server::Failure;

use crate::address::Address;
use crate::page::Page;
use crate::visit::Visit;
use crate::widgets::{Icon, filters, search_box};
use crate::{apps, settings, workflows};

/// Of each kind.
pub(crate) const MAX_HITS: usize = 6;
const PROMPT: &str = "Find anything by its name";

pub(crate) struct Hit {
    pub(crate) icon: Icon,
    pub(crate) kind: &'static str,
    pub(crate) name: String,
    /// What tells it from its namesakes, such as a namespace.
    pub(crate) place: String,
    pub(crate) address: Address,
}

pub(crate) type Search<'a> = BoxFuture<'a, Result<Vec<Hit>, Failure>>;

/// Its script shows the `#hits` of [`page`] as the user types.
pub(crate) fn finder(visit: &Visit) -> Markup {
    html! {
        dialog #finder aria-label="Search" closedby="any" {
            form action=(visit.link("/search")) { input name="q" placeholder=(PROMPT) aria-label=(PROMPT) autocomplete="off" spellcheck="false"; }
            div #found aria-live="polite" {}
        }
    }
}

pub(crate) async fn page(visit: Visit) -> Result<Page, Failure> {
    let text = visit.asked("q").trim().to_lowercase();
    let searches = [workflows::searches, apps::searches, settings::searches].map(|searches| searches(&visit, &text));
    let searches = searches.into_iter().flatten().filter(|_| !text.is_empty());
    // What the user may not list is simply not found.
    let mut hits: Vec<_> = join_all(searches).await.into_iter().flatten().flatten().collect();
    hits.sort_by_key(|hit| (hit.name != text, !hit.name.starts_with(&text)));
    let content = html! {
        (filters(visit.here(), &[], search_box(visit.here(), "q", PROMPT)))
        div.narrow #hits {
            @if !hits.is_empty() {
                ul.hits { @for hit in &hits {
                    li { a href=(hit.address) { (hit.icon) (hit.name) span.muted { (hit.place) } span.chip.push { (hit.kind) } } }
                } }
            } @else if !text.is_empty() {
                p.muted { "Nothing that you may see has this in its name. Try a shorter part of it." }
            }
        }
    };
    Ok(Page::new("Search", content))
}
