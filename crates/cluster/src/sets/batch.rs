//! The writes of one plan. The next plan waits until the watch has shown them, so it never repeats or overtakes one.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tiphys_api::cd::Application;
use tiphys_api::cd::names::set_reason;
use tiphys_gitops::sets::plan::{Fault, Write};

use super::desk::{Errand, Turn};
use crate::events::Notice;
use crate::seam::{Address, Backoff, Failure, Kind, Reply, Request, merge_diff, version};

/// An app that came and went between two lists is never shown.
const ECHO_PATIENCE: SignedDuration = SignedDuration::from_secs(10);
const WHY_NOT_KEPT: &str = "its CRD lacks a field, or an admission webhook undoes the change";

#[derive(Default)]
pub(super) struct Batch {
    in_flight: BTreeMap<String, Sent>,
    unseen: BTreeMap<String, Echo>,
    give_up_at: Timestamp,
    /// Of the last batch, by app. They stand until a batch succeeds, or nothing is left to write.
    pub(super) faults: BTreeMap<String, Fault>,
    has_failed: bool,
    retry_at: Timestamp,
    backoff: Backoff,
}

struct Sent {
    verb: Verb,
    /// Of the app as it was planned from.
    version: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Create,
    Update,
    Ask,
    Delete,
}

enum Echo {
    AtLeast(u64),
    OtherThan(Option<u64>),
}

impl Batch {
    pub(super) fn awaits(&self, name: &str) -> bool {
        self.unseen.contains_key(name)
    }

    /// If the last batch is not over, gives when to look again, unless news will come.
    pub(super) fn check_over(
        &mut self,
        live: &BTreeMap<String, Application>,
        now: Timestamp,
    ) -> Result<(), Option<Timestamp>> {
        if !self.in_flight.is_empty() {
            return Err(None);
        }
        self.unseen.retain(|name, echo| match (echo, live.get(name).map(|app| version(&app.metadata))) {
            (Echo::AtLeast(written), seen) => seen.is_none_or(|seen| seen < *written),
            (Echo::OtherThan(before), seen) => seen == *before,
        });
        if !self.unseen.is_empty() && now < self.give_up_at {
            return Err(Some(self.give_up_at));
        }
        self.unseen.clear();
        Ok(())
    }

    /// Whether a write has failed since this was last asked. It then pauses before the next batch.
    pub(super) fn take_failure(&mut self, now: Timestamp) -> bool {
        if self.has_failed {
            self.retry_at = now + self.backoff.next_pause();
        }
        std::mem::take(&mut self.has_failed)
    }

    /// Returns when to try again, if it must pause first.
    pub(super) fn send(
        &mut self,
        writes: BTreeMap<String, Write>,
        namespace: &str,
        turn: &mut Turn<'_>,
    ) -> Option<Timestamp> {
        self.faults.retain(|name, _| writes.contains_key(name));
        if writes.is_empty() {
            self.backoff = Backoff::default();
        } else if turn.now < self.retry_at {
            return Some(self.retry_at);
        }
        for (name, write) in writes {
            let (address, live) =
                (Kind::APPLICATION.at(namespace, &name), turn.live.in_namespace(namespace).get(&name));
            let (verb, request) = request(address, write, live);
            self.in_flight.insert(name.clone(), Sent { verb, version: live.map(|app| version(&app.metadata)) });
            turn.send(Errand::App(name), request);
        }
        None
    }

    pub(super) fn answered(&mut self, name: String, reply: Reply, now: Timestamp) -> Option<Notice> {
        let Sent { verb, version } = self.in_flight.remove(&name)?;
        let (done, reason) = match verb {
            Verb::Create => ("created", set_reason::CREATE_APPLICATION_ERROR),
            Verb::Update | Verb::Ask => ("updated", set_reason::UPDATE_APPLICATION_ERROR),
            Verb::Delete => ("Deleted", set_reason::DELETE_APPLICATION_ERROR),
        };
        self.give_up_at = now + ECHO_PATIENCE;
        // It would be planned again at once, and for ever.
        if verb != Verb::Delete && reply.as_ref().is_ok_and(|written| Some(written.version()) == version) {
            let message = format!("Application {name}: the API server did not keep the update; {WHY_NOT_KEPT}");
            self.faults.insert(name, Fault { reason, message });
            self.has_failed = true;
            return None;
        }
        self.has_failed |= reply.is_err();
        self.faults.remove(&name);
        let notice =
            (reply.is_ok() && verb != Verb::Ask).then(|| Notice::normal(done, format!("{done} Application {name:?}")));
        let echo = match reply {
            Ok(written) if verb != Verb::Delete => Echo::AtLeast(written.version()),
            Ok(_) => Echo::OtherThan(version),
            // It was planned from an old version.
            Err(error) if is_race(error.failure) => Echo::OtherThan(version),
            Err(error) => {
                self.faults.insert(name.clone(), Fault { reason, message: format!("Application {name}: {error}") });
                return None;
            }
        };
        self.unseen.insert(name, echo);
        notice
    }
}

fn is_race(failure: Failure) -> bool {
    matches!(failure, Failure::AlreadyExists | Failure::Conflict | Failure::NotFound)
}

fn request(address: Address, write: Write, live: Option<&Application>) -> (Verb, Request) {
    let metadata = live.map(|app| app.metadata.clone()).unwrap_or_default();
    let (verb, mut patch) = match write {
        Write::Create(body) => return (Verb::Create, Request::Create(address, body)),
        Write::Delete => {
            return (
                Verb::Delete,
                Request::Delete { address, uid: metadata.uid.unwrap_or_default(), version: metadata.resource_version },
            );
        }
        Write::Update { from, to } => (Verb::Update, merge_diff(&from, to).unwrap_or_else(|| json!({}))),
        Write::Ask(patch) => (Verb::Ask, patch),
    };
    patch["metadata"]["resourceVersion"] = json!(metadata.resource_version);
    (verb, Request::Patch(address, patch))
}
