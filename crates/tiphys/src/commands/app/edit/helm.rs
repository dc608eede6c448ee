//! The flags for Helm.

use std::path::Path;

use clap::Args;
use serde_json::Value;
use tiphys_api::cd::{ApplicationSourceHelm, HelmFileParameter, HelmParameter};
use tiphys_operations::apps::read_values;

use super::{put, set, set_all};
use crate::commands::flags::{Switch, name_and_value};

#[derive(Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "Helm")]
pub(super) struct HelmFlags {
    /// A values file in the repository; those given replace the list
    #[arg(long, value_name = "PATH")]
    values: Vec<String>,
    /// A values file on this machine, to copy into the app
    #[arg(long, value_name = "FILE", value_parser = |path: &str| read_values(Path::new(path)))]
    values_literal_file: Option<Value>,
    /// Pass over values files that do not exist
    #[arg(long, switch())]
    ignore_missing_value_files: Option<bool>,
    /// Set a value
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    helm_set: Vec<(String, String)>,
    /// The same as --helm-set
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = assignment)]
    parameter: Vec<(String, String)>,
    /// Set a value, as text whatever it looks like
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    helm_set_string: Vec<(String, String)>,
    /// Set a value to the text of a file in the repository
    #[arg(long, value_name = "NAME=PATH", value_parser = assignment)]
    helm_set_file: Vec<(String, String)>,
    /// The release's name [default: the app's]
    #[arg(long, value_name = "NAME")]
    release_name: Option<String>,
    /// The release's namespace [default: the destination's]
    #[arg(long, value_name = "NAME")]
    helm_namespace: Option<String>,
    /// The version of Helm
    #[arg(long, value_name = "VERSION")]
    helm_version: Option<String>,
    /// The Kubernetes version to render for [default: the destination's]
    #[arg(long, value_name = "VERSION")]
    helm_kube_version: Option<String>,
    /// An API to render for, as [GROUP/]VERSION/KIND [default: the destination's]
    #[arg(long, value_name = "API")]
    helm_api_versions: Vec<String>,
    /// Send the repository's credentials to other hosts too
    #[arg(long, switch())]
    helm_pass_credentials: Option<bool>,
    /// Leave out the chart's crds folder
    #[arg(long, switch())]
    helm_skip_crds: Option<bool>,
    /// Leave out the chart's tests
    #[arg(long, switch())]
    helm_skip_tests: Option<bool>,
    /// Do not check the values against the chart's schema
    #[arg(long, switch())]
    helm_skip_schema_validation: Option<bool>,
}

impl HelmFlags {
    pub(super) fn has_parameters(&self) -> bool {
        !self.parameter.is_empty()
    }

    pub(super) fn apply(&self, helm: &mut ApplicationSourceHelm) {
        set_all(&mut helm.value_files, &self.values);
        set_all(&mut helm.api_versions, &self.helm_api_versions);
        set(&mut helm.ignore_missing_value_files, &self.ignore_missing_value_files);
        set(&mut helm.release_name, &self.release_name);
        set(&mut helm.namespace, &self.helm_namespace);
        set(&mut helm.version, &self.helm_version);
        set(&mut helm.kube_version, &self.helm_kube_version);
        set(&mut helm.pass_credentials, &self.helm_pass_credentials);
        set(&mut helm.skip_crds, &self.helm_skip_crds);
        set(&mut helm.skip_tests, &self.helm_skip_tests);
        set(&mut helm.skip_schema_validation, &self.helm_skip_schema_validation);
        if let Some(values) = &self.values_literal_file {
            helm.values.clear();
            helm.values_object = Some(values.clone()).filter(|values| !values.is_null());
        }
        for (flags, force_string) in [(&self.helm_set, false), (&self.helm_set_string, true), (&self.parameter, false)]
        {
            for (name, value) in flags.iter().cloned() {
                put(&mut helm.parameters, HelmParameter { name, value, force_string }, |a, b| a.name == b.name);
            }
        }
        for (name, path) in self.helm_set_file.iter().cloned() {
            put(&mut helm.file_parameters, HelmFileParameter { name, path }, |a, b| a.name == b.name);
        }
    }
}

/// Commas in the value are escaped, or Helm would take what follows for another assignment.
fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = name_and_value(text)?;
    let mut escaped = String::new();
    for character in value.chars() {
        if character == ',' && !escaped.ends_with('\\') {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    Ok((name, escaped))
}
