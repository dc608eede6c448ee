//! The keys of the controller's config that concern clean-up.

use jiff::SignedDuration;
use serde_json::Value;
use tiphys_api::duration;

use super::{Config, ConfigError, invalid};

const DEFAULT_POD_DELAY: SignedDuration = SignedDuration::from_secs(5);
const RETENTION_FIELDS: [&str; 3] = ["completed", "failed", "errored"];

#[derive(Clone, Debug, PartialEq)]
pub(in crate::workflows) struct CleanUp {
    pub(in crate::workflows) pod_delay: SignedDuration,
    /// How many Succeeded, Failed and Error workflows are kept.
    pub(in crate::workflows) retention: Option<[usize; 3]>,
}

impl Default for CleanUp {
    fn default() -> Self {
        Self { pod_delay: DEFAULT_POD_DELAY, retention: None }
    }
}

impl Config {
    pub(super) fn set_pod_delay(&mut self, key: &str, value: &Value) -> Result<(), ConfigError> {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        self.clean_up.pod_delay = duration::parse_go(&text).map_err(|error| invalid(key, error))?;
        if self.clean_up.pod_delay.is_negative() { Err(invalid(key, format!("{text} is negative"))) } else { Ok(()) }
    }

    /// Only pods that have ended are collected, and Kubernetes removes those at once whatever their grace period.
    pub(super) fn check_pod_grace(&mut self, key: &str, value: &Value) -> Result<(), ConfigError> {
        count(key, value)?;
        self.warnings.push(format!("{key} has no effect: a pod that has ended gets no grace period"));
        Ok(())
    }

    pub(super) fn set_retention(&mut self, key: &str, value: Value) -> Result<(), ConfigError> {
        let (given, mut limits) = (self.fields(key, value, RETENTION_FIELDS)?, [0; 3]);
        for ((field, value), limit) in RETENTION_FIELDS.into_iter().zip(given).zip(&mut limits) {
            if value.is_null() {
                self.warnings.push(format!("{key}.{field} is not set, so no {field} workflow is kept"));
            } else {
                *limit = count(&format!("{key}.{field}"), &value)?;
            }
        }
        self.clean_up.retention = Some(limits);
        Ok(())
    }
}

fn count(path: &str, value: &Value) -> Result<usize, ConfigError> {
    let count = value.as_u64().and_then(|count| usize::try_from(count).ok());
    count.ok_or_else(|| invalid(path, format!("expected a whole number that is not negative, found {value}")))
}
