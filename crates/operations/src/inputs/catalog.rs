//! The templates, ConfigMaps and Secrets of a set of files, by name.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use tiphys_api::k8s::{ByteString, ConfigMap, Secret};
use tiphys_api::workflow::{WorkflowSpec, WorkflowTemplate};
use tiphys_workflow::validate::Problem;
use tiphys_workflow::{Library, Reach};

use super::files::File;
use super::resource::{Faults, Kind, Resource};
use super::{Diagnostic, Resources, Severity, references};

enum Content {
    Template(Reach, Box<WorkflowSpec>),
    ConfigMap(Box<ConfigMap>),
    Secret(Box<Secret>),
}

struct Definition<'a> {
    file: &'a File,
    resource: &'a Resource,
    content: Content,
    faults: Faults,
}

impl<'a> Definition<'a> {
    fn decode(file: &'a File, resource: &'a Resource) -> Option<Self> {
        let (content, faults) = match resource.kind {
            Kind::Workflow | Kind::CronWorkflow | Kind::Application | Kind::ApplicationSet | Kind::AppProject => {
                return None;
            }
            Kind::Template(reach) => {
                let (template, faults) = resource.decode::<WorkflowTemplate>();
                (Content::Template(reach, template.spec.into()), faults)
            }
            Kind::ConfigMap => {
                let (config_map, faults) = resource.decode::<ConfigMap>();
                (Content::ConfigMap(config_map.into()), faults)
            }
            Kind::Secret => {
                let (secret, faults) = resource.decode();
                (Content::Secret(as_stored(secret).into()), faults)
            }
        };
        Some(Self { file, resource, content, faults })
    }

    fn add_to(&self, library: &mut Library) {
        match &self.content {
            Content::Template(reach, spec) => library.add_template(*reach, self.resource.name(), (**spec).clone()),
            Content::ConfigMap(config_map) => library.add_config_map((**config_map).clone()),
            Content::Secret(_) => {}
        }
    }

    /// Whether a run would get the same from either, whatever their metadata.
    fn agrees_with(&self, other: &Self) -> bool {
        match (&self.content, &other.content) {
            (Content::Template(_, a), Content::Template(_, b)) => a == b,
            (Content::ConfigMap(a), Content::ConfigMap(b)) => (&a.data, &a.binary_data) == (&b.data, &b.binary_data),
            (Content::Secret(a), Content::Secret(b)) => a.data == b.data,
            _ => false,
        }
    }

    /// How many leading parts the paths of its file and of `file` have in common.
    fn nearness(&self, file: &File) -> usize {
        match (&self.file.path, &file.path) {
            _ if std::ptr::eq(self.file, file) => usize::MAX,
            (Some(a), Some(b)) => a.components().zip(b.components()).take_while(|(a, b)| a == b).count(),
            _ => 0,
        }
    }
}

type Key = (Kind, String);

pub(crate) struct Catalog<'a> {
    /// Each list is in the order of the files, and is never empty.
    definitions: BTreeMap<Key, Vec<Definition<'a>>>,
    /// The names that have definitions which disagree.
    contested: Vec<Key>,
    /// The first definition of each name.
    library: Library,
}

impl<'a> Catalog<'a> {
    pub(crate) fn new(files: impl IntoIterator<Item = &'a File>) -> Self {
        let mut definitions = BTreeMap::<Key, Vec<_>>::new();
        for file in files {
            for definition in file.resources.iter().filter_map(|resource| Definition::decode(file, resource)) {
                let key = (definition.resource.kind, definition.resource.name().to_owned());
                definitions.entry(key).or_default().push(definition);
            }
        }
        let mut library = Library::default();
        definitions.values().for_each(|rivals| rivals[0].add_to(&mut library));
        let disagree = |rivals: &[Definition<'_>]| rivals[1..].iter().any(|rival| !rival.agrees_with(&rivals[0]));
        let contested = definitions.iter().filter(|(_, rivals)| disagree(rivals)).map(|(key, _)| key.clone()).collect();
        Self { definitions, contested, library }
    }

    /// What could not be decoded, whether it is used or not.
    pub(super) fn faults(&self) -> impl Iterator<Item = Diagnostic> {
        self.definitions.values().flatten().flat_map(|definition| definition.resource.describe(&definition.faults))
    }

    /// Of several definitions of a name, `file` gets the one nearest to it. With no file, the first wins.
    pub(crate) fn seen_from(&'a self, file: Option<&'a File>) -> View<'a> {
        let mut view = View { catalog: self, file, library: Cow::Borrowed(&self.library) };
        for key in self.contested.iter().filter(|_| file.is_some()) {
            if let Some(chosen) = view.definition(key) {
                chosen.add_to(view.library.to_mut());
            }
        }
        view
    }
}

/// A catalog with one definition chosen for each name.
pub(crate) struct View<'a> {
    catalog: &'a Catalog<'a>,
    file: Option<&'a File>,
    library: Cow<'a, Library>,
}

impl<'a> View<'a> {
    pub(crate) fn library(&self) -> &Library {
        &self.library
    }

    fn definition(&self, key: &Key) -> Option<&'a Definition<'a>> {
        let rivals = self.catalog.definitions.get(key)?;
        rivals.iter().rev().max_by_key(|rival| self.file.map(|file| rival.nearness(file)))
    }

    /// Ties a problem of `subject`, or of a template that it uses, to its text.
    pub(crate) fn place(&self, problem: Problem, subject: &Resource, faults: &Faults) -> Option<Diagnostic> {
        let key = problem.resource.as_ref().map(|(reach, name)| (Kind::Template(*reach), name.clone()));
        match key.and_then(|key| self.definition(&key)) {
            Some(definition) => definition.resource.explain(problem, &definition.faults),
            None => subject.explain(problem, faults),
        }
    }

    /// What is broken or ambiguous among the resources that `subject` uses, directly or through a template.
    pub(crate) fn problems_of_used(&self, subject: &Resource) -> Vec<Diagnostic> {
        let mut diagnostics = Vec::new();
        for (key, is_certain) in self.used_by(subject) {
            let Some(chosen) = self.definition(key) else { continue };
            let ceiling = if is_certain { Severity::Error } else { Severity::Warning };
            diagnostics.extend(chosen.resource.describe(&chosen.faults).into_iter().map(|it| it.at_most(ceiling)));
            let ignored = self.catalog.definitions[key].iter().find(|rival| !rival.agrees_with(chosen));
            diagnostics.extend(ignored.map(|ignored| {
                let (kind, name, used_at) = (key.0.as_str(), &key.1, chosen.resource.name_place());
                let message = format!("{kind} '{name}' is defined twice, differently; the one at {used_at} is used");
                Diagnostic { place: Some(ignored.resource.name_place()), ..Diagnostic::warning(message) }
            }));
        }
        diagnostics
    }

    /// Each with whether it is named outright. A name with a tag may turn out to be any of its kind.
    fn used_by(&self, subject: &Resource) -> BTreeMap<&'a Key, bool> {
        let definitions = &self.catalog.definitions;
        let (mut used, mut open_kinds, mut pending) = (BTreeMap::new(), BTreeSet::new(), Vec::new());
        if !definitions.is_empty() {
            references::collect(&subject.document.to_value()["spec"], &mut pending);
        }
        while let Some(key) = pending.pop() {
            if key.1.contains("{{") {
                open_kinds.insert(key.0);
            } else if let Some((key, _)) = definitions.get_key_value(&key)
                && used.insert(key, true).is_none()
                && let Some(definition) = self.definition(key)
            {
                references::collect(&definition.resource.document.to_value()["spec"], &mut pending);
            }
        }
        for key in definitions.keys().filter(|(kind, _)| open_kinds.contains(kind)) {
            used.entry(key).or_insert(false);
        }
        used
    }

    pub(super) fn into_resources(self, warnings: Vec<Diagnostic>) -> Resources {
        let (mut secrets, mut sources) = (Vec::new(), BTreeSet::new());
        for definition in self.catalog.definitions.keys().filter_map(|key| self.definition(key)) {
            if let Content::Secret(secret) = &definition.content {
                secrets.push((**secret).clone());
                sources.extend(definition.file.path.clone());
            }
        }
        Resources {
            library: self.library.into_owned(),
            secrets,
            secret_sources: sources.into_iter().collect(),
            warnings,
        }
    }
}

/// With `stringData` folded into `data`, as an API server does.
pub(crate) fn as_stored(mut secret: Secret) -> Secret {
    let plain = secret.string_data.take().into_iter().flatten();
    secret.data.get_or_insert_default().extend(plain.map(|(key, text)| (key, ByteString(text.into()))));
    secret
}
