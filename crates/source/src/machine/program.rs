//! Calls a program with a clean environment and caps on time, memory and output, and leaves no process of it behind.

use std::ffi::OsStr;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, SystemTime};
use std::{env, io};

use rustix::process::{self, Pid, Signal, WaitOptions};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use super::complaint::{one_line, without_quotations};
use crate::Options;
use crate::error::{Result, SourceError, fault, too_large};

const MAX_OUTPUT_BYTES: u64 = tiphys_api::manifest::MAX_BYTES as u64;

/// A program's file. Its size and time stand for its version in a cache key.
#[derive(Clone, Hash)]
pub(crate) struct Program {
    name: String,
    path: PathBuf,
    stamp: (u64, Option<SystemTime>),
}

impl Program {
    /// `name` may also be an absolute path.
    pub(super) fn find(name: &str, search_path: &OsStr) -> Result<Self> {
        let candidates = env::split_paths(search_path).map(|folder| folder.join(name));
        let found = candidates.filter(|path| path.is_absolute()).find_map(|path| Self::at(name, &path));
        found.ok_or_else(|| fault!(Internal, "the program {name} is needed, but is not on PATH"))
    }

    pub(crate) fn at(name: &str, path: &Path) -> Option<Self> {
        let file = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
        Some(Self { name: name.to_owned(), path: path.to_owned(), stamp: (file.len(), file.modified().ok()) })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}

pub(crate) struct Call {
    pub command: Command,
    pub timeout: Duration,
    name: String,
    memory: u64,
    file_size: u64,
    /// Text that must not be in an error, and what stands in its place.
    hidden: Vec<(String, String)>,
}

impl Call {
    pub(super) fn new(program: &Program, home: &Path, options: &Options) -> Self {
        let mut command = Command::new(&program.path);
        command.env_clear().envs(&options.variables).env("HOME", home).env("TMPDIR", home).env("LC_ALL", "C");
        command.current_dir(home).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self {
            command,
            timeout: options.timeout,
            name: program.name.clone(),
            memory: options.memory_per_program,
            file_size: options.cache_disk,
            hidden: vec![(home.to_string_lossy().into_owned(), "~".to_owned())],
        }
    }

    /// What is hidden last is replaced first.
    pub(crate) fn hide(&mut self, text: impl Into<String>, replacement: &str) {
        self.hidden.extend(Some((text.into(), replacement.to_owned())).filter(|(text, _)| !text.is_empty()));
    }

    /// Returns what the program printed. Its failure is an error of the kind `Tool`.
    pub(crate) async fn output(self) -> Result<Vec<u8>> {
        self.output_for(&[]).await
    }

    pub(crate) async fn output_for(mut self, input: &[u8]) -> Result<Vec<u8>> {
        if !input.is_empty() {
            self.command.stdin(Stdio::piped());
        }
        let spawned = self.command.process_group(0).spawn();
        let mut child = spawned.map_err(|error| fault!(Internal, "cannot start {}: {error}", self.name))?;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let group = Group::new(child);
        group.limit(self.memory, self.file_size);
        let feed = async {
            if let Some(mut stdin) = stdin {
                let _its_status_tells_why = stdin.write_all(input).await;
            }
            Ok(())
        };
        let all = async { tokio::try_join!(group.wait(), self.read_output(stdout), read_complaint(stderr), feed) };
        let Ok(ended) = tokio::time::timeout(self.timeout, all).await else {
            return Err(fault!(Limit, "{} did not finish within the limit of {:?}", self.name, self.timeout));
        };
        let (status, output, complaint, ()) = ended?;
        if status.success() { Ok(output) } else { Err(self.failure(status, &complaint)) }
    }

    async fn read_output(&self, stream: Option<impl AsyncRead + Unpin>) -> Result<Vec<u8>> {
        let mut output = Vec::new();
        if let Some(stream) = stream
            && stream.take(MAX_OUTPUT_BYTES + 1).read_to_end(&mut output).await? as u64 > MAX_OUTPUT_BYTES
        {
            return Err(too_large(format_args!("the output of {}", self.name), MAX_OUTPUT_BYTES));
        }
        Ok(output)
    }

    fn failure(&self, status: ExitStatus, complaint: &str) -> SourceError {
        let name = &self.name;
        // What Go and Rust say when the kernel refuses them memory.
        if ["runtime: out of memory", "runtime: cannot allocate memory", "memory allocation of "]
            .iter()
            .any(|words| complaint.contains(words))
        {
            return fault!(Limit, "{name} needed more memory than the limit of {} MiB", self.memory >> 20);
        }
        if status.signal() == Some(Signal::XFSZ.as_raw()) {
            return too_large(format_args!("a file that {name} wrote"), self.file_size);
        }
        let hide = |text: String, (hidden, replacement): &(String, String)| text.replace(hidden, replacement);
        match one_line(&self.hidden.iter().rev().fold(without_quotations(complaint.to_owned()), hide)) {
            reason if reason.is_empty() => fault!(Tool, "{name} failed: {status}"),
            reason => fault!(Tool, "{name} failed: {reason}"),
        }
    }
}

/// Keeps the start of a stream. The rest is read too, so that its writer can end.
async fn read_complaint(stream: Option<impl AsyncRead + Unpin>) -> Result<String> {
    let mut start = Vec::new();
    if let Some(mut stream) = stream {
        (&mut stream).take(1 << 20).read_to_end(&mut start).await?;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
    }
    Ok(String::from_utf8_lossy(&start).into_owned())
}

/// A child and whatever it starts, all killed when this is dropped.
struct Group {
    leader: Option<Child>,
    id: Option<Pid>,
}

impl Group {
    fn new(leader: Child) -> Self {
        Self { id: leader.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)), leader: Some(leader) }
    }

    /// Limits are set from outside, an instant after the start, since setting them between `fork` and `exec` would
    /// mean copying this process's page tables for every call.
    #[cfg(target_os = "linux")]
    fn limit(&self, memory: u64, file_size: u64) {
        use rustix::process::{Resource, Rlimit};
        let Some(id) = self.id else { return };
        for (resource, most) in [(Resource::Data, memory), (Resource::Fsize, file_size), (Resource::Core, 0)] {
            let _ended_or_is_lower =
                process::prlimit(Some(id), resource, Rlimit { current: Some(most), maximum: Some(most) });
        }
    }

    #[cfg(not(target_os = "linux"))]
    fn limit(&self, _memory: u64, _file_size: u64) {}

    /// The others die with the leader, or they could keep its pipes open.
    async fn wait(mut self) -> Result<ExitStatus> {
        let leader = self.leader.as_mut().ok_or_else(|| io::Error::other("the program is gone"))?;
        Ok(leader.wait().await?)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let (Some(id), Some(mut leader)) = (self.id, self.leader.take()) else { return };
        let had_members = process::kill_process_group(id, Signal::KILL).is_ok();
        // In a container, orphans become our children, and nobody else would collect them.
        if had_members
            && process::getpid().is_init()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(async move {
                let _was_killed = leader.wait().await;
                tokio::task::spawn_blocking(move || while process::waitpgid(id, WaitOptions::empty()).is_ok() {});
            });
        }
    }
}
