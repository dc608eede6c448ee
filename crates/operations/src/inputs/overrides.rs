//! What the command line changes about a workflow, as `argo submit` changes it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value};
use tiphys_api::names::annotation;
use tiphys_api::workflow::{Parameter, Workflow, WorkflowSpec};
use tiphys_api::{FieldPath, manifest, suggest};
use tiphys_workflow::{Library, Reach};

use super::files::read_source;
use super::{Adjustments, Diagnostic, Source};

pub(super) struct Overrides<'a> {
    asked: &'a Adjustments,
    /// Each name once, with its last value.
    parameters: Vec<Parameter>,
    positions: HashMap<String, usize>,
}

impl<'a> Overrides<'a> {
    pub(super) fn read(asked: &'a Adjustments, diagnostics: &mut Vec<Diagnostic>) -> Self {
        let mut overrides = Self { asked, parameters: Vec::new(), positions: HashMap::new() };
        let from_file =
            asked.parameter_file.as_deref().map_or(Ok(Vec::new()), |path| read_parameter_file(path, diagnostics));
        let mut given = from_file.map_err(|diagnostic| diagnostics.push(*diagnostic)).unwrap_or_default();
        for text in &asked.parameters {
            match text.split_once('=') {
                Some((name, value)) => given.push(Parameter::new(name, value)),
                None => diagnostics.push(Diagnostic::error(format!("-p {text}: expected NAME=VALUE"))),
            }
        }
        for parameter in given {
            if let Some(&earlier) = overrides.positions.get(&parameter.name) {
                overrides.parameters[earlier] = parameter;
            } else {
                overrides.positions.insert(parameter.name.clone(), overrides.parameters.len());
                overrides.parameters.push(parameter);
            }
        }
        overrides
    }

    /// Warnings about parameters that Argo would take, but that look like mistakes.
    pub(super) fn doubts(&self, workflow: &Workflow, library: &Library, texts: &[&Source]) -> Vec<Diagnostic> {
        let reference = workflow.spec.workflow_template_ref.as_ref();
        let base = reference.and_then(|it| library.template(Reach::of(it.cluster_scope), &it.name));
        let specs: Vec<&WorkflowSpec> = [&workflow.spec].into_iter().chain(base.map(AsRef::as_ref)).collect();
        let starts = specs.iter().flat_map(|spec| [&spec.entrypoint, &spec.on_exit]).chain(&self.asked.entrypoint);
        let inputs = starts.filter_map(|name| specs.last()?.template(name)).flat_map(|it| &it.inputs.parameters);
        let declared: Vec<_> = specs.iter().flat_map(|spec| &spec.arguments.parameters).chain(inputs).collect();

        let doubt = |Parameter { name, value, .. }: &Parameter| match declared.iter().find(|it| it.name == *name) {
            Some(Parameter { enum_: choices, .. }) => {
                let value = value.as_ref().filter(|value| !choices.is_empty() && !choices.contains(value))?;
                let message = format!("'{value}' is not in the enum of parameter '{name}': {}", choices.join(", "));
                Some(Diagnostic::warning(message).suggesting(suggest(value, choices.iter().map(String::as_str))))
            }
            None if texts.iter().any(|source| mentions(&source.text, name)) => None,
            None => {
                let warning = Diagnostic::warning(format!("the workflow neither declares nor uses parameter '{name}'"));
                Some(warning.suggesting(suggest(name, declared.iter().map(|it| it.name.as_str()))))
            }
        };
        self.parameters.iter().filter_map(doubt).collect()
    }

    /// Changes the workflow, and returns the fields that are no longer as they were written. Parameters keep their
    /// places for now, so that the paths of the others still lead to their text.
    pub(super) fn apply(&self, Workflow { metadata, spec, .. }: &mut Workflow) -> Vec<FieldPath> {
        let Adjustments { entrypoint, name, generate_name, namespace, labels, .. } = self.asked;
        let (in_metadata, in_spec) = (FieldPath::root().key("metadata"), FieldPath::root().key("spec"));
        let mut changed = Vec::new();
        if let Some(entrypoint) = entrypoint {
            spec.entrypoint.clone_from(entrypoint);
            changed.push(in_spec.key("entrypoint"));
        }
        if name.is_some() || generate_name.is_some() {
            (metadata.name, metadata.generate_name) = (name.clone(), generate_name.clone());
            changed.extend([in_metadata.key("name"), in_metadata.key("generateName")]);
        }
        metadata.namespace = namespace.clone().or(metadata.namespace.take());
        if !labels.is_empty() {
            metadata.labels.get_or_insert_default().extend(labels.iter().cloned());
        }
        if let Some(time) = &self.asked.scheduled_time {
            metadata.annotations.get_or_insert_default().insert(annotation::SCHEDULED_TIME.to_owned(), time.clone());
        }
        if let Some(account) = &self.asked.service_account {
            spec.service_account_name.clone_from(account);
        }
        spec.priority = self.asked.priority.or(spec.priority);

        let parameters = &mut spec.arguments.parameters;
        let written: HashMap<_, _> =
            parameters.iter().enumerate().map(|(index, it)| (it.name.clone(), index)).collect();
        for parameter in &self.parameters {
            let index = written.get(&parameter.name).copied().unwrap_or_else(|| {
                parameters.push(Parameter::default());
                parameters.len() - 1
            });
            parameters[index].clone_from(parameter);
            changed.push(in_spec.key("arguments").key("parameters").index(index));
        }
        changed
    }

    /// Puts the given parameters before the others, which shows in `{{workflow.parameters.json}}`.
    pub(super) fn put_first(&self, workflow: &mut Workflow) {
        let position = |parameter: &Parameter| self.positions.get(&parameter.name).copied().unwrap_or(usize::MAX);
        workflow.spec.arguments.parameters.sort_by_key(position);
    }
}

/// Whether `text` has `workflow.parameters.NAME`, or `workflow.parameters['NAME']` in any quotes.
fn mentions(text: &str, name: &str) -> bool {
    text.split("workflow.parameters").skip(1).any(|rest| {
        let rest = rest.trim_start_matches(['.', '[', '\'', '"', '\\']).strip_prefix(name);
        rest.is_some_and(|after| !after.starts_with(|c: char| c.is_alphanumeric() || c == '-' || c == '_'))
    })
}

/// A string is taken as it is, and any other value as JSON.
fn read_parameter_file(path: &Path, warnings: &mut Vec<Diagnostic>) -> Result<Vec<Parameter>, Box<Diagnostic>> {
    let source = read_source(path)?;
    let entries = match manifest::parse_value(&source.text) {
        Ok(Value::Object(entries)) => entries,
        Ok(Value::Null) => return Ok(Vec::new()),
        Ok(_) => {
            let message = format!("{} must map parameter names to values, as in `name: value`", source.name);
            return Err(Diagnostic::error(message).in_file(&source).into());
        }
        Err(error) => return Err(Diagnostic::error(error.kind).at(&source, error.span).into()),
    };
    warnings.extend(changed_spellings(&source, &entries));
    let parameter = |(name, value)| match value {
        Value::String(text) => Parameter::new(name, text),
        other => Parameter::new(name, tiphys_template::go::to_json(&other)),
    };
    Ok(entries.into_iter().map(parameter).collect())
}

/// Warnings about unquoted values that YAML changes on their way to a step: `1.10` to `1.1`, `no` to `false`.
fn changed_spellings(source: &Arc<Source>, entries: &Map<String, Value>) -> Vec<Diagnostic> {
    let Some(document) = manifest::parse(&source.text).documents.pop() else { return Vec::new() };
    let warning = |(name, value): (&String, &Value)| {
        let location = Some(document.locate(&FieldPath::root().key(name))).filter(|it| it.is_exact)?;
        let (written, passed) = (source.text.get(location.value.clone())?, tiphys_template::go::to_json(value));
        (written != passed).then(|| {
            let message = format!("parameter '{name}' becomes {passed}; put {written} in quotes to keep it as written");
            Diagnostic::warning(message).at(source, location.value)
        })
    };
    entries.iter().filter(|(_, value)| value.is_number() || value.is_boolean()).filter_map(warning).collect()
}
