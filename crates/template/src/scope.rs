//! Where variables come from.

use std::collections::BTreeMap;
use std::ops::{Bound, ControlFlow};

use crate::Value;

/// Variables by flat dotted name, looked up on demand: a scope may stand for 100,000 tasks.
///
/// A simple tag reads one name. An expression sees the names as a tree of maps, split at the dots. Where a name also
/// has names below it (`item` and `item.id`), the expression sees the map.
pub trait Scope {
    /// `Some(Value::Nil)` is an absent optional, such as the output of a skipped step.
    fn get(&self, name: &str) -> Option<Value>;

    /// Calls `each` with the full name and the value of every variable that starts with `prefix` and a dot, until it
    /// breaks. Most calls only ask whether there is any, so the first one should come cheaply.
    fn visit(&self, prefix: &str, each: &mut dyn FnMut(&str, Value) -> ControlFlow<()>) -> ControlFlow<()>;
}

/// A scope that stores its variables.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Variables(BTreeMap<String, Value>);

impl Variables {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn set(&mut self, name: impl Into<String>, value: impl Into<Value>) {
        self.0.insert(name.into(), value.into());
    }

    pub fn remove(&mut self, name: &str) -> Option<Value> {
        self.0.remove(name)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }
}

impl<N: Into<String>, V: Into<Value>> FromIterator<(N, V)> for Variables {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(variables: I) -> Self {
        Self(variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl Scope for Variables {
    fn get(&self, name: &str) -> Option<Value> {
        self.0.get(name).cloned()
    }

    fn visit(&self, prefix: &str, each: &mut dyn FnMut(&str, Value) -> ControlFlow<()>) -> ControlFlow<()> {
        let start = format!("{prefix}.");
        self.0
            .range::<str, _>((Bound::Included(start.as_str()), Bound::Unbounded))
            .take_while(|(name, _)| name.starts_with(&start))
            .try_for_each(|(name, value)| each(name, value.clone()))
    }
}

/// Scopes on top of one another. The first that has a name wins.
#[derive(Clone, Copy)]
pub struct Layers<'a>(pub &'a [&'a dyn Scope]);

impl Scope for Layers<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        self.0.iter().find_map(|layer| layer.get(name))
    }

    fn visit(&self, prefix: &str, each: &mut dyn FnMut(&str, Value) -> ControlFlow<()>) -> ControlFlow<()> {
        self.0.iter().enumerate().try_for_each(|(index, layer)| {
            let above = Layers(&self.0[..index]);
            layer.visit(prefix, &mut |name, value| match above.get(name) {
                Some(_) => ControlFlow::Continue(()),
                None => each(name, value),
            })
        })
    }
}
