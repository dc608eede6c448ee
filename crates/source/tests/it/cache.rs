//! What a commit renders again, and that the cache never changes an answer.

use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::json;
use tiphys_gitops::render::{RenderRequest, Rendered};
use tiphys_source::{Options, Sources};

use crate::harness::{ECHO, Repo, chart_yaml, config_map, names, options, program, render, sources};

/// Apps of one repository, and their last renders.
struct Fleet {
    sources: Sources,
    apps: Vec<RenderRequest>,
    last: Vec<Rendered>,
}

impl Fleet {
    /// Commits, renders all apps at once, and returns the numbers of those that were rendered again.
    async fn commit(&mut self, repo: &Repo, files: &[(&str, &str)]) -> Vec<usize> {
        let (commit, before) = (repo.commit(files), self.sources.statistics());
        self.apps.iter_mut().for_each(|app| app.revisions = vec![commit.clone()]);
        let all = join_all(self.apps.iter().map(|app| render(&self.sources, app))).await;
        let all: Vec<_> = all.into_iter().map(Result::unwrap).collect();
        let is_shared = |index: usize| {
            self.last
                .get(index)
                .is_some_and(|last| Arc::ptr_eq(&last.sources[0].manifests, &all[index].sources[0].manifests))
        };
        let again: Vec<_> = (0..all.len()).filter(|&index| !is_shared(index)).collect();
        let after = self.sources.statistics();
        assert_eq!((after.renders - before.renders, after.fetches - before.fetches), (again.len() as u64, 1));
        assert!(all.iter().all(|rendered| rendered.revisions() == [commit.clone()]));
        self.last = all;
        again
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn of_500_apps_a_commit_renders_exactly_those_that_use_what_it_touched() {
    let (Some(_), Some(_)) = (program("helm"), program("kustomize")) else { return };
    let repo = Repo::new(&[("chart/Chart.yaml", &chart_yaml("echo", "1.0.0")), ("chart/templates/echo.yaml", ECHO)]);
    for side in ["even", "odd"] {
        repo.write(&[
            (&format!("bases/{side}/kustomization.yaml"), "resources: [a.yaml]"),
            (&format!("bases/{side}/a.yaml"), &config_map(side)),
            (&format!("chart/{side}.yaml"), "size: 1"),
        ]);
    }
    let app = |number: usize| {
        let (path, side) = (format!("apps/{number}"), ["even", "odd"][number % 2]);
        let mut source = json!({"path": path});
        match number {
            0..6 => repo.write(&[(&format!("{path}/kustomization.yaml"), &format!("resources: [../../bases/{side}]"))]),
            6..10 => source = json!({"path": "chart", "helm": {"valueFiles": [format!("{side}.yaml")]}}),
            _ => repo.write(&[(&format!("{path}/a.yaml"), &config_map(&format!("app-{number}")))]),
        }
        RenderRequest { app_name: format!("app-{number}"), ..repo.app(source) }
    };
    // With no memory to spare, the cache still keeps what the apps hold.
    let sources = Sources::new(Options { cache_memory: 0, ..options() }).unwrap();
    let mut fleet = Fleet { sources, apps: (0..500).map(app).collect(), last: Vec::new() };
    assert_eq!(fleet.commit(&repo, &[]).await.len(), 500);
    assert_eq!(fleet.commit(&repo, &[("apps/321/a.yaml", &config_map("changed"))]).await, [321]);
    assert_eq!(fleet.commit(&repo, &[("bases/odd/a.yaml", &config_map("changed"))]).await, [1, 3, 5]);
    assert_eq!(fleet.commit(&repo, &[("chart/even.yaml", "size: 2")]).await, [6, 8]);
    let unused = [("README.md", "news"), ("apps/20/notes.txt", "news"), ("bases/odd/unlisted.yaml", "a: b")];
    assert_eq!(fleet.commit(&repo, &unused).await, [0_usize; 0]);
}

#[tokio::test]
async fn the_key_holds_the_variables_that_are_used_and_the_cluster_and_a_hard_refresh_passes_it_by() {
    let Some(_) = program("helm") else { return };
    let repo = Repo::new(&[
        ("chart/Chart.yaml", &chart_yaml("echo", "1.0.0")),
        ("chart/templates/a.yaml", &config_map("a{{ randAlphaNum 20 }}")),
    ]);
    let app = |value| repo.app(json!({"path": "chart", "helm": {"parameters": [{"name": "a", "value": value}]}}));
    let apps = vec![app("$ARGOCD_APP_NAME"), app("$ARGOCD_APP_REVISION_SHORT")];
    let mut fleet = Fleet { sources: sources(), apps, last: Vec::new() };
    fleet.commit(&repo, &[]).await;
    assert_eq!(fleet.commit(&repo, &[("README.md", "news")]).await, [1]);

    let (sources, app) = (&fleet.sources, &fleet.apps[0]);
    let cached = names(sources, app).await;
    assert_ne!(
        names(sources, &RenderRequest { api_versions: ["a.io/v1".to_owned()].into(), ..app.clone() }).await,
        cached
    );
    let fresh = names(sources, &RenderRequest { hard_refresh: true, ..app.clone() }).await;
    assert_ne!(fresh, cached);
    assert_eq!(names(sources, app).await, fresh);
}

#[tokio::test]
async fn a_render_and_a_repository_that_nobody_holds_give_way_to_newer_ones() {
    let sources = Sources::new(Options { cache_memory: 0, cache_disk: 1 << 20, ..options() }).unwrap();
    let repos = ["a", "b"].map(|name| Repo::new(&[("a.yaml", &config_map(name))]));
    for repo in [&repos[0], &repos[1], &repos[0]] {
        names(&sources, &repo.app(json!({"path": "."}))).await;
    }
    assert_eq!((sources.statistics().renders, sources.statistics().fetches), (3, 3));
}

/// Each file, with the contents that commits choose from. `#` stands for a random digit.
const CHOICES: [(&str, &[&str]); 19] = [
    ("plain/a.yaml", &["{kind: A, metadata: {name: a#}}", "-> ../shared/object.yaml", "<gone>"]),
    ("plain/sub/b.yaml", &["{kind: B, metadata: {name: b#}}", "<gone>", "broken: ["]),
    ("plain/.argocd-source.yaml", &["<gone>", "directory: {recurse: true}", "directory: {exclude: a.yaml}"]),
    ("plain/kustomization.yaml", &["<gone>", "<gone>", "resources: [../base]"]),
    ("shared/object.yaml", &["{kind: S, metadata: {name: s#}}"]),
    ("shared/lib.libsonnet", &["{kind: 'L', n: #}", "{kind: 'L', n: importstr '../base/data'}"]),
    ("code/main.jsonnet", &["import 'lib.libsonnet'", "(import 'lib.libsonnet') + {m: #}"]),
    ("code/lib.libsonnet", &["<gone>", "{kind: 'Own', n: #}"]),
    ("base/kustomization.yaml", &["resources: [a.yaml]", "configMapGenerator: [{name: g, files: [data]}]"]),
    ("base/kustomization.yml", &["<gone>", "<gone>", "<gone>", "resources: []"]),
    ("base/a.yaml", &["{apiVersion: v1, kind: K, metadata: {name: k#}}"]),
    ("base/data", &["data #"]),
    ("overlay/kustomization.yaml", &["resources: [../base]", "{resources: [../base], namePrefix: p#-}"]),
    (
        "part/kustomization.yaml",
        &["<gone>", "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, nameSuffix: -c#}"],
    ),
    (
        "chart/templates/a.yaml",
        &[
            "kind: H\nseen: {{ list .Values (.Files.Get `file`) | toJson }}",
            "kind: H\nseen: {{ tpl (toJson .Values) . }}",
        ],
    ),
    ("chart/file", &["<gone>", "file #", "-> ../base/data"]),
    ("values/1.yaml", &["a: #", "<gone>"]),
    ("values/2.yaml", &["<gone>", "a: second #", "a: '{{ .Files.Get `file` }}'"]),
    ("README.md", &["text #"]),
];

/// The working tree is read with no cache at all, and by other code than a commit. `TIPHYS_SEEDS=FROM..TO` chooses seeds.
#[tokio::test]
async fn over_random_commits_a_cached_render_equals_a_fresh_one() {
    let (Some(_), Some(_)) = (program("helm"), program("kustomize")) else { return };
    let seeds = std::env::var("TIPHYS_SEEDS").unwrap_or_else(|_| "0..1".into());
    let (from, to) = seeds.split_once("..").unwrap();
    for seed in from.parse().unwrap()..to.parse().unwrap() {
        let (mut random, cached) = (fastrand::Rng::with_seed(seed), sources());
        let repo = Repo::new(&[("chart/Chart.yaml", &chart_yaml("echo", "1.0.0"))]);
        CHOICES.iter().for_each(|(path, contents)| repo.write(&[(path, &contents[0].replace('#', "0"))]));
        let apps = [
            json!({"path": "plain"}),
            json!({"path": "code", "directory": {"jsonnet": {"libs": ["shared"]}}}),
            json!({"path": "overlay", "kustomize": {"components": ["../part"], "ignoreMissingComponents": true}}),
            json!({"path": "chart", "helm": {"valueFiles": ["/values/*.yaml"], "ignoreMissingValueFiles": true}}),
        ];
        for step in 0..20 {
            for (path, contents) in random.choose_multiple(CHOICES, 3) {
                repo.write(&[(path, &random.choice(contents).unwrap().replace('#', &random.digit(3).to_string()))]);
            }
            let commit = repo.commit(&[]);
            repo.git("clean -dq --force");
            for source in &apps {
                let app = RenderRequest { revisions: vec![commit.clone()], ..repo.app(source.clone()) };
                let fresh = sources().render_working_tree(&app, &repo.url(), repo.path()).await;
                let [cached, fresh] =
                    [render(&cached, &app).await, fresh].map(|it| it.map(|it| it.objects().collect::<Vec<_>>()));
                assert_eq!(cached, fresh, "seed {seed}, step {step}, {source}");
            }
        }
        assert!(cached.statistics().cache_hits > 10, "{:?}", cached.statistics());
    }
}
