//! How plain processes, which have no root of their own, keep off the user's files.

use std::fs;

use tiphys_api::workflow::NodePhase;
use tiphys_local::RuntimeChoice;

use crate::bench::{Bench, Sleeper, shell};

async fn bench() -> Bench {
    Bench::start(RuntimeChoice::Process).await.unwrap()
}

#[tokio::test]
async fn a_file_of_the_user_at_a_declared_path_is_neither_changed_nor_taken_for_an_output() {
    let mut bench = bench().await;
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("mine");
    fs::write(&file, "the user's").unwrap();
    let path = file.display();
    let output = format!("outputs: {{parameters: [{{name: v, valueFrom: {{path: '{path}'}}}}]}}");
    let input = format!("inputs: {{artifacts: [{{name: i, path: '{path}', raw: {{data: given}}}}]}}");

    assert_eq!(bench.run(&shell(&format!("echo new > {path}"), "", &output)).await.succeeded().parameter("v"), "new");
    bench.run(&shell("true", "", &output)).await.ended_as(NodePhase::Error, "mine");
    assert_eq!(bench.lines_of(&shell(&format!("cat {path}; rm {path}"), "", &input)).await, ["given"]);
    assert_eq!(fs::read_to_string(&file).unwrap(), "the user's");
}

#[tokio::test]
async fn paths_are_changed_in_scripts_and_variables_too() {
    let step = "{script: {image: box, command: [sh], env: [{name: OUT, value: /result.txt}],
                          source: 'cd /tmp; tool > v; cp /tmp/v $OUT'},
        inputs: {artifacts: [{name: tool, path: /usr/bin/tool, mode: 0755, raw: {data: echo worked}}]},
        outputs: {parameters: [{name: a, valueFrom: {path: /tmp/v}}, {name: b, valueFrom: {path: /result.txt}}]}}";
    let seen = bench().await.run(step).await.succeeded();
    assert_eq!([seen.parameter("a"), seen.parameter("b")], ["worked"; 2]);
}

#[tokio::test]
async fn a_step_starts_in_an_empty_folder_unless_it_names_one_of_the_host() {
    let mut bench = bench().await;
    for _ in 0..3 {
        assert_eq!(bench.lines_of(&shell("ls -A; touch litter", "", "")).await, [""; 0]);
    }
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("mine"), "").unwrap();
    assert_eq!(bench.lines_of(&shell("ls", &format!("workingDir: '{}'", dir.path().display()), "")).await, ["mine"]);
    bench.finish().await;
}

#[tokio::test]
async fn a_process_that_left_its_group_does_not_hold_up_the_step_and_ends_with_the_run() {
    let (mut bench, sleeper) = (bench().await, Sleeper::new());
    let escape =
        format!("setsid sh -c 'touch left; exec {}' & until [ -e left ]; do sleep 0.01; done", sleeper.command());
    bench.run(&shell(&escape, "", "")).await.succeeded();
    sleeper.count_becomes(1).await;
    bench.finish().await;
    sleeper.count_becomes(0).await;
}
