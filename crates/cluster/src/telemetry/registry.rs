//! A bounded set of series, and Prometheus' text format.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::fmt::{self, Write as _};

use jiff::Timestamp;

use super::{Labels, Metric, Sample, Shape};
use crate::seam::Address;

#[derive(Clone)]
pub(super) struct Registry {
    families: BTreeMap<Cow<'static, str>, Family>,
    /// Most deleted objects have no series, and this spares a search for them.
    owners: HashSet<Address>,
    size: usize,
    capacity: usize,
}

#[derive(Clone)]
struct Family {
    metric: Metric,
    series: BTreeMap<Labels, Series>,
}

#[derive(Clone, Default)]
struct Series {
    /// For a histogram, the sum.
    value: f64,
    /// How many values were at most each bound, and last how many there were.
    buckets: Vec<u64>,
    updated_at: Timestamp,
    owner: Option<Address>,
}

impl Registry {
    pub(super) fn new(capacity: usize) -> Self {
        Self { families: BTreeMap::new(), owners: HashSet::new(), size: 0, capacity }
    }

    /// A copy with room for whatever a scrape adds.
    pub(super) fn unbounded(&self) -> Self {
        Self { families: self.families.clone(), size: self.size, ..Self::new(usize::MAX) }
    }

    /// A histogram keeps the bounds that it was first given.
    pub(super) fn record(&mut self, sample: Sample, now: Timestamp) -> Result<(), String> {
        let Sample { metric, labels, value, replaces, owner, .. } = sample;
        let kind = metric.shape.word();
        let family = self.families.entry(metric.name.clone()).or_insert(Family { metric, series: BTreeMap::new() });
        if family.metric.shape.word() != kind {
            return Err(format!("{} is a {} already, not a {kind}", family.metric.name, family.metric.shape.word()));
        }
        let series = family.series.entry(labels).or_insert_with(|| {
            self.size += 1;
            Series::default()
        });
        series.value = if replaces { value } else { series.value + value };
        if let Shape::Histogram(bounds) = &family.metric.shape {
            series.buckets.resize(bounds.len() + 1, 0);
            series.buckets[bounds.partition_point(|&bound| bound < value)..].iter_mut().for_each(|count| *count += 1);
        }
        self.owners.extend(owner.clone());
        (series.updated_at, series.owner) = (now, owner);
        if self.size > self.capacity {
            self.evict();
        }
        Ok(())
    }

    /// A tenth at once, so that this is rare.
    fn evict(&mut self) {
        let all = self.families.values().flat_map(|family| family.series.values());
        let mut times: Vec<_> = all.map(|series| series.updated_at).collect();
        let excess = self.size / 10;
        let limit = *times.select_nth_unstable(excess).1;
        let mut ties = excess + 1 - times.iter().filter(|&&time| time < limit).count();
        self.retain(|_, series| {
            let is_tie = series.updated_at == limit && ties > 0;
            ties -= usize::from(is_tie);
            series.updated_at >= limit && !is_tie
        });
        tracing::warn!("there are over {} series of metrics, so the stalest are dropped", self.capacity);
    }

    pub(super) fn forget(&mut self, gone: &HashSet<Address>) {
        if gone.iter().filter(|object| self.owners.remove(object)).count() > 0 {
            self.retain(|_, series| series.owner.as_ref().is_none_or(|owner| !gone.contains(owner)));
        }
    }

    /// As in Argo, histograms stay.
    pub(super) fn expire(&mut self, before: Timestamp) {
        self.retain(|_, series| !series.buckets.is_empty() || series.updated_at >= before);
    }

    pub(super) fn keep_metrics(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.retain(|name, _| is_kept(name));
    }

    fn retain(&mut self, mut is_kept: impl FnMut(&str, &Series) -> bool) {
        self.families.retain(|name, family| {
            family.series.retain(|_, series| is_kept(name, series));
            !family.series.is_empty()
        });
        self.size = self.families.values().map(|family| family.series.len()).sum();
    }
}

impl Shape {
    fn word(&self) -> &'static str {
        match self {
            Self::Counter => "counter",
            Self::Gauge => "gauge",
            Self::Histogram(_) => "histogram",
        }
    }
}

impl fmt::Display for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, Family { metric, series }) in &self.families {
            writeln!(f, "# HELP {name} {}\n# TYPE {name} {}", escape(&metric.help), metric.shape.word())?;
            for (labels, Series { value, buckets, .. }) in series {
                let plain = braces(labels, None);
                let Shape::Histogram(bounds) = &metric.shape else {
                    writeln!(f, "{name}{plain} {value}")?;
                    continue;
                };
                for (bound, count) in bounds.iter().map(f64::to_string).chain(["+Inf".to_owned()]).zip(buckets) {
                    writeln!(f, "{name}_bucket{} {count}", braces(labels, Some(&bound)))?;
                }
                writeln!(f, "{name}_sum{plain} {value}\n{name}_count{plain} {}", buckets.last().unwrap_or(&0))?;
            }
        }
        Ok(())
    }
}

fn braces(labels: &Labels, bound: Option<&str>) -> String {
    let pairs = labels.iter().map(|(key, value)| (key.as_ref(), value.as_str())).chain(bound.map(|it| ("le", it)));
    let mut text = String::new();
    for (key, value) in pairs {
        let opener = if text.is_empty() { '{' } else { ',' };
        _ = write!(text, "{opener}{key}=\"{}\"", escape(value).replace('"', "\\\""));
    }
    text.extend((!text.is_empty()).then_some('}'));
    text
}

fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('\n', "\\n")
}
