//! Literals, names, calls and member access.

use super::{NOT, Parser, SIGN, unexpected};
use crate::Value;
use crate::error::Result;
use crate::expr::ast::{Callee, Invocation, Node, Path, Pointer, Selector, Step, Unary};
use crate::expr::builtins;
use crate::expr::lexer::{Kind, Token};
use crate::expr::predicates::Predicate;
use crate::limits::VALUE_DEPTH;

impl<'a> Parser<'a> {
    pub(super) fn operand(&mut self) -> Result<Node> {
        let token = self.peek();
        // In a predicate, `.name` is short for `#.name`.
        if token.text == "." && self.predicate.is_some() {
            return self.access(Node::Pointer(Pointer::Item));
        }
        self.advance();
        let base = match (&token.kind, token.text) {
            (Kind::Literal(value), _) => Node::Literal(value.clone()),
            (Kind::Name, name) => self.named(name)?,
            (Kind::Pointer, _) => Node::Pointer(self.pointer(token)?),
            (_, "not" | "!") => Node::Unary(Unary::Not, Box::new(self.tighter(NOT)?)),
            (_, "-") => Node::Unary(Unary::Minus, Box::new(self.tighter(SIGN)?)),
            (_, "+") => Node::Unary(Unary::Plus, Box::new(self.tighter(SIGN)?)),
            (_, "(") => {
                let inner = self.block()?;
                self.expect(")")?;
                inner
            }
            (_, "[") => Node::List(self.separated("]", |parser, _| parser.expression())?),
            (_, "{") => Node::Map(self.separated("}", |parser, _| parser.entry())?),
            (_, "::") => {
                let name = self.name()?;
                Node::Call(self.invocation(name.text, false)?)
            }
            _ => return Err(unexpected(token)),
        };
        self.access(base)
    }

    fn named(&mut self, name: &'a str) -> Result<Node> {
        Ok(match name {
            "true" => Node::Literal(true.into()),
            "false" => Node::Literal(false.into()),
            "nil" => Node::Literal(Value::Nil),
            "$env" => Node::Environment,
            _ if self.at("(") => Node::Call(self.invocation(name, false)?),
            _ => match self.locals.iter().position(|local| *local == name) {
                Some(position) => Node::Local(position),
                None => self.variable(name)?,
            },
        })
    }

    fn variable(&mut self, root: &str) -> Result<Node> {
        let mut path = Path::new(root, self.checked);
        while let Some((member, length)) = self.spelled_member() {
            let is_call = self.ahead(length).text == "(";
            if is_call && path.name() != "sprig" {
                break;
            }
            path.push(member);
            VALUE_DEPTH.check(path.len())?;
            self.tokens = &self.tokens[length..];
            if is_call {
                let checked = std::mem::replace(&mut self.checked, false);
                let invocation = self.invocation(path.name(), false);
                self.checked = checked;
                return invocation.map(Node::Call);
            }
        }
        path.optional = self.at("?.");
        path.dynamic = self.at("[");
        self.paths.push(path);
        Ok(Node::Variable(self.paths.len() - 1))
    }

    /// The name in the `.name` or `['name']` that comes next, and how many tokens that is.
    fn spelled_member(&self) -> Option<(&'a str, usize)> {
        let member = self.ahead(1);
        match (self.peek().text, &member.kind) {
            (".", Kind::Name | Kind::Keyword) => Some((member.text, 2)),
            ("[", Kind::Literal(Value::String(name))) if self.ahead(2).text == "]" => Some((name, 3)),
            _ => None,
        }
    }

    fn pointer(&self, token: &Token<'_>) -> Result<Pointer> {
        match (token.text, self.predicate) {
            ("#", Some(_)) => Ok(Pointer::Item),
            ("#index", Some(_)) => Ok(Pointer::Index),
            ("#acc", Some(Predicate::Reduce)) => Ok(Pointer::Accumulator),
            _ => Err(unexpected(token)),
        }
    }

    /// Items up to `close`, with commas between them and perhaps after the last.
    fn separated<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self, usize) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self, items.len())?);
            if !self.at(close) {
                self.expect(",")?;
            }
        }
        Ok(items)
    }

    fn entry(&mut self) -> Result<(Node, Node)> {
        let token = self.peek();
        let key = match &token.kind {
            Kind::Symbol if token.text == "(" => self.expression()?,
            Kind::Literal(text @ Value::String(_)) => {
                self.advance();
                Node::Literal(text.clone())
            }
            Kind::Literal(_) | Kind::Name => Node::Literal(self.advance().text.into()),
            _ => return Err(unexpected(token)),
        };
        self.expect(":")?;
        Ok((key, self.expression()?))
    }

    pub(super) fn invocation(&mut self, name: &str, piped: bool) -> Result<Invocation> {
        let callee = match Predicate::named(name) {
            Some(predicate) => Callee::Predicate(predicate),
            None => Callee::Function(builtins::find(name)?),
        };
        self.expect("(")?;
        let arguments = self.separated(")", |parser, index| match callee {
            Callee::Predicate(predicate) if index + usize::from(piped) == 1 => parser.predicate_body(predicate),
            _ => parser.expression(),
        })?;
        let count = arguments.len() + usize::from(piped);
        match callee {
            Callee::Function(function) => function.check_count(count)?,
            Callee::Predicate(predicate) => predicate.check_count(name, count)?,
        }
        Ok(Invocation { callee, arguments })
    }

    fn predicate_body(&mut self, predicate: Predicate) -> Result<Node> {
        let outer = self.predicate.replace(predicate);
        let body = if self.at("{") { self.braced_block() } else { self.expression() };
        self.predicate = outer;
        body
    }

    fn access(&mut self, base: Node) -> Result<Node> {
        let mut steps = Vec::new();
        loop {
            let optional = self.eat("?.");
            let selector = if self.eat("[") {
                self.subscript()?
            } else if optional || self.eat(".") {
                self.member()?
            } else {
                break;
            };
            steps.push(Step { optional, selector });
        }
        Ok(if steps.is_empty() { base } else { Node::Access(Box::new(base), steps) })
    }

    fn member(&mut self) -> Result<Selector> {
        let name = self.advance();
        if !matches!(name.kind, Kind::Name | Kind::Keyword) {
            return Err(unexpected(name));
        }
        Ok(if self.eat("(") {
            Selector::Method(name.text.to_owned(), self.separated(")", |parser, _| parser.expression())?)
        } else {
            Selector::Member(Node::Literal(name.text.into()))
        })
    }

    fn subscript(&mut self) -> Result<Selector> {
        let from = if self.at(":") { None } else { Some(self.expression()?) };
        let selector = match from {
            Some(index) if !self.at(":") => Selector::Member(index),
            _ => {
                self.expect(":")?;
                let to = if self.at("]") { None } else { Some(self.expression()?) };
                Selector::Slice(from.map(Box::new), to.map(Box::new))
            }
        };
        self.expect("]")?;
        Ok(selector)
    }
}
