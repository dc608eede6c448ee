//! One wish to run a template: who asks, under what name, and whether it should run at all.

use std::sync::Arc;

use tiphys_api::workflow::{NodeFlag, NodePhase, NodeStatus, NodeType, TemplateRef};
use tiphys_template::Variables;

use super::call::Call;
use super::hooked::Hooked;
use super::looping::Loop;
use super::{Flow, Frame};
use crate::run::boundary::Site;
use crate::run::catalog::{Definition, Origin};
use crate::run::context::Context;
use crate::run::item::Item;
use crate::run::nodes::NodeIx;
use crate::run::plan::Step;
use crate::run::scheduler::{FrameId, Report};
use crate::run::variables::{Locals, Rigour, View, Viewer};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Entrypoint,
    /// The step at this position of the boundary's plan.
    Step(usize),
    Item(usize),
    /// A hook of this node, which is that of a step or of the workflow.
    Hook(Option<usize>, NodeIx),
}

impl Role {
    pub(super) fn step(self) -> Option<usize> {
        match self {
            Self::Entrypoint => None,
            Self::Step(step) | Self::Item(step) => Some(step),
            Self::Hook(step, _) => step,
        }
    }

    pub(super) fn is_hook(self) -> bool {
        matches!(self, Self::Hook(..))
    }
}

#[derive(Clone)]
pub(super) struct Request {
    pub(super) step: Arc<Step>,
    pub(super) role: Role,
    pub(super) site: Site,
    pub(super) name: Arc<str>,
    /// Where the display name starts in `name`.
    pub(super) label_at: usize,
    /// The node that contains it.
    pub(super) owner: Option<NodeIx>,
    /// The nodes that it hangs from in the graph.
    pub(super) parents: Vec<NodeIx>,
    pub(super) item: Option<Item>,
}

/// Why a request does not get to run.
pub(super) enum Refusal {
    /// `failFast` has tripped.
    Halted,
    Omitted,
    Skipped(String),
    Error(String),
}

impl Request {
    /// The frame that carries it out.
    pub(super) fn into_frame(self, cx: &Context) -> Box<dyn Frame> {
        // In a DAG a loop has a node of its own for hooks to hang from. In steps only its items do.
        let defers_hooks = self.is_loop() && !self.is_task(cx);
        if self.step.has_hooks() && !defers_hooks { Box::new(Hooked::new(self)) } else { self.into_bare_frame() }
    }

    pub(super) fn into_bare_frame(self) -> Box<dyn Frame> {
        if self.is_loop() { Box::new(Loop::new(self)) } else { Box::new(Call::new(self)) }
    }

    fn is_loop(&self) -> bool {
        self.step.items.is_some() && matches!(self.role, Role::Step(_))
    }

    pub(super) fn is_task(&self, cx: &Context) -> bool {
        !self.role.is_hook() && self.site.boundary.is_some_and(|id| cx.boundary(id).plan.graph().is_some())
    }

    /// What the caller sees.
    pub(super) fn view<'a>(&'a self, cx: &'a Context, purpose: &'static str) -> View<'a> {
        self.view_as(cx, self.role, purpose, Variables::new())
    }

    pub(super) fn view_as<'a>(
        &'a self,
        cx: &'a Context,
        role: Role,
        purpose: &'static str,
        mut extra: Variables,
    ) -> View<'a> {
        if let Some(item) = &self.item {
            item.add_variables(&mut extra);
        }
        let view = View::new(cx, &self.name, purpose).with_extra(extra);
        let viewer = match role {
            Role::Step(step) | Role::Item(step) => Viewer::Step(step),
            Role::Hook(Some(step), subject) => Viewer::Hook(step, subject),
            Role::Entrypoint | Role::Hook(None, _) => return view,
        };
        match self.site.boundary {
            Some(boundary) => view.within(boundary, viewer),
            None => view,
        }
    }

    /// What the called template knows of itself.
    pub(super) fn locals(&self, cx: &Context) -> Locals {
        let variable = if self.is_task(cx) { "tasks.name" } else { "steps.name" };
        let is_named = matches!(self.role, Role::Step(_) | Role::Item(_));
        let name_at = if is_named { self.label_at } else { self.name.len() };
        Locals { node_name: Arc::clone(&self.name), caller: (variable, name_at), pod_name: None, attempt: None }
    }

    /// The conditions that do not depend on the step's own fields.
    pub(super) fn check_turn(&self, cx: &Context) -> Result<(), Refusal> {
        if cx.is_halted(self.site) {
            return Err(Refusal::Halted);
        }
        match (self.role, self.site.boundary) {
            (Role::Step(task), Some(dag)) if !cx.boundary(dag).depends_holds(task, &cx.nodes) => Err(Refusal::Omitted),
            _ => Ok(()),
        }
    }

    pub(super) fn check_when(&self, cx: &Context) -> Result<(), Refusal> {
        if self.step.when.is_empty() {
            return Ok(());
        }
        let view = self.view(cx, "when");
        let when = view.text(&self.step.when, Rigour::Final).map_err(Refusal::Error)?;
        match view.when(&when) {
            Ok(true) => Ok(()),
            Ok(false) => Err(Refusal::Skipped(format!("when '{when}' evaluated false"))),
            Err(why) => Err(Refusal::Error(why)),
        }
    }

    /// Records that the request does not run, and tells the parent.
    pub(super) fn refuse(&self, cx: &mut Context, me: FrameId, refusal: Refusal) -> Flow {
        let report = self.record_refusal(cx, refusal).map_or(Report::Abandoned, Report::Settled);
        cx.scheduler.report(me, report);
        Flow::Finished
    }

    pub(super) fn record_refusal(&self, cx: &mut Context, refusal: Refusal) -> Option<NodeIx> {
        let (phase, message) = match refusal {
            Refusal::Halted => return None,
            Refusal::Omitted => (NodePhase::Omitted, "omitted: depends condition not met".to_owned()),
            Refusal::Skipped(message) => (NodePhase::Skipped, message),
            Refusal::Error(message) => {
                // The cause may be a template or ConfigMap that is there by the time of a rebuild.
                cx.store_first();
                (NodePhase::Error, message)
            }
        };
        let node = cx.nodes.by_name(&self.name).unwrap_or_else(|| self.add_node(cx, NodeType::Skipped));
        cx.nodes.finish(node, phase, message, cx.now);
        Some(node)
    }

    /// The template's name and reference, with the tags filled in that can be.
    fn target(&self, cx: &Context) -> (String, Option<Box<TemplateRef>>) {
        let (mut name, mut reference) = (self.step.template.clone(), self.step.template_ref.clone());
        let texts = reference.iter_mut().flat_map(|it| [&mut it.name, &mut it.template]).chain([&mut name]);
        let mut view = None;
        for text in texts.filter(|text| text.contains("{{")) {
            // A name that keeps its tag is then reported as not found.
            let _ = view.get_or_insert_with(|| self.view(cx, "template")).fill(text, Rigour::Lenient);
        }
        (name, reference)
    }

    pub(super) fn add_node(&self, cx: &mut Context, type_: NodeType) -> NodeIx {
        let (template_name, template_ref) = self.target(cx);
        let status = NodeStatus {
            name: self.name.to_string(),
            display_name: self.name[self.label_at..].to_owned(),
            type_,
            template_name,
            template_ref,
            node_flag: self.role.is_hook().then_some(NodeFlag { hooked: true, retried: false }),
            ..NodeStatus::default()
        };
        if let (Role::Item(_), Some(group)) = (self.role, self.owner) {
            cx.nodes.add_unstarted(group, -1);
        }
        cx.add_node(status, self.site, self.owner, &self.parents)
    }

    /// The template to run.
    pub(super) fn definition(&self, cx: &mut Context) -> Result<Arc<Definition>, String> {
        let origin = self.site.boundary.map_or(Origin::Workflow, |id| cx.boundary(id).definition.origin.clone());
        if let Some(inline) = &self.step.inline {
            // Its text is part of the caller's, so the caller's variables reach into it.
            let template = self.view(cx, "inline").typed(inline.as_ref(), Rigour::Lenient)?;
            return Definition::compile(template, origin, &cx.spec).map(Arc::new);
        }
        match self.target(cx) {
            (_, Some(reference)) => cx.definition(&Origin::of(&reference), &reference.template),
            (name, None) => cx.definition(&origin, &name),
        }
    }
}
