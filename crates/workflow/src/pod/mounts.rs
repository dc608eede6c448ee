//! The folders through which the executor and the step hand each other files.

use std::path::Path;

use tiphys_api::k8s::{Container, EmptyDirVolumeSource, Volume, VolumeMount};
use tiphys_api::names::{path, volume};
use tiphys_api::workflow::{Artifact, Template};

use super::BuildError;
use super::containers::Containers;

/// The executor's `/tmp`, which lets it run on a read-only root.
const EXECUTOR_TMP: &str = "tmp-dir-argo";

/// Adds the mounts, and returns the volumes that they need.
pub(super) fn mount_step_files(template: &Template, containers: &mut Containers) -> Result<Vec<Volume>, BuildError> {
    let mut volumes = vec![volume::VAR_RUN_ARGO, EXECUTOR_TMP];
    if !template.inputs.artifacts.is_empty() {
        volumes.push(volume::INPUT_ARTIFACTS);
        mount_input_artifacts(&template.inputs.artifacts, containers)?;
    }
    if template.script.is_some() {
        volumes.push(volume::STAGING);
        add(&mut containers.init, [mount(volume::STAGING, path::STAGING)]);
        if let Some(main) = containers.main() {
            add(main, [mount(volume::STAGING, path::STAGING)]);
        }
    }

    let of_main = mounts_of_main(containers);
    for user in containers.user_inits.iter_mut().chain(&mut containers.sidecars) {
        if user.mirror_volume_mounts == Some(true) {
            add(&mut user.container, of_main.iter().cloned());
        }
    }
    if let Some(wait) = &mut containers.wait {
        add(wait, of_main.iter().map(as_the_executor_sees_it));
    }
    for executor in containers.executors() {
        let own_part = Some(executor.name.clone());
        add(executor, [VolumeMount { sub_path: own_part, ..mount(EXECUTOR_TMP, "/tmp") }]);
    }
    for container in containers.all() {
        add(container, [mount(volume::VAR_RUN_ARGO, path::VAR_RUN_ARGO)]);
    }
    let empty_dir = |name: &str| Volume {
        name: name.into(),
        empty_dir: Some(EmptyDirVolumeSource::default()),
        ..Volume::default()
    };
    Ok(volumes.into_iter().map(empty_dir).collect())
}

/// An artifact whose path lies in one of the step's volumes is written there. Any other is mounted over the image.
fn mount_input_artifacts(artifacts: &[Artifact], containers: &mut Containers) -> Result<(), BuildError> {
    let declared = mounts_of_main(containers);
    add(&mut containers.init, [mount(volume::INPUT_ARTIFACTS, path::INPUT_ARTIFACTS)]);
    add(&mut containers.init, declared.iter().map(as_the_executor_sees_it));
    let Some(main) = containers.main() else { return Ok(()) };
    for artifact in artifacts {
        let path = clean_path(artifact)?;
        let is_absent = artifact.optional && !artifact.location.has_location_or_key();
        let is_in_volume = declared.iter().any(|mount| Path::new(&path).starts_with(&mount.mount_path));
        if !is_absent && !is_in_volume {
            add(main, [VolumeMount { sub_path: Some(artifact.name.clone()), ..mount(volume::INPUT_ARTIFACTS, &path) }]);
        }
    }
    Ok(())
}

fn clean_path(artifact: &Artifact) -> Result<String, BuildError> {
    let names: Vec<_> = artifact.path.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    if artifact.path.is_empty() {
        Err(BuildError::NoArtifactPath(artifact.name.clone()))
    } else if names.contains(&"..") {
        Err(BuildError::ArtifactPathTraversal(artifact.name.clone()))
    } else {
        Ok(format!("{}{}", if artifact.path.starts_with('/') { "/" } else { "" }, names.join("/")))
    }
}

fn mounts_of_main(containers: &mut Containers) -> Vec<VolumeMount> {
    containers.main().and_then(|main| main.volume_mounts.clone()).unwrap_or_default()
}

/// Writable even if the step's is not: the executor puts inputs there, and mounts nest.
fn as_the_executor_sees_it(mount: &VolumeMount) -> VolumeMount {
    let mount_path = format!("{}/{}", path::MAIN_FILESYSTEM, mount.mount_path.trim_matches('/'));
    VolumeMount { mount_path, read_only: None, recursive_read_only: None, mount_propagation: None, ..mount.clone() }
}

/// The paths of `main` at which an executor's container sees the same files.
pub(super) fn shared<'a>(main: &'a Container, executor: &'a Container) -> impl Iterator<Item = &'a str> {
    let is_mirrored = |mount: &&VolumeMount| {
        executor.volume_mounts.iter().flatten().any(|own| *own == as_the_executor_sees_it(mount))
    };
    main.volume_mounts.iter().flatten().filter(is_mirrored).map(|mount| mount.mount_path.as_str())
}

pub(super) fn mount(volume: &str, path: &str) -> VolumeMount {
    VolumeMount { name: volume.into(), mount_path: path.into(), ..VolumeMount::default() }
}

/// Kubernetes refuses two mounts at one path, so the first stays.
pub(super) fn add(container: &mut Container, mounts: impl IntoIterator<Item = VolumeMount>) {
    let present = container.volume_mounts.get_or_insert_default();
    for mount in mounts {
        if !present.iter().any(|other| other.mount_path == mount.mount_path) {
            present.push(mount);
        }
    }
}
