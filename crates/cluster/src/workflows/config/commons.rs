//! The keys that limit all workflows together: `parallelism`, `namespaceParallelism`, `resourceRateLimit` and
//! `synchronization`.

use std::time::Duration;

use jiff::SignedDuration;
use serde_json::Value;
use tiphys_store::locks::Layout;

use super::super::commons::{Rate, SharedDatabase};
use super::database::{optional, positive, required};
use super::{Config, ConfigError, flag, invalid, settings};
use crate::seam::Object;

const SYNCHRONIZATION: &str = "synchronization";
pub(super) const KEYS: [&str; 4] = ["parallelism", "namespaceParallelism", "resourceRateLimit", SYNCHRONIZATION];
/// The width of the column.
const MAX_CONTROLLER_NAME_BYTES: usize = 64;

/// Zero is no limit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(in crate::workflows) struct CommonLimits {
    pub(in crate::workflows) parallelism: usize,
    pub(in crate::workflows) namespace_parallelism: usize,
    pub(in crate::workflows) rate: Option<Rate>,
    pub(in crate::workflows) database: Option<SharedDatabase>,
}

impl SharedDatabase {
    /// Only this key of the ConfigMap, so that a fault in another does not hide the limits.
    pub fn read(config_map: &Object) -> Result<Option<Self>, ConfigError> {
        let value = settings(config_map)?.remove(SYNCHRONIZATION).unwrap_or_default();
        Config::default().synchronization(value)
    }
}

impl Config {
    pub(super) fn set_common(&mut self, key: &str, value: Value) -> Result<(), ConfigError> {
        match key {
            "parallelism" => self.commons.parallelism = positive(key, &value)?.unwrap_or(0),
            "namespaceParallelism" => self.commons.namespace_parallelism = positive(key, &value)?.unwrap_or(0),
            "resourceRateLimit" => self.commons.rate = self.rate(key, value)?,
            _ => self.commons.database = self.synchronization(value)?,
        }
        Ok(())
    }

    fn rate(&mut self, path: &str, value: Value) -> Result<Option<Rate>, ConfigError> {
        let [limit, burst] = self.fields(path, value, ["limit", "burst"])?;
        if limit.is_null() && burst.is_null() {
            return Ok(None);
        }
        let interval = limit.as_f64().filter(|&limit| limit > 0.0).map(f64::recip);
        let interval = interval.and_then(|seconds| SignedDuration::try_from_secs_f64(seconds).ok());
        let refusal = || invalid(&format!("{path}.limit"), format!("expected pods a second, above 0, found {limit}"));
        let burst = positive(&format!("{path}.burst"), &burst)?.unwrap_or(1);
        Ok(Some(Rate { interval: interval.ok_or_else(refusal)?, burst }))
    }

    fn synchronization(&mut self, mut value: Value) -> Result<Option<SharedDatabase>, ConfigError> {
        let at = |key: &str| format!("{SYNCHRONIZATION}.{key}");
        let database = self.database(SYNCHRONIZATION, &mut value)?;
        let keys = [
            "controllerName",
            "enableAPI",
            "pollSeconds",
            "heartbeatSeconds",
            "inactiveControllerSeconds",
            "semaphoreLimitCacheSeconds",
            "limitTableName",
            "stateTableName",
            "controllerTableName",
            "lockTableName",
        ];
        let [name, api, poll, heartbeat, inactive, cache, tables @ ..] = self.fields(SYNCHRONIZATION, value, keys)?;
        if !cache.is_null() && cache != 0 {
            let why = "a limit is read only while something waits for it";
            self.warnings.push(format!("{} has no effect: {why}", at("semaphoreLimitCacheSeconds")));
        }
        let Some(database) = database else {
            let is_meant =
                [&name, &api, &poll, &heartbeat, &inactive].into_iter().chain(&tables).any(|it| !it.is_null());
            self.warnings.extend(is_meant.then(|| format!("{SYNCHRONIZATION} has no effect without postgresql")));
            return Ok(None);
        };
        let mut layout = Layout { may_create: !database.server.skips_migration, ..Layout::default() };
        let names = [&mut layout.limits, &mut layout.state, &mut layout.heartbeats, &mut layout.latches];
        for ((name, given), key) in names.into_iter().zip(tables).zip(&keys[6..]) {
            if let Some(given) = optional(&at(key), given)? {
                *name = given.parse().map_err(|why: String| invalid(&at(key), why))?;
            }
        }
        // Two controllers of one name would take each other's rows for their own, so it has no default.
        let controller = required(&at("controllerName"), name)?;
        if controller.len() > MAX_CONTROLLER_NAME_BYTES {
            return Err(invalid(&at("controllerName"), format!("it is over {MAX_CONTROLLER_NAME_BYTES} bytes long")));
        }
        let seconds = |key, value, usual| Ok(positive::<u32>(&at(key), value)?.unwrap_or(usual));
        Ok(Some(SharedDatabase {
            database,
            layout,
            enables_api: flag(&at("enableAPI"), &api)? == Some(true),
            controller,
            poll: Duration::from_secs(seconds("pollSeconds", &poll, 2)?.into()),
            heartbeat: Duration::from_secs(seconds("heartbeatSeconds", &heartbeat, 60)?.into()),
            inactive_after: seconds("inactiveControllerSeconds", &inactive, 600)?,
        }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_limit_that_makes_no_sense_is_refused_by_its_path() {
        let server = "postgresql: {host: db, userNameSecret: {name: s, key: u}, passwordSecret: {name: s, key: p}}";
        let cases = [
            ("parallelism: -1".to_owned(), "parallelism: -1"),
            ("namespaceParallelism: many".to_owned(), "namespaceParallelism: \"many\""),
            ("resourceRateLimit: {limit: 0, burst: 1}".to_owned(), "resourceRateLimit.limit: "),
            (format!("synchronization: {{{server}}}"), "synchronization.controllerName: it must be set"),
            (
                format!("synchronization: {{controllerName: c, stateTableName: 'a; drop table b', {server}}}"),
                "synchronization.stateTableName: \"a; drop table b\" is not a table's name",
            ),
        ];
        for (yaml, start) in cases {
            let config_map = Object::parse(&json!({"data": {"config": yaml}}).to_string()).unwrap();
            let error = Config::parse(&config_map).unwrap_err().to_string();
            assert!(error.starts_with(start), "{error}");
        }
    }
}
