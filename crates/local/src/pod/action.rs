//! The things that a probe or a lifecycle hook can do to a container.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tiphys_api::k8s::{Container, HTTPGetAction, IntOrString, LifecycleHandler, Probe};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::runtime::{Control, Endpoint};

/// How long a port forwarder gets to find that nothing listens behind it.
const HANG_UP_WAIT: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub(super) enum Action<'a> {
    Exec(&'a [String]),
    Get(&'a HTTPGetAction),
    Connect { host: Option<&'a str>, port: Port<'a> },
    Sleep(Duration),
}

#[derive(Clone, Copy)]
pub(super) enum Port<'a> {
    Number(i32),
    /// Of one of the container's `ports`.
    Name(&'a str),
}

impl<'a> From<&'a IntOrString> for Port<'a> {
    fn from(port: &'a IntOrString) -> Self {
        match port {
            IntOrString::Int(number) => Self::Number(*number),
            IntOrString::String(text) => text.parse().map_or(Self::Name(text), Self::Number),
        }
    }
}

impl Port<'_> {
    fn of(self, container: &Container) -> io::Result<u16> {
        let number = match self {
            Self::Number(number) => number,
            Self::Name(name) => {
                let named = container.ports.iter().flatten().find(|port| port.name.as_deref() == Some(name));
                named.ok_or_else(|| invalid(format!("the container has no port named \"{name}\"")))?.container_port
            }
        };
        u16::try_from(number).map_err(|_| invalid(format!("{number} is not a port")))
    }
}

/// An action that can never succeed, however often it is tried.
fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}

/// The ports of a container that its probes and hooks connect to.
pub(super) fn ports(container: &Container) -> impl Iterator<Item = u16> {
    let probes = [&container.startup_probe, &container.readiness_probe, &container.liveness_probe];
    let hooks = container.lifecycle.iter().flat_map(|hooks| [&hooks.post_start, &hooks.pre_stop]).flatten();
    let actions = probes.into_iter().flatten().filter_map(Action::of_probe).chain(hooks.filter_map(Action::of_hook));
    actions.filter_map(|action| match action {
        Action::Get(get) => Port::from(&get.port).of(container).ok(),
        Action::Connect { port, .. } => port.of(container).ok(),
        Action::Exec(_) | Action::Sleep(_) => None,
    })
}

impl<'a> Action<'a> {
    /// A gRPC probe only connects.
    pub(super) fn of_probe(probe: &'a Probe) -> Option<Self> {
        Some(match probe {
            Probe { exec: Some(exec), .. } => Self::Exec(exec.command.as_deref()?),
            Probe { http_get: Some(get), .. } => Self::Get(get),
            Probe { tcp_socket: Some(to), .. } => Self::Connect { host: to.host.as_deref(), port: (&to.port).into() },
            Probe { grpc: Some(grpc), .. } => Self::Connect { host: None, port: Port::Number(grpc.port) },
            _ => return None,
        })
    }

    pub(super) fn of_hook(hook: &'a LifecycleHandler) -> Option<Self> {
        Some(match hook {
            LifecycleHandler { exec: Some(exec), .. } => Self::Exec(exec.command.as_deref()?),
            LifecycleHandler { http_get: Some(get), .. } => Self::Get(get),
            LifecycleHandler { sleep: Some(pause), .. } => Self::Sleep(super::seconds(pause.seconds)),
            _ => return None,
        })
    }

    pub(super) async fn perform(self, container: &Container, control: &dyn Control) -> io::Result<()> {
        let host = |host: Option<&'a str>| host.filter(|host| !matches!(*host, "" | "localhost" | "127.0.0.1"));
        match self {
            Self::Exec(command) => match control.exec(command).await? {
                0 => Ok(()),
                code => Err(io::Error::other(format!("its command exited with code {code}"))),
            },
            Self::Get(request) => {
                let port = Port::from(&request.port).of(container)?;
                let (Endpoint::Direct(own) | Endpoint::Forwarded(own)) = control.endpoint(port);
                get(request, &host(request.host.as_deref()).map_or(own.to_string(), |host| authority(host, port))).await
            }
            Self::Connect { host: named, port } => match (host(named), port.of(container)?) {
                (Some(host), port) => TcpStream::connect((host, port)).await.map(drop),
                (None, port) => connect(control.endpoint(port)).await,
            },
            Self::Sleep(duration) => {
                sleep(duration).await;
                Ok(())
            }
        }
    }
}

fn authority(host: &str, port: u16) -> String {
    host.parse().map_or_else(|_| format!("{host}:{port}"), |ip| SocketAddr::new(ip, port).to_string())
}

async fn connect(endpoint: Endpoint) -> io::Result<()> {
    match endpoint {
        Endpoint::Direct(address) => TcpStream::connect(address).await.map(drop),
        Endpoint::Forwarded(address) => match timeout(HANG_UP_WAIT, TcpStream::connect(address).await?.read_u8()).await
        {
            Ok(Err(_)) => Err(io::ErrorKind::ConnectionRefused.into()),
            Ok(Ok(_)) | Err(_) => Ok(()),
        },
    }
}

/// As the kubelet does it: no proxy, no check of the certificate, and any status from 200 to 399 will do.
async fn get(request: &HTTPGetAction, authority: &str) -> io::Result<()> {
    // This fails only if a provider is already installed.
    #[expect(deprecated, reason = "a probe keeps no secrets, so it does not miss post-quantum algorithms")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    let client = client.tls_certs_only([]).tls_danger_accept_invalid_certs(true).build().map_err(io::Error::other)?;

    let scheme = if request.scheme.as_deref() == Some("HTTPS") { "https" } else { "http" };
    let path = request.path.as_deref().unwrap_or_default();
    let mut call = client.get(format!("{scheme}://{authority}/{}", path.strip_prefix('/').unwrap_or(path)));
    for header in request.http_headers.iter().flatten() {
        call = call.header(&header.name, &header.value);
    }
    match call.send().await {
        Ok(response) if (200..400).contains(&response.status().as_u16()) => Ok(()),
        Ok(response) => Err(io::Error::other(format!("the answer was {}", response.status()))),
        Err(error) if error.is_builder() => Err(invalid("its URL or one of its headers is not valid".into())),
        Err(error) => Err(io::Error::other(error)),
    }
}
