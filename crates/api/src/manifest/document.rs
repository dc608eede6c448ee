//! One resource of a file: its fields, their positions, and its typed form.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::Span;
use super::builder::Tree;
use super::node::{Entry, Node};
use crate::json::{FieldProblem, FieldProblemKind, Json};
use crate::{FieldPath, Segment, names};

#[derive(Clone, Debug)]
pub struct Document {
    root: Arc<Node>,
    api_version: String,
    kind: String,
    duplicates: Vec<Problem>,
}

/// Where a field is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// `None` for the root and for list items.
    pub key: Option<Span>,
    /// A quoted scalar's span includes its quotes. An alias has the span of its anchor's value.
    pub value: Span,
    /// False when the field is absent, and this is its nearest ancestor.
    pub is_exact: bool,
}

/// A fault in a document that did not stop it from being read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub path: FieldPath,
    pub span: Span,
    pub kind: FieldProblemKind,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        FieldProblem { path: self.path.clone(), kind: self.kind.clone() }.fmt(f)
    }
}

/// As much of a resource as could be read. A wrong value is left unset.
#[derive(Clone, Debug)]
pub struct Decoded<T> {
    pub value: T,
    /// In the order of the text.
    pub problems: Vec<Problem>,
}

impl<T> Decoded<T> {
    pub fn errors(&self) -> impl Iterator<Item = &Problem> {
        self.problems.iter().filter(|problem| !problem.kind.is_warning())
    }
}

impl Document {
    pub(super) fn new(Tree { root, duplicates }: Tree) -> Self {
        let text = |key| root.field(key).and_then(Node::text).unwrap_or_default().to_owned();
        Self { api_version: text("apiVersion"), kind: text("kind"), root, duplicates }
    }

    /// Adds this document to `documents`, or its items if it is a list.
    pub(super) fn flatten_into(self, documents: &mut Vec<Self>) {
        // A custom kind may be called `AllowList`.
        let has_body = ["spec", "status"].iter().any(|key| self.root.field(key).is_some());
        let is_list = |items: &Node| items.items().is_some() || (items.is_null() && !has_body);
        let (items, prefix) = match (self.root.items(), self.root.field("items")) {
            (Some(items), _) => (items, FieldPath::root()),
            (None, Some(items)) if self.kind.ends_with("List") && is_list(items) => {
                (items.items().unwrap_or_default(), FieldPath::root().key("items"))
            }
            _ => return documents.push(self),
        };
        let mut duplicates = vec![Vec::new(); items.len()];
        for problem in self.duplicates {
            if let Some([Segment::Index(index), rest @ ..]) = problem.path.segments().strip_prefix(prefix.segments())
                && let Some(of_item) = duplicates.get_mut(*index)
            {
                of_item.push(Problem { path: rest.iter().cloned().collect(), ..problem });
            }
        }
        for (root, duplicates) in items.iter().zip(duplicates).filter(|(root, _)| !root.is_null()) {
            let mut item = Self::new(Tree { root: Arc::clone(root), duplicates });
            // The API server leaves the type out of the items of a `WorkflowList`.
            if item.kind.is_empty() {
                self.kind.strip_suffix("List").unwrap_or_default().clone_into(&mut item.kind);
                item.api_version.clone_from(&self.api_version);
            }
            item.flatten_into(documents);
        }
    }

    /// Empty when there is none.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// Empty when there is none.
    pub fn api_version(&self) -> &str {
        &self.api_version
    }

    /// False for another project's resource that has the same kind as one of Argo's.
    pub fn may_be_argo(&self) -> bool {
        self.api_version.split_once('/').is_none_or(|(group, _)| group == names::GROUP)
    }

    /// The `name`, or failing that the `generateName`.
    pub fn name(&self) -> Option<&str> {
        let metadata = self.root.field("metadata")?;
        ["name", "generateName"].iter().find_map(|key| metadata.field(key)?.text())
    }

    pub fn span(&self) -> Span {
        self.root.span.clone()
    }

    pub fn to_value(&self) -> Value {
        self.root.to_value()
    }

    /// Finds a field, or its nearest ancestor that is written.
    pub fn locate(&self, path: &FieldPath) -> Location {
        let steps = self.descend(path);
        let (node, key) = steps.last().map_or((&*self.root, None), |step| (step.node, step.key));
        let key = key.map(|(_, entry)| entry.key_span.clone());
        Location { key, value: node.span.clone(), is_exact: steps.len() == path.segments().len() }
    }

    /// Reads the document as a `T`, and reports every problem.
    pub fn decode<T: Json>(&self) -> Decoded<T> {
        let (mut value, found) = T::from_json_with_problems(self.to_value());
        if let Some(respelt) = self.with_original_spellings(&found) {
            value = T::from_json_with_problems(respelt).0;
        }
        let mut problems: Vec<_> = found
            .into_iter()
            .filter(|problem| !self.is_as_written(problem))
            .map(|problem| self.place(problem))
            .collect();
        problems.extend_from_slice(&self.duplicates);
        problems.sort_by_key(|problem| problem.span.start);
        Decoded { value, problems }
    }

    /// The document with each unquoted scalar that stands for a string as it was written: `1.10`, not `1.1`.
    fn with_original_spellings(&self, problems: &[FieldProblem]) -> Option<Value> {
        let mut document = None;
        for problem in problems.iter().filter(|problem| matches!(problem.kind, FieldProblemKind::Unquoted { .. })) {
            let steps = self.descend(&problem.path);
            let root = document.get_or_insert_with(|| self.to_value());
            let slot = steps.iter().try_fold(root, |value, step| match step.key {
                Some((key, _)) => value.get_mut(key),
                None => value.get_mut(step.index),
            });
            if let Some((slot, text)) = slot.zip(steps.last().and_then(|step| step.node.text())) {
                *slot = text.into();
            }
        }
        document
    }

    fn is_as_written(&self, problem: &FieldProblem) -> bool {
        let FieldProblemKind::Normalized { read } = &problem.kind else { return false };
        self.descend(&problem.path).last().and_then(|step| step.node.text()) == Some(read)
    }

    fn place(&self, FieldProblem { path, kind }: FieldProblem) -> Problem {
        let kind = match kind {
            FieldProblemKind::WrongCase { written, field } if !argo_ignores_case_at(&path) => {
                FieldProblemKind::UnknownField { name: written, suggestion: Some(field) }
            }
            other => other,
        };
        let Location { key, value, .. } = self.locate(&path);
        Problem { span: key.filter(|_| kind.concerns_key()).unwrap_or(value), path, kind }
    }

    /// The nodes along `path`, as far as it leads.
    fn descend(&self, path: &FieldPath) -> Vec<Step<'_>> {
        let mut node = &*self.root;
        let steps = path.segments().iter().map_while(|segment| {
            let step = Step::take(node, segment)?;
            node = step.node;
            Some(step)
        });
        steps.collect()
    }
}

/// A node, and the key or index that leads to it from its parent.
struct Step<'a> {
    node: &'a Node,
    key: Option<(&'a String, &'a Entry)>,
    index: usize,
}

impl<'a> Step<'a> {
    /// Paths use a field's proper spelling, which the text may have in another case.
    fn take(from: &'a Node, segment: &Segment) -> Option<Self> {
        match segment {
            Segment::Index(index) => Some(Self { node: from.items()?.get(*index)?, key: None, index: *index }),
            Segment::Key(wanted) => {
                let entries = from.entries()?;
                let (key, entry) = (entries.get_key_value(wanted))
                    .or_else(|| entries.iter().find(|(key, _)| key.eq_ignore_ascii_case(wanted)))?;
                Some(Self { node: &entry.node, key: Some((key, entry)), index: 0 })
            }
        }
    }
}

/// Argo's loader is strict about case, except below a step's own fields, where it hands over to a laxer decoder.
fn argo_ignores_case_at(path: &FieldPath) -> bool {
    path.segments().windows(5).any(
        |window| matches!(window, [Segment::Key(key), Segment::Index(_), Segment::Index(_), _, _] if key == "steps"),
    )
}
