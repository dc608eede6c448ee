//! The finalizer of artifact GC, on a run that needs it. It is stored before any pod is created.

use tiphys_api::workflow::Workflow;
use tiphys_workflow::artifact_gc::{self, CONDITION, FINALIZER};

use super::super::record::Head;

#[derive(Default)]
pub(in crate::workflows) struct Guard {
    /// How many templates the run had stored when it was last looked at. One that is named by a tag comes late.
    templates: Option<usize>,
    is_needed: bool,
}

impl Guard {
    pub(in crate::workflows) fn apply(&mut self, workflow: &Workflow, head: &mut Head) {
        let templates = Some(workflow.status.stored_templates.len());
        if std::mem::replace(&mut self.templates, templates) != templates {
            self.is_needed = artifact_gc::is_asked_for(workflow);
        }
        if self.is_needed {
            let is_lacking = !head.finalizers.iter().any(|name| name == FINALIZER);
            head.finalizers.extend(is_lacking.then(|| FINALIZER.to_owned()));
            // What was collected before a retry says nothing of this attempt.
            head.status.artifact_gc_status = None;
            head.status.conditions.retain(|condition| condition.type_ != CONDITION);
        }
    }
}
