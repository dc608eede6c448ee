//! The pod of a plugin template: the executor, with the plugins that it asks as its sidecars.

use tiphys_api::k8s::{Container, EmptyDirVolumeSource, Pod, SecretVolumeSource, Volume, VolumeMount};
use tiphys_api::names::{container, path, volume};
use tiphys_api::workflow::{ExecutorPlugin, Template};

use super::credentials::TOKEN_PATH;
use super::environment::literal;
use super::http::{HttpPodRequest, build_errand};
use super::{BuildError, containers, mounts};

/// JSON lists, which give each plugin's container and where it listens.
const NAMES: &str = "ARGO_PLUGIN_NAMES";
const ADDRESSES: &str = "ARGO_PLUGIN_ADDRESSES";
/// Most plugins are small servers that, as a container's first process, do not hear SIGTERM. They have answered by then.
const GRACE_SECONDS: i64 = 3;

/// Each plugin must have a port.
pub fn build_plugin(
    request: &HttpPodRequest<'_>,
    template: &Template,
    plugins: &[ExecutorPlugin],
) -> Result<Pod, BuildError> {
    let mut pod = build_errand(request, "plugin", template.clone())?;
    let spec = pod.spec.get_or_insert_default();
    let volumes = spec.volumes.get_or_insert_default();
    let empty_dir = Some(EmptyDirVolumeSource::default());
    volumes.push(Volume { name: volume::VAR_RUN_ARGO.into(), empty_dir, ..Volume::default() });
    let sidecars: Vec<_> = plugins.iter().enumerate().map(|(index, it)| sidecar(index, it, volumes)).collect();

    let names: Vec<_> = sidecars.iter().map(|it| it.name.as_str()).collect();
    let ports = sidecars.iter().map(|it| it.ports.iter().flatten().next().map_or(0, |port| port.container_port));
    let addresses: Vec<_> = ports.map(|port| format!("http://localhost:{port}")).collect();
    let variables = [(NAMES, serde_json::json!(names)), (ADDRESSES, serde_json::json!(addresses))];
    let mut init = containers::executor(container::INIT, "plugin-tokens", template, request.config);
    for executor in spec.containers.iter_mut().chain([&mut init]) {
        executor.env.get_or_insert_default().extend(variables.iter().map(|(name, it)| literal(name, it.to_string())));
        mounts::add(executor, [mounts::mount(volume::VAR_RUN_ARGO, path::VAR_RUN_ARGO)]);
    }
    spec.init_containers = Some([init].into_iter().chain(sidecars).collect());
    spec.termination_grace_period_seconds.get_or_insert(GRACE_SECONDS);
    Ok(pod)
}

/// As an init container that is always restarted, it starts before the executor, and does not keep the pod from ending.
fn sidecar(index: usize, plugin: &ExecutorPlugin, volumes: &mut Vec<Volume>) -> Container {
    let mut container = Container { restart_policy: Some("Always".into()), ..plugin.spec.sidecar.container.clone() };
    let read_only = |name: &str, path| VolumeMount { read_only: Some(true), ..mounts::mount(name, path) };
    // It sees only its own token.
    let own =
        VolumeMount { sub_path: Some(container.name.clone()), ..read_only(volume::VAR_RUN_ARGO, path::VAR_RUN_ARGO) };

    // Kubernetes gives the workflow's token to every container that has nothing at that path.
    let mut identity = Volume { name: format!("plugin-account-{index}"), ..Volume::default() };
    if plugin.spec.sidecar.automount_service_account_token {
        let secret =
            format!("{}-executor-plugin.service-account-token", plugin.metadata.name.as_deref().unwrap_or_default());
        identity.secret = Some(SecretVolumeSource { secret_name: Some(secret), ..SecretVolumeSource::default() });
    } else {
        identity.empty_dir = Some(EmptyDirVolumeSource::default());
    }
    mounts::add(&mut container, [own, read_only(&identity.name, TOKEN_PATH)]);
    volumes.push(identity);
    container
}
