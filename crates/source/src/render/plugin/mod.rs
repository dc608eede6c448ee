//! Config management plugins, which run in sidecars. A plugin may read any file, so its key holds the whole commit.

pub(crate) mod fuzz;
mod grpc;
mod protobuf;
mod sidecar;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use tiphys_api::cd::ApplicationSourcePlugin;
use tiphys_gitops::render::{Digest, Manifests};
use tiphys_gitops::repository::Sensitive;

use self::sidecar::{Configuration, Sidecar, Tarball};
use super::job::{Job, Output};
use super::variables::Variables;
use super::{Site, objects};
use crate::cache::{Cache, lock};
use crate::error::{Result, fault};
use crate::polled::Polled;
use crate::sources::Services;
use crate::tree::{Tree, TreePath};
use crate::web;

/// A plugin may also read a vault or the network. This is how long Argo CD keeps its output.
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

pub(crate) struct Plugins {
    /// By name, with the start of the sidecar that gave it.
    configurations: Mutex<HashMap<String, (Digest, Configuration)>>,
    matches: Cache<Digest, bool>,
    tarballs: Cache<Digest, Polled<Tarball>>,
}

impl Default for Plugins {
    fn default() -> Self {
        Self { configurations: Mutex::default(), matches: Cache::new(2 << 20), tarballs: Cache::new(16 << 20) }
    }
}

#[derive(Hash)]
struct Generate {
    sidecar: Sidecar,
    tree: Tree,
    folder: TreePath,
    variables: Variables,
    /// The server and the `Authorization` header of the app's repository, for a plugin that asks for them.
    git_login: Option<(String, Sensitive)>,
}

/// Nothing if the app asks for no plugin and none claims it.
///
/// A sidecar that cannot say whether it claims the app is an error. Argo CD would go on to read the app as a plain
/// directory, and prune what the plugin had made.
pub(super) async fn render(site: &Site<'_>) -> Result<Option<Output>> {
    let (services, settings) = (site.app.services, site.source.plugin.as_deref());
    let name = settings.map(|settings| settings.name.as_str()).filter(|name| !name.is_empty());
    for sidecar in sidecars(services).into_iter().filter(|sidecar| name.is_none_or(|name| name == sidecar.name)) {
        let configuration = services.renderer.plugins.configuration(&sidecar).await?;
        let (tree, folder) = (site.tree.clone(), site.folder.clone());
        let mut job = Generate { sidecar, tree, folder, variables: environment(site, settings)?, git_login: None };
        let is_claimed = if configuration.has_discovery { job.is_claimed(site).await? } else { name.is_some() };
        if is_claimed {
            if configuration.wants_git_credentials {
                job.git_login = git_login(site).await?;
            }
            return site.run(&job).await.map(Some);
        }
    }
    match (settings, name) {
        (None, _) => Ok(None),
        (_, None) => Err(fault!(Invalid, "could not find plugin supporting the given repository")),
        (_, Some(name)) => {
            Err(fault!(Invalid, "could not find cmp-server plugin with name {name:?} supporting the given repository"))
        }
    }
}

pub(crate) fn plugin_names(services: &Services) -> Vec<String> {
    sidecars(services).into_iter().map(|sidecar| sidecar.name).collect()
}

fn sidecars(services: &Services) -> Vec<Sidecar> {
    let options = &services.machine.options;
    let sockets = std::fs::read_dir(&options.plugin_sockets).into_iter().flatten().flatten();
    let mut sidecars: Vec<_> = sockets.filter_map(|socket| Sidecar::at(&socket.path(), options.timeout)).collect();
    sidecars.sort_by(|left, right| left.name.cmp(&right.name));
    sidecars
}

fn environment(site: &Site<'_>, settings: Option<&ApplicationSourcePlugin>) -> Result<Variables> {
    let (cluster, mut built_in) = (site.capabilities("", &[])?, site.variables.clone());
    built_in.0.extend([
        ("KUBE_VERSION".to_owned(), cluster.version),
        ("KUBE_API_VERSIONS".to_owned(), cluster.apis.join(",")),
    ]);
    let Some(ApplicationSourcePlugin { env, parameters, .. }) = settings else { return Ok(built_in) };
    let mut all = built_in.0.clone();
    all.extend(env.iter().map(|entry| (format!("ARGOCD_ENV_{}", entry.name), built_in.fill(&entry.value))));
    all.push(("ARGOCD_APP_PARAMETERS".to_owned(), json!((!parameters.is_empty()).then_some(parameters)).to_string()));
    let escaped = |name: &str| name.to_uppercase().replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    for parameter in parameters {
        let name = format!("PARAM_{}", escaped(&parameter.name));
        all.extend(parameter.string.clone().map(|value| (name.clone(), value)));
        all.extend(
            parameter.map.iter().flatten().map(|(key, value)| (format!("{name}_{}", escaped(key)), value.clone())),
        );
        let items = parameter.array.iter().flatten().enumerate();
        all.extend(items.map(|(index, value)| (format!("{name}_{index}"), value.clone())));
    }
    Ok(Variables(all))
}

async fn git_login(site: &Site<'_>) -> Result<Option<(String, Sensitive)>> {
    let Ok(url) = web::parse_url(&site.repository.url) else {
        if site.repository.credentials.ssh_private_key.is_empty() {
            return Ok(None);
        }
        return Err(fault!(Unsupported, "provideGitCreds is not supported for a repository that is reached by SSH"));
    };
    let login = site.app.services.git.login(site.app.viewer.access(site.repository)).await?;
    Ok(login.map(|login| (url.origin().ascii_serialization(), login.into_header())))
}

impl Plugins {
    async fn configuration(&self, sidecar: &Sidecar) -> Result<Configuration> {
        let start = Digest::of(sidecar);
        let known = lock(&self.configurations).get(&sidecar.name).copied();
        if let Some((_, configuration)) = known.filter(|(known, _)| *known == start) {
            return Ok(configuration);
        }
        let configuration = sidecar.configuration().await?;
        lock(&self.configurations).insert(sidecar.name.clone(), (start, configuration));
        Ok(configuration)
    }
}

impl Generate {
    async fn is_claimed(&self, site: &Site<'_>) -> Result<bool> {
        let (services, key) = (site.app.services, Digest::of(self));
        if let Some(known) = services.renderer.plugins.matches.get(&key).filter(|_| !site.app.request.hard_refresh) {
            return Ok(*known);
        }
        let _slot = services.renderer.program_slots.acquire().await;
        let is_claimed = self.sidecar.matches(&*self.tarball(services).await?, &self.folder, &self.variables).await?;
        services.renderer.plugins.matches.insert(key, Arc::new(is_claimed), 0);
        Ok(is_claimed)
    }

    /// One serves all the apps of a commit.
    async fn tarball(&self, services: &Services) -> Result<Arc<Tarball>> {
        let (tarballs, key) = (&services.renderer.plugins.tarballs, Digest::of(&self.tree));
        let shared = tarballs.get_or_default(key, 0);
        let tarball = shared.get(Duration::MAX, Tarball::of(&self.tree, &services.machine)).await?;
        tarballs.reweigh(&key, tarball.bytes.len() as u64);
        Ok(tarball)
    }
}

impl Job for Generate {
    async fn run(&self, services: &Services) -> Result<Manifests> {
        let mut variables = self.variables.clone();
        let mut secret = None;
        if let Some((server, header)) = &self.git_login {
            let (key, value) = (format!("http.{server}.extraHeader"), format!("Authorization: {}", header.expose()));
            let git = [("GIT_CONFIG_COUNT", "1".to_owned()), ("GIT_CONFIG_KEY_0", key), ("GIT_CONFIG_VALUE_0", value)];
            variables.0.extend(git.map(|(name, value)| (name.to_owned(), value)));
            secret = Some(header.expose());
        }
        let outputs = self.sidecar.generate(&*self.tarball(services).await?, &self.folder, &variables).await;
        let outputs = outputs.map_err(|mut error| {
            error.message = secret.iter().fold(error.message, |message, secret| message.replace(secret, "***"));
            error
        });
        objects::from_output("the plugin", outputs?).await
    }

    fn lifetime(&self) -> Option<Duration> {
        Some(LIFETIME)
    }
}
