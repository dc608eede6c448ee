//! Puts a step's script and input artifacts in place.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tiphys_api::names;
use tiphys_api::workflow::{ArchiveStrategy, Artifact, ArtifactLocation};

use crate::files::{self, FileError, Scratch, Unpacking, blocking};
use crate::store::Address;
use crate::{Error, Executor, StepFiles, StoreError, Task};

impl Executor {
    /// Writes the script's source, then each input artifact in order.
    pub async fn stage_inputs(&self, task: &Task, files: &dyn StepFiles) -> Result<(), Error> {
        if let Some(script) = &task.template.script {
            let path = files.resolve(names::path::SCRIPT_SOURCE).map_err(Error::Script)?;
            let source = script.source.clone();
            blocking(move || write_script(&path, &source)).await.map_err(Error::Script)?;
        }
        for artifact in &task.template.inputs.artifacts {
            let name = || artifact.name.clone();
            match (artifact.location.has_location_or_key(), artifact.optional) {
                (false, true) => continue,
                (false, false) => return Err(Error::NotSupplied(name())),
                (true, _) if artifact.path.is_empty() => return Err(Error::NoPath(name())),
                (true, _) => {}
            }
            let loaded = match files.resolve(&artifact.path) {
                Ok(target) => self.load(artifact, task.repository(), target).await,
                Err(source) => Err(FileError::At { path: artifact.path.clone().into(), source }.into()),
            };
            match loaded {
                Err(error) if artifact.optional && error.is_not_found() => {}
                loaded => loaded.map_err(|source| Error::Load { name: name(), source })?,
            }
        }
        Ok(())
    }

    /// Writes a stored artifact to `to`, as a step that took it as an input would find it.
    pub async fn export(&self, artifact: &Artifact, to: &Path) -> Result<(), Error> {
        let loaded = self.load(artifact, None, to.to_owned()).await;
        loaded.map_err(|source| Error::Load { name: artifact.name.clone(), source })
    }

    pub(crate) async fn load(
        &self,
        artifact: &Artifact,
        repository: Option<&ArtifactLocation>,
        target: PathBuf,
    ) -> Result<(), StoreError> {
        let address = Address::of(&artifact.location, repository)?;
        let (scratch, target) = blocking(move || Scratch::near(&target).map(|scratch| (scratch, target))).await?;
        let content = self.fetch(&address, &scratch).await?;
        let how = unpacking(artifact.archive.as_ref());
        let (mode, recurse) = (artifact.mode, artifact.recurse_mode);
        blocking(move || {
            files::unpack(content, how, &scratch, &target)?;
            // It may lie within the target, which a mode could make read-only.
            drop(scratch);
            if let Some(mode) = mode {
                files::set_mode(&target, mode.cast_unsigned(), recurse).map_err(FileError::from)?;
            }
            Ok(())
        })
        .await
    }
}

fn unpacking(archive: Option<&ArchiveStrategy>) -> Unpacking {
    match archive {
        Some(ArchiveStrategy { none: Some(_), .. }) => Unpacking::None,
        Some(ArchiveStrategy { tar: Some(_), .. }) => Unpacking::Tarball,
        Some(ArchiveStrategy { zip: Some(_), .. }) => Unpacking::Zip,
        _ => Unpacking::Detect,
    }
}

fn write_script(path: &Path, source: &str) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    let mut file = File::create(path)?;
    file.write_all(source.as_bytes())?;
    file.set_permissions(Permissions::from_mode(0o755))
}
