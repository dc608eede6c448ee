//! A bounded set of series, and Prometheus' text format.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, Weak};

use jiff::Timestamp;

use super::{Labels, Metric, Sample, Shape};
use crate::seam::Address;

/// What a line counts as beyond its name and labels, so that many short series weigh too.
const LINE_BYTES: usize = 128;
/// The series of deleted objects are swept out by the next scrape, or else after so many deletions.
const MAX_UNSWEPT: usize = 1024;
const HISTOGRAM_SUFFIXES: [&str; 3] = ["_bucket", "_sum", "_count"];

#[derive(Clone)]
pub(super) struct Registry {
    families: BTreeMap<Cow<'static, str>, Family>,
    /// A series lives while its object's token does, so a deletion needs no search.
    owners: HashMap<Address, Arc<()>>,
    unswept: usize,
    /// Both in bytes of text, since neither labels nor buckets are of a fixed size.
    weight: usize,
    capacity: usize,
}

#[derive(Clone)]
struct Family {
    metric: Metric,
    /// By their labels, as they are printed between the braces.
    series: BTreeMap<Box<str>, Series>,
}

#[derive(Clone, Default)]
struct Series {
    /// For a histogram, the sum.
    value: f64,
    /// How many values were at most each bound, and last how many there were.
    buckets: Vec<u64>,
    updated_at: Timestamp,
    owner: Option<Weak<()>>,
}

impl Series {
    fn is_orphaned(&self) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.strong_count() == 0)
    }
}

impl Registry {
    pub(super) fn new(capacity: usize) -> Self {
        Self { families: BTreeMap::new(), owners: HashMap::new(), unswept: 0, weight: 0, capacity }
    }

    /// For a scrape, which adds its gauges up to `capacity`.
    pub(super) fn copy(&mut self, capacity: usize) -> Self {
        if self.unswept > 0 {
            self.retain(|_, _, _| true);
        }
        Self { families: self.families.clone(), weight: self.weight, ..Self::new(capacity) }
    }

    /// A histogram keeps the bounds that it was first given.
    pub(super) fn record(&mut self, sample: Sample, now: Timestamp) -> Result<(), String> {
        let Sample { metric, labels, value, replaces, owner, .. } = sample;
        self.check(&metric)?;
        let family = self.families.entry(metric.name.clone()).or_insert(Family { metric, series: BTreeMap::new() });
        let series = family.series.entry(print(&labels)).or_insert_with_key(|labels| {
            self.weight += family.metric.weight(labels);
            Series::default()
        });
        if series.is_orphaned() {
            *series = Series::default();
        }
        series.value = if replaces { value } else { series.value + value };
        if let Shape::Histogram(bounds) = &family.metric.shape {
            series.buckets.resize(bounds.len() + 1, 0);
            series.buckets[bounds.partition_point(|&bound| bound < value)..].iter_mut().for_each(|count| *count += 1);
        }
        series.updated_at = now;
        series.owner = owner.map(|owner| Arc::downgrade(self.owners.entry(owner).or_default()));
        if self.weight > self.capacity {
            self.evict();
        }
        Ok(())
    }

    /// Prometheus' parsers may refuse a whole page on which a name has two meanings.
    fn check(&self, metric: &Metric) -> Result<(), String> {
        let (name, kind) = (&*metric.name, metric.shape.word());
        if let Some(known) = self.families.get(name).map(|family| family.metric.shape.word()) {
            return if known == kind { Ok(()) } else { Err(format!("{name} is a {known} already, not a {kind}")) };
        }
        let is_histogram = |name: &str| self.families.get(name).is_some_and(|it| it.metric.shape.is_histogram());
        let clashes = |suffix: &&str| {
            name.strip_suffix(suffix).is_some_and(is_histogram)
                || (metric.shape.is_histogram() && self.families.contains_key(&*format!("{name}{suffix}")))
        };
        if HISTOGRAM_SUFFIXES.iter().any(clashes) {
            return Err(format!("{name} would share a name with a series of another metric"));
        }
        Ok(())
    }

    /// A tenth at once, so that this is rare.
    fn evict(&mut self) {
        self.retain(|_, _, _| true);
        let Some(mut excess) = self.weight.checked_sub(self.capacity / 10 * 9) else { return };
        let weighed = self.families.values().flat_map(|Family { metric, series }| {
            series.iter().map(move |(labels, series)| (series.updated_at, metric.weight(labels)))
        });
        let mut weighed: Vec<_> = weighed.collect();
        weighed.sort_unstable();
        let mut limit = Timestamp::MIN;
        let mut older = 0;
        for moment in weighed.chunk_by(|a, b| a.0 == b.0) {
            let weight: usize = moment.iter().map(|it| it.1).sum();
            limit = moment[0].0;
            if older + weight >= excess {
                break;
            }
            older += weight;
        }
        // Of those that are exactly as old as the limit, only as many go as must.
        excess -= older;
        self.retain(|metric, labels, series| {
            let is_tie = series.updated_at == limit && excess > 0;
            excess = excess.saturating_sub(if is_tie { metric.weight(labels) } else { 0 });
            series.updated_at >= limit && !is_tie
        });
        tracing::warn!("the series of metrics take over {} MiB, so the stalest are dropped", self.capacity >> 20);
    }

    pub(super) fn forget(&mut self, object: &Address) {
        self.unswept += usize::from(self.owners.remove(object).is_some());
        if self.unswept >= MAX_UNSWEPT {
            self.retain(|_, _, _| true);
        }
    }

    /// As in Argo, histograms stay.
    pub(super) fn expire(&mut self, before: Timestamp) {
        self.retain(|metric, _, series| metric.shape.is_histogram() || series.updated_at >= before);
    }

    pub(super) fn keep_metrics(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.retain(|metric, _, _| is_kept(&metric.name));
    }

    /// The series of deleted objects go in any case.
    fn retain(&mut self, mut is_kept: impl FnMut(&Metric, &str, &Series) -> bool) {
        (self.weight, self.unswept) = (0, 0);
        self.families.retain(|_, Family { metric, series }| {
            series.retain(|labels, series| !series.is_orphaned() && is_kept(metric, labels, series));
            self.weight += series.keys().map(|labels| metric.weight(labels)).sum::<usize>();
            !series.is_empty()
        });
        self.owners.retain(|_, token| Arc::weak_count(token) > 0);
    }
}

impl Metric {
    /// Of one series.
    fn weight(&self, labels: &str) -> usize {
        let lines = if let Shape::Histogram(bounds) = &self.shape { bounds.len() + 3 } else { 1 };
        lines * (self.name.len() + labels.len() + LINE_BYTES)
    }

    /// Whether a series of this metric has that name.
    fn prints(&self, name: &str) -> bool {
        let rest = name.strip_prefix(&*self.name);
        rest.is_some_and(|rest| rest.is_empty() || (self.shape.is_histogram() && HISTOGRAM_SUFFIXES.contains(&rest)))
    }

    pub(super) fn clashes_with(&self, other: &Self) -> bool {
        self.prints(&other.name) || other.prints(&self.name)
    }
}

impl Shape {
    pub(super) fn is_histogram(&self) -> bool {
        matches!(self, Self::Histogram(_))
    }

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
            let help = metric.help.replace('\\', "\\\\").replace('\n', "\\n");
            writeln!(f, "# HELP {name} {help}\n# TYPE {name} {}", metric.shape.word())?;
            for (labels, Series { value, buckets, .. }) in series {
                let (open, comma, close) = if labels.is_empty() { ("", "", "") } else { ("{", ",", "}") };
                let Shape::Histogram(bounds) = &metric.shape else {
                    writeln!(f, "{name}{open}{labels}{close} {value}")?;
                    continue;
                };
                for (bound, count) in bounds.iter().map(f64::to_string).chain(["+Inf".to_owned()]).zip(buckets) {
                    writeln!(f, "{name}_bucket{{{labels}{comma}le=\"{bound}\"}} {count}")?;
                }
                writeln!(f, "{name}_sum{open}{labels}{close} {value}")?;
                writeln!(f, "{name}_count{open}{labels}{close} {}", buckets.last().unwrap_or(&0))?;
            }
        }
        Ok(())
    }
}

fn print(labels: &Labels) -> Box<str> {
    let mut text = String::with_capacity(labels.iter().map(|(key, value)| key.len() + value.len() + 4).sum());
    for (key, value) in labels {
        text.extend([if text.is_empty() { "" } else { "," }, &**key, "=\""]);
        for letter in value.chars() {
            match letter {
                '\n' => text.push_str("\\n"),
                '\\' | '"' => text.extend(['\\', letter]),
                _ => text.push(letter),
            }
        }
        text.push('"');
    }
    text.into()
}
