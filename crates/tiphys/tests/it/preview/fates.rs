//! What really becomes of that which changes in git or leaves it.

use serde_json::json;
use tiphys_api::cd::names::annotation::{HOOK, SYNC_OPTIONS};

use super::{annotated, app, changes, checkout, map, preview, set};

#[test]
fn an_object_is_pruned_only_if_nothing_protects_it() {
    let repo = checkout();
    let policies = [
        ("auto", json!({})),
        ("emptied", json!({})),
        ("manual", json!({"syncPolicy": {"automated": {"enabled": false}}})),
        ("unpruned", json!({"syncPolicy": {"automated": {"prune": false}}})),
    ];
    for (name, policy) in &policies {
        repo.write(&format!("root/{name}.yaml"), app(name, policy.clone()));
        repo.write(&format!("{name}/old.yaml"), map(name, "1")).write(&format!("{name}/README"), "");
    }
    let definition = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "crd"}});
    let [pinned, asks] = [("pinned", "Prune=false"), ("asks", "Prune=confirm")]
        .map(|(name, option)| annotated(map(name, "1"), SYNC_OPTIONS, option));
    repo.write("auto/more.yaml", format!("{definition}\n---\n{pinned}\n---\n{asks}"));
    repo.write("auto/stays.yaml", map("stays", "1")).commit();
    for (name, _) in &policies {
        repo.remove(&format!("{name}/old.yaml"));
    }
    repo.remove("auto/more.yaml");
    let expected = "change auto, prune auto/asks?, prune auto/auto, keep auto/pinned, keep auto/crd, \
                    change emptied, prune emptied/emptied?, change manual, prune manual/manual?, \
                    change unpruned, keep unpruned/unpruned";
    assert_eq!(changes(&repo, "root"), expected);
}

#[test]
fn a_set_deletes_as_its_policy_and_the_guard_allow() {
    let repo = checkout();
    repo.write("root/teams.yaml", set(json!({})));
    repo.write("teams/red/a.yaml", map("a", "1")).write("teams/blue/b.yaml", map("b", "1")).commit();
    repo.remove("teams/red/a.yaml");
    assert_eq!(changes(&repo, "root"), "delete red, delete red/a");

    repo.remove("teams/blue/b.yaml");
    assert_eq!(changes(&repo, "root"), "delete blue?, delete blue/b?, delete red?, delete red/a?");
    preview(&repo, "root").prints("the deletion guard holds set teams from deleting 2 of its 2 apps");

    repo.git("checkout .");
    repo.write("root/teams.yaml", set(json!({"syncPolicy": {"preserveResourcesOnDeletion": true}}))).commit();
    repo.remove("teams/red/a.yaml");
    assert_eq!(changes(&repo, "root"), "delete red, keep red/a");

    repo.write("root/teams.yaml", set(json!({"syncPolicy": {"applicationsSync": "create-only"}})));
    preview(&repo, "root").exits(1).prints("= keep app red").prints("the policy of set teams does not update apps");
}

#[test]
fn a_child_that_is_not_pruned_goes_on_syncing_and_one_of_a_manual_parent_waits() {
    let repo = checkout();
    repo.write("root/lax.yaml", app("lax", json!({"syncPolicy": {"automated": {"prune": false}}})));
    repo.write("root/slow.yaml", app("slow", json!({"syncPolicy": {"automated": {"enabled": false}}})));
    repo.write("lax/left.yaml", app("left", json!({}))).write("lax/README", "").write("slow/README", "");
    repo.write("left/a.yaml", map("a", "1")).commit();
    repo.remove("lax/left.yaml").write("left/a.yaml", map("a", "2"));
    repo.write("slow/new.yaml", app("new", json!({}))).write("new/b.yaml", map("b", "1"));
    let expected = "change lax, keep lax/left, keep left, change left/a, create new?, create new/b?, \
                    change slow, create slow/new?";
    assert_eq!(changes(&repo, "root"), expected);
}

#[test]
fn an_object_moves_between_apps_and_hooks_run_only_with_a_sync() {
    let repo = checkout();
    let hook = |name: &str, value| annotated(map(name, value), HOOK, "PreSync");
    let ignoring = json!({"ignoreDifferences": [{"kind": "ConfigMap", "jsonPointers": ["/data/key"]}]});
    repo.write("root/one.yaml", app("one", json!({}))).write("root/two.yaml", app("two", json!({})));
    repo.write("root/quiet.yaml", app("quiet", ignoring)).write("quiet/q.yaml", map("q", "1"));
    repo.write("one/a.yaml", map("a", "1")).write("one/b.yaml", map("b", "1"));
    repo.write("two/hook.yaml", hook("due", "1")).write("quiet/hook.yaml", hook("idle", "1")).commit();
    repo.remove("one/b.yaml").write("two/b.yaml", map("b", "1"));
    repo.write("quiet/q.yaml", map("q", "2")).write("quiet/hook.yaml", hook("idle", "2"));
    assert_eq!(
        changes(&repo, "root"),
        "change quiet, change quiet/q?, run quiet/idle?, change two, move two/b, run two/due"
    );
}

#[test]
fn what_a_project_forbids_waits() {
    let repo = checkout();
    let spec = json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "shop"}]});
    let project =
        json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": "team"}, "spec": spec});
    repo.write("root/team.yaml", project).write("root/web.yaml", app("web", json!({"project": "team"})));
    repo.write("web/a.yaml", map("a", "1")).commit();
    repo.write("web/ns.yaml", json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "more"}}));
    preview(&repo, "root").exits(1).prints("+ create Namespace more\n").prints("wait for the project of app web");
}
