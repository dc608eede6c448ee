//! One MinIO for all tests of a cluster. It ends with the cluster.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::sync::OnceLock;

use serde_json::{Value, json};

use super::harness::{NODE_ADDRESS, Namespace, from_script};
use crate::support::eventually;

const BUCKET: &str = "artifacts";
pub(crate) const USER: &str = "tiphys";
pub(crate) const PASSWORD: &str = "only-for-tests";

/// An `artifactRepository` for the namespace's config. The Secret that it names is created.
pub(crate) fn repository_for(namespace: &Namespace) -> Value {
    static SERVER: OnceLock<Child> = OnceLock::new();
    SERVER.get_or_init(start);
    assert!(eventually(is_ready), "MinIO did not start");
    namespace.apply(json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "minio"},
        "stringData": {"user": USER, "password": PASSWORD},
    }));
    json!({"s3": {
        "endpoint": endpoint(), "bucket": BUCKET, "insecure": true,
        "keyFormat": "{{workflow.namespace}}/{{workflow.name}}/{{pod.name}}",
        "accessKeySecret": {"name": "minio", "key": "user"}, "secretKeySecret": {"name": "minio", "key": "password"},
    }})
}

/// Whether MinIO has an object with this key.
pub(crate) fn holds(key: &str) -> bool {
    from_script("CLUSTER_DIR").join("minio").join(BUCKET).join(key).join("xl.meta").exists()
}

fn endpoint() -> String {
    format!("{NODE_ADDRESS}:9000")
}

fn start() -> Child {
    let cluster = from_script("CLUSTER_DIR");
    fs::create_dir_all(cluster.join("minio").join(BUCKET)).expect("the folder is writable");
    let log = File::create(cluster.join("log/minio")).expect("the folder is writable");
    let mut command = Command::new("minio");
    command.args(["server", "minio", "--quiet", "--certs-dir", "minio-certs", "--address", &endpoint()]);
    command.envs([("MINIO_ROOT_USER", USER), ("MINIO_ROOT_PASSWORD", PASSWORD)]);
    command.envs([("MINIO_BROWSER", "off"), ("MINIO_UPDATE", "off")]);
    command.current_dir(cluster).stdout(log.try_clone().expect("the log is open")).stderr(log);
    command.spawn().expect("MinIO starts")
}

fn is_ready() -> bool {
    let mut answer = String::new();
    let asked = TcpStream::connect(endpoint()).and_then(|mut server| {
        server.write_all(b"GET /minio/health/cluster HTTP/1.0\r\nHost: localhost\r\n\r\n")?;
        server.read_to_string(&mut answer)
    });
    asked.is_ok() && answer.starts_with("HTTP/1.0 200")
}
