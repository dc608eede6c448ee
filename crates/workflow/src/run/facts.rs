//! What the outside has said about a node, kept until its frame reads it.

use std::collections::HashMap;

use tiphys_api::k8s::Pod;
use tiphys_api::names::annotation;
use tiphys_api::workflow::{NodeResult, WorkflowTaskResult};

use super::scheduler::FrameId;
use crate::pod;

/// Only the latest of each kind matters.
#[derive(Default)]
pub(super) struct Seen {
    pub(super) pod: Option<Box<Pod>>,
    pub(super) deleted: bool,
    pub(super) delay: Option<String>,
    pub(super) refusal: Option<String>,
    pub(super) result: Option<Box<WorkflowTaskResult>>,
    pub(super) answer: Option<Box<NodeResult>>,
    pub(super) supplied: Option<Vec<(String, String)>>,
    pub(super) settings: Vec<super::NodeSetting>,
}

impl Seen {
    pub(super) fn pod_changed(&mut self, pod: Box<Pod>) {
        self.pod = Some(pod);
        (self.deleted, self.delay) = (false, None);
    }

    fn shows_a_pod(&self) -> bool {
        self.pod.is_some() || self.result.is_some()
    }

    fn is_of_other_node(&self, name: &str) -> bool {
        let metadata = self.pod.as_ref().map(|pod| &pod.metadata).or(self.result.as_ref().map(|it| &it.metadata));
        let named = metadata.and_then(|metadata| metadata.annotations.as_ref()?.get(annotation::NODE_NAME));
        named.is_some_and(|named| named != name)
    }
}

/// By node id. After a rebuild there are facts about nodes that the stale status does not have yet.
#[derive(Default)]
pub(super) struct Facts {
    unread: HashMap<String, Seen>,
    readers: HashMap<String, FrameId>,
}

impl Facts {
    /// Returns the frame to wake.
    pub(super) fn note(&mut self, id: String, write: impl FnOnce(&mut Seen)) -> Option<FrameId> {
        let reader = self.readers.get(&id).copied();
        write(self.unread.entry(id).or_default());
        reader
    }

    pub(super) fn subscribe(&mut self, id: &str, reader: FrameId) {
        self.readers.insert(id.to_owned(), reader);
    }

    pub(super) fn unsubscribe(&mut self, id: &str) {
        self.readers.remove(id);
        self.unread.remove(id);
    }

    pub(super) fn take(&mut self, id: &str) -> Seen {
        self.unread.remove(id).unwrap_or_default()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.unread.is_empty()
    }

    /// Whether a pod was made for the node of this id and name.
    pub(super) fn shows_a_pod(&self, id: &str, name: &str) -> bool {
        self.unread.get(id).is_some_and(|seen| seen.shows_a_pod() && !seen.is_of_other_node(name))
    }

    pub(super) fn is_claimed_by_other(&self, id: &str, name: &str) -> bool {
        self.unread.get(id).is_some_and(|seen| seen.is_of_other_node(name))
    }

    /// The pods that no frame has come for.
    pub(super) fn take_strays(&mut self) -> Vec<Pod> {
        let mut strays: Vec<_> = self.unread.drain().filter_map(|(_, seen)| seen.pod.map(|pod| *pod)).collect();
        strays.sort_by(|a, b| a.metadata.name.cmp(&b.metadata.name));
        strays
    }
}

pub(super) fn node_id_of(pod: &Pod, workflow: &str) -> Option<String> {
    let annotations = pod.metadata.annotations.as_ref()?;
    let by_name = || annotations.get(annotation::NODE_NAME).map(|name| pod::node_id(workflow, name));
    annotations.get(annotation::NODE_ID).cloned().or_else(by_name)
}

pub(super) fn has_ended(pod: &Pod) -> bool {
    matches!(pod.status.as_ref().and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed"))
}
