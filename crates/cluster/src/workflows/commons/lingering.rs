//! The locks of a workflow that has ended or gone, but whose pods have not.
//!
//! They are read from the pods, so a new leader that never saw the workflow finds them too.

use jiff::{SignedDuration, Timestamp};
use tiphys_workflow::locks::{self, Holdings};
use tiphys_workflow::run::LOCKS_ANNOTATION;

use super::super::context::Context;
use super::super::facts::Facts;
use super::super::pods::SeenPod;
use super::ledger::read_status;

/// A pod on a node that has died never ends, and that of an orphan is heard of no more.
const PATIENCE: SignedDuration = SignedDuration::from_mins(10);

/// Returns when to do so again.
pub(in crate::workflows) fn linger(cx: &mut Context<'_>, facts: &Facts) -> Option<Timestamp> {
    if facts.pods.is_ordering() {
        return None;
    }
    let give_up_at = cx.commons.ledger.over_since(cx.key, cx.now) + PATIENCE;
    let of_pod = |pod: &SeenPod| {
        let status = read_status(serde_json::from_str(pod.annotation(LOCKS_ANNOTATION)?).ok()?);
        Some(locks::holdings(&status, &cx.key.namespace, &cx.key.name))
    };
    let pods = facts.pods.at_work(&facts.results).filter(|_| give_up_at > cx.now);
    let held: Holdings = pods.filter_map(of_pod).flatten().collect();
    cx.commons.outlive(cx.key, &held);
    (!held.is_empty()).then_some(give_up_at)
}
