use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::workflow::Http;

use crate::server::{Server, answer};
use crate::step::{Run, secret};

async fn send(server: &Server, mut template: Value) -> Value {
    template["url"] = server.url("/path").into();
    Run::new().executor.send_http(&Http::from_json(template).unwrap()).await.to_json()
}

#[tokio::test]
async fn the_request_is_sent_as_written_and_the_body_is_the_result() {
    let server = Server::start([answer("200 OK", "reply\n"), answer("200 OK", "")]).await;
    let headers =
        json!([{"name": "Host", "value": "virtual"}, {"name": "X-Key", "valueFrom": {"secretKeyRef": secret("k\n")}}]);
    let result = send(&server, json!({"method": "POST", "headers": headers, "body": "text"})).await;
    assert_eq!(result, json!({"phase": "Succeeded", "outputs": {"result": "reply\n"}}));
    send(&server, json!({"method": "PUT", "body": "unused", "bodyFrom": {"bytes": "AP8="}})).await;

    let seen = server.seen();
    assert_eq!((seen[0].line.as_str(), seen[0].body.as_slice()), ("POST /path", "text".as_bytes()));
    assert_eq!((seen[0].header("Host"), seen[0].header("X-Key")), (Some("virtual"), Some("k")));
    assert_eq!(seen[1].body, [0, 255]);
}

#[tokio::test]
async fn another_status_than_2xx_fails_at_once_and_keeps_the_body() {
    let server = Server::start([answer("503 Busy", "later"), answer("200 OK", "")]).await;
    assert_eq!(
        send(&server, json!({})).await,
        json!({"phase": "Failed", "message": "received non-2xx response code: 503", "outputs": {"result": "later"}})
    );
}

#[tokio::test]
async fn a_success_condition_replaces_the_status_rule() {
    let server = Server::start(vec![answer("404 Gone\r\nx-trace-id: 7", "no such thing"); 3]).await;
    let judged = async |condition: &str| send(&server, json!({"method": "GET", "successCondition": condition})).await;
    let holds = r#"response.statusCode == 404 && response.body contains "such" && request.method == "GET"
        && response.headers["X-Trace-Id"][0] == "7""#;
    assert_eq!(judged(holds).await["phase"], "Succeeded");
    let result = judged("response.statusCode == 200").await;
    assert_eq!(result["message"], "successCondition 'response.statusCode == 200' evaluated false");
    assert_eq!(judged("response.body").await["phase"], "Failed");
}

#[tokio::test]
async fn a_silent_server_and_a_huge_body_each_end_in_a_failure_that_names_the_limit() {
    let server = Server::start([16 << 20, (16 << 20) + 1].map(|bytes| answer("200 OK", vec![b'x'; bytes]))).await;
    assert_eq!(send(&server, json!({})).await["phase"], "Succeeded");
    assert_eq!(send(&server, json!({})).await["message"], "the response is larger than the limit of 16 MiB");
    assert_eq!(
        send(&server, json!({"timeoutSeconds": 1})).await,
        json!({"phase": "Failed", "message": "context deadline exceeded: no answer within 1 s"})
    );
}
