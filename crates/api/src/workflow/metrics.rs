//! Prometheus metrics that a workflow defines.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::wire::{Reader, Wire, record};

record! {
    pub struct Metrics {
        prometheus: Vec<Prometheus> = always,
    }

    pub struct Prometheus {
        name: String = always,
        labels: Vec<MetricLabel>,
        help: String = always,
        when: String,
        gauge: Option<Gauge>,
        histogram: Option<Histogram>,
        counter: Option<Counter>,
    }

    pub struct MetricLabel {
        key: String = always,
        value: String = always,
    }

    pub struct Gauge {
        value: String = always,
        realtime: Option<bool>,
        /// `Set`, `Add` or `Sub`.
        operation: String,
    }

    pub struct Histogram {
        value: String = always,
        buckets: Vec<Amount> = always,
    }

    pub struct Counter {
        value: String = always,
    }
}

/// A bucket's bound as it was written. It should be a number, but Argo reads anything here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Amount(pub Value);

impl Wire for Amount {
    fn read(value: Value, _: &mut Reader) -> Option<Self> {
        Some(Self(value))
    }
}
