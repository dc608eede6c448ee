//! A layer: a tree of files, and its tar form.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tar::{EntryType, Header};

use crate::{Result, output_of, succeed};

#[derive(Default)]
pub(crate) struct Layer {
    /// By absolute path. The order puts a folder before what is in it.
    entries: BTreeMap<PathBuf, Entry>,
}

enum Entry {
    Folder { mode: u32 },
    File { mode: u32, content: Vec<u8> },
    Link { target: PathBuf },
}

impl Layer {
    pub(crate) fn file(&mut self, path: impl AsRef<Path>, content: impl Into<Vec<u8>>) {
        self.insert(path.as_ref(), Entry::File { mode: 0o644, content: content.into() });
    }

    pub(crate) fn executable(&mut self, path: impl AsRef<Path>, content: impl Into<Vec<u8>>) {
        self.insert(path.as_ref(), Entry::File { mode: 0o755, content: content.into() });
    }

    pub(super) fn link(&mut self, path: impl AsRef<Path>, target: impl Into<PathBuf>) {
        self.insert(path.as_ref(), Entry::Link { target: target.into() });
    }

    /// A folder in which every user may keep files, like /tmp.
    pub(super) fn shared_folder(&mut self, path: impl AsRef<Path>) {
        self.insert(path.as_ref(), Entry::Folder { mode: 0o1777 });
    }

    /// A file of this machine, at the same path.
    pub(super) fn host_file(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.file(&path, read(path.as_ref())?);
        Ok(())
    }

    /// A program of this machine at the same path, with the shared libraries that it loads.
    pub(super) fn host_program(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.executable(&path, read(path.as_ref())?);
        self.libraries_of(path.as_ref())
    }

    pub(super) fn libraries_of(&mut self, program: &Path) -> Result<()> {
        let listing = output_of(Command::new("ldd").arg(program).env_remove("LD_LIBRARY_PATH"))?;
        for library in libraries_in(&listing)? {
            if !self.entries.contains_key(library) {
                self.executable(library, read(library)?);
            }
        }
        Ok(())
    }

    fn insert(&mut self, path: &Path, entry: Entry) {
        for folder in path.ancestors().skip(1).filter(|folder| folder.parent().is_some()) {
            self.entries.entry(folder.to_owned()).or_insert(Entry::Folder { mode: 0o755 });
        }
        self.entries.insert(path.to_owned(), entry);
    }

    pub(crate) fn to_tar(&self) -> Result<Vec<u8>> {
        let mut tar = tar::Builder::new(Vec::new());
        for (path, entry) in &self.entries {
            let path = path.strip_prefix("/")?;
            match entry {
                Entry::Folder { mode } => tar.append_data(&mut header(EntryType::Directory, *mode, 0), path, &[][..]),
                Entry::File { mode, content } => {
                    tar.append_data(&mut header(EntryType::Regular, *mode, content.len()), path, content.as_slice())
                }
                Entry::Link { target } => tar.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, target),
            }?;
        }
        Ok(tar.into_inner()?)
    }
}

fn header(kind: EntryType, mode: u32, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size as u64);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

/// The paths in what `ldd` prints.
fn libraries_in(listing: &str) -> Result<Vec<&Path>> {
    if let Some(missing) = listing.lines().find(|line| line.contains("not found")) {
        return Err(format!("a shared library is missing: {}", missing.trim()).into());
    }
    Ok(listing.split_whitespace().filter(|word| word.starts_with('/')).map(Path::new).collect())
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    Ok(fs::read(path).map_err(|error| format!("the image needs {}: {error}", path.display()))?)
}

/// A program without its symbols, which are most of a debug build.
pub(crate) fn stripped(program: &Path) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let copy = folder.path().join("stripped");
    succeed(Command::new("strip").arg("-o").arg(&copy).arg(program))?;
    read(&copy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_of_adding_does_not_change_the_bytes() {
        let tar_of = |paths: [&str; 2]| {
            let mut layer = Layer::default();
            paths.into_iter().for_each(|path| layer.file(path, path));
            layer.to_tar().unwrap()
        };
        assert_eq!(tar_of(["/etc/a", "/usr/b"]), tar_of(["/usr/b", "/etc/a"]));
    }

    #[test]
    fn folders_come_before_their_files_and_keep_their_mode() {
        let mut layer = Layer::default();
        layer.shared_folder("/tmp");
        layer.file("/tmp/a/b", "");
        let tar = layer.to_tar().unwrap();
        let mut archive = tar::Archive::new(tar.as_slice());
        let entries = archive.entries().unwrap().map(|entry| {
            let entry = entry.unwrap();
            format!("{} {:o}", entry.path().unwrap().display(), entry.header().mode().unwrap())
        });
        assert_eq!(entries.collect::<Vec<_>>(), ["tmp 1777", "tmp/a 755", "tmp/a/b 644"]);
    }

    #[test]
    fn the_loader_is_a_library_and_a_missing_one_is_an_error() {
        let listing = "\tlinux-vdso.so.1 (0x1)\n\tlibc.so.6 => /lib/libc.so.6 (0x2)\n\t/lib64/ld.so.2 (0x3)\n";
        assert_eq!(libraries_in(listing).unwrap(), [Path::new("/lib/libc.so.6"), Path::new("/lib64/ld.so.2")]);
        assert!(libraries_in("\tlibz.so.1 => not found\n").unwrap_err().to_string().contains("libz.so.1"));
    }
}
