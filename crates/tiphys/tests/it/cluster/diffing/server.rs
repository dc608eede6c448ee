//! The diff and the writes of `gitops`, straight against the API server.

use std::io::{BufRead, BufReader, Read, Write as _};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::{Value, json};
use tiphys_api::cd::names::FIELD_MANAGER;
use tiphys_api::cd::{AppProject, Application};
use tiphys_api::json::Json;
use tiphys_gitops::apply::{KUBECTL_MANAGER, Mode, Options, Verb};
use tiphys_gitops::compare::{self, Context, State, Targets};
use tiphys_gitops::destination::Cluster;
use tiphys_gitops::discovery::Discovery;
use tiphys_gitops::project;
use tiphys_gitops::resource::Resource;
use tiphys_gitops::settings::Settings;

use crate::cluster::harness::Namespace;

/// The code and the message of a refusal.
pub(super) type Answer = Result<Value, (u16, String)>;
const CONFLICT: u16 = 409;

pub(super) struct Server {
    pub(super) namespace: Namespace,
    /// `kubectl proxy`, since a thousand runs of kubectl would take minutes.
    proxy: Child,
    address: String,
    pub(super) options: Options,
    pub(super) app: Application,
    settings: Settings,
    project: AppProject,
    cluster: Cluster,
    discovery: Discovery,
}

impl Server {
    pub(super) fn new(name: &str) -> Self {
        let namespace = Namespace::uncreated(name);
        namespace.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        namespace.apply(include_str!("route.yaml"));
        let is_established = |crd: &Value| crd["status"]["conditions"][1]["status"] == "True";
        let definition = namespace.wait_for("crd", "routes.diffing.test", is_established);

        let mut proxy = namespace.program("kubectl", "proxy --port 0").stdout(Stdio::piped()).spawn().unwrap();
        let mut greeting = String::new();
        BufReader::new(proxy.stdout.as_mut().unwrap()).read_line(&mut greeting).unwrap();
        let app =
            json!({"metadata": {"name": name, "namespace": "argocd"}, "spec": {"destination": {"namespace": name}}});
        let mut server = Self {
            namespace,
            proxy,
            address: greeting.split_whitespace().last().unwrap().to_owned(),
            options: Options { migrate_from: Some(KUBECTL_MANAGER.into()), ..Options::default() },
            app: Application::from_json(app).unwrap(),
            settings: Settings::parse(&[("resource.exclusions".into(), "[]".into())].into(), &[].into())
                .unwrap()
                .settings,
            project: project::default_project("argocd"),
            cluster: Cluster::in_cluster(),
            discovery: Discovery::default(),
        };
        let groups = server.call("GET", "/apis", "", &Value::Null).unwrap();
        let versions =
            groups["groups"].as_array().unwrap().iter().map(|group| &group["preferredVersion"]["groupVersion"]);
        for path in versions.map(|version| format!("/apis/{}", version.as_str().unwrap())).chain(["/api/v1".into()]) {
            let list = server.call("GET", &path, "", &Value::Null).unwrap();
            server.discovery.add_list(&list);
        }
        let route = json!({"name": "routes", "kind": "Route", "namespaced": true});
        server.discovery.add_list(&json!({"groupVersion": "diffing.test/v1", "resources": [route]}));
        server.discovery.add_definition(&definition);
        server
    }

    pub(super) fn set_mode(&mut self, mode: Mode) {
        self.options.mode = mode;
        self.app.spec.sync_policy.get_or_insert_default().sync_options =
            vec![format!("ServerSideApply={}", mode == Mode::ServerSide)];
    }

    pub(super) fn context(&self) -> Context<'_> {
        let Self { app, settings, project, cluster, discovery, .. } = self;
        Context { app, control_namespace: "argocd", settings, project, cluster, discovery }
    }

    pub(super) fn target(&self, manifest: &Value) -> Resource {
        Targets::new(&self.context(), [manifest.clone()]).resources()[0].clone()
    }

    /// The fields that have drifted, with spaces between them.
    pub(super) fn drift(&self, manifest: &Value) -> String {
        let (context, live) = (self.context(), Resource::new(&self.get(manifest).unwrap()).unwrap());
        let comparison = compare::compare(&context, &Targets::new(&context, [manifest.clone()]), &[live], None);
        let paths = context.diff(&comparison.resources[0]).unwrap().paths;
        assert_eq!(comparison.resources[0].state, if paths.is_empty() { State::Synced } else { State::Modified });
        Vec::from_iter(paths.iter().map(ToString::to_string)).join(" ")
    }

    pub(super) fn get(&self, manifest: &Value) -> Answer {
        self.call("GET", &self.path(manifest), "", &Value::Null)
    }

    pub(super) fn delete(&self, manifest: &Value) {
        self.call("DELETE", &self.path(manifest), "", &Value::Null).unwrap();
    }

    pub(super) fn sync(&self, manifest: &Value) -> Answer {
        despite_conflicts(|| {
            let live = self.get(manifest).ok();
            let resource = live.as_ref().map(|live| Resource::new(live).unwrap());
            let writes = self.context().writes(&self.target(manifest), resource.as_ref(), &self.options);
            let writes = writes.map_err(|error| (0, error.to_string()))?;
            writes.iter().try_fold(live.unwrap_or_default(), |_, write| {
                let (path, query) = (self.path(manifest), format!("fieldManager={FIELD_MANAGER}"));
                let (method, path) = match write.verb {
                    Verb::Create => ("POST", format!("{}?{query}", path.rsplit_once('/').unwrap().0)),
                    Verb::Replace => ("PUT", format!("{path}?{query}")),
                    Verb::MergePatch | Verb::StrategicPatch => ("PATCH", format!("{path}?{query}")),
                    Verb::Apply => ("PATCH", format!("{path}?{query}&force=true")),
                };
                self.call(method, &path, write.verb.content_type(), &write.body)
            })
        })
    }

    pub(super) fn kubectl_apply(&self, flags: &str, manifests: &[Value]) -> Value {
        let items = Vec::from_iter(manifests.iter().map(|manifest| self.target(manifest).to_json()));
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        self.namespace.kubectl_with_input(&format!("apply --validate=false -o json {flags} -f -"), list).exits(0).json()
    }

    /// As `kubectl edit` would.
    pub(super) fn edit(&self, manifest: &Value, manager: &str, change: impl Fn(&mut Value)) -> Answer {
        despite_conflicts(|| {
            let mut live = self.get(manifest)?;
            change(&mut live);
            self.call("PUT", &format!("{}?fieldManager={manager}", self.path(manifest)), "application/json", &live)
        })
    }

    /// What the object would be if the manifest replaced it, which no patch of ours has a part in.
    pub(super) fn ideal(&self, manifest: &Value) -> Answer {
        despite_conflicts(|| {
            let mut body = self.target(manifest).to_json();
            body["metadata"]["resourceVersion"] = self.get(manifest)?["metadata"]["resourceVersion"].clone();
            self.call("PUT", &format!("{}?dryRun=All", self.path(manifest)), "application/json", &body)
        })
    }

    fn path(&self, manifest: &Value) -> String {
        let target = self.target(manifest);
        let kind = self.discovery.find(target.api_version(), target.kind()).unwrap();
        let root = if kind.group.is_empty() { "api" } else { "apis" };
        let scope = if kind.is_namespaced { format!("/namespaces/{}", target.namespace()) } else { String::new() };
        format!("/{root}/{}{scope}/{}/{}", target.api_version(), kind.plural, target.name())
    }

    fn call(&self, method: &str, path: &str, content_type: &str, body: &Value) -> Answer {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let headers = format!("Host: localhost\r\nContent-Type: {content_type}\r\nContent-Length: {}", body.len());
        let (mut stream, mut response) = (TcpStream::connect(&self.address).unwrap(), String::new());
        stream.write_all(format!("{method} {path} HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes()).unwrap();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        match head.split(' ').nth(1).unwrap().parse().unwrap() {
            200..300 => Ok(serde_json::from_str(body).unwrap()),
            code => Err((code, body.to_owned())),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.proxy.kill().ok();
        self.proxy.wait().ok();
    }
}

/// Controllers write these objects too.
fn despite_conflicts(attempt: impl Fn() -> Answer) -> Answer {
    let mut attempts = std::iter::repeat_with(&attempt).take(20);
    attempts.find(|answer| !matches!(answer, Err((CONFLICT, _)))).unwrap_or_else(&attempt)
}
