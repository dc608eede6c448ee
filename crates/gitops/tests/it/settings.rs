//! Reading `argocd-cm`.

use std::collections::BTreeMap;
use std::time::Duration;

use tiphys_api::cd::TrackingMethod;
use tiphys_gitops::settings::{IgnoreStatus, Parsed, Settings, SettingsError};

fn data(entries: &[(&str, &str)]) -> BTreeMap<String, String> {
    entries.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect()
}

fn parse(entries: &[(&str, &str)]) -> Result<Parsed, SettingsError> {
    Settings::parse(&data(entries), &BTreeMap::new())
}

/// Settings that give no cause for a warning.
pub(crate) fn settings(entries: &[(&str, &str)]) -> Settings {
    let parsed = parse(entries).unwrap();
    assert_eq!(parsed.warnings, []);
    parsed.settings
}

#[test]
fn plain_keys_are_read_from_both_config_maps() {
    let config = data(&[
        ("application.resourceTrackingMethod", "annotation+label"),
        ("application.instanceLabelKey", "example.com/app"),
        ("installationID", "blue"),
        ("timeout.reconciliation", "0s"),
        ("timeout.hard.reconciliation", "1h"),
        ("kustomize.buildOptions", "--enable-helm"),
        ("resource.sensitive.mask.annotations", "a, b"),
        ("resource.compareoptions", "ignoreAggregatedRoles: true\nignoreResourceStatusField: off"),
        ("tiphys.health.readyCondition", "true"),
    ]);
    let parameters = data(&[("application.namespaces", "team-*"), ("controller.sync.timeout.seconds", "90")]);
    let Parsed { settings, warnings } = Settings::parse(&config, &parameters).unwrap();
    assert_eq!(warnings, []);
    assert_eq!(settings.tracking.method, TrackingMethod::AnnotationAndLabel);
    assert_eq!((&*settings.tracking.label_key, &*settings.tracking.installation_id), ("example.com/app", "blue"));
    assert_eq!((settings.poll_interval, settings.hard_poll_interval), (None, Some(Duration::from_secs(3600))));
    assert_eq!(settings.render.kustomize_build_options, ["--enable-helm"]);
    assert!(settings.sensitive_annotations.iter().eq(["a", "b"]));
    assert_eq!(settings.compare.ignore_status, IgnoreStatus::None);
    assert!(settings.health_by_ready_condition && settings.application_namespaces.matches("team-a"));
    assert_eq!(settings.sync_timeout, Some(Duration::from_secs(90)));
}

#[test]
fn a_key_of_its_own_replaces_only_that_part_of_the_document() {
    let parsed = parse(&[
        (
            "resource.customizations",
            "apps/Deployment:\n  health.lua: old\n  ignoreDifferences: 'jsonPointers: [/a]'\n\
             '*.example.com/*':\n  health.lua: wild\n  health.lua.useOpenLibs: true",
        ),
        ("resource.customizations.health.apps_Deployment", "new"),
        ("resource.customizations.ignoreDifferences.all", "managedFieldsManagers: [hpa]"),
        ("resource.customizations.knownTypeFields.Widget", "[{field: spec.pod, type: core/v1/PodSpec}]"),
    ]);
    let Parsed { settings, warnings } = parsed.unwrap();
    assert!(matches!(&warnings[..], [only] if only.to_string().contains("knownTypeFields.Widget: has no effect")));
    let deployment = &settings.overrides["apps/Deployment"];
    assert_eq!((&*deployment.health_lua, &*deployment.ignore_differences.json_pointers[0]), ("new", "/a"));
    assert_eq!(settings.overrides["*/*"].ignore_differences.managed_fields_managers, ["hpa"]);
    assert_eq!(settings.overrides["Widget"].known_type_fields[0].type_, "core/v1/PodSpec");

    let scripts = |group, kind| settings.overrides_of(group, kind).map(|it| &*it.health_lua).collect::<Vec<_>>();
    assert_eq!(scripts("db.example.com", "Widget"), ["wild", ""]);
    assert_eq!(scripts("", "Deployment"), [""]);
}

#[test]
fn an_exclusion_outranks_an_inclusion_and_inclusions_narrow_only_their_clusters() {
    let settings = settings(&[
        ("resource.exclusions", "[{apiGroups: ['*.noisy.io']}, {kinds: [Job], clusters: ['https://a*']}]"),
        ("resource.inclusions", "[{apiGroups: [batch, ''], kinds: ['*'], clusters: ['https://a1']}]"),
    ]);
    for (group, kind, server, is_excluded) in [
        ("x.noisy.io", "Any", "https://b", true),
        ("batch", "Job", "https://b", false),
        ("batch", "Job", "https://a1", true),
        ("batch", "CronJob", "https://a1", false),
        ("apps", "Deployment", "https://a1", true),
        ("apps", "Deployment", "https://a2", false),
        ("", "Event", "https://a1", true),
    ] {
        assert_eq!(settings.excludes(group, kind, server), is_excluded, "{group}/{kind} at {server}");
    }
}

#[test]
fn the_stock_exclusions_hold_only_while_there_are_no_settings() {
    assert!(Settings::default().excludes("", "Endpoints", "https://a"));
    assert!(!settings(&[("installationID", "a")]).excludes("", "Endpoints", "https://a"));
}

#[test]
fn what_has_no_effect_is_named_by_its_path() {
    let parsed = parse(&[
        ("application.resourceTrackingMethod", "labels"),
        ("resource.exclusion", "[]"),
        ("resource.exclusions", "- kind: [Pod]\n  apiGroups: [x]"),
        ("resource.customizations.actions.Pod", "definitions: 1"),
        ("timeout.reconciliation", "soon"),
        ("ui.bannercontent", "hello"),
    ]);
    let Parsed { settings, warnings } = parsed.unwrap();
    assert_eq!(
        warnings.iter().map(|warning| warning.to_string().replace("argocd-cm: ", "")).collect::<Vec<_>>(),
        [
            r#"application.resourceTrackingMethod: "labels" is not annotation, label or annotation+label; annotation is used"#,
            r#"resource.exclusions: [0].kind: this field is unknown, and has no effect; did you mean "kinds"?"#,
            "resource.customizations.actions.Pod: definitions: expected a list, found the number 1",
            r#"timeout.reconciliation: "soon" is not a duration such as 90s or 3m; the default is used"#,
            r#"resource.exclusion: this key is unknown, and has no effect; did you mean "resource.exclusions"?"#,
            "ui.bannercontent: has no effect: Tiphys's server has no such feature",
        ]
    );
    assert_eq!(settings.poll_interval, Settings::default().poll_interval);
}

#[test]
fn a_value_that_cannot_be_read_refuses_the_whole_snapshot() {
    for (key, value, cause) in [
        ("resource.exclusions", "kinds: [Pod]", "expected a list"),
        ("resource.inclusions", "- kinds: Pod", "[0].kinds: expected a list"),
        (
            "resource.customizations",
            "Pod: {ignoreDifferences: 'jsonPointers: 1'}",
            "Pod.ignoreDifferences.jsonPointers",
        ),
        ("resource.customizations.helth.Pod", "", r#""helth" is not health"#),
        ("resource.customizations.health.a_b_c", "", "must end in GROUP_KIND"),
        ("resource.compareoptions", "a: [", ""),
        ("globalProjects", "[{labelSelector: {matchExpressions: [{key: a, operator: Is}]}}]", r#""Is" is not In"#),
    ] {
        let message = parse(&[(key, value)]).unwrap_err().to_string();
        assert!(message.starts_with(&format!("argocd-cm: {key}: ")) && message.contains(cause), "{message}");
    }
}
