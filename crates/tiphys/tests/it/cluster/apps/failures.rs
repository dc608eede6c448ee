//! A source that cannot be rendered gives a condition with the cause, deletes nothing, and recovers unaided.

use std::fs;

use serde_json::{Value, json};

use super::harness::{App, Cd, condition, config_map};

const CHART: &str = "apiVersion: v2\nname: shop\nversion: 1.0.0\n";

fn uids(cd: &Cd) -> [Value; 2] {
    ["a", "b"].map(|name| cd.target.get(&format!("configmap {name}"))["metadata"]["uid"].clone())
}

/// Polls are off, so only the controller's own retries can find the mend.
#[track_caller]
fn fails_and_recovers(cd: &Cd, app: &App<'_>, cause: &str, mend: impl FnOnce()) {
    let failed = app.refresh();
    let message = condition(&failed, "ComparisonError").unwrap_or_default();
    assert!(message.contains(cause) && failed["status"]["sync"]["status"] == "Unknown", "{:#}", failed["status"]);
    mend();
    let mended = app.wait_until("Synced", "Healthy");
    assert_eq!(condition(&mended, "ComparisonError"), None);
    assert_eq!(mended["status"]["sync"]["revision"], cd.repo.git("rev-parse main"));
}

#[test]
#[ignore = "needs the test cluster"]
fn each_failure_of_a_source_is_named_and_passes() {
    let cd = Cd::with_settings("source-failures", json!({"timeout.reconciliation": "0"}));
    let [a, b] = ["a", "b"].map(|name| config_map(name, json!({"k": "v"})));
    cd.repo.write("app/a.yaml", &a).write("app/b.yaml", &b);
    cd.repo.write("chart/Chart.yaml", CHART).write("chart/templates/a.yaml", &a).write("chart/templates/b.yaml", &b);
    cd.repo.commit();
    let app = cd.app(json!({"syncPolicy": {"automated": {"prune": true, "selfHeal": true, "allowEmpty": true}}}));
    app.wait_until("Synced", "Healthy");
    let before = uids(&cd);

    let (git, hidden) = (cd.repo.path().join(".git"), cd.repo.path().join("hidden"));
    fs::rename(&git, &hidden).expect("the folder is ours");
    fails_and_recovers(&cd, &app, "not appear to be a git repository", || {
        fs::rename(&hidden, &git).expect("it was moved")
    });

    cd.repo.write("app/b.yaml", "kind: [ConfigMap").commit();
    fails_and_recovers(&cd, &app, "b.yaml", || _ = cd.repo.write("app/b.yaml", &b).commit());

    cd.repo.write("chart/templates/c.yaml", r#"{{ fail "no database is set" }}"#).commit();
    app.patch(json!({"spec": {"source": {"path": "chart"}}}));
    fails_and_recovers(&cd, &app, "no database is set", || _ = cd.repo.remove("chart/templates/c.yaml").commit());

    app.patch(json!({"spec": {"source": {"targetRevision": "release"}}}));
    fails_and_recovers(&cd, &app, "release", || _ = cd.repo.git("branch release"));

    assert_eq!(uids(&cd), before);
    assert_eq!(app.get()["status"]["history"].as_array().map(Vec::len), Some(1));
}

#[test]
#[ignore = "needs the test cluster"]
fn a_secret_that_the_server_refuses_shows_nowhere() {
    const VALUE: &str = "hunter2-hunter2";
    let cd = Cd::stopped("refused-secret");
    cd.start_with("--loglevel trace");
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": VALUE}});
    cd.repo.write("app/s.yaml", &secret).commit();
    let app = cd.app(json!({}));
    app.synced(json!({}));

    let mut malformed = secret;
    malformed["stringData"]["b"] = json!([VALUE]);
    cd.repo.write("app/s.yaml", malformed).commit();
    let failed = app.sync(json!({}));
    assert_ne!(failed["status"]["operationState"]["phase"], "Succeeded");
    let events = cd.control.watch("events").until(|event| event["type"] == "Warning");
    for text in [app.refresh().to_string(), events.to_string(), cd.controller_log()] {
        assert!(!text.contains(VALUE) && !text.contains("aHVudGVyMi1odW50ZXIy"), "{text}");
    }
}
