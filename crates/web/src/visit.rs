//! Who asks for which page.

use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, COOKIE};
use axum::http::request::Parts;
use tiphys_operations::Caller;
use tiphys_server::{Failure, Shared, Who};

use crate::address::Address;

/// A request for a page, whether or not its sender is logged in.
#[derive(Clone)]
pub(crate) struct Browser {
    pub(crate) shared: Shared,
    pub(crate) here: Address,
    /// Unset to follow the system.
    pub(crate) theme: Option<&'static str>,
    pub(crate) wants_stream: bool,
    parts: Vec<(String, String)>,
}

#[derive(Clone)]
pub(crate) struct Visit {
    pub(crate) browser: Browser,
    pub(crate) caller: Caller,
}

impl Browser {
    /// `path` is one of our own, from the root.
    pub(crate) fn link(&self, path: &str) -> Address {
        Address::new(format!("{}{path}", self.shared.prefix()), "")
    }
}

impl Visit {
    pub(crate) fn new(browser: Browser, Who(caller): Who) -> Self {
        Self { browser, caller }
    }

    pub(crate) fn shared(&self) -> &Shared {
        &self.browser.shared
    }

    pub(crate) fn here(&self) -> &Address {
        &self.browser.here
    }

    pub(crate) fn link(&self, path: &str) -> Address {
        self.browser.link(path)
    }

    /// A `{part}` of the route's path, or else the query's value of that name. Empty if there is neither.
    pub(crate) fn asked(&self, name: &str) -> &str {
        let part = self.browser.parts.iter().find(|(given, _)| given == name);
        part.map_or_else(|| self.here().get(name), |(_, value)| value)
    }

    pub(crate) fn given(&self, name: &str) -> Option<String> {
        Some(self.asked(name).trim()).filter(|value| !value.is_empty()).map(str::to_owned)
    }
}

impl FromRequestParts<Shared> for Browser {
    type Rejection = Failure;

    async fn from_request_parts(head: &mut Parts, shared: &Shared) -> Result<Self, Failure> {
        let parts = RawPathParams::from_request_parts(head, shared).await;
        let parts = parts.map_err(|rejection| Failure::invalid(rejection.body_text()))?;
        Ok(Self {
            here: Address::new(format!("{}{}", shared.prefix(), head.uri.path()), head.uri.query().unwrap_or_default()),
            shared: shared.clone(),
            theme: theme(&head.headers),
            wants_stream: head.headers.get(ACCEPT).is_some_and(|accepted| accepted == "text/event-stream"),
            parts: parts.iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        })
    }
}

fn theme(headers: &HeaderMap) -> Option<&'static str> {
    let mut cookies =
        headers.get_all(COOKIE).iter().filter_map(|line| line.to_str().ok()).flat_map(|line| line.split(';'));
    let chosen = cookies.find_map(|cookie| cookie.trim().strip_prefix("tiphys.theme="))?;
    ["light", "dark"].into_iter().find(|theme| *theme == chosen)
}
