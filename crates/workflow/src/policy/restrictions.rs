//! `workflowRestrictions`: a workflow may only call a template that an administrator wrote.

use std::collections::BTreeSet;
use std::str::FromStr;

use tiphys_api::workflow::{
    Arguments, Artifact, ArtifactGc, Metrics, Parameter, PodGc, TtlStrategy, VolumeClaimGc, WorkflowLevelArtifactGc,
    WorkflowMetadata, WorkflowSpec, WorkflowTemplateRef,
};

/// Under the names that `WORKFLOW_USER_OVERRIDE_ALLOWLIST` would give them, though they need no mention there.
const ALWAYS_ALLOWED: [&str; 14] = [
    "activeDeadlineSeconds",
    "archiveLogs",
    "arguments",
    "artifactGC",
    "entrypoint",
    "metrics",
    "podGC",
    "priority",
    "shutdown",
    "suspend",
    "ttlStrategy",
    "volumeClaimGC",
    "workflowMetadata",
    "workflowTemplateRef",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Referencing {
    Strict,
    /// Also, the template may not change while the workflow runs.
    Secure,
}

/// The fields of a spec that a workflow may set under restrictions, besides those that it always may.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Allowlist(BTreeSet<String>);

impl FromStr for Allowlist {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let guarded = guarded(&WorkflowSpec::default());
        let known = || guarded.iter().map(|(name, _)| name.as_str()).chain(ALWAYS_ALLOWED);
        let names = text.split(',').map(str::trim).filter(|name| !name.is_empty()).map(|name| {
            let hint = || tiphys_api::suggest(name, known()).map(|it| format!("; did you mean {it}?"));
            let unknown = || format!("{name:?} is not a field of a workflow's spec{}", hint().unwrap_or_default());
            known().find(|field| *field == name).map(str::to_owned).ok_or_else(unknown)
        });
        names.collect::<Result<_, _>>().map(Self)
    }
}

impl Allowlist {
    /// Refuses a spec that names no template, or sets what is not allowed.
    pub fn check(&self, spec: &WorkflowSpec) -> Result<(), String> {
        if spec.workflow_template_ref.is_none() {
            return Err(
                "workflows must use workflowTemplateRef to be executed when the controller is in reference mode".into(),
            );
        }
        let set = guarded(spec).into_iter().filter_map(|(path, is_set)| is_set.then_some(path));
        let refused: BTreeSet<_> = set.filter(|path| !self.0.contains(path)).collect();
        if refused.is_empty() {
            return Ok(());
        }
        let paths = Vec::from_iter(refused).join(" ");
        Err(format!(
            "fields [{paths}] are not permitted when using workflowTemplateRef with templateReferencing restriction"
        ))
    }
}

/// `stored` is what the run began with, and `current` what it would begin with now.
pub fn require_unchanged(stored: &WorkflowSpec, current: &WorkflowSpec) -> Result<(), String> {
    // `stop`, `suspend` and `retry` change these, and the engine reads them from the Workflow itself.
    let lasting = |spec: &WorkflowSpec| {
        let mut spec = WorkflowSpec { shutdown: None, suspend: None, active_deadline_seconds: None, ..spec.clone() };
        spec.arguments.parameters.sort_by(|a, b| a.name.cmp(&b.name));
        spec
    };
    if lasting(stored) == lasting(current) {
        return Ok(());
    }
    Err("WorkflowSpec may not change during execution when the controller is set `templateReferencing: Secure`".into())
}

/// Names every field of a type, so that one that is added later does not compile until it is given a side. Adds to
/// `$found` the path of each guarded field, and whether it is set. The `inner` ones are bound, to be looked into.
macro_rules! sides {
    ($found:ident, $path:literal, $type:ident = $value:expr; free [$($free:ident)*] $(inner [$($inner:ident)*])? $(guarded [$($guarded:ident)*])?) => {
        let $type { $($free: _,)* $($($inner,)*)? $($($guarded,)*)? } = $value;
        $($($found.push((format!("{}{}", $path, camel_case(stringify!($guarded))), is_set($guarded)));)*)?
    };
}

/// The fields that would change who a pod runs as or what it runs, and whether each is set.
fn guarded(spec: &WorkflowSpec) -> Vec<(String, bool)> {
    let mut found = Vec::new();
    sides!(found, "", WorkflowSpec = spec;
    free [entrypoint shutdown suspend active_deadline_seconds priority archive_logs]
    inner [arguments workflow_template_ref workflow_metadata metrics ttl_strategy pod_gc volume_claim_gc artifact_gc]
    guarded [
        templates template_defaults on_exit hooks parallelism retry_strategy synchronization volumes
        volume_claim_templates artifact_repository_ref service_account_name automount_service_account_token executor
        executor_plugins node_selector affinity tolerations scheduler_name image_pull_secrets host_network
        host_aliases dns_policy dns_config security_context pod_priority_class_name pod_priority pod_resources
        resource_claims pod_metadata pod_spec_patch pod_disruption_budget
    ]);
    sides!(found, "", Arguments = arguments; free [] inner [parameters artifacts]);
    for parameter in parameters {
        sides!(found, "", Parameter = parameter; free [name default value value_from global_name enum_ description]);
    }
    for artifact in artifacts {
        sides!(found, "", Artifact = artifact;
            free [name path mode recurse_mode from from_expression sub_path global_name archive optional deleted location]
            inner [artifact_gc]);
        if let Some(gc) = artifact_gc.as_deref() {
            sides!(found, "arguments.artifacts.artifactGC.", ArtifactGc = gc;
                free [strategy] guarded [pod_metadata service_account_name]);
        }
    }
    if let Some(gc) = artifact_gc.as_deref() {
        sides!(found, "artifactGC.", WorkflowLevelArtifactGc = gc;
            free [force_finalizer_removal] inner [gc] guarded [pod_spec_patch]);
        sides!(found, "artifactGC.", ArtifactGc = gc; free [strategy] guarded [pod_metadata service_account_name]);
    }
    if let Some(reference) = workflow_template_ref {
        sides!(found, "", WorkflowTemplateRef = reference; free [name cluster_scope]);
    }
    if let Some(metadata) = workflow_metadata {
        sides!(found, "", WorkflowMetadata = metadata; free [labels annotations labels_from]);
    }
    if let Some(metrics) = metrics {
        sides!(found, "", Metrics = metrics; free [prometheus]);
    }
    if let Some(ttl) = ttl_strategy {
        sides!(found, "", TtlStrategy = ttl; free [seconds_after_completion seconds_after_success seconds_after_failure]);
    }
    if let Some(gc) = pod_gc {
        sides!(found, "", PodGc = gc; free [strategy label_selector delete_delay_duration]);
    }
    if let Some(gc) = volume_claim_gc {
        sides!(found, "", VolumeClaimGc = gc; free [strategy]);
    }
    found
}

fn is_set<T: Default + PartialEq>(value: &T) -> bool {
    *value != T::default()
}

fn camel_case(field: &str) -> String {
    let mut words = field.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| name + &word[..1].to_ascii_uppercase() + &word[1..])
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tiphys_api::json::Json;

    use super::*;

    fn check(allowlist: &str, mut spec: Value) -> Result<(), String> {
        spec["workflowTemplateRef"] = json!({"name": "t"});
        allowlist.parse::<Allowlist>()?.check(&WorkflowSpec::from_json(spec).unwrap())
    }

    #[test]
    fn every_name_is_that_of_a_field_as_users_write_it() {
        for name in guarded(&WorkflowSpec::default()).into_iter().map(|it| it.0).chain(ALWAYS_ALLOWED.map(String::from))
        {
            let (_, unknown) = WorkflowSpec::from_json_with_unknown(json!({&name: null})).unwrap();
            assert!(unknown.is_empty(), "{name}");
        }
    }

    #[test]
    fn the_allowlist_opens_top_level_fields_and_never_nested_ones() {
        let spec = json!({
            "entrypoint": "e", "hostNetwork": false, "podSpecPatch": "{}",
            "artifactGC": {"strategy": "Never", "serviceAccountName": "root"},
            "arguments": {"artifacts": [{"name": "a", "artifactGC": {"podMetadata": {}}}]},
        });
        let refused = check("podSpecPatch, artifactGC,serviceAccountName", spec).unwrap_err();
        let paths = "[arguments.artifacts.artifactGC.podMetadata artifactGC.serviceAccountName hostNetwork]";
        assert!(refused.contains(paths), "{refused}");
        assert_eq!(check("", json!({"priority": 3, "artifactGC": {"strategy": "Never"}})), Ok(()));
        assert!(check("podspecPatch", json!({})).unwrap_err().contains("did you mean podSpecPatch"));
    }
}
