//! Reads the output of a child process.

use std::io::{self, ErrorKind, PipeReader};
use std::os::fd::OwnedFd;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::net::unix::pipe::Receiver;
use tokio::process::Command;
use tokio::sync::watch;

use super::Channel;

const CHUNK_BYTES: usize = 32 * 1024;
/// The most that a pipe holds on Linux, unless root enlarges it.
const MAX_PIPE_BYTES: usize = 1024 * 1024;

/// While this lives, a command's output is waited for. Afterwards only what is already in the pipes is read, since
/// their end may never come: a process that got away can hold them open.
pub(super) struct Writers {
    _alive: watch::Sender<()>,
}

/// Connects a command's output. One pipe keeps the order of lines, so there are two only if stdout must be told apart.
pub(super) fn connect(
    command: &mut Command,
    separate_stdout: bool,
) -> io::Result<(BoxStream<'static, (Channel, Bytes)>, Writers)> {
    let (alive, writers) = watch::channel(());
    let (reader, writer) = io::pipe()?;
    let mut output = read(reader, Channel::Other, writers.clone())?;
    if separate_stdout {
        let (reader, writer) = io::pipe()?;
        command.stdout(writer);
        output = stream::select(read(reader, Channel::Stdout, writers)?, output).boxed();
    } else {
        command.stdout(writer.try_clone()?);
    }
    command.stderr(writer);
    Ok((output, Writers { _alive: alive }))
}

fn read(
    pipe: PipeReader,
    channel: Channel,
    writers: watch::Receiver<()>,
) -> io::Result<BoxStream<'static, (Channel, Bytes)>> {
    let reader = Reader { pipe: Receiver::from_owned_fd(OwnedFd::from(pipe))?, writers, leftover: MAX_PIPE_BYTES };
    Ok(stream::unfold(reader, move |mut reader| async move { Some(((channel, reader.next().await?), reader)) }).boxed())
}

struct Reader {
    pipe: Receiver,
    writers: watch::Receiver<()>,
    /// How much more is read once the writers are gone.
    leftover: usize,
}

impl Reader {
    async fn next(&mut self) -> Option<Bytes> {
        // Readiness alone never yields, and a command that floods its output must not starve the rest of the pod.
        tokio::task::coop::consume_budget().await;
        loop {
            tokio::select! {
                biased;
                _ = self.writers.changed() => return self.next_leftover(),
                ready = self.pipe.readable() => ready.ok()?,
            }
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            match self.pipe.try_read_buf(&mut chunk) {
                Ok(0) => return None,
                Ok(_) => return Some(chunk.into()),
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                Err(_) => return None,
            }
        }
    }

    /// Asks the pipe itself, as tokio may not have seen yet that it is readable.
    fn next_leftover(&mut self) -> Option<Bytes> {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        let length = rustix::io::read(&self.pipe, rustix::buffer::spare_capacity(&mut chunk)).ok()?;
        self.leftover = self.leftover.checked_sub(length)?;
        (length > 0).then(|| chunk.into())
    }
}
