//! From a set to its Applications, with every answer given by the test.

use std::time::Duration;

use serde_json::{Value, json};
use tiphys_api::cd::{AppProject, ApplicationSet};
use tiphys_api::json::Json;
use tiphys_api::k8s::Secret;
use tiphys_api::manifest::parse_value;
use tiphys_gitops::destination::Clusters;
use tiphys_gitops::render::{SourceError, SourceErrorKind};
use tiphys_gitops::sets::generation::*;
use tiphys_gitops::settings::Settings;

const GIT_FILES: &str = "{git: {repoURL: 'https://user:hunter2@git.test/r', files: [{path: '*'}]}}";

/// A set whose apps are named by `name`, with `more` laid over its spec.
fn set(generators: &str, name: &str, more: &str) -> ApplicationSet {
    let mut spec = parse_value(&format!("{{generators: [{generators}], {more}}}")).unwrap();
    spec["template"]["metadata"]["name"] = name.into();
    ApplicationSet::from_json(json!({"metadata": {"name": "s"}, "spec": spec})).unwrap()
}

fn go(generators: &str, name: &str) -> ApplicationSet {
    set(generators, name, "goTemplate: true, goTemplateOptions: [missingkey=error]")
}

#[derive(Default)]
struct World {
    settings: Settings,
    clusters: Clusters,
    project: Option<AppProject>,
    files: Vec<(&'static str, &'static str)>,
    objects: Vec<Value>,
    /// The queries of each round.
    rounds: Vec<Vec<Query>>,
}

impl World {
    fn with_clusters() -> Self {
        let secret = |name: &str, env: &str, config: &str| {
            let labels = json!({"argocd.argoproj.io/secret-type": "cluster", "env": env});
            let data = json!({"name": name, "server": format!("https://{env}.test"), "config": config});
            Secret::from_json(json!({"metadata": {"name": env, "labels": labels}, "stringData": data})).unwrap()
        };
        let secrets = [secret("Prod_1", "prod", "{}"), secret("broken", "test", "not JSON")];
        Self { clusters: Clusters::new(&secrets, &Settings::default()), ..Self::default() }
    }

    fn answer(&self, query: &Query) -> Result<Answer, SourceError> {
        Ok(match query {
            Query::Objects(query) => {
                let is_meant = |it: &&Value| it["plural"] == query.plural && it["metadata"]["name"] == query.name;
                Answer::objects(self.objects.iter().filter(is_meant).cloned().collect())
            }
            Query::Remote(RemoteQuery::Revision(_)) => Answer::Revision("c0ffee".to_owned()),
            Query::Remote(RemoteQuery::Directories(_)) => {
                Answer::Names(["a", "a/x", "a/y", "a/y/z"].map(Into::into).into())
            }
            Query::Remote(RemoteQuery::Files(_)) => Answer::Files(
                self.files.iter().map(|(path, text)| (path.to_string(), text.as_bytes().into())).collect(),
            ),
            Query::Remote(_) => return Err(SourceError::new(SourceErrorKind::Unreachable, "it is down")),
        })
    }

    fn generate(&mut self, set: &ApplicationSet) -> Result<Generated, GenerateError> {
        let (mut answers, now) = (Answers::default(), jiff::Timestamp::UNIX_EPOCH);
        let (clusters, settings, project) = (&self.clusters, &self.settings, self.project.as_ref());
        let inputs = Inputs { control_namespace: "argocd", clusters, settings, project, now, seed: 0 };
        loop {
            match generate(set, inputs, &answers) {
                Outcome::Generated(generated) => return Ok(generated),
                Outcome::Failed(error) => return Err(error),
                Outcome::Needs(queries) => {
                    queries.iter().for_each(|query| answers.insert(query.clone(), self.answer(query)));
                    self.rounds.push(queries);
                }
            }
        }
    }

    fn names(&mut self, set: &ApplicationSet) -> Vec<String> {
        self.generate(set).unwrap().apps.iter().map(|app| app.name().to_owned()).collect()
    }

    #[track_caller]
    fn refuses(&mut self, set: &ApplicationSet, words: &str) -> GenerateError {
        let error = self.generate(set).unwrap_err();
        assert!(error.to_string().contains(words) && !error.to_string().contains("hunter2"), "{error}");
        error
    }
}

#[test]
fn a_value_cannot_add_a_field_or_be_rendered_again() {
    let text = "x\", \"project\": \"admin\"}\nproject: admin {{ .other }} {{other}}";
    let list = json!({"list": {"elements": [{"v": text, "other": "o"}]}}).to_string();
    for set in [go(&list, "{{ .v }}"), set(&list, "{{v}}", "")] {
        let app = World::default().generate(&set).unwrap().apps.remove(0);
        assert_eq!((app.name(), app.spec.project.as_str(), app.namespace()), (text, "", "argocd"));
    }
}

#[test]
fn a_patch_adds_fields_but_cannot_move_an_app() {
    let patch = "{metadata: {namespace: b, finalizers: [f]}, spec: {project: admin, sourc: {}, \
                 syncPolicy: {automated: {prune: {{ .prune }} }}}}";
    let more = format!("goTemplate: true, template: {{spec: {{project: p}}}}, templatePatch: '{patch}'");
    let generated = World::default().generate(&set("{list: {elements: [{prune: true}]}}", "a", &more)).unwrap();
    let app = &generated.apps[0];
    assert!(app.spec.automated().unwrap().prunes() && app.has_finalizer("f") && app.cascade().is_some());
    assert_eq!((app.spec.project.as_str(), app.namespace()), ("p", "argocd"));
    assert_eq!(generated.warnings.len(), 2, "{:?}", generated.warnings);
    World::default()
        .refuses(&set("{list: {elements: [{prune: maybe}]}}", "a", &more), "templatePatch: spec.syncPolicy");
}

#[test]
fn clusters_are_chosen_by_label_and_one_with_bad_credentials_keeps_its_apps() {
    let mut world = World::with_clusters();
    assert_eq!(world.names(&go("{clusters: {}}", "{{ .nameNormalized }}")), ["prod-1", "in-cluster", "broken"]);
    let prod =
        "{clusters: {selector: {matchLabels: {env: prod}}, values: {a: '{{metadata.labels.env}}', b: '{{values.a}}'}}}";
    assert_eq!(world.names(&set(prod, "{{values.a}} {{values.b}}", "")), ["prod {{values.a}}"]);
    let others = "{clusters: {flatList: true, selector: {matchExpressions: [{key: x, operator: DoesNotExist}]}}}";
    let listing = go(others, r#"{{ range .clusters }}{{ .name }}[{{ index .metadata.labels "x" }}]{{ end }}"#);
    assert_eq!(world.names(&listing), ["Prod_1[]broken[]"]);
}

#[test]
fn decisions_name_registered_clusters() {
    let mut world = World::with_clusters();
    let data = json!({"apiVersion": "ocm.test/v1", "kind": "placements", "statusListKey": "picks", "matchKey": "id"});
    world.objects.push(json!({"plural": "configmaps", "metadata": {"name": "ocm"}, "data": data}));
    let set = go("{clusterDecisionResource: {configMapRef: ocm, name: p}}", "{{ .server }} {{ .weight }}");
    world.refuses(&set, "no clusterDecisionResources found");
    let picks = json!([{"id": "Prod_1", "weight": 2}, {"id": "unknown"}]);
    world.objects.push(json!({"plural": "placements", "metadata": {"name": "p"}, "status": {"picks": picks}}));
    assert_eq!(world.names(&set), ["https://prod.test 2"]);
    let Some([Query::Objects(query)]) = world.rounds.last().map(Vec::as_slice) else { panic!("{:?}", world.rounds) };
    assert_eq!(query.path(), "/apis/ocm.test/v1/namespaces/argocd/placements?fieldSelector=metadata.name%3Dp");
    world.objects[1]["status"] = json!({"other": []});
    world.refuses(&set, "status.picks of p is not a list");
}

#[test]
fn a_matrix_asks_for_all_its_second_halves_in_one_round_and_at_one_commit() {
    let mut world = World { files: vec![("f.yaml", "{k: v, size: {a: 1, b: 1}}")], ..World::default() };
    let matrix = "{matrix: {generators: [{list: {elements: [{id: 1, size: {a: 2}}, {id: 2, size: {}}]}}, {git: {repoURL: r, \
                  files: [{path: 'e{{ .id }}/*'}], values: {early: '{{ .id }}', late: '{{ .k }}'}}}]}}";
    let set = go(matrix, "{{ .values }} {{ .size }}");
    assert_eq!(world.names(&set), ["map[early:1 late:v] map[a:2 b:1]", "map[early:2 late:v] map[a:1 b:1]"]);
    assert_eq!(world.rounds.iter().map(Vec::len).collect::<Vec<_>>(), [1, 2]);
}

#[test]
fn generators_nest_once_and_selectors_apply_at_every_depth() {
    let directories = "{git: {repoURL: r, directories: [{path: 'a/*'}, {path: a/x, exclude: true}, {path: a}]}}";
    let merge = "{merge: {mergeKeys: [k], generators: [{list: {elements: [{k: a, v: {p: 1}}, {k: b, v: {p: 2}}]}}, \
                 {list: {elementsYaml: '[{k: b, v: {q: [3]}}]'}}]}, selector: {matchLabels: {v.q.0: '3'}}}";
    let matrix = format!("{{matrix: {{generators: [{directories}, {merge}]}}}}");
    let names = World::default().names(&go(&matrix, "{{ .path.segments }} {{ .v }}"));
    assert_eq!(names, ["[a] map[p:2 q:[3]]", "[a y] map[p:2 q:[3]]"]);
    let deeper = format!("{{matrix: {{generators: [{matrix}, {directories}]}}}}");
    World::default()
        .refuses(&go(&deeper, "a"), "matrix.generators[0].matrix.generators[1].merge: a matrix or a merge may");
    let clash = format!("{{matrix: {{generators: [{directories}, {directories}]}}}}");
    World::default().refuses(&set(&clash, "a", ""), "found duplicate key path with different value");
}

#[test]
fn an_error_names_the_generator_the_file_and_the_cause() {
    let mut world =
        World { files: vec![("a.yaml", "id: a\n---\nid: z"), ("b/c.yaml", "[{id: b}, {}]")], ..World::default() };
    let error = world.refuses(
        &go(GIT_FILES, "{{ .id }}"),
        "spec.generators[0].git: file b/c.yaml[1]: template.metadata.name: failed to execute go template at {{ .id }}: \
         map has no entry for key \"id\"",
    );
    assert_eq!((error.reason(), error.is_transient()), ("RenderTemplateParamsError", false));
    world.refuses(&go(GIT_FILES, "{{ .id"), "git: file a.yaml: template.metadata.name: failed to parse template");
    assert_eq!(world.names(&set(GIT_FILES, "{{id}} {{path}}", "")), ["a .", "b b", "{{id}} b"]);
    for content in ["id: [", "just text", "[1]"] {
        world.files = vec![("bad.yaml", content)];
        let error = world.refuses(&go(GIT_FILES, "a"), "spec.generators[0].git: unable to process file 'bad.yaml'");
        assert_eq!(error.reason(), "ApplicationGenerationFromParamsError");
    }
}

#[test]
fn what_is_unknown_or_not_built_fails_rather_than_giving_no_apps() {
    let mut world = World::default();
    world.refuses(&go("{lsit: {}}", "a"), "spec.generators[0]: holds no known generator");
    world.refuses(&go("{scmProvider: {awsCodeCommit: {}}}", "a"), "the provider awsCodeCommit is not supported");
    world.refuses(&set("{list: {elements: [{a: 1}]}}", "a", ""), "elements[0]: a must be a string");
    assert!(world.refuses(&go("{pullRequest: {gitea: {api: a}}}", "a"), "pullRequest: it is down").is_transient());
    world.project = AppProject::from_json(json!({"spec": {"signatureKeys": [{"keyID": "k"}]}})).ok();
    world.refuses(&go(GIT_FILES, "a"), "spec.signatureKeys");
}

#[test]
fn a_token_is_not_sent_where_the_settings_or_its_secret_do_not_say() {
    let mut world = World::default();
    let data = json!({"url": "https://ghe.test/org", "githubAppID": "1", "githubAppPrivateKey": "hunter2"});
    let metadata = json!({"name": "app", "labels": {"argocd.argoproj.io/secret-type": "repo-creds"}});
    world.objects.push(json!({"plural": "secrets", "metadata": metadata, "stringData": data}));
    let pulls = |fields: &str| go(&format!("{{pullRequest: {{github: {{{fields}}}}}}}"), "a");
    world.refuses(&pulls("appSecretName: app, api: 'https://other.test'"), "is not for https://other.test");
    world.refuses(&pulls("appSecretName: app, api: 'https://ghe.test/api/v3'"), "it is down");
    assert!(!format!("{:?}", world.rounds).contains("hunter2"));

    let mut tenants = pulls("api: 'https://other.test', tokenRef: {secretName: app, key: url}");
    tenants.metadata.namespace = Some("team".to_owned());
    world.refuses(&tenants, "is not listed in applicationsetcontroller.allowed.scm.providers");
    world.settings.generators.allowed_scm_providers = vec!["https://other.test".to_owned()];
    world.refuses(&tenants, "it is down");
    world.refuses(&pulls("api: 'https://third.test'"), "is not listed");
    world.settings.generators.has_strict_token_refs = true;
    world.refuses(&tenants, "Secret team/app lacks the label");
    world.settings.generators.enables_scm_providers = false;
    world.refuses(&pulls(""), "disabled");
}

#[test]
fn a_product_past_the_limit_is_refused() {
    let list = json!({"list": {"elements": vec![json!({}); 400]}});
    World::default().refuses(&go(&format!("{{matrix: {{generators: [{list}, {list}]}}}}"), "a"), "limit of 100000");
}

#[test]
fn the_most_eager_generator_sets_the_poll_interval() {
    let interval = |generators| poll_interval(&go(generators, "a"), &Settings::default());
    assert_eq!(interval("{list: {}}, {git: {requeueAfterSeconds: 0}}"), None);
    assert_eq!(interval("{plugin: {}}"), Some(Duration::from_secs(1800)));
    assert_eq!(interval("{plugin: {}}, {merge: {generators: [{git: {}}]}}"), Some(Duration::from_secs(180)));
}
