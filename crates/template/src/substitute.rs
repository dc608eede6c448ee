//! One pass of substitution. What a pass inserts is not scanned again until the next pass.

use std::borrow::Cow;

use serde_json::Value as Json;

use crate::expr::Bound;
use crate::limits::VALUE_BYTES;
use crate::tag::{CLOSE, OPEN};
use crate::{Cause, Error, Evaluator, Scope, Tag, TagKind, Value, go, tags};

/// What a pass does with a tag that it cannot resolve. A simple tag that names an absent optional is always an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness<'a> {
    /// An unknown tag, or an expression that fails or is nil, stays text for a later pass.
    Lenient,
    /// A missing variable under these prefixes is an error, and so is a failing expression whose variables are all
    /// known. The rest stays text.
    Require(&'a [&'a str]),
    /// Every expression must evaluate. An unknown simple tag stays text, since it may be another tool's.
    Final,
}

impl Strictness<'_> {
    fn requires(self, name: &str) -> bool {
        let Self::Require(prefixes) = self else { return false };
        prefixes
            .iter()
            .filter_map(|prefix| name.strip_prefix(prefix))
            .any(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

/// Variables that only a later pass sets. An expression must wait for them even if it could run now, as
/// `workflow.status == "Failed"` could.
const LATE_VARIABLES: [&str; 8] = [
    "item",
    "retries",
    "lastRetry.exitCode",
    "lastRetry.status",
    "lastRetry.duration",
    "lastRetry.message",
    "workflow.status",
    "workflow.failures",
];

impl Evaluator {
    /// Borrows `text` unless a tag was replaced.
    pub fn substitute<'t>(
        &mut self,
        text: &'t str,
        scope: &dyn Scope,
        strictness: Strictness<'_>,
    ) -> Result<Cow<'t, str>, Error> {
        Pass::new(self, scope, strictness).text(text)
    }

    /// Substitutes in every string and key, in place. After an error, `value` may be partly substituted.
    pub fn substitute_json(
        &mut self,
        value: &mut Json,
        scope: &dyn Scope,
        strictness: Strictness<'_>,
    ) -> Result<(), Error> {
        Pass::new(self, scope, strictness).json(value)
    }
}

struct Pass<'a> {
    evaluator: &'a mut Evaluator,
    scope: &'a dyn Scope,
    strictness: Strictness<'a>,
    inserted_bytes: usize,
}

impl<'a> Pass<'a> {
    fn new(evaluator: &'a mut Evaluator, scope: &'a dyn Scope, strictness: Strictness<'a>) -> Self {
        Self { evaluator, scope, strictness, inserted_bytes: 0 }
    }

    fn json(&mut self, value: &mut Json) -> Result<(), Error> {
        match value {
            Json::String(text) => {
                if let Cow::Owned(replaced) = self.text(text)? {
                    *text = replaced;
                }
            }
            Json::Array(items) => items.iter_mut().try_for_each(|item| self.json(item))?,
            Json::Object(entries) => {
                entries.values_mut().try_for_each(|entry| self.json(entry))?;
                if entries.keys().any(|key| tags(key).next().is_some()) {
                    for (key, entry) in std::mem::take(entries) {
                        entries.insert(self.text(&key)?.into_owned(), entry);
                    }
                }
            }
            Json::Null | Json::Bool(_) | Json::Number(_) => {}
        }
        Ok(())
    }

    fn text<'t>(&mut self, text: &'t str) -> Result<Cow<'t, str>, Error> {
        let mut output = String::new();
        let mut copied = 0;
        for tag in tags(text) {
            let Some((start, replacement)) = self.resolve(text, &tag)? else { continue };
            self.inserted_bytes += replacement.len();
            VALUE_BYTES.check(self.inserted_bytes).map_err(|cause| failure(&tag, cause))?;
            output.push_str(&text[copied..start]);
            output.push_str(&replacement);
            copied = tag.span.end;
        }
        Ok(if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(output + &text[copied..]) })
    }

    /// The text that replaces the tag, and the offset from which it does so.
    fn resolve(&mut self, text: &str, tag: &Tag<'_>) -> Result<Option<(usize, String)>, Error> {
        let whole = |replacement| (tag.span.start, replacement);
        if tag.kind == TagKind::Expression {
            return Ok(self.expression(tag.body).map_err(|cause| failure(tag, cause))?.map(whole));
        }
        if let Some(replacement) = self.variable(tag.body)? {
            return Ok(Some(whole(replacement)));
        }
        // In `{{a.{{b}}}}` this pass replaces the inner tag, which leaves `{{a.x}}` for the next.
        let inside = &text[tag.span.start + OPEN.len()..tag.span.end - CLOSE.len()];
        if let Some((outer, inner)) = inside.rsplit_once(OPEN)
            && !outer.is_empty()
            && let Some(replacement) = self.variable(inner)?
        {
            return Ok(Some((tag.span.start + OPEN.len() + outer.len(), replacement)));
        }
        // Artifact references are resolved apart from text, where `optional` can excuse a missing one.
        if self.strictness.requires(tag.body) && !tag.body.contains(".outputs.artifacts.") {
            return Err(Error::UnresolvedTag { name: tag.body.to_owned() });
        }
        Ok(None)
    }

    fn variable(&self, name: &str) -> Result<Option<String>, Error> {
        match self.scope.get(name) {
            Some(Value::Nil) => Err(Error::AbsentOptional { name: name.to_owned() }),
            value => Ok(value.map(|value| value.to_text())),
        }
    }

    fn expression(&mut self, source: &str) -> Result<Option<String>, Cause> {
        let program = match (self.evaluator.compile(source), self.strictness) {
            (Ok(program), _) => program,
            (Err(_), Strictness::Lenient) | (Err(Cause::UnknownFunction(_)), Strictness::Require(_)) => {
                return Ok(None);
            }
            (Err(cause), _) => return Err(cause),
        };
        let mut bound = Bound::new(&program, self.scope);
        bound.awaits_variables = self.strictness != Strictness::Final && bound.missing().next().is_some();
        if let Some(name) = bound.missing().find(|name| self.strictness.requires(name)) {
            return Err(Cause::MissingVariable(name.to_owned()));
        }
        let outcome = match bound.missing().find(|name| LATE_VARIABLES.contains(name)) {
            Some(name) => Err(Cause::MissingVariable(name.to_owned())),
            None => bound.run(&mut self.evaluator.context).and_then(|value| match value {
                Value::Nil => Err(Cause::Nil),
                value => go::json::text(&value),
            }),
        };
        match (outcome, self.strictness) {
            (Ok(text), _) => Ok(Some(text)),
            (Err(_), Strictness::Lenient) => Ok(None),
            (Err(_), Strictness::Require(_)) if bound.missing().next().is_some() => Ok(None),
            (Err(cause), _) => Err(bound.explain(cause)),
        }
    }
}

fn failure(tag: &Tag<'_>, cause: Cause) -> Error {
    match tag.kind {
        TagKind::Simple => Error::Substitution { name: tag.body.to_owned(), cause },
        TagKind::Expression => Error::expression(tag.body, cause),
    }
}
