//! The controller's own writes to projects: it creates `default`, and lets a deleted one go once no app is left in it.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tiphys_api::cd::names::{DEFAULT_PROJECT, finalizer};
use tiphys_api::json::Json;
use tiphys_gitops::project::default_project;

use super::desk::{Desk, Letter};
use crate::plane::Plane;
use crate::seam::{Backoff, Failure, Kind, Reply, Request};

const LONGEST_PAUSE: SignedDuration = SignedDuration::from_secs(60);
/// How long apps wait for the project that we are creating.
const PATIENCE: SignedDuration = SignedDuration::from_secs(10);

#[derive(Default)]
pub(super) struct Upkeep {
    default: Creation,
    backoff: Backoff,
    first_sent: Option<Timestamp>,
    /// The versions of the projects whose finalizer we have asked to remove.
    released: BTreeSet<String>,
}

/// Only at the start: an administrator may delete the project on purpose.
#[derive(Clone, Copy, Default, PartialEq)]
enum Creation {
    #[default]
    Due,
    Sent,
    Paused(Timestamp),
    Done,
}

impl Upkeep {
    /// Returns when to call it again.
    pub(super) fn create_default(&mut self, plane: &Plane, desk: &mut Desk) -> Option<Timestamp> {
        let namespace = &plane.namespace;
        match self.default {
            _ if plane.has_project(DEFAULT_PROJECT) => (self.default, self.first_sent) = (Creation::Done, None),
            Creation::Paused(until) if desk.now < until => return Some(until),
            Creation::Due | Creation::Paused(_) => {
                let address = Kind::PROJECT.at(namespace, DEFAULT_PROJECT);
                desk.send(Letter::DefaultProject, Request::Create(address, default_project(namespace).to_json()));
                (self.default, self.first_sent) = (Creation::Sent, self.first_sent.or(Some(desk.now)));
            }
            Creation::Sent | Creation::Done => {}
        }
        None
    }

    /// Until when apps are to wait for it, so that none is refused for want of it.
    pub(super) fn awaited_until(&self, now: Timestamp) -> Option<Timestamp> {
        self.first_sent.map(|time| time + PATIENCE).filter(|&until| now < until)
    }

    pub(super) fn answered(&mut self, reply: Reply, now: Timestamp) {
        self.default = match reply {
            Err(error) if error.failure != Failure::AlreadyExists => {
                if self.backoff.failures() == 0 {
                    tracing::warn!(%error, "cannot create the project {DEFAULT_PROJECT}; trying on in silence");
                }
                Creation::Paused(now + self.backoff.next_pause_up_to(LONGEST_PAUSE))
            }
            _ => Creation::Done,
        };
    }

    /// A new app shows that the namespace, which may have been missing, is there now.
    pub(super) fn hurry(&mut self) {
        if matches!(self.default, Creation::Paused(_)) {
            self.default = Creation::Due;
        }
    }

    pub(super) fn release_unused(&mut self, plane: &Plane, is_used: impl Fn(&str) -> bool, desk: &mut Desk) {
        let mut released = BTreeSet::new();
        for (name, project) in plane.projects.iter().filter(|(_, it)| it.metadata.deletion_timestamp.is_some()) {
            let metadata = &project.metadata;
            let (ours, others): (Vec<_>, Vec<_>) =
                metadata.finalizers.iter().flatten().partition(|name| *name == finalizer::RESOURCES);
            let version = metadata.resource_version.clone().unwrap_or_default();
            if ours.is_empty() || is_used(name) {
                continue;
            }
            if !self.released.contains(&version) {
                let address = Kind::PROJECT.at(metadata.namespace.as_deref().unwrap_or_default(), name);
                desk.tidy(Request::Patch(
                    address,
                    json!({"metadata": {"resourceVersion": version, "finalizers": others}}),
                ));
            }
            released.insert(version);
        }
        self.released = released;
    }
}
