//! Git repositories: what their refs point to, and their commits as trees.

mod address;
mod commit;
mod description;
mod fetch;
pub(crate) mod fuzz;
mod github;
mod mirror;
mod objects;
mod refs;
mod session;
mod submodules;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tiphys_gitops::render::Digest;
use tiphys_gitops::repository::without_password;
use tokio::sync::Semaphore;

pub(crate) use self::commit::Viewer;
use self::fetch::LocalCopy;
pub(crate) use self::github::GitHub;
use self::refs::Refs;
use self::session::Session;
use crate::Revisions;
use crate::cache::Cache;
use crate::error::{Result, SourceError, SourceErrorKind, fault};
use crate::machine::{Call, Machine};
use crate::polled::Polled;
use crate::tree::{Entries, Id};
use crate::web::{Access, Web};

/// For each server apart, so that one that is down holds up no other. OpenSSH begins to refuse past ten.
const MAX_CONNECTIONS: usize = 8;
const FOLDER_CACHE_BYTES: u64 = 8 << 20;
/// What a repository weighs before anything is fetched, which also bounds how many listings are kept in memory.
const REMOTE_WEIGHT: u64 = 1 << 20;
const REFUSALS: [&str; 7] = [
    "Authentication failed",
    "terminal prompts disabled",
    "Permission denied",
    "Host key verification failed",
    "certificate",
    "error: 401",
    "error: 403",
];

pub(crate) struct Git {
    machine: Arc<Machine>,
    github: GitHub,
    /// By URL and credentials, so that what one project's credentials fetched is never served to another's.
    remotes: Cache<Digest, Remote>,
    folders: Cache<Id, Entries>,
    connections: Cache<String, Connections>,
}

struct Connections(Semaphore);

impl Default for Connections {
    fn default() -> Self {
        Self(Semaphore::new(MAX_CONNECTIONS))
    }
}

#[derive(Default)]
struct Remote {
    refs: Polled<Refs>,
    copy: LocalCopy,
}

impl Git {
    pub(crate) fn new(machine: Arc<Machine>, web: Arc<Web>) -> Self {
        Self {
            github: GitHub::new(web),
            remotes: Cache::new(machine.options.cache_disk),
            folders: Cache::new(FOLDER_CACHE_BYTES),
            connections: Cache::new(0),
            machine,
        }
    }

    /// The full id of a commit. One that is given in full is taken on trust.
    pub(crate) async fn resolve(
        &self,
        access: Access<'_>,
        revision: &str,
        tag_prefix: &str,
        max_age: Duration,
    ) -> Result<String> {
        if let Some(id) = Id::from_hex(revision) {
            return Ok(id.to_string());
        }
        let is_abbreviation = (7..40).contains(&revision.len()) && revision.bytes().all(|it| it.is_ascii_hexdigit());
        match self.refs(access, max_age).await?.find(revision, tag_prefix) {
            Some(id) => Ok(id.to_string()),
            None if is_abbreviation => Ok(self.fetch(access, &revision.to_lowercase()).await?.1.commit.to_string()),
            None => Err(unknown_revision(if revision.is_empty() { "HEAD" } else { revision })),
        }
    }

    pub(crate) async fn check(&self, access: Access<'_>) -> Result<()> {
        self.refs(access, Duration::ZERO).await.map(drop)
    }

    pub(crate) async fn revisions(&self, access: Access<'_>, max_age: Duration) -> Result<Revisions> {
        let refs = self.refs(access, max_age).await?;
        Ok(Revisions { branches: refs.under("refs/heads/"), tags: refs.under("refs/tags/") })
    }

    async fn refs(&self, access: Access<'_>, max_age: Duration) -> Result<Arc<Refs>> {
        let list = async {
            let session = self.session(access).await?;
            let mut git = self.remote_git(&session)?;
            git.command.args(["ls-remote", "--", session.address.as_str()]);
            self.machine.counters.listings.add_one();
            let listing = self.observed(access, "ls-remote", self.talk(&session, git)).await?;
            Ok(Refs::parse(&String::from_utf8_lossy(&listing)))
        };
        let refs = self.remote(access).refs.get(max_age, list).await;
        refs.map_err(|error| error.within(format_args!("cannot list {}", without_password(&access.repository.url))))
    }

    async fn observed<T>(&self, access: Access<'_>, verb: &str, request: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let outcome = request.await;
        if let Some(observe) = &self.machine.options.git_observer {
            observe(&without_password(&access.repository.url), verb, began.elapsed());
        }
        outcome
    }

    fn remote(&self, access: Access<'_>) -> Arc<Remote> {
        self.remotes.get_or_default(access.identity(), REMOTE_WEIGHT)
    }

    fn remote_git(&self, session: &Session) -> Result<Call> {
        if session.lacks_ssh_key() {
            return Err(fault!(Denied, "a repository that is reached by SSH needs a Secret with an sshPrivateKey"));
        }
        Ok(session.call(&self.machine, &self.machine.program("git")?))
    }

    /// Runs a command of git that talks with a server.
    async fn talk(&self, session: &Session, git: Call) -> Result<Vec<u8>> {
        let connections = self.connections.get_or_default(session.address.server(), 0);
        let _slot = connections.0.acquire().await;
        git.output().await.map_err(|error| match error.kind {
            SourceErrorKind::Tool if error.message.contains("terminal prompts disabled") => {
                fault!(Denied, "authentication required: the server refused the credentials, or there are none")
            }
            SourceErrorKind::Tool if REFUSALS.iter().any(|words| error.message.contains(words)) => {
                SourceError { kind: SourceErrorKind::Denied, ..error }
            }
            SourceErrorKind::Tool => SourceError { kind: SourceErrorKind::Unreachable, ..error },
            _ => error,
        })
    }
}

fn unknown_revision(revision: &str) -> SourceError {
    fault!(UnknownRevision, "unable to resolve '{}' to a commit SHA", revision.escape_debug())
}
