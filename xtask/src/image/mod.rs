//! Container images, made from this machine's files with no container engine.
//!
//! The same files give the same bytes: entries are sorted, and carry no time or owner of the machine's.

mod archive;
pub(crate) mod argoexec;
mod layer;
mod product;
mod stand_ins;

use std::fs;
use std::path::{Path, PathBuf};

use self::archive::{Compression, Image};
pub(crate) use self::archive::{gzip, sha256};
pub(crate) use self::layer::{Layer, stripped};
pub(crate) use self::product::Renderers;
use crate::Result;
use crate::cargo::{self, Profile};

pub(crate) const TAG: &str = "localhost/tiphys:dev";

/// Tiphys and the launcher, for the image of a release.
pub(crate) fn build_programs() -> Result<(PathBuf, PathBuf)> {
    if !cfg!(target_os = "linux") {
        return Err("the image is made of this machine's libraries, so it must be built on Linux".into());
    }
    Ok((cargo::build_tiphys(Profile::Release)?, cargo::build_launcher(Profile::Release)?))
}

pub(crate) fn write_release(tag: &str) -> Result<()> {
    let (tiphys, launcher) = build_programs()?;
    let path = cargo::target_folder().join("tiphys-image.tar");
    fs::write(&path, of_release(&tiphys, &launcher, tag)?)?;
    println!("{}", path.canonicalize()?.display());
    Ok(())
}

pub(crate) fn of_release(tiphys: &Path, launcher: &Path, tag: &str) -> Result<Vec<u8>> {
    product::image(tiphys, launcher, tag, Renderers::Included)?.into_archive(Compression::Gzip)
}

/// One uncompressed archive for each image, as `scripts/with-cluster` takes them.
pub(crate) fn write_test_images(tiphys: &Path, launcher: &Path, folder: &Path, renderers: Renderers) -> Result<()> {
    fs::create_dir_all(folder)?;
    product::image(tiphys, launcher, TAG, renderers)?.write(&folder.join("tiphys.tar"), Compression::None)?;
    for (name, image) in stand_ins::images()? {
        image.write(&folder.join(name).with_extension("tar"), Compression::None)?;
    }
    // These are large and few tests need them, so their names keep every cluster from importing them at its start.
    argoexec::programs().map_or(Ok(()), |programs| argoexec::write(&programs, &folder.join("argoexec.oci")))?;
    stand_ins::for_metaflow()?.map_or(Ok(()), |image| image.write(&folder.join("metaflow.oci"), Compression::None))
}

/// Only what a chain of steps needs, since each of the benchmark's clusters imports them all.
pub(crate) fn write_bench_images(tiphys: &Path, launcher: &Path, argo: Option<&Path>, folder: &Path) -> Result<()> {
    let mut images = stand_ins::for_plain_steps()?;
    images.push(("tiphys", product::image(tiphys, launcher, TAG, Renderers::LeftOut)?));
    argo.map_or(Ok(()), |programs| argoexec::write(programs, &folder.join("argoexec.tar")))?;
    let write = |(name, image): (&str, Image)| image.write(&folder.join(name).with_extension("tar"), Compression::None);
    images.into_iter().try_for_each(write)
}
