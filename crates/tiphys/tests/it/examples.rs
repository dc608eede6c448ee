//! The workflows in `examples/`.

use crate::support::{Home, Running, has_sandbox, node, repository};

fn start(home: &Home, name: &str, flags: &str) -> Running {
    home.spawn(home.command(&format!("run {flags}")).arg(repository().join("examples").join(name)))
}

#[test]
fn release_gives_the_same_artifacts_in_the_sandbox_and_as_processes() {
    for runtime in ["process"].into_iter().chain(has_sandbox().then_some("sandbox")) {
        let home = Home::new();
        let run = start(&home, "release.yaml", &format!("--runtime {runtime} -p version=2.0 --artifacts out"));
        let run = run.wait().exits(0).says("check | hello from 2.0").says("onExit | release 2.0: Succeeded");
        assert!(!run.stderr.contains("warning"), "{}", run.stderr);
        assert_eq!(
            home.read("out/packages"),
            "hello-2.0-linux.tar.gz\nhello-2.0-macos.tar.gz\nhello-2.0-windows.tar.gz\n"
        );
        assert_eq!(home.read("out/steps/checkout/source/hello.sh"), "echo \"hello from 2.0\"\n");
    }
}

#[test]
fn map_reduce_counts_the_primes_below_a_thousand() {
    start(&Home::new(), "map-reduce.yaml", "--runtime process -p shards=4").wait().exits(0).prints("primes: 168");
}

#[test]
fn flaky_succeeds_at_the_third_attempt() {
    let home = Home::new();
    let workflow = start(&home, "flaky.yaml", "--runtime process -o json").wait().exits(0).says("cleaned up").json();
    assert_eq!(node(&workflow, "download")["children"].as_array().map(Vec::len), Some(3));
}

#[test]
fn approval_deploys_where_it_is_told() {
    let home = Home::new();
    let run = start(&home, "approval.yaml", "--runtime process");
    run.wait_for("approve is suspended");
    home.tiphys("resume --local @latest -p target=moon").exits(2).says("one of staging, production, nowhere");
    home.tiphys("resume --local @latest -p target=production").exits(0);
    run.wait().exits(0).says("deploy | deployed to production");
}
