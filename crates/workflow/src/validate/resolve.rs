//! Finds the templates that a workflow refers to.

use std::collections::{HashMap, HashSet};

use tiphys_api::FieldPath;
use tiphys_api::workflow::{Template, TemplateRef, WorkflowSpec};

use super::call::Call;
use super::problem::Severity;
use super::text::{is_templated, is_templated_early};
use crate::{Library, Reach};

/// A template of the library, or `None` for the resource being checked.
pub(super) type ResourceId<'a> = Option<(Reach, &'a str)>;

/// A resource that defines templates.
#[derive(Clone, Copy)]
pub(super) struct Home<'a> {
    pub(super) id: ResourceId<'a>,
    pub(super) spec: &'a WorkflowSpec,
}

/// How a call names its template.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub(super) template: &'a str,
    pub(super) reference: Option<&'a TemplateRef>,
}

impl<'a> Target<'a> {
    pub(super) fn named(template: &'a str) -> Self {
        Self { template, reference: None }
    }
}

/// One of the `templates` of a resource.
#[derive(Clone, Copy)]
pub(super) struct Definition<'a> {
    pub(super) home: Home<'a>,
    pub(super) index: usize,
}

impl<'a> Definition<'a> {
    pub(super) fn template(&self) -> &'a Template {
        &self.home.spec.templates[self.index]
    }
}

pub(super) enum Lookup<'a> {
    Found(Definition<'a>),
    /// The name holds a tag.
    Templated,
    NoResource,
    NoTemplate(Home<'a>),
}

/// The templates that a workflow can come to run.
#[derive(Default)]
pub(super) struct Reachable<'a> {
    /// Each with the worst that a problem in it can be: Argo does not follow hooks when it validates.
    pub(super) definitions: Vec<(Definition<'a>, Severity)>,
    /// The same templates, and those written inline in them.
    pub(super) templates: Vec<&'a Template>,
    /// Whether some call leads to a template that cannot be seen.
    pub(super) is_incomplete: bool,
}

pub(super) struct Resolver<'a> {
    pub(super) library: &'a Library,
    positions: HashMap<ResourceId<'a>, HashMap<&'a str, usize>>,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(library: &'a Library) -> Self {
        Self { library, positions: HashMap::new() }
    }

    pub(super) fn resource(&self, cluster_scope: bool, name: &'a str) -> Option<Home<'a>> {
        let reach = Reach::of(cluster_scope);
        self.library.template(reach, name).map(|spec| Home { id: Some((reach, name)), spec })
    }

    pub(super) fn find(&mut self, from: Home<'a>, target: Target<'a>) -> Lookup<'a> {
        let (home, name) = match target.reference {
            None => (from, target.template),
            Some(reference) if is_templated(&reference.name) => return Lookup::Templated,
            Some(reference) => match self.resource(reference.cluster_scope, &reference.name) {
                Some(home) => (home, reference.template.as_str()),
                None if is_templated(&reference.template) => return Lookup::Templated,
                None => return Lookup::NoResource,
            },
        };
        // In reverse, so that the first of two templates with one name wins.
        let positions = self.positions.entry(home.id).or_insert_with(|| {
            home.spec.templates.iter().enumerate().rev().map(|(index, template)| (&*template.name, index)).collect()
        });
        match positions.get(name) {
            Some(&index) => Lookup::Found(Definition { home, index }),
            None if is_templated_early(name) || (target.reference.is_some() && is_templated(name)) => Lookup::Templated,
            None => Lookup::NoTemplate(home),
        }
    }

    /// All the templates of `home`, and whatever they and the workflow's `hooks` lead to.
    pub(super) fn reachable(&mut self, home: Home<'a>, hooks: impl Iterator<Item = Target<'a>>) -> Reachable<'a> {
        let mut walk = Walk { resolver: self, found: Reachable::default(), called: Vec::new(), hooked: Vec::new() };
        walk.called.extend((0..home.spec.templates.len()).rev().map(|index| Definition { home, index }));
        for target in hooks {
            walk.follow_hook(home, target);
        }
        let mut seen = HashSet::new();
        let mut ceiling = Severity::Error;
        loop {
            if walk.called.is_empty() {
                walk.called.append(&mut walk.hooked);
                ceiling = Severity::Warning;
            }
            let Some(definition) = walk.called.pop() else { return walk.found };
            if seen.insert((definition.home.id, definition.index)) {
                walk.found.definitions.push((definition, ceiling));
                walk.enter(definition.home, definition.template());
            }
        }
    }
}

struct Walk<'r, 'a> {
    resolver: &'r mut Resolver<'a>,
    found: Reachable<'a>,
    called: Vec<Definition<'a>>,
    hooked: Vec<Definition<'a>>,
}

impl<'a> Walk<'_, 'a> {
    fn enter(&mut self, home: Home<'a>, template: &'a Template) {
        self.found.templates.push(template);
        for call in Call::all_in(template, &FieldPath::root()) {
            if let Some(inline) = call.inline {
                self.enter(home, inline);
            } else if let Some(callee) = self.find(home, call.target) {
                self.called.push(callee);
            }
            call.hook_targets().for_each(|target| self.follow_hook(home, target));
        }
    }

    fn follow_hook(&mut self, home: Home<'a>, target: Target<'a>) {
        let callee = self.find(home, target);
        self.hooked.extend(callee);
    }

    fn find(&mut self, home: Home<'a>, target: Target<'a>) -> Option<Definition<'a>> {
        match self.resolver.find(home, target) {
            Lookup::Found(definition) => return Some(definition),
            Lookup::Templated | Lookup::NoResource => self.found.is_incomplete = true,
            Lookup::NoTemplate(_) => {}
        }
        None
    }
}
