//! One live object of an app: its manifest, actions, events and logs.

use futures_util::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tiphys_gitops::resource::ResourceKey;
use tiphys_operations::Code;
use tiphys_operations::apps::{LogLine, LogQuery, ObjectRef, PatchKind, Removal};

use super::target;
use crate::argocd::wire::{Call, Document, Replies, Reply, Service};
use crate::{Failure, Shared};

pub(super) fn declare(service: Service) -> Service {
    service
        .unary("GetResource(ResourceRequest) Resource", &["GET /api/v1/applications/{name}/resource"], get)
        .unary(
            "PatchResource(ResourcePatchRequest) Resource",
            &["POST /api/v1/applications/{name}/resource patch"],
            patch,
        )
        .unary("DeleteResource(ResourceDeleteRequest) Empty", &["DELETE /api/v1/applications/{name}/resource"], delete)
        .unary(
            "ListResourceActions(ResourceRequest) Actions",
            &["GET /api/v1/applications/{name}/resource/actions"],
            actions,
        )
        .unary(
            "RunResourceAction(ActionRequest) Empty",
            &["POST /api/v1/applications/{name}/resource/actions action"],
            run_action,
        )
        .unary(
            "RunResourceActionV2(ActionRequest) Empty",
            &["POST /api/v1/applications/{name}/resource/actions/v2 *"],
            run_action,
        )
        .unary(
            "ListResourceLinks(ResourceRequest) LinksResponse",
            &["GET /api/v1/applications/{name}/resource/links"],
            links,
        )
        .unary("ListResourceEvents(EventsQuery) EventList", &["GET /api/v1/applications/{name}/events"], events)
        .stream(
            "PodLogs(LogsQuery) LogEntry",
            &["GET /api/v1/applications/{name}/pods/{podName}/logs", "GET /api/v1/applications/{name}/logs"],
            logs,
        )
}

fn object(call: &Call) -> ObjectRef {
    let [group, kind, namespace, name] = ["group", "kind", "namespace", "resourceName"].map(|field| call.text(field));
    ObjectRef { key: ResourceKey::new(group, kind, namespace, name), version: call.text("version").to_owned() }
}

async fn get(shared: Shared, call: Call) -> Reply {
    let found = shared.apps()?.resource(&call.caller, &target(&call), &object(&call)).await?;
    Ok(json!({"manifest": found.to_string()}))
}

async fn patch(shared: Shared, call: Call) -> Reply {
    let (kind, patch) = (PatchKind::parse(call.text("patchType"))?, call.json("patch")?);
    let patched = shared.apps()?.patch_resource(&call.caller, &target(&call), &object(&call), kind, patch).await?;
    Ok(json!({"manifest": patched.to_string()}))
}

async fn delete(shared: Shared, call: Call) -> Reply {
    let removal = Removal::of(call.flag("force"), call.flag("orphan"));
    shared.apps()?.delete_resource(&call.caller, &target(&call), &object(&call), removal).await?;
    Ok(json!({}))
}

async fn actions(shared: Shared, call: Call) -> Reply {
    let actions = shared.apps()?.actions(&call.caller, &target(&call), &object(&call)).await?;
    Ok(json!({"actions": Value::from_iter(actions.iter().map(|action| action.to_json()))}))
}

async fn run_action(shared: Shared, call: Call) -> Reply {
    let pair = |it: &Value| ["name", "value"].map(|field| it[field].as_str().unwrap_or_default().to_owned()).into();
    let parameters = call.items("resourceActionParameters").iter().map(pair).collect();
    shared.apps()?.run_action(&call.caller, &target(&call), &object(&call), call.text("action"), parameters).await?;
    Ok(json!({}))
}

async fn links(shared: Shared, call: Call) -> Reply {
    Ok(json!({"items": shared.apps()?.resource_links(&call.caller, &target(&call), &object(&call)).await?}))
}

/// The request has no kind, and names an object by its uid.
async fn events(shared: Shared, call: Call) -> Reply {
    let (apps, target) = (shared.apps()?, target(&call));
    let [namespace, name, uid] = ["resourceNamespace", "resourceName", "resourceUID"].map(|field| call.text(field));
    let mut wanted = None;
    if !name.is_empty() || !uid.is_empty() {
        let tree = apps.tree(&call.caller, &target).await?;
        let mut live = tree.nodes.iter().chain(&tree.orphans).filter_map(|node| node.summary.as_ref());
        let found = live.find(|it| it.uid == uid && it.key.name == name && it.key.namespace == namespace);
        let missing = || Failure::invalid(format!("{name} not found as part of application {}", target.name.name));
        wanted = Some(ObjectRef { key: found.ok_or_else(missing)?.key.clone(), version: String::new() });
    }
    Ok(json!({"metadata": {}, "items": apps.events(&call.caller, &target, wanted.as_ref()).await?}))
}

async fn logs(shared: Shared, call: Call) -> Result<Replies, Failure> {
    let lines = shared.apps()?.logs(&call.caller, &target(&call), log_query(&call)?).await?;
    let last = async { Ok(entry(&LogLine { pod: "".into(), time: Timestamp::now(), text: String::new() }, true)) };
    Ok(lines.map(|line| Ok(entry(&line?, false))).chain(stream::once(last)).boxed())
}

fn log_query(call: &Call) -> Result<LogQuery, Failure> {
    let time = |field| {
        let malformed = |error| Failure::new(Code::InvalidArgument, format!("{field}: {error}"));
        call.given(field).map(str::parse::<Timestamp>).transpose().map_err(malformed)
    };
    let positive = |field| Some(call.number(field)).filter(|number| *number > 0);
    let ago = |seconds| Timestamp::now().checked_sub(SignedDuration::from_secs(seconds)).ok();
    let ResourceKey { group, kind, namespace, name } = match call.given("podName") {
        Some(pod) => ResourceKey::new("", "Pod", call.text("namespace"), pod),
        None => object(call).key,
    };
    Ok(LogQuery {
        group,
        kind,
        namespace,
        name,
        container: call.given("container").map(str::to_owned),
        follow: call.flag("follow"),
        tail: positive("tailLines"),
        since: positive("sinceSeconds").and_then(ago).or(time("sinceTime")?).filter(|it| *it > Timestamp::UNIX_EPOCH),
        until: time("untilTime")?,
        previous: call.flag("previous"),
        filter: call.text("filter").to_owned(),
        match_case: call.flag("matchCase"),
    })
}

fn entry(LogLine { pod, time, text }: &LogLine, is_last: bool) -> Document {
    let (rough, exact) = (format!("{time:.0}"), time.to_string());
    Document::Tree(json!({"content": text, "podName": pod, "timeStamp": rough, "timeStampStr": exact, "last": is_last}))
}
