//! What a pod's executor has reported, and how far that can be trusted without the kubelet's word.

use tiphys_api::k8s::Pod;
use tiphys_api::names::{annotation, label};
use tiphys_api::workflow::{NodePhase, WorkflowTaskResult};

#[derive(Default)]
pub(super) struct Reports {
    /// The UID and the containers of the pod as it really is, with whatever was injected.
    pod: Option<Box<(String, Vec<String>)>>,
    has_begun: bool,
    last: Option<Box<LastReport>>,
}

/// Argo's executor gives none of these, so its reports always wait for the pod.
struct LastReport {
    phase: Option<NodePhase>,
    message: String,
    pod_uid: String,
    containers: String,
}

impl Reports {
    /// Returns whether it has taken the place of another.
    pub(super) fn pod_seen(&mut self, pod: &Pod) -> bool {
        let (Some(uid), Some(spec)) = (&pod.metadata.uid, &pod.spec) else { return false };
        let names = || spec.containers.iter().map(|it| it.name.clone()).collect();
        self.pod.as_ref().is_none_or(|known| known.0 != *uid)
            && self.pod.replace(Box::new((uid.clone(), names()))).is_some()
    }

    pub(super) fn result_seen(&mut self, result: &WorkflowTaskResult) {
        self.has_begun = true;
        let metadata = &result.metadata;
        let completed = metadata.labels.as_ref().and_then(|labels| labels.get(label::REPORT_OUTPUTS_COMPLETED));
        if completed.is_some_and(|completed| completed == "true") {
            let annotation = |key| metadata.annotations.as_ref().and_then(|all| all.get(key)).cloned();
            self.last = Some(Box::new(LastReport {
                phase: result.result.phase.filter(|phase| phase.is_completed()),
                message: result.result.message.clone(),
                pod_uid: annotation(annotation::POD_UID).unwrap_or_default(),
                containers: annotation(annotation::CONTAINERS).unwrap_or_default(),
            }));
        }
    }

    /// The executor has started, so the step may have had effects and must not be run again.
    pub(super) fn has_begun(&self) -> bool {
        self.has_begun
    }

    pub(super) fn is_final(&self) -> bool {
        self.last.is_some()
    }

    /// Only success can be proved this way: the executor cannot know of an OOM kill or an eviction.
    pub(super) fn prove_success(&self) -> bool {
        let (Some(last), Some((uid, containers))) = (&self.last, self.pod.as_deref()) else { return false };
        last.phase == Some(NodePhase::Succeeded)
            && last.pod_uid == *uid
            && !containers.is_empty()
            && containers.iter().all(|name| last.containers.split(',').any(|covered| covered == name))
    }

    /// With the pod gone, the last report is all there is to go by.
    pub(super) fn verdict_without_pod(&self) -> Option<(NodePhase, String)> {
        let last = self.last.as_ref()?;
        Some((last.phase?, last.message.clone()))
    }
}
