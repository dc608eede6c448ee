//! A Pratt parser. This file has statements and operators; `operand` has what they apply to.

mod operand;

use super::ast::{Arithmetic, Link, Node, Order, Path, Program, Statement, TextTest};
use super::lexer::{self, Kind, Token};
use super::predicates::Predicate;
use crate::Cause;
use crate::error::Result;
use crate::limits::{LOCALS, SOURCE_BYTES, SYNTAX_DEPTH};

impl Program {
    pub(crate) fn compile(source: &str) -> Result<Self> {
        SOURCE_BYTES.check(source.len())?;
        let tokens = lexer::tokens(source)?;
        let mut parser =
            Parser { tokens: &tokens, depth: 0, paths: Vec::new(), locals: Vec::new(), predicate: None, checked: true };
        let root = parser.block()?;
        match parser.peek().kind {
            Kind::End => Ok(Self { root, paths: parser.paths }),
            _ => Err(unexpected(parser.peek())),
        }
    }
}

struct Parser<'a> {
    /// What is left. The end token is never consumed.
    tokens: &'a [Token<'a>],
    depth: usize,
    paths: Vec<Path>,
    locals: Vec<&'a str>,
    /// The innermost function whose predicate is being read.
    predicate: Option<Predicate>,
    /// Whether expr's type checker would look here. It skips the arguments of Sprig's functions.
    checked: bool,
}

/// The precedence of a whole expression, which alone may be a pipe, a conditional or a `let`.
const LOOSEST: u16 = 0;
const NOT: u16 = 50;
const SIGN: u16 = 90;

fn precedence(operator: &str) -> Option<u16> {
    Some(match operator {
        "|" => LOOSEST,
        "or" | "||" => 10,
        "and" | "&&" => 15,
        "==" | "!=" | "<" | ">" | "<=" | ">=" | "in" | "matches" | "contains" | "startsWith" | "endsWith" => 20,
        ".." => 25,
        "+" | "-" => 30,
        "*" | "/" | "%" => 60,
        "**" | "^" => 100,
        "??" => 500,
        _ => return None,
    })
}

fn order(operator: &str) -> Option<Order> {
    Some(match operator {
        "<" => Order::Less,
        "<=" => Order::LessOrEqual,
        ">" => Order::Greater,
        ">=" => Order::GreaterOrEqual,
        _ => return None,
    })
}

fn unexpected(token: &Token<'_>) -> Cause {
    match token.kind {
        Kind::End => Cause::syntax("unexpected end of expression", token.offset),
        _ => Cause::syntax(format!("unexpected token {:.40}", token.text), token.offset),
    }
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a Token<'a> {
        self.ahead(0)
    }

    fn ahead(&self, distance: usize) -> &'a Token<'a> {
        &self.tokens[distance.min(self.tokens.len() - 1)]
    }

    fn advance(&mut self) -> &'a Token<'a> {
        let token = self.peek();
        if token.kind != Kind::End {
            self.tokens = &self.tokens[1..];
        }
        token
    }

    fn at(&self, text: &str) -> bool {
        self.peek().text == text
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        if found {
            self.advance();
        }
        found
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(unexpected(self.peek())) }
    }

    fn name(&mut self) -> Result<&'a Token<'a>> {
        let token = self.advance();
        if token.kind == Kind::Name { Ok(token) } else { Err(unexpected(token)) }
    }

    /// Statements separated by `;`. The last gives the value.
    fn block(&mut self) -> Result<Node> {
        let outer_locals = self.locals.len();
        let mut statements = Vec::new();
        let last = loop {
            if self.eat("let") {
                statements.push(self.declaration()?);
                continue;
            }
            let node = self.expression()?;
            if !self.eat(";") || self.peek().kind == Kind::End {
                break node;
            }
            statements.push(Statement::Evaluate(node));
        };
        self.locals.truncate(outer_locals);
        if statements.is_empty() {
            return Ok(last);
        }
        statements.push(Statement::Evaluate(last));
        Ok(Node::Block(statements))
    }

    fn declaration(&mut self) -> Result<Statement> {
        let name = self.name()?;
        if self.locals.contains(&name.text) {
            return Err(Cause::syntax(format!("cannot redeclare variable {}", name.text), name.offset));
        }
        LOCALS.check(self.locals.len() + 1)?;
        self.expect("=")?;
        let value = self.expression()?;
        self.expect(";")?;
        self.locals.push(name.text);
        Ok(Statement::Let(value))
    }

    fn braced_block(&mut self) -> Result<Node> {
        self.expect("{")?;
        let block = self.nested(Self::block)?;
        self.expect("}")?;
        Ok(block)
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<Node>) -> Result<Node> {
        self.depth += 1;
        SYNTAX_DEPTH.check(self.depth)?;
        let node = parse(self);
        self.depth -= 1;
        node
    }

    fn expression(&mut self) -> Result<Node> {
        self.nested(|parser| match parser.peek().text {
            "let" => parser.block(),
            "if" => parser.if_else(),
            _ => parser.ternary(),
        })
    }

    fn if_else(&mut self) -> Result<Node> {
        self.expect("if")?;
        let condition = Box::new(self.expression()?);
        let then = Some(Box::new(self.braced_block()?));
        self.expect("else")?;
        let otherwise = Box::new(if self.at("if") { self.expression()? } else { self.braced_block()? });
        Ok(Node::Conditional { condition, then, otherwise })
    }

    fn ternary(&mut self) -> Result<Node> {
        let condition = self.chain(LOOSEST)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let then = if self.at(":") { None } else { Some(Box::new(self.expression()?)) };
        self.expect(":")?;
        Ok(Node::Conditional { condition: Box::new(condition), then, otherwise: Box::new(self.expression()?) })
    }

    /// An operand that takes every operator of at least this precedence.
    fn tighter(&mut self, least: u16) -> Result<Node> {
        self.nested(|parser| parser.chain(least))
    }

    fn chain(&mut self, least: u16) -> Result<Node> {
        let mut unguarded = self.paths.len();
        let first = self.operand()?;
        let mut links = Vec::new();
        loop {
            let negated = self.at("not")
                && matches!(self.ahead(1).text, "in" | "matches" | "contains" | "startsWith" | "endsWith");
            let operator = self.ahead(negated.into());
            let Some(level) = precedence(operator.text).filter(|&level| level >= least) else { break };
            if operator.text == "??" {
                self.paths[unguarded..].iter_mut().for_each(|path| path.coalesced = true);
                unguarded = self.paths.len();
            } else if operator.text != "|" && matches!(links.last(), Some(Link::Coalesce(_))) {
                let message = format!("{} and ?? cannot be mixed: wrap either in parentheses", operator.text);
                return Err(Cause::syntax(message, operator.offset));
            }
            self.tokens = &self.tokens[1 + usize::from(negated)..];
            links.push(self.link(operator.text, level, negated)?);
        }
        Ok(if links.is_empty() { first } else { Node::Chain(Box::new(first), links) })
    }

    fn link(&mut self, operator: &str, level: u16, negated: bool) -> Result<Link> {
        if operator == "|" {
            let name = self.name()?;
            return self.invocation(name.text, true).map(Link::Pipe);
        }
        let groups_from_right = matches!(operator, "**" | "^");
        let right = self.tighter(if groups_from_right { level } else { level + 1 })?;
        if let Some(first) = order(operator) {
            let mut comparisons = vec![(first, right)];
            while let Some(next) = order(self.peek().text) {
                self.advance();
                comparisons.push((next, self.tighter(level + 1)?));
            }
            return Ok(Link::Order(comparisons));
        }
        Ok(match operator {
            "or" | "||" => Link::Or(right),
            "and" | "&&" => Link::And(right),
            "??" => Link::Coalesce(right),
            "==" | "!=" => Link::Equals { right, negated: operator == "!=", checked: self.checked },
            "in" => Link::In { right, negated },
            "matches" => Link::Text { test: TextTest::Matches, right, negated },
            "contains" => Link::Text { test: TextTest::Contains, right, negated },
            "startsWith" => Link::Text { test: TextTest::StartsWith, right, negated },
            "endsWith" => Link::Text { test: TextTest::EndsWith, right, negated },
            ".." => Link::Arithmetic(Arithmetic::Range, right),
            "+" => Link::Arithmetic(Arithmetic::Add, right),
            "-" => Link::Arithmetic(Arithmetic::Subtract, right),
            "*" => Link::Arithmetic(Arithmetic::Multiply, right),
            "/" => Link::Arithmetic(Arithmetic::Divide, right),
            "%" => Link::Arithmetic(Arithmetic::Remainder, right),
            _ => Link::Arithmetic(Arithmetic::Power, right),
        })
    }
}
