//! Runs a verb on a thread of its own.

use std::panic::resume_unwind;

use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

/// Lets a server await a verb whose future is not `Send`.
///
/// The verb runs to its end even if nobody waits any more, so a client that goes away leaves no change half made, and
/// a long comparison holds up no other request.
pub async fn aside<T: Send + 'static, F: Future<Output = T>>(verb: impl FnOnce() -> F + Send + 'static) -> T {
    let runtime = Handle::current();
    match spawn_blocking(move || runtime.block_on(verb())).await {
        Ok(outcome) => outcome,
        Err(error) => match error.try_into_panic() {
            Ok(panic) => resume_unwind(panic),
            // The runtime is shutting down, and will drop this task too.
            Err(_) => std::future::pending().await,
        },
    }
}
