//! Lays out a step's root: a folder on disk, with the host's system folders and the pod's volumes mounted over it.
//!
//! A step may declare a path inside a read-only folder of the host, such as `/usr/local/bin/tool`. Each folder on the
//! way there is then *opened*: it becomes a folder of the step's own, in which the host's entries are mounted one by one.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::host::{self, Host};
use super::protocol::{Access, Bind};
use crate::error::Doing;
use crate::files;
use crate::runtime::{ContainerSpec, PodSpec};
use crate::view::{Mount, Owner, View};

/// The last folder of `PATH`, for programs that images have and hosts may lack.
pub(super) const FALLBACK_PROGRAMS: &str = "/run/tiphys";
pub(super) const HOME: &str = "/root";

/// An output that names files of the host starts as a copy of them, of at most this size.
const MAX_COPIED_HOST_BYTES: u64 = 256 * 1024 * 1024;

const FOLDERS: [&str; 7] = ["/dev/pts", "/dev/shm", "/proc", HOME, FALLBACK_PROGRAMS, "/tmp", "/var/tmp"];
const DEVICES: [&str; 6] = ["/dev/full", "/dev/null", "/dev/random", "/dev/tty", "/dev/urandom", "/dev/zero"];
const LINKS: [(&str, &str); 6] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/var/run", "../run"),
];

#[derive(Debug)]
pub(super) struct Layout {
    pub(super) view: View,
    pub(super) working_dir: PathBuf,
    /// Hidden paths that are still under a mount of the host's, and so need covering.
    hidden: BTreeSet<PathBuf>,
    /// Folders above outputs that the host has, as an image would, but does not share: `/var/log`, say.
    folders: Vec<PathBuf>,
    /// Beside the root, for files that are mounted into it.
    aside: PathBuf,
}

impl Layout {
    /// Decides the mounts. Afterwards inputs can be put where `view` says.
    pub(super) fn plan(host: &Host, spec: &ContainerSpec) -> io::Result<Self> {
        let working_dir = spec.working_dir.clone().unwrap_or_else(|| "/".into());
        let mut layout = Self::of_host(host, &spec.pod, spec.root(), working_dir)?;
        for (target, mount) in &spec.mounts {
            layout.mount(target, mount.clone())?;
        }
        for input in &spec.files.inputs {
            layout.make_room_for_input(&layout.working_dir.join(input))?;
        }
        for output in &spec.files.outputs {
            layout.make_room_for_output(&layout.working_dir.join(output))?;
        }
        layout.open(&layout.view.follow_links(&layout.working_dir)?)?;
        Ok(layout)
    }

    /// What every step sees.
    pub(super) fn of_host(host: &Host, pod: &PodSpec, root: PathBuf, working_dir: PathBuf) -> io::Result<Self> {
        let aside = root.with_added_extension("aside");
        let folders = vec!["/tmp".into()];
        let mut layout = Self { view: View::new(root), working_dir, hidden: host.hidden.clone(), folders, aside };
        files::create_dir(&layout.view.root)?;
        files::create_dir(&layout.aside)?;
        layout.create_skeleton(host)?;

        for path in host.folders.iter().map(PathBuf::as_path).chain(DEVICES.map(Path::new)) {
            if path.exists() {
                layout.view.mounts.insert(path.to_owned(), host_mount(path.to_owned()));
            }
        }
        layout.add_network_files(host, pod)?;
        for shared in &host.shared {
            let source = shared.path.canonicalize().doing_to("share", &shared.path)?;
            layout.mount(&shared.path, Mount::new(source, Owner::Host, !shared.writable))?;
        }
        Ok(layout)
    }

    fn create_skeleton(&self, host: &Host) -> io::Result<()> {
        let at = |path: &str| self.view.locate(Path::new(path));
        for folder in FOLDERS {
            files::create_dir(&at(folder))?;
        }
        fs::set_permissions(at("/tmp"), Permissions::from_mode(0o1777))?;
        for (link, target) in LINKS {
            symlink(target, at(link))?;
        }
        for (link, target) in &host.links {
            symlink(target, self.view.locate(link))?;
        }
        host.python3.iter().try_for_each(|python3| symlink(python3, at(FALLBACK_PROGRAMS).join("python")))
    }

    fn add_network_files(&mut self, host: &Host, pod: &PodSpec) -> io::Result<()> {
        let mut hosts = format!("{}\n127.0.0.1\t{}\n", host.hosts_file.trim_end(), pod.hostname);
        for alias in &pod.host_aliases {
            let _ = writeln!(hosts, "{}\t{}", alias.ip, alias.hostname);
        }
        for (name, content) in [("hosts", hosts), ("hostname", format!("{}\n", pod.hostname))] {
            let source = self.aside.join(name);
            fs::write(&source, content).doing_to("write", &source)?;
            self.mount(&Path::new("/etc").join(name), host_mount(source))?;
        }
        let resolver_config = Path::new("/etc/resolv.conf");
        match &host.resolver_config {
            Some(real) if !self.view.resolve(resolver_config)?.exists() => {
                self.mount(resolver_config, host_mount(real.clone()))
            }
            _ => Ok(()),
        }
    }

    fn mount(&mut self, target: &Path, mount: Mount) -> io::Result<()> {
        let target = self.view.follow_links(target)?;
        let Some(parent) = target.parent().filter(|_| !target.starts_with("/proc")) else {
            return Err(io::Error::other(format!("the sandbox cannot mount anything at {}", target.display())));
        };
        let is_covered = self.hidden.iter().any(|hidden| parent.starts_with(hidden));
        let is_folder = |path: &Path| path.metadata().ok().map(|found| found.is_dir());
        let fits = is_folder(&mount.source).is_some_and(|kind| is_folder(&self.view.locate(&target)) == Some(kind));
        if is_covered || !fits {
            self.open(parent)?;
        }
        self.forget(&target);
        self.view.mounts.insert(target, mount);
        Ok(())
    }

    /// An input takes the place of whatever the host has at its path.
    fn make_room_for_input(&mut self, path: &Path) -> io::Result<()> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Ok(()) };
        let parent = self.view.follow_links(parent)?;
        self.open(&parent)?;
        let path = parent.join(name);
        if self.view.mounts.get(&path).is_some_and(is_host_tree) {
            self.forget(&path);
        }
        // A link or a folder of the skeleton. Volumes are left to the executor.
        match self.view.mount_over(&path) {
            None => files::remove_tree(&self.view.locate(&path)),
            Some(_) => Ok(()),
        }
    }

    /// An output may be a file of the "image" that the step changes, or leaves as it is.
    fn make_room_for_output(&mut self, path: &Path) -> io::Result<()> {
        let path = self.view.follow_links(path)?;
        let Some(parent) = path.parent() else { return Ok(()) };
        self.open(parent)?;
        self.folders.extend(parent.ancestors().find(|above| above.is_dir()).map(Path::to_owned));

        let is_copied = |target: &Path, mount: &Mount| target.starts_with(&path) && is_host_tree(mount);
        let copied: Vec<_> = self.view.mounts.extract_if(.., |target, mount| is_copied(target, mount)).collect();
        let mut budget = MAX_COPIED_HOST_BYTES;
        for (target, mount) in copied {
            let copy = self.view.locate(&target);
            files::create_parent(&copy)?;
            files::copy_tree(&mount.source, &copy, |found| {
                budget = budget.checked_sub(found.len()).ok_or_else(|| too_large_to_copy(&path))?;
                Ok(host::is_public(found))
            })?;
        }
        for hidden in self.hidden.extract_if(.., |hidden| hidden.starts_with(&path)) {
            if self.view.mount_over(&hidden).is_none() {
                files::remove_tree(&self.view.locate(&hidden))?;
            }
        }
        Ok(())
    }

    /// Makes `folder` one of the step's own, if it lies in a read-only folder of the host.
    fn open(&mut self, folder: &Path) -> io::Result<()> {
        let mut way: Vec<_> = folder.ancestors().collect();
        way.reverse();
        for step in way {
            let Some(mount) = self.view.mounts.get(step).filter(|mount| is_host_tree(mount)) else { continue };
            let entries = fs::read_dir(&mount.source).doing_to("make room in", step)?;
            self.view.mounts.remove(step);
            files::create_dir(&self.view.locate(step))?;
            for entry in entries {
                let entry = entry?;
                let path = step.join(entry.file_name());
                if self.hidden.remove(&path) || self.view.mounts.contains_key(&path) {
                    continue;
                }
                if entry.file_type()?.is_symlink() {
                    symlink(fs::read_link(entry.path())?, self.view.locate(&path))?;
                } else {
                    self.view.mounts.insert(path, host_mount(entry.path()));
                }
            }
        }
        Ok(())
    }

    /// Drops what was planned at and under `path`, which something else is about to cover.
    fn forget(&mut self, path: &Path) {
        self.view.mounts.retain(|target, mount| mount.owner == Owner::Run || !target.starts_with(path));
        self.hidden.retain(|hidden| !hidden.starts_with(path));
    }

    /// Whether reading `path` on the host could show what the step itself cannot see.
    pub(super) fn hides(&self, path: &Path) -> bool {
        let is_hosts = self.view.mount_over(path).is_some_and(|(_, mount)| mount.owner == Owner::Host);
        is_hosts && self.hidden.iter().any(|hidden| path.starts_with(hidden) || hidden.starts_with(path))
    }

    /// Makes the mount points and lists the mounts. This comes after the inputs, which may be the folders above them.
    pub(super) fn finish(&self) -> io::Result<Vec<Bind>> {
        let mut binds = Vec::new();
        let mut mounted = View::new(self.view.root.clone());
        for (target, mount) in &self.view.mounts {
            mount.create_source()?;
            create_mount_point(&mounted, target, mount)?;
            let access = match mount {
                Mount { owner: Owner::Host, source, .. } if is_device_path(source) => Access::Device,
                Mount { read_only: true, .. } => Access::ReadOnly,
                Mount { read_only: false, .. } => Access::Writable,
            };
            binds.push(Bind { source: mount.source.clone().into(), target: target.clone().into(), access });
            mounted.mounts.insert(target.clone(), mount.clone());
        }
        for hidden in self.hidden.iter().filter(|hidden| hidden.exists()) {
            let source = self.cover_for(hidden)?.into();
            binds.push(Bind { source, target: hidden.clone().into(), access: Access::ReadOnly });
        }
        files::create_dir(&self.view.resolve(&self.working_dir)?)?;
        for folder in &self.folders {
            let folder = self.view.follow_links(folder)?;
            if self.view.mount_over(&folder).is_none() && !files::is_present(&self.view.locate(&folder)) {
                files::create_dir(&self.view.locate(&folder))?;
            }
        }
        Ok(binds)
    }

    fn cover_for(&self, hidden: &Path) -> io::Result<PathBuf> {
        if !hidden.is_dir() {
            // A device cannot be opened through a mount that allows none, so the file gives "Permission denied".
            return Ok("/dev/null".into());
        }
        let empty = self.aside.join("empty");
        files::create_dir(&empty).map(|()| empty)
    }
}

fn create_mount_point(mounted: &View, target: &Path, mount: &Mount) -> io::Result<()> {
    // An input, or an earlier container, may have left a link on the way. The mount would follow it on the host.
    if mounted.follow_links(target)? != target {
        return Err(io::Error::other(format!("cannot mount {}: a symbolic link is in the way", target.display())));
    }
    let point = mounted.locate(target);
    if mount.source.is_dir() {
        files::create_dir(&point)
    } else if files::is_present(&point) {
        Ok(())
    } else {
        files::create_parent(&point)?;
        File::create_new(&point).map(drop).doing_to("create", &point)
    }
}

fn host_mount(source: PathBuf) -> Mount {
    Mount::new(source, Owner::Host, true)
}

fn is_host_tree(mount: &Mount) -> bool {
    mount.owner == Owner::Host && mount.read_only && !is_device_path(&mount.source)
}

fn is_device_path(path: &Path) -> bool {
    path.starts_with("/dev") && !path.starts_with("/dev/shm")
}

fn too_large_to_copy(output: &Path) -> io::Error {
    let limit = MAX_COPIED_HOST_BYTES >> 20;
    io::Error::other(format!("the output {} holds more than {limit} MiB of the host's own files", output.display()))
}
