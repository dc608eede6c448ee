//! Assembles trees from the events of either syntax, within the limits.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::error::Fault;
use super::node::{Content, Entry, Node};
use super::{ErrorKind, FREE_ALIASED_VALUES, MAX_ALIAS_RATIO, MAX_BYTES, MAX_DEPTH, MAX_VALUES, Problem, Span};
use crate::wire::{FieldProblemKind, MAX_REPORT_BYTES};
use crate::{FieldPath, Segment};

/// The id of an anchor, if the value has one.
pub(super) type Anchor = Option<usize>;

/// One document.
pub(super) struct Tree {
    pub(super) root: Arc<Node>,
    pub(super) duplicates: Vec<Problem>,
}

/// The size of a value with its aliases expanded.
#[derive(Clone, Copy, Default)]
struct Extent {
    values: usize,
    bytes: usize,
    depth: usize,
}

/// A list or an object whose end has not come yet.
struct Open {
    span: Span,
    anchor: Anchor,
    extent: Extent,
    body: Body,
}

enum Body {
    List(Vec<Arc<Node>>),
    Object { entries: BTreeMap<String, Entry>, pending: Option<Key> },
}

/// A key that awaits its value.
enum Key {
    Named(String, Span),
    Merge,
}

#[derive(Default)]
pub(super) struct Builder {
    trees: Vec<Tree>,
    open: Vec<Open>,
    anchors: BTreeMap<usize, (Arc<Node>, Extent)>,
    duplicates: Vec<Problem>,
    written_values: usize,
    aliased_values: usize,
    report_bytes: usize,
    bytes: usize,
}

impl Builder {
    pub(super) fn finish(self) -> Vec<Tree> {
        self.trees
    }

    pub(super) fn checkpoint(&self) -> usize {
        self.trees.len()
    }

    /// Drops what was built since the checkpoint. The work still counts against the limits.
    pub(super) fn rewind(&mut self, checkpoint: usize) {
        self.trees.truncate(checkpoint);
        self.abandon_document();
    }

    pub(super) fn abandon_document(&mut self) {
        self.open.clear();
        self.anchors.clear();
        self.duplicates.clear();
    }

    pub(super) fn scalar(&mut self, content: Content, span: Span, anchor: Anchor) -> Result<(), Fault> {
        let node = Node { span, content };
        let values = usize::from(self.awaited_key().is_none());
        let bytes = node.text().map_or(0, str::len);
        self.count_written(values, &node.span)?;
        self.bytes += bytes;
        self.complete(node, Extent { values, bytes, depth: 0 }, anchor)
    }

    /// Takes an unquoted `<<` as the merge key, if it stands where a key does.
    pub(super) fn try_merge_key(&mut self) -> bool {
        self.awaited_key().map(|key| *key = Some(Key::Merge)).is_some()
    }

    pub(super) fn open_list(&mut self, span: Span, anchor: Anchor) -> Result<(), Fault> {
        self.push(Body::List(Vec::new()), span, anchor)
    }

    pub(super) fn open_object(&mut self, span: Span, anchor: Anchor) -> Result<(), Fault> {
        if self.awaited_key().is_some()
            && let Some(outer) = self.open.last().filter(|outer| outer.span.start + 1 == span.start)
        {
            return Err(ErrorKind::UnquotedTag.at(outer.span.start..span.end));
        }
        self.push(Body::Object { entries: BTreeMap::new(), pending: None }, span, anchor)
    }

    /// Ends the innermost list or object. A block has no closing bracket, and ends with its last value.
    pub(super) fn close(&mut self, bracket_end: Option<usize>) -> Result<(), Fault> {
        let Some(Open { span, anchor, extent, body }) = self.open.pop() else { return Ok(()) };
        let content = match body {
            Body::List(items) => Content::List(items),
            Body::Object { entries, .. } => Content::Object(entries),
        };
        self.complete(Node { span: span.start..bracket_end.unwrap_or(span.end), content }, extent, anchor)
    }

    pub(super) fn alias(&mut self, anchor: usize, span: Span) -> Result<(), Fault> {
        let Some((node, extent)) = self.anchors.get(&anchor).cloned() else {
            return Err(ErrorKind::AliasCycle.at(span));
        };
        self.aliased_values += extent.values;
        self.bytes += extent.bytes;
        if self.aliased_values > FREE_ALIASED_VALUES + MAX_ALIAS_RATIO * self.written_values
            || self.aliased_values + self.written_values > MAX_VALUES
            || self.bytes > MAX_BYTES
        {
            return Err(ErrorKind::ExcessiveAliasing.at(span));
        }
        if self.open.len() + extent.depth > MAX_DEPTH {
            return Err(ErrorKind::TooDeep.at(span));
        }
        self.attach(node, extent, span)
    }

    fn awaited_key(&mut self) -> Option<&mut Option<Key>> {
        match &mut self.open.last_mut()?.body {
            Body::Object { pending: pending @ None, .. } => Some(pending),
            _ => None,
        }
    }

    fn count_written(&mut self, values: usize, span: &Span) -> Result<(), Fault> {
        self.written_values += values;
        let fits = self.written_values + self.aliased_values <= MAX_VALUES;
        if fits { Ok(()) } else { Err(ErrorKind::TooManyValues.at(span.clone())) }
    }

    fn push(&mut self, body: Body, span: Span, anchor: Anchor) -> Result<(), Fault> {
        if self.open.len() == MAX_DEPTH {
            return Err(ErrorKind::TooDeep.at(span));
        }
        self.count_written(1, &span)?;
        self.open.push(Open { span, anchor, extent: Extent { values: 1, bytes: 0, depth: 1 }, body });
        Ok(())
    }

    fn complete(&mut self, node: Node, extent: Extent, anchor: Anchor) -> Result<(), Fault> {
        let (span, node) = (node.span.clone(), Arc::new(node));
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, (Arc::clone(&node), extent));
        }
        self.attach(node, extent, span)
    }

    /// Puts a finished value into its parent. `span` is where it stands, which for an alias is not the node's.
    fn attach(&mut self, node: Arc<Node>, extent: Extent, span: Span) -> Result<(), Fault> {
        let Some(parent) = self.open.last_mut() else {
            if !node.is_null() {
                self.trees.push(Tree { root: node, duplicates: std::mem::take(&mut self.duplicates) });
            }
            self.abandon_document();
            return Ok(());
        };
        parent.span.end = parent.span.end.max(span.end);
        parent.extent.values += extent.values;
        parent.extent.bytes += extent.bytes;
        parent.extent.depth = parent.extent.depth.max(extent.depth + 1);
        match &mut parent.body {
            Body::List(items) => items.push(node),
            Body::Object { pending, .. } => match pending.take() {
                None => *pending = Some(Key::Named(key_text(&node).ok_or(ErrorKind::BadKey.at(span.clone()))?, span)),
                Some(Key::Named(key, key_span)) => {
                    self.insert(key, Entry { key_span, node, is_merged: false }, None)?
                }
                Some(Key::Merge) => self.merge(&node, span)?,
            },
        }
        Ok(())
    }

    /// Of several merged objects the first wins. Kubernetes lets all of them override the keys above the `<<`.
    fn merge(&mut self, node: &Arc<Node>, span: Span) -> Result<(), Fault> {
        for source in node.items().unwrap_or(std::slice::from_ref(node)).iter().rev() {
            for (key, entry) in source.entries().ok_or(ErrorKind::BadMerge.at(span.clone()))? {
                self.insert(key.clone(), Entry { is_merged: true, ..entry.clone() }, Some(&span))?;
            }
        }
        Ok(())
    }

    fn insert(&mut self, key: String, entry: Entry, merged_at: Option<&Span>) -> Result<(), Fault> {
        let Some((Open { body: Body::Object { entries, .. }, .. }, ancestors)) = self.open.split_last_mut() else {
            return Ok(());
        };
        if entries.get(&key).is_some_and(|earlier| !earlier.is_merged) {
            let span = merged_at.unwrap_or(&entry.key_span).clone();
            let path = ancestors.iter().filter_map(Open::next_segment).collect::<FieldPath>().key(&key);
            self.report_bytes += path.segments().iter().map(Segment::footprint).sum::<usize>();
            if self.report_bytes > MAX_REPORT_BYTES {
                return Err(ErrorKind::TooManyDuplicates.at(span));
            }
            self.duplicates.push(Problem { path, span, kind: FieldProblemKind::DuplicateKey(key.clone()) });
        }
        entries.insert(key, entry);
        Ok(())
    }
}

impl Open {
    /// Where the value that is being read will go.
    fn next_segment(&self) -> Option<Segment> {
        match &self.body {
            Body::List(items) => Some(Segment::Index(items.len())),
            Body::Object { pending: Some(Key::Named(key, _)), .. } => Some(Segment::Key(key.clone())),
            Body::Object { .. } => None,
        }
    }
}

/// JSON has only string keys, so `on:` becomes `"true"` and `0x10:` becomes `"16"`.
fn key_text(node: &Node) -> Option<String> {
    match &node.content {
        Content::Text(text) => Some(text.clone()),
        Content::Literal { value: value @ (Value::Bool(_) | Value::Number(_)), .. } => Some(value.to_string()),
        Content::Literal { .. } | Content::List(_) | Content::Object(_) => None,
    }
}
