//! All the apps of a control plane, or all its sets, from one watch. Each caller sees those that the policy allows.

mod feed;
mod listed;
mod query;

use std::collections::{BTreeMap, VecDeque};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use serde_json::Value;
use tiphys_api::cd::{HealthStatusCode, SyncStatusCode};
use tiphys_gitops::settings::{NamespacePatterns, SET_NAMESPACES};
use tokio::sync::watch;

pub use self::listed::{Brief, BriefSource, Listed};
pub use self::query::Query;
use crate::access::Resource;
use crate::cluster::Kind;
use crate::roll::{Happening, Interest, Item, Roll};
use crate::{Caller, Code, ControlPlane, Error};

/// How long a write waits to show in the lists. Past it they lag, and nothing is lost.
const MAX_LAG: Duration = Duration::from_secs(2);
/// `argocd app delete` begins to watch only after it has asked, and by then the app may have gone.
const DELETION_MEMORY: Duration = Duration::from_secs(10);
const MAX_REMEMBERED_DELETIONS: usize = 256;

pub(crate) struct Sort {
    kind: Kind,
    resource: Resource,
    /// In `argocd-cmd-params-cm`.
    namespaces_key: &'static str,
    digest: fn(Value) -> Listed,
}

impl Sort {
    pub(crate) const APPS: Self = Self {
        kind: Kind::Application,
        resource: Resource::Applications,
        namespaces_key: "application.namespaces",
        digest: Listed::of_app,
    };
    pub(crate) const SETS: Self = Self {
        kind: Kind::ApplicationSet,
        resource: Resource::ApplicationSets,
        namespaces_key: SET_NAMESPACES,
        digest: Listed::of_set,
    };
}

#[derive(Clone, Debug, Default)]
pub struct Paging {
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub after: Option<String>,
}

pub struct Page {
    /// By name, then namespace.
    pub items: Vec<Arc<Listed>>,
    pub next: Option<String>,
    /// From which a watch goes on.
    pub version: String,
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub total: usize,
    pub sync: BTreeMap<SyncStatusCode, usize>,
    pub health: BTreeMap<HealthStatusCode, usize>,
}

pub struct Change {
    pub kind: Happening,
    pub object: Arc<Listed>,
}

pub type Changes = BoxStream<'static, Result<Change, Error>>;

pub(crate) struct Directory {
    plane: ControlPlane,
    sort: Sort,
    pub(crate) roll: Arc<Roll<Listed>>,
    /// The namespaces that are enabled besides the control plane's.
    others: watch::Sender<NamespacePatterns>,
    deletions: Mutex<VecDeque<(Instant, Arc<Listed>)>>,
}

/// What one caller has asked for.
struct View {
    caller: Caller,
    resource: Resource,
    query: Query,
}

impl Interest<Listed> for View {
    /// A reader is not even told that an object has left its sight, since that would show the object.
    fn covers(&self, Listed { brief, .. }: &Listed) -> bool {
        self.query.matches_spec(brief) && may_get(&self.caller, self.resource, brief)
    }

    fn matches(&self, listed: &Listed) -> bool {
        self.query.matches_status(&listed.brief)
    }
}

fn may_get(caller: &Caller, resource: Resource, brief: &Brief) -> bool {
    caller.may(resource, "get", &caller.object_name(&brief.project, &brief.namespace, &brief.name))
}

impl Directory {
    /// It watches for as long as the process runs.
    pub(crate) fn start(plane: ControlPlane, sort: Sort) -> Arc<Self> {
        let (roll, others) = (Arc::default(), watch::Sender::new(NamespacePatterns::parse("")));
        let directory = Arc::new(Self { plane, sort, roll, others, deletions: Mutex::default() });
        tokio::spawn(Arc::clone(&directory).keep_up().map(drop));
        directory
    }

    /// The namespace that a request means, if that is served.
    pub(crate) async fn namespace(&self, asked: Option<&str>) -> Result<String, Error> {
        let home = self.plane.namespace();
        let Some(other) = asked.filter(|asked| !asked.is_empty() && *asked != home) else { return Ok(home.to_owned()) };
        self.roll.loaded().await?;
        let key = self.sort.namespaces_key;
        let refusal =
            || Code::PermissionDenied.error(format!("namespace '{other}' is not permitted: it is not in {key}"));
        self.enables(other).then(|| other.to_owned()).ok_or_else(refusal)
    }

    pub(crate) async fn list(&self, caller: &Caller, query: &Query, paging: &Paging) -> Result<Page, Error> {
        let malformed = || Code::InvalidArgument.error("the token in `continue` is not one that a list has given");
        let after = paging.after.as_ref().map(|token| token.split_once('/').ok_or_else(malformed)).transpose()?;
        let after = after.map(|(namespace, name)| (name.to_owned(), namespace.to_owned()));
        let limit = paging.limit.and_then(NonZeroUsize::new).map_or(usize::MAX, NonZeroUsize::get);
        let (mut items, mut next) = (Vec::<Arc<Listed>>::new(), None);
        let version = self.scan(caller, query, after, |listed| {
            if items.len() < limit {
                items.push(Arc::clone(listed));
                return ControlFlow::Continue(());
            }
            next = items.last().map(|last| format!("{}/{}", last.brief.namespace, last.brief.name));
            ControlFlow::Break(())
        });
        let version = version.await?.to_string();
        Ok(Page { items, next, version })
    }

    pub(crate) async fn tally(&self, caller: &Caller, query: &Query) -> Result<Tally, Error> {
        let mut tally = Tally::default();
        let counted = self.scan(caller, query, None, |listed| {
            tally.total += 1;
            *tally.sync.entry(listed.brief.sync).or_default() += 1;
            *tally.health.entry(listed.brief.health).or_default() += 1;
            ControlFlow::Continue(())
        });
        counted.await?;
        Ok(tally)
    }

    /// A watch of one name always begins with that object, unless it is older than `since`: clients wait for it.
    pub(crate) async fn watch(&self, caller: &Caller, query: Query, since: Option<&str>) -> Result<Changes, Error> {
        let malformed = |text| Code::InvalidArgument.error(format!("{text:?} is not a resourceVersion"));
        let since = since.map(|text| text.parse::<u64>().map_err(|_| malformed(text))).transpose()?;
        self.roll.loaded().await?;
        let view = || View { caller: caller.clone(), resource: self.sort.resource, query: query.clone() };
        let is_named = query.name.is_some();
        let mut cursor = self.roll.follow(view(), since.filter(|_| !is_named))?;
        let first = match cursor.try_next()? {
            None if is_named => self.recent_deletion(&view()).map(|last| (Happening::Deleted, last)),
            first => first,
        };
        let rest = stream::try_unfold(cursor, |mut cursor| async { Ok(Some((cursor.next().await?, cursor))) });
        let changes = stream::iter(first.map(Ok)).chain(rest).filter_map(move |news| async move {
            let is_stale = |kind, object: &Listed| kind != Happening::Deleted && Some(object.version()) < since;
            match news {
                Ok((kind, object)) if is_stale(kind, &object) => None,
                news => Some(news.map(|(kind, object)| Change { kind, object })),
            }
        });
        Ok(changes.boxed())
    }

    pub(super) fn shows(&self, caller: &Caller, brief: &Brief) -> bool {
        may_get(caller, self.sort.resource, brief)
    }

    /// Returns once lists show this write, so that a script which goes on to list finds it.
    pub(crate) async fn catch_up(&self, written: &Brief) {
        self.roll.settle(&written.uid, MAX_LAG, |held| held.is_some_and(|it| it.version() >= written.version)).await;
    }

    pub(crate) async fn catch_up_with_deletion(&self, last: &Brief) {
        self.roll.settle(&last.uid, MAX_LAG, |held| held.is_none_or(|it| it.brief.is_being_deleted)).await;
    }

    async fn scan(
        &self,
        caller: &Caller,
        query: &Query,
        after: Option<(String, String)>,
        mut visit: impl FnMut(&Arc<Listed>) -> ControlFlow<()>,
    ) -> Result<u64, Error> {
        self.roll.loaded().await?;
        let view = View { caller: caller.clone(), resource: self.sort.resource, query: query.clone() };
        Ok(self.roll.scan(query.namespace.as_deref(), after.as_ref(), |listed| {
            if view.matches(listed) && view.covers(listed) { visit(listed) } else { ControlFlow::Continue(()) }
        }))
    }

    fn enables(&self, namespace: &str) -> bool {
        namespace == self.plane.namespace() || self.others.borrow().matches(namespace)
    }

    fn remember_deletion(&self, last: Arc<Listed>) {
        let mut deletions = self.deletions.lock().unwrap_or_else(PoisonError::into_inner);
        deletions.truncate(MAX_REMEMBERED_DELETIONS - 1);
        deletions.push_front((Instant::now(), last));
    }

    fn recent_deletion(&self, view: &View) -> Option<Arc<Listed>> {
        let deletions = self.deletions.lock().unwrap_or_else(PoisonError::into_inner);
        let mut recent = deletions.iter().take_while(|(at, _)| at.elapsed() < DELETION_MEMORY);
        recent.find(|(_, last)| view.covers(last)).map(|(_, last)| Arc::clone(last))
    }
}
