//! The ApplicationSets that a cluster holds.

use futures_util::StreamExt;
use kube::runtime::watcher;
use serde_json::Value;
use tiphys_api::cd::names::set_condition;
use tiphys_api::cd::{ApplicationSet, ApplicationSetCondition, ApplicationSetConditionStatus, ResourceStatus};
use tiphys_api::json::Json;
use tiphys_api::names::{API_VERSION, GROUP};
use tiphys_gitops::sets::generation::{self, Generated};

use super::Error;
use crate::apps::directory::Brief;
use crate::apps::{self, AppName, Created, Existing, Query, merge_metadata};
use crate::cluster::{self, Collection, Kind, Part, Seen};
use crate::remote::Route;
use crate::{Caller, ControlPlane, names};

/// The sets of one control plane, as one caller sees them.
#[derive(Clone)]
pub struct Sets {
    pub(super) plane: ControlPlane,
    /// Whom Argo CD's policy binds. With none, only the cluster judges.
    pub(super) caller: Option<Caller>,
}

#[derive(Clone, Debug)]
pub struct StoredSet {
    /// As far as it can be read.
    pub set: ApplicationSet,
    pub document: Value,
}

pub struct Creation {
    pub outcome: Created,
    pub stored: StoredSet,
}

impl StoredSet {
    pub(crate) fn new(mut document: Value) -> Self {
        if let Some(metadata) = document["metadata"].as_object_mut() {
            metadata.remove("managedFields");
        }
        Self { set: ApplicationSet::from_json_with_problems(document.clone()).0, document }
    }

    pub fn true_conditions(&self) -> impl Iterator<Item = &ApplicationSetCondition> {
        self.set.status.conditions.iter().filter(|condition| condition.status == ApplicationSetConditionStatus::True)
    }

    fn holds(&self, type_: &str) -> Option<&ApplicationSetCondition> {
        self.true_conditions().find(|condition| condition.type_ == type_)
    }
}

impl Sets {
    pub fn new(plane: ControlPlane) -> Self {
        Self { plane, caller: None }
    }

    pub async fn get(&self, name: &AppName) -> Result<StoredSet, crate::Error> {
        self.beside(name)?.require(&name.name).await.map(StoredSet::new)
    }

    /// With no namespace in the query: in all that the caller may see.
    pub async fn list(&self, query: &Query) -> Result<Vec<StoredSet>, crate::Error> {
        let mut found = match self.list_in(query.namespace.as_deref()).await {
            Err(cluster::Error::Forbidden(_)) if query.namespace.is_none() => {
                self.list_in(Some(self.plane.namespace())).await?
            }
            found => found?,
        };
        found.retain(|stored| query.matches(&Brief::of_set(&stored.set)));
        Ok(found)
    }

    /// Takes the set's spec, labels, annotations and finalizers.
    pub async fn create(&self, set: &ApplicationSet, existing: Existing) -> Result<Creation, crate::Error> {
        let (name, wanted) = self.prepare(set)?;
        let collection = self.beside(&name)?;
        if let Some(server) = self.plane.server() {
            let before = collection.get(&name.name, Part::Everything).await?;
            let route = Route::of(&["applicationsets"]).flag("upsert", existing == Existing::Update);
            let after = server.send(http::Method::POST, route, &wanted.to_json()).await?;
            let outcome = before.map_or(Created::New, |before| Created::between(&before, &after));
            return Ok(Creation { outcome, stored: StoredSet::new(after) });
        }
        match collection.create(&wanted.to_json(), false).await {
            Err(cluster::Error::Exists(_)) => {}
            Err(cluster::Error::Missing(_)) => return Err(apps::Error::NoNamespace(wanted.namespace().into()).into()),
            created => return Ok(Creation { outcome: Created::New, stored: StoredSet::new(created?) }),
        }
        let edited = collection.edit(&name.name, async |stored: &mut ApplicationSet| {
            let before = stored.clone();
            match update(stored, &wanted, existing)? {
                Created::Updated => self.permit("update", &before).map_err(|_| crate::access::denied()),
                Created::New | Created::Unchanged => Ok(()),
            }
        });
        let edited = edited.await?;
        let outcome = if edited.is_changed { Created::Updated } else { Created::Unchanged };
        Ok(Creation { outcome, stored: StoredSet::new(edited.object) })
    }

    /// What [`Sets::create`] would store, with the apps that it would make as its status.
    pub async fn rehearse(
        &self,
        set: &ApplicationSet,
        existing: Existing,
        generated: &Generated,
    ) -> Result<Creation, crate::Error> {
        let (name, mut wanted) = self.prepare(set)?;
        let outcome = match self.beside(&name)?.get(&name.name, Part::Everything).await? {
            Some(stored) => update(&mut StoredSet::new(stored).set, &wanted, existing)?,
            None => Created::New,
        };
        let resources = generated.apps.iter().map(|app| ResourceStatus {
            group: GROUP.to_owned(),
            version: API_VERSION.rsplit('/').next().unwrap_or_default().to_owned(),
            kind: Kind::Application.name().to_owned(),
            namespace: app.namespace().to_owned(),
            name: app.name().to_owned(),
            ..ResourceStatus::default()
        });
        wanted.status.resources = resources.collect();
        Ok(Creation { outcome, stored: StoredSet::new(wanted.to_json()) })
    }

    /// Its apps go with it, since it owns them.
    pub async fn delete(&self, name: &AppName) -> Result<StoredSet, crate::Error> {
        let stored = self.get(name).await?;
        self.permit("delete", &stored.set)?;
        self.beside(name)?.delete(&name.name, stored.set.metadata.uid.as_deref().unwrap_or_default()).await?;
        Ok(stored)
    }

    /// `report` hears of each error that the controller meets meanwhile.
    pub async fn wait_until_up_to_date(
        &self,
        stored: &StoredSet,
        mut report: impl FnMut(&str),
    ) -> Result<StoredSet, crate::Error> {
        let mut reported = String::new();
        let latest = self.follow(stored, |latest| {
            if let Some(error) = latest.holds(set_condition::ERROR_OCCURRED).filter(|it| it.message != reported) {
                reported.clone_from(&error.message);
                report(&reported);
            }
            latest.holds(set_condition::RESOURCES_UP_TO_DATE).is_some()
        });
        latest.await?.ok_or_else(|| crate::Error::Deleted(format!("ApplicationSet {}", stored.set.name())))
    }

    pub async fn wait_until_gone(&self, stored: &StoredSet) -> Result<(), crate::Error> {
        self.follow(stored, |_| false).await.map(drop)
    }

    /// `None` once the set has gone.
    async fn follow(
        &self,
        StoredSet { set, .. }: &StoredSet,
        mut is_reached: impl FnMut(&StoredSet) -> bool,
    ) -> Result<Option<StoredSet>, crate::Error> {
        let collection = self.plane.cluster().collection(Kind::ApplicationSet, Some(set.namespace()))?;
        let mut changes = collection.watch(watcher::Config::default().fields(&format!("metadata.name={}", set.name())));
        while let Some(seen) = changes.next().await {
            let latest = match seen? {
                Seen::All(mut all) => all.pop(),
                Seen::Changed(object) => Some(object),
                Seen::Deleted(_) => None,
                Seen::Interrupted(_) => continue,
            };
            let latest = latest.map(StoredSet::new).filter(|latest| latest.set.metadata.uid == set.metadata.uid);
            if latest.as_ref().is_none_or(&mut is_reached) {
                return Ok(latest);
            }
        }
        Err(cluster::Error::Unreadable("the watch ended".to_owned()).into())
    }

    fn prepare(&self, set: &ApplicationSet) -> Result<(AppName, ApplicationSet), crate::Error> {
        let name = set.name().to_owned();
        if !names::is_object_name(&name) {
            return Err(cluster::Error::BadName { what: "the name of an ApplicationSet", name }.into());
        }
        let faults = generation::check(set).into_iter().filter(|finding| finding.is_error);
        let problems: Vec<_> = faults.map(|fault| fault.to_string()).collect();
        if !problems.is_empty() {
            return Err(Error::Invalid { name, problems }.into());
        }
        let namespace = Some(set.metadata.namespace.as_deref().unwrap_or(self.plane.namespace()).to_owned());
        let mut wanted = ApplicationSet { spec: set.spec.clone(), ..ApplicationSet::default() };
        merge_metadata(&mut wanted.metadata, &set.metadata);
        (wanted.metadata.name, wanted.metadata.namespace) = (Some(name.clone()), namespace.clone());
        Ok((AppName { namespace, name }, wanted))
    }

    async fn list_in(&self, namespace: Option<&str>) -> Result<Vec<StoredSet>, cluster::Error> {
        let (collection, mut found) = (self.plane.cluster().collection(Kind::ApplicationSet, namespace)?, Vec::new());
        collection.list("", Part::Everything, &mut |document| found.push(StoredSet::new(document))).await?;
        Ok(found)
    }

    fn beside(&self, name: &AppName) -> Result<Collection, cluster::Error> {
        let namespace = name.namespace.as_deref().unwrap_or(self.plane.namespace());
        self.plane.cluster().collection(Kind::ApplicationSet, Some(namespace))
    }
}

fn update(stored: &mut ApplicationSet, wanted: &ApplicationSet, existing: Existing) -> Result<Created, crate::Error> {
    if stored.is_being_deleted() {
        return Err(apps::Error::Deleting(stored.qualified_name()).into());
    }
    let before = stored.clone();
    stored.spec.clone_from(&wanted.spec);
    merge_metadata(&mut stored.metadata, &wanted.metadata);
    match existing {
        _ if *stored == before => Ok(Created::Unchanged),
        Existing::Update => Ok(Created::Updated),
        Existing::Keep => Err(Error::Differs(stored.qualified_name()).into()),
    }
}
