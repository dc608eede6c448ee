//! The earlier run that a workflow's durations are estimated from: the last that succeeded of its template or schedule.
//!
//! It is read while the workflow runs, so a slow or absent database holds nothing up.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use tiphys_api::k8s::ObjectMeta;
use tiphys_api::names::label;
use tiphys_api::workflow::{Workflow, WorkflowPhase};
use tiphys_store::persistence::{LabelTest, Query, Task};
use tiphys_workflow::run::Baseline;

use super::context::{Context, Errand, Key, Purpose};
use super::record::Record;
use crate::seam::{Kind, Lane, Object, Request};

/// The most telling first.
const LINEAGE_LABELS: [&str; 3] = [label::CRON_WORKFLOW, label::WORKFLOW_TEMPLATE, label::CLUSTER_WORKFLOW_TEMPLATE];
/// How many nodes' durations are remembered in all.
const MAX_WEIGHT: usize = 200_000;

/// A namespace, and a label with its value.
type Lineage = (String, &'static str, String);
/// The creation time, name and UID of a live workflow that has succeeded.
type Success = (Timestamp, Arc<str>, Arc<str>);

#[derive(Default)]
pub(super) struct Estimates {
    succeeded: BTreeMap<Lineage, BTreeSet<Success>>,
    /// By UID.
    baselines: HashMap<String, Arc<Baseline>>,
    weight: usize,
}

impl Estimates {
    /// Takes a workflow that has come into the watch of finished ones, or has left it.
    pub(super) fn note(&mut self, key: &Key, workflow: &Object, is_there: bool) {
        let created = workflow.metadata.creation_timestamp.as_ref().map_or(Timestamp::MIN, |time| time.0);
        let entry = (created, Arc::clone(&key.name), Arc::clone(&key.uid));
        let counts = is_there && workflow.label(label::PHASE) == Some(WorkflowPhase::Succeeded.as_str());
        self.weight -= self.baselines.remove(workflow.uid()).map_or(0, |it| it.weight());
        for lineage in lineages(&workflow.metadata) {
            let runs = self.succeeded.entry(lineage.clone()).or_default();
            _ = if counts { runs.insert(entry.clone()) } else { runs.remove(&entry) };
            if runs.is_empty() {
                self.succeeded.remove(&lineage);
            }
        }
    }

    pub(super) fn keep_only(&mut self, listed: &HashSet<String>) {
        self.succeeded.retain(|_, runs| {
            runs.retain(|(_, _, uid)| listed.contains(&**uid));
            !runs.is_empty()
        });
    }

    pub(super) fn learn(&mut self, workflow: &Object) -> Arc<Baseline> {
        let mut earlier: Workflow = workflow.salvage();
        // If its nodes are offloaded, only the workflow as a whole gets an estimate.
        let (record, _) = Record::open(&mut earlier, None);
        let baseline = Arc::new(Baseline::of(&earlier, record.nodes().values()));
        if self.weight + baseline.weight() > MAX_WEIGHT {
            (self.baselines, self.weight) = (HashMap::new(), 0);
        }
        self.weight += baseline.weight();
        self.weight -=
            self.baselines.insert(workflow.uid().to_owned(), Arc::clone(&baseline)).map_or(0, |it| it.weight());
        baseline
    }
}

/// The baseline, if it is at hand. Otherwise it is asked for, and the reply is to [`Errand::Baseline`].
pub(super) fn seek(cx: &mut Context<'_>, workflow: &ObjectMeta) -> Option<Arc<Baseline>> {
    let lineage = lineages(workflow).next().filter(|_| !cx.settings.switches.skips_estimates)?;
    let live = cx.estimates.succeeded.get(&lineage).and_then(|runs| runs.iter().rfind(|run| run.2 != cx.key.uid));
    if let Some((_, name, uid)) = live {
        let (known, request) =
            (cx.estimates.baselines.get(&**uid).cloned(), Request::Get(cx.address(Kind::WORKFLOW, name)));
        if known.is_none() {
            cx.send(Lane::Control, Purpose::Stage(Errand::Baseline), request);
        }
        return known;
    }
    if cx.config.persistence.as_ref().is_some_and(|it| it.archives) {
        let (namespace, key, value) = lineage;
        let query = Query {
            namespace: Some(namespace),
            labels: vec![LabelTest { key: key.to_owned(), one_of: Some(vec![value]), negated: false }],
            phases: vec![WorkflowPhase::Succeeded.to_string()],
            ..Query::default()
        };
        cx.consult(Errand::Baseline, Task::Find(query), cx.now);
    }
    None
}

fn lineages(workflow: &ObjectMeta) -> impl Iterator<Item = Lineage> {
    let namespace = workflow.namespace.clone().unwrap_or_default();
    LINEAGE_LABELS
        .into_iter()
        .filter_map(move |key| Some((namespace.clone(), key, workflow.labels.as_ref()?.get(key)?.clone())))
}
