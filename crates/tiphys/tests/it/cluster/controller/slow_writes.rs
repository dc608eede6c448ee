//! A way to the API server on which writes to Workflows can be held up.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

use serde_json::json;

use super::super::harness::Namespace;

#[derive(Default)]
struct Valve {
    is_shut: Mutex<bool>,
    changed: Condvar,
}

/// `kubectl proxy` takes off the TLS, so that requests can be told apart.
pub(super) struct SlowWrites {
    kubectl: Child,
    valve: Arc<Valve>,
    pub(super) kubeconfig: PathBuf,
}

impl SlowWrites {
    pub(super) fn start(ns: &Namespace) -> io::Result<Self> {
        let mut command = ns.program("kubectl", "proxy --port 0 --reject-paths ^$");
        // It complains of each connection that a killed controller leaves.
        command.env("KUBECONFIG", ns.controller_kubeconfig()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut kubectl = command.spawn()?;
        let mut greeting = String::new();
        BufReader::new(kubectl.stdout.as_mut().expect("it is piped")).read_line(&mut greeting)?;
        let upstream = greeting.split_whitespace().last().expect("kubectl says where it listens").to_owned();

        let (listener, valve) = (TcpListener::bind("127.0.0.1:0")?, Arc::<Valve>::default());
        let config = json!({
            "clusters": [{"name": "slow", "cluster": {"server": format!("http://{}", listener.local_addr()?)}}],
            "contexts": [{"name": "slow", "context": {"cluster": "slow"}}],
            "current-context": "slow",
        });
        ns.home.write("slow.json", config.to_string());
        let shared = Arc::clone(&valve);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (upstream, valve) = (upstream.clone(), Arc::clone(&shared));
                thread::spawn(move || relay(client, &upstream, &valve));
            }
        });
        Ok(Self { kubectl, valve, kubeconfig: ns.home.path("slow.json") })
    }

    /// Writes that were held up go on when this is turned off, whether or not their sender is still alive.
    pub(super) fn hold(&self, is_shut: bool) {
        *self.valve.is_shut.lock().expect("no holder panics") = is_shut;
        self.valve.changed.notify_all();
    }
}

impl Drop for SlowWrites {
    fn drop(&mut self) {
        self.kubectl.kill().ok();
        self.kubectl.wait().ok();
    }
}

fn relay(mut client: TcpStream, upstream: &str, valve: &Valve) -> io::Result<()> {
    let mut server = TcpStream::connect(upstream)?;
    let (mut replies, mut to_client) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || io::copy(&mut replies, &mut to_client).and_then(|_| to_client.shutdown(Shutdown::Both)));
    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = client.read(&mut buffer)?;
        if length == 0 {
            return server.shutdown(Shutdown::Write);
        }
        if buffer[..length].starts_with(b"PATCH /apis/argoproj.io/") {
            drop(valve.changed.wait_while(valve.is_shut.lock().expect("no holder panics"), |is_shut| *is_shut));
        }
        server.write_all(&buffer[..length])?;
    }
}
