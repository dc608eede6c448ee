//! Blocking work on files: packing, unpacking, copying and bounded reads.
//!
//! A folder, a tarball and a zip file are all read as a sequence of [`Entry`], and written from one. Only
//! [`extract`] turns entries into files, and nothing here follows a symbolic link.

mod extract;
pub(crate) mod fuzz;
mod gzip;
mod place;
mod tarball;
mod text;
mod walk;
mod zipfile;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

pub(crate) use self::place::{Scratch, set_mode};
pub(crate) use self::text::{read_head, read_tail};
pub(crate) use self::walk::{walk, walk_without_links};

/// How deep the folders of an artifact may nest.
const MAX_DEPTH: usize = 256;
/// The longest path of an entry, or target of a link: as much as Linux takes.
const MAX_PATH_BYTES: usize = 4096;
/// How many files, folders and links an artifact may hold.
const MAX_ENTRIES: u64 = 5_000_000;
/// How large an artifact may be once unpacked.
const MAX_UNPACKED_BYTES: u64 = 256 << 30;
/// How much a tarball may spend on the name and attributes of one entry, which are held in memory.
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// Why an artifact's files could not be packed or unpacked.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("illegal file path: {0}")]
    IllegalPath(PathBuf),
    #[error("illegal file path: {0} lies below a link or a file")]
    NotInFolder(PathBuf),
    #[error("illegal symlink target: {link} -> {target}")]
    IllegalLink { link: PathBuf, target: PathBuf },
    #[error("{0} is not a regular file or directory")]
    Irregular(PathBuf),
    #[error("folders nest deeper than the limit of {MAX_DEPTH}")]
    TooDeep,
    #[error("a path is longer than the limit of {MAX_PATH_BYTES} bytes")]
    PathTooLong,
    #[error("{0} is a sparse file in pax form, which is not supported")]
    Sparse(PathBuf),
    #[error("{0}: a zip file holds only names in UTF-8")]
    NotUnicode(PathBuf),
    #[error("more entries than the limit of {MAX_ENTRIES}")]
    TooManyEntries,
    #[error("larger than the limit of {} GiB when unpacked", MAX_UNPACKED_BYTES >> 30)]
    TooLarge,
    #[error("not a gzipped tarball; set `archive: {{none: {{}}}}` to take it as it is")]
    NotATarball,
    #[error("zip: {0}")]
    Zip(#[from] zip::result::ZipError),
    #[error("{path}: {source}")]
    At { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl FileError {
    pub(crate) fn at<E: Into<io::Error>>(path: &Path) -> impl FnOnce(E) -> Self {
        move |source| Self::At { path: path.to_owned(), source: source.into() }
    }
}

/// One file, folder or link of a tree.
pub(crate) struct Entry<'a> {
    /// As the source spells it, so not to be trusted.
    pub path: &'a Path,
    pub mode: u32,
    /// Seconds since the Unix epoch.
    pub modified: Option<u64>,
    pub kind: Kind<'a>,
}

pub(crate) enum Kind<'a> {
    Folder,
    File {
        size: u64,
        content: &'a mut dyn Read,
    },
    Symlink(&'a Path),
    /// Another name for an earlier entry. Only tarballs have these.
    HardLink(&'a Path),
    /// A socket, pipe or device: it has no content to keep.
    Special,
}

type Visit<'a> = &'a mut dyn FnMut(Entry<'_>) -> Result<(), FileError>;

/// How a tree is packed into one file.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Packing {
    Tarball(flate2::Compression),
    Zip,
}

/// How a fetched file is opened up.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Unpacking {
    None,
    Tarball,
    Zip,
    /// As a tarball if it is one. Argo does not look for zip files.
    Detect,
}

/// A file or folder on this machine, and whether it may be moved from where it is.
#[derive(Debug)]
pub(crate) enum Content {
    Disposable(PathBuf),
    Borrowed(PathBuf),
}

impl Content {
    pub(crate) fn path(&self) -> &Path {
        match self {
            Self::Disposable(path) | Self::Borrowed(path) => path,
        }
    }
}

/// Packs the file or folder at `source`, under the name `root`, into the new file `archive`.
pub(crate) fn pack(source: &Path, root: &OsStr, packing: Packing, archive: &Path) -> Result<(), FileError> {
    let archive = File::create_new(archive).map_err(FileError::at(archive))?;
    match packing {
        Packing::Tarball(level) => tarball::write(source, root, level, archive),
        Packing::Zip => zipfile::write(source, root, archive),
    }
}

/// Makes `content` appear at `target`, unpacked. Nothing appears there unless all of it could be read.
pub(crate) fn unpack(content: Content, how: Unpacking, scratch: &Scratch, target: &Path) -> Result<(), FileError> {
    let source = content.path();
    let is_folder = source.symlink_metadata().map_err(FileError::at(source))?.is_dir();
    let staging = scratch.path().join("unpacked");
    let unpacked = match how {
        Unpacking::Zip if !is_folder => extract::extract(&staging, |visit| zipfile::read(open_file(source)?, visit))?,
        Unpacking::Tarball | Unpacking::Detect if !is_folder && tarball::is_tarball(open_file(source)?) => {
            extract::extract(&staging, |visit| tarball::read(open_file(source)?, visit))?
        }
        Unpacking::Tarball if !is_folder => return Err(FileError::NotATarball),
        _ => match content {
            Content::Disposable(path) => path,
            Content::Borrowed(path) => {
                let root = path.file_name().unwrap_or(OsStr::new("artifact"));
                extract::extract(&staging, |visit| walk_without_links(&path, root, visit))?
            }
        },
    };
    place::merge(&unpacked, target)
}

/// Bounds a name from an archive before it is used or quoted.
fn checked(path: &Path) -> Result<&Path, FileError> {
    if path.as_os_str().len() > MAX_PATH_BYTES { Err(FileError::PathTooLong) } else { Ok(path) }
}

/// Flags that neither follow a link nor wait for a pipe's writer.
const READ: OFlags = OFlags::RDONLY.union(OFlags::NOFOLLOW).union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

/// Opens a regular file, and refuses anything else that a step may have left under its name.
pub(crate) fn open_file(path: &Path) -> io::Result<File> {
    match rustix::fs::open(path, READ, Mode::empty()) {
        Err(rustix::io::Errno::LOOP) => Err(irregular()),
        opened => regular(opened?.into()),
    }
}

/// Opens the regular file at `relative` below `root`, or `root` itself if that is empty, through no link.
pub(crate) fn open_below(root: &Path, relative: &Path) -> io::Result<File> {
    let root = rustix::fs::open(root.components().as_path(), READ, Mode::empty())?;
    let opened =
        relative.iter().try_fold(root, |folder, name| rustix::fs::openat(folder, name, READ, Mode::empty()))?;
    regular(opened.into())
}

fn regular(file: File) -> io::Result<File> {
    if file.metadata()?.is_file() { Ok(file) } else { Err(irregular()) }
}

fn irregular() -> io::Error {
    io::Error::other("not a regular file")
}

/// Whether an error means that nothing is at the path.
pub(crate) fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Runs file work off the runtime's threads.
pub(crate) async fn blocking<T, E>(work: impl FnOnce() -> Result<T, E> + Send + 'static) -> Result<T, E>
where
    T: Send + 'static,
    E: From<io::Error> + Send + 'static,
{
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other)?
}
