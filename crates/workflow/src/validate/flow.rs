//! The shape of steps and of a DAG: names, loops, dependencies and targets.

use std::collections::HashMap;

use tiphys_api::FieldPath;
use tiphys_api::workflow::{DagTask, DagTemplate, Template};

use super::call::Call;
use super::graph::{Graph, describe_cycle};
use super::names::{Named, check_names, listed};
use super::policies::check_count;
use super::problem::{Report, Severity};
use super::text::{is_templated, is_templated_early, words};
use crate::depends::{Depends, DependsError, TaskResult};

/// How the calls of a template follow each other.
pub(super) enum Order {
    Steps,
    Dag(Graph),
    /// A DAG whose dependencies are broken, or hold tags.
    UnknownDag,
}

pub(super) fn check(report: &mut Report, template: &Template, calls: &[Call<'_>], path: &FieldPath) -> Order {
    let dag = template.dag.as_deref().filter(|_| template.steps.is_none());
    let named = if dag.is_some() { Named::Task } else { Named::Step };
    check_names(report, named, calls.iter().map(|call| (call.path.clone(), call.name)));
    calls.iter().for_each(|call| check_loop(report, call));
    dag.map_or(Order::Steps, |dag| Dag::new(dag, calls).check(report, &path.key("dag")))
}

fn check_loop(report: &mut Report, call: &Call<'_>) {
    if let Some(second) = call.loops().nth(1) {
        report.error(call.path.key(second), "only one of withItems, withParam and withSequence can be given");
    }
    let is_fixed = !call.with_param.is_empty() && !is_templated(call.with_param);
    if is_fixed && !serde_json::from_str::<serde_json::Value>(call.with_param).is_ok_and(|list| list.is_array()) {
        report.warning(call.path.key("withParam"), "withParam is not a JSON list");
    }
    let Some(sequence) = call.with_sequence else { return };
    let path = call.path.key("withSequence");
    check_count(report, &path, "count", sequence.count.as_ref());
    if sequence.count.is_some() && sequence.end.is_some() {
        report.error(path.key("end"), "withSequence takes only one of count and end");
    } else if sequence.count.is_none() && sequence.end.is_none() {
        report.warning(path, "withSequence needs count or end");
    }
}

struct Dag<'a> {
    dag: &'a DagTemplate,
    calls: &'a [Call<'a>],
    positions: HashMap<&'a str, usize>,
    has_templated_name: bool,
    uses_depends: bool,
    /// Whether every dependency so far has been traced to its task.
    is_traced: bool,
}

impl<'a> Dag<'a> {
    fn new(dag: &'a DagTemplate, calls: &'a [Call<'a>]) -> Self {
        Self {
            dag,
            calls,
            positions: calls.iter().enumerate().rev().map(|(index, call)| (call.name, index)).collect(),
            has_templated_name: calls.iter().any(|call| is_templated_early(call.name)),
            uses_depends: dag.tasks.iter().any(|task| !task.depends.is_empty()),
            is_traced: true,
        }
    }

    fn check(mut self, report: &mut Report, path: &FieldPath) -> Order {
        let (dag, calls) = (self.dag, self.calls);
        if dag.tasks.is_empty() {
            report.error(path.key("tasks"), "a DAG needs at least one task");
        }
        let parents = dag.tasks.iter().zip(calls).map(|(task, call)| self.check_task(report, task, &call.path));
        let graph = Graph::new(parents.collect());
        for cycle in graph.cycles() {
            let field = if dag.tasks[cycle[0]].depends.is_empty() { "dependencies" } else { "depends" };
            let message = format!("dependency cycle: {}", describe_cycle(cycle, |task| calls[task].name));
            report.error(calls[cycle[0]].path.key(field), message).excerpt(calls[cycle[1 % cycle.len()]].name);
        }
        let is_known = self.is_traced && graph.cycles().is_empty();
        if !is_templated(&dag.target) {
            for target in dag.target.split_whitespace() {
                self.find(report, "target", target, || path.key("target"));
            }
        }
        if is_known { Order::Dag(graph) } else { Order::UnknownDag }
    }

    /// Returns the tasks that `task` depends on.
    fn check_task(&mut self, report: &mut Report, task: &DagTask, path: &FieldPath) -> Vec<usize> {
        let has_dependencies = !task.dependencies.is_empty();
        if (self.uses_depends || has_dependencies) && task.name.starts_with(|c: char| c.is_ascii_digit()) {
            report.error(path.key("name"), "with depends or dependencies, a task's name cannot begin with a digit");
        }
        if self.uses_depends && has_dependencies {
            report.error(path.key("dependencies"), "one DAG cannot use both depends and dependencies");
        }
        if self.uses_depends && task.continue_on.is_some() {
            let message = "a DAG that uses depends cannot use continueOn; depend on .Failed or .Errored instead";
            report.error(path.key("continueOn"), message);
        }
        let mut parents: Vec<_> = listed(path.key("dependencies"), &task.dependencies)
            .filter_map(|(path, name)| self.find(report, "dependency", name, || path))
            .collect();
        if is_templated_early(&task.depends) {
            self.is_traced = false;
        } else if !task.depends.is_empty() {
            parents.extend(self.check_depends(report, &task.depends, &path.key("depends")));
        }
        parents
    }

    fn check_depends(&mut self, report: &mut Report, text: &str, path: &FieldPath) -> Vec<usize> {
        let depends = match Depends::parse(text) {
            Ok(depends) => depends,
            Err(error) => {
                self.report_unparsed(report, text, &error, path);
                return Vec::new();
            }
        };
        let parents: Vec<_> =
            depends.tasks().iter().map(|name| self.find(report, "dependency", name, || path.clone())).collect();
        for term in depends.terms() {
            if let Some(result) = term.result.filter(|result| result.is_about_items())
                && let Some(parent) = parents[term.task].map(|parent| &self.calls[parent])
                && !parent.is_loop()
            {
                let message = format!("{result} is about the items of a loop, and task '{}' has none", parent.name);
                report.error(path.clone(), message).excerpt(&text[term.span.clone()]);
            }
        }
        parents.into_iter().flatten().collect()
    }

    fn report_unparsed(&mut self, report: &mut Report, text: &str, error: &DependsError, path: &FieldPath) {
        self.is_traced = false;
        let results = TaskResult::ALL.map(TaskResult::as_str);
        match error {
            DependsError::UnknownResult { result, .. } => {
                report.error(path.clone(), error).excerpt(result).suggest(result, results);
            }
            DependsError::Syntax { span, .. } => {
                // Argo checks the words of `depends`, and parses it only when the task is next.
                let has_stray_word =
                    words(text).any(|word| !self.positions.contains_key(word) && !results.contains(&word));
                let message = format!("depends cannot be read: {error}");
                report.add(Severity::error_if(has_stray_word), path.clone(), message).excerpt(&text[span.clone()]);
            }
            DependsError::TooLong | DependsError::TooDeep => {
                report.error(path.clone(), error);
            }
        }
    }

    fn find(&mut self, report: &mut Report, role: &str, name: &str, path: impl FnOnce() -> FieldPath) -> Option<usize> {
        let position = self.positions.get(name).copied();
        self.is_traced &= position.is_some();
        if position.is_none() && !self.has_templated_name && !is_templated_early(name) {
            let names = self.calls.iter().map(|call| call.name);
            report.error(path(), format!("{role} '{name}' is not defined")).excerpt(name).suggest(name, names);
        }
        position
    }
}
