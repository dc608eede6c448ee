//! Compiled forms, kept by their source text.

use std::collections::HashMap;
use std::sync::Arc;

/// Holds two generations. When the young one fills, it replaces the old one, so what is in use survives and what was
/// seen once (a `when` text of one loop item) is dropped, with no bookkeeping on a hit.
pub(crate) struct Cache<T> {
    young: HashMap<Box<str>, Arc<T>>,
    old: HashMap<Box<str>, Arc<T>>,
    young_bytes: usize,
    generation_entries: usize,
}

/// The source text that one generation may hold.
const GENERATION_BYTES: usize = 1 << 20;

impl<T> Cache<T> {
    pub(crate) fn new(generation_entries: usize) -> Self {
        Self { young: HashMap::new(), old: HashMap::new(), young_bytes: 0, generation_entries }
    }

    pub(crate) fn get_or_compile<E>(
        &mut self,
        source: &str,
        compile: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        if let Some(compiled) = self.young.get(source) {
            return Ok(Arc::clone(compiled));
        }
        let compiled = match self.old.remove(source) {
            Some(compiled) => compiled,
            None => Arc::new(compile(source)?),
        };
        if self.young.len() >= self.generation_entries || self.young_bytes >= GENERATION_BYTES {
            self.old = std::mem::take(&mut self.young);
            self.young_bytes = 0;
        }
        self.young_bytes += source.len();
        self.young.insert(source.into(), Arc::clone(&compiled));
        Ok(compiled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_form_in_use_survives_a_flood_of_others_and_the_cache_stays_bounded() {
        let mut cache = Cache::new(4);
        let mut compilations = 0;
        for round in 0..100 {
            let counted = |_: &str| {
                compilations += 1;
                Ok::<_, ()>(())
            };
            cache.get_or_compile("hot", counted).unwrap();
            cache.get_or_compile(&round.to_string(), |_| Ok::<_, ()>(())).unwrap();
        }
        assert_eq!(compilations, 1);
        assert!(cache.young.len() + cache.old.len() <= 8);
    }
}
