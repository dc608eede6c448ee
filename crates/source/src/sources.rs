//! The handle through which everything in this crate is used.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tiphys_gitops::render::{RenderRequest, Rendered, RevisionQuery, SourceError};
use tiphys_gitops::repository::{Repositories, Repository, RepositoryKind};

use crate::Options;
use crate::generators::Forges;
use crate::git::Git;
use crate::machine::Machine;
use crate::origin::Origin;
use crate::packages::Packages;
use crate::render::{self, Renderer, WorkingTree};
use crate::tree::{Archive, Layout, Tree};
use crate::web::{Access, Web};

/// One serves a whole process, and may be called from any number of tasks: it limits the work itself. Dropping a call
/// kills the programs that it started.
#[derive(Clone)]
pub struct Sources(Arc<Services>);

pub(crate) struct Services {
    pub machine: Arc<Machine>,
    pub git: Arc<Git>,
    pub packages: Packages,
    pub renderer: Renderer,
    pub forges: Forges,
    pub web: Arc<Web>,
}

/// Counts since the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Sources that were rendered, or that failed to be.
    pub renders: u64,
    pub cache_hits: u64,
    /// Requests for refs, tags or an index.
    pub listings: u64,
    /// Downloads of a commit, a chart or an artifact.
    pub fetches: u64,
}

impl Sources {
    /// Makes a private temporary folder, which goes when the last clone is dropped.
    pub fn new(options: Options) -> Result<Self, SourceError> {
        let (web, renderer) = (Arc::new(Web::new(&options)), Renderer::new(&options));
        let machine = Arc::new(Machine::new(options)?);
        let git = Arc::new(Git::new(Arc::clone(&machine), Arc::clone(&web)));
        let (packages, forges) = (Packages::new(Arc::clone(&machine), Arc::clone(&web)), Forges::new(Arc::clone(&web)));
        Ok(Self(Arc::new(Services { machine, git, packages, renderer, forges, web })))
    }

    pub(crate) fn services(&self) -> &Services {
        &self.0
    }

    /// A commit, a chart's version or an OCI digest. One listing of a repository answers all queries for `max_age`.
    /// With zero the server is asked now, though callers that wait together still share the request.
    pub async fn resolve(
        &self,
        query: &RevisionQuery,
        repositories: &Repositories,
        max_age: Duration,
    ) -> Result<String, SourceError> {
        let origin = Origin::of(query, repositories)?;
        Box::pin(origin.resolve(&self.0, repositories, &query.target_revision, max_age)).await
    }

    pub async fn render(&self, request: &RenderRequest) -> Result<Rendered, SourceError> {
        Box::pin(render::app(&self.0, request, None)).await
    }

    /// Like [`Sources::render`], but the git sources whose URL is `repo_url` read the folder `root` in place of a commit.
    pub async fn render_working_tree(
        &self,
        request: &RenderRequest,
        repo_url: &str,
        root: &Path,
    ) -> Result<Rendered, SourceError> {
        let working = WorkingTree { repo_url, tree: Tree::of_folder(root)? };
        Box::pin(render::app(&self.0, request, Some(&working))).await
    }

    /// The same with the files of a tar archive, which is never unpacked by name.
    pub async fn render_archive(
        &self,
        request: &RenderRequest,
        repo_url: &str,
        packed: Vec<u8>,
    ) -> Result<Rendered, SourceError> {
        let archive = Arc::new(Archive::read(packed, Layout::Plain, self.0.machine.folder()?).await?);
        Box::pin(render::app(&self.0, request, Some(&WorkingTree { repo_url, tree: archive.tree() }))).await
    }

    /// Whether a repository answers to its credentials, or to those that it would inherit.
    pub async fn check(&self, repository: &Repository, repositories: &Repositories) -> Result<(), SourceError> {
        let mut repository = repositories.with_inherited(repository.clone());
        if repository.kind == RepositoryKind::Git && !repository.enable_oci {
            return self.0.git.check(Access { repository: &repository, repositories }).await;
        }
        repository.url = repository.url.trim_start_matches("oci://").trim_end_matches('/').to_owned();
        repository.enable_oci = !repository.url.contains("://");
        self.0.packages.check(Access { repository: &repository, repositories }).await
    }

    pub fn statistics(&self) -> Statistics {
        let counters = &self.0.machine.counters;
        Statistics {
            renders: counters.renders.get(),
            cache_hits: counters.cache_hits.get(),
            listings: counters.listings.get(),
            fetches: counters.fetches.get(),
        }
    }
}
