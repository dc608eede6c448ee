//! The `index.yaml` of a chart repository.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tiphys_api::manifest;

use crate::cache::lock;
use crate::error::{Result, fault};

/// Kept as text, since an index may have tens of megabytes, of which an app needs one chart's entries.
pub(super) struct Index {
    text: String,
    charts: Mutex<HashMap<String, Arc<[Release]>>>,
}

pub(super) struct Release {
    pub version: String,
    /// May be relative to the index.
    pub url: String,
}

impl Index {
    pub(super) fn new(text: String) -> Result<Self> {
        if !text.contains("entries") {
            return Err(fault!(Invalid, "its index.yaml is not the index of a chart repository"));
        }
        Ok(Self { text, charts: Mutex::default() })
    }

    pub(super) fn size(&self) -> u64 {
        self.text.len() as u64
    }

    pub(super) fn releases(&self, chart: &str) -> Result<Arc<[Release]>> {
        let mut charts = lock(&self.charts);
        if let Some(releases) = charts.get(chart) {
            return Ok(Arc::clone(releases));
        }
        let entries = match self.section(chart).map(manifest::parse_value) {
            Some(Ok(entries)) => entries,
            _ => self.entries()?,
        };
        let entries = entries[chart].as_array();
        let entries = entries.ok_or_else(|| fault!(UnknownRevision, "chart '{chart}' not found in index"))?;
        let releases: Arc<[_]> = entries.iter().filter_map(release).collect();
        charts.insert(chart.to_owned(), Arc::clone(&releases));
        Ok(releases)
    }

    /// Of every chart.
    pub(super) fn versions(&self) -> Result<BTreeMap<String, Vec<String>>> {
        let versions = |entries: &Value| {
            entries.as_array().into_iter().flatten().filter_map(release).map(|it| it.version).collect()
        };
        let entries = self.entries()?;
        Ok(entries
            .as_object()
            .into_iter()
            .flatten()
            .map(|(chart, entries)| (chart.clone(), versions(entries)))
            .collect())
    }

    fn entries(&self) -> Result<Value> {
        let mut whole = manifest::parse_value(&self.text).map_err(|error| fault!(Invalid, "index.yaml: {error}"))?;
        Ok(whole.get_mut("entries").map(Value::take).unwrap_or_default())
    }

    /// The lines of one chart, if the index is laid out as Helm writes it.
    fn section(&self, chart: &str) -> Option<&str> {
        let entries = &self.text[self.text.find("\nentries:\n")?..];
        let section = &entries[entries.find(&format!("\n  {chart}:\n"))? + 1..];
        let is_inside = |line: &str| line.starts_with("   ") || line.starts_with("  -") || line.trim().is_empty();
        let lines =
            section.split_inclusive('\n').enumerate().take_while(|&(index, line)| index == 0 || is_inside(line));
        Some(&section[..lines.map(|(_, line)| line.len()).sum()])
    }
}

fn release(entry: &Value) -> Option<Release> {
    Some(Release { version: scalar_text(&entry["version"])?, url: entry["urls"][0].as_str()?.to_owned() })
}

/// YAML reads the version `1.2` as a number.
pub(crate) fn scalar_text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_chart_is_read_alone_where_the_layout_allows_and_from_the_whole_where_not() {
        let helms = "apiVersion: v1\nentries:\n  a:\n  - urls: [a.tgz]\n\n    version: 1.2\n  broken: [\n";
        let json = r#"{"entries": {"a": [{"urls": ["a.tgz"], "version": "1.2"}]}}"#;
        for text in [helms, json] {
            let releases = Index::new(text.to_owned()).unwrap().releases("a").unwrap();
            let releases: Vec<_> = releases.iter().map(|it| (it.version.as_str(), it.url.as_str())).collect();
            assert_eq!(releases, [("1.2", "a.tgz")]);
        }
    }
}
