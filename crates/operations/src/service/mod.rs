//! Workflows and all that belongs to them, for a server's callers: the same over a cluster and over this machine.
//!
//! What a cluster can be asked for directly is asked with the caller's own rights. What comes from the server's memory
//! or its database is given only after an access review.

mod artifacts;
mod asking;
mod bindings;
mod limits;
mod listed;
mod lists;
mod logs;
mod query;
mod resources;
mod settings;
mod shelf;
mod submit;
mod verbs;

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use kube::runtime::watcher;
pub use tiphys_executor::media_type;

pub use self::artifacts::{ArtifactPath, Direction, Download};
pub use self::bindings::{Event, WebhookClient};
pub use self::limits::LimitVerb;
pub use self::listed::{Listed, Nodes, Summary};
pub use self::lists::{Page, Paging, Watch};
pub use self::logs::LogItem;
pub use self::query::{NameFilter, Query};
pub use self::resources::Resource;
pub use self::settings::Info;
use self::settings::Settings;
pub use self::submit::{Linted, Manifest, SubmitOptions, refusal};
pub use self::verbs::Target;
use crate::cluster::{Cluster, Kind, Seen};
use crate::local::{self, Host, HostOptions};
pub use crate::roll::Happening;
use crate::roll::Roll;
use crate::workflows::Workflows;
use crate::{Caller, Code, Error, Selector, aside, names};

/// How long a watch that has given up rests before it begins again.
const REST: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Service {
    place: Place,
    roll: Arc<Roll<Listed>>,
}

#[derive(Clone)]
enum Place {
    Local(Arc<Host>),
    Cluster(Arc<Installation>),
}

struct Installation {
    /// With the server's own rights.
    cluster: Cluster,
    managed_namespace: Option<String>,
    settings: Settings,
}

impl Service {
    /// `cluster` has the server's own rights, and `namespace` holds the controller's `config_map`. Must be called within a
    /// runtime, on which it watches from then on.
    pub fn in_cluster(
        cluster: Cluster,
        namespace: &str,
        config_map: String,
        managed_namespace: Option<String>,
    ) -> Self {
        let settings = Settings::new(cluster.in_namespace(namespace), config_map);
        let installation = Arc::new(Installation { cluster, managed_namespace, settings });
        let roll = Arc::new(Roll::default());
        tokio::spawn(keep_up(Arc::clone(&installation), Arc::clone(&roll)));
        Self { place: Place::Cluster(installation), roll }
    }

    /// Serves this user's stored runs, runs what it is given, and keeps the schedules of its CronWorkflows.
    pub async fn local(options: HostOptions) -> Result<Self, Error> {
        let roll = Arc::new(Roll::default());
        let fed = Arc::clone(&roll);
        let host = aside(move || async move { Host::open(options, fed) }).await?;
        Ok(Self { place: Place::Local(host), roll })
    }

    pub fn is_local(&self) -> bool {
        self.host().is_some()
    }

    /// What runs the workflows, if this process does.
    pub fn host(&self) -> Option<&Arc<Host>> {
        match &self.place {
            Place::Local(host) => Some(host),
            Place::Cluster(_) => None,
        }
    }

    /// The only namespace that is served, if not all are.
    pub fn managed_namespace(&self) -> Option<&str> {
        self.installation()?.managed_namespace.as_deref()
    }

    pub fn default_namespace(&self) -> &str {
        let own = self.installation().map(|installation| installation.settings.namespace());
        self.managed_namespace().or(own).unwrap_or(local::DEFAULT_NAMESPACE)
    }

    fn installation(&self) -> Option<&Installation> {
        match &self.place {
            Place::Local(_) => None,
            Place::Cluster(installation) => Some(installation),
        }
    }

    /// The namespace to look in, for a caller who asked for one or, with none or an empty one, for all.
    fn scope<'a>(&'a self, asked: Option<&'a str>) -> Result<Option<&'a str>, Error> {
        match (asked.filter(|asked| !asked.is_empty()), self.managed_namespace()) {
            (Some(asked), _) if !names::is_namespace(asked) => {
                Err(Code::InvalidArgument.error(format!("{asked:?} is not valid as a namespace")))
            }
            (Some(asked), Some(managed)) if asked != managed => {
                Err(Code::PermissionDenied.error(format!("this server serves only namespace {managed}")))
            }
            (asked, managed) => Ok(asked.or(managed)),
        }
    }

    /// For what must be in one namespace.
    fn namespace<'a>(&'a self, asked: &'a str) -> Result<&'a str, Error> {
        self.scope(Some(asked))?.ok_or_else(|| Code::InvalidArgument.error("a namespace must be given"))
    }

    /// With the caller's own rights. `None` on this machine.
    async fn cluster_of(&self, caller: &Caller, namespace: Option<&str>) -> Result<Option<Cluster>, Error> {
        let namespace = self.scope(namespace)?;
        match &self.place {
            Place::Local(_) => Ok(None),
            Place::Cluster(installation) => {
                let database = installation.settings.database();
                Ok(Some(caller.cluster(namespace).await?.with_database(database)))
            }
        }
    }

    async fn workflows_of(&self, caller: &Caller, namespace: &str) -> Result<Workflows, Error> {
        let namespace = self.namespace(namespace)?;
        match self.cluster_of(caller, Some(namespace)).await? {
            Some(cluster) => Ok(Workflows::in_cluster(cluster)),
            None => Workflows::local(Some(namespace.to_owned())),
        }
    }

    /// Runs a verb to its end on a thread of its own, with a copy of the service and of the caller.
    async fn carry_out<T: Send + 'static>(
        &self,
        caller: &Caller,
        verb: impl AsyncFnOnce(&Self, &Caller) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (service, caller) = (self.clone(), caller.clone());
        aside(move || async move { verb(&service, &caller).await }).await
    }
}

/// The one watch of workflows that all lists and streams share.
async fn keep_up(installation: Arc<Installation>, roll: Arc<Roll<Listed>>) {
    let Installation { cluster, managed_namespace, .. } = &*installation;
    let workflows = match cluster.collection(Kind::Workflow, managed_namespace.as_deref()) {
        Ok(workflows) => workflows,
        Err(error) => return roll.note_failure(error.headline()),
    };
    let config = watcher::Config::default().labels(&cluster.selector(&Selector::default()));
    let complain = |why: String| {
        tracing::warn!("cannot watch workflows: {why}");
        roll.note_failure(why);
    };
    loop {
        let mut watch = workflows.watch_as(config.clone(), Listed::new);
        while let Some(seen) = watch.next().await {
            match seen {
                Ok(Seen::All(all)) => roll.replace(all),
                Ok(Seen::Changed(one)) => roll.put(one),
                Ok(Seen::Deleted(last)) => roll.remove(last),
                Ok(Seen::Interrupted(why)) => complain(why),
                Err(error) => {
                    complain(error.headline());
                    break;
                }
            }
        }
        tokio::time::sleep(REST).await;
    }
}
