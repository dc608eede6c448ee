use serde_json::Value;

use super::{Case, Outcome, yaml};
use crate::pod::check_patch;

fn patched(of_workflow: &str, of_template: &str) -> Result<Outcome, String> {
    let mut case = Case::new("", "{container: {command: [run]}, metadata: {labels: {gone: x}}}");
    case.config.main_container = Some(super::typed("image: default"));
    case.spec.pod_spec_patch = of_workflow.into();
    case.template.pod_spec_patch = of_template.into();
    case.build()
}

fn warned_paths(patch: &str) -> Vec<String> {
    check_patch(patch).unwrap().iter().map(|warning| warning.path.to_string()).collect()
}

#[test]
fn the_templates_patch_goes_over_the_workflows_and_both_may_carry_metadata() {
    let of_workflow = "
        metadata:
          labels: {size: {{workflow.parameters.p}}, level: workflow}
          annotations: {pod: '{{pod.name}}'}
        terminationGracePeriodSeconds: 3
        containers:
        - {name: main, resources: {limits: {memory: {{workflow.parameters.p}}Mi, cpu: 1}}}";
    let of_template = r#"{"metadata": {"labels": {"level": "template", "gone": null}},
        "containers": [{"name": "main", "resources": {"limits": {"cpu": "2"}}}]}"#;
    let built = patched(of_workflow, of_template).unwrap();
    assert_eq!(built.named("main")["resources"], yaml("limits: {memory: 64Mi, cpu: '2'}"));
    assert_eq!(built.named("main")["command"], yaml("[run]"));
    let labels = &built.pod["metadata"]["labels"];
    assert_eq!(
        [&labels["size"], &labels["level"], &built.pod["metadata"]["annotations"]["pod"]],
        ["64", "template", "wf-t-1"]
    );
    assert_eq!(labels["gone"], Value::Null);
    assert_eq!(built.env("main", "ARGO_TERMINATION_GRACE_PERIOD_SECONDS"), Some("3"));
    assert!(built.warnings.is_empty());
}

#[test]
fn an_image_and_a_command_may_come_from_the_patch_alone() {
    let template = "{container: {}, podSpecPatch: 'containers: [{name: main, image: late, command: [go]}]'}";
    let built = Case::new("", template).build().unwrap();
    assert_eq!((&built.named("main")["image"], &built.named("main")["command"]), (&yaml("late"), &yaml("[go]")));
}

#[test]
fn a_patch_cannot_change_what_the_controller_relies_on() {
    let patch = "metadata: {name: x, labels: {workflows.argoproj.io/workflow: x}, annotations: {workflows.argoproj.io/node-id: null}}";
    let built = patched("", patch).unwrap();
    assert_eq!(built.pod["metadata"], patched("", "").unwrap().pod["metadata"]);
    assert_eq!(
        built.warnings[1],
        r#"podSpecPatch of the template: metadata.labels["workflows.argoproj.io/workflow"] is not applied: the controller relies on it"#
    );
    assert_eq!(built.warnings.len(), 3);
}

#[test]
fn directives_and_field_names_in_another_case_are_applied_without_warning() {
    let patch = "Containers: [{name: main, Image: other}, {name: wait, env: [{$patch: replace}, {name: ONLY}]}]";
    let built = patched(patch, "").unwrap();
    assert_eq!(built.named("main")["image"], "other");
    assert_eq!(built.named("wait")["env"], yaml("[{name: ONLY}]"));
    assert!(built.warnings.is_empty());
}

#[test]
fn a_faulty_patch_is_an_error_that_names_its_level_and_place() {
    for (patch, cause) in [
        (
            "containers: [{name: main, resources: {limits: {cpu: lots}}}]",
            "workflow: containers[0].resources.limits.cpu",
        ),
        ("containers: [{image: i}]", "merge key: name"),
        ("metadata: {labels: [a]}", "metadata.labels: expected an object"),
        ("just text", "expected an object"),
        ("{unclosed", "invalid podSpecPatch of the workflow"),
        ("priority: {{workflow.parameters.absent}}", "workflow.parameters.absent"),
        ("containers: [{name: main, $patch: delete}]", "no container named 'main'"),
        ("containers: [{name: misspelt, args: [a]}]", "'misspelt' has no image"),
    ] {
        let error = patched(patch, "").unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn the_check_names_each_key_that_cannot_be_applied() {
    assert_eq!(
        warned_paths("{spec: {}, containers: [{name: main, resource: {}}]}"),
        ["spec", "containers[0].resource"]
    );
    let warning = check_patch("nodeSelecter: {}").unwrap().remove(0).to_string();
    assert_eq!(warning, "nodeSelecter is not applied: a pod's spec has no such field; did you mean \"nodeSelector\"?");
    assert!(check_patch("priority: high").is_err());
}

#[test]
fn the_check_looks_past_tags_and_blames_nothing_on_them() {
    assert_eq!(
        warned_paths(r#"{"containers": [{"name": "main", "resources": {{inputs.parameters.r}}, "typo": 1}]}"#),
        ["containers[0].typo"]
    );
    for patch in ["{{inputs.parameters.whole}}", "'{{inputs.parameters.key}}': 1", "a: [{{=x}}"] {
        assert!(warned_paths(patch).is_empty(), "{patch}");
    }
}
