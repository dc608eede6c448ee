//! An app's objects: their tree, and their differences from git.

use std::collections::HashMap;

use futures_util::StreamExt;
use serde_json::{Map, Value, json};
use tiphys_gitops::resource::ResourceKey;
use tiphys_gitops::tree::{Node, Role, Tree};
use tiphys_operations::apps::{Managed, Target};

use super::syncing::key_of;
use super::target_at;
use crate::argocd::wire::{Call, Document, Replies, Reply, Service};
use crate::{Failure, Shared};

pub(super) fn declare(service: Service) -> Service {
    service
        .unary(
            "ResourceTree(ResourcesQuery) ApplicationTree",
            &["GET /api/v1/applications/{applicationName}/resource-tree"],
            tree,
        )
        .stream(
            "WatchResourceTree(ResourcesQuery) ApplicationTree",
            &["GET /api/v1/stream/applications/{applicationName}/resource-tree"],
            watch_tree,
        )
        .unary(
            "ManagedResources(ResourcesQuery) ManagedResources",
            &["GET /api/v1/applications/{applicationName}/managed-resources"],
            managed,
        )
        .unary("ServerSideDiff(DiffQuery) Diffs", &["GET /api/v1/applications/{appName}/server-side-diff"], rehearse)
}

fn target(call: &Call) -> Target {
    target_at(call, "applicationName", "appNamespace")
}

async fn tree(shared: Shared, call: Call) -> Reply {
    Ok(tree_json(&*shared.apps()?.tree(&call.caller, &target(&call)).await?))
}

async fn watch_tree(shared: Shared, call: Call) -> Result<Replies, Failure> {
    let trees = shared.apps()?.watch_tree(&call.caller, &target(&call)).await?;
    Ok(trees.map(|tree| Ok(Document::Tree(tree_json(&*tree?)))).boxed())
}

async fn managed(shared: Shared, call: Call) -> Reply {
    let is_meant = |Managed { key, .. }: &&Managed| {
        let fields = [("group", &key.group), ("kind", &key.kind), ("namespace", &key.namespace), ("name", &key.name)];
        fields.into_iter().all(|(field, found)| call.given(field).is_none_or(|wanted| wanted == found))
    };
    let all = shared.apps()?.managed(&call.caller, &target(&call)).await?;
    let items = all.iter().filter(is_meant).map(|managed| {
        let mut item = difference(managed, &managed.live, &managed.target);
        item["normalizedLiveState"] = item["liveState"].clone();
        item["predictedLiveState"] = managed.predicted().to_string().into();
        item
    });
    Ok(json!({"items": Value::from_iter(items)}))
}

/// The live objects that the client sends are taken only for their names.
async fn rehearse(shared: Shared, call: Call) -> Reply {
    let (target, named) = (target_at(&call, "appName", "appNamespace"), call.items("liveResources"));
    let named: Vec<_> = named.iter().map(key_of).collect();
    let mut diffs =
        shared.apps()?.rehearse(&call.caller, &target, call.jsons("targetManifests")?, named.clone()).await?;
    // Clients pair the answers with what they asked by position.
    diffs.sort_by_cached_key(|managed| named.iter().position(|key| *key == managed.key).unwrap_or(usize::MAX));
    let items = diffs.iter().map(|managed| difference(managed, &managed.diff.live, &managed.diff.predicted));
    Ok(json!({"items": Value::from_iter(items), "modified": diffs.iter().any(Managed::is_modified)}))
}

fn difference(managed: &Managed, live: &Value, target: &Value) -> Value {
    let mut item = reference(&managed.key, [("liveState", &live.to_string()), ("targetState", &target.to_string())]);
    item["modified"] = managed.is_modified().into();
    item
}

fn tree_json(tree: &Tree) -> Value {
    let [nodes, orphans] = [&tree.nodes, &tree.orphans].map(|nodes| {
        let by_key: HashMap<_, _> = nodes.iter().map(|node| (&node.key, node)).collect();
        Value::from_iter(nodes.iter().map(|node| node_json(node, node.parent.as_ref().and_then(|key| by_key.get(key)))))
    });
    json!({"nodes": nodes, "orphanedNodes": orphans})
}

fn node_json(node: &Node, parent: Option<&&Node>) -> Value {
    let refer = |node: &Node| match &node.summary {
        Some(summary) => reference(&node.key, [("version", &summary.version), ("uid", &summary.uid)]),
        None => reference(&node.key, []),
    };
    let summary = node.summary.as_deref();
    let remark = match &node.role {
        Role::Copy => Some("it carries a copy of its parent's tracking marks"),
        Role::Stray(reason) => Some(reason.as_str()),
        Role::Managed | Role::Child | Role::Orphan => None,
    };
    let filled = |texts: &Vec<String>| Some(json!(texts)).filter(|_| !texts.is_empty());
    let details = [
        ("parentRefs", parent.map(|parent| json!([refer(parent)]))),
        ("info", remark.map(|remark| json!([{"name": "Not managed", "value": remark}]))),
        ("health", summary.and_then(|it| it.health.as_ref()).map(|health| json!(health))),
        ("createdAt", summary.and_then(|it| it.created_at).map(|time| time.to_string().into())),
        ("images", summary.and_then(|it| filled(&it.images))),
        ("networkingInfo", summary.and_then(|it| filled(&it.urls)).map(|urls| json!({"externalURLs": urls}))),
    ];
    let mut json = refer(node);
    details.into_iter().filter_map(|(name, value)| Some((name, value?))).for_each(|(name, value)| json[name] = value);
    json
}

/// Without the fields that are empty, as Go writes it.
fn reference<const N: usize>(key: &ResourceKey, more: [(&'static str, &String); N]) -> Value {
    let own = [("group", &key.group), ("kind", &key.kind), ("namespace", &key.namespace), ("name", &key.name)];
    let filled = own.into_iter().chain(more).filter(|(_, text)| !text.is_empty());
    filled.map(|(name, text)| (name.to_owned(), text.as_str().into())).collect::<Map<_, _>>().into()
}
