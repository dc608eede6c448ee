use serde_json::Value;

use super::conform::conform;
use super::decode::Decoder;
use super::encode::encode;
use super::grpc;
use super::schema::Schema;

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
