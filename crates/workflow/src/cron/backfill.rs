//! The workflows that a CronWorkflow would have started in a past period.

use jiff::Timestamp;
use tiphys_api::workflow::{CronWorkflow, Mutex, Parameter, Workflow, WorkflowSpec};

use super::{Timetable, child};
use crate::run::merge_template_spec;

const LABEL: &str = "workflows.argoproj.io/backfill";
/// What a name of 63 characters leaves beside a dash and the time.
const MAX_PREFIX_BYTES: usize = 52;
const MAX_NAME_BYTES: usize = 20;

#[derive(Clone, Debug)]
pub struct Backfill {
    /// Part of each workflow's name, so a backfill that is repeated under one name adds only what is lacking.
    pub name: String,
    /// As in Argo, a run at `start` is left out, and one at `end` is not.
    pub start: Timestamp,
    pub end: Timestamp,
    /// Otherwise they run one at a time, the oldest first.
    pub is_parallel: bool,
    /// The workflow parameter that gets each time.
    pub parameter: String,
    pub max_workflows: usize,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BackfillError {
    #[error("{0}")]
    Spec(String),
    #[error("the period ends at {end}, before it starts at {start}")]
    Backwards { start: Timestamp, end: Timestamp },
    #[error("the period has more than {0} runs: shorten it, or raise --maxworkflowcount")]
    TooMany(usize),
    #[error("{0:?} cannot name a backfill: use up to {MAX_NAME_BYTES} letters, digits and dashes")]
    Name(String),
}

impl Backfill {
    /// The oldest first. `template` is what the workflows' `workflowTemplateRef` names.
    pub fn workflows(
        &self,
        cron: &CronWorkflow,
        template: Option<&WorkflowSpec>,
    ) -> Result<Vec<Workflow>, BackfillError> {
        let &Self { start, end, max_workflows, .. } = self;
        if end < start {
            return Err(BackfillError::Backwards { start, end });
        }
        let is_word = self.name.chars().all(|character| character.is_ascii_alphanumeric() || character == '-');
        if !is_word || !(1..=MAX_NAME_BYTES).contains(&self.name.len()) {
            return Err(BackfillError::Name(self.name.clone()));
        }
        let timetable = Timetable::of(cron).map_err(BackfillError::Spec)?;
        let times = timetable.after(start).take_while(|&time| time <= end);
        let times: Vec<_> = times.take(max_workflows.saturating_add(1)).collect();
        if times.len() > max_workflows {
            return Err(BackfillError::TooMany(max_workflows));
        }
        let mut cron = cron.clone();
        if let Some(template) = template.filter(|_| !self.is_parallel) {
            // The mutex and the priority that set the order would otherwise replace the template's.
            let own = &mut cron.spec.workflow_spec;
            let merged = merge_template_spec(own, template).map_err(BackfillError::Spec)?;
            (own.synchronization, own.priority) = (merged.synchronization, merged.priority);
        }
        Ok((0..).zip(times).map(|(place, time)| self.workflow(&cron, &timetable, place, time)).collect())
    }

    fn workflow(&self, cron: &CronWorkflow, timetable: &Timetable, place: i32, time: Timestamp) -> Workflow {
        let (own_name, tail) = (super::name(cron), format!("-backfill-{}", self.name.to_ascii_lowercase()));
        let head = own_name[..own_name.floor_char_boundary(MAX_PREFIX_BYTES - tail.len())].trim_end_matches('.');
        let mut workflow = child::submitted_at(cron, time);
        let Workflow { metadata, spec, .. } = &mut workflow;
        (metadata.name, metadata.generate_name) = (Some(format!("{head}{tail}-{}", time.as_second())), None);
        metadata.labels.get_or_insert_default().insert(LABEL.to_owned(), own_name.to_owned());
        // It goes with the CronWorkflow, but is not its child: `Replace` would terminate it, and it would hold up `Forbid`.
        metadata.owner_references.iter_mut().flatten().for_each(|owner| owner.controller = None);

        // The way in which Go prints a time, which is what Argo passes.
        let value = time.to_zoned(timetable.zone().clone()).strftime("%Y-%m-%d %H:%M:%S %z %Z").to_string();
        spec.arguments.parameters.retain(|parameter| parameter.name != self.parameter);
        spec.arguments.parameters.push(Parameter::new(&self.parameter, value));
        if !self.is_parallel {
            let mutex = Mutex { name: format!("{own_name}{tail}"), ..Mutex::default() };
            spec.synchronization.get_or_insert_default().mutexes.push(mutex);
            spec.priority = Some(spec.priority.unwrap_or_default().saturating_sub(place));
        }
        workflow
    }
}
