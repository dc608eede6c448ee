//! A step with `withItems`, `withParam` or `withSequence`.

use tiphys_api::workflow::{NodePhase, NodeType, Parameter};
use tiphys_template::go;

use super::request::{Refusal, Request, Role};
use super::{Flow, Frame};
use crate::run::boundary::Looped;
use crate::run::context::Context;
use crate::run::item::Item;
use crate::run::nodes::NodeIx;
use crate::run::plan::Items;
use crate::run::scheduler::{FrameId, Report, Signal};
use crate::run::variables::{Rigour, View};

pub(super) struct Loop {
    request: Request,
    /// The task group in a DAG. In steps, the step group, which the loop shares with other steps.
    group: Option<NodeIx>,
    /// By index. `None` until settled, and for an item that `failFast` kept from starting.
    items: Vec<Option<NodeIx>>,
    unsettled: usize,
}

impl Frame for Loop {
    fn advance(&mut self, cx: &mut Context, me: FrameId, signal: Signal) -> Flow {
        match signal {
            Signal::Start => return self.start(cx, me),
            Signal::Child(index, Report::Settled(node)) => self.items[index] = Some(node),
            Signal::Child(_, Report::Abandoned) => {
                self.group.into_iter().for_each(|group| cx.nodes.add_unstarted(group, -1))
            }
            _ => return Flow::Continue,
        }
        self.unsettled -= 1;
        if self.unsettled == 0 { self.finish(cx, me) } else { Flow::Continue }
    }
}

impl Loop {
    pub(super) fn new(request: Request) -> Self {
        Self { request, group: None, items: Vec::new(), unsettled: 0 }
    }

    fn start(&mut self, cx: &mut Context, me: FrameId) -> Flow {
        let request = &self.request;
        let is_task = request.is_task(cx);
        let existing = cx.nodes.by_name(&request.name);
        if let Some(node) = existing.filter(|&node| cx.nodes[node].type_ == NodeType::Skipped) {
            return self.settle(cx, me, node);
        }
        // In steps the items may have begun though the loop has no node to show it, so they decide for themselves.
        if is_task
            && existing.is_none()
            && let Err(refusal) = request.check_turn(cx)
        {
            return self.refuse(cx, me, refusal);
        }
        let known_group = if is_task { existing } else { request.owner };
        let key = request.step.list_key();
        let stored = known_group.and_then(|group| cx.nodes[group].inputs.as_ref()?.parameter(&key)?.value.as_ref());
        let (items, volatility) = cx.trial(|| stored.map_or_else(|| self.expand(cx), |list| Item::parse_list(list)));
        cx.depends_on(volatility);
        let items = match items {
            Ok(items) if items.is_empty() => {
                return self.refuse(cx, me, Refusal::Skipped("Skipped, empty params".into()));
            }
            Ok(items) => items,
            Err(why) => return self.refuse(cx, me, Refusal::Error(why)),
        };
        let group = known_group.unwrap_or_else(|| request.add_node(cx, NodeType::TaskGroup));
        if volatility.any() {
            // Items that wait for room have no nodes, so only this tells a rebuilt run what they are.
            let list = Parameter::new(key, Item::list_to_json(&items));
            cx.nodes.edit(group).inputs.get_or_insert_default().parameters.push(list);
        }
        if is_task && cx.nodes[group].phase == NodePhase::Pending {
            cx.nodes.advance(group, NodePhase::Running, "");
        }
        if is_task {
            cx.scheduler.report(me, Report::Changed(group));
        }
        (self.group, self.unsettled, self.items) = (Some(group), items.len(), vec![None; items.len()]);
        let mut unstarted = 0;
        for (index, item) in items.into_iter().enumerate() {
            let request = self.item_request(group, index, item);
            unstarted += i64::from(cx.nodes.by_name(&request.name).is_none());
            let frame = request.into_frame(cx);
            cx.scheduler.spawn(me, index, frame);
        }
        cx.nodes.add_unstarted(group, unstarted);
        Flow::Continue
    }

    fn item_request(&self, group: NodeIx, index: usize, item: Item) -> Request {
        let request = &self.request;
        Request {
            step: request.step.clone(),
            role: request.role.step().map_or(request.role, Role::Item),
            site: request.site,
            name: format!("{}({index}:{})", request.name, item.label()).into(),
            label_at: request.label_at,
            owner: Some(group),
            parents: vec![group],
            item: Some(item),
        }
    }

    fn expand(&self, cx: &Context) -> Result<Vec<Item>, String> {
        let view = self.request.view(cx, "items");
        // A `when` that is false whatever the item spares the list from having to resolve: it may come from a skipped step.
        let is_off = self.is_switched_off(&view);
        let view = if is_off { view.without_steps() } else { view };
        let items = match &self.request.step.items {
            None => Ok(Vec::new()),
            Some(Items::Param(text)) => view.text(text, Rigour::Final).and_then(|list| Item::parse_list(&list)),
            Some(Items::Sequence(sequence)) => {
                view.typed(sequence.as_ref(), Rigour::Final).and_then(|it| Item::sequence(&it))
            }
            Some(Items::List(list)) => {
                let mut list = list.clone();
                view.json(&mut list, Rigour::Steps).and_then(|()| Item::parse_list(&go::to_json(&list)))
            }
        };
        if is_off { Ok(items.unwrap_or_default()) } else { items }
    }

    fn is_switched_off(&self, view: &View<'_>) -> bool {
        let when = view.text(&self.request.step.when, Rigour::Steps);
        when.is_ok_and(|when| !when.contains("{{") && view.when(&when) == Ok(false))
    }

    fn refuse(&self, cx: &mut Context, me: FrameId, refusal: Refusal) -> Flow {
        let Some(node) = self.request.record_refusal(cx, refusal) else {
            cx.scheduler.report(me, Report::Abandoned);
            return Flow::Finished;
        };
        self.settle(cx, me, node)
    }

    fn finish(&self, cx: &mut Context, me: FrameId) -> Flow {
        let Some(group) = self.group else { return Flow::Finished };
        let cut_short = self.items.contains(&None);
        if cx.nodes[group].type_ == NodeType::TaskGroup && !cx.nodes[group].phase.is_fulfilled() {
            let mut phases = self.items.iter().flatten().map(|&item| cx.nodes[item].phase);
            let (phase, message) = match phases.rfind(|phase| phase.failed_or_error()) {
                _ if cut_short => (NodePhase::Failed, cx.halt_message()),
                failure => (failure.unwrap_or(NodePhase::Succeeded), String::new()),
            };
            cx.nodes.finish(group, phase, message, cx.now);
        } else if cut_short && cx.nodes[group].type_ == NodeType::StepGroup {
            cx.scheduler.report(me, Report::Abandoned);
            return Flow::Finished;
        }
        self.settle(cx, me, group)
    }

    fn settle(&self, cx: &mut Context, me: FrameId, node: NodeIx) -> Flow {
        if let (Some(boundary), Some(step)) = (self.request.site.boundary, self.request.role.step()) {
            let looped = Looped::new(self.items.iter().flatten().copied().collect());
            let outcome = &mut cx.boundary_mut(boundary).outcomes[step];
            (outcome.node, outcome.looped) = (Some(node), Some(Box::new(looped)));
        }
        cx.scheduler.report(me, Report::Settled(node));
        Flow::Finished
    }
}
