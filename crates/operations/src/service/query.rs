//! Which workflows a list or a watch is of.

use jiff::Timestamp;
use tiphys_api::workflow::WorkflowPhase;

use super::{Listed, Summary};
use crate::roll::Interest;
use crate::{Selector, archive};

/// Conditions that must all hold. The default matches everything.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub namespace: Option<String>,
    pub not_namespace: Option<String>,
    pub names: Vec<NameFilter>,
    pub labels: Selector,
    /// Any phase, if empty. A workflow that has none yet counts as pending.
    pub phases: Vec<WorkflowPhase>,
    pub created_after: Option<Timestamp>,
    pub finished_before: Option<Timestamp>,
    pub started_after: Option<Timestamp>,
    pub started_before: Option<Timestamp>,
}

pub use crate::archive::NameTest as NameFilter;

impl Query {
    pub fn one(namespace: &str, name: &str) -> Self {
        let names = vec![NameFilter::Exact(name.to_owned())];
        Self { namespace: Some(namespace.to_owned()), names, ..Self::default() }
    }

    /// The only name that can match, if there is one.
    pub fn exact_name(&self) -> Option<&str> {
        self.names.iter().find_map(|filter| match filter {
            NameFilter::Exact(name) => Some(name.as_str()),
            _ => None,
        })
    }

    pub(super) fn selects(&self, listed: &Listed) -> bool {
        self.covers(listed) && self.matches(listed)
    }

    pub(super) fn for_archive(&self) -> archive::Query {
        archive::Query {
            namespace: self.namespace.clone(),
            not_namespace: self.not_namespace.clone(),
            names: self.names.clone(),
            labels: self.labels.label_tests(),
            phases: self.phases.iter().map(ToString::to_string).collect(),
            started_after: self.started_after,
            started_before: self.started_before,
            created_after: self.created_after,
            finished_before: self.finished_before,
            ..archive::Query::default()
        }
    }
}

impl Interest<Listed> for Query {
    fn covers(&self, listed: &Listed) -> bool {
        let key = &listed.summary.key;
        let has_name = |filter: &NameFilter| match filter {
            NameFilter::Exact(name) => key.name == *name,
            NameFilter::Not(name) => key.name != *name,
            NameFilter::Prefix(start) => key.name.starts_with(start),
            NameFilter::Contains(part) => key.name.contains(part),
        };
        self.namespace.as_ref().is_none_or(|namespace| key.namespace == *namespace)
            && self.not_namespace.as_ref() != Some(&key.namespace)
            && self.names.iter().all(has_name)
    }

    fn matches(&self, listed: &Listed) -> bool {
        let Summary { phase, labels, created, started, finished, .. } = &listed.summary;
        let phase = if *phase == WorkflowPhase::Unknown { WorkflowPhase::Pending } else { *phase };
        let is_in_order = |earlier: Option<Timestamp>, later: Option<Timestamp>| {
            earlier.zip(later).is_some_and(|(earlier, later)| earlier <= later)
        };
        (self.phases.is_empty() || self.phases.contains(&phase))
            && self.labels.matches(|key| labels.get(key).map(String::as_str))
            && (self.created_after.is_none() || is_in_order(self.created_after, *created))
            && (self.started_after.is_none() || is_in_order(self.started_after, *started))
            && (self.started_before.is_none() || is_in_order(*started, self.started_before))
            && (self.finished_before.is_none() || is_in_order(*finished, self.finished_before))
    }
}
