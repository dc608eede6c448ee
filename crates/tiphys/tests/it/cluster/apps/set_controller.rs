//! The ApplicationSet controller.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};
use tiphys_api::cd::names::IN_CLUSTER_SERVER;

use super::harness::{Cd, config_map};
use crate::cluster::harness::merge;
use crate::support::eventually;

const REFRESH: &str = "argocd.argoproj.io/application-set-refresh";

struct Set<'a>(&'a Cd);

impl<'a> Set<'a> {
    /// Each app deploys the folder `apps/NAME`, where the generator gives `name`.
    fn create(cd: &'a Cd, generator: &Value, spec: Value) -> Self {
        let mut whole = json!({
            "goTemplate": true, "goTemplateOptions": ["missingkey=error"], "generators": [generator],
            "template": {
                "metadata": {"name": format!("{}-{{{{.name}}}}", cd.target.name), "labels": {"name": "{{.name}}"}},
                "spec": {
                    "project": "default",
                    "source": {"repoURL": cd.repo.url(), "path": "apps/{{.name}}", "targetRevision": "main"},
                    "destination": {"server": IN_CLUSTER_SERVER, "namespace": cd.target.name},
                },
            },
        });
        merge(&mut whole, spec);
        let set = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": "set"}, "spec": whole});
        cd.control.apply(set);
        Self(cd)
    }

    fn request_refresh(&self) {
        self.0.control.kubectl(&format!("annotate --overwrite applicationset set {REFRESH}=true")).exits(0);
    }

    #[track_caller]
    fn until(&self, condition: impl FnMut(&Value) -> bool) -> Value {
        self.0.control.wait_for("applicationset", "set", condition)
    }

    #[track_caller]
    fn until_refreshed(&self) {
        self.until(|set| {
            [REFRESH, "tiphys.dev/refreshing"].iter().all(|key| set["metadata"]["annotations"][key].is_null())
        });
    }

    #[track_caller]
    fn until_it_has(&self, apps: usize) -> Value {
        self.until(|set| set["status"]["resourcesCount"] == apps && set["status"]["health"]["status"] == "Healthy")
    }

    #[track_caller]
    fn until_error(&self, part: &str) -> String {
        let message = |set: &Value| set["status"]["health"]["message"].as_str().unwrap_or_default().to_owned();
        message(&self.until(|set| set["status"]["health"]["status"] == "Degraded" && message(set).contains(part)))
    }

    fn versions(&self) -> String {
        self.0
            .control
            .kubectl("get applicationsets,applications -o jsonpath={..metadata.resourceVersion}")
            .exits(0)
            .stdout
    }
}

/// With no controller of apps, so that only sets write.
fn sets_alone(name: &str) -> Cd {
    let cd = Cd::stopped(name);
    cd.control.apply(json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": "default"}, "spec": {}}));
    cd.start_parts("appsets", "");
    cd
}

fn files_of(cd: &Cd) -> Value {
    json!({"git": {"repoURL": cd.repo.url(), "revision": "main", "files": [{"path": "config/*.yaml"}]}})
}

/// A generator plugin that counts its calls, and can keep an answer back after it has read its data.
#[derive(Default)]
struct Plugin {
    apps: AtomicUsize,
    calls: AtomicUsize,
    gate: Mutex<()>,
}

impl Plugin {
    fn start(cd: &Cd) -> (Arc<Self>, Value) {
        let (plugin, listener) = (Arc::new(Self::default()), TcpListener::bind("127.0.0.1:0").expect("a free port"));
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        cd.control.apply(config_map("plugin", json!({"baseUrl": url, "token": "$plugin:token"})));
        let metadata = json!({"name": "plugin", "labels": {"app.kubernetes.io/part-of": "argocd"}});
        cd.control
            .apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"token": "t"}}));
        let served = Arc::clone(&plugin);
        thread::spawn(move || {
            listener.incoming().flatten().for_each(|stream| _ = served.answer(BufReader::new(stream)))
        });
        (plugin, json!({"plugin": {"configMapRef": {"name": "plugin"}}}))
    }

    fn answer(&self, mut stream: BufReader<impl Read + Write>) -> std::io::Result<()> {
        let headers: Vec<_> = (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = headers.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        stream.read_exact(&mut vec![0; length.unwrap_or_default()])?;
        let parameters: Value =
            (0..self.apps.load(SeqCst)).map(|number| json!({"name": format!("n{number}")})).collect();
        self.calls.fetch_add(1, SeqCst);
        drop(self.gate.lock());
        let body = json!({"output": {"parameters": parameters}}).to_string();
        write!(stream.get_mut(), "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
    }

    /// Asks for a refresh that finds one more app, and returns once the plugin has been called for it.
    fn grow(&self, set: &Set) {
        let calls = self.calls.load(SeqCst);
        self.apps.fetch_add(1, SeqCst);
        set.request_refresh();
        assert!(eventually(|| self.calls.load(SeqCst) > calls));
    }
}

/// Makes the API server refuse one operation in the control namespace, for as long as `during` takes.
fn denying(cd: &Cd, operation: &str, resource: &str, trial: &str, during: impl FnOnce()) {
    let name = &cd.control.name;
    let rule =
        json!({"apiGroups": ["argoproj.io"], "apiVersions": ["*"], "operations": [operation], "resources": [resource]});
    let constraints =
        json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}, "resourceRules": [rule]});
    let policy =
        json!({"matchConstraints": constraints, "validations": [{"expression": "false", "message": "not today"}]});
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    for (kind, spec) in [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)] {
        let version = "admissionregistration.k8s.io/v1";
        cd.control.apply(json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}));
    }
    assert!(eventually(|| cd.control.kubectl(&format!("{trial} --dry-run=server")).stderr.contains("not today")));
    during();
    cd.control.kubectl(&format!("delete validatingadmissionpolicybinding {name}")).exits(0);
}

#[test]
#[ignore = "needs the test cluster"]
fn a_refresh_is_consumed_and_fetches_once_even_if_the_writes_are_refused() {
    let cd = sets_alone("set-refused");
    let (plugin, generator) = Plugin::start(&cd);
    plugin.apps.store(1, SeqCst);
    let set = Set::create(&cd, &generator, json!({}));
    set.until_it_has(1);
    let app =
        json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "trial"}, "spec": {}});
    cd.control.home.write("trial.json", app.to_string());
    denying(&cd, "CREATE", "applications", "create -f trial.json", || {
        plugin.grow(&set);
        set.until_error("not today");
        set.until_refreshed();
    });
    set.until_it_has(2);
    let trial = r#"patch applicationset set --subresource status --type merge -p {"status":{"resourcesCount":9}}"#;
    denying(&cd, "UPDATE", "applicationsets/status", trial, || {
        plugin.grow(&set);
        set.until_refreshed();
        assert!(eventually(|| cd.controller_log().contains("cannot patch")));
    });
    set.until_it_has(3);
    assert_eq!(plugin.calls.load(SeqCst), 3);
}

#[test]
#[ignore = "needs the test cluster"]
fn no_request_is_lost_to_a_refresh_in_progress_a_crash_or_a_busy_writer() {
    let cd = sets_alone("set-requests");
    let (plugin, generator) = Plugin::start(&cd);
    plugin.apps.store(1, SeqCst);
    let set = Set::create(&cd, &generator, json!({}));
    set.until_it_has(1);

    let held = plugin.gate.lock();
    plugin.grow(&set);
    plugin.apps.store(3, SeqCst);
    set.request_refresh();
    drop(held);
    set.until_it_has(3);
    set.until_refreshed();

    let held = plugin.gate.lock();
    plugin.grow(&set);
    cd.stop();
    drop(held);
    cd.start_parts("appsets", "");
    set.until_it_has(4);
    set.until_refreshed();

    // One kubectl sends them all, which is far more than 20 a second.
    let (control, is_over) = (&cd.control, AtomicBool::new(false));
    let label = |number| json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": "set", "labels": {"n": format!("{number}")}}});
    let edits = json!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter((1..=100).map(label))});
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for _ in (0..100).take_while(|_| !is_over.load(SeqCst)) {
                control
                    .kubectl_with_input("apply --server-side --field-manager busy --validate=false -f -", &edits)
                    .exits(0);
            }
        });
        set.until(|set| set["metadata"]["labels"]["n"].is_string());
        for apps in 5..8 {
            plugin.grow(&set);
            set.until_refreshed();
            set.until_it_has(apps);
        }
        assert!(!writer.is_finished());
        is_over.store(true, SeqCst);
    });
    assert_eq!(control.get("applicationset set")["metadata"]["labels"]["n"], "100");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_failing_generator_names_its_cause_and_an_empty_one_is_held_and_neither_changes_an_app() {
    let cd = sets_alone("set-faults");
    cd.repo.write("config/a.yaml", "name: a").write("config/b.yaml", "name: b").commit();
    let set = Set::create(&cd, &files_of(&cd), json!({}));
    set.until_it_has(2);
    let apps = || cd.control.get("applications")["items"].clone();
    let before = apps();
    for (contents, cause) in [("name: [b", "YAML"), ("other: b", "no entry for key")] {
        cd.repo.write("config/a.yaml", "name: renamed").write("config/b.yaml", contents).commit();
        set.request_refresh();
        let message = set.until_error(cause);
        assert!(message.contains("generators[0]") && message.contains("config/b.yaml"), "{message}");
    }
    let (git, hidden) = (cd.repo.path().join(".git"), cd.repo.path().join("hidden"));
    std::fs::rename(&git, &hidden).unwrap();
    set.request_refresh();
    set.until_error("repository");
    set.until_refreshed();
    std::fs::rename(&hidden, &git).unwrap();
    cd.repo.remove("config/a.yaml").remove("config/b.yaml").write("README", "empty").commit();
    set.request_refresh();
    let message = set.until_error("deletion is held");
    assert_eq!(apps(), before);
    cd.control.kubectl(message.split("kubectl ").nth(1).unwrap()).exits(0);
    cd.control.wait_for("application", "set-faults-a", |app| app["metadata"]["deletionTimestamp"].is_string());
}

#[test]
#[ignore = "needs the test cluster"]
fn a_thousand_apps_converge_and_then_nothing_is_written() {
    let cd = sets_alone("set-thousand");
    let (plugin, generator) = Plugin::start(&cd);
    plugin.apps.store(1_000, SeqCst);
    let generator = json!({"plugin": {"configMapRef": generator["plugin"]["configMapRef"], "requeueAfterSeconds": 1}});
    let set = Set::create(&cd, &generator, json!({"syncPolicy": {"preserveResourcesOnDeletion": true}}));
    set.until_it_has(1_000);
    let versions = set.versions();
    cd.start_parts("appsets", "");
    let calls = plugin.calls.load(SeqCst);
    assert!(eventually(|| plugin.calls.load(SeqCst) > calls + 2));
    assert!(set.versions() == versions, "something was written");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_rolling_sync_waits_for_the_step_before_to_be_healthy_on_the_new_revision_across_a_restart() {
    let cd = Cd::stopped("set-rolling");
    let health = "return {status = obj.data.ready == 'yes' and 'Healthy' or 'Progressing'}";
    cd.configure(json!({"resource.customizations.health.ConfigMap": health, "timeout.reconciliation": "0s"}));
    let release = |version: &str| {
        // The first step's health is the test's to give.
        cd.repo.write("apps/dev/a.yaml", config_map(&format!("dev-{version}"), json!({"version": version})));
        cd.repo.write("apps/prod/a.yaml", config_map("prod", json!({"version": version, "ready": "yes"}))).commit()
    };
    release("1");
    cd.start_parts("apps,appsets", "");
    let step = |name| json!({"matchExpressions": [{"key": "name", "operator": "In", "values": [name]}]});
    let spec = json!({
        "strategy": {"type": "RollingSync", "rollingSync": {"steps": [step("dev"), step("prod")]}},
        "template": {"spec": {"syncPolicy": {"automated": {"prune": true, "allowEmpty": true}}}},
    });
    let set = Set::create(&cd, &json!({"list": {"elements": [{"name": "dev"}, {"name": "prod"}]}}), spec);
    let deployed = || cd.target.find("configmap prod").map(|map| map["data"]["version"].clone());
    for (version, before) in [("1", None), ("2", Some(json!("1")))] {
        if before.is_some() {
            release(version);
            // Only the later step hears of the commit.
            cd.control.kubectl("annotate application set-rolling-prod argocd.argoproj.io/refresh=normal").exits(0);
        }
        set.until(|set| set["status"]["applicationStatus"][0]["message"] == "It is synced, and not Healthy yet");
        cd.start_parts("apps,appsets", "");
        set.request_refresh();
        set.until_refreshed();
        assert_eq!(deployed(), before);
        cd.target.patch(&format!("configmap dev-{version}"), json!({"data": {"ready": "yes"}}));
        cd.target.wait_for("configmap", "prod", |map| map["data"]["version"] == version);
        set.until_it_has(2);
    }
}
