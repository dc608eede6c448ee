//! Charts in git, through the real Helm.

use serde_json::{Value, json};
use tiphys_api::cd::ApplicationSourceType;
use tiphys_gitops::render::{RenderRequest, SourceErrorKind};

use crate::harness::{
    ECHO, Repo, app, assert_fails, chart_yaml, config_map, names, objects, program, render, settings, sources, tarball,
};
use crate::servers::{Server, answer};

fn chart_repo(more: &[(&str, &str)]) -> Repo {
    Repo::new(
        &[&[("chart/Chart.yaml", chart_yaml("echo", "1.0.0").as_str()), ("chart/templates/echo.yaml", ECHO)], more]
            .concat(),
    )
}

async fn values(request: &RenderRequest) -> Value {
    objects(&sources(), request).await[0]["values"].clone()
}

#[tokio::test]
async fn values_come_from_files_then_inline_then_parameters() {
    let Some(_) = program("helm") else { return };
    let repo = chart_repo(&[
        ("chart/values.yaml", "own: chart\nfile: chart"),
        ("chart/odd, \"name\".yaml", "file: odd\ninline: odd"),
        ("env/shop/z.yaml", "glob: z\nlast: z"),
        ("env/shop/deep/a.yaml", "glob: deep\nlast: deep"),
        ("env/shop/named.yaml", "last: named"),
        ("note.txt", "a, b\n"),
    ]);
    let remote = Server::plain(|_| answer("200 OK", "remote: yes"));
    let helm = json!({
        "valueFiles": ["odd, \"name\".yaml", "absent.yaml", "no/*", "/env/$ARGOCD_APP_NAME/**/*.yaml", "../env/shop/named.yaml", remote.url],
        "ignoreMissingValueFiles": true,
        "values": "ignored: beside an object",
        "valuesObject": {"inline": "object", "set": "object"},
        "parameters": [
            {"name": "set", "value": "a,b=c\\,d"},
            {"name": "list", "value": "{1,2}"},
            {"name": "text", "value": "1", "forceString": true},
            {"name": "--post-renderer", "value": "$ARGOCD_APP_NAMESPACE$$"},
        ],
        "fileParameters": [{"name": "note", "path": "../note.txt"}],
    });
    let rendered = render(&sources(), &repo.app(json!({"path": "chart", "helm": helm}))).await.unwrap();
    let expected = json!({
        "own": "chart", "file": "odd", "glob": "deep", "last": "named", "remote": true, "inline": "object",
        "set": "a,b=c,d", "list": [1, 2], "text": "1", "--post-renderer": "web$", "note": "a, b\n",
    });
    assert_eq!(rendered.objects().next().unwrap()["values"], expected);
    assert!(rendered.expires_in.is_some());
}

#[tokio::test]
async fn the_release_and_the_cluster_are_the_apps_unless_the_source_says_otherwise() {
    let Some(_) = program("helm") else { return };
    let facts = "{{ .Release.Name }}.{{ .Release.Namespace }}.{{ .Capabilities.KubeVersion }}.{{ .Capabilities.APIVersions.Has `a.io/v1` }}";
    let repo = Repo::new(&[
        ("Chart.yaml", &chart_yaml("facts", "1.0.0")),
        ("templates/facts.yaml", &config_map(facts)),
        ("templates/test.yaml", &(config_map("test") + "  annotations: {helm.sh/hook: test}")),
        ("crds/crd.yaml", &config_map("crd")),
        ("values.schema.json", r#"{"properties": {"a": {"type": "string", "pattern": "^x"}}}"#),
    ]);
    let sources = sources();
    let with = |helm| {
        let app = repo.app(json!({"path": ".", "helm": helm}));
        RenderRequest { app_name: "team_shop".into(), api_versions: ["a.io/v1".to_owned()].into(), ..app }
    };
    assert_eq!(names(&sources, &with(json!({}))).await, ["crd", "shop.web.v1.34.1.true", "test"]);
    let own = json!({
        "releaseName": "r", "namespace": "n", "kubeVersion": "1.30.0", "apiVersions": ["b.io/v1"], "version": "v3",
        "skipCrds": true, "skipTests": true, "skipSchemaValidation": true, "values": "a: 1",
    });
    assert_eq!(names(&sources, &with(own)).await, ["r.n.v1.30.0.false"]);
    assert_fails(render(&sources, &with(json!({"values": "a: hunter2"}))).await, "at '/a': '…' does not match");

    let turned_off = RenderRequest { settings: settings(json!({"helm.enable": "false"})), ..with(json!({})) };
    assert_eq!(render(&sources, &turned_off).await.unwrap().sources[0].source_type, ApplicationSourceType::Directory);
}

#[tokio::test]
async fn values_may_come_from_another_source() {
    let Some(_) = program("helm") else { return };
    let (chart, config) = (chart_repo(&[]), Repo::new(&[("prod/a.yaml", "from: config"), ("note", "text")]));
    let with = |helm| {
        app(
            json!([{"repoURL": chart.url(), "path": "chart", "helm": helm}, {"repoURL": config.url(), "ref": "config"}]),
        )
    };
    let helm =
        json!({"valueFiles": ["$config/prod/*.yaml"], "fileParameters": [{"name": "note", "path": "$config/note"}]});
    assert_eq!(values(&with(helm)).await, json!({"from": "config", "note": "text"}));
    assert_fails(
        render(&sources(), &with(json!({"valueFiles": ["$other/a.yaml"]}))).await,
        "source referenced \"$other\"",
    );
    assert_fails(render(&sources(), &with(json!({"valueFiles": ["$config/../a"]}))).await, "outside the repository");
}

#[tokio::test]
async fn a_failure_names_its_cause_and_no_field_reaches_this_machines_files() {
    let Some(_) = program("helm") else { return };
    let outside = Repo::new(&[("secret.yaml", "a: b")]);
    let secret = format!("{}/secret.yaml", outside.path().display());
    let repo = chart_repo(&[("broken.yaml", "a: ["), ("link.yaml", &format!("-> {secret}"))]);
    let sources = sources();
    for (helm, cause) in [
        (json!({"valueFiles": ["../broken.yaml"]}), "failed to parse broken.yaml"),
        (json!({"valueFiles": ["absent.yaml"]}), "chart/absent.yaml: no such file or directory"),
        (json!({"valueFiles": ["*.yml"]}), "matched no files"),
        (json!({"valueFiles": ["../link.yaml"]}), "leads outside the repository"),
        (json!({"valueFiles": ["../../secret.yaml"]}), "outside the repository root"),
        (json!({"valueFiles": [secret]}), "no such file or directory"),
        (json!({"valueFiles": [format!("file://{secret}")]}), "the URL scheme 'file' is not allowed"),
        (json!({"fileParameters": [{"name": format!("a={secret},b"), "path": "Chart.yaml"}]}), "may not contain '='"),
        (json!({"releaseName": "--help"}), "release name"),
        (json!({"kubeVersion": "new"}), "could not parse kubernetes version"),
        (json!({"version": "v2"}), "not supported"),
    ] {
        assert_fails(render(&sources, &repo.app(json!({"path": "chart", "helm": helm}))).await, cause);
    }
    let app = repo.app(json!({"path": "chart"}));
    repo.commit(&[("chart/templates/fail.yaml", "{{ fail `no password` }}")]);
    assert_eq!(
        assert_fails(render(&sources, &app).await, "templates/fail.yaml:1:3): no password").kind,
        SourceErrorKind::Tool
    );
    repo.commit(&[("chart/templates/fail.yaml", &format!("-> {secret}"))]);
    assert_fails(render(&sources, &app).await, "leads outside the repository");
    repo.commit(&[("chart/templates/fail.yaml", "<gone>")]);
    assert_eq!(names(&sources, &app).await, ["echo-1.0.0"]);
}

#[tokio::test]
async fn a_password_that_breaks_a_template_is_not_quoted() {
    let Some(_) = program("helm") else { return };
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  p: {{ .Values.p }}\n";
    let (repo, sources) = (chart_repo(&[("chart/templates/secret.yaml", secret)]), sources());
    for (password, cause) in [
        ("*hunter2", "unknown anchor"),
        ("&hunter2 [*hunter2]", "contains itself"),
        ("!!int hunter2", "cannot decode"),
        ("{{hunter2}}", "invalid map key"),
        ("{~: hunter2}", "unsupported map key"),
    ] {
        let app = repo.app(json!({"path": "chart", "helm": {"valuesObject": {"p": password}}}));
        let error = assert_fails(render(&sources, &app).await, cause);
        assert!(error.message.contains("secret.yaml") && !error.message.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn links_and_local_dependencies_bring_in_files_from_beyond_the_chart() {
    let Some(_) = program("helm") else { return };
    let declared =
        "dependencies:\n- {name: lib, version: 0.x, repository: 'file://../libs/lib'}\n- {name: own, version: 3.0.0}";
    let repo = chart_repo(&[
        ("chart/Chart.yaml", &(chart_yaml("echo", "1.0.0") + declared)),
        ("chart/charts/own/Chart.yaml", &chart_yaml("own", "3.0.0")),
        ("chart/charts/own/templates", "-> ../../../shared"),
        ("shared/echo.yaml", ECHO),
        ("libs/lib/Chart.yaml", &chart_yaml("lib", "0.2.0")),
        ("libs/lib/.helmignore", "*.bak"),
        ("libs/lib/templates/echo.yaml", ECHO),
        ("libs/lib/templates/echo.bak", "{{ broken"),
    ]);
    let (sources, app) = (sources(), repo.app(json!({"path": "chart"})));
    assert_eq!(names(&sources, &app).await, ["lib-0.2.0", "own-3.0.0", "echo-1.0.0"]);
    repo.commit(&[("libs/lib/Chart.yaml", &chart_yaml("lib", "0.3.0"))]);
    assert_eq!(names(&sources, &app).await[0], "lib-0.3.0");
    repo.commit(&[("chart/Chart.yaml", &(chart_yaml("echo", "1.0.0") + &declared.replace("../libs", "../..")))]);
    assert_fails(render(&sources, &app).await, "dependency lib: \"../../lib\" is outside the repository root");
}

#[tokio::test]
async fn a_charts_extra_files_are_there_for_whatever_asks_for_them() {
    let Some(_) = program("helm") else { return };
    let (read, sources) = ("{{ .Files.Get `extra` }}", sources());
    let repo =
        chart_repo(&[("chart/extra", "found"), ("chart/templates/echo.yaml", &config_map("{{ tpl .Values.name . }}"))]);
    let named = |helm| repo.app(json!({"path": "chart", "helm": helm}));
    repo.commit(&[("name.yaml", &format!("name: '{read}'"))]);
    for helm in [
        json!({"valuesObject": {"name": read}}),
        json!({"valueFiles": ["/name.yaml"]}),
        json!({"parameters": [{"name": "name", "value": format!(" {read} ")}]}),
    ] {
        assert_eq!(names(&sources, &named(helm)).await, ["found"]);
    }
    let helper = format!("{{{{ define `read` }}}}{read}{{{{ end }}}}");
    let library = tarball(&[("lib/Chart.yaml", &chart_yaml("lib", "1.0.0")), ("lib/templates/_read.tpl", &helper)]);
    std::fs::create_dir(repo.path().join("chart/charts")).unwrap();
    std::fs::write(repo.path().join("chart/charts/lib-1.0.0.tgz"), library).unwrap();
    repo.commit(&[]);
    assert_eq!(names(&sources, &named(json!({"values": "name: '{{ include `read` . }}'"}))).await, ["found"]);
}
