//! What an object's annotations say about how it is synced.

use tiphys_api::cd::names::annotation::{
    COMPARE_OPTIONS, HELM_HOOK, HELM_HOOK_WEIGHT, HOOK, HOOK_DELETE_POLICY, SYNC_OPTIONS, SYNC_WAVE,
};
use tiphys_api::cd::{Application, HookDeletePolicy, HookType, SyncOptions};

use crate::resource::Resource;

/// The words of an annotation that holds a list.
pub fn listed<'a>(object: &'a Resource, annotation: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    object.annotation(annotation).unwrap_or_default().split(',').map(str::trim).filter(|word| !word.is_empty())
}

pub fn sync_options(object: &Resource) -> SyncOptions {
    SyncOptions::from_annotation(object.annotation(SYNC_OPTIONS).unwrap_or_default())
}

/// When a hook runs. Helm's annotation adds phases of a sync only if Argo CD's names none.
pub fn hook_types(object: &Resource) -> Vec<HookType> {
    let is_for_deletion = |hook: &HookType| matches!(hook, HookType::PreDelete | HookType::PostDelete);
    let own = || listed(object, HOOK).filter_map(HookType::parse);
    let names_no_phase = own().all(|hook| is_for_deletion(&hook));
    let helms = listed(object, HELM_HOOK).filter_map(helm_hook_type);
    let mut types = Vec::new();
    for hook in own().chain(helms.filter(|hook| names_no_phase || is_for_deletion(hook))) {
        if !types.contains(&hook) {
            types.push(hook);
        }
    }
    types
}

fn helm_hook_type(word: &str) -> Option<HookType> {
    match word {
        "pre-install" | "pre-upgrade" => Some(HookType::PreSync),
        "post-install" | "post-upgrade" => Some(HookType::PostSync),
        "pre-delete" => Some(HookType::PreDelete),
        "post-delete" => Some(HookType::PostDelete),
        _ => None,
    }
}

/// A hook of a type that never runs, such as Helm's `test`, is a hook too.
pub fn is_hook(object: &Resource) -> bool {
    match object.annotation(HOOK) {
        Some(_) => !is_skipped(object),
        None => object.annotation(HELM_HOOK).is_some_and(|hooks| hooks != "crd-install"),
    }
}

pub fn is_skipped(object: &Resource) -> bool {
    hook_types(object) == [HookType::Skip]
}

pub fn wave(object: &Resource) -> i64 {
    [SYNC_WAVE, HELM_HOOK_WEIGHT].iter().find_map(|key| object.annotation(key)?.parse().ok()).unwrap_or(0)
}

/// What these annotations say in vain. A misspelt hook never runs, and a misspelt `Prune=false` protects nothing.
pub fn problems(object: &Resource) -> Vec<String> {
    let unknown = |annotation: &'static str, is_known: fn(&str) -> bool| {
        let words = listed(object, annotation).filter(move |word| !is_known(word));
        words.map(move |word| format!("{annotation} does not take {word:?}"))
    };
    let (_, options) = SyncOptions::parse_with_problems(listed(object, SYNC_OPTIONS));
    let wave = object.annotation(SYNC_WAVE).filter(|wave| wave.parse::<i64>().is_err());
    // An Application reports its own.
    let compared = object.annotation(COMPARE_OPTIONS).filter(|_| object.key().kind != Application::KIND);
    unknown(HOOK, |word| HookType::parse(word).is_some())
        .chain(unknown(HOOK_DELETE_POLICY, |word| HookDeletePolicy::parse(word).is_some()))
        .chain(options.into_iter().map(|(_, problem)| format!("{SYNC_OPTIONS}: {problem}")))
        .chain(wave.map(|wave| format!("{SYNC_WAVE} takes a whole number, not {wave:?}")))
        .chain(compare_problems(compared.unwrap_or_default()))
        .collect()
}

/// What a value of the `compare-options` annotation says in vain.
pub fn compare_problems(options: &str) -> impl Iterator<Item = String> {
    options.split(',').map(str::trim).filter_map(|word| match word {
        "" | "IgnoreExtraneous" | "ServerSideDiff=false" | "IncludeMutationWebhook=false" => None,
        "ServerSideDiff=true" | "IncludeMutationWebhook=true" => {
            Some(format!("the compare option {word} has no effect: there is one diff, and it makes no dry run"))
        }
        _ => Some(format!("{COMPARE_OPTIONS} does not take {word:?}")),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn marked(annotations: Value) -> Resource {
        Resource::new(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"annotations": annotations}})).unwrap()
    }

    #[test]
    fn argo_cds_annotations_win_over_helms() {
        let both =
            marked(json!({HOOK: "Sync", HELM_HOOK: "pre-install,post-delete", SYNC_WAVE: "2", HELM_HOOK_WEIGHT: "5"}));
        assert_eq!((hook_types(&both), wave(&both)), (vec![HookType::Sync, HookType::PostDelete], 2));
        let helms = marked(json!({HELM_HOOK: "pre-install, pre-upgrade", HELM_HOOK_WEIGHT: "-5"}));
        assert_eq!((hook_types(&helms), wave(&helms)), (vec![HookType::PreSync], -5));
    }

    #[test]
    fn a_test_is_a_hook_that_never_runs_and_a_skipped_object_is_no_hook() {
        let test = marked(json!({HELM_HOOK: "test"}));
        assert!(is_hook(&test) && hook_types(&test).is_empty());
        let skipped = marked(json!({HOOK: "Skip", HELM_HOOK: "pre-install"}));
        assert!(is_skipped(&skipped) && !is_hook(&skipped));
        assert!(!is_hook(&marked(json!({HELM_HOOK: "crd-install"}))));
    }
}
