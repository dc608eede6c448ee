//! The verbs that store and change apps. None needs a controller.

use serde_json::json;

use super::Cd;

fn where_from(cd: &Cd) -> String {
    format!("--repo {} --dest-name in-cluster --dest-namespace {}", cd.repo.url(), cd.target.name)
}

#[test]
#[ignore = "needs the test cluster"]
fn create_checks_the_source_and_replaces_an_app_only_when_told_to() {
    let cd = Cd::stopped("verb-create");
    cd.commit_value("a", "1");
    let create = |flags: &str| cd.verb("create", &format!("{} {flags}", where_from(&cd)));
    create("--path typo").exits(2).says("typo").says("--validate=false");
    create("--path app --project none").exits(2).says("project none which does not exist");
    cd.verb("get", "").exits(2).says("there is no Application named verb-create");

    create("--path app -l team=a --set-finalizer").exits(0).prints("application 'verb-create' created");
    create("--path app").exits(0).prints("unchanged");
    create("--path app --revision main").exits(2).says("upsert");
    create("--path app --revision main --upsert").exits(0).prints("updated");
    let app = cd.verb("get", "-o json").exits(0).json();
    assert_eq!(app["spec"]["source"], json!({"repoURL": cd.repo.url(), "path": "app", "targetRevision": "main"}));
    assert_eq!(app["metadata"]["finalizers"], json!(["resources-finalizer.argocd.argoproj.io"]));

    assert_eq!(cd.tiphys("app list -o name -l team=a -P app").exits(0).stdout, "verb-create-cd/verb-create\n");
    assert_eq!(cd.tiphys("app list -o json -l team=b").exits(0).json(), json!([]));
    cd.verb("delete", "--cascade=false --wait").exits(0).prints("deleted");
}

#[test]
#[ignore = "needs the test cluster"]
fn set_and_unset_change_only_what_they_name() {
    let cd = Cd::stopped("verb-set");
    let helm = json!({"valuesObject": {"a": {"b": 1}}, "parameters": [{"name": "old", "value": "1"}]});
    let app = cd.app(json!({"source": {"helm": helm}, "info": [{"name": "owner", "value": "me"}]}));
    let mut expected = app.get()["spec"].take();

    cd.verb("set", "-p new=2 --sync-policy auto --self-heal --validate=false").exits(0);
    cd.verb("unset", "-p old").exits(0);
    cd.verb("unset", "--nameprefix").exits(0).says("none of that was set");
    cd.verb("set", "--kustomize-image web:2 --validate=false").exits(2).says("Kustomize,Helm");
    expected["source"]["helm"]["parameters"] = json!([{"name": "new", "value": "2"}]);
    expected["syncPolicy"] = json!({"automated": {"selfHeal": true}});
    assert_eq!(app.get()["spec"], expected);
}

#[test]
#[ignore = "needs the test cluster"]
fn with_no_controller_a_sync_says_so_and_can_be_withdrawn() {
    let cd = Cd::stopped("verb-alone");
    let commit = cd.commit_value("a", "1");
    let app = cd.app(json!({"syncPolicy": {"syncOptions": ["CreateNamespace=true"]}}));
    cd.verb("sync", "--revision typo").exits(2).says("typo");

    let sync = cd.begin("sync", "--prune --server-side");
    sync.wait_for("no controller has taken up the operation");
    let asked = app.get()["operation"]["sync"].take();
    assert_eq!((&asked["revision"], &asked["prune"]), (&json!(commit), &json!(true)));
    assert_eq!(asked["syncOptions"], json!(["CreateNamespace=true", "ServerSideApply=true"]));
    cd.verb("sync", "").exits(2).says("another operation is already in progress");
    cd.verb("wait", "--timeout 1").exits(1).says("timed out").says("no controller");
    cd.verb("why", "").exits(0).prints("no controller has taken it up");

    cd.verb("terminate-op", "").exits(0).prints("withdrawn");
    sync.wait().exits(1).says("withdrawn");
}
