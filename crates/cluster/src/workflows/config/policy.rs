//! `workflowDefaults`, `workflowRestrictions` and `failedPodRestart`.

use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::workflow::Workflow;
use tiphys_workflow::policy::Referencing;

use super::{Config, ConfigError, flag, invalid, object};

const DEFAULT_MAX_RESTARTS: i32 = 3;
const DEFAULTED_METADATA: [&str; 3] = ["labels", "annotations", "finalizers"];

impl Config {
    pub(super) fn set_defaults(&mut self, path: &str, value: Value) -> Result<(), ConfigError> {
        let [_, _, metadata, spec] = self.fields(path, value, ["apiVersion", "kind", "metadata", "spec"])?;
        let defaults: Workflow = self.typed(path, json!({"metadata": metadata, "spec": spec}))?;
        let given = object(path, defaults.metadata.to_json())?;
        let unused = given.keys().filter(|field| !DEFAULTED_METADATA.contains(&field.as_str()));
        self.warnings.extend(unused.map(|field| format!("{path}.metadata.{field} has no effect")));
        if defaults.spec.workflow_template_ref.is_some() {
            return Err(invalid(&format!("{path}.spec.workflowTemplateRef"), "it cannot have a default"));
        }
        self.defaults = Some(Box::new(defaults));
        Ok(())
    }

    /// A key that is not known here is an error: it may be a restriction, misspelt.
    pub(super) fn set_restrictions(&mut self, path: &str, value: Value) -> Result<(), ConfigError> {
        for (key, value) in object(path, value)? {
            let path = format!("{path}.{key}");
            self.referencing = match value.as_str() {
                _ if !key.eq_ignore_ascii_case("templateReferencing") => {
                    return Err(invalid(&path, "unknown restriction"));
                }
                Some("Strict") => Some(Referencing::Strict),
                Some("Secure") => Some(Referencing::Secure),
                _ if value.is_null() || value == "" => None,
                _ => return Err(invalid(&path, format!("expected Strict or Secure, found {value}"))),
            };
        }
        Ok(())
    }

    pub(super) fn set_restarts(&mut self, path: &str, value: Value) -> Result<(), ConfigError> {
        let [enabled, most] = self.fields(path, value, ["enabled", "maxRestarts"])?;
        let count =
            most.as_u64().and_then(|count| count.try_into().ok()).or(most.is_null().then_some(DEFAULT_MAX_RESTARTS));
        let count =
            count.ok_or_else(|| invalid(&format!("{path}.maxRestarts"), format!("expected a count, found {most}")))?;
        self.max_restarts = if flag(path, &enabled)? == Some(true) { count } else { 0 };
        Ok(())
    }
}
