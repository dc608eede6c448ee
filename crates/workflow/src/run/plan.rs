//! A steps or DAG template, compiled once for all its calls.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;
use tiphys_api::json::Json;
use tiphys_api::workflow::{
    Arguments, ContinueOn, DagTask, DagTemplate, EXIT_HOOK, LifecycleHook, LifecycleHooks, Outputs, Sequence, Template,
    TemplateRef, WorkflowStep,
};

use crate::depends::Depends;

/// A call as written: a step, a task, a hook or the entrypoint.
#[derive(Default)]
pub(super) struct Step {
    pub(super) name: String,
    pub(super) template: String,
    pub(super) template_ref: Option<Box<TemplateRef>>,
    pub(super) inline: Option<Box<Template>>,
    pub(super) arguments: Arguments,
    pub(super) when: String,
    pub(super) items: Option<Items>,
    pub(super) continue_on: ContinueOn,
    pub(super) hooks: Vec<Hook>,
    pub(super) exit: Option<Hook>,
    /// Standard output is kept only if the template uses it, as in Argo: it would bloat the status.
    pub(super) capture_result: bool,
}

pub(super) enum Items {
    List(Value),
    Param(String),
    Sequence(Box<Sequence>),
}

pub(super) struct Hook {
    pub(super) expression: String,
    pub(super) call: Arc<Step>,
}

pub(super) struct Plan {
    pub(super) steps: Vec<Arc<Step>>,
    by_name: HashMap<String, usize>,
    pub(super) shape: Shape,
}

pub(super) enum Shape {
    Groups(Vec<Range<usize>>),
    Graph(Graph),
}

pub(super) struct Graph {
    pub(super) tasks: Vec<Edges>,
    /// Whether the first failed target gives the DAG its phase, rather than the last. Argo's `dag.failFast` does no more.
    pub(super) first_failure_wins: bool,
}

pub(super) struct Edges {
    /// `None` for `dependencies`, which all must hold.
    pub(super) depends: Option<Box<Depends>>,
    /// In the order of [`Depends::tasks`].
    pub(super) dependencies: Vec<usize>,
    pub(super) dependents: Vec<usize>,
}

impl Step {
    /// `defaults` are the workflow's arguments, which an exit handler without arguments of its own gets.
    pub(super) fn compile(step: WorkflowStep, defaults: &Arguments) -> Self {
        let items = if !step.with_items.is_empty() {
            Some(Items::List(step.with_items.into_iter().map(|item| item.0).collect()))
        } else if !step.with_param.is_empty() {
            Some(Items::Param(step.with_param))
        } else {
            step.with_sequence.map(Items::Sequence)
        };
        let (hooks, exit) = Hook::compile(step.hooks, step.on_exit, defaults);
        Self {
            name: step.name,
            template: step.template,
            template_ref: step.template_ref.map(Box::new),
            inline: step.inline,
            arguments: step.arguments,
            when: step.when,
            items,
            continue_on: step.continue_on.unwrap_or_default(),
            hooks,
            exit,
            capture_result: false,
        }
    }

    /// Under which name a group's inputs hold the step's items, if a rebuilt run could not make them again.
    pub(super) fn list_key(&self) -> String {
        format!("tiphys.dev/items/{}", self.name)
    }

    pub(super) fn has_hooks(&self) -> bool {
        self.exit.is_some() || !self.hooks.is_empty()
    }
}

impl Hook {
    fn compile(mut hooks: LifecycleHooks, on_exit: String, defaults: &Arguments) -> (Vec<Self>, Option<Self>) {
        let named_exit = hooks.remove(EXIT_HOOK);
        let exit =
            if on_exit.is_empty() { named_exit } else { Some(LifecycleHook { template: on_exit, ..<_>::default() }) };
        let exit = exit.map(|mut hook| {
            if hook.arguments.is_empty() {
                hook.arguments = defaults.clone();
            }
            Self::new(EXIT_HOOK.to_owned(), hook)
        });
        (hooks.into_iter().map(|(name, hook)| Self::new(name, hook)).collect(), exit)
    }

    fn new(name: String, hook: LifecycleHook) -> Self {
        let LifecycleHook { template, template_ref, arguments, expression } = hook;
        let call = Step { name, template, template_ref: template_ref.map(Box::new), arguments, ..Step::default() };
        Self { expression, call: Arc::new(call) }
    }
}

impl Plan {
    pub(super) fn of_steps(groups: Vec<Vec<WorkflowStep>>, outputs: &Outputs, defaults: &Arguments) -> Self {
        let mut end = 0;
        let ranges = groups.iter().map(|group| {
            end += group.len();
            end - group.len()..end
        });
        let shape = Shape::Groups(ranges.collect());
        Self::new(groups.into_iter().flatten().collect(), shape, outputs, defaults)
    }

    pub(super) fn of_dag(dag: DagTemplate, outputs: &Outputs, defaults: &Arguments) -> Result<Self, String> {
        let graph = Graph::new(&dag.tasks, dag.fail_fast != Some(false))?;
        Ok(Self::new(dag.tasks.into_iter().map(as_step).collect(), Shape::Graph(graph), outputs, defaults))
    }

    fn new(steps: Vec<WorkflowStep>, shape: Shape, outputs: &Outputs, defaults: &Arguments) -> Self {
        let mut used_results = HashSet::new();
        for text in steps.iter().map(Json::to_json_string).chain([outputs.to_json_string()]) {
            used_results.extend(results_named_in(&text).map(str::to_owned));
        }
        let by_name = steps.iter().enumerate().map(|(at, step)| (step.name.clone(), at)).collect();
        let steps = steps.into_iter().map(|step| {
            let capture_result = used_results.contains(&step.name);
            Arc::new(Step { capture_result, ..Step::compile(step, defaults) })
        });
        Self { steps: steps.collect(), by_name, shape }
    }

    pub(super) fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    pub(super) fn graph(&self) -> Option<&Graph> {
        match &self.shape {
            Shape::Graph(graph) => Some(graph),
            Shape::Groups(_) => None,
        }
    }

    /// The first word of its steps' variables.
    pub(super) fn prefix(&self) -> &'static str {
        if self.graph().is_some() { "tasks" } else { "steps" }
    }
}

impl Graph {
    fn new(tasks: &[DagTask], first_failure_wins: bool) -> Result<Self, String> {
        let by_name: HashMap<_, _> = tasks.iter().enumerate().map(|(at, task)| (task.name.as_str(), at)).collect();
        let edges = tasks.iter().map(|task| {
            let parsed = (!task.depends.is_empty()).then(|| Depends::parse(&task.depends)).transpose();
            let depends = parsed.map_err(|error| format!("task '{}': depends: {error}", task.name))?;
            let names = depends.as_ref().map_or(task.dependencies.as_slice(), Depends::tasks);
            let dependencies = names.iter().map(|name| {
                let unknown = || format!("task '{}' depends on '{name}', which is not defined", task.name);
                by_name.get(name.as_str()).copied().ok_or_else(unknown)
            });
            let mut dependencies = dependencies.collect::<Result<Vec<_>, _>>()?;
            if depends.is_none() {
                dependencies.sort_unstable();
                dependencies.dedup();
            }
            Ok(Edges { depends: depends.map(Box::new), dependencies, dependents: Vec::new() })
        });
        let mut tasks = edges.collect::<Result<Vec<_>, String>>()?;
        for task in 0..tasks.len() {
            for at in 0..tasks[task].dependencies.len() {
                let dependency = tasks[task].dependencies[at];
                tasks[dependency].dependents.push(task);
            }
        }
        Ok(Self { tasks, first_failure_wins })
    }
}

fn as_step(task: DagTask) -> WorkflowStep {
    WorkflowStep {
        name: task.name,
        template: task.template,
        inline: task.inline,
        template_ref: task.template_ref,
        arguments: task.arguments,
        with_items: task.with_items,
        with_param: task.with_param,
        with_sequence: task.with_sequence,
        when: task.when,
        continue_on: task.continue_on,
        on_exit: task.on_exit,
        hooks: task.hooks,
    }
}

/// The word before each `outputs.result`, whether written with dots, `?.` or brackets.
fn results_named_in(json: &str) -> impl Iterator<Item = &str> {
    let is_punctuation = |c| matches!(c, '.' | '?' | '[' | ']' | '\'' | '"' | '\\');
    let is_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    json.match_indices("outputs").filter_map(move |(at, found)| {
        json[at + found.len()..].trim_start_matches(is_punctuation).starts_with("result").then_some(())?;
        let before = json[..at].trim_end_matches(is_punctuation);
        Some(&before[before.trim_end_matches(is_word).len()..])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_seen_however_it_is_spelt() {
        let text = r#"{{steps.a-1.outputs.result}} steps['b'].outputs.result tasks[\"c\"]?.outputs['result']
            steps.d.outputs.parameters.result"#;
        assert_eq!(results_named_in(text).collect::<Vec<_>>(), ["a-1", "b", "c"]);
    }
}
