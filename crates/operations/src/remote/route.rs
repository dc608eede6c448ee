//! The path and the query of a request.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::cluster::Error;

const PAGE_SIZE: usize = 250;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[derive(Clone)]
pub(crate) struct Route {
    segments: Vec<String>,
    query: Vec<(&'static str, String)>,
}

impl Route {
    /// Under `/api/v1`.
    pub(crate) fn of(segments: &[&str]) -> Self {
        Self { segments: segments.iter().map(|segment| (*segment).to_owned()).collect(), query: Vec::new() }
    }

    pub(crate) fn then(mut self, segment: &str) -> Self {
        self.segments.push(segment.to_owned());
        self
    }

    /// An empty value is left out.
    pub(crate) fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.extend(Some((name, value.to_string())).filter(|(_, value)| !value.is_empty()));
        self
    }

    pub(crate) fn maybe(self, name: &'static str, value: Option<impl ToString>) -> Self {
        self.with(name, value.map(|value| value.to_string()).unwrap_or_default())
    }

    pub(crate) fn flag(self, name: &'static str, is_set: bool) -> Self {
        self.maybe(name, is_set.then_some(true))
    }

    pub(crate) fn paged(self) -> Self {
        self.with("listOptions.limit", PAGE_SIZE)
    }

    /// A proxy would resolve a segment of dots, however it is escaped.
    pub(super) fn finish(self) -> Result<String, Error> {
        if let Some(name) = self.segments.iter().find(|segment| matches!(segment.as_str(), "." | "..")) {
            return Err(Error::BadName { what: "a name", name: name.clone() });
        }
        let escape = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
        let path = self.segments.iter().map(|segment| escape(segment)).collect::<Vec<_>>().join("/");
        let query = self.query.iter().map(|(name, value)| format!("{name}={}", escape(value))).collect::<Vec<_>>();
        Ok(format!("/api/v1/{path}{}{}", if query.is_empty() { "" } else { "?" }, query.join("&")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_segment_and_a_value_one_parameter() {
        let route =
            Route::of(&["repositories", "https://a/b?c"]).with("p", "x&y=z").with("empty", "").flag("no", false);
        assert_eq!(route.finish().unwrap(), "/api/v1/repositories/https%3A%2F%2Fa%2Fb%3Fc?p=x%26y%3Dz");
        assert!(Route::of(&["projects", ".."]).finish().is_err());
    }
}
