//! The flags that take settings out of a source.

use clap::Args;
use tiphys_api::cd::ApplicationSource;

use super::kustomize::image_name;

#[derive(Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "What to remove")]
pub(crate) struct UnsetFlags {
    /// A Helm parameter
    #[arg(short, long, value_name = "NAME")]
    parameter: Vec<String>,
    /// A Helm values file
    #[arg(long, value_name = "PATH")]
    values: Vec<String>,
    /// The Helm values that the app holds
    #[arg(long)]
    values_literal: bool,
    /// Helm's ignoreMissingValueFiles
    #[arg(long)]
    ignore_missing_value_files: bool,
    /// Helm's passCredentials
    #[arg(long)]
    pass_credentials: bool,
    /// Kustomize's name prefix
    #[arg(long)]
    nameprefix: bool,
    /// Kustomize's name suffix
    #[arg(long)]
    namesuffix: bool,
    /// Kustomize's namespace
    #[arg(long)]
    kustomize_namespace: bool,
    /// Kustomize's version
    #[arg(long)]
    kustomize_version: bool,
    /// The override of an image
    #[arg(long, value_name = "NAME")]
    kustomize_image: Vec<String>,
    /// The override of a workload's replicas
    #[arg(long, value_name = "NAME")]
    kustomize_replica: Vec<String>,
    /// Kustomize's ignoreMissingComponents
    #[arg(long)]
    ignore_missing_components: bool,
    /// A variable of the plugin
    #[arg(long, value_name = "NAME")]
    plugin_env: Vec<String>,
    /// The source's ref
    #[arg(long = "ref")]
    reference: bool,
}

impl UnsetFlags {
    pub(crate) fn apply(&self, source: &mut ApplicationSource) {
        clear_if(self.reference, &mut source.ref_);
        if let Some(helm) = &mut source.helm {
            helm.parameters.retain(|parameter| !self.parameter.contains(&parameter.name));
            helm.value_files.retain(|file| !self.values.contains(file));
            clear_if(self.values_literal, &mut helm.values);
            clear_if(self.values_literal, &mut helm.values_object);
            clear_if(self.ignore_missing_value_files, &mut helm.ignore_missing_value_files);
            clear_if(self.pass_credentials, &mut helm.pass_credentials);
        }
        if let Some(kustomize) = &mut source.kustomize {
            clear_if(self.nameprefix, &mut kustomize.name_prefix);
            clear_if(self.namesuffix, &mut kustomize.name_suffix);
            clear_if(self.kustomize_namespace, &mut kustomize.namespace);
            clear_if(self.kustomize_version, &mut kustomize.version);
            clear_if(self.ignore_missing_components, &mut kustomize.ignore_missing_components);
            kustomize.images.retain(|image| self.kustomize_image.iter().all(|it| image_name(it) != image_name(image)));
            kustomize.replicas.retain(|replica| !self.kustomize_replica.contains(&replica.name));
        }
        if let Some(plugin) = &mut source.plugin {
            plugin.env.retain(|variable| !self.plugin_env.contains(&variable.name));
        }
        *source = std::mem::take(source).normalized();
    }
}

fn clear_if<T: Default>(is_asked: bool, field: &mut T) {
    if is_asked {
        *field = T::default();
    }
}
