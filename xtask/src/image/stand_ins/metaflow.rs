//! What Metaflow's steps need beside Python: bash, TLS, and the clients that they would otherwise install with pip.

use std::fs;
use std::path::Path;

use super::super::layer::{Layer, read};
use super::{files_below, host_program, python_library};
use crate::{Result, tools_folder};

const PACKAGES: [&str; 10] = [
    "boto3",
    "botocore",
    "certifi",
    "charset_normalizer",
    "dateutil",
    "idna",
    "jmespath",
    "requests",
    "s3transfer",
    "urllib3",
];
/// Where a compiled module has the time of its source, which in a layer is zero.
const SOURCE_TIME: std::ops::Range<usize> = 8..12;

/// `None` if the Python environment of the tests is not installed.
pub(super) fn layer() -> Result<Option<Layer>> {
    let library = python_library()?;
    let version = Path::new(library.file_name().unwrap_or_default());
    let installed = tools_folder().join("envs/python/lib").join(version).join("site-packages");
    if !installed.exists() {
        return Ok(None);
    }
    let mut layer = host_program("/bin/bash")?;
    for module in fs::read_dir(library.join("lib-dynload"))? {
        layer.libraries_of(&module?.path())?;
    }
    // Compiled modules spare each step some seconds.
    let mut add = |from: &Path, to: &Path| -> Result<()> {
        let mut content = read(from)?;
        if is_compiled(from) {
            content.get_mut(SOURCE_TIME).into_iter().for_each(|time| time.fill(0));
        }
        layer.file(to, content);
        Ok(())
    };
    for file in files_below(&library, &|folder| folder.ends_with("test"))?.iter().filter(|file| is_compiled(file)) {
        add(file, file)?;
    }
    let is_other_service =
        |folder: &Path| folder.parent().is_some_and(|it| it.ends_with("data")) && !folder.ends_with("s3");
    for package in PACKAGES {
        for file in files_below(&installed.join(package), &is_other_service)? {
            add(&file, &Path::new("/usr/lib/python3/dist-packages").join(file.strip_prefix(&installed)?))?;
        }
    }
    Ok(Some(layer))
}

fn is_compiled(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "pyc")
}
