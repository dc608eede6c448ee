//! The files of a release: the archive, the image, the manifests, the Helm chart and their checksums.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::image::{self, Layer, gzip, sha256};
use crate::{Result, cargo, output_of, succeed};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const BESIDE_THE_PROGRAM: [&str; 5] = ["LICENSE", "README.md", "SECURITY.md", "docs", "examples"];
const MANIFESTS: [(&str, &[&str]); 4] = [
    ("install.yaml", &[]),
    ("install-workflows.yaml", &["--only=workflows"]),
    ("install-apps.yaml", &["--only=apps"]),
    ("crds.yaml", &["--crds-only"]),
];

pub(crate) fn default_tag() -> String {
    format!("localhost/tiphys:{VERSION}")
}

pub(crate) fn write(tiphys: &Path, launcher: &Path, tag: &str) -> Result<()> {
    let name = format!("tiphys-{VERSION}-{OS}-{ARCH}");
    let install = || {
        let mut command = Command::new(tiphys);
        command.args(["install", "--image", tag]);
        command
    };
    let mut files = vec![
        (format!("{name}.tar.gz"), archive(tiphys, &Path::new("/").join(&name))?),
        (format!("{name}-image.tar"), image::of_release(tiphys, launcher, tag)?),
        (format!("tiphys-{VERSION}.tgz"), chart(install())?),
    ];
    for (file, flags) in MANIFESTS {
        files.push((file.to_owned(), output_of(install().arg("--print").args(flags))?.into()));
    }
    let sums: Vec<_> = files.iter().map(|(file, content)| format!("{}  {file}\n", sha256(content))).collect();
    files.push(("SHA256SUMS".to_owned(), sums.concat().into()));

    let folder = cargo::target_folder().join("dist").join(VERSION);
    fs::create_dir_all(&folder)?;
    for (file, content) in files {
        let path = folder.join(file);
        fs::write(&path, content).map_err(|error| format!("{}: {error}", path.display()))?;
        println!("{}", path.canonicalize()?.display());
    }
    Ok(())
}

fn archive(tiphys: &Path, top: &Path) -> Result<Vec<u8>> {
    let mut files = Layer::default();
    files.executable(top.join("tiphys"), image::stripped(tiphys)?);
    for path in BESIDE_THE_PROGRAM {
        copy(&cargo::workspace().join(path), &top.join(path), &mut files)?;
    }
    gzip(&files.to_tar()?)
}

/// Not by `helm package`, which stamps the time on each file.
fn chart(mut install: Command) -> Result<Vec<u8>> {
    let (folder, mut files) = (tempfile::tempdir()?, Layer::default());
    succeed(install.arg("--chart").arg(folder.path()))?;
    copy(folder.path(), Path::new("/tiphys"), &mut files)?;
    gzip(&files.to_tar()?)
}

fn copy(from: &Path, to: &Path, files: &mut Layer) -> Result<()> {
    if !from.is_dir() {
        files.file(to, fs::read(from).map_err(|error| format!("{}: {error}", from.display()))?);
        return Ok(());
    }
    fs::read_dir(from)?.try_for_each(|entry| {
        let entry = entry?;
        copy(&entry.path(), &to.join(entry.file_name()), files)
    })
}
