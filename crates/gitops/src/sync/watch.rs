//! A task's wait after its write: for a hook to end, a resource to be healthy, or a pruned object to go.

use std::task::{Poll, ready};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tiphys_api::cd::{HealthStatusCode, OperationPhase, ResultCode};

use super::task::{Role, Step, Task};
use super::write::Work;
use crate::effect::{Address, Pass, Refusal, after};
use crate::resource::{Resource, ResourceKey};
use crate::{health, hook};

/// How long an operator gets to notice a change, before the status that it wrote for the old spec is believed.
const OPERATOR_GRACE: SignedDuration = SignedDuration::from_secs(2);

impl Task {
    pub(super) fn watch(&mut self, address: &Address, work: &mut Work) -> Poll<Result<Step, Refusal>> {
        let live = ready!(work.pass.watch(address))?;
        if self.role == Role::Prune {
            if live.is_none_or(|live| !live.is_being_deleted()) {
                return Poll::Ready(Ok(Step::Done));
            }
        } else if let Some(next) = self.judge(&live.ok_or_else(|| missing(self.object.key()))?, work) {
            return Poll::Ready(Ok(next));
        }
        work.pass.await_change(address);
        Poll::Pending
    }

    /// Returns the next step, once there is one.
    fn judge(&mut self, live: &Resource, work: &mut Work) -> Option<Step> {
        if !self.judged.is_empty() && self.judged == live.resource_version() {
            return None;
        }
        let (phase, message) = match self.role {
            Role::Hook { .. } => hook::progress(work.pass.facts.health, live, work.pass.now),
            _ => self.health(live, work.pass)?,
        };
        self.judged = live.resource_version().to_owned();
        self.record(work.results, Some(ResultCode::Synced), phase, message);
        phase.is_completed().then_some(if self.is_hook() { Step::Releasing } else { Step::Done })
    }

    /// `None` if it is too early to say.
    fn health(&self, live: &Resource, pass: &mut Pass) -> Option<(OperationPhase, String)> {
        let json = live.to_json();
        let Some(health) = pass.facts.health.health(&json, pass.now) else {
            return Some((OperationPhase::Succeeded, String::new()));
        };
        if let Some(until) = self.grace(&json).filter(|until| *until > pass.now) {
            pass.link.wake_at(until);
            return None;
        }
        let Poll::Ready(awaits_consumer) = awaits_consumer(&json, pass) else { return None };
        Some(match health.status {
            HealthStatusCode::Healthy => (OperationPhase::Succeeded, health.message),
            HealthStatusCode::Degraded => (OperationPhase::Failed, health.message),
            _ if awaits_consumer => (OperationPhase::Succeeded, "waiting for its first consumer".to_owned()),
            _ => (OperationPhase::Running, String::new()),
        })
    }

    /// The end of the wait for a custom resource whose spec has changed and whose status has not.
    fn grace(&self, live: &Value) -> Option<Timestamp> {
        let group = &self.object.key().group;
        let is_custom = group.contains('.') && !group.ends_with(".k8s.io");
        let before = self.before.as_ref().filter(|_| is_custom)?.to_json();
        let is_stale = before["spec"] != live["spec"] && before["status"] == live["status"];
        self.written_at.filter(|_| is_stale).map(|time| after(time, OPERATOR_GRACE))
    }
}

/// Whether it is a claim that will not bind before a pod uses it. That pod may be in a later wave.
fn awaits_consumer(object: &Value, pass: &mut Pass) -> Poll<bool> {
    let Some(class) = health::pending_claim_class(object) else { return Poll::Ready(false) };
    let key = ResourceKey::new("storage.k8s.io", "StorageClass", "", class);
    let Ok(address) = ready!(pass.locate("storage.k8s.io/v1", &key, Timestamp::MIN)) else { return Poll::Ready(false) };
    let class = ready!(pass.look(&address));
    Poll::Ready(class.is_ok_and(|class| class.is_some_and(|class| health::binds_on_first_use(&class.to_json()))))
}

fn missing(key: &ResourceKey) -> Refusal {
    Refusal::own(format!("Resource {}/{}/{} is missing, it might have been deleted", key.group, key.kind, key.name))
}
