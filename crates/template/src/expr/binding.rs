//! A program with its variables looked up, which tells what is missing before anything runs.

use super::ast::{Path, Program};
use super::machine::Machine;
use super::place::Place;
use crate::context::Context;
use crate::error::{Result, invalid};
use crate::{Cause, Scope, Value};

pub(crate) struct Bound<'a> {
    pub(super) program: &'a Program,
    pub(super) scope: &'a dyn Scope,
    /// One for each of the program's paths.
    pub(super) bindings: Vec<Binding>,
    /// A later pass may have a variable that is missing, so its nil must not pass for an empty value.
    pub(crate) awaits_variables: bool,
}

/// How far a path leads.
pub(super) struct Binding {
    /// How many of its segments exist.
    pub(super) found: usize,
    /// What is at the last of those.
    pub(super) place: Place,
}

impl Binding {
    fn new(path: &Path, scope: &dyn Scope) -> Self {
        let plain_segments = (0..path.len()).take_while(|&index| !path.segment(index).contains('.')).count();
        // Longest first: the whole path is nearly always a variable, and then nothing else is looked up.
        let longest =
            (1..=plain_segments).rev().find_map(|count| Some((count, Place::find(scope, path.prefix(count))?)));
        let (mut found, mut place) = longest.unwrap_or((0, Place::Value(Value::Nil)));
        while found < path.len()
            && let Place::Value(Value::Map(entries)) = &place
            && let Some(member) = entries.get(path.segment(found))
        {
            (found, place) = (found + 1, Place::Value(member.clone()));
        }
        Self { found, place }
    }
}

impl<'a> Bound<'a> {
    pub(crate) fn new(program: &'a Program, scope: &'a dyn Scope) -> Self {
        let bindings = program.paths.iter().map(|path| Binding::new(path, scope)).collect();
        Self { program, scope, bindings, awaits_variables: false }
    }

    fn paths(&self) -> impl Iterator<Item = (&'a Path, &Binding)> {
        self.program.paths.iter().zip(&self.bindings)
    }

    /// The names that the program needs and the scope lacks: for each path, the longest first and then its missing
    /// prefixes.
    pub(crate) fn missing(&self) -> impl Iterator<Item = &'a str> {
        self.paths()
            .flat_map(|(path, binding)| (binding.found + 1..=path.required()).rev().map(|count| path.prefix(count)))
    }

    pub(crate) fn run(&self, context: &mut Context) -> Result<Value> {
        // expr refuses an unknown top-level name even in a branch that is not taken.
        if let Some((path, _)) = self.paths().find(|(path, binding)| path.checked && binding.found == 0) {
            return Err(Cause::MissingVariable(path.name().to_owned()));
        }
        context.renew_budget();
        Machine::new(self, context).evaluate(&self.program.root)
    }

    /// A failure that involves a nil is traced to the variable that the nil most likely came from.
    pub(crate) fn explain(&self, cause: Cause) -> Cause {
        let involves_nil = match &cause {
            Cause::Invalid(message) => message.contains(Value::Nil.type_name()),
            other => *other == Cause::Nil,
        };
        let mut suspects: Vec<_> = self.paths().filter(|_| involves_nil).collect();
        suspects.sort_by_key(|(path, _)| path.is_guarded());
        let blame = |(path, binding): (&Path, &Binding)| match &binding.place {
            Place::Value(Value::Nil) if binding.found > 0 => {
                Some(Cause::AbsentOptional(path.prefix(binding.found).to_owned()))
            }
            _ if binding.found == path.len() => None,
            Place::Branch(_) if self.scope.get(path.name()).is_some() => {
                let key = path.segment(binding.found);
                Some(invalid!("names are split at every dot: write ['{key}'] as ['{}']", key.replace('.', "']['")))
            }
            _ => Some(Cause::MissingVariable(path.name().to_owned())),
        };
        suspects.into_iter().find_map(blame).unwrap_or(cause)
    }
}
