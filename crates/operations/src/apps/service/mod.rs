//! The verbs of apps as a server offers them: with its own client, to a caller whom Argo CD's policy binds.

mod changing;
mod members;
mod reading;
mod trees;

use std::sync::Arc;

use tiphys_api::cd::Application;
use tiphys_gitops::health::ScriptFolder;
use tokio::sync::Semaphore;

pub use self::changing::{Amendment, Preview};
pub use self::reading::{RevisionRef, SyncWindows};
use self::trees::Trees;
use super::{AppName, Apps, Stored};
use crate::access::{Resource, denied};
use crate::apps::directory::{Changes, Directory, Page, Paging, Query, Sort, Tally};
use crate::cluster::Part;
use crate::{Caller, Code, ControlPlane, Error, aside};

/// Each takes a thread, and a render needs further ones from the same pool.
const MAX_VERBS_AT_ONCE: usize = 64;

/// One for a whole server. Its futures are `Send`.
#[derive(Clone)]
pub struct AppService {
    apps: Apps,
    directory: Arc<Directory>,
    trees: Arc<Trees>,
    turns: Arc<Semaphore>,
}

#[derive(Clone, Debug)]
pub struct Target {
    pub name: AppName,
    /// With one, a caller who has rights there is told that the app does not exist. Without, that is a refusal.
    pub project: Option<String>,
}

impl From<AppName> for Target {
    fn from(name: AppName) -> Self {
        Self { name, project: None }
    }
}

/// One caller's verb on one app, which was read just now.
struct Visit {
    service: AppService,
    caller: Caller,
    /// They check the caller's rights again at each write.
    apps: Apps,
    name: AppName,
    stored: Stored,
}

impl AppService {
    /// Begins to watch the apps.
    pub fn start(plane: ControlPlane, health_scripts: ScriptFolder) -> Self {
        let apps = Apps::new(plane.clone(), |warning| tracing::debug!("{warning}")).with_health_scripts(health_scripts);
        Self {
            apps: Apps { links: Some(Arc::default()), ..apps },
            directory: Directory::start(plane, Sort::APPS),
            trees: Arc::default(),
            turns: Arc::new(Semaphore::new(MAX_VERBS_AT_ONCE)),
        }
    }

    pub async fn list(&self, caller: &Caller, query: &Query, paging: &Paging) -> Result<Page, Error> {
        self.directory.list(caller, query, paging).await
    }

    pub async fn tally(&self, caller: &Caller, query: &Query) -> Result<Tally, Error> {
        self.directory.tally(caller, query).await
    }

    /// With no version to go on from, it begins with every app that matches.
    pub async fn watch(&self, caller: &Caller, query: Query, since: Option<&str>) -> Result<Changes, Error> {
        self.directory.watch(caller, query, since).await
    }

    pub fn may(&self, caller: &Caller, action: &str, app: &Application) -> bool {
        caller.may(Resource::Applications, action, &policy_name(caller, app))
    }

    pub fn namespace(&self) -> &str {
        self.apps.plane.namespace()
    }

    pub(crate) fn apps(&self) -> &Apps {
        &self.apps
    }

    pub(crate) async fn run<T: Send + 'static, F: Future<Output = T>>(
        &self,
        verb: impl FnOnce() -> F + Send + 'static,
    ) -> T {
        let turn = Arc::clone(&self.turns).acquire_owned().await;
        aside(move || async move {
            let _turn = turn;
            verb().await
        })
        .await
    }

    /// Runs `verb` if the caller may do `action` to the app.
    async fn visit<T: Send + 'static>(
        &self,
        caller: &Caller,
        target: &Target,
        action: &str,
        verb: impl AsyncFnOnce(Visit) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (owner, action) = (caller.clone(), action.to_owned());
        let permit = move |name: &str| owner.permit(Resource::Applications, &action, name).map(drop);
        self.visit_if(caller, target, permit, verb).await
    }

    /// `permit` is given the app's name in policies. A caller who may not see the app learns nothing of it.
    async fn visit_if<T: Send + 'static>(
        &self,
        caller: &Caller,
        target: &Target,
        permit: impl Fn(&str) -> Result<(), Error> + Send + 'static,
        verb: impl AsyncFnOnce(Visit) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let namespace = self.directory.namespace(target.name.namespace.as_deref()).await?;
        let (service, caller, Target { name, project }) = (self.clone(), caller.clone(), target.clone());
        self.run(move || async move {
            let unknown = match &project {
                Some(project) => {
                    permit(&caller.object_name(project, &namespace, &name.name))?;
                    Code::NotFound.error(format!("applications.argoproj.io {:?} not found", name.name))
                }
                None => denied(),
            };
            let (name, apps) = (AppName { namespace: Some(namespace), ..name }, service.acting(&caller));
            let stored = apps.beside(&name)?.get(&name.name, Part::Everything).await?.map(Stored::new);
            let is_meant = |it: &Stored| project.as_ref().is_none_or(|project| project == it.app.spec.project_name());
            let Some(stored) = stored.filter(is_meant).map(Stored::concealed) else { return Err(unknown) };
            match permit(&policy_name(&caller, &stored.app)) {
                Ok(()) => verb(Visit { service, caller, apps, name, stored }).await,
                Err(refusal) if service.may(&caller, "get", &stored.app) => Err(refusal),
                Err(_) => Err(unknown),
            }
        })
        .await
    }

    fn acting(&self, caller: &Caller) -> Apps {
        Apps { caller: Some(caller.clone()), ..self.apps.clone() }
    }
}

impl Apps {
    /// Asked inside each edit, of the very app that is written: it may have changed projects since it was first read.
    pub(super) fn permit(&self, action: &str, app: &Application) -> Result<(), Error> {
        let Some(caller) = &self.caller else { return Ok(()) };
        caller.permit(Resource::Applications, action, &policy_name(caller, app)).map(drop)
    }

    /// To move an app is to create it in the other project.
    pub(super) fn permit_change(&self, before: &Application, after: &Application) -> Result<(), Error> {
        self.permit("update", before).map_err(|_| denied())?;
        let is_moved = before.spec.project_name() != after.spec.project_name();
        if is_moved { self.permit("create", after) } else { Ok(()) }
    }
}

fn policy_name(caller: &Caller, app: &Application) -> String {
    caller.object_name(app.spec.project_name(), app.namespace(), app.name())
}
