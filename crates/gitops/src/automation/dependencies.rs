//! `tiphys.dev/depends-on`: the apps that must be Synced and Healthy first.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::fmt;

use tiphys_api::cd::names::annotation::DEPENDS_ON;
use tiphys_api::cd::{Application, HealthStatusCode, SyncStatusCode};

use super::{Hold, revisions};
use crate::repository::normalize_url;

/// A namespace and a name.
type Name = (String, String);

pub trait Apps {
    fn find(&self, namespace: &str, name: &str) -> Option<&Application>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unready {
    Missing,
    Deleting,
    Syncing,
    /// It follows the same branch, and its status is of another commit.
    OtherRevision,
    NotSynced(SyncStatusCode),
    NotHealthy(HealthStatusCode),
}

impl fmt::Display for Unready {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => f.write_str("does not exist"),
            Self::Deleting => f.write_str("is being deleted"),
            Self::Syncing => f.write_str("is syncing"),
            Self::OtherRevision => f.write_str("has not been compared with the same commit yet"),
            Self::NotSynced(status) => write!(f, "is {status}, not Synced"),
            Self::NotHealthy(status) => write!(f, "is {status}, not Healthy"),
        }
    }
}

/// The namespace and name of each app that this one names. None if the annotation is malformed.
pub fn dependencies(app: &Application) -> Vec<(String, String)> {
    parse(app).unwrap_or_default()
}

pub(super) fn parse(app: &Application) -> Result<Vec<Name>, String> {
    let is_name = |text: &str| {
        !text.is_empty() && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '-' | '.'))
    };
    let words = app.annotation(DEPENDS_ON).unwrap_or_default().split(|c: char| c == ',' || c.is_whitespace());
    let read = |word: &str| {
        let (namespace, name) = word.split_once('/').unwrap_or((app.namespace(), word));
        let problem = || format!("{DEPENDS_ON} takes NAME or NAMESPACE/NAME, separated by commas, not {word:?}");
        word.splitn(2, '/').all(is_name).then(|| (namespace.to_owned(), name.to_owned())).ok_or_else(problem)
    };
    words.filter(|word| !word.is_empty()).map(read).collect()
}

/// Finds the shortest cycle through the app. One that only lies behind it is reported by the apps on it.
pub(super) fn check_graph(app: &Application, apps: &dyn Apps) -> Result<(), Hold> {
    parse(app).map_err(Hold::BadDependencies)?;
    let own = name_of(app);
    let mut reached_from = BTreeMap::<Name, Name>::new();
    let mut queue = VecDeque::from([app]);
    while let Some(current) = queue.pop_front() {
        for next in dependencies(current) {
            if next == own {
                let way_back = std::iter::successors(Some(name_of(current)), |name| reached_from.get(name).cloned());
                let mut cycle = Vec::from_iter([own].into_iter().chain(way_back).map(|name| qualified(&name)));
                cycle.reverse();
                return Err(Hold::Cycle(cycle));
            }
            if let Entry::Vacant(entry) = reached_from.entry(next) {
                queue.extend(apps.find(&entry.key().0, &entry.key().1));
                entry.insert(name_of(current));
            }
        }
    }
    Ok(())
}

pub(super) fn check_readiness(app: &Application, apps: &dyn Apps) -> Result<(), Hold> {
    dependencies(app).iter().try_for_each(|name| {
        let other = apps.find(&name.0, &name.1).ok_or(Unready::Missing);
        other.and_then(|other| readiness(other, app)).map_err(|why| Hold::Dependency { app: qualified(name), why })
    })
}

fn readiness(app: &Application, dependent: &Application) -> Result<(), Unready> {
    let sync = app.status.sync.status.unwrap_or(SyncStatusCode::Unknown);
    let health = app.status.health.status.unwrap_or(HealthStatusCode::Unknown);
    let disagrees = |(branch, revision)| heads(dependent).any(|(other, its)| other == branch && its != revision);
    if app.is_being_deleted() {
        Err(Unready::Deleting)
    } else if app.operation.is_some() {
        Err(Unready::Syncing)
    } else if sync != SyncStatusCode::Synced {
        Err(Unready::NotSynced(sync))
    } else if health != HealthStatusCode::Healthy {
        Err(Unready::NotHealthy(health))
    } else if heads(app).any(disagrees) {
        // One commit may change both, and the dependent may be the first to see it.
        Err(Unready::OtherRevision)
    } else {
        Ok(())
    }
}

/// What each source follows, and the revision that the status has for it.
fn heads(app: &Application) -> impl Iterator<Item = ((String, &str, &str), &String)> {
    let followed = app.spec.all_sources().iter().map(|source| {
        let target = if source.target_revision.is_empty() { "HEAD" } else { &source.target_revision };
        (normalize_url(&source.repo_url), source.chart.as_str(), target)
    });
    followed.zip(revisions(app))
}

fn name_of(app: &Application) -> Name {
    (app.namespace().to_owned(), app.name().to_owned())
}

fn qualified((namespace, name): &Name) -> String {
    format!("{namespace}/{name}")
}
