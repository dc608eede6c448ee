//! Copies an output out of a container that has stopped.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use bollard::query_parameters::DownloadFromContainerOptions;
use futures_util::TryStreamExt;
use tokio::io::AsyncWriteExt;

use super::engine::describe;
use crate::error::Doing;
use crate::files;
use crate::view::{self, MAX_LINKS};

/// Copies `path` into the folder `into`, and returns where the copy is, or would be if the container had the path.
///
/// The engine reads the files, so their owner does not matter, and a link is followed inside the container.
pub(super) async fn fetch(api: &bollard::Docker, container: &str, path: &Path, into: &Path) -> io::Result<PathBuf> {
    let copy = into.join("copy").join(path.file_name().unwrap_or("root".as_ref()));
    let archive = into.join("archive.tar");
    let mut wanted = path.to_owned();
    for _ in 0..MAX_LINKS {
        files::remove_tree(into)?;
        files::create_parent(&copy)?;
        match download(api, container, &wanted, &archive).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(copy),
            other => other.doing_to("copy the output", path)?,
        }
        let (archive, to) = (archive.clone(), copy.clone());
        files::off_thread(move || unpack(&archive, &to)).await.doing_to("unpack the output", path)?;
        match fs::read_link(&copy) {
            Ok(target) => wanted = view::absolute(wanted.parent().unwrap_or(&wanted), &target),
            Err(_) => return Ok(copy),
        }
    }
    Err(view::too_many_links(path))
}

async fn download(api: &bollard::Docker, container: &str, path: &Path, to: &Path) -> io::Result<()> {
    let options = DownloadFromContainerOptions { path: path.to_string_lossy().into_owned() };
    let mut chunks = api.download_from_container(container, Some(options)).map_err(describe);
    let mut file = tokio::fs::File::create(to).await?;
    while let Some(chunk) = chunks.try_next().await? {
        file.write_all(&chunk).await?;
    }
    file.flush().await
}

/// The archive holds one entry at its top, named as the engine saw fit. That becomes `to`.
fn unpack(archive: &Path, to: &Path) -> io::Result<()> {
    let unpacked = archive.with_extension("d");
    tar::Archive::new(File::open(archive)?).unpack(&unpacked)?;
    fs::remove_file(archive)?;
    let entries = fs::read_dir(&unpacked)?.take(2).collect::<io::Result<Vec<_>>>()?;
    match &entries[..] {
        [only] => fs::rename(only.path(), to),
        _ => fs::rename(&unpacked, to),
    }
}
