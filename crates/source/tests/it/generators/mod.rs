//! Generators, against real repositories and servers on loopback.

mod forges;
mod server;

use std::future::ready;
use std::time::Duration;

use serde_json::{Value, json};
use tiphys_api::cd::ApplicationSet;
use tiphys_api::json::Json;
use tiphys_gitops::destination::Clusters;
use tiphys_gitops::repository::Repositories;
use tiphys_gitops::sets::generation::{Inputs, ObjectQuery};
use tiphys_gitops::settings::Settings;
use tiphys_source::{Fetching, Sources};

use self::server::{Reply, Server};
use crate::harness::{Repo, sources};

const TOKEN: &str = "hunter2";

struct Asker {
    sources: Sources,
    settings: Settings,
    max_age: Duration,
    working_tree: Option<Repo>,
    /// The data of every ConfigMap. Every Secret holds [`TOKEN`] under `token`.
    config: Value,
}

impl Asker {
    fn new() -> Self {
        let (settings, config) = (Settings::default(), Value::Null);
        Self { sources: sources(), settings, max_age: Duration::ZERO, working_tree: None, config }
    }

    /// What `text` renders to for each result of the generator.
    async fn texts(&self, generator: Value, text: &str) -> Result<Vec<String>, String> {
        let spec = json!({"goTemplate": true, "generators": [generator], "template": {"metadata": {"name": text}}});
        let set = ApplicationSet::from_json(json!({"metadata": {"name": "s"}, "spec": spec})).unwrap();
        let (clusters, repositories, settings) = (&Clusters::default(), &Repositories::default(), &self.settings);
        let now = jiff::Timestamp::UNIX_EPOCH;
        let inputs = Inputs { control_namespace: "argocd", clusters, settings, project: None, now, seed: 0 };
        let url = self.working_tree.as_ref().map(Repo::url);
        let working_tree = url.as_deref().zip(self.working_tree.as_ref().map(Repo::path));
        let fetching = Fetching { repositories, max_age: self.max_age, working_tree };
        let stored = json!({"data": self.config, "stringData": {"token": format!("{TOKEN}\n")}});
        let objects = |_: ObjectQuery| ready(Ok(vec![stored.clone()]));
        let (generated, _) = can_be_spawned(self.sources.generate(&set, inputs, fetching, objects)).await;
        let generated = generated.map_err(|error| error.to_string())?;
        Ok(generated.apps.iter().map(|app| app.name().to_owned()).collect())
    }

    async fn refuses(&self, generator: Value, words: &str) {
        let message = self.texts(generator, "").await.unwrap_err();
        assert!(message.contains(words) && !message.contains(TOKEN), "{message}");
    }
}

fn can_be_spawned<T: Send>(future: T) -> T {
    future
}

const FILE: &str = "{{ .path.path }}/{{ .path.filename }}";

fn files(repo: &Repo, pattern: &str) -> Value {
    json!({"git": {"repoURL": repo.url(), "files": [{"path": pattern}]}})
}

#[tokio::test]
async fn a_file_pattern_finds_what_git_ls_files_finds() {
    let names = ["c.json", "a/c.json", "a/b/c.json", "a/b/d.yaml", "a/.h/c.json", "a.b/c.json", "a/{x}.json"];
    let (repo, asker) = (Repo::new(&names.map(|name| (name, "{}"))), Asker::new());
    repo.commit(&[("a/l.json", "-> ../c.json"), ("a/b/far/c.json", "{}")]);
    let patterns =
        "*.json **/c.json a/**/c.json a/*/c.json a a/b/ ./a/b . a/b/c.json a/{x}.json a/[!b]* a?b/* a*/b none/*";
    for pattern in patterns.split(' ') {
        let found = asker.texts(files(&repo, pattern), FILE).await.unwrap();
        let found: Vec<_> = found.iter().map(|path| path.trim_start_matches("./")).collect();
        assert_eq!(found, repo.git(&format!("ls-files -- {pattern}")).lines().collect::<Vec<_>>(), "{pattern}");
    }
}

#[tokio::test]
async fn new_globbing_stops_at_slashes_and_no_pattern_leaves_the_repository() {
    let repo = Repo::new(&[("a/c.json", ""), ("a/b/c.json", ""), ("a/b/d/c.json", ""), ("out", "-> ../secret")]);
    let mut asker = Asker::new();
    asker.refuses(files(&repo, "../*"), "outside the repository").await;
    asker.refuses(files(&repo, "out"), "outside the repository").await;
    asker.settings.generators.uses_new_file_globbing = true;
    assert_eq!(asker.texts(files(&repo, "a/*/c.json"), FILE).await.unwrap(), ["a/b/c.json"]);
    assert_eq!(asker.texts(files(&repo, "a/**/c.json"), FILE).await.unwrap().len(), 3);
}

#[tokio::test]
async fn directories_come_from_a_cached_listing_a_fresh_one_or_the_working_tree() {
    let (repo, mut asker) =
        (Repo::new(&[("apps/a/f", ""), ("apps/.hidden/f", ""), ("apps/link", "-> a")]), Asker::new());
    let generator = json!({"git": {"repoURL": repo.url(), "revision": "main", "directories": [{"path": "apps/*"}]}});
    let listed = async |asker: &Asker| asker.texts(generator.clone(), "{{ .path.basename }}").await.unwrap();
    asker.max_age = Duration::MAX;
    assert_eq!(listed(&asker).await, ["a"]);
    repo.commit(&[("apps/b/f", "")]);
    repo.write(&[("apps/c/f", "")]);
    assert_eq!(listed(&asker).await, ["a"]);
    asker.max_age = Duration::ZERO;
    assert_eq!(listed(&asker).await, ["a", "b"]);
    asker.working_tree = Some(repo);
    assert_eq!(listed(&asker).await, ["a", "b", "c"]);
}

#[tokio::test]
async fn a_plugin_is_sent_the_input_and_must_answer_with_a_list() {
    let (server, mut asker) = (Server::start().await, Asker::new());
    asker.config = json!({"baseUrl": server.url, "token": "$token"});
    let plugin = json!({"plugin": {"configMapRef": {"name": "p"}, "input": {"parameters": {"k": [1]}}}});
    let route = "/api/v1/getparams.execute";
    server.on(
        route,
        [Reply::ok(json!({"output": {"parameters": [{"a": {"b": 1}}]}})), Reply::ok(json!({})), Reply::status(500)],
    );
    let texts = asker.texts(plugin.clone(), "{{ .a.b }} {{ .generator.input.parameters.k }}").await;
    assert_eq!(texts.unwrap(), ["1 [1]"]);
    let request = &server.requests()[0];
    assert!(request.starts_with("POST ") && request.contains("authorization: Bearer hunter2\r\n"), "{request}");
    assert!(request.ends_with(r#"{"applicationSetName":"s","input":{"parameters":{"k":[1]}}}"#), "{request}");
    asker.refuses(plugin.clone(), "has no list at output.parameters").await;
    asker.refuses(plugin.clone(), "answered 500").await;
    asker.config["token"] = TOKEN.into();
    asker.refuses(plugin, "must be a reference to a Secret").await;
}
