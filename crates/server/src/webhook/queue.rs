//! Announcements that wait for their refresh. All that came during one pass share the next, so a burst lists once.

use tiphys_gitops::announcement::Announcement;
use tiphys_operations::webhooks::Refreshed;
use tiphys_operations::{ControlPlane, aside};
use tokio::sync::{mpsc, oneshot};

const MAX_WAITING: usize = 1_000;

#[derive(Clone)]
pub(crate) struct Queue(mpsc::Sender<Waiting>);

type Waiting = (Announcement, oneshot::Sender<Refreshed>);

impl Queue {
    /// It is served until it is dropped and empty.
    pub(crate) fn start(plane: ControlPlane) -> Self {
        let (sender, receiver) = mpsc::channel(MAX_WAITING);
        tokio::spawn(aside(move || serve(plane, receiver)));
        Self(sender)
    }

    /// `None` if it is full. The refresh happens even if the receiver is dropped, and gives nothing if it fails.
    pub(super) fn add(&self, announcement: Announcement) -> Option<oneshot::Receiver<Refreshed>> {
        let (sender, receiver) = oneshot::channel();
        self.0.try_send((announcement, sender)).ok().map(|()| receiver)
    }
}

async fn serve(plane: ControlPlane, mut receiver: mpsc::Receiver<Waiting>) {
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
}
