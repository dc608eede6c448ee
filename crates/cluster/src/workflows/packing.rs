//! `status.compressedNodes`: the nodes as gzipped JSON in base64.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::workflow::{NodeStatus, WorkflowStatus};

const MAX_UNPACKED_BYTES: u64 = 128 << 20;
/// Once read, a value takes tens of bytes and an object hundreds, however short its text.
const MAX_VALUES: usize = 3_000_000;
const MAX_OBJECTS: usize = 500_000;

pub(super) fn pack<'n>(nodes: impl Iterator<Item = &'n NodeStatus>) -> io::Result<String> {
    let entries: Vec<_> = nodes.map(|node| format!("{}:{}", Value::from(&*node.id), node.to_json_string())).collect();
    let text = format!("{{{}}}", entries.join(","));
    // Nothing is stored that could not be read back.
    check_size(text.as_bytes()).map_err(io::Error::other)?;
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(text.as_bytes())?;
    Ok(STANDARD.encode(packer.finish()?))
}

pub(super) fn unpack(packed: &str) -> Result<BTreeMap<String, NodeStatus>, String> {
    let bytes = STANDARD.decode(packed).map_err(|error| error.to_string())?;
    let mut text = Vec::new();
    let unpacked = GzDecoder::new(&bytes[..]).take(MAX_UNPACKED_BYTES + 1).read_to_end(&mut text);
    unpacked.map_err(|error| format!("only gzip is read: {error}"))?;
    check_size(&text)?;
    let mut status = json!({});
    status["nodes"] = serde_json::from_slice(&text).map_err(|error| error.to_string())?;
    Ok(WorkflowStatus::from_json(status).map_err(|error| error.to_string())?.nodes)
}

fn check_size(json: &[u8]) -> Result<(), String> {
    if json.len() as u64 > MAX_UNPACKED_BYTES {
        return Err(format!("unpacked, the nodes are over the limit of {} MiB", MAX_UNPACKED_BYTES >> 20));
    }
    let (mut values, mut objects, mut is_text) = (0, 0, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (byte, is_text) {
            (b'"', _) => is_text = !is_text,
            (b'\\', true) => _ = bytes.next(),
            (b'{', false) => objects += 1,
            (b',' | b'[', false) => values += 1,
            _ => {}
        }
    }
    if values > MAX_VALUES || objects > MAX_OBJECTS {
        return Err(format!("the nodes hold more than {MAX_OBJECTS} objects or {MAX_VALUES} values"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_text_that_would_fill_the_memory_is_refused_unread() {
        let objects = "{},".repeat(MAX_OBJECTS);
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        write!(packer, r#"{{"a": {{"inputs": {{"artifacts": [{objects}{{}}]}}}}}}"#).unwrap();
        let error = unpack(&STANDARD.encode(packer.finish().unwrap())).unwrap_err();
        assert!(error.starts_with("the nodes hold more than"), "{error}");
        assert_eq!(check_size(json!({"message": format!("\"{objects}")}).to_string().as_bytes()), Ok(()));
    }
}
