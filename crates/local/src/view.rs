//! A container's files as the host sees them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use crate::files;

/// As many links as Linux follows in one path.
pub(crate) const MAX_LINKS: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mount {
    pub(crate) source: PathBuf,
    pub(crate) read_only: bool,
    pub(crate) owner: Owner,
    /// The volume of which `source` is a `subPath`.
    pub(crate) part_of: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    /// The source is in the run's folder, and is made when it is first needed.
    Run,
    Host,
}

impl Mount {
    pub(crate) fn new(source: PathBuf, owner: Owner, read_only: bool) -> Self {
        Self { source, read_only, owner, part_of: None }
    }

    /// Makes a source that is still missing a folder. Until its container starts, another may yet put a file there.
    pub(crate) fn create_source(&self) -> io::Result<()> {
        self.check_source()?;
        let may_create = self.owner == Owner::Run || (self.part_of.is_some() && !self.read_only);
        if may_create { files::create_open_dir(&self.source) } else { Ok(()) }
    }

    /// Refuses a `subPath` that a link in the volume has turned to some other place of the host.
    pub(crate) fn check_source(&self) -> io::Result<()> {
        let Some(volume) = &self.part_of else { return Ok(()) };
        let Some(deepest) = self.source.ancestors().find(|path| files::is_present(path)) else { return Ok(()) };
        let is_in_volume = |real: PathBuf| volume.canonicalize().is_ok_and(|volume| real.starts_with(volume));
        if volume.starts_with(deepest) || deepest.canonicalize().is_ok_and(is_in_volume) {
            return Ok(());
        }
        let sub_path = rebase(&self.source, volume, Path::new(""));
        Err(io::Error::other(format!("subPath {} leads out of its volume", sub_path.display())))
    }
}

/// A root folder with mounts over it.
#[derive(Clone, Debug)]
pub(crate) struct View {
    pub(crate) root: PathBuf,
    /// By the path in the container. A parent sorts before what lies under it.
    pub(crate) mounts: BTreeMap<PathBuf, Mount>,
}

impl View {
    pub(crate) fn new(root: PathBuf) -> Self {
        Self { root, mounts: BTreeMap::new() }
    }

    /// The innermost mount that holds `path`, with its target.
    pub(crate) fn mount_over(&self, path: &Path) -> Option<(&PathBuf, &Mount)> {
        path.ancestors().find_map(|ancestor| self.mounts.get_key_value(ancestor))
    }

    /// Where a clean, absolute path of the container is on the host, without regard to links.
    pub(crate) fn locate(&self, path: &Path) -> PathBuf {
        match self.mount_over(path) {
            Some((target, mount)) => rebase(path, target, &mount.source),
            None => rebase(path, Path::new("/"), &self.root),
        }
    }

    /// The path that the container reaches by `path`. Links are followed as it would follow them, so none leads out.
    pub(crate) fn follow_links(&self, path: &Path) -> io::Result<PathBuf> {
        let reversed = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        let mut pending = reversed(path);
        let mut reached = PathBuf::from("/");
        let mut links = 0;
        while let Some(part) = pending.pop() {
            if part == ".." {
                reached.pop();
            } else if part != "." {
                reached.push(part);
                // A link at a mount's source is the host's to follow, and `check_source` has seen to it.
                if self.mounts.contains_key(&reached) || reached.parent().is_none() {
                    continue;
                }
                if let Ok(target) = fs::read_link(self.locate(&reached)) {
                    links += 1;
                    if links > MAX_LINKS {
                        return Err(too_many_links(path));
                    }
                    reached.pop();
                    pending.extend(reversed(&target));
                }
            }
        }
        Ok(reached)
    }

    /// Where a path of the container leads on the host. It need not exist.
    pub(crate) fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(self.locate(&self.follow_links(path)?))
    }

    /// Copies in what is mounted under an output folder of the root, where the host sees only mount points.
    pub(crate) fn fill_mount_points(&self, output: &Path) -> io::Result<()> {
        if self.mount_over(output).is_some() {
            return Ok(());
        }
        let bare = Self::new(self.root.clone());
        for (target, mount) in &self.mounts {
            if mount.owner == Owner::Run && target.starts_with(output) && files::is_present(&mount.source) {
                let Some((parent, name)) = target.parent().zip(target.file_name()) else { continue };
                let point = bare.resolve(parent)?.join(name);
                files::remove_tree(&point)?;
                files::create_parent(&point)?;
                files::copy_tree(&mount.source, &point, |_| Ok(true))?;
            }
        }
        Ok(())
    }
}

pub(crate) fn too_many_links(path: &Path) -> io::Error {
    io::Error::other(format!("{} leads through more than {MAX_LINKS} symbolic links", path.display()))
}

/// `path`, moved from under `from` to under `to`.
pub(crate) fn rebase(path: &Path, from: &Path, to: &Path) -> PathBuf {
    to.iter().chain(path.strip_prefix(from).unwrap_or(path)).collect()
}

/// `path` from the folder `base`, as an absolute path with no `.` or `..`.
pub(crate) fn absolute(base: &Path, path: &Path) -> PathBuf {
    let mut clean = PathBuf::from("/");
    for part in base.join(path).components() {
        match part {
            Component::Normal(name) => clean.push(name),
            Component::ParentDir => drop(clean.pop()),
            Component::RootDir | Component::CurDir | Component::Prefix(_) => {}
        }
    }
    clean
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn view_with_volume(dir: &Path) -> View {
        let mut view = View::new(dir.join("root"));
        let volume = Mount::new(dir.join("volume"), Owner::Run, false);
        volume.create_source().unwrap();
        fs::create_dir(&view.root).unwrap();
        view.mounts.insert("/mnt/vol".into(), volume);
        view
    }

    #[test]
    fn links_lead_through_mounts_and_never_out_of_the_root() {
        let dir = tempfile::tempdir().unwrap();
        let view = view_with_volume(dir.path());
        symlink("/mnt/vol/up", view.root.join("into-volume")).unwrap();
        symlink("../../../../etc/passwd", dir.path().join("volume/up")).unwrap();

        assert_eq!(view.resolve(Path::new("/into-volume")).unwrap(), view.root.join("etc/passwd"));
        assert_eq!(view.resolve(Path::new("/mnt/./vol/a/../b")).unwrap(), dir.path().join("volume/b"));
        assert_eq!(view.resolve(Path::new("/mnt/volume")).unwrap(), view.root.join("mnt/volume"));
    }

    #[test]
    fn a_loop_of_links_is_an_error() {
        let dir = tempfile::tempdir().unwrap();
        let view = view_with_volume(dir.path());
        symlink("/loop", view.root.join("loop")).unwrap();

        let error = view.resolve(Path::new("/loop")).unwrap_err();
        assert_eq!(error.to_string(), "/loop leads through more than 40 symbolic links");
    }
}
