//! What the interpreter of a Pod does by itself, shown on the cheapest runtime.

use std::fs;

use tiphys_api::workflow::NodePhase;
use tiphys_local::{Error, Machine, Options, RuntimeChoice, SharedPath};

use crate::bench::{Bench, eventually, shell, typed};

fn options() -> Options {
    Options {
        runtime: RuntimeChoice::Process,
        config_maps: vec![typed("{metadata: {name: settings}, data: {colour: blue, size: big}}")],
        secrets: vec![typed("{metadata: {name: login}, stringData: {user: admin}}")],
        ..Options::default()
    }
}

async fn bench() -> Bench {
    Bench::with(options()).await.unwrap()
}

#[tokio::test]
async fn variables_come_from_every_source_and_expand_in_order() {
    let step = "container:
      image: box
      command: [echo]
      args: [$(MY_colour), $(MY_size), $(USER_), $(BOTH), $(POD), $(CPU), $(MEMORY), $(ABSENT), $$(POD)]
      resources: {limits: {cpu: 1500m, memory: 1Gi}}
      envFrom: [{prefix: MY_, configMapRef: {name: settings}}, {secretRef: {name: absent, optional: true}}]
      env:
      - {name: MY_size, value: very-$(MY_size)}
      - {name: USER_, valueFrom: {secretKeyRef: {name: login, key: user}}}
      - {name: BOTH, value: $(USER_)+$(POD)}
      - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
      - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: requests.memory, divisor: 1Mi}}}
      - {name: ABSENT, valueFrom: {configMapKeyRef: {name: settings, key: absent, optional: true}}}";
    assert_eq!(bench().await.lines_of(step).await, ["blue very-big admin admin+$(POD) pod-0 2 1024 $(ABSENT) $(POD)"]);
}

#[tokio::test]
async fn a_projected_volume_joins_its_sources() {
    let step = shell(
        "cd /joined; for file in *; do echo $file $(stat -c %a $file) $(cat $file); done",
        "volumeMounts: [{name: v, mountPath: /joined}]",
        "metadata: {labels: {team: red}}, volumes: [{name: v, projected: {defaultMode: 0440, sources: [
           {configMap: {name: settings}}, {configMap: {name: absent, optional: true}},
           {secret: {name: login, items: [{key: user, path: who, mode: 0400}]}},
           {downwardAPI: {items: [{path: team, fieldRef: {fieldPath: \"metadata.labels['team']\"}}]}}]}}]",
    );
    assert_eq!(
        bench().await.lines_of(&step).await,
        ["colour 440 blue", "size 440 big", "team 440 red", "who 400 admin"]
    );
}

#[tokio::test]
async fn what_cannot_be_set_up_is_an_error_that_names_it() {
    let mut bench = bench().await;
    let mount = "volumeMounts: [{name: v, mountPath: /v}]";
    for (container, volume, message) in [
        (
            "env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: shape}}}]",
            "emptyDir: {}",
            "container \"main\": variable \"A\": ConfigMap \"settings\" has no key \"shape\"",
        ),
        ("env: [{name: A, valueFrom: {fieldRef: {fieldPath: spec.other}}}]", "emptyDir: {}", "fieldRef spec.other"),
        (mount, "secret: {secretName: absent}", "volume \"v\": Secret \"absent\" not found"),
        (mount, "nfs: {server: a, path: /b}", "a volume of type nfs is not supported"),
        (mount, "projected: {sources: [{serviceAccountToken: {path: t}}]}", "serviceAccountToken"),
        (mount, "hostPath: {path: /etc}", "hostPath /etc is not among the paths"),
        (mount, "persistentVolumeClaim: {claimName: ../logs}", "\"../logs\" is not a valid name"),
        (mount, "configMap: {name: settings, items: [{key: size, path: ../x}]}", "\"../x\" must be a relative path"),
        ("volumeMounts: [{name: v, mountPath: /v, subPath: ../..}]", "emptyDir: {}", "must be a relative path"),
    ] {
        let seen = bench.run(&shell("echo ran", container, &format!("volumes: [{{name: v, {volume}}}]"))).await;
        seen.ended_as(NodePhase::Error, message);
        assert_eq!(seen.lines, [""; 0]);
    }
    bench.run("container: {image: 'tool:2'}").await.ended_as(NodePhase::Error, "entrypoint of image \"tool:2\"");
    let cycle = "containerSet: {containers: [{name: a, image: box, command: [sh], dependencies: [b]},
                                             {name: b, image: box, command: [sh], dependencies: [a]}]}";
    bench.run(cycle).await.ended_as(NodePhase::Error, "form a cycle");
}

#[tokio::test]
async fn links_lead_neither_a_sub_path_nor_a_host_path_to_what_is_not_shared() {
    let (shared, private) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fs::write(shared.path().join("file"), "shared").unwrap();
    std::os::unix::fs::symlink(private.path(), shared.path().join("link")).unwrap();
    let shared_paths = vec![SharedPath { path: shared.path().into(), writable: false }];
    let mut bench = Bench::with(Options { shared_paths, ..options() }).await.unwrap();
    let step = |path: &str, sub_path: &str| {
        let volumes = format!("volumes: [{{name: v, hostPath: {{path: '{}/{path}'}}}}]", shared.path().display());
        shell("cat /v", &format!("volumeMounts: [{{name: v, mountPath: /v, subPath: '{sub_path}'}}]"), &volumes)
    };

    assert_eq!(bench.lines_of(&step("", "file")).await, ["shared"]);
    bench.run(&step("link", "")).await.ended_as(NodePhase::Error, "is not among the paths");
    bench.run(&step("", "link")).await.ended_as(NodePhase::Error, "subPath link leads out of its volume");
}

#[tokio::test]
async fn a_failed_init_container_keeps_main_from_starting() {
    let step = shell("echo ran", "", "initContainers: [{name: first, image: box, command: [sh, -c, exit 2]}]");
    let seen = bench().await.run(&step).await;
    seen.ended_as(NodePhase::Failed, "first: Error (exit code 2)");
    assert_eq!(seen.lines, [""; 0]);
}

#[tokio::test]
async fn a_restartable_init_container_that_never_starts_fails_the_pod() {
    let step = shell(
        "echo ran",
        "",
        "initContainers: [{name: first, image: box, restartPolicy: Always, command: [sh, -c, 'echo try; exit 2'],
                           startupProbe: {exec: {command: ['false']}}}]",
    );
    let seen = bench().await.run(&step).await;
    seen.ended_as(NodePhase::Failed, "first: Error (exit code 2)");
    assert_eq!(seen.lines, ["try"; 3]);
}

#[tokio::test]
async fn a_deadline_is_reported_as_the_kubelet_reports_it() {
    let seen = bench().await.run(&shell("sleep 300", "", "activeDeadlineSeconds: 1")).await;
    assert_eq!(seen.status.reason.as_deref(), Some("DeadlineExceeded"));
    seen.ended_as(NodePhase::Failed, "Pod was active on the node longer than the specified deadline");
}

#[tokio::test]
async fn an_unhealthy_container_is_ended_with_the_reason() {
    let mut bench = bench().await;
    let failing = "{periodSeconds: 1, failureThreshold: 1, exec: {command: [sleep, '300']}}";
    for (container, message) in [
        (format!("startupProbe: {failing}"), "startup probe failed: no answer within 1 s"),
        (format!("livenessProbe: {failing}"), "liveness probe failed: no answer within 1 s"),
        ("readinessProbe: {tcpSocket: {port: web}}".into(), "the container has no port named \"web\""),
        ("lifecycle: {postStart: {exec: {command: ['false']}}}".into(), "postStart hook failed"),
    ] {
        bench.run(&shell("sleep 300", &container, "")).await.ended_as(NodePhase::Failed, message);
    }
}

#[tokio::test]
async fn a_pod_that_is_stopped_before_it_starts_runs_nothing_and_fails() {
    let mut bench = bench().await;
    let name = bench.create(&shell("echo ran", "", ""));
    bench.machine.stop_pod(&name);
    let seen = bench.end_of(&name).await;
    seen.ended_as(NodePhase::Failed, "main: Error (exit code 143)");
    assert_eq!(seen.lines, [""; 0]);
}

#[tokio::test]
async fn each_notice_comes_once() {
    let mut bench = bench().await;
    let step = shell(
        "true",
        "securityContext: {runAsUser: 7}, resources: {limits: {cpu: 1}}, volumeMounts: [{name: v, mountPath: /v}]",
        "nodeSelector: {a: b}, volumes: [{name: v, persistentVolumeClaim: {claimName: theirs}}]",
    );
    bench.run(&step).await.succeeded();
    bench.run(&step).await.succeeded();
    let [user, claim, _paths] = &bench.notices[..] else { panic!("{:#?}", bench.notices) };
    assert_eq!(user, "the process runtime does not apply securityContext.runAsUser");
    assert!(claim.starts_with("claim \"theirs\" is not one that this run creates"));
}

#[tokio::test]
async fn all_of_a_large_output_arrives_in_order() {
    let lines = bench().await.lines_of(&shell("seq 50000; head -c 100000 /dev/zero", "", "")).await;
    assert!(lines[..50_000].iter().zip(1..).all(|(line, number)| *line == number.to_string()));
    assert_eq!(lines[50_000..].concat(), "\0".repeat(100_000));
}

#[tokio::test]
async fn output_that_nobody_takes_holds_up_the_step_but_not_the_shutdown() {
    let mut bench = bench().await;
    bench.create(&shell("yes", "", ""));
    let log = tiphys_local::log_path(&bench.run_dir, "pod-0", "main");
    eventually(|| log.exists()).await;
    bench.finish().await;
    assert!(log.metadata().unwrap().len() < 2 << 20);
}

#[tokio::test]
async fn a_resource_template_needs_a_context() {
    let step = "resource: {action: get, manifest: '{apiVersion: v1, kind: Pod, metadata: {name: a}}'}";
    bench().await.run(step).await.ended_as(NodePhase::Failed, "context");
}

#[tokio::test]
async fn a_runtime_that_is_asked_for_by_name_has_no_fallback() {
    let dir = tempfile::tempdir().unwrap();
    let options = Options {
        runtime: RuntimeChoice::Docker,
        docker_host: Some(format!("unix://{}/absent.sock", dir.path().display())),
        allow_process_fallback: true,
        run_dir: dir.path().join("run"),
        ..Options::default()
    };
    let Err(error @ Error::Unavailable { .. }) = Machine::start(options).await else { panic!("it started") };
    assert!(error.to_string().contains("absent.sock"), "{error}");
}
