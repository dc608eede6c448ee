//! The flags for Kustomize.

use clap::Args;
use tiphys_api::cd::{ApplicationSourceKustomize, KustomizeReplica};
use tiphys_api::k8s::IntOrString;

use super::{put, set, set_all};
use crate::commands::flags::{Switch, name_and_value};

#[derive(Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "Kustomize")]
pub(super) struct KustomizeFlags {
    /// Put this before each name
    #[arg(long, value_name = "PREFIX", allow_hyphen_values = true)]
    nameprefix: Option<String>,
    /// Put this after each name
    #[arg(long, value_name = "SUFFIX", allow_hyphen_values = true)]
    namesuffix: Option<String>,
    /// Replace an image, as in web:1.2 or mysql=mariadb:11
    #[arg(long, value_name = "IMAGE")]
    kustomize_image: Vec<String>,
    /// Set a workload's replicas
    #[arg(long, value_name = "NAME=COUNT", value_parser = replica)]
    kustomize_replica: Vec<KustomizeReplica>,
    /// Put every object in this namespace
    #[arg(long, value_name = "NAME")]
    kustomize_namespace: Option<String>,
    /// A label for every object; those given replace the earlier ones
    #[arg(long, value_name = "KEY=VALUE", value_parser = name_and_value)]
    kustomize_common_label: Vec<(String, String)>,
    /// An annotation for every object; those given replace the earlier ones
    #[arg(long, value_name = "KEY=VALUE", value_parser = name_and_value)]
    kustomize_common_annotation: Vec<(String, String)>,
    /// Let those labels override the kustomization's
    #[arg(long, switch())]
    kustomize_force_common_label: Option<bool>,
    /// Let those annotations override the kustomization's
    #[arg(long, switch())]
    kustomize_force_common_annotation: Option<bool>,
    /// Keep those labels out of selectors and templates
    #[arg(long, switch())]
    kustomize_label_without_selector: Option<bool>,
    /// Put them in templates even so
    #[arg(long, switch())]
    kustomize_label_include_templates: Option<bool>,
    /// Pass over components that do not exist
    #[arg(long, switch())]
    ignore_missing_components: Option<bool>,
    /// A version of Kustomize that argocd-cm names
    #[arg(long, value_name = "VERSION")]
    kustomize_version: Option<String>,
    /// The Kubernetes version for its Helm charts [default: the destination's]
    #[arg(long, value_name = "VERSION")]
    kustomize_kube_version: Option<String>,
    /// An API for its Helm charts, as [GROUP/]VERSION/KIND [default: the destination's]
    #[arg(long, value_name = "API")]
    kustomize_api_versions: Vec<String>,
}

impl KustomizeFlags {
    pub(super) fn apply(&self, kustomize: &mut ApplicationSourceKustomize) {
        set(&mut kustomize.name_prefix, &self.nameprefix);
        set(&mut kustomize.name_suffix, &self.namesuffix);
        set(&mut kustomize.namespace, &self.kustomize_namespace);
        set(&mut kustomize.force_common_labels, &self.kustomize_force_common_label);
        set(&mut kustomize.force_common_annotations, &self.kustomize_force_common_annotation);
        set(&mut kustomize.label_without_selector, &self.kustomize_label_without_selector);
        set(&mut kustomize.label_include_templates, &self.kustomize_label_include_templates);
        set(&mut kustomize.ignore_missing_components, &self.ignore_missing_components);
        set(&mut kustomize.version, &self.kustomize_version);
        set(&mut kustomize.kube_version, &self.kustomize_kube_version);
        set_all(&mut kustomize.api_versions, &self.kustomize_api_versions);
        set_all(&mut kustomize.common_labels, &self.kustomize_common_label);
        set_all(&mut kustomize.common_annotations, &self.kustomize_common_annotation);
        for image in &self.kustomize_image {
            put(&mut kustomize.images, image.clone(), |a, b| image_name(a) == image_name(b));
        }
        for replica in &self.kustomize_replica {
            put(&mut kustomize.replicas, replica.clone(), |a, b| a.name == b.name);
        }
    }
}

/// The image that an override is for. The port of a registry is no tag.
pub(super) fn image_name(image: &str) -> &str {
    let name = image.split(['=', '@']).next().unwrap_or_default();
    name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |(name, _)| name)
}

fn replica(text: &str) -> Result<KustomizeReplica, &'static str> {
    let (name, count) = name_and_value(text)?;
    let count = count.parse().ok().filter(|count| *count >= 0).ok_or("expected a whole number after the =")?;
    Ok(KustomizeReplica { name, count: IntOrString::Int(count) })
}
