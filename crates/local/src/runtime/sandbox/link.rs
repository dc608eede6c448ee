//! Starts a sandbox and talks to it.

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::future::{self, BoxFuture, OptionFuture};
use futures_util::stream::BoxStream;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{mpsc, oneshot};

use super::init;
use super::protocol::{self, Launch, Reply, Request};
use crate::error::Doing;
use crate::runtime::{Channel, Control, Exit, LOOPBACK, Pending, Signal, Started, pipes};
use crate::{helper, lock};

/// The exit code of a sandbox that was killed from outside.
const KILLED: i32 = 137;

type Replies = Lines<BufReader<OwnedReadHalf>>;
type Execs = Arc<Mutex<HashMap<u64, oneshot::Sender<Result<i32, String>>>>>;

/// A process that becomes a sandbox when it is told which. It exits if this is dropped first.
struct Helper {
    replies: Replies,
    socket: OwnedWriteHalf,
    output: BoxStream<'static, (Channel, Bytes)>,
    writers: pipes::Writers,
}

impl Helper {
    fn spawn(separate_stdout: bool) -> io::Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        let mut command = helper::command(init::NAME)?;
        let (output, writers) = pipes::connect(&mut command, separate_stdout)?;
        let mut child = command.env_clear().stdin(OwnedFd::from(theirs)).spawn().doing("start the sandbox")?;
        drop(command);
        // Taking namespaces apart is slow, and nothing needs to wait for it.
        tokio::spawn(async move { child.wait().await });

        ours.set_nonblocking(true)?;
        let (replies, socket) = UnixStream::from_std(ours)?.into_split();
        Ok(Self { replies: BufReader::new(replies).lines(), socket, output, writers })
    }

    async fn told(mut self, launch: &[u8]) -> io::Result<Self> {
        self.socket.write_all(launch).await.doing("reach the sandbox").map(|()| self)
    }
}

/// Loading this program is a fifth of a sandbox's start, so each start loads it for the next. By `separate_stdout`.
#[derive(Default)]
pub(super) struct Spares([Mutex<Option<Helper>>; 2]);

pub(super) async fn start(launch: &Launch, separate_stdout: bool, spares: &Spares) -> io::Result<Started> {
    let (launch, slot) = (protocol::encode(launch)?, &spares.0[usize::from(separate_stdout)]);
    let spare = lock(slot).take();
    let Helper { mut replies, socket, output, writers } =
        match OptionFuture::from(spare.map(|it| it.told(&launch))).await {
            Some(Ok(helper)) => helper,
            // There was none, or somebody has killed it.
            _ => Helper::spawn(separate_stdout)?.told(&launch).await?,
        };
    refill(slot, separate_stdout);
    match next_reply(&mut replies).await {
        Some(Reply::Started) => {}
        Some(Reply::Failed(reason)) => return Err(io::Error::other(reason)),
        _ => return Err(io::Error::other("the sandbox ended before it was set up")),
    }

    let (requests, queued) = mpsc::unbounded_channel();
    let execs = Execs::default();
    let control = Box::new(Link { requests, execs: Arc::clone(&execs), next_exec: AtomicU64::new(0) });
    let exit = Box::pin(async move {
        let _writers = writers;
        tokio::select! {
            exit = read_replies(replies, execs) => exit,
            never = send_requests(queued, socket) => match never {},
        }
    });
    Ok(Started { ip: LOOPBACK, control, output, exit })
}

fn refill(slot: &Mutex<Option<Helper>>, separate_stdout: bool) {
    let mut spare = lock(slot);
    *spare = spare.take().or_else(|| Helper::spawn(separate_stdout).ok());
}

async fn next_reply(replies: &mut Replies) -> Option<Reply> {
    serde_json::from_str(&replies.next_line().await.ok()??).ok()
}

async fn read_replies(mut replies: Replies, execs: Execs) -> io::Result<Exit> {
    while let Some(reply) = next_reply(&mut replies).await {
        match reply {
            Reply::Exited(code) => return Ok(Exit::with_code(code)),
            Reply::Failed(reason) => return Err(io::Error::other(reason)),
            Reply::ExecEnded { id, code } => {
                if let Some(waiter) = lock(&execs).remove(&id) {
                    let _ = waiter.send(code);
                }
            }
            Reply::Started => {}
        }
    }
    Ok(Exit::with_code(KILLED))
}

async fn send_requests(
    mut queued: mpsc::UnboundedReceiver<Request>,
    mut socket: OwnedWriteHalf,
) -> std::convert::Infallible {
    while let Some(request) = queued.recv().await {
        if let Ok(line) = protocol::encode(&request) {
            // A write fails only once the sandbox has ended, which `read_replies` reports.
            let _ = socket.write_all(&line).await;
        }
    }
    future::pending().await
}

struct Link {
    requests: mpsc::UnboundedSender<Request>,
    execs: Execs,
    next_exec: AtomicU64,
}

impl Control for Link {
    fn signal(&self, signal: Signal) -> BoxFuture<'_, ()> {
        let _ = self.requests.send(Request::Signal(signal));
        Box::pin(future::ready(()))
    }

    fn exec<'a>(&'a self, command: &'a [String]) -> Pending<'a, i32> {
        Box::pin(async move {
            let exec = Exec { link: self, id: self.next_exec.fetch_add(1, Ordering::Relaxed) };
            let (waiter, code) = oneshot::channel();
            lock(&self.execs).insert(exec.id, waiter);
            let ended = || io::Error::other("the container has ended");
            self.requests.send(Request::Exec { id: exec.id, command: command.to_vec() }).map_err(|_| ended())?;
            code.await.map_err(|_| ended())?.map_err(io::Error::other)
        })
    }
}

/// Kills a command that nobody waits for any more, such as a probe past its timeout.
struct Exec<'a> {
    link: &'a Link,
    id: u64,
}

impl Drop for Exec<'_> {
    fn drop(&mut self) {
        if lock(&self.link.execs).remove(&self.id).is_some() {
            let _ = self.link.requests.send(Request::CancelExec { id: self.id });
        }
    }
}
