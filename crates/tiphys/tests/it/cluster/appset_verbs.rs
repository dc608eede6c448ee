//! The verbs that store and read sets. None needs a controller.

use serde_json::json;

use super::harness::Namespace;

const SET: &str = "\
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: fleet, labels: {team: a}}
spec:
  generators: [{clusters: {}}]
  template:
    metadata: {name: 'web-{{name}}'}
    spec: {project: default, source: {repoURL: 'https://git.invalid/r'}, destination: {server: '{{server}}'}}
";

#[test]
#[ignore = "needs the test cluster"]
fn a_set_is_rehearsed_stored_awaited_and_deleted() {
    let space = Namespace::empty("appset-verbs");
    let start = |words: &str| {
        space.home.spawn(&mut space.command(&format!("appset {words} --argocd-namespace {}", space.name)))
    };
    let appset = |words: &str| start(words).wait();
    space.apply(json!({
        "apiVersion": "v1", "kind": "Secret", "stringData": {"name": "edge", "server": "https://edge.invalid"},
        "metadata": {"name": "edge", "labels": {"argocd.argoproj.io/secret-type": "cluster"}},
    }));
    space.home.write("set.yaml", SET);
    space.home.write("other.yaml", SET.replace("web-", "api-"));

    appset("generate set.yaml").exits(0).prints("appset-verbs/web-edge").prints("web-in-cluster");
    appset("create set.yaml --dry-run").exits(0).says("'fleet' created (dry-run)").prints("web-edge");
    appset("get fleet").exits(2).says("there is no ApplicationSet named fleet");
    appset("create set.yaml").exits(0).says("'fleet' created");
    appset("create set.yaml --wait --timeout 1").exits(1).says("unchanged").says("timed out");
    appset("create other.yaml").exits(2).says("upsert");

    let waiting = start("create other.yaml --upsert --wait");
    waiting.wait_for("'fleet' updated");
    let status = json!({"status": {"conditions": [{"type": "ResourcesUpToDate", "status": "True", "reason": "", "message": "fine"}]}});
    space.kubectl(&format!("patch appset fleet --subresource status --type merge -p {status}")).exits(0);
    waiting.wait().exits(0).says("resources are up to date").prints("fine");

    assert_eq!(appset("get fleet -o json").exits(0).json()["spec"]["template"]["metadata"]["name"], "api-{{name}}");
    appset("list -l team=a -p default").exits(0).prints("appset-verbs/fleet").prints("ResourcesUpToDate");
    assert_eq!(appset("list -N appset-verbs -p other -o name").exits(0).stdout, "");
    appset("delete fleet --wait").exits(0).prints("applicationset 'fleet' deleted");
    assert_eq!(space.find("appset/fleet"), None);
}
