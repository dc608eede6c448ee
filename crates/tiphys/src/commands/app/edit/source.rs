//! The flags that say where manifests come from.

use clap::Args;
use tiphys_api::cd::{ApplicationSource, ApplicationSourceDirectory, ApplicationSourcePlugin, EnvEntry, JsonnetVar};

use super::helm::HelmFlags;
use super::kustomize::KustomizeFlags;
use super::{put, set};
use crate::commands::flags::{Switch, name_and_value};

#[derive(Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "Source")]
pub(super) struct SourceFlags {
    /// A git, Helm or OCI repository
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// The folder in the repository
    #[arg(long)]
    path: Option<String>,
    /// The chart, in a Helm repository
    #[arg(long, value_name = "NAME")]
    helm_chart: Option<String>,
    /// The branch, tag, commit, chart version or version range to follow [default: HEAD]
    #[arg(long)]
    revision: Option<String>,
    /// What precedes the version in the tags that a range chooses from
    #[arg(long, value_name = "PREFIX")]
    tag_prefix: Option<String>,
    /// Let the other sources name this one's files as $NAME/path
    #[arg(long = "ref", value_name = "NAME")]
    reference: Option<String>,
    /// The config management plugin that renders it
    #[arg(long, value_name = "NAME")]
    config_management_plugin: Option<String>,
    /// A variable for the plugin
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    plugin_env: Vec<(String, String)>,
    #[command(flatten)]
    directory: DirectoryFlags,
    #[command(flatten)]
    helm: HelmFlags,
    #[command(flatten)]
    kustomize: KustomizeFlags,
}

impl SourceFlags {
    pub(super) fn has_parameters(&self) -> bool {
        self.helm.has_parameters()
    }

    pub(super) fn apply(&self, source: &mut ApplicationSource) {
        set(&mut source.repo_url, &self.repo);
        set(&mut source.path, &self.path);
        set(&mut source.chart, &self.helm_chart);
        set(&mut source.target_revision, &self.revision);
        set(&mut source.tag_prefix, &self.tag_prefix);
        set(&mut source.ref_, &self.reference);
        if let Some(name) = self.config_management_plugin.clone() {
            source.plugin = Some(Box::new(ApplicationSourcePlugin { name, ..ApplicationSourcePlugin::default() }));
        }
        for (name, value) in self.plugin_env.iter().cloned() {
            put(&mut source.plugin.get_or_insert_default().env, EnvEntry { name, value }, |a, b| a.name == b.name);
        }
        self.directory.apply(source.directory.get_or_insert_default());
        self.helm.apply(source.helm.get_or_insert_default());
        self.kustomize.apply(source.kustomize.get_or_insert_default());
        *source = std::mem::take(source).normalized();
    }
}

#[derive(Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "Plain manifests and Jsonnet")]
struct DirectoryFlags {
    /// Read the folders below too
    #[arg(long, switch())]
    directory_recurse: Option<bool>,
    /// Read only the files that match
    #[arg(long, value_name = "GLOB")]
    directory_include: Option<String>,
    /// Leave out the files that match
    #[arg(long, value_name = "GLOB")]
    directory_exclude: Option<String>,
    /// An external variable, as text
    #[arg(long, value_name = "NAME=VALUE")]
    jsonnet_ext_var_str: Vec<String>,
    /// An external variable, as code
    #[arg(long, value_name = "NAME=CODE")]
    jsonnet_ext_var_code: Vec<String>,
    /// A top-level argument, as text
    #[arg(long, value_name = "NAME=VALUE")]
    jsonnet_tla_str: Vec<String>,
    /// A top-level argument, as code
    #[arg(long, value_name = "NAME=CODE")]
    jsonnet_tla_code: Vec<String>,
    /// A folder of libraries, from the repository's root
    #[arg(long, value_name = "PATH")]
    jsonnet_libs: Vec<String>,
}

impl DirectoryFlags {
    fn apply(&self, directory: &mut ApplicationSourceDirectory) {
        set(&mut directory.recurse, &self.directory_recurse);
        set(&mut directory.include, &self.directory_include);
        set(&mut directory.exclude, &self.directory_exclude);
        let jsonnet = &mut directory.jsonnet;
        put_variables(&mut jsonnet.ext_vars, &self.jsonnet_ext_var_code, &self.jsonnet_ext_var_str);
        put_variables(&mut jsonnet.tlas, &self.jsonnet_tla_code, &self.jsonnet_tla_str);
        self.jsonnet_libs.iter().for_each(|folder| put(&mut jsonnet.libs, folder.clone(), String::eq));
    }
}

fn put_variables(variables: &mut Vec<JsonnetVar>, codes: &[String], texts: &[String]) {
    for (flag, code) in codes.iter().map(|flag| (flag, true)).chain(texts.iter().map(|flag| (flag, false))) {
        let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
        put(variables, JsonnetVar { name: name.to_owned(), value: value.to_owned(), code }, |a, b| a.name == b.name);
    }
}
