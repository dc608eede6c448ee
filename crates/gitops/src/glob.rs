//! The patterns of Argo CD's settings and projects: `*`, `**`, `?`, `[a-z]`, `[!a]`, `{a,b}` and `\` to escape.
//!
//! A malformed pattern matches nothing. Matching follows every way through the text at once, so it takes at most the
//! product of the two lengths.

use std::iter::Peekable;
use std::ops::RangeInclusive;
use std::str::Chars;

const MAX_BRACE_DEPTH: usize = 32;
const SPECIAL: [char; 5] = ['*', '?', '[', '{', '\\'];

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Text,
    Path,
    File,
}

/// Here `*` matches any text.
pub fn matches(pattern: &str, text: &str) -> bool {
    pattern == "*" || run(Dialect::Text, pattern, text) == Some(true)
}

/// Here `*` and `?` stop at a slash, and `**` does not.
pub fn matches_path(pattern: &str, text: &str) -> bool {
    run(Dialect::Path, pattern, text) == Some(true)
}

/// The dialect of Go's `filepath.Match`, which has no braces and no `**`, and negates a class with `^`.
pub fn matches_file(pattern: &str, text: &str) -> bool {
    run(Dialect::File, pattern, text) == Some(true)
}

pub fn is_well_formed(pattern: &str) -> bool {
    run(Dialect::Text, pattern, "").is_some()
}

fn run(dialect: Dialect, pattern: &str, text: &str) -> Option<bool> {
    if !pattern.contains(SPECIAL) {
        return Some(pattern == text);
    }
    let mut matcher = Matcher { dialect, pattern: pattern.chars().peekable(), text: text.chars().collect() };
    let start = (0..=matcher.text.len()).map(|position| position == 0).collect();
    matcher.sequence(start, 0)?.pop()
}

/// For each position in the text, its end included: whether the pattern so far can match everything before it.
type Reached = Vec<bool>;

struct Matcher<'a> {
    dialect: Dialect,
    pattern: Peekable<Chars<'a>>,
    text: Vec<char>,
}

impl Matcher<'_> {
    fn sequence(&mut self, mut reached: Reached, depth: usize) -> Option<Reached> {
        let dialect = self.dialect;
        let is_ordinary = |c| dialect == Dialect::Text || c != '/';
        while let Some(symbol) = self.pattern.next_if(|c| depth == 0 || !matches!(c, ',' | '}')) {
            match symbol {
                '*' if dialect != Dialect::File && self.pattern.next_if_eq(&'*').is_some() => {
                    self.any_number(&mut reached, |_| true);
                }
                '*' => self.any_number(&mut reached, is_ordinary),
                '?' => self.one(&mut reached, is_ordinary),
                '[' => {
                    let (is_negated, ranges) = self.class()?;
                    self.one(&mut reached, |c| ranges.iter().any(|range| range.contains(&c)) != is_negated);
                }
                '{' if dialect != Dialect::File => reached = self.alternatives(&reached, depth + 1)?,
                _ => {
                    let literal = self.unescaped(symbol)?;
                    self.one(&mut reached, |c| c == literal);
                }
            }
        }
        Some(reached)
    }

    fn alternatives(&mut self, before: &Reached, depth: usize) -> Option<Reached> {
        if depth > MAX_BRACE_DEPTH {
            return None;
        }
        let mut reached = vec![false; before.len()];
        loop {
            let by_this_one = self.sequence(before.clone(), depth)?;
            reached.iter_mut().zip(by_this_one).for_each(|(by_any, by_this_one)| *by_any |= by_this_one);
            if self.pattern.next()? == '}' {
                return Some(reached);
            }
        }
    }

    fn class(&mut self) -> Option<(bool, Vec<RangeInclusive<char>>)> {
        let negation = if self.dialect == Dialect::File { '^' } else { '!' };
        let is_negated = self.pattern.next_if_eq(&negation).is_some();
        let mut ranges = Vec::new();
        while let Some(symbol) = self.pattern.next_if(|c| *c != ']') {
            let first = self.unescaped(symbol)?;
            let last = if self.pattern.next_if_eq(&'-').is_some() { self.pattern.next()? } else { first };
            ranges.push(first..=last);
        }
        self.pattern.next()?;
        (!ranges.is_empty()).then_some((is_negated, ranges))
    }

    fn unescaped(&mut self, symbol: char) -> Option<char> {
        if symbol == '\\' { self.pattern.next() } else { Some(symbol) }
    }

    fn one(&self, reached: &mut Reached, accepts: impl Fn(char) -> bool) {
        for (position, c) in self.text.iter().enumerate().rev() {
            reached[position + 1] = reached[position] && accepts(*c);
        }
        reached[0] = false;
    }

    fn any_number(&self, reached: &mut Reached, accepts: impl Fn(char) -> bool) {
        for (position, c) in self.text.iter().enumerate() {
            reached[position + 1] |= reached[position] && accepts(*c);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_construct_matches_and_refuses() {
        for (pattern, yes, no) in [
            ("", "", "a"),
            ("team-*", "team-", "teams"),
            ("*.k8s.io", "a/b.k8s.io", "k8s.io"),
            ("a?c", "a\u{e9}c", "ac"),
            ("[a-c][!x]", "by", "bx"),
            ("{dev,stage-{1,2*},}", "stage-20", "stage-3"),
            (r"a\*,}", "a*,}", "ab,}"),
        ] {
            assert!(matches(pattern, yes), "{pattern} {yes}");
            assert!(!matches(pattern, no), "{pattern} {no}");
        }
    }

    #[test]
    fn only_a_double_star_crosses_the_slashes_of_a_path() {
        assert!(matches_path("https://host/*/app", "https://host/team/app"));
        assert!(!matches_path("https://host/*", "https://host/team/app"));
        assert!(matches_path("https://host/**", "https://host/team/app"));
    }

    #[test]
    fn a_file_pattern_has_no_braces_and_its_own_negation() {
        assert!(matches_file("[^a]{b}", "x{b}"));
        assert!(!matches_file("{a,b}", "a"));
        assert!(!matches_file("**", "a/b"));
    }

    #[test]
    fn a_malformed_pattern_matches_nothing() {
        for pattern in ["[a", "[]", "{a,b", "a\\", &"{".repeat(100_000)] {
            assert!(!is_well_formed(pattern) && !matches(pattern, "a") && !matches(pattern, pattern));
        }
    }

    #[test]
    fn stars_and_braces_do_not_multiply_the_work() {
        assert!(!matches(&("{*a,a*}".repeat(200) + "b"), &"a".repeat(250)));
    }
}
