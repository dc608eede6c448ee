//! Before a run is built, its pods and results are listed, and what a retry or an earlier namesake has left is deleted.

use std::collections::BTreeSet;

use jiff::Timestamp;
use tiphys_api::names::label;

use super::context::{Context, Errand};
use super::facts::Facts;
use super::pods::Standing;
use super::record::Record;
use super::rounds::Question;
use crate::seam::{ApiError, Failure, Kind, Object, Reply, Request, Selection};

const MAX_LABEL_BYTES: usize = 63;

/// The order matters: a pod that is found gone has made all its reports by the time that the results are listed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    ListPods,
    /// After a retry, the pods of what is to run again must be gone first.
    SweepPods,
    ListResults,
    SweepResults,
    Done,
}

pub(super) struct Stocktaking {
    /// Of the Workflow.
    version: u64,
    is_new: bool,
    was_retried: bool,
    next: Step,
    unanswered: usize,
    /// By UID.
    doomed_pods: BTreeSet<String>,
    /// Their names and UIDs.
    doomed_results: Vec<(String, String)>,
}

impl Stocktaking {
    pub(super) fn new(version: u64, is_new: bool, was_retried: bool) -> Self {
        let (doomed_pods, doomed_results) = Default::default();
        Self { version, is_new, was_retried, next: Step::ListPods, unanswered: 0, doomed_pods, doomed_results }
    }

    pub(super) fn is_done(&self) -> bool {
        self.next == Step::Done && self.unanswered == 0
    }

    /// Returns when to do so again, unless a reply comes first.
    pub(super) fn advance(&mut self, cx: &mut Context<'_>, record: &Record, facts: &mut Facts) -> Option<Timestamp> {
        // The results that a retry deletes are what fences a late pod out.
        let mut alarm = facts.pods.straggling_until(cx.now).filter(|_| self.was_retried);
        if alarm.is_some() {
            return alarm;
        }
        while self.unanswered == 0 && self.next != Step::Done {
            self.next = match self.next {
                // No workflow of a name that is not a label value has ever had a pod.
                _ if cx.key.name.len() > MAX_LABEL_BYTES => Step::Done,
                // It should have none, so the list that it shares stays short.
                Step::ListPods if self.is_new && !self.was_retried => {
                    self.unanswered += 1;
                    cx.ask_with_others(Errand::ListResults, Question::Results(cx.key.namespace.clone()));
                    Step::SweepResults
                }
                Step::ListPods => {
                    self.list(
                        cx,
                        Errand::ListPods(facts.pods.relists),
                        Kind::POD,
                        Some(format!("{}!=true", label::COMPLETED)),
                    );
                    if self.was_retried { Step::SweepPods } else { Step::ListResults }
                }
                Step::SweepPods => {
                    alarm = self.sweep_pods(cx, record, facts);
                    if facts.pods.iter().any(|(node, _)| !record.has_finished(node)) {
                        break;
                    }
                    Step::ListResults
                }
                Step::ListResults => {
                    self.list(cx, Errand::ListResults, Kind::RESULT, None);
                    Step::SweepResults
                }
                Step::SweepResults | Step::Done => {
                    self.sweep_results(cx, facts);
                    Step::Done
                }
            };
        }
        alarm
    }

    /// Fails if the Workflow has to be read again.
    pub(super) fn answered(
        &mut self,
        cx: &mut Context<'_>,
        facts: &mut Facts,
        errand: &Errand,
        reply: Reply,
    ) -> Result<(), ApiError> {
        self.unanswered -= 1;
        match (errand, reply) {
            (&Errand::ListPods(asked), Ok(list)) => {
                let pods = list.items();
                facts.pods.listed(list.version(), &Vec::from_iter(pods.iter().filter(|it| cx.key.owns(it))), asked);
                facts.pods.retell();
            }
            (Errand::ListResults, Ok(list)) => self.results_listed(cx, facts, &list),
            (Errand::Recheck, Ok(workflow)) if workflow.version() != self.version => {
                return Err(ApiError::new(Failure::Conflict, "the workflow has changed"));
            }
            (Errand::DeleteResult, Err(error)) if matches!(error.failure, Failure::NotFound | Failure::Conflict) => {}
            (_, reply) => drop(reply?),
        }
        Ok(())
    }

    fn list(&mut self, cx: &mut Context<'_>, errand: Errand, kind: Kind, term: Option<String>) {
        let labels = [format!("{}={}", label::WORKFLOW, cx.key.name)].into_iter().chain(term).collect();
        let selection = Selection { kind, namespace: cx.key.namespace.to_string(), labels, name: None };
        self.ask(cx, errand, Request::List(selection));
    }

    fn sweep_pods(&mut self, cx: &mut Context<'_>, record: &Record, facts: &mut Facts) -> Option<Timestamp> {
        let known = self.doomed_pods.len();
        let changed = facts.pods.take_news().into_keys().filter(|node| !record.has_finished(node));
        self.doomed_pods.extend(changed.filter_map(|node| Some(facts.pods.get(&node)?.uid().to_owned())));
        if self.doomed_pods.len() > known {
            self.recheck(cx);
            return None;
        }
        facts.tend_idly(cx, &|node| if record.has_finished(node) { Standing::Recorded } else { Standing::Unwanted })
    }

    /// A result from before a retry, or of an earlier workflow of this name, would keep its step from running.
    fn results_listed(&mut self, cx: &mut Context<'_>, facts: &mut Facts, list: &Object) {
        let mut results = list.items();
        results.retain(|result| result.label(label::WORKFLOW) == Some(&cx.key.name));
        facts.results.listed(list.version(), &Vec::from_iter(results.iter().filter(|it| cx.key.owns(it))));
        let doomed = results.iter().filter(|result| self.was_retried || !cx.key.owns(result));
        self.doomed_results = doomed.map(|result| (result.name().to_owned(), result.uid().to_owned())).collect();
        if !self.doomed_results.is_empty() {
            self.recheck(cx);
        }
    }

    fn sweep_results(&mut self, cx: &mut Context<'_>, facts: &mut Facts) {
        for (name, uid) in std::mem::take(&mut self.doomed_results) {
            facts.results.annul(&name, &uid);
            let address = cx.address(Kind::RESULT, &name);
            self.ask(cx, Errand::DeleteResult, Request::Delete { address, uid, version: None });
        }
    }

    /// If the version is out of date, what looks left over may be of a later namesake, or of the retry itself.
    fn recheck(&mut self, cx: &mut Context<'_>) {
        self.ask(cx, Errand::Recheck, Request::Get(cx.key.address()));
    }

    fn ask(&mut self, cx: &mut Context<'_>, errand: Errand, request: Request) {
        self.unanswered += 1;
        cx.ask(errand, request);
    }
}
