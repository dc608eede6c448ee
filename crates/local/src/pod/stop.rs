//! The request to end a pod.

use tokio::sync::watch;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stop {
    /// SIGTERM, and SIGKILL after the grace period.
    Terminate,
    Kill,
}

/// Carries a request that can grow more urgent, but never less.
#[derive(Clone, Default)]
pub(crate) struct Stopper(watch::Sender<Option<Stop>>);

impl Stopper {
    pub(crate) fn raise(&self, stop: Stop) {
        self.0.send_modify(|current| *current = (*current).max(Some(stop)));
    }

    pub(super) fn current(&self) -> Option<Stop> {
        *self.0.borrow()
    }

    /// Waits until the request is at least as urgent as `stop`.
    pub(super) async fn reaches(&self, stop: Stop) {
        // The sender is `self`, so the channel cannot close.
        let _ = self.0.subscribe().wait_for(|current| *current >= Some(stop)).await;
    }

    /// Does `work` unless, or until, the request reaches `stop`.
    pub(super) async fn unless<T>(&self, stop: Stop, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.reaches(stop) => None,
            done = work => Some(done),
        }
    }
}
