//! A way to the API server on which a test decides the fate of each request.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::thread;

use serde_json::json;

use super::super::harness::Namespace;

pub(super) enum Fate {
    Passed,
    Dropped,
    /// The server gets it, and the client's connection breaks.
    Unanswered,
}

/// `kubectl proxy` takes off the TLS, so that requests can be told apart.
pub(super) struct Proxy {
    kubectl: Child,
    pub(super) kubeconfig: PathBuf,
}

impl Proxy {
    /// `judge` is given each piece that a client sends, and may hold it up.
    pub(super) fn start(
        ns: &Namespace,
        rights: &Path,
        judge: impl Fn(&[u8]) -> Fate + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let mut command = ns.program("kubectl", "proxy --port 0 --reject-paths ^$");
        // It complains of each connection that a killed controller leaves.
        command.env("KUBECONFIG", rights).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut kubectl = command.spawn()?;
        let mut greeting = String::new();
        BufReader::new(kubectl.stdout.as_mut().expect("it is piped")).read_line(&mut greeting)?;
        let upstream = greeting.split_whitespace().last().expect("kubectl says where it listens").to_owned();

        let (listener, judge) = (TcpListener::bind("127.0.0.1:0")?, Arc::new(judge));
        let config = json!({
            "clusters": [{"name": "proxy", "cluster": {"server": format!("http://{}", listener.local_addr()?)}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy"}}],
            "current-context": "proxy",
        });
        ns.home.write("proxy.json", config.to_string());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (upstream, judge) = (upstream.clone(), Arc::clone(&judge));
                thread::spawn(move || relay(client, &upstream, &*judge));
            }
        });
        Ok(Self { kubectl, kubeconfig: ns.home.path("proxy.json") })
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.kubectl.kill().ok();
        self.kubectl.wait().ok();
    }
}

fn relay(mut client: TcpStream, upstream: &str, judge: &impl Fn(&[u8]) -> Fate) -> io::Result<()> {
    let mut server = TcpStream::connect(upstream)?;
    let (mut replies, mut to_client) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || io::copy(&mut replies, &mut to_client).and_then(|_| to_client.shutdown(Shutdown::Both)));
    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = client.read(&mut buffer)?;
        if length == 0 {
            return server.shutdown(Shutdown::Write);
        }
        match judge(&buffer[..length]) {
            Fate::Passed => server.write_all(&buffer[..length])?,
            Fate::Dropped => return client.shutdown(Shutdown::Both).and(server.shutdown(Shutdown::Both)),
            Fate::Unanswered => return client.shutdown(Shutdown::Both).and(server.write_all(&buffer[..length])),
        }
    }
}
