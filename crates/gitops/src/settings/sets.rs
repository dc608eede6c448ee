//! What the controller of ApplicationSets may do to apps.

use tiphys_api::cd::{ApplicationSet, ApplicationsSyncPolicy};

use super::reader::{Reader, at};

/// It decides what is watched, so it is read at the start, and is no part of a snapshot.
pub const SET_NAMESPACES: &str = "applicationsetcontroller.namespaces";
pub const ROLLING_SYNC: &str = "applicationsetcontroller.enable.progressive.syncs";
const POLICY: &str = "applicationsetcontroller.policy";
const MAX_LISTED: &str = "applicationsetcontroller.status.max.resources.count";
const USUAL_MAX_LISTED: usize = 5_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SetSettings {
    policy: ApplicationsSyncPolicy,
    allows_policy_override: bool,
    pub preserved_annotations: Vec<String>,
    pub preserved_labels: Vec<String>,
    pub enables_rolling_sync: bool,
    pub guards_deletion: bool,
    pub is_dry_run: bool,
    /// How many apps a set's status lists. Zero is all.
    pub max_listed: usize,
}

impl SetSettings {
    pub(super) fn read(config: &mut Reader, parameters: &mut Reader) -> Self {
        parameters.text(SET_NAMESPACES);
        let named = parameters.text(POLICY);
        let policy = ApplicationsSyncPolicy::ALL.iter().copied().find(|policy| policy.as_str() == named);
        if policy.is_none() && !named.is_empty() {
            parameters.fail(&at(POLICY), format!("{named:?} is not sync, create-only, create-update or create-delete"));
        }
        let max_listed = match parameters.text(MAX_LISTED) {
            "" => Ok(USUAL_MAX_LISTED),
            given => given.parse().map_err(|_| parameters.fail(&at(MAX_LISTED), format!("{given:?} is no count"))),
        };
        let mut list = |key| {
            parameters.text(key).split(',').map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned).collect()
        };
        Self {
            preserved_annotations: list("applicationsetcontroller.global.preserved.annotations"),
            preserved_labels: list("applicationsetcontroller.global.preserved.labels"),
            policy: policy.unwrap_or(ApplicationsSyncPolicy::Sync),
            allows_policy_override: parameters
                .flag("applicationsetcontroller.enable.policy.override", policy.is_none()),
            enables_rolling_sync: parameters.flag(ROLLING_SYNC, true),
            guards_deletion: config.flag("tiphys.applicationset.deletionGuard", true),
            is_dry_run: parameters.flag("applicationsetcontroller.dryrun", false),
            max_listed: max_listed.unwrap_or(USUAL_MAX_LISTED),
        }
    }

    pub fn policy_of(&self, set: &ApplicationSet) -> ApplicationsSyncPolicy {
        let own = set.spec.sync_policy.as_ref().and_then(|policy| policy.applications_sync);
        own.filter(|_| self.allows_policy_override).unwrap_or(self.policy)
    }
}
