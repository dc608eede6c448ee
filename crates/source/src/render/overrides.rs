//! `.argocd-source.yaml` and `.argocd-source-APP.yaml`, with which a repository overrides an app's settings.

use serde_json::Value;
use tiphys_api::cd::ApplicationSource;
use tiphys_api::json::Json;

use super::objects;
use crate::error::{Result, fault};
use crate::tree::{Tree, TreePath};

pub(super) async fn apply(
    source: &ApplicationSource,
    tree: &Tree,
    folder: &TreePath,
    app_name: &str,
) -> Result<ApplicationSource> {
    let mut merged = source.clone();
    for name in [".argocd-source.yaml".to_owned(), format!(".argocd-source-{app_name}.yaml")] {
        let Some(patch) = objects::read_settings(tree, &folder.join(&name)?).await? else { continue };
        // Only the tools' settings: a file cannot send the app to another repository, revision or path.
        let mut tools = merged.to_json();
        for tool in ["helm", "kustomize", "directory", "plugin"] {
            if let Some(patch) = patch.get(tool) {
                merge(&mut tools[tool], patch);
            }
        }
        merged = ApplicationSource::from_json(tools).map_err(|error| fault!(Invalid, "{name}: {error}"))?;
    }
    Ok(merged)
}

/// A JSON merge patch.
fn merge(base: &mut Value, patch: &Value) {
    let Value::Object(fields) = patch else { return base.clone_from(patch) };
    let mut merged = base.as_object_mut().map(std::mem::take).unwrap_or_default();
    for (key, value) in fields {
        match value {
            Value::Null => drop(merged.remove(key)),
            _ => merge(merged.entry(key).or_insert(Value::Null), value),
        }
    }
    *base = merged.into();
}
