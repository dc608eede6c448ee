//! Reads a folder of health scripts in the layout of Argo CD's `resource_customizations`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tiphys_gitops::health::ScriptFolder;

const SCRIPT: &str = "health.lua";

/// Takes `GROUP/KIND/health.lua`, and `KIND/health.lua` for the core group. Each error names its file.
pub fn read_health_scripts(folder: &Path) -> io::Result<ScriptFolder> {
    let mut sources = BTreeMap::new();
    for (outer, path) in subfolders(folder)? {
        let kinds = subfolders(&path)?.into_iter().map(|(kind, path)| (format!("{outer}/{kind}"), path));
        for (key, path) in kinds.chain([(outer.clone(), path)]) {
            let file = path.join(SCRIPT);
            match fs::read_to_string(&file) {
                Ok(source) => drop(sources.insert(key, source)),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(about(&file, error)),
            }
        }
    }
    if sources.is_empty() {
        return Err(about(folder, format!("there is no GROUP/KIND/{SCRIPT} in it")));
    }
    ScriptFolder::new(sources).map_err(|(key, error)| about(&folder.join(key).join(SCRIPT), error))
}

/// Without hidden ones: a mounted ConfigMap keeps a second copy of its files in `..data`.
fn subfolders(folder: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = entries.map_err(|error| about(folder, error))?;
    let named = entries.iter().map(|entry| (entry.file_name().display().to_string(), entry.path()));
    Ok(named.filter(|(name, path)| !name.starts_with('.') && path.is_dir()).collect())
}

fn about(path: &Path, problem: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("cannot load health scripts from {}: {problem}", path.display()))
}
