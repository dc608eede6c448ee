//! Workflows that start on a schedule.

use super::{Condition, WorkflowSpec};
use crate::k8s;
use crate::wire::{choice, record};

record! {
    pub struct CronWorkflow as "CronWorkflow" {
        metadata: k8s::ObjectMeta = always,
        spec: CronWorkflowSpec = always,
        status: CronWorkflowStatus,
    }

    pub struct CronWorkflowSpec {
        workflow_spec: WorkflowSpec = always,
        workflow_metadata: Option<Box<k8s::ObjectMeta>>,
        schedules: Vec<String>,
        /// Removed in Argo 4.0; see [`CronWorkflowSpec::all_schedules`].
        schedule: String,
        timezone: String,
        when: String,
        concurrency_policy: Option<ConcurrencyPolicy>,
        suspend: bool,
        /// How late a missed run may still start.
        starting_deadline_seconds: Option<i64>,
        successful_jobs_history_limit: Option<i32>,
        failed_jobs_history_limit: Option<i32>,
        stop_strategy: Option<StopStrategy>,
    }

    /// Ends the schedule once the expression holds.
    pub struct StopStrategy {
        expression: String = always,
    }

    pub struct CronWorkflowStatus {
        active: Vec<k8s::ObjectReference>,
        last_scheduled_time: Option<k8s::Time>,
        conditions: Vec<Condition>,
        succeeded: i64,
        failed: i64,
        phase: Option<CronWorkflowPhase>,
    }
}

choice! {
    /// What to do when a run is due and the last one has not finished.
    pub enum ConcurrencyPolicy { Allow, Forbid, Replace }

    pub enum CronWorkflowPhase { Active, Stopped }
}

impl CronWorkflowSpec {
    /// The schedules in either spelling.
    pub fn all_schedules(&self) -> impl Iterator<Item = &str> {
        let legacy = Some(&self.schedule).filter(|schedule| !schedule.is_empty());
        self.schedules.iter().chain(legacy).map(String::as_str)
    }
}
