//! Metrics and spans as data. Controllers hand them out with their plans, and the driver keeps and sends them.

pub(crate) mod catalog;
mod registry;
mod span;
mod store;

use std::borrow::Cow;
use std::collections::BTreeMap;

use jiff::SignedDuration;
use tiphys_workflow::run::{Measure, MeasureKind};

pub use self::span::{Span, SpanId};
pub use self::store::Store;
use crate::seam::Address;

const WORKFLOWS_PREFIX: &str = "argo_workflows_";

#[derive(Debug)]
pub enum Observation {
    Sample(Sample),
    /// A duration that ends with this decision. The driver, which has the clock, adds what the decision took.
    Timed(Sample),
    Span(Span),
    /// The object is deleted, and its series go with it.
    Gone(Address),
    Configured(MetricsConfig),
}

/// `metricsConfig` of the Workflow controller.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MetricsConfig {
    pub enabled: Option<bool>,
    pub port: Option<u16>,
    pub(crate) path: Option<String>,
    pub(crate) requires_tls: bool,
    /// How long a custom series lasts after its last value.
    pub(crate) ttl: Option<SignedDuration>,
    /// By the metric's name without its prefix.
    pub(crate) modifiers: BTreeMap<String, Modifier>,
}

#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Modifier {
    disabled: bool,
    disabled_attributes: Vec<String>,
    pub(crate) histogram_buckets: Vec<f64>,
}

impl MetricsConfig {
    fn modifier(&self, metric: &str) -> Option<&Modifier> {
        self.modifiers.get(metric.strip_prefix(WORKFLOWS_PREFIX)?)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Metric {
    name: Cow<'static, str>,
    help: Cow<'static, str>,
    shape: Shape,
}

#[derive(Clone, Debug, PartialEq)]
enum Shape {
    Counter,
    Gauge,
    Histogram(Cow<'static, [f64]>),
}

type Labels = Vec<(Cow<'static, str>, String)>;

/// A value that is added to a series, so that those which differ only in a disabled label sum up.
#[derive(Clone, Debug)]
pub struct Sample {
    metric: Metric,
    labels: Labels,
    value: f64,
    /// It takes the place of the series' value instead.
    replaces: bool,
    is_custom: bool,
    owner: Option<Address>,
}

impl Metric {
    pub(crate) fn sample(self, value: f64, labels: &[(&'static str, &str)]) -> Sample {
        let sample = Sample { metric: self, labels: Vec::new(), value, replaces: false, is_custom: false, owner: None };
        sample.with(labels)
    }

    pub(crate) fn one(self, labels: &[(&'static str, &str)]) -> Sample {
        self.sample(1.0, labels)
    }

    pub(crate) fn count(self, count: usize, labels: &[(&'static str, &str)]) -> Sample {
        self.sample(count as f64, labels)
    }
}

impl Sample {
    /// A workflow's own. Only a real-time gauge goes with its workflow: the others gather the values of many.
    pub(crate) fn custom(measure: Measure, workflow: &Address) -> Self {
        let Measure { name, help, labels, kind, value } = measure;
        let owner = (kind == MeasureKind::Realtime).then(|| workflow.clone());
        let (shape, replaces) = match kind {
            MeasureKind::Counter => (Shape::Counter, false),
            MeasureKind::Gauge | MeasureKind::Realtime => (Shape::Gauge, true),
            MeasureKind::GaugeChange => (Shape::Gauge, false),
            MeasureKind::Histogram(bounds) => (Shape::Histogram(bounds.into()), false),
        };
        let metric = Metric { name: format!("{WORKFLOWS_PREFIX}{name}").into(), help: help.into(), shape };
        // To Prometheus an empty label is an absent one, so the two must be one series.
        let labels = labels.into_iter().filter(|it| !it.1.is_empty()).map(|(key, value)| (key.into(), value)).collect();
        Self { metric, labels, value, replaces, is_custom: true, owner }
    }

    pub(crate) fn with(mut self, labels: &[(&'static str, &str)]) -> Self {
        self.labels.extend(labels.iter().map(|&(key, value)| (key.into(), value.to_owned())));
        self
    }

    /// For a label whose name a user has chosen.
    pub(crate) fn with_named(mut self, key: String, value: &str) -> Self {
        self.labels.push((key.into(), value.to_owned()));
        self
    }

    pub(crate) fn owned_by(self, owner: Address) -> Self {
        Self { owner: Some(owner), ..self }
    }

    /// Labels it with the object's namespace and name.
    pub(crate) fn about(self, object: Address) -> Self {
        self.with(&[("namespace", &object.namespace), ("name", &object.name)]).owned_by(object)
    }
}

impl From<Sample> for Observation {
    fn from(sample: Sample) -> Self {
        Self::Sample(sample)
    }
}
