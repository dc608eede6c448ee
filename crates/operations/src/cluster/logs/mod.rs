//! The logs of a workflow's pods.
//!
//! The workflow says which logs are wanted, and the pods say which can be read. Logs that are complete are printed
//! one after another; those that still grow interleave by line.

mod archived;
mod pods;
mod reader;

use std::collections::{HashSet, VecDeque};
use std::future::pending;
use std::ops::ControlFlow;
use std::pin::pin;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream, FuturesUnordered, StreamFuture};
use tiphys_api::workflow::NodePhase;

pub(crate) use self::archived::Archived;
use self::pods::{Pods, Stage};
use self::reader::{Item, Reader};
use super::Cluster;
use super::artifacts::Standing;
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
    is_live: bool,
    /// The logs that had begun when we did. Later ones are read whole, whatever the tail.
    earlier: HashSet<Log>,
    /// Wanted and not yet opened, in the order in which their steps began.
    unopened: Vec<(Log, NodePhase)>,
    opened: HashSet<Log>,
    complete: VecDeque<Lines>,
    growing: FuturesUnordered<StreamFuture<Lines>>,
    /// A pod whose log could not be read.
    unreadable: Option<String>,
}

impl Cluster {
    pub(crate) async fn logs(
        &self,
        key: &Key,
        query: &LogQuery,
        standing: &Standing,
        sink: Sink<'_>,
    ) -> Result<(), Error> {
        let collection = self.collection(Kind::Pod, Some(&key.namespace))?;
        let (archived, record) = (Archived { cluster: self, standing, query }, self.workflow(key).await?);
        let mut session = Session::start(key, query, collection, &record).await?;
        if session.copy_archived(&archived, &record, sink).await?.is_break() {
            return Ok(());
        }
        let mut latest = Box::new(record);
        // Neither watch sends a request until it is polled.
        let mut news = pin!(self.workflow_news(key));
        let mut pods = session.pods.watch(&session.collection);
        let mut crowding = Some(format!("{MAX_FOLLOWED} logs are followed at once; the others come as those end"));
        loop {
            let is_crowded = session.open_what_is_ready();
            let is_following = session.is_following();
            if !is_following && session.complete.is_empty() && session.growing.is_empty() {
                // Pods may have been collected before their turn came.
                let flow = session.copy_archived(&archived, &latest, sink).await?;
                return if flow.is_break() { Ok(()) } else { session.close(sink) };
            }
            let mut items = Vec::from_iter(crowding.take_if(|_| is_crowded).map(Item::Notice));
            tokio::select! {
                            lines = next_lines(&mut session.complete, &mut session.growing) => items.extend(lines),
                            Some(seen) = pods.next(), if is_following => session.pods.take_in(seen?),
                            news = news.next(), if is_following => match news.transpose()? {
                                Some(News::State(record)) => {
             session.take_in(&record).await?;
             latest = record;
            }
                                Some(News::Notice(text)) => items.push(Item::Notice(text)),
                                None => return Err(Error::Deleted(key.name.clone())),
                            },
                        }
            if session.hand_over(&items, sink)?.is_break() {
                return Ok(());
            }
        }
    }
}

impl<'a> Session<'a> {
    async fn start(key: &'a Key, query: &'a LogQuery, collection: Collection, record: &Record) -> Result<Self, Error> {
        // With its nodes out of reach, it would seem to have no logs.
        if !record.workflow.status.offload_node_status_version.is_empty() {
            let why = record.fault.as_deref().unwrap_or_default();
            return Err(crate::Code::Unavailable.error(format!("cannot tell which pods {} has: {why}", key.name)));
        }
        let is_live = record.liveness == Liveness::Running;
        let unopened = logs::select(&record.workflow, query, query.follow && is_live)?;
        let mut pods = Pods::new(key, &query.pod_labels);
        pods.list(&collection).await?;
        let has_begun = |(log, phase): &&(Log, NodePhase)| {
            phase.is_completed() || pods.stage(log).is_some_and(|stage| stage != Stage::Waiting)
        };
        Ok(Self {
            earlier: unopened.iter().filter(has_begun).map(|(log, _)| log.clone()).collect(),
            key,
            query,
            collection,
            pods,
            is_live,
            unopened,
            opened: HashSet::new(),
            complete: VecDeque::new(),
            growing: FuturesUnordered::new(),
            unreadable: None,
        })
    }

    fn is_following(&self) -> bool {
        self.query.follow && self.is_live
    }

    async fn take_in(&mut self, record: &Record) -> Result<(), Error> {
        self.is_live = record.liveness == Liveness::Running;
        self.unopened = logs::select(&record.workflow, self.query, self.is_live)?;
        if !self.is_live {
            // No watch is heard from now on, and that of the pods may be behind.
            self.pods.list(&self.collection).await?;
        }
        Ok(())
    }

    /// Gives what `archiveLogs` has kept of the pods that are gone.
    async fn copy_archived(
        &mut self,
        archived: &Archived<'_>,
        record: &Record,
        sink: Sink<'_>,
    ) -> Result<ControlFlow<()>, Error> {
        let is_gone = |(log, phase): &&(Log, NodePhase)| {
            phase.is_completed() && !self.pods.has(&log.pod) && !self.opened.contains(log)
        };
        let gone: Vec<_> = self.unopened.iter().filter(is_gone).map(|(log, _)| log.clone()).collect();
        let mut lost = gone.clone();
        let flow = archived.copy(&record.workflow, &mut lost, sink).await?;
        let lost: HashSet<_> = lost.into_iter().collect();
        self.opened.extend(gone.into_iter().filter(|log| !lost.contains(log)));
        self.unopened.retain(|(log, _)| !self.opened.contains(log));
        Ok(flow)
    }

    fn hand_over(&mut self, items: &[Item], sink: Sink<'_>) -> Result<ControlFlow<()>, Error> {
        for item in items {
            let event = match item {
                Item::Line { pod, text } => LogEvent::Line { pod, text },
                Item::Notice(text) => LogEvent::Notice(text),
                Item::Failed { pod, why } => {
                    self.unreadable = Some(pod.to_string());
                    LogEvent::Notice(why)
                }
                Item::Forbidden(message) => return Err(super::Error::Forbidden(message.clone()).into()),
            };
            if sink(event).is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(sink(LogEvent::CaughtUp))
    }

    /// Returns whether a log that grows has to wait for room.
    fn open_what_is_ready(&mut self) -> bool {
        let (is_following, mut is_crowded) = (self.is_following(), false);
        self.unopened.retain(|(log, phase)| {
            let grows = match self.pods.stage(log) {
                _ if self.opened.contains(log) => return false,
                // A node can succeed on its executor's word before the kubelet has told of the container's start.
                Some(Stage::Waiting) if *phase == NodePhase::Succeeded => false,
                None | Some(Stage::Waiting) => return true,
                Some(Stage::Running) => is_following,
                Some(Stage::Ended) => false,
            };
            if grows && self.growing.len() >= MAX_FOLLOWED {
                is_crowded = true;
                return true;
            }
            if !grows && self.complete.len() >= MAX_READ_AHEAD {
                return true;
            }
            let tail = self.query.tail.filter(|_| self.earlier.contains(log));
            let query = LogQuery { tail, follow: grows, ..self.query.clone() };
            let mut items = Reader::spawn(self.collection.clone(), log.clone(), &query);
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
            0 if self.opened.is_empty() && self.is_live => Some("there is no log yet; -f waits for them".to_owned()),
            0 => None,
            1 => Some("1 pod is gone, and its log with it".to_owned()),
            count => Some(format!("{count} pods are gone, and their logs with them")),
        };
        notice.into_iter().for_each(|text| _ = sink(LogEvent::Notice(&text)));
        let is_known = !self.opened.is_empty() || self.unopened.iter().any(|(log, _)| self.pods.stage(log).is_some());
        logs::require_container(self.key, self.query, is_known || self.pods.is_empty() || !gone.is_empty())?;
        self.unreadable.map_or(Ok(()), |pod| Err(Error::LogsIncomplete(pod)))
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
