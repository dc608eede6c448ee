//! Which workflows a verb applies to.

use jiff::Timestamp;
use tiphys_api::k8s::Time;
use tiphys_api::workflow::{Workflow, WorkflowPhase};
use tiphys_workflow::retry::RESUBMITTED_FROM;

use crate::Selector;

/// Conditions that must all hold. The default matches everything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub name_prefix: String,
    pub labels: Selector,
    /// Of [`Filter::FIELDS`].
    pub fields: Selector,
    /// Any phase, if empty.
    pub phases: Vec<WorkflowPhase>,
    pub completed: Option<bool>,
    pub only_resubmitted: bool,
    pub created_after: Option<Timestamp>,
    pub finished_before: Option<Timestamp>,
}

impl Filter {
    pub const FIELDS: [&str; 2] = ["metadata.name", "metadata.namespace"];

    pub fn matches(&self, workflow: &Workflow) -> bool {
        let (metadata, status) = (&workflow.metadata, &workflow.status);
        let phase = if status.phase == WorkflowPhase::Unknown { WorkflowPhase::Pending } else { status.phase };
        let time = |time: &Option<Time>| time.as_ref().map(|time| time.0);
        let label = |key: &str| metadata.labels.as_ref()?.get(key).map(String::as_str);
        let fields = || Self::FIELDS.into_iter().zip([workflow.name(), workflow.namespace()]);
        workflow.name().starts_with(&self.name_prefix)
            && self.labels.matches(label)
            && self.fields.matches(|key| fields().find(|(field, _)| *field == key).map(|(_, value)| value))
            && (!self.only_resubmitted || label(RESUBMITTED_FROM).is_some())
            && (self.phases.is_empty() || self.phases.contains(&phase))
            && self.completed.is_none_or(|completed| completed == phase.is_completed())
            && self.created_after.is_none_or(|after| time(&metadata.creation_timestamp).is_some_and(|at| at >= after))
            && self.finished_before.is_none_or(|before| time(&status.finished_at).is_some_and(|at| at < before))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unfinished_workflow_is_never_older_than_anything() {
        let older = Filter { finished_before: Some(Timestamp::MAX), ..Filter::default() };
        let mut workflow = Workflow::default();
        assert!(!older.matches(&workflow));
        workflow.status.finished_at = Some(Time(Timestamp::UNIX_EPOCH));
        assert!(older.matches(&workflow));
    }

    #[test]
    fn a_workflow_with_no_phase_yet_counts_as_pending() {
        let pending = Filter { phases: vec![WorkflowPhase::Pending], completed: Some(false), ..Filter::default() };
        assert!(pending.matches(&Workflow::default()));
    }
}
