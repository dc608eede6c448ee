//! `tiphys doctor`. `apps::beside` tries it on what the real Argo CD records.

use serde_json::{Value, json};

use super::apps::harness::{Cd, config_map};
use super::harness::Namespace;
use crate::support::{Outcome, eventually};

const WORKFLOW_OBJECTS: &str = r#"
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: {name: fine}
spec: {templates: [{name: main, container: {image: busybox}}]}
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: {name: broken}
spec: {templates: 7}
---
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata: {name: hadoop}
spec:
  schedules: ["0 0 * * *"]
  workflowSpec:
    entrypoint: main
    templates:
    - {name: main, steps: [[{name: a, templateRef: {name: fine, template: main}}, {name: b, template: load}]]}
    - name: load
      container: {image: busybox}
      inputs: {artifacts: [{name: data, path: /data, hdfs: {addresses: [h], path: /p, hdfsUser: u}}]}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: calling}
spec: {entrypoint: main, templates: [{name: main, http: {url: "http://service"}}]}
status: {phase: Running, nodes: {calling: {id: calling, name: calling, type: HTTP, phase: Pending}}}
---
apiVersion: v1
kind: Pod
metadata: {name: argo}
spec:
  schedulerName: none
  containers:
  - name: main
    image: none
    command: [workflow-controller, --configmap, of-the-chart]
    env: [{name: POD_NAMES, value: v1}, {name: HTTPS_PROXY, valueFrom: {secretKeyRef: {name: proxy, key: url}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: pages, labels: {app: argo-server}}
spec: {schedulerName: none, containers: [{name: main, image: none, args: [server, --auth-mode=server]}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: of-the-chart}
data:
  initlessPod: "{enabled: true}"
  persistence: "{postgresql: {host: db, userNameSecret: {name: db-login, key: u}, passwordSecret: {name: db-login, key: p}}}"
"#;

const ARGOCD_OBJECTS: &str = r#"
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: signed}
spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}], signatureKeys: [{keyID: ABCDEF0123456789}]}
---
apiVersion: v1
kind: Secret
metadata: {name: google, labels: {argocd.argoproj.io/secret-type: repository}}
stringData: {url: "file:///nowhere", gcpServiceAccountKey: never-shown}
---
apiVersion: v1
kind: Secret
metadata: {name: gke, labels: {argocd.argoproj.io/secret-type: cluster}}
stringData: {server: "https://127.0.0.1:1", config: '{"execProviderConfig": {"command": "argocd-k8s-auth", "args": ["gcp"]}}'}
---
apiVersion: v1
kind: Pod
metadata: {name: renderer}
spec:
  schedulerName: none
  containers:
  - name: main
    image: none
    args: [/usr/local/bin/argocd-repo-server]
    env: [{name: HELM_PLUGINS, value: /plugins}]
    envFrom: [{secretRef: {name: more}}]
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: shops}
spec:
  generators: [{list: {elements: [{shop: north}, {shop: south}]}}]
  strategy: {type: RollingSync}
  template: {metadata: {name: "{{shop}}"}, spec: {project: default, source: {repoURL: "file:///nowhere", path: p}, destination: {name: in-cluster}}}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: unreadable}
spec: {source: 7, destination: []}
"#;

/// Runs the doctor with the right to read everything and to change nothing.
pub(super) fn as_reader(ns: &Namespace, flags: &str) -> Outcome {
    if ns.find("serviceaccount reader").is_none() {
        let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]);
        ns.apply(json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "reader"}, "rules": rules}));
        ns.kubectl("create serviceaccount reader").exits(0);
        let name = &ns.name;
        ns.kubectl(&format!(
            "create clusterrolebinding reader-{name} --clusterrole reader --serviceaccount {name}:reader"
        ))
        .exits(0);
        assert!(eventually(|| ns
            .kubectl(&format!("auth can-i list pods --as system:serviceaccount:{name}:reader"))
            .code
            == Some(0)));
    }
    ns.home.spawn(ns.command(&format!("doctor {flags}")).env("KUBECONFIG", ns.kubeconfig_of("reader"))).wait()
}

/// Each is its severity, the name or else the kind of its subject, and a part of its field or its message.
#[track_caller]
pub(super) fn assert_finds(report: &Value, expected: &[[&str; 3]]) {
    for [severity, subject, text] in expected {
        let is_it = |it: &Value| {
            let says = |part: &str| it[part].as_str().is_some_and(|it| it.contains(text));
            it["severity"] == *severity
                && it["name"].as_str().or(it["kind"].as_str()) == Some(*subject)
                && (says("field") || says("message"))
        };
        assert!(
            report["findings"].as_array().expect("a list").iter().any(is_it),
            "no {severity} {subject} {text:?} in {report:#}"
        );
    }
}

fn versions(ns: &Namespace) -> String {
    let kinds = "workflows,workflowtemplates,cronworkflows,applications,applicationsets,appprojects,configmaps,secrets";
    ns.kubectl(&format!("get {kinds} -o jsonpath={{.items[*].metadata.resourceVersion}}")).exits(0).stdout
}

#[test]
#[ignore = "needs the test cluster"]
fn what_would_change_for_workflows_is_listed_and_a_broken_object_hides_nothing() {
    let ns = Namespace::new("doctor-workflows");
    ns.apply(WORKFLOW_OBJECTS);
    let flags = "--only workflows --namespaced -n doctor-workflows";
    let before = versions(&ns);
    let report = as_reader(&ns, &format!("{flags} -o json")).exits(1).json();
    let expected = [
        ["unsupported", "of-the-chart", "initlessPod"],
        ["different", "of-the-chart", "--resource-name db-login"],
        ["different", "argo", "--configmap"],
        ["different", "argo", "HTTPS_PROXY"],
        ["unsupported", "broken", "spec.templates"],
        ["unsupported", "hadoop", "hdfs artifact stores are not built"],
        ["different", "calling", "spec.templates[0].http"],
        ["different", "calling", "let it finish"],
        ["different", "argo", "POD_NAMES"],
        ["note", "pages", "must log in"],
        ["note", "argo", "kubectl -n doctor-workflows delete pod argo"],
    ];
    assert_finds(&report, &expected);
    assert!(!report["findings"].to_string().contains("fine"), "{report:#}");

    // With every right it changes nothing either.
    ns.tiphys(&format!("doctor {flags}")).exits(1).prints("CronWorkflow doctor-workflows/hadoop\n  unsupported  spec.");
    assert_eq!(versions(&ns), before);

    let mut powerless = ns.command(&format!("doctor {flags} -o json"));
    let report = ns.home.spawn(powerless.env("KUBECONFIG", ns.kubeconfig_of("default"))).wait().exits(1).json();
    assert_finds(&report, &[["unchecked", "CronWorkflow", "forbidden"], ["unchecked", "Pod", "forbidden"]]);
    let report = ns.tiphys("doctor --only workflows --namespaced -n kube-public -o json").exits(1).json();
    assert_finds(&report, &[["unchecked", "workflow-controller-configmap", "name them with -n and --configmap"]]);
    ns.home.tiphys("doctor").exits(2).says("no kubeconfig");
}

#[test]
#[ignore = "needs the test cluster"]
fn what_would_change_for_apps_is_listed_and_a_broken_object_hides_nothing() {
    let cd = Cd::stopped("doctor-apps");
    cd.configure(json!({"dex.config": "connectors: []", "exec.enabled": "false", "kustomize.buildOptions": "--enable-alpha-plugins --enable-exec"}));
    cd.control.apply(ARGOCD_OBJECTS);
    let revision = cd.repo.write("app/a.json", config_map("a", json!({}))).commit();
    // A later commit is no difference.
    cd.repo.write("app/later.json", config_map("later", json!({}))).commit();
    let mut stray = config_map("stray", json!({}));
    stray["metadata"]["annotations"] =
        json!({"argocd.argoproj.io/tracking-id": "doctor-apps:/ConfigMap:doctor-apps/stray"});
    cd.target.apply(stray);
    let app = cd.app(json!({"project": "signed"}));
    let spec = &app.get()["spec"];
    let sync = json!({"status": "Synced", "revision": revision, "comparedTo": {"source": spec["source"], "destination": spec["destination"]}});
    let listed = json!([{"kind": "ConfigMap", "namespace": "doctor-apps", "name": "a", "status": "Synced"}]);
    app.patch(json!({"status": {"sync": sync, "resources": listed}}));
    cd.another_app("lost", json!({"source": {"path": "nowhere"}}));
    let set = cd.control.get("applicationset shops");
    let owner = json!({"apiVersion": set["apiVersion"], "kind": set["kind"], "name": "shops", "uid": set["metadata"]["uid"], "controller": true, "blockOwnerDeletion": true});
    let mut spec = set["spec"]["template"]["spec"].clone();
    spec["source"]["path"] = "other".into();
    cd.control.apply(json!({"apiVersion": set["apiVersion"], "kind": "Application", "metadata": {"name": "south", "ownerReferences": [owner]}, "spec": spec}));
    cd.control.apply(json!({"apiVersion": set["apiVersion"], "kind": "AppProject", "metadata": {"name": "default"}, "spec": {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}}));

    let flags = "--only apps,appsets --argocd-namespace doctor-apps-cd -o json";
    let before = [versions(&cd.control), versions(&cd.target)];
    let report = as_reader(&cd.control, flags).exits(1).json();
    let expected = [
        ["different", "argocd-cm", "the server runs no Dex"],
        ["unsupported", "signed", "verifying signatures is not built"],
        ["unsupported", "google", "gcpServiceAccountKey"],
        ["different", "shops", "Tiphys generates the app north"],
        ["different", "shops", "the app south at metadata.finalizers, spec.source.path"],
        ["different", "shops", "progressive.syncs"],
        ["different", "argocd-cm", "no plugin for Kustomize"],
        ["unsupported", "gke", "a program that Tiphys's image lacks"],
        ["different", "renderer", "TIPHYS_RENDER_VARIABLES"],
        ["unchecked", "renderer", "envFrom"],
        ["unsupported", "unreadable", "spec.source"],
        ["unsupported", "doctor-apps-lost", "nowhere"],
        ["unsupported", "doctor-apps", "no sync would run"],
        ["different", "doctor-apps", "it is Synced for Argo CD, and OutOfSync for Tiphys"],
        ["different", "doctor-apps", "ConfigMap doctor-apps/a is Synced for Argo CD"],
        ["different", "doctor-apps", "Tiphys would prune ConfigMap doctor-apps/stray"],
    ];
    assert_finds(&report, &expected);
    assert!(
        ["never-shown", "later", "exec.enabled"].iter().all(|text| !report.to_string().contains(text)),
        "{report:#}"
    );
    cd.tiphys(&format!("doctor {flags}")).exits(1);
    assert_eq!([versions(&cd.control), versions(&cd.target)], before);
}
