//! The tree of maps that an expression sees in a scope's flat names, built only as far as it is used.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use crate::error::{Result, invalid};
use crate::limits::VALUE_DEPTH;
use crate::{Scope, Value};

#[derive(Clone, Debug)]
pub(super) enum Place {
    Value(Value),
    /// The map of every variable below this name. The empty name is the whole scope.
    Branch(String),
}

impl Place {
    /// As in Argo, names below `name` hide its own value.
    pub(super) fn find(scope: &dyn Scope, name: &str) -> Option<Self> {
        if scope.visit(name, &mut |_, _| ControlFlow::Break(())).is_break() {
            Some(Self::Branch(name.to_owned()))
        } else {
            scope.get(name).map(Self::Value)
        }
    }

    /// Names are split at every dot, so no branch has a key that contains one.
    pub(super) fn child(scope: &dyn Scope, branch: &str, key: &str) -> Option<Self> {
        match branch {
            _ if key.contains('.') => None,
            "" => Self::find(scope, key),
            _ => Self::find(scope, &format!("{branch}.{key}")),
        }
    }
}

pub(super) fn build_branch(scope: &dyn Scope, branch: &str) -> Result<Value> {
    if branch.is_empty() {
        return Err(invalid!("$env can only be indexed or searched with `in`"));
    }
    let mut root = Tree::default();
    let outcome = scope.visit(branch, &mut |name, value| {
        let below = name.get(branch.len() + 1..).unwrap_or_default();
        if below.matches('.').count() >= VALUE_DEPTH.most {
            return ControlFlow::Break(());
        }
        below.split('.').fold(&mut root, |tree, key| tree.children.entry(key.to_owned()).or_default()).leaf = value;
        ControlFlow::Continue(())
    });
    if outcome.is_break() { Err(crate::Cause::Limit(VALUE_DEPTH)) } else { Ok(root.into_value()) }
}

#[derive(Default)]
struct Tree {
    leaf: Value,
    children: BTreeMap<String, Tree>,
}

impl Tree {
    fn into_value(self) -> Value {
        if self.children.is_empty() {
            return self.leaf;
        }
        Value::map(self.children.into_iter().map(|(key, child)| (key, child.into_value())))
    }
}
