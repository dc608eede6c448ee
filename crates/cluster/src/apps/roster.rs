//! The Applications that the controller holds anything for.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::desk::{AppId, Desk, Stir};
use super::tracked::Tracked;
use crate::seam::{Change, Kind, Object};
use crate::telemetry::Observation;

/// A namespace and a name.
pub(super) type Name = (String, String);

#[derive(Default)]
pub(super) struct Roster {
    apps: BTreeMap<AppId, Box<Tracked>>,
    /// Of those that exist.
    by_name: BTreeMap<Name, AppId>,
    alarms: BTreeSet<(Timestamp, AppId)>,
    serial: u64,
}

impl Roster {
    pub(super) fn changed(&mut self, change: &Change, desk: &mut Desk) {
        match change {
            Change::Applied(object) => {
                let known = self.by_name.get(&name(object)).and_then(|id| self.apps.get_mut(id));
                match known.filter(|known| known.uid() == object.uid()) {
                    Some(known) => known.changed(object, desk),
                    None => self.add(object, desk),
                }
            }
            Change::Deleted(object) => self.remove(&name(object), desk),
            Change::Listed(uids) => {
                let gone =
                    self.by_name.keys().filter(|name| self.find(name).is_some_and(|it| !uids.contains(it.uid())));
                Vec::from_iter(gone.cloned()).iter().for_each(|name| self.remove(name, desk));
            }
        }
    }

    fn add(&mut self, object: &Object, desk: &mut Desk) {
        self.remove(&name(object), desk);
        self.serial += 1;
        let id = AppId(self.serial);
        self.by_name.insert(name(object), id);
        self.apps.insert(id, Box::new(Tracked::new(id, object, desk)));
    }

    fn remove(&mut self, name: &Name, desk: &mut Desk) {
        if let Some(app) = self.by_name.remove(name).and_then(|id| self.apps.get_mut(&id)) {
            app.is_gone = true;
            desk.observe(Observation::Gone(Kind::APPLICATION.at(&name.0, &name.1)));
            desk.wake([app.id], Stir::Nudge);
        }
    }

    pub(super) fn find(&self, name: &Name) -> Option<&Tracked> {
        self.apps.get(self.by_name.get(name)?).map(Box::as_ref)
    }

    /// Whether an app has this name in tracking ids.
    pub(super) fn has_instance(&self, instance: &str, control_namespace: &str) -> bool {
        let (namespace, name) = instance.split_once('_').unwrap_or((control_namespace, instance));
        self.by_name.contains_key(&(namespace.to_owned(), name.to_owned()))
    }

    pub(super) fn get_mut(&mut self, id: AppId) -> Option<&mut Tracked> {
        self.apps.get_mut(&id).map(Box::as_mut)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Tracked> {
        self.apps.values().map(Box::as_ref)
    }

    /// For its turn, in which it reads the others.
    pub(super) fn take(&mut self, id: AppId) -> Option<Box<Tracked>> {
        let app = self.apps.remove(&id)?;
        app.alarm.into_iter().for_each(|time| _ = self.alarms.remove(&(time, id)));
        Some(app)
    }

    pub(super) fn put_back(&mut self, app: Box<Tracked>) {
        self.alarms.extend(app.alarm.map(|time| (time, app.id)));
        self.apps.insert(app.id, app);
    }

    pub(super) fn due(&self, now: Timestamp) -> impl Iterator<Item = AppId> {
        self.alarms.iter().take_while(move |(time, _)| *time <= now).map(|&(_, id)| id)
    }

    pub(super) fn wake_at(&self) -> Option<Timestamp> {
        self.alarms.first().map(|&(time, _)| time)
    }
}

fn name(object: &Object) -> Name {
    (object.namespace().to_owned(), object.name().to_owned())
}
