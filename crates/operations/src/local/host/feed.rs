//! Plays the watch: tells the server's lists what has changed in the store, whichever process changed it.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use jiff::Timestamp;
use tiphys_api::json::Json;
use tiphys_store::RunKey;

use crate::Error;
use crate::local::{Runs, record};
use crate::roll::Roll;
use crate::service::Listed;
use crate::workflows::{Detail, Liveness};

pub(super) struct Feed {
    runs: Runs,
    roll: Arc<Roll<Listed>>,
    revision: Option<i64>,
    /// By uid.
    told: HashMap<String, Told>,
    /// Begins at the time, so that it is greater than any that an earlier server gave out.
    version: u64,
}

struct Told {
    key: RunKey,
    status: u64,
    whole: u64,
    liveness: Liveness,
}

impl Feed {
    pub(super) fn new(runs: Runs, roll: Arc<Roll<Listed>>) -> Self {
        let version = Timestamp::now().as_microsecond().unsigned_abs();
        Self { runs, roll, revision: None, told: HashMap::new(), version }
    }

    pub(super) fn catch_up(&mut self) -> Result<(), Error> {
        let revision = Some(self.runs.store.revision()?);
        if revision == self.revision {
            return self.notice_deaths();
        }
        let stored = self.runs.store.statuses()?;
        let mut earlier = std::mem::take(&mut self.told);
        let mut due = Vec::new();
        for (key, status) in stored {
            let (told, status) = (earlier.remove(&key.uid), hash(&status));
            if told.as_ref().is_none_or(|told| told.status != status || told.liveness == Liveness::Running) {
                due.push((key.clone(), status));
            }
            self.told.extend(told.map(|told| (key.uid, told)));
        }
        for last in earlier.keys().filter_map(|uid| self.roll.get(uid)) {
            self.version += 1;
            self.roll.remove(last.at_version(self.version));
        }
        due.into_iter().try_for_each(|(key, status)| self.tell(key, status))?;
        self.revision = revision;
        self.notice_deaths()
    }

    /// A process that is killed writes nothing, and one that retries its run may write the same status.
    fn notice_deaths(&mut self) -> Result<(), Error> {
        let mut due = Vec::new();
        for told in self.told.values().filter(|told| told.liveness != Liveness::Finished) {
            if self.runs.store.is_alive(&told.key)? != (told.liveness == Liveness::Running) {
                due.push((told.key.clone(), told.status));
            }
        }
        due.into_iter().try_for_each(|(key, status)| self.tell(key, status))
    }

    fn tell(&mut self, key: RunKey, status: u64) -> Result<(), Error> {
        let record = match record::read(&self.runs.store, &key, Detail::Whole) {
            Ok(record) => record,
            Err(tiphys_store::Error::Deleted(_)) => return Ok(()),
            Err(error @ tiphys_store::Error::Unreadable { .. }) => {
                tracing::warn!("{error}");
                self.told.insert(key.uid.clone(), Told { key, status, whole: 0, liveness: Liveness::Finished });
                return Ok(());
            }
            Err(error) => return Err(error.into()),
        };
        let mut object = record.workflow.to_json();
        let whole = hash(&object);
        let told = Told { key, status, whole, liveness: record.liveness };
        if self.told.insert(told.key.uid.clone(), told).is_none_or(|before| before.whole != whole) {
            self.version += 1;
            object["metadata"]["resourceVersion"] = self.version.to_string().into();
            self.roll.put(Listed::new(object));
        }
        Ok(())
    }
}

fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
