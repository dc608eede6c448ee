//! How new parameters change what a run begins with.

use serde_json::Value;
use tiphys_api::json::Json;
use tiphys_api::workflow::{Parameter, WorkflowSpec};

use super::changes::{Changes, Fate, Reads};

/// The fields of a spec that every pod is built from. `podMetadata` and `templateDefaults` are merged into templates.
const POD_FIELDS: [&str; 17] = [
    "affinity",
    "artifactRepositoryRef",
    "dnsConfig",
    "dnsPolicy",
    "executor",
    "executorPlugins",
    "hostAliases",
    "imagePullSecrets",
    "nodeSelector",
    "podPriorityClassName",
    "podResources",
    "podSpecPatch",
    "resourceClaims",
    "schedulerName",
    "securityContext",
    "serviceAccountName",
    "tolerations",
];

pub(super) fn global_changes(spec: &WorkflowSpec, given: &[Parameter]) -> Changes {
    let variable = |parameter: &Parameter| format!("workflow.parameters.{}", parameter.name);
    let mut changes = Changes::default();
    for parameter in &spec.arguments.parameters {
        changes.set(&variable(parameter), parameter.value.as_deref(), Fate::Same);
    }
    for parameter in given {
        let old = spec.arguments.parameter(&parameter.name).and_then(|it| it.value.as_deref());
        if old != parameter.value.as_deref() {
            changes.set(&variable(parameter), old, Fate::Differs(parameter.value.clone()));
        }
    }

    // The globals that are made of others.
    let mut derived: Vec<_> =
        spec.arguments.parameters.iter().map(|it| (variable(it), Reads::of(&it.to_json()))).collect();
    derived.push(("workflow.serviceAccountName".to_owned(), Reads::of_text(&spec.service_account_name)));
    if let Some(metadata) = &spec.workflow_metadata {
        let labels = metadata.labels.iter().map(|(key, text)| (key, Reads::of_text(text)));
        let computed = metadata.labels_from.iter().map(|(key, it)| (key, Reads::of_expression(&it.expression)));
        derived.extend(labels.chain(computed).map(|(key, reads)| (format!("workflow.labels.{key}"), reads)));
        let annotations = metadata.annotations.iter();
        derived.extend(annotations.map(|(key, text)| (format!("workflow.annotations.{key}"), Reads::of_text(text))));
    }
    while let Some(at) = derived.iter().position(|(_, reads)| changes.affect(reads)) {
        changes.unsettle(derived.swap_remove(at).0);
    }
    changes
}

/// The entrypoint and exit handlers are passed the workflow's parameters. This spells that out, as tags.
pub(super) fn pass_by_name(spec: &mut WorkflowSpec, given: &[Parameter]) {
    let added: Vec<_> = given.iter().filter(|it| spec.arguments.parameter(&it.name).is_none()).cloned().collect();
    spec.arguments.parameters.extend(added);
    for parameter in &mut spec.arguments.parameters {
        *parameter = Parameter::new(&parameter.name, format!("{{{{workflow.parameters.{}}}}}", parameter.name));
    }
}

/// What every pod reads through the spec.
pub(super) fn pod_reads(spec: &Value) -> Reads {
    let mut reads = Reads::default();
    POD_FIELDS.iter().for_each(|field| reads.add_json(&spec[field]));
    reads
}
