//! Reads git objects through one `git cat-file` that stays running, so that an object costs no process.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};

use crate::error::{Result, fault, too_large};
use crate::machine::Call;
use crate::tree::{Entries, Id, Kind, MAX_FILE_BYTES, TreePath};

/// Git's defaults would let one reader take hundreds of megabytes.
const FRUGAL: [&str; 3] = ["core.deltaBaseCacheLimit=8m", "core.packedGitLimit=64m", "core.packedGitWindowSize=8m"];

pub(super) struct Reader {
    _process: Child,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
}

pub(super) struct Object {
    pub id: Id,
    pub content: Vec<u8>,
}

impl Reader {
    /// `git` is set up for the repository.
    pub(super) fn start(mut git: Call) -> Result<Self> {
        git.command.args(FRUGAL.iter().flat_map(|setting| ["-c", setting])).args(["cat-file", "--batch"]);
        let mut process = git.command.stdin(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn()?;
        let pipes = process.stdin.take().zip(process.stdout.take());
        let (requests, answers) = pipes.ok_or_else(|| fault!(Internal, "git has no pipes"))?;
        Ok(Self { _process: process, requests, answers: BufReader::new(answers) })
    }

    /// `name` is one line in git's syntax for revisions. After an error the reader is of no further use.
    pub(super) async fn read(&mut self, name: &str) -> Result<Object> {
        self.requests.write_all(format!("{name}\n").as_bytes()).await?;
        let mut header = String::new();
        self.answers.read_line(&mut header).await?;
        let mut words = header.split_whitespace();
        let (id, size) = (words.next().and_then(Id::from_hex), words.nth(1).and_then(|size| size.parse().ok()));
        let (id, size): (_, usize) =
            id.zip(size).ok_or_else(|| fault!(Internal, "git cannot read the object {name}"))?;
        if size as u64 > MAX_FILE_BYTES {
            return Err(too_large("the file", MAX_FILE_BYTES));
        }
        let mut content = vec![0; size + "\n".len()];
        self.answers.read_exact(&mut content).await?;
        content.pop();
        Ok(Object { id, content })
    }
}

/// The root folder that a commit names in its first line.
pub(super) fn root_of(commit: &[u8]) -> Option<Id> {
    Id::from_hex(str::from_utf8(commit.strip_prefix(b"tree ")?.get(..40)?).ok()?)
}

/// Each entry is an octal mode, a space, a name, a zero byte and an id. Nothing if git would refuse to check it out.
pub(super) fn parse_folder(mut object: &[u8]) -> Option<Entries> {
    let mut entries = Entries::new();
    while !object.is_empty() {
        let (head, rest) = object.split_at(object.iter().position(|&byte| byte == 0)?);
        let (id, rest) = rest[1..].split_first_chunk()?;
        let head = String::from_utf8_lossy(head);
        let (mode, name) = head.split_once(' ').filter(|(_, name)| TreePath::is_name(name))?;
        let kind = match u32::from_str_radix(mode, 8).ok()? {
            0o040_000 => Kind::Folder,
            0o120_000 => Kind::Link,
            0o160_000 => Kind::Submodule,
            mode if mode & 0o100 == 0 => Kind::File,
            _ => Kind::Executable,
        };
        entries.insert(name.into(), (kind, Id(*id)));
        object = rest;
    }
    Some(entries)
}
