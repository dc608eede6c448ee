//! `resource.compareoptions`.

use serde_json::Value;
use tiphys_api::suggest;

use super::reader::{Reader, at, unknown};
use super::unread::UPDATES_NEED_NO_RULES;

const KEY: &str = "resource.compareoptions";
const AGGREGATED_ROLES: &str = "ignoreAggregatedRoles";
const STATUS: &str = "ignoreResourceStatusField";
const ON_UPDATES: &str = "ignoreDifferencesOnResourceUpdates";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CompareOptions {
    pub ignore_status: IgnoreStatus,
}

/// The kinds whose `status` is left out of a diff.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IgnoreStatus {
    #[default]
    All,
    Crd,
    None,
}

impl CompareOptions {
    pub(super) fn read(config: &mut Reader) -> Self {
        let mut options = Self::default();
        let text = config.text(KEY);
        for (name, value) in config.entries(&at(KEY), text) {
            let path = at(KEY).key(&name);
            match (name.as_str(), &value) {
                (AGGREGATED_ROLES | ON_UPDATES | STATUS, Value::Null) => {}
                (AGGREGATED_ROLES, Value::Bool(true)) => {}
                (AGGREGATED_ROLES, Value::Bool(false)) => {
                    config.warn(&path, "has no effect: the rules that Kubernetes gathers into a role are never drift");
                }
                (ON_UPDATES, Value::Bool(_)) => config.warn(&path, UPDATES_NEED_NO_RULES),
                (AGGREGATED_ROLES | ON_UPDATES, _) => config.fail(&path, "expected true or false"),
                // YAML reads a bare `off` as false.
                (STATUS, Value::Bool(false)) => options.ignore_status = IgnoreStatus::None,
                (STATUS, _) => match value.as_str() {
                    Some("" | "all") => {}
                    Some("crd") => options.ignore_status = IgnoreStatus::Crd,
                    Some("none" | "off" | "false") => options.ignore_status = IgnoreStatus::None,
                    _ => config.warn(&path, format!("{value} is not all, crd or none; all is used")),
                },
                _ => config.warn(&path, unknown("field", suggest(&name, [AGGREGATED_ROLES, STATUS, ON_UPDATES]))),
            }
        }
        options
    }
}
