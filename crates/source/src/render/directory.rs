//! A directory of plain manifests and Jsonnet.

use tiphys_api::cd::ApplicationSourceDirectory;
use tiphys_api::manifest::MAX_BYTES;
use tiphys_gitops::glob;
use tiphys_gitops::render::Manifests;

use super::job::{Job, Output};
use super::jsonnet::Evaluation;
use super::{Site, objects};
use crate::error::{Result, too_large};
use crate::machine::blocking;
use crate::sources::Services;
use crate::tree::{EntryBudget, Kind, Node, TreePath};

pub(super) const SKIP_MARKER: &str = "+argocd:skip-file-rendering";

#[derive(Hash)]
struct Directory {
    /// Each with its path from the app's folder.
    files: Vec<(TreePath, File)>,
}

#[derive(Hash)]
enum File {
    Plain(Node),
    Jsonnet(Evaluation),
}

pub(super) async fn render(site: &Site<'_>) -> Result<Output> {
    let settings = site.source.directory.clone().unwrap_or_default();
    let mut files = Vec::new();
    for (name, node) in find_files(site, &settings).await? {
        if !name.as_str().ends_with(".jsonnet") {
            files.push((name, File::Plain(node)));
        } else if site.app.request.settings.jsonnet_enabled {
            let evaluation = Evaluation::plan(site, &settings.jsonnet, site.folder.join(name.as_str())?, node).await;
            files.extend(evaluation.map_err(|error| error.within(&name))?.map(|it| (name, File::Jsonnet(it))));
        }
    }
    site.run(&Directory { files }).await
}

/// In the order of their paths. As in Argo CD, a link may stand for a file, and is passed over if it does not.
async fn find_files(site: &Site<'_>, settings: &ApplicationSourceDirectory) -> Result<Vec<(TreePath, Node)>> {
    let is_wanted = |path: &str| {
        [".yaml", ".yml", ".json", ".jsonnet"].iter().any(|extension| path.ends_with(extension))
            && (settings.exclude.is_empty() || !glob::matches(&settings.exclude, path))
            && (settings.include.is_empty() || glob::matches(&settings.include, path))
    };
    let (mut files, mut budget) = (Vec::new(), EntryBudget::default());
    let mut pending = Vec::from_iter(site.tree.resolve(&site.folder).await?.node.map(|node| (TreePath::root(), node)));
    while let Some((path, node)) = pending.pop() {
        if node.is_folder() {
            if settings.recurse || path == TreePath::root() {
                let children = node.children().await?;
                budget.spend(children.len())?;
                pending.extend(children.into_iter().rev().map(|(name, child)| (path.child(&name), child)));
            }
        } else if is_wanted(path.as_str()) {
            let file = match node.kind {
                Kind::Link => site.tree.file(&site.folder.join(path.as_str())?).await?,
                _ => Some(node),
            };
            files.extend(file.map(|file| (path, file)));
        }
    }
    Ok(files)
}

impl Job for Directory {
    async fn run(&self, services: &Services) -> Result<Manifests> {
        let (mut contents, mut total) = (Vec::new(), 0);
        for (name, file) in &self.files {
            let content = match file {
                File::Plain(node) => node.read().await,
                File::Jsonnet(evaluation) => evaluation.run(&services.machine).await,
            };
            let content = content.map_err(|error| error.within(name))?;
            total += content.len();
            if total > MAX_BYTES {
                return Err(too_large("the sum of the manifests", MAX_BYTES as u64));
            }
            contents.push((name.clone(), matches!(file, File::Plain(_)), content));
        }
        blocking(move || {
            let read = |is_plain: bool, content: &[u8]| match objects::text(content) {
                Ok(text) if !is_plain => objects::strictly(&text),
                Ok(text) if !text.contains(SKIP_MARKER) => objects::leniently(&text),
                Err(error) if !String::from_utf8_lossy(content).contains(SKIP_MARKER) => Err(error),
                _ => Ok(Vec::new()),
            };
            let mut all = Vec::new();
            for (name, is_plain, content) in contents {
                let context = || format!("Failed to unmarshal {:?}", name.as_str());
                all.extend(read(is_plain, &content).map_err(|error| error.within(context()))?);
            }
            Ok(Manifests::new(all))
        })
        .await
    }

    fn calls_programs(&self) -> bool {
        self.files.iter().any(|(_, file)| matches!(file, File::Jsonnet(_)))
    }
}
