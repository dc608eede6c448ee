//! git artifacts, from real repositories that `git http-backend` and `sshd` serve on loopback.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::server::{Seen, Server, answer};
use crate::step::{Run, Step, secret, with};
use crate::tools::{self, Daemon, Minio};

const PASSWORD: &str = r#"pass "word" \#"#;

fn git(step: &Step, folder: &str, arguments: &str) -> String {
    let mut command = Command::new("git");
    command.envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")]).current_dir(step.path(folder));
    let output =
        command.args(["-c", "user.name=t", "-c", "user.email=t@test"]).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{arguments}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

fn commit(repos: &Step, repo: &str, text: &str) -> String {
    fs::write(repos.path(repo).join("file"), text).unwrap();
    git(repos, repo, "add file");
    git(repos, repo, &format!("commit -m {text}"));
    git(repos, repo, "rev-parse HEAD")
}

/// `app` has the commits `first` (tagged `v1`), `second` and `third` on `main`, `topic` on a branch and `review` on
/// `refs/pull/1`.
fn repositories() -> Step {
    let repos = Step::new();
    git(&repos, "", "init -b main app");
    commit(&repos, "app", "first");
    git(&repos, "app", "tag -a v1 -m v1");
    for (text, name) in [("topic", "refs/heads/topic"), ("review", "refs/pull/1")] {
        git(&repos, "app", "checkout --detach v1");
        git(&repos, "app", &format!("update-ref {name} {}", commit(&repos, "app", text)));
    }
    git(&repos, "app", "checkout main");
    commit(&repos, "app", "second");
    commit(&repos, "app", "third");
    repos
}

/// Makes the repository `name`, whose submodule `sub` is at `url` and has the last commit of the repository `inner`.
fn with_submodule(repos: &Step, name: &str, url: &str, inner: &str) {
    git(repos, "", &format!("init -b main {name}"));
    fs::write(repos.path(name).join(".gitmodules"), format!("[submodule \"sub\"]\npath = sub\nurl = {url}\n")).unwrap();
    git(repos, name, &format!("update-index --add --cacheinfo 160000,{},sub", git(repos, inner, "rev-parse HEAD")));
    git(repos, name, "add .gitmodules");
    commit(repos, name, name);
}

/// Serves `/open/NAME` to anyone and `/private/NAME` to one user, and sends `/moved/` to another name of this machine.
async fn serve(repos: &Step) -> Server {
    let root = repos.path("");
    let logins = [format!("user:{PASSWORD}"), "token:".into(), ":token".into()];
    let logins = logins.map(|login| format!("Basic {}", BASE64_STANDARD.encode(login)));
    Server::answering(move |seen| {
        let (area, rest) = seen.line.split_once(" /").unwrap().1.split_once('/').unwrap();
        let is_known = logins.iter().any(|login| seen.header("Authorization") == Some(login));
        match area {
            "private" if !is_known => answer("401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"test\"", ""),
            "moved" => {
                let host = seen.header("Host").unwrap().replace("127.0.0.1", "localhost");
                answer(&format!("301 Moved\r\nLocation: http://{host}/private/{rest}"), "")
            }
            _ => backend(root.to_str().unwrap(), rest, seen),
        }
    })
    .await
}

fn backend(root: &str, target: &str, seen: &Seen) -> Vec<u8> {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let variables = [
        ("GIT_PROJECT_ROOT", root),
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("GIT_PROTOCOL", seen.header("Git-Protocol").unwrap_or_default()),
        ("REQUEST_METHOD", seen.line.split(' ').next().unwrap()),
        ("PATH_INFO", &format!("/{path}")),
        ("QUERY_STRING", query),
        ("CONTENT_TYPE", seen.header("Content-Type").unwrap_or_default()),
        ("HTTP_CONTENT_ENCODING", seen.header("Content-Encoding").unwrap_or_default()),
    ];
    let mut command = Command::new("git");
    command.arg("http-backend").envs(variables).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(&seen.body).unwrap();
    let output = child.wait_with_output().unwrap().stdout;
    let end = output.windows(4).position(|window| window == b"\r\n\r\n").unwrap();
    let head = String::from_utf8_lossy(&output[..end]);
    answer(&head.strip_prefix("Status: ").map_or(format!("200 OK\r\n{head}"), str::to_owned), &output[end + 4..])
}

async fn clone(repo: &str, more: Value) -> Result<Step, String> {
    let run = Run::new();
    let cloned = run.load(json!({"git": with(json!({"repo": repo}), more)})).await;
    assert!(run.home.list("artifacts").is_empty(), "credentials are left behind");
    cloned
}

#[tokio::test]
async fn a_revision_is_a_branch_a_tag_a_hash_or_a_fetched_ref() {
    let repos = repositories();
    let url = serve(&repos).await.url("/open/app");
    let second = git(&repos, "app", "rev-parse main~");
    for (more, text) in [
        (json!({}), "third"),
        (json!({"branch": "topic"}), "third"),
        (json!({"branch": "topic", "singleBranch": true}), "topic"),
        (json!({"revision": "topic", "depth": 1}), "topic"),
        (json!({"revision": "v1"}), "first"),
        (json!({"revision": "main~1", "depth": 0}), "second"),
        (json!({"revision": second[..8]}), "second"),
        (json!({"revision": second, "depth": 1}), "second"),
        (json!({"revision": "pr/1", "fetch": ["+refs/pull/*:refs/remotes/pr/*"]}), "review"),
    ] {
        let step = clone(&url, more.clone()).await.unwrap();
        assert_eq!(step.read("in/file"), text, "{more}");
        assert_eq!(git(&step, "in", "status --porcelain"), "");
    }
    assert!(clone(&url, json!({"revision": "pr/1"})).await.unwrap_err().contains(r#"revision "pr/1" is not in"#));
}

#[tokio::test]
async fn depth_and_single_branch_limit_what_is_cloned() {
    let repos = repositories();
    let url = serve(&repos).await.url("/open/app");
    let step =
        clone(&url, json!({"depth": 2, "singleBranch": true, "branch": "main", "revision": "main"})).await.unwrap();
    assert_eq!(git(&step, "in", "rev-list --count HEAD"), "2");
    assert!(!git(&step, "in", "branch --all").contains("topic"));
    assert!(clone(&url, json!({"singleBranch": true})).await.unwrap_err().ends_with("without a branch specified"));
}

#[tokio::test]
async fn an_empty_repository_is_cloned_and_a_missing_one_is_named() {
    let repos = Step::new();
    git(&repos, "", "init empty");
    let server = serve(&repos).await;
    assert_eq!(clone(&server.url("/open/empty"), json!({"revision": "main"})).await.unwrap().list("in"), [".git"]);
    let error = clone(&server.url("/open/none"), json!({})).await.unwrap_err();
    assert!(error.contains("/open/none: git clone failed: ") && error.ends_with("not found"), "{error}");
}

#[tokio::test]
async fn a_password_reaches_nested_submodules_and_is_left_nowhere() {
    let repos = repositories();
    with_submodule(&repos, "middle", "../app", "app");
    with_submodule(&repos, "outer", "../middle", "middle");
    let url = serve(&repos).await.url("/private/outer");
    let login = json!({"usernameSecret": secret("user\n"), "passwordSecret": secret(PASSWORD)});
    let step = clone(&url, login.clone()).await.unwrap();
    assert_eq!(git(&step, "in/sub/sub", "show HEAD:file"), "third");
    assert_eq!(git(&step, "in", "remote get-url origin"), url);
    assert!(clone(&url, with(login, json!({"disableSubmodules": true}))).await.unwrap().list("in/sub").is_empty());

    clone(&url, json!({"passwordSecret": secret("token")})).await.unwrap();
    let step = clone(&url.replace("//", "//token@"), json!({})).await.unwrap();
    let search = Command::new("grep").args(["-rlE", "token@|machine 127"]).arg(step.path("")).output().unwrap();
    assert_eq!((search.status.code(), search.stdout), (Some(1), Vec::new()));
}

#[tokio::test]
async fn a_password_is_shown_in_no_error_and_follows_no_redirect_to_another_host() {
    let repos = repositories();
    let server = serve(&repos).await;
    let login = json!({"usernameSecret": secret("user"), "passwordSecret": secret(PASSWORD)});
    assert!(clone(&server.url("/moved/app"), login).await.unwrap_err().contains("authentication required"));
    let elsewhere: Vec<_> = server.seen().into_iter().filter(|seen| seen.line.contains("/private/")).collect();
    assert!(!elsewhere.is_empty() && elsewhere.iter().all(|seen| seen.header("Authorization").is_none()));

    let error = clone(&server.url("/private/app").replace("//", "//user:hidden@"), json!({})).await.unwrap_err();
    assert!(error.contains("authentication required") && !error.contains("hidden"), "{error}");
}

#[tokio::test]
async fn no_field_is_an_option_and_no_submodule_reads_this_machine() {
    let repos = repositories();
    with_submodule(&repos, "local", repos.path("app").to_str().unwrap(), "app");
    let server = serve(&repos).await;
    let option = format!("--upload-pack=touch {}", repos.path("ran").display());
    for field in ["repo", "revision", "branch", "fetch"] {
        let value = if field == "fetch" { json!([option]) } else { json!(option) };
        let error = Run::new()
            .load(json!({"git": with(json!({"repo": server.url("/open/app")}), json!({field: value}))}))
            .await;
        assert!(error.unwrap_err().contains(&format!("{field}: ")));
    }
    assert!(server.seen().is_empty() && !repos.path("ran").exists());
    assert!(clone(&server.url("/open/local"), json!({})).await.unwrap_err().contains("transport 'file' not allowed"));
}

#[tokio::test]
async fn a_server_that_fails_once_is_asked_again() {
    let (repos, mut is_first) = (repositories(), true);
    let root = repos.path("");
    let server = Server::answering(move |seen| match std::mem::take(&mut is_first) {
        true => answer("503 Service Unavailable", ""),
        false => backend(root.to_str().unwrap(), seen.line.split_once(" /").unwrap().1, seen),
    });
    assert_eq!(clone(&server.await.url("/app"), json!({})).await.unwrap().read("in/file"), "third");
}

#[tokio::test]
async fn a_certificate_is_checked_unless_told_not_to() {
    // It has no repositories, but it can say so only over a connection that was accepted.
    let Some(server) = Minio::start_with_tls().await else { return };
    let url = format!("https://{}/app", server.endpoint());
    assert!(clone(&url, json!({})).await.unwrap_err().contains("certificate"));
    assert!(clone(&url, json!({"insecureSkipTLS": true})).await.unwrap_err().contains("returned error: 4"));
}

#[tokio::test]
async fn ssh_takes_the_given_key_and_checks_the_host_unless_told_not_to() {
    let (Some(sshd), Some(keygen)) = (tools::optional("sshd"), tools::optional("ssh-keygen")) else { return };
    let repos = repositories();
    for name in ["host", "client", "stranger"] {
        tools::run(&keygen, &repos.path(""), &format!("-q -t ed25519 -N  -f {name}"));
    }
    let daemon = Daemon::start(|port| {
        let mut command = Command::new(&sshd);
        command.args(["-D", "-f", "/dev/null", "-oStrictModes=no", "-oPidFile=none", "-h"]).arg(repos.path("host"));
        command.arg(format!("-oListenAddress=127.0.0.1:{port}"));
        command.arg(format!("-oAuthorizedKeysFile={}", repos.path("client.pub").display()));
        command
    });
    let (daemon, user) = (daemon.await, tools::run("id".as_ref(), &repos.path(""), "-un"));
    let url = format!("ssh://{user}@127.0.0.1:{}{}", daemon.port, repos.path("app").display());
    let known = repos.path("known hosts");
    let load = async |key, unchecked| {
        let git = json!({"repo": url, "sshPrivateKeySecret": secret(repos.read(key).trim()), "insecureIgnoreHostKey": unchecked});
        Run::with_environment(&[("SSH_KNOWN_HOSTS", known.to_str().unwrap())]).load(json!({"git": git})).await
    };
    assert!(load("client", false).await.unwrap_err().contains("Host key verification failed"));
    assert!(load("stranger", true).await.unwrap_err().contains("Permission denied"));
    assert_eq!(load("client", true).await.unwrap().read("in/file"), "third");
    fs::write(&known, format!("[127.0.0.1]:{} {}", daemon.port, repos.read("host.pub"))).unwrap();
    assert_eq!(load("client", false).await.unwrap().read("in/file"), "third");
    assert!(clone(&url, json!({})).await.unwrap_err().contains("sshPrivateKeySecret: it is required"));
}
