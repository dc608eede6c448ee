//! Brings a commit into a repository's mirror, once however many apps want it.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use tiphys_gitops::repository::without_password;

use super::mirror::{Head, Mirror};
use super::{Git, REMOTE_WEIGHT, unknown_revision};
use crate::cache::lock;
use crate::error::{Result, SourceError, SourceErrorKind};
use crate::tree::Id;
use crate::web::Access;

/// Past this a mirror is begun afresh. That costs one shallow fetch, and spares us git's garbage collection.
const MAX_PACKS: usize = 64;
/// What git says when it did not get as far as asking for a commit.
const NO_CONNECTION: [&str; 3] = ["unable to access", "unable to connect", "Could not read from remote"];

#[derive(Default)]
pub(super) struct LocalCopy {
    mirror: Mutex<Option<Arc<Mirror>>>,
    /// Held during a fetch.
    last_fetch: tokio::sync::Mutex<LastFetch>,
}

#[derive(Default)]
enum LastFetch {
    #[default]
    Done,
    Failed {
        revision: String,
        error: SourceError,
        ended_at: Instant,
    },
    /// Git was killed, and may have left locks behind.
    Interrupted,
}

impl LocalCopy {
    fn known(&self, revision: &str) -> Option<(Arc<Mirror>, Head)> {
        let mirror = lock(&self.mirror).clone()?;
        mirror.known(revision).map(|head| (mirror, head))
    }
}

impl Git {
    /// `revision` is the id of a commit in lower case, or the start of one.
    pub(super) async fn fetch(&self, access: Access<'_>, revision: &str) -> Result<(Arc<Mirror>, Head)> {
        let (asked_at, remote) = (Instant::now(), self.remote(access));
        if let Some(found) = remote.copy.known(revision) {
            return Ok(found);
        }
        let mut last = remote.copy.last_fetch.lock().await;
        if let Some(found) = remote.copy.known(revision) {
            return Ok(found);
        }
        if let LastFetch::Failed { revision: failed, error, ended_at } = &*last
            && *ended_at > asked_at
            && (failed == revision || error.is_transient())
        {
            return Err(error.clone());
        }
        let current = lock(&remote.copy.mirror).clone().filter(|_| !matches!(*last, LastFetch::Interrupted));
        let mirror = match current.filter(|mirror| mirror.packs().is_ok_and(|packs| packs.count < MAX_PACKS)) {
            Some(mirror) => mirror,
            None => Arc::clone(lock(&remote.copy.mirror).insert(Mirror::new(&self.machine)?)),
        };
        *last = LastFetch::Interrupted;
        let url = without_password(&access.repository.url);
        let fetched = self.download(access, &mirror, revision).await;
        let fetched = fetched.map_err(|error| error.within(format_args!("cannot fetch from {url}")));
        *last = match &fetched {
            Ok(_) => LastFetch::Done,
            Err(error) if error.kind == SourceErrorKind::Limit => LastFetch::Interrupted,
            Err(error) => {
                LastFetch::Failed { revision: revision.into(), error: error.clone(), ended_at: Instant::now() }
            }
        };
        self.remotes.reweigh(&access.identity(), REMOTE_WEIGHT + mirror.packs()?.bytes);
        Ok((mirror, fetched?))
    }

    /// Asks for the one commit without its history. Not every server allows that, and none takes an abbreviation.
    async fn download(&self, access: Access<'_>, mirror: &Arc<Mirror>, revision: &str) -> Result<Head> {
        let session = self.session(access).await?;
        let fetch = async |depth: Option<&str>, refspecs: &[&str]| {
            let mut git = self.remote_git(&session)?;
            mirror.enter(&mut git);
            git.timeout = self.machine.options.download_timeout();
            git.command.args(["fetch", "--quiet", "--no-tags", "--force", "--prune"]).args(depth);
            git.command.args(["--", session.address.as_str()]).args(refspecs);
            self.machine.counters.fetches.add_one();
            self.observed(access, "fetch", self.talk(&session, git)).await
        };
        if Id::from_hex(revision).is_some() {
            // The ref tells the server next time what we have, so that it sends only what has changed.
            match fetch(Some("--depth=1"), &[&format!("{revision}:refs/wanted/{revision}")]).await {
                Ok(_) => return mirror.admit(revision).await.map_err(|_| unknown_revision(revision)),
                Err(error) if error.kind != SourceErrorKind::Unreachable => return Err(error),
                Err(error) if NO_CONNECTION.iter().any(|words| error.message.contains(words)) => return Err(error),
                Err(_) => {}
            }
        }
        let everything = ["refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*"];
        fetch(mirror.is_shallow().then_some("--unshallow"), &everything).await?;
        // A fetch that failed may have left a commit without its files.
        let mut walk = mirror.local_git()?;
        walk.command.args(["rev-list", "--objects", "--no-walk", "--quiet", &format!("{revision}^{{commit}}"), "--"]);
        walk.output().await.map_err(|_| unknown_revision(revision))?;
        mirror.admit(revision).await
    }
}
