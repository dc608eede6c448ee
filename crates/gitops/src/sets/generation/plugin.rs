//! The plugin generator, which asks a service of the user's own.

use std::time::Duration;

use serde_json::json;
use tiphys_api::cd::PluginGenerator;
use tiphys_template::go;

use super::error::{Result, fail};
use super::row::Row;
use super::run::{Run, mismatch, parameters};
use super::{Answer, PluginQuery, RemoteQuery};

const DEFAULT_SECRET: &str = "argocd-secret";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

impl Run<'_> {
    pub(super) fn plugin(&mut self, plugin: &PluginGenerator) -> Result<Vec<Row>> {
        let query = self.plugin_query(plugin)?;
        let Answer::Objects(objects) = self.ask(RemoteQuery::Plugin(query))? else { return Err(mismatch()) };
        let echo = go::decoded(&json!({"input": {"parameters": plugin.input.parameters}}));
        let mut rows = Vec::new();
        for (index, object) in objects.iter().enumerate() {
            let origin = format!("output.parameters[{index}]");
            let mut nested = parameters(object).map_err(|halt| halt.within(&origin))?;
            nested.insert("generator".to_owned(), echo.clone());
            let row = self.row(origin, nested)?;
            rows.push(self.with_values(row, &plugin.values)?);
        }
        Ok(rows)
    }

    /// The address and the token both come from the control plane's namespace, so a set chooses neither.
    fn plugin_query(&mut self, plugin: &PluginGenerator) -> Result<PluginQuery> {
        let namespace = self.inputs.control_namespace;
        let config = self.config_map(namespace, &plugin.config_map_ref.name)?;
        let wrong = |key, expected| fail(format_args!("{key} of {} must be {expected}", config.title));
        let base_url = config.require("baseUrl")?.trim().into();
        let timeout = match config.get("requestTimeout").map(str::parse::<u32>) {
            None | Some(Ok(0)) => DEFAULT_TIMEOUT,
            Some(Ok(seconds)) => Duration::from_secs(seconds.into()),
            Some(Err(_)) => return Err(wrong("requestTimeout", "a number of seconds")),
        };
        let reference = config.require("token")?.trim().strip_prefix('$');
        let reference = reference.ok_or_else(|| wrong("token", "a reference to a Secret: $KEY or $SECRET:KEY"))?;
        let (secret, key) = reference.split_once(':').unwrap_or((DEFAULT_SECRET, reference));
        let token = self.secret(namespace, secret)?.token(key)?;
        let given = &plugin.input.parameters;
        let input = if given.is_empty() { json!({}) } else { json!({"parameters": given}) };
        let body = json!({"applicationSetName": self.set.name(), "input": input}).to_string();
        Ok(PluginQuery { base_url, token, timeout, body })
    }
}
