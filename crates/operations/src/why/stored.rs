//! All that a workflow's own status can tell.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tiphys_api::duration;
use tiphys_api::k8s::Time;
use tiphys_api::workflow::{NodePhase, NodeStatus, NodeType, Workflow, WorkflowPhase};
use tiphys_workflow::locks::{self, Lock, Occupancy, POSTPONED, RATE_LIMITED};
use tiphys_workflow::run::{Backlog, Extent, backlogs, template_of};

use super::{Cause, Explanation, Reason, Scope, Wait};
use crate::nodes::{self, Place, Tree};
use crate::suspension;

/// The lists in one reason are cut to this, or each step of a wide workflow would repeat all the others.
const MAX_LISTED: usize = 20;

/// A lock's holders are those of the workflow's last write, and a failure has no log.
pub fn explain(workflow: &Workflow) -> Explanation {
    let status = &workflow.status;
    let awaited = status.synchronization.iter().flat_map(locks::waits).map(|wait| (wait.0.to_string(), wait));
    let reader = Reader { workflow, tree: Tree::of(workflow), awaited: awaited.collect() };
    let mut explanation = Explanation {
        name: workflow.name().to_owned(),
        namespace: workflow.namespace().to_owned(),
        phase: if status.phase == WorkflowPhase::Unknown { WorkflowPhase::Pending } else { status.phase }.to_string(),
        message: status.message.clone(),
        ..Explanation::default()
    };
    if status.phase.is_completed() {
        return Explanation { cause: reader.cause(), ..explanation };
    }
    let own = reader.of_workflow().into_iter().map(|reason| Wait { node_id: None, step: String::new(), reason });
    explanation.waits.extend(own);
    for (place, node) in reader.nodes() {
        match reader.of_node(place, node) {
            Some(reason) => {
                explanation.waits.push(Wait { node_id: Some(node.id.clone()), step: reader.tree.path(place), reason });
            }
            None if is_at_work(node) => explanation.running.push(reader.tree.path(place)),
            None => {}
        }
    }
    let pod_limit = reader.pod_limit();
    for backlog in backlogs(workflow) {
        explanation.waits.extend(reader.of_backlog(&backlog, pod_limit.as_ref()));
    }
    explanation
}

struct Reader<'w> {
    workflow: &'w Workflow,
    tree: Tree,
    /// The locks that it waits for, by name, with their holders.
    awaited: BTreeMap<String, (Lock, &'w [String])>,
}

impl Reader<'_> {
    fn nodes(&self) -> impl Iterator<Item = (Place, &NodeStatus)> {
        let entries = self.tree.entries().iter().enumerate();
        entries.filter_map(|(place, entry)| Some((place, self.workflow.status.nodes.get(&entry.node.id)?)))
    }

    fn cause(&self) -> Option<Cause> {
        let place = nodes::first_cause(self.workflow, &self.tree)?;
        let node = &self.tree[place].node;
        // After a stop, the steps that failed are its victims.
        let is_cause = self.workflow.spec.shutdown.is_none() && self.workflow.status.phase != WorkflowPhase::Succeeded;
        is_cause.then(|| Cause {
            node_id: node.id.clone(),
            step: self.tree.path(place),
            phase: node.phase.to_string(),
            message: node.message.clone(),
            pod: self.pod(place),
            log: Vec::new(),
        })
    }

    fn of_workflow(&self) -> Vec<Reason> {
        let status = &self.workflow.status;
        let mut reasons = Vec::from_iter((self.workflow.spec.suspend == Some(true)).then_some(Reason::Suspended));
        match (status.phase, status.message.strip_prefix(POSTPONED)) {
            (WorkflowPhase::Unknown, _) => reasons.push(Reason::Controller),
            (WorkflowPhase::Pending, Some(detail)) => {
                let scope = if detail.contains(" namespace ") { Scope::Namespace } else { Scope::Controller };
                let limit = detail.rsplit(' ').next().and_then(|limit| limit.parse().ok());
                reasons.push(Reason::Parallelism { scope, limit, running: Vec::new() });
            }
            (WorkflowPhase::Pending, None) => {
                let before = reasons.len();
                reasons
                    .extend(self.awaited.values().map(|(lock, holders)| lock_reason(lock, holders, &status.message)));
                reasons.extend((reasons.len() == before).then_some(Reason::Turn));
            }
            _ => {}
        }
        reasons
    }

    fn of_node(&self, place: Place, node: &NodeStatus) -> Option<Reason> {
        if node.phase.is_fulfilled() {
            return Some(Reason::Stopping { pod: self.pod(place).filter(|_| node.task_result_synced == Some(false))? });
        }
        if let Some(name) = node.synchronization_status.as_ref().map(|it| &it.waiting).filter(|it| !it.is_empty()) {
            let (lock, holders) =
                self.awaited.get(name).cloned().or_else(|| Some((Lock::parse(name, false)?, &[][..])))?;
            return Some(lock_reason(&lock, holders, &node.message));
        }
        match (node.type_, node.phase) {
            (NodeType::Suspend, _) => Some(self.of_suspension(node)),
            (NodeType::Retry, _) => self.of_retry(place, node),
            (NodeType::Pod, NodePhase::Pending) if node.message == RATE_LIMITED => Some(Reason::RateLimit),
            (NodeType::Pod, NodePhase::Pending) => {
                Some(Reason::Pod { pod: self.pod(place)?, said: node.message.clone(), event: None })
            }
            _ => None,
        }
    }

    fn of_suspension(&self, node: &NodeStatus) -> Reason {
        let pause = template_of(self.workflow, node).and_then(|it| it.suspend.as_ref()).map_or("", |it| &it.duration);
        let spec = self.workflow.status.stored_workflow_template_spec.as_deref().unwrap_or(&self.workflow.spec);
        let tag = pause.strip_prefix("{{").and_then(|it| it.strip_suffix("}}")?.trim().split_once(".parameters."));
        let parameter = match tag {
            Some(("inputs", name)) => node.inputs.as_ref().and_then(|inputs| inputs.parameter(name)),
            Some(("workflow", name)) => spec.arguments.parameter(name),
            _ => None,
        };
        match parameter.and_then(|it| it.value.as_deref()).unwrap_or(pause) {
            "" => Reason::Approval { asks: suspension::questions(node).into_iter().map(|it| it.name).collect() },
            length => Reason::Pause { until: later(node.started_at.as_ref(), duration::parse(length).ok()) },
        }
    }

    fn of_retry(&self, place: Place, node: &NodeStatus) -> Option<Reason> {
        let length = duration::parse(node.message.strip_prefix("Backoff for ")?).ok();
        let attempts = &self.tree[place].nested;
        let last = &self.tree[*attempts.last()?].node;
        let (until, last_failure) = (later(last.finished_at.as_ref(), length), last.message.clone());
        last.phase.is_fulfilled().then_some(Reason::Backoff { attempt: attempts.len() + 1, until, last_failure })
    }

    /// `spec.parallelism`, if it is used up.
    fn pod_limit(&self) -> Option<Reason> {
        let spec = self.workflow.status.stored_workflow_template_spec.as_deref().unwrap_or(&self.workflow.spec);
        let is_counted = |node: &&NodeStatus| {
            node.type_ == NodeType::Pod && !node.is_fulfilled() && node.synchronization_status.is_none()
        };
        self.used_up(
            Scope::Workflow,
            spec.parallelism?,
            self.nodes().map(|(_, node)| node).filter(is_counted).collect(),
        )
    }

    fn used_up(&self, scope: Scope, limit: i64, mut users: Vec<&NodeStatus>) -> Option<Reason> {
        let limit = u64::try_from(limit).unwrap_or(0);
        users.sort_by_key(|node| self.tree.place_of(&node.id));
        let running = users.iter().take(MAX_LISTED).filter_map(|it| Some(self.tree.path(self.tree.place_of(&it.id)?)));
        (users.len() as u64 >= limit).then(|| Reason::Parallelism {
            scope,
            limit: Some(limit),
            running: running.collect(),
        })
    }

    fn of_backlog(&self, backlog: &Backlog<'_>, pod_limit: Option<&Reason>) -> Vec<Wait> {
        let outer = self.tree.place_of(&backlog.node.id).filter(|_| backlog.node.name != self.workflow.name());
        let prefix = outer.map(|place| self.tree.path(place) + ".").unwrap_or_default();
        let takes_slot = |node: &&NodeStatus| !matches!(node.type_, NodeType::Suspend | NodeType::Http);
        let users = || backlog.active.iter().copied().filter(takes_slot).collect();
        let held_back = (self.workflow.spec.suspend == Some(true)).then_some(Reason::Suspended);
        let held_back = held_back.or_else(|| self.used_up(Scope::Template, backlog.parallelism?, users()));
        let held_back = held_back.or_else(|| pod_limit.cloned());
        let waits = backlog.steps.iter().filter_map(|step| {
            let (on, count) = (step.after.0.iter().map(|name| format!("{prefix}{name}")).collect(), step.after.1);
            let (part, reason) = match step.extent {
                Extent::Whole if count > 0 => (String::new(), Reason::Dependencies { on, count }),
                Extent::Whole => (String::new(), held_back.clone().unwrap_or(Reason::Turn)),
                Extent::Items(Some(left)) => (format!(" ({left} more)"), held_back.clone().unwrap_or(Reason::Turn)),
                Extent::Items(None) => (" (any more items)".to_owned(), held_back.clone()?),
            };
            Some(Wait { node_id: None, step: format!("{prefix}{}{part}", step.name), reason })
        });
        waits.collect()
    }

    /// That of a node, or of the containerSet that it is in.
    fn pod(&self, place: Place) -> Option<String> {
        self.tree.lineage(place).take(2).find_map(|it| nodes::pod_name(&self.workflow.metadata, &self.tree[it].node))
    }
}

fn is_at_work(node: &NodeStatus) -> bool {
    !node.phase.is_fulfilled() && matches!(node.type_, NodeType::Pod | NodeType::Http | NodeType::Plugin)
}

/// `message` may be about another of the waiter's locks.
fn lock_reason(lock: &Lock, holders: &[String], message: &str) -> Reason {
    let told = Occupancy::read_message(message).filter(|_| message.starts_with(&format!("Waiting for {lock} lock")));
    Reason::Lock {
        lock: lock.to_string(),
        limit: if lock.is_mutex() { Some(1) } else { told.map(|(limit, _)| limit) },
        holders: holders.iter().take(MAX_LISTED).cloned().collect(),
        ahead: Vec::new(),
        fault: told.and_then(|(_, fault)| fault).map(str::to_owned),
    }
}

fn later(time: Option<&Time>, by: Option<SignedDuration>) -> Option<String> {
    time?.0.checked_add(by?).ok().map(|time: Timestamp| format!("{time:.0}"))
}
