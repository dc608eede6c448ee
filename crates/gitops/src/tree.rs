//! An app's objects with their children, the copies that name them, and the orphans beside them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use tiphys_api::cd::ApplicationSummary;
use tiphys_api::cd::names::condition;

use crate::compare::{Compared, Comparison, Context, Finding, State};
use crate::project;
use crate::resource::{Inventory, ResourceKey, Summary, annotated_links};
use crate::tracking::Unproven;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tree {
    /// Each node comes before its children, and once.
    pub nodes: Vec<Node>,
    /// What is in the destination namespace and belongs to no app, if the project asks for that.
    pub orphans: Vec<Node>,
    /// Those in the app's own annotations.
    links: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub key: ResourceKey,
    /// `None` if the object does not exist.
    pub summary: Option<Arc<Summary>>,
    pub depth: usize,
    pub parent: Option<ResourceKey>,
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Managed,
    /// Its parent owns it.
    Child,
    /// It carries a copy of its parent's tracking marks.
    Copy,
    /// It carries the app's marks and has no place under another object. The text says why.
    Stray(String),
    Orphan,
}

/// `app_exists` takes an instance name: the objects of an app that is gone are orphans.
pub fn build(
    context: &Context,
    comparison: &Comparison,
    inventory: &Inventory,
    app_exists: &dyn Fn(&str) -> bool,
) -> Tree {
    let listed = comparison.resources.iter().map(|resource| resource.key.clone()).collect();
    let mut walk = Walk { context, inventory, copies: BTreeMap::new(), placed: listed };
    let mut roots = Vec::new();
    for resource in &comparison.resources {
        let role = match &resource.state {
            State::Unowned(reason) => match original(resource, reason, comparison) {
                Some(original) => {
                    walk.copies.entry(&original.key).or_default().push(resource);
                    continue;
                }
                None => Role::Stray(stray_reason(reason, inventory)),
            },
            _ => Role::Managed,
        };
        roots.push(Node { key: resource.key.clone(), summary: walk.summary(resource), depth: 0, parent: None, role });
    }
    let nodes = walk.descend(roots, &|_| true);

    let is_nobodys = |summary: &Summary| summary.claimant.as_deref().is_none_or(|app| !app_exists(app));
    let orphans = walk.orphans(&is_nobodys);
    let annotations = context.app.metadata.annotations.iter().flatten();
    let links = annotated_links(annotations.map(|(key, value)| (key.as_str(), value.as_str())));
    Tree { nodes, orphans: walk.descend(orphans, &is_nobodys), links }
}

/// The app's own live object whose marks `copy` carries.
fn original<'a>(copy: &Compared, reason: &Unproven, comparison: &'a Comparison) -> Option<&'a Compared> {
    let is_own = |found: &&Compared| found.live.is_some() && !matches!(found.state, State::Unowned(_));
    match reason {
        Unproven::Copy(named) => spellings(named).iter().filter_map(|key| comparison.find(key)).find(is_own),
        // A label names no object, but a namesake in another namespace is plain enough.
        Unproven::OnlyLabelled => comparison
            .resources
            .iter()
            .filter(is_own)
            .find(|found| found.key.is(&copy.key.group, &copy.key.kind) && found.key.name == copy.key.name),
        _ => None,
    }
}

/// An id has a namespace even where its object has none.
fn spellings(named: &ResourceKey) -> [ResourceKey; 2] {
    [named.clone(), ResourceKey { namespace: String::new(), ..named.clone() }]
}

fn stray_reason(reason: &Unproven, inventory: &Inventory) -> String {
    match reason {
        Unproven::Copy(named) if spellings(named).iter().any(|key| inventory.get(key).is_some()) => {
            format!("{reason}, which is not one of the app's resources")
        }
        Unproven::Copy(_) => format!("{reason}, which does not exist"),
        _ => reason.to_string(),
    }
}

struct Walk<'a> {
    context: &'a Context<'a>,
    inventory: &'a Inventory,
    /// By the key of their original.
    copies: BTreeMap<&'a ResourceKey, Vec<&'a Compared>>,
    placed: HashSet<ResourceKey>,
}

impl Walk<'_> {
    fn summary(&self, resource: &Compared) -> Option<Arc<Summary>> {
        let live = resource.live.as_ref()?;
        Some(self.inventory.get(&resource.key).cloned().unwrap_or_else(|| Arc::new(Summary::of(&live.to_json()))))
    }

    fn may_see(&self, key: &ResourceKey) -> bool {
        project::check_resource(self.context.project, self.context.cluster, key).is_ok()
    }

    /// Each root, followed by all that is under it and `is_wanted`.
    fn descend(&mut self, roots: Vec<Node>, is_wanted: &dyn Fn(&Summary) -> bool) -> Vec<Node> {
        let (mut nodes, mut pending) = (Vec::new(), Vec::from_iter(roots.into_iter().rev()));
        while let Some(node) = pending.pop() {
            let below = |key: &ResourceKey, summary, role| Node {
                key: key.clone(),
                summary,
                depth: node.depth + 1,
                parent: Some(node.key.clone()),
                role,
            };
            for copy in self.copies.remove(&node.key).unwrap_or_default().into_iter().rev() {
                pending.push(below(&copy.key, self.summary(copy), Role::Copy));
            }
            let children = node.summary.as_ref().map(|parent| self.inventory.children(parent)).unwrap_or_default();
            for child in children.into_iter().rev() {
                if is_wanted(child) && self.may_see(&child.key) && self.placed.insert(child.key.clone()) {
                    pending.push(below(&child.key, Some(Arc::clone(child)), Role::Child));
                }
            }
            nodes.push(node);
        }
        nodes
    }

    fn orphans(&self, is_nobodys: &dyn Fn(&Summary) -> bool) -> Vec<Node> {
        let (project, namespace) = (self.context.project, &self.context.app.spec.destination.namespace);
        if project.spec.orphaned_resources.is_none() || namespace.is_empty() {
            return Vec::new();
        }
        let is_orphan = |found: &&Arc<Summary>| {
            let is_at_the_top = found.owners.is_empty() && self.inventory.parents(found).is_empty();
            let is_reported = project::reports_orphan(project, &found.key) && self.may_see(&found.key);
            is_at_the_top && is_reported && !self.placed.contains(&found.key) && is_nobodys(found)
        };
        let node = |found: &Arc<Summary>| Node {
            key: found.key.clone(),
            summary: Some(Arc::clone(found)),
            depth: 0,
            parent: None,
            role: Role::Orphan,
        };
        self.inventory.in_namespace(namespace).filter(is_orphan).map(node).collect()
    }
}

impl Tree {
    /// `status.summary`. Copies, and what they own, add nothing to it.
    pub fn summary(&self) -> ApplicationSummary {
        let (mut images, mut urls) = (BTreeSet::new(), BTreeSet::from_iter(&self.links));
        let (mut is_app_of_apps, mut copy_depth) = (false, None);
        for node in &self.nodes {
            let is_copy = matches!(node.role, Role::Copy | Role::Stray(_));
            copy_depth = copy_depth.filter(|depth| *depth < node.depth).or(is_copy.then_some(node.depth));
            if copy_depth.is_none() {
                is_app_of_apps |= node.key.is("argoproj.io", "Application");
                images.extend(node.summary.iter().flat_map(|summary| &summary.images));
                urls.extend(node.summary.iter().flat_map(|summary| &summary.urls));
            }
        }
        let [images, external_urls] = [images, urls].map(|texts| texts.into_iter().cloned().collect());
        ApplicationSummary { external_urls, images, is_app_of_apps }
    }

    pub fn orphan_warning(&self, context: &Context) -> Option<Finding> {
        (!self.orphans.is_empty() && project::warns_of_orphans(context.project)).then(|| Finding {
            kind: condition::ORPHANED_RESOURCE_WARNING,
            message: format!("Application has {} orphaned resources", self.orphans.len()),
        })
    }
}
