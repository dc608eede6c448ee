//! Streams a step's outputs from its container, where the executor cannot see them, through a pipe.
//!
//! The stream is a tar file. Output N is the tree `N`, followed by the file `N.verdict`, which holds its path, a zero
//! byte, and the reason why it could not be read, if any. An output without a verdict was not handed over.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{OFlags, fcntl_setfl};
use rustix::io::retry_on_intr;
use tar::{Archive, Builder, EntryType, Header};

use crate::Station;
use crate::station::OUTPUTS;

const VERDICT: &str = "verdict";
const MAX_VERDICT_BYTES: u64 = 64 << 10;
/// What a pipe holds.
const BUFFER_BYTES: usize = 64 << 10;

/// For each path that was handed over, where its copy is, or why it could not be read.
pub type Received = BTreeMap<String, Result<PathBuf, String>>;

/// Sends those of `outputs` that exist, unless the executor can read them where they are, below one of `shared`.
///
/// Blocks until the executor has taken them.
pub fn send(station: &Station, outputs: &[String], shared: &[PathBuf]) -> io::Result<()> {
    let mut wanted = outputs
        .iter()
        .filter(|path| !is_absent(path.as_ref()) && !is_readable_in_place(path.as_ref(), shared))
        .peekable();
    if wanted.peek().is_none() {
        return Ok(());
    }
    let mut stream = Builder::new(BufWriter::with_capacity(BUFFER_BYTES, station.pipe(OUTPUTS, OFlags::WRONLY)?));
    for (index, path) in wanted.enumerate() {
        let name = PathBuf::from(index.to_string());
        let failure = send_tree(&mut stream, path.as_ref(), &name).err();
        let verdict = format!("{path}\0{}", failure.map(|error| error.to_string()).unwrap_or_default());
        let mut header = header(EntryType::Regular, 0o600, verdict.len() as u64);
        stream.append_data(&mut header, name.with_extension(VERDICT), verdict.as_bytes())?;
    }
    stream.into_inner()?.flush()
}

/// Copies what the container hands over into `folder`. Blocks until it has, or until the container has ended.
pub fn receive(station: &Station, folder: &Path) -> io::Result<Received> {
    let pipe = station.pipe(OUTPUTS, OFlags::RDONLY | OFlags::NONBLOCK)?;
    let watch = station.watch()?;
    retry_on_intr(|| poll(&mut [PollFd::new(&pipe, PollFlags::IN), PollFd::new(&watch, PollFlags::empty())], None))?;
    // With no writer, even a blocking read ends at once.
    fcntl_setfl(&pipe, OFlags::empty())?;
    fs::create_dir_all(folder)?;

    let mut received = Received::new();
    let mut stream = Archive::new(BufReader::with_capacity(BUFFER_BYTES, pipe));
    for entry in stream.entries()? {
        let mut entry = entry?;
        let name = entry.path()?.into_owned();
        if name.iter().count() > 1 || name.extension().is_none_or(|extension| extension != VERDICT) {
            entry.unpack_in(folder)?;
            continue;
        }
        let verdict = io::read_to_string(entry.take(MAX_VERDICT_BYTES))?;
        let (path, failure) = verdict.split_once('\0').ok_or(io::ErrorKind::InvalidData)?;
        let copy = if failure.is_empty() { Ok(folder.join(name.with_extension(""))) } else { Err(failure.to_owned()) };
        received.insert(path.to_owned(), copy);
    }
    // The sender's last write must not fail.
    io::copy(&mut stream.into_inner(), &mut io::sink())?;
    Ok(received)
}

/// Makes an input root's if this process is root, as it is in Argo: `git` refuses a repository of another user's.
pub fn adopt(input: &Path) {
    if rustix::process::geteuid().is_root() {
        // Without the capability for it, the input is as readable as it was.
        let _ = walk(input, |path, _| lchown(path, Some(0), Some(0)));
    }
}

fn is_absent(path: &Path) -> bool {
    path.metadata().is_err_and(|error| matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory))
}

/// Whether the path lies in a shared volume, with no link on the way, and any user may read all of it.
fn is_readable_in_place(path: &Path, shared: &[PathBuf]) -> bool {
    let is_public = |metadata: &Metadata| {
        let needed = if metadata.is_dir() { 0o005 } else { 0o004 };
        metadata.mode() & needed == needed
    };
    let is_in_volume = |folder: &&Path| shared.iter().any(|volume| folder.starts_with(volume));
    let refuse_private =
        |_: &Path, metadata: &Metadata| is_public(metadata).then_some(()).ok_or(io::ErrorKind::PermissionDenied.into());
    is_in_volume(&path)
        && path.canonicalize().is_ok_and(|real| real == path)
        && path.ancestors().take_while(is_in_volume).all(|step| step.metadata().is_ok_and(|found| is_public(&found)))
        && walk(path, refuse_private).is_ok()
}

/// Visits `root` and all below it, folders before their contents, and follows no link.
fn walk(root: &Path, mut visit: impl FnMut(&Path, &Metadata) -> io::Result<()>) -> io::Result<()> {
    let mut folders = Vec::new();
    let mut meet = |path: PathBuf, folders: &mut Vec<PathBuf>| {
        let metadata = path.symlink_metadata().map_err(at(&path))?;
        visit(&path, &metadata).map_err(at(&path))?;
        folders.extend(metadata.is_dir().then_some(path));
        io::Result::Ok(())
    };
    meet(root.to_owned(), &mut folders)?;
    while let Some(folder) = folders.pop() {
        for child in fs::read_dir(&folder).map_err(at(&folder))? {
            meet(child?.path(), &mut folders)?;
        }
    }
    Ok(())
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

fn send_tree(stream: &mut Builder<impl Write>, path: &Path, name: &Path) -> io::Result<()> {
    let root = path.canonicalize()?;
    if !root.is_file() && !root.is_dir() {
        return Err(io::Error::other("not a regular file or directory"));
    }
    walk(&root, |path, metadata| {
        let name: PathBuf = name.iter().chain(path.strip_prefix(&root).map_err(io::Error::other)?).collect();
        // The copy belongs to the executor, which must be able to fill and read it.
        let own_rights = if metadata.is_dir() { 0o700 } else { 0o400 };
        let mut header = header(EntryType::Regular, metadata.mode() & 0o777 | own_rights, 0);
        header.set_mtime(metadata.mtime().try_into().unwrap_or_default());
        if metadata.is_file() {
            send_file(stream, header, &name, File::open(path)?, metadata.len())
        } else if metadata.is_dir() {
            header.set_entry_type(EntryType::Directory);
            stream.append_data(&mut header, name, io::empty())
        } else if metadata.is_symlink() {
            header.set_entry_type(EntryType::Symlink);
            stream.append_link(&mut header, name, fs::read_link(path)?)
        } else {
            // A socket, pipe or device has no content to keep.
            Ok(())
        }
    })
}

/// Writes exactly as many bytes as it announces, whatever happens to the file, so that the stream stays in step.
fn send_file(
    stream: &mut Builder<impl Write>,
    mut header: Header,
    name: &Path,
    file: File,
    size: u64,
) -> io::Result<()> {
    let mut start = Vec::new();
    (&file).take(BUFFER_BYTES as u64).read_to_end(&mut start)?;
    // The files of /proc and /sys are small, and have no true size.
    let size = if start.len() < BUFFER_BYTES { start.len() as u64 } else { size.max(start.len() as u64) };
    header.set_size(size);
    let mut content = Padded { reader: start.as_slice().chain(file), failure: None };
    stream.append_data(&mut header, name, (&mut content).take(size))?;
    content.failure.map_or(Ok(()), Err)
}

/// Goes on with zeros where its reader fails or ends.
struct Padded<R> {
    reader: R,
    failure: Option<io::Error>,
}

impl<R: Read> Read for Padded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.failure.is_none() {
            self.failure = match self.reader.read(buffer) {
                Ok(0) => Some(io::Error::other("the file shrank while it was read")),
                Ok(count) => return Ok(count),
                Err(error) => Some(error),
            };
        }
        buffer.fill(0);
        Ok(buffer.len())
    }
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}
