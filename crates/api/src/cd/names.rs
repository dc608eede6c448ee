//! Names that Argo CD's tools, and users' own manifests and scripts, rely on.

pub const DEFAULT_NAMESPACE: &str = "argocd";
pub const DEFAULT_PROJECT: &str = "default";
/// Argo CD's own, so that either product can take over the fields that the other has applied.
pub const FIELD_MANAGER: &str = "argocd-controller";
pub const IN_CLUSTER_NAME: &str = "in-cluster";
pub const IN_CLUSTER_SERVER: &str = "https://kubernetes.default.svc";

pub mod annotation {
    /// On a set: any value asks that the generators run on fresh data.
    pub const APPLICATION_SET_REFRESH: &str = "argocd.argoproj.io/application-set-refresh";
    pub const CLIENT_SIDE_APPLY_MIGRATION_MANAGER: &str = "argocd.argoproj.io/client-side-apply-migration-manager";
    pub const COMPARE_OPTIONS: &str = "argocd.argoproj.io/compare-options";
    /// On an app: a time, which confirms the prunes and deletions that were asked for before it.
    pub const DELETION_APPROVED: &str = "argocd.argoproj.io/deletion-approved";
    /// On an app: the apps that must be Synced and Healthy before its automated sync, separated by commas.
    pub const DEPENDS_ON: &str = "tiphys.dev/depends-on";
    pub const HELM_HOOK: &str = "helm.sh/hook";
    pub const HELM_HOOK_DELETE_POLICY: &str = "helm.sh/hook-delete-policy";
    pub const HELM_HOOK_WEIGHT: &str = "helm.sh/hook-weight";
    pub const HELM_RESOURCE_POLICY: &str = "helm.sh/resource-policy";
    pub const HOOK: &str = "argocd.argoproj.io/hook";
    pub const HOOK_DELETE_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";
    pub const IGNORE_DEFAULT_LINKS: &str = "argocd.argoproj.io/ignore-default-links";
    pub const IGNORE_HEALTH_CHECK: &str = "argocd.argoproj.io/ignore-healthcheck";
    pub const IGNORE_RESOURCE_UPDATES: &str = "argocd.argoproj.io/ignore-resource-updates";
    pub const INSTALLATION_ID: &str = "argocd.argoproj.io/installation-id";
    pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
    pub const LINK_PREFIX: &str = "link.argocd.argoproj.io/";
    /// On the Secret of a repository or cluster that a command made, with the value [`MANAGED_BY_ARGO_CD`].
    pub const MANAGED_BY: &str = "managed-by";
    pub const MANAGED_BY_ARGO_CD: &str = "argocd.argoproj.io";
    pub const MANIFEST_GENERATE_PATHS: &str = "argocd.argoproj.io/manifest-generate-paths";
    pub const REFRESH: &str = "argocd.argoproj.io/refresh";
    /// On a set: stands for [`APPLICATION_SET_REFRESH`] while the request is being served.
    pub const REFRESHING: &str = "tiphys.dev/refreshing";
    pub const SKIP_RECONCILE: &str = "argocd.argoproj.io/skip-reconcile";
    pub const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
    /// On an app: how long one sync may take, as a Go duration or in seconds.
    pub const SYNC_TIMEOUT: &str = "tiphys.dev/sync-timeout";
    pub const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";
    pub const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
}

pub mod label {
    /// The default of `application.instanceLabelKey`.
    pub const INSTANCE: &str = "app.kubernetes.io/instance";
    pub const PART_OF: &str = "app.kubernetes.io/part-of";
    pub const SECRET_TYPE: &str = "argocd.argoproj.io/secret-type";
}

/// The values of [`label::SECRET_TYPE`].
pub mod secret_type {
    pub const CLUSTER: &str = "cluster";
    pub const REPO_CREDS: &str = "repo-creds";
    pub const REPOSITORY: &str = "repository";
}

pub mod config_map {
    pub const KNOWN_HOSTS: &str = "argocd-ssh-known-hosts-cm";
    pub const PARAMETERS: &str = "argocd-cmd-params-cm";
    pub const SETTINGS: &str = "argocd-cm";
    pub const TLS_CERTS: &str = "argocd-tls-certs-cm";
}

pub mod finalizer {
    /// On a hook: keeps it until the sync has seen how it ended.
    pub const HOOK: &str = "argocd.argoproj.io/hook-finalizer";
    pub const POST_DELETE: &str = "post-delete-finalizer.argocd.argoproj.io";
    pub const POST_DELETE_CLEANUP: &str = "post-delete-finalizer.argocd.argoproj.io/cleanup";
    pub const PRE_DELETE: &str = "pre-delete-finalizer.argocd.argoproj.io";
    pub const PRE_DELETE_CLEANUP: &str = "pre-delete-finalizer.argocd.argoproj.io/cleanup";
    pub const RESOURCES: &str = "resources-finalizer.argocd.argoproj.io";
    pub const RESOURCES_BACKGROUND: &str = "resources-finalizer.argocd.argoproj.io/background";
    pub const RESOURCES_FOREGROUND: &str = "resources-finalizer.argocd.argoproj.io/foreground";
}

/// The types of an app's conditions. Clients tell errors from warnings by the suffix.
pub mod condition {
    pub const COMPARISON_ERROR: &str = "ComparisonError";
    pub const DELETION_ERROR: &str = "DeletionError";
    pub const EXCLUDED_RESOURCE_WARNING: &str = "ExcludedResourceWarning";
    pub const INVALID_SPEC_ERROR: &str = "InvalidSpecError";
    pub const ORPHANED_RESOURCE_WARNING: &str = "OrphanedResourceWarning";
    pub const REPEATED_RESOURCE_WARNING: &str = "RepeatedResourceWarning";
    pub const SHARED_RESOURCE_WARNING: &str = "SharedResourceWarning";
    /// Part of the spec has no effect. Argo CD has no such condition.
    pub const SPEC_WARNING: &str = "SpecWarning";
    pub const SYNC_ERROR: &str = "SyncError";
    pub const UNKNOWN_ERROR: &str = "UnknownError";
}

/// The types of a set's conditions.
pub mod set_condition {
    pub const ERROR_OCCURRED: &str = "ErrorOccurred";
    pub const PARAMETERS_GENERATED: &str = "ParametersGenerated";
    pub const RESOURCES_UP_TO_DATE: &str = "ResourcesUpToDate";
    pub const ROLLOUT_PROGRESSING: &str = "RolloutProgressing";
}

/// The reasons of a set's conditions.
pub mod set_reason {
    pub const APPLICATION_VALIDATION_ERROR: &str = "ApplicationValidationError";
    pub const CREATE_APPLICATION_ERROR: &str = "CreateApplicationError";
    pub const DELETE_APPLICATION_ERROR: &str = "DeleteApplicationError";
    pub const ERROR_OCCURRED: &str = "ErrorOccurred";
    pub const GENERATION_ERROR: &str = "ApplicationGenerationFromParamsError";
    pub const MODIFIED: &str = "ApplicationSetModified";
    pub const PARAMETERS_GENERATED: &str = "ParametersGenerated";
    pub const RENDER_TEMPLATE_PARAMS_ERROR: &str = "RenderTemplateParamsError";
    pub const ROLLOUT_COMPLETE: &str = "ApplicationSetRolloutComplete";
    pub const UP_TO_DATE: &str = "ApplicationSetUpToDate";
    pub const UPDATE_APPLICATION_ERROR: &str = "UpdateApplicationError";
}
