//! A form for a document in YAML, with what is wrong with it beside it.

use maud::{Markup, Render, html};

use crate::address::Address;

pub(crate) struct Editor<'a> {
    pub(crate) target: Address,
    pub(crate) verb: &'a str,
    pub(crate) text: String,
    pub(crate) label: &'a str,
    /// Above the text.
    pub(crate) fields: Markup,
    /// Adds a button that sends `only-check` too.
    pub(crate) can_check: bool,
}

impl<'a> Editor<'a> {
    pub(crate) fn new(target: Address, verb: &'a str, text: String) -> Self {
        Self { target, verb, text, label: "Manifest", fields: Markup::default(), can_check: false }
    }
}

impl Render for Editor<'_> {
    fn render(&self) -> Markup {
        html! {
            form.fills #editor method="post" action=(self.target) data-keep {
                div.stack { (self.fields) }
                div.sheet {
                    pre.numbers aria-hidden="true" {}
                    textarea name="manifest" aria-label=(self.label) spellcheck="false" wrap="off" required { (self.text) }
                }
                div.stack.tight data-problem role="alert" {}
                div.row {
                    button.button.primary { (self.verb) }
                    @if self.can_check { button.button name="only-check" value="yes" { "Check" } }
                }
            }
        }
    }
}
