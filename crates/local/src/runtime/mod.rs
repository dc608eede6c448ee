//! The seam between the interpreter of a Pod and the three ways to run a container.

mod choose;
pub(crate) mod docker;
mod host_programs;
mod pipes;
pub(crate) mod process;
#[cfg(target_os = "linux")]
pub(crate) mod sandbox;

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::{self, BoxFuture};
use futures_util::stream::BoxStream;
use serde::{Deserialize, Serialize};

pub(crate) use self::choose::choose;
use crate::RuntimeChoice;
use crate::view::Mount;

/// Errors at this seam are text for the user: nothing above it tells one from another.
pub(crate) type Pending<'a, T> = BoxFuture<'a, io::Result<T>>;

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

pub(crate) trait Runtime: Send + Sync {
    fn kind(&self) -> RuntimeChoice;

    /// The settings that this runtime applies or has no need of, among those that `pod::settings` looks for.
    fn honoured_settings(&self) -> &'static [&'static str];

    /// Sets up what a pod's containers share, and returns the pod's address if it is known by now.
    fn open_pod<'a>(&'a self, _pod: &'a PodSpec) -> Pending<'a, Option<IpAddr>> {
        Box::pin(future::ok(Some(LOOPBACK)))
    }

    fn create(&self, spec: ContainerSpec) -> Pending<'_, Box<dyn Container>>;

    /// Removes what is left of a pod outside its scratch folder, however far its start had come.
    fn close_pod<'a>(&'a self, _pod: &'a PodSpec) -> Pending<'a, ()> {
        Box::pin(future::ok(()))
    }

    /// Makes a folder removable that containers filled as another user of the host.
    fn reclaim<'a>(&'a self, _folder: &'a Path) -> Pending<'a, ()> {
        Box::pin(future::ok(()))
    }

    fn close(&self) -> Pending<'_, ()> {
        Box::pin(future::ok(()))
    }
}

/// A container's files, and the means to run its command on them any number of times.
pub(crate) trait Container: Send + Sync {
    /// Where a path of the container is on the host. This covers volumes and inputs, and outputs once they are fetched.
    fn resolve(&self, path: &Path) -> io::Result<PathBuf>;

    fn start(&self) -> Pending<'_, Started>;

    /// Brings the declared outputs within reach of `resolve`, after the command has ended.
    fn fetch_outputs(&self) -> Pending<'_, ()>;
}

/// One run of a container's command.
pub(crate) struct Started {
    pub(crate) ip: IpAddr,
    pub(crate) control: Box<dyn Control>,
    /// Ends soon after `exit` does, provided that both are polled.
    pub(crate) output: BoxStream<'static, (Channel, Bytes)>,
    /// Resolves when the command, and whatever it left running, has ended.
    pub(crate) exit: Pending<'static, Exit>,
}

pub(crate) trait Control: Send + Sync {
    /// A container that has ended ignores it.
    fn signal(&self, signal: Signal) -> BoxFuture<'_, ()>;

    /// Runs a command beside the container's own, and returns its exit code.
    fn exec<'a>(&'a self, command: &'a [String]) -> Pending<'a, i32>;

    /// How this process reaches a port of the container.
    fn endpoint(&self, port: u16) -> Endpoint {
        Endpoint::Direct(SocketAddr::new(LOOPBACK, port))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Endpoint {
    Direct(SocketAddr),
    /// A proxy that accepts every connection, and hangs up if the container does not.
    Forwarded(SocketAddr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Channel {
    Stdout,
    /// Standard error, or both where the runtime need not tell them apart.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Signal {
    Terminate,
    Kill,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Exit {
    /// 128 + n after signal n.
    pub(crate) code: i32,
    pub(crate) out_of_memory: bool,
}

impl Exit {
    fn with_code(code: i32) -> Self {
        Self { code, out_of_memory: false }
    }
}

/// What a runtime needs to know of a pod.
#[derive(Debug)]
pub(crate) struct PodSpec {
    pub(crate) name: String,
    pub(crate) hostname: String,
    /// Made by whoever first needs it, and removed after the pod.
    pub(crate) scratch: PathBuf,
    pub(crate) host_aliases: Vec<HostAlias>,
    pub(crate) network: Network,
    /// The ports that probes and hooks connect to.
    pub(crate) probed_ports: Vec<u16>,
}

#[derive(Debug)]
pub(crate) struct HostAlias {
    pub(crate) ip: String,
    pub(crate) hostname: String,
}

#[derive(Debug)]
pub(crate) enum Network {
    Host,
    /// Containers run one at a time and do not ask for their address, so each can bring its own network.
    PerContainer,
    /// One network must last from before the first container until after the last. `image` is one of the pod's.
    Shared {
        image: Image,
    },
}

/// A container with every reference resolved.
#[derive(Debug)]
pub(crate) struct ContainerSpec {
    pub(crate) pod: Arc<PodSpec>,
    pub(crate) name: String,
    pub(crate) image: Image,
    /// Empty for the image's entrypoint.
    pub(crate) command: Vec<String>,
    pub(crate) args: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) working_dir: Option<PathBuf>,
    /// By the path in the container.
    pub(crate) mounts: BTreeMap<PathBuf, Mount>,
    pub(crate) files: DeclaredFiles,
    pub(crate) captures_stdout: bool,
    pub(crate) security: Security,
    pub(crate) limits: Limits,
}

impl ContainerSpec {
    /// The folder of the host that stands for the container's `/`.
    fn root(&self) -> PathBuf {
        self.pod.scratch.join("roots").join(&self.name)
    }
}

/// Paths as the template gives them, so a relative one starts from the working directory.
#[derive(Debug, Default)]
pub(crate) struct DeclaredFiles {
    pub(crate) inputs: Vec<PathBuf>,
    pub(crate) outputs: Vec<PathBuf>,
    pub(crate) script: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub(crate) struct Image {
    pub(crate) name: String,
    pub(crate) pull: Pull,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Pull {
    Always,
    /// `Always` by default rather than by request, so a local copy will do when the registry does not answer.
    Preferably,
    IfNotPresent,
    Never,
}

#[derive(Debug, Default)]
pub(crate) struct Security {
    pub(crate) user: Option<u32>,
    pub(crate) group: Option<u32>,
    pub(crate) extra_groups: Vec<i64>,
    pub(crate) non_root: bool,
    pub(crate) no_new_privileges: bool,
    pub(crate) read_only_root: bool,
    pub(crate) dropped_capabilities: Vec<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Limits {
    pub(crate) memory_bytes: Option<i64>,
    pub(crate) millicores: Option<i64>,
}
