//! Reads one container's log, and goes on where it was after a lost connection.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{AsyncBufReadExt, AsyncReadExt};
use jiff::Timestamp;
use kube::api::LogParams;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::pods::{self, Stage};
use crate::cluster::Error;
use crate::cluster::error::root_cause;
use crate::cluster::objects::{Collection, Part};
use crate::cluster::watch::Patience;
use crate::workflows::LogQuery;
use crate::workflows::logs::{Log, MAX_LINE_BYTES};

const MAX_WAITING_LINES: usize = 64;
/// A pod's status tells of a container's end somewhat later than its log does.
const STATUS_LAG: Duration = Duration::from_millis(300);
/// A connection can die without a word, as when a laptop changes networks, so a silent one is made anew.
const MAX_SILENCE: Duration = Duration::from_secs(300);
/// How often a log that is complete is asked for. One that grows is waited for as long as a watch is.
const MAX_ATTEMPTS: usize = 7;

pub(super) enum Item {
    Line {
        pod: Arc<str>,
        text: Vec<u8>,
    },
    Notice(String),
    Failed {
        pod: Arc<str>,
        why: String,
    },
    /// No other log will be allowed either.
    Forbidden(String),
}

pub(super) struct Reader {
    pods: Collection,
    pod: Arc<str>,
    container: String,
    params: LogParams,
    keeps_timestamps: bool,
    bookmark: Bookmark,
    items: mpsc::Sender<Item>,
}

impl Reader {
    /// The reader stops when the receiver is dropped.
    pub(super) fn spawn(pods: Collection, log: Log, query: &LogQuery) -> mpsc::Receiver<Item> {
        let (items, receiver) = mpsc::channel(MAX_WAITING_LINES);
        let params = LogParams {
            container: Some(log.container.clone()),
            follow: query.follow,
            tail_lines: query.tail.map(|lines| i64::try_from(lines).unwrap_or(i64::MAX)),
            since_time: query.since,
            timestamps: true,
            ..LogParams::default()
        };
        let (pod, keeps_timestamps, bookmark) = (log.pod.into(), query.timestamps, Bookmark::default());
        let mut reader = Self { pods, pod, container: log.container, params, keeps_timestamps, bookmark, items };
        tokio::spawn(async move {
            let items = reader.items.clone();
            tokio::select! {
                () = reader.run() => {}
                () = items.closed() => {}
            }
        });
        receiver
    }

    async fn run(&mut self) {
        let pod = Arc::clone(&self.pod);
        let last = match self.read_to_end().await {
            Ok(()) => return,
            Err(Error::Missing(_)) if self.bookmark.last.is_some() => return,
            Err(Error::Missing(_)) => Item::Notice(format!("{pod} is gone, and its log with it")),
            Err(Error::Forbidden(message)) => Item::Forbidden(message),
            Err(error) => Item::Failed { why: format!("cannot read the log of {pod}: {}", error.headline()), pod },
        };
        self.items.send(last).await.ok();
    }

    async fn read_to_end(&mut self) -> Result<(), Error> {
        let (mut patience, mut attempts) = (Patience::default(), 0);
        loop {
            let before = self.bookmark.last;
            let outcome = match self.read_once().await {
                Ok(()) if self.params.follow => self.check_on_container().await,
                Ok(()) => return Ok(()),
                Err(error) => Err(error),
            };
            if outcome.is_ok() || self.bookmark.last != before {
                (patience, attempts) = (Patience::default(), 0);
            }
            attempts += usize::from(!self.params.follow);
            match outcome {
                Ok(()) => {}
                Err(error @ Error::Missing(_)) => return Err(error),
                Err(error @ Error::Forbidden(_)) if !patience.is_failing() => return Err(error),
                Err(error) if attempts >= MAX_ATTEMPTS => return Err(error),
                Err(error) => patience.bear(error).await?,
            }
        }
    }

    /// A followed log ends alike when its container does and when a proxy loses patience.
    async fn check_on_container(&mut self) -> Result<(), Error> {
        sleep(STATUS_LAG).await;
        let pod = self.pods.get(&self.pod, Part::Everything).await?;
        self.params.follow = pod.is_some_and(|pod| pods::stages(&pod).get(&self.container) == Some(&Stage::Running));
        Ok(())
    }

    async fn read_once(&mut self) -> Result<(), Error> {
        if let Some(since) = self.bookmark.rewind() {
            (self.params.since_time, self.params.tail_lines) = (Some(since), None);
        }
        let request = self.pods.request.logs(&self.pod, &self.params).map_err(kube::Error::BuildRequest);
        let body = self.pods.in_time(async { self.pods.client.request_stream(request?).await }).await?;
        let mut body = Box::pin(body);
        let (mut is_start, mut is_new) = (true, true);
        loop {
            let mut text = Vec::new();
            let mut line = body.as_mut().take(MAX_LINE_BYTES);
            let read = match timeout(MAX_SILENCE, line.read_until(b'\n', &mut text)).await {
                Ok(read) => read,
                Err(_) if self.params.follow => return Ok(()),
                Err(elapsed) => Err(elapsed.into()),
            };
            if read.map_err(|error| self.pods.unreachable(root_cause(&error)))? == 0 {
                return Ok(());
            }
            if let Some((time, length)) = timestamp(&text).filter(|_| is_start) {
                is_new = self.bookmark.pass(time);
                text.drain(..if self.keeps_timestamps { 0 } else { length });
            }
            is_start = text.pop_if(|last| *last == b'\n').is_some();
            if is_new {
                self.items.send(Item::Line { pod: Arc::clone(&self.pod), text }).await.ok();
            }
        }
    }
}

/// The time that begins a line, and how many bytes it takes with the space after it.
fn timestamp(line: &[u8]) -> Option<(Timestamp, usize)> {
    let end = line.iter().position(|byte| *byte == b' ')?;
    Some((str::from_utf8(&line[..end]).ok()?.parse().ok()?, end + 1))
}

/// How far a log has been read. It can only be asked for from a whole second, so some lines come again.
#[derive(Debug, Default)]
struct Bookmark {
    /// The time of the last line, and how many lines in a row had it.
    last: Option<(Timestamp, usize)>,
    /// How many lines of that time are yet to come again.
    repeats: usize,
}

impl Bookmark {
    /// The time from which to read again.
    fn rewind(&mut self) -> Option<Timestamp> {
        let (time, count) = self.last?;
        self.repeats = count;
        Timestamp::from_second(time.as_second()).ok()
    }

    /// Whether the next line, which has this time, is new.
    fn pass(&mut self, time: Timestamp) -> bool {
        match self.last {
            // Standard output and standard error are stamped apart, so a repeated line may be the later one.
            Some((last, _)) if self.repeats > 0 && time.as_second() <= last.as_second() => {
                self.repeats -= usize::from(time == last);
                return false;
            }
            Some((last, count)) if time == last => self.last = Some((last, count + 1)),
            _ => self.last = Some((time, 1)),
        }
        self.repeats = 0;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_reconnection_no_line_is_lost_or_repeated() {
        let times = [900, 1100, 1300, 1200, 1200, 1200, 1500, 2100].map(|ms| Timestamp::from_millisecond(ms).unwrap());
        for cut in 1..=times.len() {
            let mut bookmark = Bookmark::default();
            let mut shown: Vec<_> = (0..cut).filter(|line| bookmark.pass(times[*line])).collect();
            let since = bookmark.rewind().unwrap();
            shown.extend((0..times.len()).filter(|line| times[*line] >= since && bookmark.pass(times[*line])));
            assert_eq!(shown, Vec::from_iter(0..times.len()), "cut after {cut}");
        }
    }
}
