//! All the series of a process, as `metricsConfig` shapes them.

use std::collections::HashSet;

use jiff::Timestamp;

use super::registry::Registry;
use super::{MetricsConfig, Observation, Sample, Shape, catalog};

const MAX_BUILT_IN_BYTES: usize = 64 << 20;
const MAX_CUSTOM_BYTES: usize = 8 << 20;
const MAX_REMEMBERED_WARNINGS: usize = 256;

pub struct Store {
    config: MetricsConfig,
    built_in: Registry,
    /// Apart, so that no workflow can push out the controller's own.
    custom: Registry,
    /// A loop would repeat one for each of its items.
    warnings: HashSet<String>,
}

impl Default for Store {
    fn default() -> Self {
        let [built_in, custom] = [MAX_BUILT_IN_BYTES, MAX_CUSTOM_BYTES].map(Registry::new);
        Self { config: MetricsConfig::default(), built_in, custom, warnings: HashSet::new() }
    }
}

impl Store {
    pub(crate) fn config(&self) -> &MetricsConfig {
        &self.config
    }

    /// Takes an observation of a decision that took `seconds`. Spans are not kept.
    pub fn take(&mut self, observation: Observation, seconds: f64, now: Timestamp) {
        match observation {
            Observation::Sample(sample) => self.record(sample, now),
            Observation::Timed(sample) => self.record(Sample { value: sample.value + seconds, ..sample }, now),
            Observation::Gone(object) => {
                self.built_in.forget(&object);
                self.custom.forget(&object);
            }
            Observation::Configured(config) => self.configure(config),
            Observation::Span(_) => {}
        }
    }

    /// A metric whose modifier changes starts afresh, since its old series have other labels or bounds.
    pub(crate) fn configure(&mut self, config: MetricsConfig) {
        for registry in [&mut self.built_in, &mut self.custom] {
            registry.keep_metrics(|name| self.config.modifier(name) == config.modifier(name));
        }
        self.config = config;
    }

    fn record(&mut self, mut sample: Sample, now: Timestamp) {
        if let Some(modifier) = self.config.modifier(&sample.metric.name) {
            if modifier.disabled {
                return;
            }
            sample.labels.retain(|(key, _)| modifier.disabled_attributes.iter().all(|disabled| disabled != key));
            if sample.metric.shape.is_histogram() && !modifier.histogram_buckets.is_empty() {
                sample.metric.shape = Shape::Histogram(modifier.histogram_buckets.clone().into());
            }
        }
        sample.labels.sort_by(|a, b| a.0.cmp(&b.0));
        sample.labels.dedup_by(|a, b| a.0 == b.0);
        let outcome = match sample.is_custom {
            true if catalog::ALL.iter().any(|it| it.clashes_with(&sample.metric)) => {
                Err(format!("{} has the name of a built-in metric", sample.metric.name))
            }
            true => self.custom.record(sample, now),
            false => self.built_in.record(sample, now),
        };
        outcome.unwrap_or_else(|why| self.warn_once(why));
    }

    fn warn_once(&mut self, why: String) {
        if self.warnings.len() >= MAX_REMEMBERED_WARNINGS {
            self.warnings.clear();
        }
        if !self.warnings.contains(&why) {
            tracing::warn!("the values of a custom metric are dropped: {why}");
            self.warnings.insert(why);
        }
    }

    /// A copy, for a scrape to add its gauges to and print without holding anybody up. The controllers' own gauges are
    /// as many as their objects, and all are printed.
    #[must_use]
    pub fn snapshot(&mut self, now: Timestamp) -> Self {
        self.config.ttl.and_then(|ttl| now.checked_sub(ttl).ok()).into_iter().for_each(|it| self.custom.expire(it));
        let (built_in, custom) = (self.built_in.copy(usize::MAX), self.custom.copy(MAX_CUSTOM_BYTES));
        Self { config: self.config.clone(), built_in, custom, warnings: self.warnings.clone() }
    }

    pub fn into_text(mut self, gauges: Vec<Sample>, now: Timestamp) -> String {
        gauges.into_iter().for_each(|gauge| self.record(Sample { owner: None, ..gauge }, now));
        format!("{}{}", self.built_in, self.custom)
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;
    use serde_json::json;
    use tiphys_workflow::run::{Measure, MeasureKind};

    use super::*;
    use crate::seam::Kind;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn custom(name: &str, kind: MeasureKind, label: &str, value: f64) -> Observation {
        let labels = [("k".to_owned(), label.to_owned())].into();
        let measure = Measure { name: name.to_owned(), help: "a\nb".to_owned(), labels, kind, value };
        Sample::custom(measure, &Kind::WORKFLOW.at("n", "w")).into()
    }

    fn store_of(observations: impl IntoIterator<Item = Observation>) -> Store {
        let mut store = Store::default();
        observations.into_iter().for_each(|observation| store.take(observation, 0.0, NOW));
        store
    }

    fn values(store: &mut Store, now: Timestamp) -> Vec<String> {
        let text = store.snapshot(now).into_text(Vec::new(), now).replace("argo_workflows_", "");
        text.lines().filter(|line| !line.starts_with('#')).map(str::to_owned).collect()
    }

    #[test]
    fn a_users_text_stays_within_its_label_and_no_name_has_two_meanings() {
        let mut store = store_of([
            custom("c", MeasureKind::Counter, "\"\n\\", 2.0),
            custom("c", MeasureKind::Gauge, "other", 1.0),
            custom("gauge", MeasureKind::Gauge, "built in", 1.0),
            custom("error", MeasureKind::Histogram(Vec::new()), "error_count is built in", 1.0),
            custom("h", MeasureKind::Histogram(Vec::new()), "", 1.0),
            custom("h_sum", MeasureKind::Gauge, "taken", 1.0),
        ]);
        let expected = [r#"c{k="\"\n\\"} 2"#, r#"h_bucket{le="+Inf"} 1"#, "h_sum 1", "h_count 1"];
        assert_eq!(values(&mut store, NOW), expected);
    }

    #[test]
    fn modifiers_merge_series_and_move_bounds_and_only_histograms_outlast_the_ttl() {
        let modifiers = json!({"h": {"disabledAttributes": ["k"], "histogramBuckets": [2]}, "x": {"disabled": true}});
        let (ttl, modifiers) = (Some(SignedDuration::from_secs(5)), serde_json::from_value(modifiers).unwrap());
        let mut store = store_of([
            Observation::Configured(MetricsConfig { ttl, modifiers, ..MetricsConfig::default() }),
            custom("h", MeasureKind::Histogram(vec![1.0]), "a", 2.0),
            custom("h", MeasureKind::Histogram(vec![1.0]), "b", 3.0),
            custom("g", MeasureKind::Gauge, "a", 1.0),
            custom("x", MeasureKind::Gauge, "a", 1.0),
        ]);
        let all = [r#"g{k="a"} 1"#, r#"h_bucket{le="2"} 1"#, r#"h_bucket{le="+Inf"} 2"#, "h_sum 5", "h_count 2"];
        assert_eq!(values(&mut store, NOW), all);
        assert_eq!(values(&mut store, NOW + SignedDuration::from_secs(6)), all[1..]);
    }

    #[test]
    fn an_object_that_is_made_again_counts_from_zero() {
        let cron = |name: &str| Kind::CRON.at("n", name);
        let run = |name: &str| Observation::from(catalog::CRON_RUNS.one(&[]).about(cron(name)));
        let mut store =
            store_of([run("a"), run("b"), Observation::Gone(cron("a")), Observation::Gone(cron("b")), run("a")]);
        assert_eq!(values(&mut store, NOW), [r#"cronworkflows_triggered_total{name="a",namespace="n"} 1"#]);
    }

    #[test]
    fn a_flood_of_custom_series_pushes_out_only_the_stalest_of_its_own_kind() {
        let wide =
            |at: i64| custom("h", MeasureKind::Histogram((0..99).map(f64::from).collect()), &at.to_string(), 1.0);
        let mut store = store_of([catalog::ERRORS.one(&[]).into()]);
        // Ten at each instant.
        (0..2000).for_each(|at| store.take(wide(at), 0.0, NOW + SignedDuration::from_secs(at / 10)));
        let values = values(&mut store, NOW);
        let has = |at: i64| values.contains(&format!("h_count{{k=\"{at}\"}} 1"));
        assert_eq!((values[0].as_str(), has(0), (1600..2000).all(has)), ("error_count 1", false, true));
        assert!(values.iter().map(String::len).sum::<usize>() < MAX_CUSTOM_BYTES && !has(1000));
    }
}
