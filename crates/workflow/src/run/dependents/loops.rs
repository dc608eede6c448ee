//! Which items of a loop are the same with new parameters.

use tiphys_api::json::Json;
use tiphys_api::k8s::IntOrString;
use tiphys_api::workflow::{NodeStatus, Sequence};

use super::changes::{Changes, Reads};
use crate::run::item::Item;
use crate::run::plan::Items;

/// For each position of the list, whether it has the item that it had. `None` if the list reads nothing that changed.
pub(super) fn unchanged(items: &Items, changes: &Changes) -> Option<Vec<bool>> {
    let lists = match items {
        Items::List(list) => {
            let same: Vec<_> = list.as_array()?.iter().map(|item| !changes.affect_json(item)).collect();
            return same.contains(&false).then_some(same);
        }
        Items::Param(text) if changes.affect(&Reads::of_text(text)) => {
            changes.before_and_after(text).map(|(old, new)| (Item::parse_list(&old), Item::parse_list(&new)))
        }
        Items::Sequence(sequence) if changes.affect_json(&sequence.to_json()) => {
            sequences(sequence, changes).map(|(old, new)| (Item::sequence(&old), Item::sequence(&new)))
        }
        Items::Param(_) | Items::Sequence(_) => return None,
    };
    let Some((Ok(old), Ok(new))) = lists else { return Some(Vec::new()) };
    (old != new).then(|| old.iter().zip(&new).map(|(old, new)| old == new).collect())
}

fn sequences(sequence: &Sequence, changes: &Changes) -> Option<(Sequence, Sequence)> {
    let (mut old, mut new) = (sequence.clone(), sequence.clone());
    (old.format, new.format) = changes.before_and_after(&sequence.format)?;
    for bound in [(&mut old.count, &mut new.count), (&mut old.start, &mut new.start), (&mut old.end, &mut new.end)] {
        if let (Some(IntOrString::String(old)), Some(IntOrString::String(new))) = bound {
            (*old, *new) = changes.before_and_after(old)?;
        }
    }
    Some((old, new))
}

/// The position of an item's node, if it is one of the loop of this name.
pub(super) fn position(item: &NodeStatus, name: &str) -> Option<usize> {
    item.name.strip_prefix(name)?.strip_prefix('(')?.split_once(':')?.0.parse().ok()
}
