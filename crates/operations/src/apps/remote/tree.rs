//! An app's tree, from the API's flat list of nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};
use tiphys_api::cd::Application;
use tiphys_gitops::resource::{ResourceKey, Summary};
use tiphys_gitops::tree::{Node, Role, Tree};

use super::RemoteApp;
use crate::Error;
use crate::apps::{Outline, objects};
use crate::remote::take_list;

/// The name of the item of `info` by which a Tiphys server marks a copy.
const NOT_MANAGED: &str = "Not managed";

impl RemoteApp {
    pub(in crate::apps) async fn outline(&self, app: &Application) -> Result<Outline, Error> {
        let mut reply = self.server.get(self.route(&["resource-tree"])).await?;
        let mut tree = Tree::default();
        tree.nodes = in_order(&take_list(&mut reply, "nodes"), &Role::Managed);
        tree.orphans = in_order(&take_list(&mut reply, "orphanedNodes"), &Role::Orphan);
        let sync = app.status.resources.iter().filter_map(|object| Some((objects::key_of(object), object.status?)));
        Ok(Outline { tree, sync: sync.collect() })
    }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn key_of(reference: &Value) -> ResourceKey {
    let [group, kind, namespace, name] = ["group", "kind", "namespace", "name"].map(|field| text(&reference[field]));
    ResourceKey::new(group, kind, namespace, name)
}

/// Each node before its children, and once.
fn in_order(entries: &[Value], top: &Role) -> Vec<Node> {
    let all: BTreeSet<_> = entries.iter().map(key_of).collect();
    let mut children = BTreeMap::<_, Vec<_>>::new();
    for entry in entries.iter().rev() {
        let mut parents = entry["parentRefs"].as_array().into_iter().flatten().map(key_of);
        children.entry(parents.find(|parent| all.contains(parent))).or_default().push(entry);
    }
    let mut below = |parent: Option<ResourceKey>, depth| {
        let entries = children.remove(&parent).unwrap_or_default();
        entries.into_iter().map(|entry| node(entry, parent.clone(), depth, top)).collect::<Vec<_>>()
    };
    let (mut nodes, mut pending) = (Vec::new(), below(None, 0));
    while let Some(node) = pending.pop() {
        pending.extend(below(Some(node.key.clone()), node.depth + 1));
        nodes.push(node);
    }
    nodes
}

fn node(entry: &Value, parent: Option<ResourceKey>, depth: usize, top: &Role) -> Node {
    let remark = entry["info"].as_array().into_iter().flatten().find(|item| item["name"] == NOT_MANAGED);
    let role = match (remark, &parent) {
        (Some(_), Some(_)) => Role::Copy,
        (Some(remark), None) => Role::Stray(text(&remark["value"]).to_owned()),
        (None, Some(_)) => Role::Child,
        (None, None) => top.clone(),
    };
    let summary = (!text(&entry["uid"]).is_empty()).then(|| {
        let mut summary =
            Summary::of(&json!({"metadata": {"uid": entry["uid"], "creationTimestamp": entry["createdAt"]}}));
        (summary.key, summary.version) = (key_of(entry), text(&entry["version"]).to_owned());
        summary.health = serde_json::from_value(entry["health"].clone()).ok();
        Arc::new(summary)
    });
    Node { key: key_of(entry), summary, depth, parent, role }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn children_follow_their_parents_in_whatever_order_they_come() {
        let entry = |name: &str, parent: &str| json!({"name": name, "uid": name, "parentRefs": [{"name": parent}]});
        let entries = [entry("pod", "set"), entry("web", "unlisted"), entry("service", ""), entry("set", "web")];
        let nodes = in_order(&entries, &Role::Managed);
        let shape: Vec<_> = nodes.iter().map(|node| (node.key.name.as_str(), node.depth)).collect();
        assert_eq!(shape, [("web", 0), ("set", 1), ("pod", 2), ("service", 0)]);
    }
}
