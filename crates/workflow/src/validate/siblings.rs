//! What the steps or tasks of one template know about each other: `steps.*`, `tasks.*` and `item`.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use serde_json::Value;
use tiphys_api::suggest;
use tiphys_api::workflow::Template;

use super::call::Call;
use super::flow::Order;
use super::graph::Graph;
use super::problem::Severity;
use super::scope::{Names, Unknown, Usage, Viewer};
use super::text::{is_templated_early, visit_strings, words};

pub(super) struct Siblings<'a> {
    calls: &'a [Call<'a>],
    /// `None` where the template cannot be seen.
    callees: Vec<Option<&'a Template>>,
    order: &'a Order,
    positions: HashMap<&'a str, usize>,
    has_templated_name: bool,
    first_loop: Option<usize>,
    /// Each `(task, ancestor)` where the task mentions the ancestor.
    ancestry: HashSet<(usize, usize)>,
    /// What follows `steps.NAME.` for each call that some tag asks about.
    facts: Vec<OnceCell<Names>>,
}

impl<'a> Siblings<'a> {
    pub(super) fn new(
        calls: &'a [Call<'a>],
        callees: Vec<Option<&'a Template>>,
        order: &'a Order,
        json: &[Value],
    ) -> Self {
        let positions = calls.iter().enumerate().rev().map(|(index, call)| (call.name, index)).collect();
        let ancestry = match order {
            Order::Dag(graph) => mentioned_ancestors(graph, &positions, json),
            Order::Steps | Order::UnknownDag => HashSet::new(),
        };
        Self {
            calls,
            callees,
            order,
            positions,
            has_templated_name: calls.iter().any(|call| is_templated_early(call.name)),
            first_loop: calls.iter().position(Call::is_loop),
            ancestry,
            facts: calls.iter().map(|_| OnceCell::new()).collect(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    fn noun(&self) -> &'static str {
        if matches!(self.order, Order::Steps) { "step" } else { "task" }
    }

    /// Looks up a name that begins with `steps` or `tasks`, for a call or else for the template's own fields.
    pub(super) fn look_up(&self, name: &str, usage: Usage, viewer: Option<Viewer<'_>>) -> Result<(), Unknown> {
        let (root, sibling, fact) = split(name);
        let noun = self.noun();
        // Argo's validation passes whatever begins like `steps.name`.
        let severity = Severity::error_if(!sibling.starts_with("name"));
        if self.is_empty() || root.strip_suffix('s') != Some(noun) {
            return Err(Unknown::new(severity, format!("the template has no {root}; pass the value as an input")));
        }
        let Some(&index) = self.positions.get(sibling) else {
            let unknown = || Unknown::new(severity, format!("there is no {noun} '{sibling}'"));
            return self.has_templated_name.then_some(()).ok_or_else(unknown);
        };
        if !(self.facts(index).has(fact, usage) || (fact.is_empty() && usage == Usage::Expression)) {
            return Err(Unknown::new(severity, format!("{noun} '{sibling}' has no '{fact}'")));
        }
        let Some(viewer) = viewer else { return Ok(()) };
        self.check_comes_first(index, viewer, fact, usage)
            .map_err(|it| Unknown { severity: it.severity.min(severity), ..it })
    }

    fn check_comes_first(&self, index: usize, viewer: Viewer<'_>, fact: &str, usage: Usage) -> Result<(), Unknown> {
        let (sibling, call) = (&self.calls[index], &self.calls[viewer.index]);
        let (is_refused, reason) = match self.order {
            _ if index == viewer.index && viewer.is_hook => return Ok(()),
            Order::UnknownDag => return Ok(()),
            Order::Dag(_) if self.ancestry.contains(&(viewer.index, index)) => return Ok(()),
            Order::Dag(_) => (
                usage == Usage::Argument || (fact == "status" && sibling.hooks.is_empty()),
                format!("missing dependency: task '{}' does not depend on '{}'", call.name, sibling.name),
            ),
            Order::Steps if sibling.group < call.group => return Ok(()),
            Order::Steps => (
                index > viewer.index || (index == viewer.index && fact != "status" && !call.has_exit_handler()),
                format!("step '{}' has not finished when '{}' starts", sibling.name, call.name),
            ),
        };
        Err(Unknown::new(Severity::error_if(is_refused), reason))
    }

    fn facts(&self, index: usize) -> &Names {
        self.facts[index].get_or_init(|| {
            let mut facts = Names::default();
            facts.add_all("", ["id", "status", "startedAt", "finishedAt", "hostNodeName"]);
            let Some(callee) = self.callees[index] else {
                facts.add_all("", ["ip", "exitCode"]);
                facts.add_any("outputs.");
                return facts;
            };
            let is_loop = self.calls[index].is_loop();
            if callee.is_daemon() {
                facts.add("ip");
            }
            if callee.has_result() || (is_loop && callee.container_set.is_some()) {
                facts.add_all("", ["outputs.result", "exitCode"]);
            }
            if is_loop {
                facts.add("outputs.parameters");
            }
            facts.add_all("outputs.parameters.", callee.outputs.parameters.iter().map(|it| &it.name));
            facts.add_all("outputs.artifacts.", callee.outputs.artifacts.iter().map(|it| &it.name));
            facts
        })
    }

    /// The variables of the sibling that `name` names, or seems meant to.
    pub(super) fn names_like(&self, name: &str) -> Vec<String> {
        let (_, written, _) = split(name);
        let known = self.positions.contains_key(written).then_some(written);
        let Some(sibling) = known.or_else(|| suggest(written, self.calls.iter().map(|call| call.name))) else {
            return Vec::new();
        };
        let facts = self.facts(self.positions[sibling]).iter();
        facts.map(|fact| format!("{}s.{sibling}.{fact}", self.noun())).collect()
    }

    /// The `item` variables of a call.
    pub(super) fn items(&self, index: usize) -> Names {
        let call = &self.calls[index];
        let mut names = Names::default();
        if call.is_loop() {
            names.add("item");
        }
        if !call.with_param.is_empty() {
            names.add_any("item.");
        }
        let keys: HashSet<_> =
            call.with_items.iter().filter_map(|item| item.0.as_object()).flat_map(|it| it.keys()).collect();
        names.add_all("item.", keys);
        names
    }

    /// Says why there is no `item`, or no such field of it.
    pub(super) fn judge_item(&self, name: &str, viewer: Option<Viewer<'_>>) -> Unknown {
        // In Argo's validation, the items of a step stay in scope for the steps after it.
        let follows_loop = matches!(self.order, Order::Steps)
            && self.first_loop.is_some_and(|first| viewer.is_none_or(|viewer| first < viewer.index));
        let severity = Severity::error_if(name != "item" && !name.starts_with("item.[") && !follows_loop);
        if viewer.is_some_and(|viewer| self.calls[viewer.index].is_loop()) {
            Unknown::new(severity, "no item has that field")
        } else {
            Unknown::new(severity, "item exists only in a step or task with withItems, withParam or withSequence")
        }
    }
}

/// `steps.build.outputs.result` as `steps`, `build` and `outputs.result`.
fn split(name: &str) -> (&str, &str, &str) {
    let mut parts = name.splitn(3, '.');
    let mut next = || parts.next().unwrap_or_default();
    (next(), next(), next())
}

/// Settles ancestry in bulk, for every pair that a tag or an expression could ask about.
fn mentioned_ancestors(graph: &Graph, positions: &HashMap<&str, usize>, tasks: &[Value]) -> HashSet<(usize, usize)> {
    let mut ancestry: HashSet<_> = graph.edges().collect();
    let mut questions = Vec::new();
    for (task, json) in tasks.iter().enumerate() {
        visit_strings(json, &mut |_, text| {
            if text.contains("tasks") {
                let mentions = words(text).filter_map(|word| Some((task, *positions.get(word)?)));
                questions.extend(mentions.filter(|pair| !ancestry.contains(pair)));
            }
        });
    }
    let answers = graph.are_ancestors(&questions);
    ancestry.extend(questions.into_iter().zip(answers).filter_map(|(pair, holds)| holds.then_some(pair)));
    ancestry
}
