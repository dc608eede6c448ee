//! Reads a path, and the scripts inside its brackets.

use super::Segment;
use super::script::{OPERATORS, Operator, Script};
use crate::error::Result;
use crate::limits::{SOURCE_BYTES, SYNTAX_DEPTH};
use crate::{Cause, Value};

pub(super) fn parse(path: &str) -> Result<Vec<Segment>> {
    SOURCE_BYTES.check(path.len())?;
    let mut parser = Parser { length: path.len(), rest: path, depth: 0 };
    let segments = parser.path(|_| false)?;
    if parser.rest.trim().is_empty() { Ok(segments) } else { Err(parser.expected("'.' or '['")) }
}

struct Parser<'a> {
    length: usize,
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> Cause {
        Cause::syntax(format!("expected {what}"), self.length - self.rest.len())
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    /// Spaces mean nothing inside brackets.
    fn eat_spaced(&mut self, text: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.eat(text)
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat_spaced(text) { Ok(()) } else { Err(self.expected(&format!("'{text}'"))) }
    }

    fn take_until(&mut self, is_end: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(is_end).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// A name after a dot runs to the next dot or bracket, or to what `ends_name` accepts.
    fn path(&mut self, ends_name: fn(char) -> bool) -> Result<Vec<Segment>> {
        let mut segments = match () {
            () if self.eat("$") => vec![Segment::Root],
            () if self.eat("@") => Vec::new(),
            () => return Err(self.expected("'$'")),
        };
        loop {
            if self.eat("[") {
                segments.push(self.subscript()?);
                self.expect("]")?;
                continue;
            }
            let descends = self.eat("..");
            if descends {
                segments.push(Segment::Descendants);
            } else if !self.eat(".") {
                return Ok(segments);
            }
            if self.eat("*") {
                segments.push(Segment::Wildcard);
                continue;
            }
            match self.take_until(|next| matches!(next, '.' | '[') || ends_name(next)).trim() {
                "" if descends || self.rest.starts_with('[') => {}
                "" => return Err(self.expected("a name")),
                "length" => segments.push(Segment::Length),
                name => segments.push(Segment::One(Script::Literal(name.into()))),
            }
        }
    }

    fn subscript(&mut self) -> Result<Segment> {
        if self.eat_spaced("*") {
            return Ok(Segment::Wildcard);
        }
        if self.eat("?(") {
            return self.parenthesized().map(Segment::Filter);
        }
        let first = self.selector()?;
        if self.eat_spaced(":") {
            let to = self.selector()?;
            let step = if self.eat_spaced(":") { self.selector()? } else { None };
            return Ok(Segment::Slice(Box::new([first, to, step])));
        }
        let required = |parser: &Self, selector: Option<Script>| {
            selector.ok_or_else(|| parser.expected("an index or a quoted name"))
        };
        let first = required(self, first)?;
        if !self.rest.starts_with(',') {
            return Ok(Segment::One(first));
        }
        let mut selectors = vec![first];
        while self.eat_spaced(",") {
            let selector = self.selector()?;
            selectors.push(required(self, selector)?);
        }
        Ok(Segment::Union(selectors))
    }

    fn selector(&mut self) -> Result<Option<Script>> {
        if self.eat_spaced("(") {
            return self.parenthesized().map(Some);
        }
        if let Some(name) = self.quoted()? {
            return Ok(Some(Script::Literal(name)));
        }
        match self.take_until(|next| !next.is_ascii_digit() && !matches!(next, '-' | '+')) {
            "" => Ok(None),
            digits => Ok(Some(Script::Literal(Value::Int(digits.parse().map_err(|_| self.expected("an index"))?)))),
        }
    }

    /// A backslash escapes only the quote, so a pattern keeps its own.
    fn quoted(&mut self) -> Result<Option<Value>> {
        let Some(quote) = ["'", "\""].into_iter().find(|quote| self.eat(quote)) else { return Ok(None) };
        let mut ends = self.rest.match_indices(quote).map(|(index, _)| index);
        let end =
            ends.find(|&index| !self.rest[..index].ends_with('\\')).ok_or_else(|| self.expected("a closing quote"))?;
        let text = self.rest[..end].replace(&format!("\\{quote}"), quote);
        self.rest = &self.rest[end + 1..];
        Ok(Some(text.into()))
    }

    /// The opening parenthesis has been read.
    fn parenthesized(&mut self) -> Result<Script> {
        let script = self.script(0)?;
        self.expect(")")?;
        Ok(script)
    }

    fn script(&mut self, least: u8) -> Result<Script> {
        self.depth += 1;
        SYNTAX_DEPTH.check(self.depth)?;
        let first = self.operand()?;
        let mut links = Vec::new();
        while let Some((operator, level)) = self.operator(least) {
            links.push((operator, self.script(level + 1)?));
        }
        self.depth -= 1;
        Ok(if links.is_empty() { first } else { Script::Chain(Box::new(first), links) })
    }

    fn operator(&mut self, least: u8) -> Option<(Operator, u8)> {
        let rest = self.rest.trim_start();
        let &(spelling, operator, level) = OPERATORS.iter().find(|(spelling, ..)| rest.starts_with(spelling))?;
        (level >= least && self.eat_spaced(spelling)).then_some((operator, level))
    }

    fn operand(&mut self) -> Result<Script> {
        if self.eat_spaced("(") {
            return self.parenthesized();
        }
        if self.eat("!") {
            return Ok(Script::Not(Box::new(self.script(u8::MAX)?)));
        }
        if self.eat("[") {
            let mut items = Vec::new();
            while !self.eat_spaced("]") {
                items.push(self.literal()?);
                self.eat_spaced(",");
            }
            return Ok(Script::Literal(items.into()));
        }
        if self.rest.starts_with(['$', '@']) {
            return self.path(|next| next.is_whitespace() || "()|&=!<>+-*/%".contains(next)).map(Script::Path);
        }
        self.literal().map(Script::Literal)
    }

    fn literal(&mut self) -> Result<Value> {
        if let Some(text) = self.quoted()? {
            return Ok(text);
        }
        let sign = if self.eat("-") { -1.0 } else { 1.0 };
        match self.take_until(|next| !next.is_alphanumeric() && next != '.') {
            "true" => Ok(true.into()),
            "false" => Ok(false.into()),
            "nil" | "null" => Ok(Value::Nil),
            word => word
                .parse()
                .map(|size: f64| (sign * size).into())
                .map_err(|_| self.expected("a number, a path or a quoted string")),
        }
    }
}
