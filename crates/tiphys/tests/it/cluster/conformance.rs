//! What gives a result on the laptop gives the same one on a cluster.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::harness::{Namespace, is_finished};
use super::minio;
use crate::cases;
use crate::corpus::RANDOM;
use crate::support::{eventually, repository};

/// Keeps two cores busy, and leaves the other tests their share.
const AT_ONCE: usize = 5;

/// The examples of Argo's own test list that cannot run here, each with the reason.
const LEFT_OUT: [(&str, &str); 7] = [
    ("artifact-passing-explicit-plugin.yaml", "needs the image of an artifact plugin"),
    ("daemon-step.yaml", "needs the image of InfluxDB"),
    ("http-hello-world.yaml", "calls an outside host"),
    ("life-cycle-hooks-tmpl-level.yaml", "calls an outside host"),
    ("life-cycle-hooks-wf-level.yaml", "calls an outside host"),
    ("scripts-javascript.yaml", "needs the image of Node.js"),
    ("sidecar.yaml", "installs packages from an outside host, and needs the image of InfluxDB"),
];

/// The files that hold what other examples refer to.
const REFERRED_TO: [&str; 4] = [
    "cluster-workflow-template/clustertemplates.yaml",
    "configmaps/simple-parameters-configmap.yaml",
    "testvolume.yaml",
    "workflow-template/templates.yaml",
];

#[test]
#[ignore = "needs the test cluster"]
fn every_case_gives_the_result_that_it_gives_on_the_laptop() {
    let namespace = Namespace::new("cases");
    namespace.configure(json!({"artifactRepository": minio::repository_for(&namespace)}));
    let _controller = namespace.controller();
    let ended = run_all(&namespace, cases::all());
    let problems: Vec<_> = ended.iter().flat_map(|(case, workflow)| cases::problems(case, workflow)).collect();
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
}

#[test]
#[ignore = "needs the test cluster"]
fn the_examples_that_argo_tests_succeed() {
    let corpus = repository().join("../shared/corpus/workflows");
    let Ok(list) = fs::read_to_string(corpus.join("tested.txt")) else {
        return eprintln!("skipped: {} is absent", corpus.display());
    };
    let examples = corpus.join("examples");
    let runnable = list.lines().filter(|name| LEFT_OUT.iter().all(|(left_out, _)| name != left_out));
    let files: Vec<_> = runnable.map(|name| examples.join(name)).collect();
    assert_eq!((list.lines().count(), files.len()), (103, 103 - LEFT_OUT.len()));

    let namespace = Namespace::new("examples");
    prepare_for_examples(&namespace, &examples);
    let _controller = namespace.controller();
    let failures_of = |files| {
        let mut ended = run_all(&namespace, files);
        ended.retain(|(_, workflow)| workflow["status"]["phase"] != "Succeeded");
        ended
    };
    let (unlucky, mut failures): (Vec<_>, Vec<_>) =
        failures_of(files).into_iter().partition(|(file, _)| RANDOM.iter().any(|name| file.ends_with(name)));
    failures.extend(failures_of(unlucky.into_iter().map(|(file, _)| file).collect()));
    let report: Vec<_> =
        failures.iter().map(|(file, workflow)| format!("== {}\n{}", file.display(), messages(workflow))).collect();
    assert!(report.is_empty(), "{} failed:\n{}", report.len(), report.join("\n"));
}

fn prepare_for_examples(namespace: &Namespace, examples: &Path) {
    use_images_that_are_present(namespace);
    let repository = minio::repository_for(namespace);
    namespace.configure(json!({"artifactRepository": repository}));
    namespace.apply(json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "artifact-repositories"},
        "data": {"my-key": repository.to_string()},
    }));
    for file in REFERRED_TO {
        namespace.apply(read(&examples.join(file)));
    }
    // For the resource templates.
    let rights = "--verb get,create,patch,update --resource pods,workflows,workflows/finalizers";
    namespace.kubectl(&format!("create role resources {rights}")).exits(0);
    namespace.kubectl("create rolebinding resources --role resources --serviceaccount examples:default").exits(0);
}

/// An image without a tag is always pulled, and the controller's config can change that only for a main container.
fn use_images_that_are_present(namespace: &Namespace) {
    let name = &namespace.name;
    let expression = "Object{spec: Object.spec{containers: object.spec.containers.map(each, \
        Object.spec.containers{name: each.name, imagePullPolicy: 'IfNotPresent'})}}";
    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let policy = json!({
        "matchConstraints": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}, "resourceRules": [pods],
        },
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}}],
    });
    let binding = json!({"policyName": name});
    for (kind, spec) in [("MutatingAdmissionPolicy", policy), ("MutatingAdmissionPolicyBinding", binding)] {
        let version = "admissionregistration.k8s.io/v1beta1";
        namespace.apply(json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}));
    }
    let trial = || namespace.kubectl("run trial --image untagged --dry-run=server -o json");
    assert!(eventually(|| trial().stdout.contains("IfNotPresent")), "{:?}", trial());
}

/// Creates each file's Workflow, a few at a time, and gives each as it ended.
fn run_all(namespace: &Namespace, files: Vec<PathBuf>) -> Vec<(PathBuf, Value)> {
    let mut watch = namespace.watch("workflows");
    let (mut waiting, mut running, mut ended) = (files.into_iter(), HashMap::new(), Vec::new());
    let name_of = |workflow: &Value| workflow["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    loop {
        for file in waiting.by_ref().take(AT_ONCE - running.len()) {
            let created = namespace.kubectl_with_input("create --validate=false -o json -f -", read(&file));
            running.insert(name_of(&created.exits(0).json()), file);
        }
        if running.is_empty() {
            return ended;
        }
        let workflow = watch.until(|workflow| is_finished(workflow) && running.contains_key(&name_of(workflow)));
        ended.extend(running.remove(&name_of(&workflow)).map(|file| (file, workflow)));
    }
}

fn read(file: &Path) -> String {
    fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
}

/// The messages of a workflow and of its nodes.
fn messages(workflow: &Value) -> String {
    let status = &workflow["status"];
    let nodes = status["nodes"].as_object().into_iter().flat_map(|nodes| nodes.values());
    let explained = std::iter::once(status).chain(nodes).filter(|node| node["message"].is_string());
    explained.map(|node| format!("{} {}: {}\n", node["displayName"], node["phase"], node["message"])).collect()
}
