//! Finding templates, and compiling each once.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use tiphys_api::json::Json;
use tiphys_api::patch::{self, Schema};
use tiphys_api::workflow::{Metadata, Template, TemplateKind, TemplateRef, Workflow, WorkflowSpec};

use super::plan::Plan;
use crate::pod::Expectation;
use crate::{Library, Reach};

/// Where a bare template name is looked up.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Origin {
    Workflow,
    Library(Reach, Arc<str>),
}

impl Origin {
    pub(super) fn of(reference: &TemplateRef) -> Self {
        Self::Library(Reach::of(reference.cluster_scope), reference.name.as_str().into())
    }
}

/// The start of a node's `templateScope` and of a key of `storedTemplates`.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Workflow => f.write_str("local/"),
            Self::Library(Reach::Namespace, name) => write!(f, "namespaced/{name}"),
            Self::Library(Reach::Cluster, name) => write!(f, "cluster/{name}"),
        }
    }
}

/// A value with its JSON form at hand, if it has tags to fill in.
pub(super) struct Tagged {
    pub(super) plain: Arc<Template>,
    pub(super) json: Option<Value>,
}

impl Tagged {
    fn new(template: Template) -> Self {
        let json = template.to_json_string().contains("{{").then(|| template.to_json());
        Self { plain: Arc::new(template), json }
    }
}

/// A template with the workflow's defaults merged in.
pub(super) struct Definition {
    pub(super) origin: Origin,
    pub(super) kind: TemplateKind,
    /// Without its steps or tasks.
    pub(super) template: Template,
    /// What is needed before the body runs: retries, locks, memoization, timeouts, the display name, DAG targets.
    pub(super) policy: Tagged,
    pub(super) body: Body,
}

pub(super) enum Body {
    Flow(Arc<Plan>),
    /// The template without its inputs, which are bound apart.
    Leaf(Tagged, Expectation),
}

impl Definition {
    pub(super) fn compile(mut template: Template, origin: Origin, spec: &WorkflowSpec) -> Result<Self, String> {
        let kind = template.kind().ok_or_else(|| format!("template '{}' type is unknown", template.name))?;
        let groups = template.steps.take().unwrap_or_default();
        let tasks = template.dag.as_mut().map(|dag| std::mem::take(&mut dag.tasks));
        if let Some(defaults) = &spec.template_defaults {
            template = with_defaults(&template, kind, defaults).map_err(|why| format!("templateDefaults: {why}"))?;
        }
        let body = match (kind, tasks) {
            (TemplateKind::Steps, _) => {
                Body::Flow(Arc::new(Plan::of_steps(groups, &template.outputs, &spec.arguments)))
            }
            (TemplateKind::Dag, Some(tasks)) => {
                let mut dag = template.dag.as_deref().cloned().unwrap_or_default();
                dag.tasks = tasks;
                Body::Flow(Arc::new(Plan::of_dag(dag, &template.outputs, &spec.arguments)?))
            }
            _ => {
                // Metrics have variables of their own, which are not known when the step starts.
                let mut leaf = Template { inputs: <_>::default(), metrics: None, ..template.clone() };
                add_missing(&mut leaf.metadata, spec.pod_metadata.as_ref());
                Body::Leaf(Tagged::new(leaf), Expectation::of(&template))
            }
        };
        let policy = Tagged::new(Template {
            annotations: template.annotations.clone(),
            dag: template.dag.clone(),
            memoize: template.memoize.clone(),
            pending_timeout: template.pending_timeout.clone(),
            retry_strategy: template.retry_strategy.clone().or_else(|| spec.retry_strategy.clone()),
            synchronization: template.synchronization.clone(),
            timeout: template.timeout.clone(),
            ..Template::default()
        });
        Ok(Self { origin, kind, template, policy, body })
    }
}

fn with_defaults(template: &Template, kind: TemplateKind, defaults: &Template) -> Result<Template, String> {
    let mut merged = defaults.to_json();
    if let Some(fields) = merged.as_object_mut() {
        for other in TemplateKind::ALL.iter().filter(|&&other| other != kind || other == TemplateKind::Steps) {
            fields.remove(other.field());
        }
    }
    patch::strategic_merge(&mut merged, &template.to_json(), Schema::Template).map_err(|error| error.to_string())?;
    Template::from_json(merged).map_err(|error| error.to_string())
}

fn add_missing(metadata: &mut Metadata, defaults: Option<&Metadata>) {
    let Some(defaults) = defaults else { return };
    for (own, defaults) in
        [(&mut metadata.labels, &defaults.labels), (&mut metadata.annotations, &defaults.annotations)]
    {
        for (key, value) in defaults {
            own.entry(key.clone()).or_insert_with(|| value.clone());
        }
    }
}

#[derive(Default)]
pub(super) struct Catalog {
    /// Positions in the workflow's own `templates`.
    own: HashMap<String, usize>,
    compiled: HashMap<Origin, HashMap<String, Arc<Definition>>>,
}

fn own_templates(workflow: &Workflow) -> &[Template] {
    &workflow.status.stored_workflow_template_spec.as_deref().unwrap_or(&workflow.spec).templates
}

impl Catalog {
    pub(super) fn new(workflow: &Workflow) -> Self {
        let own = own_templates(workflow).iter().enumerate().map(|(at, template)| (template.name.clone(), at));
        Self { own: own.collect(), compiled: HashMap::new() }
    }

    pub(super) fn compiled(&self, origin: &Origin, name: &str) -> Option<Arc<Definition>> {
        self.compiled.get(origin)?.get(name).cloned()
    }

    pub(super) fn compile(
        &mut self,
        origin: &Origin,
        name: &str,
        workflow: &mut Workflow,
        spec: &WorkflowSpec,
        library: &Library,
    ) -> Result<Arc<Definition>, String> {
        let template = match origin {
            Origin::Workflow => {
                let at = self.own.get(name).ok_or_else(|| format!("template {name} not found"))?;
                &own_templates(workflow)[*at]
            }
            Origin::Library(..) => store(origin, name, workflow, library)?,
        };
        let definition = Arc::new(Definition::compile(template.clone(), origin.clone(), spec)?);
        self.compiled.entry(origin.clone()).or_default().insert(name.to_owned(), Arc::clone(&definition));
        Ok(definition)
    }
}

/// The run's own copy of a library template, made on first use so that later edits do not reach it.
fn store<'w>(
    origin: &Origin,
    name: &str,
    workflow: &'w mut Workflow,
    library: &Library,
) -> Result<&'w Template, String> {
    use std::collections::btree_map::Entry;

    let Origin::Library(reach, resource) = origin else { return Err(format!("template {name} not found")) };
    match workflow.status.stored_templates.entry(format!("{origin}/{name}")) {
        Entry::Occupied(stored) => Ok(stored.into_mut()),
        Entry::Vacant(slot) => {
            let kind = reach.kind();
            let spec = library.template(*reach, resource).ok_or_else(|| format!("{kind} {resource} not found"))?;
            let found = spec.template(name).ok_or_else(|| format!("template {name} not found in {kind} {resource}"));
            let mut template = found?.clone();
            add_missing(&mut template.metadata, spec.pod_metadata.as_ref());
            Ok(slot.insert(template))
        }
    }
}

/// Copies every library template that the workflow names outright, so that the run sees them all as of its start.
/// One that is missing is an error only when it is called.
pub(super) fn store_references(workflow: &mut Workflow, spec: &WorkflowSpec, library: &Library) {
    let mut unvisited = Vec::new();
    let hooks = spec.hooks.values().filter_map(|hook| hook.template_ref.as_ref());
    unvisited.extend(hooks.map(|reference| (Origin::of(reference), reference.template.clone())));
    for template in own_templates(workflow) {
        library_calls(template, &Origin::Workflow, &mut unvisited);
    }
    while let Some((origin, name)) = unvisited.pop() {
        if !workflow.status.stored_templates.contains_key(&format!("{origin}/{name}"))
            && let Ok(template) = store(&origin, &name, workflow, library)
        {
            library_calls(template, &origin, &mut unvisited);
        }
    }
}

fn library_calls(template: &Template, origin: &Origin, found: &mut Vec<(Origin, String)>) {
    let steps = template
        .step_groups()
        .iter()
        .flatten()
        .map(|it| (&it.template, &it.template_ref, &it.inline, &it.hooks, &it.on_exit));
    let tasks = template.dag.iter().flat_map(|dag| &dag.tasks);
    let tasks = tasks.map(|it| (&it.template, &it.template_ref, &it.inline, &it.hooks, &it.on_exit));
    for (name, reference, inline, hooks, on_exit) in steps.chain(tasks) {
        let hooks = hooks.values().map(|hook| (&hook.template, &hook.template_ref));
        for (name, reference) in hooks.chain([(name, reference), (on_exit, &None)]) {
            match reference {
                Some(reference) => found.push((Origin::of(reference), reference.template.clone())),
                None if *origin != Origin::Workflow && !name.is_empty() => found.push((origin.clone(), name.clone())),
                None => {}
            }
        }
        if let Some(inline) = inline {
            library_calls(inline, origin, found);
        }
    }
}
