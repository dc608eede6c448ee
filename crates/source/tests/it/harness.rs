//! Repositories to render from, and a short way to ask for it.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::{Value, json};
use tempfile::TempDir;
use tiphys_api::json::Json;
use tiphys_gitops::render::{RenderRequest, RenderSettings, Rendered, SourceError};
use tiphys_gitops::repository::{KNOWN_HOSTS_CONFIG_MAP, Repositories, SECRET_TYPE_LABEL, TLS_CONFIG_MAP};
use tiphys_source::{Options, Sources};

/// Not a test: it is what the tests start in place of `tiphys evaluate-jsonnet`.
#[test]
#[ignore = "a child process of the Jsonnet tests"]
fn jsonnet_evaluator() {
    std::process::exit(i32::from(tiphys_source::evaluate_jsonnet() != std::process::ExitCode::SUCCESS));
}

fn search_path() -> Vec<PathBuf> {
    let tools = env::var_os("CLUSTER_TOOLS")
        .map_or_else(|| env::home_dir().unwrap().join(".cache/cluster-tools"), PathBuf::from);
    env::split_paths(&env::var_os("PATH").unwrap()).chain([tools.join("bin")]).collect()
}

/// The program, if this machine has it. In CI it must.
pub(crate) fn program(name: &str) -> Option<PathBuf> {
    let found = search_path().into_iter().map(|folder| folder.join(name)).find(|path| path.is_file());
    if found.is_none() {
        assert_ne!(env::var("CI").as_deref(), Ok("true"), "{name} is needed when CI=true");
        eprintln!("skipped: {name} is neither on the PATH nor in ~/.cache/cluster-tools/bin");
    }
    found
}

/// Runs a program, and returns what it printed. No argument has a space.
pub(crate) fn run(program: impl AsRef<Path>, folder: &Path, arguments: &str) -> String {
    let mut command = Command::new(program.as_ref());
    command.env_clear().env("PATH", env::var_os("PATH").unwrap()).env("HOME", folder).env("GIT_CONFIG_NOSYSTEM", "1");
    let output = command.args(arguments.split(' ')).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{arguments}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

pub(crate) fn options() -> Options {
    let evaluator = ["harness::jsonnet_evaluator", "--exact", "--ignored", "--nocapture"].map(String::from);
    Options {
        allow_file_urls: true,
        plugin_sockets: "/nonexistent".into(),
        variables: [("PATH".to_owned(), env::join_paths(search_path()).unwrap())].into(),
        jsonnet_command: (env::current_exe().unwrap(), evaluator.into()),
        ..Options::from_environment()
    }
}

pub(crate) fn sources() -> Sources {
    Sources::new(options()).unwrap()
}

/// A git repository with a working tree.
pub(crate) struct Repo(TempDir);

impl Repo {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let repo = Self(TempDir::new().unwrap());
        repo.git("init -q -b main");
        repo.commit(files);
        repo
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn url(&self) -> String {
        format!("file://{}", self.path().display())
    }

    pub(crate) fn git(&self, arguments: &str) -> String {
        run("git", self.path(), &format!("-c user.name=t -c user.email=t@test -c gc.auto=0 {arguments}"))
    }

    /// Content that begins with `-> ` makes a link, and `<gone>` removes the file.
    pub(crate) fn write(&self, files: &[(&str, &str)]) {
        for (name, content) in files {
            let path = self.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let _may_be_new = fs::remove_file(&path);
            match content.strip_prefix("-> ") {
                Some(target) => symlink(target, path).unwrap(),
                None if *content == "<gone>" => {}
                None => fs::write(path, content).unwrap(),
            }
        }
    }

    pub(crate) fn commit(&self, files: &[(&str, &str)]) -> String {
        self.write(files);
        self.git("add -A");
        self.git("commit -q --allow-empty -m change");
        self.git("rev-parse HEAD")
    }

    /// An app with one source in this repository.
    pub(crate) fn app(&self, mut source: Value) -> RenderRequest {
        source["repoURL"] = self.url().into();
        app(source)
    }
}

/// The app `shop`, of the project `default`, with one source or a list of them.
pub(crate) fn app(sources: Value) -> RenderRequest {
    let project = json!({"metadata": {"name": "default"}, "spec": {"sourceRepos": ["*"]}});
    let list = sources.as_array().cloned().unwrap_or_else(|| vec![sources.clone()]);
    let read =
        |source| Json::from_json_with_unknown(source).map(|(source, unknown)| (unknown.is_empty()).then_some(source));
    RenderRequest {
        app_name: "shop".into(),
        project: Arc::new(Json::from_json(project).unwrap()),
        namespace: "web".into(),
        has_multiple_sources: sources.is_array(),
        sources: list.into_iter().map(|source| read(source).unwrap().unwrap()).collect(),
        kube_version: "v1.34.1-eks-7".into(),
        ..RenderRequest::default()
    }
}

/// On a task of its own, as the controller does it.
pub(crate) async fn render(sources: &Sources, request: &RenderRequest) -> Result<Rendered, SourceError> {
    let (sources, request) = (sources.clone(), request.clone());
    tokio::spawn(async move { sources.render(&request).await }).await.unwrap()
}

pub(crate) async fn objects(sources: &Sources, request: &RenderRequest) -> Vec<Value> {
    render(sources, request).await.unwrap().objects().collect()
}

pub(crate) async fn names(sources: &Sources, request: &RenderRequest) -> Vec<String> {
    objects(sources, request).await.iter().map(|object| object["metadata"]["name"].as_str().unwrap().into()).collect()
}

#[track_caller]
pub(crate) fn assert_fails<T: std::fmt::Debug>(outcome: Result<T, SourceError>, words: &str) -> SourceError {
    let error = outcome.unwrap_err();
    assert!(error.message.contains(words), "{words:?} is not in {error:?}");
    assert!(!error.message.contains("tiphys-sources-"), "{error:?} names a temporary folder");
    error
}

pub(crate) fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

/// Secrets of the type `repository`, and the data of both ConfigMaps.
pub(crate) fn repositories(secrets: &[Value], config: Value) -> Arc<Repositories> {
    let secret = |(index, data): (usize, &Value)| {
        let metadata = json!({"name": format!("secret-{index}"), "labels": {SECRET_TYPE_LABEL: "repository"}});
        Json::from_json(json!({"metadata": metadata, "stringData": data})).unwrap()
    };
    let secrets: Vec<_> = secrets.iter().enumerate().map(secret).collect();
    let maps = [KNOWN_HOSTS_CONFIG_MAP, TLS_CONFIG_MAP]
        .map(|name| Json::from_json(json!({"metadata": {"name": name}, "data": config})).unwrap());
    let all = Repositories::new(&secrets, &maps);
    assert_eq!(all.problems(), []);
    Arc::new(all)
}

/// The settings that this data in `argocd-cm` gives.
pub(crate) fn settings(data: Value) -> Arc<RenderSettings> {
    Arc::new(RenderSettings::from_config(&serde_json::from_value(data).unwrap()).unwrap())
}

pub(crate) async fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !is_so() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

pub(crate) fn chart_yaml(name: &str, version: &str) -> String {
    format!("apiVersion: v2\nname: {name}\nversion: {version}\n")
}

/// A template whose one object is named after its chart, and shows what the chart was given.
pub(crate) const ECHO: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Chart.Name }}-{{ .Chart.Version }}\n\
                               values: {{ toJson .Values }}\n";

/// A gzipped tar archive. Names are not checked, and content that begins with `-> ` makes a link.
pub(crate) fn tarball(files: &[(&str, &str)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_mode(0o644);
        let link = content.strip_prefix("-> ").inspect(|target| header.set_link_name(target).unwrap());
        header.set_entry_type(if link.is_some() { tar::EntryType::Symlink } else { tar::EntryType::Regular });
        let content = if link.is_some() { "" } else { content };
        header.set_size(content.len() as u64);
        header.set_cksum();
        tar.append(&header, content.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

/// A packed chart with the template [`ECHO`], and with `values-big.yaml`.
pub(crate) fn packed_chart(name: &str, version: &str) -> Vec<u8> {
    let [chart, template, values] =
        ["Chart.yaml", "templates/echo.yaml", "values-big.yaml"].map(|it| format!("{name}/{it}"));
    tarball(&[(&chart, &chart_yaml(name, version)), (&template, ECHO), (&values, "size: big")])
}
