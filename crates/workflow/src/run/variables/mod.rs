//! What `{{tags}}` and expressions can see, and the passes in which they are filled in.
//!
//! Variables are looked up in the nodes when asked for. Nothing is gathered ahead, so a step pays only for what it uses.

mod aggregate;
mod call;
mod globals;
mod steps;
mod view;

use std::ops::ControlFlow;

use tiphys_template::{Scope, Value};

pub(super) use self::aggregate::Aggregate;
pub(super) use self::call::Locals;
pub(super) use self::globals::fixed_globals;
pub(super) use self::steps::Viewer;
pub(super) use self::view::{Rigour, View};

type Visitor<'a> = dyn FnMut(&str, Value) -> ControlFlow<()> + 'a;

fn is_under(name: &str, prefix: &str) -> bool {
    name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with('.'))
}

/// Whether any name under `family` can also be under `prefix`.
fn overlaps(family: &str, prefix: &str) -> bool {
    family == prefix || is_under(family, prefix) || is_under(prefix, family)
}

/// [`Scope::visit`] for a scope that can list its names more cheaply than their values.
fn visit_names(
    scope: &dyn Scope,
    names: impl IntoIterator<Item = impl AsRef<str>>,
    prefix: &str,
    each: &mut Visitor<'_>,
) -> ControlFlow<()> {
    names.into_iter().filter(|name| is_under(name.as_ref(), prefix)).try_for_each(|name| {
        scope.get(name.as_ref()).map_or(ControlFlow::Continue(()), |value| each(name.as_ref(), value))
    })
}

/// The stored form of a time, which has whole seconds.
fn rfc3339(time: jiff::Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}
