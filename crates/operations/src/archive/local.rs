//! The finished runs of this machine, as an archive.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Outcome, Query};
use crate::Filter;
use crate::local::Runs;
use crate::workflows::{Detail, Key, Record};

fn finished(namespace: Option<&str>) -> Outcome<Vec<Record>> {
    let filter = Filter { completed: Some(true), ..Filter::default() };
    Ok(Runs::open()?.list(namespace, &filter, Detail::Outline)?.records)
}

pub(super) fn list(query: &Query) -> Outcome<Vec<Value>> {
    let count = |number: u64| usize::try_from(number).unwrap_or(usize::MAX);
    let matching = finished(query.namespace.as_deref())?.into_iter().filter(|it| query.admits(&it.workflow));
    Ok(matching.skip(count(query.offset)).take(query.limit.map_or(usize::MAX, count)).map(Record::into_json).collect())
}

pub(super) fn get(key: &Key) -> Outcome<Value> {
    Runs::open()?.get(key).map(Record::into_json)
}

pub(super) fn delete(key: &Key) -> Outcome<()> {
    Runs::open()?.delete(key)
}

/// What `pick` takes from each label's key and value, in order and once.
pub(super) fn labels(namespace: Option<&str>, pick: impl Fn(String, String) -> Option<String>) -> Outcome<Vec<String>> {
    let labels = finished(namespace)?.into_iter().filter_map(|record| record.workflow.metadata.labels).flatten();
    Ok(Vec::from_iter(labels.filter_map(|(key, value)| pick(key, value)).collect::<BTreeSet<_>>()))
}
