//! An object that is kept whole.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use serde_json::Value;
use tiphys_gitops::health::{CheckError, Health};
use tiphys_gitops::resource::{Resource, ResourceError};
use tiphys_gitops::settings::IgnoreStatus;

use crate::apps::desk::Desk;
use crate::plane::Rules;
use crate::seam::JobId;

#[derive(Clone)]
pub(in crate::apps) struct Live {
    pub(in crate::apps) resource: Resource,
    pub(in crate::apps) health: Result<Option<Health>, Box<CheckError>>,
    /// Of all that a comparison reads.
    fingerprint: u64,
    assessed: JobId,
}

impl Live {
    pub(super) fn new(object: &Value, rules: &Rules, desk: &Desk) -> Result<Self, ResourceError> {
        let resource = Resource::new(object)?;
        let skips_status = match rules.settings.compare.ignore_status {
            IgnoreStatus::All => true,
            IgnoreStatus::Crd => resource.key().is_definition(),
            IgnoreStatus::None => false,
        };
        let (health, fingerprint) = (assess(object, rules, desk.now), fingerprint(object, skips_status));
        Ok(Self { resource, health, fingerprint, assessed: desk.moment() })
    }

    /// Whether an app would have the same status with either.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint && self.health == other.health
    }

    /// A script may read the clock, so health can change with no event.
    pub(super) fn reassess(&mut self, since: JobId, rules: &Rules, desk: &Desk) {
        let key = self.resource.key();
        if self.assessed < since && rules.checks.judges(&key.group, &key.kind) {
            (self.health, self.assessed) = (assess(&self.resource.to_json(), rules, desk.now), desk.moment());
        }
    }
}

fn assess(object: &Value, rules: &Rules, now: Timestamp) -> Result<Option<Health>, Box<CheckError>> {
    rules.checks.assess(object, now).map_err(Box::new)
}

fn fingerprint(object: &Value, skips_status: bool) -> u64 {
    let mut hasher = DefaultHasher::new();
    let mut take = |map: &Value, skipped: &[&str]| {
        let members = map.as_object().into_iter().flatten();
        members.filter(|(name, _)| !skipped.contains(&name.as_str())).for_each(|member| member.hash(&mut hasher));
    };
    take(object, if skips_status { &["metadata", "status"] } else { &["metadata"] });
    take(&object["metadata"], &["resourceVersion", "generation", "managedFields"]);
    for manager in object["metadata"]["managedFields"].as_array().into_iter().flatten() {
        if manager["subresource"] != "status" {
            take(manager, &["time"]);
        }
    }
    hasher.finish()
}
