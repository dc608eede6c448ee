//! A template with its inputs bound and its node made, ready for its body to run.

use std::sync::Arc;

use jiff::Timestamp;
use tiphys_api::duration;
use tiphys_api::json::Json;
use tiphys_api::workflow::{NodePhase, Template, TemplateKind};

use super::dag::Dag;
use super::http::Http;
use super::pod::Pod;
use super::steps::Steps;
use super::suspend::Suspend;
use super::{Flow, Frame};
use crate::run::arguments;
use crate::run::boundary::Site;
use crate::run::catalog::{Body, Definition, Tagged};
use crate::run::context::{Context, later};
use crate::run::nodes::NodeIx;
use crate::run::scheduler::{FrameId, Report};
use crate::run::variables::{Locals, Rigour, View};

#[derive(Clone)]
pub(super) struct Activation {
    pub(super) definition: Arc<Definition>,
    /// The definition's, filled in.
    pub(super) policy: Arc<Template>,
    pub(super) locals: Locals,
    pub(super) site: Site,
    pub(super) node: NodeIx,
    pub(super) capture_result: bool,
    /// The end of a retry's `backoff.maxDuration`.
    pub(super) deadline: Option<Timestamp>,
}

impl Activation {
    pub(super) fn into_frame(self) -> Box<dyn Frame> {
        match (&self.definition.body, self.definition.kind) {
            (Body::Flow(plan), _) if plan.graph().is_some() => Box::new(Dag::new(Arc::clone(plan), self)),
            (Body::Flow(plan), _) => Box::new(Steps::new(Arc::clone(plan), self)),
            (Body::Leaf(..), TemplateKind::Suspend) => Box::new(Suspend::new(self)),
            (Body::Leaf(..), TemplateKind::Http | TemplateKind::Plugin) => Box::new(Http::new(self)),
            (Body::Leaf(..), _) => Box::new(Pod::new(self)),
        }
    }

    /// What the template's own text sees.
    pub(super) fn view<'a>(&'a self, cx: &'a Context, purpose: &'static str) -> View<'a> {
        let node = &cx.nodes[self.node];
        let view = View::new(cx, &node.name, purpose).with_locals(&self.locals);
        view.with_inputs(node.inputs.as_deref(), &self.definition.template.outputs)
    }

    /// The whole template of a leaf, filled in. An expression that fails is an error, with one exception: a resource's
    /// manifest may be a workflow with variables of its own. Those are returned as warnings.
    pub(super) fn render(&self, cx: &Context) -> Result<(Template, Vec<String>), String> {
        let Body::Leaf(leaf, _) = &self.definition.body else { return Ok((self.definition.template.clone(), vec![])) };
        let view = self.view(cx, "body");
        let mut warnings = Vec::new();
        let mut template = match leaf.json.clone() {
            None => leaf.plain.as_ref().clone(),
            Some(mut json) => {
                let manifest = json.pointer_mut("/resource/manifest").map(serde_json::Value::take);
                view.json(&mut json, Rigour::Final)?;
                let mut template = Template::from_json(json).map_err(|error| error.to_string())?;
                if let (Some(resource), Some(manifest)) =
                    (&mut template.resource, manifest.as_ref().and_then(|it| it.as_str()))
                {
                    resource.manifest = render_manifest(manifest, &view, &mut warnings)?;
                }
                template
            }
        };
        if let Some(inputs) = &cx.nodes[self.node].inputs {
            let rigour = if template.resource.is_some() { Rigour::Lenient } else { Rigour::Final };
            template.inputs = arguments::refill(inputs, &view, rigour)?;
        }
        Ok((template, warnings))
    }

    /// The moment when a `timeout` of this length, counted from the node's start, runs out.
    pub(super) fn expiry(&self, cx: &Context, field: &str, length: &str) -> Result<Option<Timestamp>, String> {
        if length.is_empty() {
            return Ok(None);
        }
        let length = duration::parse(length).map_err(|why| format!("invalid {field}: {why}"))?;
        Ok(Some(later(cx.nodes[self.node].started_at.as_ref().map_or(cx.now, |time| time.0), length)))
    }

    pub(super) fn mark_running(&self, cx: &mut Context, me: FrameId) {
        if cx.nodes.advance(self.node, NodePhase::Running, "") {
            cx.scheduler.report(me, Report::Changed(self.node));
        }
    }

    pub(super) fn finish(&self, cx: &mut Context, me: FrameId, phase: NodePhase, message: impl Into<String>) -> Flow {
        cx.nodes.finish(self.node, phase, message, cx.now);
        self.conclude(cx, me)
    }

    /// For a node that has its last phase.
    pub(super) fn conclude(&self, cx: &mut Context, me: FrameId) -> Flow {
        cx.facts.unsubscribe(&cx.nodes[self.node].id);
        cx.export_outputs(self.node);
        cx.scheduler.report(me, Report::Settled(self.node));
        Flow::Finished
    }
}

/// Tags that are left stay text: an attempt may yet fill them in.
pub(super) fn render_policy(policy: &Tagged, view: &View<'_>) -> Result<Arc<Template>, String> {
    let Some(mut json) = policy.json.clone() else { return Ok(Arc::clone(&policy.plain)) };
    view.json(&mut json, Rigour::Lenient)?;
    Template::from_json(json).map(Arc::new).map_err(|error| error.to_string())
}

fn render_manifest(manifest: &str, view: &View<'_>, warnings: &mut Vec<String>) -> Result<String, String> {
    let once = view.text(manifest, Rigour::Lenient)?;
    let manifest = view.text(&once, Rigour::Lenient)?.into_owned();
    for tag in tiphys_template::tags(&manifest) {
        let text = &manifest[tag.span];
        match view.try_text(text, Rigour::Final) {
            Err(error) if error.missing_variable().is_some() => {
                warnings.push(format!("resource.manifest: {text} stays as it is: {error}"));
            }
            Err(error) => return Err(view.describe(&error)),
            Ok(_) => {}
        }
    }
    Ok(manifest)
}
