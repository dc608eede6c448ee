//! Scrapes a controller, and takes its spans with a collector on loopback.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::apps::harness::{Cd, config_map};
use super::harness::{IMAGE, Namespace};
use crate::support::{Running, eventually};

struct Observed {
    controller: Running,
    address: String,
    spans: Arc<Mutex<Vec<Value>>>,
}

impl Observed {
    fn start(namespace: &Namespace, command: &mut Command) -> Self {
        let (collector, spans) = (TcpListener::bind("127.0.0.1:0").expect("a port"), Arc::<Mutex<Vec<_>>>::default());
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", collector.local_addr().expect("it is bound")));
        let received = Arc::clone(&spans);
        std::thread::spawn(move || {
            for batch in collector.incoming().flatten().flat_map(|stream| receive(&stream)) {
                let batch = batch["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().cloned();
                received.lock().expect("no panic").extend(batch.unwrap_or_default());
            }
        });
        command.args(["--no-leader-election", "--metrics-address=127.0.0.1:0", "--log-format=json"]);
        let controller = namespace.home.spawn(command);
        controller.wait_for("controller is ready");
        let log = controller.output();
        let address = log.split("serving metrics on ").nth(1).and_then(|rest| rest.split('"').next());
        Self { address: address.expect("it says where").to_owned(), controller, spans }
    }

    fn scrape(&self, path: &str) -> String {
        let (mut stream, mut page) = (TcpStream::connect(&self.address).expect("it listens"), String::new());
        write!(stream, "GET {path} HTTP/1.1\r\n\r\n").and_then(|()| stream.read_to_string(&mut page)).expect("a reply");
        page
    }

    /// Waits for a series with this name, value and part of its labels.
    #[track_caller]
    fn shows(&self, path: &str, [name, labels, value]: [&str; 3]) {
        let is_it = |line: &str| {
            line.split(['{', ' ']).next() == Some(name) && line.contains(labels) && line.ends_with(&format!(" {value}"))
        };
        assert!(eventually(|| self.scrape(path).lines().any(is_it)), "no {name} {labels} in {}", self.scrape(path));
    }

    #[track_caller]
    fn span(&self, name: &str) -> Value {
        let find = || self.spans.lock().expect("no panic").iter().find(|span| span["name"] == name).cloned();
        assert!(eventually(|| find().is_some()), "no span {name}");
        find().unwrap_or_default()
    }
}

fn receive(mut stream: &TcpStream) -> io::Result<Value> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    assert_eq!(head.first().map(String::as_str), Some("POST /v1/traces HTTP/1.1"));
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let batch = serde_json::from_reader(reader.take(length.unwrap_or(0)))?;
    stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")?;
    Ok(batch)
}

#[test]
#[ignore = "needs the test cluster"]
fn a_workflow_shows_in_metrics_and_one_trace_across_a_restart() {
    let namespace = Namespace::new("telemetry");
    namespace.configure(json!({"metricsConfig": {"path": "/m", "modifiers": {"version": {"disabled": true}}}}));
    let words = format!("controller --only workflows --namespaced -n telemetry --executor-image {IMAGE}");
    let start =
        || Observed::start(&namespace, namespace.command(&words).env("KUBECONFIG", namespace.controller_kubeconfig()));
    let first = start();
    // No node takes its pod, so it waits until the test deletes it.
    let spec = r#"
        entrypoint: main
        schedulerName: none
        synchronization: {mutexes: [{name: door}]}
        metrics:
          prometheus:
          - {name: ended, help: h, labels: [{key: as, value: "{{status}}"}], counter: {value: "1"}}
          - {name: age, help: h, gauge: {realtime: true, value: "{{workflow.duration}}"}}
        templates: [{name: main, container: {image: busybox, command: ["true"]}}]"#;
    namespace.submit("w", spec);
    let pod = namespace.wait_for("pod", "w", |_| true);
    for series in [
        ["argo_workflows_gauge", r#"phase="Running""#, "1"],
        ["argo_workflows_pods_gauge", r#"phase="Pending""#, "1"],
        ["argo_workflows_locks_held", r#"lock_name="door""#, "1"],
        ["argo_workflows_locks_taken_total", r#"type="mutex""#, "1"],
        ["argo_workflows_k8s_request_total", r#"{kind="pods",status_code="201",verb="Create"}"#, "1"],
        ["argo_workflows_is_leader", "", "1"],
    ] {
        first.shows("/m", series);
    }
    let page = first.scrape("/m");
    assert!(page.contains("\nargo_workflows_age ") && !page.contains("argo_workflows_version"), "{page}");
    namespace.wait_for("workflow", "w", |workflow| workflow["status"]["nodes"]["w"].is_object());
    drop(first);

    let second = start();
    second.shows("/m", ["argo_workflows_pods_gauge", r#"phase="Pending""#, "1"]);
    namespace.patch("workflow w", json!({"spec": {"shutdown": "Terminate"}}));
    second.shows("/m", ["argo_workflows_ended", r#"as="Failed""#, "1"]);
    second.shows("/m", ["argo_workflows_total_count", r#"{namespace="telemetry",phase="Failed"}"#, "1"]);
    second.shows("/m", ["argo_workflows_gauge", r#"phase="Failed""#, "1"]);
    let [whole, node] = ["workflow", "node"].map(|name| second.span(name));
    assert_eq!([&node["traceId"], &node["parentSpanId"]], [&whole["traceId"], &whole["spanId"]]);
    let [trace, span] = ["traceId", "spanId"].map(|id| node[id].as_str().expect("an id"));
    assert!(pod["spec"]["containers"][1]["env"].to_string().contains(&format!("00-{trace}-{span}-01")), "{pod:#}");
    assert!(second.controller.output().contains(r#""workflow":"telemetry/w""#));

    namespace.kubectl("delete workflow w").exits(0);
    assert!(eventually(|| !second.scrape("/m").contains("argo_workflows_age")));
}

#[test]
#[ignore = "needs the test cluster"]
fn a_sync_shows_in_metrics_and_a_span_and_its_series_go_with_its_app() {
    let cd = Cd::stopped("observed");
    let mut command = cd.control.command(&format!("controller --only apps --argocd-namespace {}", cd.control.name));
    let observed = Observed::start(&cd.control, command.env("KUBECONFIG", cd.control.kubeconfig_of("tiphys-apps")));
    let commit = cd.repo.write("app/a.yaml", config_map("a", json!({}))).commit();
    let app = cd.app(json!({}));
    app.synced(json!({}));
    for series in [
        ["argocd_app_info", r#"sync_status="Synced""#, "1"],
        ["argocd_app_sync_total", r#"phase="Succeeded""#, "1"],
        ["argocd_cluster_connection_status", r#"server="https://kubernetes.default.svc""#, "1"],
        ["argocd_git_request_total", r#"request_type="fetch""#, "1"],
    ] {
        observed.shows("/metrics", series);
    }
    assert!(observed.scrape("/metrics").contains("\nargocd_app_reconcile_count{"));
    assert!(observed.span("sync")["attributes"].to_string().contains(&commit));
    assert!(observed.controller.output().contains(&format!(r#""application":"{}/{}""#, cd.control.name, app.name)));

    cd.control.kubectl(&format!("delete application {}", app.name)).exits(0);
    assert!(eventually(|| !observed.scrape("/metrics").contains(&format!(r#",name="{}""#, app.name))));
}
