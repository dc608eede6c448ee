//! A preview against what the controllers then do.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tiphys_api::cd::names::{IN_CLUSTER_SERVER, annotation, finalizer};

use super::harness::{Cd, config_map};
use crate::preview::preview;
use crate::support::eventually;

/// By kind and name, the `spec` of an app or the `data` of a ConfigMap.
type State = BTreeMap<String, Value>;

fn app(cd: &Cd, name: &str, path: &str) -> Value {
    json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "Application",
        "metadata": {"name": name, "namespace": cd.control.name, "finalizers": [finalizer::RESOURCES]},
        "spec": {
            "project": "default",
            "source": {"repoURL": cd.repo.url(), "path": path, "targetRevision": "main"},
            "destination": {"server": IN_CLUSTER_SERVER, "namespace": cd.target.name},
            "syncPolicy": {"automated": {"prune": true}},
        },
    })
}

fn write_team(cd: &Cd, name: &str) {
    cd.repo.write(
        &format!("teams/{name}/kustomization.yaml"),
        format!("{{namePrefix: {name}-, resources: [../../base]}}"),
    );
}

fn write_chart_app(cd: &Cd, values: Value) {
    let mut chart = app(cd, "preview-chart", "chart");
    chart["spec"]["source"]["helm"] = json!({"valuesObject": values});
    cd.repo.write("apps/chart.yaml", chart);
}

/// The root app holds a set over overlays of one base, a chart's app, and some plain apps.
fn write_base(cd: &Cd) {
    let repo = &cd.repo;
    repo.write("root.yaml", app(cd, "preview-root", "apps"));
    let generator = json!({"git": {"repoURL": repo.url(), "revision": "main", "directories": [{"path": "teams/*"}]}});
    let template = json!({"metadata": {"name": "preview-{{path.basename}}"}, "spec": app(cd, "", "{{path}}")["spec"]});
    let set = json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet",
        "metadata": {"name": "teams", "namespace": cd.control.name},
        "spec": {"generators": [generator], "template": template},
    });
    repo.write("apps/teams.yaml", set).write("base/kustomization.yaml", "resources: [settings.yaml]");
    repo.write("base/settings.yaml", config_map("settings", json!({"level": "1"})));
    ["red", "blue"].iter().for_each(|team| write_team(cd, team));

    repo.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    let each = config_map("{{ $.Release.Name }}-{{ $name }}", json!({"value": "{{ $value }}"}));
    repo.write(
        "chart/templates/all.yaml",
        format!("{{{{ range $name, $value := .Values }}}}\n---\n{each}\n{{{{ end }}}}"),
    );
    write_chart_app(cd, json!({"same": "1", "changed": "1", "dropped": "1"}));

    let (mut orphaning, mut manual) = (app(cd, "preview-orphaning", "orphaning"), app(cd, "preview-manual", "manual"));
    orphaning["metadata"]["finalizers"] = json!([]);
    manual["spec"]["syncPolicy"] = json!({});
    repo.write("apps/orphaning.yaml", orphaning).write("orphaning/a.yaml", config_map("orphan", json!({"a": "1"})));
    repo.write("apps/manual.yaml", manual).write("manual/README", "");
    let mut pinned = config_map("pinned", json!({"a": "1"}));
    pinned["metadata"]["annotations"] = json!({annotation::SYNC_OPTIONS: "Prune=false"});
    repo.write("apps/plain.yaml", app(cd, "preview-plain", "plain")).write("plain/pinned.yaml", pinned);
    repo.write("plain/a.yaml", config_map("plain", json!({"a": "1"})));
}

fn live(cd: &Cd) -> State {
    let lists = [cd.control.get("applications"), cd.target.get("configmaps")];
    let objects = lists.iter().flat_map(|list| list["items"].as_array().expect("a list"));
    objects.filter(|object| object["metadata"]["name"] != "kube-root-ca.crt").map(fact).collect()
}

fn fact(object: &Value) -> (String, Value) {
    let content = if object["kind"] == "Application" { &object["spec"] } else { &object["data"] };
    (format!("{} {}", object["kind"], object["metadata"]["name"]), content.clone())
}

/// With all applied that the preview says will happen by itself.
fn predicted(mut state: State, report: &Value) -> State {
    assert_eq!(report["notEvaluated"], json!([]));
    for app in report["apps"].as_array().expect("a list") {
        let objects = app["objects"].as_array().expect("a list").iter().filter(|object| object["kind"] == "ConfigMap");
        for change in objects.chain([app]).filter(|change| change["waitsFor"].is_null()) {
            match (&change["before"], &change["after"]) {
                (Value::Null, Value::Null) => {}
                (before, Value::Null) => assert!(state.remove(&fact(before).0).is_some(), "{before}"),
                (before, after) => {
                    let (name, content) = fact(after);
                    assert_eq!(state.insert(name, content), (!before.is_null()).then(|| fact(before).1));
                }
            }
        }
    }
    state
}

/// Until the cluster is as expected, and every app has seen the commit and is at rest.
#[track_caller]
fn assert_reaches(cd: &Cd, commit: &str, expected: &State) {
    let is_at_rest = |app: &Value| app["status"]["sync"]["revision"] == commit && app["operation"].is_null();
    let is_settled =
        || cd.control.get("applications")["items"].as_array().is_some_and(|apps| apps.iter().all(is_at_rest));
    let has_settled = eventually(|| is_settled() && live(cd) == *expected);
    assert_eq!(live(cd), *expected, "{}", cd.controller_log());
    assert!(has_settled, "{}", cd.controller_log());
}

#[test]
#[ignore = "needs the test cluster"]
fn a_preview_predicts_exactly_what_the_controllers_do() {
    let cd = Cd::stopped("preview");
    cd.start_parts("apps,appsets", "");
    let (repo, report) = (&cd.repo, || preview(&cd.repo, "root.yaml -o json").exits(1).json());
    repo.commit();
    write_base(&cd);
    let first = predicted(State::new(), &report());
    assert_eq!(first.len(), 7 + 8, "{first:#?}");
    let commit = repo.commit();
    cd.control.apply(app(&cd, "preview-root", "apps"));
    assert_reaches(&cd, &commit, &first);

    repo.write("base/settings.yaml", config_map("settings", json!({"level": "2"})));
    repo.remove("teams/blue/kustomization.yaml").remove("apps/orphaning.yaml").remove("plain/pinned.yaml");
    write_team(&cd, "green");
    write_chart_app(&cd, json!({"same": "1", "changed": "2", "added": "1"}));
    repo.write("manual/a.yaml", config_map("unsynced", json!({"a": "1"})));
    let second = predicted(first.clone(), &report());
    assert_eq!(second.iter().filter(|(name, content)| first.get(*name) != Some(content)).count(), 6, "{second:#?}");
    let commit = repo.commit();
    cd.control.kubectl(&format!("annotate applications --all {}=normal", annotation::REFRESH)).exits(0);
    cd.control.kubectl(&format!("annotate applicationset teams {}=true", annotation::APPLICATION_SET_REFRESH)).exits(0);
    assert_reaches(&cd, &commit, &second);
}
