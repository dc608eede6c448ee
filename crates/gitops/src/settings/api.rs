//! What only the API server heeds of an app.

use serde_json::Value;
use tiphys_api::manifest;

use super::reader::{Reader, at};
use crate::links::Link;

const DEFAULT_MAX_POD_LOGS: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub struct ApiSettings {
    /// Whether a sync to another revision than the app's takes the right to `override`.
    pub revision_needs_override: bool,
    pub allows_replace: bool,
    /// How many pods' logs one request may read.
    pub max_pod_logs: usize,
    pub app_links: Vec<Link>,
    pub resource_links: Vec<Link>,
    pub project_links: Vec<Link>,
    /// Where users reach the server.
    pub url: String,
}

impl ApiSettings {
    pub(super) fn read(config: &mut Reader, parameters: &mut Reader) -> Self {
        Self {
            revision_needs_override: config.flag("application.sync.requireOverridePrivilegeForRevisionSync", false),
            allows_replace: parameters.flag("server.sync.replace.allowed", true),
            max_pod_logs: max_pod_logs(config),
            app_links: links(config, "application.links"),
            resource_links: links(config, "resource.links"),
            project_links: links(config, "project.links"),
            url: config.text("url").to_owned(),
        }
    }
}

fn max_pod_logs(config: &mut Reader) -> usize {
    const KEY: &str = "server.maxPodLogsToRender";
    let Some(text) = Some(config.text(KEY).trim()).filter(|text| !text.is_empty()) else { return DEFAULT_MAX_POD_LOGS };
    text.parse().unwrap_or_else(|_| {
        config.warn(&at(KEY), format!("{text:?} is not a count; {DEFAULT_MAX_POD_LOGS} is used"));
        DEFAULT_MAX_POD_LOGS
    })
}

/// A fault here is only a warning: it must not keep the settings from the controller.
fn links(config: &mut Reader, key: &'static str) -> Vec<Link> {
    let entries = match manifest::parse_value(config.text(key)) {
        Ok(Value::Null) => Ok(Vec::new()),
        Ok(Value::Array(entries)) => Ok(entries),
        Ok(_) => Err("expected a list".to_owned()),
        Err(error) => Err(error.to_string()),
    };
    let entries = entries.map_err(|problem| config.warn(&at(key), problem)).unwrap_or_default();
    let read = |(index, entry)| Link::read(entry).map_err(|problem| config.warn(&at(key).index(index), problem)).ok();
    entries.iter().enumerate().filter_map(read).collect()
}
