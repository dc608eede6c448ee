//! The Application controller. The `gitops` crate makes every decision about an app; this gathers the facts, carries out
//! the effects and keeps the status.
//!
//! ```text
//!  plane: settings, projects, Secrets ──▶ standing ─┐
//!  revisions: one poll a repository ──▶ rendering ──┼─▶ assessment ──▶ record: the Application
//!  caches: one a cluster ───────────────────────────┘        └─▶ automation ──▶ operation ──▶ effects
//! ```
//!
//! Each of these wakes the apps that a change concerns, and an app does all its work in its turn.

mod assessment;
mod bystanders;
mod cache;
mod desk;
mod index;
mod observing;
mod projects;
mod record;
mod rendering;
mod revisions;
mod roster;
mod standing;
mod tracked;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

use jiff::Timestamp;
use tiphys_gitops::health::ScriptFolder;
use tiphys_gitops::settings::NamespacePatterns;

use self::cache::{Cache, ClusterId};
use self::desk::{AppId, Desk, Letter, Purpose, Stir};
use self::index::Index;
use self::projects::Upkeep;
use self::revisions::Revisions;
use self::roster::{Name, Roster};
use self::tracked::{Tracked, Turn};
use crate::plane::Plane;
use crate::seam::{Change, Controller, JobId, Kind, Plan, Reply, Report, RequestId, Watch, earliest};
use crate::telemetry::Sample;

const WATCHED: [Kind; 4] = [Kind::CONFIG_MAP, Kind::SECRET, Kind::PROJECT, Kind::APPLICATION];
/// So that replies are taken in, and work goes out, while thousands of apps wait for their turn.
const MAX_TURNS_AT_ONCE: usize = 64;

/// What holds for the life of the process.
#[derive(Clone, Default)]
pub struct Options {
    /// Of the settings, the Secrets and the projects.
    pub namespace: String,
    /// Where else Applications may lie.
    pub application_namespaces: NamespacePatterns,
    pub health_scripts: ScriptFolder,
}

pub struct Apps {
    application_namespaces: NamespacePatterns,
    metric_labels: Vec<String>,
    unlisted: BTreeSet<Kind>,
    plane: Plane,
    upkeep: Upkeep,
    roster: Roster,
    /// Whom to wake when an app's status may have changed.
    dependents: Index<Name, AppId>,
    caches: BTreeMap<ClusterId, Cache>,
    revisions: Revisions,
    desk: Desk,
    is_winding_down: bool,
}

impl Apps {
    pub fn new(options: Options) -> Self {
        Self::on(Plane::new(options.namespace, options.health_scripts), options.application_namespaces)
    }

    fn on(plane: Plane, application_namespaces: NamespacePatterns) -> Self {
        Self {
            application_namespaces,
            metric_labels: Vec::new(),
            unlisted: WATCHED.into(),
            plane,
            upkeep: Upkeep::default(),
            roster: Roster::default(),
            dependents: Index::default(),
            caches: BTreeMap::new(),
            revisions: Revisions::default(),
            desk: Desk::new(),
            is_winding_down: false,
        }
    }

    /// The labels of each Application that `argocd_app_labels` shows.
    #[must_use]
    pub fn with_metric_labels(self, metric_labels: Vec<String>) -> Self {
        Self { metric_labels, ..self }
    }

    /// How many comparisons it has made.
    pub fn examinations(&self) -> u64 {
        self.desk.examinations
    }

    fn serves(&self, namespace: &str) -> bool {
        namespace == self.plane.namespace || self.application_namespaces.matches(namespace)
    }

    fn wake_all(&mut self, stir: Stir) {
        self.desk.wake(self.roster.iter().map(|app| app.id), stir);
    }

    fn reload(&mut self) {
        let (rules, repositories) = (self.plane.rules.clone(), self.plane.repositories.clone());
        if !self.plane.reload(&mut |notice, subject, uid| self.desk.announce(notice, subject, uid)) {
            return;
        }
        if !std::ptr::eq(&*rules, &*self.plane.rules) || !std::ptr::eq(&*repositories, &*self.plane.repositories) {
            self.revisions.recheck_all(&self.desk);
        }
        for cache in self.caches.values_mut() {
            let cluster = self.plane.clusters.all().iter().find(|it| it.server == cache.cluster.server);
            cache.follow(cluster, &self.plane.rules, &mut self.desk);
        }
        self.wake_all(Stir::Rules);
    }

    fn give_turn(&mut self, id: AppId, stir: Stir) {
        let Some(mut app) = self.roster.take(id) else { return };
        let mut turn = Turn {
            id,
            plane: &self.plane,
            roster: &self.roster,
            caches: &mut self.caches,
            revisions: &mut self.revisions,
            dependents: &mut self.dependents,
            desk: &mut self.desk,
            is_winding_down: self.is_winding_down,
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| app.advance(stir, &mut turn)));
        app.alarm = outcome.map_err(|_| app.halt(&mut self.desk)).ok().flatten();
        if app.take_news(&self.desk) {
            let name = (app.app().namespace().to_owned(), app.app().name().to_owned());
            self.desk.wake(self.dependents.take(&name), Stir::Nudge);
        }
        if !app.is_spent() {
            self.roster.put_back(app);
        }
    }

    /// Returns when there is more to do.
    fn work(&mut self) -> Option<Timestamp> {
        let now = self.desk.now;
        self.reload();
        let retry_at = self.upkeep.create_default(&self.plane, &mut self.desk);
        if let Some(until) = self.upkeep.awaited_until(now).filter(|_| !self.is_winding_down) {
            return earliest(retry_at, Some(until));
        }
        self.revisions.poll_due(&mut self.desk);
        self.caches.values_mut().for_each(|cache| cache.advance(&mut self.desk));
        self.desk.wake(self.roster.due(now), Stir::Nudge);
        let bystanders = self.desk.bystanders.take_due(now);
        self.desk.wake(bystanders, Stir::Source);
        for _ in 0..MAX_TURNS_AT_ONCE {
            let Some((id, stir)) = self.desk.next_woken() else { break };
            self.give_turn(id, stir);
        }
        self.revisions.resolve_due(&self.plane, &mut self.desk);
        let is_used = |project: &str| self.roster.iter().any(|it| it.app().spec.project_name() == project);
        self.upkeep.release_unused(&self.plane, is_used, &mut self.desk);
        let times = [self.desk.has_woken().then_some(now), retry_at, self.roster.wake_at(), self.revisions.wake_at()];
        let caches = self.caches.values().map(Cache::wake_at);
        times.into_iter().chain([self.desk.bystanders.wake_at()]).chain(caches).flatten().min()
    }
}

impl Controller for Apps {
    fn watches(&self) -> Vec<Watch> {
        let is_everywhere = |kind| kind == Kind::APPLICATION && !self.application_namespaces.is_empty();
        WATCHED.map(|kind| self.plane.watch(kind, is_everywhere(kind))).into()
    }

    fn changed(&mut self, watch: usize, change: Change, now: Timestamp) {
        self.desk.now = now;
        let Some(&kind) = WATCHED.get(watch) else { return };
        if matches!(change, Change::Listed(_)) && self.unlisted.remove(&kind) && self.unlisted.is_empty() {
            tracing::info!("the Application controller is ready");
        }
        match (kind, &change) {
            (Kind::APPLICATION, Change::Applied(object)) if !self.serves(object.namespace()) => {}
            (Kind::APPLICATION, _) => {
                self.upkeep.hurry();
                self.roster.changed(&change, &mut self.desk);
            }
            _ => self.plane.changed(kind, change),
        }
    }

    fn answered(&mut self, request: RequestId, reply: Reply, now: Timestamp) {
        self.desk.now = now;
        match self.desk.settle(request, &reply) {
            Some(Letter::Store(id)) => {
                if let Some(app) = self.roster.get_mut(id) {
                    app.stored(reply, &mut self.desk);
                }
            }
            Some(Letter::DefaultProject) => self.upkeep.answered(reply, now),
            Some(Letter::Aside) => reply.err().into_iter().for_each(|error| tracing::debug!(%error, "a write is lost")),
            None => {}
        }
    }

    fn reported(&mut self, job: JobId, report: Report, now: Timestamp) {
        let desk = &mut self.desk;
        desk.now = now;
        match (desk.purpose(job, &report), report) {
            (None, _) => {}
            (Some(Purpose::Cache(cluster, errand)), report) => {
                if let Some(cache) = self.caches.get_mut(&cluster) {
                    cache.reported(errand, report, desk);
                }
            }
            (Some(Purpose::Resolve(query)), Report::Resolved(answer)) => {
                self.revisions.resolved(&query, job, answer, desk);
            }
            (Some(Purpose::Render(id)), Report::Rendered(outcome)) => {
                if let Some(app) = self.roster.get_mut(id) {
                    app.rendered(job, &outcome, now);
                }
                desk.wake([id], Stir::Nudge);
            }
            (Some(Purpose::Effect(id, cluster, echo, call)), Report::Performed(answer)) => {
                if let Some(cache) = self.caches.get_mut(&cluster) {
                    cache.echoed(echo, &answer, desk);
                }
                if let Some(app) = self.roster.get_mut(id) {
                    desk.observe(call.answered(app.app(), app.server(), &answer));
                    app.performed(job, answer, now);
                }
                desk.wake([id], Stir::Nudge);
            }
            (Some(purpose), _) => tracing::error!("a report does not fit its job, {purpose:?}"),
        }
    }

    fn decide(&mut self, now: Timestamp) -> Plan {
        self.desk.now = now;
        // Until every list is in, a project or Secret that is not known may well exist.
        let wake_at = self.unlisted.is_empty().then(|| self.work()).flatten();
        let plan = self.desk.release();
        Plan { wake_at: earliest(plan.wake_at, wake_at), ..plan }
    }

    fn gauges(&self, _now: Timestamp) -> Vec<Sample> {
        let apps = self.roster.iter().filter(|it| !it.is_gone);
        let apps = apps.flat_map(|it| observing::gauges(it.app(), it.server(), &self.metric_labels));
        apps.chain(self.caches.values().flat_map(Cache::gauges)).collect()
    }

    fn forget(&mut self) {
        let metric_labels = std::mem::take(&mut self.metric_labels);
        *self = Self::on(self.plane.afresh(), self.application_namespaces.clone()).with_metric_labels(metric_labels);
    }

    fn wind_down(&mut self) {
        self.is_winding_down = true;
        self.wake_all(Stir::Nudge);
    }

    fn is_flushed(&self) -> bool {
        !self.unlisted.is_empty() || (!self.desk.has_woken() && self.roster.iter().all(Tracked::is_flushed))
    }
}
