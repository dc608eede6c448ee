//! Settings that change what a step may do or see, and that not every runtime can apply.
//!
//! Scheduling and resources are left out: on one machine they decide nothing about a step's result.

use tiphys_api::k8s::{Container, PodSpec};

use super::error::SetupError;
use crate::runtime::Security;

/// The names of those that a container asks for, itself or through its pod.
pub(super) fn asked_for(pod: &PodSpec, container: &Container) -> impl Iterator<Item = &'static str> {
    fn any<T>(list: Option<&Vec<T>>) -> bool {
        list.is_some_and(|list| !list.is_empty())
    }
    let (no_shared, no_own) = Default::default();
    let shared = pod.security_context.as_ref().unwrap_or(&no_shared);
    let own = container.security_context.as_ref().unwrap_or(&no_own);
    let capabilities = own.capabilities.as_ref();
    let settings = [
        ("dnsConfig", pod.dns_config.is_some()),
        ("hostAliases", any(pod.host_aliases.as_ref())),
        ("hostIPC", pod.host_ipc == Some(true)),
        ("hostNetwork", pod.host_network == Some(true)),
        ("hostPID", pod.host_pid == Some(true)),
        ("hostUsers", pod.host_users == Some(false)),
        ("hostname", pod.hostname.is_some()),
        ("imagePullSecrets", any(pod.image_pull_secrets.as_ref())),
        ("runtimeClassName", pod.runtime_class_name.is_some()),
        ("shareProcessNamespace", pod.share_process_namespace == Some(true)),
        ("stdin", container.stdin == Some(true)),
        ("tty", container.tty == Some(true)),
        ("volumeDevices", any(container.volume_devices.as_ref())),
        ("volumeMounts.readOnly", container.volume_mounts.iter().flatten().any(|mount| mount.read_only == Some(true))),
        ("securityContext.allowPrivilegeEscalation", own.allow_privilege_escalation == Some(false)),
        ("securityContext.appArmorProfile", own.app_armor_profile.is_some() || shared.app_armor_profile.is_some()),
        ("securityContext.capabilities.add", any(capabilities.and_then(|wanted| wanted.add.as_ref()))),
        ("securityContext.capabilities.drop", any(capabilities.and_then(|wanted| wanted.drop.as_ref()))),
        ("securityContext.privileged", own.privileged == Some(true)),
        ("securityContext.procMount", own.proc_mount.as_ref().is_some_and(|mount| mount != "Default")),
        ("securityContext.readOnlyRootFilesystem", own.read_only_root_filesystem == Some(true)),
        ("securityContext.runAsGroup", own.run_as_group.or(shared.run_as_group).is_some()),
        ("securityContext.runAsNonRoot", own.run_as_non_root.or(shared.run_as_non_root) == Some(true)),
        ("securityContext.runAsUser", own.run_as_user.or(shared.run_as_user).is_some()),
        ("securityContext.seLinuxOptions", own.se_linux_options.is_some() || shared.se_linux_options.is_some()),
        ("securityContext.seccompProfile", own.seccomp_profile.is_some() || shared.seccomp_profile.is_some()),
        ("securityContext.supplementalGroups", any(shared.supplemental_groups.as_ref())),
        ("securityContext.sysctls", any(shared.sysctls.as_ref())),
    ];
    settings.into_iter().filter_map(|(name, is_asked_for)| is_asked_for.then_some(name))
}

/// The container's own security context, over its pod's.
pub(super) fn security(pod: &PodSpec, container: &Container) -> Result<Security, SetupError> {
    let (no_shared, no_own) = Default::default();
    let shared = pod.security_context.as_ref().unwrap_or(&no_shared);
    let own = container.security_context.as_ref().unwrap_or(&no_own);
    let id = |id: Option<i64>| id.map(|id| u32::try_from(id).map_err(|_| SetupError::Id(id))).transpose();
    let security = Security {
        user: id(own.run_as_user.or(shared.run_as_user))?,
        group: id(own.run_as_group.or(shared.run_as_group))?,
        extra_groups: shared.supplemental_groups.iter().flatten().copied().chain(shared.fs_group).collect(),
        non_root: own.run_as_non_root.or(shared.run_as_non_root) == Some(true),
        no_new_privileges: own.allow_privilege_escalation == Some(false),
        read_only_root: own.read_only_root_filesystem == Some(true),
        dropped_capabilities: own.capabilities.as_ref().and_then(|wanted| wanted.drop.clone()).unwrap_or_default(),
    };
    if security.non_root && security.user == Some(0) {
        return Err(SetupError::RootForbidden);
    }
    Ok(security)
}
