//! Scrapes the controllers and the server, and takes spans with a collector on loopback.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::apps::harness::{Cd, config_map};
use super::harness::{IMAGE, Namespace};
use crate::server::harness::Server;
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
        command.env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json");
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
        Self { address: metrics_address(&controller.output()), controller, spans }
    }

    /// Every whole line must be JSON.
    fn log(&self) -> Vec<Value> {
        let log = self.controller.output();
        let whole = log.rsplit_once('\n').unwrap_or_default().0;
        whole.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
    }

    fn scrape(&self, path: &str) -> String {
        scrape(&self.address, path)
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

fn metrics_address(log: &str) -> String {
    let address = log.split("serving metrics on ").nth(1).and_then(|rest| rest.split(['"', '\n']).next());
    address.expect("it says where").to_owned()
}

fn scrape(address: &str, path: &str) -> String {
    let (mut stream, mut page) = (TcpStream::connect(address).expect("it listens"), String::new());
    write!(stream, "GET {path} HTTP/1.1\r\n\r\n").and_then(|()| stream.read_to_string(&mut page)).expect("a reply");
    page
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
    assert!(second.log().iter().any(|line| line["workflow"] == "telemetry/w" && line["level"] == "INFO"));

    namespace.kubectl("delete workflow w").exits(0);
    assert!(eventually(|| !second.scrape("/m").contains("argo_workflows_age")));
}

#[test]
#[ignore = "needs the test cluster"]
fn a_sync_shows_in_metrics_and_a_span_and_its_series_go_with_its_app() {
    let cd = Cd::stopped("observed");
    let words = "controller --only apps --metrics-application-labels team.io/name --argocd-namespace";
    let mut command = cd.control.command(&format!("{words} {}", cd.control.name));
    let observed = Observed::start(&cd.control, command.env("KUBECONFIG", cd.control.kubeconfig_of("tiphys-apps")));
    let commit = cd.repo.write("app/a.yaml", config_map("a", json!({}))).commit();
    let app = cd.app(json!({}));
    app.synced(json!({}));
    for series in [
        ["argocd_app_info", r#"sync_status="Synced""#, "1"],
        ["argocd_app_sync_total", r#"phase="Succeeded""#, "1"],
        ["argocd_cluster_connection_status", r#"server="https://kubernetes.default.svc""#, "1"],
        ["argocd_app_labels", r#"label_team_io_name="""#, "1"],
        ["argocd_app_k8s_request_total", r#"dry_run="false",namespace="#, "1"],
        ["argocd_git_request_total", r#"request_type="fetch""#, "1"],
    ] {
        observed.shows("/metrics", series);
    }
    assert!(observed.scrape("/metrics").contains("\nargocd_app_reconcile_count{"));
    assert!(observed.span("sync")["attributes"].to_string().contains(&commit));
    assert!(observed.log().iter().any(|line| line["application"] == format!("{}/{}", cd.control.name, app.name)));

    cd.control.kubectl(&format!("delete application {}", app.name)).exits(0);
    assert!(eventually(|| !observed.scrape("/metrics").contains(&format!(r#",name="{}""#, app.name))));
}

#[test]
#[ignore = "needs the test cluster"]
fn the_server_counts_each_method_by_its_outcome_and_no_unknown_path() {
    let cd = Cd::stopped("counted");
    let server = Server::for_apps(&cd, "--metrics-address 127.0.0.1:0");
    let token = server.admin_token();
    server.call("GET", "/api/v1/applications", None, None).expect(401);
    server.call("GET", "/api/v1/applications", Some(&token), None).expect(200);
    server.send("POST", "/no.Service/Method", &["Content-Type: application/grpc-web"], Some(b""));
    let page = scrape(&metrics_address(&server.log()), "/metrics");
    let calls: Vec<_> = page.lines().filter_map(|line| line.strip_prefix("grpc_server_handled_total")).collect();
    let expected = [
        r#"{grpc_code="OK",grpc_method="Create",grpc_service="session.SessionService"} 1"#,
        r#"{grpc_code="OK",grpc_method="List",grpc_service="application.ApplicationService"} 1"#,
        r#"{grpc_code="Unauthenticated",grpc_method="List",grpc_service="application.ApplicationService"} 1"#,
    ];
    assert_eq!(calls, expected);
    assert!(page.contains("\nargocd_info{version="), "{page}");
}
