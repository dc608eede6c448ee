//! One of an app's resources, and how it stands.

use tiphys_api::cd::names::annotation::COMPARE_OPTIONS;
use tiphys_api::cd::{Application, Removal, ResourceStatus, SyncStatusCode};

use crate::diff::Rules;
use crate::marks;
use crate::resource::{Resource, ResourceKey};
use crate::tracking::Unproven;

#[derive(Clone, Debug, PartialEq)]
pub struct Compared {
    pub key: ResourceKey,
    pub target: Option<Resource>,
    pub live: Option<Resource>,
    pub state: State,
    /// The other app whose marks the live object carries.
    pub shared_with: Option<String>,
    /// By which the two objects were compared, if they were.
    pub(super) rules: Option<Box<Rules>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Synced,
    Modified,
    Missing,
    /// It is the app's own and not in git, so it is to be pruned.
    Extraneous,
    /// What a hook left behind.
    Hook,
    /// Git has it, with the `Skip` hook.
    Skipped,
    /// It is not in git, and carries the app's marks with no proof that they are its own. It has no effect on the app.
    Unowned(Unproven),
    /// Git has it, but the project may not manage it, nor see the live object.
    NotPermitted,
    /// The comparison failed.
    Unknown,
}

impl Compared {
    pub(super) fn new(key: &ResourceKey, target: Option<&Resource>, live: Option<&Resource>, state: State) -> Self {
        Self { key: key.clone(), target: target.cloned(), live: live.cloned(), state, shared_with: None, rules: None }
    }

    pub fn sync_status(&self) -> Option<SyncStatusCode> {
        match self.state {
            State::Synced => Some(SyncStatusCode::Synced),
            State::Modified | State::Missing | State::Extraneous => Some(SyncStatusCode::OutOfSync),
            State::NotPermitted | State::Unknown => Some(SyncStatusCode::Unknown),
            State::Hook | State::Skipped | State::Unowned(_) => None,
        }
    }

    pub fn counts_for_health(&self) -> bool {
        self.sync_status().is_some()
    }

    /// Whether it makes its app OutOfSync.
    pub fn is_drift(&self) -> bool {
        let is_tolerated =
            |live: &Resource| marks::listed(live, COMPARE_OPTIONS).any(|word| word == "IgnoreExtraneous");
        match self.state {
            State::Modified | State::Missing | State::NotPermitted => true,
            State::Extraneous => !self.live.as_ref().is_some_and(is_tolerated),
            State::Synced | State::Hook | State::Skipped | State::Unowned(_) | State::Unknown => false,
        }
    }

    /// Its entry in `status.resources`, but for the health.
    pub fn to_status(&self, app: &Application) -> ResourceStatus {
        let ResourceKey { group, kind, namespace, name } = self.key.clone();
        let objects = || self.target.iter().chain(&self.live);
        let of_app = app.spec.sync_options();
        let needs_confirmation = |object: &Resource| {
            let own = marks::sync_options(object);
            [own.prune.or(of_app.prune), own.delete.or(of_app.delete)].contains(&Some(Removal::Confirm))
        };
        let is_hook = self.state == State::Hook;
        let is_deletable = !matches!(self.state, State::Unowned(_));
        ResourceStatus {
            group,
            version: objects().next().map(Resource::version).unwrap_or_default().into(),
            kind,
            namespace,
            name,
            status: self.sync_status(),
            health: None,
            hook: is_hook,
            requires_pruning: self.state == State::Extraneous,
            sync_wave: self.target.as_ref().or(self.live.as_ref().filter(|_| is_hook)).map_or(0, marks::wave),
            requires_deletion_confirmation: is_deletable && objects().any(needs_confirmation),
        }
    }
}
