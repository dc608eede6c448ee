//! A watch that never ends: it lists, follows, and lists again when it has lost its place.

use std::borrow::Cow;
use std::collections::HashSet;
use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};
use kube::core::DynamicResourceScope;
use kube::runtime::watcher::{self, Event};
use tiphys_api::k8s::ObjectMeta;

use super::api::{self, Api};
use crate::seam::{Backoff, Change, Failure, Kind, Object, Watch};

/// How often to see whether an optional kind has become readable.
const OPTIONAL_RECHECK: Duration = Duration::from_secs(60);

impl kube::Resource for Object {
    type DynamicType = Kind;
    type Scope = DynamicResourceScope;

    fn kind(kind: &Kind) -> Cow<'_, str> {
        kind.name.into()
    }

    fn group(kind: &Kind) -> Cow<'_, str> {
        kind.api_version.split_once('/').map_or("", |(group, _)| group).into()
    }

    fn version(kind: &Kind) -> Cow<'_, str> {
        kind.api_version.split_once('/').map_or(kind.api_version, |(_, version)| version).into()
    }

    fn plural(kind: &Kind) -> Cow<'_, str> {
        kind.plural.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

struct Follower {
    watch: Watch,
    events: BoxStream<'static, watcher::Result<Event<Object>>>,
    listed: HashSet<String>,
    backoff: Backoff,
    pause: Duration,
    was_refused: bool,
}

pub(super) fn follow(api: &Api, watch: Watch) -> impl Stream<Item = Change> + use<> {
    let selection = &watch.selection;
    let objects = match selection.namespace.as_str() {
        "" => kube::Api::all_with(api.client.clone(), &selection.kind),
        namespace => kube::Api::namespaced_with(api.client.clone(), namespace, &selection.kind),
    };
    let config = watcher::Config {
        label_selector: Some(selection.labels.join(",")),
        field_selector: selection.name.as_ref().map(|name| format!("metadata.name={name}")),
        // A page is in memory whole, and a Workflow may take a megabyte.
        page_size: Some(if selection.kind == Kind::WORKFLOW { 100 } else { 500 }),
        ..watcher::Config::default()
    };
    let events = watcher::watcher(objects, config).boxed();
    let follower = Follower {
        watch,
        events,
        listed: HashSet::new(),
        backoff: Backoff::default(),
        pause: Duration::ZERO,
        was_refused: false,
    };
    stream::unfold(follower, async |mut follower| Some((follower.next().await?, follower)))
}

impl Follower {
    async fn next(&mut self) -> Option<Change> {
        loop {
            super::pause(std::mem::take(&mut self.pause)).await;
            let change = match self.events.next().await? {
                Ok(Event::Init) => {
                    self.listed.clear();
                    continue;
                }
                Ok(Event::InitApply(object)) => {
                    self.listed.insert(object.uid().to_owned());
                    Change::Applied(object)
                }
                Ok(Event::InitDone) => Change::Listed(std::mem::take(&mut self.listed)),
                Ok(Event::Apply(object)) => Change::Applied(object),
                Ok(Event::Delete(object)) => Change::Deleted(object),
                Err(error) if self.watch.is_optional && is_refusal(&error) => {
                    if !std::mem::replace(&mut self.was_refused, true) {
                        tracing::warn!(%error, "going on without watching {}", self.watch.selection.kind.plural);
                    }
                    self.pause = OPTIONAL_RECHECK;
                    Change::Listed(HashSet::new())
                }
                Err(error) => {
                    if self.backoff.failures() == 0 {
                        tracing::warn!(%error, "cannot watch {}; trying again", self.watch.selection.kind.plural);
                    }
                    self.pause = self.backoff.next_pause().unsigned_abs();
                    continue;
                }
            };
            self.backoff = Backoff::default();
            return Some(change);
        }
    }
}

fn is_refusal(error: &watcher::Error) -> bool {
    matches!(error, watcher::Error::InitialListFailed(cause)
        if matches!(api::translate(cause).failure, Failure::Forbidden | Failure::NotFound))
}
