//! Go's regular expressions, rewritten for the `regex` crate. Both descend from RE2 and match alike, but Go's `\d`,
//! `\s`, `\w` and `\b` are ASCII, and it takes as literals several things that Rust gives a meaning to.

use std::ops::Deref;

use regex::{Regex, RegexBuilder};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Hir, HirKind};

use crate::Cause;
use crate::error::{Result, invalid};
use crate::limits::{COMPILED_REGEX_BYTES, REGEX_BYTES};

pub(crate) struct Pattern {
    regex: Regex,
    /// About how many states it has. At worst, a search visits each of them for each byte of the text.
    pub(crate) states: usize,
}

impl Deref for Pattern {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        &self.regex
    }
}

pub(crate) fn compile(pattern: &str) -> Result<Pattern> {
    REGEX_BYTES.check(pattern.len())?;
    let translated = Translator::translate(pattern);
    let regex =
        RegexBuilder::new(&translated).octal(true).size_limit(COMPILED_REGEX_BYTES.most).build().map_err(|error| {
            match error {
                regex::Error::CompiledTooBig(_) => Cause::Limit(COMPILED_REGEX_BYTES),
                // The lines before the last draw the rewritten pattern, which the user never saw.
                _ => {
                    let message = error.to_string();
                    let reason = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
                    invalid!("error parsing regexp: {reason}: `{pattern}`")
                }
            }
        })?;
    let tree = ParserBuilder::new().octal(true).build().parse(&translated);
    Ok(Pattern { regex, states: tree.map_or(pattern.len(), |tree| states(&tree)) })
}

fn states(tree: &Hir) -> usize {
    let copies = match tree.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Repetition(repetition) => repetition.max.unwrap_or(repetition.min).max(1) as usize,
        _ => 1,
    };
    tree.kind().subs().iter().map(states).fold(0, usize::saturating_add).max(1).saturating_mul(copies)
}

struct Translator<'a> {
    rest: &'a str,
    output: String,
}

impl<'a> Translator<'a> {
    fn translate(pattern: &'a str) -> String {
        let mut this = Self { rest: pattern, output: String::with_capacity(pattern.len()) };
        while let Some(character) = this.next() {
            match character {
                '\\' => this.escape(),
                '[' => this.class(),
                '{' if !this.at_repetition() => this.literal('{'),
                _ => this.output.push(character),
            }
        }
        this.output
    }

    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn literal(&mut self, character: char) {
        self.output.push_str(&regex::escape(character.encode_utf8(&mut [0; 4])));
    }

    fn take_through(&mut self, end: &str) -> &'a str {
        let (taken, rest) = self.rest.split_once(end).unwrap_or((self.rest, ""));
        self.rest = rest;
        taken
    }

    /// Whether what follows a `{` is `n}`, `n,}` or `n,m}`.
    fn at_repetition(&self) -> bool {
        let is_digit = |character: char| character.is_ascii_digit();
        let after_least = self.rest.trim_start_matches(is_digit);
        let after_most = after_least.strip_prefix(',').map_or(after_least, |rest| rest.trim_start_matches(is_digit));
        after_least.len() < self.rest.len() && after_most.starts_with('}')
    }

    fn escape(&mut self) {
        let Some(character) = self.next() else { return self.output.push('\\') };
        let replacement = match character {
            'd' => "[0-9]".to_owned(),
            'D' => "[^0-9]".to_owned(),
            's' => r"[\t\n\f\r ]".to_owned(),
            'S' => r"[^\t\n\f\r ]".to_owned(),
            'w' => "[0-9A-Za-z_]".to_owned(),
            'W' => "[^0-9A-Za-z_]".to_owned(),
            'b' | 'B' => format!(r"(?-u:\{character})"),
            'Q' => regex::escape(self.take_through(r"\E")),
            'p' | 'P' | 'x' if self.rest.starts_with('{') => format!(r"\{character}{}}}", self.take_through("}")),
            // A lone digit is a backreference, which neither has. `\9` makes Rust refuse it too.
            '1'..='7' if !self.rest.starts_with(|next: char| next.is_digit(8)) => r"\9".to_owned(),
            '<' | '>' => character.to_string(),
            _ => format!(r"\{character}"),
        };
        self.output.push_str(&replacement);
    }

    fn class(&mut self) {
        self.output.push('[');
        if self.rest.starts_with('^') {
            self.output.extend(self.rest.get(..1));
            self.next();
        }
        let mut is_first = true;
        while let Some(character) = self.next() {
            match character {
                ']' if !is_first => return self.output.push(']'),
                '[' if self.at_named_class() => {
                    let name = self.take_through(":]");
                    self.output.push_str(&format!("[{name}:]"));
                }
                '\\' if self.rest.starts_with(['d', 'D', 's', 'S', 'w', 'W', 'p', 'P']) => self.escape(),
                _ => self.range(character),
            }
            is_first = false;
        }
    }

    fn at_named_class(&self) -> bool {
        let name = self.rest.strip_prefix(':').map(|name| name.trim_start_matches('^'));
        name.is_some_and(|name| name.trim_start_matches(|letter: char| letter.is_ascii_lowercase()).starts_with(":]"))
    }

    /// One character of a class, with the `-z` that may follow it.
    fn range(&mut self, low: char) {
        self.member(low);
        if let Some(rest) = self.rest.strip_prefix('-').filter(|rest| !rest.starts_with(']')) {
            self.rest = rest;
            self.output.push('-');
            if let Some(high) = self.next() {
                self.member(high);
            }
        }
    }

    fn member(&mut self, character: char) {
        if character == '\\' { self.escape() } else { self.literal(character) }
    }
}
