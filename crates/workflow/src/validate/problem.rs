//! What validation finds, and where it is collected.

use std::fmt;

use tiphys_api::FieldPath;

use super::Purpose;
use super::resolve::ResourceId;
use crate::Reach;

/// The most errors, and apart from them the most warnings, that are listed for one resource.
pub const MAX_PROBLEMS: usize = 1000;
/// A suggestion compares a name with all its rivals, so giving one for every problem would take quadratic time.
const MAX_SUGGESTIONS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    Warning,
    Error,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }

    pub(super) fn error_if(is_refused: bool) -> Self {
        if is_refused { Self::Error } else { Self::Warning }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub severity: Severity,
    /// The template of the library that `path` leads into; `None` for the resource that was checked.
    pub resource: Option<(Reach, String)>,
    /// The field at fault. It may be one that is missing.
    pub path: FieldPath,
    /// The part of the field's value that is at fault, when that is not all of it.
    pub excerpt: Option<String>,
    pub message: String,
    /// The name that was probably meant.
    pub suggestion: Option<String>,
    pub lack: Option<Lack>,
}

/// What the user could supply to solve a problem, without editing the resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lack {
    /// A value for the workflow parameter of this name.
    Parameter(String),
    /// A template or a ConfigMap for the library.
    Resource,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((reach, name)) = &self.resource {
            write!(f, "{} '{name}': ", reach.kind())?;
        }
        if !self.path.is_root() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.message)?;
        self.suggestion.as_ref().map_or(Ok(()), |suggestion| write!(f, "; did you mean '{suggestion}'?"))
    }
}

pub(super) struct Report {
    purpose: Purpose,
    problems: Vec<Problem>,
    /// How many were found of each severity, listed or not.
    counts: [usize; 2],
    resource: Option<(Reach, String)>,
    ceiling: Severity,
}

impl Report {
    pub(super) fn new(purpose: Purpose) -> Self {
        Self { purpose, problems: Vec::new(), counts: [0; 2], resource: None, ceiling: Severity::Error }
    }

    pub(super) fn purpose(&self) -> Purpose {
        self.purpose
    }

    pub(super) fn error(&mut self, path: FieldPath, message: impl fmt::Display) -> Details<'_> {
        self.add(Severity::Error, path, message)
    }

    pub(super) fn warning(&mut self, path: FieldPath, message: impl fmt::Display) -> Details<'_> {
        self.add(Severity::Warning, path, message)
    }

    /// Something that Argo's linter passes, and that stops a run from starting.
    pub(super) fn blocker(&mut self, path: FieldPath, message: impl fmt::Display) -> Details<'_> {
        self.add(Severity::error_if(self.purpose == Purpose::Run), path, message)
    }

    pub(super) fn add(&mut self, severity: Severity, path: FieldPath, message: impl fmt::Display) -> Details<'_> {
        let severity = severity.min(self.ceiling);
        self.counts[severity as usize] += 1;
        let count = self.counts[severity as usize];
        if count > MAX_PROBLEMS {
            return Details { problem: None, may_suggest: false };
        }
        let (resource, message) = (self.resource.clone(), message.to_string());
        self.problems.push(Problem { severity, resource, path, excerpt: None, message, suggestion: None, lack: None });
        Details { problem: self.problems.last_mut(), may_suggest: count <= MAX_SUGGESTIONS }
    }

    /// Runs checks whose paths lead into `resource`.
    pub(super) fn within<T>(&mut self, resource: ResourceId<'_>, checks: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.resource, resource.map(|(reach, name)| (reach, name.to_owned())));
        let result = checks(self);
        self.resource = outer;
        result
    }

    /// Runs checks whose findings are no worse than `ceiling`: a warning, on a part that Argo does not look at.
    pub(super) fn at_most<T>(&mut self, ceiling: Severity, checks: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.ceiling;
        self.ceiling = outer.min(ceiling);
        let result = checks(self);
        self.ceiling = outer;
        result
    }

    pub(super) fn finish(mut self) -> Vec<Problem> {
        for severity in [Severity::Error, Severity::Warning] {
            let unlisted = std::mem::take(&mut self.counts[severity as usize]).saturating_sub(MAX_PROBLEMS);
            if unlisted > 0 {
                let message = format!("{unlisted} more {}s are past the limit of {MAX_PROBLEMS}", severity.as_str());
                self.add(severity, FieldPath::root(), message);
            }
        }
        self.problems
    }
}

/// Adds to the problem that was just reported.
pub(super) struct Details<'r> {
    problem: Option<&'r mut Problem>,
    may_suggest: bool,
}

impl Details<'_> {
    pub(super) fn excerpt(mut self, text: &str) -> Self {
        if let Some(problem) = &mut self.problem {
            problem.excerpt = Some(text.to_owned());
        }
        self
    }

    pub(super) fn lacking(mut self, lack: Option<Lack>) -> Self {
        if let Some(problem) = &mut self.problem {
            problem.lack = lack;
        }
        self
    }

    pub(super) fn suggest<'c>(self, word: &str, candidates: impl IntoIterator<Item = &'c str>) {
        self.suggest_with(|| tiphys_api::suggest(word, candidates).map(str::to_owned));
    }

    pub(super) fn suggest_with(self, suggestion: impl FnOnce() -> Option<String>) {
        if let Some(problem) = self.problem.filter(|_| self.may_suggest) {
            problem.suggestion = suggestion();
        }
    }
}
