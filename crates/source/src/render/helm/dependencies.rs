//! The work of `helm dependency build`, done with our own downloads, so that all apps share them and Helm is given no
//! credentials.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tiphys_gitops::repository::{Credentials, Repository, without_password};
use tiphys_template::Constraint;

use crate::error::{Result, SourceErrorKind, fault};
use crate::machine::{Call, Folder};
use crate::origin::chart_repository;
use crate::packages::{Chart, is_exact, scalar_text};
use crate::render::{Site, objects};
use crate::tree::{Inputs, Node, TreePath};

#[derive(Default, Hash)]
pub(super) struct Dependencies {
    pub archives: Vec<Node>,
    /// The archives in `charts/` that give way to those that are fetched.
    pub replaced: Vec<TreePath>,
    /// Those at `file://` URLs, each with its folder.
    local: Vec<(Dependency, TreePath)>,
    /// A range chose a version, and may choose another later.
    pub is_unpinned: bool,
}

#[derive(Hash)]
struct Dependency {
    name: String,
    version: String,
    repository: String,
}

/// A chart in `charts/`.
struct Vendored {
    path: TreePath,
    /// Known for a folder. An archive goes by the name of its file.
    name: Option<String>,
}

impl Dependencies {
    /// As in Argo CD, nothing is fetched if `charts/` has a chart for every name, and otherwise everything is.
    pub(super) async fn plan(site: &Site<'_>, inputs: &mut Inputs) -> Result<Self> {
        let declared = listed_in(site, ["requirements.yaml", "Chart.yaml"]).await?.unwrap_or_default();
        let mut all = Self::default();
        let vendored = if declared.is_empty() { Vec::new() } else { vendored(site).await? };
        if declared.iter().all(|dependency| vendored.iter().any(|chart| chart.is_named(&dependency.name))) {
            return Ok(all);
        }
        let locked = listed_in(site, ["Chart.lock", "requirements.lock"]).await?;
        for dependency in declared.into_iter().filter(|dependency| !dependency.repository.is_empty()) {
            let replaced = vendored.iter().filter(|chart| chart.name.is_none() && chart.is_named(&dependency.name));
            all.replaced.extend(replaced.map(|archive| archive.path.clone()));
            let context = format!("dependency {}", dependency.name);
            all.add(site, inputs, dependency, locked.as_deref()).await.map_err(|error| error.within(context))?;
        }
        Ok(all)
    }

    async fn add(
        &mut self,
        site: &Site<'_>,
        inputs: &mut Inputs,
        dependency: Dependency,
        locked: Option<&[Dependency]>,
    ) -> Result<()> {
        if let Some(path) = dependency.repository.strip_prefix("file://") {
            let folder = inputs.add_all(&site.tree, &site.folder.join(path)?).await?.path;
            self.local.push((dependency, folder));
            return Ok(());
        }
        let wanted = locked.map_or(Ok(dependency.version.as_str()), |locked| dependency.locked_version(locked))?;
        self.is_unpinned |= !is_exact(wanted);
        let (repository, is_permitted) = dependency.repository(site)?;
        let (services, access) = (site.app.services, site.app.viewer.access(&repository));
        let archive = async {
            let max_age = site.app.max_age(services.machine.options.remote_lifetime);
            let version = services.packages.chart_version(access, &dependency.name, wanted, max_age).await?;
            let download = site.app.download(&site.source);
            let chart =
                Chart { name: &dependency.name, version: &version, pass_credentials: download.pass_credentials };
            services.packages.chart(access, chart, download.max_age).await
        };
        match archive.await {
            Ok(archive) => self.archives.push(archive.packed()),
            Err(error) if error.kind == SourceErrorKind::Denied && !is_permitted => {
                let (url, project) = (without_password(&repository.url), site.app.viewer.project_name());
                return Err(fault!(Denied, "helm repos {url} are not permitted in project '{project}'"));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Fills the `charts/` of the chart at `chart`, in the checkout at `root`.
    pub(super) async fn install(
        &self,
        chart: &Path,
        root: &Path,
        home: &Folder,
        helm: impl Fn() -> Call,
    ) -> Result<()> {
        let mut archives = Vec::new();
        for (index, archive) in self.archives.iter().enumerate() {
            archives.push(home.write(&format!("dependency-{index}.tgz"), archive.read().await?)?);
        }
        if !self.local.is_empty() {
            // Helm packs them, for a chart that has no other dependencies, so that each one's `.helmignore` holds.
            let listed = self.local.iter().enumerate().map(|(index, (Dependency { name, version, .. }, folder))| {
                let repository = format!("file://{}", folder.below(root).display());
                let version = if version.is_empty() { ">=0.0.0-0" } else { version };
                json!({"name": name, "alias": format!("local-{index}"), "version": version, "repository": repository})
            });
            let listed: Vec<_> = listed.collect();
            let packer = json!({"apiVersion": "v2", "name": "packer", "version": "0.0.0", "dependencies": listed});
            let folder = home.path().join("packer");
            fs::create_dir(&folder)?;
            fs::write(folder.join("Chart.yaml"), packer.to_string())?;
            let mut helm = helm();
            helm.command.current_dir(&folder).args(["dependency", "update", "--skip-refresh"]);
            helm.output().await?;
            archives.extend(fs::read_dir(folder.join("charts"))?.flatten().map(|archive| archive.path()));
        }
        for (index, archive) in archives.iter().enumerate() {
            fs::create_dir_all(chart.join("charts"))?;
            fs::rename(archive, chart.join(format!("charts/fetched-dependency-{index}.tgz")))?;
        }
        Ok(())
    }
}

impl Dependency {
    fn locked_version<'a>(&self, locked: &'a [Self]) -> Result<&'a str> {
        let range = Constraint::parse(if self.version.is_empty() { ">=0.0.0-0" } else { &self.version });
        let mut versions = locked.iter().filter(|it| it.name == self.name).map(|it| it.version.as_str());
        let fits = |version: &&str| {
            *version == self.version || range.as_ref().is_some_and(|it| it.highest([*version]).is_some())
        };
        versions.find(fits).ok_or_else(|| {
            fault!(Invalid, "the lock file (Chart.lock) is out of sync with the dependencies file (Chart.yaml)")
        })
    }

    /// Also says whether the project may use it. If not, it is still tried, but without credentials, as in Argo CD.
    fn repository(&self, site: &Site<'_>) -> Result<(Repository, bool)> {
        let viewer = &site.app.viewer;
        let url = match self.repository.strip_prefix('@').or_else(|| self.repository.strip_prefix("alias:")) {
            Some(name) => match viewer.repositories.find_by_name(name, viewer.project_name()) {
                Some(named) => named.url,
                None => return Err(fault!(Invalid, "no repository definition for {}", self.repository)),
            },
            None => self.repository.clone(),
        };
        let repository = chart_repository(&url, viewer.project_name(), &viewer.repositories);
        if viewer.is_permitted(&url) || viewer.is_permitted(&repository.url) {
            return Ok((repository, true));
        }
        Ok((Repository { credentials: Credentials::default(), ..repository }, false))
    }
}

/// The dependencies in the first of these files that exists.
async fn listed_in(site: &Site<'_>, names: [&str; 2]) -> Result<Option<Vec<Dependency>>> {
    for name in names {
        if let Some(file) = objects::read_settings(&site.tree, &site.folder.child(name)).await? {
            let read = |entry: &Value| {
                let [name, version, repository] =
                    ["name", "version", "repository"].map(|key| scalar_text(&entry[key]).unwrap_or_default());
                Dependency { name, version, repository }
            };
            return Ok(Some(file["dependencies"].as_array().into_iter().flatten().map(read).collect()));
        }
    }
    Ok(None)
}

async fn vendored(site: &Site<'_>) -> Result<Vec<Vendored>> {
    let charts = site.tree.resolve(&site.folder.child("charts")).await?;
    let (Some(folder), mut found) = (charts.node, Vec::new()) else { return Ok(Vec::new()) };
    for (entry, _) in folder.children().await? {
        let path = charts.path.child(&entry);
        if let Some(chart) = objects::read_settings(&site.tree, &path.child("Chart.yaml")).await? {
            found.push(Vendored { path, name: Some(scalar_text(&chart["name"]).unwrap_or_default()) });
        } else if entry.ends_with(".tgz") {
            found.push(Vendored { path, name: None });
        }
    }
    Ok(found)
}

impl Vendored {
    fn is_named(&self, name: &str) -> bool {
        let stem = self.path.names().last().and_then(|file| file.strip_suffix(".tgz")?.strip_prefix(name));
        match (&self.name, stem) {
            (Some(own), _) => own == name,
            (None, Some(rest)) => rest.is_empty() || rest.strip_prefix('-').and_then(Constraint::parse).is_some(),
            (None, None) => false,
        }
    }
}
