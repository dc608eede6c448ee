//! Giving a call its template, its inputs and its node.

use std::sync::Arc;

use tiphys_api::workflow::{Inputs, NodeType};

use crate::locks::Lock;
use crate::run::catalog::Definition;
use crate::run::context::Context;
use crate::run::frames::MAX_DEPTH;
use crate::run::frames::activation::{Activation, render_policy};
use crate::run::frames::request::Request;
use crate::run::variables::{Locals, Rigour, View};
use crate::run::{arguments, metrics, nodes};

pub(super) fn attempt_name(name: &str, number: usize) -> String {
    format!("{name}({number})")
}

pub(super) fn pod_name(cx: &Context, definition: &Definition, node_name: &str) -> Option<Arc<str>> {
    let name = || nodes::pod_name_for(&cx.head.metadata, node_name, &cx.node_id(node_name), &definition.template.name);
    definition.template.is_pod().then(|| name().into())
}

/// Finds the template, binds its inputs, and makes or adopts its node.
pub(super) fn activate(request: &Request, cx: &mut Context) -> Result<(Activation, Vec<Lock>), String> {
    if request.site.depth + 1 >= MAX_DEPTH {
        return Err(format!("Maximum recursion depth exceeded: templates may nest {MAX_DEPTH} deep"));
    }
    let definition = request.definition(cx)?;
    let retried = definition.policy.plain.retry_strategy.is_some();
    let mut locals = request.locals(cx);
    if !retried {
        locals.pod_name = pod_name(cx, &definition, &request.name);
    }
    let existing = cx.nodes.by_name(&request.name);
    let (bound, volatility) = cx.trial(|| bind_inputs(request, cx, &definition, &locals));
    let inputs = match existing {
        // What was stored is what the body has been running with. A retry takes it away if it is to change.
        Some(node) if (volatility.any() || bound.is_err()) && cx.nodes[node].inputs.is_some() => {
            cx.nodes[node].inputs.clone()
        }
        _ => {
            cx.depends_on(volatility);
            Some(Box::new(bound?)).filter(|inputs| !inputs.is_empty())
        }
    };
    let view = View::new(cx, &request.name, "policy").with_locals(&locals);
    let policy = render_policy(&definition.policy, &view.with_inputs(inputs.as_deref(), &definition.template.outputs))?;
    let wanted = policy.synchronization.as_deref().map(|it| Lock::all(it, cx.head.namespace()));
    let locks = wanted.transpose()?.unwrap_or_default();

    let type_ = if retried { NodeType::Retry } else { definition.kind.node_type() };
    let node = existing.unwrap_or_else(|| request.add_node(cx, type_));
    if cx.nodes[node].inputs != inputs {
        cx.nodes.edit(node).inputs = inputs;
    }
    if let Some(name) = policy.display_name().filter(|&name| cx.nodes[node].display_name != name) {
        name.clone_into(&mut cx.nodes.edit(node).display_name);
    }
    metrics::track(cx, node, &definition, &locals);
    let (site, capture_result) = (request.site, request.step.capture_result);
    Ok((Activation { definition, policy, locals, site, node, capture_result, deadline: None }, locks))
}

fn bind_inputs(request: &Request, cx: &Context, definition: &Definition, locals: &Locals) -> Result<Inputs, String> {
    // A hook must run even if the step that it reports on gave no outputs.
    let rigour = if request.role.is_hook() { Rigour::Lenient } else { Rigour::Steps };
    let passed = match &request.step.arguments {
        given if given.is_empty() => arguments::Passed::default(),
        given => arguments::pass(given, &request.view(cx, "arguments"), rigour)?,
    };
    let view = View::new(cx, &request.name, "inputs").with_locals(locals);
    let inputs = arguments::bind(&definition.template.inputs, passed, &view, &cx.library)?;
    arguments::refill(&inputs, &view.with_inputs(Some(&inputs), &definition.template.outputs), Rigour::Lenient)
}
