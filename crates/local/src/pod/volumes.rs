//! A pod's volumes, as folders of the host.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use tiphys_api::json::Json;
use tiphys_api::k8s::{Container, HostPathVolumeSource, PersistentVolumeClaimVolumeSource, Volume};
use tiphys_api::names;

use super::Node;
use super::downward::Downward;
use super::error::{SetupError, Within};
use super::expand::Expander;
use super::projection::{self, Projection};
use crate::error::Doing;
use crate::view::{self, Mount, Owner};
use crate::{files, runtime};

/// Each volume is prepared when a container first mounts it, so those of Argo's own containers cost nothing.
pub(super) struct Volumes<'a> {
    node: &'a Node,
    downward: Downward<'a>,
    folder: PathBuf,
    prepared: HashMap<&'a str, Mount>,
}

impl<'a> Volumes<'a> {
    pub(super) fn new(node: &'a Node, downward: Downward<'a>, scratch: &Path) -> Self {
        Self { node, downward, folder: scratch.join("volumes"), prepared: HashMap::new() }
    }

    /// `main` is the main container, once that exists.
    pub(super) fn mounts(
        &mut self,
        container: &'a Container,
        env: &BTreeMap<String, String>,
        expander: &mut Expander,
        main: Option<&dyn runtime::Container>,
    ) -> Result<BTreeMap<PathBuf, Mount>, SetupError> {
        let mut mounts = BTreeMap::new();
        for wanted in container.volume_mounts.iter().flatten() {
            let target = view::absolute(Path::new("/"), Path::new(&wanted.mount_path));
            // Inputs are put straight into the main container, so that is where those that mirror it find them.
            if wanted.name == names::volume::INPUT_ARTIFACTS {
                if let Some(source) = main.map(|main| main.resolve(&target)).transpose()? {
                    let part_of = source.parent().map(Path::to_owned);
                    mounts.insert(target, Mount { part_of, ..Mount::new(source, Owner::Run, false) });
                }
                continue;
            }
            let mut mount = self.volume(&wanted.name)?.clone();
            mount.read_only |= wanted.read_only == Some(true);
            let sub_path = match wanted.sub_path_expr.as_deref().filter(|text| !text.is_empty()) {
                Some(text) => expander.expand(text, env)?,
                None => wanted.sub_path.clone().unwrap_or_default(),
            };
            if !sub_path.is_empty() {
                let part = mount.source.join(projection::inside(&sub_path)?).components().collect();
                mount.part_of = Some(std::mem::replace(&mut mount.source, part));
                mount.check_source()?;
            }
            mounts.insert(target, mount);
        }
        Ok(mounts)
    }

    fn volume(&mut self, name: &'a str) -> Result<&Mount, SetupError> {
        if !self.prepared.contains_key(name) {
            let volume = self.downward.spec.volumes.iter().flatten().find(|volume| volume.name == name);
            let volume = volume.ok_or_else(|| SetupError::Unknown { kind: "volume", name: name.into() })?;
            self.prepared.insert(name, self.prepare(volume).within("volume", name)?);
        }
        Ok(&self.prepared[name])
    }

    fn prepare(&self, volume: &Volume) -> Result<Mount, SetupError> {
        let folder = self.folder.join(files::plain_name(&volume.name)?);
        if let Some(claim) = &volume.persistent_volume_claim {
            return self.claim(claim);
        }
        if let Some(host_path) = &volume.host_path {
            return self.host_path(host_path);
        }
        if projection::is_projected(volume) {
            Projection { folder: &folder, config: &self.node.config, downward: self.downward }.write(volume)?;
            return Ok(Mount::new(folder, Owner::Run, true));
        }
        // An ephemeral claim lives and dies with its pod, and a volume of no type is an emptyDir.
        if volume.empty_dir.is_none()
            && volume.ephemeral.is_none()
            && let Some(kind) = volume.to_json().as_object().and_then(|fields| fields.keys().find(|key| *key != "name"))
        {
            return Err(SetupError::Unsupported(format!("a volume of type {kind}")));
        }
        // Every pod has Argo's own, and few use it, so it is left for the runtime to make.
        if volume.name != names::volume::VAR_RUN_ARGO {
            files::create_open_dir(&folder)?;
        }
        Ok(Mount::new(folder, Owner::Run, false))
    }

    fn claim(&self, claim: &PersistentVolumeClaimVolumeSource) -> Result<Mount, SetupError> {
        let name = &claim.claim_name;
        let folder = self.node.run_dir.claim(name)?;
        if !files::is_present(&folder) {
            self.node.reporter.notice(format!(
                "claim \"{name}\" is not one that this run creates, so it starts empty, in {}",
                folder.display()
            ));
            files::create_open_dir(&folder)?;
        }
        Ok(Mount::new(folder, Owner::Run, claim.read_only == Some(true)))
    }

    fn host_path(&self, wanted: &HostPathVolumeSource) -> Result<Mount, SetupError> {
        let path = view::absolute(Path::new("/"), Path::new(&wanted.path));
        // Judged by where it really is, since a link in a shared folder can lead anywhere.
        let present = path.ancestors().find(|above| files::is_present(above)).unwrap_or(Path::new("/"));
        let real = view::rebase(&path, present, &present.canonicalize().doing_to("follow", present)?);
        let mut shares = self.node.shared_paths.iter();
        let share = shares.rfind(|share| share.path.canonicalize().is_ok_and(|shared| real.starts_with(shared)));
        let share = share.ok_or_else(|| SetupError::NotShared(wanted.path.clone()))?;

        let kind = wanted.type_.as_deref().unwrap_or_default();
        if share.writable && !files::is_present(&real) {
            match kind {
                "" | "DirectoryOrCreate" => files::create_dir(&real)?,
                "FileOrCreate" => drop(File::create_new(&real).doing_to("create", &real)?),
                _ => {}
            }
        }
        if !is_of_kind(fs::metadata(&real).doing_to("find", &path)?.file_type(), kind) {
            return Err(SetupError::HostPathType { path: wanted.path.clone(), kind: kind.into() });
        }
        Ok(Mount::new(real, Owner::Host, !share.writable))
    }
}

fn is_of_kind(found: fs::FileType, kind: &str) -> bool {
    match kind {
        "Directory" | "DirectoryOrCreate" => found.is_dir(),
        "File" | "FileOrCreate" => found.is_file(),
        "Socket" => found.is_socket(),
        "CharDevice" => found.is_char_device(),
        "BlockDevice" => found.is_block_device(),
        other => other.is_empty(),
    }
}
