//! `helm template`. Every option is written as `--name=value`, so that no value can become an option.

mod dependencies;
mod extras;
mod values;

use std::path::Path;
use std::time::Duration;

use tiphys_api::cd::ApplicationSourceHelm;
use tiphys_gitops::render::Manifests;

use self::dependencies::Dependencies;
pub(super) use self::extras::Mentions;
use self::values::{Content, ValuesFile};
use super::job::{Job, Output};
use super::{Capabilities, Site, objects};
use crate::error::{Result, fault};
use crate::machine::{Call, Machine, Program};
use crate::sources::Services;
use crate::tree::{Checkout, Inputs, Node, TreePath};

#[derive(Hash)]
struct Template {
    helm: Program,
    owner: (String, String),
    checkout: Checkout,
    chart: TreePath,
    dependencies: Dependencies,
    files: Vec<ValuesFile>,
    options: Vec<String>,
    capabilities: Capabilities,
    lifetime: Option<Duration>,
}

pub(super) async fn render(site: &Site<'_>) -> Result<Output> {
    let machine = &site.app.services.machine;
    let settings = site.source.helm.clone().unwrap_or_default();
    if !matches!(settings.version.as_str(), "" | "v3" | "v4") {
        return Err(fault!(Unsupported, "helm.version {:?} is not supported; use v3 or v4", settings.version));
    }
    let mut inputs = Inputs::default();
    inputs.add(&site.tree, &site.folder).await?;
    for name in extras::CORE {
        inputs.add_all(&site.tree, &site.folder.child(name)).await?;
    }
    let dependencies = Dependencies::plan(site, &mut inputs).await?;
    let (files, options) = (values::plan(site, &settings).await?, options(site, &settings));
    if reads_extras(site, inputs.files().chain(&dependencies.archives).collect(), &files, &options).await? {
        inputs.add_all(&site.tree, &site.folder).await?;
    }
    dependencies.replaced.iter().for_each(|archive| inputs.remove(archive));
    // A plugin of Helm's may read whatever it likes.
    let uses_plugin = files.iter().any(|file| matches!(file.content, Content::ForPlugin(_)));
    let is_unpinned =
        dependencies.is_unpinned || files.iter().any(|file| matches!(file.content, Content::Downloaded(_)));
    let job = Template {
        helm: machine.program("helm")?,
        owner: site.owner(),
        checkout: if uses_plugin { Checkout::Whole(site.tree.clone()) } else { Checkout::Only(inputs) },
        chart: site.folder.clone(),
        dependencies,
        files,
        options,
        capabilities: site.capabilities(&settings.kube_version, &settings.api_versions)?,
        lifetime: uses_plugin.then_some(machine.options.remote_lifetime),
    };
    let output = site.run(&job).await?;
    // What was downloaded is in the key, so planning again will render again only if it has changed.
    Ok(Output { expires_in: output.expires_in.or(is_unpinned.then_some(machine.options.remote_lifetime)), ..output })
}

async fn reads_extras<'a>(
    site: &Site<'_>,
    mut files: Vec<&'a Node>,
    values: &'a [ValuesFile],
    options: &[String],
) -> Result<bool> {
    let mut texts: Vec<_> = options.iter().map(String::as_bytes).collect();
    for file in values {
        match &file.content {
            Content::File(file) => files.push(file),
            Content::Inline(text) | Content::ForPlugin(text) => texts.push(text.as_bytes()),
            Content::Downloaded(bytes) => texts.push(bytes),
        }
    }
    Ok(texts.into_iter().any(extras::is_mentioned) || site.app.services.renderer.mentions.in_any(files).await?)
}

fn options(site: &Site<'_>, settings: &ApplicationSourceHelm) -> Vec<String> {
    let request = site.app.request;
    let app_name = request.app_name.split_once('_').map_or(request.app_name.as_str(), |(_namespace, name)| name);
    let release = if settings.release_name.is_empty() { app_name } else { &settings.release_name };
    let namespace = if settings.namespace.is_empty() { &request.namespace } else { &settings.namespace };
    let mut options = vec![format!("--name-template={release}")];
    options.extend((!namespace.is_empty()).then(|| format!("--namespace={namespace}")));
    for parameter in &settings.parameters {
        let option = if parameter.force_string { "set-string" } else { "set" };
        options.push(format!("--{option}={}={}", parameter.name, one_value(&site.variables.fill(&parameter.value))));
    }
    let switches = [
        (!settings.skip_crds, "--include-crds"),
        (settings.skip_schema_validation, "--skip-schema-validation"),
        (settings.skip_tests, "--skip-tests"),
    ];
    options.extend(switches.into_iter().filter(|&(is_on, _)| is_on).map(|(_, switch)| switch.to_owned()));
    options
}

/// For Helm a comma begins the next assignment, except in a `{list}` or after a backslash.
fn one_value(value: &str) -> String {
    if value.starts_with('{') && value.ends_with('}') {
        value.to_owned()
    } else {
        value.replace(r"\,", ",").replace(',', r"\,")
    }
}

impl Job for Template {
    async fn run(&self, services: &Services) -> Result<Manifests> {
        let (machine, home) = (&services.machine, services.machine.folder()?);
        let root = home.path().join("checkout");
        self.checkout.write_to(&root).await?;
        let chart = self.chart.below(&root);
        self.dependencies.install(&chart, &root, &home, || self.call(machine, home.path())).await?;
        let mut helm = self.call(machine, home.path());
        helm.command
            .current_dir(&chart)
            .args(["template", "."])
            .args(&self.options)
            .args(self.capabilities.options(""));
        for (index, file) in self.files.iter().enumerate() {
            file.hand_to(&mut helm, &home, index).await?;
        }
        objects::from_output("helm", vec![helm.output().await?]).await
    }

    fn lifetime(&self) -> Option<Duration> {
        self.lifetime
    }
}

impl Template {
    fn call(&self, machine: &Machine, home: &Path) -> Call {
        let mut helm = machine.call(&self.helm, home);
        helm.hide(format!("{}/checkout/", home.display()), "");
        helm
    }
}
