//! Which apps or sets are meant.

use tiphys_api::cd::{HealthStatusCode, SyncStatusCode};

use super::Brief;
use crate::Selector;

/// What is not given matches all.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub namespace: Option<String>,
    pub name: Option<String>,
    /// A part of the name.
    pub search: Option<String>,
    pub labels: Selector,
    pub projects: Vec<String>,
    pub repo: Option<String>,
    pub path: Option<String>,
    /// An address or a name.
    pub cluster: Option<String>,
    /// The name of the set that made them.
    pub owner: Option<String>,
    pub sync: Vec<SyncStatusCode>,
    pub health: Vec<HealthStatusCode>,
}

impl Query {
    pub(crate) fn matches(&self, brief: &Brief) -> bool {
        self.matches_spec(brief) && self.matches_status(brief)
    }

    pub(super) fn matches_spec(&self, brief: &Brief) -> bool {
        let fits = |wanted: &Option<String>, value: &str| wanted.as_ref().is_none_or(|wanted| wanted == value);
        let has_source = || brief.sources.iter().any(|it| fits(&self.repo, &it.repo_url) && fits(&self.path, &it.path));
        fits(&self.name, &brief.name)
            && fits(&self.namespace, &brief.namespace)
            && self.search.as_ref().is_none_or(|part| brief.name.contains(part))
            && self.labels.matches(|key| brief.labels.get(key).map(String::as_str))
            && is_among(&brief.project, &self.projects)
            && ((self.repo.is_none() && self.path.is_none()) || has_source())
            && (fits(&self.cluster, &brief.destination.server) || fits(&self.cluster, &brief.destination.name))
            && (self.owner.is_none() || self.owner == brief.owner)
    }

    pub(super) fn matches_status(&self, brief: &Brief) -> bool {
        is_among(&brief.sync, &self.sync) && is_among(&brief.health, &self.health)
    }
}

fn is_among<T: PartialEq>(value: &T, wanted: &[T]) -> bool {
    wanted.is_empty() || wanted.contains(value)
}
