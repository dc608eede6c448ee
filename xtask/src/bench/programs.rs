//! The programs that are measured.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::cargo::{self, Profile};
use crate::{Result, image};

#[derive(clap::Args)]
#[group(id = "programs")]
pub(super) struct Args {
    /// A `tiphys` that is built already [default: make a release build]
    #[arg(long, value_name = "PROGRAM")]
    tiphys: Option<PathBuf>,
    /// A static launcher that is built already [default: make a release build]
    #[arg(long, value_name = "PROGRAM")]
    launcher: Option<PathBuf>,
    /// A folder with Argo's `workflow-controller`, and a static `argoexec` for the workloads on a real kubelet
    #[arg(long, value_name = "FOLDER")]
    pub(super) argo_workflows: Option<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Programs {
    pub(super) tiphys: PathBuf,
    pub(super) argo_workflows: Option<PathBuf>,
}

impl Args {
    pub(super) fn programs(&self) -> Result<Programs> {
        let tiphys = self.tiphys.as_deref().map_or_else(|| cargo::build_tiphys(Profile::Release), existing)?;
        let argo_workflows = self.argo_workflows.as_deref().map(existing).transpose()?;
        argo_workflows.as_ref().map(|folder| existing(&folder.join("workflow-controller"))).transpose()?;
        Ok(Programs { tiphys, argo_workflows })
    }

    pub(super) fn write_images(&self, programs: &Programs, with_argo: bool, folder: &Path) -> Result<()> {
        let launcher = self.launcher.as_deref().map_or_else(|| cargo::build_launcher(Profile::Release), existing)?;
        let argo = programs.argo_workflows.as_ref().filter(|_| with_argo);
        image::write_bench_images(&programs.tiphys, &launcher, argo.map(PathBuf::as_path), folder)
    }
}

fn existing(path: &Path) -> Result<PathBuf> {
    Ok(path.canonicalize().map_err(|error| format!("{}: {error}", path.display()))?)
}
