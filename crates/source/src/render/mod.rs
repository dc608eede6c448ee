//! Turns the sources of an app into objects.
//!
//! Each tool first plans: it looks at the app and the tree, and writes down as a [`job::Job`] all that its output can
//! depend on. Planning is cheap and happens at every request. The job is the cache's key.

mod details;
mod directory;
mod helm;
mod job;
mod jsonnet;
mod kustomize;
mod objects;
mod overrides;
pub(crate) mod plugin;
mod variables;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tiphys_api::cd::{ApplicationSource, ApplicationSourceType};
use tiphys_gitops::render::{Manifests, RenderRequest, Rendered, RenderedSource, RevisionQuery};
use tiphys_gitops::repository::{Repository, normalize_url};

pub use self::details::Details;
pub(crate) use self::details::{app_folders, details};
use self::job::Output;
pub(crate) use self::job::Renderer;
pub use self::jsonnet::evaluate_jsonnet;
pub(crate) use self::plugin::plugin_names;
use self::variables::Variables;
use crate::error::{Result, SourceError, fault};
use crate::git::Viewer;
use crate::origin::{Download, Origin, OriginKind};
use crate::sources::Services;
use crate::tree::{Tree, TreePath};

/// Stands in for every revision of one repository.
pub(crate) struct WorkingTree<'a> {
    pub repo_url: &'a str,
    pub tree: Tree,
}

/// An app whose revisions are resolved.
struct App<'a> {
    services: &'a Services,
    request: &'a RenderRequest,
    viewer: Viewer,
    /// One for each source.
    snapshots: Vec<Snapshot>,
}

struct Snapshot {
    origin: Origin,
    revision: String,
    working_tree: Option<Tree>,
}

/// One source, as its tool sees it.
struct Site<'a> {
    app: &'a App<'a>,
    /// With the overrides of the repository's own files.
    source: ApplicationSource,
    repository: &'a Repository,
    revision: String,
    tree: Tree,
    /// The source's `path`, free of links.
    folder: TreePath,
    variables: Variables,
}

pub(crate) async fn app(
    services: &Services,
    request: &RenderRequest,
    working: Option<&WorkingTree<'_>>,
) -> Result<Rendered> {
    let app = App::resolved(services, request, working).await?;
    let mut rendered = Rendered::default();
    for index in 0..request.sources.len() {
        let (source, expires_in) = app.render(index).await.map_err(|error| app.numbered(index, error))?;
        rendered.sources.push(source);
        rendered.expires_in = rendered.expires_in.into_iter().chain(expires_in).min();
    }
    Ok(rendered)
}

impl<'a> App<'a> {
    async fn resolved(
        services: &'a Services,
        request: &'a RenderRequest,
        working: Option<&WorkingTree<'_>>,
    ) -> Result<Self> {
        if request.sources.is_empty() {
            return Err(fault!(Invalid, "the app has no source"));
        }
        let viewer = Viewer { project: Arc::clone(&request.project), repositories: Arc::clone(&request.repositories) };
        let (mut app, begun_at) = (App { services, request, viewer, snapshots: Vec::new() }, Instant::now());
        for index in 0..request.sources.len() {
            // Sources in one repository share a listing, so that they cannot fall on both sides of a push.
            let max_age = if index == 0 { Duration::ZERO } else { begun_at.elapsed() };
            let snapshot = app.resolve(index, working, max_age).await.map_err(|error| app.numbered(index, error))?;
            app.snapshots.push(snapshot);
        }
        Ok(app)
    }

    fn numbered(&self, index: usize, error: SourceError) -> SourceError {
        let count = self.request.sources.len();
        error.within(format_args!("failed to generate manifest for source {} of {count}", index + 1))
    }

    async fn resolve(&self, index: usize, working: Option<&WorkingTree<'_>>, max_age: Duration) -> Result<Snapshot> {
        let (request, source) = (self.request, &self.request.sources[index]);
        let origin = Origin::of(&RevisionQuery::new(source, request.project_name()), &request.repositories)?;
        let wanted = request.revisions.get(index).filter(|it| !it.is_empty()).unwrap_or(&source.target_revision);
        let working = working.filter(|working| normalize_url(working.repo_url) == normalize_url(&source.repo_url));
        let revision = match working {
            Some(_) => wanted.clone(),
            None => origin.resolve(self.services, &request.repositories, wanted, max_age).await?,
        };
        Ok(Snapshot { origin, revision, working_tree: working.map(|working| working.tree.clone()) })
    }

    async fn open(&self, index: usize) -> Result<(String, Tree)> {
        let Snapshot { origin, revision, working_tree } = &self.snapshots[index];
        match working_tree {
            Some(tree) => Ok((revision.clone(), tree.clone())),
            None => {
                origin.open(self.services, &self.viewer, revision, self.download(&self.request.sources[index])).await
            }
        }
    }

    fn download(&self, source: &ApplicationSource) -> Download {
        let pass_credentials = source.helm.as_ref().is_some_and(|helm| helm.pass_credentials);
        Download { pass_credentials, max_age: self.max_age(Duration::MAX) }
    }

    /// A hard refresh trusts nothing that was downloaded before.
    fn max_age(&self, usual: Duration) -> Duration {
        if self.request.hard_refresh { Duration::ZERO } else { usual }
    }

    /// The files of the source whose `ref` is `name`.
    async fn referenced(&self, name: &str) -> Result<Option<Tree>> {
        let mut named = self.request.sources.iter().enumerate().filter(|(_, source)| source.ref_ == name);
        let Some((index, _)) = named.next().filter(|_| !name.is_empty()) else { return Ok(None) };
        if named.next().is_some() {
            return Err(fault!(Invalid, "invalid sources: multiple sources had the same `ref` key {name:?}"));
        } else if matches!(self.snapshots[index].origin.kind, OriginKind::Chart { .. }) {
            return Err(fault!(Invalid, "the source ${name} has a 'chart' field, so its files cannot be referred to"));
        }
        Ok(Some(self.open(index).await.map_err(|error| error.within(format_args!("${name}")))?.1))
    }

    async fn render(&self, index: usize) -> Result<(RenderedSource, Option<Duration>)> {
        let (source, snapshot) = (&self.request.sources[index], &self.snapshots[index]);
        if self.request.has_multiple_sources && source.path.is_empty() && source.chart.is_empty() {
            let (revision, manifests) = (snapshot.revision.clone(), Arc::new(Manifests::new([])));
            return Ok((RenderedSource { revision, source_type: ApplicationSourceType::None, manifests }, None));
        }
        let site = self.site(index).await?;
        let (source_type, Output { manifests, expires_in }) = site.render().await?;
        Ok((RenderedSource { revision: site.revision, source_type, manifests }, expires_in))
    }

    async fn site(&self, index: usize) -> Result<Site<'_>> {
        let (source, snapshot) = (&self.request.sources[index], &self.snapshots[index]);
        let (revision, tree) = self.open(index).await?;
        let is_chart = matches!(snapshot.origin.kind, OriginKind::Chart { .. });
        let folder = app_folder(&tree, if is_chart { "" } else { &source.path }).await?;
        Ok(Site {
            app: self,
            source: overrides::apply(source, &tree, &folder, &self.request.app_name).await?,
            repository: &snapshot.origin.repository,
            variables: Variables::new(self.request, source, &revision),
            revision,
            tree,
            folder,
        })
    }
}

async fn app_folder(tree: &Tree, path: &str) -> Result<TreePath> {
    if path.starts_with('/') {
        return Err(fault!(Invalid, "{path}: app path is absolute"));
    }
    let found = tree.resolve(&TreePath::root().join(path)?).await?;
    match found.node {
        Some(node) if node.is_folder() => Ok(found.path),
        Some(_) => Err(fault!(Invalid, "{path}: app path is not a directory")),
        None => Err(fault!(Invalid, "{path}: app path does not exist")),
    }
}

impl Site<'_> {
    async fn render(&self) -> Result<(ApplicationSourceType, Output)> {
        use ApplicationSourceType as Type;
        if matches!(self.chosen_tool()?, None | Some(Type::Plugin))
            && let Some(output) = Box::pin(plugin::render(self)).await?
        {
            return Ok((Type::Plugin, output));
        }
        // Each tool's state is boxed, or every waiting app would take the room of the largest.
        let tool = self.tool().await?;
        let output = match tool {
            Type::Kustomize => Box::pin(kustomize::render(self)).await?,
            Type::Helm => Box::pin(helm::render(self)).await?,
            _ => Box::pin(directory::render(self)).await?,
        };
        Ok((tool, output))
    }

    fn chosen_tool(&self) -> Result<Option<ApplicationSourceType>> {
        self.source.explicit_type().map_err(|conflict| fault!(Invalid, "{conflict}"))
    }

    /// The one that renders the source unless a plugin does.
    async fn tool(&self) -> Result<ApplicationSourceType> {
        use ApplicationSourceType as Type;
        let (settings, chosen) = (&self.app.request.settings, self.chosen_tool()?);
        let is_kustomize = match chosen {
            Some(chosen) => chosen == Type::Kustomize,
            None => kustomize::find(&self.tree, &self.folder).await?.is_some(),
        };
        let is_helm = match chosen {
            Some(chosen) => chosen == Type::Helm,
            None => self.tree.file(&self.folder.child("Chart.yaml")).await?.is_some(),
        };
        Ok(if is_kustomize && settings.kustomize_enabled {
            Type::Kustomize
        } else if is_helm && settings.helm_enabled {
            Type::Helm
        } else {
            Type::Directory
        })
    }

    /// The cluster's version and APIs as Helm wants them, unless the source has its own.
    fn capabilities(&self, own_version: &str, own_apis: &[String]) -> Result<Capabilities> {
        let request = self.app.request;
        let text = if own_version.is_empty() { &request.kube_version } else { own_version };
        // A vendor's suffix, as in `v1.34.1-eks-1`, would read as a prerelease, which charts' constraints refuse.
        let mut numbers = text.trim().trim_start_matches('v').split(|next: char| !next.is_ascii_digit() && next != '.');
        let version = numbers.next().unwrap_or_default().trim_end_matches('.').to_owned();
        if !text.is_empty() && !version.contains('.') {
            return Err(fault!(Invalid, "could not parse kubernetes version {text:?}"));
        }
        let apis = if own_apis.is_empty() { Arc::clone(&request.api_versions) } else { own_apis.into() };
        Ok(Capabilities { version, apis })
    }

    /// Goes into the key of a tool that can make up random values, so that no two apps get the same password.
    fn owner(&self) -> (String, String) {
        (self.app.request.project_name().to_owned(), self.app.request.app_name.clone())
    }
}

#[derive(Hash)]
struct Capabilities {
    /// Empty if unknown.
    version: String,
    apis: Arc<[String]>,
}

impl Capabilities {
    /// Helm's options, each with `prefix` before its name.
    fn options(&self, prefix: &str) -> Vec<String> {
        let version = (!self.version.is_empty()).then(|| format!("--{prefix}kube-version={}", self.version));
        version.into_iter().chain(self.apis.iter().map(|api| format!("--{prefix}api-versions={api}"))).collect()
    }
}
