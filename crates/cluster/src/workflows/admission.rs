//! What has to be known before a run is built from a version of a Workflow.
//!
//! The watches lag, each by its own amount, and the engine takes what it has not been told of not to exist. So all that
//! it would look for at its start is read afresh: the templates and ConfigMaps that it names, its pods, its results.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use tiphys_api::json::Json;
use tiphys_api::names::label;
use tiphys_api::workflow::{ArtifactRepositoryRef, Workflow, WorkflowPhase};
use tiphys_store::persistence::Offloaded;
use tiphys_workflow::validate::{self, Purpose, Severity};
use tiphys_workflow::{Library, Reach, retry};

use super::context::{Context, Errand};
use super::custody::Custody;
use super::ending::{Closing, Ended};
use super::facts::Facts;
use super::fetching::Fetching;
use super::policy;
use super::record::{self, ENDED, Record};
use super::references;
use super::repository;
use super::rounds::Question;
use super::running::Running;
use super::shelf::Fetched;
use super::stocktaking::Stocktaking;
use super::tracked::{Next, Stage};
use crate::seam::{Address, Failure, Kind, Object, Reply};

/// The most templates and ConfigMaps that are read for one workflow. Any more are taken from the watches.
const MAX_READS: usize = 500;
/// How many of a spec's problems its message lists.
const MAX_LISTED_PROBLEMS: usize = 10;
/// How long a workflow with locks waits for the earlier ones to be admitted.
const ORDER_PATIENCE: SignedDuration = SignedDuration::from_secs(10);

pub(super) struct Admission {
    workflow: Workflow,
    /// `None` once it has been handed on.
    record: Option<Record>,
    was_retried: bool,
    stocktaking: Stocktaking,
    unread: Vec<Address>,
    /// Unanswered reads.
    reading: usize,
    asked: BTreeSet<Address>,
    config_maps: BTreeMap<Address, Object>,
    fetched: Fetched,
    /// Why something that it names cannot be used.
    faults: BTreeMap<Address, String>,
    warnings: Vec<String>,
    yields_until: Option<Timestamp>,
}

impl Admission {
    /// The stage that this version of a Workflow starts in.
    pub(super) fn begin(object: &Object, now: Timestamp) -> Stage {
        Self::with_nodes(object, None, now)
    }

    /// `offloaded` is what the database has said, if it has been asked.
    pub(super) fn with_nodes(object: &Object, offloaded: Option<Result<Offloaded, String>>, now: Timestamp) -> Stage {
        let mut unread = Vec::new();
        let decoded = object.to_json().and_then(|json| {
            unread = references::in_json(&json, object.namespace());
            Workflow::from_json_with_unknown(json).map_err(|error| error.to_string())
        });
        let (mut workflow, unknown, readable) = match decoded {
            Ok((workflow, unknown)) => (workflow, unknown, Ok(())),
            Err(why) => (object.salvage(), Vec::new(), Err(format!("cannot unmarshal spec: {why}"))),
        };
        match (object.label(label::COMPLETED) == Some("true"), workflow.status.phase.is_completed()) {
            (true, true) => return Stage::Ended(Ended::new(object.annotation(ENDED), has_budget(&workflow), now)),
            // As in Argo, the label alone takes a workflow away from the controller.
            (true, false) => return Stage::Gone,
            (false, _) => {}
        }
        if offloaded.is_none() && !workflow.status.offload_node_status_version.is_empty() {
            return Fetching::begin(object, workflow.status.offload_node_status_version, now);
        }
        let (record, unpacked) = Record::open(&mut workflow, offloaded);
        // A finalizer may hold it for long, and until then the garbage collector leaves its pods running.
        let deletion = object.is_being_deleted().then(|| "the workflow was deleted".to_owned());
        let fault = deletion.or(readable.and(unpacked).err());
        if fault.is_some() || workflow.status.phase.is_completed() {
            return Closing::begin(record, &workflow, fault.unwrap_or_default());
        }
        // Argo postpones a workflow before it has looked at it. One that has been admitted has its own templates.
        if workflow.status.phase == WorkflowPhase::Pending && workflow.status.artifact_repository_ref.is_none() {
            workflow.status.phase = WorkflowPhase::Unknown;
        }
        let mark = workflow.metadata.annotations.as_mut().and_then(|all| all.remove(ENDED));
        let was_retried = mark.is_some_and(|mark| record::is_mark_of(&mark, object.uid()));
        // No mark shows a retry of what Argo's controller ended.
        let was_retried = was_retried || retry::is_reopened(&workflow);
        let is_new = is_new(&workflow);
        let unknown = unknown.iter().filter(|_| is_new);
        Stage::Admitting(Box::new(Self {
            warnings: unknown.map(|path| format!("unknown field {path} has no effect")).collect(),
            stocktaking: Stocktaking::new(object.version(), is_new, was_retried),
            workflow,
            record: Some(record),
            was_retried,
            unread,
            reading: 0,
            asked: BTreeSet::new(),
            config_maps: BTreeMap::new(),
            fetched: Fetched::default(),
            faults: BTreeMap::new(),
            yields_until: None,
        }))
    }

    pub(super) fn advance(&mut self, cx: &mut Context<'_>, facts: &mut Facts) -> Next {
        if let Err(why) = policy::check_overrides(cx, &self.workflow.spec) {
            return Next::Abort(why);
        }
        if cx.is_winding_down {
            return Next::Stay(None);
        }
        let alarm = self.record.as_ref().and_then(|record| self.stocktaking.advance(cx, record, facts));
        if self.is_unsettled() {
            let defaults = cx.config.defaults.iter().map(|defaults| defaults.spec.to_json());
            self.unread.extend(defaults.flat_map(|spec| references::in_json(&spec, &cx.key.namespace)));
        }
        // A run that has begun has its own copies of its templates.
        let needs_templates = is_new(&self.workflow) || cx.config.referencing.is_some();
        self.unread.retain(|address| needs_templates || address.kind == Kind::CONFIG_MAP);
        for address in std::mem::take(&mut self.unread) {
            if self.asked.len() < MAX_READS {
                self.read(cx, address);
            }
        }
        if self.reading == 0 && self.workflow.status.artifact_repository_ref.is_none() {
            // Only now, since the reference may come from a template.
            self.repository_places(cx).1.into_iter().for_each(|address| self.read(cx, address));
        }
        if self.reading > 0 || !self.stocktaking.is_done() {
            return Next::Stay(alarm);
        }
        if let Some(until) = self.yield_to_earlier(cx) {
            return Next::Stay(Some(until));
        }
        self.admit(cx, facts).map_or_else(Next::Abort, Next::Become)
    }

    pub(super) fn answered(&mut self, cx: &mut Context<'_>, facts: &mut Facts, errand: Errand, reply: Reply) -> Next {
        if let Errand::Read(address) = errand {
            self.reading -= 1;
            self.was_read(cx, address, reply);
            return Next::Stay(None);
        }
        self.stocktaking.answered(cx, facts, &errand, reply).map_or_else(Next::Reload, |()| Next::Stay(None))
    }

    pub(super) fn abort(self, why: String) -> Stage {
        self.record.map_or(Stage::Gone, |record| Closing::begin(record, &self.workflow, why))
    }

    /// Whether no controller has given it its defaults. Any write makes a generation, so a status at the first is its
    /// creator's.
    fn is_unsettled(&self) -> bool {
        let Workflow { metadata, status, .. } = &self.workflow;
        let was_admitted = self.was_retried && status.artifact_repository_ref.is_some();
        metadata.generation == Some(1) || status.phase == WorkflowPhase::Unknown && !was_admitted
    }

    /// Replies come in any order, and a free lock would go to the workflow whose came first. Returns when to go on anyway.
    fn yield_to_earlier(&mut self, cx: &mut Context<'_>) -> Option<Timestamp> {
        if !cx.commons.ledger.has_overtaken(cx.key) {
            return None;
        }
        let (own, library) = (&self.workflow.spec, self.fetched.over(cx.shelf, &cx.key.namespace));
        let reference = own.workflow_template_ref.as_ref();
        let template = reference.and_then(|it| library.template(Reach::of(it.cluster_scope), &it.name));
        let has_locks = own.synchronization.is_some() || template.is_some_and(|it| it.synchronization.is_some());
        let until = *self.yields_until.get_or_insert(cx.now + ORDER_PATIENCE);
        (has_locks && until > cx.now).then_some(until)
    }

    fn read(&mut self, cx: &mut Context<'_>, address: Address) {
        if self.asked.insert(address.clone()) {
            self.reading += 1;
            cx.ask_with_others(Errand::Read(address.clone()), Question::Object(address));
        }
    }

    fn was_read(&mut self, cx: &Context<'_>, address: Address, reply: Reply) {
        let usable = match reply {
            Ok(object) if address.kind == Kind::CONFIG_MAP => return drop(self.config_maps.insert(address, object)),
            Ok(object) => {
                self.unread.extend(references::in_json(&object.field("spec").unwrap_or_default(), &cx.key.namespace));
                if cx.shelf.has(&address, object.version()) {
                    Ok(())
                } else {
                    self.fetched.add(address.clone(), &object)
                }
            }
            Err(error) if error.failure == Failure::NotFound => Ok(()),
            Err(error) => Err(error.message),
        };
        self.faults.extend(usable.err().map(|why| (address, why)));
    }

    fn repository_places(&mut self, cx: &mut Context<'_>) -> (Option<ArtifactRepositoryRef>, Vec<Address>) {
        let library = self.fetched.over(cx.shelf, &cx.key.namespace);
        let spec = self.workflow.status.stored_workflow_template_spec.as_deref().unwrap_or(&self.workflow.spec);
        let reference = spec.workflow_template_ref.as_ref();
        let template = reference.and_then(|it| library.template(Reach::of(it.cluster_scope), &it.name));
        let wanted = spec.artifact_repository_ref.clone().or_else(|| template?.artifact_repository_ref.clone());
        let wanted = wanted.or_else(|| cx.config.defaults.as_ref()?.spec.artifact_repository_ref.clone());
        let places = repository::places(wanted.as_ref(), &cx.key.namespace, &cx.settings.config_map.namespace);
        (wanted, places)
    }

    fn admit(&mut self, cx: &mut Context<'_>, facts: &mut Facts) -> Result<Stage, String> {
        for (address, config_map) in &self.config_maps {
            let is_offered = config_map.label(label::CONFIG_MAP_TYPE).is_some();
            if is_offered && *address.namespace == *cx.key.namespace {
                self.fetched.add(address.clone(), config_map)?;
            }
        }
        let library = self.fetched.over(cx.shelf, &cx.key.namespace);
        if self.is_unsettled() {
            let owed = policy::settle(cx.config, &mut self.workflow, &library)?;
            self.record.iter_mut().for_each(|record| record.owed.clone_from(&owed));
        }
        if is_new(&self.workflow) {
            self.validate(&policy::with_defaults(cx.config, &self.workflow, library.clone()))?;
        }
        policy::check_unchanged(cx.config, &self.workflow, &library)?;
        if !self.is_unsettled() {
            let custody = if self.was_retried { &Custody::Broken } else { &facts.custody };
            custody.restore(cx.config, &mut self.workflow, &library)?;
        }
        if self.workflow.status.artifact_repository_ref.is_none() {
            let (wanted, places) = self.repository_places(cx);
            if let Some((address, why)) = places.iter().find_map(|address| self.faults.get_key_value(address)) {
                return Err(format!("cannot look for the artifact repository in {address}: {why}"));
            }
            let found = places.iter().filter_map(|address| self.config_maps.get(address));
            let chosen = repository::choose(wanted.as_ref(), found, &cx.config.artifact_repository)?;
            self.workflow.status.artifact_repository_ref = Some(Box::new(chosen));
        }
        let Some(record) = self.record.take() else { return Ok(Stage::Gone) };
        self.warnings.drain(..).for_each(|warning| facts.warn_once(cx, warning));
        let (workflow, fetched) = (std::mem::take(&mut self.workflow), std::mem::take(&mut self.fetched));
        Ok(Stage::Running(Box::new(Running::new(cx, workflow, record, fetched))))
    }

    fn validate(&self, library: &Library) -> Result<(), String> {
        let problems = validate::workflow(&self.workflow, library, Purpose::Run);
        let errors: Vec<_> = problems.iter().filter(|problem| problem.severity == Severity::Error).collect();
        if errors.is_empty() {
            return Ok(());
        }
        let mut causes: Vec<_> = errors.iter().take(MAX_LISTED_PROBLEMS).map(ToString::to_string).collect();
        causes.extend(
            errors.get(MAX_LISTED_PROBLEMS).map(|_| format!("and {} more", errors.len() - MAX_LISTED_PROBLEMS)),
        );
        causes.extend(self.faults.iter().map(|(address, why)| format!("{address} cannot be used: {why}")));
        let unlabelled = self.config_maps.iter().filter(|(_, it)| library.config_map(it.name()).is_none());
        causes.extend(unlabelled.map(|(address, _)| format!("{address} lacks the label {}", label::CONFIG_MAP_TYPE)));
        Err(format!("invalid spec: {}", causes.join("; ")))
    }
}

fn is_new(workflow: &Workflow) -> bool {
    workflow.status.phase == WorkflowPhase::Unknown && workflow.status.nodes.is_empty()
}

pub(super) fn has_budget(workflow: &Workflow) -> bool {
    let spec = workflow.status.stored_workflow_template_spec.as_deref().unwrap_or(&workflow.spec);
    spec.pod_disruption_budget.is_some()
}
