//! Buttons that change something.

use maud::{Markup, Render, html};

use super::Icon;
use crate::address::Address;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Weight {
    Plain,
    /// What the user most likely came to do.
    Primary,
    Destructive,
}

pub(crate) struct Action<'a> {
    pub(crate) label: &'a str,
    pub(crate) icon: Icon,
    pub(crate) weight: Weight,
    pub(crate) target: Address,
}

impl Action<'_> {
    /// For what is harmless or easily undone.
    pub(crate) fn at_once(&self) -> Markup {
        html! {
            form method="post" action=(self.target) {
                button.button.primary[self.weight == Weight::Primary] { (self.icon) (self.label) }
            }
        }
    }

    /// Opens a dialog with the `question`, and a `body` that gives the consequences or asks for values.
    pub(crate) fn asking(&self, question: &str, body: impl Render) -> Markup {
        let id = format!("{}:{}", self.label, self.target).replace(' ', "-");
        let is_destructive = self.weight == Weight::Destructive;
        html! {
            button.button.primary[self.weight == Weight::Primary] id={ "opens:" (id) } type="button" data-opens=(id) {
                (self.icon) (self.label)
            }
            dialog id=(id) aria-label=(question) {
                form.stack method="post" action=(self.target) {
                    h2 { (question) }
                    (body)
                    div.stack.tight data-problem role="alert" {}
                    footer.row {
                        button.button type="button" data-closes autofocus[is_destructive] { "Cancel" }
                        button.button.destructive[is_destructive].primary[!is_destructive] { (self.label) }
                    }
                }
            }
        }
    }
}
