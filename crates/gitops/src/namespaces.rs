//! The lists that say in which namespaces apps may lie.

use regex::{Regex, RegexBuilder};

use crate::glob;

const MAX_REGEX_BYTES: usize = 1 << 20;

/// Globs, and regular expressions between slashes. One that is malformed matches nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NamespacePatterns(Vec<String>);

impl NamespacePatterns {
    /// Reads a list with commas.
    pub fn parse(list: &str) -> Self {
        Self(list.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, namespace: &str) -> bool {
        self.0.iter().any(|pattern| matches(pattern, namespace))
    }

    pub fn problems(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter_map(|pattern| problem(pattern))
    }
}

pub(crate) fn matches(pattern: &str, namespace: &str) -> bool {
    match between_slashes(pattern) {
        Some(source) => Expression::compile(source).is_some_and(|expression| expression.matches(namespace)),
        None => glob::matches(pattern, namespace),
    }
}

pub(crate) fn problem(pattern: &str) -> Option<String> {
    let why = match between_slashes(pattern) {
        Some(source) if Expression::compile(source).is_none() => {
            "is malformed, or looks around other than as ^(?!X) or ^((?!X).)*$ does"
        }
        None if !glob::is_well_formed(pattern) => "is malformed",
        _ => return None,
    };
    Some(format!("the pattern {pattern:?} {why}, so it matches no namespace"))
}

fn between_slashes(pattern: &str) -> Option<&str> {
    pattern.strip_prefix('/')?.strip_suffix('/')
}

/// Argo CD's engine backtracks, and its manual excludes namespaces with a negative lookahead. The two usual forms
/// of that become a pair of expressions here, which match in linear time.
struct Expression {
    required: Regex,
    forbidden: Option<Regex>,
}

impl Expression {
    fn compile(source: &str) -> Option<Self> {
        let regex = |source: &str| RegexBuilder::new(source).size_limit(MAX_REGEX_BYTES).build().ok();
        if let Some(anywhere) = source.strip_prefix("^((?!").and_then(|rest| rest.strip_suffix(").)*$")) {
            return Some(Self { required: regex("")?, forbidden: Some(regex(anywhere)?) });
        }
        let Some(rest) = source.strip_prefix("^(?!") else {
            return Some(Self { required: regex(source)?, forbidden: None });
        };
        let (start, rest) = split_at_closing_parenthesis(rest)?;
        Some(Self { required: regex(&format!("^{rest}"))?, forbidden: Some(regex(&format!("^(?:{start})"))?) })
    }

    fn matches(&self, text: &str) -> bool {
        self.required.is_match(text) && !self.forbidden.as_ref().is_some_and(|forbidden| forbidden.is_match(text))
    }
}

/// A namespace's name has no parentheses, so every one in a pattern is a group's.
fn split_at_closing_parenthesis(text: &str) -> Option<(&str, &str)> {
    let mut depth = 1;
    text.split_once(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_and_regular_expressions_choose_namespaces() {
        for (list, yes, no) in [
            ("a, team-*", "team-x", "ab"),
            (r"/^app-\d+$/", "app-12", "app-x"),
            ("/^((?!not-allowed).)*$/", "allowed", "is-not-allowed-here"),
            ("/^(?!(kube|openshift)-).+$/", "my-kube-app", "openshift-x"),
        ] {
            let patterns = NamespacePatterns::parse(list);
            assert!(patterns.matches(yes) && !patterns.matches(no), "{list}");
            assert_eq!(patterns.problems().next(), None);
        }
    }

    #[test]
    fn a_pattern_that_cannot_be_used_is_named_and_matches_nothing() {
        let patterns = NamespacePatterns::parse("/a(?=b)/,[a,/");
        assert!(!patterns.matches("ab"));
        assert_eq!(patterns.problems().count(), 2);
    }
}
