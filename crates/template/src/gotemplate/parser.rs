//! Builds the tree of a template, and refuses unknown functions and variables as Go does.

use std::collections::BTreeMap;

use super::ast::{Command, Node, Operand, Pipeline, Template, Term};
use super::lexer::{self, Item, Token};
use super::{Fault, argo, builtins};
use crate::error::{Result, invalid};
use crate::function::Function;
use crate::limits::{LOCALS, SOURCE_BYTES, SYNTAX_DEPTH};
use crate::{Cause, Value, sprig};

pub(super) fn parse(source: &str) -> Result<Template, Fault> {
    SOURCE_BYTES.check(source.len()).map_err(|cause| Fault { offset: 0, cause })?;
    let mut parser = Parser {
        items: lexer::split(source)?.into_iter(),
        tokens: Vec::new(),
        offset: 0,
        variables: vec!["$"],
        definitions: BTreeMap::new(),
        depth: 0,
        is_in_loop: false,
    };
    let cause = match parser.list() {
        Ok((body, Closer::Source)) => return Ok(Template { body, definitions: parser.definitions }),
        Ok((_, Closer::End)) => invalid!("unexpected end"),
        Ok((_, Closer::Else)) => invalid!("unexpected else"),
        Err(cause) => cause,
    };
    Err(Fault { offset: parser.offset, cause })
}

/// What ended a list of nodes.
#[derive(Clone, Copy, PartialEq)]
enum Closer {
    Source,
    End,
    Else,
}

struct Parser<'a> {
    items: std::vec::IntoIter<Item<'a>>,
    /// What is left of the current action, last token first.
    tokens: Vec<Token<'a>>,
    offset: usize,
    variables: Vec<&'a str>,
    definitions: BTreeMap<String, Vec<Node>>,
    depth: usize,
    is_in_loop: bool,
}

impl<'a> Parser<'a> {
    fn list(&mut self) -> Result<(Vec<Node>, Closer)> {
        let mut nodes = Vec::new();
        while let Some(item) = self.items.next() {
            match item {
                Item::Text("") => {}
                Item::Text(text) => nodes.push(Node::Text(text.to_owned())),
                Item::Action { offset, tokens } => {
                    (self.offset, self.tokens) = (offset, tokens.into_iter().rev().collect());
                    if self.take(&Token::Word("else")) {
                        return Ok((nodes, Closer::Else));
                    } else if self.take(&Token::Word("end")) {
                        return self.finish().map(|()| (nodes, Closer::End));
                    }
                    nodes.extend(self.nested(Self::action)?);
                }
            }
        }
        Ok((nodes, Closer::Source))
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        SYNTAX_DEPTH.check(self.depth)?;
        let read = read(self)?;
        self.depth -= 1;
        Ok(read)
    }

    fn action(&mut self) -> Result<Option<Node>> {
        let keywords = ["if", "with", "range", "define", "block", "template", "break", "continue"];
        let Some(keyword) = keywords.into_iter().find(|word| self.take(&Token::Word(word))) else {
            return Ok(Some(Node::Action(self.whole_pipeline(1)?)));
        };
        let (offset, scope) = (self.offset, self.variables.len());
        let node = match keyword {
            "if" | "with" => self.choice(keyword)?,
            "range" => self.range()?,
            "break" | "continue" if !self.is_in_loop => return Err(invalid!("{keyword} outside range")),
            "break" => self.finish().map(|()| Node::Break)?,
            "continue" => self.finish().map(|()| Node::Continue)?,
            "define" => {
                let name = self.template_name()?;
                return self.finish().and_then(|()| self.define(name)).map(|()| None);
            }
            _ => {
                let name = self.template_name()?;
                let data = if self.peek().is_some() { Some(self.whole_pipeline(1)?) } else { None };
                if keyword == "block" {
                    self.define(name.clone())?;
                }
                Node::Include { offset, name, data }
            }
        };
        self.variables.truncate(scope);
        Ok(Some(node))
    }

    fn choice(&mut self, keyword: &'a str) -> Result<Node> {
        let (offset, mut branches) = (self.offset, Vec::new());
        loop {
            let condition = self.whole_pipeline(1)?;
            let (body, closer) = self.list()?;
            branches.push((condition, body));
            if closer != Closer::Else || !self.take(&Token::Word(keyword)) {
                let otherwise = self.otherwise(closer, offset)?;
                return Ok(Node::Choice { moves_dot: keyword == "with", branches, otherwise });
            }
        }
    }

    fn range(&mut self) -> Result<Node> {
        let over = self.whole_pipeline(2)?;
        let was_in_loop = std::mem::replace(&mut self.is_in_loop, true);
        let (body, closer) = self.list()?;
        self.is_in_loop = was_in_loop;
        Ok(Node::Range { otherwise: self.otherwise(closer, over.offset)?, over, body })
    }

    /// Reads up to the `end` of the action at `opened`.
    fn otherwise(&mut self, closer: Closer, opened: usize) -> Result<Vec<Node>> {
        let rest =
            if closer == Closer::Else { self.finish().and_then(|()| self.list())? } else { (Vec::new(), closer) };
        self.ended(rest, opened)
    }

    fn ended(&mut self, (nodes, closer): (Vec<Node>, Closer), opened: usize) -> Result<Vec<Node>> {
        match closer {
            Closer::End => Ok(nodes),
            Closer::Else => Err(invalid!("expected end; found else")),
            Closer::Source => {
                self.offset = opened;
                Err(invalid!("unexpected EOF: this action has no end"))
            }
        }
    }

    fn template_name(&mut self) -> Result<String> {
        self.peek();
        match self.tokens.pop() {
            Some(Token::Constant(Value::String(name))) => Ok(name.to_string()),
            _ => Err(invalid!("expected the name of a template, in quotes")),
        }
    }

    fn define(&mut self, name: String) -> Result<()> {
        let opened = self.offset;
        let outer = (std::mem::replace(&mut self.variables, vec!["$"]), std::mem::take(&mut self.is_in_loop));
        let body = self.list().and_then(|list| self.ended(list, opened))?;
        (self.variables, self.is_in_loop) = outer;
        match self.definitions.insert(name.clone(), body) {
            Some(earlier) if !earlier.is_empty() => Err(invalid!("multiple definition of template {name:?}")),
            _ => Ok(()),
        }
    }

    fn whole_pipeline(&mut self, most_variables: usize) -> Result<Pipeline> {
        let pipeline = self.pipeline(most_variables)?;
        self.finish().map(|()| pipeline)
    }

    fn pipeline(&mut self, most_variables: usize) -> Result<Pipeline> {
        let (variables, declares) = self.targets(most_variables)?;
        let mut commands = Vec::new();
        while let Some(head) = self.operand()? {
            if !commands.is_empty() && head.fields.is_empty() && matches!(head.term, Term::Constant(_) | Term::Dot) {
                return Err(invalid!("non executable command in pipeline stage {}", commands.len() + 1));
            }
            let arguments = std::iter::from_fn(|| self.operand().transpose()).collect::<Result<_>>()?;
            commands.push(Command { head, arguments });
            if !self.take(&Token::Symbol("|")) {
                break;
            }
        }
        if commands.is_empty() {
            return Err(invalid!("missing value for command"));
        }
        self.variables.extend(&variables);
        LOCALS.check(self.variables.len())?;
        let variables = variables.into_iter().map(str::to_owned).collect();
        Ok(Pipeline { offset: self.offset, variables, declares, commands })
    }

    /// Reads `$a :=`, `$a =` or `$a, $b :=`, if the pipeline starts so.
    fn targets(&mut self, most: usize) -> Result<(Vec<&'a str>, bool)> {
        let ahead: Vec<_> = self.tokens.iter().rev().filter(|token| **token != Token::Space).take(4).collect();
        let (names, sign) = match ahead[..] {
            [Token::Variable(only), Token::Symbol(sign @ (":=" | "=")), ..] => (vec![*only], *sign),
            [Token::Variable(key), Token::Symbol(","), Token::Variable(item), Token::Symbol(sign @ (":=" | "="))] => {
                (vec![*key, *item], *sign)
            }
            _ => return Ok((Vec::new(), false)),
        };
        if names.len() > most {
            return Err(invalid!("too many declarations"));
        }
        while self.tokens.pop().is_some_and(|token| token != Token::Symbol(sign)) {}
        Ok((names, sign == ":="))
    }

    fn operand(&mut self) -> Result<Option<Operand>> {
        let mut fields = Vec::new();
        let term = match self.peek().cloned() {
            None | Some(Token::Symbol("|" | ")")) => return Ok(None),
            Some(token) => {
                self.tokens.pop();
                fields.extend(field_name(&token));
                self.term(token)?
            }
        };
        let takes_fields = !fields.is_empty() || !matches!(term, Term::Constant(_) | Term::Dot);
        while takes_fields && let Some(name) = self.tokens.last().and_then(field_name) {
            fields.push(name);
            self.tokens.pop();
        }
        match self.tokens.last() {
            None | Some(Token::Space | Token::Symbol("|" | ")")) => Ok(Some(Operand { term, fields })),
            Some(other) => Err(unexpected(other)),
        }
    }

    fn term(&mut self, token: Token<'a>) -> Result<Term> {
        Ok(match token {
            Token::Field(_) => Term::Dot,
            Token::Variable(name) if self.variables.contains(&name) => Term::Variable(name.to_owned()),
            Token::Variable(name) => return Err(invalid!("undefined variable {name:?}")),
            Token::Constant(value) => Term::Constant(value),
            Token::Word("nil") => Term::Constant(Value::Nil),
            Token::Word(word @ ("true" | "false")) => Term::Constant((word == "true").into()),
            Token::Word(word @ ("and" | "or")) => Term::ShortCircuit { stops_at: word == "or" },
            Token::Word(name) => Term::Function(function(name)?),
            Token::Symbol("(") => {
                let inner = self.nested(|parser| parser.pipeline(1))?;
                if !self.take(&Token::Symbol(")")) {
                    return Err(invalid!("unclosed left paren"));
                }
                Term::Group(inner)
            }
            Token::Symbol(_) | Token::Space => return Err(unexpected(&token)),
        })
    }

    fn peek(&mut self) -> Option<&Token<'a>> {
        self.tokens.pop_if(|token| *token == Token::Space);
        self.tokens.last()
    }

    fn take(&mut self, wanted: &Token<'a>) -> bool {
        self.peek() == Some(wanted) && self.tokens.pop().is_some()
    }

    fn finish(&mut self) -> Result<()> {
        self.peek().map_or(Ok(()), |token| Err(unexpected(token)))
    }
}

fn field_name(token: &Token<'_>) -> Option<String> {
    if let Token::Field(name) = token { (!name.is_empty()).then(|| (*name).to_owned()) } else { None }
}

fn function(name: &str) -> Result<&'static Function> {
    if sprig::is_unsupported(name) {
        return Err(Cause::UnsupportedFunction(name.to_owned()));
    }
    let found = Function::find(&[builtins::FUNCTIONS, argo::FUNCTIONS], name).or_else(|| sprig::find(name));
    found.ok_or_else(|| invalid!("function {name:?} not defined"))
}

fn unexpected(token: &Token<'_>) -> Cause {
    match token {
        Token::Word(text) | Token::Variable(text) | Token::Symbol(text) => invalid!("unexpected {text:?}"),
        Token::Field(name) => invalid!("unexpected \".{name}\""),
        Token::Constant(value) => invalid!("unexpected {}", value.to_text()),
        Token::Space => invalid!("unexpected space"),
    }
}
