//! `estimatedDuration`: how long the workflow and each node took in an earlier run.

use std::collections::HashMap;
use std::sync::Arc;

use tiphys_api::k8s::Time;
use tiphys_api::workflow::{NodeStatus, Workflow};

use super::context::Context;

/// In seconds.
#[derive(Debug, Default)]
pub struct Baseline {
    whole: i64,
    /// By what follows the workflow's name in the node's.
    nodes: HashMap<Box<str>, i64>,
}

impl Baseline {
    pub fn of<'a>(head: &Workflow, nodes: impl Iterator<Item = &'a NodeStatus>) -> Self {
        let nodes = nodes.filter_map(|node| {
            let seconds = Some(seconds(&node.started_at, &node.finished_at)).filter(|&it| it > 0)?;
            Some((node.name.strip_prefix(head.name())?.into(), seconds))
        });
        Self { whole: seconds(&head.status.started_at, &head.status.finished_at), nodes: nodes.collect() }
    }

    /// A measure of the memory that it takes.
    pub fn weight(&self) -> usize {
        self.nodes.len() + 1
    }

    pub(super) fn of_node(&self, workflow: &str, name: &str) -> i64 {
        name.strip_prefix(workflow).and_then(|rest| self.nodes.get(rest)).copied().unwrap_or(0)
    }
}

pub(super) fn adopt(cx: &mut Context, baseline: Arc<Baseline>) {
    if cx.head.status.estimated_duration == 0 {
        cx.edit_head().status.estimated_duration = baseline.whole;
    }
    let open = cx.nodes.iter().filter(|(_, it)| !it.phase.is_fulfilled() && it.estimated_duration == 0);
    let estimates: Vec<_> = open.map(|(node, it)| (node, baseline.of_node(cx.head.name(), &it.name))).collect();
    for (node, seconds) in estimates.into_iter().filter(|&(_, seconds)| seconds > 0) {
        cx.nodes.edit(node).estimated_duration = seconds;
    }
    cx.baseline = Some(baseline);
}

fn seconds(start: &Option<Time>, end: &Option<Time>) -> i64 {
    start.as_ref().zip(end.as_ref()).map_or(0, |(start, end)| (end.0.as_second() - start.0.as_second()).max(0))
}
