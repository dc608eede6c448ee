use std::convert::Infallible;
use std::future::ready;

use data_encoding::HEXLOWER;
use http::{HeaderMap, HeaderValue, request};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_api::k8s::Time;
use tokio::net::TcpListener;

use super::*;
use crate::telemetry::SpanId;

/// [`span`] with the resource `a=b`, as the Python package `opentelemetry-proto` encodes it.
const ENCODED: &str = "0a6b0a0a0a080a016112030a0162125d0a080a0674697068797312510a10010101010101010101010101010101011208\
    0202020202020202220803030303030303032a046e6f646530013900ca9a3b000000004100943577000000004a070a016b12020a007a0612026e6f1802";

fn span() -> Span {
    Span {
        name: "node",
        id: SpanId { trace: [1; 16], span: [2; 8] },
        parent: Some(SpanId { trace: [1; 16], span: [3; 8] }),
        times: [1, 2].map(|second| Some(Time(Timestamp::from_second(second).unwrap()))),
        attributes: vec![("k", String::new())],
        failure: Some("no".to_owned()),
    }
}

fn collector(variables: &[(&str, &str)]) -> Result<Option<Collector>, String> {
    Collector::configured(&|name| variables.iter().find(|it| name.ends_with(it.0)).map(|it| it.1.to_owned()))
}

/// A collector on loopback that gives these gRPC statuses in turn, and what it is sent.
async fn receiver(protocol: &str, statuses: &'static [u16]) -> (Collector, mpsc::Receiver<(request::Parts, Bytes)>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let ((sender, requests), served) = (mpsc::channel(8), Arc::new(AtomicUsize::new(0)));
    let service = hyper::service::service_fn(move |request: http::Request<Incoming>| {
        let (sender, status) = (sender.clone(), statuses[served.fetch_add(1, Ordering::Relaxed)]);
        async move {
            let (head, body) = request.into_parts();
            sender.send((head, body.collect().await.unwrap().to_bytes())).await.unwrap();
            let mut trailers = HeaderMap::new();
            trailers.insert("grpc-status", status.into());
            trailers.insert("grpc-message", HeaderValue::from_static("not%20now"));
            let body = Full::new(Bytes::from_static(&[0; 5])).with_trailers(ready(Some(Ok(trailers))));
            Ok::<_, Infallible>(http::Response::new(body))
        }
    });
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            _ = auto::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service.clone()).await;
        }
    });
    let variables = [("OTLP_ENDPOINT", &*endpoint), ("OTLP_PROTOCOL", protocol), ("OTLP_HEADERS", "key=a%20b")];
    let resource = vec![("a".to_owned(), "b".to_owned())];
    (Collector { resource, ..collector(&variables).unwrap().unwrap() }, requests)
}

#[tokio::test]
async fn grpc_tries_again_only_after_a_status_that_may_pass() {
    let (collector, mut requests) = receiver("grpc", &[14, 0, 16]).await;
    assert_eq!(collector.export(vec![span()]).await, Ok(()));
    let refusal = Refusal { cause: "gRPC status 16: not now".to_owned(), may_pass: false };
    assert_eq!(collector.export(vec![span()]).await, Err(refusal));
    assert_eq!(requests.len(), 3);
    let (head, body) = requests.recv().await.unwrap();
    assert_eq!(head.uri.path(), "/opentelemetry.proto.collector.trace.v1.TraceService/Export");
    assert_eq!(["content-type", "te", "key"].map(|name| &head.headers[name]), ["application/grpc", "trailers", "a b"]);
    assert_eq!(HEXLOWER.encode(&body), format!("00{:08x}{ENCODED}", ENCODED.len() / 2));
}

#[tokio::test]
async fn http_carries_protobuf_or_json() {
    let sent = async |protocol: &str, content_type: &str| {
        let (collector, mut requests) = receiver(protocol, &[0]).await;
        collector.export(vec![span()]).await.unwrap();
        let (head, body) = requests.recv().await.unwrap();
        assert_eq!((head.uri.path(), head.headers["content-type"].to_str().unwrap()), ("/v1/traces", content_type));
        body
    };
    assert_eq!(HEXLOWER.encode(&sent("http/protobuf", "application/x-protobuf").await), ENCODED);
    let json: Value = serde_json::from_slice(&sent("http/json", "application/json").await).unwrap();
    let expected = json!({
        "traceId": "01".repeat(16), "spanId": "02".repeat(8), "parentSpanId": "03".repeat(8), "name": "node", "kind": 1,
        "startTimeUnixNano": "1000000000", "endTimeUnixNano": "2000000000",
        "attributes": [{"key": "k", "value": {"stringValue": ""}}], "status": {"message": "no", "code": 2},
    });
    assert_eq!(json["resourceSpans"][0]["scopeSpans"][0]["spans"][0], expected);
}

#[test]
fn traces_are_off_without_an_endpoint_and_a_bad_variable_is_named() {
    let url = |variables: &[(&str, &str)]| collector(variables).map(|it| it.map(|it| String::from(it.url)));
    let (endpoint, http) = (("OTLP_ENDPOINT", "http://127.0.0.1:4318/a/"), ("OTLP_PROTOCOL", "http/protobuf"));
    assert_eq!(url(&[]), Ok(None));
    assert_eq!(url(&[endpoint, ("SDK_DISABLED", "true")]), Ok(None));
    for (variables, start) in [
        (&[endpoint, http][..], "http://127.0.0.1:4318/a/v1/traces"),
        (&[endpoint, http, ("TRACES_ENDPOINT", "http://127.0.0.1/t")], "http://127.0.0.1/t"),
        (&[("OTLP_ENDPOINT", "localhost:4317")], "https://localhost:4317/opentelemetry."),
        (&[("OTLP_ENDPOINT", "localhost:4317"), ("OTLP_INSECURE", "true")], "http://localhost:4317/opentelemetry."),
    ] {
        assert!(url(variables).unwrap().unwrap().starts_with(start), "{variables:?}");
    }
    for name in ["OTLP_PROTOCOL", "OTLP_TIMEOUT", "OTLP_HEADERS", "OTLP_CERTIFICATE", "OTEL_RESOURCE_ATTRIBUTES"] {
        assert!(url(&[endpoint, (name, "wrong")]).unwrap_err().contains(name), "{name}");
    }
}
