//! One container of the engine.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bollard::container::LogOutput;
use bollard::errors::Error as ApiError;
use bollard::exec::StartExecResults;
use bollard::models::{ContainerCreateBody, ExecConfig};
use bollard::query_parameters::{AttachContainerOptions, KillContainerOptions};
use bytes::Bytes;
use futures_util::future::{self, BoxFuture};
use futures_util::stream::{BoxStream, StreamExt};
use tokio::sync::{OnceCell, oneshot};

use super::engine::describe;
use super::images::Present;
use super::{Docker, PodNetwork, fetch, inspect, request};
use crate::error::Doing;
use crate::runtime::{
    Channel, Container, ContainerSpec, Control, Endpoint, Exit, LOOPBACK, Network, Pending, Signal, Started,
};
use crate::view::{self, View};
use crate::{files, lock};

/// How tini and catatonit, the inits of Docker and Podman, begin to say that they could not run the command.
const INIT_FAILURES: [&str; 2] = ["[FATAL tini (", "ERROR (catatonit:"];

pub(super) struct DockerContainer {
    docker: Arc<Docker>,
    spec: ContainerSpec,
    image: Arc<Present>,
    /// The root holds only inputs, each of which is mounted at its path.
    view: View,
    working_dir: PathBuf,
    /// The engine's container is made at the first start, when the inputs are there.
    id: OnceCell<String>,
    /// Where the copy of each output is.
    fetched: Mutex<HashMap<PathBuf, PathBuf>>,
}

impl DockerContainer {
    pub(super) fn new(docker: Arc<Docker>, spec: ContainerSpec, image: Arc<Present>) -> Self {
        let view = View { root: spec.root(), mounts: spec.mounts.clone() };
        let image_dir = Path::new(image.working_dir.as_deref().unwrap_or("/"));
        let working_dir = spec.working_dir.clone().unwrap_or_else(|| image_dir.to_owned());
        Self { docker, spec, image, view, working_dir, id: OnceCell::new(), fetched: Mutex::default() }
    }

    fn request(&self) -> io::Result<ContainerCreateBody> {
        let Self { docker, spec, image, .. } = self;
        let mut body = request::base(image, docker.labels(&spec.pod));
        request::command(&mut body, spec);
        request::security(&mut body, &spec.security, image)?;
        request::limits(&mut body, &spec.limits, &docker.engine);
        match spec.pod.network {
            Network::Shared { .. } => {
                let holder = format!("container:{}", docker.holder_name(&spec.pod));
                body.host_config.get_or_insert_default().network_mode = Some(holder);
            }
            Network::Host | Network::PerContainer => request::own_network(&mut body, &spec.pod, &docker.engine),
        }

        for shared in docker.shared_paths.iter().filter(|shared| !spec.mounts.contains_key(&shared.path)) {
            request::bind(&mut body, &shared.path, &shared.path, !shared.writable);
        }
        for (target, mount) in &spec.mounts {
            mount.create_source()?;
            request::bind(&mut body, &mount.source, target, mount.read_only);
        }
        let inputs: Vec<_> = spec.files.inputs.iter().map(|path| view::absolute(&self.working_dir, path)).collect();
        let is_in_another = |input: &Path| inputs.iter().any(|other| other != input && input.starts_with(other));
        for input in inputs.iter().filter(|input| self.view.mount_over(input).is_none() && !is_in_another(input)) {
            let staged = self.view.resolve(input)?;
            if files::is_present(&staged) {
                request::bind(&mut body, &staged, input, false);
            }
        }
        Ok(body)
    }

    async fn create(&self) -> io::Result<String> {
        let mut body = self.request()?;
        // Process 1 ignores SIGTERM unless it handles it, and under Argo a command is never process 1.
        body.host_config.get_or_insert_default().init = Some(true);
        let name = self.docker.container_name(&self.spec.pod, &self.spec.name);
        self.docker.create_container(name, body).await
    }

    async fn attach(&self, id: &str) -> io::Result<BoxStream<'static, (Channel, Bytes)>> {
        let options = AttachContainerOptions { stream: true, stdout: true, stderr: true, ..Default::default() };
        let attached = self.docker.engine.api.attach_container(id, Some(options)).await;
        let output = attached.map_err(describe).doing("attach to the container")?.output;
        Ok(output
            .scan((), |(), frame| {
                future::ready(frame.ok().map(|frame| match frame {
                    LogOutput::StdOut { message } => (Channel::Stdout, message),
                    other => (Channel::Other, other.into_bytes()),
                }))
            })
            .boxed())
    }
}

impl Container for DockerContainer {
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let path = view::absolute(&self.working_dir, path);
        match lock(&self.fetched).get(&path) {
            Some(copy) => Ok(copy.clone()),
            None => self.view.resolve(&path),
        }
    }

    fn start(&self) -> Pending<'_, Started> {
        Box::pin(async move {
            let api = self.docker.engine.api.clone();
            let id = self.id.get_or_try_init(|| self.create()).await?.clone();
            let (output, init_failure) = spot_init_failure(self.attach(&id).await?);
            api.start_container(&id, None).await.map_err(describe).doing("start the container")?;

            let network = match self.spec.pod.network {
                Network::Host => None,
                Network::PerContainer => Some(self.docker.network_of(&id).await?),
                Network::Shared { .. } => Some(self.docker.network_of(&self.docker.holder_name(&self.spec.pod)).await?),
            };
            let ip = network.as_ref().and_then(|network| network.ip).unwrap_or(LOOPBACK);
            let control = Box::new(Running { api: api.clone(), id: id.clone(), ip, network });
            let program =
                self.spec.command.first().map_or("the image's entrypoint".into(), |name| format!("\"{name}\""));
            let exit = Box::pin(async move {
                let exit = wait(&api, &id).await?;
                match init_failure.await {
                    Ok(reason) if exit.code != 0 => Err(io::Error::other(format!("cannot run {program}: {reason}"))),
                    _ => Ok(exit),
                }
            });
            Ok(Started { ip, control, output, exit })
        })
    }

    fn fetch_outputs(&self) -> Pending<'_, ()> {
        Box::pin(async move {
            let Some(id) = self.id.get() else { return Ok(()) };
            for (index, output) in self.spec.files.outputs.iter().enumerate() {
                let output = view::absolute(&self.working_dir, output);
                let into = self.spec.pod.scratch.join("outputs").join(index.to_string());
                let copy = fetch::fetch(&self.docker.engine.api, id, &output, &into).await?;
                lock(&self.fetched).insert(output, copy);
            }
            Ok(())
        })
    }
}

/// Passes output through, and tells if the very first of it is the init's word that the command could not be run.
fn spot_init_failure(
    output: BoxStream<'static, (Channel, Bytes)>,
) -> (BoxStream<'static, (Channel, Bytes)>, oneshot::Receiver<String>) {
    let (tell, told) = oneshot::channel();
    let mut tell = Some(tell);
    let output = output.inspect(move |(_, chunk)| {
        if let Some(tell) = tell.take()
            && INIT_FAILURES.iter().any(|start| chunk.starts_with(start.as_bytes()))
        {
            let _ = tell.send(String::from_utf8_lossy(chunk).trim().to_owned());
        }
    });
    (output.boxed(), told)
}

pub(super) async fn wait(api: &bollard::Docker, id: &str) -> io::Result<Exit> {
    let code = loop {
        match api.wait_container(id, None).next().await {
            Some(Ok(ended)) => break ended.status_code,
            Some(Err(ApiError::DockerContainerWaitError { code, .. })) => break code,
            // Podman begins its answer only when the container ends.
            Some(Err(ApiError::RequestTimeoutError)) => {}
            Some(Err(error)) => return Err(describe(error)).doing("wait for the container"),
            None => return Err(io::Error::other("the engine did not say how the container ended")),
        }
    };
    let state = if code == 0 { None } else { inspect::container(api, id).await.ok().and_then(|found| found.state) };
    let out_of_memory = state.and_then(|state| state.oom_killed).unwrap_or(false);
    Ok(Exit { code: i32::try_from(code).unwrap_or(i32::MAX), out_of_memory })
}

struct Running {
    api: bollard::Docker,
    id: String,
    ip: IpAddr,
    network: Option<PodNetwork>,
}

impl Control for Running {
    fn signal(&self, signal: Signal) -> BoxFuture<'_, ()> {
        let signal = match signal {
            Signal::Terminate => "SIGTERM",
            Signal::Kill => "SIGKILL",
        };
        Box::pin(async move {
            // The engine refuses to signal a container that has ended.
            let _ = self.api.kill_container(&self.id, Some(KillContainerOptions { signal: signal.into() })).await;
        })
    }

    fn exec<'a>(&'a self, command: &'a [String]) -> Pending<'a, i32> {
        Box::pin(async move {
            let config = ExecConfig {
                cmd: Some(command.to_vec()),
                attach_stdout: Some(true),
                attach_stderr: Some(true),
                ..Default::default()
            };
            let exec = self.api.create_exec(&self.id, config).await.map_err(describe)?.id;
            if let StartExecResults::Attached { mut output, .. } =
                self.api.start_exec(&exec, None).await.map_err(describe)?
            {
                while let Some(Ok(_)) = output.next().await {}
            }
            loop {
                let state = self.api.inspect_exec(&exec).await.map_err(describe)?;
                if state.running != Some(true) {
                    return Ok(state.exit_code.and_then(|code| i32::try_from(code).ok()).unwrap_or(i32::MAX));
                }
                // The output can end a moment before the engine has the exit code.
                tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            }
        })
    }

    fn endpoint(&self, port: u16) -> Endpoint {
        match self.network.as_ref().and_then(|network| network.forwarded.get(&port)) {
            Some(local) => Endpoint::Forwarded(SocketAddr::new(LOOPBACK, *local)),
            None => Endpoint::Direct(SocketAddr::new(self.ip, port)),
        }
    }
}
