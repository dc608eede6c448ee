//! What is known of a workflow's pods and results. It outlives any one run, and is told to each.

use std::collections::HashSet;

use jiff::Timestamp;
use tiphys_api::workflow::{NodePhase, NodeResult, NodeType};
use tiphys_workflow::pod::{self, Expectation};
use tiphys_workflow::run::{Event, Run};

use super::context::Context;
use super::custody::Custody;
use super::pods::{self, News, Pods, Standing};
use super::results::Results;
use crate::seam::Reply;

#[derive(Default)]
pub(super) struct Facts {
    pub(super) pods: Pods,
    pub(super) results: Results,
    pub(super) custody: Custody,
    warned: HashSet<String>,
}

impl Facts {
    pub(super) fn is_empty(&self) -> bool {
        self.pods.is_empty() && self.results.is_empty()
    }

    pub(super) fn warn_once(&mut self, cx: &mut Context<'_>, message: String) {
        if self.warned.insert(message.clone()) {
            cx.warn(message);
        }
    }

    pub(super) fn pod_answered(&mut self, cx: &mut Context<'_>, node_id: &str, errand: pods::Errand, reply: Reply) {
        self.pods.answered(cx, &mut self.results, node_id, errand, reply);
    }

    /// Looks after the pods while no run is listening. Returns when to do so again.
    pub(super) fn tend_idly(&mut self, cx: &mut Context<'_>, standing: &dyn Fn(&str) -> Standing) -> Option<Timestamp> {
        let alarm = self.pods.tend(cx, &self.results, standing);
        self.pods.take_news();
        alarm
    }

    /// After a restore of etcd, the versions that were known may be higher than any to come.
    pub(super) fn forget_all(&mut self) {
        self.pods.forget_all();
        self.results = Results::default();
    }

    /// Makes everything news, for a run that has just been built.
    pub(super) fn retell(&mut self) {
        self.results.mark_all_unread();
        self.pods.retell();
    }

    /// Returns whether there was anything to tell.
    pub(super) fn tell(&mut self, run: &mut Run) -> bool {
        let is_http =
            |id: &str| run.node(id).is_some_and(|node| matches!(node.type_, NodeType::Http | NodeType::Plugin));
        let news = self.pods.take_news();
        news.keys().for_each(|node| self.results.reconsider(node));
        let mut events: Vec<_> =
            news.into_iter().filter_map(|(id, news)| self.pod_event(is_http(&id), id, news)).collect();
        // Results come second, so that the answer to a request prevails over the loss of its pod.
        events.extend(self.results.take_unread(&self.pods).into_iter().map(|(report, is_final)| {
            let node_id = report.metadata.name.clone().unwrap_or_default();
            match (is_http(&node_id), is_final) {
                (true, true) => Event::HttpAnswered { node_id, result: Box::new(report.result) },
                (true, false) => Event::PodDelayed { node_id, message: report.result.message },
                (false, _) => Event::ResultReported(Box::new(report)),
            }
        }));
        let has_news = !events.is_empty();
        events.into_iter().for_each(|event| run.observe(event));
        has_news
    }

    /// The engine knows nothing of the pod behind an HTTP or plugin template, so only a delay is told, or a failure as the answer.
    fn pod_event(&self, is_http: bool, node_id: String, news: News) -> Option<Event> {
        let pod = || self.pods.get(&node_id).map(pods::SeenPod::to_pod);
        // The step has run in a pod that is gone, and a request that came late has made this one, which `init` stopped.
        let is_fenced_out =
            |pod: &pods::SeenPod| pod.phase() == "Failed" && self.results.is_final_for_other_than(&node_id, pod.uid());
        if !is_http {
            return Some(match news {
                News::Changed if self.pods.get(&node_id).is_some_and(is_fenced_out) => Event::PodDeleted { node_id },
                News::Changed => Event::PodChanged(Box::new(pod()?)),
                News::Deleted => Event::PodDeleted { node_id },
                News::Delayed(message) => Event::PodDelayed { node_id, message },
                News::Refused(message) => Event::PodRefused { node_id, message },
            });
        }
        let message = match news {
            News::Changed => {
                let assessment = pod::assess(&pod()?, &Expectation::default());
                if assessment.phase == NodePhase::Pending && !assessment.message.is_empty() {
                    return Some(Event::PodDelayed { node_id, message: assessment.message });
                }
                assessment.phase.failed_or_error().then_some(assessment.message)?
            }
            News::Deleted => "pod deleted".to_owned(),
            News::Delayed(message) => return Some(Event::PodDelayed { node_id, message }),
            News::Refused(message) => message,
        };
        Some(no_answer(node_id, message))
    }
}

pub(super) fn no_answer(node_id: String, message: String) -> Event {
    let result = NodeResult { phase: Some(NodePhase::Error), message, ..NodeResult::default() };
    Event::HttpAnswered { node_id, result: Box::new(result) }
}
