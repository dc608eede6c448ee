//! A suspend template: it waits for a time, or for its user.

use jiff::Timestamp;
use tiphys_api::workflow::{NodePhase, Outputs, Parameter, Template};

use super::activation::Activation;
use super::{Flow, Frame};
use crate::run::NodeSetting;
use crate::run::context::Context;
use crate::run::scheduler::{FrameId, Signal};

pub(super) struct Suspend {
    activation: Activation,
    is_waiting: bool,
    until: Option<Timestamp>,
}

impl Frame for Suspend {
    fn advance(&mut self, cx: &mut Context, me: FrameId, signal: Signal) -> Flow {
        match signal {
            Signal::Start => {
                if let Err(why) = self.start(cx, me) {
                    return self.activation.finish(cx, me, NodePhase::Error, why);
                }
            }
            Signal::Wake if self.is_waiting => {}
            _ => return Flow::Continue,
        }
        let Some((phase, message)) = self.ending(cx) else { return Flow::Continue };
        cx.busy -= 1;
        cx.awaiting_user.remove(&self.activation.node);
        cx.store_first();
        self.activation.finish(cx, me, phase, message)
    }
}

impl Suspend {
    pub(super) fn new(activation: Activation) -> Self {
        Self { activation, is_waiting: false, until: None }
    }

    fn start(&mut self, cx: &mut Context, me: FrameId) -> Result<(), String> {
        let node = self.activation.node;
        // Its start is in the status alone, and that is also where its user finds it.
        cx.store_first();
        let (template, _) = self.activation.render(cx)?;
        let duration = template.suspend.as_ref().map_or("", |suspend| &suspend.duration);
        self.until = self.activation.expiry(cx, "suspend.duration", duration)?;
        if cx.nodes[node].outputs.is_none() && !template.outputs.parameters.is_empty() {
            cx.nodes.edit(node).outputs = Some(Box::new(asked_for(&template)));
        }
        // One that waits already may have been given a message.
        if cx.nodes[node].phase != NodePhase::Running {
            self.activation.mark_running(cx, me);
        }
        cx.facts.subscribe(&cx.nodes[node].id, me);
        match self.until {
            Some(until) => cx.scheduler.wake_at(me, until),
            None => drop(cx.awaiting_user.insert(node)),
        }
        cx.busy += 1;
        self.is_waiting = true;
        Ok(())
    }

    fn ending(&self, cx: &mut Context) -> Option<(NodePhase, String)> {
        let node = self.activation.node;
        let seen = cx.facts.take(&cx.nodes[node].id);
        if let Some(phase) = seen.settings.into_iter().find_map(|setting| self.set(cx, setting)) {
            return Some((phase, cx.nodes[node].message.clone()));
        }
        if let Some(values) = seen.supplied {
            match self.supply(cx, values) {
                Ok(()) => return Some((NodePhase::Succeeded, cx.nodes[node].message.clone())),
                Err(why) => cx.warn(Some(node), format!("not resumed: {why}")),
            }
        }
        if self.until.is_some_and(|until| until <= cx.now) {
            return Some(
                self.supply(cx, Vec::new())
                    .map_or_else(|why| (NodePhase::Error, why), |()| (NodePhase::Succeeded, String::new())),
            );
        }
        cx.stop(self.activation.site).map(|stop| (NodePhase::Failed, stop.message()))
    }

    /// Returns the phase that it ends in, if it does.
    fn set(&self, cx: &mut Context, NodeSetting { phase, message, mut outputs }: NodeSetting) -> Option<NodePhase> {
        cx.store_first();
        let status = cx.nodes.edit(self.activation.node);
        if !message.is_empty() {
            status.message = message;
        }
        for output in status.outputs.iter_mut().flat_map(|outputs| &mut outputs.parameters) {
            if let Some(value) = outputs.remove(&output.name) {
                (output.value, output.value_from) = (Some(value), None);
            }
        }
        cx.export_outputs(self.activation.node);
        phase
    }

    /// Sets all the outputs, or none.
    fn supply(&self, cx: &mut Context, values: Vec<(String, String)>) -> Result<(), String> {
        let node = self.activation.node;
        let mut outputs = cx.nodes[node].outputs.clone().unwrap_or_default();
        for (name, value) in values {
            let output = outputs.parameters.iter_mut().find(|output| output.name == name);
            output.ok_or_else(|| format!("it has no output parameter '{name}'"))?.value = Some(value);
        }
        for output in &mut outputs.parameters {
            let default = output.value_from.take().and_then(|source| source.default);
            let unset =
                format!("raw output parameter '{}' has not been set and does not have a default value", output.name);
            output.value = Some(output.value.take().or(default).ok_or(unset)?);
        }
        cx.nodes.edit(node).outputs = Some(outputs).filter(|outputs| !outputs.is_empty());
        Ok(())
    }
}

/// The outputs to be supplied. One with no default takes that of the input of the same name.
fn asked_for(template: &Template) -> Outputs {
    let parameters = template.outputs.parameters.iter().cloned().map(|mut output: Parameter| {
        if let Some(source) = output.value_from.as_mut().filter(|source| source.default.is_none()) {
            source.default = template.inputs.parameter(&output.name).and_then(|input| input.default.clone());
        }
        output
    });
    Outputs { parameters: parameters.collect(), ..Outputs::default() }
}
