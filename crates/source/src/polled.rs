//! The last answer of a server, shared by all who ask the same.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use crate::error::{Result, SourceError};

/// A request serves only those who asked before it began, so it waits for the others of the same poll.
const GATHERING: Duration = Duration::from_millis(2);

pub(crate) struct Polled<T> {
    last: Mutex<Option<Answer<T>>>,
}

enum Answer<T> {
    /// It shows everything that happened before the request began, and perhaps nothing after.
    Given { value: Arc<T>, begun_at: Instant },
    /// It serves only those who were waiting for it, so that they do not each wait for a dead server in turn.
    Failed { error: SourceError, ended_at: Instant },
}

impl<T> Default for Polled<T> {
    fn default() -> Self {
        Self { last: Mutex::new(None) }
    }
}

impl<T> Polled<T> {
    /// An answer that was true at most `max_age` before this call. `ask` runs only if there is none.
    pub(crate) async fn get(&self, max_age: Duration, ask: impl Future<Output = Result<T>>) -> Result<Arc<T>> {
        let asked_at = Instant::now();
        let mut last = self.last.lock().await;
        match &*last {
            Some(Answer::Given { value, begun_at }) if asked_at.duration_since(*begun_at) <= max_age => {
                return Ok(Arc::clone(value));
            }
            Some(Answer::Failed { error, ended_at }) if *ended_at > asked_at => return Err(error.clone()),
            _ => {}
        }
        if max_age.is_zero() {
            tokio::time::sleep(GATHERING).await;
        }
        let begun_at = Instant::now();
        let outcome = ask.await.map(Arc::new);
        *last = Some(match &outcome {
            Ok(value) => Answer::Given { value: Arc::clone(value), begun_at },
            Err(error) => Answer::Failed { error: error.clone(), ended_at: Instant::now() },
        });
        outcome
    }
}
