//! What Argo CD's namespace says: settings, credentials, clusters and projects.

use std::collections::BTreeMap;
use std::sync::Arc;

use tiphys_api::cd::AppProject;
use tiphys_api::cd::names::{config_map, label};
use tiphys_api::json::Json;
use tiphys_api::k8s::{ConfigMap, Secret};
use tiphys_gitops::destination::Clusters;
use tiphys_gitops::health::{Checks, ScriptFolder};
use tiphys_gitops::repository::Repositories;
use tiphys_gitops::settings::Settings;

use crate::events::Notice;
use crate::seam::{Address, Change, Kind, Object, Selection, Watch};

const SETTINGS: [&str; 2] = [config_map::SETTINGS, config_map::PARAMETERS];
const TRUST: [&str; 2] = [config_map::KNOWN_HOSTS, config_map::TLS_CERTS];

/// Takes an event, and the address and UID of its subject.
type Announce<'a> = dyn FnMut(Notice, &Address, &str) + 'a;

/// One snapshot of the settings, with all that is built from it.
#[derive(Default)]
pub(crate) struct Rules {
    pub(crate) settings: Settings,
    pub(crate) checks: Checks,
}

#[derive(Default)]
pub(crate) struct Plane {
    pub(crate) namespace: String,
    scripts: ScriptFolder,
    pub(crate) rules: Arc<Rules>,
    /// Set while there has never been a good snapshot. The defaults would track and exclude other things.
    pub(crate) unusable: Option<String>,
    pub(crate) repositories: Arc<Repositories>,
    pub(crate) clusters: Clusters,
    /// An unreadable one permits nothing, since what is lost of it may be a denial.
    pub(crate) projects: BTreeMap<String, AppProject>,
    has_had_settings: bool,
    config_maps: Folder,
    secrets: Folder,
    project_objects: Folder,
    /// Logged already.
    complaints: Vec<String>,
}

/// The objects of one watch, by name.
#[derive(Default)]
struct Folder {
    objects: BTreeMap<String, Object>,
    /// Since they were last read. A deleted one is here in its last version.
    changed: Vec<Object>,
}

impl Folder {
    fn take(&mut self, change: Change) {
        let gone = match change {
            Change::Applied(object) => {
                let known = self.objects.insert(object.name().to_owned(), object.clone());
                let is_new = known.is_none_or(|known| known.version() != object.version());
                return self.changed.extend(is_new.then_some(object));
            }
            Change::Deleted(object) => Vec::from_iter(self.objects.remove(object.name())),
            Change::Listed(uids) => {
                self.objects.extract_if(.., |_, object| !uids.contains(object.uid())).map(|(_, gone)| gone).collect()
            }
        };
        self.changed.extend(gone);
    }

    fn read<T: Json>(&self) -> Vec<T> {
        self.objects.values().map(Object::salvage).collect()
    }
}

impl Plane {
    pub(crate) fn new(namespace: String, scripts: ScriptFolder) -> Self {
        Self { namespace, scripts, ..Self::default() }
    }

    /// One that knows only the last good settings.
    pub(crate) fn afresh(&self) -> Self {
        let (rules, has_had_settings) = (Arc::clone(&self.rules), self.has_had_settings);
        Self { rules, has_had_settings, ..Self::new(self.namespace.clone(), self.scripts.clone()) }
    }

    pub(crate) fn watch(&self, kind: Kind, is_everywhere: bool) -> Watch {
        let namespace = if is_everywhere { String::new() } else { self.namespace.clone() };
        let labels = Vec::from_iter((kind == Kind::SECRET).then(|| label::SECRET_TYPE.to_owned()));
        Watch { selection: Selection { kind, namespace, labels, name: None }, is_optional: false }
    }

    pub(crate) fn changed(&mut self, kind: Kind, change: Change) {
        let is_unread = |name| !SETTINGS.contains(&name) && !TRUST.contains(&name);
        match (kind, &change) {
            (Kind::CONFIG_MAP, Change::Applied(object)) if is_unread(object.name()) => {}
            (Kind::CONFIG_MAP, _) => self.config_maps.take(change),
            (Kind::SECRET, _) => self.secrets.take(change),
            _ => self.project_objects.take(change),
        }
    }

    pub(crate) fn has_project(&self, name: &str) -> bool {
        self.project_objects.objects.contains_key(name)
    }

    /// Takes in all changes at once. Returns whether any of them matters to apps.
    pub(crate) fn reload(&mut self, announce: &mut Announce<'_>) -> bool {
        let [maps, secrets, projects] = [&mut self.config_maps, &mut self.secrets, &mut self.project_objects]
            .map(|folder| std::mem::take(&mut folder.changed));
        let is_first = !self.has_had_settings && self.unusable.is_none();
        let edited = maps.iter().rfind(|object| SETTINGS.contains(&object.name()));
        let mut is_changed = (is_first || edited.is_some()) && self.reload_settings(edited, announce);
        if is_changed || !maps.is_empty() || !secrets.is_empty() {
            is_changed |= self.reload_secrets();
        }
        projects.iter().for_each(|project| self.reload_project(project, announce));
        is_changed || !projects.is_empty()
    }

    fn reload_settings(&mut self, edited: Option<&Object>, announce: &mut Announce<'_>) -> bool {
        let mut warn = |reason, message: String| {
            let Some(map) = edited else { return };
            announce(Notice::warning(reason, message), &Kind::CONFIG_MAP.at(map.namespace(), map.name()), map.uid());
        };
        if self.has_had_settings && edited.is_some_and(|map| !self.config_maps.objects.contains_key(map.name())) {
            warn("ConfigDeleted", "the ConfigMap was deleted, so the last good settings stay in force".to_owned());
            return false;
        }
        match Settings::from_config_maps(&self.config_maps.read::<ConfigMap>()) {
            Ok(parsed) => {
                if !parsed.warnings.is_empty() {
                    warn("ConfigWarning", Vec::from_iter(parsed.warnings.iter().map(ToString::to_string)).join("; "));
                }
                if self.has_had_settings && parsed.settings == self.rules.settings {
                    return false;
                }
                tracing::info!("loaded the settings in namespace {}", self.namespace);
                let checks = Checks::new(&parsed.settings, &self.scripts);
                self.rules = Arc::new(Rules { settings: parsed.settings, checks });
                (self.has_had_settings, self.unusable) = (true, None);
                true
            }
            Err(error) if self.has_had_settings => {
                warn("ConfigInvalid", format!("the last good settings stay in force: {error}"));
                false
            }
            Err(error) => {
                let message = format!("the settings are invalid, and there are no earlier ones to keep: {error}");
                warn("ConfigInvalid", self.unusable.insert(message).clone());
                true
            }
        }
    }

    fn reload_secrets(&mut self) -> bool {
        let secrets = self.secrets.read::<Secret>();
        let repositories = Repositories::new(&secrets, &self.config_maps.read::<ConfigMap>());
        let clusters = Clusters::new(&secrets, &self.rules.settings);
        let of_clusters = clusters.problems().iter().map(ToString::to_string);
        let complaints: Vec<_> = repositories.problems().iter().map(ToString::to_string).chain(of_clusters).collect();
        complaints.iter().filter(|it| !self.complaints.contains(it)).for_each(|it| tracing::warn!("{it}"));
        self.complaints = complaints;

        let is_changed = repositories != *self.repositories || clusters != self.clusters;
        if repositories != *self.repositories {
            self.repositories = Arc::new(repositories);
        }
        self.clusters = clusters;
        is_changed
    }

    fn reload_project(&mut self, changed: &Object, announce: &mut Announce<'_>) {
        let name = changed.name();
        self.projects.remove(name);
        let Some(object) = self.project_objects.objects.get(name) else { return };
        let read = object.to_json().and_then(|json| AppProject::from_json(json).map_err(|error| error.to_string()));
        let project = read.unwrap_or_else(|error| {
            let notice = Notice::warning("ProjectInvalid", format!("it permits nothing until it is mended: {error}"));
            announce(notice, &Kind::PROJECT.at(object.namespace(), name), object.uid());
            AppProject { metadata: object.metadata.clone(), ..AppProject::default() }
        });
        self.projects.insert(name.to_owned(), project);
    }
}
