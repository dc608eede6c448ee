//! A document's values with their positions.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::Span;

/// An alias shares its anchor's node, so a tree is never larger than its text.
#[derive(Debug)]
pub(super) struct Node {
    pub(super) span: Span,
    pub(super) content: Content,
}

#[derive(Debug)]
pub(super) enum Content {
    Text(String),
    /// A null, a boolean or a number, and how it was written.
    Literal {
        value: Value,
        spelling: Box<str>,
    },
    List(Vec<Arc<Node>>),
    Object(BTreeMap<String, Entry>),
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) key_span: Span,
    pub(super) node: Arc<Node>,
    /// Brought in by `<<`, so meant to be overridden.
    pub(super) is_merged: bool,
}

impl Node {
    pub(super) fn to_value(&self) -> Value {
        match &self.content {
            Content::Text(text) => text.as_str().into(),
            Content::Literal { value, .. } => value.clone(),
            Content::List(items) => items.iter().map(|item| item.to_value()).collect(),
            Content::Object(entries) => entries.iter().map(|(key, entry)| (key, entry.node.to_value())).collect(),
        }
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self.content, Content::Literal { value: Value::Null, .. })
    }

    pub(super) fn entries(&self) -> Option<&BTreeMap<String, Entry>> {
        if let Content::Object(entries) = &self.content { Some(entries) } else { None }
    }

    pub(super) fn items(&self) -> Option<&[Arc<Self>]> {
        if let Content::List(items) = &self.content { Some(items) } else { None }
    }

    pub(super) fn field(&self, key: &str) -> Option<&Self> {
        Some(&self.entries()?.get(key)?.node)
    }

    /// A scalar's text as it was written.
    pub(super) fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) => Some(text),
            Content::Literal { spelling, .. } if !self.is_null() => Some(spelling),
            Content::Literal { .. } | Content::List(_) | Content::Object(_) => None,
        }
    }
}
