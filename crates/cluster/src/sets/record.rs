//! What the API server holds of a set, and our writes to it.
//!
//! They are merge patches of what we own. Only a list needs the set's version, so a busy writer cannot hold up the rest.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tiphys_api::cd::names::set_condition;
use tiphys_api::cd::{ApplicationSet, ApplicationSetStatus};
use tiphys_api::json::Json;

use super::desk::{Errand, Turn};
use crate::seam::{Address, Backoff, Kind, Object, Reply, Request, merge_diff, version};
use crate::telemetry::{Sample, catalog};

/// The status lists every app, so it is written at most this often.
const STATUS_PACE: SignedDuration = SignedDuration::from_millis(500);

#[derive(Default)]
pub(super) struct Record {
    /// Its spec is the watch's. Its metadata and status may be newer, from the replies to our writes.
    pub(super) set: ApplicationSet,
    /// Why it cannot be read whole.
    pub(super) flaw: Option<String>,
    metadata: Pen<()>,
    /// With the version that it is laid on.
    status: Pen<(ApplicationSetStatus, u64)>,
    status_version: u64,
    /// A write has failed and may have landed, so the next cannot be a difference.
    is_status_in_doubt: bool,
    currency: Currency,
}

/// Whether the metadata can be relied on. The reply to any patch of it, even an empty one, settles a doubt.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Currency {
    #[default]
    Confirmed,
    Doubted,
    Asked,
}

/// One write at a time, with pauses after a failure.
#[derive(Default)]
struct Pen<T> {
    writing: Option<T>,
    ready_at: Timestamp,
    backoff: Backoff,
}

impl<T> Pen<T> {
    /// If it is not, gives when it will be, unless a reply will say so.
    fn check_ready(&self, now: Timestamp) -> Result<(), Option<Timestamp>> {
        match self.writing {
            Some(_) => Err(None),
            None if self.ready_at > now => Err(Some(self.ready_at)),
            None => Ok(()),
        }
    }

    fn answered(&mut self, reply: Reply, set: &Address, now: Timestamp) -> Option<(T, Object)> {
        let written = self.writing.take()?;
        match reply {
            Ok(object) => {
                self.backoff = Backoff::default();
                Some((written, object))
            }
            Err(error) => {
                let applicationset = format!("{}/{}", set.namespace, set.name);
                tracing::warn!(applicationset, %error, "cannot patch {set}; trying again");
                self.ready_at = now + self.backoff.next_pause();
                None
            }
        }
    }
}

impl Record {
    pub(super) fn address(&self) -> Address {
        Kind::SET.at(self.set.namespace(), self.set.name())
    }

    pub(super) fn gauges(&self) -> [Sample; 2] {
        let status = &self.set.status;
        let condition = status.conditions.iter().find(|it| it.type_ == set_condition::RESOURCES_UP_TO_DATE);
        let info = catalog::SETS.one(&[("resource_update_status", condition.map_or("Unknown", |it| &it.reason))]);
        let apps = status.resources.len().max(usize::try_from(status.resources_count).unwrap_or(0));
        [info, catalog::SET_APPS.count(apps, &[])].map(|sample| sample.about(self.address()))
    }

    pub(super) fn doubt(&mut self) {
        self.currency = Currency::Doubted;
    }

    pub(super) fn is_confirmed(&self) -> bool {
        self.currency == Currency::Confirmed
    }

    /// Returns whether the spec has changed.
    pub(super) fn update(&mut self, object: &Object) -> bool {
        let spec = object.field("spec").and_then(|spec| {
            ApplicationSet::from_json(json!({"spec": spec})).map(|set| set.spec).map_err(|error| error.to_string())
        });
        let flaw = spec.as_ref().err().cloned();
        // Its policy still says whether its apps may go with it.
        let spec = spec.unwrap_or_else(|_| object.salvage::<ApplicationSet>().spec);
        let is_redefined = (&spec, &flaw) != (&self.set.spec, &self.flaw);
        (self.set.spec, self.flaw) = (spec, flaw);
        self.take_metadata(object);
        if object.version() >= self.status_version {
            let status = json!({"status": object.field("status").unwrap_or_default()});
            self.set.status = ApplicationSet::from_json_with_problems(status).0.status;
            self.status_version = object.version();
        }
        is_redefined
    }

    /// Returns when to try again, if it could not be sent.
    pub(super) fn patch_metadata(&mut self, mut metadata: Value, turn: &mut Turn<'_>) -> Option<Timestamp> {
        if let Err(ready_at) = self.metadata.check_ready(turn.now) {
            return ready_at;
        }
        metadata["uid"] = turn.uid.into();
        if metadata.get("finalizers").is_some() {
            metadata["resourceVersion"] = json!(self.set.metadata.resource_version);
        }
        self.metadata.writing = Some(());
        if self.currency == Currency::Doubted {
            self.currency = Currency::Asked;
        }
        turn.send(Errand::Metadata, Request::Patch(self.address(), json!({"metadata": metadata})));
        None
    }

    /// Returns when to try again, if it differs and could not be sent.
    pub(super) fn store(&mut self, status: ApplicationSetStatus, turn: &mut Turn<'_>) -> Option<Timestamp> {
        if status == self.set.status && !self.is_status_in_doubt {
            return None;
        }
        if let Err(ready_at) = self.status.check_ready(turn.now) {
            return ready_at;
        }
        let json = |status: &ApplicationSetStatus| {
            let fields =
                ApplicationSet { status: status.clone(), ..ApplicationSet::default() }.to_json()["status"].take();
            if fields.is_null() { json!({}) } else { fields }
        };
        let mut patch = merge_diff(&json(&self.set.status), json(&status)).unwrap_or_else(|| json!({}));
        if self.is_status_in_doubt {
            let new = json(&status);
            let fields = ["applicationStatus", "conditions", "health", "resources", "resourcesCount"];
            patch = fields.into_iter().map(|field| (field, new[field].clone())).collect();
        }
        (self.status.writing, self.status.ready_at) = (Some((status, self.status_version)), turn.now + STATUS_PACE);
        turn.send(
            Errand::Status,
            Request::PatchStatus(self.address(), json!({"metadata": {"uid": turn.uid}, "status": patch})),
        );
        None
    }

    pub(super) fn metadata_answered(&mut self, reply: Reply, now: Timestamp) {
        let address = self.address();
        if self.currency == Currency::Asked && reply.is_ok() {
            self.currency = Currency::Confirmed;
        }
        self.metadata.answered(reply, &address, now).into_iter().for_each(|((), object)| self.take_metadata(&object));
    }

    pub(super) fn status_answered(&mut self, reply: Reply, now: Timestamp) {
        let address = self.address();
        self.is_status_in_doubt = reply.is_err();
        // The watch may have been quicker, and then knows better.
        if let Some(((status, laid_on), object)) = self.status.answered(reply, &address, now)
            && (self.status_version == laid_on || self.status_version < object.version())
        {
            (self.set.status, self.status_version) = (status, object.version());
        }
    }

    fn take_metadata(&mut self, object: &Object) {
        if object.version() >= version(&self.set.metadata) {
            self.set.metadata = object.metadata.clone();
        }
    }
}
