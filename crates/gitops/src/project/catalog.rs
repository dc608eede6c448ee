//! Finds the project and the cluster of an app, and decides whether it may use them.

use std::collections::BTreeMap;
use std::sync::Arc;

use tiphys_api::cd::{AppProject, AppProjectSpec, Application, ApplicationDestination};

use super::{Refusal, check_destination, check_source, check_spec, takes_apps_of};
use crate::destination::{Cluster, Clusters};
use crate::repository::Repositories;
use crate::selector;
use crate::settings::Settings;

/// What the controller's namespace holds.
#[derive(Clone, Copy)]
pub struct Catalog<'a> {
    pub control_namespace: &'a str,
    /// Finds a project by its name.
    pub projects: &'a dyn Fn(&str) -> Option<&'a AppProject>,
    pub settings: &'a Settings,
    pub repositories: &'a Repositories,
    pub clusters: &'a Clusters,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Admitted {
    /// With all that it inherits.
    pub project: AppProject,
    pub cluster: Arc<Cluster>,
}

impl Catalog<'_> {
    /// A project with the repositories and clusters that name it, and with the rules of its global projects.
    pub fn effective(&self, name: &str) -> Result<AppProject, Refusal> {
        let mut project = (self.projects)(name).ok_or_else(|| Refusal::NoSuchProject(name.to_owned()))?.clone();
        let repositories = self.repositories.all().iter().filter(|repository| repository.project == name);
        project.spec.source_repos.extend(repositories.map(|repository| repository.url.clone()));
        let clusters = self.clusters.all().iter().filter(|cluster| cluster.project == name);
        project.spec.destinations.extend(clusters.flat_map(|cluster| destinations_of(cluster)));

        for global in global_projects(self.settings, &project) {
            // Going on without it would lift its denials.
            let missing = || Refusal::NoSuchGlobalProject { project: name.to_owned(), global: global.to_owned() };
            inherit(&mut project.spec, (self.projects)(global).ok_or_else(missing)?.spec.clone());
        }
        Ok(project)
    }

    /// Everything that is checked before an app is rendered.
    pub fn admit(&self, app: &Application) -> Result<Admitted, Vec<Refusal>> {
        let project = self.effective(app.spec.project_name()).map_err(|refusal| vec![refusal])?;
        self.check_app_namespace(&project, app).map_err(|refusal| vec![refusal])?;
        let malformed = check_spec(&app.spec);
        if !malformed.is_empty() {
            return Err(malformed.into_iter().map(|(_, error)| error.into()).collect());
        }
        let sources = app.spec.all_sources().iter();
        let mut refusals: Vec<_> =
            sources.filter_map(|source| check_source(&project, &source.repo_url).err()).collect();
        refusals.dedup();
        match self.permitted_cluster(&project, &app.spec.destination) {
            Ok(cluster) if refusals.is_empty() => return Ok(Admitted { project, cluster }),
            Ok(_) => {}
            Err(refusal) => refusals.push(refusal),
        }
        Err(refusals)
    }

    fn check_app_namespace(&self, project: &AppProject, app: &Application) -> Result<(), Refusal> {
        let namespace = app.namespace();
        if namespace.is_empty() || namespace == self.control_namespace || takes_apps_of(project, namespace) {
            return Ok(());
        }
        Err(Refusal::AppNamespace {
            app: app.name().to_owned(),
            namespace: namespace.to_owned(),
            project: project.name().to_owned(),
        })
    }

    fn permitted_cluster(
        &self,
        project: &AppProject,
        destination: &ApplicationDestination,
    ) -> Result<Arc<Cluster>, Refusal> {
        let cluster = self.clusters.resolve(destination)?;
        let mut result = check_destination(project, cluster, &destination.namespace);
        if let Err(Refusal::Destination { server, .. }) = &mut result
            && !destination.name.is_empty()
        {
            server.clone_from(&destination.name);
        }
        result.map(|()| Arc::clone(cluster))
    }
}

/// The names of the projects that `project` inherits from.
pub fn global_projects<'a>(settings: &'a Settings, project: &AppProject) -> Vec<&'a str> {
    let no_labels = BTreeMap::new();
    let labels = project.metadata.labels.as_ref().unwrap_or(&no_labels);
    let selecting = settings.global_projects.iter().filter(|global| selector::matches(&global.label_selector, labels));
    selecting.map(|global| global.project_name.as_str()).filter(|name| *name != project.name()).collect()
}

fn destinations_of(cluster: &Cluster) -> impl Iterator<Item = ApplicationDestination> {
    let all = cluster.namespaces.is_empty().then(|| "*".to_owned());
    cluster.namespaces.iter().cloned().chain(all).map(|namespace| ApplicationDestination {
        server: cluster.server.clone(),
        namespace,
        name: String::new(),
    })
}

fn inherit(spec: &mut AppProjectSpec, global: AppProjectSpec) {
    spec.source_repos.extend(global.source_repos);
    spec.destinations.extend(global.destinations);
    spec.cluster_resource_whitelist.extend(global.cluster_resource_whitelist);
    spec.cluster_resource_blacklist.extend(global.cluster_resource_blacklist);
    spec.namespace_resource_blacklist.extend(global.namespace_resource_blacklist);
    for kind in global.namespace_resource_whitelist.into_iter().flatten() {
        spec.namespace_resource_whitelist.get_or_insert_default().push(kind);
    }
    spec.sync_windows.extend(global.sync_windows);
    spec.destination_service_accounts.extend(global.destination_service_accounts);
}
