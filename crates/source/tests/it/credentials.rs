//! Git over HTTPS and SSH, with each kind of credential.

use std::fs;
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use tiphys_gitops::render::{RenderRequest, SourceErrorKind};

use crate::harness::{Repo, app, assert_fails, config_map, names, program, render, repositories, run, sources};
use crate::servers::{Daemon, Identity, Request, Server, answer, ask_for_password, basic, serve_git};

const PASSWORD: &str = r#"pass "word" \#é"#;

fn repo() -> Repo {
    Repo::new(&[("a.yaml", &config_map("private"))])
}

/// Serves a repository to requests with this `Authorization` header.
fn guarded(repo: &Repo, authorization: String) -> impl Fn(&Request) -> Vec<u8> + use<> {
    let path = repo.path().to_owned();
    move |request| {
        if request.header("authorization") == authorization { serve_git(&path, request) } else { ask_for_password() }
    }
}

fn app_with(url: &str, mut secret: Value, config: Value) -> RenderRequest {
    secret["url"] = url.into();
    RenderRequest { repositories: repositories(&[secret], config), ..app(json!({"repoURL": url, "path": "."})) }
}

#[tokio::test]
async fn https_needs_a_trusted_server_and_the_right_password_even_for_a_cached_commit() {
    let (repo, sources, identity) = (repo(), sources(), Identity::new(true));
    let server = Server::secure(&identity, None, guarded(&repo, basic(&format!("me:{PASSWORD}"))));
    let (url, trusted) = (format!("{}/app.git", server.url), json!({"127.0.0.1": identity.certificate}));
    let login = json!({"username": "me", "password": PASSWORD, "project": "default"});

    let untrusted = assert_fails(render(&sources, &app_with(&url, login.clone(), json!({}))).await, "certificate");
    assert_eq!((untrusted.kind, server.seen().len()), (SourceErrorKind::Denied, 0));
    assert_eq!(names(&sources, &app_with(&url, login, trusted.clone())).await, ["private"]);
    let unchecked = json!({"username": "me", "password": PASSWORD, "insecure": "true"});
    assert_eq!(names(&sources, &app_with(&url, unchecked, json!({}))).await, ["private"]);

    let anothers = json!({"username": "me", "password": PASSWORD, "project": "other"});
    for secret in [json!({"username": "me", "password": "hunter2"}), anothers] {
        let pinned =
            RenderRequest { revisions: vec![repo.git("rev-parse HEAD")], ..app_with(&url, secret, trusted.clone()) };
        let error = assert_fails(render(&sources, &pinned).await, "authentication required");
        assert_eq!((error.kind, error.message.contains("hunter2")), (SourceErrorKind::Denied, false));
    }
}

#[tokio::test]
async fn tokens_forced_passwords_and_passwords_in_the_url_are_sent() {
    let (repo, sources) = (repo(), sources());
    for (secret, in_url, header, is_unasked) in [
        (json!({"bearerToken": "token\n"}), "", "Bearer token".to_owned(), true),
        (json!({"username": "me", "password": "p", "forceHttpBasicAuth": "true"}), "", basic("me:p"), true),
        (json!({"password": "token"}), "", basic("x-access-token:token"), false),
        (json!({}), "me:p%40ss@", basic("me:p@ss"), false),
    ] {
        let server = Server::plain(guarded(&repo, header.clone()));
        let url = server.url.replace("://", &format!("://{in_url}")) + "/app";
        assert_eq!(names(&sources, &app_with(&url, secret, json!({}))).await, ["private"]);
        assert_eq!(server.seen()[0].header("authorization") == header, is_unasked);
    }
    let unbuilt = app_with("https://git.invalid/app", json!({"useAzureWorkloadIdentity": "true"}), json!({}));
    assert_fails(render(&sources, &unbuilt).await, "useAzureWorkloadIdentity is not supported");
    let injected =
        app_with("https://git.invalid/app", json!({"bearerToken": "a\n[core]\nsshCommand=false"}), json!({}));
    assert_fails(render(&sources, &injected).await, "contain a control character");
}

#[tokio::test]
async fn a_client_certificate_and_a_proxy_are_used() {
    let (repo, sources, own, client) = (repo(), sources(), Identity::new(true), Identity::new(false));
    let server = Server::secure(&own, Some(&client), guarded(&repo, String::new()));
    let (url, trusted) = (format!("{}/app", server.url), json!({"127.0.0.1": own.certificate}));
    assert!(render(&sources, &app_with(&url, json!({}), trusted.clone())).await.is_err());
    let secret = json!({"tlsClientCertData": client.certificate, "tlsClientCertKey": client.key});
    assert_eq!(names(&sources, &app_with(&url, secret, trusted)).await, ["private"]);

    let proxy = Server::plain(guarded(&repo, String::new()));
    assert_eq!(
        names(&sources, &app_with("http://git.invalid/app", json!({"proxy": proxy.url}), json!({}))).await,
        ["private"]
    );
}

#[tokio::test]
async fn a_github_app_signs_for_a_token_once() {
    let (repo, sources) = (repo(), sources());
    run("openssl", repo.path(), "genrsa -traditional -out key 2048");
    let git = guarded(&repo, basic("x-access-token:installed"));
    let server = Server::plain(move |request| match (request.method.as_str(), request.target.as_str()) {
        ("GET", "/api/v3/repos/org/app/installation") => answer("200 OK", r#"{"id": 9}"#),
        ("POST", "/api/v3/app/installations/9/access_tokens") => answer("201 Created", r#"{"token": "installed"}"#),
        _ => git(request),
    });
    let key = fs::read_to_string(repo.path().join("key")).unwrap();
    let secret = json!({"githubAppID": "7", "githubAppPrivateKey": key, "githubAppEnterpriseBaseUrl": format!("{}/api/v3", server.url)});
    assert_eq!(
        names(&sources, &app_with(&format!("{}/org/app.git", server.url), secret, json!({}))).await,
        ["private"]
    );

    let grants: Vec<_> =
        server.seen().into_iter().filter(|request| request.target.ends_with("access_tokens")).collect();
    assert_eq!(grants.len(), 1);
    let (claim, signature) =
        grants[0].header("authorization").strip_prefix("Bearer ").unwrap().rsplit_once('.').unwrap();
    fs::write(repo.path().join("claim"), claim).unwrap();
    fs::write(repo.path().join("signature"), BASE64_URL_SAFE_NO_PAD.decode(signature).unwrap()).unwrap();
    assert_eq!(run("openssl", repo.path(), "dgst -sha256 -prverify key -signature signature claim"), "Verified OK");
    let claim: Value =
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claim.split('.').nth(1).unwrap()).unwrap()).unwrap();
    assert_eq!(claim["iss"], "7");
}

#[tokio::test]
async fn ssh_takes_the_secrets_key_and_the_known_hosts() {
    // `scripts/install-test-tools` keeps it off the PATH.
    let Some(sshd) = program("../envs/ssh/bin/sshd") else { return };
    let (repo, sources) = (repo(), sources());
    for name in ["host", "client", "stranger"] {
        run("ssh-keygen", repo.path(), &format!("-q -t ed25519 -N  -f {name}"));
    }
    // In namespaces of its own the server is the user `git`, and needs no account on this machine.
    repo.write(&[("passwd", "git:x:4242:4242::/:/bin/sh\n")]);
    let (_daemon, port) = Daemon::listening(|port| {
        let enter = "mount --bind passwd /etc/passwd && exec unshare --map-user=4242 --map-group=4242 \"$@\"";
        let mut command = Command::new("unshare");
        command.current_dir(repo.path()).args(["--map-root-user", "--mount", "sh", "-c", enter, "sh"]).arg(&sshd);
        command.args(["-D", "-f", "/dev/null", "-oStrictModes=no", "-oPidFile=none", "-oPerSourcePenalties=no"]);
        command.arg("-h").arg(repo.path().join("host")).arg(format!("-oListenAddress=127.0.0.1:{port}"));
        command.arg(format!("-oAuthorizedKeysFile={}/client.pub", repo.path().display()));
        command
    })
    .await;
    let read = |name: &str| fs::read_to_string(repo.path().join(name)).unwrap();
    let app = |key, host: &str, insecure| {
        let secret = json!({"sshPrivateKey": read(key).trim(), "insecure": insecure});
        let hosts = json!({"ssh_known_hosts": format!("[127.0.0.1]:{port} {}", read(&format!("{host}.pub")))});
        app_with(&format!("ssh://git@127.0.0.1:{port}{}", repo.path().display()), secret, hosts)
    };
    assert_fails(render(&sources, &app("client", "stranger", "false")).await, "Host key verification failed");
    assert_fails(render(&sources, &app("stranger", "host", "false")).await, "Permission denied");
    assert_eq!(names(&sources, &app("client", "host", "false")).await, ["private"]);
    assert_eq!(names(&sources, &app("client", "stranger", "true")).await, ["private"]);
}
