//! Kubernetes selectors, of labels or of fields: `app=web,tier!=db,env in (dev,test),!legacy`.

use std::fmt;
use std::str::FromStr;

use tiphys_store::persistence::LabelTest as Requirement;

use crate::names;

/// Requirements that must all hold. The empty selector matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selector(Vec<Requirement>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY notin (A,B), KEY or !KEY")]
pub struct SelectorError(String);

impl Selector {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn label_tests(&self) -> Vec<Requirement> {
        self.0.clone()
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|requirement| requirement.key.as_str())
    }

    /// The requirements that an API server is sure to read as we do. The others are left to [`Selector::matches`].
    pub(crate) fn plain_terms(&self) -> impl Iterator<Item = String> {
        let is_plain = |Requirement { key, one_of, .. }: &&Requirement| {
            names::is_label_key(key) && one_of.iter().flatten().all(|it| !it.is_empty() && names::is_label_value(it))
        };
        self.0.iter().filter(is_plain).map(|Requirement { key, one_of, negated }| match (one_of, negated) {
            (None, false) => key.clone(),
            (None, true) => format!("!{key}"),
            (Some(values), false) => format!("{key} in ({})", values.join(",")),
            (Some(values), true) => format!("{key} notin ({})", values.join(",")),
        })
    }

    pub fn matches<'a>(&self, value_of: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|requirement| requirement.admits(value_of(&requirement.key)))
    }
}

/// With `=` and `!=` where those will do, since a selector of fields may have no other.
impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let term = |Requirement { key, one_of, negated }: &Requirement| match (one_of.as_deref(), negated) {
            (None, _) => format!("{}{key}", if *negated { "!" } else { "" }),
            (Some([value]), false) if value.starts_with('=') => format!("{key}=={value}"),
            (Some([value]), _) => format!("{key}{}={value}", if *negated { "!" } else { "" }),
            (Some(values), _) => format!("{key} {}in ({})", if *negated { "not" } else { "" }, values.join(",")),
        };
        f.write_str(&self.0.iter().map(term).collect::<Vec<_>>().join(","))
    }
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_parentheses = false;
        let terms = text.split(|character| {
            in_parentheses = character == '(' || (in_parentheses && character != ')');
            character == ',' && !in_parentheses
        });
        let parse = |term: &str| requirement(term.trim()).ok_or_else(|| SelectorError(term.to_owned()));
        terms.map(parse).collect::<Result<_, _>>().map(Self)
    }
}

fn requirement(term: &str) -> Option<Requirement> {
    let is_key = |character: char| character.is_alphanumeric() || "-_./".contains(character);
    if let Some(key) = term.strip_prefix('!').map(str::trim_start) {
        let valid = !key.is_empty() && key.chars().all(is_key);
        return valid.then(|| Requirement { key: key.to_owned(), one_of: None, negated: true });
    }
    let (key, test) = term.split_at(term.find(|character| !is_key(character)).unwrap_or(term.len()));
    let test = test.trim_start();
    let operator = ["!=", "==", "=", "notin", "in"].into_iter().find(|operator| test.starts_with(operator));
    let operand = test[operator.map_or(0, str::len)..].trim();
    let one_of = match operator {
        None if operand.is_empty() => None,
        None => return None,
        Some("in" | "notin") => {
            // Printed after `=`, an open parenthesis would swallow the next requirement.
            let list =
                operand.strip_prefix('(')?.strip_suffix(')').filter(|list| list.rfind('(') <= list.rfind(')'))?;
            Some(list.split(',').map(|value| value.trim().to_owned()).collect())
        }
        Some(_) => Some(vec![operand.to_owned()]),
    };
    let negated = matches!(operator, Some("!=" | "notin"));
    (!key.is_empty()).then(|| Requirement { key: key.to_owned(), one_of, negated })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selects(selector: &str) -> bool {
        let labels = [("app", "web"), ("step", "build(0:a,b)")];
        let value_of = |key: &str| labels.iter().find(|(name, _)| *name == key).map(|(_, value)| *value);
        selector.parse::<Selector>().unwrap().matches(value_of)
    }

    #[test]
    fn every_requirement_must_hold() {
        for selector in ["", "app", "!db", "app=web", "app == web, db!=x", "app in (api, web)", "step=build(0:a,b)"] {
            assert!(selects(selector), "{selector}");
        }
        for selector in ["db", "!app", "app=api", "app=web,db=x", "app!=web", "app notin (web)", "db in (x)"] {
            assert!(!selects(selector), "{selector}");
        }
    }

    #[test]
    fn only_plain_requirements_are_sent_to_a_server() {
        let selector: Selector = "a=1,b!=2,!c,d,e=x)&watch=1,f=".parse().unwrap();
        assert_eq!(selector.plain_terms().collect::<Vec<_>>(), ["a in (1)", "b notin (2)", "!c", "d"]);
    }

    #[test]
    fn a_value_that_begins_like_an_operator_is_printed_as_it_was_meant() {
        assert_eq!("a in (=b)".parse::<Selector>().unwrap().to_string(), "a===b");
    }

    #[test]
    fn malformed_terms_are_refused() {
        for selector in ["=web", "app web", "app in web", "app,", "!", "!app=web", "app>1", "a in (b(),c"] {
            assert!(selector.parse::<Selector>().is_err(), "{selector}");
        }
    }
}
