//! Substitution, in Argo's passes.
//!
//! The order matters, because a value that one pass inserts may hold a tag for the next: first the global and local
//! variables, then the inputs, then earlier steps, then the loop's item.

use std::borrow::Cow;
use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value as JsonValue;
use tiphys_api::json::Json;
use tiphys_api::workflow::{Artifact, Inputs, Outputs};
use tiphys_template::{Error, Evaluator, Layers, Scope, Strictness, TagKind, Value, Variables};

use super::call::{InputScope, LocalScope, Locals};
use super::globals::Globals;
use super::steps::{StepScope, Viewer};
use crate::run::boundary::BoundaryId;
use crate::run::context::{Context, Volatility};

/// Each pass sees its own variables and those of the passes before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Pass {
    Globals,
    Inputs,
    Steps,
    Extra,
}

/// What happens to a tag that cannot be filled in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::run) enum Rigour {
    /// It stays text.
    Lenient,
    /// A step's or item's variable must exist. Others stay text, for the called template to fill in.
    Steps,
    /// Also, every expression must have a value, since nothing comes after.
    Final,
}

/// The variables in sight from one place of the workflow.
pub(in crate::run) struct View<'a> {
    cx: &'a Context,
    globals: Globals<'a>,
    locals: LocalScope<'a>,
    inputs: InputScope<'a>,
    steps: StepScope<'a>,
    /// The item, or whatever else the caller adds.
    extra: Variables,
    /// Random values follow from the run, the place and the order of use, so a rebuilt run draws the same ones.
    place: (&'a str, &'static str),
    uses: Cell<u64>,
}

impl<'a> View<'a> {
    /// Only the global variables. `purpose` tells apart the uses at one node.
    pub(in crate::run) fn new(cx: &'a Context, node_name: &'a str, purpose: &'static str) -> Self {
        Self {
            cx,
            globals: Globals { cx, fixed_only: false },
            locals: LocalScope { locals: None, before_steps: false },
            inputs: InputScope { inputs: None, outputs: None },
            steps: StepScope { cx, within: None, with_artifacts: false },
            extra: Variables::new(),
            place: (node_name, purpose),
            uses: Cell::new(0),
        }
    }

    /// For the spec itself: only the variables that never change, and the time of the run's start.
    pub(in crate::run) fn at_start(cx: &'a Context) -> Self {
        Self { globals: Globals { cx, fixed_only: true }, ..Self::new(cx, "", "spec") }
    }

    pub(in crate::run) fn with_locals(mut self, locals: &'a Locals) -> Self {
        self.locals.locals = Some(locals);
        self
    }

    pub(in crate::run) fn with_inputs(mut self, inputs: Option<&'a Inputs>, declared: &'a Outputs) -> Self {
        self.inputs = InputScope { inputs, outputs: Some(declared) };
        self
    }

    /// From inside a steps or DAG template.
    pub(in crate::run) fn within(mut self, boundary: BoundaryId, viewer: Viewer) -> Self {
        let cx = self.cx;
        let boundary = cx.boundary(boundary);
        self.locals = LocalScope { locals: Some(&boundary.locals), before_steps: true };
        self.steps.within = Some((boundary, viewer));
        self.with_inputs(cx.nodes[boundary.node].inputs.as_deref(), &boundary.definition.template.outputs)
    }

    pub(in crate::run) fn without_steps(mut self) -> Self {
        self.steps.within = None;
        self
    }

    pub(in crate::run) fn with_extra(mut self, extra: Variables) -> Self {
        self.extra = extra;
        self
    }

    fn run<T>(
        &self,
        steps: &StepScope<'_>,
        pass: Pass,
        action: impl FnOnce(&mut Evaluator, &dyn Scope) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let layers: [&dyn Scope; 5] = [&self.extra, steps, &self.inputs, &self.locals, &self.globals];
        let scope = Layers(&layers[Pass::Extra as usize - pass as usize..]);
        let started = self.cx.head.status.started_at.as_ref().filter(|_| self.globals.fixed_only);
        let now = started.and_then(|time| jiff::Timestamp::from_second(time.0.as_second()).ok());

        let mut evaluator = self.cx.evaluator.borrow_mut();
        evaluator.set_ambient(now.unwrap_or(self.cx.now), self.next_seed());
        let outcome = action(&mut evaluator, &scope);
        if evaluator.take_ambient_use().clock {
            self.cx.depends_on(Volatility::CLOCK);
        }
        outcome
    }

    fn next_seed(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.cx.head.metadata.uid, self.place, self.uses.replace(self.uses.get() + 1)).hash(&mut hasher);
        hasher.finish()
    }

    fn passes(&self, rigour: Rigour) -> impl Iterator<Item = (Pass, Strictness<'static>)> {
        let require =
            |prefixes| if rigour == Rigour::Lenient { Strictness::Lenient } else { Strictness::Require(prefixes) };
        [
            Some((Pass::Globals, Strictness::Lenient)),
            self.inputs.outputs.map(|_| (Pass::Inputs, Strictness::Lenient)),
            self.steps.within.map(|_| (Pass::Steps, require(&["steps", "tasks"][..]))),
            (!self.extra.is_empty()).then(|| (Pass::Extra, require(&["item"]))),
            (rigour == Rigour::Final).then_some((Pass::Extra, Strictness::Final)),
        ]
        .into_iter()
        .flatten()
    }

    fn apply<'t>(
        &self,
        text: &'t str,
        passes: impl Iterator<Item = (Pass, Strictness<'static>)>,
    ) -> Result<Cow<'t, str>, Error> {
        let mut text = Cow::Borrowed(text);
        for (pass, strictness) in passes {
            if !text.contains("{{") {
                break;
            }
            let filled = self.run(&self.steps, pass, |it, scope| it.substitute(&text, scope, strictness))?;
            if let Cow::Owned(filled) = filled {
                text = Cow::Owned(filled);
            }
        }
        Ok(text)
    }

    pub(in crate::run) fn describe(&self, error: &Error) -> String {
        match error.missing_variable().and_then(|name| self.steps.explain(name)) {
            Some(reason) => format!("{error}: {reason}"),
            None => error.to_string(),
        }
    }

    pub(in crate::run) fn try_text<'t>(&self, text: &'t str, rigour: Rigour) -> Result<Cow<'t, str>, Error> {
        self.apply(text, self.passes(rigour))
    }

    pub(in crate::run) fn text<'t>(&self, text: &'t str, rigour: Rigour) -> Result<Cow<'t, str>, String> {
        self.try_text(text, rigour).map_err(|error| self.describe(&error))
    }

    pub(in crate::run) fn fill(&self, text: &mut String, rigour: Rigour) -> Result<(), String> {
        if let Cow::Owned(filled) = self.text(text, rigour)? {
            *text = filled;
        }
        Ok(())
    }

    /// Fills in every string and key.
    pub(in crate::run) fn json(&self, json: &mut JsonValue, rigour: Rigour) -> Result<(), String> {
        match json {
            JsonValue::String(text) => self.fill(text, rigour),
            JsonValue::Array(items) => items.iter_mut().try_for_each(|item| self.json(item, rigour)),
            JsonValue::Object(fields) => {
                if fields.keys().any(|key| key.contains("{{")) {
                    let renamed = std::mem::take(fields)
                        .into_iter()
                        .map(|(key, value)| Ok((self.text(&key, rigour)?.into_owned(), value)));
                    *fields = renamed.collect::<Result<_, String>>()?;
                }
                fields.values_mut().try_for_each(|value| self.json(value, rigour))
            }
            JsonValue::Null | JsonValue::Bool(_) | JsonValue::Number(_) => Ok(()),
        }
    }

    pub(in crate::run) fn typed<T: Json>(&self, value: &T, rigour: Rigour) -> Result<T, String> {
        let mut json = value.to_json();
        self.json(&mut json, rigour)?;
        T::from_json(json).map_err(|error| error.to_string())
    }

    /// The value of a `valueFrom.parameter`: a variable, in braces or not, which must exist.
    pub(in crate::run) fn reference(&self, text: &str) -> Result<String, String> {
        if let Some(value) = self.steps.get(text.trim()).filter(|value| !value.is_nil()) {
            return Ok(value.to_text());
        }
        let value = self.text(text, Rigour::Final)?;
        if value == text && text.contains("{{") {
            Err(format!("Unable to resolve {text}"))
        } else {
            Ok(value.into_owned())
        }
    }

    /// Whether the text is one tag and nothing else, for an output that a skipped step never gave.
    pub(in crate::run) fn is_absent_optional(&self, text: &str) -> bool {
        let passes = self.passes(Rigour::Lenient).take_while(|(pass, _)| *pass < Pass::Steps);
        let Ok(text) = self.apply(text, passes) else { return false };
        sole_tag(&text).is_some_and(|(kind, name)| kind == TagKind::Simple && self.steps.get(name) == Some(Value::Nil))
    }

    /// An expression field may hold tags too.
    pub(in crate::run) fn try_evaluate(&self, expression: &str) -> Result<Value, Error> {
        let expression = self.try_text(expression, Rigour::Lenient)?;
        self.run(&self.steps, Pass::Extra, |evaluator, scope| evaluator.evaluate(&expression, scope))
    }

    pub(in crate::run) fn evaluate(&self, expression: &str) -> Result<Value, String> {
        self.try_evaluate(expression).map_err(|error| self.describe(&error))
    }

    pub(in crate::run) fn holds(&self, expression: &str) -> Result<bool, Error> {
        let expression = self.try_text(expression, Rigour::Lenient)?;
        self.run(&self.steps, Pass::Extra, |evaluator, scope| evaluator.evaluate_bool(&expression, scope))
    }

    pub(in crate::run) fn when(&self, text: &str) -> Result<bool, String> {
        self.cx.evaluator.borrow_mut().when(text).map_err(|error| error.to_string())
    }

    /// The artifact that a `from` names, if it exists.
    pub(in crate::run) fn artifact_from(&self, from: &str) -> Result<Option<Artifact>, String> {
        let from = self.text(from, Rigour::Lenient)?;
        match sole_tag(from.trim()) {
            Some((TagKind::Expression, expression)) => self.artifact_from_expression(expression),
            Some((TagKind::Simple, name)) => Ok(self.steps.artifact(name)),
            None => Ok(self.steps.artifact(from.trim())),
        }
    }

    pub(in crate::run) fn artifact_from_expression(&self, expression: &str) -> Result<Option<Artifact>, String> {
        let expression = self.text(expression, Rigour::Lenient)?;
        let steps = StepScope { with_artifacts: true, ..self.steps };
        match self.run(&steps, Pass::Extra, |evaluator, scope| evaluator.evaluate(&expression, scope)) {
            Ok(Value::Nil) => Ok(None),
            Ok(value @ Value::Map(_)) => {
                Artifact::from_json_str(&value.to_text()).map(Some).map_err(|it| it.to_string())
            }
            Ok(_) => Err(format!("fromExpression `{expression}` does not give an artifact")),
            Err(error) if error.missing_variable().is_some() => Ok(None),
            Err(error) => Err(self.describe(&error)),
        }
    }
}

fn sole_tag(text: &str) -> Option<(TagKind, &str)> {
    tiphys_template::tags(text).next().filter(|tag| tag.span == (0..text.len())).map(|tag| (tag.kind, tag.body))
}
