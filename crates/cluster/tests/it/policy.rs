//! Defaults, restrictions, restarts of pods and estimates.

use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::names::label;
use tiphys_api::workflow::Workflow;
use tiphys_cluster::seam::Kind;
use tiphys_cluster::workflows::archiving;
use tiphys_workflow::retry::{Options, rewind};

use crate::world::{NAMESPACE, World, address, chain, in_rough_weather, message, node, spec};

fn configured(world: &mut World, yaml: &str) {
    world.configure(yaml);
    world.restart();
}

fn from_template(world: &mut World, name: &str, mut own: Value) {
    own["workflowTemplateRef"] = json!({"name": "t"});
    world.create(Kind::WORKFLOW, name, json!({"spec": own}));
}

fn with_template(config: &str, steps: &[&str]) -> World {
    let mut world = World::calm();
    let mut template = spec(&chain(steps));
    template["nodeSelector"] = json!({"by": "template"});
    world.create(Kind::TEMPLATE, "t", json!({"spec": template}));
    configured(&mut world, config);
    world
}

fn open_gate(world: &mut World, workflow: &str, step: &str) {
    world.until_node(workflow, step, "phase", "Running");
    let gate = node(world.workflow(workflow), step)["id"].as_str().unwrap().to_owned();
    let resumed = json!({"phase": "Succeeded", "finishedAt": format!("{:.0}", world.model.server.now)});
    world.edit(workflow, &json!({"status": {"nodes": {gate: resumed}}}));
}

fn of_pods(world: &World, field: &str) -> Vec<Value> {
    world.model.server.all(Kind::POD).into_iter().map(|(_, pod)| pod["spec"][field].clone()).collect()
}

#[test]
fn defaults_fill_what_a_workflow_leaves_open_and_are_fixed_at_its_start() {
    in_rough_weather(|world| {
        let defaults = "metadata: {labels: {team: a}}, spec: {serviceAccountName: first, nodeSelector: {a: d, b: d}}";
        configured(world, &format!("workflowDefaults: {{{defaults}}}"));
        let mut own = spec(&chain(&["ok", "gate", "ok"]));
        (own["nodeSelector"], own["novel"]) = (json!({"a": "own"}), json!(1));
        world.create(Kind::WORKFLOW, "w", json!({"spec": own}));
        world.until_node("w", "s1", "phase", "Running");
        configured(world, "workflowDefaults: {spec: {serviceAccountName: second, nodeSelector: {c: late}}}");
        open_gate(world, "w", "s1");
        let workflow = world.ends("w", "Succeeded");
        assert_eq!(of_pods(world, "serviceAccountName"), ["first"; 2]);
        assert_eq!(of_pods(world, "nodeSelector"), vec![json!({"a": "own", "b": "d"}); 2]);
        assert_eq!([&workflow["metadata"]["labels"]["team"], &workflow["spec"]["serviceAccountName"]], ["a", "first"]);
        assert_eq!(workflow["spec"]["novel"], 1);
    });
}

#[test]
fn a_template_goes_between_the_workflow_and_the_defaults() {
    let config = "
        workflowDefaults:
          spec:
            nodeSelector: {by: defaults, only: defaults}
            arguments: {parameters: [{name: p, value: default}]}
            workflowMetadata: {labelsFrom: {chosen: {expression: workflow.parameters.p}}}";
    let mut world = with_template(config, &["ok"]);
    from_template(&mut world, "w", json!({"arguments": {"parameters": [{"name": "p", "value": "own"}]}}));
    let workflow = world.ends("w", "Succeeded");
    assert_eq!(of_pods(&world, "nodeSelector"), [json!({"by": "template", "only": "defaults"})]);
    let labels = &workflow["metadata"]["labels"];
    assert_eq!([&labels["chosen"], &labels[label::WORKFLOW_TEMPLATE]], ["own", "t"]);
    assert_eq!(workflow["spec"]["nodeSelector"], Value::Null);
}

#[test]
fn a_workflow_that_could_not_start_gets_the_defaults_when_it_is_retried() {
    let mut world = World::calm();
    configured(&mut world, "workflowDefaults: {spec: {serviceAccountName: weak}}");
    from_template(&mut world, "w", json!({}));
    let mut workflow = Workflow::from_json(world.ends("w", "Error")).unwrap();
    world.create(Kind::TEMPLATE, "t", json!({"spec": spec(&chain(&["ok"]))}));
    rewind(&mut workflow, Options::default()).unwrap();
    world.model.server.write(&address("w"), workflow.to_json()).unwrap();
    world.ends("w", "Succeeded");
    assert_eq!(of_pods(&world, "serviceAccountName"), ["weak"]);
}

#[test]
fn strict_runs_only_what_the_template_says() {
    let mut world = with_template("workflowRestrictions: {templateReferencing: Strict}", &["ok"]);
    world.submit("own", &chain(&["ok"]));
    assert!(message(&world.ends("own", "Error")).starts_with("workflows must use workflowTemplateRef"));
    from_template(&mut world, "more", json!({"hostNetwork": true, "artifactGC": {"serviceAccountName": "a"}}));
    assert!(message(&world.ends("more", "Error")).starts_with("fields [artifactGC.serviceAccountName hostNetwork]"));
    assert_eq!(world.count(Kind::POD), 0);

    let status = json!({"phase": "Running", "storedWorkflowTemplateSpec": spec(&chain(&["fail"]))});
    let own = json!({"workflowTemplateRef": {"name": "t"}});
    world.create(Kind::WORKFLOW, "preset", json!({"metadata": {"generation": 1}, "spec": own, "status": status}));
    world.ends("preset", "Succeeded");

    world.settings.switches.allowlist = "hostNetwork".parse().unwrap();
    world.restart();
    from_template(&mut world, "allowed", json!({"hostNetwork": true}));
    world.ends("allowed", "Succeeded");
}

#[test]
fn strict_believes_no_stored_spec_that_is_written_during_a_run_or_for_a_retry() {
    let mut world = with_template("workflowRestrictions: {templateReferencing: Strict}", &["gate", "ok", "fail"]);
    from_template(&mut world, "w", json!({}));
    world.until_node("w", "s0", "phase", "Running");
    let edited = json!({"spec": {"nodeSelector": {"by": "later"}}});
    world.model.server.patch(&Kind::TEMPLATE.at(NAMESPACE, "t"), &edited).unwrap();
    world.restart();
    world.wait(2);
    let forged = json!({"status": {"storedWorkflowTemplateSpec": {"nodeSelector": {"by": "user"}}}});
    world.edit("w", &forged);
    open_gate(&mut world, "w", "s0");
    let ended = world.ends("w", "Failed");
    assert_eq!(of_pods(&world, "nodeSelector"), vec![json!({"by": "template"}); 2]);
    assert_eq!(ended["status"]["storedWorkflowTemplateSpec"]["nodeSelector"]["by"], "template");

    world.edit("w", &forged);
    let mut workflow = Workflow::from_json(world.workflow("w").clone()).unwrap();
    rewind(&mut workflow, Options::default()).unwrap();
    world.kubelet.healed = true;
    world.model.server.write(&address("w"), workflow.to_json()).unwrap();
    world.ends("w", "Succeeded");
    let selectors = of_pods(&world, "nodeSelector");
    assert!(
        selectors.contains(&json!({"by": "later"})) && !selectors.contains(&json!({"by": "user"})),
        "{selectors:?}"
    );
}

#[test]
fn secure_ends_a_run_whose_template_changes_and_lets_others_be_suspended_and_resumed() {
    let mut world = with_template("workflowRestrictions: {templateReferencing: Secure}", &["gate", "ok", "ok"]);
    from_template(&mut world, "steady", json!({}));
    world.until_node("steady", "s0", "phase", "Running");
    world.edit("steady", &json!({"spec": {"suspend": true}}));
    open_gate(&mut world, "steady", "s0");
    world.dawdle(8);
    world.edit("steady", &json!({"spec": {"suspend": null}}));
    world.ends("steady", "Succeeded");

    from_template(&mut world, "shaken", json!({}));
    open_gate(&mut world, "shaken", "s0");
    world.until(|world| world.count(Kind::POD) == 3);
    world.model.server.patch(&Kind::TEMPLATE.at(NAMESPACE, "t"), &json!({"spec": {"hostNetwork": true}})).unwrap();
    assert!(message(&world.ends("shaken", "Error")).contains("may not change during execution"));
    assert_eq!(world.count(Kind::POD), 3);
}

/// Evicts the only pod, after its `init` has claimed the step and before its `main` starts.
fn evict(world: &mut World, earlier: &Value) -> Value {
    let is_next = |pod: &Value| pod["metadata"]["uid"] != *earlier;
    world.until(|world| world.model.server.all(Kind::POD).iter().any(|(_, pod)| is_next(pod)));
    let (address, pod) = world.model.server.all(Kind::POD).remove(0);
    let metadata = &pod["metadata"];
    let node_id = metadata["annotations"]["workflows.argoproj.io/node-id"].as_str().unwrap();
    let fence = json!({"metadata": {
        "labels": metadata["labels"], "ownerReferences": metadata["ownerReferences"],
        "annotations": {"tiphys.dev/pod-uid": metadata["uid"]},
    }});
    world.model.server.create(&Kind::RESULT.at(NAMESPACE, node_id), fence).expect("the earlier pod's result has gone");
    world.dawdle(4);
    let status = json!({"phase": "Failed", "reason": "Evicted", "message": "low on disk"});
    world.model.server.patch(&address, &json!({"status": status})).unwrap();
    metadata["uid"].clone()
}

#[test]
fn a_pod_that_is_evicted_before_it_starts_is_made_again_up_to_the_limit() {
    in_rough_weather(|world| {
        configured(world, "failedPodRestart: {enabled: true, maxRestarts: 2}");
        world.submit("w", &chain(&["unschedulable"]));
        let mut uid = Value::Null;
        for _ in 0..3 {
            uid = evict(world, &uid);
            world.dawdle(4);
            if world.model.random.bool() {
                world.restart();
            }
        }
        let workflow = world.ends("w", "Failed");
        assert_eq!(node(&workflow, "s0")["failedPodRestarts"], 2);
        world.tidies_up();
    });
}

#[test]
fn a_step_that_has_started_is_not_restarted() {
    let mut world = World::calm();
    configured(&mut world, "failedPodRestart: {enabled: true}");
    world.submit("w", &chain(&["forever"]));
    world.until_node("w", "s0", "phase", "Running");
    let (address, _) = world.model.server.all(Kind::POD).remove(0);
    world.model.server.patch(&address, &json!({"status": {"phase": "Failed", "reason": "Evicted"}})).unwrap();
    assert_eq!(node(&world.ends("w", "Failed"), "s0")["failedPodRestarts"], Value::Null);
    world.assert_no_step_ran_twice();
}

#[test]
fn durations_are_estimated_from_the_last_success_of_the_template() {
    let mut world = with_template("", &["gate", "ok"]);
    let mut run = |name: &str, ticks: usize| {
        from_template(&mut world, name, json!({}));
        (0..ticks).for_each(|_| world.tick());
        open_gate(&mut world, name, "s0");
        world.ends(name, "Succeeded")
    };
    assert_eq!(run("first", 200)["status"]["estimatedDuration"], Value::Null);
    let (second, third) = (run("second", 40), run("third", 8));
    let seconds = |part: &Value| {
        let time = |field: &str| part[field].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second();
        time("finishedAt") - time("startedAt")
    };
    assert!(second["status"]["estimatedDuration"].as_i64().unwrap() >= 49);
    assert_eq!(third["status"]["estimatedDuration"], seconds(&second["status"]));
    assert_eq!(node(&third, "s0")["estimatedDuration"], seconds(node(&second, "s0")));
}

#[test]
fn an_estimate_comes_from_the_archive_when_no_earlier_run_is_left() {
    let mut world = with_template("persistence: {sqlite: {path: /model.db}, archive: true}", &["gate"]);
    from_template(&mut world, "first", json!({}));
    world.wait(50);
    open_gate(&mut world, "first", "s0");
    world.until(|world| world.workflow("first")["metadata"]["labels"][archiving::LABEL] == archiving::ARCHIVED);
    world.model.server.delete(&address("first"));
    world.restart();
    from_template(&mut world, "second", json!({}));
    world.until(|world| node(world.workflow("second"), "s0")["estimatedDuration"].as_i64() >= Some(49));
}
