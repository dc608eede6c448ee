//! The flags of `proj create` and `proj set`. Each replaces a whole list.

use clap::Args;
use tiphys_api::cd::{
    AppProjectSpec, ApplicationDestination, ApplicationDestinationServiceAccount, ClusterResourceRestrictionItem,
    GroupKind, SignatureKey,
};

use super::set;
use crate::commands::flags::Switch;

const KEY_ID_DIGITS: usize = 16;
const FINGERPRINT_DIGITS: usize = 40;

#[derive(Debug, Default, PartialEq, Args)]
pub(super) struct SpecFlags {
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// A repository that apps may deploy from, or a pattern
    #[arg(short, long, value_name = "URL")]
    src: Option<Vec<String>>,
    /// A cluster and a namespace that apps may deploy to, or patterns
    #[arg(short, long, value_name = "SERVER,NAMESPACE", value_parser = destination)]
    dest: Option<Vec<ApplicationDestination>>,
    /// The namespaces that the project's apps may lie in
    #[arg(long, value_delimiter = ',', value_name = "NAMESPACES")]
    source_namespaces: Option<Vec<String>>,
    /// A cluster-scoped kind that apps may deploy
    #[arg(long, value_name = "[GROUP/]KIND[/NAME]", value_parser = cluster_kind)]
    allow_cluster_resource: Option<Vec<ClusterResourceRestrictionItem>>,
    /// A cluster-scoped kind that apps may not deploy
    #[arg(long, value_name = "[GROUP/]KIND[/NAME]", value_parser = cluster_kind)]
    deny_cluster_resource: Option<Vec<ClusterResourceRestrictionItem>>,
    /// A namespaced kind that apps may deploy; with none, they may deploy all
    #[arg(long, value_name = "[GROUP/]KIND", value_parser = kind)]
    allow_namespaced_resource: Option<Vec<GroupKind>>,
    /// A namespaced kind that apps may not deploy
    #[arg(long, value_name = "[GROUP/]KIND", value_parser = kind)]
    deny_namespaced_resource: Option<Vec<GroupKind>>,
    /// Look for objects that belong to no app
    #[arg(long, switch())]
    orphaned_resources: Option<bool>,
    /// Look for them, and give an app a warning if its namespace has any
    #[arg(long, switch())]
    orphaned_resources_warn: Option<bool>,
    /// GnuPG keys that commits must be signed with. Tiphys then refuses to sync from git
    #[arg(long, value_delimiter = ',', value_name = "IDS", value_parser = signature_key)]
    signature_keys: Option<Vec<SignatureKey>>,
    /// An account for Argo CD to impersonate at a destination
    #[arg(long, value_name = "SERVER,NAMESPACE,ACCOUNT", value_parser = service_account)]
    dest_service_accounts: Option<Vec<ApplicationDestinationServiceAccount>>,
}

impl SpecFlags {
    pub(super) fn apply(&self, spec: &mut AppProjectSpec) {
        set(&mut spec.description, &self.description);
        set(&mut spec.source_repos, &self.src);
        set(&mut spec.destinations, &self.dest);
        set(&mut spec.source_namespaces, &self.source_namespaces);
        spec.source_namespaces.retain(|namespace| !namespace.is_empty());
        set(&mut spec.cluster_resource_whitelist, &self.allow_cluster_resource);
        set(&mut spec.cluster_resource_blacklist, &self.deny_cluster_resource);
        set(&mut spec.namespace_resource_whitelist, &self.allow_namespaced_resource.clone().map(Some));
        set(&mut spec.namespace_resource_blacklist, &self.deny_namespaced_resource);
        set(&mut spec.signature_keys, &self.signature_keys);
        set(&mut spec.destination_service_accounts, &self.dest_service_accounts);
        match (self.orphaned_resources, self.orphaned_resources_warn) {
            (None, None) => {}
            (Some(false), None) => spec.orphaned_resources = None,
            (_, warn) => set(&mut spec.orphaned_resources.get_or_insert_default().warn, &warn.map(Some)),
        }
    }
}

fn parts<const N: usize>(text: &str, separator: char) -> Option<[String; N]> {
    text.split(separator).map(str::to_owned).collect::<Vec<_>>().try_into().ok()
}

fn destination(text: &str) -> Result<ApplicationDestination, &'static str> {
    let [server, namespace] = parts(text, ',').ok_or("expected SERVER,NAMESPACE")?;
    Ok(ApplicationDestination { server, namespace, name: String::new() })
}

fn service_account(text: &str) -> Result<ApplicationDestinationServiceAccount, &'static str> {
    let [server, namespace, default_service_account] = parts(text, ',').ok_or("expected SERVER,NAMESPACE,ACCOUNT")?;
    Ok(ApplicationDestinationServiceAccount { server, namespace, default_service_account })
}

fn kind(text: &str) -> Result<GroupKind, &'static str> {
    let in_core_group = || parts(text, '/').map(|[kind]| [String::new(), kind]);
    let [group, kind] = parts(text, '/').or_else(in_core_group).ok_or("expected KIND or GROUP/KIND")?;
    Ok(GroupKind { group, kind })
}

fn cluster_kind(text: &str) -> Result<ClusterResourceRestrictionItem, &'static str> {
    let unnamed = || kind(text).ok().map(|GroupKind { group, kind }| [group, kind, String::new()]);
    let [group, kind, name] =
        parts(text, '/').or_else(unnamed).ok_or("expected KIND, GROUP/KIND or GROUP/KIND/NAME")?;
    Ok(ClusterResourceRestrictionItem { group, kind, name })
}

/// A fingerprint ends in the key's id.
pub(super) fn signature_key(text: &str) -> Result<SignatureKey, &'static str> {
    if !matches!(text.len(), KEY_ID_DIGITS | FINGERPRINT_DIGITS) || !text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err("expected a GnuPG key ID of 16 or 40 hexadecimal digits");
    }
    Ok(SignatureKey { key_id: text[text.len() - KEY_ID_DIGITS..].to_owned() })
}
