//! What a watch has told of some objects, kept so that any number of lists and streams can share that one watch.
//!
//! Objects are held in the order of a list, so a page costs what it holds. They are also held in the order in which they
//! last changed, each once, so a stream is only a position in that order: nothing is queued for a reader that stalls.

mod cursor;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::ops::{Bound, ControlFlow};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use std::time::Duration;

use tokio::sync::watch;

pub use self::cursor::{Cursor, Happening, Interest};
use crate::{Code, Error};

/// Deleted objects are remembered, for readers that are behind, until they take this much memory.
const MAX_DELETED_BYTES: usize = 32 << 20;
/// What a deleted object counts for at least, which bounds their number.
const MIN_DELETED_BYTES: usize = 2 << 10;
/// How long a reader waits for the first full list.
const MAX_LOADING: Duration = Duration::from_secs(30);

pub trait Item: Send + Sync + 'static {
    /// Orders a list. No two objects have the same.
    type Rank: Ord + Clone + Send + Sync;

    fn uid(&self) -> &str;
    fn namespace(&self) -> &str;
    fn rank(&self) -> Self::Rank;
    /// Its `resourceVersion`, which means the same to every replica of the server.
    fn version(&self) -> u64;
    /// Roughly how many bytes it holds.
    fn weight(&self) -> usize;
}

pub struct Roll<T: Item> {
    state: RwLock<State<T>>,
    /// Sent on with each change.
    condition: watch::Sender<Condition>,
}

enum Condition {
    /// With the last reason why that has failed.
    Loading(Option<String>),
    Loaded,
}

/// The last change of one object.
struct Change<T> {
    item: Arc<T>,
    /// A small number that stands for the object in each reader's memory.
    seat: usize,
    first_version: u64,
    version: u64,
    is_deletion: bool,
}

struct State<T: Item> {
    ranked: BTreeMap<T::Rank, Arc<T>>,
    by_namespace: BTreeMap<String, BTreeMap<T::Rank, Arc<T>>>,
    /// By turn, which counts changes.
    changes: BTreeMap<u64, Change<T>>,
    /// Of each object that exists, by uid.
    turns: HashMap<String, u64>,
    deletions: VecDeque<u64>,
    deleted_bytes: usize,
    free_seats: Vec<usize>,
    turn: u64,
    version: u64,
    /// Of the last deletion that is no longer remembered.
    forgotten_turn: u64,
    forgotten_version: u64,
}

impl<T: Item> Default for Roll<T> {
    fn default() -> Self {
        let state = State {
            ranked: BTreeMap::new(),
            by_namespace: BTreeMap::new(),
            changes: BTreeMap::new(),
            turns: HashMap::new(),
            deletions: VecDeque::new(),
            deleted_bytes: 0,
            free_seats: Vec::new(),
            turn: 0,
            version: 0,
            forgotten_turn: 0,
            forgotten_version: 0,
        };
        Self { state: RwLock::new(state), condition: watch::Sender::new(Condition::Loading(None)) }
    }
}

impl<T: Item> Roll<T> {
    /// Takes in a full list. Readers hear only of the differences.
    pub fn replace(&self, mut items: Vec<T>) {
        items.sort_by_key(T::version);
        self.change(|state| {
            let listed: HashSet<&str> = items.iter().map(T::uid).collect();
            let gone = state.ranked.values().filter(|item| !listed.contains(item.uid()));
            for item in gone.cloned().collect::<Vec<_>>() {
                // When it went is not known, only that it was after all that has been seen.
                state.remove(item, state.version + 1);
            }
            items.into_iter().for_each(|item| state.put(item));
        });
        self.condition.send_replace(Condition::Loaded);
    }

    pub fn put(&self, item: T) {
        self.change(|state| state.put(item));
    }

    /// `last` is the object as it was deleted.
    pub fn remove(&self, last: T) {
        let version = last.version();
        self.change(|state| state.remove(Arc::new(last), version));
    }

    /// Tells those who wait for the first list why it has not come.
    pub fn note_failure(&self, why: String) {
        self.condition.send_modify(|condition| {
            if let Condition::Loading(last) = condition {
                *last = Some(why);
            }
        });
    }

    /// Returns once there has been a full list.
    pub async fn loaded(&self) -> Result<(), Error> {
        let mut condition = self.condition.subscribe();
        let has_news = condition.wait_for(|condition| !matches!(condition, Condition::Loading(None)));
        tokio::time::timeout(MAX_LOADING, has_news).await.ok();
        match &*condition.borrow() {
            Condition::Loaded => Ok(()),
            Condition::Loading(Some(why)) => Err(Code::Unavailable.error(format!("the server cannot list: {why}"))),
            Condition::Loading(None) => Err(Code::Unavailable.error("the server has only just started: try again")),
        }
    }

    /// Waits, for at most `patience`, until `is_settled` likes what is held under `uid`.
    pub async fn settle(&self, uid: &str, patience: Duration, is_settled: impl Fn(Option<&T>) -> bool) {
        let mut changes = self.condition.subscribe();
        let settled = async { while !is_settled(self.get(uid).as_deref()) && changes.changed().await.is_ok() {} };
        tokio::time::timeout(patience, settled).await.ok();
    }

    pub fn get(&self, uid: &str) -> Option<Arc<T>> {
        let state = self.read();
        state.turns.get(uid).map(|turn| Arc::clone(&state.changes[turn].item))
    }

    pub fn namespaces(&self) -> Vec<String> {
        self.read().by_namespace.keys().cloned().collect()
    }

    /// Shows `visit` the objects that rank after `after`, until it breaks. Returns the version that they stand at.
    pub fn scan(
        &self,
        namespace: Option<&str>,
        after: Option<&T::Rank>,
        visit: impl FnMut(&Arc<T>) -> ControlFlow<()>,
    ) -> u64 {
        let state = self.read();
        let ranked = namespace.map_or(Some(&state.ranked), |namespace| state.by_namespace.get(namespace));
        let range = (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        let _ = ranked.into_iter().flat_map(|ranked| ranked.range(range)).map(|(_, item)| item).try_for_each(visit);
        state.version
    }

    fn read(&self) -> RwLockReadGuard<'_, State<T>> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn change(&self, change: impl FnOnce(&mut State<T>)) {
        change(&mut self.state.write().unwrap_or_else(PoisonError::into_inner));
        self.condition.send_modify(|_| ());
    }
}

impl<T: Item> State<T> {
    fn put(&mut self, item: T) {
        let version = item.version();
        if self.turns.get(item.uid()).is_some_and(|turn| self.changes[turn].version == version) {
            return;
        }
        let (seat, first_version) = match self.take(item.uid()) {
            Some(last) => (last.seat, last.first_version),
            // With none free, there is a seat for each change and no more.
            None => (self.free_seats.pop().unwrap_or(self.changes.len()), version),
        };
        let item = Arc::new(item);
        self.ranked.insert(item.rank(), Arc::clone(&item));
        self.by_namespace.entry(item.namespace().to_owned()).or_default().insert(item.rank(), Arc::clone(&item));
        self.turns.insert(item.uid().to_owned(), self.turn + 1);
        self.record(Change { item, seat, first_version, version, is_deletion: false });
    }

    fn remove(&mut self, item: Arc<T>, version: u64) {
        let Some(last) = self.take(item.uid()) else { return };
        self.deleted_bytes += item.weight().max(MIN_DELETED_BYTES);
        self.record(Change { item, version, is_deletion: true, ..last });
        self.deletions.push_back(self.turn);
        while self.deleted_bytes > MAX_DELETED_BYTES
            && self.deletions.len() > 1
            && let Some((turn, oldest)) = self.deletions.pop_front().and_then(|turn| self.changes.remove_entry(&turn))
        {
            self.deleted_bytes -= oldest.item.weight().max(MIN_DELETED_BYTES);
            self.free_seats.push(oldest.seat);
            (self.forgotten_turn, self.forgotten_version) = (turn, oldest.version);
        }
    }

    fn record(&mut self, change: Change<T>) {
        self.turn += 1;
        self.version = self.version.max(change.version);
        self.changes.insert(self.turn, change);
    }

    /// Takes an object out of every index.
    fn take(&mut self, uid: &str) -> Option<Change<T>> {
        let last = self.changes.remove(&self.turns.remove(uid)?)?;
        let (rank, namespace) = (last.item.rank(), last.item.namespace());
        self.ranked.remove(&rank);
        let neighbours = self.by_namespace.get_mut(namespace)?;
        neighbours.remove(&rank);
        if neighbours.is_empty() {
            self.by_namespace.remove(namespace);
        }
        Some(last)
    }
}
