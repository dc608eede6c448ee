//! The verbs that render and compare by themselves.

use serde_json::{Value, json};

use super::{Cd, config_map, secret, unschedulable};

#[test]
#[ignore = "needs the test cluster"]
fn a_diff_shows_each_change_and_no_secret() {
    let cd = Cd::new("verb-diff");
    cd.repo.write("app/secret.yaml", secret("first-password"));
    let first = cd.commit_value("a", "1");
    cd.app(json!({}));
    cd.verb("sync", "").exits(0);
    assert_eq!(cd.verb("diff", "").exits(0).stdout, "");

    cd.repo.write("app/secret.yaml", secret("other-password"));
    cd.commit_value("a", "\u{1b}[2J");
    cd.verb("diff", "").exits(1).prints("===== /ConfigMap verb-diff/a ======\n3c3\n<   v: \"1\"").prints("/Secret");
    cd.verb("diff", "--diff-exit-code 7").exits(7);
    cd.verb("diff", &format!("--revision {first}")).exits(0);
    cd.verb("diff", "--revision typo").exits(2).says("typo");
    for (verb, flags) in
        [("diff", ""), ("manifests", ""), ("manifests", "--source live"), ("why", ""), ("why", "-o json")]
    {
        let shown = cd.verb(verb, flags).prints("password").stdout;
        // The last two are the first and the other password in base64.
        for unwanted in ["\u{1b}", "-password", "Zmlyc3Qt", "b3RoZXIt"] {
            assert!(!shown.contains(unwanted), "{verb} {flags}:\n{shown}");
        }
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn the_tree_shows_a_copy_under_its_original_or_at_the_top_with_the_reason() {
    let cd = Cd::new("verb-tree");
    cd.repo.write("app/web.yaml", unschedulable("web"));
    cd.commit_value("a", "1");
    let app = cd.app(json!({}));
    cd.verb("sync", "").exits(0);
    let mut copy = config_map("a", json!({}));
    copy["metadata"]["annotations"] = cd.target.get("configmap a")["metadata"]["annotations"].take();
    cd.control.kubectl_with_input("create -f -", copy).exits(0);
    app.wait(|app| app["status"]["resources"].as_array().is_some_and(|listed| listed.len() == 3));
    cd.target.watch("pods").until(|_| true);

    let tree = || {
        let page = cd.verb("get", "--output tree").exits(0).stdout;
        let rows = page.lines().skip_while(|line| !line.starts_with("KIND/NAME")).skip(1);
        rows.map(str::to_owned).collect::<Vec<_>>()
    };
    let rows = tree();
    let starts = ["ConfigMap/a ", "└─ConfigMap/a ", "Deployment/web ", "└─ReplicaSet/web-", "  └─Pod/web-"];
    assert!(
        rows.len() == starts.len() && rows.iter().zip(starts).all(|(row, start)| row.starts_with(start)),
        "{rows:#?}"
    );
    assert!(rows[1].contains("copy in namespace verb-tree-cd") && !rows[1].contains("Sync"), "{rows:#?}");

    cd.repo.remove("app/a.yaml").commit();
    cd.verb("sync", "--prune").exits(0);
    let rows = tree();
    assert!(rows[0].starts_with("ConfigMap/a ") && rows[0].ends_with("which does not exist"), "{rows:#?}");
    cd.verb("resources", "--output tree=detailed").exits(0).prints("ReplicaSet");
}

#[test]
#[ignore = "needs the test cluster"]
fn why_names_the_field_the_dependency_and_the_broken_file() {
    let cd = Cd::new("verb-why");
    cd.commit_value("a", "1");
    let app = cd.app(json!({"syncPolicy": {"automated": {}}}));
    cd.verb("wait", "").exits(0);
    let reasons = || cd.verb("why", "-o json").exits(0).json()["reasons"].take();
    let names =
        |reasons: Value| Value::from_iter(reasons.as_array().into_iter().flatten().map(|it| it["reason"].clone()));
    assert_eq!(reasons(), json!([]));

    cd.target.patch("configmap a", json!({"data": {"v": "edited"}}));
    assert_eq!(reasons()[0]["fields"], json!([{"path": "data.v", "live": "edited", "desired": "1"}]));
    cd.verb("why", "").exits(0).prints("self-heal is off").prints("tiphys app sync verb-why");

    app.patch(json!({"metadata": {"annotations": {"tiphys.dev/depends-on": "database"}}}));
    cd.commit_value("a", "2");
    assert_eq!(names(reasons()), json!(["Modified", "Dependency"]));

    cd.repo.write("app/a.yaml", "data: [").commit();
    cd.verb("get", "--refresh").exits(0).prints("ComparisonError");
    cd.verb("why", "").exits(0).prints("is Unknown").prints("a.yaml");
}
