//! What is read, and from where.

use serde_json::json;

use super::{URL, actions, app, changes, checkout, map, preview, set};

#[test]
fn the_working_tree_is_what_git_would_commit_and_is_left_alone() {
    let repo = checkout();
    repo.write("root/web.yaml", app("web", json!({}))).write(".gitignore", "*.local.yaml");
    repo.write("web/a.yaml", map("a", "1")).write("web/b.yaml", map("b", "1")).commit();
    preview(&repo, "root").exits(0).prints("No changes since");

    repo.write("web/a.yaml", map("a", "2")).remove("web/b.yaml").write("web/c.yaml", map("c", "1"));
    repo.write("web/d.local.yaml", map("d", "1"));
    let state = || [repo.git("status --porcelain"), repo.git("count-objects")];
    let before = state();
    let expected = "change web, change web/a, create web/c, prune web/b";
    assert_eq!(changes(&repo, "root"), expected);
    assert_eq!(state(), before);

    repo.git("switch --create feature");
    repo.commit();
    assert_eq!(changes(&repo, ""), expected);
    preview(&repo, "--exit-code=false").exits(0).prints("- prune ConfigMap shop/b");
    preview(&repo, "--base HEAD").exits(0);
}

#[test]
fn only_apps_that_follow_the_branch_of_this_repository_change() {
    let repo = checkout();
    let sources = [
        ("branch", URL, "main"),
        ("folder", &repo.url(), ""),
        ("mirror", "https://127.0.0.1:1/mirror", "HEAD"),
        ("other-branch", URL, "stable"),
        ("tag", URL, "v1"),
    ];
    for (name, url, revision) in sources {
        let source = json!({"repoURL": url, "targetRevision": revision, "path": "web"});
        repo.write(
            &format!("root/{name}.yaml"),
            app(name, json!({"source": source, "destination": {"namespace": name}})),
        );
    }
    repo.write("web/a.yaml", map("a", "1")).commit();
    repo.git("tag --annotate --message v1 v1");
    repo.git("branch stable");
    repo.write("web/a.yaml", map("a", "2"));
    let flags = "root --repo ssh://git@127.0.0.1/mirror.git";
    let expected = "change branch, change branch/a, change folder, change folder/a, change mirror, change mirror/a";
    assert_eq!(changes(&repo, flags), expected);
    assert_eq!(changes(&repo, &format!("{flags} --base stable")), "change other-branch, change other-branch/a");
}

#[test]
fn a_shallow_clone_is_enough() {
    let (origin, clone) = (checkout(), checkout());
    origin.write("root/web.yaml", app("web", json!({}))).commit();
    origin.write("web/a.yaml", map("a", "1")).commit();
    origin.write("web/a.yaml", map("a", "2")).commit();
    clone.git(&format!("fetch --depth 2 {} main", origin.url()));
    clone.git("checkout --detach FETCH_HEAD");
    assert_eq!(changes(&clone, "--base HEAD~1"), "change web, change web/a");
    preview(&clone, "--base HEAD~2").exits(2).says("no commit \"HEAD~2\"; a shallow clone must fetch it");
    preview(&clone, "nowhere").exits(2).says("nowhere is neither in the working tree nor in the base");
    preview(&clone, "web").exits(2).says("no Application or ApplicationSet");
}

#[test]
fn what_cannot_be_evaluated_is_listed_and_deletes_nothing() {
    let repo = checkout();
    repo.write("root/parent.yaml", app("parent", json!({}))).write("root/teams.yaml", set(json!({})));
    repo.write("root/lone.yaml", app("lone", json!({}))).write("parent/child.yaml", app("child", json!({})));
    for name in ["child", "lone", "teams/red"] {
        repo.write(&format!("{name}/a.yaml"), map(&name.replace('/', "-"), "1"));
    }
    repo.commit();
    repo.write("parent/child.yaml", "kind: [").write("root/lone.yaml", "apiVersion: argoproj.io/v1alpha1\nkind: [");
    repo.write("root/teams.yaml", set(json!({"goTemplate": true}))).write("child/a.yaml", map("child", "2"));
    let report = preview(&repo, "root -o json").exits(1).json();
    assert_eq!(actions(&report), ["change child", "change child/child"]);
    let gaps =
        Vec::from_iter(report["notEvaluated"].as_array().unwrap().iter().map(|gap| [&gap["subject"], &gap["at"]]));
    assert_eq!(gaps, ["app parent", "root/lone.yaml", "set teams"].map(|subject| [subject, "workingTree"]));
    preview(&repo, "root --strict").exits(2).prints("Not evaluated: 3, new with this change: 3.");
}

#[test]
fn clusters_come_from_files_and_from_what_apps_deploy() {
    let cluster = |name: &str| {
        let labels = json!({"argocd.argoproj.io/secret-type": "cluster"});
        json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": "argocd", "labels": labels},
            "stringData": {"name": name, "server": format!("https://{name}.invalid"), "config": "{}"},
        })
    };
    let repo = checkout();
    let spec = json!({"source": {"path": "web"}, "destination": {"server": "{{server}}"}});
    let template = json!({"metadata": {"name": "web-{{name}}"}, "spec": spec});
    repo.write("root/set.yaml", set(json!({"generators": [{"clusters": {}}], "template": template})));
    repo.write("root/fleet.yaml", app("fleet", json!({}))).write("fleet/README", "");
    repo.write("east.yaml", cluster("east")).write("web/a.yaml", map("a", "1")).commit();
    preview(&repo, "root").exits(0).prints("give the cluster Secrets with --with");

    repo.write("fleet/west.yaml", cluster("west"));
    let expected = "change fleet, create fleet/west, create web-west, create web-west/a";
    assert_eq!(changes(&repo, "root --with east.yaml"), expected);
}

#[test]
fn a_cycle_ends_and_a_managed_app_is_its_parents_even_among_the_files() {
    let repo = checkout();
    repo.write("ping/pong.yaml", app("pong", json!({}))).write("ping/ping.yaml", app("ping", json!({})));
    repo.write("pong/ping.yaml", app("ping", json!({}))).write("pong/leaf.yaml", app("leaf", json!({})));
    repo.write("pong/kustomization.yaml", "resources: [ping.yaml, leaf.yaml]")
        .write("leaf/a.yaml", map("a", "1"))
        .commit();
    repo.write("pong/kustomization.yaml", "resources: [ping.yaml]");
    assert_eq!(changes(&repo, "."), "delete leaf, delete leaf/a, change pong, prune pong/leaf");
}
