//! An image around a copy of Argo's executor that this machine already has, to run Argo beside Tiphys.

use std::path::{Path, PathBuf};

use super::archive::{Compression, Image};
use super::layer::{Layer, read};
use crate::Result;

pub(crate) const TAG: &str = "localhost/argoexec:peer";
/// Names the folder that holds `workflow-controller` and `argoexec`.
const PROGRAMS: &str = "TIPHYS_TEST_ARGO_PROGRAMS";

pub(crate) fn programs() -> Option<PathBuf> {
    std::env::var_os(PROGRAMS).map(PathBuf::from)
}

/// The program must be static, as it is in Argo's releases: Argo copies it into the images of steps.
pub(crate) fn write(programs: &Path, archive: &Path) -> Result<()> {
    let mut layer = Layer::default();
    layer.executable("/bin/argoexec", read(&programs.join("argoexec"))?);
    layer.shared_folder("/tmp");
    let (names, layers) = (vec![TAG.to_owned()], vec![layer.to_tar()?]);
    Image { names, layers, entrypoint: &["argoexec"], ..Image::default() }.write(archive, Compression::None)
}
