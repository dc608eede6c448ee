//! What only a real image brings.

use tiphys_api::workflow::NodePhase;
use tiphys_local::{Options, RuntimeChoice};

use crate::bench::{Bench, Sleeper, eventually, shell};

async fn bench() -> Option<Bench> {
    Bench::start(RuntimeChoice::Docker).await
}

#[tokio::test]
async fn the_image_supplies_what_the_container_leaves_out() {
    let Some(mut bench) = bench().await else { return };
    assert_eq!(bench.lines_of("container: {image: 'box:1'}").await, ["from image"]);
    assert_eq!(bench.lines_of("container: {image: 'box:1', args: [pod]}").await, ["from pod"]);
    assert_eq!(bench.lines_of("container: {image: 'box:1', command: [echo, alone]}").await, ["alone"]);
    let relative = shell("pwd > v", "", "outputs: {parameters: [{name: v, valueFrom: {path: v}}]}");
    assert_eq!(bench.run(&relative).await.succeeded().parameter("v"), "/srv");
    bench.finish().await;
}

#[tokio::test]
async fn the_pull_policy_decides_whether_a_registry_is_needed() {
    let Some(mut bench) = bench().await else { return };
    bench.run("container: {image: box}").await.succeeded();
    assert!(bench.notices.iter().any(|notice| notice.ends_with("the copy on this machine is used")));
    for (container, message) in [
        ("image: 'box:1', imagePullPolicy: Always", "cannot pull image \"box:1\""),
        ("image: 'absent:1'", "cannot pull image \"absent:1\""),
        ("image: 'absent:1', imagePullPolicy: Never", "its pull policy is Never"),
        ("image: '../containers'", "is not the name of an image"),
    ] {
        bench.run(&format!("container: {{{container}}}")).await.ended_as(NodePhase::Error, message);
    }
    bench.finish().await;
}

#[tokio::test]
async fn a_security_context_is_applied_but_grants_nothing() {
    let Some(mut bench) = bench().await else { return };
    let step = shell(
        "umask 077; id -u > /v/id; id -g >> /v/id; if touch /bin/file 2>&-; then exit 1; fi",
        "securityContext: {runAsUser: 1234, runAsGroup: 56, readOnlyRootFilesystem: true, privileged: true},
         volumeMounts: [{name: v, mountPath: /v}]",
        "volumes: [{name: v, emptyDir: {}}], outputs: {parameters: [{name: id, valueFrom: {path: /v/id}}]}",
    );
    assert_eq!(bench.run(&step).await.succeeded().parameter("id"), "1234\n56");
    assert_eq!(bench.notices, ["the docker runtime does not apply securityContext.privileged"]);
    let as_root = shell("true", "securityContext: {runAsNonRoot: true}", "");
    bench.run(&as_root).await.ended_as(NodePhase::Failed, "its image would run as root");
    bench.finish().await;
}

#[tokio::test]
async fn auto_takes_the_engine_and_a_new_start_removes_what_the_run_left() {
    let Some(mut first) = bench().await else { return };
    let sleeper = Sleeper::new();
    first.create(&shell(&format!("{} & wait", sleeper.command()), "", ""));
    sleeper.count_becomes(1).await;

    let podman = first.podman.as_ref().unwrap();
    let options = Options { run_dir: first.run_dir.clone(), docker_host: Some(podman.host()), ..Options::default() };
    let second = Bench::with(options).await.unwrap();
    assert_eq!(second.machine.runtime(), RuntimeChoice::Docker);
    eventually(|| podman.container_count() == 0).await;
    second.finish().await;
    first.finish().await;
}
