//! Ending a workflow that cannot be run, and tidying up after any that has ended.

use jiff::{SignedDuration, Timestamp};
use tiphys_api::k8s::Time;
use tiphys_api::names::label;
use tiphys_api::workflow::{Condition, NodePhase, NodeStatus, VolumeClaimGcStrategy, Workflow, WorkflowPhase};

use super::admission::has_budget;
use super::belongings::Belongings;
use super::context::{Context, Errand};
use super::facts::Facts;
use super::notices;
use super::pods::Standing;
use super::record::{self, Amendment, ENDED, Record};
use super::tracked::{Next, Stage};
use crate::seam::{Failure, Kind, Object, Reply, STRAGGLING, earliest};

/// Results are the fence against running a step twice. They outlive the workflow while a pod may still come.
const RESULTS_GRACE: SignedDuration = STRAGGLING;
/// How long after its end a new leader makes sure that a workflow's claims and budget have gone.
const SECOND_LOOK: SignedDuration = SignedDuration::from_mins(30);
const MAX_MESSAGE_BYTES: usize = 8192;

/// The last write to a workflow that the engine will not finish. One that somebody else ended keeps its outcome.
pub(super) struct Closing {
    record: Record,
    has_budget: bool,
    claim_gc: VolumeClaimGcStrategy,
    cause: String,
    /// Whether the nodes are left as they are, because there is no room to end them.
    spares_nodes: bool,
    writing: Option<Amendment>,
}

impl Closing {
    pub(super) fn begin(record: Record, workflow: &Workflow, mut cause: String) -> Stage {
        cause.truncate(cause.floor_char_boundary(MAX_MESSAGE_BYTES));
        let spec = workflow.status.stored_workflow_template_spec.as_deref().unwrap_or(&workflow.spec);
        let (has_budget, claim_gc) = (has_budget(workflow), spec.volume_claim_gc_strategy());
        Stage::Closing(Box::new(Self { record, has_budget, claim_gc, cause, spares_nodes: false, writing: None }))
    }

    pub(super) fn advance(&mut self, cx: &mut Context<'_>) -> Next {
        if self.writing.is_some() {
            return Next::Stay(None);
        }
        let mut head = self.record.head().clone();
        let status = &mut head.status;
        if !status.phase.is_completed() {
            (status.phase, status.message) = (WorkflowPhase::Error, self.cause.clone());
        }
        status.synchronization = None;
        status.started_at.get_or_insert(Time(cx.now));
        status.finished_at.get_or_insert(Time(cx.now));
        status.conditions.retain(|condition| condition.type_ != Condition::COMPLETED);
        status.conditions.push(Condition::new(Condition::COMPLETED, true, ""));
        head.labels.insert(label::PHASE.to_owned(), status.phase.to_string());
        head.labels.insert(label::COMPLETED.to_owned(), "true".to_owned());
        let mut claims = Vec::new();
        if status.phase == WorkflowPhase::Succeeded || self.claim_gc == VolumeClaimGcStrategy::OnWorkflowCompletion {
            let volumes = std::mem::take(&mut status.persistent_volume_claims);
            claims.extend(volumes.into_iter().filter_map(|it| Some(it.persistent_volume_claim?.claim_name)));
        }
        let is_marked = head.annotations.get(ENDED).is_some_and(|mark| record::is_mark_of(mark, &cx.key.uid));
        if !is_marked || !claims.is_empty() {
            head.annotations.insert(ENDED.to_owned(), record::ended_mark(&cx.key.uid, &claims));
        }

        let open = self.record.nodes().values().filter(|node| !node.phase.is_fulfilled() && !self.spares_nodes);
        let cut_off = |node: &NodeStatus| NodeStatus {
            phase: NodePhase::Error,
            finished_at: Some(Time(cx.now)),
            daemoned: None,
            ..node.clone()
        };
        let cut_off = open.map(cut_off).collect();
        match self.record.write(cx, head, cut_off) {
            Ok(amendment) => {
                self.writing = Some(amendment);
                Next::Stay(None)
            }
            Err(_) => {
                self.spares_nodes = true;
                Next::Stay(Some(cx.now))
            }
        }
    }

    pub(super) fn answered(&mut self, cx: &mut Context<'_>, facts: &Facts, errand: &Errand, reply: Reply) -> Next {
        let Some(amendment) = self.writing.take() else { return Next::Stay(None) };
        match reply {
            Ok(written) => {
                let transitions = self.record.accept(amendment, written.version());
                notices::announce(cx, &self.record, &transitions, &facts.pods);
                Next::Become(Stage::Ended(Ended::after(&self.record, self.has_budget, cx.now)))
            }
            Err(error) if self.record.refused(cx, &amendment, errand, &error) => Next::Stay(None),
            Err(error) if matches!(error.failure, Failure::TooLarge | Failure::Invalid) && !self.spares_nodes => {
                self.spares_nodes = true;
                Next::Stay(None)
            }
            Err(error) => Next::Reload(error),
        }
    }
}

/// Its pods are stopped and labelled, its claims and budget deleted, and its results last. So if we die half-way, what
/// is left leads the next controller back here.
pub(super) struct Ended {
    /// Not yet handed to `belongings`. An empty name is the workflow's own.
    doomed: Vec<(Kind, String)>,
    /// The same, to look for once more when the results expire: a request to create one may have come late.
    doomed_again: Vec<(Kind, String)>,
    belongings: Belongings,
    results_expire_at: Timestamp,
}

impl Ended {
    /// `mark` is the value of the [`ENDED`] annotation.
    pub(super) fn new(mark: Option<&str>, has_budget: bool, now: Timestamp) -> Self {
        let claims = mark.unwrap_or_default().split(',').skip(1).map(|name| (Kind::CLAIM, name.to_owned()));
        let doomed: Vec<_> = claims.chain(has_budget.then_some((Kind::BUDGET, String::new()))).collect();
        Self {
            doomed_again: doomed.clone(),
            doomed,
            belongings: Belongings::default(),
            results_expire_at: now + RESULTS_GRACE,
        }
    }

    pub(super) fn after(record: &Record, has_budget: bool, now: Timestamp) -> Self {
        Self::new(record.head().annotations.get(ENDED).map(String::as_str), has_budget, now)
    }

    pub(super) fn advance(&mut self, cx: &mut Context<'_>, facts: &mut Facts) -> Next {
        if self.results_expire_at <= cx.now {
            self.doomed.append(&mut self.doomed_again);
        }
        // A claim is deleted past its protection, so the steps of a run that was cut off must have stopped.
        let is_at_work = facts.pods.is_ordering() || facts.pods.at_work(&facts.results).next().is_some();
        for (kind, name) in self.doomed.extract_if(.., |(kind, _)| *kind != Kind::CLAIM || !is_at_work) {
            self.belongings.remove(cx.address(kind, if name.is_empty() { &cx.key.name } else { &name }));
        }
        let alarm = earliest(self.belongings.advance(cx), facts.tend_idly(cx, &|_| Standing::Recorded));
        if self.results_expire_at > cx.now {
            return Next::Stay(earliest(alarm, Some(self.results_expire_at)));
        }
        if self.is_tidy() {
            // A pod that is still ending would make its result again.
            facts.results.delete_all_but(cx, |node| facts.pods.get(node).is_some_and(|pod| !pod.has_ended()));
        }
        Next::Stay(alarm)
    }

    pub(super) fn answered(&mut self, cx: &mut Context<'_>, facts: &mut Facts, errand: Errand, reply: Reply) -> Next {
        match (errand, reply) {
            (Errand::Belonging(address, step), reply) => {
                self.belongings.answered(cx, &address, step, reply).unwrap_or_else(|why| facts.warn_once(cx, why));
            }
            (Errand::DeleteResult, Err(error)) if !matches!(error.failure, Failure::NotFound | Failure::Conflict) => {
                facts.warn_once(cx, format!("cannot delete a task result: {error}"));
            }
            _ => {}
        }
        Next::Stay(None)
    }

    pub(super) fn is_tidy(&self) -> bool {
        self.doomed.is_empty() && self.doomed_again.is_empty() && self.belongings.is_settled()
    }
}

/// Whether a leader may have died before it had deleted this finished workflow's claims or budget. One that has had no pod
/// leaves nothing else that would lead back to it.
pub(super) fn may_be_untidy(workflow: &Object, now: Timestamp) -> bool {
    #[derive(Default, serde::Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Part {
        finished_at: Option<Timestamp>,
        pod_disruption_budget: Option<serde::de::IgnoredAny>,
        stored_workflow_template_spec: Option<Box<Part>>,
    }
    let Some(mark) = workflow.annotation(ENDED) else { return false };
    let status = workflow.read::<Part>("status").unwrap_or_default();
    if status.finished_at.is_none_or(|end| now.duration_since(end) > SECOND_LOOK) {
        return false;
    }
    let spec = status.stored_workflow_template_spec.or_else(|| workflow.read("spec"));
    mark.contains(',') || spec.is_some_and(|spec| spec.pod_disruption_budget.is_some())
}
