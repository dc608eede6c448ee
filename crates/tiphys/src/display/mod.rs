//! Showing a run while it goes, on standard error.

mod board;
mod fold;
mod frame;
mod hints;
mod keyboard;
mod live;
mod plain;
mod prompt;
pub(crate) mod rows;
mod screen;
pub(crate) mod summary;

use std::io;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tiphys_operations::Update;
use tiphys_operations::local::Command;
use tokio::sync::mpsc::{Receiver, UnboundedSender};

pub(crate) use self::board::notice;
pub(crate) use self::hints::Hints;
use self::live::Live;
use self::plain::Plain;
use crate::print::Stream;

trait View {
    fn take_in(&mut self, update: Update);

    /// Shows what has been taken in, if it is time. Returns how soon it wants to be called again.
    fn refresh(&mut self) -> Duration;

    fn close(&mut self);
}

/// Shows `updates` until they end. It has a thread of its own, since a terminal or a pipe can block.
///
/// With no `commands` it only looks on, and leaves the keyboard alone.
pub(crate) fn spawn(
    mut updates: Receiver<Vec<Update>>,
    commands: Option<UnboundedSender<Command>>,
    hints: Hints,
    quiet: bool,
) -> io::Result<JoinHandle<()>> {
    let timer = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    thread::Builder::new().name("display".to_owned()).spawn(move || {
        let stderr = Stream::stderr();
        let mut view: Box<dyn View> = if stderr.can_redraw() && !quiet {
            Box::new(Live::new(stderr, commands, hints))
        } else {
            Box::new(Plain::new(stderr, hints, quiet))
        };
        timer.block_on(async {
            loop {
                match tokio::time::timeout(view.refresh(), updates.recv()).await {
                    Ok(Some(batch)) => batch.into_iter().for_each(|update| view.take_in(update)),
                    Ok(None) => break,
                    Err(_) => {}
                }
            }
        });
        view.close();
    })
}
