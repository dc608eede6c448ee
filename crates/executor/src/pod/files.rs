//! Where a step's files and Secrets are, as the executor's containers see them.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use tiphys_api::names::path::{INPUT_ARTIFACTS, MAIN_FILESYSTEM, SCRIPT_SOURCE, SECRETS, VAR_RUN_ARGO};
use tiphys_api::workflow::Artifact;
use tiphys_launcher::Station;
use tiphys_launcher::handover::Received;

use crate::{Secrets, StepFiles};

/// As many links as Linux follows in one path.
const MAX_LINK_HOPS: usize = 40;

/// The kubelet mounts them, so the executor needs no right to read Secrets.
pub(super) struct MountedSecrets;

impl Secrets for MountedSecrets {
    fn secret(&self, name: &str, key: &str) -> Result<Vec<u8>, String> {
        let is_plain = |part: &str| !part.contains('/') && part != "..";
        if !is_plain(name) || !is_plain(key) {
            return Err(format!("{name:?} and {key:?} do not name a secret and one of its keys"));
        }
        fs::read(Path::new(SECRETS).join(name).join(key)).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => format!("secret '{name}' does not exist or does not have the key '{key}'"),
            _ => format!("cannot read key '{key}' of secret '{name}': {error}"),
        })
    }
}

/// Where `init` puts inputs so that `main` finds them at their paths.
pub(super) struct Inputs<'a> {
    pub artifacts: &'a [Artifact],
    pub mounts_of_main: Vec<PathBuf>,
}

impl StepFiles for Inputs<'_> {
    fn resolve(&self, container_path: &str) -> io::Result<PathBuf> {
        let path = Path::new(container_path);
        match self.artifacts.iter().find(|artifact| artifact.path == container_path) {
            _ if container_path == SCRIPT_SOURCE => Ok(path.to_owned()),
            Some(_) if self.mounts_of_main.iter().any(|mount| path.starts_with(mount)) => {
                below(Path::new(MAIN_FILESYSTEM), path)
            }
            Some(artifact) => Ok(Path::new(INPUT_ARTIFACTS).join(&artifact.name)),
            None => Err(io::ErrorKind::NotFound.into()),
        }
    }
}

/// Where `wait` finds outputs: among what the launcher handed over, or else in the volumes of `main`.
pub(super) struct Outputs(pub Received);

impl StepFiles for Outputs {
    fn resolve(&self, container_path: &str) -> io::Result<PathBuf> {
        match self.0.get(container_path) {
            Some(copy) => copy.clone().map_err(io::Error::other),
            None => below(Path::new(MAIN_FILESYSTEM), Path::new(container_path)),
        }
    }

    fn log(&self, container: &str) -> Option<PathBuf> {
        Station::open(Path::new(VAR_RUN_ARGO), container).ok().map(|station| station.log())
    }
}

/// Resolves `path` as if `root` were the root, so that no link of a step's leads to the executor's own files.
fn below(root: &Path, path: &Path) -> io::Result<PathBuf> {
    let reversed = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
    let mut ahead = reversed(path);
    let mut reached = PathBuf::new();
    let mut hops = 0..MAX_LINK_HOPS;
    while let Some(step) = ahead.pop() {
        match Path::new(&step).components().next() {
            Some(Component::RootDir) => reached.clear(),
            Some(Component::ParentDir) => drop(reached.pop()),
            Some(Component::Normal(name)) => match fs::read_link(root.join(&reached).join(name)) {
                Ok(target) => {
                    hops.next().ok_or(rustix::io::Errno::LOOP)?;
                    ahead.extend(reversed(&target));
                }
                // Whatever else is wrong with the path shows when it is used.
                Err(_) => reached.push(name),
            },
            _ => {}
        }
    }
    Ok(root.join(reached))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_are_followed_as_the_step_sees_them() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        fs::create_dir(root.join("v")).unwrap();
        for (link, target) in [("v/absolute", "/argo/secret"), ("v/up", "../../../v/file"), ("v/loop", "loop")] {
            symlink(target, root.join(link)).unwrap();
        }
        assert_eq!(below(root, Path::new("/v/absolute/key")).unwrap(), root.join("argo/secret/key"));
        assert_eq!(below(root, Path::new("/v/./up")).unwrap(), root.join("v/file"));
        assert!(below(root, Path::new("/v/loop")).is_err());
    }
}
