//! The values that go into and come out of a template.

use super::Artifact;
use crate::k8s;
use crate::wire::{Wire, record};

record! {
    /// What a caller passes.
    pub struct Arguments {
        parameters: Vec<Parameter>,
        artifacts: Vec<Artifact>,
    }

    /// What a template takes.
    pub struct Inputs {
        parameters: Vec<Parameter>,
        artifacts: Vec<Artifact>,
    }

    /// What a template gives.
    pub struct Outputs {
        parameters: Vec<Parameter>,
        artifacts: Vec<Artifact>,
        /// Standard output, or an HTTP response's body.
        result: Option<String>,
        exit_code: Option<String>,
    }

    pub struct Parameter {
        name: String = always,
        default: Option<String> = any_string,
        value: Option<String> = any_string,
        value_from: Option<Box<ValueFrom>>,
        /// Also publishes an output as `workflow.outputs.parameters.<global_name>`.
        global_name: String,
        /// The allowed values, when not empty.
        enum_: Vec<String> = any_string,
        description: Option<String> = any_string,
    }

    /// Where a parameter's value is found. A valid one has one source.
    pub struct ValueFrom {
        path: String,
        json_path: String,
        jq_filter: String,
        event: String,
        parameter: String,
        expression: String,
        supplied: Option<SuppliedValueFrom>,
        config_map_key_ref: Option<k8s::ConfigMapKeySelector>,
        /// Used when the source has nothing.
        default: Option<String> = any_string,
    }

    /// The value is given by whoever resumes the step.
    pub struct SuppliedValueFrom {}
}

impl Parameter {
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { name: name.into(), value: Some(value.into()), ..Self::default() }
    }
}

macro_rules! lookups {
    ($($holder:ty),*) => {$(
        impl $holder {
            pub fn parameter(&self, name: &str) -> Option<&Parameter> {
                self.parameters.iter().find(|parameter| parameter.name == name)
            }

            pub fn artifact(&self, name: &str) -> Option<&Artifact> {
                self.artifacts.iter().find(|artifact| artifact.name == name)
            }

            pub fn is_empty(&self) -> bool {
                self.is_unset()
            }
        }
    )*};
}
lookups!(Arguments, Inputs, Outputs);
