//! `tiphys lint` on Applications, AppProjects and `argocd-cm`.

use crate::support::Home;

const PROJECT: &str = "\
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: team}
spec:
  sourceRepos: ['https://git.example.com/team/*']
  destinations: [{name: in-cluster, namespace: team-*}]
";

const APP: &str = "\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop}
spec:
  project: team
  source: {repoURL: https://git.example.com/team/shop, path: deploy}
  destination: {server: https://kubernetes.default.svc, namespace: team-shop}
";

/// The problems of a file, when it is checked beside the project.
fn problems(text: &str, code: i32) -> Vec<String> {
    let home = Home::new();
    home.write("project.yaml", PROJECT);
    home.write("a.yaml", text);
    home.tiphys("lint -o simple a.yaml --with project.yaml").exits(code).stdout.lines().map(str::to_owned).collect()
}

#[test]
fn sound_resources_pass_and_another_kind_is_skipped() {
    let home = Home::new();
    home.write("all.yaml", format!("{PROJECT}---\n{APP}---\napiVersion: argoproj.io/v1alpha1\nkind: Rollout\n"));
    home.tiphys("lint --strict all.yaml").exits(0).prints("Checked 2 resources in 1 file, skipped 1 of other kinds");
}

#[test]
fn the_templates_of_a_chart_are_not_read_as_yaml() {
    let home = Home::new();
    std::fs::create_dir_all(home.path("chart/templates")).unwrap();
    home.write("chart/templates/apps.yaml", format!("{{{{- range .Values.apps }}}}\n{APP}{{{{- end }}}}"));
    home.write("chart/project.yaml", PROJECT);
    home.tiphys("lint chart").exits(2);
    home.write("chart/Chart.yaml", "name: apps");
    home.tiphys("lint --strict chart").exits(0);
}

#[test]
fn a_misspelt_field_is_one_error_with_a_suggestion() {
    assert_eq!(
        problems(&APP.replace("path:", "paht:"), 2),
        [r#"a.yaml:6:56: error: unknown field "paht"; did you mean 'path'?"#]
    );
}

#[test]
fn a_spec_that_argo_cd_would_not_deploy_is_an_error() {
    let app = APP.replace("path: deploy", "path: deploy, helm: {skipCrds: true}, kustomize: {namePrefix: a}");
    let found = problems(&app.replace("{server:", "{name: own, server:"), 2);
    assert!(found[0].ends_with("error: multiple application sources defined: Kustomize,Helm"), "{found:?}");
    assert!(found[1].contains("error: application destination can't have both name and server"), "{found:?}");
}

#[test]
fn what_argo_cd_passes_over_and_what_the_project_may_refuse_are_warnings() {
    let app = APP.replace("team/shop", "other/shop").replace("team-shop", "shop");
    let app = app.replace("{name: shop}", "{name: shop, finalizers: [resource-finalizer.argocd.argoproj.io]}");
    let found = problems(&format!("{app}  syncPolicy: {{syncOptions: [CreateNamspace=true]}}\n"), 0);
    let expected = [
        "did you mean 'resources-finalizer.argocd.argoproj.io'?",
        "application repo https://git.example.com/other/shop is not permitted in project 'team'",
        "namespace 'shop' do not match any of the allowed destinations in project 'team'",
        r#"unknown sync option "CreateNamspace"; did you mean "CreateNamespace"?"#,
    ];
    assert_eq!(found.len(), expected.len(), "{found:?}");
    for (found, expected) in found.iter().zip(expected) {
        assert!(found.contains(": warning: ") && found.ends_with(expected), "{found}");
    }
}

#[test]
fn a_window_that_would_block_every_sync_is_an_error() {
    let window = "  syncWindows: [{kind: deny, schedule: 0 22 * * 7, duration: 1h, applications: ['*']}]\n";
    assert_eq!(
        problems(&format!("{PROJECT}{window}"), 2),
        [r#"a.yaml:7:40: error: cannot parse schedule '0 22 * * 7': "7" is not a day of week: expected 0 to 6"#]
    );
}

#[test]
fn the_settings_are_read_as_the_controller_reads_them() {
    let settings =
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: argocd-cm}\ndata:\n  resource.exclusions: '- kinds: Pod'\n";
    let found = problems(settings, 2);
    assert!(found[0].starts_with("a.yaml:5:") && found[0].contains("[0].kinds: expected a list"), "{found:?}");
}
