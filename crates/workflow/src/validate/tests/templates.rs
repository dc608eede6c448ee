use tiphys_api::workflow::CronWorkflow;

use super::*;
use crate::validate::cron_workflow;

#[test]
fn a_template_has_exactly_one_type() {
    expect(lint("daemon: true"), &["error*has no type"]);
    expect(lint("container: {image: a}, suspend: {}"), &["error*several types (container, suspend)"]);
}

#[test]
fn an_image_may_come_from_defaults_or_a_patch() {
    let patch = r#"podSpecPatch: '{"containers": [{"name": "main", "image": "alpine"}]}'"#;
    expect(lint("container: {}"), &["error*container.image may not be empty"]);
    expect(lint_with("templateDefaults: {script: {image: a}}", "container: {}"), &["error*image"]);
    expect(lint_with("templateDefaults: {container: {image: a}}", "container: {}"), &[]);
    expect(lint_with(patch, "script: {source: ls}"), &[]);
    expect(lint("container: {}, podSpecPatch: '{{workflow.name}}'"), &[]);
}

#[test]
fn a_patch_key_that_cannot_apply_is_a_warning() {
    expect(lint("container: {image: a}, podSpecPatch: 'hostnam: a'"), &["warning*hostnam is not applied"]);
}

#[test]
fn settings_must_suit_the_type() {
    expect(lint("steps: [[{name: a, template: noop}]], timeout: 1s"), &["error*does not support timeout"]);
    expect(lint("container: {image: a}, parallelism: 2"), &["error*does not support parallelism"]);
    expect(lint("container: {image: a}, timeout: '30'"), &["error*did you mean '30s'?"]);
    expect(lint("container: {image: a}, activeDeadlineSeconds: -1"), &["error*positive"]);
    expect(lint("suspend: {duration: soon}"), &["warning*duration cannot be read"]);
}

#[test]
fn outputs_need_a_source_that_suits_the_type() {
    let outputs = |parameter: &str| lint(&format!("container: {{image: a}}, outputs: {{parameters: [{parameter}]}}"));
    expect(outputs("{name: p}"), &["error*needs value or valueFrom"]);
    expect(outputs("{name: p, valueFrom: {parameter: x}}"), &["error*needs valueFrom.path"]);
    expect(outputs("{name: p, valueFrom: {path: /p, jsonPath: x}}"), &["error*several sources"]);
    expect(outputs("{name: p, value: v, globalName: 'a b'}"), &["error*globalName"]);
}

#[test]
fn artifacts_and_volumes_need_paths_of_their_own() {
    let found = lint_with(
        "volumes: [{name: work, emptyDir: {}}]",
        "inputs: {artifacts: [{name: a, optional: true}, {name: b, path: /w, raw: {data: x}}]},
         container: {image: a, volumeMounts: [{name: wrok, mountPath: /w}]}",
    );
    expect(found, &["error*'a' needs a path", "error*'/w' is already mounted", "warning*did you mean 'work'?"]);
}

#[test]
fn a_container_set_is_a_graph_without_cycles() {
    let found = lint(
        "containerSet: {containers: [{name: a, dependencies: [b]}, {name: b, dependencies: [a, c]}, {name: wait}]}",
    );
    expect(found, &["error*'c' is not defined", "error*'wait' is reserved", "error*cycle: a -> b -> a"]);
}

#[test]
fn a_resource_needs_an_action_and_a_readable_manifest() {
    expect(lint("resource: {action: craete, manifest: 'a: {{workflow.name}}'}"), &["error*did you mean 'create'?"]);
    expect(lint("resource: {action: create, manifest: 'a: ['}"), &["error*manifest cannot be read"]);
    expect(lint("resource: {action: create}"), &["error*needs manifest"]);
    expect(lint("resource: {action: get, flags: [pods]}"), &[]);
}

#[test]
fn metrics_are_errors_in_a_template_and_warnings_in_the_workflow() {
    let metrics = "metrics: {prometheus: [{name: a-b, help: h, counter: {value: '1'}}]}";
    expect(lint(&format!("container: {{image: a}}, {metrics}")), &["error*'a-b' is invalid"]);
    expect(lint_with(metrics, "container: {image: a}"), &["warning*'a-b' is invalid"]);
}

#[test]
fn a_cron_workflow_is_checked_with_the_workflow_inside_it() {
    let mut cron: CronWorkflow = decode("spec: {schedules: ['61 * * * *'], timezone: Mars/Olympus}");
    cron.spec.workflow_spec = spec("arguments: {parameters: [{name: p}]}", "container: {image: a}");
    expect(
        lines(&cron_workflow(&cron, &Library::default())),
        &["error: spec.schedules[0]", "error: spec.timezone", "error: spec.workflowSpec.arguments.parameters[0]"],
    );
}
