//! The verbs for Applications.
//!
//! Those that change an app make the edits that Argo CD's server makes, so either controller acts on them. Those that
//! need manifests or live objects work them out for the one app, with the caller's own rights.

mod actions;
mod amend;
mod choice;
mod create;
pub(crate) mod directory;
mod error;
mod events;
mod examined;
mod files;
mod goal;
mod inspection;
mod live;
mod logs;
mod managed;
mod member;
mod objects;
mod once;
mod operate;
mod opinion;
mod picking;
mod remote;
mod resident;
mod service;
mod stored;
mod subject;
mod sync;
mod wait;
mod why;

use std::sync::{Arc, OnceLock};

use tiphys_gitops::health::ScriptFolder;
pub use tiphys_source::About;
use tiphys_source::{Options, Sources};

pub use self::choice::{Local, SourceChoice, Version};
pub(crate) use self::create::merge_metadata;
pub use self::create::{Checking, Created, Existing};
pub use self::directory::{Brief, BriefSource, Change, Changes, Listed, Page, Paging, Query, Tally};
pub use self::error::Error;
pub use self::examined::{Examined, Outline};
pub use self::files::{Files, read_values};
pub use self::goal::{Goal, Pending};
pub use self::inspection::{Depth, Inspection};
pub use self::logs::{Lines, LogLine, LogQuery, usual_container};
pub use self::managed::Managed;
pub use self::member::{Member, ObjectRef, PatchKind, Removal};
pub use self::objects::{ObjectFilter, ObjectPattern, ObjectState, object_states};
pub use self::once::{Once, SyncedOnce};
pub use self::operate::{Cascade, Rollback};
pub use self::picking::{ObjectVerb, Pick};
use self::resident::Links;
pub use self::service::{Amendment, AppService, Preview, RevisionRef, SyncWindows, Target};
pub use self::stored::{AppName, Stored};
pub use self::subject::{Manifests, Subject};
pub use self::sync::SyncRequest;
pub use self::wait::{Ending, Progress, Waited};
use crate::cluster::Cluster;
use crate::{Caller, ControlPlane};

/// The apps of one control plane, as one caller sees them.
#[derive(Clone)]
pub struct Apps {
    plane: ControlPlane,
    /// In place of the credentials in the Secret of an app's destination.
    destination: Option<Cluster>,
    health_scripts: Arc<ScriptFolder>,
    /// Made when a verb first needs a repository.
    sources: Arc<OnceLock<Sources>>,
    /// Only a server has them. It reaches destinations as a controller does.
    links: Option<Arc<Links>>,
    /// Whom Argo CD's policy binds. With none, only the cluster judges.
    caller: Option<Caller>,
    warn: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Apps {
    /// `warn` hears of what a verb had to do without.
    pub fn new(plane: ControlPlane, warn: impl Fn(&str) + Send + Sync + 'static) -> Self {
        let (health_scripts, sources) = Default::default();
        Self { plane, destination: None, health_scripts, sources, links: None, caller: None, warn: Arc::new(warn) }
    }

    #[must_use]
    pub fn with_health_scripts(self, scripts: ScriptFolder) -> Self {
        Self { health_scripts: Arc::new(scripts), ..self }
    }

    #[must_use]
    pub fn with_destination(self, cluster: Cluster) -> Self {
        Self { destination: Some(cluster), ..self }
    }

    pub(crate) fn sources(&self) -> Result<&Sources, Error> {
        if let Some(sources) = self.sources.get() {
            return Ok(sources);
        }
        let sources = Sources::new(Options::from_environment())?;
        Ok(self.sources.get_or_init(|| sources))
    }
}
