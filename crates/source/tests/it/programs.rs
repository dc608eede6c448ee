//! The caps on the programs that are called, shown with a script in place of Helm.
#![cfg(target_os = "linux")]

use std::fs;
use std::time::Duration;

use serde_json::json;
use tiphys_gitops::render::{RenderRequest, SourceErrorKind};
use tiphys_source::{Options, Sources};

use crate::harness::{Repo, assert_fails, objects, options, render, run, wait_until};

/// The repository is also the folder of the script, and stands for `$HERE` in it.
fn with_helm(script: &str, mut options: Options) -> (Repo, Sources, RenderRequest) {
    let repo = Repo::new(&[("chart/Chart.yaml", "")]);
    repo.write(&[("script", &format!("#!/bin/sh\nHERE={}\n{script}", repo.path().display()))]);
    // A file that this process wrote may still be open in the child of another test, and could not be run.
    run("install", repo.path(), "script helm");
    let path = options.variables["PATH"].display().to_string();
    options.variables.insert("PATH".into(), format!("{}:{path}", repo.path().display()).into());
    let app = repo.app(json!({"path": "chart"}));
    (repo, Sources::new(options).unwrap(), app)
}

async fn wait_until_its_child_is_gone(repo: &Repo) {
    let id = fs::read_to_string(repo.path().join("child")).unwrap();
    let state = || fs::read_to_string(format!("/proc/{}/stat", id.trim())).unwrap_or_default();
    wait_until("the child is gone", || state().is_empty() || state().contains(") Z ")).await;
}

const LEAVE_A_CHILD: &str = "sleep 600 & echo $! >$HERE/new && mv $HERE/new $HERE/child\n";

#[tokio::test]
async fn a_program_sees_none_of_our_variables_and_leaves_no_child_or_file() {
    let script = format!("{LEAVE_A_CHILD}echo \"{{kind: A, home: $HOME, ours: '$CARGO_MANIFEST_DIR'}}\"");
    let (repo, sources, app) = with_helm(&script, options());
    let object = objects(&sources, &app).await.remove(0);
    assert_eq!(object["ours"], "");
    wait_until_its_child_is_gone(&repo).await;
    wait_until("its home is gone", || !fs::exists(object["home"].as_str().unwrap()).unwrap()).await;
}

#[tokio::test]
async fn a_caller_that_gives_up_takes_the_programs_with_it() {
    let (repo, sources, app) = with_helm(&format!("{LEAVE_A_CHILD}wait"), options());
    tokio::select! {
        ended = sources.render(&app) => panic!("{ended:?}"),
        () = wait_until("it has started", || repo.path().join("child").exists()) => {}
    }
    wait_until_its_child_is_gone(&repo).await;
}

#[tokio::test]
async fn time_and_output_have_limits() {
    let (repo, sources, app) =
        with_helm("exec sleep 600", Options { timeout: Duration::from_millis(100), ..options() });
    let slow = sources.render_working_tree(&app, &repo.url(), repo.path()).await;
    assert_eq!(assert_fails(slow, "helm did not finish within the limit of 100ms").kind, SourceErrorKind::Limit);
    let (_repo, sources, app) = with_helm("exec yes", options());
    assert_fails(render(&sources, &app).await, "the output of helm is larger than the limit of 64 MiB");
}

#[tokio::test]
async fn no_more_programs_run_at_once_than_is_allowed() {
    let script = "mkdir $HERE/busy && sleep 0.05 && rmdir $HERE/busy";
    let (_repo, sources, app) = with_helm(script, Options { parallelism: 1, ..options() });
    let apps = ["a", "b", "c", "d"].map(|name| RenderRequest { app_name: name.into(), ..app.clone() });
    futures_util::future::join_all(apps.iter().map(|app| objects(&sources, app))).await;
    assert_eq!(sources.statistics().renders, 4);
}
