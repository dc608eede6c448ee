//! Jsonnet, in its child process.

use serde_json::json;
use tiphys_gitops::render::SourceErrorKind;
use tiphys_source::{Options, Sources};

use crate::harness::{Repo, assert_fails, objects, options, render, sources};

#[tokio::test]
async fn arguments_variables_and_libraries_reach_the_code_and_only_its_imports_are_its_key() {
    let main = "local lib = import /* ours */ 'lib.libsonnet';\n\
                function(name, count=0) [lib.object(name, {count: count, text: importstr 'text', \
                  ns: std.extVar('ns'), code: std.extVar('code'), unused:: import '../../absent'})]";
    let repo = Repo::new(&[
        ("app/main.jsonnet", main),
        ("app/skipped.jsonnet", "// +argocd:skip-file-rendering\nerror 'no'"),
        ("app/text", "first"),
        ("early/lib.libsonnet", "error 'the later library comes first'"),
        ("vendor/lib.libsonnet", "import 'deep/object.libsonnet'"),
        (
            "vendor/deep/object.libsonnet",
            "{object(name, data): {kind: 'ConfigMap', metadata: {name: name}, data: data}}",
        ),
        ("vendor/seven.libsonnet", "7"),
    ]);
    let jsonnet = json!({
        "libs": ["early", "vendor"],
        "tlas": [{"name": "name", "value": "$ARGOCD_APP_NAME"}, {"name": "count", "value": "1 + 1", "code": true}],
        "extVars": [{"name": "ns", "value": "$ARGOCD_APP_NAMESPACE"}, {"name": "code", "value": "import 'seven.libsonnet'", "code": true}],
    });
    let (sources, app) = (sources(), repo.app(json!({"path": "app", "directory": {"jsonnet": jsonnet}})));
    let data = json!({"count": 2, "text": "first", "ns": "web", "code": 7});
    assert_eq!(
        objects(&sources, &app).await,
        [json!({"kind": "ConfigMap", "metadata": {"name": "shop"}, "data": data})]
    );
    repo.commit(&[("vendor/other.libsonnet", "1"), ("early/lib.libsonnet", "2")]);
    assert_eq!((objects(&sources, &app).await.len(), sources.statistics().renders), (1, 1));
    // A new file that hides an old one counts too.
    repo.commit(&[("app/seven.libsonnet", "8")]);
    assert_eq!(objects(&sources, &app).await[0]["data"]["code"], 8);
}

#[tokio::test]
async fn a_fault_is_named_with_its_place_and_no_import_leaves_the_repository() {
    let outside = Repo::new(&[("secret", "hunter2")]);
    let secret = format!("{}/secret", outside.path().display());
    let repo = Repo::new(&[("link", &format!("-> {secret}")), ("bad.libsonnet", "{\n  a: b }")]);
    let sources = Sources::new(Options { memory_per_program: 256 << 20, ..options() }).unwrap();
    let app = repo.app(json!({"path": "."}));
    for (code, cause) in [
        ("{\n a: }", "a.jsonnet:2: syntax error: unexpected right brace"),
        ("\n\nerror 'no region'", "a.jsonnet:3: no region"),
        ("{}.a", "field does not exist: a"),
        ("import 'bad.libsonnet'", "bad.libsonnet:2: unknown variable b"),
        ("function(name) {}", "missing argument: name"),
        ("local f(x) = 1 + f(x); f(0)", "stack overflow"),
        ("{a: 1}", "Object 'Kind' is missing"),
        (&format!("importstr '{secret}'"), "is outside the repository root"),
        (&format!("importstr '../../../..{secret}'"), "is outside the repository root"),
        ("importstr 'link'", "leads outside the repository"),
    ] {
        repo.commit(&[("a.jsonnet", code)]);
        assert_fails(render(&sources, &app).await, cause);
    }
    if cfg!(target_os = "linux") {
        repo.commit(&[("a.jsonnet", "std.foldl(function(text, _) text + text, std.range(1, 31), 'a')")]);
        assert_eq!(
            assert_fails(render(&sources, &app).await, "more memory than the limit of 256 MiB").kind,
            SourceErrorKind::Limit
        );
    }
}
