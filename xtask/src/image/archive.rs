//! An image as one tar file: the OCI layout, plus the `manifest.json` that older `docker load` reads.

use std::fs;
use std::io::Write;
use std::path::Path;

use flate2::write::GzEncoder;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::layer::Layer;
use crate::Result;

const MEDIA_TYPE: &str = "application/vnd.oci.image";
const SEARCH_PATH: &str = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Clone, Copy)]
pub(super) enum Compression {
    None,
    Gzip,
}

#[derive(Default)]
pub(super) struct Image {
    /// Each with its registry and tag.
    pub(super) names: Vec<String>,
    /// Tar files, lowest first.
    pub(super) layers: Vec<Vec<u8>>,
    pub(super) entrypoint: &'static [&'static str],
    pub(super) command: &'static [&'static str],
    pub(super) user: String,
}

impl Image {
    pub(super) fn write(self, path: &Path, compression: Compression) -> Result<()> {
        Ok(fs::write(path, self.into_archive(compression)?).map_err(|error| format!("{}: {error}", path.display()))?)
    }

    pub(super) fn into_archive(self, compression: Compression) -> Result<Vec<u8>> {
        let mut layout = Layout::default();
        let config = layout.add("config.v1+json", self.config()?.to_string().into());
        let layers = self.layers.into_iter().map(|tar| layout.add_layer(tar, compression));
        let layers = layers.collect::<Result<Vec<_>>>()?;
        let manifest = json!({
            "schemaVersion": 2, "mediaType": format!("{MEDIA_TYPE}.manifest.v1+json"),
            "config": config.descriptor, "layers": layers.iter().map(|layer| &layer.descriptor).collect::<Vec<_>>(),
        });
        let manifest = layout.add("manifest.v1+json", manifest.to_string().into());
        let manifests = self.names.iter().map(|name| {
            let mut named = manifest.descriptor.clone();
            named["annotations"] = json!({"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name});
            named
        });
        let index = json!({
            "schemaVersion": 2, "mediaType": format!("{MEDIA_TYPE}.index.v1+json"),
            "manifests": manifests.collect::<Value>(),
        });
        let layer_paths: Vec<_> = layers.iter().map(|layer| &layer.path).collect();
        let for_docker = json!([{"Config": config.path, "RepoTags": self.names, "Layers": layer_paths}]);

        layout.files.file("/oci-layout", json!({"imageLayoutVersion": "1.0.0"}).to_string());
        layout.files.file("/index.json", index.to_string());
        layout.files.file("/manifest.json", for_docker.to_string());
        layout.files.to_tar()
    }

    fn config(&self) -> Result<Value> {
        let architecture = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => return Err(format!("images cannot be made on {other}").into()),
        };
        let diff_ids = self.layers.iter().map(|tar| format!("sha256:{}", sha256(tar)));
        Ok(json!({
            "architecture": architecture, "os": "linux", "created": "1970-01-01T00:00:00Z",
            "config": {"Env": [SEARCH_PATH], "Entrypoint": self.entrypoint, "Cmd": self.command, "User": self.user},
            "rootfs": {"type": "layers", "diff_ids": diff_ids.collect::<Value>()},
        }))
    }
}

#[derive(Default)]
struct Layout {
    files: Layer,
}

struct Blob {
    path: String,
    descriptor: Value,
}

impl Layout {
    fn add(&mut self, kind: &str, content: Vec<u8>) -> Blob {
        let hash = sha256(&content);
        let descriptor = json!({
            "mediaType": format!("{MEDIA_TYPE}.{kind}"), "digest": format!("sha256:{hash}"), "size": content.len(),
        });
        let path = format!("blobs/sha256/{hash}");
        self.files.file(format!("/{path}"), content);
        Blob { path, descriptor }
    }

    fn add_layer(&mut self, tar: Vec<u8>, compression: Compression) -> Result<Blob> {
        Ok(match compression {
            Compression::None => self.add("layer.v1.tar", tar),
            Compression::Gzip => self.add("layer.v1.tar+gzip", gzip(&tar)?),
        })
    }
}

pub(crate) fn gzip(content: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(content)?;
    Ok(encoder.finish()?)
}

/// By `ring`, whose assembly is quick even in a debug build.
pub(crate) fn sha256(content: &[u8]) -> String {
    digest(&SHA256, content).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn every_digest_leads_from_the_index_to_the_uncompressed_layer() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("image.tar");
        let image = Image { names: vec!["localhost/a:1".into()], layers: vec![b"layer".into()], ..Image::default() };
        image.write(&path, Compression::Gzip).unwrap();
        tar::Archive::new(fs::File::open(path).unwrap()).unpack(&folder).unwrap();

        let parse = |bytes: Vec<u8>| serde_json::from_slice::<Value>(&bytes).unwrap();
        let follow = |descriptor: &Value| {
            let hash = descriptor["digest"].as_str().unwrap().strip_prefix("sha256:").unwrap();
            let blob = fs::read(folder.path().join("blobs/sha256").join(hash)).unwrap();
            assert_eq!((sha256(&blob).as_str(), &json!(blob.len())), (hash, &descriptor["size"]));
            blob
        };
        let index = parse(fs::read(folder.path().join("index.json")).unwrap());
        let manifest = parse(follow(&index["manifests"][0]));
        let mut layer = Vec::new();
        flate2::read::GzDecoder::new(follow(&manifest["layers"][0]).as_slice()).read_to_end(&mut layer).unwrap();
        assert_eq!(layer, b"layer");
        assert_eq!(parse(follow(&manifest["config"]))["rootfs"]["diff_ids"][0], format!("sha256:{}", sha256(&layer)));
    }
}
