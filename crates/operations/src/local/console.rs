//! How a live run and whoever watches it talk to each other.

use std::collections::BTreeMap;

use tokio::sync::mpsc;

use crate::Update;

/// A run's end of the conversation. The run goes on if the other end is dropped.
#[derive(Debug)]
pub struct Console {
    /// While nobody takes updates, steps wait to write their output, as they would on a full pipe.
    pub updates: mpsc::Sender<Vec<Update>>,
    pub commands: mpsc::UnboundedReceiver<Command>,
}

/// The updates that the console has yet to take.
#[derive(Debug, Default)]
pub(super) struct Outbox {
    updates: Vec<Update>,
    log_bytes: usize,
}

impl Outbox {
    /// How much output may wait for the console before the steps have to.
    const MAX_LOG_BYTES: usize = 1 << 20;

    pub(super) fn push(&mut self, update: Update) {
        if let Update::Log { node_id, line, .. } = &update {
            self.log_bytes += size_of::<Update>() + node_id.len() + line.len();
        }
        self.updates.push(update);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.updates.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.log_bytes >= Self::MAX_LOG_BYTES
    }

    pub(super) fn take(&mut self) -> Vec<Update> {
        std::mem::take(self).updates
    }
}

#[derive(Clone, Debug)]
pub enum Command {
    /// End the steps, giving each its grace period, then run the exit handlers.
    Stop,
    /// End everything at once.
    Kill,
    /// Answers an [`Update::Waiting`].
    Resume { node_id: Option<String>, outputs: BTreeMap<String, String> },
}
