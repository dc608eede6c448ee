//! Starting and ending operations.

use serde_json::{Value, json};
use tiphys_api::cd::{Operation, SyncWindow};
use tiphys_api::json::Json;
use tiphys_gitops::resource::ResourceKey;
use tiphys_operations::apps::{ObjectFilter, Rollback, SyncRequest};

use super::revisions::version;
use super::target;
use crate::argocd::wire::{Call, Reply, Service};
use crate::{Failure, Shared};

pub(super) fn declare(service: Service) -> Service {
    service
        .unary("Sync(SyncRequest) Application", &["POST /api/v1/applications/{name}/sync *"], sync)
        .unary("Rollback(RollbackRequest) Application", &["POST /api/v1/applications/{name}/rollback *"], rollback)
        .unary("TerminateOperation(AppRequest) Empty", &["DELETE /api/v1/applications/{name}/operation"], terminate)
        .unary(
            "GetApplicationSyncWindows(AppRequest) Windows",
            &["GET /api/v1/applications/{name}/syncwindows"],
            windows,
        )
}

/// A message that has an object's group, kind, namespace and name as its own fields.
pub(super) fn key_of(message: &Value) -> ResourceKey {
    let [group, kind, namespace, name] =
        ["group", "kind", "namespace", "name"].map(|field| message[field].as_str().unwrap_or_default());
    ResourceKey::new(group, kind, namespace, name)
}

async fn sync(shared: Shared, call: Call) -> Reply {
    let parts = Operation::from_json(json!({"info": call.at("infos"), "retry": call.at("retryStrategy")}));
    let Operation { info, retry, .. } = parts.map_err(|error| Failure::invalid(error.to_string()))?;
    let skips_hooks = call.at("strategy.apply").is_object();
    let request = SyncRequest {
        version: version(&call)?,
        manifests: call.jsons("manifests")?,
        objects: ObjectFilter(call.items("resources").iter().map(|object| key_of(object).into()).collect()),
        prune: call.flag("prune"),
        dry_run: call.flag("dryRun"),
        force: call.flag(if skips_hooks { "strategy.apply.force" } else { "strategy.hook.force" }),
        skip_hooks: skips_hooks,
        options: call.texts("syncOptions.items"),
        drops_own_options: call.at("syncOptions").is_object(),
        retry: call.at("retryStrategy").is_object().then_some(retry),
        info,
        ..SyncRequest::default()
    };
    Ok(shared.apps()?.sync(&call.caller, &target(&call), request).await?.document)
}

async fn rollback(shared: Shared, call: Call) -> Reply {
    let rollback = Rollback { id: call.at("id").as_i64(), prune: call.flag("prune"), dry_run: call.flag("dryRun") };
    Ok(shared.apps()?.rollback(&call.caller, &target(&call), rollback).await?.document)
}

async fn terminate(shared: Shared, call: Call) -> Reply {
    shared.apps()?.terminate(&call.caller, &target(&call)).await?;
    Ok(json!({}))
}

async fn windows(shared: Shared, call: Call) -> Reply {
    let windows = shared.apps()?.windows(&call.caller, &target(&call)).await?;
    let brief = |it: &SyncWindow| json!({"kind": it.kind, "schedule": it.schedule, "duration": it.duration, "manualSync": it.manual_sync});
    let [active, assigned] = [windows.active, windows.assigned].map(|some| Value::from_iter(some.iter().map(brief)));
    Ok(json!({"activeWindows": active, "assignedWindows": assigned, "canSync": windows.can_sync}))
}
