//! `retry`.

use fastrand::Rng;
use tiphys_api::workflow::{NodePhase, ShutdownStrategy, Workflow, WorkflowPhase};
use tiphys_workflow::retry::{Options, RetryError, rewind};
use tiphys_workflow::run::Event;

use crate::rebuild::for_each_seed;
use crate::world::{World, node, workflow};
use crate::{generate, invariants};

/// Retries in a world where `flaky-once` now works. Returns the end, and the nodes whose pods were made anew.
fn retry(world: &mut World, failed: Workflow) -> (Workflow, Vec<String>) {
    retry_with(world, failed, Options::default())
}

pub(crate) fn retry_with(world: &mut World, mut failed: Workflow, options: Options<'_>) -> (Workflow, Vec<String>) {
    let rewound = rewind(&mut failed, options).unwrap();
    world.forget_pods(&rewound.removed);
    (world.healed, world.shutdown) = (true, None);
    let kept: Vec<_> = world.pods.keys().cloned().collect();
    let mut run = world.rebuild(&failed);
    let ended = world.finish(&mut run);
    invariants::check_end(&ended, world);
    (ended, world.pods.keys().filter(|name| !kept.contains(name)).cloned().collect())
}

#[test]
fn only_the_failed_item_of_a_nested_loop_and_what_follows_run_again() {
    let mut world = World::new(1);
    let failed = world.run(
        r#"
        onExit: do
        templates:
        - name: main
          dag:
            tasks:
            - {name: outer, template: inner, withItems: [ok, flaky-once], arguments: {parameters: [{name: act, value: "{{item}}"}]}}
            - {name: after, template: do, depends: outer}
        - name: inner
          inputs: {parameters: [{name: act}]}
          steps:
          - - {name: a, template: do, withItems: [ok, "{{inputs.parameters.act}}"], arguments: {parameters: [{name: act, value: "{{item}}"}]}}
          - - {name: b, template: do}
        "#,
    );
    assert_eq!(failed.status.phase, WorkflowPhase::Failed);
    let (ended, rerun) = retry(&mut world, failed);
    assert_eq!(ended.status.phase, WorkflowPhase::Succeeded);
    assert_eq!(
        rerun,
        ["w.after", "w.onExit", "w.outer(1:flaky-once)[0].a(1:flaky-once)", "w.outer(1:flaky-once)[1].b"]
    );
    assert_eq!(ended.status.progress.unwrap().to_string(), "8/8");
}

#[test]
fn a_failure_that_was_allowed_for_stays_and_a_daemon_comes_back() {
    let mut world = World::new(2);
    let failed = world.run(
        "
        templates:
        - name: main
          steps:
          - - {name: allowed, template: do, continueOn: {failed: true}, arguments: {parameters: [{name: act, value: fail}]}}
            - {name: database, template: daemon}
          - - {name: fine, template: do}
          - - {name: broken, template: retried}
        - {name: daemon, daemon: true, container: {image: i, args: [forever]}}
        - {name: retried, retryStrategy: {limit: 1}, container: {image: i, args: [flaky-once]}}
        ",
    );
    let (ended, rerun) = retry(&mut world, failed);
    assert_eq!(ended.status.phase, WorkflowPhase::Succeeded);
    assert_eq!(rerun, ["w[0].database", "w[2].broken(0)"]);
    assert_eq!(node(&ended, "allowed").phase, NodePhase::Failed);
}

#[test]
fn a_step_that_a_stop_cut_off_runs_again_despite_continue_on() {
    let mut world = World::new(3);
    let mut run = world.rebuild(&workflow(
        "
        templates:
        - name: main
          steps:
          - - {name: first, template: do, continueOn: {failed: true}}
          - - {name: second, template: do}
        ",
    ));
    world.settle(&mut run);
    run.observe(Event::ShutdownAsked(ShutdownStrategy::Stop));
    let stopped = world.finish(&mut run);
    assert_eq!(stopped.status.message, "Stopped with strategy 'Stop'");
    let (ended, rerun) = retry(&mut world, stopped);
    assert_eq!(ended.status.phase, WorkflowPhase::Succeeded);
    assert_eq!(rerun, ["w[0].first", "w[1].second"]);
}

#[test]
fn a_failed_exit_handler_is_retried_alone() {
    let mut world = World::new(4);
    let failed = world.run("{onExit: bye, templates: [{name: main, container: {image: i, args: [ok]}}, {name: bye, container: {image: i, args: [flaky-once]}}]}");
    let (mut ended, rerun) = retry(&mut world, failed);
    assert_eq!(rerun, ["w.onExit"]);
    assert_eq!(rewind(&mut ended, Options::default()).unwrap_err(), RetryError::Succeeded("w".to_owned()));
}

#[test]
fn a_killed_run_keeps_its_finished_steps() {
    let mut world = World::new(5);
    let mut run = world.rebuild(&workflow(
        "{templates: [{name: main, parallelism: 1, steps: [[{name: s, template: do, withSequence: {count: 4}}]]}]}",
    ));
    world.step_until(&mut run, |_, world| world.pods.len() == 3);
    let (ended, rerun) = retry(&mut world, run.to_workflow());
    assert_eq!(ended.status.phase, WorkflowPhase::Succeeded);
    assert_eq!(rerun, ["w[0].s(2:2)", "w[0].s(3:3)"]);
}

#[test]
fn any_failed_or_killed_run_can_be_retried_to_an_end() {
    for_each_seed(2000..2400, |seed| {
        let mut random = Rng::with_seed(seed);
        let mut world = crate::rebuild::world(seed, &mut random);
        let mut run = world.rebuild(&generate::workflow(seed));
        let killed_at = world.now + jiff::SignedDuration::from_secs(random.i64(0..60));
        world.step_until(&mut run, |run, world| run.is_finished() || world.now >= killed_at);
        if run.head().status.phase != WorkflowPhase::Succeeded {
            retry(&mut world, run.to_workflow());
        }
    });
}
