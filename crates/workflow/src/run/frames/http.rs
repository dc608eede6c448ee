//! An HTTP or plugin template: one request, which the driver sends.

use jiff::Timestamp;
use tiphys_api::workflow::NodePhase;

use super::activation::Activation;
use super::{Flow, Frame};
use crate::run::context::Context;
use crate::run::event::Effect;
use crate::run::scheduler::{FrameId, Signal};

pub(super) struct Http {
    activation: Activation,
    is_sent: bool,
    expiry: Option<Timestamp>,
}

impl Frame for Http {
    fn advance(&mut self, cx: &mut Context, me: FrameId, signal: Signal) -> Flow {
        let ending = match signal {
            Signal::Start => self.ending(cx).or_else(|| self.send(cx, me).err().map(|why| (NodePhase::Error, why))),
            Signal::Wake if self.is_sent => self.ending(cx),
            _ => None,
        };
        let Some((phase, message)) = ending else { return Flow::Continue };
        cx.busy -= usize::from(self.is_sent);
        // The answer is kept nowhere else.
        cx.store_first();
        self.activation.finish(cx, me, phase, message)
    }
}

impl Http {
    pub(super) fn new(activation: Activation) -> Self {
        Self { activation, is_sent: false, expiry: None }
    }

    /// A rebuilt run sends it again if no answer was stored.
    fn send(&mut self, cx: &mut Context, me: FrameId) -> Result<(), String> {
        let (template, _) = self.activation.render(cx)?;
        self.expiry = self.activation.expiry(cx, "timeout", &template.timeout)?;
        if let Some(expiry) = self.expiry {
            cx.scheduler.wake_at(me, expiry);
        }
        let node_id = cx.nodes[self.activation.node].id.clone();
        cx.facts.subscribe(&node_id, me);
        cx.store_first();
        cx.effects.push(match template.http {
            Some(request) => Effect::SendHttp { node_id, request },
            None => Effect::CallPlugin { node_id, template: Box::new(template) },
        });
        self.activation.mark_running(cx, me);
        cx.busy += 1;
        self.is_sent = true;
        Ok(())
    }

    fn ending(&self, cx: &mut Context) -> Option<(NodePhase, String)> {
        let node = self.activation.node;
        let seen = cx.facts.take(&cx.nodes[node].id);
        if let Some(message) = seen.delay.filter(|_| self.is_sent) {
            cx.nodes.advance(node, NodePhase::Running, &message);
        }
        if let Some(answer) = seen.answer {
            cx.nodes.edit(node).outputs = answer.outputs;
            return Some((
                answer.phase.filter(|phase| phase.is_completed()).unwrap_or(NodePhase::Error),
                answer.message,
            ));
        }
        if [self.expiry, self.activation.deadline].into_iter().flatten().any(|expiry| expiry <= cx.now) {
            return Some((NodePhase::Failed, "timeout".to_owned()));
        }
        cx.stop(self.activation.site).map(|stop| (NodePhase::Failed, stop.message()))
    }
}
