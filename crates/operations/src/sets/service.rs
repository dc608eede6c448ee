//! The verbs of sets as a server offers them: with its own client, to a caller whom Argo CD's policy binds.

use std::sync::Arc;

use serde_json::Value;
use tiphys_api::cd::{Application, ApplicationSet};
use tiphys_api::json::Json;
use tiphys_gitops::sets::generation::{Generated, literal_project};

use super::{Generator, Sets, StoredSet};
use crate::access::{Resource, denied};
use crate::apps::directory::{Brief, Changes, Directory, Page, Paging, Query, Sort};
use crate::apps::{AppName, AppService, Created, Existing};
use crate::cluster::{Kind, Part};
use crate::{Caller, Code, ControlPlane, Error};

/// One for a whole server. Its futures are `Send`.
#[derive(Clone)]
pub struct SetService {
    plane: ControlPlane,
    apps: AppService,
    directory: Arc<Directory>,
}

impl SetService {
    /// Begins to watch the sets. Their generators share the repositories of `apps`.
    pub fn start(plane: ControlPlane, apps: AppService) -> Self {
        Self { directory: Directory::start(plane.clone(), Sort::SETS), plane, apps }
    }

    pub async fn list(&self, caller: &Caller, query: &Query, paging: &Paging) -> Result<Page, Error> {
        self.directory.list(caller, query, paging).await
    }

    pub async fn watch(&self, caller: &Caller, query: Query, since: Option<&str>) -> Result<Changes, Error> {
        self.directory.watch(caller, query, since).await
    }

    pub fn may(&self, caller: &Caller, action: &str, set: &ApplicationSet) -> bool {
        caller.may(Resource::ApplicationSets, action, &policy_name(caller, set))
    }

    /// That there is no such set is told only to a caller who may see it in any project.
    pub async fn get(&self, caller: &Caller, name: &AppName) -> Result<StoredSet, Error> {
        let (namespace, name) = (self.directory.namespace(name.namespace.as_deref()).await?, &name.name);
        let collection = self.plane.cluster().collection(Kind::ApplicationSet, Some(&namespace))?;
        match collection.get(name, Part::Everything).await?.map(StoredSet::new) {
            Some(stored) if self.may(caller, "get", &stored.set) => Ok(stored),
            None if caller.may(Resource::ApplicationSets, "get", &caller.object_name("*", &namespace, name)) => {
                Err(Code::NotFound.error(format!("applicationsets.argoproj.io {name:?} not found")))
            }
            _ => Err(denied()),
        }
    }

    pub async fn events(&self, caller: &Caller, name: &AppName) -> Result<Vec<Value>, Error> {
        self.plane.events_about(&self.get(caller, name).await?.document).await
    }

    /// It takes the right to create the set, since generators fetch with the server's credentials.
    pub async fn generate(&self, caller: &Caller, set: ApplicationSet) -> Result<Vec<Application>, Error> {
        let (set, service) = (self.admit(caller, set).await?, self.clone());
        self.apps.run(move || async move { Ok(service.run_generators(&set).await?.apps) }).await
    }

    /// A dry run stores nothing, and gives the set with the apps that it would make as its status.
    pub async fn create(
        &self,
        caller: &Caller,
        set: ApplicationSet,
        existing: Existing,
        dry_run: bool,
    ) -> Result<StoredSet, Error> {
        let (set, service, caller) = (self.admit(caller, set).await?, self.clone(), caller.clone());
        let created = self.apps.run(move || async move {
            let sets = service.acting(&caller);
            if dry_run {
                return Ok(sets.rehearse(&set, Existing::Update, &service.run_generators(&set).await?).await?.stored);
            }
            let creation = sets.create(&set, existing).await?;
            let (reason, deed) = match creation.outcome {
                Created::New => ("ResourceCreated", "created ApplicationSet"),
                Created::Updated => ("ResourceUpdated", "updated ApplicationSet spec"),
                Created::Unchanged => return Ok(creation.stored),
            };
            service.plane.record(&caller, &creation.stored.document, reason, deed).await;
            service.directory.catch_up(&Brief::of_set(&creation.stored.set)).await;
            Ok(creation.stored)
        });
        created.await
    }

    /// Returns the set as it was.
    pub async fn delete(&self, caller: &Caller, name: &AppName) -> Result<StoredSet, Error> {
        let set = self.get(caller, name).await?.set;
        let name = AppName { namespace: set.metadata.namespace.clone(), name: set.name().to_owned() };
        let (service, caller) = (self.clone(), caller.clone());
        let deleted = self.apps.run(move || async move {
            let last = service.acting(&caller).delete(&name).await?;
            service.plane.record(&caller, &last.document, "ResourceDeleted", "deleted ApplicationSet").await;
            service.directory.catch_up_with_deletion(&Brief::of_set(&last.set)).await;
            Ok(last)
        });
        deleted.await
    }

    /// The caller is checked against one project, so every app of the set must be bound to fall in that one.
    async fn admit(&self, caller: &Caller, mut set: ApplicationSet) -> Result<ApplicationSet, Error> {
        set.metadata.namespace = Some(self.directory.namespace(set.metadata.namespace.as_deref()).await?);
        self.acting(caller).permit("create", &set)?;
        let invalid = |message: &str| Code::InvalidArgument.error(message);
        let templated = "a set whose project is templated cannot be created through the API; use kubectl";
        let project = literal_project(&set).ok_or_else(|| invalid(templated))?;
        if let Some(other) = projects_of_generators(&set).into_iter().find(|other| other != project) {
            return Err(invalid(&format!(
                "a generator's template has the project {other}, and the set's is {project}"
            )));
        }
        if self.plane.collection(Kind::AppProject)?.get(project, Part::Metadata).await?.is_none() {
            return Err(invalid(&format!("ApplicationSet references project {project} which does not exist")));
        }
        Ok(set)
    }

    async fn run_generators(&self, set: &ApplicationSet) -> Result<Generated, Error> {
        Ok(Generator::sharing(&self.plane, self.apps.apps().sources()?.clone()).await?.generate(set).await?)
    }

    fn acting(&self, caller: &Caller) -> Sets {
        Sets { plane: self.plane.clone(), caller: Some(caller.clone()) }
    }
}

impl Sets {
    /// Asked inside each edit, of the very set that is written.
    pub(super) fn permit(&self, action: &str, set: &ApplicationSet) -> Result<(), Error> {
        let Some(caller) = &self.caller else { return Ok(()) };
        caller.permit(Resource::ApplicationSets, action, &policy_name(caller, set)).map(drop)
    }
}

fn projects_of_generators(set: &ApplicationSet) -> Vec<String> {
    let generators: Vec<_> = set.spec.all_generators().into_iter().map(Json::to_json).collect();
    let kinds = generators.iter().filter_map(Value::as_object).flat_map(|kinds| kinds.values());
    let projects = kinds.filter_map(|kind| kind["template"]["spec"]["project"].as_str());
    projects.filter(|project| !project.is_empty()).map(str::to_owned).collect()
}

fn policy_name(caller: &Caller, set: &ApplicationSet) -> String {
    caller.object_name(set.spec.template.spec.project_name(), set.namespace(), set.name())
}
