//! Directories of plain manifests, and what all kinds of source share.

use serde_json::json;
use tiphys_api::cd::ApplicationSourceType;
use tiphys_gitops::render::SourceErrorKind;

use crate::harness::{Repo, app, assert_fails, config_map, names, objects, render, sources};

#[tokio::test]
async fn files_are_chosen_by_extension_depth_patterns_and_marker() {
    let list = "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: listed}\n---\n---\n# nothing\n";
    let repo = Repo::new(&[
        ("app/a.yaml", &format!("{}---\n{}", config_map("a1"), config_map("a2"))),
        ("app/b.json", "\u{feff}{\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\", \"metadata\": {\"name\": \"b\"}}"),
        ("app/c/deep.yml", list),
        ("app/d.yaml", "-> ../elsewhere/d.txt"),
        ("app/dangling.yaml", "-> nowhere"),
        ("app/notes.txt", &config_map("notes")),
        ("app/skipped.yaml", &format!("# +argocd:skip-file-rendering\n{}: [", config_map("skipped"))),
        ("app/values.yaml", "replicas: 2\nkind: small\n"),
        ("app/words.yaml", "- one\n"),
        ("app/template.yaml", "{{ if .a }}\nb: [\n"),
        ("app/package.json", "{\"name\": \"site\"}"),
        ("elsewhere/d.txt", &config_map("d")),
    ]);
    let sources = sources();
    let with = |directory| repo.app(json!({"path": "./app/", "directory": directory}));
    assert_eq!(names(&sources, &with(json!({}))).await, ["a1", "a2", "b", "d"]);
    assert_eq!(names(&sources, &with(json!({"recurse": true}))).await, ["a1", "a2", "b", "listed", "d"]);
    let chosen = with(json!({"recurse": true, "include": "{*.yml,*.json}", "exclude": "b.*"}));
    let listed = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "listed"}});
    assert_eq!(objects(&sources, &chosen).await, [listed]);
}

#[tokio::test]
async fn a_wrecked_manifest_is_an_error_and_not_an_empty_render_until_it_is_mended() {
    let (repo, sources) = (Repo::new(&[]), sources());
    let app = repo.app(json!({"path": "."}));
    for (content, cause) in [
        (format!("{}data: [\n", config_map("a")), "invalid YAML"),
        ("oops: [\n".to_owned(), "invalid YAML"),
        ("404 Not Found\n".to_owned(), "it is plain text"),
        (format!("{}---\nmetadata: {{name: b}}\n", config_map("a")), "line 6: Object 'Kind' is missing"),
        ("apiVersion: v1\nmetadata: {name: a}\n".to_owned(), "Object 'Kind' is missing"),
        (format!("{}data: {{password: !!int hunter2}}\n", config_map("a")), "line 5: a value cannot be read as !!int"),
    ] {
        repo.commit(&[("a.yaml", &content)]);
        let error = assert_fails(render(&sources, &app).await, cause);
        assert!(
            error.message.starts_with("failed to generate manifest for source 1 of 1: Failed to unmarshal \"a.yaml\"")
        );
    }
    repo.commit(&[("a.yaml", &config_map("a"))]);
    assert_eq!(names(&sources, &app).await, ["a"]);
}

#[tokio::test]
async fn no_path_or_link_leaves_the_repository_and_a_bad_link_stops_only_its_own_app() {
    let outside = Repo::new(&[("secret.yaml", &config_map("secret"))]);
    let (absolute, name) = (outside.path().display(), outside.path().file_name().unwrap().display());
    let repo = Repo::new(&[
        ("absolute/a.yaml", &format!("-> {absolute}/secret.yaml")),
        ("relative/a.yaml", &format!("-> ../../{name}/secret.yaml")),
        ("chained/a.yaml", &format!("-> up/../{name}/secret.yaml")),
        ("chained/up", "-> .."),
        ("circle/a.yaml", "-> a.yaml"),
        ("folder", &format!("-> {absolute}")),
        ("good/a.yaml", &config_map("good")),
    ]);
    let sources = sources();
    for (path, cause) in [
        ("absolute", "absolute/a.yaml leads outside the repository"),
        ("relative", "leads outside the repository"),
        ("chained", "leads outside the repository"),
        ("folder", "leads outside the repository"),
        ("circle", "too many levels of symbolic links"),
        ("good/../..", "is outside the repository root"),
        ("/good", "app path is absolute"),
        ("good/a.yaml", "app path is not a directory"),
        ("absent", "absent: app path does not exist"),
    ] {
        let app = repo.app(json!({"path": path}));
        assert_eq!(assert_fails(render(&sources, &app).await, cause).kind, SourceErrorKind::Invalid);
        assert_fails(sources.render_working_tree(&app, &repo.url(), repo.path()).await, cause);
    }
    assert_eq!(names(&sources, &repo.app(json!({"path": "good"}))).await, ["good"]);
}

#[tokio::test]
async fn files_in_the_repository_override_the_tools_settings_but_not_the_path() {
    let repo = Repo::new(&[
        ("app/.argocd-source.yaml", "path: other\ndirectory: {recurse: true, exclude: '*'}\n"),
        ("app/.argocd-source-shop.yaml", "directory: {exclude: null, include: 'sub/*'}\n"),
        ("app/a.yaml", &config_map("a")),
        ("app/sub/b.yaml", &config_map("b")),
    ]);
    let sources = sources();
    assert_eq!(names(&sources, &repo.app(json!({"path": "app"}))).await, ["b"]);
    let conflicting = repo.app(json!({"path": "app", "helm": {"releaseName": "r"}}));
    assert_fails(render(&sources, &conflicting).await, "multiple application sources defined: Helm,Directory");
}

#[tokio::test]
async fn several_sources_render_whole_or_not_at_all() {
    let repo = Repo::new(&[("a/a.yaml", &config_map("a")), ("b/b.yaml", &config_map("b"))]);
    let (sources, url) = (sources(), repo.url());
    let three = |last| {
        app(json!([{"repoURL": url, "path": "a"}, {"repoURL": url, "ref": "r"}, {"repoURL": url, "path": last}]))
    };
    let rendered = render(&sources, &three("b")).await.unwrap();
    let types: Vec<_> = rendered.sources.iter().map(|source| source.source_type).collect();
    assert_eq!(
        types,
        [ApplicationSourceType::Directory, ApplicationSourceType::None, ApplicationSourceType::Directory]
    );
    assert_eq!((rendered.revisions(), rendered.objects().count()), (vec![repo.git("rev-parse HEAD"); 3], 2));
    assert_eq!((sources.statistics().listings, sources.statistics().fetches), (1, 1));
    assert_fails(render(&sources, &three("c")).await, "source 3 of 3: c: app path does not exist");
}

#[tokio::test]
async fn a_working_tree_stands_in_for_a_commit_and_is_read_afresh_each_time() {
    let (repo, sources) = (Repo::new(&[]), sources());
    let app = app(json!({"repoURL": "https://git.invalid/app.git", "path": "app"}));
    for name in ["first", "second"] {
        repo.write(&[("app/a.yaml", &config_map(name))]);
        let rendered = sources.render_working_tree(&app, "https://git.invalid/app", repo.path()).await.unwrap();
        assert_eq!(rendered.objects().next().unwrap()["metadata"]["name"], name);
    }
    assert_eq!(sources.statistics().listings, 0);
}
