//! The logs of a workflow's pods.
//!
//! The workflow says which logs are wanted, and the pods say which can be read. Logs that are complete are printed
//! one after another; those that still grow interleave by line.

mod pods;
mod reader;

use std::collections::{HashSet, VecDeque};
use std::future::pending;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream, FuturesUnordered, StreamFuture};
use tiphys_api::workflow::NodePhase;

use self::pods::{Pods, Stage};
use self::reader::{Item, Reader};
use super::Cluster;
use super::objects::{Collection, Kind};
use crate::Error;
use crate::workflows::logs::{self, Log, Sink};
use crate::workflows::{Key, Liveness, LogEvent, LogQuery, News, Record};

/// How many complete logs are asked for ahead of the one that is being printed.
const MAX_READ_AHEAD: usize = 16;
/// Each takes a connection. The others wait their turn, and lose nothing unless their pods are deleted.
const MAX_FOLLOWED: usize = 100;
const LINES_A_FLUSH: usize = 256;

type Lines = BoxStream<'static, Vec<Item>>;

struct Session<'a> {
    key: &'a Key,
    query: &'a LogQuery,
    collection: Collection,
    pods: Pods,
    /// Whether more steps may come.
    is_following: bool,
    /// Wanted and not yet opened, in the order in which their steps began.
    unopened: Vec<(Log, NodePhase)>,
    opened: HashSet<Log>,
    complete: VecDeque<Lines>,
    growing: FuturesUnordered<StreamFuture<Lines>>,
}

impl Cluster {
    pub(crate) async fn logs(&self, key: &Key, query: &LogQuery, sink: Sink<'_>) -> Result<(), Error> {
        let collection = self.collection(Kind::Pod, Some(&key.namespace))?;
        let mut session = Session::new(key, query, collection);
        session.take_in(&self.workflow(key).await?).await?;
        if session.is_following {
            // The watch would list them too, but would bear with a lack of rights for a while.
            session.pods.list(&session.collection).await?;
        }
        let mut news = Box::pin(self.workflow_news(key));
        let mut pods = session.pods.watch(&session.collection);
        let (mut has_failed, mut has_queued) = (None, false);
        loop {
            let mut notices = Vec::new();
            if session.open_what_is_ready() && !std::mem::replace(&mut has_queued, true) {
                notices.push(format!("{MAX_FOLLOWED} logs are followed at once; the others come as those end"));
            }
            let is_following = session.is_following;
            if !is_following && session.complete.is_empty() && session.growing.is_empty() {
                break;
            }
            let mut items = Vec::new();
            tokio::select! {
                lines = next_lines(&mut session.complete, &mut session.growing) => items = lines,
                Some(seen) = pods.next(), if is_following => session.pods.take_in(seen?),
                news = news.next(), if is_following => match news.transpose()? {
                    Some(News::State(record)) => session.take_in(&record).await?,
                    Some(News::Notice(text)) => notices.push(text),
                    None => return Err(Error::Deleted(key.name.clone())),
                },
            }
            let mut events = Vec::from_iter(notices.iter().map(|text| LogEvent::Notice(text)));
            for item in &items {
                events.push(match item {
                    Item::Line { pod, text } => LogEvent::Line { pod, text },
                    Item::Gone(why) => LogEvent::Notice(why),
                    Item::Failed { pod, why } => {
                        has_failed = Some(Error::LogsIncomplete(pod.to_string()));
                        LogEvent::Notice(why)
                    }
                    Item::Forbidden(message) => return Err(super::Error::Forbidden(message.clone()).into()),
                });
            }
            if events.into_iter().chain([LogEvent::CaughtUp]).try_for_each(&mut *sink).is_break() {
                return Ok(());
            }
        }
        has_failed.map_or_else(|| session.close(sink), Err)
    }
}

impl<'a> Session<'a> {
    fn new(key: &'a Key, query: &'a LogQuery, collection: Collection) -> Self {
        Self {
            key,
            query,
            collection,
            pods: Pods::new(key, &query.pod_labels),
            is_following: query.follow,
            unopened: Vec::new(),
            opened: HashSet::new(),
            complete: VecDeque::new(),
            growing: FuturesUnordered::new(),
        }
    }

    async fn take_in(&mut self, record: &Record) -> Result<(), Error> {
        self.is_following &= record.liveness == Liveness::Running;
        self.unopened = logs::select(&record.workflow, self.query, self.is_following)?;
        if !self.is_following {
            // No watch is heard from now on, and that of the pods may be behind.
            self.pods.list(&self.collection).await?;
        }
        Ok(())
    }

    /// Returns whether a log that grows has to wait for room.
    fn open_what_is_ready(&mut self) -> bool {
        let mut is_crowded = false;
        self.unopened.retain(|(log, phase)| {
            let grows = match self.pods.stage(log) {
                _ if self.opened.contains(log) => return false,
                // A node can succeed on its executor's word before the kubelet has told of the container's start.
                Some(Stage::Waiting) if *phase == NodePhase::Succeeded => false,
                None | Some(Stage::Waiting) => return true,
                Some(Stage::Running) => self.is_following,
                Some(Stage::Ended) => false,
            };
            if grows && self.growing.len() >= MAX_FOLLOWED {
                is_crowded = true;
                return true;
            }
            if !grows && self.complete.len() >= MAX_READ_AHEAD {
                return true;
            }
            let mut items = Reader::spawn(self.collection.clone(), log.clone(), self.query, grows);
            let lines = stream::poll_fn(move |context| items.poll_recv(context)).ready_chunks(LINES_A_FLUSH);
            if grows {
                self.growing.push(lines.boxed().into_future());
            } else {
                self.complete.push_back(lines.boxed());
            }
            self.opened.insert(log.clone());
            false
        });
        is_crowded
    }

    fn close(self, sink: Sink<'_>) -> Result<(), Error> {
        let is_gone = |(log, phase): &&(Log, NodePhase)| phase.is_completed() && !self.pods.has(&log.pod);
        let gone: HashSet<_> = self.unopened.iter().filter(is_gone).map(|(log, _)| &log.pod).collect();
        let notice = match gone.len() {
            0 if self.opened.is_empty() && !self.query.follow && self.pods.is_any_waiting() => {
                Some("no container has started yet; -f waits for them".to_owned())
            }
            0 => None,
            1 => Some("1 pod is gone, and its log with it".to_owned()),
            count => Some(format!("{count} pods are gone, and their logs with them")),
        };
        notice.into_iter().for_each(|text| _ = sink(LogEvent::Notice(&text)));
        let is_known = !self.opened.is_empty() || self.unopened.iter().any(|(log, _)| self.pods.stage(log).is_some());
        logs::require_container(self.key, self.query, is_known || !gone.is_empty())
    }
}

/// Complete logs come first, since they are older. Empty when a log has ended.
async fn next_lines(complete: &mut VecDeque<Lines>, growing: &mut FuturesUnordered<StreamFuture<Lines>>) -> Vec<Item> {
    if let Some(first) = complete.front_mut() {
        let items = first.next().await;
        complete.pop_front_if(|_| items.is_none());
        return items.unwrap_or_default();
    }
    match growing.next().await {
        Some((Some(items), rest)) => {
            growing.push(rest.into_future());
            items
        }
        Some((None, _)) => Vec::new(),
        None => pending().await,
    }
}
