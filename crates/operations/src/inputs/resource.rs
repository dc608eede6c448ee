//! One document of a kind that a verb can use, and the way from a field of it back to its text.

use std::ops::Range;
use std::sync::Arc;

use tiphys_api::json::{FieldProblemKind, Json};
use tiphys_api::manifest::{self, Decoded, Document};
use tiphys_api::{FieldPath, Segment, names, suggest};
use tiphys_workflow::Reach;
use tiphys_workflow::validate::{MAX_PROBLEMS, Problem};

use super::{Diagnostic, Place, Severity, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Workflow,
    CronWorkflow,
    Template(Reach),
    Application,
    ApplicationSet,
    AppProject,
    ConfigMap,
    Secret,
}

impl Kind {
    const ARGO: [Self; 7] = [
        Self::Workflow,
        Self::CronWorkflow,
        Self::Template(Reach::Namespace),
        Self::Template(Reach::Cluster),
        Self::Application,
        Self::ApplicationSet,
        Self::AppProject,
    ];
    const CORE: [Self; 2] = [Self::ConfigMap, Self::Secret];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Workflow => "Workflow",
            Self::CronWorkflow => "CronWorkflow",
            Self::Template(reach) => reach.kind(),
            Self::Application => "Application",
            Self::ApplicationSet => "ApplicationSet",
            Self::AppProject => "AppProject",
            Self::ConfigMap => "ConfigMap",
            Self::Secret => "Secret",
        }
    }
}

#[derive(Clone)]
pub(crate) struct Resource {
    pub(crate) kind: Kind,
    pub(crate) source: Arc<Source>,
    pub(crate) document: Document,
}

/// What decoding could not take as written.
#[derive(Default)]
pub(crate) struct Faults(Vec<manifest::Problem>);

impl Faults {
    /// Whether a problem at `path` only follows from one of them.
    pub(crate) fn account_for(&self, path: &FieldPath) -> bool {
        self.0.iter().take(MAX_PROBLEMS).any(|fault| accounts_for(fault, path))
    }
}

impl Resource {
    /// `None` for a document of another kind, and an error for one that just misses being Argo's.
    pub(super) fn recognize(source: &Arc<Source>, document: Document) -> Result<Option<Self>, Box<Diagnostic>> {
        let (written, api_version) = (document.kind(), document.api_version());
        let group = api_version.split('/').next().unwrap_or_default();
        let is_argo = document.may_be_argo() || suggest(group, [names::GROUP]).is_some();
        let is_core = matches!(api_version, "v1" | "");
        let mut kinds = (Kind::ARGO.into_iter().filter(|_| is_argo)).chain(Kind::CORE.into_iter().filter(|_| is_core));
        if let Some(kind) = kinds.find(|kind| kind.as_str() == written) {
            return Ok(Some(Self { kind, source: Arc::clone(source), document }));
        }
        let meant = suggest(written, Kind::ARGO.map(Kind::as_str));
        let message = match written {
            "ApplicationSetList" | "ApplicationList" | "AppProjectList" => return Ok(None),
            "" if group == names::GROUP => "the resource has no kind".to_owned(),
            _ if group == names::GROUP && (meant.is_some() || !written.is_ascii()) => {
                format!("unknown kind '{written}'")
            }
            _ => return Ok(None),
        };
        let span = span_of(source, &document, &FieldPath::root().key("kind"), None);
        Err(Diagnostic::error(message).at(source, span).suggesting(meant).into())
    }

    pub(crate) fn name(&self) -> &str {
        self.document.name().unwrap_or_default()
    }

    pub(crate) fn decode<T: Json>(&self) -> (T, Faults) {
        let Decoded { value, mut problems } = self.document.decode();
        // What a server wrote is dropped, so it may be of any version.
        let (status, managed) =
            (FieldPath::root().key("status"), FieldPath::root().key("metadata").key("managedFields"));
        problems.retain(|problem| !problem.path.starts_with(&status) && !problem.path.starts_with(&managed));
        problems.sort_by_key(|problem| problem.kind.is_warning());
        (value, Faults(problems))
    }

    /// The faults of the resource as it is written, before any question of what it means.
    pub(crate) fn describe(&self, Faults(faults): &Faults) -> Vec<Diagnostic> {
        let mut diagnostics: Vec<_> =
            faults.iter().take(MAX_PROBLEMS).map(|fault| self.describe_fault(fault)).collect();
        if let Some(first_unlisted) = faults.get(MAX_PROBLEMS) {
            let message = format!("{} more problems are past the limit of {MAX_PROBLEMS}", faults.len() - MAX_PROBLEMS);
            diagnostics.push(Diagnostic { message, suggestion: None, ..self.describe_fault(first_unlisted) });
        }
        if Kind::ARGO.contains(&self.kind) && self.document.api_version() != names::API_VERSION {
            let warning = Diagnostic::warning(format!("apiVersion should be {}", names::API_VERSION));
            diagnostics.push(self.point(warning, FieldPath::root().key("apiVersion"), None));
        }
        diagnostics
    }

    fn describe_fault(&self, manifest::Problem { path, span, kind }: &manifest::Problem) -> Diagnostic {
        let severity = if kind.is_warning() { Severity::Warning } else { Severity::Error };
        let message = match self.kind {
            Kind::Secret if !kind.concerns_key() => {
                format!("{path} of Secret '{}' should be a string, in base64 if it is under data", self.name())
            }
            _ => kind.to_string(),
        };
        let diagnostic = Diagnostic::new(severity, message).suggesting(kind.suggestion());
        Diagnostic { place: Some(self.place(span.clone())), path: path.clone(), ..diagnostic }
    }

    /// Ties a problem to its text, unless it only follows from one of `faults`.
    pub(crate) fn explain(&self, mut problem: Problem, faults: &Faults) -> Option<Diagnostic> {
        if faults.account_for(&problem.path) {
            return None;
        }
        let (path, excerpt) = (problem.path.clone(), problem.excerpt.take());
        Some(self.point(problem.into(), path, excerpt.as_deref()))
    }

    pub(crate) fn point(&self, diagnostic: Diagnostic, path: FieldPath, excerpt: Option<&str>) -> Diagnostic {
        let span = span_of(&self.source, &self.document, &path, excerpt);
        Diagnostic { place: Some(self.place(span)), path, ..diagnostic }
    }

    /// Where the resource's name is written.
    pub(crate) fn name_place(&self) -> Place {
        self.place(span_of(&self.source, &self.document, &FieldPath::root().key("metadata").key("name"), None))
    }

    fn place(&self, span: Range<usize>) -> Place {
        Place { source: Arc::clone(&self.source), span: Some(span), is_secret: self.kind == Kind::Secret }
    }
}

/// Whether a field that could not be read is reason enough for a problem at `path`: `imgae` for a missing image.
fn accounts_for(fault: &manifest::Problem, path: &FieldPath) -> bool {
    let Some((last, parent)) = fault.path.segments().split_last().filter(|_| !fault.kind.is_warning()) else {
        return false;
    };
    match (path.segments().strip_prefix(parent), &fault.kind) {
        (None, _) | (_, FieldProblemKind::UnknownField { suggestion: None, .. }) => false,
        (Some([]), _) => !parent.is_empty(),
        (Some([Segment::Key(key), ..]), FieldProblemKind::UnknownField { suggestion: Some(meant), .. }) => key == meant,
        (Some([first, ..]), _) => first == last,
    }
}

/// The text to point at: the excerpt if it can be found, else a value that fits on a line, else its key.
fn span_of(source: &Source, document: &Document, path: &FieldPath, excerpt: Option<&str>) -> Range<usize> {
    let manifest::Location { key, value, is_exact } = document.locate(path);
    let within = |span: &Range<usize>| {
        let found = find_word(source.text.get(span.clone())?, excerpt?)?;
        Some(span.start + found.start..span.start + found.end)
    };
    let line = source.line_at(value.start).1;
    let first_line = value.start..value.end.min(line.end).max(value.start);
    let is_whole = is_exact && first_line == value;
    (within(&value).or_else(|| within(key.as_ref()?))).or(key.filter(|_| !is_whole)).unwrap_or(first_line)
}

/// The first occurrence of `word` that is not part of a longer name.
fn find_word(text: &str, word: &str) -> Option<Range<usize>> {
    let continues = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    let mut spans = text.match_indices(word).map(|(start, _)| start..start + word.len());
    let stands_alone =
        |span: &Range<usize>| !text[..span.start].ends_with(continues) && !text[span.end..].starts_with(continues);
    if word.is_empty() { None } else { spans.clone().find(stands_alone).or_else(|| spans.next()) }
}
