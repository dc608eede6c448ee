//! The apps that have a new commit only because another app of their repository has asked for it.
//!
//! They wait for a lull. So a refresh does not queue behind a whole monorepo, and an app whose own request is on its way
//! is examined and written once.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::desk::AppId;

const LULL: SignedDuration = SignedDuration::from_millis(500);
const LONGEST_WAIT: SignedDuration = SignedDuration::from_secs(5);

#[derive(Default)]
pub(super) struct Bystanders {
    apps: BTreeSet<AppId>,
    since: Timestamp,
    last_asked_at: Timestamp,
}

impl Bystanders {
    /// Some app has got the answer that it asked for, which is news to `others`.
    pub(super) fn stand_back(&mut self, others: impl IntoIterator<Item = AppId>, now: Timestamp) {
        if self.apps.is_empty() {
            self.since = now;
        }
        self.apps.extend(others);
        self.last_asked_at = now;
    }

    pub(super) fn contains(&self, app: AppId) -> bool {
        self.apps.contains(&app)
    }

    pub(super) fn remove(&mut self, app: AppId) -> bool {
        self.apps.remove(&app)
    }

    pub(super) fn wake_at(&self) -> Option<Timestamp> {
        (!self.apps.is_empty()).then(|| (self.last_asked_at + LULL).min(self.since + LONGEST_WAIT))
    }

    pub(super) fn take_due(&mut self, now: Timestamp) -> BTreeSet<AppId> {
        if self.wake_at().is_some_and(|time| time <= now) { std::mem::take(&mut self.apps) } else { BTreeSet::new() }
    }
}
