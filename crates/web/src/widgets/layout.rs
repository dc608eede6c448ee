//! Containers.

use maud::{Markup, Render, html};

use super::{Icon, Tone};
use crate::address::Address;

pub(crate) const PAGE_SIZE: usize = 50;

/// Names with their values. One with an empty value is left out.
#[derive(Default)]
pub(crate) struct Facts(Vec<(String, Markup)>);

impl Facts {
    #[must_use]
    pub(crate) fn with(mut self, name: &str, value: impl Render) -> Self {
        let value = value.render();
        if !value.0.is_empty() {
            self.0.push((name.to_owned(), value));
        }
        self
    }

    #[must_use]
    pub(crate) fn maybe(self, name: &str, value: Option<impl Render>) -> Self {
        self.with(name, html! { @if let Some(value) = value { (value) } })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Side by side, as under a page's title.
    pub(crate) fn in_line(&self) -> Markup {
        self.list("summary")
    }

    fn list(&self, class: &str) -> Markup {
        html! { @if !self.is_empty() { dl.(class) { @for (name, value) in &self.0 { div { dt { (name) } dd { (value) } } } } } }
    }
}

impl Render for Facts {
    fn render(&self) -> Markup {
        self.list("facts")
    }
}

/// Nothing, if there is nothing to put in it.
pub(crate) fn card(title: &str, body: impl Render) -> Markup {
    let body = body.render();
    html! { @if !body.0.is_empty() { section.card.stack { h2 { (title) } (body) } } }
}

pub(crate) fn notice(tone: Tone, body: impl Render) -> Markup {
    let icon = match tone {
        Tone::Good => Icon::DONE,
        Tone::Bad => Icon::FAILED,
        Tone::Warn => Icon::WARNING,
        Tone::Active | Tone::Faint => Icon::INFO,
    };
    html! { div.notice.(tone) { (icon) div { (body) } } }
}

/// In place of what is not there. `advice` says what to do about it.
pub(crate) fn empty(icon: Icon, title: &str, advice: impl Render) -> Markup {
    html! { div.empty { (icon) h2 { (title) } p { (advice) } } }
}

pub(crate) fn table(label: &str, columns: &[&str], rows: impl Render) -> Markup {
    html! {
        div.table tabindex="0" role="region" aria-label=(label) {
            table { thead { tr { @for column in columns { th scope="col" { (column) } } } } tbody { (rows) } }
        }
    }
}

/// Links that set `key` in the address to each tab's name in lower case. Returns them with the current tab's name,
/// which is the first unless the address says otherwise.
pub(crate) fn tabs(here: &Address, key: &str, names: &[&'static str]) -> (Markup, &'static str) {
    let asked = names.iter().find(|name| name.eq_ignore_ascii_case(here.get(key)));
    let current = asked.or(names.first()).copied().unwrap_or_default();
    let links = html! {
        nav.tabs aria-label={ "Choice of " (key) } {
            @for name in names {
                a href=(here.with("after", "").with(key, &name.to_lowercase())) aria-current=[(*name == current).then_some("page")] { (name) }
            }
        }
    };
    (links, current)
}

/// Pages follow each other by a cursor, which is `after` in the address.
pub(crate) fn pager(here: &Address, next: Option<&str>) -> Markup {
    let is_first = here.get("after").is_empty();
    html! {
        @if !is_first || next.is_some() {
            nav.row aria-label="Pages" {
                @if !is_first { a.button href=(here.with("after", "")) { "First page" } }
                @if let Some(next) = next { a.button.push href=(here.with("after", next)) rel="next" { "Next page" } }
            }
        }
    }
}

/// The page of `all` that the address asks for, and the links to the others.
pub(crate) fn paged<'a, T>(here: &Address, all: &'a [T]) -> (&'a [T], Markup) {
    let start = here.get("after").parse().unwrap_or(0).min(all.len());
    let end = (start + PAGE_SIZE).min(all.len());
    (&all[start..end], pager(here, (end < all.len()).then(|| end.to_string()).as_deref()))
}
