//! `tiphys server` and the pushes that it hears of.

use serde_json::{Value, json};

use super::harness::{Cd, config_map};
use crate::support::{Running, eventually};

struct Server<'a> {
    cd: &'a Cd,
    url: String,
    _program: Running,
}

impl<'a> Server<'a> {
    fn start(cd: &'a Cd, flags: &str) -> Self {
        let words = format!("server --listen 127.0.0.1:0 --argocd-namespace {} {flags}", cd.control.name);
        let program = cd.control.home.spawn(&mut cd.control.command(&words));
        program.wait_for("listening on ");
        let url = program.output().split("listening on ").nth(1).and_then(|rest| rest.lines().next()).map(Into::into);
        Self { cd, url: url.expect("an address"), _program: program }
    }

    /// The answer's text, then its status.
    fn push(&self, payload: &Value, secret: &str) -> String {
        let home = &self.cd.control.home;
        home.write("payload", payload.to_string());
        let digest = home.spawn(home.program("openssl").args(["dgst", "-sha256", "-r", "-hmac", secret, "payload"]));
        let signature = format!("X-Hub-Signature-256: sha256={}", &digest.wait().stdout[..64]);
        let mut curl = home.program("curl");
        curl.args(["--silent", "--insecure", "--noproxy", "*", "--write-out", "%{http_code}"]);
        curl.args(["--header", "X-GitHub-Event: push", "--header", &signature, "--data-binary", "@payload"]);
        home.spawn(curl.arg(format!("{}/api/webhook", self.url))).wait().stdout
    }
}

fn push_to(url: &str, branch: &str) -> Value {
    json!({"ref": format!("refs/heads/{branch}"), "repository": {"html_url": url, "default_branch": "main"}})
}

fn set_secret(cd: &Cd, secret: &str) {
    let data = json!({"webhook.github.secret": secret});
    cd.control.apply(
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "argocd-secret"}, "stringData": data}),
    );
}

#[test]
#[ignore = "needs the test cluster"]
fn a_signed_push_marks_just_the_apps_and_sets_that_it_concerns() {
    let cd = Cd::stopped("webhook-marks");

    cd.app(json!({}));
    cd.another_app("dev", json!({"source": {"targetRevision": "dev"}}));
    let hard = cd.another_app("hard", json!({}));
    hard.patch(json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": "hard"}}}));
    for revision in ["main", "dev"] {
        let generator = json!({"git": {"repoURL": cd.repo.url(), "revision": revision}});
        let template = json!({"metadata": {}, "spec": {"project": "default", "destination": {}}});
        cd.control.apply(json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": revision},
            "spec": {"generators": [generator], "template": template},
        }));
    }
    let marks = |kind: &str, key: &str| {
        let items = cd.control.get(kind)["items"].as_array().unwrap().clone();
        items
            .iter()
            .map(|item| item["metadata"]["annotations"][format!("argocd.argoproj.io/{key}")].clone())
            .collect::<Value>()
    };
    set_secret(&cd, "first");
    let (server, push) = (Server::start(&cd, ""), push_to(&cd.repo.url(), "main"));
    assert!(server.url.starts_with("https://"));

    assert!(server.push(&push, "wrong").ends_with("does not match webhook.github.secret in argocd-secret\n401"));
    assert_eq!(marks("applications", "refresh"), json!([null, null, "hard"]));
    assert!(eventually(|| server.push(&push, "first") == "refreshing apps: 2, sets: 1\n200"));
    assert_eq!(marks("applications", "refresh"), json!(["normal", null, "hard"]));
    assert_eq!(marks("applicationsets", "application-set-refresh"), json!([null, "true"]));

    cd.configure(json!({"webhook.maxPayloadSizeMB": "1"}));
    set_secret(&cd, "second");
    assert!(eventually(|| server.push(&push, "first").ends_with("401")));
    assert!(eventually(|| server.push(&json!("x".repeat(1 << 20)), "second").ends_with("413")));
}

#[test]
#[ignore = "needs the test cluster"]
fn a_push_is_deployed_without_a_poll() {
    let cd = Cd::with_settings("webhook-deploys", json!({"timeout.reconciliation": "0s"}));
    cd.repo.write("app/a.yaml", config_map("a", json!({"version": "1"}))).commit();
    cd.app(json!({"syncPolicy": {"automated": {}}})).wait_until("Synced", "Healthy");
    let server = Server::start(&cd, "--plaintext");
    cd.repo.write("app/a.yaml", config_map("a", json!({"version": "2"}))).commit();
    server.push(&push_to(&cd.repo.url(), "main"), "unchecked");
    cd.target.wait_for("configmap", "a", |map| map["data"]["version"] == "2");
}
