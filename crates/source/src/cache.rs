//! A map that forgets what was used longest ago.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// What an entry costs besides its value.
const OVERHEAD: u64 = 256;

/// A value that someone else still holds is neither counted nor dropped, since dropping it would free nothing. The
/// others weigh at most a quarter more than the budget.
pub(crate) struct Cache<K, V> {
    budget: u64,
    state: Mutex<State<K, V>>,
}

struct State<K, V> {
    entries: HashMap<K, Entry<V>>,
    clock: u64,
    added_since_sweep: u64,
}

struct Entry<V> {
    value: Arc<V>,
    weight: u64,
    used_at: u64,
}

/// Every critical section here leaves its data whole, so a panic elsewhere is no reason to stop.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<K: Hash + Eq, V> Cache<K, V> {
    pub(crate) fn new(budget: u64) -> Self {
        Self { budget, state: Mutex::new(State { entries: HashMap::new(), clock: 0, added_since_sweep: 0 }) }
    }

    pub(crate) fn get(&self, key: &K) -> Option<Arc<V>> {
        lock(&self.state).touch(key)
    }

    pub(crate) fn insert(&self, key: K, value: Arc<V>, weight: u64) {
        lock(&self.state).put(key, value, weight, self.budget);
    }

    /// For values that fill themselves: concurrent callers get the same one.
    pub(crate) fn get_or_default(&self, key: K, weight: u64) -> Arc<V>
    where
        V: Default,
    {
        let mut state = lock(&self.state);
        state.touch(&key).unwrap_or_else(|| {
            let value = Arc::default();
            state.put(key, Arc::clone(&value), weight, self.budget);
            value
        })
    }

    /// Records that a value has grown or shrunk.
    pub(crate) fn reweigh(&self, key: &K, weight: u64) {
        let mut state = lock(&self.state);
        if let Some(entry) = state.entries.get_mut(key) {
            let before = std::mem::replace(&mut entry.weight, weight + OVERHEAD);
            state.note_added((weight + OVERHEAD).saturating_sub(before), self.budget);
        }
    }
}

impl<K: Hash + Eq, V> State<K, V> {
    fn touch(&mut self, key: &K) -> Option<Arc<V>> {
        let entry = self.entries.get_mut(key)?;
        self.clock += 1;
        entry.used_at = self.clock;
        Some(Arc::clone(&entry.value))
    }

    fn put(&mut self, key: K, value: Arc<V>, weight: u64, budget: u64) {
        self.clock += 1;
        self.entries.insert(key, Entry { value, weight: weight + OVERHEAD, used_at: self.clock });
        self.note_added(weight + OVERHEAD, budget);
    }

    /// Sweeping seldom keeps the cost of an insertion constant on average.
    fn note_added(&mut self, weight: u64, budget: u64) {
        self.added_since_sweep += weight;
        if self.added_since_sweep <= budget / 4 {
            return;
        }
        self.added_since_sweep = 0;
        let is_idle = |entry: &Entry<V>| Arc::strong_count(&entry.value) == 1;
        let idle = self.entries.values().filter(|entry| is_idle(entry));
        let mut idle: Vec<_> = idle.map(|entry| (entry.used_at, entry.weight)).collect();
        idle.sort_unstable();
        let mut kept = 0;
        let first_too_many = idle.into_iter().rev().find(|(_, weight)| {
            kept += weight;
            kept > budget
        });
        if let Some((cutoff, _)) = first_too_many {
            self.entries.retain(|_, entry| entry.used_at > cutoff || !is_idle(entry));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_what_is_recent_or_held_and_no_more_than_its_budget_of_the_rest() {
        let cache = Cache::new(100_000);
        let held = Arc::new(0);
        cache.insert(0, Arc::clone(&held), 1_000_000);
        for key in 1..1_000 {
            cache.insert(key, Arc::new(key), 1_000 - OVERHEAD);
            assert!(cache.get(&1).is_some());
            assert!(lock(&cache.state).entries.len() <= 1 + 125);
        }
        assert_eq!([0, 2, 999].map(|key| cache.get(&key).is_some()), [true, false, true]);
    }
}
