//! Custom metrics.

use jiff::SignedDuration;
use tiphys_api::workflow::{Condition, Workflow, WorkflowPhase};
use tiphys_workflow::locks::Lock;
use tiphys_workflow::run::{Measure, MeasureKind, PLACE_HOLDER, Run};

use crate::world::{World, workflow};

/// As a controller builds it.
fn rebuild(world: &World, workflow: &Workflow) -> Run {
    world.rebuild(workflow).among_others([(PLACE_HOLDER.to_owned(), Lock::parallelism("n"))].into())
}

fn lines(measures: &[Measure]) -> Vec<String> {
    let mut lines = Vec::from_iter(measures.iter().map(|it| format!("{} {:?} {}", it.name, it.labels, it.value)));
    lines.sort();
    lines
}

#[test]
fn each_completion_and_attempt_is_measured_once_however_often_the_run_is_rebuilt() {
    let mut stored = workflow(
        r#"
        metrics:
          prometheus:
          - {name: runs, help: h, labels: [{key: of, value: "{{workflow.name}} {{status}}"}], counter: {value: "1"}}
        templates:
        - name: main
          steps:
          - - {name: a, template: work, withItems: [2, 3], arguments: {parameters: [{name: size, value: "{{item}}"}]}}
          - - {name: b, template: broken}
        - name: work
          inputs: {parameters: [{name: size}]}
          container: {image: i, args: [ok, "{{inputs.parameters.size}}"]}
          outputs: {parameters: [{name: out, valueFrom: {path: /out}}]}
          metrics:
            prometheus:
            - {name: less, help: h, gauge: {operation: Sub, value: "{{outputs.parameters.out}}"}}
            - name: large
              help: h
              when: "{{inputs.parameters.size}} > 2"
              histogram: {buckets: [5, 1], value: "{{= asInt(inputs.parameters.size) * 2 }}"}
        - name: broken
          retryStrategy: {limit: 1}
          container: {image: i, args: [fail]}
          metrics:
            prometheus:
            - {name: tries, help: h, labels: [{key: at, value: "{{retries}}"}], counter: {value: "{{exitCode}}"}}
        "#,
    );
    let mut world = World::new(3);
    for _ in 0..100 {
        let mut run = rebuild(&world, &stored);
        world.step(&mut run);
        stored = run.to_workflow();
    }
    let expected = [
        "large {} 6",
        "less {} -2",
        "less {} -3",
        r#"runs {"of": "w Failed"} 1"#,
        r#"tries {"at": "0"} 1"#,
        r#"tries {"at": "1"} 1"#,
    ];
    assert_eq!(lines(&world.measures), expected, "{:?}", world.warnings);
    assert!(world.measures.iter().any(|it| it.kind == MeasureKind::Histogram(vec![1.0, 5.0])));
}

#[test]
fn a_real_time_gauge_follows_the_clock_between_decisions() {
    let spec = r#"
        metrics: {prometheus: [{name: all, help: h, gauge: {realtime: true, value: "{{workflow.duration}}"}}]}
        templates:
        - name: main
          container: {image: i, args: [forever]}
          metrics: {prometheus: [{name: step, help: h, gauge: {realtime: true, value: "{{duration}}"}}]}
        "#;
    let mut world = World::new(1);
    let mut run = rebuild(&world, &workflow(spec));
    world.settle(&mut run);
    assert_eq!(lines(&run.realtime_metrics(world.now + SignedDuration::from_secs(7))), ["all {} 7", "step {} 7"]);
    assert_eq!(world.measures, []);
}

#[test]
fn a_bad_value_gives_a_condition_and_fails_nothing() {
    for (value, why) in [("many", "'many' is not a number"), ("-1", "cannot go down"), ("{{outputs.result}}", "result")]
    {
        let metrics = format!("{{prometheus: [{{name: m, help: h, counter: {{value: '{value}'}}}}]}}");
        let spec = format!("templates: [{{name: main, container: {{image: i, args: [ok]}}, metrics: {metrics}}}]");
        let status = World::new(1).run(&spec).status;
        let condition = status.conditions.iter().find(|it| it.type_ == Condition::METRICS_ERROR).unwrap();
        assert!(condition.message.starts_with("metric 'm'") && condition.message.contains(why), "{condition:?}");
        assert_eq!(status.phase, WorkflowPhase::Succeeded);
    }
}
