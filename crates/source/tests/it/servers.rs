//! Servers on loopback: one for HTTP that answers from a function, and real programs.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use tempfile::TempDir;

use crate::harness::{run, wait_until};

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub method: String,
    pub target: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

impl Request {
    /// Empty if there is none. `name` is in lower case.
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(known, _)| known == name).map_or("", |(_, value)| value)
    }
}

/// `head` is a status, then any header lines.
pub(crate) fn answer(head: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let head = format!("HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.as_ref().len());
    [head.as_bytes(), body.as_ref()].concat()
}

pub(crate) fn basic(login: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(login))
}

pub(crate) fn ask_for_password() -> Vec<u8> {
    answer("401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"test\"", "")
}

/// Has `git http-backend` answer. The first part of the path stands for the repository.
pub(crate) fn serve_git(repository: &Path, request: &Request) -> Vec<u8> {
    let target = request.target.trim_start_matches("http://");
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let path = ["/info/refs", "/git-upload-pack"].into_iter().find(|end| path.ends_with(end)).unwrap_or("/");
    let mut git = Command::new("git");
    git.arg("http-backend").env("GIT_PROJECT_ROOT", repository).env("GIT_HTTP_EXPORT_ALL", "1").envs([
        ("PATH_INFO", format!("/.git{path}").as_str()),
        ("QUERY_STRING", query),
        ("REQUEST_METHOD", &request.method),
        ("CONTENT_TYPE", request.header("content-type")),
        ("HTTP_CONTENT_ENCODING", request.header("content-encoding")),
        ("GIT_PROTOCOL", request.header("git-protocol")),
    ]);
    let mut git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    git.stdin.take().unwrap().write_all(&request.body).unwrap();
    let output = git.wait_with_output().unwrap().stdout;
    let end = output.windows(4).position(|window| window == b"\r\n\r\n").unwrap();
    answer(&format!("200 OK\r\n{}", String::from_utf8_lossy(&output[..end])), &output[end + 4..])
}

/// A self-signed certificate for 127.0.0.1 and its key, in PEM.
pub(crate) struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Identity {
    /// `openssl req -x509` marks a certificate as an authority's unless told not to.
    pub(crate) fn new(is_authority: bool) -> Self {
        let folder = TempDir::new().unwrap();
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out certificate -subj /CN=test \
             -config /dev/null -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:{is_authority}"
        );
        run("openssl", folder.path(), &request);
        let [certificate, key] =
            ["certificate", "key"].map(|name| fs::read_to_string(folder.path().join(name)).unwrap());
        Self { certificate, key }
    }

    fn der(&self) -> CertificateDer<'static> {
        CertificateDer::from_pem_slice(self.certificate.as_bytes()).unwrap()
    }
}

pub(crate) struct Server {
    /// Without a slash at the end.
    pub url: String,
    seen: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub(crate) fn plain(respond: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> Self {
        Self::start(None, respond)
    }

    /// With a `client`, it talks to no other.
    pub(crate) fn secure(
        own: &Identity,
        client: Option<&Identity>,
        respond: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static,
    ) -> Self {
        #[expect(deprecated, reason = "the product uses ring too")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let clients = client.map_or_else(WebPkiClientVerifier::no_client_auth, |client| {
            let mut roots = RootCertStore::empty();
            roots.add(client.der()).unwrap();
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap()
        });
        let tls = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let key = PrivateKeyDer::from_pem_slice(own.key.as_bytes()).unwrap();
        Self::start(
            Some(tls.with_client_cert_verifier(clients).with_single_cert(vec![own.der()], key).unwrap().into()),
            respond,
        )
    }

    fn start(tls: Option<Arc<ServerConfig>>, respond: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
        let server = Self { url, seen: Arc::default() };
        let seen = Arc::clone(&server.seen);
        let respond = Arc::new(move |request: Request| {
            seen.lock().unwrap().push(request.clone());
            respond(&request)
        });
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (tls, respond) = (tls.clone(), Arc::clone(&respond));
                // A client may hang up at any point.
                std::thread::spawn(move || match tls {
                    Some(tls) => exchange(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream), &*respond),
                    None => exchange(stream, &*respond),
                });
            }
        });
        server
    }

    pub(crate) fn seen(&self) -> Vec<Request> {
        self.seen.lock().unwrap().clone()
    }
}

fn exchange(stream: impl Read + Write, respond: &impl Fn(Request) -> Vec<u8>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let head = stream.by_ref().lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let head = head.collect::<io::Result<Vec<_>>>()?;
    let mut words = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ').map(str::to_owned);
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let headers = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut request =
        Request { method: words.next().unwrap(), target: words.next().unwrap(), headers, body: Vec::new() };
    request.body = vec![0; request.header("content-length").parse().unwrap_or(0)];
    stream.read_exact(&mut request.body)?;
    stream.get_mut().write_all(&respond(request))?;
    stream.get_mut().flush()
}

/// A program that is ended when this is dropped.
pub(crate) struct Daemon(Child);

impl Daemon {
    pub(crate) fn start(command: &mut Command) -> Self {
        Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }

    /// Returns its port too. If another process takes a port first, the program ends and is started on the next.
    pub(crate) async fn listening(command: impl Fn(u16) -> Command) -> (Self, u16) {
        for _ in 0..5 {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let mut daemon = Self::start(&mut command(port));
            wait_until("it listens", || daemon.has_ended() || TcpStream::connect(("127.0.0.1", port)).is_ok()).await;
            if !daemon.has_ended() {
                return (daemon, port);
            }
        }
        panic!("{:?} does not start", command(0));
    }

    fn has_ended(&mut self) -> bool {
        self.0.try_wait().unwrap().is_some()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _may_have_ended = self.0.kill();
        self.0.wait().unwrap();
    }
}
