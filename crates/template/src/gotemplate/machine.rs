//! Runs a template.

use super::ast::{Command, Node, Operand, Pipeline, Template, Term};
use super::{Fault, MissingKey, mutation};
use crate::context::Context;
use crate::error::{Result, invalid};
use crate::expr::methods;
use crate::function::Function;
use crate::limits::{BYTES_PER_STEP, RANGE_ITEMS, TEMPLATE_DEPTH, VALUE_BYTES};
use crate::{Cause, Value};

/// The dot is kept among the variables, under a name that no other can have.
const DOT: &str = ".";

pub(super) fn run(
    template: &Template,
    data: &Value,
    missing_key: MissingKey,
    context: &mut Context,
) -> Result<String, Fault> {
    let (variables, output) = (Vec::new(), String::new());
    let mut machine = Machine { template, missing_key, context, variables, output, offset: 0, depth: 0 };
    match machine.enter(&template.body, data.clone()) {
        Ok(()) => Ok(machine.output),
        Err(cause) => Err(Fault { offset: machine.offset, cause }),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Onward,
    Break,
    Continue,
}

struct Machine<'a> {
    template: &'a Template,
    missing_key: MissingKey,
    context: &'a mut Context,
    variables: Vec<(&'a str, Value)>,
    output: String,
    offset: usize,
    depth: usize,
}

impl<'a> Machine<'a> {
    fn enter(&mut self, body: &'a [Node], data: Value) -> Result<()> {
        self.scoped(|machine| {
            machine.variables.extend([("$", data.clone()), (DOT, data)]);
            machine.list(body).map(drop)
        })
    }

    fn scoped<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let scope = self.variables.len();
        let outcome = self.nested(run)?;
        self.variables.truncate(scope);
        Ok(outcome)
    }

    fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        TEMPLATE_DEPTH.check(self.depth)?;
        self.context.spend(1)?;
        let outcome = run(self)?;
        self.depth -= 1;
        Ok(outcome)
    }

    fn list(&mut self, nodes: &'a [Node]) -> Result<Flow> {
        for node in nodes {
            let flow = self.node(node)?;
            if flow != Flow::Onward {
                return Ok(flow);
            }
        }
        Ok(Flow::Onward)
    }

    fn node(&mut self, node: &'a Node) -> Result<Flow> {
        match node {
            Node::Text(text) => self.write(text)?,
            Node::Action(pipeline) => match self.pipeline(pipeline)? {
                _ if !pipeline.variables.is_empty() => {}
                Value::Nil => self.write("<no value>")?,
                value => self.write(&value.to_go_string())?,
            },
            Node::Choice { moves_dot, branches, otherwise } => {
                return self.scoped(|machine| machine.choose(*moves_dot, branches, otherwise));
            }
            Node::Range { over, body, otherwise } => {
                return self.scoped(|machine| machine.range(over, body, otherwise));
            }
            Node::Include { offset, name, data } => {
                self.offset = *offset;
                let body = self.template.definitions.get(name);
                let body = body.ok_or_else(|| invalid!("template {name:?} not defined"))?;
                let data = data.as_ref().map(|data| self.pipeline(data)).transpose()?;
                self.enter(body, data.into())?;
            }
            Node::Break => return Ok(Flow::Break),
            Node::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Onward)
    }

    fn write(&mut self, text: &str) -> Result<()> {
        self.context.spend(1 + text.len() / BYTES_PER_STEP)?;
        VALUE_BYTES.check(self.output.len() + text.len())?;
        self.output.push_str(text);
        Ok(())
    }

    fn choose(
        &mut self,
        moves_dot: bool,
        branches: &'a [(Pipeline, Vec<Node>)],
        otherwise: &'a [Node],
    ) -> Result<Flow> {
        for (condition, body) in branches {
            let value = self.pipeline(condition)?;
            if !value.is_zero() {
                self.variables.extend(moves_dot.then_some((DOT, value)));
                return self.list(body);
            }
        }
        self.list(otherwise)
    }

    fn range(&mut self, over: &'a Pipeline, body: &'a [Node], otherwise: &'a [Node]) -> Result<Flow> {
        let collection = self.pipeline(over)?;
        let entries: Box<dyn Iterator<Item = (Value, Value)>> = match &collection {
            Value::Nil => return self.list(otherwise),
            Value::List(items) => Box::new(items.iter().enumerate().map(|(index, item)| (index.into(), item.clone()))),
            Value::Map(entries) => Box::new(entries.iter().map(|(key, entry)| (key.into(), entry.clone()))),
            Value::Int(count) if over.variables.len() < 2 => {
                RANGE_ITEMS.check(usize::try_from(*count).unwrap_or(0))?;
                Box::new((0..*count).map(|index| (index.into(), index.into())))
            }
            other => return Err(invalid!("range can't iterate over {}", other.to_go_string())),
        };
        let mut entries = entries.peekable();
        if entries.peek().is_none() {
            return self.list(otherwise);
        }
        for (key, item) in entries {
            for (name, value) in over.variables.iter().rev().zip([item.clone(), key]) {
                *self.variable(name)? = value;
            }
            let flow = self.scoped(|machine| {
                machine.variables.push((DOT, item));
                machine.list(body)
            })?;
            if flow == Flow::Break {
                break;
            }
        }
        Ok(Flow::Onward)
    }

    fn variable(&mut self, name: &str) -> Result<&mut Value> {
        self.context.spend(1 + self.variables.len() / BYTES_PER_STEP)?;
        let found = self.variables.iter_mut().rev().find(|(declared, _)| *declared == name);
        found.map(|(_, value)| value).ok_or_else(|| invalid!("undefined variable: {name}"))
    }

    fn pipeline(&mut self, pipeline: &'a Pipeline) -> Result<Value> {
        self.offset = pipeline.offset;
        let mut piped = None;
        for Command { head, arguments } in &pipeline.commands {
            if matches!(head.term, Term::Constant(Value::Nil)) {
                return Err(invalid!("nil is not a command"));
            }
            piped = Some(self.command(head, arguments, piped)?);
        }
        let value = Value::from(piped);
        for name in &pipeline.variables {
            if pipeline.declares {
                self.variables.push((name, value.clone()));
            } else {
                *self.variable(name)? = value.clone();
            }
        }
        Ok(value)
    }

    /// The arguments go to the last field, which is then a method, or with no fields to the term.
    fn command(&mut self, head: &'a Operand, arguments: &'a [Operand], piped: Option<Value>) -> Result<Value> {
        self.context.spend(1)?;
        let Some((last, leading)) = head.fields.split_last() else { return self.term(&head.term, arguments, piped) };
        let mut receiver = Some(self.term(&head.term, &[], None)?).filter(|value| !value.is_nil());
        for name in leading {
            receiver = self.field(receiver, name, Vec::new())?;
        }
        let arguments = self.arguments(arguments, piped)?;
        Ok(self.field(receiver, last, arguments)?.into())
    }

    fn term(&mut self, term: &'a Term, arguments: &'a [Operand], piped: Option<Value>) -> Result<Value> {
        match term {
            Term::Function(function) => {
                let arguments = self.arguments(arguments, piped)?;
                self.call(function, arguments)
            }
            Term::ShortCircuit { stops_at } => {
                let mut last = None;
                for argument in arguments {
                    let value = self.command(argument, &[], None)?;
                    if value.is_zero() != *stops_at {
                        return Ok(value);
                    }
                    last = Some(value);
                }
                piped.or(last).ok_or_else(|| invalid!("wrong number of args: want at least 1 got 0"))
            }
            _ if !arguments.is_empty() || piped.is_some() => Err(invalid!("can't give argument to non-function")),
            Term::Dot => self.variable(DOT).cloned(),
            Term::Variable(name) => self.variable(name).cloned(),
            Term::Constant(value) => Ok(value.clone()),
            Term::Group(inner) => self.nested(|machine| machine.pipeline(inner)),
        }
    }

    fn arguments(&mut self, operands: &'a [Operand], piped: Option<Value>) -> Result<Vec<Value>> {
        operands.iter().map(|operand| self.command(operand, &[], None)).chain(piped.map(Ok)).collect()
    }

    fn call(&mut self, function: &Function, mut arguments: Vec<Value>) -> Result<Value> {
        mutation::supply_empty_maps(function, &mut arguments);
        let result = function.call(&arguments, self.context)?;
        let variables = self.variables.iter_mut().map(|(_, value)| value);
        mutation::apply(function, &arguments, result, variables, self.context)
    }

    /// `None` is a key that is missing, which unlike nil has fields: they are missing too.
    fn field(&mut self, receiver: Option<Value>, name: &str, mut arguments: Vec<Value>) -> Result<Option<Value>> {
        self.context.spend(1)?;
        let zero = match receiver {
            None => None,
            Some(Value::Nil) => return Err(invalid!("nil pointer evaluating interface {{}}.{name}")),
            Some(Value::Map(_)) if !arguments.is_empty() => {
                return Err(invalid!("{name} is not a method but has arguments"));
            }
            Some(Value::Map(entries)) => match entries.get(name) {
                Some(entry) => return Ok(Some(entry.clone())),
                None => Some(entries.zero_entry()),
            },
            Some(other) => {
                let method = methods::find(&other, name)
                    .map_err(|_| Cause::NoField { name: name.to_owned(), receiver: other.type_name() })?;
                arguments.insert(0, other);
                return method.call(&arguments, self.context).map(Some);
            }
        };
        match self.missing_key {
            MissingKey::Invalid => Ok(None),
            MissingKey::Zero => Ok(zero),
            MissingKey::Error => Err(Cause::MissingKey(name.to_owned())),
        }
    }
}
