use std::cmp::Ordering::{self, Equal, Greater, Less};

use super::{Operand, Part, Path, Pick, Step};

/// How deep ranges and filters may nest.
const MAX_DEPTH: usize = 32;

/// Each operator with the orderings that satisfy it. `None` is that of two unequal values that have no order.
const COMPARISONS: [(&str, &[Option<Ordering>]); 6] = [
    ("==", &[Some(Equal)]),
    ("!=", &[Some(Less), Some(Greater), None]),
    ("<=", &[Some(Less), Some(Equal)]),
    (">=", &[Some(Greater), Some(Equal)]),
    ("<", &[Some(Less)]),
    (">", &[Some(Greater)]),
];

pub(super) fn parse(template: &str) -> Result<Vec<Part>, String> {
    Parser { rest: template }.parts(0)
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    /// Reads up to the `{end}` of the enclosing range, or to the end of the text.
    fn parts(&mut self, depth: usize) -> Result<Vec<Part>, String> {
        let mut parts = Vec::new();
        loop {
            parts.push(Part::Text(self.take_while(|c| c != '{').to_owned()));
            if !self.eat("{") {
                return Ok(parts);
            }
            if self.eat_keyword("end") {
                self.expect("}")?;
                return if depth == 0 { Err("{end} has no {range}".into()) } else { Ok(parts) };
            }
            let part = if self.eat_keyword("range") {
                let path = self.path(depth)?;
                self.expect("}")?;
                parts.push(Part::Range(path, self.parts(depth + 1)?));
                continue;
            } else if let Some(text) = self.quoted()? {
                Part::Text(text)
            } else {
                Part::Print(self.path(depth)?)
            };
            self.expect("}")?;
            parts.push(part);
        }
    }

    fn path(&mut self, depth: usize) -> Result<Path, String> {
        if depth > MAX_DEPTH {
            return Err(format!("it nests deeper than the limit of {MAX_DEPTH}"));
        }
        let from_root = self.eat("$");
        let mut steps = Vec::from_iter(if from_root || self.eat("@") { None } else { self.field() });
        loop {
            if self.eat("[") {
                steps.push(Step::Pick(self.picks(depth)?));
            } else if self.eat("..") {
                steps.push(Step::Descend);
                steps.extend(self.field());
            } else if self.eat(".") {
                steps.extend(self.field());
            } else {
                return Ok(Path { from_root, steps });
            }
        }
    }

    /// A bare name, in which a backslash takes the meaning from the next character.
    fn field(&mut self) -> Option<Step> {
        let mut is_escaped = false;
        let name = self.take_while(|c| {
            let belongs = is_escaped || !(c.is_whitespace() || ".,[]{}()$@=!<>".contains(c));
            is_escaped = !is_escaped && c == '\\';
            belongs
        });
        match name {
            "" => None,
            "*" => Some(Step::Pick(vec![Pick::All])),
            name => Some(Step::Pick(vec![Pick::Field(name.replace('\\', ""))])),
        }
    }

    fn picks(&mut self, depth: usize) -> Result<Vec<Pick>, String> {
        let mut picks = vec![self.pick(depth)?];
        while self.eat(",") {
            picks.push(self.pick(depth)?);
        }
        self.expect("]").map(|()| picks)
    }

    fn pick(&mut self, depth: usize) -> Result<Pick, String> {
        if self.eat("*") {
            return Ok(Pick::All);
        }
        if self.eat("?(") {
            let left = self.operand(depth + 1)?;
            let comparison = match COMPARISONS.into_iter().find(|(operator, _)| self.eat(operator)) {
                Some((_, accepted)) => Some((accepted, self.operand(depth + 1)?)),
                None => None,
            };
            return self.expect(")").map(|()| Pick::Filter(left, comparison));
        }
        if let Some(name) = self.quoted()? {
            return Ok(Pick::Field(name));
        }
        let start = self.integer();
        if !self.eat(":") {
            // kubectl reads `[]` as the first item.
            return Ok(Pick::Index(start.unwrap_or(0)));
        }
        let end = self.integer();
        let stride = if self.eat(":") { self.integer().unwrap_or(1) } else { 1 };
        let stride =
            usize::try_from(stride).ok().filter(|stride| *stride > 0).ok_or("a slice's step must be above 0")?;
        Ok(Pick::Slice { start, end, stride })
    }

    fn operand(&mut self, depth: usize) -> Result<Operand, String> {
        if let Some(text) = self.quoted()? {
            return Ok(Operand::Literal(text.into()));
        }
        if self.rest.starts_with(['@', '$', '.']) {
            return self.path(depth).map(Operand::Path);
        }
        let word = self.take_while(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
        serde_json::from_str(word).map(Operand::Literal).map_err(|_| format!("{word:?} is neither a path nor a value"))
    }

    fn quoted(&mut self) -> Result<Option<String>, String> {
        let Some(quote) = ["\"", "'"].into_iter().find(|quote| self.eat(quote)) else { return Ok(None) };
        let mut text = String::new();
        let mut characters = self.rest.chars();
        while !characters.as_str().starts_with(quote) {
            text.push(match characters.next().ok_or("a quoted text is not closed")? {
                '\\' => match characters.next().unwrap_or('\\') {
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    other => other,
                },
                other => other,
            });
        }
        self.rest = &characters.as_str()[1..];
        Ok(Some(text))
    }

    /// Within 32 bits, so that adding a list's length cannot overflow.
    fn integer(&mut self) -> Option<i64> {
        let text = self.rest.trim_start();
        let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '-').unwrap_or(text.len()));
        let number: i32 = digits.parse().ok()?;
        self.rest = rest;
        Some(number.into())
    }

    fn take_while(&mut self, mut belongs: impl FnMut(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// Skips spaces, and then `token` if it is next.
    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        let after = self.rest.trim_start().strip_prefix(keyword);
        after.is_some_and(|after| !after.starts_with(char::is_alphanumeric)) && self.eat(keyword)
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) {
            return Ok(());
        }
        Err(format!("expected {token:?} at {:?}", &self.rest[..self.rest.floor_char_boundary(20)]))
    }
}
