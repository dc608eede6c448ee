//! Workflows that start on a webhook's event.

use super::{Arguments, WorkflowTemplateRef};
use crate::k8s::ObjectMeta;
use crate::wire::record;

record! {
    pub struct WorkflowEventBinding as "WorkflowEventBinding" {
        metadata: ObjectMeta = always,
        spec: WorkflowEventBindingSpec = always,
    }

    pub struct WorkflowEventBindingSpec {
        event: EventSelector = always,
        submit: Option<Submit>,
    }

    pub struct EventSelector {
        /// An expression over the event's payload and headers.
        selector: String = always,
    }

    /// The workflow to create for a selected event.
    pub struct Submit {
        workflow_template_ref: WorkflowTemplateRef = always,
        metadata: ObjectMeta,
        arguments: Option<Arguments>,
    }
}
