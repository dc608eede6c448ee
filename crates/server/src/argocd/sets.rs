//! The ApplicationSet service.

use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::names::GROUP;
use tiphys_operations::apps::{AppName, Existing};

use super::applications::{changes, listing, paging, query};
use super::wire::{Call, Listing, Replies, Reply, Service};
use crate::{Failure, Shared};

pub(super) fn service() -> Service {
    Service::new("applicationset.ApplicationSetService", include_str!("sets.wire"))
        .listing("List(ListQuery) ApplicationSetList", &["GET /api/v1/applicationsets"], list)
        .stream("Watch(WatchQuery) ApplicationSetWatchEvent", &["GET /api/v1/stream/applicationsets"], watch)
        .unary("Get(SetRequest) ApplicationSet", &["GET /api/v1/applicationsets/{name}"], get)
        .unary("Generate(GenerateRequest) Generated", &["POST /api/v1/applicationsets/generate *"], generate)
        .unary("Create(CreateRequest) ApplicationSet", &["POST /api/v1/applicationsets applicationset"], create)
        .unary("Delete(SetRequest) Empty", &["DELETE /api/v1/applicationsets/{name}"], delete)
        .unary(
            "ResourceTree(SetRequest) ApplicationSetTree",
            &["GET /api/v1/applicationsets/{name}/resource-tree"],
            tree,
        )
        .unary("ListResourceEvents(SetRequest) EventList", &["GET /api/v1/applicationsets/{name}/events"], events)
}

fn name(call: &Call) -> AppName {
    AppName { namespace: call.given("appsetNamespace").map(str::to_owned), name: call.text("name").to_owned() }
}

async fn list(shared: Shared, call: Call) -> Result<Listing, Failure> {
    Ok(listing(shared.sets()?.list(&call.caller, &query(&call, "appsetNamespace")?, &paging(&call)?).await?))
}

async fn watch(shared: Shared, call: Call) -> Result<Replies, Failure> {
    let (query, since) = (query(&call, "appSetNamespace")?, call.given("resourceVersion"));
    Ok(changes(shared.sets()?.watch(&call.caller, query, since).await?, "applicationSet"))
}

async fn get(shared: Shared, call: Call) -> Reply {
    Ok(shared.sets()?.get(&call.caller, &name(&call)).await?.document)
}

async fn generate(shared: Shared, call: Call) -> Reply {
    let apps = shared.sets()?.generate(&call.caller, call.object("applicationSet")?).await?;
    Ok(json!({"applications": Value::from_iter(apps.iter().map(Json::to_json))}))
}

async fn create(shared: Shared, call: Call) -> Reply {
    let existing = if call.flag("upsert") { Existing::Update } else { Existing::Keep };
    let set = call.object("applicationset")?;
    Ok(shared.sets()?.create(&call.caller, set, existing, call.flag("dryRun")).await?.document)
}

async fn delete(shared: Shared, call: Call) -> Reply {
    shared.sets()?.delete(&call.caller, &name(&call)).await?;
    Ok(json!({}))
}

async fn tree(shared: Shared, call: Call) -> Reply {
    let set = shared.sets()?.get(&call.caller, &name(&call)).await?.set;
    let refer = |kind: &str, name: &str| json!({"group": GROUP, "version": "v1alpha1", "kind": kind, "namespace": set.namespace(), "name": name});
    let mut parent = refer("ApplicationSet", set.name());
    parent["uid"] = set.metadata.uid.as_deref().unwrap_or_default().into();
    let nodes = set.status.resources.iter().map(|app| {
        let mut node = refer(&app.kind, &app.name);
        node["parentRefs"] = json!([parent]);
        app.health.iter().for_each(|health| node["health"] = json!(health));
        node
    });
    Ok(json!({"nodes": Value::from_iter(nodes)}))
}

async fn events(shared: Shared, call: Call) -> Reply {
    Ok(json!({"metadata": {}, "items": shared.sets()?.events(&call.caller, &name(&call)).await?}))
}
