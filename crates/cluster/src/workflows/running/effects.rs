//! From the engine's effects to orders for pods and claims.

use std::error::Error;

use jiff::Timestamp;
use tiphys_api::json::Json;
use tiphys_api::k8s::Pod;
use tiphys_workflow::pod::{self, HttpPodRequest};
use tiphys_workflow::run::Effect;

use super::super::context::Context;
use super::super::facts::{self, Facts};
use super::super::pods::Standing;
use super::super::{observing, plugins};
use super::Running;
use crate::seam::{Kind, earliest};

impl Running {
    /// Carries out the effects that the stored status allows.
    pub(super) fn act(&mut self, cx: &mut Context<'_>, facts: &mut Facts) -> Option<Timestamp> {
        if self.progress.stored == 0 || cx.is_winding_down {
            return None;
        }
        while let Some((_, effect)) = self.effects.pop_front_if(|(awaited, _)| *awaited <= self.progress.stored) {
            match effect {
                Effect::CreatePod { node_id, pod } => {
                    let pod = observing::with_traceparent(cx, &self.run.head().status, &node_id, *pod);
                    facts.pods.order(node_id, pod);
                }
                Effect::SendHttp { node_id, request } => {
                    self.order_errand(cx, facts, node_id, |pod| Ok(pod::build_http(pod, &request)?))
                }
                Effect::CallPlugin { node_id, template } => {
                    let plugins = plugins::offered(cx, self.run.spec());
                    self.order_errand(cx, facts, node_id, |pod| Ok(pod::build_plugin(pod, &template, &plugins?)?));
                }
                Effect::StopPod { name } => facts.pods.stop(&name),
                Effect::CreateClaim(claim) => {
                    let name = claim.metadata.name.as_deref().unwrap_or_default();
                    self.belongings.ensure(cx.address(Kind::CLAIM, name), claim.to_json());
                }
                Effect::StoreStatus | Effect::Warn { .. } | Effect::DeleteClaim { .. } => {}
            }
        }
        let is_clear = self.restarts.clear_way(cx, &self.record, facts);
        let standing = |node: &str| if self.record.has_finished(node) { Standing::Recorded } else { Standing::Open };
        let alarm = earliest(self.belongings.advance(cx), facts.pods.tend(cx, &facts.results, &standing));
        let offer_at = (is_clear && self.belongings.is_settled()).then(|| facts.pods.place_orders(cx, &facts.results));
        earliest(alarm, offer_at.flatten())
    }

    /// Orders the pod of an HTTP or plugin template.
    fn order_errand(
        &mut self,
        cx: &Context<'_>,
        facts: &mut Facts,
        node_id: String,
        build: impl FnOnce(&HttpPodRequest<'_>) -> Result<Pod, Box<dyn Error>>,
    ) {
        let request = HttpPodRequest {
            workflow: &self.run.head().metadata,
            spec: self.run.spec(),
            node_id: &node_id,
            node_name: self.run.node(&node_id).map_or("", |node| &node.name),
            config: &self.snapshots.pod_config,
        };
        match build(&request) {
            Ok(pod) => facts.pods.order(node_id, pod),
            Err(error) => {
                self.run.observe(facts::no_answer(node_id, error.to_string()));
                self.wake_at = Some(cx.now);
            }
        }
    }
}
