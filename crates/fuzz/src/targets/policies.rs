//! Policies and settings. In those that are a ConfigMap, the first line is a key and the rest its value.

use std::collections::BTreeMap;

use serde_json::json;
use tiphys_cluster::seam::Object;
use tiphys_cluster::workflows::Config;
use tiphys_gitops::rbac::{Policy, Request, Resource, Subject};
use tiphys_gitops::settings::Settings;

use super::{halves, text};

/// The first line is the mode of matching. No policy outweighs a denial, or grants anything to a stranger.
pub(super) fn rbac(bytes: &[u8]) -> bool {
    let text = text(bytes);
    let (mode, lines) = halves(&text);
    let parse = |more: &str| {
        let data = [("policy.matchMode", mode), ("policy.csv", lines), ("policy.more.csv", more)];
        Policy::parse(&data.map(|(key, value)| (key.to_owned(), value.to_owned())).into())
    };
    let allows = |policy: &Policy, name: &str| {
        let subject = Subject { name: Some(name.to_owned()), ..Subject::default() };
        policy.allows(&subject, Request { resource: Resource::Applications, action: "get", object: "web/a" })
    };
    let Ok(policy) = parse("") else { return false };
    allows(&policy, "kim");
    assert!(!allows(&policy, "\nstranger"));
    assert!(!allows(&parse("p, kim, applications, get, web/a, deny").expect("one more line is valid"), "kim"));
    true
}

/// A key that nothing reads changes nothing.
pub(super) fn settings(bytes: &[u8]) -> bool {
    let text = text(bytes);
    let (key, value) = halves(&text);
    let (mut data, none) = (BTreeMap::from([(key.to_owned(), value.to_owned())]), BTreeMap::new());
    let excludes = |data: &BTreeMap<_, _>| {
        let parsed = Settings::parse(data, &none).ok()?;
        Some(parsed.settings.excludes("apps", "Deployment", "https://example.com"))
    };
    drop(Settings::parse(&none, &data));
    let before = excludes(&data);
    data.insert("\nunread".to_owned(), value.to_owned());
    assert_eq!(excludes(&data), before);
    before.is_some()
}

pub(super) fn controller_config(bytes: &[u8]) -> bool {
    let text = text(bytes);
    let (key, value) = halves(&text);
    let object = Object::parse(&json!({"data": {key: value}}).to_string()).expect("it is an object");
    // Or each resync of the ConfigMap would count as an edit.
    Config::parse(&object).inspect(|config| assert_eq!(Config::parse(&object).ok().as_ref(), Some(config))).is_ok()
}
