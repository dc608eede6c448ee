//! The entry point: compiles on first use, then runs.

use std::sync::Arc;

use jiff::Timestamp;

use crate::cache::Cache;
use crate::context::Context;
use crate::error::invalid;
use crate::expr::{Bound, Program};
use crate::{AmbientUse, Cause, Error, Scope, Value, when};

const CACHED_EXPRESSIONS: usize = 1024;

/// Runs tags, expressions and conditions. Keep one for as long as the same texts recur.
pub struct Evaluator {
    programs: Cache<Program>,
    pub(crate) context: Context,
}

impl Default for Evaluator {
    fn default() -> Self {
        Self { programs: Cache::new(CACHED_EXPRESSIONS), context: Context::default() }
    }
}

impl std::fmt::Debug for Evaluator {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Evaluator").finish_non_exhaustive()
    }
}

impl Evaluator {
    /// Until [`Self::set_ambient`], the time is the Unix epoch and the seed is 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets what `now()` returns, and restarts the random sequence from `seed`.
    pub fn set_ambient(&mut self, now: Timestamp, seed: u64) {
        self.context.set_ambient(now, seed);
    }

    /// What was read since the last call.
    pub fn take_ambient_use(&mut self) -> AmbientUse {
        self.context.take_ambient_use()
    }

    /// Evaluates expr with Argo's functions and `sprig.*`. The result may be nil.
    pub fn evaluate(&mut self, expression: &str, scope: &dyn Scope) -> Result<Value, Error> {
        let outcome = self.compile(expression).and_then(|program| {
            let bound = Bound::new(&program, scope);
            bound.run(&mut self.context).map_err(|cause| bound.explain(cause))
        });
        outcome.map_err(|cause| Error::expression(expression, cause))
    }

    pub fn evaluate_bool(&mut self, expression: &str, scope: &dyn Scope) -> Result<bool, Error> {
        match self.evaluate(expression, scope)? {
            Value::Bool(result) => Ok(result),
            other => {
                let cause = invalid!("unable to cast expression result '{}' to bool", other.to_go_string());
                Err(Error::expression(expression, cause))
            }
        }
    }

    /// Argo's `when`, after substitution. The empty text is true.
    pub fn when(&mut self, text: &str) -> Result<bool, Error> {
        when::evaluate(text, &mut self.context)
    }

    pub(crate) fn compile(&mut self, expression: &str) -> Result<Arc<Program>, Cause> {
        self.programs.get_or_compile(expression, Program::compile)
    }
}
