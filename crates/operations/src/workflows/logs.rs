//! Which logs a user asks for.

use std::ops::ControlFlow;

use jiff::Timestamp;
use tiphys_api::names::container::MAIN;
use tiphys_api::workflow::{NodePhase, NodeStatus, NodeType, Workflow};

use super::{Key, Workflows};
use crate::nodes::{self, Place, Tree};
use crate::{Error, Selector};

/// A longer line is given in pieces.
pub(crate) const MAX_LINE_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, Default)]
pub struct LogQuery {
    /// A pod's name, or a node's id, name or label; a group stands for all in it. Every step, if unset.
    pub step: Option<String>,
    /// The main containers, if unset.
    pub container: Option<String>,
    pub pod_labels: Selector,
    /// Start this many lines before the end of each log.
    pub tail: Option<usize>,
    pub since: Option<Timestamp>,
    /// Begin each line with the time at which it was written.
    pub timestamps: bool,
    /// Go on until the workflow ends.
    pub follow: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum LogEvent<'a> {
    /// As the step wrote it, without the newline.
    Line { pod: &'a str, text: &'a [u8] },
    /// Why lines are late or missing.
    Notice(&'a str),
    /// There is no more for now.
    CaughtUp,
}

pub(crate) type Sink<'a> = &'a mut dyn FnMut(LogEvent<'_>) -> ControlFlow<()>;

/// The output of one container.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Log {
    pub(crate) pod: String,
    pub(crate) container: String,
}

impl Workflows {
    /// Gives `sink` the logs of a workflow's steps, in the order in which they began, until it breaks.
    pub async fn logs(&self, key: &Key, query: &LogQuery, sink: Sink<'_>) -> Result<(), Error> {
        if let Some(remote) = self.remote(key) {
            return remote.logs(query, sink).await;
        }
        self.backend.logs(key, query, sink).await
    }

    /// The last lines that a node printed, as far as they can be read.
    pub async fn end_of_log(&self, key: &Key, node: &NodeStatus, count: usize) -> Vec<String> {
        let mut lines = Vec::new();
        if matches!(node.type_, NodeType::Pod | NodeType::Container) {
            let query = LogQuery { step: Some(node.id.clone()), tail: Some(count), ..LogQuery::default() };
            let mut keep = |event: LogEvent<'_>| {
                if let LogEvent::Line { text, .. } = event {
                    lines.push(String::from_utf8_lossy(text).into_owned());
                }
                ControlFlow::Continue(())
            };
            self.logs(key, &query, &mut keep).await.ok();
        }
        lines
    }
}

/// The logs that `query` asks for, each with the phase of its pod's node.
///
/// While `more_may_come`, a step that the workflow does not have yet is no error.
pub(crate) fn select(
    workflow: &Workflow,
    query: &LogQuery,
    more_may_come: bool,
) -> Result<Vec<(Log, NodePhase)>, Error> {
    let tree = Tree::of(workflow);
    let chosen = query.step.as_deref().map(|step| (step, choose(workflow, &tree, step)));
    if let Some((step, _)) = chosen.as_ref().filter(|(_, chosen)| !more_may_come && !chosen.contains(&true)) {
        let labels: Vec<String> = (0..tree.entries().len()).map(|place| tree.label(place)).collect();
        let suggestion = tiphys_api::suggest(step, labels.iter().map(String::as_str)).map(str::to_owned);
        return Err(Error::NoSuchStep { run: workflow.name().to_owned(), name: (*step).to_owned(), suggestion });
    }
    let is_chosen = |place| chosen.as_ref().is_none_or(|(_, chosen)| tree.lineage(place).any(|outer| chosen[outer]));
    let mut logs = Vec::new();
    for (place, entry) in tree.entries().iter().enumerate() {
        let Some(pod) = nodes::pod_name(&workflow.metadata, &entry.node) else { continue };
        let containers = match &query.container {
            Some(name) => vec![(place, name.as_str())],
            None if entry.nested.is_empty() => vec![(place, MAIN)],
            None => entry.nested.iter().map(|inner| (*inner, container_name(&tree, *inner))).collect(),
        };
        for (_, container) in containers.into_iter().filter(|(place, _)| is_chosen(*place)) {
            logs.push((Log { pod: pod.clone(), container: container.to_owned() }, entry.node.phase));
        }
    }
    Ok(logs)
}

/// Says so if the user named a container and `found_any` is false.
pub(crate) fn require_container(key: &Key, query: &LogQuery, found_any: bool) -> Result<(), Error> {
    match &query.container {
        Some(container) if !found_any && container != MAIN => {
            Err(Error::NoSuchContainer { run: key.name.clone(), container: container.clone() })
        }
        _ => Ok(()),
    }
}

/// For each place of the tree, whether `step` names it.
fn choose(workflow: &Workflow, tree: &Tree, step: &str) -> Vec<bool> {
    let is_named = |place: Place| {
        let (node, label) = (&tree[place].node, tree.label(place));
        // The items of a loop in a steps template have no node that holds them.
        let is_item = label.strip_prefix(step).is_some_and(|rest| rest.starts_with('('));
        is_item
            || [&node.id, &node.name, &node.display_name, &label].into_iter().any(|name| name == step)
            || tree.path(place) == step
            || nodes::pod_name(&workflow.metadata, node).is_some_and(|pod| pod == step)
    };
    (0..tree.entries().len()).map(is_named).collect()
}

fn container_name(tree: &Tree, place: Place) -> &str {
    let name = &tree[place].node.name;
    name.rsplit('.').next().unwrap_or(name)
}
