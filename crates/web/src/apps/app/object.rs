//! One object, beside its app.

use futures_util::{Stream, StreamExt};
use maud::{Markup, html};
use serde_json::Value;
use tiphys_gitops::resource::ResourceKey;
use tiphys_operations::apps::{LogQuery, ObjectRef, Removal, Target, usual_container};
use tiphys_server::Failure;

use super::Shown;
use crate::address::Address;
use crate::apps::diff::change;
use crate::apps::{named, service};
use crate::form::{Done, Fields, Refusal};
use crate::logs::{Entry, TAIL, containers, viewer};
use crate::page::Panel;
use crate::visit::Visit;
use crate::widgets::{Action, Icon, Tone, Weight, empty, events, notice, option, tabs, text_field, yaml};

/// The key of the selected object in the address, as in Argo CD's pages.
const NODE: &str = "node";
const WITH_PODS: [&str; 7] = ["Pod", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "Rollout"];
const PREVIOUS: &str = "previous";
const PARAMETER: &str = "parameter:";

pub(super) fn selecting(here: &Address, key: &ResourceKey) -> Address {
    here.with("container", "")
        .with(PREVIOUS, "")
        .with(NODE, &format!("{}/{}/{}/{}", key.group, key.kind, key.namespace, key.name))
}

pub(super) fn selected(here: &Address) -> Option<ResourceKey> {
    let mut parts = here.get(NODE).split('/');
    Some(ResourceKey::new(parts.next()?, parts.next()?, parts.next()?, parts.next()?))
}

fn reference(key: ResourceKey) -> ObjectRef {
    ObjectRef { key, version: String::new() }
}

pub(super) async fn panel(shown: &Shown<'_>) -> Option<Panel> {
    let here = shown.visit.here();
    let key = selected(here)?;
    let names: &[_] = &["Manifest", "Diff", "Events", "Logs"];
    let (tab_links, tab) =
        tabs(here, "panel", if WITH_PODS.contains(&key.kind.as_str()) { names } else { &names[..3] });
    Some(Panel {
        title: key.name.clone(),
        statuses: html! { span.chip { (key.kind) } },
        under_title: tab_links,
        content: content(shown, key, tab).await.unwrap_or_else(|failure| notice(Tone::Warn, &failure.message)),
        closed: here.with(NODE, ""),
    })
}

async fn content(shown: &Shown<'_>, key: ResourceKey, tab: &str) -> Result<Markup, Failure> {
    let (service, caller, target, object) = (shown.service, &shown.visit.caller, &shown.target, reference(key));
    Ok(match tab {
        "Diff" => match service.managed(caller, target).await?.into_iter().find(|it| it.key == object.key) {
            Some(managed) if managed.diff.live != managed.diff.predicted => change(&object.key, &managed.diff, true),
            _ => empty(Icon::DONE, "No difference", "A sync would not change it."),
        },
        "Events" => events(&service.events(caller, target, Some(&object)).await?),
        "Logs" => {
            let here = shown.visit.here();
            let is_pod = object.key.kind == "Pod";
            let pod = if is_pod { service.resource(caller, target, &object).await.ok() } else { None };
            let source = selecting(&shown.route("log"), &object.key).with("container", here.get("container"));
            let source = source.with(PREVIOUS, here.get(PREVIOUS));
            html! {
                @if let Some(pod) = &pod { div.row { (containers(here, pod, usual_container(pod))) (earlier_run(here, pod)) } }
                (viewer(&format!("The log of {}", object.key.name), &source, &source))
            }
        }
        _ => {
            let (manifest, actions) = tokio::join!(service.resource(caller, target, &object), actions(shown, &object));
            html! { (actions) (yaml("The object's manifest", &manifest?)) }
        }
    })
}

async fn actions(shown: &Shown<'_>, object: &ObjectRef) -> Markup {
    let key = &object.key;
    let mut actions = shown.service.actions(&shown.visit.caller, &shown.target, object).await.unwrap_or_default();
    actions.retain(|action| {
        !action.is_disabled && shown.may(&format!("action/{}/{}/{}", key.group, key.kind, action.name))
    });
    let route = |verb| selecting(&shown.route(""), key).with("do", verb);
    let may_delete = shown.service.may_on_resource(&shown.visit.caller, "delete", shown.app, key);
    let delete =
        Action { label: "Delete", icon: Icon::TRASH, weight: Weight::Destructive, target: route("delete object") };
    html! {
        @if !actions.is_empty() || may_delete { div.row #object-actions {
            @for action in &actions {
                @let label = if action.display_name.is_empty() { &action.name } else { &action.display_name };
                @let target = route("action").with("action", &action.name);
                @let icon = match action.name.as_str() { "pause" | "suspend" => Icon::PAUSE, "restart" => Icon::AGAIN, "scale" => Icon::UNFOLD, _ => Icon::PLAY };
                (Action { label, icon, weight: Weight::Plain, target }.asking(&format!("{label}: {}?", key.name), html! {
                    @for name in &action.params { (text_field(name, "", &format!("{PARAMETER}{name}"), "")) }
                }))
            }
            @if may_delete {
                (delete.asking(&format!("Delete {} {}?", key.kind, key.name), html! {
                    p { "It is deleted from the cluster. Its owner, or the next sync, may make it anew." }
                    (option("Keep what it owns", "", "orphan", false))
                }))
            }
        } }
    }
}

/// Whether the log of a container's run before this one is shown, once any has been restarted.
fn earlier_run(here: &Address, pod: &Value) -> Markup {
    let statuses = ["initContainerStatuses", "containerStatuses"].map(|list| pod["status"][list].as_array());
    let has_restarted = statuses.into_iter().flatten().flatten().any(|it| it["restartCount"].as_u64() > Some(0));
    let is_shown = !here.get(PREVIOUS).is_empty();
    html! {
        @if has_restarted {
            a.chip.push href=(here.with(PREVIOUS, if is_shown { "" } else { "yes" })) aria-current=[is_shown.then_some("true")] { "Before the restart" }
        }
    }
}

fn named_object(visit: &Visit) -> Result<ObjectRef, Refusal> {
    selected(visit.here()).map(reference).ok_or_else(|| Refusal::saying("no object is named"))
}

pub(super) async fn delete(visit: &Visit, fields: &Fields) -> Result<Done, Refusal> {
    let removal = if fields.is_on("orphan") { Removal::Orphaning } else { Removal::Foreground };
    service(visit)?.delete_resource(&visit.caller, &named(visit).into(), &named_object(visit)?, removal).await?;
    Ok(Done::saying("Deleting").going_to(visit.here().keeping(&[])))
}

pub(super) async fn run_action(visit: &Visit, fields: &Fields) -> Result<Done, Refusal> {
    let object = named_object(visit)?;
    let parameters = fields.under(PARAMETER).map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    service(visit)?.run_action(&visit.caller, &named(visit).into(), &object, visit.asked("action"), parameters).await?;
    Ok(Done::saying("Done"))
}

pub(super) async fn open_log(visit: Visit) -> Result<impl Stream<Item = Entry> + use<>, Failure> {
    let (key, follow) = (selected(visit.here()).unwrap_or_default(), visit.browser.wants_stream);
    let is_one_pod = key.kind == "Pod";
    let query = LogQuery {
        group: key.group,
        kind: key.kind,
        namespace: key.namespace,
        name: key.name,
        container: visit.given("container"),
        follow,
        previous: visit.given(PREVIOUS).is_some(),
        tail: follow.then_some(TAIL as i64),
        ..LogQuery::default()
    };
    let lines = service(&visit)?.logs(&visit.caller, &Target::from(named(&visit)), query).await?;
    Ok(lines.map(move |line| {
        line.map_or_else(Entry::of_error, |line| Entry::Line {
            source: if is_one_pod { String::new() } else { line.pod.to_string() },
            text: line.text,
        })
    }))
}
