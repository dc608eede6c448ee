//! A commit as a tree.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use tiphys_api::cd::AppProject;
use tiphys_gitops::project;
use tiphys_gitops::repository::{Repositories, Repository};
use tokio::sync::Mutex;

use super::address::Address;
use super::mirror::Mirror;
use super::{Git, objects, submodules, unknown_revision};
use crate::error::{Result, fault};
use crate::tree::{Entries, Id, Kind, Node, Store, Tree, TreePath};
use crate::web::Access;

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

/// On whose behalf a repository is read. That decides the credentials for whatever else its files name.
#[derive(Clone)]
pub(crate) struct Viewer {
    pub project: Arc<AppProject>,
    pub repositories: Arc<Repositories>,
}

impl Viewer {
    pub(crate) fn project_name(&self) -> &str {
        self.project.metadata.name.as_deref().unwrap_or_default()
    }

    pub(crate) fn is_permitted(&self, url: &str) -> bool {
        project::check_source(&self.project, url).is_ok()
    }

    pub(crate) fn access<'a>(&'a self, repository: &'a Repository) -> Access<'a> {
        Access { repository, repositories: &self.repositories }
    }
}

struct Commit {
    git: Arc<Git>,
    mirror: Arc<Mirror>,
    root: Id,
    repository: Repository,
    viewer: Viewer,
    /// The roots of those that have been entered. No other is fetched.
    submodules: Mutex<HashMap<Id, Node>>,
}

impl Git {
    /// Returns the commit's id too, which differs from `revision` if that is the id of a tag.
    pub(crate) async fn tree(
        self: &Arc<Self>,
        repository: &Repository,
        viewer: &Viewer,
        revision: &str,
    ) -> Result<(String, Tree)> {
        let id = Id::from_hex(revision).ok_or_else(|| unknown_revision(revision))?;
        let (commit, root) = self.root(repository.clone(), viewer, id).await?;
        Ok((commit.to_string(), Tree::new(root)))
    }

    async fn root(self: &Arc<Self>, repository: Repository, viewer: &Viewer, commit: Id) -> Result<(Id, Node)> {
        let (mirror, head) = self.fetch(viewer.access(&repository), &commit.to_string()).await?;
        let (git, viewer) = (Arc::clone(self), viewer.clone());
        let store = Commit { git, mirror, root: head.root, repository, viewer, submodules: Mutex::default() };
        Ok((head.commit, Node::new(Kind::Folder, head.root, Arc::new(store))))
    }
}

#[async_trait]
impl Store for Commit {
    async fn list(&self, folder: Id) -> Result<Arc<Entries>> {
        if let Some(entries) = self.git.folders.get(&folder) {
            return Ok(entries);
        }
        // All the apps of a commit miss its root together, and only the first need read it.
        let _turn = self.mirror.listing.lock().await;
        if let Some(entries) = self.git.folders.get(&folder) {
            return Ok(entries);
        }
        let object = self.mirror.read(&folder.to_string()).await?.content;
        let entries = objects::parse_folder(&object).map(Arc::new);
        let entries = entries.ok_or_else(|| fault!(Invalid, "the git tree {folder} is malformed or unsafe"))?;
        self.git.folders.insert(folder, Arc::clone(&entries), 3 * object.len() as u64 + 512);
        Ok(entries)
    }

    async fn read(&self, file: Id) -> Result<Vec<u8>> {
        let content = self.mirror.read(&file.to_string()).await?.content;
        if self.repository.enable_lfs && content.starts_with(LFS_POINTER) {
            return Err(fault!(Unsupported, "the file is kept in Git LFS (enableLfs), which is not supported"));
        }
        Ok(content)
    }

    async fn submodule(&self, commit: Id) -> Result<Option<Node>> {
        if !self.git.machine.options.submodules {
            return Ok(None);
        }
        let mut entered = self.submodules.lock().await;
        if let Some(root) = entered.get(&commit) {
            return Ok(Some(root.clone()));
        }
        let (path, url) = self.find_submodule(commit).await?;
        let opened = async { self.git.root(self.repository_of(&url)?, &self.viewer, commit).await };
        let (_, root) = opened.await.map_err(|error| error.within(format_args!("submodule {path}")))?;
        entered.insert(commit, root.clone());
        Ok(Some(root))
    }
}

impl Commit {
    /// The path and URL of a submodule that is at this commit.
    async fn find_submodule(&self, commit: Id) -> Result<(TreePath, String)> {
        let declarations = match self.list(self.root).await?.get(".gitmodules") {
            Some(&(Kind::File | Kind::Executable, file)) => self.read(file).await?,
            _ => Vec::new(),
        };
        for submodule in submodules::parse(&String::from_utf8_lossy(&declarations)) {
            let path = TreePath::root().join(&submodule.path)?;
            let mut entry = Some((Kind::Folder, self.root));
            for name in path.names() {
                entry = match entry {
                    Some((Kind::Folder, folder)) => self.list(folder).await?.get(name).copied(),
                    _ => None,
                };
            }
            if entry == Some((Kind::Submodule, commit)) {
                return Ok((path, submodules::absolute_url(&self.repository.url, &submodule.url)));
            }
        }
        Err(fault!(Invalid, ".gitmodules has no URL for the submodule at commit {commit}"))
    }

    /// A submodule has its own credentials only if the project may use it as a source. Otherwise it has those of its
    /// parent, as in Argo CD, but only on the parent's server.
    fn repository_of(&self, url: &str) -> Result<Repository> {
        let parent = Address::parse(&self.repository.url, true)?;
        let address = Address::parse(url, true)?;
        if matches!(address, Address::File(_)) && !matches!(parent, Address::File(_)) {
            return Err(fault!(Denied, "a remote repository may not have a submodule on this machine"));
        }
        let own = self.viewer.repositories.find(url, self.viewer.project_name());
        let url = url.to_owned();
        Ok(if !own.credentials.is_empty() && self.viewer.is_permitted(&url) {
            own
        } else if address.server() == parent.server() {
            Repository { url, ..self.repository.clone() }
        } else {
            Repository {
                url,
                insecure: own.insecure,
                proxy: own.proxy,
                no_proxy: own.no_proxy,
                ..Repository::default()
            }
        })
    }
}
