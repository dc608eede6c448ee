//! An app's render against its live objects.

mod compared;
mod pairing;
mod targets;

use tiphys_api::cd::names::condition;
use tiphys_api::cd::{AppProject, Application, ApplicationCondition, SyncStatusCode};

pub use self::compared::{Compared, State};
use self::pairing::Pairing;
pub use self::targets::Targets;
use crate::destination::Cluster;
use crate::discovery::Discovery;
use crate::resource::{Resource, ResourceKey};
use crate::settings::Settings;

/// One app and all that surrounds it, for one decision.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub app: &'a Application,
    pub control_namespace: &'a str,
    pub settings: &'a Settings,
    /// With its global projects folded in.
    pub project: &'a AppProject,
    pub cluster: &'a Cluster,
    pub discovery: &'a Discovery,
}

impl Context<'_> {
    /// The app's name in tracking marks.
    pub fn instance_name(&self) -> String {
        self.app.instance_name(self.control_namespace)
    }
}

/// A condition of the app, without its time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// One of [`condition`].
    pub kind: &'static str,
    pub message: String,
}

impl Finding {
    pub fn condition(&self) -> ApplicationCondition {
        ApplicationCondition::new(self.kind, self.message.clone())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    pub status: SyncStatusCode,
    /// In the order of their keys.
    pub resources: Vec<Compared>,
    /// Every hook in git that ever runs.
    pub hooks: Vec<Resource>,
    pub findings: Vec<Finding>,
}

impl Comparison {
    /// Why no sync may run on this comparison.
    pub fn error(&self) -> Option<&str> {
        let is_error = |kind| matches!(kind, condition::COMPARISON_ERROR | condition::INVALID_SPEC_ERROR);
        self.findings.iter().find(|finding| is_error(finding.kind)).map(|finding| finding.message.as_str())
    }

    pub fn find(&self, key: &ResourceKey) -> Option<&Compared> {
        self.resources.binary_search_by(|resource| resource.key.cmp(key)).ok().map(|index| &self.resources[index])
    }
}

/// `live` must hold every object that the app claims and every one that a target names, the latter in the target's
/// version. It may hold others. `earlier` saves the diffs of which nothing has changed.
pub fn compare(context: &Context, targets: &Targets, live: &[Resource], earlier: Option<&Comparison>) -> Comparison {
    let (mut resources, findings) = Pairing::new(context, targets, live, earlier).run(targets);
    resources.sort_by(|left, right| left.key.cmp(&right.key));

    let status = if findings.iter().any(|finding| finding.kind == condition::COMPARISON_ERROR) {
        // Above all, nothing is extraneous for want of a render.
        for resource in resources.iter_mut().filter(|resource| resource.sync_status().is_some()) {
            (resource.state, resource.rules) = (State::Unknown, None);
        }
        SyncStatusCode::Unknown
    } else if resources.iter().any(Compared::is_drift) || has_new_namespace_metadata(context.app) {
        SyncStatusCode::OutOfSync
    } else {
        SyncStatusCode::Synced
    };
    Comparison { status, resources, hooks: targets.hooks().to_vec(), findings }
}

/// The destination namespace is no resource of the app, so its metadata is compared with what the last sync was given.
fn has_new_namespace_metadata(app: &Application) -> bool {
    let wanted = app.spec.sync_policy.as_ref().and_then(|policy| policy.managed_namespace_metadata.as_ref());
    let last_sync = app.status.operation_state.as_ref().and_then(|state| state.sync_result.as_ref());
    wanted.is_some() && last_sync.is_some_and(|result| result.managed_namespace_metadata.as_ref() != wanted)
}
