//! Jobs in the model. Apps deploy to the one API server; any other cluster never answers.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::json;
use tiphys_cluster::seam::{
    ApiError, Change, Controller, Detail, Failure, Job, JobId, Kind, Report, Selection, Sighting, Survey,
};
use tiphys_gitops::effect::{Effect, Refusal};
use tiphys_store::DatabaseError;
use tiphys_store::persistence::Task;

use super::database::Database;
use super::destination::{discovery, kind_named};
use super::{Happening, Model, Repository};

#[derive(Default)]
pub(crate) struct Jobs {
    pub(crate) repository: Repository,
    pub(crate) database: Database,
    /// Every effect that was sent, reads included.
    pub(crate) effects: Vec<Effect>,
    /// Kinds that may not be listed, and kinds whose lists do not come for now.
    pub(crate) forbidden: BTreeSet<Kind>,
    pub(crate) stalled: BTreeSet<Kind>,
    surveys: BTreeMap<JobId, Surveying>,
}

struct Surveying {
    selection: Selection,
    detail: Detail,
    /// How much of the log has been sent on its way. `None` before the first list.
    cursor: Option<usize>,
    last_delivery: Timestamp,
}

pub(super) enum Stage {
    /// Nobody waits for the report if there is no id.
    Arrival(Option<JobId>, Job),
    Report(JobId, Report),
}

impl Stage {
    /// What is left of it when the controller has died.
    pub(super) fn unheard(self) -> Option<Self> {
        match self {
            Self::Arrival(_, job @ (Job::Perform(..) | Job::Persist(..))) => Some(Self::Arrival(None, job)),
            _ => None,
        }
    }
}

impl Jobs {
    /// How each kind is being watched.
    pub(crate) fn watched(&self) -> BTreeMap<Kind, Detail> {
        self.surveys.values().map(|survey| (survey.selection.kind, survey.detail)).collect()
    }

    pub(super) fn cancel(&mut self, id: JobId) {
        self.surveys.remove(&id);
    }

    pub(super) fn forget(&mut self) {
        self.surveys.clear();
    }
}

impl<C: Controller> Model<C> {
    /// Returns whether it is a write.
    pub(super) fn start_job(&mut self, id: JobId, job: Job) -> bool {
        let longest = self.weather.request;
        let mut is_write = false;
        match &job {
            Job::Discover(cluster) if !cluster.is_in_cluster() => return false,
            Job::Survey(_, survey) => {
                self.start_survey(id, survey);
                return false;
            }
            Job::Perform(_, effect) => {
                is_write = matches!(effect, Effect::Write { dry_run: false, .. } | Effect::Delete { .. });
                self.jobs.effects.push(effect.clone());
                if self.chance(self.weather.timeouts) {
                    let refusal = Refusal { code: 0, reason: String::new(), message: "timed out".to_owned() };
                    self.schedule_job(longest, Stage::Report(id, Report::Performed(Err(refusal))));
                    if self.random.usize(..3) > 0 {
                        self.schedule_job(2 * longest, Stage::Arrival(None, job));
                    }
                    return is_write;
                }
            }
            Job::Persist(_, task) => {
                is_write = matches!(**task, Task::Archive(_) | Task::WriteNodes(_));
                if self.chance(self.weather.timeouts) {
                    let timeout = DatabaseError::Unavailable("timed out".to_owned());
                    self.schedule_job(longest, Stage::Report(id, Report::Persisted(Err(timeout))));
                    if self.random.usize(..3) > 0 {
                        self.schedule_job(2 * longest, Stage::Arrival(None, job));
                    }
                    return is_write;
                }
            }
            Job::Discover(_) | Job::Resolve(..) | Job::Render(_) | Job::Fetch(..) | Job::Exchange(..) => {}
        }
        self.schedule_job(longest, Stage::Arrival(Some(id), job));
        is_write
    }

    pub(super) fn advance_job(&mut self, stage: Stage) {
        let (id, job) = match stage {
            Stage::Arrival(id, job) => (id, job),
            Stage::Report(id, report) => {
                return self.controller.iter_mut().for_each(|it| it.reported(id, report.clone(), self.server.now));
            }
        };
        let report = match job {
            Job::Discover(_) => Report::Discovered(Ok(discovery())),
            Job::Perform(_, effect) => Report::Performed(self.server.perform(effect)),
            Job::Resolve(query, _) => Report::Resolved(self.jobs.repository.resolve(&query.target_revision)),
            Job::Render(request) => Report::Rendered(self.jobs.repository.render(&request)),
            Job::Fetch(query, ..) => Report::Fetched(self.jobs.repository.answer(&query)),
            Job::Persist(depot, task) => Report::Persisted(self.jobs.database.perform(&depot, *task)),
            Job::Exchange(..) => Report::Exchanged(Err(DatabaseError::Unavailable("no database".to_owned()))),
            Job::Survey(..) => unreachable!("a survey has no single report"),
        };
        if let Some(id) = id {
            self.schedule_job(self.weather.request, Stage::Report(id, report));
        }
    }

    fn schedule_job(&mut self, longest: i64, stage: Stage) {
        self.schedule(longest, Happening::Job(Box::new(stage)));
    }

    fn start_survey(&mut self, id: JobId, survey: &Survey) {
        let kind = kind_named(&survey.kind.kind);
        if self.jobs.forbidden.contains(&kind) {
            let refusal = Sighting::Failed(ApiError::new(Failure::Forbidden, "forbidden"));
            return self.schedule_job(self.weather.watch, Stage::Report(id, Report::Sighted(refusal)));
        }
        let selection = Selection { kind, namespace: survey.namespace.clone(), labels: Vec::new(), name: None };
        let surveying = Surveying { selection, detail: survey.detail, cursor: None, last_delivery: self.server.now };
        self.jobs.surveys.insert(id, surveying);
    }

    pub(super) fn feed_surveys(&mut self) {
        let mut surveys = std::mem::take(&mut self.jobs.surveys);
        for (&id, survey) in &mut surveys {
            if self.jobs.stalled.contains(&survey.selection.kind) {
                continue;
            }
            let end = self.server.log.len();
            let changes =
                survey.cursor.map(|from| (from..end).filter_map(|at| self.server.change(at, &survey.selection)));
            let changes = changes.map(Vec::from_iter).filter(|it| it.is_empty() || !self.chance(self.weather.relists));
            let start = changes.is_none().then_some(Sighting::Listing);
            let changes = changes.unwrap_or_else(|| self.server.list(&survey.selection));
            survey.cursor = Some(end);
            for sighting in Vec::from_iter(start.into_iter().chain(changes.iter().map(|it| survey.sighting(it, end)))) {
                survey.last_delivery = survey.last_delivery.max(self.later(self.weather.watch));
                self.serial += 1;
                let stage = Box::new(Stage::Report(id, Report::Sighted(sighting)));
                self.agenda.insert((survey.last_delivery, self.serial), Happening::Job(stage));
            }
        }
        self.jobs.surveys = surveys;
    }
}

impl Surveying {
    fn sighting(&self, change: &Change, version: usize) -> Sighting {
        let (Change::Applied(object) | Change::Deleted(object)) = change else {
            return Sighting::Listed(version as u64);
        };
        let mut json = object.to_json().unwrap();
        if self.detail == Detail::Metadata {
            json = json!({"metadata": json["metadata"]});
        }
        let kind = self.selection.kind;
        (json["apiVersion"], json["kind"]) = (kind.api_version.into(), kind.name.into());
        if matches!(change, Change::Applied(_)) {
            Sighting::Applied(json, self.detail)
        } else {
            Sighting::Deleted(json)
        }
    }
}
