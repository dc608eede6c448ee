//! The Applications, without the parts of their status that no set looks at.

use std::collections::BTreeMap;

use tiphys_api::cd::{Application, ApplicationStatus};
use tiphys_api::k8s::ObjectMeta;
use tiphys_gitops::sets::plan::owner_uid;

use crate::seam::{Change, Object};

static NONE: BTreeMap<String, Application> = BTreeMap::new();

/// By namespace and name.
#[derive(Default)]
pub(super) struct Live(BTreeMap<String, BTreeMap<String, Application>>);

pub(super) struct News {
    pub(super) namespace: String,
    pub(super) name: String,
    /// The UIDs of its owner before and after.
    pub(super) owners: Vec<String>,
    /// The UID of the owner that it has just lost.
    pub(super) former_owner: Option<String>,
    /// Whether more has changed than its version.
    pub(super) matters: bool,
}

impl Live {
    pub(super) fn in_namespace(&self, namespace: &str) -> &BTreeMap<String, Application> {
        self.0.get(namespace).unwrap_or(&NONE)
    }

    pub(super) fn changed(&mut self, change: Change) -> Vec<News> {
        match change {
            Change::Applied(object) => {
                let (apps, new) = (self.0.entry(object.namespace().to_owned()).or_default(), kept(&object));
                let mut old = apps.remove(object.name());
                old.iter_mut().for_each(|old| stamp_as(&mut old.metadata, &new.metadata));
                let news = News { matters: old.as_ref() != Some(&new), ..News::of(&new, old.as_ref()) };
                apps.insert(object.name().to_owned(), new);
                vec![news]
            }
            Change::Deleted(object) => {
                let gone = self.0.get_mut(object.namespace()).and_then(|apps| apps.remove(object.name()));
                gone.iter().map(|app| News::of(app, None)).collect()
            }
            Change::Listed(uids) => {
                let is_gone =
                    |_: &String, app: &mut Application| !app.metadata.uid.as_ref().is_some_and(|it| uids.contains(it));
                let gone = self.0.values_mut().flat_map(|apps| apps.extract_if(.., is_gone));
                gone.map(|(_, app)| News::of(&app, None)).collect()
            }
        }
    }
}

impl News {
    fn of(app: &Application, before: Option<&Application>) -> Self {
        let owners = before.into_iter().chain([app]).filter_map(owner_uid).map(str::to_owned).collect();
        let former_owner = before.and_then(owner_uid).filter(|&uid| Some(uid) != owner_uid(app)).map(str::to_owned);
        Self { namespace: app.namespace().to_owned(), name: app.name().to_owned(), owners, former_owner, matters: true }
    }
}

fn stamp_as(metadata: &mut ObjectMeta, other: &ObjectMeta) {
    (metadata.resource_version, metadata.generation) = (other.resource_version.clone(), other.generation);
}

fn kept(object: &Object) -> Application {
    let app: Application = object.salvage();
    let ApplicationStatus { sync, health, mut operation_state, mut resources, .. } = app.status;
    if let Some(state) = &mut operation_state {
        state.message.clear();
        state.sync_result.iter_mut().for_each(|result| result.resources = Vec::new());
    }
    // They tell a rollout whether a sync would prune everything, which needs one of each sort.
    resources.sort_by_key(|resource| (resource.status.is_some(), resource.hook, resource.requires_pruning));
    resources.dedup_by_key(|resource| (resource.status.is_some(), resource.hook, resource.requires_pruning));
    resources.shrink_to_fit();
    Application { status: ApplicationStatus { sync, health, operation_state, resources, ..Default::default() }, ..app }
}
