//! A watch that outlasts lost connections and restarts of the API server.

use std::borrow::Cow;
use std::collections::HashMap;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use kube::Resource;
use kube::api::{Api, ApiResource, DynamicObject, ObjectMeta};
use kube::core::DynamicResourceScope;
use kube::runtime::watcher::{self, Event};
use serde::de::{Deserialize, Deserializer, Error as _};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep};

use super::objects::Collection;
use super::{Error, document};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const MAX_OUTAGE: Duration = Duration::from_secs(600);
/// An API server that has just started refuses what it will soon allow.
const MAX_REFUSAL: Duration = Duration::from_secs(10);

pub(crate) enum Seen<T = Value> {
    /// Every object that there is: first, and again after each interruption.
    All(Vec<T>),
    Changed(T),
    /// In its last state.
    Deleted(T),
    /// The watch goes on; this is for the user.
    Interrupted(String),
}

/// Spaces the attempts at something that fails, and says when to give up.
#[derive(Default)]
pub(crate) struct Patience {
    /// When the present run of failures began, and the next pause.
    failing: Option<(Instant, Duration)>,
    refused_since: Option<Instant>,
}

impl Patience {
    pub(crate) fn is_failing(&self) -> bool {
        self.failing.is_some()
    }

    /// Pauses before the next attempt, or returns `error` if there has been enough of it.
    pub(crate) async fn bear(&mut self, error: Error) -> Result<(), Error> {
        let now = Instant::now();
        let (since, pause) = self.failing.unwrap_or((now, FIRST_PAUSE));
        self.refused_since = (!error.is_passing()).then(|| self.refused_since.unwrap_or(now));
        if now - since > MAX_OUTAGE || self.refused_since.is_some_and(|since| now - since > MAX_REFUSAL) {
            return Err(error);
        }
        self.failing = Some((since, LONGEST_PAUSE.min(pause * 2)));
        sleep(pause).await;
        Ok(())
    }
}

struct Watch<T> {
    collection: Collection,
    config: watcher::Config,
    events: Option<BoxStream<'static, watcher::Result<Event<Plain>>>>,
    digest: fn(Value) -> T,
    listed: Vec<T>,
    /// When the last full list arrived.
    listed_at: Option<Instant>,
    patience: Patience,
}

impl Collection {
    /// The objects that `config` selects. It never ends; after an error it should be dropped.
    pub(crate) fn watch(&self, config: watcher::Config) -> BoxStream<'static, Result<Seen, Error>> {
        if let Some(served) = &self.served {
            return served.watch(config.field_selector.as_deref());
        }
        self.watch_as(config, std::convert::identity)
    }

    /// Gives each object to `digest` as it comes, so that a long list is never held whole.
    pub(crate) fn watch_as<T: Send + 'static>(
        &self,
        config: watcher::Config,
        digest: fn(Value) -> T,
    ) -> BoxStream<'static, Result<Seen<T>, Error>> {
        let (collection, patience) = (self.clone(), Patience::default());
        let watch = Watch { collection, config, events: None, digest, listed: Vec::new(), listed_at: None, patience };
        stream::unfold(watch, |mut watch| async { Some((watch.next().await, watch)) }).boxed()
    }
}

impl<T> Watch<T> {
    async fn next(&mut self) -> Result<Seen<T>, Error> {
        loop {
            let events = self.events.get_or_insert_with(|| events(&self.collection, &self.config));
            let error = match events.next().await {
                Some(Ok(event)) => match self.take_in(event) {
                    Some(seen) => return Ok(seen),
                    None => continue,
                },
                Some(Err(error)) => self.explain(error),
                None => self.collection.unreachable("the watch ended".to_owned()),
            };
            // Listing afresh is what shows that the cluster is back.
            self.events = None;
            if self.listed_at.take().is_some_and(|at| at.elapsed() > MAX_REFUSAL) {
                self.patience = Patience::default();
            }
            let is_news = !self.patience.is_failing() && matches!(error, Error::Unreachable { .. });
            let notice = format!("{}; trying again", error.headline());
            self.patience.bear(error).await?;
            if is_news {
                return Ok(Seen::Interrupted(notice));
            }
        }
    }

    fn take_in(&mut self, event: Event<Plain>) -> Option<Seen<T>> {
        let plain = |read: Plain| (self.digest)(document::parse(read.text.get()).unwrap_or_default());
        match event {
            Event::Init => self.listed.clear(),
            Event::InitApply(object) => self.listed.push(plain(object)),
            Event::InitDone => {
                self.listed_at = Some(Instant::now());
                return Some(Seen::All(std::mem::take(&mut self.listed)));
            }
            Event::Apply(object) => return Some(Seen::Changed(plain(object))),
            Event::Delete(object) => return Some(Seen::Deleted(plain(object))),
        }
        None
    }

    fn explain(&self, error: watcher::Error) -> Error {
        use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
        match error {
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => self.collection.error(error),
            WatchError(status) => self.collection.error(kube::Error::Api(status)),
            other => Error::Unreadable(other.to_string()),
        }
    }
}

fn events(collection: &Collection, config: &watcher::Config) -> BoxStream<'static, watcher::Result<Event<Plain>>> {
    let (client, resource) = (collection.client.clone(), collection.kind.resource());
    let api = match &collection.namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, &resource),
        None => Api::all_with(client, &resource),
    };
    watcher::watcher(api, config.clone()).boxed()
}

/// An object as text. The watcher holds a page of them, and one that nests too deeply must not end the watch of all.
#[derive(Clone, Debug)]
struct Plain {
    /// As much as the watcher needs.
    metadata: ObjectMeta,
    text: Box<RawValue>,
}

impl<'de> Deserialize<'de> for Plain {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = Box::<RawValue>::deserialize(from)?;
        let parts: HashMap<String, &RawValue> = serde_json::from_str(text.get()).map_err(D::Error::custom)?;
        let metadata = parts.get("metadata").and_then(|raw| document::parse(raw.get()).ok()).unwrap_or_default();
        let [name, resource_version] =
            ["name", "resourceVersion"].map(|field| metadata[field].as_str().map(str::to_owned));
        Ok(Self { metadata: ObjectMeta { name, resource_version, ..ObjectMeta::default() }, text })
    }
}

impl Resource for Plain {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::kind(resource)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::group(resource)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::version(resource)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::plural(resource)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
