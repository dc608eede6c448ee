//! 500 apps in one repository.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tiphys_api::cd::names::{IN_CLUSTER_SERVER, annotation};

use super::harness::{Cd, config_map};
use crate::support::eventually;

const APPS: usize = 500;
/// The first apps are overlays and charts, two of each with a shared input and one with its own.
const KINDS: [&str; 6] = ["base", "base", "own-base", "values.yaml", "values.yaml", "own-values.yaml"];
/// To sync them all would only test the API server.
const AUTOMATED: usize = 20;

fn name(number: usize) -> String {
    format!("monorepo-{number}")
}

fn write_base(cd: &Cd, folder: &str, value: &str) {
    cd.repo.write(&format!("{folder}/kustomization.yaml"), "resources: [map.yaml]");
    cd.repo.write(&format!("{folder}/map.yaml"), config_map("map", json!({"k": value})));
}

/// Writes the app's folder.
fn application(cd: &Cd, number: usize) -> Value {
    let (name, path) = (name(number), format!("apps/{number}"));
    let mut source = json!({"repoURL": cd.repo.url(), "path": path, "targetRevision": "main"});
    let write = |file: &str, text: String| _ = cd.repo.write(&format!("{path}/{file}"), text);
    match KINDS.get(number) {
        Some(base) if base.ends_with("base") => {
            write(
                "kustomization.yaml",
                json!({"namePrefix": format!("{name}-"), "resources": [format!("../../{base}")]}).to_string(),
            );
        }
        Some(values) => {
            write("Chart.yaml", json!({"apiVersion": "v2", "name": "chart", "version": "1.0.0"}).to_string());
            write("templates/map.yaml", config_map(&name, json!({"k": "{{ .Values.k }}"})).to_string());
            source["helm"] = json!({"valueFiles": [format!("../../{values}")]});
        }
        None => write("map.yaml", config_map(&name, json!({"k": "one"})).to_string()),
    }
    json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": name},
        "spec": {
            "project": "default",
            "source": source,
            "destination": {"server": IN_CLUSTER_SERVER, "namespace": cd.target.name},
            "syncPolicy": {"automated": {"enabled": number < AUTOMATED, "selfHeal": true}},
        },
    })
}

/// Commits, refreshes one app, waits until all have the commit, and gives the apps that were rendered meanwhile.
fn rendered_for_commit(cd: &Cd) -> Vec<usize> {
    let (logged, commit) = (cd.controller_log().len(), cd.repo.commit());
    let last = format!("application {}", name(APPS - 1));
    cd.control.patch(&last, json!({"metadata": {"annotations": {annotation::REFRESH: "normal"}}}));
    let mut settled = BTreeSet::new();
    cd.control.watch("applications").until(|app| {
        let (sync, is_automated) = (&app["status"]["sync"], app["spec"]["syncPolicy"]["automated"]["enabled"] == true);
        let wanted = if is_automated { "Synced" } else { "OutOfSync" };
        let is_at_rest = app["operation"].is_null() && app["metadata"]["annotations"][annotation::REFRESH].is_null();
        if sync["revision"] == commit && sync["status"] == wanted && is_at_rest {
            settled.insert(app["metadata"]["name"].to_string());
        }
        settled.len() == APPS
    });
    let log = cd.controller_log();
    let renders = log[logged..].lines().filter_map(|line| line.split_once(r#"rendered app="monorepo-"#));
    let mut numbers: Vec<_> = renders.filter_map(|(_, rest)| rest.split('"').next()?.parse().ok()).collect();
    numbers.sort_unstable();
    numbers
}

#[test]
#[ignore = "needs the test cluster"]
fn a_commit_renders_only_the_apps_that_it_touches_and_at_rest_nothing_is_written() {
    let cd = Cd::stopped("monorepo");
    cd.configure(json!({"timeout.reconciliation": "0"}));
    ["base", "own-base"].iter().for_each(|folder| write_base(&cd, folder, "one"));
    cd.repo.write("values.yaml", "k: one").write("own-values.yaml", "k: one");
    let apps: Vec<_> = (0..APPS).map(|number| application(&cd, number)).collect();
    cd.repo.commit();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": apps});
    cd.control.kubectl_with_input("create --validate=false -f -", list).exits(0);
    cd.start_with("--loglevel trace");
    rendered_for_commit(&cd);

    cd.repo.write("apps/7/map.yaml", config_map(&name(7), json!({"k": "two"})));
    assert_eq!(rendered_for_commit(&cd), [7]);
    write_base(&cd, "base", "two");
    cd.repo.write("values.yaml", "k: two");
    assert_eq!(rendered_for_commit(&cd), [0, 1, 3, 4]);
    for map in ["monorepo-7", "monorepo-1-map", "monorepo-4"] {
        assert_eq!(cd.target.get(&format!("configmap {map}"))["data"]["k"], "two");
    }

    let logged = cd.controller_log().len();
    cd.configure(json!({"timeout.reconciliation": "1s"}));
    assert!(eventually(|| cd.controller_log()[logged..].matches("polling").count() >= 3));
    let log = cd.controller_log();
    let is_work =
        |line: &&str| ["patch ", "create ", "apply ", "delete ", "Updated "].iter().any(|it| line.contains(it));
    // The events of the last commit may still be on their way.
    let work = log[logged..].lines().filter(is_work).filter(|line| !line.contains("create Event"));
    assert_eq!(Vec::from_iter(work), [""; 0]);
}
