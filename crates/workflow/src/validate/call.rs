//! A step and a DAG task, seen as the same thing: a call of a template.

use serde_json::Value;
use tiphys_api::FieldPath;
use tiphys_api::workflow::{Arguments, EXIT_HOOK, Item, LifecycleHook, LifecycleHooks, Sequence, Template};

use super::names::listed;
use super::resolve::Target;
use super::text::take_field;

pub(super) struct Call<'a> {
    pub(super) path: FieldPath,
    /// Which group of parallel steps it is in. Zero for a task.
    pub(super) group: usize,
    pub(super) name: &'a str,
    pub(super) target: Target<'a>,
    pub(super) inline: Option<&'a Template>,
    pub(super) arguments: &'a Arguments,
    pub(super) with_items: &'a [Item],
    pub(super) with_param: &'a str,
    pub(super) with_sequence: Option<&'a Sequence>,
    pub(super) on_exit: &'a str,
    pub(super) hooks: &'a LifecycleHooks,
}

macro_rules! call {
    ($step_or_task:expr, $path:expr, $group:expr) => {
        Call {
            path: $path,
            group: $group,
            name: &$step_or_task.name,
            target: Target { template: &$step_or_task.template, reference: $step_or_task.template_ref.as_ref() },
            inline: $step_or_task.inline.as_deref(),
            arguments: &$step_or_task.arguments,
            with_items: &$step_or_task.with_items,
            with_param: &$step_or_task.with_param,
            with_sequence: $step_or_task.with_sequence.as_deref(),
            on_exit: &$step_or_task.on_exit,
            hooks: &$step_or_task.hooks,
        }
    };
}

impl<'a> Call<'a> {
    /// The steps of the template at `path`, or if it has none its tasks.
    pub(super) fn all_in(template: &'a Template, path: &FieldPath) -> Vec<Self> {
        match &template.dag {
            Some(dag) if template.steps.is_none() => {
                listed(path.key("dag").key("tasks"), &dag.tasks).map(|(path, task)| call!(task, path, 0)).collect()
            }
            _ => (listed(path.key("steps"), template.step_groups()).enumerate())
                .flat_map(|(group, (path, steps))| listed(path, steps).map(move |(at, step)| call!(step, at, group)))
                .collect(),
        }
    }

    /// Takes the calls out of a template's JSON, in the order of [`Call::all_in`].
    pub(super) fn take_json(template: &mut Value) -> Vec<Value> {
        let items = |list| if let Value::Array(items) = list { items } else { Vec::new() };
        let tasks = template.get_mut("dag").map(|dag| take_field(dag, "tasks")).unwrap_or_default();
        match take_field(template, "steps") {
            Value::Array(groups) => groups.into_iter().flat_map(items).collect(),
            _ => items(tasks),
        }
    }

    /// The loop fields that are set.
    pub(super) fn loops(&self) -> impl Iterator<Item = &'static str> {
        let fields = [
            ("withItems", !self.with_items.is_empty()),
            ("withParam", !self.with_param.is_empty()),
            ("withSequence", self.with_sequence.is_some()),
        ];
        fields.into_iter().filter(|(_, is_set)| *is_set).map(|(field, _)| field)
    }

    pub(super) fn is_loop(&self) -> bool {
        self.loops().next().is_some()
    }

    pub(super) fn has_exit_handler(&self) -> bool {
        !self.on_exit.is_empty() || self.hooks.contains_key(EXIT_HOOK)
    }

    /// What its hooks and its exit handler call.
    pub(super) fn hook_targets(&self) -> impl Iterator<Item = Target<'a>> + use<'a> {
        self.hooks.values().map(Target::of_hook).chain([Target::named(self.on_exit)])
    }
}

impl<'a> Target<'a> {
    pub(super) fn of_hook(hook: &'a LifecycleHook) -> Self {
        Self { template: &hook.template, reference: hook.template_ref.as_ref() }
    }
}
