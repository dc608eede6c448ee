//! The expr language (expr-lang.org), with the functions that Argo adds.
//!
//! Source becomes tokens (`lexer`), then a tree (`parser`). A [`Program`] is bound to a scope (`binding`), which reads
//! the variables that it names, and the tree is walked (`machine`).

mod ast;
mod binding;
mod builtins;
mod lexer;
pub(crate) mod literal;
mod machine;
pub(crate) mod methods;
mod operators;
mod parser;
mod place;
mod predicates;

pub(crate) use ast::Program;
pub(crate) use binding::Bound;

use crate::Error;

/// A variable that an expression reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VariableUse {
    /// The flat name, as far as the text spells it out: `tasks['a-b'].status` gives `tasks.a-b.status`.
    pub name: String,
    /// `??` or `?.` allows it to be absent.
    pub guarded: bool,
    /// A computed member follows, as in `tasks[name]`, so `name` may be only the start of a variable's name.
    pub dynamic: bool,
}

/// The variables that `expression` reads, in order of appearance. Fails on bad syntax or an unknown function.
pub fn expression_variables(expression: &str) -> Result<Vec<VariableUse>, Error> {
    let program = Program::compile(expression).map_err(|cause| Error::expression(expression, cause))?;
    let mut seen = std::collections::HashSet::new();
    let paths = program.paths.iter().filter(|path| seen.insert((path.name(), path.is_guarded(), path.dynamic)));
    Ok(paths
        .map(|path| VariableUse { name: path.name().to_owned(), guarded: path.is_guarded(), dynamic: path.dynamic })
        .collect())
}
