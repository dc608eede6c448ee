//! A render, made ready to be compared and applied.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use serde_json::Value;
use tiphys_api::cd::names::condition;

use super::{Context, Finding};
use crate::marks;
use crate::resource::{Resource, ResourceKey};
use crate::value::{object_at, take, text};

/// Git's objects, each in its namespace, with the app's marks, and once. Cloning is cheap.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Targets(Arc<Parts>);

#[derive(Debug, Default, PartialEq)]
struct Parts {
    resources: Vec<Resource>,
    hooks: Vec<Resource>,
    findings: Vec<Finding>,
}

impl Targets {
    /// If one object cannot be used, none is: the rest alone would have it pruned.
    pub fn new(context: &Context, objects: impl IntoIterator<Item = Value>) -> Self {
        let mut parts = Parts::default();
        match prepare(context, objects.into_iter().collect()) {
            Ok(objects) => parts.sort_out(context, objects),
            Err(cause) => return Self::failed(format!("Failed to load target state: {cause}")),
        }
        Self(Arc::new(parts))
    }

    /// Stands for a render that failed, with the message of the app's `ComparisonError`.
    pub fn failed(message: String) -> Self {
        let findings = vec![Finding { kind: condition::COMPARISON_ERROR, message }];
        Self(Arc::new(Parts { findings, ..Parts::default() }))
    }

    /// All but the hooks.
    pub fn resources(&self) -> &[Resource] {
        &self.0.resources
    }

    pub fn hooks(&self) -> &[Resource] {
        &self.0.hooks
    }

    pub(super) fn findings(&self) -> &[Finding] {
        &self.0.findings
    }
}

impl Parts {
    fn sort_out(&mut self, context: &Context, objects: Vec<Resource>) {
        for object in self.without_repeats(objects) {
            let ResourceKey { group, kind, name, .. } = object.key();
            self.findings.extend(marks::problems(&object).into_iter().map(|problem| Finding {
                kind: condition::SPEC_WARNING,
                message: format!("{kind}/{name}{}: {problem}", object.generate_name()),
            }));
            if context.settings.excludes(group, kind, &context.cluster.server) {
                let message = format!("Resource {group}/{kind} {name} is excluded in the settings");
                self.findings.push(Finding { kind: condition::EXCLUDED_RESOURCE_WARNING, message });
            } else if !marks::is_hook(&object) {
                self.resources.push(object);
            } else if !marks::hook_types(&object).is_empty() {
                self.hooks.push(object);
            }
        }
    }

    /// The last of several manifests of one object counts, so that a later source overrides an earlier.
    fn without_repeats(&mut self, objects: Vec<Resource>) -> Vec<Resource> {
        let (mut kept, mut seen) = (Vec::new(), BTreeMap::new());
        for object in objects {
            match seen.entry(object.key().clone()) {
                _ if object.name().is_empty() => kept.push(object),
                Entry::Vacant(first) => {
                    first.insert((kept.len(), 1));
                    kept.push(object);
                }
                Entry::Occupied(repeated) => {
                    let (position, count) = repeated.into_mut();
                    *count += 1;
                    kept[*position] = object;
                }
            }
        }
        self.findings.extend(seen.iter().filter(|(_, (_, count))| *count > 1).map(|(key, (_, count))| Finding {
            kind: condition::REPEATED_RESOURCE_WARNING,
            message: format!("Resource {key} appeared {count} times among application resources."),
        }));
        kept
    }
}

fn prepare(context: &Context, objects: Vec<Value>) -> Result<Vec<Resource>, String> {
    let defined_here = scopes_defined_in(&objects);
    let prepare_one = |mut object: Value| {
        let key = ResourceKey::of(&object);
        let served = context.discovery.is_namespaced(&key.group, &key.kind);
        let is_namespaced = served.or(defined_here.get(&(key.group.clone(), key.kind.clone())).copied());
        match (is_namespaced.unwrap_or(true), context.app.spec.destination.namespace.as_str()) {
            (false, _) if !key.namespace.is_empty() => drop(take(&mut object, &["metadata", "namespace"])),
            (true, namespace) if key.namespace.is_empty() && !namespace.is_empty() && !key.is_definition() => {
                object_at(&mut object, &["metadata"]).insert("namespace".into(), namespace.into());
            }
            _ => {}
        }
        // Argo CD marks a definition only if it had a stray namespace, and to mark it otherwise would be drift there.
        if !key.is_definition() || !key.namespace.is_empty() {
            context.stamp(&mut object).map_err(|error| error.to_string())?;
        }
        let object = Resource::new(&object).map_err(|error| error.to_string())?;
        if object.name().is_empty() && object.generate_name().is_empty() {
            return Err(format!("a {} has no metadata.name", object.kind()));
        }
        Ok(object)
    };
    objects.into_iter().map(prepare_one).collect()
}

/// By group and kind, whether the objects of a definition among `objects` are namespaced.
fn scopes_defined_in(objects: &[Value]) -> BTreeMap<(String, String), bool> {
    let definitions = objects.iter().filter(|object| ResourceKey::of(object).is_definition());
    let scope =
        |spec: &Value| ((text(&spec["group"]).into(), text(&spec["names"]["kind"]).into()), spec["scope"] != "Cluster");
    definitions.map(|definition| scope(&definition["spec"])).collect()
}
