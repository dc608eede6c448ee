//! A DAG task's `depends`: boolean logic over the results of other tasks.
//!
//! Argo documents `&&`, `||`, `!` and parentheses. It hands the text to a general expression language, so `==`,
//! `!=` and `?:` work there too, and therefore here.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

/// The longest `depends`, in bytes. A fan-in of 10,000 tasks with the longest names takes 1.4 MB.
pub const MAX_LENGTH: usize = 4 << 20;
/// How deeply parentheses, `!` and `?:` may nest. Chains of `&&` or `||` are flat and do not count.
pub const MAX_DEPTH: usize = 100;

/// What a term of `depends` asks about a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TaskResult {
    Succeeded,
    Failed,
    Errored,
    Skipped,
    Omitted,
    Daemoned,
    AnySucceeded,
    AllFailed,
}

impl TaskResult {
    pub const ALL: [Self; 8] = [
        Self::Succeeded,
        Self::Failed,
        Self::Errored,
        Self::Skipped,
        Self::Omitted,
        Self::Daemoned,
        Self::AnySucceeded,
        Self::AllFailed,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Succeeded => "Succeeded",
            Self::Failed => "Failed",
            Self::Errored => "Errored",
            Self::Skipped => "Skipped",
            Self::Omitted => "Omitted",
            Self::Daemoned => "Daemoned",
            Self::AnySucceeded => "AnySucceeded",
            Self::AllFailed => "AllFailed",
        }
    }

    /// Whether this asks about the items of a loop rather than the task as a whole.
    pub fn is_about_items(self) -> bool {
        matches!(self, Self::AnySucceeded | Self::AllFailed)
    }
}

impl fmt::Display for TaskResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DependsError {
    #[error("task result '{result}' for task '{task}' is invalid")]
    UnknownResult { task: String, result: String, span: Range<usize> },
    #[error("expected {expected}, found {found}")]
    Syntax { expected: &'static str, found: String, span: Range<usize> },
    #[error("depends is longer than the limit of {MAX_LENGTH} bytes")]
    TooLong,
    #[error("depends is nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
}

impl DependsError {
    /// The bytes of the text that are at fault.
    pub fn span(&self) -> Option<Range<usize>> {
        match self {
            Self::UnknownResult { span, .. } | Self::Syntax { span, .. } => Some(span.clone()),
            Self::TooLong | Self::TooDeep => None,
        }
    }
}

/// One mention of a task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    /// An index into [`Depends::tasks`].
    pub task: usize,
    /// `None` for a bare name, whose meaning depends on that task's `continueOn`.
    pub result: Option<TaskResult>,
    /// The term's bytes in the parsed text; empty for [`Depends::all_of`].
    pub span: Range<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Logic {
    Term(usize),
    Not(Box<Logic>),
    All(Vec<Logic>),
    Any(Vec<Logic>),
    /// True when an odd number of operands are, which is what a chain of `==` and `!=` over booleans comes to.
    Odd(Vec<Logic>),
    Choice(Box<[Logic; 3]>),
}

/// The parsed condition under which a task runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Depends {
    tasks: Vec<String>,
    terms: Vec<Term>,
    logic: Logic,
}

impl Depends {
    /// Parses a `depends` field. An empty one depends on nothing and always holds.
    pub fn parse(text: &str) -> Result<Self, DependsError> {
        if text.len() > MAX_LENGTH {
            return Err(DependsError::TooLong);
        }
        if text.trim().is_empty() {
            return Ok(Self::all_of(&[]));
        }
        let mut parser = Parser { text, at: 0, depth: 0, mentions: Mentions::default() };
        let logic = parser.choice()?;
        if !parser.rest().is_empty() {
            return Err(parser.unexpected("'&&' or '||'"));
        }
        Ok(parser.mentions.finish(logic))
    }

    /// The condition that a `dependencies` list stands for.
    pub fn all_of(names: &[String]) -> Self {
        let mut mentions = Mentions::default();
        let operands = names.iter().map(|name| mentions.add(name, None, 0..0)).collect();
        mentions.finish(Logic::All(operands))
    }

    /// The tasks mentioned, each once, in order of appearance.
    pub fn tasks(&self) -> &[String] {
        &self.tasks
    }

    /// Every mention of a task, in order of appearance.
    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// Whether the condition holds, given whether each term does.
    pub fn evaluate(&self, holds: &mut dyn FnMut(usize, Option<TaskResult>) -> bool) -> bool {
        self.value(&self.logic, holds)
    }

    fn value(&self, logic: &Logic, holds: &mut dyn FnMut(usize, Option<TaskResult>) -> bool) -> bool {
        match logic {
            Logic::Term(index) => holds(self.terms[*index].task, self.terms[*index].result),
            Logic::Not(operand) => !self.value(operand, holds),
            Logic::All(operands) => operands.iter().all(|operand| self.value(operand, holds)),
            Logic::Any(operands) => operands.iter().any(|operand| self.value(operand, holds)),
            Logic::Odd(operands) => operands.iter().fold(false, |odd, operand| odd != self.value(operand, holds)),
            Logic::Choice(parts) => {
                let [condition, then, otherwise] = &**parts;
                let chosen = if self.value(condition, holds) { then } else { otherwise };
                self.value(chosen, holds)
            }
        }
    }
}

#[derive(Default)]
struct Mentions<'a> {
    indexes: HashMap<&'a str, usize>,
    tasks: Vec<String>,
    terms: Vec<Term>,
}

impl<'a> Mentions<'a> {
    fn add(&mut self, name: &'a str, result: Option<TaskResult>, span: Range<usize>) -> Logic {
        let task = *self.indexes.entry(name).or_insert_with(|| {
            self.tasks.push(name.to_owned());
            self.tasks.len() - 1
        });
        self.terms.push(Term { task, result, span });
        Logic::Term(self.terms.len() - 1)
    }

    fn finish(self, logic: Logic) -> Depends {
        Depends { tasks: self.tasks, terms: self.terms, logic }
    }
}

type Parsed = Result<Logic, DependsError>;

struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    mentions: Mentions<'a>,
}

impl<'a> Parser<'a> {
    fn choice(&mut self) -> Parsed {
        let condition = self.any()?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let then = self.nested(Self::choice)?;
        self.expect(":", "':'")?;
        let otherwise = self.nested(Self::choice)?;
        Ok(Logic::Choice(Box::new([condition, then, otherwise])))
    }

    fn any(&mut self) -> Parsed {
        self.chain("||", Self::all, Logic::Any)
    }

    fn all(&mut self) -> Parsed {
        self.chain("&&", Self::comparison, Logic::All)
    }

    fn chain(&mut self, operator: &str, operand: fn(&mut Self) -> Parsed, join: fn(Vec<Logic>) -> Logic) -> Parsed {
        let mut operands = vec![operand(self)?];
        while self.eat(operator) {
            operands.push(operand(self)?);
        }
        Ok(unless_single(operands, join))
    }

    fn comparison(&mut self) -> Parsed {
        let mut operands = vec![self.operand()?];
        loop {
            if self.eat("!=") {
                operands.push(self.operand()?);
            } else if self.eat("==") {
                operands.push(Logic::Not(Box::new(self.operand()?)));
            } else {
                return Ok(unless_single(operands, Logic::Odd));
            }
        }
    }

    fn operand(&mut self) -> Parsed {
        if self.eat("!") {
            return Ok(Logic::Not(Box::new(self.nested(Self::operand)?)));
        }
        if self.eat("(") {
            let inner = self.nested(Self::choice)?;
            self.expect(")", "')'")?;
            return Ok(inner);
        }
        self.term()
    }

    fn term(&mut self) -> Parsed {
        let task = leading_word(self.rest());
        if task.is_empty() {
            return Err(self.unexpected("a task's name"));
        }
        let start = self.at;
        self.at += task.len();
        let Some(after_dot) = self.text[self.at..].strip_prefix('.') else {
            return Ok(self.mentions.add(task, None, start..self.at));
        };
        let word = leading_word(after_dot);
        self.at += 1 + word.len();
        let span = start..self.at;
        match TaskResult::ALL.into_iter().find(|result| result.as_str() == word) {
            Some(result) => Ok(self.mentions.add(task, Some(result), span)),
            None => Err(DependsError::UnknownResult { task: task.to_owned(), result: word.to_owned(), span }),
        }
    }

    fn nested(&mut self, rule: fn(&mut Self) -> Parsed) -> Parsed {
        if self.depth == MAX_DEPTH {
            return Err(DependsError::TooDeep);
        }
        self.depth += 1;
        let parsed = rule(self);
        self.depth -= 1;
        parsed
    }

    /// Moves past white space and returns what is left.
    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        rest
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        if found {
            self.at += token.len();
        }
        found
    }

    fn expect(&mut self, token: &str, expected: &'static str) -> Result<(), DependsError> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(expected)) }
    }

    fn unexpected(&mut self, expected: &'static str) -> DependsError {
        let rest = self.rest();
        let length = leading_word(rest).len().max(rest.chars().next().map_or(0, char::len_utf8));
        let found = if length == 0 { "the end".to_owned() } else { format!("'{}'", &rest[..length]) };
        DependsError::Syntax { expected, found, span: self.at..self.at + length }
    }
}

fn unless_single(operands: Vec<Logic>, join: fn(Vec<Logic>) -> Logic) -> Logic {
    <[Logic; 1]>::try_from(operands).map_or_else(join, |[only]| only)
}

fn leading_word(text: &str) -> &str {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '-').unwrap_or(text.len());
    &text[..end]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Evaluates with exactly the terms in `true_terms` holding.
    fn holds(text: &str, true_terms: &[&str]) -> bool {
        let depends = Depends::parse(text).unwrap();
        depends.evaluate(&mut |task, result| {
            let task = &depends.tasks()[task];
            true_terms.contains(&result.map_or(task.clone(), |result| format!("{task}.{result}")).as_str())
        })
    }

    #[test]
    fn not_binds_tighter_than_and_which_binds_tighter_than_or() {
        assert!(holds("a || b && c", &["a"]));
        assert!(!holds("(a || b) && c", &["a"]));
        assert!(!holds("!a && b", &[]));
        assert!(holds("!(a && b)", &[]));
        assert!(holds("task-1.Failed&&\n  !task-2.Omitted", &["task-1.Failed"]));
    }

    #[test]
    fn comparisons_and_choices_work_as_in_an_expression() {
        assert!(holds("a.Failed == b.Failed", &[]));
        assert!(holds("a != b", &["b"]));
        assert!(holds("a == b == c", &["a"]));
        assert!(holds("a ? b : c", &["c"]));
        assert!(!holds("a ? b : c", &["a", "c"]));
    }

    #[test]
    fn tasks_are_listed_once_and_terms_keep_their_place() {
        let text = "b.Failed || (a && b)";
        let depends = Depends::parse(text).unwrap();
        assert_eq!(depends.tasks(), ["b", "a"]);
        let terms: Vec<_> = depends.terms().iter().map(|term| (term.task, &text[term.span.clone()])).collect();
        assert_eq!(terms, [(0, "b.Failed"), (1, "a"), (0, "b")]);
    }

    #[test]
    fn a_list_of_dependencies_needs_all_of_them() {
        let depends = Depends::all_of(&["a".into(), "b".into(), "a".into()]);
        assert_eq!(depends.tasks(), ["a", "b"]);
        assert!(!depends.evaluate(&mut |task, _| task == 0));
        assert!(depends.evaluate(&mut |_, result| result.is_none()));
        assert!(holds("", &[]));
    }

    #[test]
    fn errors_name_what_was_found() {
        let message = |text| Depends::parse(text).unwrap_err().to_string();
        assert_eq!(message("a.Done"), "task result 'Done' for task 'a' is invalid");
        assert_eq!(message("a &&"), "expected a task's name, found the end");
        assert_eq!(message("a and b"), "expected '&&' or '||', found 'and'");
        assert_eq!(message("(a é"), "expected ')', found 'é'");
    }

    #[test]
    fn long_chains_are_fine_and_deep_nesting_is_refused() {
        let names: Vec<_> = (0..100_000).map(|i| format!("t{i}")).collect();
        let depends = Depends::parse(&names.join(" && ")).unwrap();
        assert!(!depends.evaluate(&mut |task, _| task != 99_999));
        assert_eq!(Depends::parse(&"(".repeat(10_000)), Err(DependsError::TooDeep));
        assert_eq!(Depends::parse(&"!".repeat(10_000)), Err(DependsError::TooDeep));
        assert_eq!(Depends::parse(&"a".repeat(MAX_LENGTH + 1)), Err(DependsError::TooLong));
    }
}
