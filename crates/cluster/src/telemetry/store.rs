//! All the series of a process, as `metricsConfig` shapes them.

use std::collections::HashSet;

use jiff::Timestamp;

use super::registry::Registry;
use super::{MetricsConfig, Observation, Sample, Shape, Span, catalog};

const MAX_BUILT_IN_SERIES: usize = 100_000;
const MAX_CUSTOM_SERIES: usize = 20_000;

pub(crate) struct Store {
    config: MetricsConfig,
    built_in: Registry,
    /// Apart, so that no workflow can push out the controller's own.
    custom: Registry,
}

impl Default for Store {
    fn default() -> Self {
        let [built_in, custom] = [MAX_BUILT_IN_SERIES, MAX_CUSTOM_SERIES].map(Registry::new);
        Self { config: MetricsConfig::default(), built_in, custom }
    }
}

impl Store {
    pub(crate) fn serves(&self, path: &str) -> bool {
        self.config.enabled != Some(false) && path == self.config.path.as_deref().unwrap_or("/metrics")
    }

    /// Takes the observations of a decision that took `seconds`, and returns the spans among them.
    pub(crate) fn take(&mut self, observations: Vec<Observation>, seconds: f64, now: Timestamp) -> Vec<Span> {
        let (mut spans, mut gone) = (Vec::new(), HashSet::new());
        for observation in observations {
            match observation {
                Observation::Sample(sample) => self.record(sample, now),
                Observation::Timed(sample) => self.record(Sample { value: sample.value + seconds, ..sample }, now),
                Observation::Span(span) => spans.push(span),
                Observation::Gone(object) => _ = gone.insert(object),
                Observation::Configured(config) => self.configure(config),
            }
        }
        self.built_in.forget(&gone);
        self.custom.forget(&gone);
        spans
    }

    /// A metric whose modifier changes starts afresh, since its old series have other labels or bounds.
    fn configure(&mut self, config: MetricsConfig) {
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
            if matches!(sample.metric.shape, Shape::Histogram(_)) && !modifier.histogram_buckets.is_empty() {
                sample.metric.shape = Shape::Histogram(modifier.histogram_buckets.clone().into());
            }
        }
        sample.labels.sort();
        let outcome = match sample.is_custom {
            true if is_built_in(&sample.metric.name) => Err(format!("{} is a built-in metric", sample.metric.name)),
            true => self.custom.record(sample, now),
            false => self.built_in.record(sample, now),
        };
        outcome.unwrap_or_else(|why| tracing::warn!("a value of a custom metric is dropped: {why}"));
    }

    /// A copy, for a scrape to add its gauges to and print without holding anybody up.
    pub(crate) fn snapshot(&mut self, now: Timestamp) -> Self {
        self.config.ttl.and_then(|ttl| now.checked_sub(ttl).ok()).into_iter().for_each(|it| self.custom.expire(it));
        Self { config: self.config.clone(), built_in: self.built_in.unbounded(), custom: self.custom.unbounded() }
    }

    pub(crate) fn into_text(mut self, gauges: Vec<Sample>, now: Timestamp) -> String {
        gauges.into_iter().for_each(|gauge| self.record(gauge, now));
        format!("{}{}", self.built_in, self.custom)
    }
}

fn is_built_in(name: &str) -> bool {
    let mut rests = catalog::NAMES.iter().filter_map(|built_in| name.strip_prefix(built_in));
    rests.any(|rest| matches!(rest, "" | "_bucket" | "_sum" | "_count"))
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

    fn values(store: &mut Store, now: Timestamp) -> Vec<String> {
        let text = store.snapshot(now).into_text(Vec::new(), now).replace("argo_workflows_", "");
        text.lines().filter(|line| !line.starts_with('#')).map(str::to_owned).collect()
    }

    #[test]
    fn a_users_text_stays_within_its_label_and_no_metric_changes_its_type() {
        let mut store = Store::default();
        let observations = vec![
            custom("c", MeasureKind::Counter, "\"\n\\", 2.0),
            custom("c", MeasureKind::Gauge, "other", 1.0),
            custom("gauge", MeasureKind::Gauge, "built in", 1.0),
        ];
        store.take(observations, 0.0, NOW);
        assert_eq!(values(&mut store, NOW), [r#"c{k="\"\n\\"} 2"#]);
    }

    #[test]
    fn modifiers_merge_series_and_move_bounds_and_only_histograms_outlast_the_ttl() {
        let modifiers = json!({"h": {"disabledAttributes": ["k"], "histogramBuckets": [2]}, "x": {"disabled": true}});
        let (ttl, modifiers) = (Some(SignedDuration::from_secs(5)), serde_json::from_value(modifiers).unwrap());
        let mut store = Store::default();
        let observations = vec![
            Observation::Configured(MetricsConfig { ttl, modifiers, ..MetricsConfig::default() }),
            custom("h", MeasureKind::Histogram(vec![1.0]), "a", 2.0),
            custom("h", MeasureKind::Histogram(vec![1.0]), "b", 3.0),
            custom("g", MeasureKind::Gauge, "a", 1.0),
            custom("x", MeasureKind::Gauge, "a", 1.0),
        ];
        store.take(observations, 0.0, NOW);
        let all = [r#"g{k="a"} 1"#, r#"h_bucket{le="2"} 1"#, r#"h_bucket{le="+Inf"} 2"#, "h_sum 5", "h_count 2"];
        assert_eq!(values(&mut store, NOW), all);
        assert_eq!(values(&mut store, NOW + SignedDuration::from_secs(6)), all[1..]);
    }

    #[test]
    fn a_flood_of_custom_series_pushes_out_only_its_own_kind() {
        let mut store = Store::default();
        let flood = (0..=MAX_CUSTOM_SERIES).map(|at| custom("c", MeasureKind::Counter, &at.to_string(), 1.0));
        store.take([catalog::ERRORS.one(&[]).into()].into_iter().chain(flood).collect(), 0.0, NOW);
        let values = values(&mut store, NOW);
        assert_eq!((values[0].as_str(), values.len() - 1), ("error_count 1", MAX_CUSTOM_SERIES * 9 / 10));
    }
}
