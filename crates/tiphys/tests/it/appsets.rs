//! `tiphys appset generate` and `tiphys lint` on sets, with no cluster.
//!
//! Each folder of `tests/appsets` stands for a kind of behaviour: a set, what Argo CD makes of it, and perhaps the
//! files of the repository that `@REPO@` stands for.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::cases::compare;
use crate::support::Home;

const SET: &str = "\
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: fleet}
spec:
  goTemplate: true
  generators:
    - clusters: {}
  template:
    metadata: {name: 'web-{{ .name }}'}
    spec: {project: default, destination: {server: '{{ .server }}'}}
";

const CLUSTER: &str = "\
apiVersion: v1
kind: Secret
metadata: {name: edge, labels: {argocd.argoproj.io/secret-type: cluster}}
stringData: {name: edge, server: 'https://edge.invalid'}
";

fn commit(home: &Home, files: &Path) {
    for step in ["init -qb main", "add -Af", "commit -qm case"] {
        let mut git = home.program("git");
        git.env("GIT_DIR", home.path("repo.git")).env("GIT_WORK_TREE", files).env("GIT_CONFIG_GLOBAL", "/dev/null");
        git.args(["-c", "user.name=t", "-c", "user.email=t@test"]).args(step.split(' '));
        home.spawn(&mut git).wait().exits(0);
    }
}

#[test]
fn every_case_gives_its_expected_applications() {
    let cases = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/appsets")).unwrap();
    let cases: Vec<_> = cases.map(|entry| entry.unwrap().path()).collect();
    assert!(!cases.is_empty());
    let mut problems = Vec::new();
    for case in cases {
        let home = Home::new();
        if case.join("repo").is_dir() {
            commit(&home, &case.join("repo"));
        }
        let url = format!("file://{}", home.path("repo.git").display());
        let read = |name| fs::read_to_string(case.join(name)).unwrap().replace("@REPO@", &url);
        home.write("set.yaml", read("appset.yaml"));
        let want: Value = serde_json::from_str(&read("expect.json")).unwrap();
        let outcome = home.tiphys("appset generate set.yaml -o json");
        if let Some(words) = want["error"].as_str() {
            assert_eq!(outcome.exits(2).says(words).stdout, "");
            continue;
        }
        let apps = outcome.exits(0).json();
        let named = |app: &Value| (app["metadata"]["name"].as_str().unwrap().to_owned(), app.clone());
        let by_name: Value = apps.as_array().unwrap().iter().map(named).collect();
        assert_eq!(apps.as_array().unwrap().len(), want["applications"].as_object().unwrap().len(), "{apps:#}");
        compare(&want["applications"], &by_name, &case.display().to_string(), &mut problems);
    }
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
}

#[test]
fn clusters_come_from_files_when_there_is_no_cluster_to_ask() {
    let home = Home::new();
    home.write("set.yaml", SET);
    home.write("edge.yaml", CLUSTER);
    home.tiphys("appset generate set.yaml").exits(2).says("--with");
    home.tiphys("appset generate set.yaml --with edge.yaml -N team")
        .exits(0)
        .prints("team/web-edge")
        .prints("edge.invalid");
    let apps = home.tiphys("appset generate set.yaml --no-cluster -o json").exits(0).json();
    assert_eq!((&apps[0]["metadata"]["name"], &apps[1]), (&"web-in-cluster".into(), &Value::Null));
    home.tiphys("appset generate edge.yaml").exits(2).says("holds no ApplicationSet");
}

#[test]
fn lint_points_at_the_faults_of_a_set() {
    let home = Home::new();
    let lint = |text: &str| {
        home.write("set.yaml", text);
        home.tiphys("lint -o simple set.yaml")
    };
    lint(SET).exits(0);
    lint(&SET.replace(".name }}", ".name | lowr }}")).exits(2).prints("set.yaml:9:").prints("\"lowr\" not defined");
    lint(&SET.replace("clusters:", "cluster:")).exits(2).prints("set.yaml:7:").prints("clusters");
    lint(&SET.replace("clusters: {}", "matrix: {generators: [{list: {}}]}")).exits(2).prints("takes two generators");
    lint(&SET.replace("goTemplate: true", "")).exits(0).prints("goTemplate is not true");
}
