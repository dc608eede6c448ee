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

pub(super) fn pack<'n>(nodes: impl Iterator<Item = &'n NodeStatus>) -> io::Result<String> {
    let entries: Vec<_> = nodes.map(|node| format!("{}:{}", Value::from(&*node.id), node.to_json_string())).collect();
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    write!(packer, "{{{}}}", entries.join(","))?;
    Ok(STANDARD.encode(packer.finish()?))
}

pub(super) fn unpack(packed: &str) -> Result<BTreeMap<String, NodeStatus>, String> {
    let bytes = STANDARD.decode(packed).map_err(|error| error.to_string())?;
    let mut text = Vec::new();
    let unpacked = GzDecoder::new(&bytes[..]).take(MAX_UNPACKED_BYTES + 1).read_to_end(&mut text);
    if unpacked.map_err(|error| format!("only gzip is read: {error}"))? as u64 > MAX_UNPACKED_BYTES {
        return Err(format!("unpacked, it is over the limit of {} MiB", MAX_UNPACKED_BYTES >> 20));
    }
    let mut status = json!({});
    status["nodes"] = serde_json::from_slice(&text).map_err(|error| error.to_string())?;
    Ok(WorkflowStatus::from_json(status).map_err(|error| error.to_string())?.nodes)
}
