//! Walks the tree of an expression.

use std::collections::{BTreeMap, HashMap};
use std::mem::discriminant;

use super::ast::{Callee, Invocation, Link, Node, Order, Pointer, Selector, Statement, Step, is_typed_chain};
use super::binding::Bound;
use super::place::{Place, build_branch};
use super::{methods, operators};
use crate::context::Context;
use crate::error::{Result, invalid};
use crate::{Value, sprig};

pub(super) struct Machine<'a> {
    bound: &'a Bound<'a>,
    pub(super) context: &'a mut Context,
    locals: Vec<Value>,
    /// Branches of the scope that were needed whole, so that a loop builds each once.
    branches: HashMap<String, Value>,
    pub(super) iteration: Iteration,
}

/// What the pointers of the innermost predicate stand for.
#[derive(Default)]
pub(super) struct Iteration {
    pub(super) item: Value,
    pub(super) index: usize,
    pub(super) accumulator: Value,
}

impl<'a> Machine<'a> {
    pub(super) fn new(bound: &'a Bound<'a>, context: &'a mut Context) -> Self {
        Self { bound, context, locals: Vec::new(), branches: HashMap::new(), iteration: Iteration::default() }
    }

    pub(super) fn evaluate(&mut self, node: &Node) -> Result<Value> {
        self.context.spend(1)?;
        match node {
            Node::Literal(value) => Ok(value.clone()),
            Node::Local(position) => Ok(self.locals[*position].clone()),
            Node::Pointer(Pointer::Item) => Ok(self.iteration.item.clone()),
            Node::Pointer(Pointer::Index) => Ok(self.iteration.index.into()),
            Node::Pointer(Pointer::Accumulator) => Ok(self.iteration.accumulator.clone()),
            Node::Variable(_) | Node::Environment | Node::Access(..) => {
                self.locate(node).and_then(|place| self.read(place))
            }
            Node::List(items) => self.evaluate_all(None, items).and_then(|items| self.context.admit(items.into())),
            Node::Map(entries) => self.map(entries),
            Node::Unary(operator, operand) => operators::unary(*operator, &self.evaluate(operand)?),
            Node::Chain(first, links) => self.chain(first, links),
            Node::Call(invocation) => self.invoke(invocation, None),
            Node::Conditional { condition, then, otherwise } => {
                match (operators::truth(&self.evaluate(condition)?)?, then) {
                    (true, Some(then)) => self.evaluate(then),
                    (true, None) => Ok(true.into()),
                    (false, _) => self.evaluate(otherwise),
                }
            }
            Node::Block(statements) => self.block(statements),
        }
    }

    fn evaluate_all(&mut self, first: Option<Value>, nodes: &[Node]) -> Result<Vec<Value>> {
        let mut values = Vec::from_iter(first);
        for node in nodes {
            values.push(self.evaluate(node)?);
        }
        Ok(values)
    }

    fn map(&mut self, entries: &[(Node, Node)]) -> Result<Value> {
        let mut map = BTreeMap::new();
        for (key, value) in entries {
            let key = self.evaluate(key)?;
            self.context.spend_on(&key)?;
            let key = key.as_str().ok_or_else(|| invalid!("a map key must be a string, not {}", key.type_name()))?;
            // Of two equal keys, expr keeps the first.
            map.entry(key.to_owned()).or_insert(self.evaluate(value)?);
        }
        self.context.admit(map.into())
    }

    fn block(&mut self, statements: &[Statement]) -> Result<Value> {
        let outer_locals = self.locals.len();
        let mut result = Value::Nil;
        for statement in statements {
            match statement {
                Statement::Let(node) => {
                    let value = self.evaluate(node)?;
                    self.locals.push(value);
                }
                Statement::Evaluate(node) => result = self.evaluate(node)?,
            }
        }
        self.locals.truncate(outer_locals);
        Ok(result)
    }

    fn invoke(&mut self, invocation: &Invocation, piped: Option<Value>) -> Result<Value> {
        match invocation.callee {
            Callee::Function(function) => {
                let arguments = self.evaluate_all(piped, &invocation.arguments)?;
                // expr calls Sprig by reflection, which passes a nil as the zero of the parameter's type.
                let nil_is_zero = !self.bound.awaits_variables
                    && arguments.iter().any(Value::is_nil)
                    && sprig::find(function.name).is_some_and(|found| std::ptr::eq(found, function));
                function.call_with(&arguments, nil_is_zero, self.context)
            }
            Callee::Predicate(predicate) => {
                let (list, rest) = invocation.arguments.split_at(usize::from(piped.is_none()));
                let list = self.evaluate_all(piped, list)?.pop().unwrap_or_default();
                self.iterate(predicate, &list, rest)
            }
        }
    }

    fn chain(&mut self, first: &Node, links: &[Link]) -> Result<Value> {
        let mut left = self.evaluate(first)?;
        for (index, link) in links.iter().enumerate() {
            left = match link {
                Link::And(right) if operators::truth(&left)? => self.evaluate(right)?,
                Link::Or(right) if !operators::truth(&left)? => self.evaluate(right)?,
                Link::Coalesce(right) if left.is_nil() => self.evaluate(right)?,
                Link::And(_) | Link::Or(_) | Link::Coalesce(_) => left,
                Link::Equals { right, negated, checked } => {
                    let left_source = checked.then_some((first, &links[..index]));
                    (self.equals(&left, left_source, right)? != *negated).into()
                }
                Link::In { right, negated } => (self.is_in(&left, right)? != *negated).into(),
                Link::Text { test, right, negated } => {
                    let right = self.operand(&left, right)?;
                    (operators::test_text(&left, *test, &right, self.context)? != *negated).into()
                }
                Link::Order(comparisons) => self.is_ordered(left, comparisons)?.into(),
                Link::Arithmetic(operator, right) => {
                    let right = self.evaluate(right)?;
                    self.context.admit(operators::arithmetic(&left, *operator, &right)?)?
                }
                Link::Pipe(invocation) => self.invoke(invocation, Some(left))?,
            };
        }
        Ok(left)
    }

    /// The right operand of an operator that may read all of the left one.
    fn operand(&mut self, left: &Value, right: &Node) -> Result<Value> {
        self.context.spend_on(left)?;
        self.evaluate(right)
    }

    /// Values of different types are unequal, but expr refuses to compare them if it can tell both types beforehand.
    fn equals(&mut self, left: &Value, left_source: Option<(&Node, &[Link])>, right_node: &Node) -> Result<bool> {
        let right = self.evaluate(right_node)?;
        self.context.spend_on(if left.bytes() < right.bytes() { left } else { &right })?;

        let comparable = discriminant(left) == discriminant(&right)
            || left.is_nil()
            || right.is_nil()
            || left.as_number().and(right.as_number()).is_some();
        if !comparable && let Some((first, links)) = left_source {
            let paths = &self.bound.program.paths;
            self.context.spend(links.len())?;
            if right_node.is_typed(paths) && is_typed_chain(first, links, paths) {
                return Err(operators::mismatch(left, "==", &right));
            }
        }
        Ok(operators::equal(left, &right))
    }

    fn is_ordered(&mut self, mut left: Value, comparisons: &[(Order, Node)]) -> Result<bool> {
        for (order, right) in comparisons {
            let right = self.operand(&left, right)?;
            if !operators::is_ordered(&left, *order, &right)? {
                return Ok(false);
            }
            left = right;
        }
        Ok(true)
    }

    fn is_in(&mut self, needle: &Value, haystack: &Node) -> Result<bool> {
        self.context.spend_on(needle)?;
        match self.locate(haystack)? {
            Place::Branch(name) => Ok(Place::child(self.bound.scope, &name, &operators::key(needle)).is_some()),
            Place::Value(haystack) => operators::is_in(needle, &haystack, self.context),
        }
    }

    /// Like [`Self::evaluate`], but a branch of the scope is not built.
    fn locate(&mut self, node: &Node) -> Result<Place> {
        match node {
            Node::Environment => Ok(Place::Branch(String::new())),
            Node::Variable(index) => {
                let (path, binding) = (&self.bound.program.paths[*index], &self.bound.bindings[*index]);
                // A missing first segment, which only Sprig's arguments may have, is itself the nil in `binding`.
                (binding.found.max(1)..path.len())
                    .try_fold(binding.place.clone(), |place, segment| self.member(place, &path.segment(segment).into()))
            }
            Node::Access(base, steps) => {
                let mut place = self.locate(base)?;
                for Step { optional, selector } in steps {
                    if *optional && matches!(place, Place::Value(Value::Nil)) {
                        break;
                    }
                    place = self.select(place, selector)?;
                }
                Ok(place)
            }
            _ => self.evaluate(node).map(Place::Value),
        }
    }

    fn select(&mut self, place: Place, selector: &Selector) -> Result<Place> {
        match selector {
            Selector::Member(key) => self.evaluate(key).and_then(|key| self.member(place, &key)),
            Selector::Slice(from, to) => {
                let whole = self.read(place)?;
                let from = from.as_ref().map(|from| self.evaluate(from)).transpose()?;
                let to = to.as_ref().map(|to| self.evaluate(to)).transpose()?;
                self.context.admit(operators::slice(&whole, from, to)?).map(Place::Value)
            }
            Selector::Method(name, arguments) => {
                let receiver = self.read(place)?;
                let method = methods::find(&receiver, name)?;
                method.call(&self.evaluate_all(Some(receiver), arguments)?, self.context).map(Place::Value)
            }
        }
    }

    fn member(&mut self, place: Place, key: &Value) -> Result<Place> {
        self.context.spend_on(key)?;
        match place {
            Place::Branch(name) => {
                Ok(Place::child(self.bound.scope, &name, &operators::key(key)).unwrap_or(Place::Value(Value::Nil)))
            }
            Place::Value(value) => operators::member(&value, key).map(Place::Value),
        }
    }

    fn read(&mut self, place: Place) -> Result<Value> {
        match place {
            Place::Value(value) => Ok(value),
            Place::Branch(name) => {
                if let Some(built) = self.branches.get(&name) {
                    return Ok(built.clone());
                }
                let built = build_branch(self.bound.scope, &name)?;
                self.context.spend_on(&built)?;
                self.branches.insert(name, built.clone());
                Ok(built)
            }
        }
    }
}
