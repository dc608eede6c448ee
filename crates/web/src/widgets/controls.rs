//! The parts of forms.

use maud::{Markup, Render, html};

use crate::address::Address;

pub(crate) fn field(label: &str, hint: &str, control: impl Render) -> Markup {
    html! { label.field { span { (label) } (control) @if !hint.is_empty() { small { (hint) } } } }
}

pub(crate) fn text_field(label: &str, hint: &str, name: &str, value: &str) -> Markup {
    field(label, hint, html! { input name=(name) value=(value) autocomplete="off" spellcheck="false"; })
}

pub(crate) fn option(label: &str, hint: &str, name: &str, is_on: bool) -> Markup {
    html! {
        label.option {
            input type="checkbox" name=(name) checked[is_on];
            span { (label) @if !hint.is_empty() { small { (hint) } } }
        }
    }
}

pub(crate) fn hidden(name: &str, value: &str) -> Markup {
    html! { @if !value.is_empty() { input type="hidden" name=(name) value=(value); } }
}

/// A form that changes the address as it is filled in, and keeps the `kept` keys of the address.
pub(crate) fn filters(here: &Address, kept: &[&str], controls: impl Render) -> Markup {
    html! {
        form.filters.row #filters role="search" action=(here.keeping(&[])) {
            (controls)
            @for key in kept { (hidden(key, here.get(key))) }
        }
    }
}

pub(crate) fn search_box(here: &Address, key: &str, label: &str) -> Markup {
    html! {
        input type="search" name=(key) value=(here.get(key)) placeholder=(label) aria-label=(label) autocomplete="off"
            spellcheck="false" data-key=[(key == "q").then_some("f")];
    }
}

/// One of `choices`, or any.
pub(crate) fn choice(here: &Address, key: &str, any: &str, choices: &[impl AsRef<str>]) -> Markup {
    let current = here.get(key);
    let is_offered = current.is_empty() || choices.iter().any(|choice| choice.as_ref() == current);
    html! {
        select name=(key) aria-label=(key) {
            option value="" { (any) }
            @for choice in choices.iter().map(AsRef::as_ref).chain((!is_offered).then_some(current)) {
                option selected[choice == current] { (choice) }
            }
        }
    }
}
