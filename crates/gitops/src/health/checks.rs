//! Which check judges an object.

use jiff::Timestamp;
use serde_json::Value;
use tiphys_api::cd::HealthStatusCode;
use tiphys_api::cd::names::finalizer;

use super::field::Field;
use super::scripts::{self, Compiled, ScriptFolder, Scripts};
use super::{Health, rules};
use crate::lua;
use crate::settings::Settings;

/// The checks under one snapshot of the settings. By default, only the built-in rules.
#[derive(Debug, Default)]
pub struct Checks {
    configured: Scripts,
    folder: ScriptFolder,
    by_ready_condition: bool,
}

enum Check<'a> {
    Script(&'a Compiled),
    Rule(rules::Rule),
    ReadyCondition,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("failed to get resource health for {kind:?} with name {name:?} in namespace {namespace:?}: {cause}")]
pub struct CheckError {
    kind: String,
    name: String,
    namespace: String,
    cause: lua::Error,
}

impl CheckError {
    pub fn health(&self) -> Health {
        Health::new(HealthStatusCode::Unknown, self.cause.to_string())
    }
}

impl Checks {
    pub fn new(settings: &Settings, folder: &ScriptFolder) -> Self {
        Self {
            configured: Scripts::from_settings(settings),
            folder: folder.clone(),
            by_ready_condition: settings.health_by_ready_condition,
        }
    }

    /// Whether the health of this kind depends on more than an object's metadata.
    pub fn judges(&self, group: &str, kind: &str) -> bool {
        self.check(group, kind).is_some()
    }

    /// `None` if the object has no health. `now` is the time that scripts see.
    pub fn assess(&self, object: &Value, now: Timestamp) -> Result<Option<Health>, CheckError> {
        let field = Field(object);
        // The finalizer keeps a deleted hook around just so that its outcome can still be read.
        let is_held_hook = || field.items("metadata.finalizers").any(|held| held.0 == finalizer::HOOK);
        if field.has("metadata.deletionTimestamp") && !is_held_hook() {
            return Ok(Some(Health::new(HealthStatusCode::Progressing, "Pending deletion")));
        }
        let (group, kind) = field.group_and_kind();
        match self.check(group, kind) {
            None => Ok(None),
            Some(Check::Rule(rule)) => Ok(Some(rule(field))),
            Some(Check::ReadyCondition) => Ok(rules::by_ready_condition(field)),
            Some(Check::Script(script)) => scripts::run(script, object, now).map_err(|cause| CheckError {
                kind: kind.to_owned(),
                name: field.name().to_owned(),
                namespace: field.text("metadata.namespace").to_owned(),
                cause,
            }),
        }
    }

    /// [`Checks::assess`], with a failed script as Unknown.
    pub fn health(&self, object: &Value, now: Timestamp) -> Option<Health> {
        self.assess(object, now).unwrap_or_else(|error| Some(error.health()))
    }

    fn check(&self, group: &str, kind: &str) -> Option<Check<'_>> {
        let script = self.configured.find(group, kind).or_else(|| self.folder.0.find(group, kind));
        // A custom resource's group has a dot. Leaving out the rest spares the cache every ConfigMap and Secret.
        let may_be_ready = self.by_ready_condition && group.contains('.');
        (script.map(Check::Script))
            .or_else(|| rules::for_kind(group, kind).map(Check::Rule))
            .or(may_be_ready.then_some(Check::ReadyCondition))
    }
}
