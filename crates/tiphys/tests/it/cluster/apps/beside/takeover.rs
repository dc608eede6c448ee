//! Apps pass from one product to the other and back.

use serde_json::{Value, json};

use super::{Product, Products, doctor, sync_all};
use crate::cluster::apps::harness::{App, Cd};

/// Much that the API server respells or fills in, which neither product may take for drift.
const MANIFESTS: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: none
          ports: [{containerPort: 80}]
          env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          resources: {requests: {cpu: 1000m, memory: 1024Mi}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Secret
metadata: {name: web}
stringData: {password: "<not & secret>"}
data: {token: dG9rZW4=}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web, labels: {tier: front}}
data: {@KEY@: "é < 1"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "@NAME@"}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
"#;

const STYLES: [&str; 3] = ["client", "server", "helm"];

pub(super) fn rewrites_nothing_either_way(products: &Products, tracking: &str) {
    let cd = products.cd;
    cd.configure(json!({"application.resourceTrackingMethod": tracking, "installationID": "beside"}));
    let names = |origin: &str| STYLES.map(|style| format!("{}-{origin}-{style}", tracking.replace('+', "-")));
    let (theirs, ours) = (names("theirs"), names("ours"));

    let first = commit(cd, &theirs, "old");
    let mut apps = create(cd, &theirs);
    products.start(Product::ArgoCd);
    settle(&apps, &first);
    doctor::agrees_on(cd, &apps);

    products.hand_over(&apps, Product::Tiphys);
    sync_changes_nothing(products, &apps);

    // What Argo CD applied, Tiphys can take away.
    let second = commit(cd, &[theirs.clone(), ours.clone()].concat(), "new");
    apps.extend(create(cd, &ours));
    settle(&apps, &second);
    for name in &theirs {
        assert_eq!(cd.target.get(&format!("configmap web -n {name}"))["data"], json!({"new": "é < 1"}));
    }
    command_line_reads_our_status(products, &apps[0], [&first, &first, &second]);

    products.hand_over(&apps, Product::ArgoCd);
    sync_changes_nothing(products, &apps);
    products.forget_apps();
}

/// A folder for each app, whose ConfigMap has this key.
fn commit(cd: &Cd, names: &[String], key: &str) -> String {
    for name in names {
        let manifests = MANIFESTS.replace("@KEY@", key);
        if name.ends_with("helm") {
            cd.repo.write(&format!("{name}/Chart.yaml"), "{apiVersion: v2, name: web, version: 1.0.0}");
            cd.repo.write(&format!("{name}/templates/all.yaml"), manifests.replace("@NAME@", "{{ .Release.Name }}"));
        } else {
            cd.repo.write(&format!("{name}/all.yaml"), manifests.replace("@NAME@", name));
        }
    }
    cd.repo.commit()
}

/// They heal themselves, so any drift that a product imagines would lead to a write.
fn create<'a>(cd: &'a Cd, names: &[String]) -> Vec<App<'a>> {
    let create = |name: &String| {
        let options = ["CreateNamespace=true".to_owned(), format!("ServerSideApply={}", name.ends_with("server"))];
        let policy = json!({"automated": {"prune": true, "selfHeal": true}, "syncOptions": options});
        cd.another_app(
            name,
            json!({"source": {"path": name}, "destination": {"namespace": name}, "syncPolicy": policy}),
        )
    };
    names.iter().map(create).collect()
}

fn settle(apps: &[App], revision: &str) {
    for app in apps {
        app.refresh();
        app.wait(|app| {
            let status = &app["status"];
            app["operation"].is_null()
                && status["operationState"]["phase"] == "Succeeded"
                && status["operationState"]["syncResult"]["revision"] == revision
                && status["sync"]["status"] == "Synced"
                && status["health"]["status"] == "Healthy"
        });
    }
}

fn sync_changes_nothing(products: &Products, apps: &[App]) {
    let before = products.versions(apps);
    sync_all(apps);
    assert_eq!(products.versions(apps), before);
}

/// The first entry of the history is Argo CD's own.
fn command_line_reads_our_status(products: &Products, app: &App, history: [&str; 3]) {
    let argocd = |verb: &str| products.argocd.cli(&format!("app {verb} {}", app.name)).exits(0);
    let latest = &history[2][..7];
    let summary = argocd("get --show-operation").prints(&format!("Synced to main ({latest})")).stdout;
    let rows: Vec<Vec<_>> = summary.lines().map(|line| line.split_whitespace().collect()).collect();
    let namespace: &Value = &app.get()["spec"]["destination"]["namespace"];
    for expected in [
        &["Health", "Status:", "Healthy"][..],
        &["Phase:", "Succeeded"],
        &["apps", "Deployment", namespace.as_str().unwrap_or_default(), "web", "Synced", "Healthy"],
    ] {
        assert!(rows.iter().any(|row| row.starts_with(expected)), "no {expected:?} in:\n{summary}");
    }

    let table = argocd("history").stdout;
    for (id, revision) in history.iter().enumerate() {
        let is_entry = |line: &str| line.starts_with(&format!("{id} ")) && line.contains(&revision[..7]);
        assert!(table.lines().any(is_entry), "no entry {id} at {revision} in:\n{table}");
    }
}
