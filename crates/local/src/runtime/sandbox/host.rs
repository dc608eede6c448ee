//! What of the host a sandbox shows. It is looked up once in a run.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::SharedPath;
use crate::files::RunDir;
use crate::runtime::host_programs;

/// Where hosts keep programs, libraries and their settings.
const SYSTEM_FOLDERS: [&str; 13] =
    ["/bin", "/etc", "/gnu", "/lib", "/lib32", "/lib64", "/libx32", "/nix", "/opt", "/sbin", "/snap", "/sys", "/usr"];
const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Debug)]
pub(super) struct Host {
    pub(super) folders: Vec<PathBuf>,
    /// System folders that are links, as `/bin` is on most hosts, with where they lead.
    pub(super) links: Vec<(PathBuf, PathBuf)>,
    /// Paths under system folders that steps must not read. None lies in another.
    pub(super) hidden: BTreeSet<PathBuf>,
    pub(super) shared: Vec<SharedPath>,
    pub(super) search_path: String,
    pub(super) python3: Option<PathBuf>,
    /// The real file behind `/etc/resolv.conf`, which is often in `/run`.
    pub(super) resolver_config: Option<PathBuf>,
    pub(super) hosts_file: String,
}

impl Host {
    pub(super) fn survey(run_dir: &RunDir, shared: Vec<SharedPath>) -> Self {
        let (mut folders, mut links) = (Vec::new(), Vec::new());
        for folder in SYSTEM_FOLDERS.map(PathBuf::from) {
            match fs::read_link(&folder) {
                Ok(target) => links.push((folder, target)),
                Err(_) if folder.is_dir() => folders.push(folder),
                Err(_) => {}
            }
        }

        let mut hidden: BTreeSet<_> = own_home().into_iter().chain([run_dir.path().to_owned()]).collect();
        if rustix::process::geteuid().is_root() {
            hidden.extend(private_entries(Path::new("/etc")));
            hidden.extend(Path::new("/sys/firmware").canonicalize());
        }
        hidden.retain(|path| folders.iter().any(|folder| path.starts_with(folder) && path != folder));
        let all = hidden.clone();
        hidden.retain(|path| !path.ancestors().skip(1).any(|above| all.contains(above)));

        let is_system = |path: &Path| {
            folders.iter().any(|folder| path.starts_with(folder)) && !hidden.iter().any(|h| path.starts_with(h))
        };
        let search_path = search_path(is_system);
        Self {
            python3: host_programs::find_python3(OsStr::new(&search_path)),
            resolver_config: Path::new("/etc/resolv.conf").canonicalize().ok(),
            hosts_file: fs::read_to_string("/etc/hosts").unwrap_or_default(),
            folders,
            links,
            hidden,
            shared,
            search_path,
        }
    }
}

/// Service accounts have homes such as `/usr/sbin`, which are not theirs and must stay.
fn own_home() -> Option<PathBuf> {
    let home = std::env::home_dir()?.canonicalize().ok()?;
    (home.metadata().ok()?.uid() == rustix::process::geteuid().as_raw()).then_some(home)
}

/// What an ordinary user could not read under `top`. Root owns it, so it needs no capability to read it.
fn private_entries(top: &Path) -> Vec<PathBuf> {
    let mut private = Vec::new();
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                continue;
            }
            match entry.metadata() {
                Ok(found) if !is_public(&found) => private.push(entry.path()),
                Ok(found) if found.is_dir() => pending.push(entry.path()),
                _ => {}
            }
        }
    }
    private
}

pub(super) fn is_public(found: &fs::Metadata) -> bool {
    let needed = if found.is_dir() { 0o005 } else { 0o004 };
    found.mode() & needed == needed
}

/// The usual folders of an image, then the host's others that a step can see, such as those of `/opt` or `/nix`.
fn search_path(is_system: impl Fn(&Path) -> bool) -> String {
    let mut folders: Vec<PathBuf> = std::env::split_paths(USUAL_PATH).collect();
    for folder in std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()) {
        if let Ok(real) = folder.canonicalize()
            && is_system(&real)
            && !folders.contains(&real)
        {
            folders.push(real);
        }
    }
    folders.iter().filter_map(|folder| folder.to_str()).collect::<Vec<_>>().join(":")
}
