//! The changes that an app makes to its kustomization.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};
use tiphys_api::cd::ApplicationSourceKustomize;
use tiphys_api::k8s::IntOrString;
use tiphys_api::manifest;

use crate::error::{Result, fault};
use crate::machine::Call;
use crate::render::{Site, objects};
use crate::tree::is_pattern;

#[derive(Default, Hash)]
pub(super) struct Edits {
    /// What follows `kustomize edit`.
    commands: Vec<Vec<String>>,
    components: Vec<String>,
    /// `kustomize edit` cannot give a patch all of its fields.
    patches: Vec<Value>,
}

impl Edits {
    pub(super) async fn plan(site: &Site<'_>, settings: &ApplicationSourceKustomize) -> Result<Self> {
        let patches = settings.patches.iter().map(|patch| json!(patch)).collect();
        let mut edits = Self { patches, components: components(site, settings).await?, commands: Vec::new() };
        let single = |value: &String| Vec::from_iter((!value.is_empty()).then(|| value.clone()));
        let pairs = |map: &BTreeMap<String, String>, fills: bool| {
            let value = |text: &String| if fills { site.variables.fill(text) } else { text.clone() };
            map.iter().map(|(key, text)| format!("{key}:{}", value(text))).collect()
        };
        let replicas = settings.replicas.iter().map(|replica| match &replica.count {
            IntOrString::Int(count) => format!("{}={count}", replica.name),
            IntOrString::String(count) => format!("{}={count}", replica.name),
        });
        let label_switches = [
            (settings.force_common_labels, "--force"),
            (settings.label_without_selector, "--without-selector"),
            (settings.label_include_templates, "--include-templates"),
        ];
        let annotations = pairs(&settings.common_annotations, settings.common_annotations_envsubst);
        edits.add("set nameprefix", &[], single(&settings.name_prefix));
        edits.add("set namesuffix", &[], single(&settings.name_suffix));
        edits.add("set image", &[], settings.images.iter().map(|image| site.variables.fill(image)).collect());
        edits.add("set replicas", &[], replicas.collect());
        edits.add("add label", &label_switches, pairs(&settings.common_labels, true));
        edits.add("add annotation", &[(settings.force_common_annotations, "--force")], annotations);
        edits.add("set namespace", &[], single(&settings.namespace));
        edits.add("add component", &[], edits.components.clone());
        Ok(edits)
    }

    /// The app's values come after `--`, so that none can become an option.
    fn add(&mut self, verb: &str, switches: &[(bool, &str)], values: Vec<String>) {
        if !values.is_empty() {
            let switches = switches.iter().filter(|(is_on, _)| *is_on).map(|&(_, switch)| switch);
            self.commands
                .push(verb.split(' ').chain(switches).chain(["--"]).map(str::to_owned).chain(values).collect());
        }
    }

    /// The edits that name files, in the form of a kustomization.
    pub(super) fn additions(&self) -> Value {
        json!({"components": self.components, "patches": self.patches})
    }

    pub(super) async fn apply(&self, kustomization: &Path, kustomize: impl Fn() -> Call) -> Result<()> {
        for arguments in &self.commands {
            let mut edit = kustomize();
            edit.command.arg("edit").args(arguments);
            edit.output().await?;
        }
        if self.patches.is_empty() {
            return Ok(());
        }
        let document = objects::documents(&tokio::fs::read(kustomization).await?)?.into_iter().next();
        let mut fields = document.and_then(|mut it| it.as_object_mut().map(std::mem::take)).unwrap_or_default();
        let own = match fields.remove("patches").unwrap_or_default() {
            Value::Array(own) => own,
            Value::Null => Vec::new(),
            _ => return Err(fault!(Invalid, "the kustomization's patches are not a list")),
        };
        fields.insert("patches".to_owned(), own.into_iter().chain(self.patches.iter().cloned()).collect());
        Ok(tokio::fs::write(kustomization, manifest::to_yaml(&fields.into())).await?)
    }
}

async fn components(site: &Site<'_>, settings: &ApplicationSourceKustomize) -> Result<Vec<String>> {
    let mut components = Vec::new();
    for component in &settings.components {
        // Kustomize would expand it to folders that nobody has checked.
        if is_pattern(component) && !component.contains("://") {
            return Err(fault!(Unsupported, "the component {component:?} is a pattern, which is not supported"));
        }
        if !settings.ignore_missing_components || site.tree.resolve(&site.folder.join(component)?).await?.node.is_some()
        {
            components.push(component.clone());
        }
    }
    Ok(components)
}
