//! Kustomizations, through the real Kustomize.

use std::time::Duration;

use serde_json::json;
use tiphys_gitops::render::RenderRequest;
use tiphys_source::{Options, Sources};

use crate::harness::{
    ECHO, Repo, app, assert_fails, chart_yaml, config_map, names, objects, options, program, render, repositories, run,
    settings, sources,
};
use crate::servers::{Server, ask_for_password, basic, serve_git};

const DEPLOYMENT: &str = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web, labels: {tier: old}}\n\
                          spec: {selector: {matchLabels: {a: b}}, template: {spec: {containers: [{name: web, image: nginx}]}}}";

fn with_options(options: &str, request: RenderRequest) -> RenderRequest {
    RenderRequest { settings: settings(json!({"kustomize.buildOptions": options})), ..request }
}

#[tokio::test]
async fn every_override_is_applied_and_none_becomes_an_option() {
    let Some(_) = program("kustomize") else { return };
    let component = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\ncommonAnnotations: {component: x}";
    let repo = Repo::new(&[
        ("app/kustomization.yaml", "resources: [../base]\ncommonAnnotations: {note: old}\npatches: [{path: own.yaml}]"),
        ("app/own.yaml", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {paused: true}}"),
        ("app/extra.yaml", "- {op: add, path: /spec/minReadySeconds, value: 5}"),
        ("base/Kustomization", "resources: [web.yaml]"),
        ("base/web.yaml", DEPLOYMENT),
        ("part/kustomization.yml", component),
    ]);
    let kustomize = json!({
        "namePrefix": "a-", "nameSuffix": "--help", "namespace": "other",
        "images": ["nginx=mirror/nginx:$ARGOCD_APP_NAME"], "replicas": [{"name": "web", "count": "3"}],
        "commonLabels": {"tier": "$ARGOCD_APP_NAMESPACE"}, "forceCommonLabels": true,
        "labelWithoutSelector": true, "labelIncludeTemplates": true,
        "commonAnnotations": {"note": "a: b, ${ARGOCD_APP_NAME}", "--force": "1"},
        "forceCommonAnnotations": true, "commonAnnotationsEnvsubst": true,
        "components": ["../part", "../absent"], "ignoreMissingComponents": true,
        "patches": [
            {"target": {"kind": "Deployment"}, "path": "extra.yaml"},
            {"target": {"name": "web"}, "patch": "- op: add\n  path: /spec/revisionHistoryLimit\n  value: 2"},
        ],
    });
    let sources = sources();
    let annotations = json!({"note": "a: b, shop", "--force": "1", "component": "x"});
    let pod = json!({"metadata": {"labels": {"tier": "web"}, "annotations": annotations}, "spec": {"containers": [{"name": "web", "image": "mirror/nginx:shop"}]}});
    let expected = json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": "a-web--help", "namespace": "other", "labels": {"tier": "web"}, "annotations": annotations},
        "spec": {"paused": true, "minReadySeconds": 5, "revisionHistoryLimit": 2, "replicas": 3, "selector": {"matchLabels": {"a": "b"}}, "template": pod},
    });
    assert_eq!(objects(&sources, &repo.app(json!({"path": "app", "kustomize": kustomize}))).await, [expected]);
    assert_eq!(sources.statistics().renders, 1, "the scan found every file");
    assert_fails(
        render(&sources, &repo.app(json!({"path": "app", "kustomize": {"images": ["--help"]}}))).await,
        "kustomize failed",
    );
}

#[tokio::test]
async fn nothing_outside_the_repository_is_read_whatever_the_administrator_allows() {
    let Some(_) = program("kustomize") else { return };
    let outside = Repo::new(&[("kustomization.yaml", "resources: [a.yaml]"), ("a.yaml", &config_map("secret"))]);
    let (absolute, climbing) = (outside.path().display(), format!("{}{}", "../".repeat(12), outside.path().display()));
    let repo = Repo::new(&[("link", &format!("-> {absolute}")), ("shared.yaml", &config_map("shared"))]);
    let sources = Sources::new(options()).unwrap();
    let app = with_options("--load-restrictor LoadRestrictionsNone", repo.app(json!({"path": "app"})));
    for kustomization in [
        format!("resources: [{climbing}]"),
        format!("Reſources: [{climbing}]"),
        format!("resources: [{absolute}/a.yaml]"),
        "bases: [../link]".to_owned(),
        format!("configMapGenerator: [{{name: a, files: ['key={absolute}/a.yaml']}}]"),
        format!(
            "generators: ['{{apiVersion: builtin, kind: SecretGenerator, metadata: {{name: a}}, envs: [{absolute}/a]}}']"
        ),
        format!("transformers: [\"a: b\\nc: /{climbing}\"]"),
    ] {
        repo.commit(&[("app/kustomization.yaml", &kustomization)]);
        assert_fails(render(&sources, &app).await, "outside the repository");
    }
    repo.commit(&[("app/kustomization.yaml", "resources: [../shared.yaml]")]);
    assert_eq!(names(&sources, &app).await, ["shared"]);
    assert_fails(render(&sources, &repo.app(json!({"path": "app"}))).await, "is not in or below './app'");
}

#[tokio::test]
async fn a_file_that_the_scan_cannot_see_makes_the_whole_commit_the_key() {
    let Some(_) = program("kustomize") else { return };
    let generator = "{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: a}, files: [data]}";
    let repo = Repo::new(&[
        ("app/kustomization.yaml", "generators: [built]"),
        ("app/built/kustomization.yaml", "resources: [generator.yaml]"),
        ("app/built/generator.yaml", generator),
    ]);
    let (sources, app) = (sources(), repo.app(json!({"path": "app"})));
    for data in ["first", "second"] {
        repo.commit(&[("app/data", data)]);
        assert_eq!(objects(&sources, &app).await[0]["data"]["data"], data);
    }
    let before = sources.statistics().renders;
    objects(&sources, &app).await;
    assert_eq!(sources.statistics().renders, before);
}

#[tokio::test]
async fn the_administrator_may_add_helm_and_other_versions() {
    let (Some(kustomize), Some(_)) = (program("kustomize"), program("helm")) else { return };
    let repo = Repo::new(&[
        ("app/kustomization.yaml", "helmCharts: [{name: db, releaseName: r, valuesFile: values.yaml}]"),
        ("app/values.yaml", "a: 1"),
        ("app/charts/db/Chart.yaml", &chart_yaml("db", "1.0.0")),
        ("app/charts/db/templates/echo.yaml", &format!("{ECHO}cluster: {{{{ .Capabilities.KubeVersion }}}}")),
    ]);
    let sources = sources();
    let config = settings(json!({"kustomize.path.v5.8": kustomize, "kustomize.buildOptions.v5.8": "--enable-helm"}));
    let at = |version| RenderRequest {
        settings: config.clone(),
        ..repo.app(json!({"path": "app", "kustomize": {"version": version}}))
    };
    let object = objects(&sources, &at("v5.8")).await.remove(0);
    assert_eq!(
        (&object["values"], &object["cluster"], sources.statistics().renders),
        (&json!({"a": 1}), &json!("v1.34.1"), 1)
    );
    assert_fails(render(&sources, &at("")).await, "must specify --enable-helm");
    assert_fails(render(&sources, &at("v4")).await, "kustomize version v4 is not registered");
}

#[tokio::test]
async fn a_remote_base_gets_the_apps_credentials_needs_no_shell_and_expires_unless_pinned() {
    let Some(_) = program("kustomize") else { return };
    let base = Repo::new(&[("base/kustomization.yaml", "resources: [a.yaml]"), ("base/a.yaml", &config_map("first"))]);
    let (repo, first) = (Repo::new(&[]), base.git("rev-parse HEAD"));
    let paths = [&repo, &base].map(|repo| repo.path().to_owned());
    let server = Server::plain(move |request| match request.header("authorization") == basic("me:hunter2") {
        true => serve_git(&paths[usize::from(request.target.contains("base.git"))], request),
        false => ask_for_password(),
    });
    // As in the image, git has none of its scripts.
    let parts =
        Repo::new(&[("git-remote-http", &format!("-> {}/git-remote-http", run("git", repo.path(), "--exec-path")))]);
    let mut options = Options { remote_lifetime: Duration::from_millis(1), ..options() };
    options.variables.insert("GIT_EXEC_PATH".into(), parts.path().into());
    let (sources, url) = (Sources::new(options).unwrap(), format!("{}/org/app.git", server.url));
    let known = repositories(&[json!({"url": url, "username": "me", "password": "hunter2"})], json!({}));
    let app = RenderRequest { repositories: known, ..app(json!({"repoURL": url, "path": "."})) };
    let use_base = |revision: &str| {
        repo.commit(&[(
            "kustomization.yaml",
            &format!("resources: ['{}/org/base.git//base?ref={revision}&timeout=120']", server.url),
        )])
    };

    use_base("main");
    assert_eq!(names(&sources, &app).await, ["first"]);
    base.commit(&[("base/a.yaml", &config_map("second"))]);
    assert_eq!(names(&sources, &app).await, ["second"]);
    use_base(&first);
    let pinned = render(&sources, &app).await.unwrap();
    assert_eq!((&pinned.objects().next().unwrap()["metadata"]["name"], pinned.expires_in), (&json!("first"), None));
}

#[tokio::test]
async fn an_error_gives_its_cause_without_the_values_of_a_secret() {
    let Some(_) = program("kustomize") else { return };
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {p: hunter2, 1: {2: 3}}}";
    let (repo, sources) = (Repo::new(&[("secret.yaml", secret)]), sources());
    std::fs::write(repo.path().join("env"), b"p=hunter2\xff").unwrap();
    for (kustomization, cause) in [
        ("resources: [secret.yaml]", "unsupported type"),
        ("secretGenerator: [{name: a, literals: [p=hunter2, hunter2]}]", "expected key=value"),
        ("secretGenerator: [{name: a, envs: [env]}]", "line […] has invalid utf8"),
        ("patches: [{patch: 'stringData: {p: hunter2}'}]", "unable to parse SM or JSON patch"),
    ] {
        repo.commit(&[("kustomization.yaml", kustomization)]);
        let error = assert_fails(render(&sources, &repo.app(json!({"path": "."}))).await, cause);
        assert!(!error.message.contains("hunter2"), "{error}");
    }
}
