use serde_json::json;
use tiphys_api::k8s::Pod;

use super::*;
use crate::pod::{HttpPodRequest, build_http, entrypoint};

fn on_cluster(spec: &str, template: &str) -> Case {
    Case { config: PodConfig { launcher: true, ..PodConfig::default() }, ..Case::new(spec, template) }
}

/// The words after `launcher run`.
fn wrapped(outcome: &Outcome, container: &str) -> String {
    let words: Vec<_> = items(&outcome.named(container)["command"]).map(|word| word.as_str().unwrap()).collect();
    words.join(" ").strip_prefix("/var/run/argo/launcher run ").unwrap().to_owned()
}

#[test]
fn commands_are_wrapped_as_the_patches_left_them() {
    let patch = "podSpecPatch: '{containers: [{name: main, command: [new]}, {name: added, image: i, command: [a]}]}'";
    let template = "{container: {image: i, command: [old]}, initContainers: [{name: first, image: i, command: [f]}]}";
    let outcome = on_cluster(patch, template).build().unwrap();
    assert_eq!(wrapped(&outcome, "main"), "--keep-stdout -- new");
    assert_eq!(wrapped(&outcome, "added"), "-- a");
    assert_eq!(outcome.mounts("added"), ["/var/run/argo"]);
    assert_eq!(outcome.env("wait", "TIPHYS_SIDECARS"), Some("added"));
    assert_eq!(outcome.named("first")["command"], json!(["f"]));
    assert_eq!(outcome.named("wait")["command"], json!(["tiphys", "executor", "wait"]));
}

#[test]
fn a_container_set_passes_on_its_order_retries_and_outputs() {
    let template = "
        volumes: [{name: v, emptyDir: {}}]
        outputs: {parameters: [{name: p, valueFrom: {path: /v/$(p)}}]}
        containerSet:
          retryStrategy: {retries: '3', duration: 2s}
          volumeMounts: [{name: v, mountPath: /v}]
          containers: [{name: a, image: i, command: [x]}, {name: main, image: i, command: [z], dependencies: [a]}]";
    let outcome = on_cluster("{}", template).build().unwrap();
    assert_eq!(wrapped(&outcome, "a"), "--attempts=3 --pause-ms=2000 -- x");
    assert_eq!(
        wrapped(&outcome, "main"),
        "--after=a --attempts=3 --pause-ms=2000 --keep-stdout --output=/v/$$(p) --shared=/v -- z"
    );
}

#[test]
fn an_image_supplies_only_what_the_container_lacks() {
    let template = "
        container: {image: a}
        sidecars: [{name: b, image: a, args: [own]}, {name: c, image: c}, {name: d, image: d, command: [run, --]}]";
    let mut outcome = on_cluster("{}", template).build().unwrap();
    let mut pod = Pod::from_json(outcome.pod).unwrap();
    assert_eq!(entrypoint::missing(&pod), ["a", "c"]);
    entrypoint::fill(&mut pod, "a", &["start".into()], &["$(HOME)".into()]);
    entrypoint::fill(&mut pod, "c", &[], &["sh".into(), "-i".into()]);
    assert_eq!(entrypoint::missing(&pod), [""; 0]);
    outcome.pod = pod.to_json();
    for (container, program, args) in [("main", "start", "$$(HOME)"), ("b", "start", "own"), ("c", "sh", "-i")] {
        assert!(wrapped(&outcome, container).ends_with(&format!("-- {program}")));
        assert_eq!(outcome.named(container)["args"], json!([args]));
    }
}

#[test]
fn what_is_too_long_for_linux_is_split_or_refused() {
    let long = "é".repeat(100_000);
    let outcome = on_cluster("{}", &format!("container: {{image: i, command: [c], args: [{long}]}}")).build().unwrap();
    assert_eq!(outcome.named("main")["args"], json!(["@/var/run/argo/ctr/main/argument-1"]));
    let appended = items(&outcome.named("main")["command"])
        .filter_map(|word| word.as_str()?.strip_prefix("--append=/var/run/argo/ctr/main/argument-1="));
    assert_eq!(appended.collect::<String>(), long);
    let task = ["ARGO_TEMPLATE", "ARGO_TEMPLATE_1"].map(|name| outcome.env("init", name).unwrap()).concat();
    assert_eq!(Template::from_json_str(&task).unwrap().container.unwrap().args.unwrap(), [long.as_str()]);

    let refused = on_cluster("{}", &format!("container: {{image: i, env: [{{name: V, value: {long}}}]}}")).build();
    assert!(refused.unwrap_err().starts_with("variable V of container 'main' is longer than the 128 KiB"));
}

#[test]
fn an_http_pod_has_one_container_with_the_workflows_account_and_the_requests_secrets() {
    let spec = typed(
        "
        arguments: {parameters: [{name: account, value: caller}]}
        serviceAccountName: '{{workflow.parameters.account}}'
        podSpecPatch: '{runtimeClassName: r, containers: [{name: wait, tty: true}, {name: main, image: theirs}]}'",
    );
    let http = typed("{url: 'http://h', headers: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}]}");
    let (workflow, config) = (typed("{name: wf, uid: u-1}"), PodConfig::default());
    let request =
        HttpPodRequest { workflow: &workflow, spec: &spec, node_id: "wf-1", node_name: "wf.a", config: &config };
    let outcome = Outcome { pod: build_http(&request, &http).unwrap().to_json(), warnings: vec![], substitutions: 0 };
    assert_eq!(outcome.names("containers"), ["main"]);
    assert_eq!(outcome.named("main")["image"], "localhost/tiphys:dev");
    assert_eq!(outcome.mounts("main"), ["/argo/secret/s"]);
    assert_eq!(outcome.pod["spec"]["serviceAccountName"], "caller");
    assert_eq!(outcome.pod["spec"]["runtimeClassName"], "r");
    assert!(outcome.env("main", "ARGO_TEMPLATE").unwrap().contains("http://h"));
}

#[test]
fn init_is_root_only_to_write_an_input_into_a_volume_and_only_if_no_user_is_chosen() {
    let user_of_init = |spec: &str, path: &str| {
        let template = format!(
            "
            volumes: [{{name: v, emptyDir: {{}}}}]
            inputs: {{artifacts: [{{name: a, path: {path}, raw: {{data: a}}}}]}}
            container: {{image: i, volumeMounts: [{{name: v, mountPath: /v}}]}}"
        );
        on_cluster(spec, &template).build().unwrap().named("init")["securityContext"]["runAsUser"].as_i64()
    };
    assert_eq!(user_of_init("{}", "/v/a"), Some(0));
    assert_eq!(user_of_init("{}", "/elsewhere"), None);
    assert_eq!(user_of_init("podSpecPatch: 'securityContext: {runAsNonRoot: true}'", "/v/a"), None);
}
