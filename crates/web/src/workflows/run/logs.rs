//! The logs of a run's steps.

use futures_util::{Stream, StreamExt};
use maud::{Markup, html};
use tiphys_api::names::container::MAIN;
use tiphys_api::workflow::NodeType;
use tiphys_operations::service::LogItem;
use tiphys_operations::workflows::LogQuery;
use tiphys_server::Failure;

use super::outline::At;
use super::{Run, target};
use crate::address::Address;
use crate::logs::{Entry, TAIL, containers, viewer};
use crate::visit::Visit;
use crate::workflows::service;

pub(super) fn of_all(run: &Run<'_>) -> Markup {
    let source = since_start(run).with("names", "yes");
    viewer("The logs of all steps", &source, &source)
}

pub(super) async fn of_part(run: &Run<'_>, at: At) -> Markup {
    let (part, here) = (&run.outline[at], run.visit.here());
    let step = if run.tree.place_of(&part.node.id).is_some() { &part.node.id } else { &part.label };
    let source = since_start(run).with("step", step).with("container", here.get("container"));
    let source = source.with("names", if part.nested.is_empty() { "" } else { "yes" });
    let has_pod = part.node.type_ == NodeType::Pod && run.is_on_cluster();
    let pod = if has_pod { run.pod(&part.node).await.ok().flatten() } else { None };
    html! {
        @if let Some(pod) = &pod { (containers(here, pod, MAIN)) }
        (viewer(&format!("The log of {}", part.label), &source, &source))
    }
}

/// A retry has a new start, and so gets a new view.
fn since_start(run: &Run<'_>) -> Address {
    let started = run.workflow.status.started_at.as_ref().map(|time| time.0.as_second().to_string());
    run.route("log").with("started", &started.unwrap_or_default())
}

pub(super) async fn open(visit: Visit) -> Result<impl Stream<Item = Entry> + use<>, Failure> {
    let follow = visit.browser.wants_stream;
    let (step, container) = (visit.given("step"), visit.given("container"));
    let query = LogQuery { step, container, tail: follow.then_some(TAIL), follow, ..LogQuery::default() };
    let items = service(&visit)?.logs(&visit.caller, &target(&visit), query).await?;
    let (shows_names, prefix) = (visit.given("names").is_some(), format!("{}-", visit.asked("name")));
    Ok(items.map(move |item| match item {
        Ok(LogItem::Line { pod, text }) => {
            let source = if shows_names { pod.strip_prefix(&prefix).unwrap_or(&pod) } else { "" };
            Entry::Line { source: source.to_owned(), text }
        }
        Ok(LogItem::Notice(text)) => Entry::Aside(text),
        Err(error) => Entry::of_error(error),
    }))
}
