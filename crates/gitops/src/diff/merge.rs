//! The three-way merge: what a live object becomes once git's manifest is applied to it.
//!
//! Wherever the manifest is already met, the result is the live value itself, defaults and spelling included. So an
//! object has drifted exactly if the result differs from it, and a patch that leads to the result ends the drift.

use std::cell::Cell;

use serde_json::{Map, Value};

use super::past::Past;
use super::spelling;
use crate::shape::{Form, Shape};
use crate::value::is_zero;

type Fields = Map<String, Value>;

pub(super) struct Merge {
    pub(super) is_custom: bool,
    pub(super) is_server_side: bool,
    /// A server-side apply alone would not lead to the result.
    pub(super) needs_patch: Cell<bool>,
}

/// What becomes of live fields that git does not set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extras {
    /// They stay, unless git used to set them.
    Kept,
    /// As `Kept`, inside an item of a list that is replaced whole.
    Tolerated,
    /// They go, unless the server would put them back: this is inside something that is replaced whole.
    Dropped,
}

#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub(super) shape: &'a Shape,
    pub(super) past: Past<'a>,
    pub(super) extras: Extras,
    /// The names of this field and of its parent.
    pub(super) names: [&'a str; 2],
}

impl<'a> Place<'a> {
    pub(super) fn root(shape: &'a Shape, past: Past<'a>) -> Self {
        Self { shape, past, extras: Extras::Kept, names: [""; 2] }
    }

    /// Whoever applies a null server-side, as Argo CD does, owns what the server puts in its place.
    fn is_filled_in_for_null(self, live: &Value) -> bool {
        let is_default_struct = live.is_object() && self.past.has_applied_no_part() && !self.shape.is_atomic();
        self.extras == Extras::Kept && self.past.manifest.is_null() && (self.shape.is_filled_in || is_default_struct)
    }

    fn field(self, name: &'a str) -> Self {
        Self { shape: self.shape.field(name), past: self.past.field(name), names: [name, self.names[0]], ..self }
    }
}

impl Merge {
    /// `None` is a field that is absent. A null in git sets nothing.
    pub(super) fn value(&self, desired: Option<&Value>, live: Option<&Value>, place: Place) -> Option<Value> {
        let desired = match desired {
            Some(Value::Null) if place.is_filled_in_for_null(live?) => return live.cloned(),
            None | Some(Value::Null) => return self.unset(live?, place),
            Some(desired) => desired,
        };
        let Some(live) = live.filter(|live| !live.is_null()) else {
            return self.added(desired, place).or(live.cloned());
        };
        match (desired, live) {
            (Value::Object(desired), Value::Object(live)) => {
                let merged = self.fields(desired, live, place);
                // A server-side apply that removes an object's last field removes the object too.
                self.needs_patch.update(|needs_patch| needs_patch || (merged.is_empty() && !live.is_empty()));
                Some(merged.into())
            }
            (Value::Array(desired), Value::Array(live)) => Some(self.list(desired, live, place).into()),
            _ if self.is_met(desired, live, place) => Some(live.clone()),
            _ => self.added(desired, place),
        }
    }

    fn is_met(&self, desired: &Value, live: &Value, place: Place) -> bool {
        let Place { shape, past, names: [_, parent], .. } = place;
        if self.is_custom {
            let form = if spelling::holds_quantities(parent) { &Form::Quantity } else { shape.form() };
            let is_unchanged_in_git = past.manifest.is_null() || past.manifest == desired;
            let is_metadata = matches!(parent, "labels" | "annotations");
            let form = if *form == Form::Bytes { &Form::Text } else { form };
            return spelling::is_stored_as(desired, live, form)
                || (is_unchanged_in_git && !is_metadata && spelling::is_respelled_as(desired, live));
        }
        // Where git has just turned a value into a zero, the server must choose anew.
        let was_chosen = shape.is_filled_in && past.manifest != live;
        let is_defaulted = was_chosen || (shape.drops_zero && shape.default.as_ref() == Some(live));
        spelling::is_stored_as(desired, live, shape.form()) || (is_zero(desired) && is_defaulted)
    }

    /// What the server stores of a value that has nothing to merge with.
    pub(super) fn added(&self, desired: &Value, place: Place) -> Option<Value> {
        let shape = place.shape;
        match desired {
            Value::Array(items) if items.is_empty() => None,
            Value::Object(fields) if matches!(shape.form(), Form::Map(_)) && fields.values().all(Value::is_null) => {
                None
            }
            _ if self.is_custom => Some(filled(desired, shape)),
            Value::Array(items) => {
                let place = |index| Place { shape: shape.item(), past: place.past.position(index), ..place };
                Some(items.iter().enumerate().map(|(index, item)| self.added_item(item, place(index))).collect())
            }
            Value::Object(fields) => {
                let fields = self.fields(fields, &Fields::new(), place);
                let is_nothing = fields.is_empty() && (matches!(shape.form(), Form::Map(_)) || shape.default.is_some());
                (!is_nothing).then(|| fields.into())
            }
            _ if shape.drops_zero && is_zero(desired) => None,
            _ => Some(desired.clone()),
        }
    }

    /// An item stays in its list even if it is empty.
    pub(super) fn added_item(&self, item: &Value, place: Place) -> Value {
        self.added(item, place).unwrap_or_else(|| item.clone())
    }

    /// What becomes of a live value that git does not set.
    fn unset(&self, live: &Value, place: Place) -> Option<Value> {
        let is_unwanted = match place.extras {
            Extras::Kept | Extras::Tolerated => place.past.was_set(live),
            Extras::Dropped => !place.shape.is_filled_in || place.past.was_set(live),
        };
        if !is_unwanted || live.is_null() || self.is_default(live, place) {
            return Some(live.clone());
        }
        // Others may have entries of their own in a map or a merged list.
        match (live, place.shape.form()) {
            (Value::Object(live), Form::Map(_)) => {
                let rest = self.fields(&Fields::new(), live, place);
                (!rest.is_empty() || live.is_empty()).then(|| rest.into())
            }
            (Value::Array(live), _) if live.is_empty() || place.shape.merged_list(self.is_server_side).is_some() => {
                let rest = self.list(&[], live, place);
                (!rest.is_empty() || live.is_empty()).then(|| rest.into())
            }
            _ => None,
        }
    }

    fn is_default(&self, live: &Value, place: Place) -> bool {
        let place = Place { past: Past::NONE, extras: Extras::Dropped, ..place };
        let default = place.shape.default.as_ref();
        default.is_some_and(|default| self.value(Some(default), Some(live), place).as_ref() == Some(live))
    }

    fn fields(&self, desired: &Fields, live: &Fields, mut place: Place) -> Fields {
        if self.is_server_side && place.shape.is_atomic() {
            place.extras = Extras::Dropped;
        }
        let mut merged = Fields::new();
        for name in live.keys().chain(desired.keys().filter(|name| !live.contains_key(*name))) {
            let (desired, live, below) = (desired.get(name), live.get(name), place.field(name));
            // The server drops a field that its kind does not have. It may be newer than our table, so it is sent once.
            let was_refused = !self.is_custom && live.is_none() && place.shape.known_field(name).is_none();
            if !(was_refused && desired == Some(below.past.manifest)) {
                merged.extend(self.value(desired, live, below).map(|value| (name.clone(), value)));
            }
        }
        if let Form::Struct(known) = place.shape.form() {
            self.uncouple(&known.coupled, desired, live, &mut merged);
        }
        merged
    }

    /// Drops the fields that would contradict a change of one that they are coupled with.
    fn uncouple(&self, coupled: &[String], desired: &Fields, live: &Fields, merged: &mut Fields) {
        let is_switched = |name: &String| match (live.get(name), merged.get(name)) {
            (Some(Value::Object(_)), Some(Value::Object(_))) | (Some(Value::Array(_)), Some(Value::Array(_))) => false,
            (before, after) => before != after,
        };
        if coupled.iter().any(is_switched) {
            let is_unset = |name: &&String| desired.get(*name).is_none_or(|given| given.is_null() || *given == "");
            for name in coupled.iter().filter(is_unset) {
                self.needs_patch.update(|needs_patch| needs_patch | merged.remove(name).is_some());
            }
        }
    }
}

/// A custom resource's value as the server stores it: whole, with its defaults.
pub(super) fn filled(desired: &Value, shape: &Shape) -> Value {
    let mut value = desired.clone();
    shape.fill(&mut value);
    value
}
