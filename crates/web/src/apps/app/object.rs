//! One object, beside its app.

use futures_util::{Stream, StreamExt};
use maud::{Markup, html};
use tiphys_gitops::resource::ResourceKey;
use tiphys_operations::apps::{LogQuery, ObjectRef, Target};
use tiphys_server::Failure;

use super::Shown;
use crate::address::Address;
use crate::apps::diff::change;
use crate::apps::{named, service};
use crate::form::{Done, Fields, Refusal};
use crate::logs::{Entry, TAIL, viewer};
use crate::page::Panel;
use crate::visit::Visit;
use crate::widgets::{Action, Icon, Tone, Weight, empty, events, notice, tabs, text_field, yaml};

/// The key of the selected object in the address, as in Argo CD's pages.
const NODE: &str = "node";
const WITH_PODS: [&str; 7] = ["Pod", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "Rollout"];
const PARAMETER: &str = "parameter:";

pub(super) fn selecting(here: &Address, key: &ResourceKey) -> Address {
    here.with("container", "").with(NODE, &format!("{}/{}/{}/{}", key.group, key.kind, key.namespace, key.name))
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
            let source =
                selecting(&shown.route("log"), &object.key).with("container", shown.visit.here().get("container"));
            viewer(&format!("The log of {}", object.key.name), &source, &source)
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
    html! {
        @if !actions.is_empty() { div.row #object-actions { @for action in &actions {
            @let label = if action.display_name.is_empty() { &action.name } else { &action.display_name };
            @let target = selecting(&shown.route(""), key).with("do", "action").with("action", &action.name);
            (Action { label, icon: Icon::PLAY, weight: Weight::Plain, target }.asking(&format!("{label}: {}?", key.name), html! {
                @for name in &action.params { (text_field(name, "", &format!("{PARAMETER}{name}"), "")) }
            }))
        } } }
    }
}

pub(super) async fn run_action(visit: &Visit, fields: &Fields) -> Result<Done, Refusal> {
    let object = reference(selected(visit.here()).ok_or_else(|| Refusal::saying("no object is named"))?);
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
