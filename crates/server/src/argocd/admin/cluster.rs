//! The Cluster service.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tiphys_gitops::destination::Cluster;
use tiphys_operations::registry::{Check, ClusterChanges, ClusterEntry, Registry, cluster_from_json};

use super::{Call, Reply, Service, existing, list, nothing, payload};
use crate::{Failure, Shared};

pub(super) fn service() -> Service {
    Service::new("cluster.ClusterService", include_str!("cluster.wire"))
        .unary("List(ClusterQuery) ClusterList", &["GET /api/v1/clusters"], all)
        .unary("Get(ClusterQuery) Cluster", &["GET /api/v1/clusters/{id.value}"], get)
        .unary("Create(ClusterCreateRequest) Cluster", &["POST /api/v1/clusters cluster"], create)
        .unary("Update(ClusterUpdateRequest) Cluster", &["PUT /api/v1/clusters/{id.value} cluster"], update)
        .unary("Delete(ClusterQuery) Empty", &["DELETE /api/v1/clusters/{id.value}"], delete)
        .unary("RotateAuth(ClusterQuery) Empty", &["POST /api/v1/clusters/{id.value}/rotate-auth"], rotate)
        .unary(
            "InvalidateCache(ClusterQuery) Cluster",
            &["POST /api/v1/clusters/{id.value}/invalidate-cache"],
            invalidate,
        )
}

/// The server or the name that the request gives, in `id` or in the fields of `holder`.
fn key(call: &Call, holder: &Value) -> Option<String> {
    let named = || ["server", "name"].into_iter().find_map(|field| holder[field].as_str().filter(|it| !it.is_empty()));
    match call.given("id.value") {
        Some(name) if call.text("id.type") == "name_escaped" => {
            Some(percent_decode_str(&name.replace('+', " ")).decode_utf8_lossy().into_owned())
        }
        given => given.or_else(named).map(str::to_owned),
    }
}

fn required(key: Option<String>) -> Result<String, Failure> {
    key.ok_or_else(|| Failure::invalid("the request names no cluster"))
}

fn given(call: &Call) -> Result<Cluster, Failure> {
    Ok(cluster_from_json(payload(call, "cluster")?)?)
}

async fn shown(registry: &Registry, key: String) -> Reply {
    Ok(registry.clusters(&[key], Check::Recent).await?.entries.remove(0).to_json())
}

/// Whoever may write a cluster and not read it is told only that it was written.
async fn as_written(registry: &Registry, server: String) -> Reply {
    Ok(shown(registry, server.clone()).await.unwrap_or_else(|_| json!({"server": server})))
}

async fn all(shared: Shared, call: Call) -> Reply {
    let (wanted, name) = (key(&call, &call.request), call.given("name"));
    let is_wanted = |ClusterEntry { cluster, .. }: &&ClusterEntry| {
        wanted.as_ref().is_none_or(|key| [&cluster.server, &cluster.name].contains(&key))
            && name.is_none_or(|name| name == cluster.name)
    };
    let entries = shared.registry(&call.caller)?.clusters(&[], Check::Recent).await?.entries;
    list(entries.iter().filter(is_wanted).map(ClusterEntry::to_json))
}

async fn get(shared: Shared, call: Call) -> Reply {
    shown(&shared.registry(&call.caller)?, required(key(&call, &call.request))?).await
}

async fn create(shared: Shared, call: Call) -> Reply {
    let (registry, cluster) = (shared.registry(&call.caller)?, given(&call)?);
    registry.register_cluster(cluster.clone(), existing(&call), Check::Connect).await?;
    as_written(&registry, cluster.server).await
}

async fn update(shared: Shared, call: Call) -> Reply {
    let (registry, key) = (shared.registry(&call.caller)?, required(key(&call, call.at("cluster")))?);
    let changes = ClusterChanges::of(given(&call)?, &call.texts("updatedFields"))?;
    let renamed = changes.name.clone().filter(|_| !key.contains("://"));
    registry.set_cluster(&key, changes).await?;
    as_written(&registry, renamed.unwrap_or(key)).await
}

async fn delete(shared: Shared, call: Call) -> Reply {
    Ok(shared.registry(&call.caller)?.unregister_cluster(&required(key(&call, &call.request))?).await.map(nothing)?)
}

async fn rotate(shared: Shared, call: Call) -> Reply {
    Ok(shared.registry(&call.caller)?.rotate_token(&required(key(&call, &call.request))?).await.map(nothing)?)
}

async fn invalidate(shared: Shared, call: Call) -> Reply {
    let (registry, key) = (shared.registry(&call.caller)?, required(key(&call, &call.request))?);
    registry.invalidate_cluster(&key).await?;
    as_written(&registry, key).await
}
