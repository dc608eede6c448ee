//! The volumes of a pod.

use std::collections::BTreeSet;

use tiphys_api::k8s::{PodSpec, Volume};

use super::build::Tags;
use super::{BuildError, PodRequest, containers};

/// Adds all of the template's volumes to `volumes`, and those of the workflow's volumes and claims that a container
/// uses. An unused claim would tie the pod to the claim's node for nothing.
pub(super) fn gather(
    request: &PodRequest<'_>,
    mut volumes: Vec<Volume>,
    spec: &PodSpec,
    tags: &mut Tags<'_, '_>,
) -> Result<Vec<Volume>, BuildError> {
    volumes.extend_from_slice(&request.template.volumes);
    let mut wanted = missing(spec, &volumes);
    for candidate in request.spec.volumes.iter().chain(request.claims) {
        if wanted.is_empty() {
            break;
        }
        // A name that this step cannot fill in belongs to another step's volume.
        if tags.fill_text("volumes", &candidate.name).is_ok_and(|name| wanted.remove(name.as_str())) {
            volumes.push(tags.fill("volumes", candidate.clone())?);
        }
    }
    Ok(volumes)
}

pub(super) fn check(spec: &PodSpec) -> Result<(), BuildError> {
    match missing(spec, spec.volumes.as_deref().unwrap_or_default()).first() {
        Some(&name) => Err(BuildError::MissingVolume(name.to_owned())),
        None => Ok(()),
    }
}

/// The names that containers use and `volumes` lacks.
fn missing<'a>(spec: &'a PodSpec, volumes: &[Volume]) -> BTreeSet<&'a str> {
    let mut used = BTreeSet::new();
    for container in containers::of(spec) {
        used.extend(container.volume_mounts.iter().flatten().map(|mount| mount.name.as_str()));
        used.extend(container.volume_devices.iter().flatten().map(|device| device.name.as_str()));
    }
    for volume in volumes {
        used.remove(volume.name.as_str());
    }
    used
}
