//! Whether one call of a template would be the same with new parameters.

use std::sync::Arc;

use serde_json::json;
use tiphys_api::json::Json;
use tiphys_api::workflow::{Inputs, NodeStatus, NodeType, Parameter, Template, TemplateRef};

use super::changes::{Changes, Fate, Reads};
use super::volumes::Mounts;
use super::{Caller, Outcome, Walk, start};
use crate::Library;
use crate::run::catalog::{Body, Definition, Origin};
use crate::run::frames::MAX_DEPTH;
use crate::run::nodes::NodeIx;
use crate::run::plan::Step;

/// What a template that does the work itself depends on.
#[derive(Default)]
pub(super) struct Leaf {
    own: Reads,
    of_spec: Reads,
    pub(super) mounts: Mounts,
}

impl Walk<'_> {
    pub(super) fn call(&mut self, node: NodeIx, step: &Step, caller: Caller<'_>) -> Outcome {
        let status = &self.nodes[node];
        let reference = step.template_ref.iter().flat_map(|it| [&it.name, &it.template]);
        if reference.chain([&step.template, &step.when]).any(|text| caller.changes.affect(&Reads::of_text(text))) {
            return self.remove(node);
        }
        if status.type_ == NodeType::Skipped {
            // It could not be set up, perhaps for an argument.
            let is_open = status.phase.failed_or_error() && caller.changes.affect_json(&step.arguments.to_json());
            return if is_open { self.remove(node) } else { Outcome::default() };
        }
        let definition = self.definition_of(step, status.template_ref.as_deref(), &status.template_name, caller.origin);
        let Some(definition) = definition.filter(|_| caller.depth <= MAX_DEPTH) else { return self.remove(node) };
        // The text of an inline template is part of its caller's.
        let mut changes = if step.inline.is_some() { caller.changes } else { &self.globals }.clone();
        changes.nest_in(caller.changes, &self.spec_reads);
        let is_rebound = bind(&definition.template.inputs, status, step, caller.changes, &mut changes);
        let Body::Flow(plan) = &definition.body else {
            let Leaf { own, of_spec, mounts } = &*self.leaf(&definition, step.inline.is_some());
            let reads_change =
                changes.affect(own) || changes.affect_spec(of_spec) || self.rewritten.overlap(&mounts.all);
            return if is_rebound || reads_change { self.remove(node) } else { Outcome::default() };
        };

        let Template { memoize, node_selector, affinity, tolerations, outputs, dag, .. } = &definition.template;
        let key = memoize.as_ref().map(|memoize| &memoize.key);
        if changes.affect_json(&json!([key, node_selector, affinity, tolerations])) {
            return self.remove(node);
        }
        if status.memoization_status.as_ref().is_some_and(|memo| memo.hit) {
            return Outcome::default();
        }
        let attempt = self.nodes.members(node).next_back().unwrap_or(node);
        let is_touched = self.flow(attempt, plan, &mut changes, &definition.origin, caller.depth + 1);
        let mut differing = Vec::new();
        let parameters = outputs.parameters.iter().map(|it| ("parameters", &it.name, &it.global_name, it.to_json()));
        let artifacts = outputs.artifacts.iter().map(|it| ("artifacts", &it.name, &it.global_name, it.to_json()));
        for (family, name, global_name, source) in parameters.chain(artifacts) {
            if changes.affect_json(&source) {
                differing.push(format!(".outputs.{family}.{name}"));
                self.unsettle_global(family, global_name);
            }
        }
        let has_new_target = dag.as_ref().is_some_and(|dag| changes.affect(&Reads::of_text(&dag.target)));
        if is_touched || is_rebound || has_new_target || !differing.is_empty() {
            self.found.reopened.insert(attempt);
            self.found.rebound.extend([node, attempt].into_iter().filter(|_| is_rebound));
            differing.push(".status".to_owned());
        }
        Outcome(differing)
    }

    /// From the templates that the run has stored.
    pub(super) fn definition_of(
        &mut self,
        step: &Step,
        reference: Option<&TemplateRef>,
        name: &str,
        origin: &Origin,
    ) -> Option<Arc<Definition>> {
        if let Some(inline) = &step.inline {
            return Definition::compile(inline.as_ref().clone(), origin.clone(), &self.spec).ok().map(Arc::new);
        }
        let (origin, name) = match reference {
            Some(reference) => (&Origin::of(reference), reference.template.as_str()),
            None => (origin, name),
        };
        let compiled = self.catalog.compiled(origin, name);
        compiled.or_else(|| self.catalog.compile(origin, name, &mut self.head, &self.spec, &Library::default()).ok())
    }

    pub(super) fn leaf(&mut self, definition: &Definition, is_inline: bool) -> Arc<Leaf> {
        let find = || {
            let Body::Leaf(template, _) = &definition.body else { return Arc::default() };
            let mut leaf = Leaf { own: template.json.as_ref().map(Reads::of).unwrap_or_default(), ..Leaf::default() };
            if template.plain.is_pod() {
                leaf.of_spec = start::pod_reads(&self.spec_json);
                leaf.mounts = Mounts::of(&self.spec_json, &template.plain.to_json(), &mut leaf.of_spec);
            }
            Arc::new(leaf)
        };
        if is_inline {
            return find();
        }
        Arc::clone(
            self.leaves.entry((definition.origin.clone(), definition.template.name.clone())).or_insert_with(find),
        )
    }
}

/// Adds a template's inputs to the `changes` that it sees. Says whether any differs.
fn bind(declared: &Inputs, node: &NodeStatus, step: &Step, caller: &Changes, changes: &mut Changes) -> bool {
    let stored = node.inputs.as_deref();
    let is_passed = |input: &&Parameter| step.arguments.parameter(&input.name).is_some();
    // A default may be made of the inputs that are passed.
    let (passed, defaulted): (Vec<_>, Vec<_>) = declared.parameters.iter().partition(is_passed);
    let mut differs = false;
    for input in passed.into_iter().chain(defaulted) {
        let old = stored.and_then(|it| it.parameter(&input.name)?.value.as_deref());
        let fate = match step.arguments.parameter(&input.name) {
            // What was passed may hold a tag that only the template fills in.
            _ if old.is_some_and(|old| changes.affect(&Reads::of_text(old))) => Fate::Differs(None),
            Some(argument) => fate_of(argument, caller),
            None => fate_of(input, changes),
        };
        differs |= matches!(fate, Fate::Differs(_));
        changes.set(&format!("inputs.parameters.{}", input.name), old, fate);
    }
    for input in &declared.artifacts {
        let argument = step.arguments.artifact(&input.name);
        if argument.is_some_and(|it| caller.affect_json(&it.to_json())) || changes.affect_json(&input.to_json()) {
            changes.unsettle(format!("inputs.artifacts.{}", input.name));
            differs = true;
        }
    }
    differs
}

fn fate_of(parameter: &Parameter, changes: &Changes) -> Fate {
    match parameter.value.as_ref().or(parameter.default.as_ref()) {
        _ if parameter.value_from.is_some() && changes.affect_json(&parameter.to_json()) => Fate::Differs(None),
        Some(text) => changes.fate_of(text),
        None => Fate::Same,
    }
}
