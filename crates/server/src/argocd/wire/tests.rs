use serde_json::{Value, json};

use super::decode::Decoder;
use super::encode::encode;
use super::rest::{Binding, Given};
use super::schema::Schema;
use super::{grpc, schema};

const MESSAGES: &str = "\
# A comment: with a colon.
Request: 1 name!, 2 ids []int, 3 validate *bool, 4 prune bool, 5 since time,
    6 application Application, 7 data bytes
";

fn message(name: &str) -> std::sync::Arc<schema::Message> {
    Schema::with(MESSAGES).message(name)
}

fn encoded(name: &str, value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode(&message(name), value, &mut bytes);
    bytes
}

fn decoded(name: &str, bytes: &[u8]) -> Result<Value, String> {
    Decoder::new().message(&message(name), bytes).map_err(|error| crate::Failure::from(error).message)
}

fn from_rest(query: &[(&str, &str)], body: &str) -> Result<(Value, Vec<String>), String> {
    let request = message("Request");
    let binding = Binding::parse("PUT /apps/{application.metadata.name} application", &request).unwrap();
    let query = query.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect();
    let (given, mut unknown) = (Given { path: vec!["web".to_owned()], query, body: body.as_bytes() }, Vec::new());
    binding.read(&request, given, &mut unknown).map(|read| (read, unknown)).map_err(|failure| failure.message)
}

#[test]
fn an_app_with_every_odd_type_comes_back_as_it_went() {
    let app = json!({
        "metadata": {"name": "web", "creationTimestamp": "2026-01-02T03:04:05Z", "labels": {"a": "", "": "b"}},
        "spec": {
            "revisionHistoryLimit": 0,
            "syncPolicy": {"automated": {}, "retry": {"limit": -1}},
            "source": {
                "helm": {"valuesObject": {"big": 9_007_199_254_740_993_i64, "list": [null]}, "values": "x".repeat(300)},
                "kustomize": {
                    "replicas": [{"name": "a", "count": 0}, {"name": "b", "count": "2"}],
                    "patches": [{"target": {"kind": "Service", "name": "s", "labelSelector": "a=b"}}],
                },
                "plugin": {"parameters": [{"name": "a", "array": []}, {"name": "m", "map": {"k": "v"}}, {"string": ""}]},
            },
        },
        "operation": {"sync": {"syncStrategy": {"hook": {"force": true}}}},
    });
    assert_eq!(decoded("Application", &encoded("Application", &app)), Ok(app));
}

#[test]
fn the_bytes_are_protobuf_with_required_fields_always_there() {
    let bytes = encoded("Request", &json!({"ids": [300], "since": "1970-01-01T00:00:01Z", "data": "AP8=", "other": 1}));
    assert_eq!(bytes, [0x0a, 0, 0x10, 0xac, 0x02, 0x2a, 4, 0x08, 1, 0x10, 0, 0x3a, 2, 0, 0xff]);
}

#[test]
fn the_zero_values_that_go_writes_are_left_out_unless_presence_matters() {
    let empty_time_and_app = [0x2a, 0, 0x32, 4, 0x0a, 2, 0x0a, 0];
    let bytes = [&[0x0a, 0, 0x18, 0, 0x20, 0], &empty_time_and_app[..]].concat();
    assert_eq!(decoded("Request", &bytes), Ok(json!({"validate": false})));
}

#[test]
fn packed_lists_are_read_and_unknown_fields_skipped() {
    assert_eq!(decoded("Request", &[0x12, 2, 1, 2, 0x10, 3, 0x7d, 0, 0, 0, 0]), Ok(json!({"ids": [1, 2, 3]})));
}

#[test]
fn malformed_protobuf_is_refused_with_its_place() {
    let error = decoded("Request", &[0x32, 5, 0x0a, 3, 0x0a, 1, 0xff]).unwrap_err();
    assert!(error.starts_with("application.metadata.name is malformed: invalid utf-8"), "{error}");
    let whole = encoded("Request", &json!({"application": {"spec": {"source": {"helm": {"valuesObject": {"a": 1}}}}}}));
    for end in 3..whole.len() {
        assert!(decoded("Request", &whole[..end]).is_err(), "{end}");
    }
    assert!(grpc::read(&message("Request"), &[0, 0xff, 0xff, 0xff, 0xff, 1]).is_err());
}

#[test]
fn no_change_of_one_byte_causes_a_panic() {
    let app = json!({"metadata": {"creationTimestamp": "2026-01-02T03:04:05.5Z", "labels": {"a": "b"}}});
    let (whole, declared) = (encoded("Application", &app), message("Application"));
    let mutants = (0..whole.len()).flat_map(|at| (0..=255).map(move |byte| (at, byte)));
    let refused = mutants.filter(|&(at, byte)| {
        let mut bytes = whole.clone();
        bytes[at] = byte;
        Decoder::new().message(&declared, &bytes).is_err()
    });
    assert!(refused.count() > whole.len());
}

#[test]
fn a_small_request_cannot_stand_for_a_huge_one() {
    let error = decoded("ApplicationList", &[0x12, 0].repeat(300_000)).unwrap_err();
    assert!(error.contains("limit of 500000 values"), "{error}");
}

#[test]
fn a_rest_request_is_put_together_from_path_query_and_body() {
    let query = [("ids", "1"), ("ids", "2"), ("validate", "false"), ("since.seconds", "60"), ("pune", "true")];
    let body = r#"{"kind": "Application", "Metadata": {"name": "other"}, "spec": {"projet": "a", "source": null}}"#;
    let application = json!({"kind": "Application", "metadata": {"name": "web"}, "spec": {"projet": "a"}});
    let request =
        json!({"ids": [1, 2], "validate": false, "since": "1970-01-01T00:01:00Z", "application": application});
    assert_eq!(from_rest(&query, body), Ok((request, vec!["projet".to_owned(), "pune".to_owned()])));
}

#[test]
fn a_value_of_the_wrong_type_is_refused_with_its_place() {
    let error = from_rest(&[], r#"{"spec": {"sources": {}}}"#).unwrap_err();
    assert_eq!(error, "application.spec.sources is malformed: expected a list, found an object");
    assert_eq!(from_rest(&[("prune", "yes")], "").unwrap_err(), "prune is malformed: expected true or false");
    assert!(from_rest(&[], &"[".repeat(1000)).unwrap_err().starts_with("the body is not JSON"));
}
