//! Chart repositories.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_gitops::render::RenderRequest;
use tiphys_source::{Options, Sources};

use crate::harness::{
    ECHO, Repo, app, assert_fails, chart_yaml, names, objects, options, packed_chart, program, render, repositories,
    run, sources,
};
use crate::servers::{Identity, Request, Server, answer, ask_for_password, basic};

/// The files of a chart repository, with an index that Helm wrote.
#[derive(Clone)]
struct Shelf(Arc<Mutex<Repo>>);

impl Shelf {
    fn new(versions: &[&str], more_arguments: &str) -> Option<Self> {
        program("helm")?;
        let shelf = Self(Arc::new(Mutex::new(Repo::new(&[]))));
        shelf.publish(versions, more_arguments);
        Some(shelf)
    }

    fn publish(&self, versions: &[&str], more_arguments: &str) {
        let folder = self.0.lock().unwrap();
        for version in versions {
            std::fs::write(folder.path().join(format!("db-{version}.tgz")), packed_chart("db", version)).unwrap();
        }
        run(program("helm").unwrap(), folder.path(), format!("repo index . {more_arguments}").trim());
    }

    /// Serves below `/stable`, to requests with this `Authorization` header.
    fn serve(&self, authorization: String) -> impl Fn(&Request) -> Vec<u8> + use<> {
        let shelf = self.clone();
        move |request| match std::fs::read(
            shelf.0.lock().unwrap().path().join(request.target.trim_start_matches("/stable/")),
        ) {
            _ if request.header("authorization") != authorization => ask_for_password(),
            Ok(file) => answer("200 OK", file),
            Err(_) => answer("404 Not Found", ""),
        }
    }
}

fn login(url: &str) -> Value {
    json!({"url": url, "type": "helm", "name": "stable", "username": "me", "password": "hunter2"})
}

#[tokio::test]
async fn a_chart_is_chosen_by_version_or_range_and_downloaded_once() {
    let Some(shelf) = Shelf::new(&["1.2.0", "1.10.0", "2.0.0-rc.1"], "") else { return };
    let (own, client, sources) = (Identity::new(true), Identity::new(false), sources());
    let server = Server::secure(&own, Some(&client), shelf.serve(basic("me:hunter2")));
    let url = format!("{}/stable", server.url);
    let mut secret = login(&url);
    (secret["tlsClientCertData"], secret["tlsClientCertKey"]) = (client.certificate.into(), client.key.into());
    let known = repositories(&[secret], json!({"127.0.0.1": own.certificate}));
    let chart = |name, version| {
        let source = json!({"repoURL": format!("{url}/"), "chart": name, "targetRevision": version, "helm": {"valueFiles": ["values-big.yaml"]}});
        RenderRequest { repositories: Arc::clone(&known), ..app(source) }
    };
    for (wanted, version) in [("1.2.0", "1.2.0"), ("*", "1.10.0"), ("1.x", "1.10.0"), ("2.0.0-rc.1", "2.0.0-rc.1")] {
        let rendered = render(&sources, &chart("db", wanted)).await.unwrap();
        let object = rendered.objects().next().unwrap();
        assert_eq!((rendered.revisions(), &object["values"]), (vec![version.to_owned()], &json!({"size": "big"})));
        assert_eq!(object["metadata"]["name"], format!("db-{version}"));
    }
    assert_eq!((sources.statistics().fetches, sources.statistics().renders), (3, 3));
    objects(&sources, &RenderRequest { hard_refresh: true, ..chart("db", "1.2.0") }).await;
    assert_eq!(sources.statistics().fetches, 4);

    assert_fails(render(&sources, &chart("db", "9.0.0")).await, "no version matches \"9.0.0\" among 3 versions");
    assert_fails(render(&sources, &chart("other", "*")).await, "chart 'other' not found in index");
    assert_fails(
        render(&sources, &RenderRequest { repositories: Arc::default(), ..chart("db", "1.2.0") }).await,
        "cannot trust",
    );
    assert_eq!(sources.check(&known.all()[0], &known).await, Ok(()));
}

#[tokio::test]
async fn credentials_go_to_another_server_only_when_the_app_says_so() {
    let Some(shelf) = Shelf::new(&["1.0.0"], "") else { return };
    let [index, downloads] = [(); 2].map(|()| Server::plain(shelf.serve(basic("me:hunter2"))));
    shelf.publish(&[], &format!("--url {}/stable", downloads.url));
    let url = format!("{}/stable", index.url);
    let chart = |passes| {
        let source =
            json!({"repoURL": url, "chart": "db", "targetRevision": "1.0.0", "helm": {"passCredentials": passes}});
        RenderRequest { repositories: repositories(&[login(&url)], json!({})), ..app(source) }
    };
    assert_fails(render(&sources(), &chart(false)).await, "401 Unauthorized");
    assert_eq!(downloads.seen()[0].header("authorization"), "");
    assert_eq!(names(&sources(), &chart(true)).await, ["db-1.0.0"]);
}

#[tokio::test]
async fn dependencies_follow_the_lock_or_else_the_newest_version_and_the_projects_rules() {
    let Some(shelf) = Shelf::new(&["1.0.0"], "") else { return };
    let server = Server::plain(shelf.serve(basic("me:hunter2")));
    let url = format!("{}/stable", server.url);
    let declaring = |repository: &str, version| {
        chart_yaml("app", "0.1.0")
            + &format!("dependencies:\n- {{name: db, version: '{version}', repository: '{repository}'}}")
    };
    let repo = Repo::new(&[("Chart.yaml", &declaring(&url, "^1")), ("templates/echo.yaml", ECHO)]);
    let sources = Sources::new(Options { remote_lifetime: Duration::ZERO, ..options() }).unwrap();
    let app = RenderRequest { repositories: repositories(&[login(&url)], json!({})), ..repo.app(json!({"path": "."})) };
    assert_eq!(names(&sources, &app).await, ["db-1.0.0", "app-0.1.0"]);
    assert_eq!(
        (render(&sources, &app).await.unwrap().expires_in, sources.statistics().renders),
        (Some(Duration::ZERO), 1)
    );
    shelf.publish(&["1.1.0"], "");
    assert_eq!(names(&sources, &app).await[0], "db-1.1.0");

    repo.commit(&[
        ("Chart.yaml", &declaring("@stable", "^1")),
        ("Chart.lock", "dependencies:\n- {name: db, version: 1.0.0}"),
    ]);
    assert_eq!(names(&sources, &app).await[0], "db-1.0.0");
    assert_eq!(render(&sources, &app).await.unwrap().expires_in, None);
    let narrow =
        Json::from_json(json!({"metadata": {"name": "default"}, "spec": {"sourceRepos": [repo.url()]}})).unwrap();
    assert_fails(
        render(&sources, &RenderRequest { project: Arc::new(narrow), ..app.clone() }).await,
        "not permitted in project",
    );

    repo.commit(&[("Chart.yaml", &declaring(&url, "^2"))]);
    assert_fails(render(&sources, &app).await, "(Chart.lock) is out of sync");
    std::fs::create_dir(repo.path().join("charts")).unwrap();
    std::fs::write(repo.path().join("charts/db-2.0.0.tgz"), packed_chart("db", "2.0.0")).unwrap();
    repo.commit(&[]);
    assert_eq!(names(&sources, &app).await[0], "db-2.0.0");
}
