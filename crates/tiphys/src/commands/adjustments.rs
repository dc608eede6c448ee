//! The flags with which `run` and `submit` change a workflow.

use std::path::PathBuf;

use clap::Args;
use jiff::Timestamp;
use tiphys_operations::inputs::Adjustments;
use tiphys_operations::names;

use super::flags::name_and_value;

#[derive(Debug, Args)]
pub(super) struct AdjustmentFlags {
    /// Set a parameter of the workflow
    #[arg(short, long, value_name = "NAME=VALUE")]
    parameter: Vec<String>,
    /// Set parameters from a YAML or JSON map
    #[arg(short = 'f', long, value_name = "FILE")]
    parameter_file: Option<PathBuf>,
    /// Begin at this template
    #[arg(long, value_name = "TEMPLATE")]
    entrypoint: Option<String>,
    /// Override metadata.name
    #[arg(long)]
    name: Option<String>,
    /// Override metadata.generateName
    #[arg(long, value_name = "PREFIX", conflicts_with = "name")]
    generate_name: Option<String>,
    /// Add labels, separated by commas
    #[arg(short, long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = label)]
    labels: Vec<(String, String)>,
    /// Override spec.serviceAccountName
    #[arg(long, value_name = "NAME")]
    serviceaccount: Option<String>,
    /// Override spec.priority
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// Set {{workflow.scheduledTime}}, as in 2030-01-31T06:00:00Z
    #[arg(long, value_name = "TIME", value_parser = time)]
    scheduled_time: Option<String>,
}

impl AdjustmentFlags {
    pub(super) fn within(&self, namespace: Option<String>) -> Adjustments {
        Adjustments {
            parameters: self.parameter.clone(),
            parameter_file: self.parameter_file.clone(),
            entrypoint: self.entrypoint.clone(),
            name: self.name.clone(),
            generate_name: self.generate_name.clone(),
            namespace,
            labels: self.labels.clone(),
            service_account: self.serviceaccount.clone(),
            priority: self.priority,
            scheduled_time: self.scheduled_time.clone(),
        }
    }
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = name_and_value(text)?;
    let rule =
        "a key (after any DOMAIN/) and a value have at most 63 letters and digits, with '-', '_' or '.' between them";
    (names::is_label_key(&key) && names::is_label_value(&value)).then_some((key, value)).ok_or(rule)
}

/// Kept as it was written, with its offset.
fn time(text: &str) -> Result<String, jiff::Error> {
    text.parse::<Timestamp>().map(|_| text.to_owned())
}
