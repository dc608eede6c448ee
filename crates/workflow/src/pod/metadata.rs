//! A pod's name, owner, labels and annotations.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use tiphys_api::duration;
use tiphys_api::k8s::{ObjectMeta, OwnerReference};
use tiphys_api::names::{self, annotation, container, label, path};
use tiphys_api::workflow::{PodGc, Progress, Template, Workflow};

use super::PodRequest;

const POD_GC_STRATEGY: &str = "workflows.argoproj.io/pod-gc-strategy";
const KILL_MAIN: &str = "workflows.argoproj.io/kill-cmd-main";
const DEFAULT_POD_GC_DELAY: SignedDuration = SignedDuration::from_secs(5);

/// One of the two maps of metadata that users may add to.
#[derive(Clone, Copy, Debug)]
pub(super) enum Section {
    Labels,
    Annotations,
}

impl Section {
    pub(super) const ALL: [Self; 2] = [Self::Labels, Self::Annotations];

    pub(super) fn field(self) -> &'static str {
        match self {
            Self::Labels => "labels",
            Self::Annotations => "annotations",
        }
    }

    /// Whether the controller finds or interprets its pods by this key.
    pub(super) fn reserves(self, key: &str) -> bool {
        match self {
            Self::Labels => {
                [label::WORKFLOW, label::COMPLETED, label::ON_EXIT, label::CONTROLLER_INSTANCE_ID].contains(&key)
            }
            Self::Annotations => [annotation::NODE_ID, annotation::NODE_NAME, POD_GC_STRATEGY].contains(&key),
        }
    }

    pub(super) fn of(self, metadata: &mut ObjectMeta) -> &mut BTreeMap<String, String> {
        match self {
            Self::Labels => metadata.labels.get_or_insert_default(),
            Self::Annotations => metadata.annotations.get_or_insert_default(),
        }
    }
}

pub(super) fn of(request: &PodRequest<'_>, warnings: &mut Vec<String>) -> ObjectMeta {
    let pod_gc = request.spec.pod_gc.as_ref().map(pod_gc_summary);
    // Without this, Argo's controller could not end a daemon that it took over from ours.
    let is_launched_daemon = request.config.launcher && request.template.is_daemon();
    let kill_main = is_launched_daemon.then(|| format!(r#"["{}","kill","%d"]"#, path::LAUNCHER));
    let mut metadata = ObjectMeta {
        name: Some(request.pod_name.into()),
        namespace: request.workflow.namespace.clone(),
        owner_references: Some(vec![owner_reference(request.workflow)]),
        labels: present([
            (label::WORKFLOW, Some(request.workflow_name())),
            (label::COMPLETED, Some("false")),
            (label::ON_EXIT, request.on_exit.then_some("true")),
            (label::CONTROLLER_INSTANCE_ID, request.config.instance_id.as_deref()),
        ]),
        annotations: present([
            (annotation::NODE_ID, Some(request.node_id)),
            (annotation::NODE_NAME, Some(request.node_name)),
            (annotation::DEFAULT_CONTAINER, default_container(request.template)),
            (POD_GC_STRATEGY, pod_gc.as_deref()),
            (KILL_MAIN, kill_main.as_deref()),
        ]),
        ..ObjectMeta::default()
    };
    let given = &request.template.metadata;
    for (section, entries) in [(Section::Labels, &given.labels), (Section::Annotations, &given.annotations)] {
        let map = section.of(&mut metadata);
        for (key, value) in entries {
            if !section.reserves(key) {
                map.insert(key.clone(), value.clone());
            } else if map.get(key) != Some(value) {
                warnings
                    .push(format!("metadata.{}[{key:?}] is not applied: the controller relies on it", section.field()));
            }
        }
    }
    metadata
}

/// Makes an object part of the workflow, to be deleted with it.
pub fn owner_reference(workflow: &ObjectMeta) -> OwnerReference {
    OwnerReference {
        api_version: names::API_VERSION.into(),
        kind: Workflow::KIND.into(),
        name: workflow.name.clone().unwrap_or_default(),
        uid: workflow.uid.clone().unwrap_or_default(),
        controller: Some(true),
        block_owner_deletion: Some(true),
    }
}

/// The progress that a node starts with. The step's own reports replace it.
pub fn initial_progress(pod: &ObjectMeta) -> Option<Progress> {
    Progress::parse(progress_annotation(pod)?)
}

pub(super) fn check_progress(pod: &ObjectMeta, warnings: &mut Vec<String>) {
    if let Some(text) = progress_annotation(pod).filter(|text| Progress::parse(text).is_none()) {
        warnings.push(format!("annotation {} has no effect: {text:?} is not N/M with N <= M", annotation::PROGRESS));
    }
}

fn progress_annotation(pod: &ObjectMeta) -> Option<&str> {
    pod.annotations.as_ref()?.get(annotation::PROGRESS).map(String::as_str)
}

/// The container that `kubectl logs` and `kubectl exec` choose.
fn default_container(template: &Template) -> Option<&str> {
    let mains = template.main_container_names();
    if mains.contains(&container::MAIN) { Some(container::MAIN) } else { mains.last().copied() }
}

/// Lets a pod be collected by its own annotation, when its workflow is gone.
fn pod_gc_summary(gc: &PodGc) -> String {
    let delay = duration::parse(&gc.delete_delay_duration).ok().filter(|delay| !delay.is_negative());
    let strategy = gc.strategy.map_or("", |strategy| strategy.as_str());
    format!("{strategy}/{}", duration::format(delay.unwrap_or(DEFAULT_POD_GC_DELAY)))
}

fn present<const N: usize>(entries: [(&str, Option<&str>); N]) -> Option<BTreeMap<String, String>> {
    Some(entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?.to_owned()))).collect())
}
