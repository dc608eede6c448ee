//! Runs the real images through the Docker API, which Podman also serves.

mod container;
mod credentials;
mod engine;
mod fetch;
mod images;
mod inspect;
mod pause;
mod request;
pub(crate) mod sweeper;

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bollard::models::ContainerCreateBody;
use bollard::query_parameters::CreateContainerOptions;
use sha2::{Digest, Sha256};
use tokio::sync::RwLock;

use self::container::DockerContainer;
use self::engine::{Engine, describe};
use self::images::Images;
use self::sweeper::Sweeper;
use super::{Container, ContainerSpec, LOOPBACK, Network, Pending, PodSpec, Runtime};
use crate::error::Doing;
use crate::files::{self, RunDir};
use crate::report::Reporter;
use crate::{Options, RuntimeChoice, SharedPath, lock};

/// The same whenever the run is started again, so that it finds what it left.
const RUN_LABEL: &str = "tiphys.dev/run";
/// Differs at each start, so that a late sweeper cannot remove the containers of the next.
const MACHINE_LABEL: &str = "tiphys.dev/machine";
const POD_LABEL: &str = "tiphys.dev/pod";
const HOLDER_LABEL: &str = "tiphys.dev/holds-network";

const PAUSE_PROGRAM: &str = "/.tiphys-pause";

pub(crate) struct Docker {
    engine: Engine,
    images: Images,
    shared_paths: Vec<SharedPath>,
    run_id: String,
    machine_id: String,
    pause_program: PathBuf,
    sweeper: Mutex<Option<Sweeper>>,
    /// Read-locked by each request that makes a container, so that a removal can wait for those under way.
    creating: Arc<RwLock<()>>,
}

struct PodNetwork {
    /// None once the container has ended.
    ip: Option<IpAddr>,
    /// The port of the host's loopback that leads to each probed port.
    forwarded: HashMap<u16, u16>,
}

impl Docker {
    pub(crate) async fn connect(options: &Options, run_dir: &RunDir, reporter: Reporter) -> io::Result<Arc<Self>> {
        let engine = engine::find(options.docker_host.as_deref()).await?;
        let digest = Sha256::digest(run_dir.path().as_os_str().as_bytes());
        let run_id: String = digest.iter().take(6).map(|byte| format!("{byte:02x}")).collect();
        let machine_id = format!("{run_id}-{:x}", jiff::Timestamp::now().as_microsecond());
        sweeper::remove_labelled(&engine.api, format!("{RUN_LABEL}={run_id}")).await?;

        let sweeper = Sweeper::start(&engine.host, &format!("{MACHINE_LABEL}={machine_id}"))
            .inspect_err(|error| reporter.notice(format!("containers will outlive Tiphys if it is killed: {error}")))
            .ok();
        Ok(Arc::new(Self {
            images: Images::new(engine.api.clone(), reporter),
            engine,
            shared_paths: options.shared_paths.clone(),
            run_id,
            machine_id,
            pause_program: run_dir.pods().join(".pause"),
            sweeper: Mutex::new(sweeper),
            creating: Arc::default(),
        }))
    }

    fn pod_id(&self, pod: &PodSpec) -> String {
        format!("{}-{}", pod.name, self.machine_id)
    }

    fn container_name(&self, pod: &PodSpec, container: &str) -> String {
        format!("tiphys_{container}_{}", self.pod_id(pod))
    }

    fn holder_name(&self, pod: &PodSpec) -> String {
        self.container_name(pod, "POD")
    }

    fn run_labels(&self) -> HashMap<String, String> {
        HashMap::from([(RUN_LABEL.into(), self.run_id.clone()), (MACHINE_LABEL.into(), self.machine_id.clone())])
    }

    fn labels(&self, pod: &PodSpec) -> HashMap<String, String> {
        let mut labels = self.run_labels();
        labels.insert(POD_LABEL.into(), self.pod_id(pod));
        labels
    }

    /// The request is seen through even if its pod stops waiting, since the engine would make the container anyway.
    async fn create_container(&self, name: String, body: ContainerCreateBody) -> io::Result<String> {
        let (api, creating) = (self.engine.api.clone(), Arc::clone(&self.creating).read_owned().await);
        let request = tokio::spawn(async move {
            let _creating = creating;
            api.create_container(Some(CreateContainerOptions { name: Some(name), ..Default::default() }), body).await
        });
        Ok(request.await?.map_err(describe).doing("create the container")?.id)
    }

    async fn start(&self, name: String, body: ContainerCreateBody) -> io::Result<String> {
        let id = self.create_container(name, body).await?;
        self.engine.api.start_container(&id, None).await.map_err(describe).doing("start the container")?;
        Ok(id)
    }

    async fn remove_labelled(&self, label: &str, value: &str) -> io::Result<()> {
        drop(self.creating.write().await);
        sweeper::remove_labelled(&self.engine.api, format!("{label}={value}")).await
    }

    async fn network_of(&self, container: &str) -> io::Result<PodNetwork> {
        let settings = inspect::container(&self.engine.api, container).await?.network_settings.unwrap_or_default();
        let ip = settings.networks.iter().flatten().find_map(|(_, network)| network.ip_address.as_ref()?.parse().ok());
        let forwarded = settings.ports.iter().flatten().filter_map(|(port, bindings)| {
            let local = bindings.as_ref()?.first()?.host_port.as_ref()?;
            Some((port.strip_suffix("/tcp")?.parse().ok()?, local.parse().ok()?))
        });
        Ok(PodNetwork { ip, forwarded: forwarded.collect() })
    }

    async fn start_holder(&self, pod: &PodSpec, image: &super::Image) -> io::Result<Option<IpAddr>> {
        let mut labels = self.labels(pod);
        labels.insert(HOLDER_LABEL.into(), "true".into());
        let mut body = request::base(&*self.images.ensure(image).await?, labels);
        request::own_network(&mut body, pod, &self.engine);
        request::bind(&mut body, self.pause_program()?, Path::new(PAUSE_PROGRAM), true);
        body.entrypoint = Some(vec![PAUSE_PROGRAM.into()]);
        let id = self.start(self.holder_name(pod), body).await?;
        Ok(self.network_of(&id).await?.ip)
    }

    fn pause_program(&self) -> io::Result<&Path> {
        // The lock keeps two pods from writing the file at once, or while a third runs it.
        static WRITING: Mutex<()> = Mutex::new(());
        let _writing = lock(&WRITING);
        if !self.pause_program.exists() {
            files::write_file(&self.pause_program, &pause::executable()?, 0o755)?;
        }
        Ok(&self.pause_program)
    }

    /// Runs `chmod` as root from one image, which may not have it.
    async fn open_to_all(&self, folder: &Path, image: &images::Present) -> io::Result<bool> {
        let mut body = request::base(image, self.run_labels());
        request::bind(&mut body, folder, Path::new("/.tiphys-folder"), false);
        body.entrypoint = Some(["chmod", "-R", "a+rwX", "/.tiphys-folder"].map(String::from).into());
        body.user = Some("0".into());
        body.host_config.get_or_insert_default().network_mode = Some("none".into());
        let name = format!("tiphys_chmod_{}-{:x}", self.run_id, jiff::Timestamp::now().as_nanosecond());
        let ended = match self.start(name.clone(), body).await {
            Ok(id) => container::wait(&self.engine.api, &id).await,
            Err(error) => Err(error),
        };
        sweeper::remove(&self.engine.api, &name).await?;
        Ok(ended.is_ok_and(|exit| exit.code == 0))
    }
}

impl Runtime for Arc<Docker> {
    fn kind(&self) -> RuntimeChoice {
        RuntimeChoice::Docker
    }

    fn honoured_settings(&self) -> &'static [&'static str] {
        &[
            "hostAliases",
            "hostNetwork",
            "hostname",
            "securityContext.allowPrivilegeEscalation",
            "securityContext.capabilities.drop",
            "securityContext.readOnlyRootFilesystem",
            "securityContext.runAsGroup",
            "securityContext.runAsNonRoot",
            "securityContext.runAsUser",
            "securityContext.supplementalGroups",
            "volumeMounts.readOnly",
        ]
    }

    fn open_pod<'a>(&'a self, pod: &'a PodSpec) -> Pending<'a, Option<IpAddr>> {
        Box::pin(async move {
            match &pod.network {
                Network::Host => Ok(Some(LOOPBACK)),
                Network::PerContainer => Ok(None),
                Network::Shared { image } => self.start_holder(pod, image).await,
            }
        })
    }

    fn create(&self, spec: ContainerSpec) -> Pending<'_, Box<dyn Container>> {
        Box::pin(async move {
            let image = self.images.ensure(&spec.image).await?;
            Ok(Box::new(DockerContainer::new(Arc::clone(self), spec, image)) as Box<dyn Container>)
        })
    }

    fn close_pod<'a>(&'a self, pod: &'a PodSpec) -> Pending<'a, ()> {
        Box::pin(async move { self.remove_labelled(POD_LABEL, &self.pod_id(pod)).await })
    }

    fn reclaim<'a>(&'a self, folder: &'a Path) -> Pending<'a, ()> {
        Box::pin(async move {
            for image in self.images.used() {
                if self.open_to_all(folder, &image).await? {
                    break;
                }
            }
            Ok(())
        })
    }

    fn close(&self) -> Pending<'_, ()> {
        Box::pin(async move {
            self.remove_labelled(MACHINE_LABEL, &self.machine_id).await?;
            let sweeper = lock(&self.sweeper).take();
            match sweeper {
                Some(sweeper) => sweeper.dismiss().await,
                None => Ok(()),
            }
        })
    }
}
