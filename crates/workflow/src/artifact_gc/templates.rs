//! The templates of a run, as its nodes name them.

use std::collections::HashMap;

use tiphys_api::json::Json;
use tiphys_api::workflow::{ArtifactLocation, NodeStatus, Template, Workflow};
use tiphys_template::{Evaluator, Strictness, Variables};

const OWN_SCOPE: &str = "local/";

/// Each under its key in `storedTemplates`, its own name, or for an inline one its step's name in brackets.
pub(super) fn all(workflow: &Workflow) -> Vec<(String, &Template)> {
    let own = super::spec(workflow).templates.iter().map(|template| (template.name.clone(), template));
    let stored = workflow.status.stored_templates.iter().map(|(key, template)| (key.clone(), template));
    let (mut unvisited, mut found): (Vec<_>, _) = (own.chain(stored).collect(), Vec::new());
    while let Some((key, template)) = unvisited.pop() {
        let steps = template.step_groups().iter().flatten().map(|step| (&step.name, &step.inline));
        let tasks = template.dag.iter().flat_map(|dag| &dag.tasks).map(|task| (&task.name, &task.inline));
        unvisited
            .extend(steps.chain(tasks).filter_map(|(name, inline)| Some((format!("({name})"), inline.as_deref()?))));
        found.push((key, template));
    }
    found
}

/// Where the artifacts lie that a node records by their keys alone.
pub(super) struct Repositories<'w> {
    workflow: &'w Workflow,
    common: &'w ArtifactLocation,
    own: HashMap<String, &'w ArtifactLocation>,
}

impl<'w> Repositories<'w> {
    /// `common` is that of the templates which have no `archiveLocation`.
    pub(super) fn new(workflow: &'w Workflow, common: &'w ArtifactLocation) -> Self {
        let location = |template: &'w Template| template.archive_location.as_deref().filter(|it| it.has_location());
        let own = all(workflow).into_iter().filter_map(|(key, template)| Some((key, location(template)?))).collect();
        let common = super::spec(workflow).template_defaults.as_deref().and_then(location).unwrap_or(common);
        Self { workflow, common, own }
    }

    pub(super) fn of(&self, node: &NodeStatus) -> ArtifactLocation {
        let mut location = self.own.get(&key(node)).copied().unwrap_or(self.common).clone();
        // The key is the artifact's, and its tags are those that cannot be filled in here.
        location.set_key("key").ok();
        if !location.to_json_string().contains("{{") {
            return location;
        }
        let mut json = location.to_json();
        let filled = Evaluator::new().substitute_json(&mut json, &self.variables(node), Strictness::Lenient);
        filled.ok().and_then(|()| ArtifactLocation::from_json(json).ok()).unwrap_or(location)
    }

    fn variables(&self, node: &NodeStatus) -> Variables {
        let workflow = self.workflow;
        let globals = super::spec(workflow).arguments.parameters.iter().map(|parameter| ("workflow", parameter));
        let inputs = node.inputs.iter().flat_map(|inputs| &inputs.parameters).map(|parameter| ("inputs", parameter));
        let parameters = globals.chain(inputs).filter_map(|(scope, parameter)| {
            Some((format!("{scope}.parameters.{}", parameter.name), parameter.value.as_deref()?))
        });
        let names = [("workflow.name", workflow.name()), ("workflow.namespace", workflow.namespace())];
        parameters.chain(names.map(|(name, value)| (name.to_owned(), value))).collect()
    }
}

fn key(node: &NodeStatus) -> String {
    match &node.template_ref {
        Some(it) if it.cluster_scope => format!("cluster/{}/{}", it.name, it.template),
        Some(it) => format!("namespaced/{}/{}", it.name, it.template),
        None if node.template_name.is_empty() => {
            format!("({})", node.display_name.split('(').next().unwrap_or_default())
        }
        None if node.template_scope.is_empty() || node.template_scope.starts_with(OWN_SCOPE) => {
            node.template_name.clone()
        }
        None => format!("{}/{}", node.template_scope, node.template_name),
    }
}
