//! Which variables exist at a place in a workflow.

use std::collections::BTreeSet;
use std::ops::Bound;

use tiphys_api::suggest;
use tiphys_api::workflow::Template;

use super::globals::Globals;
use super::problem::Severity;
use super::resolve::Home;
use super::siblings::Siblings;
use super::spec::{Effective, Role};
use super::text::is_templated;

/// The first parts of the names that Argo insists on resolving. A simple tag with any other is left as text.
pub(super) const ROOTS: [&str; 7] = ["workflow", "inputs", "outputs", "steps", "tasks", "item", "pod"];

/// How a variable is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Usage {
    Tag,
    /// A tag that begins an argument's value, where Argo insists that a task is an ancestor.
    Argument,
    /// In an expression, which may also name a group of variables, or a field of one's value.
    Expression,
}

/// A set of variables.
#[derive(Default)]
pub(super) struct Names {
    exact: BTreeSet<String>,
    /// Prefixes, below which the names are only known at run time.
    open: BTreeSet<String>,
}

impl Names {
    pub(super) fn add(&mut self, name: &str) {
        self.exact.insert(name.to_owned());
    }

    pub(super) fn add_any(&mut self, prefix: &str) {
        self.open.insert(prefix.to_owned());
    }

    /// Adds each name after `prefix`. A name that holds a tag could be any, and an empty one is none.
    pub(super) fn add_all(&mut self, prefix: &str, names: impl IntoIterator<Item = impl AsRef<str>>) {
        for name in names {
            match name.as_ref() {
                "" => {}
                name if is_templated(name) => self.add_any(prefix),
                name => self.add(&format!("{prefix}{name}")),
            }
        }
    }

    pub(super) fn has(&self, name: &str, usage: Usage) -> bool {
        self.exact.contains(name)
            || self.open.iter().any(|prefix| name.starts_with(prefix))
            || (usage == Usage::Expression && (self.has_group(name) || self.has_value_above(name)))
    }

    fn has_group(&self, name: &str) -> bool {
        let group = format!("{name}.");
        let onwards = (Bound::Included(group.as_str()), Bound::Unbounded);
        [&self.exact, &self.open]
            .iter()
            .any(|set| set.range::<str, _>(onwards).next().is_some_and(|it| it.starts_with(&group)))
    }

    /// Whether `name` is a field of a variable's value. `inputs.parameters` is a variable, but its fields are too.
    fn has_value_above(&self, name: &str) -> bool {
        let mut ancestors = name.match_indices('.').map(|(dot, _)| &name[..dot]);
        ancestors.any(|above| self.exact.contains(above) && !above.ends_with(".parameters"))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        self.exact.iter().map(String::as_str)
    }
}

/// The variables that a template has by itself.
pub(super) struct Locals(Names);

impl Locals {
    pub(super) fn new(template: &Template, workflow: &Effective<'_>, home: Home<'_>) -> Self {
        let mut names = Names::default();
        names.add_all("", ["node.name", "steps.name", "tasks.name", "inputs.parameters"]);
        let defaults = || workflow.specs().chain([home.spec]).filter_map(|spec| spec.template_defaults.as_deref());
        for Template { inputs, outputs, .. } in defaults().chain([template]) {
            names.add_all("inputs.parameters.", inputs.parameters.iter().map(|it| &it.name));
            names.add_all("inputs.artifacts.", inputs.artifacts.iter().map(|it| &it.name));
            if template.is_leaf() {
                names.add_all("inputs.artifacts.", inputs.artifacts.iter().map(|it| format!("{}.path", it.name)));
                names.add_all("outputs.artifacts.", outputs.artifacts.iter().map(|it| format!("{}.path", it.name)));
                names.add_all("outputs.parameters.", outputs.parameters.iter().map(|it| format!("{}.path", it.name)));
            }
        }
        if template.is_pod() {
            names.add("pod.name");
        }
        let may_retry = workflow.subject.role == Role::Template
            || workflow.specs().any(|spec| spec.retry_strategy.is_some())
            || defaults().chain([template]).any(|template| template.retry_strategy.is_some());
        if may_retry {
            names.add("retries");
            names.add_all("lastRetry.", ["exitCode", "status", "duration", "message"]);
        }
        Self(names)
    }
}

/// Why a variable cannot be used.
pub(super) struct Unknown {
    pub(super) severity: Severity,
    pub(super) reason: String,
}

impl Unknown {
    pub(super) fn new(severity: Severity, reason: impl Into<String>) -> Self {
        Self { severity, reason: reason.into() }
    }
}

/// The call whose fields are being read.
#[derive(Clone, Copy)]
pub(super) struct Viewer<'s> {
    pub(super) index: usize,
    pub(super) items: &'s Names,
    /// Hooks see the call's own results.
    pub(super) is_hook: bool,
}

#[derive(Clone, Copy)]
struct TemplateScope<'s> {
    locals: &'s Locals,
    siblings: &'s Siblings<'s>,
    viewer: Option<Viewer<'s>>,
    /// An inline template is substituted as part of its call, so it sees what the call sees.
    outer: Option<&'s Scope<'s>>,
    is_metrics: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Scope<'s> {
    globals: &'s Globals,
    template: Option<TemplateScope<'s>>,
}

impl<'s> Scope<'s> {
    /// For fields outside `templates`. Those that are copied into each template may use any template's variables.
    pub(super) fn of_workflow(globals: &'s Globals) -> Self {
        Self { globals, template: None }
    }

    pub(super) fn of_template(
        globals: &'s Globals,
        locals: &'s Locals,
        siblings: &'s Siblings<'s>,
        outer: Option<&'s Scope<'s>>,
    ) -> Self {
        Self { globals, template: Some(TemplateScope { locals, siblings, viewer: None, outer, is_metrics: false }) }
    }

    pub(super) fn in_call(self, index: usize, items: &'s Names) -> Self {
        self.with(|scope| scope.viewer = Some(Viewer { index, items, is_hook: false }))
    }

    pub(super) fn in_hook(self) -> Self {
        self.with(|scope| scope.viewer = scope.viewer.map(|viewer| Viewer { is_hook: true, ..viewer }))
    }

    pub(super) fn in_metrics(self) -> Self {
        self.with(|scope| scope.is_metrics = true)
    }

    fn with(mut self, change: impl FnOnce(&mut TemplateScope<'s>)) -> Self {
        self.template.as_mut().map(change);
        self
    }

    pub(super) fn look_up(&self, name: &str, usage: Usage) -> Result<(), Unknown> {
        if root_of(name) == "workflow" {
            if self.globals.names.has(name, usage) {
                return Ok(());
            }
            let (severity, reason) = self.globals.judge_unknown(name);
            return Err(Unknown { severity, reason });
        }
        let Some(template) = &self.template else { return Ok(()) };
        let Err(own) = template.look_up(name, usage) else { return Ok(()) };
        match template.outer.map(|outer| outer.look_up(name, if usage == Usage::Argument { Usage::Tag } else { usage }))
        {
            Some(Ok(())) => Ok(()),
            Some(Err(outer)) if outer.severity < own.severity || template.siblings.is_empty() => Err(outer),
            _ => Err(own),
        }
    }

    /// The variable that `name` may be a misspelling of.
    pub(super) fn suggest(&self, name: &str) -> Option<String> {
        let mut candidates: Vec<String> = self.globals.names.iter().map(str::to_owned).collect();
        for template in std::iter::successors(self.template, |inner| inner.outer?.template) {
            let items = template.viewer.iter().flat_map(|viewer| viewer.items.iter());
            candidates.extend(template.locals.0.iter().chain(items).map(str::to_owned));
            candidates.extend(template.siblings.names_like(name));
        }
        if candidates.iter().any(|candidate| candidate == name) {
            return None;
        }
        // Between names that differ in their last part alone, the shared part says nothing about likeness.
        let (group, last) = name.rsplit_once('.').unwrap_or_default();
        let is_plausible = |candidate: &&str| match candidate.rsplit_once('.') {
            Some((other_group, other)) if other_group == group => suggest(last, [other]).is_some(),
            _ => true,
        };
        suggest(name, candidates.iter().map(String::as_str).filter(is_plausible)).map(str::to_owned)
    }
}

impl TemplateScope<'_> {
    fn look_up(&self, name: &str, usage: Usage) -> Result<(), Unknown> {
        if self.locals.0.has(name, usage) || self.viewer.is_some_and(|viewer| viewer.items.has(name, usage)) {
            return Ok(());
        }
        let reason = match name.splitn(3, '.').collect::<Vec<_>>()[..] {
            ["steps" | "tasks", ..] => return self.siblings.look_up(name, usage, self.viewer),
            ["item", ..] => return Err(self.siblings.judge_item(name, self.viewer)),
            ["outputs" | "status" | "duration" | "exitCode" | "resourcesDuration", ..] if self.is_metrics => {
                return Ok(());
            }
            ["outputs", ..] => return Err(Unknown::new(Severity::Warning, "the template has no such output path")),
            ["inputs", "parameters", parameter] => format!("the template has no input parameter '{parameter}'"),
            ["inputs", "artifacts", _] => "the template has no such input artifact".to_owned(),
            ["pod", "name"] => "the template runs no pod".to_owned(),
            ["retries"] => "the template has no retryStrategy".to_owned(),
            _ => "there is no such variable".to_owned(),
        };
        Err(Unknown::new(Severity::Error, reason))
    }
}

pub(super) fn root_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(root, _)| root)
}
