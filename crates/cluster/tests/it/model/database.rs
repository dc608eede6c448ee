//! The database in the model: the real tables and statements, in SQLite.

use futures_util::FutureExt;
use tempfile::TempDir;
use tiphys_cluster::seam::Depot;
use tiphys_store::DatabaseError;
use tiphys_store::persistence::{Outcome, Persistence, Task};

#[derive(Default)]
pub(crate) struct Database {
    pub(crate) is_down: bool,
    /// Of all the layers of offloaded nodes that have arrived.
    pub(crate) bytes_written: usize,
    /// Made on first use, whatever the config names. Taking it away loses the data.
    pub(crate) content: Option<(Persistence, TempDir)>,
}

impl Database {
    pub(super) fn perform(&mut self, depot: &Depot, task: Task) -> Result<Outcome, DatabaseError> {
        if self.is_down {
            return Err(DatabaseError::Unavailable("connection refused".to_owned()));
        }
        if let Task::WriteNodes(layer) = &task {
            self.bytes_written += layer.bytes();
        }
        let (persistence, _) = self.content.get_or_insert_with(|| {
            let folder = tempfile::tempdir().expect("a temporary folder");
            (Persistence::in_sqlite(&folder.path().join("model.db"), depot.scope.clone()), folder)
        });
        persistence.perform(task).now_or_never().expect("with no runtime, SQLite answers at once")
    }
}
