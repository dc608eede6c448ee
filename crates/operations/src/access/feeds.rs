//! The objects that say who may do what, kept up to date by watches.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::StreamExt;
use kube::runtime::watcher::Config;
use serde_json::Value;
use tiphys_api::cd::names::{config_map, label};
use tokio::sync::watch;

use super::Site;
use super::jwt::text;
use super::secrets::{ARGOCD_SECRET, STATE_SECRET};
use super::snapshot::Snapshot;
use crate::Error;
use crate::cluster::{Collection, Kind, Seen};

pub(super) const POLICY_MAP: &str = "argocd-rbac-cm";
const RETRY_PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Feed {
    Settings,
    Policy,
    Secret,
    /// The Secrets that settings may refer to.
    Offered,
    Projects,
    WorkflowSettings,
    State,
}

#[derive(Default)]
pub(super) struct Objects {
    /// By name.
    known: BTreeMap<Feed, BTreeMap<String, Value>>,
    /// The version of each feed's last deletion.
    deletions: BTreeMap<Feed, Option<u64>>,
}

impl Objects {
    pub(super) fn all(&self, feed: Feed) -> impl Iterator<Item = &Value> {
        self.known.get(&feed).into_iter().flat_map(BTreeMap::values)
    }

    /// Of a feed of one name. Null if it is not there.
    pub(super) fn one(&self, feed: Feed) -> &Value {
        self.all(feed).next().unwrap_or(&Value::Null)
    }

    pub(super) fn named(&self, feed: Feed, name: &str) -> Option<&Value> {
        self.known.get(&feed)?.get(name)
    }

    /// Answers to our own requests come beside the watch's news, so either may be the older.
    fn take_in(&mut self, feed: Feed, seen: Seen) {
        let (known, deletion) = (self.known.entry(feed).or_default(), self.deletions.entry(feed).or_default());
        let name = |object: &Value| text(&object["metadata"], "name").to_owned();
        let version = |object: &Value| text(&object["metadata"], "resourceVersion").parse::<u64>().ok();
        match seen {
            Seen::All(objects) => {
                (*known, *deletion) = (objects.into_iter().map(|object| (name(&object), object)).collect(), None);
            }
            Seen::Changed(object) if version(&object) < known.get(&name(&object)).map_or(*deletion, version) => {}
            Seen::Changed(object) => drop(known.insert(name(&object), object)),
            Seen::Deleted(object) => {
                known.remove(&name(&object));
                *deletion = version(&object);
            }
            Seen::Interrupted(notice) => tracing::warn!("changes of rights are not seen for now: {notice}"),
        }
    }
}

#[derive(Default)]
pub(super) struct Feeds {
    objects: Mutex<Objects>,
    snapshot: watch::Sender<Arc<Snapshot>>,
}

impl Feeds {
    /// Returns once each has been read.
    pub(super) async fn start(site: &Site) -> Result<Arc<Self>, Error> {
        let named = |name: &str| Config::default().fields(&format!("metadata.name={name}"));
        let mut wanted = vec![(Feed::State, site.home().collection(Kind::Secret)?, named(STATE_SECRET))];
        if let Some(plane) = &site.plane {
            let (maps, secrets) = (plane.collection(Kind::ConfigMap)?, plane.collection(Kind::Secret)?);
            wanted.extend([
                (Feed::Settings, maps.clone(), named(config_map::SETTINGS)),
                (Feed::Policy, maps, named(POLICY_MAP)),
                (Feed::Secret, secrets.clone(), named(ARGOCD_SECRET)),
                (Feed::Offered, secrets, Config::default().labels(&format!("{}=argocd", label::PART_OF))),
                (Feed::Projects, plane.collection(Kind::AppProject)?, Config::default()),
            ]);
        }
        if let Some((workflows, config_map)) = &site.workflows {
            wanted.push((Feed::WorkflowSettings, workflows.collection(Kind::ConfigMap)?, named(config_map)));
        }
        let (feeds, mut objects, mut followers) = (Arc::new(Self::default()), Objects::default(), Vec::new());
        for (feed, collection, config) in wanted {
            let mut news = collection.watch(config.clone());
            while !objects.known.contains_key(&feed) {
                match news.next().await.transpose()? {
                    Some(all @ Seen::All(_)) => objects.take_in(feed, all),
                    _ => tracing::warn!("waiting for the cluster, to read who may do what"),
                }
            }
            followers.push(Arc::clone(&feeds).follow(feed, collection, config, news));
        }
        feeds.update(|known| *known = objects);
        followers.into_iter().for_each(|follower| drop(tokio::spawn(follower)));
        Ok(feeds)
    }

    pub(super) fn current(&self) -> Arc<Snapshot> {
        Arc::clone(&self.snapshot.borrow())
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<Arc<Snapshot>> {
        self.snapshot.subscribe()
    }

    /// Takes in what was just written or read, so that the next request sees it.
    pub(super) fn learn(&self, feed: Feed, object: Value) {
        if !object.is_null() {
            self.update(|objects| objects.take_in(feed, Seen::Changed(object)));
        }
    }

    async fn follow(self: Arc<Self>, feed: Feed, collection: Collection, config: Config, mut news: News) {
        loop {
            match news.next().await {
                Some(Ok(seen)) => self.update(|objects| objects.take_in(feed, seen)),
                failed => {
                    let cause = failed.and_then(Result::err).map(|error| error.headline());
                    tracing::warn!(cause, "changes of rights are not seen for now");
                    tokio::time::sleep(RETRY_PAUSE).await;
                    news = collection.watch(config.clone());
                }
            }
        }
    }

    fn update(&self, change: impl FnOnce(&mut Objects)) {
        let mut objects = self.objects.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut objects);
        let last = self.current();
        let snapshot = Snapshot::of(&objects, &last);
        for problem in snapshot.problems.iter().filter(|problem| !last.problems.contains(problem)) {
            tracing::warn!("{problem}");
        }
        self.snapshot.send_replace(Arc::new(snapshot));
    }
}

type News = futures_util::stream::BoxStream<'static, Result<Seen, crate::cluster::Error>>;
