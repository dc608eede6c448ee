//! A workflow's nodes outside `status.nodes`: compressed into `status.compressedNodes`, or as a database holds them.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::RangeInclusive;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use tiphys_api::json::Json;
use tiphys_api::workflow::NodeStatus;

const ALGORITHM_VARIABLE: &str = "WORKFLOW_COMPRESSION_ALGORITHM";
const LEVEL_VARIABLE: &str = "WORKFLOW_COMPRESSION_LEVEL";
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
/// The levels of zstd itself that are nearest to Argo's four.
const ZSTD_LEVELS: [i32; 4] = [1, 3, 7, 11];
const BROTLI_BUFFER: usize = 1 << 16;
const BROTLI_WINDOW_BITS: u32 = 22;

/// By id. Each stays JSON text, which is small, and keeps the fields that we do not know.
#[derive(Clone, Debug, Default)]
pub struct Nodes(pub(crate) BTreeMap<String, Box<RawValue>>);

/// Once read, a value takes tens of bytes and an object hundreds, however short its text.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    bytes: usize,
    values: usize,
    objects: usize,
}

impl Budget {
    /// Anybody who may write a Workflow chooses what is in it.
    const PACKED: Self = Self { bytes: 128 << 20, values: 3_000_000, objects: 500_000 };
    pub(crate) const STORED: Self = Self { bytes: 1 << 30, values: 30_000_000, objects: 5_000_000 };

    pub(crate) fn check(self, json: &[u8]) -> Result<(), String> {
        if json.len() > self.bytes {
            return Err(format!("unpacked, the nodes are over the limit of {} MiB", self.bytes >> 20));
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
        if values > self.values || objects > self.objects {
            return Err(format!("the nodes hold more than {} objects or {} values", self.objects, self.values));
        }
        Ok(())
    }

    /// Tells the format by its first bytes. Brotli has none of its own.
    pub(crate) fn decompress(self, bytes: &[u8]) -> Result<Vec<u8>, String> {
        let (format, reader): (_, io::Result<Box<dyn Read>>) = if bytes.starts_with(GZIP_MAGIC) {
            ("gzip", Ok(Box::new(flate2::read::MultiGzDecoder::new(bytes))))
        } else if bytes.starts_with(ZSTD_MAGIC) {
            ("zstd", zstd::Decoder::with_buffer(bytes).map(|reader| Box::new(reader) as _))
        } else {
            ("gzip, zstd or brotli", Ok(Box::new(brotli::Decompressor::new(bytes, BROTLI_BUFFER))))
        };
        let mut text = Vec::new();
        let read = reader.and_then(|reader| reader.take(self.bytes as u64 + 1).read_to_end(&mut text));
        read.map_err(|error| format!("it is not valid {format}: {error}"))?;
        self.check(&text).map(|()| text)
    }
}

impl Nodes {
    pub fn of<'n>(nodes: impl IntoIterator<Item = &'n NodeStatus>) -> Self {
        let raw = |node: &NodeStatus| RawValue::from_string(node.to_json_string()).expect("it was written as JSON");
        Self(nodes.into_iter().map(|node| (node.id.clone(), raw(node))).collect())
    }

    /// From the value of `status.nodes`. As a change to offloaded nodes, a null removes its node.
    pub fn from_json(nodes: &Value) -> Self {
        let raw = |node| to_raw_value(node).expect("a value can be written");
        Self(nodes.as_object().into_iter().flatten().map(|(id, node)| (id.clone(), raw(node))).collect())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn into_json(self) -> Result<Value, String> {
        let read = |(id, node): (String, Box<RawValue>)| match serde_json::from_str::<Value>(node.get()) {
            Ok(node) => Ok((id, node)),
            Err(error) => Err(format!("node {id}: {error}")),
        };
        self.0.into_iter().map(read).collect()
    }

    pub fn into_typed(self) -> Result<BTreeMap<String, NodeStatus>, String> {
        let read = |(id, node): (String, Box<RawValue>)| match NodeStatus::from_json_str(node.get()) {
            Ok(node) => Ok((id, node)),
            Err(error) => Err(format!("node {id}: {error}")),
        };
        self.0.into_iter().map(read).collect()
    }

    /// Reads `status.compressedNodes`.
    pub fn unpack(packed: &str) -> Result<Self, String> {
        let bytes = BASE64_STANDARD.decode(packed).map_err(|error| format!("it is not base64: {error}"))?;
        Self::parse(&Budget::PACKED.decompress(&bytes)?)
    }

    /// The value of `status.compressedNodes`. Nothing is packed that could not be read back.
    pub fn pack(&self, compression: Compression) -> Result<String, String> {
        let text = self.to_text();
        Budget::PACKED.check(&text)?;
        Ok(BASE64_STANDARD.encode(compression.apply(&text)))
    }

    pub(crate) fn parse(text: &[u8]) -> Result<Self, String> {
        let nodes: Option<_> = serde_json::from_slice(text).map_err(|error| error.to_string())?;
        Ok(Self(nodes.unwrap_or_default()))
    }

    pub(crate) fn to_text(&self) -> Vec<u8> {
        serde_json::to_vec(&self.0).expect("its keys are strings")
    }
}

/// Each with its level, as Argo counts them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Gzip(u8),
    Zstd(u8),
    Brotli(u8),
}

impl Default for Compression {
    fn default() -> Self {
        Self::Gzip(6)
    }
}

impl Compression {
    /// Of all that goes into a database.
    pub(crate) const STORED: Self = Self::Zstd(2);

    /// As Argo's two variables say.
    pub fn from_environment() -> Result<Self, String> {
        let [algorithm, level] = [ALGORITHM_VARIABLE, LEVEL_VARIABLE].map(|it| std::env::var(it).unwrap_or_default());
        Self::named(&algorithm, &level)
    }

    /// An empty text chooses the default.
    pub fn named(algorithm: &str, level: &str) -> Result<Self, String> {
        let level = |levels: RangeInclusive<u8>, usual| match level.parse() {
            Ok(level) if levels.contains(&level) => Ok(level),
            _ if level.is_empty() => Ok(usual),
            _ => Err(format!("{LEVEL_VARIABLE}: {level:?} is not from {} to {}", levels.start(), levels.end())),
        };
        match algorithm {
            "" | "gzip" => level(1..=9, 6).map(Self::Gzip),
            "zstd" => level(1..=4, 2).map(Self::Zstd),
            "brotli" => level(0..=11, 6).map(Self::Brotli),
            _ => Err(format!("{ALGORITHM_VARIABLE}: {algorithm:?} is not one of gzip, zstd, brotli")),
        }
    }

    pub(crate) fn apply(self, text: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::new();
        let done = match self {
            Self::Gzip(level) => {
                let level = flate2::Compression::new(level.min(9).into());
                flate2::bufread::GzEncoder::new(text, level).read_to_end(&mut bytes).map(drop)
            }
            Self::Zstd(level) => {
                zstd::stream::copy_encode(text, &mut bytes, ZSTD_LEVELS[usize::from(level.clamp(1, 4)) - 1])
            }
            Self::Brotli(level) => {
                let mut reader = brotli::CompressorReader::new(text, BROTLI_BUFFER, level.into(), BROTLI_WINDOW_BITS);
                reader.read_to_end(&mut bytes).map(drop)
            }
        };
        done.expect("memory can be read and written");
        bytes
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn short_text_that_would_fill_the_memory_is_refused_unread() {
        let objects = "{},".repeat(Budget::PACKED.objects);
        let text = format!(r#"{{"a": {{"inputs": {{"artifacts": [{objects}{{}}]}}}}}}"#);
        let error = Nodes::unpack(&BASE64_STANDARD.encode(Compression::STORED.apply(text.as_bytes()))).unwrap_err();
        assert!(error.starts_with("the nodes hold more than"), "{error}");
        assert_eq!(Budget::PACKED.check(json!({"message": format!("\"{objects}")}).to_string().as_bytes()), Ok(()));
    }

    #[test]
    fn each_format_is_read_back_with_the_fields_that_we_do_not_know() {
        let nodes = json!({"a": {"id": "a", "novel": 1}});
        for algorithm in ["gzip", "zstd", "brotli"] {
            let packed = Nodes::from_json(&nodes).pack(Compression::named(algorithm, "").unwrap()).unwrap();
            assert_eq!(Nodes::unpack(&packed).unwrap().into_json().unwrap(), nodes);
            assert!(Nodes::unpack(&packed[..12]).unwrap_err().contains(algorithm));
        }
    }

    #[test]
    fn a_bad_choice_of_compression_names_its_variable() {
        assert!(Compression::named("lz4", "").unwrap_err().starts_with(ALGORITHM_VARIABLE));
        assert!(Compression::named("zstd", "9").unwrap_err().starts_with(LEVEL_VARIABLE));
    }
}
