//! The verbs that add an item to one of a project's lists, or remove one.

use clap::{Args, Subcommand, ValueEnum};
use tiphys_api::cd::{
    AppProjectSpec, ApplicationDestination, ApplicationDestinationServiceAccount, ClusterResourceRestrictionItem,
    GroupKind, OrphanedResourceKey, SignatureKey,
};
use tiphys_gitops::repository::normalize_url;
use tiphys_operations::projects::Error;

use super::flags::signature_key;
use super::{Said, insert, remove};

#[derive(Debug, Subcommand)]
pub(super) enum Verb {
    /// Let apps deploy from a repository
    AddSource { project: String, url: String },
    /// Remove a repository from a project's sources
    RemoveSource { project: String, url: String },
    /// Let apps deploy to a namespace of a cluster
    AddDestination {
        project: String,
        #[arg(value_name = "SERVER/NAME")]
        cluster: String,
        namespace: String,
        /// The cluster is given by its name
        #[arg(long)]
        name: bool,
    },
    /// Remove a destination from a project
    RemoveDestination {
        project: String,
        #[arg(value_name = "SERVER/NAME")]
        cluster: String,
        namespace: String,
    },
    /// Let a project's apps lie in a namespace
    AddSourceNamespace { project: String, namespace: String },
    /// Remove a namespace from those that a project's apps may lie in
    RemoveSourceNamespace { project: String, namespace: String },
    /// Add a cluster-scoped kind to the allow list, or remove it from the deny list
    AllowClusterResource(ClusterKind),
    /// Remove a cluster-scoped kind from the allow list, or add it to the deny list
    DenyClusterResource(ClusterKind),
    /// Remove a namespaced kind from the deny list, or add it to the allow list
    AllowNamespaceResource(NamespacedKind),
    /// Add a namespaced kind to the deny list, or remove it from the allow list
    DenyNamespaceResource(NamespacedKind),
    /// Keep objects from being reported as orphans
    AddOrphanedIgnore(Orphans),
    /// Let objects be reported as orphans again
    RemoveOrphanedIgnore(Orphans),
    /// Name an account for Argo CD to impersonate at a destination
    AddDestinationServiceAccount {
        #[command(flatten)]
        account: Account,
        /// The account's namespace, if it is not the destination's
        #[arg(long, value_name = "NAMESPACE")]
        service_account_namespace: Option<String>,
    },
    /// Remove an account to impersonate
    RemoveDestinationServiceAccount(Account),
    /// Require commits to be signed with a GnuPG key. Tiphys then refuses to sync from git
    AddSignatureKey {
        project: String,
        #[arg(value_name = "KEY-ID", value_parser = signature_key)]
        key: SignatureKey,
    },
    /// Remove a GnuPG key from a project
    RemoveSignatureKey { project: String, key_id: String },
}

#[derive(Debug, Args)]
pub(super) struct ClusterKind {
    project: String,
    group: String,
    kind: String,
    /// A pattern of names [default: all]
    name: Option<String>,
    /// The list to change
    #[arg(short, long, default_value = "allow")]
    list: List,
}

#[derive(Debug, Args)]
pub(super) struct NamespacedKind {
    project: String,
    group: String,
    kind: String,
    /// The list to change
    #[arg(short, long, default_value = "deny")]
    list: List,
}

#[derive(Debug, Args)]
pub(super) struct Orphans {
    project: String,
    group: String,
    kind: String,
    /// A pattern of names [default: all]
    #[arg(long)]
    name: Option<String>,
}

#[derive(Debug, Args)]
pub(super) struct Account {
    project: String,
    server: String,
    namespace: String,
    service_account: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum List {
    #[value(alias = "white")]
    Allow,
    #[value(alias = "black")]
    Deny,
}

impl Verb {
    pub(super) fn project(&self) -> &str {
        match self {
            Self::AddSource { project, .. }
            | Self::RemoveSource { project, .. }
            | Self::AddDestination { project, .. }
            | Self::RemoveDestination { project, .. }
            | Self::AddSourceNamespace { project, .. }
            | Self::RemoveSourceNamespace { project, .. }
            | Self::AllowClusterResource(ClusterKind { project, .. })
            | Self::DenyClusterResource(ClusterKind { project, .. })
            | Self::AllowNamespaceResource(NamespacedKind { project, .. })
            | Self::DenyNamespaceResource(NamespacedKind { project, .. })
            | Self::AddOrphanedIgnore(Orphans { project, .. })
            | Self::RemoveOrphanedIgnore(Orphans { project, .. })
            | Self::AddDestinationServiceAccount { account: Account { project, .. }, .. }
            | Self::RemoveDestinationServiceAccount(Account { project, .. })
            | Self::AddSignatureKey { project, .. }
            | Self::RemoveSignatureKey { project, .. } => project,
        }
    }

    /// As with `argocd`, a source or a kind that is already as asked is no error, and any other item is.
    pub(super) fn apply(&self, spec: &mut AppProjectSpec) -> Said {
        match self {
            Self::AddSource { url, .. } => Ok(add_source(&mut spec.source_repos, url)),
            Self::RemoveSource { url, .. } => {
                let was_there = remove(&mut spec.source_repos, |listed| normalize_url(listed) == normalize_url(url));
                Ok((!was_there).then(|| format!("Source repository '{url}' does not exist in project")))
            }
            Self::AddDestination { cluster, namespace, name, .. } => {
                let (name, server) =
                    if *name { (cluster.clone(), String::new()) } else { (String::new(), cluster.clone()) };
                let destination = ApplicationDestination { server, name, namespace: namespace.clone() };
                added(insert(&mut spec.destinations, destination), "destination")
            }
            Self::RemoveDestination { cluster, namespace, .. } => {
                let is_it = |it: &ApplicationDestination| {
                    it.namespace == *namespace && [&it.server, &it.name].contains(&cluster)
                };
                removed(remove(&mut spec.destinations, is_it), "destination")
            }
            Self::AddSourceNamespace { namespace, .. } => {
                let is_new = insert(&mut spec.source_namespaces, namespace.clone());
                Ok((!is_new).then(|| format!("Source namespace '{namespace}' already allowed in project")))
            }
            Self::RemoveSourceNamespace { namespace, .. } => {
                let was_there = remove(&mut spec.source_namespaces, |listed| listed == namespace);
                Ok((!was_there).then(|| format!("Source namespace '{namespace}' does not exist in project")))
            }
            Self::AllowClusterResource(kind) => Ok(Some(kind.apply(spec, List::Allow))),
            Self::DenyClusterResource(kind) => Ok(Some(kind.apply(spec, List::Deny))),
            Self::AllowNamespaceResource(kind) => Ok(Some(kind.apply(spec, List::Allow))),
            Self::DenyNamespaceResource(kind) => Ok(Some(kind.apply(spec, List::Deny))),
            Self::AddOrphanedIgnore(orphans) => {
                added(insert(&mut spec.orphaned_resources.get_or_insert_default().ignore, orphans.key()), "resource")
            }
            Self::RemoveOrphanedIgnore(orphans) => {
                let monitor = spec.orphaned_resources.as_mut();
                removed(monitor.is_some_and(|it| remove(&mut it.ignore, |key| *key == orphans.key())), "resource")
            }
            Self::AddDestinationServiceAccount { account, service_account_namespace } => {
                let entry = account.entry(service_account_namespace.as_deref());
                added(insert(&mut spec.destination_service_accounts, entry), "destination service account")
            }
            Self::RemoveDestinationServiceAccount(account) => {
                let was_there = remove(&mut spec.destination_service_accounts, |it| *it == account.entry(None));
                removed(was_there, "destination service account")
            }
            Self::AddSignatureKey { key, .. } => added(insert(&mut spec.signature_keys, key.clone()), "signature key"),
            Self::RemoveSignatureKey { key_id, .. } => {
                removed(remove(&mut spec.signature_keys, |key| key_id.ends_with(&key.key_id)), "signature key")
            }
        }
    }
}

fn added(is_new: bool, what: &str) -> Said {
    if is_new { Ok(None) } else { Err(Error::Unfit(format!("Specified {what} is already defined in project"))) }
}

fn removed(was_there: bool, what: &str) -> Said {
    if was_there { Ok(None) } else { Err(Error::Unfit(format!("Specified {what} does not exist in project"))) }
}

/// `*` makes another permission needless, but not a denial.
fn add_source(sources: &mut Vec<String>, url: &str) -> Option<String> {
    let covers =
        |listed: &&String| *listed == "*" && !url.starts_with('!') || normalize_url(listed) == normalize_url(url);
    let said =
        sources.iter().find(covers).map(|listed| format!("Source repository '{listed}' already allowed in project"));
    sources.extend(said.is_none().then(|| url.to_owned()));
    said
}

impl List {
    /// Adds the item if this is the list of the `wanted` effect, and else removes it. Says which it was.
    fn change<T: PartialEq>(self, items: &mut Vec<T>, item: T, wanted: Self) -> String {
        let done = if self == wanted {
            if insert(items, item) { "is added to" } else { "is already present in" }
        } else if remove(items, |listed| *listed == item) {
            "is removed from"
        } else {
            "not in"
        };
        format!("{done} {}", if self == Self::Allow { "allowed" } else { "denied" })
    }
}

impl ClusterKind {
    fn apply(&self, spec: &mut AppProjectSpec, wanted: List) -> String {
        let (Self { group, kind, list, .. }, name) = (self, self.name.clone().unwrap_or_default());
        let items = match list {
            List::Allow => &mut spec.cluster_resource_whitelist,
            List::Deny => &mut spec.cluster_resource_blacklist,
        };
        let item = ClusterResourceRestrictionItem { group: group.clone(), kind: kind.clone(), name: name.clone() };
        format!(
            "Group '{group}', kind '{kind}', and name '{name}' {} cluster resources",
            list.change(items, item, wanted)
        )
    }
}

impl NamespacedKind {
    /// An allow list that loses its last kind stays, since no list at all would allow every kind.
    fn apply(&self, spec: &mut AppProjectSpec, wanted: List) -> String {
        let Self { group, kind, list, .. } = self;
        let items = match (list, &mut spec.namespace_resource_whitelist) {
            (List::Deny, _) => &mut spec.namespace_resource_blacklist,
            (List::Allow, None) if wanted == List::Deny => &mut Vec::new(),
            (List::Allow, allowed) => allowed.get_or_insert_default(),
        };
        let item = GroupKind { group: group.clone(), kind: kind.clone() };
        format!("Group '{group}' and kind '{kind}' {} namespaced resources", list.change(items, item, wanted))
    }
}

impl Orphans {
    fn key(&self) -> OrphanedResourceKey {
        OrphanedResourceKey {
            group: self.group.clone(),
            kind: self.kind.clone(),
            name: self.name.clone().unwrap_or_default(),
        }
    }
}

impl Account {
    fn entry(&self, own_namespace: Option<&str>) -> ApplicationDestinationServiceAccount {
        let prefix = own_namespace.map(|namespace| format!("{namespace}:")).unwrap_or_default();
        ApplicationDestinationServiceAccount {
            server: self.server.clone(),
            namespace: self.namespace.clone(),
            default_service_account: prefix + &self.service_account,
        }
    }
}
