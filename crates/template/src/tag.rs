//! Finding `{{tags}}` in text.

use std::ops::Range;

pub(crate) const OPEN: &str = "{{";
pub(crate) const CLOSE: &str = "}}";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tag<'a> {
    /// Includes the braces.
    pub span: Range<usize>,
    pub kind: TagKind,
    /// The variable's name or the expression, trimmed.
    pub body: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TagKind {
    /// `{{name}}`
    Simple,
    /// `{{=expression}}`
    Expression,
}

/// The tags of `text`, in order. As in Argo, a tag ends at the first `}}`, even one inside quotes, so the tag of
/// `{{a.{{b}}}}` is `a.{{b`. A `{{` that is never closed is plain text.
pub fn tags(text: &str) -> impl Iterator<Item = Tag<'_>> {
    let mut position = 0;
    std::iter::from_fn(move || {
        let start = position + find_open(&text[position..])?;
        let (inside, _) = text[start + OPEN.len()..].split_once(CLOSE)?;
        position = start + OPEN.len() + inside.len() + CLOSE.len();
        let (kind, body) = match inside.strip_prefix('=') {
            Some(expression) => (TagKind::Expression, expression),
            None => (TagKind::Simple, inside),
        };
        Some(Tag { span: start..position, kind, body: body.trim() })
    })
}

/// Most strings have no tag, and a search for one byte needs none of the setup of a substring search.
fn find_open(text: &str) -> Option<usize> {
    text.match_indices('{').map(|(index, _)| index).find(|&index| text[index..].starts_with(OPEN))
}
