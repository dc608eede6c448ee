//! `metricsConfig`.

use serde_json::Value;
use tiphys_api::duration;

use super::{Config, ConfigError, flag, invalid, object, text};
use crate::telemetry::{MetricsConfig, Modifier};

const FIELDS: [&str; 9] =
    ["enabled", "path", "port", "metricsTTL", "modifiers", "secure", "temporality", "ignoreErrors", "disableLegacy"];
/// The last of those.
const WITHOUT_EFFECT: [(&str, &str); 3] = [
    ("temporality", "metrics are not sent over OTLP"),
    ("ignoreErrors", "no scrape fails for one metric"),
    ("disableLegacy", "there are no legacy metrics"),
];

impl Config {
    pub(super) fn set_metrics(&mut self, key: &str, value: Value) -> Result<(), ConfigError> {
        let [enabled, path, port, ttl, modifiers, secure, unused @ ..] = self.fields(key, value, FIELDS)?;
        let at = |field: &str| format!("{key}.{field}");
        let optional = |field, value: Value| if value.is_null() { Ok(None) } else { text(&at(field), value) };
        for ((field, why), _) in WITHOUT_EFFECT.iter().zip(unused).filter(|(_, value)| !value.is_null()) {
            self.warnings.push(format!("{key}.{field} has no effect: {why}"));
        }
        let requires_tls = flag(&at("secure"), &secure)? == Some(true);
        let path = optional("path", path)?;
        if path.as_ref().is_some_and(|path| !path.starts_with('/')) {
            return Err(invalid(&at("path"), "it must start with a slash"));
        }
        let port = serde_json::from_value::<Option<u16>>(port).map_err(|error| invalid(&at("port"), error))?;
        let ttl = optional("metricsTTL", ttl)?.map(|text| duration::parse(&text)).transpose();
        let ttl = ttl.map_err(|error| invalid(&at("metricsTTL"), error))?.filter(|ttl| ttl.is_positive());
        let modifiers = object(&at("modifiers"), modifiers)?.into_iter().map(|(name, value)| {
            let read = serde_json::from_value::<Option<Modifier>>(value);
            let mut modifier = read.map_err(|it| invalid(&at(&format!("modifiers.{name}")), it))?.unwrap_or_default();
            modifier.histogram_buckets.sort_by(f64::total_cmp);
            modifier.histogram_buckets.dedup();
            Ok((name, modifier))
        });
        let (enabled, modifiers) = (flag(&at("enabled"), &enabled)?, modifiers.collect::<Result<_, ConfigError>>()?);
        self.metrics =
            MetricsConfig { enabled, port: port.filter(|&port| port != 0), path, requires_tls, ttl, modifiers };
        Ok(())
    }
}
