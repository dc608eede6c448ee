//! Go's `text/template` as ApplicationSets use it: with Sprig, and the few functions that Argo CD adds.

mod argo;
mod ast;
mod builtins;
mod lexer;
mod machine;
mod mutation;
mod parser;

use jiff::Timestamp;

pub use self::argo::{normalize_name, slug};
use self::ast::Template;
use crate::cache::Cache;
use crate::context::Context;
use crate::error::excerpt;
use crate::limits::GENERATION_STEPS;
use crate::{Cause, Value};

const CACHED_TEMPLATES: usize = 1024;

/// What `.key` gives when the map lacks the key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MissingKey {
    /// Nothing, which prints as `<no value>`.
    #[default]
    Invalid,
    /// The empty string in a map of strings, and nil in any other.
    Zero,
    Error,
}

impl MissingKey {
    pub fn from_option(option: &str) -> Option<Self> {
        match option.strip_prefix("missingkey=")? {
            "default" | "invalid" => Some(Self::Invalid),
            "zero" => Some(Self::Zero),
            "error" => Some(Self::Error),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum GoTemplateError {
    #[error("failed to parse template{}: {cause}", place(*.line, .near))]
    Parse { line: Option<usize>, near: String, cause: String },
    #[error("failed to execute go template{}: {cause}", place(*.line, .near))]
    Execute { line: Option<usize>, near: String, cause: String, is_missing_key: bool },
}

fn place(line: Option<usize>, near: &str) -> String {
    format!("{} at {near}", line.map(|line| format!(" in line {line}")).unwrap_or_default())
}

/// A cause, and the offset of the action in which it arose.
struct Fault {
    offset: usize,
    cause: Cause,
}

impl Fault {
    /// The line, if there are several, and the action.
    fn locate(&self, source: &str) -> (Option<usize>, String) {
        let (before, rest) = source.split_at_checked(self.offset).unwrap_or(("", source));
        let rest = rest.lines().next().unwrap_or_default();
        let action = rest.find("}}").map_or(rest, |end| &rest[..end + 2]);
        (source.contains('\n').then(|| before.matches('\n').count() + 1), excerpt(action).into_owned())
    }
}

/// Renders the templates of one generation, which share a budget. Each text is parsed once.
pub struct GoTemplates {
    templates: Cache<Template>,
    context: Context,
    spent: usize,
}

impl GoTemplates {
    /// `now` and `seed` are all that the functions of time and chance know.
    pub fn new(now: Timestamp, seed: u64) -> Self {
        let mut context = Context::default();
        context.set_ambient(now, seed);
        Self { templates: Cache::new(CACHED_TEMPLATES), context, spent: 0 }
    }

    /// Finds what is wrong whatever the data.
    pub fn check(source: &str) -> Result<(), GoTemplateError> {
        parse(source).map(drop)
    }

    pub fn render(&mut self, source: &str, data: &Value, missing_key: MissingKey) -> Result<String, GoTemplateError> {
        let template = self.templates.get_or_compile(source, parse)?;
        let output = match self.renew_budget() {
            Ok(()) => machine::run(&template, data, missing_key, &mut self.context),
            Err(cause) => Err(Fault { offset: 0, cause }),
        };
        output.map_err(|fault| {
            let (line, near) = fault.locate(source);
            let is_missing_key = matches!(fault.cause, Cause::MissingKey(_) | Cause::NoField { .. });
            GoTemplateError::Execute { line, near, cause: fault.cause.to_string(), is_missing_key }
        })
    }

    /// Searches `text` with a regular expression in Go's syntax.
    pub fn is_match(&mut self, pattern: &str, text: &str) -> Result<bool, Cause> {
        self.renew_budget()?;
        Ok(self.context.regex(pattern, text)?.is_match(text))
    }

    fn renew_budget(&mut self) -> Result<(), Cause> {
        self.spent = self.spent.saturating_add(self.context.spent());
        self.context.renew_budget();
        GENERATION_STEPS.check(self.spent)
    }
}

fn parse(source: &str) -> Result<Template, GoTemplateError> {
    parser::parse(source).map_err(|fault| {
        let (line, near) = fault.locate(source);
        GoTemplateError::Parse { line, near, cause: fault.cause.to_string() }
    })
}
