//! Laying the ignored parts of a live object over its manifest.

use serde_json::{Map, Value};

use super::Sides;
use super::mask::Mask;
use crate::diff::lists::twins;
use crate::shape::{Form, Shape};
use crate::value::{items, members};

/// One place on one side, and what is ignored from there on.
#[derive(Clone, Copy)]
struct Side<'a> {
    /// Null where there is nothing.
    value: &'a Value,
    mask: &'a Mask,
}

impl Side<'_> {
    fn field(self, name: &str) -> Self {
        Self { value: &self.value[name], mask: self.mask.field(name) }
    }

    fn item(self, index: usize) -> Self {
        Self { value: &self.value[index], mask: self.mask.item(index) }
    }

    /// The value with nothing in it that is ignored.
    fn heeded(self) -> Value {
        match self.value {
            _ if self.mask.is_whole => Value::Null,
            Value::Object(fields) => {
                let heeded = fields.keys().map(|name| (name.clone(), self.field(name).heeded()));
                heeded.filter(|(_, value)| !value.is_null()).collect()
            }
            Value::Array(items) => (0..items.len()).map(|index| self.item(index).heeded()).collect(),
            scalar => scalar.clone(),
        }
    }
}

pub(super) fn of(sides: &Sides, in_desired: &Mask, in_live: &Mask) -> Option<Value> {
    let (desired, live) = (Side { value: sides.desired, mask: in_desired }, Side { value: sides.live, mask: in_live });
    Overlay { is_custom: sides.is_custom }.value(desired, live, sides.shape)
}

#[derive(Clone, Copy)]
struct Overlay {
    is_custom: bool,
}

impl Overlay {
    /// `None` if neither git nor an ignored live field puts anything here.
    fn value(self, desired: Side, live: Side, shape: &Shape) -> Option<Value> {
        let given = |side: Side| Some(side.value.clone()).filter(|value| !value.is_null());
        match (desired.value, live.value) {
            _ if desired.mask.is_whole || live.mask.is_whole => given(live),
            _ if desired.mask.is_empty() && live.mask.is_empty() => given(desired),
            (Value::Object(_), _) | (Value::Null, Value::Object(_)) => self.object(desired, live, shape),
            (Value::Array(_), _) | (Value::Null, Value::Array(_)) => Some(self.list(desired, live, shape))
                .filter(|list| !list.is_empty() || desired.value.is_array())
                .map(Value::Array),
            _ => given(desired),
        }
    }

    fn object(self, desired: Side, live: Side, shape: &Shape) -> Option<Value> {
        let mut fields = Map::new();
        let only_live = members(live.value).filter(|(name, _)| desired.value.get(name).is_none());
        for (name, _) in members(desired.value).chain(only_live) {
            let (desired_field, live_field) = (desired.field(name), live.field(name));
            let is_plain_null = desired.value.get(name) == Some(&Value::Null);
            let value =
                self.value(desired_field, live_field, shape.field(name)).or(is_plain_null.then_some(Value::Null));
            fields.extend(value.map(|value| (name.clone(), value)));
        }
        let is_wanted = match (desired.value, live.value) {
            (Value::Object(given), Value::Null) => !fields.is_empty() || given.is_empty(),
            // A fragment of a built-in struct, such as a probe with only a timeout, would not be valid.
            (Value::Null, Value::Object(whole)) => {
                let may_be_partial = self.is_custom || matches!(shape.form(), Form::Map(_));
                !fields.is_empty() && (may_be_partial || fields == *whole)
            }
            _ => true,
        };
        is_wanted.then(|| fields.into())
    }

    fn list(self, desired: Side, live: Side, shape: &Shape) -> Vec<Value> {
        let pairs = pair_up(desired, live, shape);
        let mut list = Vec::new();
        for (index, twin) in pairs.iter().enumerate() {
            let item = desired.item(index);
            match twin {
                Some(twin) => list.extend(self.value(item, live.item(*twin), shape.item())),
                None if item.mask.is_whole => {}
                // A new item starts with git's values, as a new object does.
                None => list.push(item.value.clone()),
            }
        }
        for index in (0..items(live.value).len()).filter(|index| !pairs.contains(&Some(*index))) {
            let Side { value, mask } = live.item(index);
            if mask.is_whole || mask.is_anothers_item {
                list.insert(index.min(list.len()), value.clone());
            }
        }
        list
    }
}

/// For each desired item, the position of the live item that it stands for.
fn pair_up(desired: Side, live: Side, shape: &Shape) -> Vec<Option<usize>> {
    let (desired_items, live_items) = (items(desired.value), items(live.value));
    let [desired_heeded, live_heeded] =
        [desired, live].map(|side| Vec::from_iter((0..items(side.value).len()).map(|index| side.item(index).heeded())));
    let keys = shape.list().map(|list| &list.keys[..]).filter(|keys| !keys.is_empty());
    let is_named = desired_items.iter().chain(live_items).all(|item| item["name"].is_string());
    let mut pairs = match shape.list().filter(|_| keys.is_some()) {
        Some(list) => twins(desired_items, live_items, |item| list.identity(item)),
        None if is_named => twins(desired_items, live_items, |item| item["name"].clone()),
        None => twins(&desired_heeded, &live_heeded, Value::clone),
    };

    // Of the rest, an item was edited where it has no identity, or that is ignored. The two sides' go together in order.
    let has_identity = |heeded: &Value| match keys {
        Some(keys) => !heeded[&keys[0]].is_null(),
        None => is_named && !heeded["name"].is_null(),
    };
    let is_loose = |side: Side, heeded: &[Value], index: usize| {
        let mask = side.mask.item(index);
        !has_identity(&heeded[index]) && !mask.is_whole && !mask.is_anothers_item
    };
    let free =
        (0..live_items.len()).filter(|index| !pairs.contains(&Some(*index)) && is_loose(live, &live_heeded, *index));
    let mut free = Vec::from_iter(free).into_iter();
    for (index, pair) in pairs.iter_mut().enumerate() {
        if pair.is_none() && is_loose(desired, &desired_heeded, index) {
            *pair = free.next();
        }
    }
    pairs
}
