//! Calls from one template to another: steps, DAG tasks and hooks.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Arguments, NodePhase, Template};
use crate::k8s;
use crate::wire::{Reader, Wire, record};

/// Hooks by name. [`EXIT_HOOK`] runs at the end; the others when their expression holds.
pub type LifecycleHooks = BTreeMap<String, LifecycleHook>;

pub const EXIT_HOOK: &str = "exit";

record! {
    pub struct WorkflowStep {
        name: String,
        template: String,
        inline: Option<Box<Template>>,
        template_ref: Option<TemplateRef>,
        arguments: Arguments,
        with_items: Vec<Item>,
        with_param: String,
        with_sequence: Option<Box<Sequence>>,
        when: String,
        continue_on: Option<ContinueOn>,
        on_exit: String,
        hooks: LifecycleHooks,
    }

    pub struct DagTemplate {
        /// The tasks to reach, separated by spaces. Empty means all.
        target: String,
        tasks: Vec<DagTask> = always,
        /// Unset means true.
        fail_fast: Option<bool>,
    }

    pub struct DagTask {
        name: String = always,
        template: String,
        inline: Option<Box<Template>>,
        template_ref: Option<TemplateRef>,
        arguments: Arguments,
        dependencies: Vec<String>,
        depends: String,
        with_items: Vec<Item>,
        with_param: String,
        with_sequence: Option<Box<Sequence>>,
        when: String,
        continue_on: Option<ContinueOn>,
        on_exit: String,
        hooks: LifecycleHooks,
    }

    pub struct LifecycleHook {
        template: String,
        template_ref: Option<TemplateRef>,
        arguments: Arguments,
        expression: String,
    }

    /// Names `template` inside the WorkflowTemplate or ClusterWorkflowTemplate `name`.
    #[derive(Eq, Hash, PartialOrd, Ord)]
    pub struct TemplateRef {
        name: String,
        template: String,
        cluster_scope: bool,
    }

    /// A range of numbers to loop over.
    pub struct Sequence {
        count: Option<k8s::IntOrString>,
        start: Option<k8s::IntOrString>,
        end: Option<k8s::IntOrString>,
        format: String,
    }

    /// The bad outcomes that do not stop what follows.
    #[derive(Copy, Eq)]
    pub struct ContinueOn {
        error: bool,
        failed: bool,
    }
}

impl ContinueOn {
    pub fn covers(self, phase: NodePhase) -> bool {
        (self.error && phase == NodePhase::Error) || (self.failed && phase == NodePhase::Failed)
    }
}

/// One element of a loop: any JSON value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Item(pub Value);

impl Wire for Item {
    fn read(value: Value, _: &mut Reader) -> Option<Self> {
        Some(Self(value))
    }
}
