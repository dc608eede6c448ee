//! `resource.customizations`, as one YAML document and as keys of the form `resource.customizations.TYPE.GROUP_KIND`.

use std::collections::BTreeMap;

use tiphys_api::FieldPath;
use tiphys_api::cd::{KnownTypeField, OverrideIgnoreDiff, RawResourceOverride, ResourceActions};

use super::reader::{Reader, at, unknown};
use super::unread::UPDATES_NEED_NO_RULES;

const DOCUMENT: &str = "resource.customizations";
const PREFIX: &str = "resource.customizations.";

/// What the administrator says about one kind.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ResourceOverride {
    pub health_lua: String,
    pub use_open_libs: bool,
    pub ignore_differences: OverrideIgnoreDiff,
    pub ignore_resource_updates: OverrideIgnoreDiff,
    pub known_type_fields: Vec<KnownTypeField>,
    pub actions: ResourceActions,
}

/// A key of its own replaces what the document says of the same kind and type.
pub(super) fn read(config: &mut Reader) -> BTreeMap<String, ResourceOverride> {
    let mut overrides = read_document(config);
    for (key, text) in config.starting_with(PREFIX) {
        let path = at(key);
        let Some((type_, group_kind)) = key[PREFIX.len()..].split_once('.') else {
            config.warn(&path, unknown("key", None));
            continue;
        };
        if group_kind.is_empty() || group_kind.matches('_').count() > 1 {
            config.fail(&path, "the key must end in GROUP_KIND, KIND or all");
            continue;
        }
        let group_kind = if group_kind == "all" { "*/*".to_owned() } else { group_kind.replace('_', "/") };
        let found = overrides.entry(group_kind).or_default();
        warn_if_idle(config, &path, type_);
        match type_ {
            "health" => text.clone_into(&mut found.health_lua),
            "useOpenLibs" => found.use_open_libs = config.flag(key, false),
            "ignoreDifferences" => found.ignore_differences = config.record(&path, text),
            "ignoreResourceUpdates" => found.ignore_resource_updates = config.record(&path, text),
            "knownTypeFields" => found.known_type_fields = config.list(&path, text),
            "actions" => found.actions = read_actions(config, &path, text),
            _ => config.fail(
                &path,
                format!(
                    "{type_:?} is not health, useOpenLibs, ignoreDifferences, ignoreResourceUpdates, knownTypeFields or \
                     actions"
                ),
            ),
        }
    }
    overrides
}

fn read_document(config: &mut Reader) -> BTreeMap<String, ResourceOverride> {
    let text = config.text(DOCUMENT);
    let mut overrides = BTreeMap::new();
    for (group_kind, value) in config.entries(&at(DOCUMENT), text) {
        let path = at(DOCUMENT).key(&group_kind);
        if group_kind.matches('/').count() > 1 {
            config.warn(&path, "matches no kind: the key must be GROUP/KIND or KIND, with no version");
        }
        for type_ in value.as_object().into_iter().flat_map(|types| types.keys()) {
            warn_if_idle(config, &path.key(type_), type_);
        }
        let raw: RawResourceOverride = config.decode(&path, value);
        let found = ResourceOverride {
            health_lua: raw.health_lua,
            use_open_libs: raw.use_open_libs,
            ignore_differences: config.record(&path.key("ignoreDifferences"), &raw.ignore_differences),
            ignore_resource_updates: config.record(&path.key("ignoreResourceUpdates"), &raw.ignore_resource_updates),
            known_type_fields: raw.known_type_fields,
            actions: read_actions(config, &path.key("actions"), &raw.actions),
        };
        overrides.insert(group_kind, found);
    }
    overrides
}

fn warn_if_idle(config: &mut Reader, path: &FieldPath, type_: &str) {
    match type_ {
        "ignoreResourceUpdates" => config.warn(path, UPDATES_NEED_NO_RULES),
        "knownTypeFields" => {
            config.warn(path, "has no effect: quantities and durations are compared by value in every kind")
        }
        _ => {}
    }
}

/// Argo CD reads actions only when one is run, so a fault in them stops nothing else.
fn read_actions(config: &mut Reader, path: &FieldPath, text: &str) -> ResourceActions {
    let earlier_errors = config.errors.len();
    let actions = config.record(path, text);
    config.warnings.extend(config.errors.drain(earlier_errors..));
    actions
}
