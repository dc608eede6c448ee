//! Results for programs.

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Syntax {
    Json,
    Yaml,
}

impl Syntax {
    /// Ends with a newline.
    pub(crate) fn render(self, document: &Value) -> String {
        match self {
            Self::Json => format!("{document:#}\n"),
            Self::Yaml => tiphys_api::manifest::to_yaml(document),
        }
    }
}
