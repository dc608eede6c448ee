//! Secrets outside Secrets: in errors, in URLs, and in the parameters from which a chart makes a Secret.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use tiphys_api::cd::names::label::SECRET_TYPE;

use super::report::Report;
use super::world::World;

const MASK: &str = "++++++++";
/// A shorter value would be found in every text.
const MIN_LENGTH: usize = 6;
/// The fields of an app or a set that may feed a Secret.
const PARAMETERS: [&str; 5] = ["helm", "kustomize", "plugin", "jsonnet", "generators"];
/// The keys of a cluster's or a repository's Secret that only say which it is.
const NAMING_KEYS: [&str; 6] = ["name", "server", "url", "project", "type", "namespaces"];

/// The longest first.
struct Values(Vec<String>);

pub(super) fn secrets(report: &mut Report, worlds: [&World; 2]) {
    let values = Values::of(worlds);
    let messages = report.gaps.iter_mut().map(|gap| &mut gap.cause).chain(&mut report.warnings);
    messages.for_each(|message| values.hide(message));
    for entry in &mut report.entries {
        let objects = entry.objects.iter_mut().flat_map(|object| [&mut object.before, &mut object.after]);
        for manifest in objects.chain([&mut entry.before, &mut entry.after]) {
            let is_app = matches!(manifest["kind"].as_str(), Some("Application" | "ApplicationSet"));
            values.hide_within(manifest, is_app, false);
        }
    }
}

impl Values {
    fn of(worlds: [&World; 2]) -> Self {
        let apps = worlds.iter().flat_map(|world| world.apps());
        let rendered = apps.flat_map(|(_, app)| app.objects.values().chain(app.hooks.values()));
        let rendered = rendered.filter(|object| object.key().is_secret()).map(|secret| secret.to_json());
        let given = worlds.iter().flat_map(|world| &world.configuration).filter(|(key, _)| key.is_secret());
        let mut values = BTreeSet::new();
        for secret in rendered.chain(given.map(|(_, secret)| secret.clone())) {
            let is_registration = !secret["metadata"]["labels"][SECRET_TYPE].is_null();
            let fields = ["data", "stringData"].into_iter().filter_map(|field| secret[field].as_object()).flatten();
            let private = fields.filter(|(key, _)| !(is_registration && NAMING_KEYS.contains(&key.as_str())));
            for text in private.filter_map(|(_, value)| value.as_str()) {
                let decoded = STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
                values.extend(decoded.iter().map(String::as_str).chain([text]).map(|it| it.trim().to_owned()));
            }
        }
        let mut values = Vec::from_iter(values.into_iter().filter(|value| value.len() >= MIN_LENGTH));
        values.sort_by_key(|value| Reverse(value.len()));
        Self(values)
    }

    fn hide(&self, text: &mut String) {
        for value in &self.0 {
            if text.contains(value) {
                *text = text.replace(value, MASK);
            }
        }
        hide_passwords(text);
    }

    fn hide_within(&self, value: &mut Value, is_app: bool, is_parameter: bool) {
        match value {
            Value::String(text) if is_parameter => self.hide(text),
            Value::String(text) => hide_passwords(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_within(item, is_app, is_parameter)),
            Value::Object(fields) => {
                for (key, field) in fields {
                    self.hide_within(field, is_app, is_parameter || (is_app && PARAMETERS.contains(&key.as_str())));
                }
            }
            _ => {}
        }
    }
}

/// Over HTTP the user's name goes too, since it is often a token.
fn hide_passwords(text: &mut String) {
    let mut position = 0;
    while let Some(found) = text[position..].find("://") {
        let (is_http, start) =
            (["http", "https"].iter().any(|it| text[..position + found].ends_with(it)), position + found + 3);
        let authority = text[start..].split(|next: char| next.is_whitespace() || "/\"'".contains(next)).next();
        let user = authority.and_then(|authority| authority.rsplit_once('@')).map(|(user, _)| user);
        if let Some(length) = user.filter(|user| is_http || user.contains(':')).map(str::len) {
            text.replace_range(start..start + length, MASK);
        }
        position = start;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_go_from_every_url_in_a_text() {
        let mut text = "https://token@a/b@c ssh://git@a postgres://u:p@ss@db é://".to_owned();
        hide_passwords(&mut text);
        assert_eq!(text, "https://++++++++@a/b@c ssh://git@a postgres://++++++++@db é://");
    }
}
