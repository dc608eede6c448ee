//! A plain client of the test cluster's API server, which knows what it has asked for.

use std::collections::BTreeMap;
use std::io::BufReader;
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::Value;
use tiphys_cluster::seam::{Address, Kind};

use super::http::{self, Response};
use crate::{Result, output_of};

const JSON: &str = "application/json";
const ONLY_METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const ONLY_METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
/// The server closes a connection that is idle for 90 s.
const LONGEST_IDLE: Duration = Duration::from_secs(60);

pub(super) type Connection = BufReader<StreamOwned<ClientConnection, TcpStream>>;
/// By verb and resource, such as `PATCH pods/status`.
pub(crate) type Counts = BTreeMap<String, u64>;

pub(crate) fn cluster_folder() -> Result<PathBuf> {
    Ok(std::env::var_os("CLUSTER_DIR").ok_or("this runs only inside scripts/with-cluster")?.into())
}

pub(crate) struct Api {
    address: SocketAddr,
    tls: Arc<ClientConfig>,
    token: String,
    idle: Mutex<Vec<(Instant, Connection)>>,
    sent: Mutex<Counts>,
}

impl Api {
    /// It reads the test cluster's own kubeconfig, so it cannot reach another cluster.
    pub(crate) fn connect() -> Result<Arc<Self>> {
        let mut view = Command::new("kubectl");
        view.args(["config", "view", "--raw", "--output=json", "--kubeconfig"]);
        let config: Value = serde_json::from_str(&output_of(view.arg(cluster_folder()?.join("kubeconfig")))?)?;
        let field = |at| config.pointer(at).and_then(Value::as_str).ok_or(format!("the kubeconfig has no {at}"));
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_file_iter(field("/clusters/0/cluster/certificate-authority")?)? {
            roots.add(certificate?)?;
        }
        #[expect(deprecated, reason = "it is the provider that the product has")]
        let tls = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        Ok(Arc::new(Self {
            address: field("/clusters/0/cluster/server")?.trim_start_matches("https://").parse()?,
            tls: Arc::new(
                tls.with_safe_default_protocol_versions()?.with_root_certificates(roots).with_no_client_auth(),
            ),
            token: field("/users/0/user/token")?.to_owned(),
            idle: Mutex::default(),
            sent: Mutex::default(),
        }))
    }

    pub(crate) fn create(&self, address: &Address, mut object: Value) -> Result<()> {
        (object["apiVersion"], object["kind"]) = (address.kind.api_version.into(), address.kind.name.into());
        object["metadata"]["name"] = address.name.as_str().into();
        self.note("POST", address.kind, "");
        self.call("POST", &collection(address.kind, &address.namespace), ONLY_METADATA, &object.to_string()).map(drop)
    }

    /// `part` is empty, or a subresource such as `/status`.
    pub(crate) fn patch(&self, address: &Address, part: &str, patch: &Value) -> Result<()> {
        self.note("PATCH", address.kind, part);
        self.call("PATCH", &(path(address) + part), ONLY_METADATA, &patch.to_string()).map(drop)
    }

    pub(crate) fn get(&self, address: &Address) -> Result<Value> {
        self.note("GET", address.kind, "");
        Ok(serde_json::from_str(&self.call("GET", &path(address), JSON, "")?)?)
    }

    /// Each line begins with its time.
    pub(crate) fn log(&self, pod: &Address, container: &str) -> Result<String> {
        self.note("CONNECT", pod.kind, "/log");
        self.call("GET", &format!("{}/log?timestamps=true&container={container}", path(pod)), "*/*", "")
    }

    /// How many objects there are, and the version at which that is so.
    pub(crate) fn count(&self, kind: Kind, namespace: &str) -> Result<(usize, String)> {
        self.note("LIST", kind, "");
        let page = self.call("GET", &(collection(kind, namespace) + "?limit=1"), ONLY_METADATA_LIST, "")?;
        let page: Value = serde_json::from_str(&page)?;
        let others = page["metadata"]["remainingItemCount"].as_u64().unwrap_or_default() as usize;
        let version = page["metadata"]["resourceVersion"].as_str().ok_or("a list has no version")?;
        Ok((page["items"].as_array().map_or(0, Vec::len) + others, version.to_owned()))
    }

    /// By the API server's own counters, what it has served so far to everyone but this client.
    pub(crate) fn served_to_others(&self) -> Result<Counts> {
        let metrics = self.call("GET", "/metrics", "text/plain", "")?;
        let sent = self.sent.lock().expect("no holder panics").clone();
        Ok(without(served(&metrics), &sent))
    }

    fn note(&self, verb: &str, kind: Kind, part: &str) {
        *self.sent.lock().expect("no holder panics").entry(format!("{verb} {}{part}", kind.plural)).or_default() += 1;
    }

    fn call(&self, method: &str, path: &str, accept: &str, body: &str) -> Result<String> {
        let spare = self.idle.lock().expect("no holder panics").pop().filter(|it| it.0.elapsed() < LONGEST_IDLE);
        let mut connection = spare.map_or_else(|| self.dial(), |(_, connection)| Ok(connection))?;
        self.send(&mut connection, method, path, accept, body)?;
        let response = Response::receive(&mut connection).map_err(|error| format!("{method} {path}: {error}"))?;
        let (status, text) = (response.status, response.text()?);
        self.idle.lock().expect("no holder panics").push((Instant::now(), connection));
        if status < 300 { Ok(text) } else { Err(format!("{method} {path}: {status} {text}").into()) }
    }

    /// A GET on a connection of its own, whose answer may never end.
    pub(super) fn stream(&self, path: &str, accept: &str) -> Result<Response<Connection>> {
        let mut connection = self.dial()?;
        self.send(&mut connection, "GET", path, accept, "")?;
        let response = Response::receive(connection)?;
        if response.status == 200 { Ok(response) } else { Err(format!("GET {path}: {}", response.text()?).into()) }
    }

    fn send(&self, connection: &mut Connection, method: &str, path: &str, accept: &str, body: &str) -> Result<()> {
        let (Self { address, token, .. }, merge_patch) = (self, "application/merge-patch+json");
        let content = if method == "PATCH" { merge_patch } else { JSON };
        let headers = format!(
            "Host: {address}\r\nAuthorization: Bearer {token}\r\nUser-Agent: bench\r\nAccept: {accept}\r\nContent-Type: {content}\r\n"
        );
        Ok(http::send(connection.get_mut(), method, path, &headers, body)?)
    }

    fn dial(&self) -> Result<Connection> {
        let socket = TcpStream::connect(self.address)?;
        socket.set_nodelay(true)?;
        let session = ClientConnection::new(self.tls.clone(), self.address.ip().into())?;
        Ok(BufReader::new(StreamOwned::new(session, socket)))
    }
}

pub(super) fn collection(Kind { api_version, plural, .. }: Kind, namespace: &str) -> String {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    match namespace {
        "" => format!("/{root}/{api_version}/{plural}"),
        _ => format!("/{root}/{api_version}/namespaces/{namespace}/{plural}"),
    }
}

fn path(address: &Address) -> String {
    format!("{}/{}", collection(address.kind, &address.namespace), address.name)
}

/// A watch is counted only when it ends, so watches are left out.
fn served(metrics: &str) -> Counts {
    let mut counts = Counts::new();
    for sample in metrics.lines().filter_map(|line| line.strip_prefix("apiserver_request_total{")) {
        let Some((labels, count)) = sample.split_once("} ") else { continue };
        let label = |name: &str| {
            let found = labels.split(',').filter_map(|pair| pair.split_once('=')).find(|pair| pair.0 == name);
            found.map_or("", |pair| pair.1.trim_matches('"'))
        };
        let what = format!("{}/{}", label("resource"), label("subresource").trim_start_matches('/'));
        if label("verb") != "WATCH" && what != "/metrics" {
            let key = format!("{} {}", label("verb"), what.trim_end_matches('/'));
            *counts.entry(key).or_default() += count.parse::<f64>().unwrap_or_default() as u64;
        }
    }
    counts
}

pub(crate) fn without(mut counts: Counts, others: &Counts) -> Counts {
    counts.retain(|key, count| {
        *count = count.saturating_sub(others.get(key).copied().unwrap_or_default());
        *count > 0
    });
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_are_summed_over_codes_and_the_clients_own_are_taken_off() {
        let metrics = r#"
apiserver_request_total{code="200",group="",resource="pods",subresource="status",verb="PATCH"} 1.2e+06
apiserver_request_total{code="201",group="",resource="pods",subresource="",verb="POST"} 7
apiserver_request_total{code="409",group="",resource="pods",subresource="",verb="POST"} 2
apiserver_request_total{code="200",group="",resource="pods",subresource="",verb="WATCH"} 3
apiserver_request_total{code="200",group="",resource="",subresource="/metrics",verb="GET"} 1"#;
        let own = Counts::from([("PATCH pods/status".to_owned(), 1_200_000)]);
        assert_eq!(without(served(metrics), &own), Counts::from([("POST pods".to_owned(), 9)]));
    }
}
