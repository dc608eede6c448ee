//! The templates whose `main` is the executor, in pods.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use super::{assert_ended, output, side_by_side};
use crate::cluster::harness::{NODE_ADDRESS, Namespace};
use crate::cluster::minio;
use crate::support::node;

/// Answers `/ok` with the request's `Authorization` header, and anything else with 500.
fn start_server() -> String {
    let listener = TcpListener::bind((NODE_ADDRESS, 0)).expect("a free port");
    let address = listener.local_addr().expect("it is bound");
    std::thread::spawn(move || {
        for mut connection in listener.incoming().flatten() {
            let head = BufReader::new(&connection).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let head = Vec::from_iter(head);
            let status = if head.iter().any(|line| line.starts_with("GET /ok ")) { 200 } else { 500 };
            let body = head.iter().find_map(|line| line.strip_prefix("Authorization: ")).unwrap_or_default();
            write!(connection, "HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{body}", body.len()).ok();
        }
    });
    format!("http://{address}")
}

const REQUESTS: &str = r#"
- name: ok
  http:
    url: "@SERVER@/ok"
    headers: [{name: Authorization, valueFrom: {secretKeyRef: {name: api, key: token}}}]
    successCondition: response.statusCode == 200
- {name: refused, http: {url: "@SERVER@/other"}}
- name: no-secret
  http: {url: "@SERVER@/ok", headers: [{name: A, valueFrom: {secretKeyRef: {name: absent, key: token}}}]}
"#;

#[test]
#[ignore = "needs the test cluster"]
fn an_http_template_has_its_secrets_with_no_right_to_read_any() {
    let ns = Namespace::new("executor-http");
    ns.kubectl("create secret generic api --from-literal token=opens").exits(0);
    let _controller = ns.controller();
    ns.submit("wf", side_by_side("{}", &REQUESTS.replace("@SERVER@", &start_server())));
    let workflow = ns.finished("wf");
    assert_ended(&workflow, "ok", "Succeeded", "");
    assert_eq!(node(&workflow, "ok")["outputs"]["result"], "opens");
    assert_ended(&workflow, "refused", "Failed", "received non-2xx response code: 500");
    assert_ended(&workflow, "no-secret", "Failed", "secret 'absent' does not exist");
}

const LISTING: &str = r#"
entrypoint: main
templates:
- name: main
  steps: [[{name: write, template: write}], [{name: list, template: list}]]
- name: write
  container: {image: "busybox:1.37", command: [sh, -c, "mkdir /out; touch /out/a.csv /out/b.txt /out/c.csv"]}
  outputs: {artifacts: [{name: out, path: /out, archive: {none: {}}, s3: {key: executor-data}}]}
- name: list
  data:
    source: {artifactPaths: {name: listed, s3: {key: executor-data}}}
    transformation: [{expression: 'filter(data, {# endsWith ".csv"})'}]
"#;

#[test]
#[ignore = "needs the test cluster"]
fn a_data_template_lists_and_filters_the_repository() {
    let ns = Namespace::new("executor-data");
    ns.configure(json!({"artifactRepository": minio::repository_for(&ns)}));
    let _controller = ns.controller();
    ns.submit("wf", LISTING);
    assert_eq!(
        node(&ns.succeeded("wf"), "list")["outputs"]["result"],
        r#"["executor-data/a.csv","executor-data/c.csv"]"#
    );
}

/// The account may watch ConfigMaps, and only poll Services.
const RESOURCES: &str = r#"
- name: watched
  archiveLocation: {archiveLogs: true}
  inputs:
    artifacts:
    - name: manifest
      path: /tmp/manifest.yaml
      raw: {data: "{apiVersion: v1, kind: ConfigMap, metadata: {generateName: made-, labels: {made: here}}}"}
  resource:
    action: create
    setOwnerReference: true
    manifestFrom: {artifact: {name: manifest}}
    successCondition: data.state == done
  outputs:
    parameters:
    - {name: name, valueFrom: {jsonPath: "{.metadata.name}"}}
    - {name: owner, valueFrom: {jqFilter: ".metadata.ownerReferences[] | .uid"}}
- name: polled
  resource:
    action: create
    manifest: "{apiVersion: v1, kind: Service, metadata: {name: polled}, spec: {clusterIP: None}}"
    successCondition: metadata.labels.state == done
    failureCondition: metadata.labels.state == lost
- name: forbidden
  resource: {action: get, flags: [secret, minio]}
"#;

#[test]
#[ignore = "needs the test cluster"]
fn a_resource_template_acts_with_the_rights_of_its_pod() {
    let ns = Namespace::new("executor-resource");
    ns.configure(json!({"artifactRepository": minio::repository_for(&ns)}));
    let rights = [("configmaps", "create,get,watch"), ("services", "create,get"), ("workflows/finalizers", "update")];
    for (role, (kind, verbs)) in rights.into_iter().enumerate() {
        ns.kubectl(&format!("create role {role} --resource {kind} --verb {verbs}")).exits(0);
        ns.kubectl(&format!("create rolebinding {role} --role {role} --serviceaccount {}:default", ns.name)).exits(0);
    }
    let _controller = ns.controller();
    ns.submit("wf", side_by_side("{}", RESOURCES));
    let made = ns.watch("configmaps -l made=here").until(|_| true);
    let name = made["metadata"]["name"].as_str().expect("a name");
    ns.wait_for("service", "polled", |_| true);
    ns.kubectl(&format!(r#"patch configmap {name} -p {{"data":{{"state":"done"}}}}"#)).exits(0);
    ns.kubectl("label service polled state=lost").exits(0);

    let workflow = ns.finished("wf");
    assert_ended(&workflow, "watched", "Succeeded", "");
    assert_eq!(output(&workflow, "watched", "name"), name);
    assert_eq!(output(&workflow, "watched", "owner"), workflow["metadata"]["uid"]);
    assert_eq!(node(&workflow, "watched")["outputs"]["artifacts"][0]["name"], "main-logs");
    assert_ended(&workflow, "polled", "Failed", "failure condition 'metadata.labels.state==lost' evaluated true");
    assert_ended(&workflow, "forbidden", "Failed", "Error from server (Forbidden)");
}
