//! Puts a container's spec in the engine's terms.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use bollard::models::{ContainerCreateBody, HostConfig, HostConfigLogConfig, Mount, MountType, PortBinding};

use super::engine::Engine;
use super::images::Present;
use crate::runtime::{ContainerSpec, Limits, Network, PodSpec, Security};

/// Engines refuse a smaller memory limit.
const MIN_MEMORY_BYTES: i64 = 6 * 1024 * 1024;
const MIN_MILLICORES: i64 = 10;

/// What every container of a run has.
pub(super) fn base(image: &Present, labels: HashMap<String, String>) -> ContainerCreateBody {
    let host_config = HostConfig {
        // Output is read as it comes and kept in the run's folder, so the engine needs no copy.
        log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
        // Under SELinux a container could not otherwise use its volumes.
        security_opt: Some(vec!["label=disable".into()]),
        ..Default::default()
    };
    ContainerCreateBody {
        image: Some(image.id.clone()),
        labels: Some(labels),
        host_config: Some(host_config),
        ..Default::default()
    }
}

/// Gives the container a network of its own, with the pod's names and ports.
pub(super) fn own_network(body: &mut ContainerCreateBody, pod: &PodSpec, engine: &Engine) {
    let host_config = body.host_config.get_or_insert_default();
    let aliases = pod.host_aliases.iter().map(|alias| format!("{}:{}", alias.hostname, alias.ip));
    host_config.extra_hosts = Some(aliases.collect());
    if matches!(pod.network, Network::Host) {
        host_config.network_mode = Some("host".into());
        return;
    }
    host_config.network_mode = Some("bridge".into());
    body.hostname = Some(pod.hostname.clone());
    if !engine.routes_to_containers {
        let ports = pod.probed_ports.iter().map(|port| format!("{port}/tcp"));
        let any_local_port = PortBinding { host_ip: Some("127.0.0.1".into()), host_port: Some(String::new()) };
        host_config.port_bindings =
            Some(ports.clone().map(|port| (port, Some(vec![any_local_port.clone()]))).collect());
        body.exposed_ports = Some(ports.collect());
    }
}

pub(super) fn command(body: &mut ContainerCreateBody, spec: &ContainerSpec) {
    // As in Kubernetes: a command replaces the image's entrypoint and arguments, and arguments alone only the latter.
    body.entrypoint = (!spec.command.is_empty()).then(|| spec.command.clone());
    body.cmd = (!spec.args.is_empty()).then(|| spec.args.clone());
    body.env = Some(spec.env.iter().map(|(name, value)| format!("{name}={value}")).collect());
    body.working_dir = spec.working_dir.as_ref().map(|folder| folder.to_string_lossy().into_owned());
}

pub(super) fn security(body: &mut ContainerCreateBody, security: &Security, image: &Present) -> io::Result<()> {
    let user = security.user.map(|user| user.to_string()).or_else(|| image.user.clone());
    let user = user.as_deref().map_or("0", |user| user.split(':').next().unwrap_or(user));
    if security.non_root && matches!(user, "0" | "root") {
        return Err(io::Error::other("it has runAsNonRoot, and its image would run as root"));
    }
    body.user = match (security.user, security.group) {
        (_, Some(group)) => Some(format!("{user}:{group}")),
        (Some(_), None) => Some(user.to_owned()),
        (None, None) => None,
    };

    let host_config = body.host_config.get_or_insert_default();
    host_config.group_add = Some(security.extra_groups.iter().map(i64::to_string).collect());
    host_config.cap_drop = Some(security.dropped_capabilities.clone());
    host_config.readonly_rootfs = Some(security.read_only_root);
    if security.no_new_privileges {
        host_config.security_opt.get_or_insert_default().push("no-new-privileges".into());
    }
    Ok(())
}

pub(super) fn limits(body: &mut ContainerCreateBody, limits: &Limits, engine: &Engine) {
    let host_config = body.host_config.get_or_insert_default();
    host_config.memory = limits.memory_bytes.filter(|_| engine.limits_memory).map(|bytes| bytes.max(MIN_MEMORY_BYTES));
    host_config.memory_swap = host_config.memory;
    // Docker refuses a limit above what the machine has, where there is nothing to limit.
    let millicores = limits.millicores.filter(|millicores| engine.limits_cpu && *millicores < engine.cores * 1000);
    host_config.nano_cpus = millicores.map(|millicores| millicores.max(MIN_MILLICORES) * 1_000_000);
}

pub(super) fn bind(body: &mut ContainerCreateBody, source: &Path, target: &Path, read_only: bool) {
    body.host_config.get_or_insert_default().mounts.get_or_insert_default().push(Mount {
        typ: Some(MountType::BIND),
        source: Some(source.to_string_lossy().into_owned()),
        target: Some(target.to_string_lossy().into_owned()),
        read_only: Some(read_only),
        ..Default::default()
    });
}
