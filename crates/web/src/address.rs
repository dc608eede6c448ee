//! Addresses of pages. All that a view shows follows from its address.

use std::fmt;

use maud::Render;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    /// Encoded, with the server's prefix.
    path: String,
    query: Vec<(String, String)>,
}

impl Address {
    /// Both parts are encoded already.
    pub(crate) fn new(path: String, query: &str) -> Self {
        let decode = |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        Self { path, query: pairs.map(|(key, value)| (decode(key), decode(value))).collect() }
    }

    /// Empty if the key is not there.
    pub(crate) fn get(&self, key: &str) -> &str {
        self.query.iter().find(|(given, _)| given == key).map_or("", |(_, value)| value)
    }

    /// Of a key that may be repeated.
    pub(crate) fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        self.query.iter().filter(move |(given, _)| given == key).map(|(_, value)| value.as_str())
    }

    /// Those that a key lists, by commas or by being repeated.
    pub(crate) fn listed(&self, key: &str) -> impl Iterator<Item = &str> {
        self.all(key).flat_map(|values| values.split(',')).map(str::trim).filter(|value| !value.is_empty())
    }

    pub(crate) fn last_segment(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// Whether a browser would stay on this site. It reads `//host`, `/\host` and these with a tab in between as another.
    pub(crate) fn is_own(&self) -> bool {
        let is_plain = self.path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        is_plain && self.path.starts_with('/') && !self.path.contains("//")
    }

    pub(crate) fn without_last_slash(&self) -> Option<Self> {
        Some(Self { path: self.path.strip_suffix('/')?.to_owned(), query: self.query.clone() })
    }

    /// An empty value takes the key away.
    #[must_use]
    pub(crate) fn with(&self, key: &str, value: &str) -> Self {
        let others = self.query.iter().filter(|(given, _)| given != key).cloned();
        let own = (!value.is_empty()).then(|| (key.to_owned(), value.to_owned()));
        Self { path: self.path.clone(), query: others.chain(own).collect() }
    }

    #[must_use]
    pub(crate) fn keeping(&self, keys: &[&str]) -> Self {
        let query = self.query.iter().filter(|(key, _)| keys.contains(&key.as_str())).cloned().collect();
        Self { path: self.path.clone(), query }
    }

    /// One level down. An empty segment adds nothing.
    #[must_use]
    pub(crate) fn join(&self, segment: &str) -> Self {
        let slash = if segment.is_empty() { "" } else { "/" };
        let path = format!("{}{slash}{}", self.path, utf8_percent_encode(segment, RESERVED));
        Self { path, query: self.query.clone() }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        self.query.iter().enumerate().try_for_each(|(index, (key, value))| {
            let lead = if index == 0 { '?' } else { '&' };
            write!(f, "{lead}{}={}", utf8_percent_encode(key, RESERVED), utf8_percent_encode(value, RESERVED))
        })
    }
}

impl Render for Address {
    fn render_to(&self, buffer: &mut String) {
        self.to_string().render_to(buffer);
    }
}

/// A user's address, if following it can run no script.
pub(crate) fn outside(address: &str) -> Option<&str> {
    let (scheme, _) = address.split_once("://")?;
    ["http", "https"].iter().any(|safe| scheme.eq_ignore_ascii_case(safe)).then_some(address)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_survives_as_one_segment_or_value() {
        let address = Address::new("/p".into(), "a=1+2&b=x").join("../a?b#c").with("b", "&=\"<é");
        let text = address.to_string();
        assert_eq!(text, "/p/..%2Fa%3Fb%23c?a=1%202&b=%26%3D%22%3C%C3%A9");
        assert_eq!(Address::new(String::new(), text.split_once('?').unwrap().1).get("b"), "&=\"<é");
    }

    #[test]
    fn a_path_that_leads_to_another_site_is_not_our_own() {
        let is_own = |path: &str| Address::new(path.to_owned(), "").is_own();
        assert!(is_own("/workflows/a/b"));
        for path in ["", "//example.com", "/\\example.com", "/\t/example.com", "/.//example.com", "https://example.com"]
        {
            assert!(!is_own(path), "{path}");
        }
    }

    #[test]
    fn only_web_addresses_become_links() {
        assert!(outside("HTTPS://example.com/a").is_some());
        for address in ["javascript://%0aalert(1)", " https://a", "data:text/html,https://a", "//example.com", ""] {
            assert_eq!(outside(address), None, "{address}");
        }
    }
}
