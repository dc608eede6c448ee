//! The fields of a pod other than its containers and volumes, and which level wins for each.

use tiphys_api::k8s::PodSpec;

use super::build::Tags;
use super::{BuildError, PodRequest, deadline};

/// The template beats the workflow. Only the node selector, affinity and tolerations are also inherited from the
/// enclosing steps or DAG, and only host aliases add up.
pub(super) fn pod_level(request: &PodRequest<'_>, tags: &mut Tags<'_, '_>) -> Result<PodSpec, BuildError> {
    let PodRequest { spec, template, boundary, .. } = *request;
    let boundary = boundary.unwrap_or(template);
    let automount = template.automount_service_account_token.or(spec.automount_service_account_token);
    if automount == Some(false) && executor_account(request).is_none() {
        return Err(BuildError::NoExecutorAccount);
    }
    let settings = PodSpec {
        restart_policy: Some("Never".into()),
        active_deadline_seconds: deadline::active_seconds(request)?,

        node_selector: first_set([&template.node_selector, &boundary.node_selector, &spec.node_selector]),
        affinity: first_set([&template.affinity, &boundary.affinity, &spec.affinity]).flatten().map(|boxed| *boxed),
        tolerations: first_set([&template.tolerations, &boundary.tolerations, &spec.tolerations]),
        scheduler_name: first_set([&template.scheduler_name, &spec.scheduler_name]),
        priority_class_name: first_set([&template.priority_class_name, &spec.pod_priority_class_name]),
        priority: template.priority.or(spec.pod_priority),
        resources: first_set([&template.pod_resources, &spec.pod_resources]).flatten(),
        resource_claims: first_set([&template.resource_claims, &spec.resource_claims]),

        service_account_name: first_set([&template.service_account_name, &spec.service_account_name]),
        automount_service_account_token: automount.filter(|mount| !mount),
        security_context: first_set([&template.security_context, &spec.security_context]).flatten().map(|boxed| *boxed),
        image_pull_secrets: first_set([&spec.image_pull_secrets]),

        host_network: spec.host_network,
        host_aliases: first_set([&[&spec.host_aliases[..], &template.host_aliases].concat()]),
        dns_policy: spec.dns_policy.clone(),
        dns_config: spec.dns_config.clone(),
        ..PodSpec::default()
    };
    tags.fill("the workflow's pod settings", settings)
}

/// The service account of the executor's containers, if it differs from the pod's.
pub(super) fn executor_account<'a>(request: &PodRequest<'a>) -> Option<&'a str> {
    let levels = [&request.template.executor, &request.spec.executor];
    levels.into_iter().flatten().map(|executor| executor.service_account_name.as_str()).find(|name| !name.is_empty())
}

fn first_set<T: Clone + Default + PartialEq, const N: usize>(levels: [&T; N]) -> Option<T> {
    let unset = T::default();
    levels.into_iter().find(|level| **level != unset).cloned()
}
