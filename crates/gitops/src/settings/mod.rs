//! `argocd-cm` and `argocd-cmd-params-cm` as one immutable snapshot.
//!
//! What Argo CD would fail on is an error, which leaves the last good snapshot in force. What it would pass over,
//! and what has no effect here, is a warning.

mod api;
mod compare;
mod filter;
mod generators;
mod overrides;
mod reader;
mod sets;
mod unread;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tiphys_api::cd::names::config_map;
use tiphys_api::cd::{GlobalProjectSettings, TrackingMethod};
use tiphys_api::{FieldPath, k8s};

pub use self::api::ApiSettings;
pub use self::compare::{CompareOptions, IgnoreStatus};
use self::filter::ResourceFilter;
pub use self::generators::GeneratorSettings;
pub use self::overrides::ResourceOverride;
pub use self::reader::Problem;
use self::reader::{Reader, at};
pub use self::sets::{ROLLING_SYNC, SET_NAMESPACES, SetSettings};
pub use crate::namespaces::NamespacePatterns;
use crate::render::RenderSettings;
use crate::tracking::Tracking;
use crate::{glob, selector};

const DEFAULT_POLL_INTERVAL: Duration = Duration::from_secs(120);
const DEFAULT_POLL_JITTER: Duration = Duration::from_secs(60);

type Data = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub tracking: Tracking,
    pub render: Arc<RenderSettings>,
    pub filter: ResourceFilter,
    pub generators: GeneratorSettings,
    pub sets: SetSettings,
    pub api: ApiSettings,
    /// By `group/Kind`, or by `Kind` in the core group. Either part may be a pattern.
    pub overrides: BTreeMap<String, ResourceOverride>,
    pub compare: CompareOptions,
    /// The annotations of Secrets whose values are masked, as their data is.
    pub sensitive_annotations: BTreeSet<String>,
    /// Whether a kind with no health check is judged by its `Ready` condition.
    pub health_by_ready_condition: bool,
    /// How often a revision is resolved again. `None` is never.
    pub poll_interval: Option<Duration>,
    pub poll_jitter: Duration,
    /// How often an app is rendered again in spite of the cache.
    pub hard_poll_interval: Option<Duration>,
    /// For an app that sets none of its own.
    pub sync_timeout: Option<Duration>,
    /// Where apps may lie, besides the controller's namespace.
    pub application_namespaces: NamespacePatterns,
    pub is_in_cluster_enabled: bool,
    pub impersonates: bool,
    pub global_projects: Vec<GlobalProjectSettings>,
}

#[derive(Clone, Debug)]
pub struct Parsed {
    pub settings: Settings,
    pub warnings: Vec<Problem>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .problems.iter().map(Problem::to_string).collect::<Vec<_>>().join("; "))]
pub struct SettingsError {
    pub problems: Vec<Problem>,
}

impl Default for Settings {
    fn default() -> Self {
        let nothing = Data::new();
        Self::read(&mut Reader::new(config_map::SETTINGS, &nothing), &mut Reader::new(config_map::PARAMETERS, &nothing))
    }
}

impl Settings {
    /// Reads the data of `argocd-cm` and of `argocd-cmd-params-cm`.
    pub fn parse(config: &Data, parameters: &Data) -> Result<Parsed, SettingsError> {
        let mut config = Reader::new(config_map::SETTINGS, config);
        let mut parameters = Reader::new(config_map::PARAMETERS, parameters);
        let settings = Self::read(&mut config, &mut parameters);
        unread::report(&mut config);
        unread::report(&mut parameters);
        let problems = [config.errors, parameters.errors].concat();
        if problems.is_empty() {
            Ok(Parsed { settings, warnings: [config.warnings, parameters.warnings].concat() })
        } else {
            Err(SettingsError { problems })
        }
    }

    /// Picks the two ConfigMaps by their names. One that is absent counts as empty.
    pub fn from_config_maps<'a>(maps: impl IntoIterator<Item = &'a k8s::ConfigMap>) -> Result<Parsed, SettingsError> {
        let nothing = Data::new();
        let (mut config, mut parameters) = (&nothing, &nothing);
        for map in maps {
            match (map.metadata.name.as_deref(), &map.data) {
                (Some(config_map::SETTINGS), Some(data)) => config = data,
                (Some(config_map::PARAMETERS), Some(data)) => parameters = data,
                _ => {}
            }
        }
        Self::parse(config, parameters)
    }

    /// Whether a kind is neither watched nor synced on the cluster at `server`.
    pub fn excludes(&self, group: &str, kind: &str, server: &str) -> bool {
        self.filter.excludes(group, kind, server)
    }

    /// Every override whose key matches the kind.
    pub fn overrides_of(&self, group: &str, kind: &str) -> impl Iterator<Item = &ResourceOverride> {
        self.overrides.iter().filter_map(move |(key, found)| {
            let (group_pattern, kind_pattern) = key.split_once('/').unwrap_or(("", key));
            (glob::matches(group_pattern, group) && glob::matches(kind_pattern, kind)).then_some(found)
        })
    }

    fn read(config: &mut Reader, parameters: &mut Reader) -> Self {
        let unless_zero = |duration: &Duration| !duration.is_zero();
        let sensitive = config.text("resource.sensitive.mask.annotations").split(',').map(str::trim);
        Self {
            sensitive_annotations: sensitive.filter(|key| !key.is_empty()).map(str::to_owned).collect(),
            tracking: tracking(config),
            render: Arc::new(render(config)),
            generators: GeneratorSettings::read(parameters),
            sets: SetSettings::read(config, parameters),
            api: ApiSettings::read(config, parameters),
            filter: ResourceFilter::read(config),
            overrides: overrides::read(config),
            compare: CompareOptions::read(config),
            health_by_ready_condition: config.flag("tiphys.health.readyCondition", false),
            poll_interval: config
                .duration("timeout.reconciliation")
                .or(Some(DEFAULT_POLL_INTERVAL))
                .filter(unless_zero),
            poll_jitter: config.duration("timeout.reconciliation.jitter").unwrap_or(DEFAULT_POLL_JITTER),
            hard_poll_interval: config.duration("timeout.hard.reconciliation").filter(unless_zero),
            sync_timeout: parameters.duration("controller.sync.timeout.seconds").filter(unless_zero),
            application_namespaces: application_namespaces(parameters),
            is_in_cluster_enabled: config.flag("cluster.inClusterEnabled", true),
            impersonates: impersonates(config),
            global_projects: global_projects(config),
        }
    }
}

fn tracking(config: &mut Reader) -> Tracking {
    const METHOD: &str = "application.resourceTrackingMethod";
    let mut tracking = Tracking::default();
    let method = config.text(METHOD);
    match TrackingMethod::parse(method) {
        Some(method) => tracking.method = method,
        None if method.is_empty() => {}
        None => config
            .warn(&at(METHOD), format!("{method:?} is not annotation, label or annotation+label; annotation is used")),
    }
    match config.text("application.instanceLabelKey") {
        "" => {}
        key => key.clone_into(&mut tracking.label_key),
    }
    config.text("installationID").clone_into(&mut tracking.installation_id);
    tracking
}

fn render(config: &mut Reader) -> RenderSettings {
    for key in ["helm.enable", "helm.valuesFileSchemes", "jsonnet.enable", "kustomize.buildOptions", "kustomize.enable"]
    {
        config.text(key);
    }
    for prefix in ["kustomize.buildOptions.", "kustomize.path.", "kustomize.version."] {
        config.starting_with(prefix);
    }
    RenderSettings::from_config(config.data).unwrap_or_else(|message| {
        config.fail(&FieldPath::root(), message);
        RenderSettings::default()
    })
}

fn application_namespaces(parameters: &mut Reader) -> NamespacePatterns {
    const KEY: &str = "application.namespaces";
    let patterns = NamespacePatterns::parse(parameters.text(KEY));
    patterns.problems().for_each(|problem| parameters.warn(&at(KEY), problem));
    patterns
}

fn impersonates(config: &mut Reader) -> bool {
    const KEY: &str = "application.sync.impersonation.enabled";
    let is_enabled = config.flag(KEY, false);
    if is_enabled {
        config.warn(&at(KEY), "impersonation is not built yet, so every sync is refused while it is enabled");
    }
    is_enabled
}

fn global_projects(config: &mut Reader) -> Vec<GlobalProjectSettings> {
    const KEY: &str = "globalProjects";
    let text = config.text(KEY);
    let projects: Vec<GlobalProjectSettings> = config.list(&at(KEY), text);
    for (index, project) in projects.iter().enumerate() {
        if let Err(error) = selector::check(&project.label_selector) {
            config.fail(&at(KEY).index(index).key("labelSelector"), error);
        }
    }
    projects
}
