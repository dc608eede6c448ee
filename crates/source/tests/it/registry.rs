//! OCI artifacts and charts, from the real `docker-registry`.

use std::process::Command;

use serde_json::json;
use sha2::{Digest, Sha256};
use tiphys_gitops::render::RenderRequest;

use crate::harness::{
    ECHO, Repo, app, assert_fails, chart_yaml, config_map, names, packed_chart, program, render, repositories, run,
    sources, tarball,
};
use crate::servers::{Daemon, Server, answer, basic};

const LAYER: &str = "application/vnd.oci.image.layer.v1.tar+gzip";
/// `me`, with the password `hunter2`.
const ACCOUNTS: &str = "me:$2b$04$abcdefghijklmnopqrstuuV3duMsC0HpUex6N9qapiuOHHWkwRXVm";

fn digest(content: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(content))
}

fn manifest(layer: &[u8]) -> String {
    let config = json!({"mediaType": "application/vnd.oci.empty.v1+json", "digest": digest(b"{}"), "size": 2});
    let layers = [json!({"mediaType": LAYER, "digest": digest(layer), "size": layer.len()})];
    json!({"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json", "config": config, "layers": layers}).to_string()
}

struct Registry {
    _daemon: Daemon,
    host: String,
    home: Repo,
}

impl Registry {
    async fn start() -> Option<Self> {
        let (program, home) = (program("docker-registry")?, Repo::new(&[("accounts", ACCOUNTS)]));
        let (daemon, port) = Daemon::listening(|port| {
            let configuration = json!({
                "version": "0.1", "http": {"addr": format!("127.0.0.1:{port}")},
                "storage": {"inmemory": {}}, "auth": {"htpasswd": {"realm": "test", "path": "accounts"}},
            });
            home.write(&[("registry.yaml", &configuration.to_string())]);
            let mut command = Command::new(&program);
            command.args(["serve", "registry.yaml"]).current_dir(home.path());
            command
        })
        .await;
        Some(Self { _daemon: daemon, host: format!("127.0.0.1:{port}"), home })
    }

    /// Returns the artifact's digest.
    fn push(&self, name: &str, tag: &str, layer: &[u8]) -> String {
        let curl = |arguments: String| run("curl", self.home.path(), &format!("-sSf -u me:hunter2 {arguments}"));
        let (base, body) = (format!("http://{}/v2/{name}", self.host), self.home.path().join("body"));
        for blob in [b"{}", layer] {
            std::fs::write(&body, blob).unwrap();
            let upload = curl(format!("-X POST -w %header{{location}} {base}/blobs/uploads/"));
            curl(format!("-T body {upload}&digest={}", digest(blob)));
        }
        std::fs::write(&body, manifest(layer)).unwrap();
        curl(format!("-T body -H Content-Type:application/vnd.oci.image.manifest.v1+json {base}/manifests/{tag}"));
        digest(manifest(layer).as_bytes())
    }

    fn app(&self, source: serde_json::Value, password: &str) -> RenderRequest {
        let secret = json!({"url": self.host, "type": "helm", "enableOCI": "true", "insecureOCIForceHttp": "true", "username": "me", "password": password});
        RenderRequest { repositories: repositories(&[secret], json!({})), ..app(source) }
    }
}

#[tokio::test]
async fn an_artifact_is_found_by_tag_range_or_digest_and_cannot_reach_outside_itself() {
    let Some(registry) = Registry::start().await else { return };
    let [old, new] = ["1.0.0", "1.1.0"]
        .map(|tag| registry.push("team/app", tag, &tarball(&[("./deploy/a.yaml", &config_map(&format!("v{tag}")))])));
    registry.push("team/app", "climbing", &tarball(&[("../a.yaml", "")]));
    registry.push("team/app", "linked", &tarball(&[("deploy", "-> /etc"), ("other/a.yaml", "")]));
    let (sources, url) = (sources(), format!("oci://{}/team/app", registry.host));
    let at = |revision: &str, password| {
        registry.app(json!({"repoURL": url, "path": "deploy", "targetRevision": revision}), password)
    };
    for (wanted, digest, name) in [("1.0.0", &old, "v1.0.0"), ("^1", &new, "v1.1.0"), (&old, &old, "v1.0.0")] {
        let rendered = render(&sources, &at(wanted, "hunter2")).await.unwrap();
        assert_eq!(rendered.revisions(), std::slice::from_ref(digest));
        assert_eq!(rendered.objects().next().unwrap()["metadata"]["name"], name);
    }
    assert_fails(render(&sources, &at(&old, "wrong")).await, "401 Unauthorized");
    assert_fails(render(&sources, &at("absent", "hunter2")).await, "404 Not Found");
    assert_fails(render(&sources, &at("climbing", "hunter2")).await, "the archive is unsafe");
    assert_fails(render(&sources, &at("linked", "hunter2")).await, "leads outside the repository");
}

#[tokio::test]
async fn a_chart_that_helm_pushed_serves_as_a_chart_an_artifact_and_a_dependency() {
    let (Some(helm), Some(registry)) = (program("helm"), Registry::start().await) else { return };
    let (host, sources) = (&registry.host, sources());
    std::fs::write(registry.home.path().join("db.tgz"), packed_chart("db", "1.0.0+build")).unwrap();
    run(
        helm,
        registry.home.path(),
        &format!("push db.tgz oci://{host}/charts --plain-http --username me --password hunter2"),
    );
    let dependency = format!("dependencies:\n- {{name: db, version: 1.x, repository: 'oci://{host}/charts'}}");
    let repo = Repo::new(&[("Chart.yaml", &(chart_yaml("app", "0.1.0") + &dependency)), ("templates/echo.yaml", ECHO)]);
    for source in [
        json!({"repoURL": format!("{host}/charts"), "chart": "db", "targetRevision": "1.*"}),
        json!({"repoURL": format!("oci://{host}/charts/db"), "path": ".", "targetRevision": "1.0.0+build"}),
        json!({"repoURL": repo.url(), "path": "."}),
    ] {
        assert_eq!(names(&sources, &registry.app(source, "hunter2")).await[0], "db-1.0.0+build");
    }
    for (password, is_accepted) in [("hunter2", true), ("wrong", false)] {
        let known = registry.app(json!({}), password).repositories;
        assert_eq!(sources.check(&known.all()[0], &known).await.is_ok(), is_accepted);
    }
}

/// Public registries differ from the one above: they give tokens, list in pages, and keep blobs elsewhere.
#[tokio::test]
async fn tokens_pages_and_redirects_are_followed_and_content_is_verified() {
    let layer = tarball(&[("a.yaml", &config_map("a"))]);
    let (good, forged) = (manifest(&layer), manifest(b"other"));
    let storage = Server::plain(move |_| answer("200 OK", &layer));
    let blobs = format!("307 Moved\r\nLocation: {}/blob?signature=hidden", storage.url);
    let server = Server::plain(move |request| match (request.target.as_str(), request.header("authorization")) {
        ("/token?service=test&scope=repository%3Aapp%3Apull", login) if login == basic("me:hunter2") => {
            answer("200 OK", r#"{"token": "granted"}"#)
        }
        ("/v2/app/tags/list", "Bearer granted") => {
            answer("200 OK\r\nLink: <list?last=1>; rel=\"next\"", r#"{"tags": ["1.0.0"]}"#)
        }
        ("/v2/app/tags/list?last=1", "Bearer granted") => answer("200 OK", r#"{"tags": ["1.1.0"]}"#),
        (path, "Bearer granted") if path.contains("/blobs/") => answer(&blobs, ""),
        (path, "Bearer granted") => {
            let mut all = [("1.1.0", &good), ("forged", &forged)].into_iter();
            let found = all.find(|(tag, manifest)| path.ends_with(tag) || path.ends_with(&digest(manifest.as_bytes())));
            found.map_or_else(|| answer("404 Not Found", ""), |(_, manifest)| answer("200 OK", manifest))
        }
        _ => answer(
            &format!(
                "401 No\r\nWWW-Authenticate: Bearer realm=\"http://{}/token\",service=\"test\"",
                request.header("host")
            ),
            "",
        ),
    });
    let url = server.url.replace("http", "oci") + "/app";
    let secret =
        json!({"url": url, "type": "oci", "insecureOCIForceHttp": "true", "username": "me", "password": "hunter2"});
    let at = |revision| RenderRequest {
        repositories: repositories(std::slice::from_ref(&secret), json!({})),
        ..app(json!({"repoURL": url, "path": ".", "targetRevision": revision}))
    };
    assert_eq!(names(&sources(), &at("1.x")).await, ["a"]);
    assert_eq!(storage.seen()[0].header("authorization"), "");
    assert_fails(render(&sources(), &at("forged")).await, "does not match sha256:");
}
