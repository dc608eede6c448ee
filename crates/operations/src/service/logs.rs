//! A workflow's logs as a stream.

use std::ops::ControlFlow;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use tokio::runtime::Handle;
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::task::block_in_place;

use super::verbs::Whereabouts;
use super::{Service, Target};
use crate::cluster::logs::Archived;
use crate::workflows::{LogEvent, LogQuery};
use crate::{Caller, Code, Error};

const MAX_STREAMS: usize = 1000;
/// For a reader that stalls, this many lines wait here and the rest where they are.
const MAX_WAITING_LINES: usize = 64;

static STREAMS: Semaphore = Semaphore::const_new(MAX_STREAMS);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LogItem {
    /// Without the newline.
    Line { pod: String, text: String },
    /// Why lines are late or missing.
    Notice(String),
}

type Items = mpsc::Sender<Result<LogItem, Error>>;

impl Service {
    /// Of pods that are gone, it gives what `archiveLogs` has kept.
    pub async fn logs(
        &self,
        caller: &Caller,
        target: &Target,
        query: LogQuery,
    ) -> Result<BoxStream<'static, Result<LogItem, Error>>, Error> {
        let crowded =
            || Code::ResourceExhausted.error(format!("{MAX_STREAMS} logs are being read, which is the limit"));
        let room = STREAMS.try_acquire().map_err(|_| crowded())?;
        let (service, caller, target, runtime) = (self.clone(), caller.clone(), target.clone(), Handle::current());
        let ((items, mut taken), (opened, is_open)) = (mpsc::channel(MAX_WAITING_LINES), oneshot::channel());
        // A thread of its own, and none of a pool's, since it may follow for days and waits while its reader does.
        let reader = std::thread::Builder::new().name("logs".to_owned()).spawn(move || {
            let _room = room;
            runtime.block_on(async {
                tokio::select! {
                    outcome = service.copy_logs(&caller, &target, &query, opened, &items) => {
                        if let Err(error) = outcome {
                            items.send(Err(error)).await.ok();
                        }
                    }
                    () = items.closed() => {}
                }
            });
        });
        reader.map_err(|error| Code::ResourceExhausted.error(format!("cannot start a thread: {error}")))?;
        if is_open.await.is_err() {
            taken.recv().await.transpose()?;
        }
        Ok(stream::poll_fn(move |context| taken.poll_recv(context)).boxed())
    }

    /// `opened` is sent on once the request is known to be a fair one.
    async fn copy_logs(
        &self,
        caller: &Caller,
        target: &Target,
        query: &LogQuery,
        opened: oneshot::Sender<()>,
        items: &Items,
    ) -> Result<(), Error> {
        let found = self.locate_run(caller, target).await?;
        let namespace = &found.key().namespace;
        caller.review("get", "pods/log", Some(namespace), None).await?;
        let cluster = match self.cluster_of(caller, Some(namespace)).await?.zip(self.installation()) {
            Some((cluster, installation)) => Some((cluster, installation.settings.standing().await)),
            None => None,
        };
        opened.send(()).ok();
        let sink = &mut |event: LogEvent<'_>| pass_on(event, items);
        match (&found, cluster) {
            (Whereabouts::Live(_, key), Some((cluster, standing))) => cluster.logs(key, query, &standing, sink).await,
            (Whereabouts::Live(workflows, key), None) => workflows.logs(key, query, sink).await,
            (Whereabouts::Archived(record), Some((cluster, standing))) => {
                Archived { cluster: &cluster, standing: &standing, query }.copy_all(&record.workflow, sink).await
            }
            (Whereabouts::Archived(_), None) => Err(Code::NotFound.error("the run has been deleted, with its logs")),
        }
    }
}

fn pass_on(event: LogEvent<'_>, items: &Items) -> ControlFlow<()> {
    let item = match event {
        LogEvent::Line { pod, text } => {
            LogItem::Line { pod: pod.to_owned(), text: String::from_utf8_lossy(text).into() }
        }
        LogEvent::Notice(text) => LogItem::Notice(text.to_owned()),
        LogEvent::CaughtUp => return ControlFlow::Continue(()),
    };
    let is_heard = match items.try_send(Ok(item)) {
        Err(TrySendError::Full(item)) => block_in_place(|| items.blocking_send(item)).is_ok(),
        outcome => outcome.is_ok(),
    };
    if is_heard { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
}
