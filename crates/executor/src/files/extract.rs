//! The one place where entries become files.
//!
//! Every write is relative to a folder's descriptor, reached one component at a time without following links. So no
//! name, link or order of entries can direct a write outside the root.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use rustix::fs::{AtFlags, Mode, OFlags, fchmod, linkat, mkdirat, openat, symlinkat, unlinkat};
use rustix::io::Errno;

use super::{Entry, FileError, Kind, MAX_DEPTH, MAX_ENTRIES, MAX_UNPACKED_BYTES, READ, Visit, checked};

/// As many links as Linux follows in one path.
const MAX_LINK_HOPS: usize = 40;
/// As in Argo, whatever the archive says.
const FOLDER_MODE: Mode = Mode::from_raw_mode(0o755);

/// Writes the entries that `source` yields into the new folder `root`, and returns the path of the artifact. As in
/// Argo, that is the only entry at the top if there is just one, and else `root` itself.
pub(super) fn extract(
    root: &Path,
    source: impl FnOnce(Visit<'_>) -> Result<(), FileError>,
) -> Result<PathBuf, FileError> {
    let mut extractor = Extractor::new(root)?;
    source(&mut |entry| extractor.add(entry))?;

    // Only now: a later entry can change where an earlier link leads.
    if extractor.has_links {
        check_links(root, Path::new(""))?;
    }
    let top: Vec<_> = fs::read_dir(root)?.take(2).collect::<Result<_, _>>()?;
    match top.as_slice() {
        // Whoever mounts or reads the artifact would follow the link from its new place.
        [only] if only.file_type()?.is_symlink() => Err(illegal_link(root, only.file_name().into())),
        [only] => Ok(only.path()),
        _ => Ok(root.to_owned()),
    }
}

struct Extractor {
    root: OwnedFd,
    has_links: bool,
    entries_left: u64,
    bytes_left: u64,
}

impl Extractor {
    fn new(root: &Path) -> Result<Self, FileError> {
        fs::create_dir(root).map_err(FileError::at(root))?;
        let root = rustix::fs::open(root, READ | OFlags::DIRECTORY, Mode::empty())
            .and_then(open_to_all)
            .map_err(FileError::at(root))?;
        Ok(Self { root, has_links: false, entries_left: MAX_ENTRIES, bytes_left: MAX_UNPACKED_BYTES })
    }

    fn add(&mut self, entry: Entry<'_>) -> Result<(), FileError> {
        self.count_entry()?;
        let path = entry.path;
        match entry.kind {
            Kind::Folder => drop(self.folder(&names(path)?, path)?),
            Kind::File { content, .. } => {
                let (folder, name) = self.vacate(path)?;
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let file = openat(folder, name, flags, Mode::RUSR | Mode::WUSR).map_err(FileError::at(path))?;
                let written = fill(file.into(), &mut content.take(self.bytes_left + 1), entry.mode, entry.modified)
                    .map_err(FileError::at(path))?;
                self.bytes_left = self.bytes_left.checked_sub(written).ok_or(FileError::TooLarge)?;
            }
            Kind::Symlink(target) => {
                let (folder, name) = self.vacate(path)?;
                symlinkat(checked(target)?, folder, name).map_err(FileError::at(path))?;
                self.has_links = true;
            }
            // GNU tar writes this for a file that it was given twice.
            Kind::HardLink(original) if names(original)? == names(path)? => {}
            Kind::HardLink(original) => {
                let (from, original) = self.parent(original)?;
                let (folder, name) = self.vacate(path)?;
                linkat(from, original, folder, name, AtFlags::empty()).map_err(FileError::at(path))?;
            }
            Kind::Special => {}
        }
        Ok(())
    }

    fn count_entry(&mut self) -> Result<(), FileError> {
        self.entries_left = self.entries_left.checked_sub(1).ok_or(FileError::TooManyEntries)?;
        Ok(())
    }

    /// The folder that holds `path` and the name in it, with any earlier entry of that name removed.
    fn vacate<'p>(&mut self, path: &'p Path) -> Result<(OwnedFd, &'p OsStr), FileError> {
        let (folder, name) = self.parent(path)?;
        match unlinkat(&folder, name, AtFlags::empty()) {
            Ok(()) | Err(Errno::NOENT) => Ok((folder, name)),
            Err(error) => Err(FileError::at(path)(error)),
        }
    }

    fn parent<'p>(&mut self, path: &'p Path) -> Result<(OwnedFd, &'p OsStr), FileError> {
        let mut names = names(path)?;
        let name = names.pop().ok_or_else(|| FileError::IllegalPath(path.to_owned()))?;
        Ok((self.folder(&names, path)?, name))
    }

    /// Opens the folder at `names`, making what is missing on the way. `entry` is for messages.
    fn folder(&mut self, names: &[&OsStr], entry: &Path) -> Result<OwnedFd, FileError> {
        let mut folder = self.root.try_clone()?;
        for &name in names {
            let open = || openat(&folder, name, READ | OFlags::DIRECTORY, Mode::empty());
            let opened = match open() {
                Err(Errno::NOENT) => {
                    // One deep name makes many folders.
                    self.count_entry()?;
                    mkdirat(&folder, name, FOLDER_MODE).and_then(|()| open()).and_then(open_to_all)
                }
                opened => opened,
            };
            folder = opened.map_err(|error| match error {
                Errno::LOOP | Errno::NOTDIR => FileError::NotInFolder(entry.to_owned()),
                error => FileError::at(entry)(error),
            })?;
        }
        Ok(folder)
    }
}

/// The step may run as another user, so our umask must not decide what it can read.
fn open_to_all(folder: OwnedFd) -> rustix::io::Result<OwnedFd> {
    fchmod(&folder, FOLDER_MODE).map(|()| folder)
}

fn fill(mut file: File, content: &mut dyn Read, mode: u32, modified: Option<u64>) -> io::Result<u64> {
    let written = io::copy(content, &mut file)?;
    // Never setuid, setgid or sticky.
    file.set_permissions(Permissions::from_mode(mode & 0o777))?;
    if let Some(time) = modified.and_then(|seconds| UNIX_EPOCH.checked_add(Duration::from_secs(seconds))) {
        file.set_modified(time)?;
    }
    Ok(written)
}

/// The components of an entry's path. A leading slash is dropped, as Argo and `tar` drop it.
fn names(path: &Path) -> Result<Vec<&OsStr>, FileError> {
    let mut names = Vec::new();
    for component in checked(path)?.components() {
        match component {
            Component::Normal(name) => names.push(name),
            Component::RootDir | Component::CurDir => {}
            Component::ParentDir if names.pop().is_some() => {}
            Component::ParentDir | Component::Prefix(_) => return Err(FileError::IllegalPath(path.to_owned())),
        }
    }
    if names.len() > MAX_DEPTH { Err(FileError::TooDeep) } else { Ok(names) }
}

/// Looks at the tree itself: a list of the links in an archive could be longer than memory allows.
fn check_links(root: &Path, folder: &Path) -> Result<(), FileError> {
    for child in fs::read_dir(root.join(folder)).map_err(FileError::at(folder))? {
        let child = child?;
        let (path, file_type) = (folder.join(child.file_name()), child.file_type()?);
        if file_type.is_dir() {
            check_links(root, &path)?;
        } else if file_type.is_symlink() && !stays_inside(root, &path) {
            return Err(illegal_link(root, path));
        }
    }
    Ok(())
}

/// Follows `path` on the real file system as the kernel would, and says whether it never leaves `root`.
fn stays_inside(root: &Path, path: &Path) -> bool {
    let reversed = |path: &Path| path.iter().rev().map(OsStr::to_owned).collect::<Vec<OsString>>();
    let mut ahead = reversed(path);
    let mut reached = PathBuf::new();
    let mut hops = 0;
    while let Some(name) = ahead.pop() {
        if name == ".." {
            if !reached.pop() {
                return false;
            }
        } else if name != "." {
            reached.push(name);
            match fs::read_link(root.join(&reached)) {
                Ok(target) if target.is_absolute() || hops == MAX_LINK_HOPS => return false,
                Ok(target) => {
                    hops += 1;
                    reached.pop();
                    ahead.extend(reversed(&target));
                }
                Err(error) if super::is_absence(&error) || error.kind() == io::ErrorKind::InvalidInput => {}
                // What cannot be inspected, such as a path too long to name, may hide a link.
                Err(_) => return false,
            }
        }
    }
    true
}

fn illegal_link(root: &Path, link: PathBuf) -> FileError {
    FileError::IllegalLink { target: fs::read_link(root.join(&link)).unwrap_or_default(), link }
}

#[cfg(test)]
mod tests {
    use super::*;

    enum Item {
        File(&'static str),
        Link(&'static str, &'static str),
        Hard(&'static str, &'static str),
    }
    use Item::{File, Hard, Link};

    /// Extracts beside a file named `outside`, and checks that nothing changed there.
    fn extracted(items: &[Item]) -> (tempfile::TempDir, Result<PathBuf, String>) {
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join("outside"), "before").unwrap();
        let result = extract(&home.path().join("root"), |visit| {
            items.iter().try_for_each(|item| {
                let mut content = "after".as_bytes();
                let (path, kind) = match *item {
                    File(path) => (path, Kind::File { size: 5, content: &mut content }),
                    Link(path, target) => (path, Kind::Symlink(Path::new(target))),
                    Hard(path, original) => (path, Kind::HardLink(Path::new(original))),
                };
                visit(Entry { path: Path::new(path), mode: 0o4755, modified: None, kind })
            })
        });
        assert_eq!(fs::read_to_string(home.path().join("outside")).unwrap(), "before");
        assert_eq!(fs::read_dir(home.path()).unwrap().count(), 2);
        (home, result.map_err(|error| error.to_string()))
    }

    fn refusal(items: &[Item]) -> String {
        extracted(items).1.unwrap_err()
    }

    #[test]
    fn a_name_that_climbs_out_is_refused() {
        assert_eq!(refusal(&[File("a/../../outside")]), "illegal file path: a/../../outside");
        assert_eq!(refusal(&[Hard("a", "../outside")]), "illegal file path: ../outside");
    }

    #[test]
    fn an_absolute_name_lands_below_the_root_without_setuid() {
        let (home, artifact) = extracted(&[File("/only/file")]);
        assert_eq!(artifact.unwrap(), home.path().join("root/only"));
        let mode = fs::metadata(home.path().join("root/only/file")).unwrap().permissions().mode();
        assert_eq!(mode & 0o7777, 0o755);
    }

    #[test]
    fn nothing_is_written_through_a_link() {
        assert!(refusal(&[Link("up", ".."), File("up/outside")]).contains("below a link"));
        assert!(refusal(&[Link("up", ".."), Hard("a", "up/outside")]).contains("below a link"));
        let (_home, artifact) = extracted(&[Link("a", "../outside"), File("a")]);
        assert_eq!(fs::read_to_string(artifact.unwrap()).unwrap(), "after");
    }

    #[test]
    fn a_link_that_leads_out_is_refused_however_it_gets_there() {
        assert_eq!(refusal(&[File("f"), Link("a", "/absolute")]), "illegal symlink target: a -> /absolute");
        assert_eq!(refusal(&[Link("b", "a/.."), Link("a", ".")]), "illegal symlink target: b -> a/..");
        assert_eq!(refusal(&[Link("d/a", "../outside"), Hard("b", "d/a")]), "illegal symlink target: b -> ../outside");
        assert!(refusal(&[Link("a", "b"), Link("b", "a")]).starts_with("illegal symlink target: "));
        assert_eq!(refusal(&[Link("alone", "outside")]), "illegal symlink target: alone -> outside");
    }

    #[test]
    fn links_within_the_tree_are_kept() {
        let (_home, artifact) = extracted(&[File("t/lib/f"), Link("t/bin/f", "../lib/f"), Hard("t/g", "t/lib/f")]);
        let artifact = artifact.unwrap();
        assert_eq!(fs::read_link(artifact.join("bin/f")).unwrap(), Path::new("../lib/f"));
        assert_eq!(fs::read_to_string(artifact.join("g")).unwrap(), "after");
    }

    #[test]
    fn budgets_end_an_extraction() {
        let home = tempfile::tempdir().unwrap();
        let mut extractor =
            Extractor { bytes_left: 10, entries_left: 2, ..Extractor::new(&home.path().join("r")).unwrap() };
        let mut add = |path: &str| {
            let kind = Kind::File { size: 0, content: &mut io::repeat(0) };
            extractor.add(Entry { path: Path::new(path), mode: 0o644, modified: None, kind }).unwrap_err()
        };
        assert!(matches!(add("endless"), FileError::TooLarge));
        assert!(matches!(add(&"d/".repeat(MAX_DEPTH + 1)), FileError::TooDeep));
        assert!(matches!(add("third"), FileError::TooManyEntries));

        let mut extractor = Extractor { entries_left: 3, ..Extractor::new(&home.path().join("s")).unwrap() };
        let deep = Entry { path: Path::new("a/b/c/d"), mode: 0o755, modified: None, kind: Kind::Folder };
        assert!(matches!(extractor.add(deep), Err(FileError::TooManyEntries)));
    }
}
