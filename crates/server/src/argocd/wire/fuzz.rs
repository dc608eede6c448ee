use axum::http::header::COOKIE;
use serde_json::Value;

use super::conform::conform;
use super::decode::Decoder;
use super::encode::encode;
use super::grpc;
use super::rest::{Binding, Given};
use super::schema::Schema;
use crate::cookies;
use crate::fields::Fields;

/// An Application as protobuf, in a gRPC frame or as JSON. Once it has been through protobuf, it passes unchanged.
pub fn api_message(bytes: &[u8]) -> bool {
    let message = Schema::with("").message("Application");
    let through_protobuf = |value: &Value| {
        let mut encoded = Vec::new();
        encode(&message, value, &mut encoded);
        Decoder::new().message(&message, &encoded)
    };
    drop(grpc::read(&message, bytes));
    let read = match serde_json::from_slice(bytes) {
        Ok(json) => conform(&message, json, &mut Vec::new()),
        Err(_) => Decoder::new().message(&message, bytes),
    };
    let Ok(once) = read.and_then(|value| through_protobuf(&value)) else { return false };
    assert_eq!(through_protobuf(&once).as_ref(), Ok(&once));
    true
}

/// Each line is a parameter of a query that fills an Application, a value of `fields`, and a header of cookies.
pub fn api_query(bytes: &[u8]) -> bool {
    let (text, message) = (String::from_utf8_lossy(bytes), Schema::with("").message("Application"));
    cookies::token(&text.lines().filter_map(|line| Some((COOKIE, line.parse().ok()?))).collect());
    let query = text.lines().filter_map(|line| line.split_once('=')).map(|(name, value)| (name.into(), value.into()));
    let given = Given { path: Vec::new(), query: query.collect(), body: &[] };
    let binding = Binding::parse("GET /", &message).expect("it names no field");
    let Ok(request) = binding.read(&message, given, &mut Vec::new()) else { return false };
    for fields in text.lines().flat_map(Fields::parse) {
        let mut once = request.clone();
        fields.apply(&mut once);
        let mut twice = once.clone();
        fields.apply(&mut twice);
        assert_eq!(once, twice);
    }
    true
}
