//! `estimatedDuration`: how long the workflow and each node took in an earlier run.

use std::collections::HashMap;

use tiphys_api::k8s::Time;
use tiphys_api::workflow::{NodeStatus, Workflow};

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

    pub fn whole(&self) -> i64 {
        self.whole
    }

    pub(super) fn of_node(&self, workflow: &str, name: &str) -> i64 {
        name.strip_prefix(workflow).and_then(|rest| self.nodes.get(rest)).copied().unwrap_or(0)
    }
}

fn seconds(start: &Option<Time>, end: &Option<Time>) -> i64 {
    start.as_ref().zip(end.as_ref()).map_or(0, |(start, end)| (end.0.as_second() - start.0.as_second()).max(0))
}
