//! The three-way merge of lists.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use super::merge::{Extras, Merge, Place, filled};
use super::past::Past;
use crate::shape::{List, Names};
use crate::value::{items, text};

impl Merge {
    pub(super) fn list(&self, desired: &[Value], live: &[Value], place: Place) -> Vec<Value> {
        match place.shape.merged_list(self.is_server_side) {
            Some(list) if place.extras == Extras::Kept => self.merged_list(desired, live, list, place),
            _ if desired.is_empty() && place.shape.is_filled_in && items(place.past.manifest).is_empty() => {
                live.to_vec()
            }
            _ => self.replaced_list(desired, live, place),
        }
    }

    fn replaced_list(&self, desired: &[Value], live: &[Value], place: Place) -> Vec<Value> {
        let is_aligned = place.past.manifest.as_array().is_some_and(|earlier| earlier.len() == desired.len());
        // With a record of what git set, the rest of an item is known to be somebody else's. In a built-in kind it
        // stays only if it came with our own write, since one more field can turn a rule or a policy around.
        let may_have_additions = is_aligned
            && match place.extras {
                Extras::Kept => !self.is_server_side && (self.is_custom || place.past.is_wholly_ours()),
                Extras::Tolerated => true,
                Extras::Dropped => false,
            };
        let merge_item = |(index, desired): (usize, &Value)| {
            let past = if is_aligned { place.past.position(index) } else { Past::NONE };
            let place = Place { shape: place.shape.item(), past, extras: Extras::Dropped, ..place };
            let Some(live) = live.get(index) else { return self.added_item(desired, place) };
            let merge = |extras| self.value(Some(desired), Some(live), Place { extras, ..place });
            if may_have_additions && merge(Extras::Tolerated).as_ref() == Some(live) {
                return live.clone();
            }
            match merge(Extras::Dropped) {
                Some(merged) if merged == *live || !self.is_custom => merged,
                // Its nulls and empty lists may mean something.
                _ if self.is_custom => filled(desired, place.shape),
                _ => desired.clone(),
            }
        };
        // Whatever goes from inside this list goes by any way of applying.
        let needed_patch = self.needs_patch.get();
        let merged = Vec::from_iter(desired.iter().enumerate().map(merge_item));
        self.needs_patch.set(needed_patch);
        // Admission may have added items to our own write, as it adds tolerations to a pod.
        let is_as_written = may_have_additions && place.past.is_wholly_ours() && live.starts_with(&merged);
        if is_as_written { live.to_vec() } else { merged }
    }

    fn merged_list(&self, desired: &[Value], live: &[Value], list: &List, place: Place) -> Vec<Value> {
        let earlier = items(place.past.manifest);
        let earlier_twins = twins(live, earlier, |item| list.identity(item));
        let place_of = |item: &Value, earlier_index: Option<usize>| {
            let past = place.past.item(&list.identity(item), earlier_index.map(|index| &earlier[index]));
            Place { shape: place.shape.item(), past, ..place }
        };

        let mut is_wanted = vec![false; live.len()];
        let mut ours = Vec::with_capacity(desired.len());
        for (item, twin) in desired.iter().zip(twins(desired, live, |item| list.identity(item))) {
            let place = place_of(item, twin.and_then(|index| earlier_twins[index]));
            let merged = self.value(Some(item), twin.map(|index| &live[index]), place);
            ours.push((twin, merged.unwrap_or_else(|| item.clone())));
            twin.inspect(|index| is_wanted[*index] = true);
        }
        if list.keys.is_empty() {
            // A set has no order to restore.
            ours.sort_by_key(|(twin, _)| twin.unwrap_or(usize::MAX));
        }

        let mut others = VecDeque::new();
        for (index, item) in live.iter().enumerate().filter(|(index, _)| !is_wanted[*index]) {
            if place_of(item, earlier_twins[index]).past.was_set(item) {
                continue;
            }
            if ours.iter().any(|(_, own)| clashes(own, item, list.names)) {
                self.needs_patch.set(true);
            } else {
                others.push_back((index, item.clone()));
            }
        }
        weave(ours, others)
    }
}

/// For each of `items`, the position among `candidates` of the one with its identity. Duplicates pair up in order.
pub(super) fn twins(items: &[Value], candidates: &[Value], identity: impl Fn(&Value) -> Value) -> Vec<Option<usize>> {
    let mut positions = HashMap::<Value, VecDeque<usize>>::new();
    for (index, candidate) in candidates.iter().enumerate() {
        positions.entry(identity(candidate)).or_default().push_back(index);
    }
    items.iter().map(|item| positions.get_mut(&identity(item))?.pop_front()).collect()
}

/// Whether the server would refuse a list with both, as it does once a port's number has been changed by hand.
fn clashes(own: &Value, other: &Value, names: Names) -> bool {
    let (own, other) = (text(&own["name"]), text(&other["name"]));
    match names {
        Names::Free => false,
        Names::Unique => own == other && !own.is_empty(),
        Names::Required => own == other || own.is_empty() || other.is_empty(),
    }
}

/// Git's items in git's order, with another's item ahead of one only if it was ahead of it before, as kubectl has it.
fn weave(ours: Vec<(Option<usize>, Value)>, mut others: VecDeque<(usize, Value)>) -> Vec<Value> {
    let mut woven = Vec::with_capacity(ours.len() + others.len());
    for (twin, item) in ours {
        while let Some((_, other)) = others.pop_front_if(|(index, _)| twin.is_some_and(|twin| *index < twin)) {
            woven.push(other);
        }
        woven.push(item);
    }
    woven.extend(others.into_iter().map(|(_, other)| other));
    woven
}
