//! What a target revision means in git, and how often the server is asked.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tiphys_gitops::render::{RevisionQuery, SourceErrorKind};
use tiphys_gitops::repository::Repositories;
use tiphys_source::{Options, Sources};

use crate::harness::{Repo, app, assert_fails, config_map, names, options, render, sources};
use crate::servers::{Server, answer, serve_git};

fn commit_named(repo: &Repo, name: &str) -> String {
    repo.commit(&[("a.yaml", &config_map(name))])
}

#[tokio::test]
async fn every_spelling_of_a_revision_gives_its_commit_and_its_files() {
    let (repo, sources) = (Repo::new(&[]), sources());
    let mut commits = std::collections::BTreeMap::new();
    for (name, mark) in [
        ("untagged", "status"),
        ("one", "tag v1.0.0"),
        ("annotated", "tag -a -m release v1.10.0"),
        ("lower", "tag v1.9.0"),
        ("candidate", "tag v1.11.0-rc.1"),
        ("prefixed", "tag shop/v2.1.0"),
        ("topic", "branch feature/topic"),
        ("review", "update-ref refs/pull/7/head HEAD"),
        ("last", "status"),
    ] {
        commits.insert(name, commit_named(&repo, name));
        repo.git(mark);
    }
    let (tag_id, upper) = (repo.git("rev-parse v1.10.0"), commits["lower"].to_uppercase());
    for (revision, prefix, name) in [
        ("", "", "last"),
        ("HEAD", "", "last"),
        ("main", "", "last"),
        ("feature/topic", "", "topic"),
        ("refs/heads/feature/topic", "", "topic"),
        ("refs/pull/7/head", "", "review"),
        ("v1.0.0", "", "one"),
        ("v1.10.0", "", "annotated"),
        (&tag_id, "", "annotated"),
        ("1.*", "", "annotated"),
        (">=1.0.0 <1.10", "", "lower"),
        (">=1.0.0-0", "", "candidate"),
        ("2.x", "shop/", "prefixed"),
        ("v2.1.0", "shop/", "prefixed"),
        (&upper, "", "lower"),
        (&commits["untagged"][..9], "", "untagged"),
    ] {
        let app = repo.app(json!({"path": ".", "targetRevision": revision, "tagPrefix": prefix}));
        let rendered = render(&sources, &app).await.unwrap();
        assert_eq!(rendered.objects().next().unwrap()["metadata"]["name"], name, "{revision}");
        assert_eq!(rendered.revisions(), [commits[name].clone()], "{revision}");
    }
    for revision in ["absent", "3.x", "--upload-pack=false", "abcdef1", &"1".repeat(40)] {
        let failed = render(&sources, &repo.app(json!({"path": ".", "targetRevision": revision}))).await;
        let error = assert_fails(failed, &format!("unable to resolve '{revision}' to a commit SHA"));
        assert_eq!(error.kind, SourceErrorKind::UnknownRevision);
    }
}

#[tokio::test]
async fn one_listing_serves_a_whole_poll_and_never_hides_a_push() {
    let (repo, sources, none) = (Repo::new(&[]), sources(), Repositories::default());
    let query =
        |revision: &str| RevisionQuery { repo_url: repo.url(), target_revision: revision.into(), ..Default::default() };
    let (head, queries) = (repo.git("rev-parse HEAD"), ["", "HEAD", "main"].map(query));
    let answers = join_all(queries.iter().map(|query| sources.resolve(query, &none, Duration::ZERO))).await;
    assert_eq!((answers, sources.statistics().listings), (vec![Ok(head.clone()); 3], 1));

    let pushed = repo.commit(&[]);
    assert_eq!(sources.resolve(&query("main"), &none, Duration::MAX).await, Ok(head));
    assert_eq!(sources.resolve(&query("main"), &none, Duration::ZERO).await, Ok(pushed.clone()));
    repo.git("branch new");
    assert_eq!(sources.resolve(&query("new"), &none, Duration::MAX).await, Ok(pushed));
}

#[tokio::test]
async fn an_outage_is_an_error_with_its_cause_and_ends_unaided() {
    let (repo, sources) = (Repo::new(&[]), sources());
    let (is_down, path) = (Arc::new(AtomicBool::new(true)), repo.path().to_owned());
    let server = Server::plain({
        let is_down = Arc::clone(&is_down);
        move |request| if is_down.load(Ordering::SeqCst) { answer("503 Busy", "") } else { serve_git(&path, request) }
    });
    for revision in ["main".to_owned(), commit_named(&repo, "a")].into_iter().rev() {
        is_down.store(true, Ordering::SeqCst);
        let app = app(json!({"repoURL": format!("{}/app.git", server.url), "path": ".", "targetRevision": revision}));
        assert!(assert_fails(render(&sources, &app).await, "503").is_transient());
        is_down.store(false, Ordering::SeqCst);
        assert_eq!(names(&sources, &app).await, ["a"]);
    }
}

#[tokio::test]
async fn a_server_that_gives_no_commit_by_its_id_is_fetched_whole() {
    let repo = Repo::new(&[]);
    let [old, _] = ["old", "new"].map(|name| commit_named(&repo, name));
    repo.git("update-server-info");
    let files = repo.path().join(".git");
    let dumb = Server::plain(move |request| {
        let file = std::fs::read(files.join(request.target[1..].split('?').next().unwrap()));
        file.map_or_else(|_| answer("404 Not Found", ""), |file| answer("200 OK", file))
    });
    assert_eq!(
        names(&sources(), &app(json!({"repoURL": dumb.url, "path": ".", "targetRevision": old}))).await,
        ["old"]
    );
}

#[tokio::test]
async fn urls_that_could_run_or_read_something_else_are_refused() {
    let repo = Repo::new(&[]);
    let in_pod = Sources::new(Options { allow_file_urls: false, ..options() }).unwrap();
    for (url, cause) in [
        (repo.url().as_str(), "not allowed in a pod"),
        (repo.path().to_str().unwrap(), "not allowed in a pod"),
        ("--upload-pack=false", "is not the URL of a git repository"),
        ("ext::false", "is not the URL of a git repository"),
        ("ftp://127.0.0.1/app", "is not the URL of a git repository"),
        (
            "https://me:hunter2@git.invalid/team/%2e%2e/other",
            "\"https://***@git.invalid/team/%2e%2e/other\" may not contain",
        ),
        ("git@git.invalid:app", "needs a Secret with an sshPrivateKey"),
    ] {
        let error = assert_fails(render(&in_pod, &app(json!({"repoURL": url, "path": "."}))).await, cause);
        assert!(!error.message.contains("hunter2"));
    }
}

#[tokio::test]
async fn a_submodule_is_fetched_only_by_the_apps_that_enter_it() {
    let library = Repo::new(&[("base/a.yaml", &config_map("pinned"))]);
    let (pinned, relative) = (library.git("rev-parse HEAD"), library.path().file_name().unwrap().display());
    library.commit(&[("base/a.yaml", &config_map("later"))]);
    let declared = format!(
        "[submodule \"a\"]\npath = vendor/lib\nurl = ../{relative}\n[submodule \"b\"]\npath = gone\nurl = ../gone\n"
    );
    let repo = Repo::new(&[(".gitmodules", &declared), ("own/a.yaml", &config_map("own"))]);
    repo.git(&format!(
        "update-index --add --cacheinfo 160000,{pinned},vendor/lib --cacheinfo 160000,{},gone",
        "1".repeat(40)
    ));
    repo.git("commit -m submodules");
    let sources = sources();
    assert_eq!(names(&sources, &repo.app(json!({"path": "own"}))).await, ["own"]);
    assert_eq!(sources.statistics().fetches, 1);
    assert_eq!(names(&sources, &repo.app(json!({"path": "vendor/lib/base"}))).await, ["pinned"]);
    assert_fails(render(&sources, &repo.app(json!({"path": "gone"}))).await, "submodule gone: cannot fetch");

    let path = repo.path().to_owned();
    repo.write(&[(".gitmodules", &format!("[submodule \"a\"]\npath = vendor/lib\nurl = {}\n", library.url()))]);
    repo.git("commit -m local .gitmodules");
    let server = Server::plain(move |request| serve_git(&path, request));
    let remote = app(json!({"repoURL": format!("{}/app", server.url), "path": "vendor/lib/base"}));
    assert_fails(render(&sources, &remote).await, "may not have a submodule on this machine");
}
