//! Gathers what a step left behind: its result, parameters, artifacts and logs.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use flate2::Compression;
use tiphys_api::workflow::{ArchiveStrategy, Artifact, ArtifactLocation, LocationError, Parameter};

use crate::files::{self, Content, Packing, blocking};
use crate::store::{self, Address, Setting};
use crate::{Collected, Error, Executor, StepFiles, StoreError, Task};

/// As in Argo, a longer result keeps its end.
const MAX_RESULT_BYTES: usize = 256 << 10;
/// A parameter lives in the workflow's status. This leaves room for the list of a very large loop.
pub(crate) const MAX_PARAMETER_BYTES: usize = 16 << 20;

impl Executor {
    /// Does the work of Argo's `wait` container once the main containers have ended, whether or not they succeeded.
    ///
    /// `stdout` is the file that holds the standard output of `main`, if it started.
    pub async fn collect_outputs(&self, task: &Task, files: &dyn StepFiles, stdout: Option<&Path>) -> Collected {
        let declared = &task.template.outputs;
        let mut collected = Collected::default();
        if task.capture_result
            && task.template.has_result()
            && let Some(stdout) = stdout
        {
            collected.outputs.result = collected.keep(read_result(stdout.to_owned()).await);
        }
        for parameter in &declared.parameters {
            let value = collected.keep(read_parameter(parameter, files).await).flatten();
            collected.outputs.parameters.push(Parameter { value, ..parameter.clone() });
        }
        for artifact in &declared.artifacts {
            match self.save_output(artifact, task, files).await {
                Err(Error::MissingOutput { .. }) if artifact.optional => {}
                saved => collected.keep_artifact(saved),
            }
        }
        if task.archives_logs() {
            for container in task.template.main_container_names() {
                if let Some(log) = files.log(container) {
                    match self.save_log(container, log, task).await {
                        // The container never started.
                        Err(Error::MissingOutput { .. }) => {}
                        saved => collected.keep_artifact(saved),
                    }
                }
            }
        }
        collected
    }

    async fn save_output(&self, artifact: &Artifact, task: &Task, files: &dyn StepFiles) -> Result<Artifact, Error> {
        let name = &artifact.name;
        if artifact.path.is_empty() {
            return Err(Error::NoPath(name.clone()));
        }
        let packing = packing(artifact)?;
        let source = existing(files.resolve(&artifact.path)).await;
        let source = source.map_err(|error| unreadable("artifact", name, &artifact.path, error))?;
        // The name that the step knows: the path on the host may end differently.
        let root = Path::new(&artifact.path).file_name().unwrap_or(name.as_ref());
        let file_name = match packing {
            Some(Packing::Tarball(_)) => format!("{name}.tgz"),
            Some(Packing::Zip) => format!("{name}.zip"),
            None => root.to_string_lossy().into_owned(),
        };
        let upload = Upload { source, file_name, packing: packing.map(|packing| (packing, root.to_owned())) };
        self.save(artifact.clone(), upload, task).await
    }

    async fn save_log(&self, container: &str, log: PathBuf, task: &Task) -> Result<Artifact, Error> {
        let (name, file_name) = (format!("{container}-logs"), format!("{container}.log"));
        let source = existing(Ok(log)).await.map_err(|error| unreadable("artifact", &name, &file_name, error))?;
        self.save(Artifact { name, ..Artifact::default() }, Upload { source, file_name, packing: None }, task).await
    }

    /// Stores the upload, and returns the artifact with its location.
    async fn save(&self, mut artifact: Artifact, upload: Upload, task: &Task) -> Result<Artifact, Error> {
        match self.upload(&mut artifact.location, upload, task.repository()).await {
            Ok(()) => Ok(artifact),
            Err(source) => Err(Error::Save { name: artifact.name, source }),
        }
    }

    async fn upload(
        &self,
        location: &mut ArtifactLocation,
        Upload { source, file_name, packing }: Upload,
        repository: Option<&ArtifactLocation>,
    ) -> Result<(), StoreError> {
        if !location.has_location_or_key() {
            let repository = repository.ok_or(LocationError::NoRepository)?;
            *location = ArtifactLocation { archive_logs: None, ..repository.clone() };
            location.append_to_key(&file_name)?;
            // A local run's repository is its folder, so any store here is the template's own, which later steps lack.
            if self.access.setting == Setting::Pod {
                *location = store::key_only(location)?;
            }
        }
        let address = Address::of(location, repository)?;
        let folder = self.folder.clone();
        let (content, scratch) = blocking(move || {
            let scratch = folder.scratch()?;
            let Some((packing, root)) = packing else { return Ok((Content::Borrowed(source), scratch)) };
            let archive = scratch.path().join("archive");
            files::pack(&source, &root, packing, &archive).map(|()| (Content::Disposable(archive), scratch))
        })
        .await?;
        self.put(&address, content, scratch).await
    }
}

struct Upload {
    source: PathBuf,
    /// The end of its key, unless the artifact has a key of its own.
    file_name: String,
    /// How it is packed, and what it is called inside.
    packing: Option<(Packing, OsString)>,
}

impl Collected {
    /// One output's failure does not cost the others.
    fn keep<T>(&mut self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|error| self.error.get_or_insert(error)).ok()
    }

    fn keep_artifact(&mut self, saved: Result<Artifact, Error>) {
        let artifact = self.keep(saved);
        self.outputs.artifacts.extend(artifact);
    }
}

fn packing(artifact: &Artifact) -> Result<Option<Packing>, Error> {
    let level = match &artifact.archive {
        Some(ArchiveStrategy { none: Some(_), .. }) => return Ok(None),
        Some(ArchiveStrategy { zip: Some(_), .. }) => return Ok(Some(Packing::Zip)),
        Some(ArchiveStrategy { tar: Some(tar), .. }) => tar.compression_level,
        _ => None,
    };
    // The negative levels are Go's: -1 is the default and -2 is Huffman coding alone.
    Ok(Some(Packing::Tarball(match level {
        None | Some(-1) => Compression::default(),
        Some(-2) => Compression::fast(),
        Some(level @ 0..=9) => Compression::new(level.unsigned_abs()),
        Some(level) => return Err(Error::CompressionLevel { name: artifact.name.clone(), level }),
    })))
}

async fn existing(path: io::Result<PathBuf>) -> io::Result<PathBuf> {
    let path = path?;
    let found = tokio::fs::symlink_metadata(&path).await?;
    if found.is_file() || found.is_dir() { Ok(path) } else { Err(io::Error::other("not a regular file or directory")) }
}

fn unreadable(kind: &'static str, name: &str, path: &str, source: io::Error) -> Error {
    let (name, path) = (name.to_owned(), path.to_owned());
    if files::is_absence(&source) {
        Error::MissingOutput { kind, name, path }
    } else {
        Error::UnreadableOutput { kind, name, path, source }
    }
}

async fn read_result(stdout: PathBuf) -> Result<String, Error> {
    let tail = blocking(move || files::read_tail(&stdout, MAX_RESULT_BYTES + 1)).await.map_err(Error::Result)?;
    let text = without_last_newline(&tail);
    let mut start = text.len().saturating_sub(MAX_RESULT_BYTES);
    if tail.len() > MAX_RESULT_BYTES {
        // Do not begin in the middle of a character.
        start += text[start..].iter().take(3).take_while(|byte| *byte & 0xC0 == 0x80).count();
    }
    Ok(String::from_utf8_lossy(&text[start..]).into_owned())
}

/// The value of a parameter that comes from a file; any other keeps the value that it has.
async fn read_parameter(parameter: &Parameter, files: &dyn StepFiles) -> Result<Option<String>, Error> {
    let Some(from) = parameter.value_from.as_deref().filter(|from| !from.path.is_empty()) else {
        return Ok(parameter.value.clone());
    };
    let path = files.resolve(&from.path);
    let bytes = match (blocking(move || files::read_head(&path?, MAX_PARAMETER_BYTES + 1)).await, &from.default) {
        (Ok(bytes), _) if bytes.len() > MAX_PARAMETER_BYTES => {
            return Err(Error::ParameterTooLarge(parameter.name.clone()));
        }
        (Ok(bytes), _) => bytes,
        (Err(error), Some(default)) if files::is_absence(&error) => default.clone().into_bytes(),
        (Err(error), _) => return Err(unreadable("parameter", &parameter.name, &from.path, error)),
    };
    Ok(Some(String::from_utf8_lossy(without_last_newline(&bytes)).into_owned()))
}

fn without_last_newline(bytes: &[u8]) -> &[u8] {
    bytes.strip_suffix(b"\n").unwrap_or(bytes)
}
