//! A parsed template.

use std::collections::BTreeMap;

use crate::Value;
use crate::function::Function;

pub(super) struct Template {
    pub(super) body: Vec<Node>,
    pub(super) definitions: BTreeMap<String, Vec<Node>>,
}

pub(super) enum Node {
    Text(String),
    /// Prints its value, unless it gives it to a variable.
    Action(Pipeline),
    /// A chain of `if` or of `with`, and its last `else`.
    Choice {
        moves_dot: bool,
        branches: Vec<(Pipeline, Vec<Node>)>,
        otherwise: Vec<Node>,
    },
    Range {
        over: Pipeline,
        body: Vec<Node>,
        otherwise: Vec<Node>,
    },
    Include {
        offset: usize,
        name: String,
        data: Option<Pipeline>,
    },
    Break,
    Continue,
}

pub(super) struct Pipeline {
    /// Where its action starts in the source.
    pub(super) offset: usize,
    pub(super) variables: Vec<String>,
    /// Whether the variables are new (`:=`), as opposed to assigned (`=`).
    pub(super) declares: bool,
    pub(super) commands: Vec<Command>,
}

pub(super) struct Command {
    pub(super) head: Operand,
    pub(super) arguments: Vec<Operand>,
}

/// A term and the fields after it: `$cluster.metadata.labels`.
pub(super) struct Operand {
    pub(super) term: Term,
    pub(super) fields: Vec<String>,
}

pub(super) enum Term {
    Dot,
    Variable(String),
    Constant(Value),
    Function(&'static Function),
    /// `and` stops at the first false argument, and `or` at the first true one.
    ShortCircuit {
        stops_at: bool,
    },
    Group(Pipeline),
}
