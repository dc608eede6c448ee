//! `retry` with new parameters or chosen nodes, and `resubmit --memoized`.

use std::collections::BTreeSet;

use fastrand::Rng;
use tiphys_api::json::Json;
use tiphys_api::workflow::{NodePhase, NodeStatus, Parameter, Workflow, WorkflowPhase};
use tiphys_workflow::retry::{Options, memoized_copy, rewind};

use crate::generate;
use crate::rebuild::for_each_seed;
use crate::rewind::retry_with;
use crate::world::{World, node, said};

fn retry(world: &mut World, ended: Workflow, name: &str, value: &str) -> (Workflow, Vec<String>) {
    let (ended, rerun) =
        retry_with(world, ended, Options { restart: None, parameters: &[Parameter::new(name, value)] });
    assert_is_one_graph(&ended);
    (ended, rerun)
}

/// As `argo retry` and Argo's pages need it.
fn assert_is_one_graph(workflow: &Workflow) {
    let nodes = &workflow.status.nodes;
    let children: BTreeSet<_> = nodes.values().flat_map(|node| &node.children).collect();
    for node in nodes.values().filter(|node| node.name != workflow.name() && node.name != "w.onExit") {
        assert!(children.contains(&node.id), "{} has no parent", node.name);
        assert!(!node.message.starts_with("kept"), "{}: {}", node.name, node.message);
    }
}

/// A task or step of the template `do`.
fn saying(name: &str, text: &str, rest: &str) -> String {
    format!("{{name: {name}, template: do, arguments: {{parameters: [{{name: say, value: \"{text}\"}}]}}, {rest}}}")
}

fn dag(tasks: &[String], others: &str) -> String {
    let parameters = r#"[{name: a, value: "1"}, {name: b, value: ok}, {name: list, value: '["x", "y", "z"]'}]"#;
    let tasks = tasks.join(", ");
    format!(
        "{{arguments: {{parameters: {parameters}}}, templates: [{{name: main, dag: {{tasks: [{tasks}]}}}}, {others}]}}"
    )
}

#[test]
fn a_parameter_reruns_its_readers_and_those_of_their_outputs_and_no_mere_follower() {
    let mut world = World::new(1);
    let failed = world.run(&dag(
        &[
            saying("reads", "{{workflow.parameters.a}}", ""),
            saying("other", "{{workflow.parameters.b}}", ""),
            saying("same", "{{=asInt(workflow.parameters.a) > 0}}", ""),
            saying("follows", "", "depends: reads"),
            saying("consumes", "{{tasks.reads.outputs.parameters.said}}!", "depends: follows"),
            "{name: broken, template: do, arguments: {parameters: [{name: act, value: flaky-once}]}}".to_owned(),
        ],
        "",
    ));
    let (ended, rerun) = retry(&mut world, failed, "a", "2");
    assert_eq!(rerun, ["w.broken", "w.consumes", "w.reads"]);
    assert_eq!((ended.status.phase, said(&ended, "consumes")), (WorkflowPhase::Succeeded, "2!"));

    let unchanged = Options { restart: None, parameters: &[Parameter::new("a", "2")] };
    assert!(rewind(&mut ended.clone(), unchanged).is_err());
}

#[test]
fn a_parameter_is_followed_through_the_inputs_and_outputs_of_nested_templates() {
    let mut world = World::new(2);
    let (first, second) = (saying("x", "{{inputs.parameters.x}}", ""), saying("z", "{{inputs.parameters.z}}", ""));
    let inner = format!(
        "{{name: inner, inputs: {{parameters: [{{name: x}}, {{name: z}}]}}, steps: [[{first}], [{second}]], outputs: {{parameters: [
          {{name: x, globalName: g, valueFrom: {{parameter: '{{{{steps.x.outputs.parameters.said}}}}'}}}},
          {{name: z, valueFrom: {{expression: steps.z.outputs.parameters.said}}}}]}}}}"
    );
    let arguments = "{parameters: [{name: x, value: '{{workflow.parameters.a}}'}, {name: z, value: fixed}]}";
    let first = world.run(&dag(
        &[
            format!("{{name: nest, template: inner, arguments: {arguments}}}"),
            saying("of-x", "{{tasks.nest.outputs.parameters.x}}", "depends: nest"),
            saying("of-z", "{{tasks.nest.outputs.parameters.z}}", "depends: nest"),
            saying("of-global", "{{workflow.outputs.parameters.g}}", "depends: nest"),
        ],
        &inner,
    ));
    let (ended, rerun) = retry(&mut world, first, "a", "2");
    assert_eq!(rerun, ["w.nest[0].x", "w.of-global", "w.of-x"]);
    assert_eq!(["of-x", "of-z", "of-global"].map(|name| said(&ended, name)), ["2", "fixed", "2"]);
}

#[test]
fn only_the_items_of_a_loop_that_change_run() {
    let mut world = World::new(3);
    let first = world.run(&dag(
        &[
            saying("param", "{{item}}", "withParam: '{{workflow.parameters.list}}'"),
            saying("items", "{{item}}", "withItems: [fixed, '{{workflow.parameters.a}}']"),
            saying("count", "{{item}}", "withSequence: {count: '{{workflow.parameters.a}}'}"),
            saying("gather", "{{tasks.param.outputs.parameters.said}}", "depends: param"),
        ],
        "",
    ));
    let (second, rerun) = retry(&mut world, first, "list", r#"["x", "new"]"#);
    assert_eq!(rerun, ["w.gather", "w.param(1:new)"]);
    assert_eq!(said(&second, "gather"), r#"["x","new"]"#);
    assert_eq!(retry(&mut world, second, "a", "2").1, ["w.count(1:1)", "w.items(1:2)"]);
}

#[test]
fn a_parameter_is_followed_through_the_volumes_that_steps_share() {
    let mut world = World::new(9);
    let first = world.run(
        "
        arguments: {parameters: [{name: a, value: '1'}]}
        volumeClaimTemplates: [{metadata: {name: work}}]
        volumes: [{name: scratch, emptyDir: {}}, {name: results, persistentVolumeClaim: {claimName: results}}]
        templates:
        - name: main
          dag:
            tasks:
            - {name: before, template: build}
            - {name: fetch, template: fetch, depends: before}
            - {name: beside, template: build, depends: before}
            - {name: between, template: tidy, depends: fetch}
            - {name: nest, template: nest, depends: between}
        - {name: nest, steps: [[{name: build, template: build}, {name: early, template: ship}], [{name: late, template: ship}]]}
        - name: fetch
          container:
            image: i
            args: [ok, '{{workflow.parameters.a}}']
            volumeMounts: [{name: work, mountPath: /w}, {name: scratch, mountPath: /s}, {name: results, mountPath: /r, readOnly: true}]
        - {name: tidy, container: {image: i, args: [ok], volumeMounts: [{name: scratch, mountPath: /s}]}}
        - {name: build, container: {image: i, args: [ok], volumeMounts: [{name: work, mountPath: /w}, {name: results, mountPath: /r}]}}
        - {name: ship, container: {image: i, args: [ok], volumeMounts: [{name: results, mountPath: /r}]}}
        ",
    );
    assert_eq!(first.status.phase, WorkflowPhase::Succeeded);
    assert_eq!(retry(&mut world, first, "a", "2").1, ["w.fetch", "w.nest[0].build", "w.nest[1].late"]);
}

#[test]
fn a_volume_that_is_made_of_a_parameter_reruns_the_steps_that_mount_it() {
    let mut world = World::new(10);
    let first = world.run(
        "
        arguments: {parameters: [{name: a, value: one}]}
        volumes:
        - {name: direct, secret: {secretName: '{{workflow.parameters.a}}'}}
        - {name: enclosed, secret: {secretName: '{{inputs.parameters.secret}}'}}
        templates:
        - name: main
          steps:
          - - {name: none, template: do}
            - {name: by-tag, template: by-tag}
            - {name: outer, template: outer, arguments: {parameters: [{name: secret, value: '{{workflow.parameters.a}}'}]}}
        - name: by-tag
          inputs: {parameters: [{name: volume, default: direct}]}
          container: {image: i, args: [ok], volumeMounts: [{name: '{{inputs.parameters.volume}}', mountPath: /v}]}
        - {name: outer, inputs: {parameters: [{name: secret}]}, steps: [[{name: inner, template: inner}]]}
        - {name: inner, steps: [[{name: deep, template: deep}, {name: none, template: do}]]}
        - {name: deep, container: {image: i, args: [ok], volumeMounts: [{name: enclosed, mountPath: /v}]}}
        ",
    );
    assert_eq!(first.status.phase, WorkflowPhase::Succeeded);
    assert_eq!(retry(&mut world, first, "a", "two").1, ["w[0].by-tag", "w[0].outer[0].inner[0].deep"]);
}

#[test]
fn conditions_are_judged_anew() {
    let mut world = World::new(4);
    let first = world.run(&dag(
        &[
            saying("old", "", "when: '{{workflow.parameters.a}} == 1'"),
            saying("new", "", "when: '{{workflow.parameters.a}} == 2'"),
            saying("after-old", "", "depends: old.Succeeded"),
            saying("after-new", "", "depends: new.Succeeded"),
        ],
        "",
    ));
    let options = Options { restart: None, parameters: &[Parameter::new("a", "2")] };
    let (ended, rerun) = retry_with(&mut world, first, options);
    assert_eq!(rerun, ["w.after-new", "w.new"]);
    assert_eq!(["old", "after-old"].map(|name| node(&ended, name).phase), [NodePhase::Skipped, NodePhase::Omitted]);
}

#[test]
fn a_kept_task_does_not_hide_the_failure_of_one_before_it() {
    let mut world = World::new(5);
    let act = "{name: act, template: do, arguments: {parameters: [{name: act, value: '{{workflow.parameters.b}}'}]}}";
    let tasks = [act.to_owned(), "{name: after, template: inner, depends: act}".to_owned()];
    let first = world.run(&dag(&tasks, "{name: inner, steps: [[{name: s, template: do}]]}"));
    let (failed, _) = retry(&mut world, first, "b", "fail");
    assert_eq!((failed.status.phase, node(&failed, "after").phase), (WorkflowPhase::Failed, NodePhase::Omitted));
    assert_eq!(retry_with(&mut world.clone(), failed.clone(), Options::default()).1, ["w.act"]);
    assert_eq!(retry(&mut world, failed, "b", "ok").1, ["w.act", "w.after[0].s"]);
}

#[test]
fn a_chosen_step_runs_again_with_all_that_follows_it() {
    let mut world = World::new(6);
    let tasks =
        [saying("a", "", ""), saying("b", "", "depends: a"), saying("c", "", "depends: b"), saying("d", "", "")];
    let first = world.run(&dag(&tasks, ""));
    let is_b = |node: &NodeStatus| node.display_name == "b";
    let (ended, rerun) = retry_with(&mut world, first, Options { restart: Some(&is_b), parameters: &[] });
    assert_eq!((ended.status.phase, rerun), (WorkflowPhase::Succeeded, vec!["w.b".to_owned(), "w.c".to_owned()]));
}

#[test]
fn a_memoized_copy_runs_only_what_a_retry_would() {
    let mut world = World::new(7);
    let act = "{name: broken, template: do, depends: first, arguments: {parameters: [{name: act, value: flaky-once}]}}";
    let last = saying("last", "{{tasks.first.outputs.parameters.said}}", "depends: 'first.Succeeded && broken'");
    let failed = world.run(&dag(&[saying("first", "kept", ""), act.to_owned(), last], ""));
    let copy = memoized_copy(&failed, &[], |prefix| format!("{prefix}2"), world.now).unwrap();

    let mut world = World::new(8);
    world.healed = true;
    let ended = world.finish(&mut world.rebuild(&copy));
    assert_is_one_graph(&ended);
    assert_eq!(Vec::from_iter(world.pods.keys()), ["w-2.broken", "w-2.last"]);
    assert_eq!((ended.status.phase, said(&ended, "last")), (WorkflowPhase::Succeeded, "kept"));
    assert_eq!(node(&ended, "first").message, format!("original pod: {}", node(&failed, "first").id));
}

#[test]
fn after_any_retry_with_a_parameter_no_step_that_counts_has_the_old_value() {
    for_each_seed(3000..3300, |seed| {
        let mut world = World::new(seed);
        let mut workflow = generate::workflow(seed);
        workflow.spec.arguments.parameters.push(Parameter::new("in", "stale"));
        // A cache hit and an earlier attempt stand for what was computed before, by design.
        workflow.spec.templates.iter_mut().for_each(|it| (it.memoize, it.retry_strategy) = (None, None));
        let first = world.finish(&mut world.rebuild(&workflow));
        let mut random = Rng::with_seed(seed);
        let chosen = first.status.nodes.keys().nth(random.usize(..first.status.nodes.len() * 3)).cloned();
        let is_chosen = |node: &NodeStatus| Some(&node.id) == chosen.as_ref();
        let options = Options { restart: Some(&is_chosen), parameters: &[Parameter::new("in", "fresh")] };
        let (ended, _) = retry_with(&mut world, first, options);
        for node in ended.status.nodes.values().filter(|node| node.phase == NodePhase::Succeeded) {
            let data = node.to_json();
            assert!(!format!("{}{}", data["inputs"], data["outputs"]).contains("stale"), "{data}");
        }
    });
}
