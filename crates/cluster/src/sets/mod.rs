//! The ApplicationSet controller. The `gitops` crate generates and plans; this fetches, writes and keeps the status.
//!
//! ```text
//!  refresh annotation, poll ──▶ generating ──▶ plan ──▶ batch of writes ──▶ the watch of apps ─┐
//!                                               ▲ └──▶ status                                  │
//!                                               └──────────────────────────────────────────────┘
//! ```

mod batch;
mod desk;
mod generating;
mod live;
mod record;
mod refresh;
mod tracked;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

use jiff::Timestamp;
use tiphys_gitops::health::ScriptFolder;
use tiphys_gitops::settings::NamespacePatterns;

use self::desk::{Desk, Turn};
use self::live::Live;
use self::tracked::Tracked;
use crate::plane::Plane;
use crate::seam::{Change, Controller, JobId, Kind, Object, Plan, Reply, Report, RequestId, Watch, earliest};
use crate::telemetry::{Observation, Sample, catalog};

const WATCHED: [Kind; 5] = [Kind::CONFIG_MAP, Kind::SECRET, Kind::PROJECT, Kind::APPLICATION, Kind::SET];

pub struct Sets {
    /// Where sets may lie besides the plane's namespace.
    namespaces: NamespacePatterns,
    unlisted: BTreeSet<Kind>,
    plane: Plane,
    live: Live,
    /// By UID.
    sets: BTreeMap<String, Tracked>,
    desk: Desk,
    is_winding_down: bool,
}

impl Sets {
    pub fn new(namespace: String, namespaces: NamespacePatterns) -> Self {
        Self::on(Plane::new(namespace, ScriptFolder::default()), namespaces)
    }

    fn on(plane: Plane, namespaces: NamespacePatterns) -> Self {
        let (live, sets, desk) = (Live::default(), BTreeMap::new(), Desk::new());
        Self { namespaces, unlisted: WATCHED.into(), plane, live, sets, desk, is_winding_down: false }
    }

    fn serves(&self, object: &Object) -> bool {
        object.namespace() == self.plane.namespace || self.namespaces.matches(object.namespace())
    }

    fn set_changed(&mut self, change: Change) {
        match change {
            Change::Applied(object) => match self.sets.get_mut(object.uid()) {
                Some(set) => set.changed(&object),
                None => _ = self.sets.insert(object.uid().to_owned(), Tracked::new(&object)),
            },
            Change::Deleted(object) => self.drop_sets(|uid| uid == object.uid()),
            Change::Listed(uids) => self.drop_sets(|uid| !uids.contains(uid)),
        }
    }

    fn drop_sets(&mut self, is_gone: impl Fn(&str) -> bool) {
        let gone = self.sets.extract_if(.., |uid, _| is_gone(uid));
        gone.for_each(|(_, set)| self.desk.observe(Observation::Gone(set.address())));
    }

    fn work(&mut self, now: Timestamp) -> Option<Timestamp> {
        // The controller of apps reports what is wrong with the settings.
        if self.plane.reload(&mut |_, _, _| {}) {
            self.sets.values_mut().for_each(Tracked::rules_changed);
        }
        for (uid, set) in self.sets.iter_mut().filter(|(_, set)| set.wake_at.is_some_and(|time| time <= now)) {
            let mut turn = Turn { uid, now, plane: &self.plane, live: &self.live, desk: &mut self.desk };
            if catch_unwind(AssertUnwindSafe(|| set.advance(&mut turn))).is_err() {
                set.halt();
            }
            self.desk.observe(Observation::Timed(catalog::SET_RECONCILES.sample(0.0, &[]).about(set.address())));
        }
        self.sets.values().filter_map(|set| set.wake_at).min()
    }
}

impl Controller for Sets {
    fn watches(&self) -> Vec<Watch> {
        let is_everywhere = |kind| [Kind::APPLICATION, Kind::SET].contains(&kind) && !self.namespaces.is_empty();
        WATCHED.map(|kind| self.plane.watch(kind, is_everywhere(kind))).into()
    }

    fn changed(&mut self, watch: usize, change: Change, _now: Timestamp) {
        let Some(&kind) = WATCHED.get(watch) else { return };
        if matches!(change, Change::Listed(_)) && self.unlisted.remove(&kind) && self.unlisted.is_empty() {
            tracing::info!("the ApplicationSet controller is ready");
        }
        match (kind, &change) {
            (_, Change::Applied(object)) if !self.serves(object) => {}
            (Kind::SET, _) => self.set_changed(change),
            (Kind::APPLICATION, _) => {
                for news in self.live.changed(change) {
                    self.sets.values_mut().for_each(|set| set.app_changed(&news));
                }
            }
            _ => self.plane.changed(kind, change),
        }
    }

    fn answered(&mut self, request: RequestId, reply: Reply, now: Timestamp) {
        let Some((uid, errand)) = self.desk.settle(request, &reply, now) else { return };
        let mut turn = Turn { uid: &uid, now, plane: &self.plane, live: &self.live, desk: &mut self.desk };
        if let Some(set) = self.sets.get_mut(&uid) {
            set.answered(errand, reply, &mut turn);
        }
    }

    fn reported(&mut self, job: JobId, report: Report, _now: Timestamp) {
        if let (Some(set), Report::Fetched(answer)) =
            (self.desk.finish(job).and_then(|uid| self.sets.get_mut(&uid)), report)
        {
            set.fetched(job, answer);
        }
    }

    fn decide(&mut self, now: Timestamp) -> Plan {
        // Until every list is in, an app that is not known may well exist.
        let wake_at = (self.unlisted.is_empty() && !self.is_winding_down).then(|| self.work(now)).flatten();
        let plan = self.desk.release(now);
        Plan { wake_at: earliest(plan.wake_at, wake_at), ..plan }
    }

    fn gauges(&self, _now: Timestamp) -> Vec<Sample> {
        self.sets.values().flat_map(Tracked::gauges).collect()
    }

    fn forget(&mut self) {
        *self = Self::on(self.plane.afresh(), self.namespaces.clone());
    }

    fn wind_down(&mut self) {
        self.is_winding_down = true;
    }

    /// All that it knows is worked out again at the next start.
    fn is_flushed(&self) -> bool {
        true
    }
}
