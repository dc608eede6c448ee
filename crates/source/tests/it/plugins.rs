//! Config management plugins, in the real `argocd-cmp-server`.

use std::os::unix::net::UnixStream;
use std::process::Command;

use serde_json::{Value, json};
use tiphys_api::cd::ApplicationSourceType;
use tiphys_gitops::render::RenderRequest;
use tiphys_source::{Options, Sources};

use crate::harness::{
    Repo, app, assert_fails, config_map, names, objects, options, program, render, repositories, wait_until,
};
use crate::servers::{Daemon, Server, basic, serve_git};

/// Starts a sidecar whose socket is in `home`.
async fn sidecar(home: &Repo, name: &str, spec: Value) -> Option<Daemon> {
    let plugin = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "ConfigManagementPlugin", "metadata": {"name": name}, "spec": spec});
    home.write(&[(&format!("{name}/plugin.yaml"), &plugin.to_string())]);
    let mut command = Command::new(program("argocd")?);
    command.env("ARGOCD_BINARY_NAME", "argocd-cmp-server").env("ARGOCD_PLUGINSOCKFILEPATH", home.path());
    command.env("ARGOCD_CMP_WORKDIR", home.path().join(name)).arg("--config-dir-path").arg(home.path().join(name));
    let daemon = Daemon::start(&mut command);
    wait_until("the sidecar listens", || UnixStream::connect(home.path().join(format!("{name}.sock"))).is_ok()).await;
    Some(daemon)
}

fn sources_with(home: &Repo) -> Sources {
    Sources::new(Options { plugin_sockets: home.path().into(), ..options() }).unwrap()
}

#[tokio::test]
async fn a_named_plugin_gets_the_repository_its_variables_and_the_credentials_that_it_asks_for() {
    let home = Repo::new(&[]);
    let spec = json!({"generate": {"command": ["sh", "generate"]}, "provideGitCreds": true});
    let Some(_sidecar) = sidecar(&home, "script", spec).await else { return };
    let script = "test -z \"$ARGOCD_ENV_FAIL\" || { echo \"no luck with $GIT_CONFIG_VALUE_0\" >&2; exit 1; }\n\
                  echo \"kind: ConfigMap\nparameters: $ARGOCD_APP_PARAMETERS\nsize: $(wc -c <link)\n\
                  seen: $ARGOCD_APP_NAME $KUBE_VERSION $ARGOCD_ENV_WHERE $PARAM_A_B $PARAM_LIST_1 $PARAM_MAP_K\n\
                  git: '$(git config --get-urlmatch http.extraHeader $ARGOCD_APP_SOURCE_REPO_URL)'\"";
    // More than fits in HTTP/2's first window, even compressed.
    let big: String = std::iter::repeat_with(fastrand::alphanumeric).take(300_000).collect();
    let repo = Repo::new(&[("app/generate", script), ("app/link", "-> ../big"), ("big", &big)]);
    let path = repo.path().to_owned();
    let url = Server::plain(move |request| serve_git(&path, request)).url + "/app";
    let known = repositories(&[json!({"url": url, "username": "me", "password": "hunter2"})], json!({}));
    let with = |plugin| RenderRequest {
        repositories: known.clone(),
        ..app(json!({"repoURL": url, "path": "app", "plugin": plugin}))
    };
    let sources = sources_with(&home);

    let parameters = json!([{"name": "a-b", "string": "s"}, {"name": "list", "array": ["0", "1"]}, {"name": "map", "map": {"k": "v"}}]);
    let plugin = json!({"name": "script", "env": [{"name": "WHERE", "value": "in-$ARGOCD_APP_NAMESPACE"}], "parameters": parameters});
    let git = format!("Authorization: {}", basic("me:hunter2"));
    let expected = json!({"kind": "ConfigMap", "parameters": parameters, "size": 300_000, "seen": "shop 1.34.1 in-web s 1 v", "git": git});
    assert_eq!(objects(&sources, &with(plugin)).await, [expected]);

    let failing = with(json!({"name": "script", "env": [{"name": "FAIL", "value": "1"}]}));
    assert_fails(render(&sources, &failing).await, "no luck with Authorization: ***");
    assert_fails(render(&sources, &with(json!({"name": "../script"}))).await, "could not find cmp-server plugin");
    assert_fails(render(&sources, &with(json!({}))).await, "could not find plugin supporting");
}

#[tokio::test]
async fn a_plugin_claims_apps_by_its_rules_and_its_absence_is_no_reason_to_read_them_as_directories() {
    let home = Repo::new(&[]);
    let spec = json!({"generate": {"command": ["cat", "made.txt"]}, "discover": {"fileName": "*.txt"}});
    let Some(sidecar) = sidecar(&home, "text", spec).await else { return };
    let repo = Repo::new(&[("claimed/made.txt", &config_map("made")), ("plain/a.yaml", &config_map("plain"))]);
    let (sources, claimed) = (sources_with(&home), repo.app(json!({"path": "claimed"})));
    assert_eq!(names(&sources, &claimed).await, ["made"]);
    assert_eq!(names(&sources, &repo.app(json!({"path": "plain"}))).await, ["plain"]);

    drop(sidecar);
    assert_eq!(render(&sources, &claimed).await.unwrap().sources[0].source_type, ApplicationSourceType::Plugin);
    repo.commit(&[("claimed/made.txt", &config_map("changed"))]);
    assert!(assert_fails(render(&sources, &claimed).await, "plugin text: cannot reach its sidecar").is_transient());
}
