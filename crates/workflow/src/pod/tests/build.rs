use jiff::SignedDuration;
use serde_json::Value;

use super::{Case, NOW, typed, yaml};

const PLAIN: &str = "container: {image: i}";

#[test]
fn a_container_runs_beside_init_and_wait_and_needs_no_substitution() {
    let built =
        Case::new("nodeSelector: {a: b}", "container: {name: ignored, image: i, command: [run]}").build().unwrap();
    assert_eq!((built.names("initContainers"), built.names("containers")), (vec!["init"], vec!["wait", "main"]));
    assert_eq!(built.named("main")["command"], yaml("[run]"));
    assert_eq!(built.pod["spec"]["restartPolicy"], "Never");
    let metadata = "
        name: wf-t-1
        namespace: ns
        labels: {workflows.argoproj.io/workflow: wf, workflows.argoproj.io/completed: 'false'}
        annotations:
          workflows.argoproj.io/node-id: wf-1
          workflows.argoproj.io/node-name: wf.step
          kubectl.kubernetes.io/default-container: main
        ownerReferences:
        - {apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: wf, uid: u-1, controller: true, blockOwnerDeletion: true}";
    assert_eq!(built.pod["metadata"], yaml(metadata));
    assert_eq!(built.env("main", "ARGO_PROGRESS_FILE"), Some("/var/run/argo/progress"));
    assert_eq!(built.env("init", "ARGO_INCLUDE_SCRIPT_OUTPUT"), Some("true"));
    assert_eq!((built.substitutions, built.warnings.len()), (0, 0));
}

#[test]
fn a_script_is_staged_and_its_dollars_are_hidden_from_the_kubelet() {
    let template = "{script: {image: i, args: [-e], source: 'echo $$ $(ARGO_NODE_ID)'}, inputs: {parameters: [{name: a, value: b}]}}";
    let built = Case::new("", template).build().unwrap();
    assert_eq!(built.named("main")["args"], yaml("[-e, /argo/staging/script]"));
    assert!(built.mounts("init").contains(&"/argo/staging") && built.mounts("main").contains(&"/argo/staging"));
    assert!(!built.env("init", "ARGO_TEMPLATE").unwrap().contains('$'));
    assert_eq!(built.task()["script"]["source"], "echo $$ $(ARGO_NODE_ID)");
    assert_eq!(built.task()["inputs"], Value::Null);
}

#[test]
fn the_members_of_a_container_set_share_its_mounts() {
    let template = "
        containerSet:
          volumeMounts: [{name: shared, mountPath: /shared}]
          containers: [{name: a, image: i, volumeMounts: [{name: own, mountPath: /own}]}, {name: b, image: i}]";
    let built =
        Case::new("volumes: [{name: own, emptyDir: {}}, {name: shared, emptyDir: {}}]", template).build().unwrap();
    assert_eq!(built.names("containers"), ["wait", "a", "b"]);
    assert_eq!(built.mounts("a"), ["/own", "/shared", "/var/run/argo"]);
    assert_eq!(built.pod["metadata"]["annotations"]["kubectl.kubernetes.io/default-container"], "b");
}

#[test]
fn resource_and_data_templates_run_the_executor_as_main() {
    let resource = Case::new("", "resource: {action: get}").build().unwrap();
    assert_eq!(resource.names("containers"), ["main"]);
    assert_eq!(resource.named("main")["securityContext"]["runAsNonRoot"], true);
    let logged = Case::new("archiveLogs: true", "resource: {action: get}").build().unwrap();
    assert_eq!(logged.names("containers"), ["wait", "main"]);
    let data = Case::new("", "data: {source: {artifactPaths: {s3: {key: k}}}}").build().unwrap();
    assert_eq!(data.named("main")["command"], yaml("[tiphys, executor, data]"));
    assert_eq!(Case::new("", "{name: t, suspend: {}}").build().unwrap_err(), "template 't' does not run in a pod");
}

#[test]
fn the_template_beats_the_boundary_which_beats_the_workflow() {
    let spec = "
        nodeSelector: {from: spec}
        tolerations: [{key: spec}]
        affinity: {nodeAffinity: {}}
        schedulerName: spec
        podPriorityClassName: spec
        serviceAccountName: sa-{{workflow.parameters.p}}
        securityContext: {runAsUser: 1, fsGroup: 1}
        podResources: {limits: {cpu: 1}}
        resourceClaims: [{name: spec}]
        hostAliases: [{ip: spec}]
        hostNetwork: true
        dnsPolicy: None
        dnsConfig: {searches: [spec]}
        imagePullSecrets: [{name: spec}]";
    let template = "
        container: {image: i}
        nodeSelector: {by: template}
        priorityClassName: template
        securityContext: {runAsUser: 2}
        podResources: {limits: {memory: 1Gi}}
        hostAliases: [{ip: template}]";
    let boundary = Some(typed("{nodeSelector: {from: dag}, tolerations: [{key: dag}], schedulerName: dag}"));
    let mut settings = Case { boundary, ..Case::new(spec, template) }.build().unwrap().pod["spec"].take();
    settings
        .as_object_mut()
        .unwrap()
        .retain(|key, _| !["containers", "initContainers", "volumes"].contains(&key.as_str()));
    let expected = "
        nodeSelector: {by: template}
        tolerations: [{key: dag}]
        affinity: {nodeAffinity: {}}
        schedulerName: spec
        priorityClassName: template
        serviceAccountName: sa-64
        securityContext: {runAsUser: 2}
        resources: {limits: {memory: 1Gi}}
        resourceClaims: [{name: spec}]
        hostAliases: [{ip: spec}, {ip: template}]
        hostNetwork: true
        dnsPolicy: None
        dnsConfig: {searches: [spec]}
        imagePullSecrets: [{name: spec}]
        restartPolicy: Never";
    assert_eq!(settings, yaml(expected));
}

#[test]
fn volumes_are_found_by_reference_in_the_template_then_the_workflow_then_the_claims() {
    let spec = "
        volumes:
        - {name: '{{inputs.parameters.of-another-step}}', emptyDir: {}}
        - {name: unused, secret: {secretName: '{{inputs.parameters.of-another-step}}'}}
        - {name: a, secret: {secretName: shadowed}}
        - {name: 'b{{workflow.parameters.p}}', secret: {secretName: 's{{workflow.parameters.p}}'}}";
    let template = "
        volumes: [{name: a, emptyDir: {}}]
        container: {image: i, volumeMounts: [{name: a, mountPath: /a}, {name: b64, mountPath: /b}]}
        sidecars: [{name: side, image: i, volumeMounts: [{name: c, mountPath: /c}]}]";
    let mut case = Case::new(spec, template);
    assert_eq!(case.build().unwrap_err(), "volume 'c' not found in workflow spec");
    case.claims =
        ["b64", "c"].map(|name| typed(&format!("{{name: {name}, persistentVolumeClaim: {{claimName: x}}}}"))).into();
    let built = case.build().unwrap();
    assert_eq!(built.names("volumes"), ["var-run-argo", "tmp-dir-argo", "a", "b64", "c"]);
    assert_eq!((&built.named("a")["secret"], &built.named("b64")["secret"]), (&Value::Null, &yaml("secretName: s64")));
}

#[test]
fn input_artifacts_are_mounted_unless_absent_or_inside_a_volume() {
    let template = "
        volumes: [{name: work, emptyDir: {}}]
        container: {image: i, volumeMounts: [{name: work, mountPath: /work/, readOnly: true}]}
        initContainers: [{name: prepare, image: i, mirrorVolumeMounts: true}]
        sidecars: [{name: side, image: i}]
        inputs:
          artifacts:
          - {name: inside, path: /work/in, raw: {data: x}}
          - {name: beside, path: /workshop//in/, raw: {data: x}}
          - {name: absent, path: /absent, optional: true}";
    let built = Case::new("", template).build().unwrap();
    assert_eq!(built.mounts("main"), ["/work/", "/workshop/in", "/var/run/argo"]);
    assert_eq!(built.named("main")["volumeMounts"][1]["subPath"], "beside");
    assert_eq!(built.mounts("prepare"), built.mounts("main"));
    assert_eq!(built.mounts("side"), ["/var/run/argo"]);
    assert_eq!(built.mounts("init"), ["/argo/inputs/artifacts", "/mainctrfs/work", "/tmp", "/var/run/argo"]);
    assert_eq!(built.mounts("wait"), ["/mainctrfs/work", "/mainctrfs/workshop/in", "/tmp", "/var/run/argo"]);
    assert_eq!(built.named("init")["volumeMounts"][1]["readOnly"], Value::Null);
}

#[test]
fn the_executor_is_told_of_the_repository_only_when_it_needs_it() {
    let location =
        |spec, rest| Case::new(spec, &format!("{{{PLAIN}, {rest}}}")).build().unwrap().task()["archiveLocation"].take();
    let folder = |logs| yaml(&format!("{{archiveLogs: {logs}, plugin: {{key: wf/wf-t-1}}}}"));
    assert_eq!(location("", "outputs: {artifacts: [{name: a, path: /a}]}"), folder(false));
    assert_eq!(location("archiveLogs: true", ""), folder(true));
    assert_eq!(location("archiveLogs: true", "archiveLocation: {archiveLogs: false}"), Value::Null);
    assert_eq!(location("", "archiveLocation: {gcs: {bucket: b, key: k}}"), yaml("gcs: {bucket: b, key: k}"));
}

#[test]
fn credentials_reach_the_executor_and_not_the_step() {
    let template = "
        container: {image: i}
        outputs:
          artifacts:
          - {name: a, path: /a, s3: {key: k, accessKeySecret: {name: s3.keys, key: id}, secretKeySecret: {name: s3.keys, key: pw}}}";
    let mut case = Case::new("automountServiceAccountToken: false", template);
    assert!(case.build().unwrap_err().starts_with("executor.serviceAccountName must not be empty"));
    case.spec = typed("{automountServiceAccountToken: false, executor: {serviceAccountName: runner}}");
    let built = case.build().unwrap();
    assert_eq!(built.pod["spec"]["automountServiceAccountToken"], false);
    assert_eq!(built.mounts("main"), ["/var/run/argo"]);
    assert_eq!(built.mounts("wait")[2..], ["/var/run/secrets/kubernetes.io/serviceaccount", "/argo/secret/s3.keys"]);
    assert_eq!(built.named("exec-sa-token")["secret"]["secretName"], "runner.service-account-token");
    assert_eq!(built.named("argo-secret-0")["secret"]["items"], yaml("[{key: id, path: id}, {key: pw, path: pw}]"));
}

#[test]
fn the_nearest_deadline_wins_and_an_exit_handler_outlives_the_workflows() {
    let build = |rest: &str, left_ms, on_exit| {
        let deadline = Some(NOW + SignedDuration::from_millis(left_ms));
        Case { deadline, on_exit, ..Case::new("", &format!("{{{PLAIN}, {rest}}}")) }.build().unwrap()
    };
    let seconds = |rest, left_ms, on_exit| build(rest, left_ms, on_exit).pod["spec"]["activeDeadlineSeconds"].as_i64();
    assert_eq!(seconds("activeDeadlineSeconds: '30'", 9_500, false), Some(10));
    assert_eq!(seconds("activeDeadlineSeconds: 30, timeout: 1m", 90_000, false), Some(30));
    assert_eq!(seconds("timeout: 1m", 90_000, false), Some(60));
    assert_eq!((seconds("", -5_000, false), seconds("", -5_000, true)), (Some(1), None));
    assert_eq!(build("", 9_500, false).env("main", "ARGO_DEADLINE"), Some("2027-01-15T08:00:09Z"));
    assert_eq!(build("", 0, true).pod["metadata"]["labels"]["workflows.argoproj.io/on-exit"], "true");
}

#[test]
fn the_configured_defaults_reach_only_the_containers_that_they_are_for() {
    let mut case = Case::new(
        "",
        "{container: {image: i, env: [{name: A, value: own}], resources: {limits: {cpu: 2}}}, sidecars: [{name: side, image: i}]}",
    );
    case.config.executor.resources = Some(typed("limits: {memory: 128Mi}"));
    case.config.main_container =
        Some(typed("{env: [{name: A, value: a}, {name: B, value: b}], resources: {limits: {memory: 512Mi}}}"));
    let built = case.build().unwrap();
    assert_eq!((built.env("main", "A"), built.env("main", "B")), (Some("own"), Some("b")));
    assert_eq!(built.named("main")["resources"], yaml("limits: {cpu: '2', memory: 512Mi}"));
    assert_eq!(built.named("wait")["resources"], yaml("limits: {memory: 128Mi}"));
    assert_eq!(built.named("side")["resources"], Value::Null);
}

#[test]
fn input_without_effect_is_warned_about() {
    let template = "
        container: {image: i}
        archiveLocation: {s3: {key: k}}
        metadata:
          labels: {team: blue, workflows.argoproj.io/completed: 'true'}
          annotations: {workflows.argoproj.io/progress: 5/4}";
    let built = Case::new("", template).build().unwrap();
    let labels = &built.pod["metadata"]["labels"];
    assert_eq!([&labels["team"], &labels["workflows.argoproj.io/completed"]], ["blue", "false"]);
    assert_eq!(built.warnings.len(), 3);
    for (warning, subject) in built.warnings.iter().zip(["archiveLocation.s3", "argoproj.io/completed", "5/4"]) {
        assert!(warning.contains(subject), "{warning}");
    }
}

#[test]
fn a_pod_that_kubernetes_would_refuse_is_refused_with_its_cause() {
    for (template, cause) in [
        ("container: {}", "container 'main' has no image"),
        ("{container: {image: i}, sidecars: [{name: wait, image: i}]}", "two containers of the pod are named 'wait'"),
        ("{container: {image: i}, activeDeadlineSeconds: soon}", "positive integer, not \"soon\""),
        ("{container: {image: i}, inputs: {artifacts: [{name: a, path: /a/../b}]}}", "Directory traversal"),
        ("{container: {image: i}, inputs: {artifacts: [{name: a}]}}", "did not specify a path"),
    ] {
        let error = Case::new("", template).build().unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
