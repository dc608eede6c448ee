//! A project's lists of sources, destinations, kinds and orphans.

use tiphys_api::cd::{AppProject, ApplicationDestination, ClusterResourceRestrictionItem, GroupKind};

use super::Refusal;
use crate::destination::Cluster;
use crate::repository::{normalize_url, without_password};
use crate::resource::ResourceKey;
use crate::{glob, namespaces};

/// What one entry of a list says. A list permits what some entry permits and none forbids.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Opinion {
    Silent,
    Permits,
    Forbids,
}

fn permits(opinions: impl Iterator<Item = Opinion>) -> bool {
    opinions.max() == Some(Opinion::Permits)
}

/// A pattern that starts with `!` forbids what it matches, and permits all else.
fn opinion(pattern: &str, matches: impl Fn(&str) -> bool) -> Opinion {
    match pattern.strip_prefix('!') {
        Some(denied) if matches(denied) => Opinion::Forbids,
        Some(_) => Opinion::Permits,
        None if pattern == "*" || matches(pattern) => Opinion::Permits,
        None => Opinion::Silent,
    }
}

/// Whether apps of a namespace other than the controller's may use the project.
pub fn takes_apps_of(project: &AppProject, namespace: &str) -> bool {
    project.spec.source_namespaces.iter().any(|pattern| namespaces::matches(pattern, namespace))
}

pub fn check_source(project: &AppProject, repo_url: &str) -> Result<(), Refusal> {
    let url = normalize_url(repo_url);
    let without_slash = normalize_url(repo_url.trim().trim_end_matches('/'));
    // A server resolves `..`, and would serve a repository other than the one that the patterns have seen.
    let climbs = url.replace("%2e", ".").split('/').any(|segment| segment == "..");
    let opinions = project.spec.source_repos.iter().map(|pattern| {
        let is_denial = pattern.starts_with('!');
        opinion(pattern, |pattern| {
            let matches = |url: &str| glob::matches_path(&normalize_url(pattern), url);
            if is_denial { climbs || matches(&url) || matches(&without_slash) } else { !climbs && matches(&url) }
        })
    });
    if permits(opinions) {
        return Ok(());
    }
    Err(Refusal::Source { url: without_password(repo_url), project: project.name().to_owned() })
}

pub fn check_destination(project: &AppProject, cluster: &Cluster, namespace: &str) -> Result<(), Refusal> {
    let is_in_scope = !project.spec.permit_only_project_scoped_clusters || cluster.project == project.name();
    let opinions = project.spec.destinations.iter().map(|entry| destination_opinion(entry, cluster, namespace));
    if is_in_scope && permits(opinions) {
        return Ok(());
    }
    Err(Refusal::Destination {
        server: cluster.server.clone(),
        namespace: namespace.to_owned(),
        project: project.name().to_owned(),
    })
}

/// As in Argo CD, the three denials are not alike: that of a name holds in every namespace, and that of a namespace
/// outranks other entries only where its own names the cluster by `server`.
fn destination_opinion(entry: &ApplicationDestination, cluster: &Cluster, namespace: &str) -> Opinion {
    use Opinion::{Forbids, Permits, Silent};
    let about = |pattern: &str, text: &str| opinion(pattern, |pattern| glob::matches(pattern, text));
    let name = match cluster.name.as_str() {
        "" if entry.name.starts_with('!') => Forbids,
        "" => Silent,
        name => about(&entry.name, name),
    };
    match (about(&entry.server, &cluster.server), name, about(&entry.namespace, namespace)) {
        (Permits, _, Permits) | (_, Permits, Permits) => Permits,
        (_, Forbids, _) | (Forbids, _, Permits) | (Permits, _, Forbids) => Forbids,
        _ => Silent,
    }
}

pub fn permits_kind(project: &AppProject, group: &str, kind: &str, name: &str, is_namespaced: bool) -> bool {
    let is_kind = |groups: &str, kinds: &str| glob::matches_file(kinds, kind) && glob::matches_file(groups, group);
    let spec = &project.spec;
    if is_namespaced {
        let is_listed = |entry: &GroupKind| is_kind(&entry.group, &entry.kind);
        spec.namespace_resource_whitelist.as_ref().is_none_or(|list| list.iter().any(is_listed))
            && !spec.namespace_resource_blacklist.iter().any(is_listed)
    } else {
        let is_listed = |entry: &ClusterResourceRestrictionItem| {
            is_kind(&entry.group, &entry.kind) && (entry.name.is_empty() || glob::matches_file(&entry.name, name))
        };
        spec.cluster_resource_whitelist.iter().any(is_listed) && !spec.cluster_resource_blacklist.iter().any(is_listed)
    }
}

/// The check before every write and every delete. A key with no namespace is that of a cluster-scoped object.
pub fn check_resource(project: &AppProject, cluster: &Cluster, key: &ResourceKey) -> Result<(), Refusal> {
    let is_namespaced = !key.namespace.is_empty();
    let name = || project.name().to_owned();
    if !permits_kind(project, &key.group, &key.kind, &key.name, is_namespaced) {
        return Err(Refusal::Kind { group: key.group.clone(), kind: key.kind.clone(), project: name() });
    }
    if is_namespaced && check_destination(project, cluster, &key.namespace).is_err() {
        return Err(Refusal::Namespace { namespace: key.namespace.clone(), project: name() });
    }
    Ok(())
}

/// Whether an object that belongs to no app is shown as an orphan.
pub fn reports_orphan(project: &AppProject, key: &ResourceKey) -> bool {
    let Some(monitor) = &project.spec.orphaned_resources else { return false };
    let is_made_by_kubernetes = matches!(
        (key.group.as_str(), key.kind.as_str(), key.namespace.as_str(), key.name.as_str()),
        ("", "Service", "default", "kubernetes")
            | ("", "ServiceAccount", _, "default")
            | ("", "ConfigMap", _, "kube-root-ca.crt")
    );
    let fits = |pattern: &str, text: &str| pattern.is_empty() || glob::matches(pattern, text);
    let is_ignored = monitor.ignore.iter().any(|entry| {
        glob::matches(&entry.group, &key.group) && fits(&entry.kind, &key.kind) && fits(&entry.name, &key.name)
    });
    !is_made_by_kubernetes
        && !is_ignored
        && permits_kind(project, &key.group, &key.kind, &key.name, !key.namespace.is_empty())
}

pub fn warns_of_orphans(project: &AppProject) -> bool {
    project.spec.orphaned_resources.as_ref().is_some_and(|monitor| monitor.warn == Some(true))
}
