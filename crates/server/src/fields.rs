//! The `fields` parameter: the paths to keep of an answer or, after a `-`, those to leave out.

use serde_json::{Map, Value};
use tiphys_operations::service::Nodes;

use crate::Failure;

const MAX_PATHS: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fields {
    keeps: bool,
    /// A path passes through lists. It is text, since the key of a label has dots too.
    paths: Vec<String>,
}

impl Fields {
    pub(crate) const ALL: Self = Self { keeps: false, paths: Vec::new() };

    pub(crate) fn parse(text: &str) -> Result<Self, Failure> {
        let listed = text.strip_prefix('-').unwrap_or(text).split(',').filter(|path| !path.is_empty());
        // A watch takes its paths with or without the way to the workflow.
        let paths: Vec<_> = listed.map(|path| path.trim_start_matches("result.object.").to_owned()).collect();
        if paths.len() > MAX_PATHS {
            return Err(Failure::invalid(format!("fields: more than the limit of {MAX_PATHS} paths")));
        }
        Ok(Self { keeps: !text.starts_with('-') && !paths.is_empty(), paths })
    }

    /// What is wanted of the value of `key`. `None` is nothing.
    pub(crate) fn within(&self, key: &str) -> Option<Self> {
        if self.paths.iter().any(|path| path == key) {
            return self.keeps.then_some(Self::ALL);
        }
        let below = self.paths.iter().filter_map(|path| path.strip_prefix(key)?.strip_prefix('.'));
        let paths: Vec<_> = below.map(str::to_owned).collect();
        (!self.keeps || !paths.is_empty()).then_some(Self { keeps: self.keeps, paths })
    }

    /// Of a workflow.
    pub(crate) fn nodes(&self) -> Nodes {
        match self.within("status").and_then(|status| status.within("nodes")) {
            Some(_) => Nodes::With,
            None => Nodes::Without,
        }
    }

    pub(crate) fn apply(&self, value: &mut Value) {
        match value {
            _ if *self == Self::ALL => {}
            Value::Array(items) => items.iter_mut().for_each(|item| self.apply(item)),
            Value::Object(fields) => fields.retain(|key, inner| self.within(key).map(|it| it.apply(inner)).is_some()),
            _ => {}
        }
    }

    /// Clients count on the three parts of a workflow, however empty.
    pub(crate) fn of_workflow(&self, mut workflow: Value) -> Value {
        self.apply(&mut workflow);
        if let Value::Object(fields) = &mut workflow {
            for part in ["metadata", "spec", "status"] {
                fields.entry(part).or_insert_with(|| Map::new().into());
            }
        }
        workflow
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn left(fields: &str) -> Value {
        let mut list = json!({"meta": 1, "metadata": 2, "items": [{"labels": {"a.b/c": "d", "e": "f"}, "spec": 3}]});
        Fields::parse(fields).unwrap().apply(&mut list);
        list
    }

    #[test]
    fn paths_are_kept_or_left_out_through_lists() {
        assert_eq!(left("metadata,items.labels.a.b/c"), json!({"metadata": 2, "items": [{"labels": {"a.b/c": "d"}}]}));
        assert_eq!(left("-meta,items.labels"), json!({"metadata": 2, "items": [{"spec": 3}]}));
        assert_eq!(left(""), left("-"));
    }

    #[test]
    fn nodes_are_unpacked_only_if_some_part_of_them_is_wanted() {
        let nodes = |fields| Fields::parse(fields).unwrap().nodes();
        assert_eq!(["", "status", "result.object.status.nodes.a", "-spec"].map(nodes), [Nodes::With; 4]);
        assert_eq!(["status.phase", "-status", "-status.nodes"].map(nodes), [Nodes::Without; 3]);
    }
}
