//! How far a watch and the occasional list have told of one workflow's pods or results.

use crate::seam::Object;

/// Versions up to which everything is known, deletions included.
#[derive(Default)]
pub(super) struct Horizon {
    watched: u64,
    listed: u64,
}

impl Horizon {
    /// Notes an event of the watch. Returns whether it is news, which it is not if a list has overtaken it.
    pub(super) fn watch(&mut self, object: &Object) -> bool {
        self.watched = self.watched.max(object.version());
        object.version() > self.listed
    }

    /// Notes a list. Returns whether it is the latest word, so that what it lacks is gone.
    pub(super) fn list(&mut self, version: u64) -> bool {
        let is_latest = version >= self.watched.max(self.listed);
        if is_latest {
            self.listed = version;
        }
        is_latest
    }

    pub(super) fn has_watched(&self, object: &Object) -> bool {
        object.version() <= self.watched
    }

    pub(super) fn has_passed(&self, object: &Object) -> bool {
        object.version() <= self.watched.max(self.listed)
    }
}
