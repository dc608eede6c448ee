//! What holds whichever runtime runs the pod.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use tiphys_api::workflow::{Artifact, NodePhase, Progress, Template};
use tiphys_local::{Options, RuntimeChoice, SharedPath};

use crate::bench::{Bench, Sleeper, eventually, kill_a_run, shell, typed};

macro_rules! on_every_runtime {
    ($($test:ident),* $(,)?) => {
        on_every_runtime!(@ docker Docker $($test)*);
        on_every_runtime!(@ sandbox Sandbox $($test)*);
        on_every_runtime!(@ process Process $($test)*);
    };
    (@ $module:ident $runtime:ident $($test:ident)*) => {
        mod $module {$(
            #[tokio::test]
            async fn $test() {
                let Some((mut bench, shared)) = super::start(super::RuntimeChoice::$runtime).await else { return };
                super::$test(&mut bench, shared.path()).await;
                bench.finish().await;
            }
        )*}
    };
}

on_every_runtime! {
    exits_are_reported_with_their_codes,
    a_result_is_standard_output_alone,
    artifacts_and_parameters_pass_between_steps,
    parallel_steps_keep_their_own_outputs,
    volumes_hold_config_and_outlive_init_containers,
    a_container_set_reruns_a_command_on_the_same_files,
    a_daemon_is_reached_at_its_address_once_ready,
    sidecars_share_the_network_and_end_with_main,
    progress_is_reported_during_the_step_and_at_its_end,
    a_stopped_step_gets_its_hook_and_sigterm_and_then_sigkill,
    no_process_outlives_its_step_or_kill_all,
    no_process_outlives_a_killed_run,
}

/// A bench with some config, and a folder that both its steps and the test can write to.
async fn start(runtime: RuntimeChoice) -> Option<(Bench, tempfile::TempDir)> {
    let shared = tempfile::tempdir().unwrap();
    let options = Options {
        runtime,
        config_maps: vec![typed(
            "{metadata: {name: settings}, data: {colour: blue, run.sh: \"#!/bin/sh\\necho ran\"}}",
        )],
        secrets: vec![typed("{metadata: {name: login}, data: {user: YWRtaW4=}}")],
        shared_paths: vec![SharedPath { path: shared.path().into(), writable: true }],
        ..Options::default()
    };
    Some((Bench::with(options).await?, shared))
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

async fn exits_are_reported_with_their_codes(bench: &mut Bench, _: &Path) {
    assert_eq!(bench.lines_of(&shell("echo one; printf two", "", "")).await, ["one", "two"]);
    assert_eq!(fs::read_to_string(tiphys_local::log_path(&bench.run_dir, "pod-0", "main")).unwrap(), "one\ntwo");
    bench.run(&shell("exit 3", "", "")).await.ended_as(NodePhase::Failed, "main: Error (exit code 3)");
    bench.run(&shell("kill -9 $$", "", "")).await.ended_as(NodePhase::Failed, "(exit code 137)");
    let missing = bench.run("container: {image: 'box:1', command: [no-such-program]}").await;
    missing.ended_as(NodePhase::Failed, "\"no-such-program\"");
}

async fn a_result_is_standard_output_alone(bench: &mut Bench, _: &Path) {
    let step = "script: {image: 'box:1', command: [sh], source: 'echo a; echo noise >&2; echo b >/dev/stdout'}";
    let mut seen = bench.run(step).await.succeeded();
    assert_eq!(seen.outputs.result.as_deref(), Some("a\nb"));
    seen.lines.sort();
    assert_eq!(seen.lines, ["a", "b", "noise"]);
}

async fn artifacts_and_parameters_pass_between_steps(bench: &mut Bench, _: &Path) {
    let make = shell(
        "mkdir -p /outputs/tree/sub; echo deep > /outputs/tree/sub/file; cat /inputs/seed > relative
         echo linked > /outputs/real; ln -s real /outputs/link",
        "workingDir: /work-here",
        "inputs: {artifacts: [{name: seed, path: /inputs/seed, raw: {data: sown}}]},
         outputs: {
           artifacts: [{name: tree, path: /outputs/tree}, {name: absent, path: /outputs/absent, optional: true}],
           parameters: [{name: relative, valueFrom: {path: relative}}, {name: link, valueFrom: {path: /outputs/link}},
                        {name: unset, valueFrom: {path: /outputs/unset, default: fallback}}]}",
    );
    let made = bench.run(&make).await.succeeded();
    assert_eq!(["relative", "link", "unset"].map(|name| made.parameter(name)), ["sown", "linked", "fallback"]);
    let [tree] = &made.outputs.artifacts[..] else { panic!("{:?}", made.outputs) };

    let mut using: Template = typed(&shell(
        "cat /tmp/in/sub/file /tmp/in/note",
        "",
        "initContainers: [{name: edit, image: 'box:1', mirrorVolumeMounts: true,
                           command: [sh, -c, 'echo noted > /tmp/in/note']}]",
    ));
    using.inputs.artifacts.push(Artifact { path: "/tmp/in".into(), ..tree.clone() });
    let name = bench.create_from(&using);
    assert_eq!(bench.end_of(&name).await.succeeded().lines, ["deep", "noted"]);

    let forgetful = shell("true", "", "outputs: {artifacts: [{name: tree, path: /outputs/tree}]}");
    bench.run(&forgetful).await.ended_as(NodePhase::Error, "/outputs/tree");
}

async fn parallel_steps_keep_their_own_outputs(bench: &mut Bench, shared: &Path) {
    let shared = shared.display();
    let names = [("a", "b"), ("b", "a")].map(|(own, other)| {
        let script =
            format!("echo {own} > /tmp/out; touch {shared}/{own}; until [ -e {shared}/{other} ]; do sleep 0.05; done");
        (own, bench.create(&shell(&script, "", "outputs: {parameters: [{name: v, valueFrom: {path: /tmp/out}}]}")))
    });
    for (own, name) in names {
        assert_eq!(bench.end_of(&name).await.succeeded().parameter("v"), own);
    }
}

async fn volumes_hold_config_and_outlive_init_containers(bench: &mut Bench, _: &Path) {
    bench.machine.create_claim(&typed("metadata: {name: kept}"));
    let volumes = "volumes: [{name: scratch, emptyDir: {}}, {name: kept, persistentVolumeClaim: {claimName: kept}},
        {name: settings, configMap: {name: settings, items: [{key: run.sh, path: bin/run, mode: 0755}]}},
        {name: login, secret: {secretName: login}}]";
    let first = shell(
        "cat /etc/greeting /etc/login/user; echo; /etc/app/bin/run; echo saved > /mnt/kept/file
         mkdir -p /tmp/locked/in; chmod 0 /tmp/locked/in /tmp/locked",
        "volumeMounts: [{name: scratch, mountPath: /etc/greeting, subPath: made/by-init}, {name: kept, mountPath: /mnt/kept},
            {name: settings, mountPath: /etc/app}, {name: login, mountPath: /etc/login}, {name: scratch, mountPath: /tmp/locked}]",
        &format!(
            "{volumes}, initContainers: [
               {{name: one, image: 'box:1', command: [mkdir, /s/made], volumeMounts: [{{name: scratch, mountPath: /s}}]}},
               {{name: two, image: 'box:1', command: [sh, -c, 'echo hello > /s/made/by-init'],
                 volumeMounts: [{{name: scratch, mountPath: /s}}]}}]"
        ),
    );
    assert_eq!(bench.lines_of(&first).await, ["hello", "admin", "ran"]);

    let second = shell("cat /data/file", "volumeMounts: [{name: kept, mountPath: /data}]", volumes);
    assert_eq!(bench.lines_of(&second).await, ["saved"]);
    bench.machine.delete_claim("kept");
    assert!(!bench.run_dir.join("claims/kept").exists());
}

async fn a_container_set_reruns_a_command_on_the_same_files(bench: &mut Bench, _: &Path) {
    let seen = bench
        .run(
            "{volumes: [{name: work, emptyDir: {}}], containerSet: {
               retryStrategy: {retries: '3'}, volumeMounts: [{name: work, mountPath: /scratch}], containers: [
                 {name: lucky, image: 'box:1', command: [sh, -c, 'printf x >> /scratch/n; grep -q xx /scratch/n']},
                 {name: main, image: 'box:1', command: [cat, /scratch/n], dependencies: [lucky]},
                 {name: broken, image: 'box:1', command: [sh, -c, 'echo try; exit 3'], dependencies: [main]},
                 {name: blocked, image: 'box:1', command: [echo, never], dependencies: [broken]}]}}",
        )
        .await;
    assert_eq!(seen.lines, ["xx", "try", "try", "try"]);
    assert_eq!(["lucky", "main", "broken", "blocked"].map(|name| seen.ending(name).exit_code), [0, 0, 3, 64]);
    assert_eq!(seen.ending("blocked").message.unwrap(), "dependency \"broken\" exited with non-zero code: 3");
}

fn has_busybox() -> bool {
    let found = Path::new("/bin/busybox").exists();
    if !found {
        crate::skip("busybox is not installed");
    }
    found
}

async fn a_daemon_is_reached_at_its_address_once_ready(bench: &mut Bench, shared: &Path) {
    if !has_busybox() {
        return;
    }
    let (port, folder) = (free_port(), shared.display());
    let daemon = bench.create(&shell(
        &format!("echo serving; exec busybox httpd -f -p {port} -h {folder}"),
        &format!(
            "ports: [{{name: web, containerPort: {port}}}], startupProbe: {{tcpSocket: {{port: web}}}},
                  readinessProbe: {{httpGet: {{port: {port}, path: /page}}}}"
        ),
        "daemon: true",
    ));
    let started =
        bench.until(&daemon, |seen| seen.container("main").is_some_and(|main| main.started == Some(true))).await;
    assert!(!started.node.daemoned);
    fs::write(shared.join("page"), "content").unwrap();
    let ip = bench.until(&daemon, |seen| seen.node.daemoned).await.node.pod_ip;

    let client = shell(&format!("busybox wget -Y off -qO- http://{ip}:{port}/page"), "", "");
    assert_eq!(bench.lines_of(&client).await, ["content"]);
    bench.machine.stop_pod(&daemon);
    assert_eq!(bench.end_of(&daemon).await.ending("main").exit_code, 143);
}

async fn sidecars_share_the_network_and_end_with_main(bench: &mut Bench, shared: &Path) {
    if !has_busybox() {
        return;
    }
    fs::write(shared.join("page"), "content\n").unwrap();
    let (first, second, folder) = (free_port(), free_port(), shared.display());
    let get = "busybox wget -Y off -qO-";
    let step = shell(
        &format!("{get} http://$IP:{first}/page; until {get} http://127.0.0.1:{second}/page 2>&-; do sleep 0.05; done"),
        "env: [{name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]",
        &format!(
            "initContainers: [{{name: early, image: 'box:1', restartPolicy: Always,
                command: [sh, -c, 'sleep 0.3; exec busybox httpd -f -p {first} -h {folder}'],
                startupProbe: {{timeoutSeconds: 60, exec: {{command: [sh, -c, '{get} http://127.0.0.1:{first}/page']}}}}}}],
             sidecars: [{{name: late, image: 'box:1', command: [busybox, httpd, -f, -p, '{second}', -h, '{folder}']}}]"
        ),
    );
    let seen = bench.run(&step).await.succeeded();
    assert_eq!(seen.lines, ["content", "content"]);
    assert_eq!(["early", "late"].map(|name| seen.ending(name).exit_code), [143, 143]);
}

async fn progress_is_reported_during_the_step_and_at_its_end(bench: &mut Bench, shared: &Path) {
    let go = shared.join("go");
    let script = format!(
        "echo 1/4 > \"$ARGO_PROGRESS_FILE\"; until [ -e {} ]; do sleep 0.05; done; echo 3/4 >> \"$ARGO_PROGRESS_FILE\"",
        go.display()
    );
    let name = bench.create(&shell(&script, "", ""));
    bench.until(&name, |seen| seen.progress == Some(Progress::new(1, 4))).await;
    fs::write(go, "").unwrap();
    assert_eq!(bench.end_of(&name).await.succeeded().progress, Some(Progress::new(3, 4)));
}

async fn a_stopped_step_gets_its_hook_and_sigterm_and_then_sigkill(bench: &mut Bench, _: &Path) {
    let step = shell(
        "trap 'cat /tmp/hook > /tmp/v' TERM; echo up; while true; do sleep 0.05 || true; done",
        "lifecycle: {preStop: {exec: {command: [sh, -c, 'echo hooked > /tmp/hook']}}}",
        "podSpecPatch: '{terminationGracePeriodSeconds: 4}',
         outputs: {parameters: [{name: v, valueFrom: {path: /tmp/v}}]}",
    );
    let name = bench.create(&step);
    bench.until_printed(&name, "up").await;
    bench.machine.stop_pod(&name);
    let seen = bench.end_of(&name).await;
    assert_eq!((seen.ending("main").exit_code, seen.parameter("v")), (137, "hooked"));
}

async fn no_process_outlives_its_step_or_kill_all(bench: &mut Bench, shared: &Path) {
    let (sleeper, go) = (Sleeper::new(), shared.join("go"));
    let sleep = sleeper.command();
    let leaves = bench.create(&shell(&format!("{sleep} & until [ -e {} ]; do sleep 0.05; done", go.display()), "", ""));
    let stubborn = bench.create(&shell(&format!("trap '' TERM; {sleep} & {sleep} & wait"), "", ""));
    sleeper.count_becomes(3).await;

    fs::write(go, "").unwrap();
    bench.end_of(&leaves).await.succeeded();
    sleeper.count_becomes(2).await;
    bench.machine.kill_all();
    bench.end_of(&stubborn).await.ended_as(NodePhase::Failed, "(exit code 137)");
    sleeper.count_becomes(0).await;
}

async fn no_process_outlives_a_killed_run(bench: &mut Bench, shared: &Path) {
    let sleeper = Sleeper::new();
    let sleep = sleeper.command();
    let step = shell(&format!("{sleep} & setsid {sleep} & env -i {sleep} & wait"), "", "");
    kill_a_run(bench, &shared.join("run"), &step, &sleeper, 3).await;
    sleeper.count_becomes(0).await;
    eventually(|| bench.podman.as_ref().is_none_or(|podman| podman.container_count() == 0)).await;
}
