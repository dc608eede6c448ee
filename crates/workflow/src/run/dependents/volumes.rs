//! What steps pass to each other through volumes. No tag shows that, so a step is taken to read all that it mounts.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::Walk;
use super::changes::Reads;
use crate::run::catalog::{Body, Origin};
use crate::run::plan::Step;

/// No step can count on finding in these what another wrote. A `hostPath` differs from node to node.
const PRIVATE_KINDS: [&str; 9] =
    ["configMap", "downwardAPI", "emptyDir", "ephemeral", "gitRepo", "hostPath", "image", "projected", "secret"];
/// Like any source with a tag in it, it may turn out to be any other.
const UNKNOWN: &str = "{{}}";

/// Volumes that outlive a pod, each by its source.
#[derive(Clone, Default)]
pub(super) struct Volumes(BTreeSet<String>);

impl Volumes {
    pub(super) fn add(&mut self, others: &Self) {
        self.0.extend(others.0.iter().cloned());
    }

    pub(super) fn overlap(&self, others: &Self) -> bool {
        self.0.iter().any(|one| others.0.iter().any(|other| one == other || one.contains("{{") || other.contains("{{")))
    }
}

#[derive(Default)]
pub(super) struct Mounts {
    pub(super) all: Volumes,
    pub(super) writable: Volumes,
}

impl Mounts {
    /// Also adds to `reads` what the mounted volumes are made of.
    pub(super) fn of(spec: &Value, template: &Value, reads: &mut Reads) -> Self {
        let mut mounts = Vec::new();
        find_mounts(template, &mut mounts);
        let patches = [spec, template].map(|it| it["podSpecPatch"].as_str().unwrap_or_default());
        let volumes = items(&template["volumes"]).chain(items(&spec["volumes"])).map(|it| (&it["name"], it));
        // A claim that exists is not made again, so only its name counts.
        let claims = items(&spec["volumeClaimTemplates"]).map(|it| &it["metadata"]["name"]).map(|name| (name, name));
        let (mut found, mut names) = (Self::default(), HashSet::new());
        for (name, volume) in volumes.chain(claims) {
            let Some(name) = name.as_str().filter(|name| names.insert(*name)) else { continue };
            let uses = mounts.iter().filter(|(used, _)| *used == name || used.contains("{{") || name.contains("{{"));
            let is_patched_in = patches.iter().any(|patch| patch.contains("volumeMounts") && patch.contains(name));
            let Some(is_writable) =
                uses.map(|&(_, is_writable)| is_writable).chain(is_patched_in.then_some(true)).max()
            else {
                continue;
            };
            reads.add_json(volume);
            found.all.0.extend(source(volume));
            found.writable.0.extend(source(volume).filter(|_| is_writable));
        }
        found
    }
}

impl Walk<'_> {
    /// Notes all that a step which runs anew may write. It goes by the templates, since the step may take other turns now.
    pub(super) fn note_writes(&mut self, step: &Step, origin: &Origin) {
        let first = self.definition_of(step, step.template_ref.as_deref(), &step.template, origin);
        let (mut unvisited, mut seen) = (vec![(first, step.inline.is_some())], HashSet::new());
        while let Some((definition, is_inline)) = unvisited.pop() {
            let Some(definition) = definition else {
                self.rewritten.0.insert(UNKNOWN.to_owned());
                continue;
            };
            if !is_inline && !seen.insert((definition.origin.clone(), definition.template.name.clone())) {
                continue;
            }
            let Body::Flow(plan) = &definition.body else {
                let leaf = self.leaf(&definition, is_inline);
                self.rewritten.add(&leaf.mounts.writable);
                continue;
            };
            for step in &plan.steps {
                let called = self.definition_of(step, step.template_ref.as_deref(), &step.template, &definition.origin);
                unvisited.push((called, step.inline.is_some()));
            }
        }
    }

    /// Visits one of several things that run side by side. It sees only `before`, and what it leaves is added to `after`.
    pub(super) fn beside<T>(&mut self, before: &Volumes, after: &mut Volumes, visit: impl FnOnce(&mut Self) -> T) -> T {
        self.rewritten.clone_from(before);
        let outcome = visit(self);
        after.add(&self.rewritten);
        outcome
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Each by its volume's name, with whether it is writable.
fn find_mounts<'a>(json: &'a Value, found: &mut Vec<(&'a str, bool)>) {
    for mount in items(&json["volumeMounts"]).chain(items(&json["volumeDevices"])) {
        found.extend(mount["name"].as_str().map(|name| (name, mount["readOnly"] != true)));
    }
    let fields = json.as_object().into_iter().flat_map(|fields| fields.values());
    fields.chain(items(json)).for_each(|part| find_mounts(part, found));
}

fn source(volume: &Value) -> Option<String> {
    let Some(fields) = volume.as_object() else { return Some(volume.to_string()) };
    let (kind, source) = fields.iter().find(|(key, _)| *key != "name")?;
    let place = ["claimName", "path"].into_iter().find_map(|field| source.get(field)).unwrap_or(source);
    (!PRIVATE_KINDS.contains(&kind.as_str())).then(|| format!("{kind} {place}"))
}
