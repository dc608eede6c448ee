//! Pod GC. A pod whose end is on record is marked with its fate, and so leaves its run for a watch that keeps only that.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tiphys_api::duration;
use tiphys_api::json::Json;
use tiphys_api::workflow::{PodGc, PodGcStrategy, WorkflowPhase, WorkflowSpec};
use tiphys_gitops::selector;
use tiphys_workflow::pod::CLEAN_UP_LABEL;

use super::super::context::{Context, Key};
use super::super::pods::SeenPod;
use super::finished::{Ledger, REFUSAL_PAUSE};
use super::{Desk, Errand};
use crate::seam::{Change, Failure, Kind, Lane, Object, Reply, Request};

/// A time, or for the strategies that wait for the workflow, a delay after its end.
const DELETE_AFTER: &str = "tiphys.dev/delete-after";
/// The other chores share the lane.
const MAX_IN_FLIGHT: usize = 4;

/// A workflow's `podGC`.
#[derive(Default)]
pub(in crate::workflows) struct PodPolicy(Option<Box<PodGc>>);

impl PodPolicy {
    pub(in crate::workflows) fn new(gc: Option<&PodGc>) -> Self {
        Self(gc.cloned().map(Box::new))
    }

    pub(in crate::workflows) fn of(workflow: &Object) -> Self {
        #[derive(Default, serde::Deserialize)]
        #[serde(default)]
        struct Part {
            #[serde(rename = "podGC")]
            gc: Option<Value>,
            #[serde(rename = "storedWorkflowTemplateSpec")]
            stored: Option<Box<Part>>,
        }
        let stored = workflow.read::<Part>("status").and_then(|status| status.stored);
        let gc = stored.map(|spec| *spec).or_else(|| workflow.read("spec")).and_then(|spec| spec.gc);
        Self(gc.and_then(|gc| WorkflowSpec::from_json_with_problems(json!({"podGC": gc})).0.pod_gc).map(Box::new))
    }

    /// Adds to the patch that labels a pod as completed, if the pod may have to go.
    pub(in crate::workflows) fn mark(&self, cx: &Context<'_>, pod: &SeenPod, patch: &mut Value) {
        let Some(gc @ PodGc { strategy: Some(strategy), .. }) = self.0.as_deref() else { return };
        if gc.label_selector.as_ref().is_some_and(|wanted| !selector::matches(wanted, &pod.labels())) {
            return;
        }
        let delay = duration::parse_go(&gc.delete_delay_duration).ok().filter(|delay| !delay.is_negative());
        let delay = delay.unwrap_or(cx.config.clean_up.pod_delay);
        let after = match strategy {
            PodGcStrategy::OnPodSuccess if pod.phase() != "Succeeded" => return,
            PodGcStrategy::OnPodSuccess | PodGcStrategy::OnPodCompletion => later(cx.now, delay).to_string(),
            PodGcStrategy::OnWorkflowCompletion | PodGcStrategy::OnWorkflowSuccess => duration::format(delay),
        };
        patch["metadata"]["labels"][CLEAN_UP_LABEL] = strategy.to_string().into();
        patch["metadata"]["annotations"][DELETE_AFTER] = after.into();
    }
}

#[derive(Clone, Copy)]
enum Fate {
    At(Timestamp),
    AfterWorkflow { delay: SignedDuration, needs_success: bool },
}

impl Fate {
    fn of(pod: &Object) -> Option<Self> {
        let after = pod.annotation(DELETE_AFTER).filter(|_| !pod.is_being_deleted())?;
        let needs_success = pod.label(CLEAN_UP_LABEL)? == PodGcStrategy::OnWorkflowSuccess.to_string();
        let delay = || Some(Self::AfterWorkflow { delay: duration::parse_go(after).ok()?, needs_success });
        after.parse().ok().map(Self::At).or_else(delay)
    }
}

struct Marked {
    workflow: Key,
    name: Box<str>,
    fate: Fate,
}

/// The UIDs of a workflow and of its pod.
type Id = (Arc<str>, Arc<str>);

#[derive(Default)]
pub(super) struct Sweeper {
    marked: BTreeMap<Id, Marked>,
    /// When to look at a pod. It may have gone by then.
    agenda: BTreeSet<(Timestamp, Id)>,
    in_flight: BTreeSet<Id>,
}

impl Sweeper {
    pub(super) fn changed(&mut self, change: &Change) {
        let (pod, fate) = match change {
            Change::Applied(pod) => (pod, Fate::of(pod)),
            Change::Deleted(pod) => (pod, None),
            Change::Listed(uids) => return self.marked.retain(|(_, pod), _| uids.contains(&**pod)),
        };
        let Some(workflow) = Key::of_owner(pod) else { return };
        let id = (Arc::clone(&workflow.uid), pod.uid().into());
        if let Some(fate) = fate {
            self.agenda.insert((Timestamp::MIN, id.clone()));
            self.marked.insert(id, Marked { workflow, name: pod.name().into(), fate });
        } else {
            self.marked.remove(&id);
        }
    }

    /// The workflow of this UID has finished.
    pub(super) fn review(&mut self, workflow: &str) {
        let pods = self.marked.range((workflow.into(), "".into())..).take_while(|((uid, _), _)| **uid == *workflow);
        self.agenda.extend(pods.map(|(id, _)| (Timestamp::MIN, id.clone())));
    }

    pub(super) fn advance(&mut self, desk: &mut Desk<'_>, ledger: &Ledger) -> Option<Timestamp> {
        while self.in_flight.len() < MAX_IN_FLIGHT {
            let &(time, _) = self.agenda.first()?;
            if time > desk.now {
                return Some(time);
            }
            let (_, id) = self.agenda.pop_first()?;
            let Some(pod) = self.marked.get(&id).filter(|_| !self.in_flight.contains(&id)) else { continue };
            let due = match (pod.fate, ledger.outcome(&id.0)) {
                (Fate::At(time), _) => Some(time),
                (Fate::AfterWorkflow { .. }, None) => continue,
                (Fate::AfterWorkflow { delay, needs_success }, Some((phase, end))) => {
                    (phase == WorkflowPhase::Succeeded || !needs_success).then(|| later(end, delay))
                }
            };
            let (address, uid) = (Kind::POD.at(&pod.workflow.namespace, &pod.name), id.1.to_string());
            let request = match due {
                Some(time) if time > desk.now => {
                    self.agenda.insert((time, id));
                    continue;
                }
                Some(_) => Request::Delete { address, uid: uid.clone(), version: None },
                // It stays, and need not be remembered.
                None => {
                    let metadata =
                        json!({"uid": uid, "labels": {CLEAN_UP_LABEL: null}, "annotations": {DELETE_AFTER: null}});
                    Request::Patch(address, json!({"metadata": metadata}))
                }
            };
            desk.send(Lane::Chores, &pod.workflow, Errand::SweepPod(uid), request);
            self.in_flight.insert(id);
        }
        None
    }

    pub(super) fn answered(&mut self, desk: &Desk<'_>, workflow: &Key, uid: &str, reply: &Reply) {
        let id = (Arc::clone(&workflow.uid), uid.into());
        self.in_flight.remove(&id);
        match reply {
            Err(error) if !matches!(error.failure, Failure::NotFound | Failure::Conflict) => {
                tracing::warn!(%workflow, %error, "cannot collect a finished pod; trying again later");
                self.agenda.insert((desk.now + REFUSAL_PAUSE, id));
            }
            _ => _ = self.marked.remove(&id),
        }
    }
}

fn later(time: Timestamp, delay: SignedDuration) -> Timestamp {
    time.checked_add(delay).unwrap_or(Timestamp::MAX)
}
