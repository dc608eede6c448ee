//! What a view returns.

use maud::{Markup, Render, html};

use crate::address::Address;
use crate::widgets::Icon;

/// The parts of a page, from top to bottom. Only the title is needed.
#[derive(Default)]
pub(crate) struct Page {
    /// The pages above this one, outermost first.
    pub(crate) trail: Vec<(String, Address)>,
    pub(crate) title: String,
    pub(crate) statuses: Markup,
    pub(crate) actions: Markup,
    /// A line of facts, and tabs.
    pub(crate) under_title: Markup,
    /// A child with the class `fills` takes the height that is left.
    pub(crate) content: Markup,
    pub(crate) panel: Option<Panel>,
}

/// Details of one thing in the page, beside it.
pub(crate) struct Panel {
    pub(crate) title: String,
    pub(crate) statuses: Markup,
    pub(crate) under_title: Markup,
    pub(crate) content: Markup,
    /// The page without it.
    pub(crate) closed: Address,
}

impl Page {
    pub(crate) fn new(title: impl Into<String>, content: Markup) -> Self {
        Self { title: title.into(), content, ..Self::default() }
    }

    /// The part of the document that is sent again when something changes.
    pub(crate) fn main(&self, is_live: bool) -> Markup {
        html! {
            main #main tabindex="-1" data-live[is_live] {
                header.heading {
                    @if !self.trail.is_empty() {
                        nav.trail aria-label="Trail" { @for (label, address) in &self.trail { a href=(address) { (label) } } }
                    }
                    div.row #title { h1 { (self.title) } (self.statuses) div.row.push #actions { (self.actions) } }
                    (self.under_title)
                }
                div.workspace {
                    div.content #content { (self.content) }
                    @if let Some(panel) = &self.panel { (panel) }
                }
            }
        }
    }
}

impl Render for Panel {
    fn render(&self) -> Markup {
        html! {
            section.panel #panel aria-label=(self.title) {
                div.heading {
                    div.row {
                        h2 { (self.title) }
                        (self.statuses)
                        a.button.quiet.push href=(self.closed) aria-label="Close the panel" data-key="Escape" { (Icon::CLOSE) }
                    }
                    (self.under_title)
                }
                div.content tabindex="0" { (self.content) }
            }
        }
    }
}
