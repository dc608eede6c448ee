//! A bare repository that holds the commits which have been asked for.

use std::collections::HashMap;
use std::fs;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use super::objects::{self, Object, Reader};
use crate::cache::lock;
use crate::error::{Result, fault};
use crate::machine::{Call, Folder, Machine};
use crate::tree::Id;

/// A reader serves the burst of renders that follows a commit, and then gives its memory back.
const READER_IDLE: Duration = Duration::from_secs(5);

pub(super) struct Mirror {
    machine: Arc<Machine>,
    folder: Folder,
    /// The commits that are known to be here with all their files, by the id or abbreviation that was asked for.
    commits: Mutex<HashMap<String, Head>>,
    /// Held by whoever is putting one of its folders in the cache.
    pub listing: tokio::sync::Mutex<()>,
    /// With the time of its last use.
    reader: tokio::sync::Mutex<Option<(Reader, Instant)>>,
}

#[derive(Clone, Copy)]
pub(super) struct Head {
    pub commit: Id,
    pub root: Id,
}

#[derive(Default)]
pub(super) struct Packs {
    pub count: usize,
    pub bytes: u64,
}

impl Mirror {
    pub(super) fn new(machine: &Arc<Machine>) -> Result<Arc<Self>> {
        // This is all of `git init --bare` that git needs.
        let folder = machine.folder()?;
        folder.write("HEAD", "ref: refs/heads/main\n")?;
        folder.write("config", "[core]\nbare = true\nfsync = none\n")?;
        ["objects/pack", "refs"].iter().try_for_each(|name| fs::create_dir_all(folder.path().join(name)))?;
        let (commits, listing, reader) = Default::default();
        Ok(Arc::new(Self { machine: Arc::clone(machine), folder, commits, listing, reader }))
    }

    /// Points git at this mirror.
    pub(super) fn enter(&self, git: &mut Call) {
        git.command.env("GIT_DIR", self.folder.path()).env("GIT_CONFIG_NOSYSTEM", "1");
        git.hide(self.folder.path().to_string_lossy(), ".");
    }

    pub(super) fn local_git(&self) -> Result<Call> {
        let mut git = self.machine.call(&self.machine.program("git")?, self.folder.path());
        self.enter(&mut git);
        Ok(git)
    }

    pub(super) fn is_shallow(&self) -> bool {
        self.folder.path().join("shallow").exists()
    }

    pub(super) fn packs(&self) -> Result<Packs> {
        let mut packs = Packs::default();
        for file in fs::read_dir(self.folder.path().join("objects/pack"))? {
            let file = file?;
            packs.count += usize::from(file.path().extension().is_some_and(|extension| extension == "pack"));
            packs.bytes += file.metadata()?.len();
        }
        Ok(packs)
    }

    pub(super) fn known(&self, revision: &str) -> Option<Head> {
        lock(&self.commits).get(revision).copied()
    }

    /// Notes that a commit has arrived whole. `revision` may also be the id of a tag.
    pub(super) async fn admit(self: &Arc<Self>, revision: &str) -> Result<Head> {
        let Object { id, content } = self.read(&format!("{revision}^{{commit}}")).await?;
        let root = objects::root_of(&content).ok_or_else(|| fault!(Invalid, "the commit {id} is malformed"))?;
        let head = Head { commit: id, root };
        lock(&self.commits).extend([(revision.to_owned(), head), (id.to_string(), head)]);
        Ok(head)
    }

    pub(super) async fn read(self: &Arc<Self>, name: &str) -> Result<Object> {
        let mut slot = self.reader.lock().await;
        // It is out of its slot while in use, so a caller that fails or gives up leaves no half-read answer.
        let mut reader = match slot.take() {
            Some((reader, _)) => reader,
            None => {
                tokio::spawn(close_when_idle(Arc::downgrade(self)));
                Reader::start(self.local_git()?)?
            }
        };
        let answer = tokio::time::timeout(self.machine.options.timeout, reader.read(name)).await;
        let object = answer.map_err(|_| fault!(Internal, "git did not answer for the object {name}"))??;
        *slot = Some((reader, Instant::now()));
        Ok(object)
    }
}

async fn close_when_idle(mirror: Weak<Mirror>) {
    loop {
        tokio::time::sleep(READER_IDLE).await;
        let Some(mirror) = mirror.upgrade() else { return };
        let mut slot = mirror.reader.lock().await;
        slot.take_if(|(_, used_at)| used_at.elapsed() >= READER_IDLE);
        if slot.is_none() {
            return;
        }
    }
}
