//! Merging lists, and the order that results.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{Directive, PATCH, PatchError, PatchErrorKind, Schema, Strategy, literal, merge_into};
use crate::Segment;

/// The position of each identity's first appearance in a list.
pub(super) type Ranks = HashMap<Value, usize>;

/// What makes two items the same item.
#[derive(Clone, Copy)]
pub(super) enum Identity {
    Field(&'static str),
    WholeValue,
}

impl Identity {
    pub(super) fn of(strategy: Strategy) -> Self {
        match strategy {
            Strategy::Keyed { key, .. } => Self::Field(key),
            Strategy::Nested(_) | Strategy::Set | Strategy::Replace => Self::WholeValue,
        }
    }

    fn get(self, item: &Value) -> &Value {
        match self {
            Self::Field(key) => &item[key],
            Self::WholeValue => item,
        }
    }

    pub(super) fn ranks<'a>(self, items: impl IntoIterator<Item = &'a Value>) -> Ranks {
        let mut ranks = Ranks::new();
        for (rank, item) in items.into_iter().enumerate() {
            ranks.entry(self.get(item).clone()).or_insert(rank);
        }
        ranks
    }
}

pub(super) fn merge_keyed(
    items: &mut Vec<Value>,
    patch: &[Value],
    key: &'static str,
    schema: Schema,
) -> Result<(), PatchError> {
    let identity = Identity::Field(key);
    let mut deleted = HashSet::new();
    let mut edits = Vec::new();
    for (index, item) in patch.iter().enumerate() {
        let here = |error: PatchError| error.under(Segment::Index(index));
        let no_key = || here(PatchErrorKind::NoMergeKey(key).into());
        let fields = item.as_object().ok_or_else(no_key)?;
        match Directive::of(fields).map_err(here)? {
            Some(Directive::Replace) => {
                *items = patch.iter().filter(|item| item.get(PATCH).is_none()).map(literal).collect();
                return Ok(());
            }
            Some(Directive::Delete) => drop(deleted.insert(fields.get(key).ok_or_else(no_key)?)),
            None => edits.push((index, fields.get(key).ok_or_else(no_key)?, fields)),
        }
    }

    items.retain(|item| !deleted.contains(identity.get(item)));
    let before = identity.ranks(&*items);
    let mut positions = before.clone();
    for &(index, id, fields) in &edits {
        let position = *positions.entry(id.clone()).or_insert_with(|| {
            items.push(Value::Null);
            items.len() - 1
        });
        merge_into(&mut items[position], fields, schema).map_err(|error| error.under(Segment::Index(index)))?;
    }
    arrange(items, &identity.ranks(edits.iter().map(|(index, ..)| &patch[*index])), &before, identity);
    Ok(())
}

pub(super) fn merge_set(items: &mut Vec<Value>, patch: &[Value]) {
    let identity = Identity::WholeValue;
    let before = identity.ranks(&*items);
    let mut seen = HashSet::new();
    items.extend_from_slice(patch);
    items.retain(|item| seen.insert(item.clone()));
    arrange(items, &identity.ranks(patch), &before, identity);
}

pub(super) fn delete_scalars(list: Option<&mut Value>, unwanted: &[Value]) {
    if let Some(Value::Array(items)) = list {
        let unwanted: HashSet<&Value> = unwanted.iter().collect();
        items.retain(|item| !unwanted.contains(item));
    }
}

/// A patch's items must appear in its `$setElementOrder` list, in the same order.
pub(super) fn check_order(patch: &[Value], order: &[Value], identity: Identity) -> Result<(), PatchError> {
    let mut remaining = order.iter();
    let mut edits = patch.iter().filter(|item| item.get(PATCH).is_none());
    let in_order = edits.all(|item| remaining.any(|listed| identity.get(listed) == identity.get(item)));
    if in_order || order.is_empty() { Ok(()) } else { Err(PatchErrorKind::OrderMismatch.into()) }
}

/// Puts the items that the patch names in the `wanted` order, and weaves the others in.
///
/// An unnamed item goes ahead of a named one only if it was ahead of it `before`. So new items come first, which
/// matters to `$(VAR)` references in `env`.
pub(super) fn arrange(items: &mut Vec<Value>, wanted: &Ranks, before: &Ranks, identity: Identity) {
    let rank = |ranks: &Ranks, item: &Value| ranks.get(identity.get(item)).copied();
    let (mut named, mut others): (Vec<_>, Vec<_>) = items.drain(..).partition(|item| rank(wanted, item).is_some());
    named.sort_by_cached_key(|item| rank(wanted, item));
    others.sort_by_cached_key(|item| rank(before, item));
    let mut others = others.into_iter().peekable();
    for item in named {
        let old_rank = rank(before, &item);
        while let Some(other) = others.next_if(|other| old_rank.is_some() && rank(before, other) < old_rank) {
            items.push(other);
        }
        items.push(item);
    }
    items.extend(others);
}
