//! `kustomize edit` and `kustomize build`.

mod edits;
mod scan;

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use tiphys_api::cd::ApplicationSourceKustomize;
use tiphys_gitops::render::Manifests;
use tiphys_gitops::repository::{Repositories, Repository};
use tiphys_template::Constraint;

use self::edits::Edits;
use self::scan::{Reach, Scanner};
use super::job::{Job, Output};
use super::variables::Variables;
use super::{Site, objects};
use crate::error::{Result, SourceErrorKind, fault};
use crate::machine::Program;
use crate::sources::Services;
use crate::tree::{Checkout, Tree, TreePath};
use crate::web::Access;

#[derive(Hash)]
struct Build<'a> {
    checkout: Checkout,
    recipe: &'a Recipe,
}

#[derive(Hash)]
struct Recipe {
    kustomize: Program,
    kustomization: TreePath,
    edits: Edits,
    options: Vec<String>,
    /// Set where it inflates charts.
    helm: Option<Program>,
    owner: Option<(String, String)>,
    /// Only plugins can read them.
    variables: Variables,
    network: Option<Network>,
    lifetime: Option<Duration>,
}

/// Remote bases get the credentials of the app's own repository, on that repository's server.
struct Network {
    repository: Repository,
    repositories: Arc<Repositories>,
}

impl Network {
    fn access(&self) -> Access<'_> {
        Access { repository: &self.repository, repositories: &self.repositories }
    }
}

impl Hash for Network {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.access().identity().hash(hasher);
    }
}

pub(super) const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The kustomization in a folder.
pub(super) async fn find(tree: &Tree, folder: &TreePath) -> Result<Option<TreePath>> {
    for name in FILE_NAMES {
        if tree.file(&folder.child(name)).await?.is_some() {
            return Ok(Some(folder.child(name)));
        }
    }
    Ok(None)
}

pub(super) async fn render(site: &Site<'_>) -> Result<Output> {
    let machine = &site.app.services.machine;
    let settings = site.source.kustomize.clone().unwrap_or_default();
    let (kustomize, mut options) = choose_version(site, &settings)?;
    let kustomization = find(&site.tree, &site.folder).await?;
    let kustomization = kustomization.ok_or_else(|| fault!(Invalid, "{} has no kustomization.yaml", site.folder))?;
    let edits = Edits::plan(site, &settings).await?;
    let scanner = Scanner::new(&site.tree, &options, machine.options.allow_file_urls);
    let (inputs, reach) = scanner.scan(&site.folder, &edits.additions()).await?;
    let is_old = Constraint::parse("<5.3").is_some_and(|old| old.highest([settings.version.as_str()]).is_some());
    if reach.uses_helm && !is_old {
        options.extend(site.capabilities(&settings.kube_version, &settings.api_versions)?.options("helm-"));
    }
    let Reach { uses_helm, uses_plugins, is_remote, is_unpinned, is_unknown } = reach;
    let network =
        || Network { repository: site.repository.clone(), repositories: Arc::clone(&site.app.request.repositories) };
    let recipe = &Recipe {
        kustomize,
        kustomization,
        edits,
        options,
        helm: uses_helm.then(|| machine.program("helm").ok()).flatten(),
        owner: (uses_helm || uses_plugins).then(|| site.owner()),
        variables: if uses_plugins { site.variables.clone() } else { Variables::default() },
        network: (is_remote && !site.repository.enable_oci).then(network),
        lifetime: is_unpinned.then_some(machine.options.remote_lifetime),
    };
    let whole = Build { checkout: Checkout::Whole(site.tree.clone()), recipe };
    if let Some(output) = site.cached(&whole) {
        return Ok(output);
    }
    if !is_unknown {
        match site.run(&Build { checkout: Checkout::Only(inputs), recipe }).await {
            // It may have missed a file that the scan did not know to look for.
            Err(error) if error.kind == SourceErrorKind::Tool => {}
            done => return done,
        }
    }
    site.run(&whole).await
}

/// The program, and the administrator's options for it.
fn choose_version(site: &Site<'_>, settings: &ApplicationSourceKustomize) -> Result<(Program, Vec<String>)> {
    let (machine, configured) = (&site.app.services.machine, &site.app.request.settings);
    if settings.version.is_empty() {
        return Ok((machine.program("kustomize")?, configured.kustomize_build_options.clone()));
    }
    let version = configured.kustomize_versions.get(&settings.version);
    let version = version.ok_or_else(|| fault!(Invalid, "kustomize version {} is not registered", settings.version))?;
    Ok((machine.program(&version.program)?, version.build_options.clone()))
}

impl Job for Build<'_> {
    async fn run(&self, services: &Services) -> Result<Manifests> {
        let (machine, recipe) = (&services.machine, self.recipe);
        let home = machine.folder()?;
        let root = home.path().join("checkout");
        self.checkout.write_to(&root).await?;
        let session = match &recipe.network {
            Some(network) => Some(services.git.session(network.access()).await?),
            None => None,
        };
        let kustomize = || {
            let mut call = match &session {
                Some(session) => session.call(machine, &recipe.kustomize),
                None => machine.call(&recipe.kustomize, home.path()),
            };
            call.command.current_dir(recipe.kustomization.parent().below(&root)).envs(recipe.variables.0.clone());
            call.hide(root.to_string_lossy(), ".");
            call
        };
        recipe.edits.apply(&recipe.kustomization.below(&root), kustomize).await?;
        let mut build = kustomize();
        build.command.args(["build", "."]).args(&recipe.options);
        objects::from_output("kustomize", vec![build.output().await?]).await
    }

    fn lifetime(&self) -> Option<Duration> {
        self.recipe.lifetime
    }
}
