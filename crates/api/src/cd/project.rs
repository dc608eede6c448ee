//! What a group of apps may deploy, from where, to where, and when.

use std::collections::BTreeMap;

use super::ApplicationDestination;
use crate::k8s;
use crate::wire::record;

record! {
    pub struct AppProject as "AppProject" {
        metadata: k8s::ObjectMeta = always,
        spec: AppProjectSpec = always,
        status: AppProjectStatus,
    }

    pub struct AppProjectSpec {
        description: String,
        source_repos: Vec<String>,
        /// Where the project's apps may lie, besides the controller's namespace.
        source_namespaces: Vec<String>,
        destinations: Vec<ApplicationDestination>,
        permit_only_project_scoped_clusters: bool,
        /// Empty permits no cluster-scoped kind.
        cluster_resource_whitelist: Vec<ClusterResourceRestrictionItem>,
        cluster_resource_blacklist: Vec<ClusterResourceRestrictionItem>,
        /// Unset permits every namespaced kind, and empty permits none.
        namespace_resource_whitelist: Option<Vec<GroupKind>>,
        namespace_resource_blacklist: Vec<GroupKind>,
        /// Set, even if empty, to have orphans looked for.
        orphaned_resources: Option<OrphanedResourcesMonitorSettings>,
        sync_windows: Vec<SyncWindow>,
        roles: Vec<ProjectRole>,
        signature_keys: Vec<SignatureKey>,
        source_integrity: Option<SourceIntegrity>,
        destination_service_accounts: Vec<ApplicationDestinationServiceAccount>,
    }

    pub struct GroupKind {
        group: String = always,
        kind: String = always,
    }

    pub struct ClusterResourceRestrictionItem {
        group: String = always,
        kind: String = always,
        /// Empty means every name.
        name: String,
    }

    pub struct OrphanedResourcesMonitorSettings {
        warn: Option<bool>,
        ignore: Vec<OrphanedResourceKey>,
    }

    pub struct OrphanedResourceKey {
        group: String,
        kind: String,
        name: String,
    }

    pub struct SyncWindow {
        /// `allow` or `deny`.
        kind: String,
        schedule: String,
        duration: String,
        time_zone: String,
        applications: Vec<String>,
        namespaces: Vec<String>,
        clusters: Vec<String>,
        /// Whether an app must match each of the lists that is given, as opposed to any.
        use_and_operator as "andOperator": bool,
        manual_sync: bool,
        /// Lets a sync that started while it was permitted run to its end.
        sync_overrun: bool,
        description: String,
    }

    pub struct ProjectRole {
        name: String = always,
        description: String,
        policies: Vec<String>,
        jwt_tokens: Vec<JwtToken>,
        groups: Vec<String>,
    }

    pub struct JwtToken {
        issued_at as "iat": i64 = always,
        expires_at as "exp": i64,
        id: String,
    }

    pub struct JwtTokens {
        items: Vec<JwtToken>,
    }

    pub struct AppProjectStatus {
        jwt_tokens_by_role: BTreeMap<String, JwtTokens>,
    }

    pub struct SignatureKey {
        key_id as "keyID": String = always,
    }

    pub struct SourceIntegrity {
        git: SourceIntegrityGit = always,
    }

    pub struct SourceIntegrityGit {
        policies: Vec<SourceIntegrityGitPolicy> = always,
    }

    pub struct SourceIntegrityGitPolicy {
        repos: Vec<SourceIntegrityGitPolicyRepo> = always,
        gpg: SourceIntegrityGitPolicyGpg = always,
    }

    pub struct SourceIntegrityGitPolicyRepo {
        url: String = always,
    }

    pub struct SourceIntegrityGitPolicyGpg {
        /// `none`, `head` or `strict`.
        mode: String = always,
        keys: Vec<String> = always,
    }

    /// The account to impersonate when syncing to a destination.
    pub struct ApplicationDestinationServiceAccount {
        server: String = always,
        namespace: String,
        default_service_account: String = always,
    }
}

impl AppProject {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }
}
