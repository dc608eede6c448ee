//! Answers that are kept for a short while.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::OnceCell;

/// Past this many the stale ones go, and if that does not make room, all.
const CAPACITY: usize = 10_000;

type Entry<V> = (Instant, Arc<OnceCell<V>>);

pub(super) struct Memo<K, V> {
    lifetime: Duration,
    entries: Mutex<HashMap<K, Entry<V>>>,
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    pub(super) fn new(lifetime: Duration) -> Self {
        Self { lifetime, entries: Mutex::default() }
    }

    /// Those who ask at once share one answer. A failure is not kept.
    pub(super) async fn get<E>(&self, key: K, ask: impl Future<Output = Result<V, E>>) -> Result<V, E> {
        self.cell(key).get_or_try_init(|| ask).await.cloned()
    }

    pub(super) async fn get_or_make(&self, key: K, make: impl FnOnce() -> V) -> V {
        self.cell(key).get_or_init(|| async { make() }).await.clone()
    }

    fn cell(&self, key: K) -> Arc<OnceCell<V>> {
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        let is_fresh = |(since, _): &Entry<V>| since.elapsed() < self.lifetime;
        if let Some((_, cell)) = entries.get(&key).filter(|entry| is_fresh(entry)) {
            return Arc::clone(cell);
        }
        if entries.len() >= CAPACITY {
            entries.retain(|_, entry| is_fresh(entry) && entry.1.initialized());
            if entries.len() >= CAPACITY / 2 {
                entries.clear();
            }
        }
        Arc::clone(&entries.entry(key).insert_entry((Instant::now(), Arc::default())).get().1)
    }
}
