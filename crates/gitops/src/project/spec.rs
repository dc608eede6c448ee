//! What can be said of an app's spec with no project or cluster at hand.

use std::collections::BTreeSet;

use tiphys_api::cd::names::annotation::COMPARE_OPTIONS;
use tiphys_api::cd::{
    Application, ApplicationSource, ApplicationSpec, ConflictingSourceTypes, SyncOptionProblem, SyncOptions, SyncPolicy,
};
use tiphys_api::{FieldPath, duration};

use crate::destination::DestinationError;
use crate::marks;

/// A spec that cannot be deployed. The messages are Argo CD's where it has one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SpecError {
    #[error("spec.source.repoURL and either spec.source.path or spec.source.chart are required")]
    IncompleteSource,
    /// Counted from 1.
    #[error("spec.source.repoURL and either source.path, source.chart, or source.ref are required for source {0}")]
    IncompleteListedSource(usize),
    #[error("spec.source.targetRevision is required if the manifest source is a helm chart")]
    ChartWithoutVersion,
    #[error(transparent)]
    ConflictingTools(#[from] ConflictingSourceTypes),
    #[error("sources.ref {0} cannot contain any special characters except '_' and '-'")]
    MalformedRef(String),
    #[error("invalid sources: multiple sources had the same `ref` key")]
    RepeatedRef,
    #[error(transparent)]
    Destination(#[from] DestinationError),
    #[error("spec.sourceHydrator is set, and the source hydrator is not built yet")]
    Hydrator,
}

fn at(key: &str) -> FieldPath {
    FieldPath::root().key("spec").key(key)
}

fn source_path(spec: &ApplicationSpec, index: usize) -> FieldPath {
    if spec.has_multiple_sources() { at("sources").index(index) } else { at("source") }
}

/// The errors of a spec, each with its path in the Application.
pub fn check_spec(spec: &ApplicationSpec) -> Vec<(FieldPath, SpecError)> {
    let mut errors = Vec::new();
    if spec.source_hydrator.is_some() {
        errors.push((at("sourceHydrator"), SpecError::Hydrator));
    } else if spec.all_sources().is_empty() {
        errors.push((at("source"), SpecError::IncompleteSource));
    }
    let mut refs = BTreeSet::new();
    for (index, source) in spec.all_sources().iter().enumerate() {
        let path = source_path(spec, index);
        let only_lends_files = spec.has_multiple_sources() && !source.ref_.is_empty();
        if source.repo_url.is_empty() || source.path.is_empty() && source.chart.is_empty() && !only_lends_files {
            let listed = spec.has_multiple_sources().then_some(SpecError::IncompleteListedSource(index + 1));
            errors.push((path.clone(), listed.unwrap_or(SpecError::IncompleteSource)));
        }
        if source.is_helm_chart() && source.target_revision.is_empty() {
            errors.push((path.key("targetRevision"), SpecError::ChartWithoutVersion));
        }
        if let Err(conflict) = source.explicit_type() {
            errors.push((path.clone(), conflict.into()));
        }
        if !source.ref_.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-')) {
            errors.push((path.key("ref"), SpecError::MalformedRef(source.ref_.clone())));
        } else if !source.ref_.is_empty() && !refs.insert(&source.ref_) {
            errors.push((path.key("ref"), SpecError::RepeatedRef));
        }
    }
    errors.extend(DestinationError::of_form(&spec.destination).map(|error| (at("destination"), error.into())));
    errors
}

/// What an app's spec and compare options say in vain, each with its path in the Application.
pub fn spec_warnings(app: &Application) -> Vec<(FieldPath, String)> {
    let spec = &app.spec;
    let options = marks::compare_problems(app.annotation(COMPARE_OPTIONS).unwrap_or_default());
    let annotation = || FieldPath::root().key("metadata").key("annotations").key(COMPARE_OPTIONS);
    let mut warnings: Vec<_> = options.map(|problem| (annotation(), problem)).collect();
    if spec.has_multiple_sources() && spec.source.is_some() {
        warnings.push((at("source"), "source has no effect beside sources".to_owned()));
    }
    for (index, source) in spec.all_sources().iter().enumerate() {
        warnings.extend(source_warnings(spec, source, &source_path(spec, index)));
    }
    for (index, rule) in spec.ignore_differences.iter().enumerate() {
        let path = at("ignoreDifferences").index(index);
        if rule.kind.is_empty() {
            warnings.push((path.clone(), "a rule with no kind matches nothing; \"*\" matches every kind".to_owned()));
        }
        for (index, pointer) in rule.json_pointers.iter().enumerate().filter(|(_, it)| !it.starts_with('/')) {
            let message = format!("the JSON pointer {pointer:?} does not start with a slash");
            warnings.push((path.key("jsonPointers").index(index), message));
        }
    }
    warnings.extend(spec.sync_policy.iter().flat_map(policy_warnings));
    warnings
}

fn source_warnings(spec: &ApplicationSpec, source: &ApplicationSource, path: &FieldPath) -> Vec<(FieldPath, String)> {
    let mut warnings = Vec::new();
    if source.is_helm_chart() && !matches!(source.path.as_str(), "" | ".") {
        warnings.push((path.key("path"), "path has no effect beside chart".to_owned()));
    }
    let Some(helm) = &source.helm else { return warnings };
    if helm.values_object.is_some() && !helm.values.is_empty() {
        warnings.push((path.key("helm").key("values"), "values has no effect beside valuesObject".to_owned()));
    }
    for (index, file) in helm.value_files.iter().enumerate() {
        let name = file.strip_prefix('$').and_then(|rest| rest.split('/').next()).unwrap_or_default();
        let is_variable =
            name.is_empty() || name.starts_with(['{', '$']) || name.starts_with("ARGOCD_") || name.starts_with("KUBE_");
        if !is_variable && !spec.all_sources().iter().any(|other| other.ref_ == name) {
            let message = format!("no source has the ref {name:?}");
            warnings.push((path.key("helm").key("valueFiles").index(index), message));
        }
    }
    warnings
}

fn policy_warnings(policy: &SyncPolicy) -> Vec<(FieldPath, String)> {
    let path = at("syncPolicy");
    let (options, problems) = SyncOptions::parse_with_problems(&policy.sync_options);
    let describe = |problem: SyncOptionProblem| match &problem {
        SyncOptionProblem::UnknownName { suggestion: Some(name), .. } => format!("{problem}; did you mean {name:?}?"),
        _ => problem.to_string(),
    };
    let mut warnings: Vec<_> = problems
        .into_iter()
        .map(|(index, problem)| (path.key("syncOptions").index(index), describe(problem)))
        .collect();
    if let Some(index) = policy.sync_options.iter().position(|option| option == "Force=true") {
        let message = "Force=true has an effect only in the sync-options annotation of an object";
        warnings.push((path.key("syncOptions").index(index), message.to_owned()));
    }
    if policy.managed_namespace_metadata.is_some() && options.create_namespace != Some(true) {
        let message = "managedNamespaceMetadata has no effect without the sync option CreateNamespace=true";
        warnings.push((path.key("managedNamespaceMetadata"), message.to_owned()));
    }
    if let Some(backoff) = policy.retry.as_ref().and_then(|retry| retry.backoff.as_ref()) {
        for (key, text) in [("duration", &backoff.duration), ("maxDuration", &backoff.max_duration)] {
            if let (false, Err(error)) = (text.is_empty(), duration::parse(text)) {
                warnings.push((path.key("retry").key("backoff").key(key), error.to_string()));
            }
        }
    }
    warnings
}
