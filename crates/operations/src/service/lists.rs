//! Lists and watches of workflows, from the server's memory and the archive.

use std::cmp::Reverse;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::listed::Rank;
use super::{Happening, Listed, Nodes, Place, Query, Service};
use crate::archive::{self, Archive};
use crate::cluster::document;
use crate::roll::{Cursor, Item};
use crate::workflows::{Detail, Record};
use crate::{Caller, Code, Error, aside};

/// How long a stream goes on after its caller has lost the right to it, at most.
const REVIEW_INTERVAL: Duration = Duration::from_secs(30);
/// How many archived workflows are read at once in search of those that are no longer live.
const ARCHIVE_BATCH: usize = 500;
/// So that a list does not wait for a database that is down for as long as a write would.
const ARCHIVE_PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, Default)]
pub struct Paging {
    pub limit: Option<usize>,
    /// The `next` of the page before, or a number of workflows to skip.
    pub after: Option<String>,
    /// Whether to count what remains, which takes a pass over all.
    pub count: bool,
}

#[derive(Debug, Default)]
pub struct Page {
    pub items: Vec<Arc<Listed>>,
    pub next: Option<String>,
    pub remaining: Option<u64>,
    /// Where a watch goes on.
    pub version: u64,
    /// Why archived workflows are missing.
    pub warning: Option<String>,
}

/// Where a page begins. A place among live workflows stays good however many come and go.
#[derive(Debug, Default, PartialEq)]
struct Start {
    skip: usize,
    after: Option<Rank>,
    in_archive: Option<u64>,
}

impl Start {
    fn parse(token: Option<&str>) -> Result<Self, Error> {
        let read = |token: &str| {
            Some(match token.split('_').collect::<Vec<_>>()[..] {
                [""] => Self::default(),
                [skip] => Self { skip: skip.parse().ok()?, ..Self::default() },
                ["archive", offset] => Self { in_archive: Some(offset.parse::<u32>().ok()?.into()), ..Self::default() },
                [created, name, uid] => {
                    let after = Some((Reverse(created.parse().ok()?), name.to_owned(), uid.to_owned()));
                    Self { after, ..Self::default() }
                }
                _ => return None,
            })
        };
        read(token.unwrap_or_default())
            .ok_or_else(|| Code::InvalidArgument.error("listOptions.continue is not what an earlier page gave"))
    }
}

pub struct Watch {
    cursor: Cursor<Listed, Query>,
    caller: Caller,
    query: Query,
    review_at: Instant,
}

impl Watch {
    /// Cancel-safe. A reader that is behind hears only the latest state of each workflow.
    pub async fn next(&mut self) -> Result<(Happening, Arc<Listed>), Error> {
        loop {
            if Instant::now() >= self.review_at {
                self.caller
                    .review("watch", "workflows", self.query.namespace.as_deref(), self.query.exact_name())
                    .await?;
                self.review_at = Instant::now() + REVIEW_INTERVAL;
            }
            if let Ok(news) = timeout_at(self.review_at, self.cursor.next()).await {
                return news;
            }
        }
    }
}

impl Service {
    /// Live workflows, newest first, and then the archived ones that are no longer live.
    pub async fn list(&self, caller: &Caller, query: &Query, paging: &Paging) -> Result<Page, Error> {
        let query = self.allow(caller, "list", query).await?;
        let (mut start, limit) = (Start::parse(paging.after.as_deref())?, paging.limit.unwrap_or(usize::MAX));
        self.up_to_date().await?;
        let (mut page, mut later) = (Page::default(), 0);
        page.version = self.roll.scan(query.namespace.as_deref(), start.after.as_ref(), |listed| {
            match start {
                Start { in_archive: Some(_), .. } => return ControlFlow::Break(()),
                _ if !query.selects(listed) => {}
                Start { skip: 1.., .. } => start.skip -= 1,
                _ if page.items.len() < limit => page.items.push(Arc::clone(listed)),
                _ => later += 1,
            }
            if later > 0 && !paging.count { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        page.remaining = paging.count.then_some(later);
        page.next = page.items.last().filter(|_| later > 0).map(|last| {
            let (Reverse(created), name, uid) = last.rank();
            format!("{created}_{name}_{uid}")
        });
        if page.next.is_none() || paging.count {
            let deadline = Instant::now() + ARCHIVE_PATIENCE;
            page.warning = match timeout_at(deadline, self.add_archived(&mut page, &query, start, limit)).await {
                Ok(outcome) => outcome.err().map(|error| format!("archived workflows are left out: {error}")),
                Err(_) => Some("archived workflows are left out: the archive does not answer".to_owned()),
            };
        }
        Ok(page)
    }

    /// Newest start first, whether or not they are still live.
    pub async fn list_archived(&self, caller: &Caller, query: &Query, paging: &Paging) -> Result<Page, Error> {
        let query = self.allow(caller, "list", query).await?.for_archive();
        let offset = Start::parse(paging.after.as_deref())?.skip as u64;
        let archive = self.archive().await?;
        let limit = paging.limit.map(|limit| limit as u64 + 1);
        let mut found = archive.list(&archive::Query { offset, limit, ..query.clone() }).await?;
        let has_more = limit == Some(found.len() as u64) && found.pop().is_some();
        let end = offset + found.len() as u64;
        Ok(Page {
            items: found.into_iter().map(archived).collect(),
            next: has_more.then(|| end.to_string()),
            remaining: if paging.count { Some(archive.count(&query).await?.saturating_sub(end)) } else { None },
            ..Page::default()
        })
    }

    /// The keys of archived workflows' labels or, given one, its values.
    pub async fn archived_labels(
        &self,
        caller: &Caller,
        namespace: &str,
        key: Option<&str>,
    ) -> Result<Vec<String>, Error> {
        let reviewed = caller.review("list", "workflows", self.scope(Some(namespace))?, None).await?;
        let archive = self.archive().await?;
        match key {
            Some(key) => archive.label_values(reviewed.namespace(), key).await,
            None => archive.label_keys(reviewed.namespace()).await,
        }
    }

    /// Those that have live workflows and in which the caller may list them.
    pub async fn namespaces(&self, caller: &Caller) -> Result<Vec<String>, Error> {
        self.up_to_date().await?;
        let may_list_all = caller.can("list", "workflows", self.managed_namespace()).await;
        let mut allowed = Vec::new();
        for namespace in self.roll.namespaces() {
            if may_list_all || caller.can("list", "workflows", Some(&namespace)).await {
                allowed.push(namespace);
            }
        }
        Ok(allowed)
    }

    /// What happens after the version `since`. Without one, each workflow that matches is first told as added.
    pub async fn watch(&self, caller: &Caller, query: Query, since: Option<u64>) -> Result<Watch, Error> {
        let query = self.allow(caller, "watch", &query).await?;
        self.up_to_date().await?;
        let cursor = self.roll.follow(query.clone(), since)?;
        Ok(Watch { cursor, caller: caller.clone(), query, review_at: Instant::now() + REVIEW_INTERVAL })
    }

    /// All that is kept of a workflow that a list or a watch gave, which is proof that the caller may see it.
    pub async fn document_of(&self, listed: &Listed, nodes: Nodes) -> Value {
        let mut object = listed.document(nodes);
        if let Some(installation) = self.installation().filter(|_| nodes == Nodes::With) {
            let cluster = installation.cluster.clone().with_database(installation.settings.database());
            if let Err(error) = cluster.unfold_nodes(&mut object).await {
                tracing::warn!("cannot read the nodes of {}: {error}", listed.summary.key.name);
            }
        }
        object
    }

    pub async fn record_of(&self, listed: &Listed) -> Record {
        document::record(self.document_of(listed, Nodes::With).await, Detail::Whole)
    }

    pub(super) async fn archive(&self) -> Result<Archive, Error> {
        match &self.place {
            Place::Local(_) => Archive::local(),
            Place::Cluster(installation) => {
                Archive::in_cluster(&installation.cluster.clone().with_database(installation.settings.database())).await
            }
        }
    }

    /// `None` if there is no archive, or it holds only what is live too, as that of this machine does.
    pub(super) async fn any_archive(&self) -> Result<Option<Archive>, Error> {
        if self.is_local() {
            return Ok(None);
        }
        match self.archive().await {
            Err(Error::Archive(archive::Error::NotConfigured(_))) => Ok(None),
            archive => archive.map(Some),
        }
    }

    /// The query, within what the review has allowed.
    async fn allow(&self, caller: &Caller, verb: &str, query: &Query) -> Result<Query, Error> {
        let reviewed = caller.review(verb, "workflows", self.scope(query.namespace.as_deref())?, query.exact_name());
        Ok(Query { namespace: reviewed.await?.namespace().map(str::to_owned), ..query.clone() })
    }

    async fn up_to_date(&self) -> Result<(), Error> {
        match self.host().cloned() {
            Some(host) => aside(move || async move { host.refresh() }).await,
            None => self.roll.loaded().await,
        }
    }

    async fn add_archived(&self, page: &mut Page, query: &Query, mut start: Start, limit: usize) -> Result<(), Error> {
        let Some(archive) = self.any_archive().await? else { return Ok(()) };
        let (wanted, mut offset) = (query.for_archive(), start.in_archive.unwrap_or(0));
        let (live_before, mut size) = (page.items.len(), limit.saturating_add(1).min(ARCHIVE_BATCH));
        while page.next.is_none() {
            let batch = archive.list(&archive::Query { offset, limit: Some(size as u64), ..wanted.clone() }).await?;
            let is_last = batch.len() < size;
            for object in batch {
                match start {
                    _ if self.roll.get(document::metadata(&object, "uid")).is_some() => {}
                    Start { skip: 1.., .. } => start.skip -= 1,
                    _ if page.items.len() < limit => page.items.push(archived(object)),
                    _ => {
                        page.next = Some(format!("archive_{offset}"));
                        break;
                    }
                }
                offset += 1;
            }
            if is_last {
                break;
            }
            size = ARCHIVE_BATCH;
        }
        if let Some(remaining) = page.remaining.as_mut().filter(|_| page.next.is_some()) {
            let mut passed = (page.items.len() - live_before) as u64;
            self.roll.scan(query.namespace.as_deref(), None, |listed| {
                passed += u64::from(listed.summary.is_archived && query.selects(listed));
                ControlFlow::Continue(())
            });
            *remaining += archive.count(&wanted).await?.saturating_sub(passed.max(offset));
        }
        Ok(())
    }
}

fn archived(object: Value) -> Arc<Listed> {
    let mut listed = Listed::new(object);
    listed.summary.is_archived = true;
    Arc::new(listed)
}
