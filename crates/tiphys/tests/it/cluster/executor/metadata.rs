//! Labels and annotations on a step's pod.

use serde_json::{Value, json};

use super::side_by_side;
use crate::cluster::harness::Namespace;

const PARAMETERS: &str = "arguments: {parameters: [{name: team, value: blue}, {name: memory, value: '96'}]}";

fn patch(level: &str) -> String {
    let (team, memory) = ("{{workflow.parameters.team}}", "{{workflow.parameters.memory}}Mi");
    json!({
        "metadata": {"labels": {level: team, "last": level}, "annotations": {level: "{{pod.name}}"}},
        "containers": [{"name": "main", "resources": {"limits": {"memory": memory}}}],
    })
    .to_string()
}

fn spec() -> Value {
    side_by_side(PARAMETERS, "[{name: step, container: {image: 'busybox:1.37', command: ['true']}}]")
}

fn pod_of(ns: &Namespace, workflow: &str) -> Value {
    ns.watch(&format!("pods -l workflows.argoproj.io/workflow={workflow}")).until(|_| true)
}

#[test]
#[ignore = "needs the test cluster"]
fn a_patch_at_either_level_or_both_sets_metadata_beside_a_templated_limit() {
    let ns = Namespace::new("executor-metadata");
    let _controller = ns.controller();
    for levels in [&["workflow"][..], &["template"], &["workflow", "template"]] {
        let (name, mut spec) = (levels.join("-"), spec());
        spec["podMetadata"] = json!({"labels": {"pod-metadata": "{{workflow.parameters.team}}"}});
        spec["templates"][0]["metadata"] = json!({"annotations": {"own": "{{workflow.name}}"}});
        for &level in levels {
            let owner = if level == "workflow" { &mut spec } else { &mut spec["templates"][0] };
            owner["podSpecPatch"] = patch(level).into();
        }
        ns.submit(&name, spec);

        let pod = pod_of(&ns, &name);
        let (labels, annotations) = (&pod["metadata"]["labels"], &pod["metadata"]["annotations"]);
        for &level in levels {
            assert_eq!((&labels[level], &annotations[level]), (&"blue".into(), &pod["metadata"]["name"]));
        }
        assert_eq!(labels["last"].as_str(), levels.last().copied());
        assert_eq!((&labels["pod-metadata"], &annotations["own"]), (&"blue".into(), &name.into()));
        assert_eq!(pod["spec"]["containers"][1]["resources"]["limits"]["memory"], "96Mi");
    }
    ns.succeeded("workflow-template");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_key_that_a_patch_cannot_apply_is_a_warning_in_lint_and_an_event() {
    let ns = Namespace::new("executor-patch-warnings");
    let _controller = ns.controller();
    let mut spec = spec();
    spec["podSpecPatch"] = json!({
        "metadata": {
            "labels": {"workflows.argoproj.io/workflow": "other", "kept": "yes"},
            "annotations": {"workflows.argoproj.io/node-id": "other"},
            "finalizers": ["example.com/hold"],
        },
        "containers": [{"name": "main", "resource": {}}],
    })
    .to_string()
    .into();
    ns.home.workflow(&format!(" {spec}"));
    ns.submit("wf", spec);

    let linted = ns.tiphys("lint wf.yaml").exits(0);
    for path in ["argoproj.io/workflow", "argoproj.io/node-id", "metadata.finalizers", "containers[0].resource"] {
        let warns = |text: &str| text.lines().any(|line| line.contains(path) && line.contains("is not applied"));
        assert!(warns(&linted.stdout) || warns(&linted.stderr), "{path}:\n{}{}", linted.stdout, linted.stderr);
        let mut events = ns.watch("events --field-selector type=Warning,involvedObject.kind=Workflow");
        events.until(|event| warns(event["message"].as_str().unwrap_or_default()));
    }
    let metadata = &pod_of(&ns, "wf")["metadata"];
    assert_eq!(metadata["labels"]["kept"], "yes");
    assert_ne!(metadata["annotations"]["workflows.argoproj.io/node-id"], "other");
    ns.succeeded("wf");
}
