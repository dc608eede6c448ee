//! Announcements that wait for their refresh. All that came during one pass share the next, so a burst lists once.

use tiphys_gitops::announcement::Announcement;
use tiphys_operations::ControlPlane;
use tiphys_operations::webhooks::Refreshed;
use tokio::sync::{mpsc, oneshot};

const MAX_WAITING: usize = 1_000;

#[derive(Clone)]
pub(crate) struct Queue(mpsc::Sender<(Announcement, oneshot::Sender<Refreshed>)>);

impl Queue {
    /// `None` if it is full. The refresh happens even if the receiver is dropped, and gives nothing if it fails.
    pub(super) fn add(&self, announcement: Announcement) -> Option<oneshot::Receiver<Refreshed>> {
        let (sender, receiver) = oneshot::channel();
        self.0.try_send((announcement, sender)).ok().map(|()| receiver)
    }
}

/// The future serves the queue until that is dropped and empty.
pub(crate) fn refresher(plane: ControlPlane) -> (Queue, impl Future<Output = ()>) {
    let (sender, mut receiver) = mpsc::channel(MAX_WAITING);
    let queue = Queue(sender);
    let serving = async move {
        let mut batch = Vec::new();
        while receiver.recv_many(&mut batch, MAX_WAITING).await > 0 {
            let announcements: Vec<_> = batch.iter().map(|(announcement, _)| announcement).collect();
            let counts = plane.refresh_concerned(&announcements).await.unwrap_or_else(|error| {
                tracing::warn!(%error, "cannot refresh what a webhook concerns");
                Vec::new()
            });
            for ((_, answer), count) in batch.drain(..).zip(counts) {
                tracing::info!(apps = count.apps, sets = count.sets, "a webhook has asked for a refresh");
                _ = answer.send(count);
            }
        }
    };
    (queue, serving)
}
